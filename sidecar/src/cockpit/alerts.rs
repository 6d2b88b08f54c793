//! Decides which events the user is told of, and merges a burst into one alert.

use std::path::PathBuf;

use jiff::Timestamp;
use maalem_protocol::text::one_line;
use maalem_protocol::{Agent, AlertReason, Request};
use serde::{Deserialize, Serialize};

use super::deliver;
use super::preview::brief;
use crate::clock::{self, LONG_AGO, Ms};
use crate::daemon::{Shared, Sidecar};
use crate::os;

/// How long an event must last, which also gathers those that come together.
const GATHER: Ms = 400;
/// The least time between two alerts.
const SPACING: Ms = 3000;
/// A notification shows no more than this.
const MAX_MESSAGE: usize = 200;
const MAX_LINES: usize = 5;

/// The config's `[alerts]` table.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub desktop: bool,
    pub bell: bool,
    /// Run by `sh -c`, with the alert as JSON on stdin.
    pub command: Option<String>,
    on: Vec<Reason>,
}

impl Default for Alerts {
    fn default() -> Self {
        use Reason::*;
        Self {
            desktop: true,
            bell: true,
            command: None,
            on: vec![Blocked, Failed, Limit, Budget, Stalled, Finished],
        }
    }
}

/// Most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Blocked,
    Failed,
    Limit,
    Budget,
    Stalled,
    Finished,
}

impl From<AlertReason> for Reason {
    fn from(reason: AlertReason) -> Self {
        match reason {
            AlertReason::Limit => Self::Limit,
            AlertReason::Budget => Self::Budget,
            AlertReason::Stalled => Self::Stalled,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Alert {
    reason: Reason,
    agent: String,
    name: String,
    host: String,
    project: Option<PathBuf>,
    message: String,
    /// The id that `maalem approve` takes.
    request: Option<String>,
    at: Timestamp,
}

impl Alert {
    fn headline(&self) -> String {
        let verb = match self.reason {
            Reason::Blocked => "needs you",
            Reason::Failed => "failed",
            Reason::Limit => "reached a usage limit",
            Reason::Budget => "reached a budget",
            Reason::Stalled => "has stalled",
            Reason::Finished => "finished",
        };
        format!("{} {verb}", self.name)
    }
}

/// One alert, as the user's command gets it: the most urgent event, and all that came with it.
#[derive(Serialize)]
pub struct Burst {
    pub title: String,
    pub body: String,
    #[serde(flatten)]
    first: Alert,
    events: Vec<Alert>,
}

impl Burst {
    fn of(mut events: Vec<Alert>) -> Option<Self> {
        events.sort_by_key(|alert| alert.reason);
        let first = events.first()?.clone();
        let (title, body) = match events.len() - 1 {
            0 => (first.headline(), first.message.clone()),
            more => {
                let line = |alert: &Alert| format!("{}: {}", alert.headline(), alert.message);
                let lines: Vec<_> = events.iter().take(MAX_LINES).map(line).collect();
                (format!("{}, and {more} more", first.headline()), lines.join("\n"))
            }
        };
        Some(Self { title, body, first, events })
    }
}

impl Sidecar {
    pub(super) fn raise(&mut self, id: &str, reason: Reason, message: &str, request: Option<&str>) {
        if !self.rules.config.alerts.on.contains(&reason) {
            return;
        }
        let agent = self.records().find(|agent| agent.id == id);
        let alert = Alert {
            reason,
            agent: id.into(),
            name: one_line(agent.map_or("maalem", |agent| &agent.name)),
            host: agent.map_or(maalem_protocol::LOCAL, |agent| &agent.host).into(),
            project: agent.and_then(|agent| agent.project.clone()),
            message: brief(message, MAX_MESSAGE),
            request: request.map(Into::into),
            at: Timestamp::now(),
        };
        self.cockpit.pending.push(alert);
        self.cockpit.alerted.notify_one();
    }

    /// Whether an event is still worth telling of.
    fn still_holds(&self, alert: &Alert, agent: Option<&Agent>, inbox: &[Request]) -> bool {
        let (marks, in_focus) = (&self.cockpit.marks, agent.is_some_and(|agent| self.is_in_focus(agent)));
        !marks.muted.contains(&alert.agent)
            && match alert.reason {
                Reason::Blocked => {
                    !in_focus && inbox.iter().any(|request| Some(&request.id) == alert.request.as_ref())
                }
                // A limit has an alert of its own.
                Reason::Failed | Reason::Finished => {
                    marks.unseen.contains(&alert.agent) && agent.is_some_and(|agent| agent.limit.is_none())
                }
                Reason::Limit | Reason::Stalled => !in_focus,
                // Nothing in the pane tells of this.
                Reason::Budget => true,
            }
    }

    /// Drops the events that have passed, and if `may_send` takes those that are ready.
    fn sift_alerts(&mut self, may_send: bool) -> Vec<Alert> {
        let (inbox, mut ready) = (self.inbox(), Vec::new());
        for mut alert in std::mem::take(&mut self.cockpit.pending) {
            let agent = self.records().find(|agent| agent.id == alert.agent);
            if !self.still_holds(&alert, agent, &inbox) {
                continue;
            }
            if let Some(agent) = agent {
                alert.name = one_line(&agent.name);
                // The transcript has the reply a moment after the turn's end.
                if let (Reason::Finished, Some(reply)) = (alert.reason, &agent.activity.last_reply) {
                    alert.message = brief(reply, MAX_MESSAGE);
                }
            }
            // The program that owns an agent may be about to answer.
            let is_due = alert.reason != Reason::Blocked || agent.is_some_and(|agent| agent.needs_user);
            if may_send && is_due { ready.push(alert) } else { self.cockpit.pending.push(alert) }
        }
        ready
    }

    /// One terminal in each session that has a client. Zellij passes its bell on, and would also mark any pane but
    /// the one in focus.
    pub(super) fn terminals(&self) -> Vec<PathBuf> {
        let attached = self.hosts.values().filter(|host| host.panel.clients > 0);
        attached
            .filter_map(|host| {
                let focused = host.panel.focus.iter().filter_map(|pane| host.panes.get(pane));
                focused.chain(host.panes.values()).find_map(|pane| os::terminal_of(pane.pid))
            })
            .collect()
    }
}

pub async fn run(shared: Shared) {
    let alerted = shared.with(|sidecar| sidecar.cockpit.alerted.clone());
    let mut sent_at = LONG_AGO;
    loop {
        while shared.with(|sidecar| sidecar.cockpit.pending.is_empty()) {
            alerted.notified().await;
        }
        clock::sleep(GATHER).await;
        shared.with(|sidecar| {
            let Some(burst) = Burst::of(sidecar.sift_alerts(clock::now() >= sent_at + SPACING)) else {
                return;
            };
            sent_at = clock::now();
            let (config, terminals) = (&sidecar.rules.config.alerts, sidecar.terminals());
            sidecar.cockpit.owes_bell = config.bell && terminals.is_empty();
            deliver::send(config, burst, terminals);
        });
    }
}
