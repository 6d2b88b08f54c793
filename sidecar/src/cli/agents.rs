//! `ls`, `events` and `wait`.

use std::time::Duration;

use anyhow::{Result, bail};
use maalem_protocol::text::{escaped, one_line};
use maalem_protocol::{Agent, Badge, Call, Event, FailureKind, State};

use super::output::{Output, named, table};
use super::time;
use crate::client::Client;
use crate::wire::name_of;
use crate::{Error, api, clock};

pub async fn ls(client: &Client, out: Output) -> Result<()> {
    let mut agents: Vec<Agent> =
        client.call(&Call::Agents { claude_dir: Some(client.paths.claude.clone()) }).await?;
    agents.sort_by_key(|agent| (Badge::of(agent).is_none(), Badge::of(agent), agent.since));
    super::daemon::warn_of(&client.call(&Call::Status).await?);
    out.print(&agents, |agents| {
        if agents.is_empty() {
            return "No agents. Start `claude` in any terminal, or run `maalem spawn`.".into();
        }
        let row = |agent: &Agent| {
            let place = match (agent.pane, &agent.zellij_session) {
                (Some(pane), session) => format!("{}:{pane}", session.as_deref().unwrap_or("pane")),
                _ if !agent.is_local() => agent.host.clone(),
                _ if agent.headless => "headless".into(),
                _ => "terminal".into(),
            };
            let folder = agent.cwd.as_ref().map(|cwd| {
                if agent.is_local() { client.paths.tilde(cwd) } else { cwd.display().to_string() }
            });
            [
                agent.id.clone(),
                agent.name.clone(),
                state_of(agent),
                time::age(agent.since),
                place,
                folder.unwrap_or_default(),
                agent.activity.context_percent.map(|percent| format!("{percent}%")).unwrap_or_default(),
                agent.activity.cost_usd.map(|cost| format!("${cost:.2}")).unwrap_or_default(),
                detail_of(agent),
            ]
        };
        table(
            ["ID", "NAME", "STATE", "FOR", "WHERE", "FOLDER", "CONTEXT", "COST", ""],
            agents.iter().map(row),
        )
    })
}

fn state_of(agent: &Agent) -> String {
    format!("{} {}", Badge::of(agent).map_or('·', Badge::glyph), name_of(agent.state))
}

fn detail_of(agent: &Agent) -> String {
    let details = [
        agent.tool.clone(),
        agent.retrying.then(|| "retrying".into()),
        agent.limit.clone().or(agent.error.clone()),
        agent.stalled.then(|| "stalled".into()),
        (agent.background > 0).then(|| format!("{} in the background", agent.background)),
        agent.disagrees.then(|| "screen disagrees".into()),
        agent
            .activity
            .shared_files
            .first()
            .map(|file| format!("shares {} with another agent", file.display())),
        agent.activity.task.clone(),
    ];
    details.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Gives each event to `take` until it has had enough, across restarts of the sidecar.
pub async fn watch<T>(
    client: &Client,
    agent: Option<String>,
    mut take: impl FnMut(Event) -> Result<Option<T>>,
) -> Result<T> {
    let mut lost_at = None;
    loop {
        let mut link = client.open(&Call::Events { agent: agent.clone() }).await?;
        let error = loop {
            match link.reader.reply().await {
                Ok(event) => {
                    if let Some(outcome) = take(event)? {
                        return Ok(outcome);
                    }
                }
                Err(error) => break error,
            }
        };
        // A new sidecar needs a moment to find the agent again.
        if error.kind == FailureKind::Disconnected {
            lost_at = Some(clock::now());
        } else if lost_at.is_none_or(|at| clock::now() > at + 5000) {
            return Err(error.into());
        }
        clock::sleep(200).await;
    }
}

pub async fn events(client: &Client, out: Output, agent: Option<String>) -> Result<()> {
    let line = |event: &Event| {
        let text = match event {
            Event::Agent(agent) => {
                format!("{} {}  {}  {}", agent.id, agent.name, state_of(agent), one_line(&detail_of(agent)))
            }
            Event::AgentGone { id } => format!("{id} left the list"),
            Event::Request(request) => format!(
                "{} {}  asks ({}): {:?}",
                request.agent, request.agent_name, request.id, request.summary
            ),
            Event::RequestClosed { id, agent } => format!("{agent} request {id} closed"),
            Event::Row(row) => crate::history::cli::describe_row(row),
            Event::Alert { agent, message, .. } => format!("{agent} {message}"),
            Event::Lagged { missed } => format!("missed {missed} events"),
        };
        format!("{}  {}", time::local(jiff::Timestamp::now()), escaped(&text))
    };
    watch(client, agent, |event| out.print(&event, line).map(|()| None)).await
}

#[derive(clap::Args)]
pub struct Wait {
    /// The agent's name or id
    agent: String,
    /// The states to wait for, such as idle or confirming
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = named::<State>)]
    until: Vec<State>,
    /// Give up after this long, with exit code 4
    #[arg(long, value_name = "TIME", value_parser = crate::clock::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        let agent = tokio::time::timeout(timeout, settled(client, self.agent, &self.until)).await;
        let agent = agent
            .map_err(|_| Error::of(FailureKind::TimedOut, format!("still waiting after {timeout:?}")))??;
        out.print(&agent, |agent| name_of(agent.state))
    }
}

/// Waits for one of `states`; or, given none, until the agent is idle, and fails if it is blocked or has failed.
pub async fn settled(client: &Client, agent: String, states: &[State]) -> Result<Agent> {
    watch(client, Some(agent), |event| match event {
        Event::Agent(agent)
            if states.contains(&agent.state) || states.is_empty() && agent.state == State::Idle =>
        {
            Ok(Some(*agent))
        }
        Event::Agent(agent) if agent.state == State::Exited => bail!("{} has exited", agent.name),
        Event::Agent(agent) if agent.state == State::Error && !agent.retrying && states.is_empty() => {
            bail!("{} failed: {}", agent.name, agent.error.unwrap_or_default())
        }
        Event::Request(request) if states.is_empty() => Err(api::waiting(&request, true).into()),
        _ => Ok(None),
    })
    .await
}
