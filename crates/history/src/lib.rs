//! The store of Claude Code's transcripts. One process keeps it up to date with a [`Keeper`], and any number
//! ask questions of its [`Ledger`] and [`Index`].
//!
//! | In the store's folder | Holds | Can be rebuilt |
//! |---|---|---|
//! | `ledger.db` | each transcript, and what each reply cost | except for deleted transcripts |
//! | `index.db` | titles and searchable text | yes |
//! | `archive/` | copies of transcripts | no |
//! | `forgotten` | the sessions to leave out | no |

mod archive;
mod db;
mod index;
mod keeper;
mod ledger;
mod price;
mod reader;
mod search;
mod spending;
mod tokens;
mod transcript;

pub use index::{Index, Kind, Summary};
pub use keeper::{Keeper, News, Stage, Step, Wish};
pub use ledger::Ledger;
pub use price::{PRICES_DATED, Prices, context_window};
pub use reader::{Cursor, read_rows};
pub use search::{Found, Hit, Query};
pub use spending::{Cost, Spending};
pub use transcript::{Kept, Session, Transcript, list, owner_of};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("{0} is in the format of a newer maalem: upgrade this one")]
    Newer(std::path::PathBuf),
}

impl Error {
    /// Whether the store itself is bad, as opposed to busy, full or out of reach.
    pub fn is_damage(&self) -> bool {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        match self {
            Self::Sqlite(error) => error
                .sqlite_error_code()
                .is_none_or(|code| matches!(code, DatabaseCorrupt | NotADatabase | Unknown)),
            Self::Record(_) => true,
            Self::Io(_) | Self::Newer(_) => false,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
