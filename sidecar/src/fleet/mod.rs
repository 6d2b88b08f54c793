//! The agents: finding them, folding their signals into states, and publishing each change.

mod discover;
pub mod facts;
pub mod limits;
#[cfg(test)]
mod reducer_tests;
mod signals;
mod tracked;
pub mod view;

use maalem_protocol::{Agent, Event};
pub use tracked::{Seat, Tracked, agent_id};

use crate::clock::{self, Ms};
use crate::daemon::Sidecar;
use crate::{Error, Result};

/// How long an exited agent stays listed.
const LINGER: Ms = 60_000;

impl Sidecar {
    pub fn records(&self) -> impl Iterator<Item = &Agent> {
        self.agents
            .values()
            .filter_map(|agent| agent.record.as_ref())
            .chain(self.remotes.values().flat_map(|mirror| mirror.agents.values()))
    }

    /// The id of the agent that the user means. The living go before the dead.
    pub fn resolve(&self, name_or_id: &str) -> Result<String> {
        let with_host = |agent: &Agent| {
            name_or_id.strip_prefix(&agent.name).and_then(|rest| rest.strip_prefix('@')) == Some(&agent.host)
        };
        let mut found: Vec<_> = self
            .records()
            .filter(|agent| agent.id == name_or_id || agent.name == name_or_id || with_host(agent))
            .collect();
        // Another machine cannot take over a local name by using it too.
        if found.iter().any(|agent| agent.is_local() && agent.state != maalem_protocol::State::Exited) {
            found.retain(|agent| agent.is_local());
        }
        found.sort_by_key(|agent| {
            (agent.state == maalem_protocol::State::Exited, std::cmp::Reverse(agent.since))
        });
        match found[..] {
            [] => Err(Error::new(format!("no agent is called `{name_or_id}`: `maalem ls` lists them"))),
            [first, second, ..] if second.state != maalem_protocol::State::Exited => {
                Err(Error::new(format!(
                    "several agents are called `{name_or_id}`: use an id, such as {} or {}",
                    first.id, second.id
                )))
            }
            [first, ..] => Ok(first.id.clone()),
        }
    }

    pub fn agent(&mut self, id: &str) -> Result<&mut Tracked> {
        self.agents.get_mut(id).ok_or_else(|| Error::new(format!("agent {id} has gone")))
    }

    /// Brings an agent up to date and publishes what changed. Every signal ends here.
    pub fn settle(&mut self, id: &str) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        agent.read_files();
        if agent.project.0 != agent.start_dir {
            agent.project = (
                agent.start_dir.clone(),
                agent.start_dir.as_ref().and_then(|dir| self.rules.project_of(dir)),
            );
        }
        if let Some(tail) = &agent.transcript {
            self.watches.follow(id, &tail.path);
        }
        self.review_requests(id);

        let Some(agent) = self.agents.get_mut(id) else { return };
        let now = clock::now();
        agent.view = agent.facts.view(now, agent.requests.len());
        agent.changed.send_replace(());
        self.review_limits(id);

        let Some(agent) = self.agents.get_mut(id) else { return };
        let session = agent.seat.and_then(|seat| self.hosts.get(&seat.place.host)?.session.clone());
        let record = agent.is_listed().then(|| agent.describe(session));
        let gone = agent.facts.exited.is_some_and(|at| record.is_none() || now > at + LINGER);
        if gone || record != agent.record {
            let record = record.filter(|_| !gone);
            let old = std::mem::replace(&mut agent.record, record.clone());
            if let Some(new) =
                record.as_ref().filter(|new| old.as_ref().is_none_or(|old| old.state != new.state))
            {
                tracing::info!("{id} is {:?}", new.state);
            }
            if let Some(event) = record
                .map(|agent| Event::Agent(agent.into()))
                .or(old.map(|old| Event::AgentGone { id: old.id }))
            {
                self.publish(event);
            }
            self.boards_stale = true;
        }
        self.remember(id);
        if gone {
            self.agents.remove(id);
            self.watches.unfollow(id);
        }
        self.timer.notify_one();
    }

    pub fn signal(&mut self, id: &str, signal: facts::Signal) {
        if let Some(agent) = self.agents.get_mut(id) {
            agent.apply(clock::now(), signal);
            self.settle(id);
        }
    }

    pub fn settle_where(&mut self, check: impl Fn(&Tracked) -> bool) {
        let ids: Vec<_> =
            self.agents.values().filter(|agent| check(agent)).map(|agent| agent.id.clone()).collect();
        ids.iter().for_each(|id| self.settle(id));
    }
}
