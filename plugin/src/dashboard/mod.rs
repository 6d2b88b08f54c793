//! The dashboard: every agent, most urgent first, and the selected one's request in full. This file keeps what it
//! knows; `keys` acts on it, and `list`, `detail` and `draw` show it.

mod detail;
mod draw;
mod keys;
mod list;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use keys::Key;
use maalem_protocol::desk::{Feed, Outcome, Preview, Row, Want};
use maalem_protocol::{Badge, Spot};

use crate::note::View;
use crate::watcher::Ms;

/// Previews are kept up to this many bytes of text, since a plugin has 16 MiB in all.
const PREVIEW_BYTES: usize = 512 << 10;

type Line = crate::line::Line<Target>;

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    /// An agent, by its id.
    Agent(String),
    Key(Key),
    /// An option of the question, counted from 0.
    Option(usize),
}

/// What the dashboard wants done.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Want(Want),
    Go(Spot),
    Open { name: String, argv: Vec<String>, cwd: Option<PathBuf> },
    Close,
}

/// What a line of typed text is for. Each holds the id that was on screen when the typing began.
#[derive(Debug, Clone, PartialEq)]
enum Purpose {
    Filter,
    Deny(String),
    For(String),
    Answer(String),
    Prompt(String),
    Start,
}

/// The request or agent under the user's eyes, and how far they have got with it.
#[derive(Debug, Default)]
struct Shown {
    agent: String,
    request: Option<String>,
    /// When it took another's place without the user asking.
    swapped_at: Option<Ms>,
    drawn: bool,
    scroll: usize,
    /// How many of its lines fit.
    page: usize,
    read_to_end: bool,
    answers: Vec<String>,
    ticks: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Dashboard {
    /// Only a list, which stays open.
    pub sidebar: bool,
    pub view: View,
    pub effects: Vec<Effect>,
    /// The latest ticket. Each instance starts from a number of its own, since all hear every outcome.
    ticket: u64,
    /// `None` until the first have come.
    rows: Option<Vec<Row>>,
    paused: bool,
    previews: BTreeMap<String, Preview>,
    asked: Option<(String, u32)>,
    selected: Option<String>,
    /// The user has moved the selection since the last drawing.
    moved: bool,
    /// When the selection came to its agent without the user asking.
    slipped_at: Option<Ms>,
    /// Once this request has gone, the selection moves on to the next.
    answered: Option<String>,
    shown: Shown,
    /// Agents whose ending the user has read here.
    read: BTreeSet<String>,
    filter: String,
    typing: Option<(Purpose, String)>,
    help: bool,
    message: Option<Result<String, String>>,
    /// The first row of the list that is in view.
    top: usize,
    /// The preview as last wrapped, with the agent, revision and width that it is for.
    wrapped: ((String, u32, usize), Vec<detail::Piece>),
    /// As last drawn, for the mouse.
    lines: Vec<Line>,
    list_end: usize,
}

impl Dashboard {
    pub fn new(sidebar: bool, first_ticket: u64) -> Self {
        Self { sidebar, ticket: first_ticket, ..Self::default() }
    }

    pub fn has_rows(&self) -> bool {
        self.rows.is_some()
    }

