//! Reads Claude Code's terminal: text in, a [`Reading`] out. No I/O, so it builds for wasm as well.
//!
//! Structure comes first (the prompt box, its rules, what lies above and below), and then wording, most of it
//! through the [`Registry`], which users can add to.
//!
//! ```
//! use maalem_screen::{Intent, Parser, State};
//!
//! let screen = "\
//! ────────────────────────────────────────
//!  Bash command
//!
//!    cargo test
//!
//!  Do you want to proceed?
//!  ❯ 1. Yes
//!    2. Yes, and don't ask again
//!    3. No
//!
//!  Esc to cancel · Tab to amend";
//! let reading = Parser::default().parse(screen, None);
//! assert_eq!(reading.state, State::Confirming);
//!
//! let dialog = reading.dialog.unwrap();
//! assert!(dialog.shows("Bash", &serde_json::json!({"command": "cargo test"})));
//! assert_eq!(dialog.next_step(&Intent::Deny(None)).unwrap().keys, "3");
//! ```

#![warn(missing_docs)]

mod ansi;
mod call;
mod conversation;
mod dialog;
mod known_tools;
mod prompt;
mod reading;
mod registry;
mod rows;
mod screen;
mod status;
mod text;
mod title;
mod tools;

pub use dialog::{
    Answer, Choice, ConfirmType, Dialog, DialogKind, DialogTool, Intent, Meaning, Refusal, Step, single_write,
};
pub use known_tools::known_tools;
pub use prompt::{Background, PermissionMode, Prompt};
pub use reading::{Evidence, Reading, State, Summary, UsageLimit};
pub use registry::{
    Category, Cue, Extraction, Fingerprint, Hints, Match, PatternError, Registry, SPINNER_CHARS, UserPattern,
};
pub use status::{Phase, Status};
pub use title::Title;
pub use tools::{ToolCall, ToolForm, ToolStatus};

/// The parser. Build it once: it holds the compiled fingerprints and nothing about any screen.
///
/// All text is plain or ANSI, with rows joined by `\n`. [`parse`](Self::parse) needs evidence that a screen
/// is Claude's; the other methods assume it, and take fragments.
#[derive(Clone, Debug, Default)]
pub struct Parser {
    registry: Registry,
}

impl Parser {
    /// A parser that knows `patterns` as well as the built-in ones.
    pub fn with_patterns(patterns: &[UserPattern]) -> Result<Self, PatternError> {
        Registry::with_patterns(patterns).map(|registry| Self { registry })
    }

    /// The fingerprints that this parser uses.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Reads a whole screen, which may be any program's.
    pub fn parse(&self, text: &str, title: Option<&str>) -> Reading {
        screen::read(&self.registry, text, title, false)
    }

    /// Reads a fragment. The state is never [`State::NotClaude`]: with no sign of any, it is an unsure `Starting`.
    pub fn detect_state(&self, text: &str, title: Option<&str>) -> Reading {
        screen::read(&self.registry, text, title, true)
    }

    /// The open dialog in a fragment.
    pub fn detect_confirm(&self, text: &str) -> Option<Dialog> {
        self.detect_state(text, None).dialog
    }

    /// The spinner row in a fragment.
    pub fn parse_status(&self, text: &str) -> Option<Status> {
        let reading = self.detect_state(text, None);
        if reading.status.is_some() || reading.evidence.contains(&Evidence::PromptBox) {
            return reading.status;
        }
        status::of_rows(&self.registry, &rows::split(&ansi::Plain::new(text).text, &self.registry))
    }

    /// The last tool call in a fragment; [`Reading::tools`] has them all.
    pub fn parse_tool_output(&self, text: &str) -> Option<ToolCall> {
        self.detect_state(text, None).tools.pop()
    }

    /// Reads a terminal title.
    pub fn parse_title(&self, title: &str) -> Title {
        title::read(&self.registry, title)
    }
}
