//! The second half of the reducer: what the facts say about an agent now, and when its screen is worth reading.

use maalem_protocol::State;
use maalem_screen::{DialogKind, State as Seen};

use super::facts::{Facts, OVERRULE, REDRAW, Status, Turn, failure_on};
use crate::clock::{LONG_AGO, Ms};

/// How long a dialog's `⚠` waits for a rule's verdict.
const VERDICT: Ms = 250;
/// Without hooks the call must first be found on the screen and in the transcript.
const VERDICT_BY_SCREEN: Ms = 800;
/// The status file says `idle` a moment before a hook or the transcript says how the turn ended.
const OUTCOME: Ms = 150;
/// How long a silent new process counts as starting.
const START: Ms = 15_000;
/// How long the screen must contradict the status file before the agent is marked.
const DISAGREEMENT: Ms = 2000;

#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub state: State,
    pub needs_user: bool,
    pub retrying: bool,
    pub finished: bool,
    pub error: Option<String>,
    pub disagrees: bool,
}

/// An open dialog.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Asking {
    pub since: Ms,
    pub user_opened: bool,
    /// Whether it is about a tool call, so that a verdict may be on its way.
    pub about_call: bool,
}

/// How much a read matters. Each kind has its own budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// A signal said that the screen has changed.
    Now,
    /// The screen is the only source for something.
    Poll,
    /// Only a retry or a usage limit could be found.
    Sweep,
}

impl Facts {
    /// `requests` is the number of this agent's items in the inbox.
    pub fn view(&self, now: Ms, requests: usize) -> View {
        let disagrees = self
            .conflict_since
            .zip(self.screen.as_ref())
            .is_some_and(|(since, screen)| screen.at >= since + DISAGREEMENT);
        let view = |state| View {
            state,
            needs_user: false,
            retrying: false,
            finished: false,
            error: None,
            disagrees,
        };
        if self.exited.is_some() {
            return View { disagrees: false, ..view(State::Exited) };
        } else if self.suspended {
            return view(State::Unknown);
        } else if requests > 0 {
            return View { needs_user: true, ..view(State::Confirming) };
        }
        let verdict = if self.hooked { VERDICT } else { VERDICT_BY_SCREEN };
        match self.asking() {
            Some(Asking { user_opened: true, .. }) => return view(State::Confirming),
            Some(Asking { since, about_call, .. })
                if (now >= since + verdict || !about_call || self.announced == Some(since))
                    && !self.is_being_answered(now) =>
            {
                return View { needs_user: true, ..view(State::Confirming) };
            }
            _ => {}
        }

        let turn = self.turn.as_ref().map(|turn| &turn.value);
        let screen = self.screen_after(0);
        match self.is_working(now) {
            Some(true) => match screen.filter(|screen| screen.retrying) {
                Some(screen) => {
                    View { retrying: true, error: Some(failure_on(screen)), ..view(State::Error) }
                }
                None if self.runs_tool() => view(State::ToolRunning),
                None => view(State::Thinking),
            },
            Some(false) => {
                let untold = matches!(turn, None | Some(Turn::Working));
                let on_screen = self
                    .screen_after(REDRAW)
                    .filter(|screen| untold && screen.state == Seen::Error)
                    .map(failure_on);
                match if let Some(Turn::Failed(reason)) = turn { Some(reason.clone()) } else { on_screen } {
                    Some(reason) => View { error: Some(reason), ..view(State::Error) },
                    None => View {
                        finished: turn == Some(&Turn::Finished) && self.background.agents == 0,
                        ..view(State::Idle)
                    },
                }
            }
            None if turn.is_none()
                && (now < self.born + START
                    || screen.is_some_and(|screen| screen.state == Seen::Starting)) =>
            {
                view(State::Starting)
            }
            None => view(State::Unknown),
        }
    }

    /// The dialog that the status file or the screen tells of.
    pub fn asking(&self) -> Option<Asking> {
        // Claude's own notices can look like a menu, but nobody has opened one where nobody has pressed a key.
        let untouched = self.headless && self.input_at == LONG_AGO;
        self.dialog().map(|asking| Asking { user_opened: asking.user_opened && !untouched, ..asking })
    }

    /// Keeps the open dialog's `⚠` up while its request is made anew.
    pub fn keep_asking(&mut self) {
        self.announced = self.asking().map(|asking| asking.since);
    }

