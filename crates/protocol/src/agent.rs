//! An agent as `ls` and `events` show it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::history::{Activity, RowEvent};
use crate::{PaneId, Request};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    Idle,
    Thinking,
    ToolRunning,
    Confirming,
    Error,
    Exited,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    /// Stays the same for the life of the process, across restarts of the sidecar.
    pub id: String,
    pub name: String,
    pub state: State,
    /// When the agent entered its state.
    pub since: Timestamp,
    /// The folder, process and session are unknown for an agent that is known only by its screen.
    pub cwd: Option<PathBuf>,
    /// The git root, or else the folder, in which it started.
    pub project: Option<PathBuf>,
    pub pid: Option<u32>,
    pub session_id: Option<String>,
    /// The Zellij pane, and the name of its session.
    pub pane: Option<PaneId>,
    pub zellij_session: Option<String>,
    pub headless: bool,
    pub host: String,
    /// Subagents and shells at work in the background.
    pub background: u32,
    /// False for a menu that the user opened, though that too is `confirming`.
    pub needs_user: bool,
    /// An `error` that Claude is still trying to get past.
    pub retrying: bool,
    /// The last turn ran to its end, and no subagent is still at work.
    pub finished: bool,
    /// The reason for an error.
    pub error: Option<String>,
    /// The tool that is running or asking.
    pub tool: Option<String>,
    pub permission_mode: Option<String>,
    /// The screen keeps contradicting the other signals, so no key is sent to this agent.
    pub disagrees: bool,
    /// It has shown no sign of progress for the time set in the config.
    pub stalled: bool,
    /// The usage limit that stops it, with the time at which that resets.
    pub limit: Option<String>,
    #[serde(flatten)]
    pub activity: Activity,
}

/// A line of `maalem events`. The stream opens with every agent and request as they are now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Agent(Box<Agent>),
    /// An exited agent left the list.
    AgentGone {
        id: String,
    },
    Request(Request),
    RequestClosed {
        id: String,
        agent: String,
    },
    Row(RowEvent),
    /// Sent once when an agent reaches a usage limit or a budget, or stalls.
    Alert {
        agent: String,
        reason: AlertReason,
        message: String,
    },
    /// The reader fell behind and missed events. Every agent and request follows again.
    Lagged {
        missed: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertReason {
    Limit,
    Budget,
    Stalled,
}

/// The `host` of this machine's agents.
pub const LOCAL: &str = "local";

impl Agent {
    pub fn is_local(&self) -> bool {
        self.host == LOCAL
    }
}
