//! `status`: the fleet on one line, for somebody else's bar or prompt.

use std::collections::BTreeMap;
use std::str::{Chars, FromStr};

use anyhow::Result;
use maalem_protocol::{Agent, BADGES, Badge, Board, Call, FailureKind, Pause};
use serde::Serialize;
use serde_json::Value;

use super::output::Output;
use super::time;
use crate::Error;
use crate::client::Client;
use crate::clock::{self, Ms};
use crate::policy::{self, Rulebook};
use crate::wire::name_of;

/// A prompt must not hang on a sidecar that is stopped.
const PATIENCE: Ms = 1000;

#[derive(clap::Args)]
pub struct Options {
    /// Text with fields such as {waiting}; {waiting?TEXT} gives TEXT only if that field is not 0 or empty
    ///
    /// The counts are {waiting}, {failed}, {limited}, {stalled}, {retrying}, {working}, {menu}, {starting}, {idle},
    /// {unknown} and {total}; {summary} is all of them with their glyphs. {oldest} names the agent that has waited
    /// longest, and {wait} says for how long. {notice} tells of a pause or a bad config. A backslash keeps a brace.
    #[arg(short, long, default_value = "{summary}{notice? {notice}}")]
    format: Template,
}

#[derive(Default, Serialize)]
struct Fields {
    #[serde(flatten)]
    counts: BTreeMap<String, u32>,
    total: u32,
    summary: String,
    oldest: Option<String>,
    wait: Option<String>,
    notice: Option<&'static str>,
}

impl Fields {
    fn of(agents: &[Agent], notice: Option<&'static str>, ascii: bool) -> Self {
        let glyph = if ascii { Badge::ascii } else { Badge::glyph };
        let counts = Board::count(agents.iter().filter_map(Badge::of));
        let summary: Vec<_> =
            counts.iter().map(|(badge, count)| format!("{}{count}", glyph(*badge))).collect();
        let waiting = agents.iter().filter(|agent| Badge::of(agent) == Some(Badge::Waiting));
        let oldest = waiting.min_by_key(|agent| agent.since);
        // Whether a finished turn has been looked at is known only in Zellij, so here it counts as idle.
        let zeros = BADGES.iter().map(|(badge, ..)| (*badge, 0)).filter(|(badge, _)| *badge != Badge::Done);
        Self {
            counts: zeros.chain(counts.clone()).map(|(badge, count)| (name_of(badge), count)).collect(),
            total: counts.iter().map(|(_, count)| count).sum(),
            summary: summary.join(" "),
            oldest: oldest.map(|agent| inert(&agent.name)),
            wait: oldest.map(|agent| time::age(agent.since)),
            notice,
        }
    }
}

/// tmux, zjstatus and the shells each read their own markup in our output, so a name keeps no sign of any.
fn inert(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric() || "-_. ".contains(*character)).collect()
}

impl Options {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let call = Call::Agents { claude_dir: Some(client.paths.claude.clone()) };
        let silent = || Error::of(FailureKind::TimedOut, "the sidecar does not answer");
        let agents: Vec<Agent> = match client.running_pid() {
            Some(_) => clock::within(PATIENCE, client.call(&call)).await.ok_or_else(silent)??,
            None => client.call(&call).await?,
        };
        let rules = Rulebook::load(&client.paths);
        let paused = (policy::paused(&client.paths) != Pause::Off).then_some("paused");
        let notice = rules.error.map(|_| "bad config").or(paused);
        let fields = serde_json::to_value(Fields::of(&agents, notice, rules.config.ui.ascii))?;
        out.print(&fields, |fields| self.format.fill(fields).trim_start().into())
    }
}

#[derive(Clone)]
struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(char),
    Field(String),
    If(String, Template),
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = serde_json::to_value(Fields::of(&[], None, false)).unwrap_or_default();
        Self::read(&mut text.chars(), &known, 0)
    }
}

impl Template {
    /// Far more than a real format nests, and far less than the stack holds.
    const MAX_DEPTH: usize = 16;

    /// Reads to the end of the text or, inside a condition, to its closing brace.
    fn read(rest: &mut Chars, known: &Value, depth: usize) -> Result<Self, String> {
        const UNCLOSED: &str = "a `{` is never closed; write `\\{` for the brace itself";
        let mut pieces = Vec::new();
        while let Some(character) = rest.next() {
            pieces.push(match character {
                '\\' if rest.as_str().starts_with(['{', '}']) => {
                    Piece::Text(rest.next().unwrap_or(character))
                }
                '}' if depth > 0 => return Ok(Self(pieces)),
                '{' if depth == Self::MAX_DEPTH => return Err("conditions nest too deeply".into()),
                '{' => {
                    let text = rest.as_str();
                    let (name, after) = text.split_at(text.find(['?', '}']).ok_or(UNCLOSED)?);
                    if known.get(name).is_none() {
                        let names = known.as_object().into_iter().flatten().map(|(name, _)| &**name);
                        let names = names.collect::<Vec<_>>().join(", ");
                        return Err(format!("unknown field `{name}`; expected one of: {names}"));
                    }
                    *rest = after.chars();
                    match rest.next() {
                        Some('?') => Piece::If(name.into(), Self::read(rest, known, depth + 1)?),
                        _ => Piece::Field(name.into()),
                    }
                }
                other => Piece::Text(other),
            });
        }
        if depth == 0 { Ok(Self(pieces)) } else { Err(UNCLOSED.into()) }
    }

    fn fill(&self, fields: &Value) -> String {
        let text_of = |name: &str| match &fields[name] {
            Value::Number(count) => count.to_string(),
            other => other.as_str().unwrap_or_default().into(),
        };
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Text(character) => character.to_string(),
            Piece::Field(name) => text_of(name),
            Piece::If(name, _) if fields[name] == 0 || text_of(name).is_empty() => String::new(),
            Piece::If(_, inner) => inner.fill(fields),
        });
        filled.collect()
    }
}
