//! The sidecar's side of its terminal hosts: Zellij sessions and the holders of headless agents.

mod attach;
mod schedule;
mod terminal;
mod uplink;

use std::collections::{BTreeMap, HashMap};

pub use attach::attach;
use maalem_protocol::{HostKind, Order, Pane, PaneId, Report};
use maalem_screen::{State as Seen, Summary};
use tokio::sync::{broadcast, mpsc, oneshot};
pub use uplink::Uplink;

use crate::clock::{self, FOR_EVER, LONG_AGO, Ms};
use crate::cockpit::Panel;
use crate::daemon::{Shared, Sidecar};
use crate::fleet::facts::Signal;
use crate::wire::Link;
use crate::{Error, Result, os};

/// The pid of a Zellij server, or of a holder's Claude.
pub type HostId = u32;

/// A holder has one pane, and this is its id.
pub const ONLY_PANE: PaneId = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub host: HostId,
    pub pane: PaneId,
}

pub struct Host {
    /// The name of the Zellij session, or `None` for a holder.
    pub session: Option<String>,
    pub panes: BTreeMap<PaneId, HostPane>,
    orders: mpsc::UnboundedSender<Order>,
    /// Those who wait for the report on an order.
    tickets: HashMap<u64, oneshot::Sender<Report>>,
    /// A holder's terminal output, for attached viewers.
    output: broadcast::Sender<String>,
    pub panel: Panel,
    polled_at: Ms,
    swept_at: Ms,
}

pub struct HostPane {
    pub pid: u32,
    /// The job in front, if it is no agent but could be showing one.
    pub relay: Option<u32>,
    read_asked_at: Ms,
}

impl Host {
    pub fn pane_of(&self, pid: u32) -> Option<PaneId> {
        self.panes.iter().find(|(_, pane)| pane.pid == pid).map(|(id, _)| *id)
    }

    pub fn order(&self, order: Order) {
        // If the link has ended, the host is about to be removed.
        let _ = self.orders.send(order);
    }
}

/// Runs a host's link until it ends.
pub async fn serve(shared: &Shared, kind: HostKind, peer: u32, link: &mut Link) -> Result<()> {
    let (orders, mut outbox) = mpsc::unbounded_channel();
    let id = shared.with(|sidecar| sidecar.add_host(&kind, orders.clone()))?;
    let sending = async {
        while let Some(order) = outbox.recv().await {
            link.writer.ok(order).await?;
        }
        Ok(())
    };
    let receiving = async {
        let is_bridge = matches!(kind, HostKind::Zellij { .. });
        let silence = if is_bridge { uplink::SILENCE + uplink::BEAT } else { FOR_EVER };
        while let Some(report) = clock::unless_silent(silence, link.reader.recv()).await {
            shared.with(|sidecar| report.map(|report| sidecar.hear_host(id, report)))?;
        }
        // A frozen bridge would leave stale badges up for ever, and its watcher starts a new one.
        os::signal(peer, os::Signal::KILL);
        Err(Error::new("the host fell silent"))
    };
    let outcome = tokio::select! { sent = sending => sent, received = receiving => received };
    shared.with(|sidecar| {
        // The host may have linked again already.
        if sidecar.hosts.get(&id).is_some_and(|host| host.orders.same_channel(&orders)) {
            tracing::info!("host {id} left");
            sidecar.hosts.remove(&id);
            sidecar.lose_panes(id, |_| true);
        }
    });
    outcome
}

impl Sidecar {
    pub fn places(&self) -> Vec<Place> {
        self.hosts
            .iter()
            .flat_map(|(id, host)| host.panes.keys().map(|pane| Place { host: *id, pane: *pane }))
            .collect()
    }

    fn add_host(&mut self, kind: &HostKind, orders: mpsc::UnboundedSender<Order>) -> Result<HostId> {
        let (id, session) = match kind {
            HostKind::Zellij { server_pid } => (*server_pid, Some(String::new())),
            HostKind::Holder(holder) => (holder.claude_pid, None),
        };
        let process = os::process(id).ok_or_else(|| Error::new(format!("process {id} has ended")))?;
        tracing::info!("host {id} linked");
        let host = Host {
            session,
            panes: BTreeMap::new(),
            orders,
            tickets: HashMap::new(),
            output: broadcast::Sender::new(64),
            panel: Panel::default(),
            polled_at: LONG_AGO,
            swept_at: LONG_AGO,
        };
        host.order(Order::Link(true));
        host.order(Order::Patterns(self.rules.config.pattern.clone()));
        self.hosts.insert(id, host);
        if let HostKind::Holder(holder) = kind {
            let agent = self.adopt(process, &holder.claude_dir);
            let agent = self.agent(&agent)?;
            (agent.holder, agent.start_dir) = (Some(holder.clone()), Some(holder.cwd.clone()));
            agent.apply(clock::now(), Signal::Headless);
            self.merge_wrapped();
            self.set_panes(id, vec![Pane { id: ONLY_PANE, pid: id }]);
        }
        self.redraw();
        Ok(id)
    }

