//! One agent: who it is, where its terminal is, and the files that tell of it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use maalem_protocol::history::Activity;
use maalem_protocol::text::one_line;
use maalem_protocol::{Agent, HolderInfo, HookCall, HookName, Screen, State};
use maalem_screen::PermissionMode;
use maalem_transcript::Event;
use tokio::sync::{Mutex, watch};

use super::facts::{Facts, Signal, Turn};
use super::limits::Limits;
use super::signals;
use super::view::View;
use crate::claude::status_file::{self, StatusFile};
use crate::claude::{self, Tail};
use crate::clock::{self, LONG_AGO, Ms};
use crate::files::{self, Stamp};
use crate::hosts::Place;
use crate::os::{self, Process};
use crate::requests::Open;
use crate::restore::Saved;
use crate::turns::LiveText;

/// How an agent is tied to a terminal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Seat {
    pub place: Place,
    /// The process group that has the terminal while this agent is in front.
    pub job: u32,
    /// False when a program such as an editor stands between the terminal and Claude, and would get our keys.
    pub direct: bool,
    /// Whether the terminal shows this agent, and not a shell that has taken over.
    pub in_front: bool,
}

pub struct Tracked {
    pub id: String,
    /// `None` for an agent that runs elsewhere and is known only by its screen.
    pub process: Option<Process>,
    /// The shim that was started, if Claude is its child.
    pub wrapper: Option<Process>,
    pub facts: Facts,
    pub seat: Option<Seat>,
    pub holder: Option<HolderInfo>,
    /// Started by another agent, and not through maalem.
    pub nested: bool,
    pub unattended: bool,
    pub claude_dir: PathBuf,
    /// The folder in which it started, which decides its project.
    pub start_dir: Option<PathBuf>,
    /// The start folder that the project was last worked out for, and that project.
    pub project: (Option<PathBuf>, Option<PathBuf>),
    pub cwd: Option<PathBuf>,
    pub session_id: Option<String>,
    pub permission_mode: Option<String>,
    pub transcript: Option<Tail>,
    /// When a prompt last reached Claude.
    pub prompted_at: Ms,
    pub live_text: LiveText,
    pub activity: Activity,
    pub limits: Limits,
    /// What is on disk for `maalem restore`.
    pub saved: Option<Saved>,
    pub last_screen: Option<Screen>,

    pub requests: Vec<Open>,
    /// Why no rule may answer a call again, by the call's id.
    pub judged: HashMap<String, String>,
    /// Has a clone while the rules are being asked about a hook's request.
    pub judging: Rc<()>,
    /// Whether a task is looking into a dialog that no hook told of.
    pub inquiring: bool,
    /// Prompts wait here for their turn.
    pub queue: Rc<Mutex<()>>,
    /// Has a clone while an interrupt is being tidied up after, which prompts wait for.
    pub interrupts: Rc<()>,
    /// When Ctrl-C last cleared a draft.
    pub cleared_at: Ms,
    /// Has a receiver for each task that waits on this agent.
    pub changed: watch::Sender<()>,
    /// Has a clone for each client that follows a turn.
    pub followers: Rc<()>,

    /// As last published.
    pub record: Option<Agent>,
    pub view: View,
    pub read_asked_at: Ms,
    /// Time alone can change the view until then.
    pub unsettled_until: Ms,
    status_file: Option<StatusFile>,
    status_stamp: Option<Stamp>,
    searched_at: Ms,
}

pub fn agent_id(process: &Process) -> String {
    files::short_id(format!("{} {}", process.pid, process.started))
}

/// As hooks and transcripts spell it.
fn mode_name(mode: PermissionMode) -> &'static str {
    match mode {
        PermissionMode::Manual => "default",
        PermissionMode::AcceptEdits => "acceptEdits",
        PermissionMode::Plan => "plan",
        PermissionMode::Auto => "auto",
        PermissionMode::Bypass => "bypassPermissions",
        PermissionMode::DontAsk => "dontAsk",
    }
}

impl Tracked {
    pub fn new(id: String, process: Option<Process>, claude_dir: &Path) -> Self {
        let facts = Facts::new(clock::now());
        let start_dir = process.as_ref().and_then(|process| os::cwd(process.pid));
        Self {
            id,
            process,
            wrapper: None,
            seat: None,
            holder: None,
            nested: false,
            unattended: false,
            claude_dir: claude_dir.into(),
            cwd: start_dir.clone(),
            start_dir,
            session_id: None,
            permission_mode: None,
            transcript: None,
            prompted_at: LONG_AGO,
            live_text: LiveText::default(),
            activity: Activity::default(),
            limits: Limits::default(),
            saved: None,
            project: (None, None),
            last_screen: None,
            requests: Vec::new(),
            judged: HashMap::new(),
            judging: Rc::default(),
            inquiring: false,
            queue: Rc::default(),
            interrupts: Rc::default(),
            cleared_at: clock::LONG_AGO,
            changed: watch::Sender::new(()),
            followers: Rc::default(),
            record: None,
            view: facts.view(facts.born, 0),
            read_asked_at: LONG_AGO,
            unsettled_until: LONG_AGO,
            status_file: None,
            status_stamp: None,
            searched_at: LONG_AGO,
            facts,
        }
    }

