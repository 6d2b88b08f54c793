//! `history`.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use maalem_history::{Cost, Kept, Session, Summary};
use maalem_protocol::text::clip;
use serde::Serialize;

use super::store::{Need, Scope, Store};
use super::{counted, dollars, folder, minute, moment, short};
use crate::cli::output::{Output, table, warn};
use crate::client::Client;
use crate::policy::Rulebook;
use crate::wire::name_of;

const TABLE_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct List {
    /// Only sessions with these words in their title
    words: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// Also the sessions of which only the totals are left
    #[arg(long)]
    all: bool,
    /// Only the latest N [default: 30 in the table, all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Answer from what has been indexed so far
    #[arg(long)]
    no_wait: bool,
}

/// A session as `history` lists it and `show` introduces it.
#[derive(Serialize)]
pub struct Listing {
    pub session_id: String,
    pub title: Option<String>,
    pub project: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub prompts: u32,
    pub subagents: usize,
    /// The session that it was forked or cleared from.
    pub follows: Option<String>,
    pub kept: Kept,
    pub transcript: PathBuf,
    pub damaged_rows: u32,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Listing {
    pub fn new(session: &Session, summary: Summary, cost: Cost, forked_from: Option<&str>) -> Self {
        let main = session.main();
        let replied = session.transcripts.iter().filter_map(|transcript| transcript.replied).max();
        Self {
            session_id: session.id().into(),
            title: summary.name().map(Into::into),
            project: session.project().map(Into::into),
            cwd: main.cwd.clone(),
            branch: summary.branch,
            model: summary.model,
            started: moment(main.started),
            ended: moment(summary.ended.max(replied).or(Some(main.modified()))),
            prompts: summary.prompts,
            subagents: session.transcripts.iter().filter(|transcript| transcript.subagent.is_some()).count(),
            follows: forked_from.map(Into::into).or(summary.follows),
            kept: main.kept,
            transcript: main.path.clone(),
            damaged_rows: summary.damaged_rows,
            cost,
        }
    }
}

pub fn warn_of_damage(rows: u32) {
    if rows > 0 {
        warn(format!("left out {}", counted(rows as usize, "damaged row")));
    }
}

impl List {
    fn passes(&self, listing: &Listing) -> bool {
        let (during, title) =
            (self.scope.during(), listing.title.as_deref().unwrap_or_default().to_lowercase());
        // Claude leaves files with no conversation in them.
        (listing.started.is_some() || listing.title.is_some() || listing.damaged_rows > 0)
            && (self.all || listing.kept != Kept::Deleted)
            && listing.ended.is_none_or(|ended| ended.as_millisecond() >= during.start)
            && listing.started.is_none_or(|started| started.as_millisecond() < during.end)
            && self.words.iter().all(|word| title.contains(&word.to_lowercase()))
    }

    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let prices = Rulebook::load(&client.paths).config.price;
        let mut listings =
            Store::ask(client, if self.no_wait { Need::TextSoFar } else { Need::Text }, |store| {
                let (index, mut listings) = (store.index()?, Vec::new());
                for (session, (spent, fork)) in store.sessions.iter().zip(store.spending(i64::MIN..i64::MAX)?)
                {
                    if self.scope.holds(session) {
                        let mut summary = index.summary(&session.main().path)?.unwrap_or_default();
                        for subagent in &session.transcripts[1..] {
                            summary.damaged_rows +=
                                index.summary(&subagent.path)?.map_or(0, |its| its.damaged_rows);
                        }
                        listings.push(Listing::new(session, summary, spent.cost(&prices), fork));
                    }
                }
                Ok(listings)
            })
            .await?;
        listings.retain(|listing| self.passes(listing));
        listings.sort_by_key(|listing| std::cmp::Reverse(listing.ended));
        if self.limit.is_none() && !out.json && listings.len() > TABLE_ROWS {
            warn(format!("these are the latest {TABLE_ROWS} of {}; --limit shows more", listings.len()));
        }
        listings.truncate(self.limit.unwrap_or(if out.json { usize::MAX } else { TABLE_ROWS }));
        warn_of_damage(listings.iter().map(|listing| listing.damaged_rows).sum());
        let cells = |listing: &Listing| {
            let kept = (listing.kept != Kept::Present).then(|| format!("({})", name_of(listing.kept)));
            let follows = listing.follows.as_deref().map(|original| format!("(from {})", short(original)));
            let title = listing.title.as_deref().map(|title| clip(title, 80));
            [
                short(&listing.session_id).into(),
                minute(listing.ended),
                folder(listing.project.as_deref(), client),
                listing.prompts.to_string(),
                dollars(&listing.cost),
                [title, follows, kept].into_iter().flatten().collect::<Vec<_>>().join(" "),
            ]
        };
        out.print(&listings, |listings| match listings[..] {
            [] => "No sessions.".into(),
            _ => table(
                ["SESSION", "LAST ACTIVE", "PROJECT", "PROMPTS", "COST", "TITLE"],
                listings.iter().map(cells),
            ),
        })
    }
}
