//! Other machines. Each runs its own sidecar and rules; ours mirrors their agents and requests, and passes on the
//! calls that are meant for them. Calls go one way only, and all that comes back is treated as data.

pub mod cli;
mod proxy;
mod ssh;

use std::collections::BTreeMap;

use maalem_protocol::text::one_line;
use maalem_protocol::{Agent, Call, Event, RemoteStatus, Request, State};
pub use proxy::{forward, target};
pub use ssh::Remote;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::clock::{self, Ms};
use crate::daemon::{Shared, Sidecar};
use crate::{Error, Result};

/// The trouble of a mirror until its first attempt has ended.
const LINKING: &str = "is not linked yet";
/// How often a feed shows that it is alive.
pub const BEAT: Ms = 1500;
const SILENCE: Ms = 3 * BEAT;
const BACKOFF: std::ops::Range<Ms> = 500..30_000;
/// The most agents, and the most requests, that one machine can make us keep.
const MAX_ITEMS: usize = 2000;

pub struct Mirror {
    remote: Remote,
    pub agents: BTreeMap<String, Agent>,
    pub requests: BTreeMap<String, Request>,
    /// Why the link is down, while it is.
    trouble: watch::Sender<Option<String>>,
    task: JoinHandle<()>,
}

/// Here, the ids of another machine end in `@host`, so that it cannot pass for another.
fn tag(id: &mut String, host: &str) {
    *id = format!("{}@{host}", id.chars().filter(char::is_ascii_alphanumeric).take(32).collect::<String>());
}

fn tag_agent(agent: &mut Agent, host: &str) {
    tag(&mut agent.id, host);
    agent.name = one_line(&agent.name);
    (agent.host, agent.pane, agent.zellij_session) = (host.into(), None, None);
}

fn tag_request(request: &mut Request, host: &str) {
    tag(&mut request.id, host);
    tag(&mut request.agent, host);
    request.agent_name = format!("{}@{host}", one_line(&request.agent_name));
}

impl Sidecar {
    /// Starts and stops mirrors to match the config.
    pub fn sync_remotes(&mut self) {
        let wanted = self.rules.config.remote.clone();
        for (_, mirror) in
            self.remotes.extract_if(.., |_, mirror| !wanted.contains(&mirror.remote)).collect::<Vec<_>>()
        {
            mirror.task.abort();
            mirror.requests.into_values().for_each(|request| {
                self.publish(Event::RequestClosed { id: request.id, agent: request.agent })
            });
            mirror.agents.into_keys().for_each(|id| self.publish(Event::AgentGone { id }));
        }
        for remote in wanted {
            let shared = self.shared();
            self.remotes.entry(remote.host.clone()).or_insert_with(|| Mirror {
                agents: BTreeMap::new(),
                requests: BTreeMap::new(),
                trouble: watch::Sender::new(Some(format!("{} {LINKING}", remote.host))),
                task: tokio::task::spawn_local(keep_linked(shared, remote.clone())),
                remote,
            });
        }
    }

    pub fn remote_status(&self) -> Vec<RemoteStatus> {
        self.remotes
            .iter()
            .map(|(host, mirror)| RemoteStatus { host: host.clone(), error: mirror.trouble.borrow().clone() })
            .collect()
    }

    /// Takes an event whose ids are tagged.
    fn mirror(&mut self, host: &str, event: Event) {
        let Some(mirror) = self.remotes.get_mut(host) else { return };
        let is_news = match &event {
            Event::Agent(agent)
                if mirror.agents.len() < MAX_ITEMS || mirror.agents.contains_key(&agent.id) =>
            {
                mirror.agents.insert(agent.id.clone(), (**agent).clone()).as_ref() != Some(agent)
            }
            Event::Request(request) if mirror.requests.len() < MAX_ITEMS => {
                mirror.requests.insert(request.id.clone(), request.clone()).is_none()
            }
            Event::AgentGone { id } => mirror.agents.remove(id).is_some(),
            Event::RequestClosed { id, .. } => mirror.requests.remove(id).is_some(),
            Event::Alert { agent, .. } => mirror.agents.contains_key(agent),
            _ => false,
        };
        if is_news {
            self.publish(event);
            self.redraw();
        }
    }

