//! Finds agents, and ties each to its terminal by ancestry: pane ids in the environment are inherited by nested
//! programs, so they cannot be trusted.

use std::path::Path;

use super::facts::Signal;
use super::{Seat, Tracked, agent_id};
use crate::claude::{self, status_file};
use crate::daemon::Sidecar;
use crate::files::{self, Stamp};
use crate::hosts::Place;
use crate::os::{self, Process};

/// Programs that take raw keys but can only show a picture of Claude, never a live one.
const NOT_RELAYS: [&str; 16] = [
    "bat", "btop", "emacs", "fzf", "htop", "hx", "kak", "lazygit", "less", "maalem", "micro", "nano", "nu",
    "nvim", "vi", "vim",
];

impl Sidecar {
    /// Tracks a Claude process, if it is not tracked yet, and returns its id.
    pub fn adopt(&mut self, process: Process, claude_dir: &Path) -> String {
        let id =
            self.id_of(&process).or_else(|| self.unwrap_shim(&process)).unwrap_or_else(|| agent_id(&process));
        if !self.agents.contains_key(&id) {
            tracing::info!("{id} is process {}", process.pid);
            self.agents.insert(id.clone(), Tracked::new(id.clone(), Some(process.clone()), claude_dir));
            self.seat(&id);
            let (shared, id) = (self.shared(), id.clone());
            tokio::task::spawn_local(async move {
                os::exited(&process).await;
                shared.with(|sidecar| sidecar.signal(&id, Signal::Exited));
            });
            self.add_claude_dir(claude_dir);
        }
        id
    }

    pub fn id_of(&self, process: &Process) -> Option<String> {
        let is_it = |known: &Process| (known.pid, known.started) == (process.pid, process.started);
        let found = self.agents.values().find(|agent| agent.process.iter().chain(&agent.wrapper).any(is_it));
        found.map(|agent| agent.id.clone())
    }

    /// The `claude` that was started can be a shim, with the real one as its child. They are one agent. A shim can
    /// look just like Claude, but it has no status file and fires no hook.
    fn unwrap_shim(&mut self, process: &Process) -> Option<String> {
        let id = os::lineage(process.parent)
            .take_while(|parent| parent.group == process.group)
            .find_map(|parent| self.id_of(&parent))?;
        let agent = (self.agents.get_mut(&id))
            .filter(|agent| agent.wrapper.is_none() && agent.facts.status.is_none() && !agent.facts.hooked)?;
        agent.wrapper = agent.process.take();
        agent.process = Some(process.clone());
        Some(id)
    }

    /// A sidecar that starts finds the Claude behind a shim before its holder has linked.
    pub fn merge_wrapped(&mut self) {
        let loose = self.agents.values().filter(|agent| agent.holder.is_none() && agent.seat.is_none());
        let loose: Vec<_> =
            loose.filter_map(|agent| Some((agent.id.clone(), agent.process.clone()?))).collect();
        for (id, process) in loose {
            if self.unwrap_shim(&process).is_some() {
                self.agents.remove(&id);
                self.publish(maalem_protocol::Event::AgentGone { id });
            }
        }
    }

    pub fn add_claude_dir(&mut self, claude_dir: &Path) {
        if !self.claude_dirs.contains_key(claude_dir) {
            self.claude_dirs.insert(claude_dir.into(), None);
            self.scan_status_files();
        }
    }

    /// Looks in each folder of status files that has changed.
    pub fn scan_status_files(&mut self) {
        for claude_dir in self.claude_dirs.keys().cloned().collect::<Vec<_>>() {
            let dir = status_file::dir(&claude_dir);
            let stamp = Stamp::of(&dir);
            let old = self.claude_dirs.insert(claude_dir.clone(), stamp).flatten();
            // A file is made empty and then filled, which does not touch the folder again.
            if stamp != old || stamp.is_some_and(|stamp| stamp.is_newer_than(2000)) {
                self.watches.folder(&dir, stamp.map(|stamp| stamp.inode));
                dir.read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .for_each(|entry| self.status_file_changed(&entry.path()));
            }
        }
    }

    pub fn status_file_changed(&mut self, path: &Path) {
        let claude_dir = path.ancestors().nth(2);
        if let Some((process, claude_dir)) = status_file::pid_of(path).and_then(os::process).zip(claude_dir)
            && (self.id_of(&process).is_some()
                || status_file::StatusFile::read(claude_dir, &process).is_some())
        {
            let id = self.adopt(process, claude_dir);
            self.settle(&id);
        }
    }