    pub fn apply(&mut self, at: Ms, signal: Signal) {
        /// Longer than any of the reducer's waits that the sidecar's tick would serve too coarsely.
        const UNSETTLED: Ms = 850;
        if let Signal::Turn(Turn::Working) = signal {
            self.prompted_at = self.prompted_at.max(at);
        }
        // No hook or row tells of a change of mode by key until later.
        if let Signal::Screen(Some(screen)) = &signal
            && let Some(mode) = screen.mode.filter(|_| at > self.facts.changed_at)
        {
            self.permission_mode = Some(mode_name(mode).into());
        }
        self.facts.apply(at, signal);
        self.unsettled_until = clock::now() + UNSETTLED;
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(|process| process.pid)
    }

    /// The name that rules can be scoped to.
    pub fn given_name(&self) -> Option<&str> {
        self.holder
            .as_ref()
            .and_then(|holder| holder.name.as_deref())
            .or(self.status_file.as_ref().and_then(|file| file.name.as_deref()))
    }

    /// False also when its version is unknown.
    pub fn is_at_least(&self, version: [u32; 3]) -> bool {
        self.status_file.as_ref().is_some_and(|file| file.version.is_at_least(version))
    }

    pub fn name(&self) -> String {
        let folder = self.start_dir.as_ref().and_then(|dir| dir.file_name()?.to_str());
        let pane = || format!("pane-{}", self.seat.map_or(0, |seat| seat.place.pane));
        self.given_name().or(folder).map_or_else(pane, one_line)
    }

    /// The folder that its session belongs to, which for a worktree is not the one that it started in.
    pub fn home_dir(&self) -> Option<PathBuf> {
        self.status_file.as_ref().and_then(|file| file.cwd.clone()).or(self.start_dir.clone())
    }

    /// The terminal, while it shows this agent.
    pub fn place(&self) -> Option<Place> {
        self.seat.filter(|seat| seat.in_front && self.facts.exited.is_none()).map(|seat| seat.place)
    }

    pub fn hear_hook(&mut self, call: &HookCall) {
        let (event, at) = (&call.event, clock::from_wall(call.at));
        self.unattended = call.unattended;
        self.limits.progress_at = at;
        if call.asked && self.limits.over_budget.is_some() {
            self.limits.stopped_call.clone_from(&event.tool_use_id);
        }
        self.start_dir = call.start_dir.clone().or(self.start_dir.take());
        if event.agent_id.is_none() {
            self.cwd = event.cwd.clone().or(self.cwd.take());
            self.permission_mode = event.permission_mode.clone().or(self.permission_mode.take());
            self.set_session(event.session_id.as_deref());
            if let Some(path) = &event.transcript_path
                && self.transcript.as_ref().is_none_or(|tail| tail.path != *path)
            {
                self.transcript = Some(Tail::recent(path.clone()));
            }
            self.live_text.hear(event, at);
        }
        if event.hook_event_name != HookName::MessageDisplay {
            signals::from_hook(event, call.denied).into_iter().for_each(|signal| self.apply(at, signal));
        }
    }

    fn set_session(&mut self, session_id: Option<&str>) {
        if session_id.is_some() && session_id != self.session_id.as_deref() {
            self.session_id = session_id.map(Into::into);
            self.transcript = None;
        }
    }

    /// Takes in whatever has changed in the status file and the transcript.
    pub fn read_files(&mut self) {
        self.read_status();
        self.read_transcript();
    }

    fn read_status(&mut self) {
        let Some(process) = self.process.as_ref().filter(|_| self.facts.exited.is_none()) else { return };
        let stamp = Stamp::of(&status_file::path(&self.claude_dir, process.pid));
        // Two writes of one size can fall within a tick of the file system's clock.
        if stamp == self.status_stamp && !stamp.is_some_and(|stamp| stamp.is_newer_than(100)) {
            return;
        }
        let file = StatusFile::read(&self.claude_dir, process);
        // Claude rewrites the file in place, so one that cannot be read may be whole in a moment.
        if file.is_none() && stamp.is_some_and(|stamp| stamp.is_newer_than(1000)) {
            return;
        }
        self.status_stamp = stamp;
        let change =
            |file: &Option<StatusFile>| file.as_ref().map(|file| (file.status(), file.status_updated_at));
        if change(&file) != change(&self.status_file) {
            let at =
                file.as_ref().and_then(|file| file.status_updated_at).or(stamp.map(|stamp| stamp.modified()));
            self.apply(
                at.map_or_else(clock::now, clock::from_wall),
                Signal::Status(file.as_ref().and_then(StatusFile::status)),
            );
        }
        if let Some(file) = &file {
            self.unattended |= claude::is_unattended(&file.entrypoint);
            if self.status_file.is_none() && !self.facts.hooked {
                self.start_dir = file.cwd.clone().or(self.start_dir.take());
            }
            if self.status_file.as_ref().is_none_or(|old| old.session_id != file.session_id) {
                self.set_session(file.session_id.as_deref());
            }
        }
        self.status_file = file;
    }

