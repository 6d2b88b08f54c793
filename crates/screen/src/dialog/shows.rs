//! Checks that a dialog shows one exact call. Automatic approval by keys rests on it, so doubt is a no.

use serde_json::Value;

use super::subject::unbarred;
use super::{Dialog, DialogKind, DialogTool, Meaning};
use crate::text::{first_word, last_word, same_ink, width};

/// A dialog's padding, and so the room in its rows, is known only this closely.
const SLACK: usize = 1;

/// The likeliest reason for a break between two rows.
#[derive(PartialEq)]
pub(super) enum Break {
    InWord,
    AtSpace,
    /// The next word would have fitted, so the text itself has a line break.
    Typed,
}

impl Break {
    pub fn between(row: &str, next: &str, columns: usize) -> Self {
        let (used, room) = (width(row), columns.saturating_sub(SLACK));
        let word = width(first_word(next.trim_start()));
        if used >= room && !next.starts_with(' ') && width(last_word(row)) + word > used {
            Self::InWord
        } else if word > 0 && used + 1 + word > room {
            Self::AtSpace
        } else {
            Self::Typed
        }
    }
}

/// Matches `text` against the start of `rows`, and gives the rows left over. Inside a row every character
/// must agree. Between rows, `text` must have what could have made the row end there.
fn strip<'r>(rows: &'r [String], text: &str, columns: usize) -> Option<&'r [String]> {
    let (mut text, mut starts_line) = (text.trim(), false);
    for (at, row) in rows.iter().enumerate() {
        text = text.strip_prefix(if starts_line { row } else { row.trim_start() })?;
        if text.is_empty() {
            return Some(&rows[at + 1..]);
        }
        let next = rows.get(at + 1)?;
        let rest = text.trim_start_matches([' ', '\t']);
        let reason = Break::between(row, next, columns);
        starts_line = rest.starts_with('\n');
        text = match rest.strip_prefix('\n') {
            Some(rest) => rest,
            None if rest.len() < text.len() && reason != Break::Typed => rest,
            None if reason == Break::InWord => rest,
            None => return None,
        };
    }
    None
}

impl DialogTool {
    /// Whether the rows are `text` and then, at most, Claude Code's sentence about it.
    fn is_explained(&self, text: &str) -> bool {
        let is_sentence = |row: &String| !self.fenced && unbarred(row).starts_with("Claude wants");
        strip(&self.rows, text, self.columns).is_some_and(|rest| rest.first().is_none_or(is_sentence))
    }

    fn shows_command(&self, command: &str, description: Option<&str>) -> bool {
        // Without dividers the description follows unmarked, so every further row must be accounted for.
        strip(&self.rows, command, self.columns).is_some_and(|rest| match description {
            Some(description) if !self.fenced => {
                strip(rest, description, self.columns).is_some_and(<[_]>::is_empty)
            }
            _ => rest.is_empty() || !self.fenced && rest == ["Run shell command"],
        })
    }

    /// Paths are shown from the working folder, which the screen does not name.
    fn shows_path(&self, shown: &str, path: &str, cwd: Option<&str>) -> bool {
        // Old versions shorten the home folder, which the screen does not name either.
        if shown == path || shown.starts_with('~') {
            return shown == path;
        }
        let Some(cwd) = cwd else {
            let is_relative = !shown.is_empty() && !shown.starts_with('/');
            return is_relative && path.strip_suffix(shown).is_some_and(|folder| folder.ends_with('/'));
        };
        let resolve = |path: &'_ str| {
            let mut parts: Vec<String> = Vec::new();
            for part in if path.starts_with('/') { "" } else { cwd }.split('/').chain(path.split('/')) {
                match part {
                    "" | "." => {}
                    ".." => drop(parts.pop()),
                    _ => parts.push(part.to_owned()),
                }
            }
            parts
        };
        !shown.is_empty() && resolve(shown) == resolve(path)
    }

    fn shows_mcp(&self, name: &str, input: &Value) -> bool {
        // Hooks spell names with `_` for anything but letters and digits; dialogs may show them as titles.
        let spelled =
            |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_lowercase();
        let is_named = self.server.as_ref().is_some_and(|server| {
            spelled(name) == format!("mcp__{}__{}", spelled(server), spelled(&self.name))
        });
        is_named && input.as_object().is_some_and(|params| *params == self.params)
    }
}

impl Dialog {
    /// Whether this dialog is positively showing the call `tool_name` with `tool_input`, as a hook or the
    /// transcript gives them: the whole command, the file, the URL, the MCP tool with every parameter, or
    /// the question with its answers. False for a clipped permission and for a tool whose dialog is not known.
    ///
    /// A file shown by a relative path is matched by its end. Prefer [`shows_in`](Self::shows_in).
    pub fn shows(&self, tool_name: &str, tool_input: &Value) -> bool {
        self.shows_call(tool_name, tool_input, None)
    }

    /// As [`shows`](Self::shows), with a relative path resolved against `cwd`, Claude's working folder.
    pub fn shows_in(&self, tool_name: &str, tool_input: &Value, cwd: &str) -> bool {
        self.shows_call(tool_name, tool_input, Some(cwd))
    }

    fn shows_call(&self, name: &str, input: &Value, cwd: Option<&str>) -> bool {
        let text = |key: &str| input.get(key).and_then(Value::as_str);
        let tool = match (self.kind, &self.tool) {
            (DialogKind::Question, _) => {
                let questions =
                    input.get("questions").and_then(Value::as_array).filter(|_| name == "AskUserQuestion");
                return questions
                    .is_some_and(|questions| questions.iter().any(|question| self.asks(question)));
            }
            // A session has one plan, so the kind says which call it is.
            (DialogKind::Plan, _) => return name == "ExitPlanMode",
            (DialogKind::Permission, Some(tool)) if !self.clipped => tool,
            _ => return false,
        };
        if tool.server.is_some() {
            return tool.shows_mcp(name, input);
        }
        let path = |key: &str| {
            let shown = tool.params.get(key).and_then(Value::as_str);
            shown.zip(text(key)).is_some_and(|(shown, path)| tool.shows_path(shown, path, cwd))
        };
        tool.name == name
            && match name {
                "Bash" | "PowerShell" => {
                    text("command").is_some_and(|command| tool.shows_command(command, text("description")))
                }
                "Edit" | "Write" | "Read" => path("file_path"),
                "NotebookEdit" => path("notebook_path"),
                "WebFetch" => text("url").is_some_and(|url| {
                    let prompt = text("prompt").unwrap_or("");
                    let forms = [
                        format!("url: {url}\nprompt: {prompt}"),
                        format!("url: \"{url}\", prompt: \"{prompt}\""),
                    ];
                    tool.is_explained(url) || forms.iter().any(|form| tool.is_explained(form))
                }),
                "WebSearch" => {
                    text("query").is_some_and(|query| tool.is_explained(&format!("Web Search(\"{query}\")")))
                }
                _ => false,
            }
    }

    fn asks(&self, question: &Value) -> bool {
        let text = question.get("question").and_then(Value::as_str);
        let labels = question.get("options").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let mut answers = self.options.iter().filter(|option| option.meaning == Meaning::Answer).peekable();
        let is_offered = |option: &super::Choice| {
            let label =
                option.number.and_then(|n| labels.get((n as usize).checked_sub(1)?)?.get("label")?.as_str());
            label.is_some_and(|label| option.is_labelled(label))
        };
        self.question.as_deref().zip(text).is_some_and(|(shown, text)| same_ink(shown, text))
            && answers.peek().is_some()
            && answers.all(is_offered)
    }
}
