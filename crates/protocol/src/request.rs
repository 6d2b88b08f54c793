//! What agents ask, and what they can be told.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Permission,
    Question,
    Plan,
    Trust,
    Other,
}

/// An item of the inbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    /// The agent's id.
    pub agent: String,
    pub agent_name: String,
    pub kind: RequestKind,
    pub tool: Option<String>,
    /// The tool's exact input, or null when only the screen is known.
    pub input: Value,
    /// One line on what is asked.
    pub summary: String,
    /// The options on screen, when the input is not known.
    pub options: Vec<String>,
    /// Why no rule answered.
    pub why: String,
    pub since: Timestamp,
    pub from_subagent: bool,
}

impl Request {
    /// What Claude asks, if this is a question with known input.
    pub fn questions(&self) -> Vec<Question> {
        Vec::deserialize(&self.input["questions"]).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Question {
    pub question: String,
    pub header: String,
    pub multi_select: bool,
    pub options: Vec<QuestionOption>,
}

impl Question {
    /// The answer that picks an option: its label, or its number where the label's commas would part it.
    pub fn answer_for(&self, index: usize) -> String {
        let label = &self.options[index].label;
        if self.multi_select && label.contains(',') { (index + 1).to_string() } else { label.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QuestionOption {
    pub label: String,
    pub description: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approve,
    /// Claude reads the message and carries on.
    Deny {
        message: Option<String>,
    },
    /// One for each question: a label, its number or free text; several, with commas, for a multi-select.
    Choose(Vec<String>),
}

/// How far an approval reaches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// Also the same call for this many seconds.
    pub seconds: Option<u64>,
    /// Also the same call, from this agent only.
    pub agent: bool,
    /// Also writes the narrowest rule for it into the config.
    pub always: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    #[default]
    Off,
    /// No rule approves anything.
    Rules,
    /// As well, every tool call asks.
    All,
}
