//! What goes in: one tool call, and where and by whom it is made.

use std::path::Path;

use serde_json::{Value, json};

/// A tool call to judge.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Claude's name for the tool, such as `Bash` or `mcp__github__get_issue`.
    pub tool: &'a str,
    /// The tool's exact input.
    pub input: &'a Value,
    /// The agent's project, from [`project_of`](crate::project_of).
    pub project: Option<&'a Path>,
    /// Where the agent's shell is now.
    pub cwd: &'a Path,
    /// The agent's name.
    pub agent: Option<&'a str>,
    /// A `claude -p` or SDK session, where nobody can be asked.
    pub unattended: bool,
}

impl<'a> Call<'a> {
    /// A call by an attended agent without a name, which stands at the root of its project.
    pub fn in_project(tool: &'a str, input: &'a Value, project: &'a Path) -> Self {
        Self { tool, input, project: Some(project), cwd: project, agent: None, unattended: false }
    }
}

/// What a tool's main input is, which decides how its patterns are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Shell,
    Read,
    Edit,
    Fetch,
    Text,
    Question,
    Plan,
}

/// Claude's tools that have a main input: name, kind, and the field that holds it.
pub(crate) const TOOLS: &[(&str, Kind, &str)] = &[
    ("Bash", Kind::Shell, "command"),
    ("Monitor", Kind::Shell, "command"),
    ("Read", Kind::Read, "file_path"),
    ("Grep", Kind::Read, "path"),
    ("Glob", Kind::Read, "path"),
    ("LS", Kind::Read, "path"),
    ("NotebookRead", Kind::Read, "notebook_path"),
    ("Edit", Kind::Edit, "file_path"),
    ("MultiEdit", Kind::Edit, "file_path"),
    ("Write", Kind::Edit, "file_path"),
    ("NotebookEdit", Kind::Edit, "notebook_path"),
    ("WebFetch", Kind::Fetch, "url"),
    ("WebSearch", Kind::Text, "query"),
    ("Agent", Kind::Text, "subagent_type"),
    ("Task", Kind::Text, "subagent_type"),
    ("Skill", Kind::Text, "skill"),
    ("AskUserQuestion", Kind::Question, "questions"),
    ("ExitPlanMode", Kind::Plan, "plan"),
];

/// The kind and main field of a tool, if it has one.
pub(crate) fn main_input(tool: &str) -> Option<(Kind, &'static str)> {
    TOOLS.iter().find(|(name, ..)| *name == tool).map(|&(_, kind, field)| (kind, field))
}

/// Text that is not a call in the form `Tool(argument)`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CallError(String);

/// Splits `Tool(argument)` or a bare `Tool`.
pub(crate) fn split(text: &str) -> Result<(&str, Option<&str>), String> {
    let text = text.trim();
    let (tool, argument) = match text.split_once('(') {
        None => (text, None),
        Some((tool, rest)) => {
            let argument = rest.strip_suffix(')').ok_or_else(|| format!("`{text}` does not end with `)`"))?;
            (tool, Some(argument))
        }
    };
    if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c)) {
        return Err(format!("`{text}` does not start with a tool's name; write it like `Bash(ls -la)`"));
    }
    Ok((tool, argument))
}

/// Reads a call as a person writes it, such as `Bash(ls)` or `Edit(src/main.rs)`, into a tool and its input.
///
/// A JSON object between the brackets is taken as the whole input. A question lists its options after it:
/// `AskUserQuestion(Which one? | A | B)`.
pub fn parse_call(text: &str) -> Result<(String, Value), CallError> {
    let (tool, argument) = split(text).map_err(CallError)?;
    let input = match (argument, main_input(tool)) {
        (None, Some((Kind::Shell | Kind::Edit | Kind::Fetch | Kind::Question, field))) => {
            return Err(CallError(format!("`{tool}` needs its {field} in brackets, as in `{tool}(...)`")));
        }
        (None, _) => json!({}),
        (Some(argument), main) => match (serde_json::from_str(argument), main) {
            (Ok(object @ Value::Object(_)), _) => object,
            (_, Some((Kind::Question, _))) => {
                let mut pieces = argument.split('|').map(str::trim);
                let question = pieces.next();
                let options: Vec<_> = pieces.map(|label| json!({ "label": label })).collect();
                json!({ "questions": [{ "question": question, "options": options }] })
            }
            (_, Some((Kind::Fetch, _))) if !argument.contains("://") => {
                json!({ "url": format!("https://{}", argument.trim_start_matches("domain:")) })
            }
            (_, Some((_, field))) => json!({ field: argument }),
            (_, None) => return Err(CallError(format!("give the input of `{tool}` as a JSON object"))),
        },
    };
    Ok((tool.to_owned(), input))
}
