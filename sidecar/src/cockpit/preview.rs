//! What the dashboard shows of one agent: all that the user needs to decide on its request, or else its last reply.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use maalem_protocol::desk::{Asked, Choice, Preview, Tone};
use maalem_protocol::text::{clean, clip, escaped, one_line};
use maalem_protocol::{Agent, Request, RequestKind};
use similar::{ChangeTag, TextDiff};

use crate::paths::Paths;
use crate::requests::are_twins;
use crate::requests::wording::{body, other_fields};
use crate::wire::name_of;

/// Zellij takes about 3 ms for each KB. A longer request is approved in its pane.
const MAX_BYTES: usize = 48 << 10;

type Lines = Vec<(Tone, String)>;

/// One safe line of about `length` characters at most.
pub fn brief(text: &str, length: usize) -> String {
    clip(&one_line(text), length)
}

/// What a request is about, in a few words.
pub fn gist(request: &Request) -> String {
    let file = request.input["file_path"].as_str().and_then(|path| Path::new(path).file_name()?.to_str());
    match (request.kind, &request.tool, file) {
        (RequestKind::Permission, Some(tool), Some(file)) => format!("{tool} {file}"),
        (RequestKind::Plan, ..) => "Approve the plan".into(),
        _ => request.summary.clone(),
    }
}

fn requests_of<'a>(agent: &'a Agent, inbox: &'a [Request]) -> impl Iterator<Item = &'a Request> {
    inbox.iter().filter(|request| request.agent == agent.id)
}

/// How many requests "approve all identical" would answer.
fn identical(request: &Request, inbox: &[Request]) -> usize {
    1 + inbox.iter().filter(|other| are_twins(request, other)).count()
}

/// Changes whenever the preview would.
pub fn revision(agent: &Agent, inbox: &[Request]) -> u32 {
    let (mut hasher, activity) = (DefaultHasher::new(), &agent.activity);
    for request in requests_of(agent, inbox) {
        (&request.id, &request.why, &request.summary, &request.options, identical(request, inbox))
            .hash(&mut hasher);
    }
    (&agent.error, &agent.limit, agent.stalled, &agent.cwd, &agent.zellij_session).hash(&mut hasher);
    (&activity.task, &activity.last_reply, &activity.shared_files).hash(&mut hasher);
    hasher.finish() as u32
}

pub fn of(agent: &Agent, inbox: &[Request], paths: &Paths) -> Preview {
    let tilde = |path: &Path| {
        one_line(&if agent.is_local() { paths.tilde(path) } else { path.display().to_string() })
    };
    let terminal = match &agent.zellij_session {
        _ if !agent.is_local() => format!("on {}", agent.host),
        _ if agent.headless => "headless".into(),
        Some(session) => format!("session {session}"),
        None => "outside Zellij".into(),
    };
    let place: Vec<_> = agent.cwd.as_deref().map(tilde).into_iter().chain([one_line(&terminal)]).collect();
    let folder = agent.project.as_deref().or(agent.cwd.as_deref()).filter(|_| agent.is_local());
    let mut preview = Preview {
        agent: agent.id.clone(),
        revision: revision(agent, inbox),
        place: place.join(", "),
        folder: folder.map(tilde).unwrap_or_default(),
        ..Preview::default()
    };
    match requests_of(agent, inbox).next() {
        Some(request) => {
            let choices = choices(request);
            let inside =
                agent.cwd.as_ref().map(|folder| folder.join("").display().to_string()).unwrap_or_default();
            if choices.is_empty() || request.input.is_null() {
                preview.lines = lines_of(request, choices.is_empty(), &inside);
            }
            let whole = trim(&mut preview.lines);
            if !request.why.is_empty() && choices.is_empty() {
                let why = one_line(&request.why.replace(&format!("`{inside}"), "`"));
                preview.lines.push((Tone::Note, format!("Asked because: {why}")));
            }
            let what = request.tool.clone().filter(|_| request.kind == RequestKind::Permission);
            preview.title = one_line(&what.unwrap_or_else(|| name_of(request.kind)));
            if request.from_subagent {
                preview.title += ", from a subagent";
            }
            if let count @ 2.. = requests_of(agent, inbox).count() {
                preview.title += &format!(", 1 of {count}");
            }
            let (id, identical) = (request.id.clone(), identical(request, inbox));
            preview.request = Some(Asked { id, kind: request.kind, whole, identical, choices });
        }
        None => {
            let (activity, lines) = (&agent.activity, &mut preview.lines);
            preview.title = one_line(activity.task.as_deref().unwrap_or_default());
            agent
                .limit
                .iter()
                .chain(&agent.error)
                .take(1)
                .for_each(|text| push(lines, Tone::Removed, &clean(text)));
            push(lines, Tone::Plain, &clean(activity.last_reply.as_deref().unwrap_or_default()));
            trim(lines);
            if agent.stalled {
                push(lines, Tone::Note, "It has shown no sign of progress for some time.");
            }
            for file in &activity.shared_files {
                push(lines, Tone::Note, &format!("Another agent has edited {} too.", tilde(file)));
            }
        }
    }
    preview
}

