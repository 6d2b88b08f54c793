//! `restore`.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use maalem_protocol::{Agent, Call, State};
use serde_json::json;

use super::{Saved, forget, saved};
use crate::cli::new::Pane;
use crate::cli::output::{Output, table, warn};
use crate::client::Client;
use crate::zellij::{StandIn, attend};
use crate::{Claude, claude, clock, files};

#[derive(clap::Args)]
pub struct Restore {
    /// Only these, by name or id
    agents: Vec<String>,
    /// Only list them
    #[arg(long)]
    dry_run: bool,
    /// Drop them from the list, and restore nothing
    #[arg(long, conflicts_with = "dry_run")]
    forget: bool,
}

async fn living(client: &Client, claude_dir: &std::path::Path) -> Result<Vec<Agent>> {
    let agents: Vec<Agent> = client.call(&Call::Agents { claude_dir: Some(claude_dir.into()) }).await?;
    Ok(agents.into_iter().filter(|agent| agent.state != State::Exited).collect())
}

impl Restore {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let lock = files::try_lock(&client.paths.private_runtime()?.join("restore.lock"))?;
        ensure!(lock.is_some(), "another `maalem restore` is at work");
        let (saved, mut present) = (saved(&client.paths), Vec::new());
        // Each call lists all agents, once the sidecar has looked in that folder too.
        for claude_dir in saved.iter().map(|agent| &agent.claude_dir).collect::<HashSet<_>>() {
            present = living(client, claude_dir).await?;
        }
        let (mut lost, mut sessions) = (Vec::new(), HashSet::new());
        for agent in saved.into_iter().rev() {
            let alive = present
                .iter()
                .any(|live| live.id == agent.id || live.session_id.as_ref() == Some(&agent.session_id));
            if !alive && sessions.insert(agent.session_id.clone()) {
                lost.insert(0, agent);
            }
        }
        let is_called = |agent: &Saved, name: &String| *name == agent.id || Some(name) == agent.name.as_ref();
        for name in &self.agents {
            ensure!(
                lost.iter().any(|agent| is_called(agent, name)),
                "no agent called `{name}` is waiting to be restored"
            );
        }
        lost.retain(|agent| self.agents.is_empty() || self.agents.iter().any(|name| is_called(agent, name)));

        let (mut rows, mut failures) = (Vec::new(), 0);
        // They stay to the end, since Zellij can drop a client that comes just as another goes.
        let mut stand_ins = Vec::new();
        for agent in &lost {
            let outcome = match () {
                () if self.dry_run => Ok("waiting"),
                () if self.forget => Ok("forgotten"),
                () => bring_back(client, agent, &mut stand_ins).await.map(|()| "restored"),
            };
            match &outcome {
                Ok(_) if self.dry_run => {}
                Ok(_) => forget(&client.paths, &agent.id),
                Err(_) => failures += 1,
            }
            rows.push((agent, outcome.map_or_else(|error| format!("failed: {error:#}"), Into::into)));
        }

        let list: Vec<_> = rows.iter().map(|(agent, outcome)| {
            json!({"id": agent.id, "name": agent.name, "session_id": agent.session_id, "cwd": agent.cwd, "zellij_session": agent.zellij_session,
                "flags": agent.flags, "left_out": agent.left_out, "outcome": outcome})
        }).collect();
        out.print(&list, |_| {
            let cells = |(agent, outcome): &(&Saved, String)| {
                let place = agent.zellij_session.clone().unwrap_or_else(|| "headless".into());
                [
                    agent.name.clone().unwrap_or_else(|| agent.id.clone()),
                    place,
                    agent.cwd.display().to_string(),
                    agent.flags.join(" "),
                    outcome.clone(),
                ]
            };
            if rows.is_empty() {
                "Nothing to restore.".into()
            } else {
                table(["NAME", "WHERE", "FOLDER", "FLAGS", ""], rows.iter().map(cells))
            }
        })?;
        for agent in lost.iter().filter(|agent| !agent.left_out.is_empty() && !self.forget) {
            warn(format!(
                "{} was started with {}, which is not kept",
                agent.name.as_ref().unwrap_or(&agent.id),
                agent.left_out.join(" and ")
            ));
        }
        let opened = rows
            .iter()
            .filter(|(_, outcome)| outcome == "restored")
            .filter_map(|(agent, _)| agent.zellij_session.as_ref());
        for session in
            opened.collect::<HashSet<_>>().into_iter().filter(|_| std::env::var_os("ZELLIJ").is_none())
        {
            warn(format!("`maalem --session {session}` opens its panes"));
        }
        ensure!(failures == 0, "{failures} could not be restored, and stay on the list");
        Ok(())
    }
}

async fn bring_back(client: &Client, agent: &Saved, stand_ins: &mut Vec<StandIn>) -> Result<()> {
    ensure!(agent.cwd.is_dir(), "{} has gone", agent.cwd.display());
    let mut arguments = agent.flags.clone();
    // An agent that was never prompted has no conversation yet.
    let has_transcript = claude::transcript_path(&agent.claude_dir, &agent.cwd, &agent.session_id).is_some();
    arguments.push(format!(
        "--{}={}",
        if has_transcript { "resume" } else { "session-id" },
        agent.session_id
    ));
    let claude_dir = Some(&agent.claude_dir).filter(|dir| **dir != client.paths.claude);

    let Some(session) = &agent.zellij_session else {
        let builder = Claude::builder().binary(&client.binary).cwd(&agent.cwd).args(arguments);
        let builder =
            claude_dir.into_iter().fold(builder, |builder, dir| builder.env("CLAUDE_CONFIG_DIR", dir));
        let claude = agent.name.iter().fold(builder, |builder, name| builder.name(name)).spawn().await?;
        return match claude.ready().await {
            Err(error) if error.kind != crate::ErrorKind::Waiting => Err(error.into()),
            _ => Ok(()),
        };
    };
    stand_ins.extend(attend(client, session).await?);
    Pane { session, name: agent.name.as_deref(), cwd: &agent.cwd, tab: true, claude_dir, arguments }
        .open(client)
        .await?;
    // Until it is listed, a second restore could not tell that it is back.
    let listed = async {
        while !living(client, &agent.claude_dir)
            .await?
            .iter()
            .any(|live| live.session_id.as_ref() == Some(&agent.session_id))
        {
            clock::sleep(50).await;
        }
        anyhow::Ok(())
    };
    clock::within(20_000, listed).await.unwrap_or_else(|| {
        warn(format!("the pane of {} is open, but Claude has not got to its prompt there", agent.id));
        Ok(())
    })
}
