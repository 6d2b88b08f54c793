//! Requests: what agents ask, from the moment that a hook or a dialog tells of it until it is answered.
//!
//! A request is answered at most once, through its hook while that waits and otherwise by keys.

mod answer;
mod by_keys;
mod from_hook;
mod from_screen;
mod guard;
mod judge;
pub mod wording;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use answer::{Grant, answer_call};
pub use from_hook::hook;
use maalem_protocol::text::{clip, one_line};
use maalem_protocol::{Event, HookDecision, Order, Request, RequestKind};
use maalem_rules::Verdict;
use maalem_screen::{Dialog, DialogKind, State as Seen};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::audit::{self, By, Channel};
use crate::clock::{self, Ms};
use crate::daemon::Sidecar;
use crate::fleet::Tracked;
use crate::fleet::facts::{Facts, Signal, Status, Turn};
use crate::policy::Rulebook;
use crate::{Error, Result, claude, files};

/// A dialog can come up this long after its hook, when the user was typing or the machine is busy.
const LATE_DIALOG: Ms = 1500;
/// After an answer, the dialog has this long to close before the user is called to it.
const CLOSING: Ms = 1500;
const MAX_SUMMARY: usize = 200;

/// A request that has not been answered.
pub struct Open {
    pub request: Request,
    pub opened: Ms,
    pub call_id: Option<String>,
    /// Where the agent's shell was.
    cwd: Option<PathBuf>,
    hook: Option<oneshot::Sender<HookDecision>>,
    /// The dialog on screen that is known to be this request.
    dialog: Option<u64>,
    /// The `waiting` of the status file that is this request.
    waiting_at: Option<Ms>,
    /// It was made while the screen could not be read, and is made again once it can.
    blind: bool,
    /// Keys are being typed for it.
    answering: bool,
}

/// Who decided, for the audit.
#[derive(Clone)]
pub struct Decider {
    by: By,
    rule: Option<String>,
    reason: String,
}

/// Whether two requests are for the same call on the same machine, so that one answer can serve both.
pub fn are_twins(one: &Request, other: &Request) -> bool {
    let [host, other_host] = [one, other].map(|request| request.agent.split_once('@').map(|(_, host)| host));
    one.id != other.id
        && (host, &one.tool) == (other_host, &other.tool)
        && !one.input.is_null()
        && claude::effective_fields(&one.input).eq(claude::effective_fields(&other.input))
}

pub fn kind_of(tool: &str) -> RequestKind {
    match tool {
        "AskUserQuestion" => RequestKind::Question,
        "ExitPlanMode" => RequestKind::Plan,
        _ => RequestKind::Permission,
    }
}

fn kind_on_screen(dialog: &Dialog) -> RequestKind {
    match dialog.kind {
        DialogKind::Permission => RequestKind::Permission,
        DialogKind::Question => RequestKind::Question,
        DialogKind::Plan => RequestKind::Plan,
        DialogKind::Trust => RequestKind::Trust,
        DialogKind::Other => RequestKind::Other,
    }
}

/// A dialog can name a file relative to the agent's folder.
fn shows(dialog: &Dialog, tool: &str, input: &Value, cwd: Option<&Path>) -> bool {
    cwd.and_then(Path::to_str).is_some_and(|cwd| dialog.shows_in(tool, input, cwd))
}

fn summary_of(text: &str) -> String {
    clip(text, MAX_SUMMARY)
}

impl Open {
    fn new(agent: &Tracked, kind: RequestKind, call_id: Option<String>) -> Self {
        // With a call's id in it, a request keeps its own across a restart of the sidecar.
        let id = files::short_id(format!(
            "{} {}",
            agent.id,
            call_id.clone().unwrap_or_else(|| format!("{:?}", jiff::Timestamp::now()))
        ));
        let request = Request {
            id,
            agent: agent.id.clone(),
            agent_name: agent.name(),
            kind,
            tool: None,
            input: Value::Null,
            summary: String::new(),
            options: Vec::new(),
            why: String::new(),
            since: jiff::Timestamp::now(),
            from_subagent: false,
        };
        Self {
            request,
            opened: clock::now(),
            call_id,
            cwd: agent.cwd.clone(),
            hook: None,
            dialog: None,
            waiting_at: None,
            blind: false,
            answering: false,
        }
    }