    pub fn feed(&mut self, feed: Feed) {
        match feed {
            Feed::Rows { all, changed, gone, paused } => {
                if !all && self.rows.is_none() {
                    return;
                }
                let rows = self.rows.get_or_insert_default();
                rows.retain(|row| {
                    !all && !gone.contains(&row.id) && changed.iter().all(|new| new.id != row.id)
                });
                rows.extend(changed);
                // Only those that wait go by age, so that the rest keep their places as they work.
                let wait = |row: &Row| (row.badge, if row.badge.calls() { row.since } else { 0 });
                rows.sort_by(|one, other| {
                    (wait(one), &one.name, &one.id).cmp(&(wait(other), &other.name, &other.id))
                });
                self.paused = paused;
                self.asked.take_if(|_| all);
                if self
                    .answered
                    .take_if(|id| rows.iter().all(|row| row.request.as_ref() != Some(id)))
                    .is_some()
                {
                    let next = self.listed().find(|row| row.request.is_some()).map(|row| row.id.clone());
                    self.selected = next.or(self.selected.take());
                }
            }
            Feed::Preview(preview) => {
                let lines = self.previews.values().flat_map(|preview| &preview.lines);
                if lines.map(|(_, line)| line.len() + 32).sum::<usize>() > PREVIEW_BYTES {
                    self.previews.clear();
                }
                self.previews.insert(preview.agent.clone(), *preview);
            }
            Feed::Outcome { ticket, outcome } if ticket >> 16 == self.ticket >> 16 => match outcome {
                Ok(Outcome::Open { name, argv, cwd }) => self.leave(Some(Effect::Open { name, argv, cwd })),
                Ok(Outcome::Said(text)) => self.message = Some(Ok(text)),
                Err(text) => (self.message, self.answered) = (Some(Err(text)), None),
            },
            Feed::Outcome { .. } => {}
        }
        self.settle();
    }

    /// The rows that pass the filter.
    fn listed(&self) -> impl Iterator<Item = &Row> {
        let filter = self.filter.to_lowercase();
        self.rows.iter().flatten().filter(move |row| {
            filter.is_empty() || {
                let fields = [
                    &*row.name,
                    row.badge.word(),
                    &row.project,
                    &row.branch,
                    &row.mode,
                    &row.task,
                    &row.doing,
                ];
                let text = fields.join(" ").to_lowercase();
                filter.split_whitespace().all(|word| text.contains(word))
            }
        })
    }

    fn row(&self) -> Option<&Row> {
        self.rows.iter().flatten().find(|row| Some(&row.id) == self.selected.as_ref())
    }

    /// The selected agent's preview, unless it is of some other request than its row is.
    fn preview(&self) -> Option<&Preview> {
        let row = self.row()?;
        let request =
            |preview: &&Preview| preview.request.as_ref().map(|asked| &asked.id) == row.request.as_ref();
        self.previews.get(&row.id).filter(request)
    }

    /// Keeps the selection on a listed agent, and asks for its preview.
    fn settle(&mut self) {
        if self.sidebar {
            return;
        }
        if self.listed().all(|row| Some(&row.id) != self.selected.as_ref()) {
            let first = self.listed().next().map(|row| row.id.clone());
            self.selected = first;
        }
        let Some(row) = self.row() else { return };
        let wanted = (row.id.clone(), row.revision);
        if self.previews.get(&row.id).is_some_and(|preview| preview.revision == row.revision) {
            self.asked = None;
        } else if self.asked.as_ref() != Some(&wanted) {
            self.effects.push(Effect::Want(Want::Preview(wanted.0.clone())));
            self.asked = Some(wanted);
        }
    }

    /// Notes what is about to be drawn, since keys act on that and on nothing newer.
    fn look(&mut self, now: Ms) {
        let (agent, request) =
            self.row().map(|row| (row.id.clone(), row.request.clone())).unwrap_or_default();
        let moved = std::mem::take(&mut self.moved);
        if (&agent, &request) != (&self.shown.agent, &self.shown.request) {
            let swapped_at = (!moved && !self.shown.agent.is_empty()).then_some(now);
            if agent != self.shown.agent {
                self.slipped_at = swapped_at;
            }
            self.shown = Shown { agent, request, swapped_at, ..Shown::default() };
        }
        if self.preview().is_some()
            && self.row().is_some_and(|row| row.badge.calls() && row.badge != Badge::Waiting)
        {
            self.read.insert(self.shown.agent.clone());
        }
    }

    /// Clearing a mark moves its row, so that waits until the dashboard closes.
    pub fn leave(&mut self, last: Option<Effect>) {
        if !self.read.is_empty() {
            self.effects.push(Effect::Want(Want::Seen(std::mem::take(&mut self.read).into_iter().collect())));
        }
        self.effects.extend(last);
        if !self.sidebar {
            self.effects.push(Effect::Close);
        }
    }
}
