//! `new`: opens a Zellij pane with a Claude in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use maalem_protocol::{Call, Event, State, Status, TurnEvent};

use super::output::{Output, warn};
use crate::client::Client;
use crate::zellij::{action, ask, attend, run};
use crate::{Claude, api, clock, os};

#[derive(clap::Args)]
pub struct New {
    /// The name of the agent and its pane
    name: Option<String>,
    /// Work in a new git worktree, which Claude makes
    #[arg(long)]
    worktree: bool,
    /// The first prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Open a tab, and not a pane in this one
    #[arg(long)]
    tab: bool,
    /// The folder to work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// The Zellij session [default: this one, or the only one that maalem watches]
    #[arg(short, long)]
    session: Option<String>,
    /// More arguments for claude
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl New {
    pub async fn run(mut self, client: &Client, out: Output) -> Result<()> {
        let cwd = self.cwd.canonicalize().with_context(|| format!("cannot open {}", self.cwd.display()))?;
        if self.worktree {
            self.arguments.push(api::worktree_flag(&cwd, self.name.as_deref())?);
        }
        let session = match self.session {
            Some(session) => session,
            None => own_session(client).await?,
        };
        let pane = Pane {
            session: &session,
            name: self.name.as_deref(),
            cwd: &cwd,
            tab: self.tab,
            claude_dir: None,
            arguments: self.arguments,
        };
        let _stand_in = attend(client, &session).await?;
        let opened = jiff::Timestamp::now();
        let panes = pane.open(client).await?;
        let found = super::agents::watch(client, None, |event| {
            Ok(match event {
                Event::Agent(agent)
                    if agent.zellij_session.as_ref() == Some(&session)
                        && agent.pane.is_some_and(|pane| panes.contains(&pane))
                        && agent.since >= opened =>
                {
                    Some(agent).filter(|agent| agent.state != State::Starting)
                }
                _ => None,
            })
        });
        let agent = clock::within(30_000, found)
            .await
            .context("the pane is open, but no Claude has shown up in it")??;
        out.print(&agent, |agent| agent.id.clone())?;

        // On the command line, a prompt would be sent again whenever Zellij ran the command again.
        let Some(prompt) = self.prompt else { return Ok(()) };
        let claude = Claude::builder().binary(&client.binary).connect(&agent.id).await?;
        let mut turn = claude.stream(prompt);
        while !turn.is_sent() {
            if let Some(TurnEvent::Request(request)) =
                clock::within(20, turn.next()).await.flatten().transpose()?
                && !turn.is_sent()
            {
                warn(format!(
                    "the prompt waits until the pane's dialog is answered (request {})",
                    request.id
                ));
            }
        }
        Ok(())
    }
}

/// The session that we run in, by ancestry, since its name in the environment goes stale on a rename.
async fn own_session(client: &Client) -> Result<String> {
    let in_zellij = std::env::var_os("ZELLIJ").is_some();
    // The watcher of a session that has just opened takes a moment to link.
    let deadline = clock::now() + 5_000;
    loop {
        let watched = client.call::<Status>(&Call::Status).await?.zellij_sessions;
        let above = os::lineage(std::process::id())
            .find_map(|ancestor| watched.iter().find(|(server, _)| *server == ancestor.pid));
        match (above, &watched[..]) {
            (None, _) if (in_zellij || watched.is_empty()) && clock::now() < deadline => {
                clock::sleep(50).await
            }
            (Some((_, name)), _) | (None, [(_, name)]) => return Ok(name.clone()),
            (None, []) => bail!(
                "maalem watches no Zellij session: run `maalem` first, or `maalem spawn` for a headless agent"
            ),
            (None, _) => bail!("there are several Zellij sessions: name one with --session"),
        }
    }
}

pub struct Pane<'a> {
    pub session: &'a str,
    pub name: Option<&'a str>,
    pub cwd: &'a Path,
    pub tab: bool,
    pub claude_dir: Option<&'a PathBuf>,
    pub arguments: Vec<String>,
}

impl Pane<'_> {
    /// Returns the ids of the panes that were opened.
    pub async fn open(self, client: &Client) -> Result<Vec<u32>> {
        api::check_name(self.name)?;
        let mode = api::mode_of(self.arguments.iter().map(String::as_str));
        client.call::<()>(&Call::MayStart { name: self.name.map(Into::into), mode, trust: false }).await?;
        let mut command = action(self.session, if self.tab { "new-tab" } else { "new-pane" });
        let name = self.name.map(|name| format!("--name={name}"));
        command.args(&name).arg("--cwd").arg(self.cwd).arg("--");
        if let Some(dir) = self.claude_dir {
            command.arg("env").arg(format!("CLAUDE_CONFIG_DIR={}", dir.display()));
        }
        let before = self.terminals().await?;
        let made = run(command.arg("claude").args(&name).args(&self.arguments)).await?;
        let id = made.trim().trim_start_matches("terminal_").parse().ok();
        if let Some(id) = id.filter(|_| !self.tab) {
            return Ok(vec![id]);
        }
        // Zellij can do the work and lose its reply.
        let is_ours =
            |(pane, tab): &(u32, u32)| id.map_or(before.iter().all(|old| old.0 != *pane), |id| id == *tab);
        // In a large session a new tab gets its pane a while after its id.
        let deadline = clock::now() + 10_000;
        loop {
            let panes: Vec<_> =
                self.terminals().await?.into_iter().filter(is_ours).map(|(pane, _)| pane).collect();
            if !panes.is_empty() {
                return Ok(panes);
            }
            ensure!(clock::now() < deadline, "Zellij opened no pane. {}", made.trim());
            clock::sleep(100).await;
        }
    }

    /// The id of each terminal pane in the session, and of its tab.
    async fn terminals(&self) -> Result<Vec<(u32, u32)>> {
        #[derive(serde::Deserialize)]
        struct Listed {
            id: u32,
            tab_id: u32,
            is_plugin: bool,
        }
        let panes: Vec<Listed> = ask(action(self.session, "list-panes").args(["--json", "--tab"]), |reply| {
            serde_json::from_str(reply).ok()
        })
        .await?;
        Ok(panes.into_iter().filter(|pane| !pane.is_plugin).map(|pane| (pane.id, pane.tab_id)).collect())
    }
}
