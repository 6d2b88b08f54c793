//! Claude Code's hook events, cut down to the fields that maalem uses.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HookCall {
    /// Claude's process.
    pub pid: u32,
    pub claude_dir: PathBuf,
    /// The folder in which Claude started.
    pub start_dir: Option<PathBuf>,
    /// Whether this is `claude -p` or an SDK session.
    pub unattended: bool,
    /// When the hook ran, in milliseconds since the epoch: a stopped sidecar reads it much later.
    pub at: i64,
    /// Whether a rule has stopped this tool call.
    pub denied: bool,
    /// Whether the hook has made Claude ask about it.
    pub asked: bool,
    pub event: HookEvent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookName {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUseFailure,
    MessageDisplay,
    SubagentStop,
    Stop,
    StopFailure,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HookEvent {
    pub hook_event_name: HookName,
    pub session_id: Option<String>,
    pub transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub permission_mode: Option<String>,
    /// Set when a subagent caused the event.
    pub agent_id: Option<String>,
    pub source: Option<String>,
    pub tool_name: Option<String>,
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    /// Absent when an ask rule or a hook raised the prompt.
    pub permission_suggestions: Option<Vec<Value>>,
    pub last_assistant_message: Option<String>,
    pub background_tasks: Option<Vec<BackgroundTask>>,
    pub message_id: Option<String>,
    pub delta: Option<String>,
    pub index: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BackgroundTask {
    pub r#type: String,
}

/// The answer to a permission request, as Claude reads it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "behavior", rename_all = "snake_case")]
pub enum HookDecision {
    Allow {
        #[serde(rename = "updatedInput", default, skip_serializing_if = "Option::is_none")]
        updated_input: Option<Value>,
    },
    Deny {
        message: String,
    },
}