    fn hear_host(&mut self, id: HostId, report: Report) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        match report {
            Report::Beat | Report::Pong => host.order(Order::Link(true)),
            Report::Panes { session, panes } => {
                host.session = Some(session);
                self.set_panes(id, panes);
                self.redraw();
            }
            Report::Reading { pane, summary } => self.take_reading(Place { host: id, pane }, summary),
            Report::Input(pane) => {
                if let Some(agent) = self.agent_at(Place { host: id, pane }) {
                    self.signal(&agent, Signal::Input);
                }
            }
            Report::Focus { clients, panes } => self.take_focus(id, clients, panes),
            Report::Desk(want) => self.serve_desk(id, want),
            Report::Screen { ticket: None, screen } => {
                let agent = self
                    .agents
                    .values_mut()
                    .find(|agent| agent.seat.is_some_and(|seat| seat.place.host == id));
                agent.into_iter().for_each(|agent| agent.last_screen = screen.clone());
            }
            Report::Screen { ticket: Some(ticket), .. } | Report::Typed { ticket, .. } => {
                let _ = host.tickets.remove(&ticket).map(|waiter| waiter.send(report));
            }
            Report::Output(output) => drop(host.output.send(output)),
        }
    }

    fn agent_at(&self, place: Place) -> Option<String> {
        self.agents.values().find(|agent| agent.place() == Some(place)).map(|agent| agent.id.clone())
    }

    fn set_panes(&mut self, id: HostId, panes: Vec<Pane>) {
        let Some(host) = self.hosts.get_mut(&id) else { return };
        let mut old = std::mem::take(&mut host.panes);
        for Pane { id, pid } in panes {
            let known = old.remove(&id).filter(|known| known.pid == pid);
            host.panes.insert(id, known.unwrap_or(HostPane { pid, relay: None, read_asked_at: LONG_AGO }));
        }
        self.lose_panes(id, |pane| old.contains_key(&pane));
        let unseated: Vec<_> =
            self.agents.values().filter(|agent| agent.seat.is_none()).map(|agent| agent.id.clone()).collect();
        unseated.iter().for_each(|agent| self.seat(agent));
        self.places().into_iter().filter(|place| place.host == id).for_each(|place| self.inspect_pane(place));
        self.settle_where(|agent| agent.seat.is_some_and(|seat| seat.place.host == id));
    }

    fn lose_panes(&mut self, host: HostId, lost: impl Fn(PaneId) -> bool) {
        let there = |place: Place| place.host == host && lost(place.pane);
        let agents = self.agents.values().filter(|agent| agent.seat.is_some_and(|seat| there(seat.place)));
        for (id, local) in agents.map(|agent| (agent.id.clone(), agent.process.is_some())).collect::<Vec<_>>()
        {
            self.signal(&id, if local { Signal::Screen(None) } else { Signal::Exited });
        }
    }

    fn take_reading(&mut self, place: Place, summary: Box<Summary>) {
        let relay = self.hosts.get(&place.host).and_then(|host| host.panes.get(&place.pane)?.relay);
        let is_claude = summary.state != Seen::NotClaude;
        let Some(id) = self
            .agent_at(place)
            .or_else(|| relay.filter(|_| is_claude).map(|job| self.adopt_screen(place, job)))
        else {
            return;
        };
        let Some(agent) = self.agents.get(&id) else { return };
        // One reading could have caught a redraw halfway.
        let was_claude =
            agent.facts.screen.as_ref().is_none_or(|screen| screen.value.state != Seen::NotClaude);
        let left = agent.process.is_none() && !is_claude && !was_claude;
        self.signal(&id, if left { Signal::Exited } else { Signal::Screen(Some(summary)) });
    }
}
