//! Reads an agent's terminal and types into it, the same way for a pane and a headless session.

use std::sync::atomic::{AtomicU64, Ordering};

use maalem_protocol::{Guard, Order, PaneId, Report, Screen};
use maalem_screen::{Parser, Summary};
use tokio::sync::oneshot;

use super::{Host, Place};
use crate::clock::{self, Ms};
use crate::daemon::{Shared, Sidecar};
use crate::fleet::Seat;
use crate::{Error, Result, os, zellij};

/// How long a host has to answer. Dozens of agents that start at once can starve it for many seconds.
const REPLY: Ms = 15_000;
/// A read is lost with its link, and a busy Zellij gives up on one.
const READ_AGAIN: Ms = 1000;
/// How long keys may be on their way.
const KEYS_LIFE: Ms = 1500;

fn silent() -> Error {
    Error::new("the agent's terminal did not answer")
}

impl Sidecar {
    pub fn host_of(&mut self, id: &str) -> Result<(&mut Host, PaneId)> {
        let agent = self.agent(id)?;
        let name = agent.name();
        let why = match agent.seat {
            _ if agent.facts.exited.is_some() => "has exited",
            None => "runs in a terminal that maalem does not watch, so do this there",
            Some(seat) if !seat.in_front => "is not in front in its pane",
            Some(Seat { place, .. }) => match self.hosts.get_mut(&place.host) {
                Some(host) => return Ok((host, place.pane)),
                None => "cannot be reached just now: its terminal is not linked to the sidecar",
            },
        };
        Err(Error::new(format!("{name} {why}")))
    }

    /// Checks that keys sent now would reach this agent and nothing else.
    fn check_keyboard(&mut self, id: &str) -> Result<()> {
        if let Some(place) = self.agent(id)?.seat.map(|seat| seat.place) {
            self.inspect_pane(place);
        }
        let agent = self.agent(id)?;
        let why = if agent
            .process
            .as_ref()
            .is_some_and(|process| process.refreshed().is_none_or(|now| now.stopped))
        {
            "is not running"
        } else if agent.seat.is_some_and(|seat| !seat.direct) {
            "runs inside another program in its pane"
        } else if agent.view.disagrees {
            "shows a screen that disagrees with its other signals; `maalem capture` saves it for a report"
        } else {
            return Ok(());
        };
        Err(Error::new(format!("no key was sent: {} {why}", agent.name())))
    }
}

impl Shared {
    /// Gives a host that is starting or linking again a moment to report the agent's terminal.
    pub async fn linked(&self, id: &str) {
        let deadline = clock::now() + REPLY;
        let is_coming = |sidecar: &mut Sidecar| {
            let agent = sidecar.agents.get(id).filter(|agent| agent.facts.exited.is_none())?;
            Some(match agent.seat {
                Some(seat) => sidecar.hosts.get(&seat.place.host).is_none_or(|host| host.panes.is_empty()),
                None => {
                    os::lineage(agent.pid()?).take(4).any(|above| matches!(&*above.name, "zellij" | "maalem"))
                }
            })
        };
        while self.with(is_coming) == Some(true) && clock::now() < deadline {
            clock::sleep(20).await;
        }
    }

    /// The host's report on an order, or `None` if its link ended first.
    async fn ask_host(&self, id: &str, order: impl FnOnce(u64, PaneId) -> Order) -> Result<Option<Report>> {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let (sender, report) = oneshot::channel();
        self.with(|sidecar| {
            let (host, pane) = sidecar.host_of(id)?;
            let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
            host.tickets.retain(|_, waiter| !waiter.is_closed());
            host.tickets.insert(ticket, sender);
            host.order(order(ticket, pane));
            Ok(())
        })?;
        clock::within(REPLY, report).await.map(Result::ok).ok_or_else(silent)
    }

    pub async fn capture(&self, id: &str) -> Result<Screen> {
        match self.ask_host(id, |ticket, pane| Order::Capture { ticket, pane }).await? {
            Some(Report::Screen { screen: Some(screen), .. }) => Ok(screen),
            _ => Err(Error::new("the agent's pane cannot be read")),
        }
    }

    /// A reading taken from now on.
    pub async fn read(&self, id: &str) -> Result<Summary> {
        let asked = clock::now();
        let reading = async {
            loop {
                self.linked(id).await;
                self.with(|sidecar| {
                    sidecar.host_of(id).map(|(host, pane)| host.order(Order::Read(vec![pane])))
                })?;
                let fresh = self.until(id, |agent| {
                    Ok(agent
                        .facts
                        .screen
                        .as_ref()
                        .filter(|screen| screen.at >= asked)
                        .map(|screen| screen.value.clone()))
                });
                if let Some(screen) = clock::within(READ_AGAIN, fresh).await {
                    return screen;
                }
            }
        };
        clock::within(REPLY, reading).await.ok_or_else(silent)?
    }

    /// Reads until the screen passes `check`, or `time` is up.
    pub async fn read_until(
        &self,
        id: &str,
        time: Ms,
        check: impl Fn(&Summary) -> bool,
    ) -> Result<Option<Summary>> {
        let deadline = clock::now() + time;
        loop {
            let screen = self.read(id).await?;
            if check(&screen) {
                return Ok(Some(screen));
            } else if clock::now() > deadline {
                return Ok(None);
            }
            clock::sleep(20).await;
        }
    }

    /// A reading with styles, which tell a dim suggestion from a draft. The plugin gets none.
    pub async fn read_styled(&self, id: &str) -> Option<Summary> {
        let (Place { host, pane }, session, patterns) = self.with(|sidecar| {
            let place = sidecar.agents.get(id)?.place()?;
            Some((
                place,
                sidecar.hosts.get(&place.host)?.session.clone()?,
                sidecar.rules.config.pattern.clone(),
            ))
        })?;
        let mut command = zellij::command(host, &session);
        command.args(["action", "dump-screen", "--ansi", "--pane-id", &pane.to_string()]);
        let output = clock::within(REPLY, command.output()).await?.ok()?;
        Some(
            Parser::with_patterns(&patterns)
                .ok()?
                .parse(&String::from_utf8_lossy(&output.stdout), None)
                .summary(),
        )
    }

    /// Types `keys` if a fresh reading satisfies `guard`, and says whether it did.
    pub async fn type_keys(&self, id: &str, guard: Guard, keys: &str) -> Result<bool> {
        self.linked(id).await;
        self.with(|sidecar| sidecar.check_keyboard(id))?;
        let sent = clock::now();
        let order = |ticket, pane| Order::Type {
            ticket,
            pane,
            guard: guard.clone(),
            keys: keys.into(),
            expires: clock::wall() + KEYS_LIFE,
        };
        if let Some(report) = self.ask_host(id, order).await? {
            return Ok(matches!(report, Report::Typed { done: true, .. }));
        }
        // The link ended with the keys or their report on the way. Once they have expired, the agent shows which.
        clock::sleep(sent + KEYS_LIFE - clock::now()).await;
        let screen = self.read(id).await?;
        self.with(|sidecar| Ok(!guard.holds(&screen) || sidecar.agent(id)?.facts.changed_at >= sent))
    }
}
