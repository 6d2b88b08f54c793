//! The reducer. Signals from the status file, hooks, the transcript, the screen and the process table are folded
//! into [`Facts`], and [`Facts::view`] gives the one state. Both are pure, and any source may be missing.
//!
//! Sources lag one another, so every signal carries the time at which it happened and the newest wins.

use std::collections::VecDeque;
use std::sync::Arc;

use maalem_screen::{Background, State as Seen, Summary};
use serde_json::Value;

use crate::clock::{LONG_AGO, Ms};

/// The screen is redrawn a moment after the other sources speak. A reading counts once this has passed.
pub(super) const REDRAW: Ms = 250;
/// To overrule the status file, a reading must come this long after it.
pub(super) const OVERRULE: Ms = 1000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Idle {
        shells: bool,
    },
    Busy,
    /// With `menu`, Claude does not say whether the user opened it.
    Waiting {
        menu: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Turn {
    Working,
    /// No turn yet, or one that was cut short.
    Stopped,
    Finished,
    Failed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    pub input: Arc<Value>,
    pub subagent: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Signal {
    /// `None` when the file has gone, or has no status in it yet.
    Status(Option<Status>),
    /// Hooks are in force.
    Hooked,
    /// Its terminal is hidden, so every key comes through maalem.
    Headless,
    Turn(Turn),
    Background(Background),
    ToolStarted(ToolCall),
    ToolEnded(String),
    SubagentEnded(String),
    /// `None` when the screen can no longer be read.
    Screen(Option<Box<Summary>>),
    /// A person pressed a key.
    Input,
    /// maalem is answering the dialog, and the user is not needed for this long.
    Answering(Ms),
    Suspended(bool),
    Exited,
}

#[derive(Debug, Clone)]
pub struct Timed<T> {
    pub value: T,
    pub at: Ms,
}

#[derive(Debug, Clone)]
pub struct Facts {
    pub born: Ms,
    pub hooked: bool,
    pub headless: bool,
    pub status: Option<Timed<Status>>,
    pub turn: Option<Timed<Turn>>,
    /// Whether only the screen told of the turn.
    pub(super) turn_is_seen: bool,
    /// Calls that have no result yet, oldest first.
    pub calls: Vec<Timed<ToolCall>>,
    /// The transcript tells of a call after the hooks have ended it.
    ended_calls: VecDeque<String>,
    pub background: Background,
    pub screen: Option<Timed<Summary>>,
    /// When the dialog on screen, or the lack of one, was first read.
    pub dialog_since: Ms,
    /// A dialog that the status file has called closed. A pane that is scrolled up goes on showing it.
    pub(super) closed_dialog: Option<u64>,
    /// When the dialog came whose `⚠` is up already, and so waits for no verdict.
    pub(super) announced: Option<Ms>,
    /// Since when the screen has contradicted the status file.
    pub(super) conflict_since: Option<Ms>,
    /// When a source other than the screen last told of a change.
    pub changed_at: Ms,
    pub input_at: Ms,
    answering_until: Ms,
    pub suspended: bool,
    pub exited: Option<Ms>,
}

impl Facts {
    pub fn new(born: Ms) -> Self {
        Self {
            born,
            hooked: false,
            headless: false,
            status: None,
            turn: None,
            turn_is_seen: false,
            calls: Vec::new(),
            ended_calls: VecDeque::new(),
            background: Background::default(),
            screen: None,
            dialog_since: born,
            closed_dialog: None,
            announced: None,
            conflict_since: None,
            changed_at: LONG_AGO,
            input_at: LONG_AGO,
            answering_until: LONG_AGO,
            suspended: false,
            exited: None,
        }
    }

    pub fn apply(&mut self, at: Ms, signal: Signal) {
        match signal {
            Signal::Status(status) => self.set_status(at, status),
            Signal::Hooked => self.hooked = true,
            Signal::Headless => self.headless = true,
            Signal::Turn(turn) => {
                if self.set_turn(at, turn, false) {
                    self.changed(at);
                }
            }
            Signal::Background(background) => {
                // The status file has the last word on an agent at rest.
                if !self
                    .status
                    .as_ref()
                    .is_some_and(|status| status.at > at && matches!(status.value, Status::Idle { .. }))
                {
                    self.background = background;
                }
            }
            Signal::ToolStarted(call) => self.start_call(at, call),
            Signal::ToolEnded(id) => {
                if let Some(ended) = self
                    .calls
                    .iter()
                    .position(|call| call.value.id == id)
                    .map(|index| self.calls.remove(index))
                    && ended.value.subagent.is_none()
                {
                    self.changed(at);
                }
                self.ended_calls.truncate(255);
                self.ended_calls.push_front(id);
            }
            Signal::SubagentEnded(id) => self.calls.retain(|call| call.value.subagent.as_ref() != Some(&id)),
            Signal::Screen(None) => (self.screen, self.conflict_since) = (None, None),
            Signal::Screen(Some(screen)) => self.set_screen(at, *screen),
            Signal::Input => self.input_at = at,
            Signal::Answering(time) => self.answering_until = at + time,
            Signal::Suspended(suspended) => self.suspended = suspended,
            Signal::Exited => self.exited = self.exited.or(Some(at)),
        }
    }

    fn changed(&mut self, at: Ms) {
        if at > self.changed_at {
            (self.changed_at, self.conflict_since) = (at, None);
        }
    }

    fn set_status(&mut self, at: Ms, status: Option<Status>) {
        if self.is_waiting() {
            self.closed_dialog =
                self.screen.as_ref().and_then(|screen| Some(screen.value.dialog.as_ref()?.id));
            self.answering_until = LONG_AGO;
        }
        if let Some(Status::Idle { shells }) = status {
            self.calls.retain(|call| call.at > at);
            self.background =
                Background { agents: 0, shells: if shells { self.background.shells.max(1) } else { 0 } };
        }
        self.status = status.map(|value| Timed { value, at });
        self.changed(at);
    }

    pub fn is_waiting(&self) -> bool {
        self.status.as_ref().is_some_and(|status| matches!(status.value, Status::Waiting { .. }))
    }

    pub fn call_has_ended(&self, id: &str) -> bool {
        self.ended_calls.iter().any(|ended| ended == id)
    }

    pub fn is_being_answered(&self, now: Ms) -> bool {
        now < self.answering_until
    }

    /// Returns whether this is news.
    fn set_turn(&mut self, at: Ms, turn: Turn, seen: bool) -> bool {
        let old = self.turn.as_ref();
        // The transcript closes a failed or interrupted turn with the same row as any other.
        let closing_row =
            turn == Turn::Finished && !self.turn_is_seen && old.is_some_and(|old| old.value != Turn::Working);
        if old.is_some_and(|old| old.at > at) || closing_row {
            return false;
        }
        if turn != Turn::Working {
            self.calls.retain(|call| call.value.subagent.is_some() || call.at > at);
        }
        (self.turn, self.turn_is_seen) = (Some(Timed { value: turn, at }), seen);
        true
    }

    fn start_call(&mut self, at: Ms, call: ToolCall) {
        let main = call.subagent.is_none();
        let turn_over = self.turn.as_ref().is_some_and(|turn| turn.value != Turn::Working && turn.at > at);
        let at_rest = self
            .status
            .as_ref()
            .is_some_and(|status| matches!(status.value, Status::Idle { .. }) && status.at > at);
        let known = self.call_has_ended(&call.id) || self.calls.iter().any(|known| known.value.id == call.id);
        if known || at_rest || main && turn_over {
            return;
        }
        self.calls.push(Timed { value: call, at });
        if main {
            self.set_turn(at, Turn::Working, false);
            self.changed(at);
        }
    }

    fn set_screen(&mut self, at: Ms, screen: Summary) {
        let dialog_id = |screen: &Summary| screen.dialog.as_ref().map(|dialog| dialog.id);
        if self.screen.as_ref().is_none_or(|old| dialog_id(&old.value) != dialog_id(&screen)) {
            self.dialog_since = at;
            self.closed_dialog.take_if(|closed| Some(*closed) != dialog_id(&screen));
        }
        self.screen = Some(Timed { value: screen.clone(), at });
        if at < self.changed_at + REDRAW {
            return;
        }
        let conflict = self.status.as_ref().is_some_and(|status| contradicts(&screen, status.value));
        self.conflict_since = self.conflict_since.or(Some(at)).filter(|_| conflict);
        if screen.prompt.is_some() && (!self.hooked || self.status.is_none()) && screen.state == Seen::Idle {
            self.background = screen.background;
        }
        // While a subagent works the status file says `busy` whatever the main turn does.
        if self.trusted_status().is_none() || self.background.agents > 0 && screen.background.agents > 0 {
            self.follow_screen(at, &screen);
        }
    }

    /// Keeps the turn in step with the screen, which is all that shows an Esc when there is no status file.
    fn follow_screen(&mut self, at: Ms, screen: &Summary) {
        let known = self.turn.as_ref().map(|turn| &turn.value);
        let working = known == Some(&Turn::Working);
        let turn = match screen.state {
            _ if !screen.sure => return,
            Seen::Thinking | Seen::ToolRunning => Turn::Working,
            Seen::Error if screen.retrying => Turn::Working,
            Seen::Error => Turn::Failed(failure_on(screen)),
            // Hooks would have told of a turn that ran to its end.
            Seen::Idle if working && !self.hooked && !screen.interrupted => Turn::Finished,
            Seen::Idle
                if working || known.is_none() || self.turn_is_seen && known != Some(&Turn::Finished) =>
            {
                Turn::Stopped
            }
            _ => return,
        };
        if known.map(std::mem::discriminant) != Some(std::mem::discriminant(&turn)) {
            self.set_turn(at, turn, true);
        }
    }

    /// The reading, if it was taken at least `delay` after the last change.
    pub fn screen_after(&self, delay: Ms) -> Option<&Summary> {
        self.screen.as_ref().filter(|screen| screen.at >= self.changed_at + delay).map(|screen| &screen.value)
    }

    /// The status, unless newer signals show that the file has fallen behind, as it does on a full disk.
    pub(super) fn trusted_status(&self) -> Option<&Timed<Status>> {
        let status = self.status.as_ref()?;
        let newer_turn = self.turn.as_ref().filter(|turn| turn.at > status.at);
        let overruled =
            || self.screen_after(OVERRULE).is_some_and(|screen| contradicts(screen, status.value));
        let behind = newer_turn.is_some_and(|turn| match status.value {
            Status::Idle { .. } => turn.value == Turn::Working,
            Status::Busy => turn.value != Turn::Working && overruled(),
            Status::Waiting { .. } => self.calls.is_empty() && overruled(),
        });
        (!behind).then_some(status)
    }
}

pub(super) fn failure_on(screen: &Summary) -> String {
    screen
        .error
        .clone()
        .or_else(|| Some(screen.limit.as_ref()?.message.clone()))
        .unwrap_or_else(|| "API error".into())
}

fn contradicts(screen: &Summary, status: Status) -> bool {
    let working = matches!(screen.state, Seen::Thinking | Seen::ToolRunning) || screen.retrying;
    let asking =
        screen.state == Seen::Confirming && !screen.dialog.as_ref().is_some_and(|dialog| dialog.user_opened);
    match status {
        _ if screen.state == Seen::NotClaude => status != Status::Waiting { menu: true },
        _ if !screen.sure => false,
        Status::Idle { .. } => working || asking,
        Status::Busy => {
            asking || !working && screen.state != Seen::Confirming && screen.background.agents == 0
        }
        Status::Waiting { menu } => !menu && screen.state != Seen::Confirming,
    }
}
