//! `forget`.

use std::collections::BTreeSet;
use std::io::IsTerminal;

use anyhow::{Result, bail};
use maalem_history::Kept;
use maalem_protocol::history::HistoryCall;
use serde_json::json;

use super::counted;
use super::store::{Need, Project, Store, session_called, wait_for};
use crate::audit;
use crate::cli::output::{Output, ask};
use crate::client::Client;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").required(true)))]
pub struct Forget {
    /// A session's id or its start, or an agent
    #[arg(group = "what")]
    session: Option<String>,
    /// Every session so far of this project: its folder, or that folder's name
    #[arg(long, group = "what", value_name = "FOLDER", value_parser = Project::parse)]
    project: Option<Project>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Forget {
    pub fn asks(&self) -> bool {
        !self.yes && std::io::stdin().is_terminal()
    }

    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let id = match &self.session {
            Some(name) => session_called(client, name).await,
            None => String::new(),
        };
        // The audit can be all that is left of a session.
        let audited = |check: &dyn Fn(&audit::Row) -> bool| {
            audit::newest_first(&client.paths, None).any(|row| check(&row))
        };
        let (sessions, project, on_disk) = Store::ask(client, Need::Totals, |store| {
            let doomed: Vec<_> = match (&self.project, store.find(&id)) {
                (Some(project), _) => store.sessions.iter().filter(|session| project.is(session)).collect(),
                (None, Err(_)) if audited(&|row| row.session_id.as_ref() == Some(&id)) => {
                    return Ok((vec![id.clone()], None, 0));
                }
                (None, found) => vec![&store.sessions[found?]],
            };
            let folders: BTreeSet<_> = doomed.iter().filter_map(|session| session.project()).collect();
            let project = match (&self.project, &Vec::from_iter(folders)[..]) {
                (None, _) => None,
                (Some(Project { name, .. }), [first, second, ..]) => {
                    bail!(
                        "`{name}` could be {} or {}: give the whole path",
                        first.display(),
                        second.display()
                    )
                }
                (Some(Project { name, .. }), [only]) if only.file_name() == Some(name.as_ref()) => {
                    Some(only.into())
                }
                (Some(Project { name, folder }), [])
                    if !audited(&|row| row.project.as_ref() == Some(folder)) =>
                {
                    bail!("no project is called `{name}`: `maalem usage --by project` lists them")
                }
                (Some(project), _) => Some(project.folder.clone()),
            };
            let on_disk = doomed.iter().filter(|session| session.main().kept == Kept::Present).count();
            Ok((doomed.iter().map(|session| session.id().to_owned()).collect(), project, on_disk))
        })
        .await?;
        let what = counted(sessions.len(), "session");
        if self.asks() && !ask(&format!("Forget the text, totals and audit of {what}, for good?"))? {
            bail!("nothing was forgotten");
        }
        wait_for(client, HistoryCall::Forget { sessions: sessions.clone(), project }).await?;
        out.print(&json!({"forgotten": sessions}), |_| match on_disk {
            0 => format!("Forgot {what}."),
            _ => format!(
                "Forgot {what}. Claude's own transcripts are still on disk, and will not be read again."
            ),
        })
    }
}