    fn for_call(
        agent: &Tracked,
        tool: &str,
        input: Value,
        call_id: Option<String>,
        from_subagent: bool,
    ) -> Self {
        let mut open = Self::new(agent, kind_of(tool), call_id);
        open.request = Request {
            tool: Some(tool.into()),
            summary: summary_of(&claude::describe(&input)),
            input,
            from_subagent,
            ..open.request
        };
        open
    }

    fn is_shown_by(&self, dialog: &Dialog) -> bool {
        self.request.tool.as_ref().is_some_and(|tool| {
            !self.request.input.is_null() && shows(dialog, tool, &self.request.input, self.cwd.as_deref())
        })
    }

    /// Learns which dialog and which wait are this request's.
    fn observe(&mut self, facts: &Facts, alone: bool) {
        if facts.is_waiting() {
            self.waiting_at = self.waiting_at.or(facts.status.as_ref().map(|status| status.at));
        }
        if let Some(dialog) = facts
            .screen
            .as_ref()
            .filter(|screen| screen.at >= self.opened)
            .and_then(|screen| screen.value.dialog.as_ref())
        {
            // A plan or a question that does not fit its pane is still the only one that it can be.
            let only_one = alone
                && self.request.kind != RequestKind::Permission
                && kind_on_screen(dialog) == self.request.kind;
            if self.is_shown_by(dialog)
                || only_one && (self.dialog.is_none() || self.request.kind == RequestKind::Question)
            {
                self.dialog = Some(dialog.id);
            }
        }
    }

    /// Whether the agent has moved on, as it does when the user answers in its terminal.
    fn is_over(&self, facts: &Facts, now: Ms) -> bool {
        let call_ended = self.call_id.as_ref().is_some_and(|id| facts.call_has_ended(id));
        let turn_ended =
            facts.turn.as_ref().is_some_and(|turn| turn.value != Turn::Working && turn.at > self.opened);
        let in_turn = !self.request.from_subagent
            && !matches!(self.request.kind, RequestKind::Trust | RequestKind::Other);
        if facts.exited.is_some() || call_ended || turn_ended && in_turn {
            return true;
        }
        let screen = facts.screen.as_ref().filter(|screen| screen.at >= self.opened);
        let shown = screen.and_then(|screen| screen.value.dialog.as_ref());
        let replaced =
            self.hook.is_none() && self.dialog.zip(shown).is_some_and(|(ours, shown)| ours != shown.id);
        match &facts.status {
            Some(status) if matches!(status.value, Status::Waiting { .. }) => {
                replaced || self.hook.is_none() && self.waiting_at != Some(status.at)
            }
            Some(status) if self.waiting_at.is_some() || status.at > self.opened => true,
            Some(_) => replaced || now > self.opened + LATE_DIALOG && shown.is_none(),
            None => {
                let cleared = screen.filter(|screen| screen.value.state != Seen::Confirming);
                replaced
                    || cleared
                        .is_some_and(|screen| self.dialog.is_some() || screen.at > self.opened + LATE_DIALOG)
            }
        }
    }
}

impl Sidecar {
    pub fn inbox(&self) -> Vec<Request> {
        let mut inbox: Vec<_> =
            self.agents.values().flat_map(|agent| &agent.requests).map(|open| open.request.clone()).collect();
        inbox.extend(self.remotes.values().flat_map(|mirror| mirror.requests.values().cloned()));
        inbox.sort_by_key(|request| request.since);
        inbox
    }

    /// Takes up a saved config. This runs before every verdict, so none is given on stale rules.
    pub fn refresh_rules(&mut self) {
        if self.rules.is_stale() {
            let old = std::mem::replace(&mut self.rules, Arc::new(Rulebook::load(&self.paths)));
            match &self.rules.error {
                Some(error) => tracing::warn!("keeping the last good config: {}", one_line(error)),
                None => tracing::info!("loaded the config"),
            }
            if old.config.pattern != self.rules.config.pattern {
                self.hosts
                    .values()
                    .for_each(|host| host.order(Order::Patterns(self.rules.config.pattern.clone())));
            }
            self.sync_remotes();
            self.boards_stale = true;
        }
    }

