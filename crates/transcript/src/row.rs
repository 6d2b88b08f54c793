//! Turns one line of a transcript into rows.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::scan::{Scanner, bare, objects};
use crate::{Event, Note, Row, Usage, from_json};

/// A line, or the rest of one, that is not a row.
#[derive(Debug, PartialEq)]
pub struct Damaged;

/// The rows on one line: usually one, and more when two writers collided.
pub fn rows(line: &[u8]) -> impl Iterator<Item = Result<Row, Damaged>> + use<> {
    let mut rows = Vec::with_capacity(1);
    objects(line, |scanner| Raw::read(scanner)?.row(), |row| rows.push(row.ok_or(Damaged)));
    rows.into_iter()
}

/// The fields of an object, each decoded only if it is asked for, so that a new shape is never an error.
struct Raw<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Raw<'a> {
    fn read(scanner: &mut Scanner<'a>) -> Option<Self> {
        let mut fields = Vec::with_capacity(24);
        scanner.fields(|scanner, key| scanner.value().map(|value| fields.push((key, value))))?;
        Some(Self(fields))
    }

    fn text(&self, key: &str) -> &'a [u8] {
        self.0.iter().find(|(name, _)| *name == key.as_bytes()).map_or(b"null", |(_, value)| value)
    }

    fn inner(&self, key: &str) -> Self {
        Self::read(&mut Scanner::new(self.text(key), 0)).unwrap_or(Self(Vec::new()))
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        from_json::<Option<T>>(self.text(key)).ok()?
    }

    fn word(&self, key: &str) -> Option<&'a str> {
        bare(self.text(key))
    }

    fn is(&self, key: &str) -> bool {
        self.text(key) == b"true"
    }

    /// `None` if it cannot be decoded, which is damage.
    fn content(&self) -> Option<Value> {
        if self.text("content") == b"null" { Some(Value::Null) } else { self.get("content") }
    }

    fn row(&self) -> Option<Row> {
        let mut row = Row {
            at: self.word("timestamp").and_then(|time| time.parse().ok()),
            cwd: self.get("cwd"),
            sidechain: self.is("isSidechain"),
            uuid: self.get("uuid"),
            session_id: self.get("sessionId"),
            first_session_id: self.get("session_id"),
            branch: self.get("gitBranch").filter(|branch: &String| !matches!(&**branch, "" | "HEAD")),
            note: self.note(),
            ..Row::default()
        };
        row.events.extend(self.get("permissionMode").map(|mode| Event::PermissionMode { mode }));
        match (self.word("type"), self.word("subtype")) {
            (Some("assistant"), _) => {
                let message = self.inner("message");
                if self.is("isApiErrorMessage") {
                    row.events.push(Event::ApiError { message: text_of(message.content()?) });
                } else if message.word("model") != Some("<synthetic>") {
                    (row.message_id, row.model) = (message.get("id"), message.get("model"));
                    row.usage = usage_of(&message.inner("usage"));
                    row.events.extend(blocks(message.content()?).filter_map(reply_block));
                }
            }
            (Some("user"), _) if !self.is("isMeta") && !self.is("isCompactSummary") => {
                let (results, rest): (Vec<_>, Vec<_>) = blocks(self.inner("message").content()?)
                    .partition(|block| block["type"] == "tool_result");
                let said = results.is_empty().then(|| user_text(text_of(rest.into()), self));
                let outcome = self.inner("toolUseResult");
                row.note = outcome.get("agentId").map(|id| Note::Subagent { id });
                let id = results.first().and_then(|block| block["tool_use_id"].as_str());
                let answered = id.zip(outcome.get("answers"));
                row.events.extend(answered.map(|(id, answers)| Event::Answers { id: id.into(), answers }));
                row.events.extend(results.into_iter().map(|block| tool_result(block, self)).chain(said));
            }
            (Some("system"), Some("local_command")) => {
                row.events.push(user_text(text_of(self.content()?), self))
            }
            (Some("system"), Some("turn_duration")) => {
                let background_agents = self.get("pendingBackgroundAgentCount").unwrap_or(0);
                row.events.push(Event::TurnEnd { background_agents });
            }
            _ => {}
        }
        Some(row)
    }

    fn note(&self) -> Option<Note> {
        let title = |key, custom| {
            self.get(key)
                .filter(|text: &String| !text.trim().is_empty())
                .map(|text| Note::Title { text, custom })
        };
        Some(match (self.word("type")?, self.word("subtype")) {
            ("custom-title", _) => title("customTitle", true)?,
            ("ai-title", _) => title("aiTitle", false)?,
            ("summary", _) => title("summary", false)?,
            ("system", Some("compact_boundary")) => {
                Note::Compacted { tokens: self.inner("compactMetadata").get("postTokens") }
            }
            ("attachment", _) => {
                let attachment = self.inner("attachment");
                let queued = attachment.word("type")? == "queued_command" && !attachment.is("isMeta");
                match user_text(text_of(queued.then(|| attachment.get("prompt"))??), &attachment) {
                    Event::Prompt { text, typed: true } => Note::Queued { text },
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}

fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
}

fn blocks(content: Value) -> impl Iterator<Item = Value> {
    match content {
        Value::Array(blocks) => blocks,
        Value::String(text) => vec![Value::from_iter([("type", "text".to_owned()), ("text", text)])],
        _ => Vec::new(),
    }
    .into_iter()
}

fn string(block: &mut Value, key: &str) -> Option<String> {
    serde_json::from_value(take(block, key)).ok()
}

fn text_of(content: Value) -> String {
    let texts = blocks(content).filter_map(|mut block| string(&mut block, "text"));
    texts.reduce(|all, text| all + "\n" + &text).unwrap_or_default()
}

fn usage_of(usage: &Raw) -> Option<Usage> {
    let count = |key| usage.get(key).unwrap_or(0);
    (!usage.0.is_empty()).then(|| Usage {
        input_tokens: count("input_tokens"),
        output_tokens: count("output_tokens"),
        cache_read_tokens: count("cache_read_input_tokens"),
        cache_creation_tokens: count("cache_creation_input_tokens"),
    })
}

fn reply_block(mut block: Value) -> Option<Event> {
    Some(match string(&mut block, "type")?.as_str() {
        "text" => Event::Text { text: string(&mut block, "text")? },
        "thinking" => Event::Thinking { text: string(&mut block, "thinking")? },
        "tool_use" => Event::ToolUse {
            id: string(&mut block, "id")?,
            tool: string(&mut block, "name")?,
            input: take(&mut block, "input"),
        },
        _ => return None,
    })
}

fn tool_result(mut block: Value, raw: &Raw) -> Event {
    let content = text_of(take(&mut block, "content"));
    let is_error = block["is_error"] == true;
    let refused = raw.word("toolDenialKind") == Some("user-rejected")
        || is_error && content.starts_with("The user doesn't want to");
    let source = raw.inner("permissionDecision").word("source");
    let asked = source.map(|source| source.starts_with("user") || source == "hook");
    Event::ToolResult {
        id: string(&mut block, "tool_use_id").unwrap_or_default(),
        content,
        is_error,
        refused,
        asked,
    }
}

fn user_text(text: String, raw: &Raw) -> Event {
    let tagged =
        |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0);
    if text.starts_with("[Request interrupted by user") {
        Event::Interrupted
    } else if let Some(name) = tagged("command-name").filter(|_| text.starts_with("<command-")) {
        Event::Command {
            text: format!("{name} {}", tagged("command-args").unwrap_or_default()).trim_end().into(),
        }
    } else if let Some(command) = tagged("bash-input").filter(|_| text.starts_with("<bash-")) {
        Event::Command { text: format!("!{command}") }
    } else if text.starts_with("<local-command-std") || text.starts_with("<bash-std") {
        let streams = ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];
        Event::CommandOutput { text: streams.into_iter().filter_map(tagged).collect() }
    } else {
        let typed = raw
            .inner("origin")
            .word("kind")
            .map_or(!text.starts_with("<task-notification>"), |kind| kind == "human");
        Event::Prompt { text, typed }
    }
}
