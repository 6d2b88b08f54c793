//! The tool calls in the user's transcripts, for trying rules on.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use maalem_history::{Cursor, read_rows};
use maalem_rules::PastCall;
use maalem_transcript::Event;
use rayon::prelude::*;

use super::Rulebook;
use crate::audit::BODIES;
use crate::claude;

/// Where a transcript does not say whether Claude asked, it is taken to have asked about these tools only.
const USUALLY_ASK: [&str; 6] = ["Bash", "Edit", "MultiEdit", "NotebookEdit", "WebFetch", "Write"];

/// The calls that Claude asked about. Those that the rules cannot tell apart are one, with their count.
pub fn prompts(rules: &Rulebook, claude_dir: &Path, since: Option<Timestamp>) -> Vec<PastCall> {
    let is_recent = |file: &Metadata| since.is_none_or(|since| file.mtime() >= since.as_second());
    let files = maalem_history::list(&claude_dir.join("projects")).flatten();
    let mut files: Vec<_> = files.filter(|(_, file)| is_recent(file)).map(|(path, _)| path).collect();
    files.sort();
    let calls: Vec<_> = files.into_par_iter().flat_map_iter(|path| prompts_in(rules, &path, since)).collect();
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
fn prompts_in(rules: &Rulebook, path: &Path, since: Option<Timestamp>) -> Vec<(String, PastCall)> {
    let (mut past, mut project, mut pending) = (Vec::new(), None, HashMap::new());
    // A transcript that has gone meanwhile has no calls.
    let _ = read_rows(path, &mut Cursor::default(), |row| {
        let Ok(row) = row else { return };
        let Some(cwd) = row.cwd else { return };
        let project = project.get_or_insert_with(|| rules.project_of(&cwd));
        for event in row.events {
            match event {
                Event::ToolUse { id, tool, input }
                    if since.zip(row.at).is_none_or(|(since, at)| at >= since) =>
                {
                    // No rule looks at a file's body.
                    let fields =
                        claude::effective_fields(&input).filter(|(name, _)| !BODIES.contains(&&***name));
                    let input = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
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