fn push(lines: &mut Lines, tone: Tone, text: &str) {
    lines.extend(escaped(text).lines().map(|line| (tone, line.replace('\t', "    "))));
}

/// Keeps to [`MAX_BYTES`], and returns whether all of it fitted.
fn trim(lines: &mut Lines) -> bool {
    let mut bytes = 0;
    let over = lines.iter().position(|(_, line)| {
        bytes += line.len() + 12;
        bytes > MAX_BYTES
    });
    if let Some(at) = over {
        lines.truncate(at);
        push(lines, Tone::Note, "The rest is too long to show here: go to the agent to read it.");
    }
    over.is_none()
}

/// A file `inside` the agent's folder, which the preview names, is shown from there.
fn lines_of(request: &Request, with_options: bool, inside: &str) -> Lines {
    let (mut lines, text) = (Lines::new(), |name: &str| request.input[name].as_str());
    let shown: &[&str] = match (request.tool.as_deref(), text("file_path"), text("command")) {
        (Some("Bash"), _, Some(command)) => {
            push(&mut lines, Tone::Plain, command);
            &["command"]
        }
        (Some(tool @ ("Edit" | "Write")), Some(path), _) => {
            push(
                &mut lines,
                Tone::Plain,
                path.strip_prefix(inside).filter(|rest| !rest.starts_with('/')).unwrap_or(path),
            );
            let fields: &[&str] = if tool == "Edit" {
                &["file_path", "new_string", "old_string"]
            } else {
                &["file_path", "content"]
            };
            let [new, old] =
                [1, 2].map(|at| escaped(fields.get(at).and_then(|name| text(name)).unwrap_or_default()));
            let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
            let diff =
                TextDiff::configure().timeout(std::time::Duration::from_millis(20)).diff_slices(&old, &new);
            for change in diff.iter_all_changes() {
                let tone = match change.tag() {
                    ChangeTag::Equal => Tone::Plain,
                    ChangeTag::Delete => Tone::Removed,
                    ChangeTag::Insert => Tone::Added,
                };
                push(&mut lines, tone, &format!("{} {}", change.tag(), change.value()));
            }
            fields
        }
        _ if !with_options => return vec![(Tone::Plain, one_line(&escaped(&request.summary)))],
        _ => {
            push(&mut lines, Tone::Plain, &body(request));
            return lines;
        }
    };
    push(&mut lines, Tone::Plain, &other_fields(&request.input, shown));
    lines
}

fn choices(request: &Request) -> Vec<Choice> {
    let line = |text: &str| one_line(&escaped(text));
    match request.kind {
        RequestKind::Question | RequestKind::Other if request.input.is_null() => {
            let options = request.options.iter().map(|label| (line(label), label.clone())).collect();
            vec![Choice { question: String::new(), several: false, options }]
        }
        RequestKind::Question => (request.questions().into_iter())
            .map(|asked| {
                let options = asked.options.iter().enumerate().map(|(index, option)| {
                    (line(&format!("{}: {}", option.label, option.description)), asked.answer_for(index))
                });
                Choice {
                    question: line(&asked.question),
                    several: asked.multi_select,
                    options: options.collect(),
                }
            })
            .collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::requests::wording::tests::request;

    fn shown(tool: &str, input: Value) -> Vec<String> {
        lines_of(&request(tool, input), true, "/project/").into_iter().map(|(_, line)| line).collect()
    }

    #[test]
    fn a_command_shows_whole_with_its_escapes_and_its_flags() {
        let input = json!({"command": "ls\r\x1b[2K\nrm x", "dangerouslyDisableSandbox": true});
        assert_eq!(shown("Bash", input), ["ls\\r\\u{1b}[2K", "rm x", "# dangerouslyDisableSandbox: true"]);
    }

    #[test]
    fn an_edit_shows_as_a_diff() {
        let input =
            json!({"file_path": "/f", "old_string": "a\nb", "new_string": "a\nc", "replace_all": false});
        assert_eq!(shown("Edit", input), ["/f", "  a", "- b", "+ c"]);
    }

    #[test]
    fn what_is_too_long_is_known_to_be_cut() {
        let mut lines = vec![(Tone::Plain, "x".repeat(1000)); 100];
        assert!(!trim(&mut lines) && lines.len() < 100);
    }
}