    fn read_transcript(&mut self) {
        let now = clock::now();
        // The search lists a folder, so an agent that has never been prompted is not searched for at every tick.
        if self.transcript.is_none()
            && (now < self.unsettled_until || self.searched_at < self.facts.changed_at + 5000)
            && let Some((session_id, dir)) = self.session_id.as_ref().zip(self.start_dir.as_ref())
        {
            self.searched_at = now;
            self.transcript = claude::transcript_path(&self.claude_dir, dir, session_id).map(Tail::recent);
        }
        let rows = self.transcript.as_mut().map(Tail::new_rows).unwrap_or_default();
        // Rows from before the clock was set back must not pass for newer than those behind them.
        let wall = clock::wall();
        let (mut next, mut times) = (wall, Vec::new());
        for row in rows.iter().rev() {
            let time = row.at.map(|at| at.as_millisecond()).map(|time| if time > wall { next } else { time });
            next = time.unwrap_or(next);
            times.push(time.map(clock::from_wall));
        }
        for (row, at) in rows.into_iter().zip(times.into_iter().rev()).filter(|(row, _)| !row.sidechain) {
            self.limits.progress_at = self.limits.progress_at.max(at.unwrap_or(now));
            if !self.facts.hooked {
                self.cwd = row.cwd.or(self.cwd.take());
            }
            for event in row.events {
                if matches!(&event, Event::ToolResult { id, is_error: false, .. } if Some(id) == self.limits.stopped_call.as_ref())
                {
                    self.limits.go_on();
                }
                match event {
                    Event::PermissionMode { mode } if !self.facts.hooked => self.permission_mode = Some(mode),
                    Event::Command { .. } => self.prompted_at = self.prompted_at.max(at.unwrap_or(now)),
                    // Undated, a late row could undo what a hook has said since.
                    _ if at.is_none() && self.facts.hooked => {}
                    _ => {
                        let signals = signals::from_transcript(event, self.facts.background);
                        signals.into_iter().for_each(|signal| self.apply(at.unwrap_or(now), signal));
                    }
                }
            }
        }
    }

    /// Whether `ls` shows it. A `claude -p` that an agent runs is one of that agent's tool calls, and a process
    /// that only bears the name may be `claude --version`.
    pub fn is_listed(&self) -> bool {
        let on_screen = self
            .facts
            .screen
            .as_ref()
            .is_some_and(|screen| screen.value.state != maalem_screen::State::NotClaude);
        let known = self.record.is_some()
            || self.holder.is_some()
            || self.facts.hooked
            || self.status_file.is_some()
            || on_screen;
        known && !(self.nested && self.unattended)
    }

    /// The process id of its holder, if it has one.
    pub fn holder_pid(&self) -> Option<u32> {
        self.holder.as_ref().and(self.wrapper.as_ref().or(self.process.as_ref())).map(|first| first.parent)
    }

    pub fn describe(&self, zellij_session: Option<String>) -> Agent {
        let view = self.view.clone();
        let since = match &self.record {
            Some(record) if record.state == view.state => record.since,
            Some(_) => clock::timestamp(clock::now()),
            None => clock::timestamp(self.facts.status.as_ref().map_or(self.facts.born, |status| status.at)),
        };
        let running = self
            .facts
            .calls
            .iter()
            .find(|call| call.value.subagent.is_none())
            .map(|call| call.value.tool.clone());
        let owner_answers = self.holder.as_ref().is_some_and(|holder| holder.owner_pid.is_some())
            && Rc::strong_count(&self.followers) > 1;
        let background = self.facts.background;
        Agent {
            id: self.id.clone(),
            name: self
                .record
                .as_ref()
                .filter(|_| self.status_file.is_none())
                .map_or_else(|| self.name(), |record| record.name.clone()),
            state: view.state,
            since,
            cwd: self.cwd.clone(),
            pid: self.pid(),
            session_id: self.session_id.clone(),
            pane: self.seat.filter(|_| self.holder.is_none()).map(|seat| seat.place.pane),
            zellij_session,
            headless: self.holder.is_some(),
            host: maalem_protocol::LOCAL.into(),
            background: if view.state == State::Exited { 0 } else { background.agents + background.shells },
            needs_user: view.needs_user && !owner_answers,
            retrying: view.retrying,
            finished: view.finished,
            error: view.error,
            tool: match view.state {
                State::Confirming => self.requests.first().and_then(|open| open.request.tool.clone()),
                State::ToolRunning => running,
                _ => None,
            },
            permission_mode: self.permission_mode.clone(),
            disagrees: view.disagrees,
            stalled: self.limits.stalled,
            limit: self.limits.usage_limit.clone(),
            project: self.project.1.clone(),
            activity: self.activity.clone(),
        }
    }
}