    /// Finds an agent's terminal: the nearest ancestor that is a pane's first process, unless another agent
    /// comes before it.
    pub fn seat(&mut self, id: &str) {
        let Some(pid) =
            self.agents.get(id).filter(|agent| agent.facts.exited.is_none()).and_then(Tracked::pid)
        else {
            return;
        };
        let (mut lineage, mut seat, mut nested) = (Vec::<Process>::new(), None, false);
        for process in os::lineage(pid) {
            nested = self.id_of(&process).is_some_and(|other| other != id);
            let place = self
                .hosts
                .iter()
                .find_map(|(host, found)| Some(Place { host: *host, pane: found.pane_of(process.pid)? }));
            let (tty, foreground) = (process.tty, process.foreground);
            lineage.push(process);
            if nested {
                break;
            } else if let Some(place) = place {
                let job =
                    lineage.iter().find(|process| process.tty == tty).map_or(0, |process| process.group);
                seat = Some(Seat { place, job, direct: lineage[0].tty == tty, in_front: job == foreground });
                break;
            }
        }
        let Some(agent) = self.agents.get_mut(id) else { return };
        agent.nested = nested && agent.holder.is_none();
        // A bridge that restarts takes its panes away for a moment, and the agent has not moved.
        agent.seat = seat.or(agent.seat);
        if let Some(seat) = seat.filter(|seat| seat.in_front) {
            let stand_ins: Vec<_> = self
                .agents
                .values()
                .filter(|other| other.process.is_none() && other.place() == Some(seat.place))
                .map(|other| other.id.clone())
                .collect();
            for id in stand_ins {
                self.agents.remove(&id);
                self.publish(maalem_protocol::Event::AgentGone { id });
            }
        }
    }

    /// Notes what is in front in a pane. Before its trust dialog is answered, a Claude has no status file and has
    /// fired no hook, so this is all that finds it.
    pub fn inspect_pane(&mut self, place: Place) {
        let Some(pane) = self.hosts.get(&place.host).and_then(|host| host.panes.get(&place.pane)) else {
            return;
        };
        let foreground = os::process(pane.pid).map_or(0, |first| first.foreground);
        let leader = os::process(foreground);
        let occupied =
            self.agents.values().any(|agent| agent.process.is_some() && agent.place() == Some(place));
        let relay = !occupied
            && leader
                .as_ref()
                .is_some_and(|leader| !NOT_RELAYS.contains(&&*leader.name) && os::takes_raw_keys(pane.pid));

        let mut changes = Vec::new();
        for agent in self.agents.values_mut().filter(|agent| agent.facts.exited.is_none()) {
            let Some(seat) = agent.seat.as_mut().filter(|seat| seat.place == place) else { continue };
            let in_front = seat.job == foreground;
            match &agent.process {
                None if !in_front => changes.push((agent.id.clone(), Signal::Exited)),
                None => {}
                Some(process) => {
                    if std::mem::replace(&mut seat.in_front, in_front) != in_front {
                        changes.push((agent.id.clone(), Signal::Screen(None)));
                    }
                    let leads = leader.as_ref().filter(|leader| leader.pid == process.pid).cloned();
                    let suspended =
                        leads.or_else(|| process.refreshed()).is_some_and(|process| process.stopped);
                    if suspended != agent.facts.suspended {
                        changes.push((agent.id.clone(), Signal::Suspended(suspended)));
                    }
                }
            }
        }
        changes.into_iter().for_each(|(id, signal)| self.signal(&id, signal));

        if let Some(pane) = self.hosts.get_mut(&place.host).and_then(|host| host.panes.get_mut(&place.pane)) {
            pane.relay = relay.then_some(foreground);
        }
        if let Some(leader) = leader.filter(|leader| !occupied && claude::is_claude(leader)) {
            self.adopt_found(leader);
        }
    }

    /// A Claude that loses its terminal is at its end, though its process can take five seconds to go.
    pub fn note_hangups(&mut self) {
        let has_pane = |place: Place| {
            self.hosts.get(&place.host).is_some_and(|host| host.panes.contains_key(&place.pane))
        };
        let is_hung_up = |agent: &&Tracked| {
            agent.facts.exited.is_none()
                && !agent.unattended
                && agent.seat.is_some_and(|seat| seat.direct && !has_pane(seat.place))
                && agent.process.as_ref().and_then(Process::refreshed).is_some_and(|now| now.tty == 0)
        };
        let ids: Vec<_> = self.agents.values().filter(is_hung_up).map(|agent| agent.id.clone()).collect();
        ids.iter().for_each(|id| self.signal(id, Signal::Exited));
    }

    fn adopt_found(&mut self, process: Process) -> String {
        let claude_dir = claude::dir_of(process.pid).unwrap_or_else(|| self.paths.claude.clone());
        let id = self.adopt(process, &claude_dir);
        self.settle(&id);
        id
    }

    /// A pane with no agent shows Claude: it runs behind a wrapper script, or on the far side of `job`.
    pub fn adopt_screen(&mut self, place: Place, job: u32) -> String {
        let mut members = os::pids().filter_map(os::process).filter(|process| process.group == job);
        if let Some(process) =
            members.find(|process| claude::is_claude(process) && os::shares_our_files(process.pid))
        {
            return self.adopt_found(process);
        }
        let id = files::short_id(format!("{place:?} {job}"));
        let mut agent = Tracked::new(id.clone(), None, &self.paths.claude);
        agent.seat = Some(Seat { place, job, direct: true, in_front: true });
        self.agents.insert(id.clone(), agent);
        id
    }
}