    /// Closes the requests that an agent has moved on from, and looks into a dialog that has none.
    pub fn review_requests(&mut self, id: &str) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        let (now, alone) = (clock::now(), agent.requests.len() == 1);
        agent.requests.iter_mut().for_each(|open| open.observe(&agent.facts, alone));
        agent.judged.retain(|call, _| {
            !agent.facts.call_has_ended(call)
                && agent.facts.calls.iter().any(|pending| pending.value.id == *call)
        });
        let in_view = agent.facts.screen.as_ref().is_some_and(|screen| screen.value.dialog.is_some());
        let redo = |open: &Open| open.blind && in_view && open.hook.is_none() && !open.answering;
        let over: Vec<_> =
            agent.requests.extract_if(.., |open| open.is_over(&agent.facts, now) || redo(open)).collect();
        if over.iter().any(redo) {
            agent.facts.keep_asking();
        }
        for open in over {
            if !open.answering && !redo(&open) {
                let decider = Decider { by: By::User, rule: None, reason: open.request.why.clone() };
                let _ = self.audit(&open, Verdict::Ask, &decider, Channel::Terminal, false);
            }
            self.publish(Event::RequestClosed { id: open.request.id, agent: id.into() });
        }

        let Some(agent) = self.agents.get_mut(id) else { return };
        let unexplained = agent.requests.is_empty()
            && !agent.inquiring
            && agent.facts.exited.is_none()
            && !agent.facts.is_being_answered(now);
        // With hooks in force, the hook has until the badge would show to tell of a tool's dialog.
        if unexplained
            && agent.facts.asking().is_some_and(|asking| !asking.user_opened)
            && (!agent.facts.hooked || agent.facts.view(now, 0).needs_user)
        {
            agent.inquiring = true;
            tokio::task::spawn_local(from_screen::inquire(self.shared(), id.into()));
        }
    }

    fn open_request(&mut self, open: Open) {
        let id = open.request.agent.clone();
        let Some(agent) = self.agents.get_mut(&id) else { return };
        tracing::info!("{id} asks: request {}", open.request.id);
        let event = Event::Request(open.request.clone());
        agent.requests.push(open);
        self.publish(event);
        self.settle(&id);
    }

    /// Takes a request off the inbox once it has been answered, and gives its dialog time to close.
    fn close_request(&mut self, agent: &str, request: &str) {
        if let Some(found) = self.agents.get_mut(agent)
            && found.requests.extract_if(.., |open| open.request.id == request).count() > 0
        {
            self.publish(Event::RequestClosed { id: request.into(), agent: agent.into() });
        }
        self.signal(agent, Signal::Answering(CLOSING));
    }

    /// Lets the next dialog show at once, unless the status file has yet to notice that this one has closed.
    fn end_typing(&mut self, open: &Open, answered: bool) {
        let facts = self.agents.get(&open.request.agent).map(|agent| &agent.facts);
        let lags = facts.is_some_and(|facts| {
            facts.is_waiting() && facts.status.as_ref().map(|status| status.at) == open.waiting_at
        });
        self.signal(&open.request.agent, Signal::Answering(if answered && lags { CLOSING } else { 0 }));
    }

    fn audit(
        &self,
        open: &Open,
        verdict: Verdict,
        decider: &Decider,
        channel: Channel,
        withdrawn: bool,
    ) -> Result<()> {
        let agent = self.agents.get(&open.request.agent);
        let input = if open.request.input.is_null() {
            serde_json::json!({"screen": open.request.summary})
        } else {
            audit::without_bodies(&open.request.input)
        };
        let row = audit::Row {
            format: audit::FORMAT,
            time: jiff::Timestamp::now(),
            agent: open.request.agent.clone(),
            agent_name: Some(open.request.agent_name.clone()),
            session_id: agent.and_then(|agent| agent.session_id.clone()),
            project: agent.and_then(|agent| agent.project.1.clone()),
            request: Some(open.request.id.clone()),
            tool: open.request.tool.clone(),
            input,
            verdict,
            rule: decider.rule.clone(),
            reason: decider.reason.clone(),
            by: decider.by,
            channel,
            waited_ms: (clock::now() - open.opened).max(0) as u64,
            withdrawn,
        };
        match audit::record(&self.paths, &row) {
            Err(error) if verdict == Verdict::Allow => {
                Err(Error::new(format!("nothing is approved while the audit cannot be written: {error}")))
            }
            _ => Ok(()),
        }
    }
}
