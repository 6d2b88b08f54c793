//! The tool calls in the user's transcripts, for trying rules on.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use maalem_rules::PastCall;
use maalem_transcript::Event;
use rayon::prelude::*;

use super::Rulebook;
use crate::audit::BODIES;
use crate::claude::{self, Tail};
use crate::files::Stamp;

/// Where a transcript does not say whether Claude asked, it is taken to have asked about these tools only.
const USUALLY_ASK: [&str; 6] = ["Bash", "Edit", "MultiEdit", "NotebookEdit", "WebFetch", "Write"];

/// The calls that Claude asked about. Those that the rules cannot tell apart are one, with their count.
pub fn prompts(rules: &Rulebook, claude_dir: &Path, since: Option<Timestamp>) -> Vec<PastCall> {
    let is_recent = |path: &PathBuf| {
        Stamp::of(path)
            .is_some_and(|stamp| since.is_none_or(|since| stamp.modified() >= since.as_millisecond()))
    };
    let files: Vec<_> = claude::transcripts(claude_dir).filter(is_recent).collect();
    let calls: Vec<_> = files.into_par_iter().flat_map_iter(|path| prompts_in(rules, path, since)).collect();
    let (mut past, mut seen, mut places) = (Vec::<PastCall>::new(), HashSet::new(), HashMap::new());
    // A resumed session repeats the rows of the one before.
    for (_, call) in calls.into_iter().filter(|(id, _)| seen.insert(id.clone())) {
        let place = *places.entry(call.clone()).or_insert(past.len());
        match past.get_mut(place) {
            Some(same) => same.times += 1,
            None => past.push(call),
        }
    }
    past
}

/// Those of one transcript, each with its id.
fn prompts_in(rules: &Rulebook, path: PathBuf, since: Option<Timestamp>) -> Vec<(String, PastCall)> {
    let (mut past, mut project, mut pending) = (Vec::new(), None, HashMap::new());
    Tail::at(path, 0).read(|row| {
        let Some(cwd) = row.cwd else { return };
        let project = project.get_or_insert_with(|| rules.project_of(&cwd));
        for event in row.events {
            match event {
                Event::ToolUse { id, tool, mut input }
                    if since.zip(row.at).is_none_or(|(since, at)| at >= since) =>
                {
                    // No rule looks at a file's body, or at what the model says of its command.
                    if let Some(fields) = input.as_object_mut() {
                        fields.retain(|key, _| {
                            !BODIES.contains(&&**key) && (key != "description" || tool != "Bash")
                        });
                    }
                    let (project, cwd) = (project.clone(), cwd.clone());
                    pending.insert(id, PastCall { tool, input, project, cwd, refused: false, times: 1 });
                }
                Event::ToolResult { id, refused, asked, .. } => {
                    let usually = |call: &PastCall| {
                        USUALLY_ASK.contains(&&*call.tool) || call.tool.starts_with("mcp__")
                    };
                    let call =
                        pending.remove(&id).filter(|call| refused || asked.unwrap_or_else(|| usually(call)));
                    past.extend(call.map(|call| (id, PastCall { refused, ..call })));
                }
                _ => {}
            }
        }
    });
    past
}
