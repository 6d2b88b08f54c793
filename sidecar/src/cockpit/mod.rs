//! The cockpit: what the bar, the dashboard and the alerts need from the sidecar. It follows the fleet's events, and
//! adds the one thing that they lack: what the user has seen.

mod alerts;
mod boards;
mod deliver;
mod desk;
mod preview;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

pub use alerts::Alerts;
use alerts::{Alert, Reason};
pub use boards::Panel;
pub use maalem_protocol::Ui;
use maalem_protocol::{Agent, Badge, Event, PaneId, State};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::sync::broadcast::error::RecvError;
use tokio::task::{spawn_blocking, spawn_local};

use crate::clock::{self, Ms};
use crate::daemon::{Shared, Sidecar};
use crate::hosts::HostId;
use crate::{files, os};

const FORMAT: u32 = 1;
/// More than can be waiting at once.
const REMEMBERED_REQUESTS: usize = 256;
const SAVE_SPACING: Ms = 1000;
/// By this time a new sidecar has found every agent that lives.
const ALL_FOUND: Ms = 60_000;

/// The sidecar's state for the cockpit.
#[derive(Default)]
pub struct Cockpit {
    marks: Marks,
    /// The agents in the middle of a turn, and whether a program waits for its reply.
    turns: HashMap<String, bool>,
    pending: Vec<Alert>,
    /// An alert came while no client was attached, so the next to attach is rung.
    owes_bell: bool,
    alerted: Rc<Notify>,
    marked: Rc<Notify>,
}

/// What outlives a restart of the sidecar.
#[derive(Default, Serialize, Deserialize)]
struct Marks {
    format: u32,
    /// Agents whose turn ended, well or badly, while the user was looking elsewhere.
    unseen: BTreeSet<String>,
    muted: BTreeSet<String>,
    /// The latest requests, each of which has had its alert.
    requests: VecDeque<String>,
}

pub fn start(shared: &Shared) {
    let path = shared.with(|sidecar| sidecar.paths.state.join("cockpit.json"));
    let saved = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Marks>(&bytes).ok());
    let (mut events, marked) = shared.with(|sidecar| {
        let saved = saved.filter(|marks| marks.format == FORMAT).unwrap_or_default();
        sidecar.cockpit.marks = Marks { format: FORMAT, ..saved };
        (sidecar.events.subscribe(), sidecar.cockpit.marked.clone())
    });
    spawn_local(alerts::run(shared.clone()));

    let following = shared.clone();
    spawn_local(async move {
        loop {
            match events.recv().await {
                Ok(event) => following.with(|sidecar| sidecar.note_event(&event)),
                Err(RecvError::Lagged(_)) => following.with(Sidecar::redraw),
                Err(RecvError::Closed) => return,
            }
        }
    });

    let saving = shared.clone();
    spawn_local(async move {
        loop {
            marked.notified().await;
            let (path, bytes) = (path.clone(), saving.with(Sidecar::marks_to_save));
            if let Ok(Err(error)) = spawn_blocking(move || files::write(&path, bytes?)).await {
                tracing::warn!("cannot save what has been seen: {error}");
            }
            clock::sleep(SAVE_SPACING).await;
        }
    });
}

impl Sidecar {
    /// Has the boards and the dashboards brought up to date.
    pub fn redraw(&mut self) {
        self.boards_stale = true;
        self.timer.notify_one();
    }

    fn mark(&mut self, change: impl FnOnce(&mut Marks) -> bool) {
        if change(&mut self.cockpit.marks) {
            self.cockpit.marked.notify_one();
            self.redraw();
        }
    }

    fn marks_to_save(&mut self) -> serde_json::Result<Vec<u8>> {
        // No event tells of an agent that ended while there was no sidecar.
        if clock::now() > ALL_FOUND {
            let listed: BTreeSet<_> = self.records().map(|agent| agent.id.clone()).collect();
            let Marks { unseen, muted, .. } = &mut self.cockpit.marks;
            [unseen, muted].into_iter().for_each(|ids| ids.retain(|id| listed.contains(id)));
        }
        serde_json::to_vec(&self.cockpit.marks)
    }

