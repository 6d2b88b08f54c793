//! `history`, `show`, `search`, `usage`, `digest` and `forget`.

mod digest;
mod forget;
mod render;
mod search;
mod sessions;
mod show;
mod store;
mod usage;

use std::path::Path;

use jiff::Timestamp;
use maalem_history::Cost;
use maalem_protocol::history::RowEvent;
use maalem_protocol::text::{clip, one_line};

use crate::cli::output::Output;
use crate::cli::time;
use crate::client::Client;
use crate::wire::name_of;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List past and present sessions
    History(sessions::List),
    /// Print a session
    Show(show::Show),
    /// Search prompts, replies, commands and touched files
    Search(search::Search),
    /// Add up tokens and their estimated cost
    Usage(usage::Report),
    /// Tell what each agent did while you were away
    Digest(digest::Digest),
    /// Remove a session or a project from the history and the audit, for good
    Forget(forget::Forget),
}

impl Command {
    pub async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        match self {
            Self::History(list) => list.run(client, out).await,
            Self::Show(show) => show.run(client, out).await,
            Self::Search(search) => search.run(client, out).await,
            Self::Usage(report) => report.run(client, out).await,
            Self::Digest(digest) => digest.run(client, out).await,
            Self::Forget(forget) => forget.run(client, out).await,
        }
    }
}

/// A row as `maalem events` shows it to people.
pub fn describe_row(row: &RowEvent) -> String {
    let writer = row.agent.as_deref().unwrap_or(short(&row.session_id));
    let subagent = if row.subagent.is_some() { "subagent " } else { "" };
    let what = row.tool.clone().unwrap_or_else(|| name_of(row.kind));
    format!("{writer} {subagent}{what}  {}", clip(&one_line(&row.text), 120))
}

/// Enough of a session's id to name it in a command.
fn short(session: &str) -> &str {
    const UUID: usize = 36;
    session.get(..8).filter(|_| session.len() == UUID).unwrap_or(session)
}

fn moment(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds?).ok()
}

/// The local date, hour and minute.
fn minute(time: Option<Timestamp>) -> String {
    time.and_then(|time| Some(time::local(time).rsplit_once(':')?.0.into())).unwrap_or_default()
}

fn folder(path: Option<&Path>, client: &Client) -> String {
    path.map_or_else(|| "unknown".into(), |path| client.paths.tilde(path))
}

fn dollars(cost: &Cost) -> String {
    let amount = |usd: f64| if usd > 0.0 && usd < 0.005 { "<$0.01".into() } else { format!("${usd:.2}") };
    match cost.cost_usd {
        Some(usd) if cost.unpriced_models.is_empty() => amount(usd),
        Some(usd) => format!("{} + unpriced", amount(usd)),
        None => "unpriced".into(),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