    fn dialog(&self) -> Option<Asking> {
        let status = self.trusted_status();
        if let Some(status) = status
            && let Status::Waiting { menu } = status.value
        {
            let shown = self
                .screen
                .as_ref()
                .filter(|screen| screen.at >= status.at)
                .and_then(|screen| screen.value.dialog.as_ref());
            return Some(Asking {
                since: status.at,
                user_opened: menu && shown.is_none_or(|dialog| dialog.user_opened),
                about_call: !menu,
            });
        }
        let screen = self.screen_after(if status.is_some() { OVERRULE } else { REDRAW })?;
        match &screen.dialog {
            Some(dialog) if Some(dialog.id) == self.closed_dialog && status.is_some() => None,
            Some(dialog) => Some(Asking {
                since: self.dialog_since,
                user_opened: dialog.user_opened,
                about_call: dialog.kind != DialogKind::Other,
            }),
            None => screen.hidden_dialog.then_some(Asking {
                since: self.dialog_since,
                user_opened: false,
                about_call: true,
            }),
        }
    }

    fn is_working(&self, now: Ms) -> Option<bool> {
        let turn = self.turn.as_ref().map(|turn| turn.value == Turn::Working);
        let Some(status) = self.trusted_status() else {
            let told = self.hooked || !self.turn_is_seen;
            let readable = self.screen.as_ref().is_some_and(|screen| screen.value.sure);
            return turn.filter(|_| told || readable);
        };
        Some(match status.value {
            Status::Idle { .. } => turn == Some(true) && now < status.at + OUTCOME,
            Status::Busy => turn != Some(false) || self.background.agents == 0,
            Status::Waiting { .. } => true,
        })
    }

    fn runs_tool(&self) -> bool {
        let told = !self.turn_is_seen && self.turn.as_ref().is_some_and(|turn| turn.value == Turn::Working);
        self.calls.iter().any(|call| call.value.subagent.is_none())
            || !told && self.screen_after(0).is_some_and(|screen| screen.state == Seen::ToolRunning)
    }

    /// When to read the screen next, given when it was last asked for. `asked` is when the newest open request
    /// came.
    pub fn next_read(&self, view: &View, last: Ms, asked: Option<Ms>) -> Option<(Ms, Need)> {
        let after =
            |since: Ms, delays: &[Ms]| delays.iter().map(|delay| since + delay).find(|due| *due > last);
        let has_status = self.trusted_status().is_some();
        let at_rest = matches!(view.state, State::Idle | State::Error) && !view.retrying;
        let dialog = self.asking().map(|asking| asking.since).max(asked);
        let dialog_read = self
            .screen
            .as_ref()
            .is_some_and(|screen| Some(screen.at) >= dialog && screen.value.dialog.is_some());
        // With hooks and the status file together, the screen adds nothing to a routine change.
        let complete = has_status && self.hooked && self.background.agents == 0;

        let signalled = [
            // A rule's approval closes the dialog before the first of these.
            dialog.filter(|_| !dialog_read).and_then(|since| {
                after(since, &[if self.hooked { 80 } else { 20 }, 150, 300, 600, 1000, 1600])
            }),
            after(self.changed_at, &[REDRAW + 10, 700]).filter(|_| !has_status || !self.hooked && at_rest),
            after(self.input_at, &[80, 400]).filter(|_| !complete || asked.is_some()),
            (view.state == State::Starting && last < self.born + START).then_some(last + 150),
            after(self.born, &[0]).filter(|_| !complete),
        ];
        let regular = match view.state {
            State::Exited => return None,
            _ if !has_status && !at_rest => Some((500, Need::Poll)),
            _ if view.retrying || self.background.agents > 0 => Some((700, Need::Poll)),
            _ if !has_status => Some((3000, Need::Poll)),
            _ if self.conflict_since.is_some() => Some((if view.disagrees { 5000 } else { 700 }, Need::Poll)),
            State::Confirming => Some((5000, Need::Sweep)),
            _ if !at_rest => Some((500, Need::Sweep)),
            _ => None,
        };
        let regular = regular.map(|(every, need)| {
            (if need == Need::Sweep { last.max(self.changed_at) } else { last } + every, need)
        });
        // A signalled read is never far off, and makes the regular one needless.
        signalled.into_iter().flatten().min().map(|due| (due, Need::Now)).or(regular)
    }
}
