//! What a transcript says, without the details of how each version of Claude Code spells it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One row of a transcript. A row of an unknown type has no events.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    /// Can be missing, and can go backwards.
    pub at: Option<Timestamp>,
    pub cwd: Option<PathBuf>,
    /// Whether a subagent wrote the row.
    pub sidechain: bool,
    /// The rows of one reply share this id, and each repeats its usage.
    pub message_id: Option<String>,
    pub usage: Option<Usage>,
    pub events: Vec<Event>,
    pub note: Option<Note>,
    /// Stays the same when a fork copies the row.
    pub uuid: Option<String>,
    pub session_id: Option<String>,
    /// Newer versions name the session that a cleared or forked one began as.
    pub first_session_id: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
}

/// What a row says of its session, and not of the turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Note {
    /// `custom` when the user chose it.
    Title { text: String, custom: bool },
    /// The conversation was replaced by a summary of this size.
    Compacted { tokens: Option<u64> },
    /// A prompt that was typed during a turn, and joined it.
    Queued { text: String },
    /// The row's tool result comes from this subagent.
    Subagent { id: String },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The start of a turn. `typed` is false when Claude Code wrote it, as it does when background work ends.
    Prompt {
        text: String,
        typed: bool,
    },
    /// A slash command or a `!` command that the user ran.
    Command {
        text: String,
    },
    CommandOutput {
        text: String,
    },
    Text {
        text: String,
    },
    Thinking {
        text: String,
    },
    ToolUse {
        id: String,
        tool: String,
        input: Value,
    },
    /// `refused` is set when the user said no to the call. Newer versions also say whether Claude `asked`.
    ToolResult {
        id: String,
        content: String,
        is_error: bool,
        refused: bool,
        asked: Option<bool>,
    },
    /// What was answered to the questions of the call `id`, by each question's text.
    Answers {
        id: String,
        answers: BTreeMap<String, String>,
    },
    Interrupted,
    /// Claude gave up on the turn.
    ApiError {
        message: String,
    },
    TurnEnd {
        background_agents: u32,
    },
    PermissionMode {
        mode: String,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_creation_tokens: u64,
}

impl Usage {
    /// All that the model read, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.cache_read_tokens).saturating_add(self.cache_creation_tokens)
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_add(other.cache_read_tokens),
            cache_creation_tokens: self.cache_creation_tokens.saturating_add(other.cache_creation_tokens),
        }
    }
}
