//! `search`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use maalem_history::{Kind, Query};
use serde::Serialize;

use super::store::{Need, Scope, Store, session_called};
use super::{folder, minute, moment, short};
use crate::cli::output::{Output, named, table, warn};
use crate::client::Client;
use crate::wire::name_of;

#[derive(clap::Args)]
pub struct Search {
    /// Any text; put `--` before text that starts with a dash
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// Only this session or agent
    #[arg(long)]
    session: Option<String>,
    /// Only prompt, reply, command, file or title
    #[arg(long, value_delimiter = ',', value_parser = named::<Kind>)]
    kind: Vec<Kind>,
    /// Only the best N [default: 20]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Answer from what has been indexed so far
    #[arg(long)]
    no_wait: bool,
}

#[derive(Serialize)]
struct Match {
    session_id: String,
    subagent: Option<String>,
    title: Option<String>,
    project: Option<PathBuf>,
    time: Option<Timestamp>,
    kind: Kind,
    snippet: String,
}

impl Search {
    fn matches(&self, store: &Store, only: Option<&str>) -> Result<Vec<Match>> {
        let only = only.map(|id| store.find(id)).transpose()?;
        let owners: HashMap<_, _> = (store.sessions.iter().enumerate())
            .filter(|(index, session)| only.is_none_or(|only| only == *index) && self.scope.holds(session))
            .flat_map(|(index, session)| {
                session.transcripts.iter().map(move |one| (one.path.as_os_str(), (index, session, one)))
            })
            .collect();
        let index = store.index()?;
        let found = index.search(&Query {
            text: &self.words.join(" "),
            kinds: &self.kind,
            during: self.scope.during(),
            within: &|path| owners.get(path.as_os_str()).map(|(index, ..)| *index),
            limit: self.limit.unwrap_or(20),
        })?;
        if found.cut_short {
            warn(format!(
                "only the latest {} matches were ranked; more words or a filter reach the rest",
                found.ranked
            ));
        } else if self.limit.is_none() && found.ranked > found.hits.len() {
            warn(format!(
                "these are the best {} of {} matches; --limit shows more",
                found.hits.len(),
                found.ranked
            ));
        }
        let describe = |hit: maalem_history::Hit| {
            let (_, session, transcript) = owners[hit.transcript.as_os_str()];
            Ok(Match {
                session_id: session.id().into(),
                subagent: transcript.subagent.clone(),
                title: index
                    .summary(&session.main().path)?
                    .and_then(|summary| summary.name().map(Into::into)),
                project: session.project().map(Into::into),
                time: moment(hit.at),
                kind: hit.kind,
                snippet: hit.snippet,
            })
        };
        found.hits.into_iter().map(describe).collect()
    }

    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let only = match &self.session {
            Some(name) => Some(session_called(client, name).await),
            None => None,
        };
        let need = if self.no_wait { Need::TextSoFar } else { Need::Text };
        let matches = Store::ask(client, need, |store| self.matches(store, only.as_deref())).await?;
        let cells = |one: &Match| {
            let project = folder(one.project.as_deref(), client);
            [short(&one.session_id).into(), minute(one.time), project, name_of(one.kind), one.snippet.clone()]
        };
        out.print(&matches, |matches| match matches[..] {
            [] => "No matches.".into(),
            _ => table(["SESSION", "TIME", "PROJECT", "KIND", "TEXT"], matches.iter().map(cells)),
        })
    }
}