    /// Nothing is known of a machine's agents while its link is down, and nothing can be answered.
    fn lose(&mut self, host: &str, why: String) {
        let Some(mirror) = self.remotes.get(host) else { return };
        let closed = mirror
            .requests
            .values()
            .map(|request| Event::RequestClosed { id: request.id.clone(), agent: request.agent.clone() });
        let unknown = mirror.agents.values().filter(|agent| agent.state != State::Unknown).map(|agent| {
            match agent.state {
                State::Exited => Event::AgentGone { id: agent.id.clone() },
                _ => {
                    let (state, since) = (State::Unknown, jiff::Timestamp::now());
                    Event::Agent(
                        Agent {
                            state,
                            since,
                            needs_user: false,
                            retrying: false,
                            finished: false,
                            error: None,
                            tool: None,
                            ..agent.clone()
                        }
                        .into(),
                    )
                }
            }
        });
        let events: Vec<_> = closed.chain(unknown).collect();
        if mirror.trouble.send_replace(Some(why.clone())).as_ref() != Some(&why) {
            tracing::warn!("{why}");
        }
        events.into_iter().for_each(|event| self.mirror(host, event));
    }

    /// The feed has told of every agent that it has, so those still unknown have gone.
    fn caught_up(&mut self, host: &str, told: &[String]) {
        let Some(mirror) = self.remotes.get(host) else { return };
        mirror.trouble.send_replace(None);
        let gone: Vec<_> = mirror.agents.keys().filter(|id| !told.contains(id)).cloned().collect();
        gone.into_iter().for_each(|id| self.mirror(host, Event::AgentGone { id }));
    }
}

async fn keep_linked(shared: Shared, remote: Remote) {
    let mut pause = BACKOFF.start;
    loop {
        let began = clock::now();
        let Err(error) = follow_feed(&shared, &remote).await;
        shared.with(|sidecar| sidecar.lose(&remote.host, error.message));
        let was_linked =
            error.kind == maalem_protocol::FailureKind::Failed && clock::now() > began + BACKOFF.start;
        pause = if was_linked { BACKOFF.start } else { (pause * 2).min(BACKOFF.end) };
        clock::sleep(pause).await;
    }
}

async fn follow_feed(shared: &Shared, remote: &Remote) -> Result<std::convert::Infallible> {
    let host = &remote.host;
    let (mut link, _ssh) = remote.open(&Call::Feed).await?;
    let mut opening = Some(Vec::new());
    loop {
        let event = clock::within(SILENCE, link.reader.reply::<Option<Event>>()).await;
        let event = event.ok_or_else(|| Error::new(format!("{host} has stopped answering")))?;
        let Some(mut event) = event
            .map_err(|error| Error::new(format!("the link to {host} broke: {}", one_line(&error.message))))?
        else {
            opening.take().inspect(|told| shared.with(|sidecar| sidecar.caught_up(host, told)));
            continue;
        };
        match &mut event {
            Event::Agent(agent) => {
                tag_agent(agent, host);
                opening
                    .iter_mut()
                    .filter(|told| told.len() < MAX_ITEMS)
                    .for_each(|told| told.push(agent.id.clone()));
            }
            Event::Request(request) => tag_request(request, host),
            Event::RequestClosed { id, agent } => [id, agent].into_iter().for_each(|id| tag(id, host)),
            Event::AgentGone { id } | Event::Alert { agent: id, .. } => tag(id, host),
            Event::Lagged { .. } => return Err(Error::new(format!("the link to {host} fell behind"))),
            Event::Row(_) => continue,
        }
        shared.with(|sidecar| sidecar.mirror(host, event));
    }
}
