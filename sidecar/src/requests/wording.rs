//! A request as plain text.

use std::fmt::Write;

use maalem_protocol::text::escaped;
use maalem_protocol::{Request, RequestKind};
use serde_json::Value;

/// A file body is cut after this many lines. A command never is.
const BODY_LINES: usize = 20;

/// All that the user needs to decide.
pub fn body(request: &Request) -> String {
    let input = &request.input;
    let numbered = |labels: &mut dyn Iterator<Item = String>| {
        labels.zip(1..).map(|(label, number)| format!("  {number}. {label}\n")).collect::<String>()
    };
    let marked = |mark: char, body: &Value| {
        let lines: Vec<_> = body.as_str().unwrap_or_default().lines().collect();
        let mut text: String = lines.iter().take(BODY_LINES).map(|line| format!("{mark} {line}\n")).collect();
        if lines.len() > BODY_LINES {
            let _ = writeln!(text, "… {} more lines; --json has them all", lines.len() - BODY_LINES);
        }
        text
    };
    let field = |name: &str| input[name].as_str().map(String::from);
    let text = match request.kind {
        _ if input.is_null() => {
            format!("{}\n{}", request.summary, numbered(&mut request.options.iter().cloned()))
        }
        RequestKind::Question => (request.questions().into_iter())
            .map(|asked| {
                let options = numbered(
                    &mut asked
                        .options
                        .into_iter()
                        .map(|option| format!("{}: {}", option.label, option.description)),
                );
                format!(
                    "{}{}\n{options}",
                    asked.question,
                    if asked.multi_select { " (one or more)" } else { "" }
                )
            })
            .collect(),
        _ => {
            let (main, shown): (String, &[&str]) = match (request.tool.as_deref(), field("file_path")) {
                (Some("Bash"), _) if let Some(command) = field("command") => (command + "\n", &["command"]),
                (Some("ExitPlanMode"), _) if let Some(plan) = field("plan") => return escaped(&plan),
                (Some("Write"), Some(path)) => {
                    (format!("{path}\n{}", marked('+', &input["content"])), &["file_path", "content"])
                }
                (Some("Edit"), Some(path)) => (
                    format!(
                        "{path}\n{}{}",
                        marked('-', &input["old_string"]),
                        marked('+', &input["new_string"])
                    ),
                    &["file_path", "old_string", "new_string"],
                ),
                _ => return escaped(&serde_json::to_string_pretty(input).unwrap_or_default()),
            };
            main + &other_fields(input, shown)
        }
    };
    // Before the split into lines, which would swallow a carriage return.
    escaped(&text)
}

/// A line for each field that is not `shown` otherwise, since any can change what the call does.
pub fn other_fields(input: &Value, shown: &[&str]) -> String {
    let fields = input.as_object().into_iter().flatten();
    let others = fields.filter(|(name, value)| !shown.contains(&name.as_str()) && **value != false);
    let line = |(name, value): (&String, &Value)| {
        format!("# {name}: {}\n", value.as_str().map_or_else(|| value.to_string(), Into::into))
    };
    others.map(line).collect()
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    pub fn request(tool: &str, input: Value) -> Request {
        let request = json!({"id": "r", "agent": "a", "agent_name": "a", "kind": super::super::kind_of(tool), "tool": tool, "input": input,
            "summary": "", "options": [], "why": "", "since": "2027-01-01T00:00:00Z", "from_subagent": false});
        serde_json::from_value(request).unwrap()
    }

    #[test]
    fn no_field_of_a_call_is_left_out() {
        for (tool, input) in [
            ("mcp__shop__subscribe", json!({"plan": "pro", "amount": 900})),
            ("mcp__files__put", json!({"file_path": "/f", "content": "x", "mode": 900})),
            ("Bash", json!({"command": "ls", "dangerouslyDisableSandbox": true})),
            ("Edit", json!({"file_path": "/f", "old_string": "x", "new_string": "y", "replace_all": true})),
        ] {
            let text = body(&request(tool, input.clone()));
            for value in input.as_object().unwrap().values() {
                assert!(text.contains(value.to_string().trim_matches('"')), "{value} is not in {text}");
            }
        }
    }
}