    fn note_event(&mut self, event: &Event) {
        match event {
            Event::Agent(agent) => self.note_agent(agent),
            Event::AgentGone { id } => {
                self.cockpit.turns.remove(id);
                self.mark(|marks| marks.unseen.remove(id) | marks.muted.remove(id));
            }
            Event::Request(request) if !self.cockpit.marks.requests.contains(&request.id) => {
                self.mark(|marks| {
                    marks.requests.push_front(request.id.clone());
                    marks.requests.truncate(REMEMBERED_REQUESTS);
                    true
                });
                self.raise(&request.agent, Reason::Blocked, &preview::gist(request), Some(&request.id));
            }
            Event::Alert { agent, reason, message } => self.raise(agent, (*reason).into(), message, None),
            Event::Request(_) | Event::RequestClosed { .. } => {}
            _ => return,
        }
        self.redraw();
    }

    fn note_agent(&mut self, agent: &Agent) {
        let id = &agent.id;
        let awaited = self.agents.get(id).is_some_and(|tracked| {
            Rc::strong_count(&tracked.followers) > 1
                || tracked.holder.as_ref().is_some_and(|holder| holder.owner_pid.is_some())
        });
        let reason = match agent.state {
            State::Idle if agent.finished => Reason::Finished,
            State::Error if !agent.retrying => Reason::Failed,
            State::Thinking | State::ToolRunning | State::Error => {
                *self.cockpit.turns.entry(id.clone()).or_default() |= awaited;
                return self.mark(|marks| marks.unseen.remove(id));
            }
            // Whoever waited has been told of the dialog, and has left unless it answers for itself.
            State::Confirming if agent.needs_user => {
                self.cockpit.turns.insert(id.clone(), false);
                return;
            }
            // The user's next turn is not that of a program whose own was interrupted.
            State::Idle if agent.background == 0 && self.cockpit.turns.get(id) == Some(&true) => {
                self.cockpit.turns.remove(id);
                return;
            }
            _ => return,
        };
        // The reply to a program is that program's to show.
        if self.cockpit.turns.remove(id) == Some(false) && !awaited && !self.is_in_focus(agent) {
            self.mark(|marks| marks.unseen.insert(id.clone()));
            self.raise(id, reason, agent.error.as_deref().unwrap_or_default(), None);
        }
    }

    /// An agent's badge, with what the user has seen taken into account.
    pub fn badge_of(&self, agent: &Agent) -> Option<Badge> {
        Badge::of(agent).map(|badge| match badge {
            Badge::Idle if agent.finished && self.cockpit.marks.unseen.contains(&agent.id) => Badge::Done,
            badge => badge,
        })
    }

    fn is_in_focus(&self, agent: &Agent) -> bool {
        self.hosts.values().any(|host| {
            host.panel.focus.iter().any(|pane| match agent.pane.filter(|_| agent.is_local()) {
                Some(own) => own == *pane && host.session == agent.zellij_session,
                None => agent.headless && host.panes.get(pane).is_some_and(|pane| attaches(pane.pid, agent)),
            })
        })
    }

    pub fn take_focus(&mut self, id: HostId, clients: usize, panes: Vec<PaneId>) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        (host.panel.clients, host.panel.focus) = (clients, panes);
        if clients > 0
            && std::mem::take(&mut self.cockpit.owes_bell)
            && self.records().filter_map(|agent| self.badge_of(agent)).any(Badge::calls)
        {
            deliver::to_terminals(&self.terminals(), deliver::BELL);
        }
        let unseen = self.records().filter(|agent| self.cockpit.marks.unseen.contains(&agent.id));
        let seen: Vec<_> =
            unseen.filter(|agent| self.is_in_focus(agent)).map(|agent| agent.id.clone()).collect();
        seen.iter().for_each(|id| self.mark(|marks| marks.unseen.remove(id)));
    }
}

/// Whether the job in front of a pane is `maalem attach` for this agent.
fn attaches(pane_pid: u32, agent: &Agent) -> bool {
    let argv = os::process(pane_pid).map(|process| os::argv(process.foreground)).unwrap_or_default();
    matches!(&argv[..], [.., verb, whom] if verb == "attach" && (*whom == agent.id || *whom == agent.name))
}
