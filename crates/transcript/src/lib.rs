//! Claude Code's session transcripts: JSONL bytes in, typed events out. It does no I/O.
//!
//! ```
//! use maalem_transcript::{Event, rows};
//!
//! let line = br#"{"type":"user","message":{"content":"Fix the login bug"}}"#;
//! let row = rows(line).next().unwrap().unwrap();
//! assert_eq!(row.events, [Event::Prompt { text: "Fix the login bug".into(), typed: true }]);
//! ```

mod conversation;
mod event;
mod json;
mod row;
mod scan;
mod skim;

pub use conversation::{Call, Conversation, Item, Said, touched_file};
pub use event::{Event, Note, Row, Usage};
pub use json::from_json;
pub use row::{Damaged, rows};
pub use scan::is_whole;
pub use skim::{Charge, charges};
