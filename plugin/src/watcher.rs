//! The watcher reads panes and types into them for the sidecar, feeds the bars and dashboards, and keeps the
//! badges in names.
//!
//! Zellij runs one instance for every client. Each starts a bridge, and the one whose bridge wins the session's
//! lock holds the lease; the others only serve their own client's keys.

use std::collections::{BTreeMap, HashMap};

use maalem_protocol::desk::Want;
use maalem_protocol::{Badge, Board, Keys, Order, Pane, PaneId, Report, Screen, Spot, Ui};
use maalem_screen::{Parser, State, Summary};

use crate::names::{self, Named, Namer, Names};
use crate::note::{Note, View};

/// Milliseconds on a clock that never goes back.
pub type Ms = u64;

/// How often the bridge and the bars hear that the watcher is alive.
pub const BEAT: Ms = 2000;
/// The pause between two steps of unasked work, such as reads while the sidecar is down, which cost 6 ms each.
const STEP: Ms = 100;
/// No pane is read more often than this while the sidecar is down.
const SWEEP_ROUND: Ms = 700;
/// Zellij reports every piped message as input too, just before it. This is long enough to see both.
const INPUT_DELAY: Ms = 40;

/// The calls into Zellij that the watcher needs.
pub trait Zellij: Namer {
    /// The plugin id, which all instances of the watcher share.
    fn id(&self) -> u32;
    fn screen(&mut self, pane: PaneId) -> Option<Screen>;
    fn pid(&mut self, pane: PaneId) -> Option<u32>;
    fn focused_pane(&mut self) -> Option<PaneId>;
    fn scroll_to_end(&mut self, pane: PaneId);
    fn write(&mut self, pane: PaneId, keys: &str);
    /// Binds the keys for this instance's client, in place of `old`.
    fn bind(&mut self, keys: &Keys, old: Option<&Keys>);
    fn start_bridge(&mut self, session: &str);
    fn report(&mut self, report: &Report);
    fn tell_bar(&mut self, bar: u32, note: &Note);
    fn tell_watchers(&mut self, note: &Note);
    /// Milliseconds since the epoch.
    fn wall_clock(&self) -> i64;
}

/// The parts of a session's state that the watcher uses.
#[derive(Debug, Default, PartialEq)]
pub struct Layout {
    pub session: String,
    /// The tab of each pane whose program is running.
    pub panes: BTreeMap<PaneId, usize>,
    /// The bars and dashboards that some client is looking at. The others are told nothing.
    pub bars: Vec<u32>,
    /// The tabs that have no name, and go by the title of their only pane.
    pub titled: Vec<usize>,
    pub clients: usize,
    pub focus: Vec<PaneId>,
}

#[derive(Default, PartialEq, Clone, Copy)]
enum Lease {
    /// No bridge is running; one starts at the next beat.
    #[default]
    None,
    Asked,
    /// Our bridge waits for another instance's to end.
    Standby,
    Held {
        linked: bool,
    },
}

#[derive(Default)]
pub struct Watcher {
    lease: Lease,
    /// Built on first use, since most instances never read a pane.
    parser: Option<Parser>,
    layout: Layout,
    pids: HashMap<PaneId, u32>,
    board: Board,
    /// `None` until the sidecar has said.
    ui: Option<Ui>,
    names: Names,
    desks: Vec<u32>,
    shown: Option<View>,
    /// Why the bridge cannot run, if it cannot.
    trouble: Option<String>,
    /// Badges from screens alone, and when each pane was read, while the sidecar is down.
    swept: BTreeMap<PaneId, (Ms, Option<Badge>)>,
    inputs: u32,
    input_due: Option<Ms>,
    beat_due: Ms,
    step_due: Ms,
}

impl Watcher {
    pub fn set_layout(
        &mut self,
        zellij: &mut impl Zellij,
        layout: Layout,
        names: BTreeMap<Named, String>,
        now: Ms,
    ) {
        let changed =
            layout.session != self.layout.session || !layout.panes.keys().eq(self.layout.panes.keys());
        let old = std::mem::replace(&mut self.layout, layout);
        self.names.see(names, now);
        self.pids.retain(|pane, _| self.layout.panes.contains_key(pane));
        self.swept.retain(|pane, _| self.layout.panes.contains_key(pane));
        if changed {
            self.report_panes(zellij);
        }
        if (old.clients, &old.focus) != (self.layout.clients, &self.layout.focus) {
            self.report_focus(zellij);
        }
        if self.layout.clients > old.clients {
            self.welcome(zellij);
        }
        let had_desks = !self.desks.is_empty();
        self.desks.retain(|desk| self.layout.bars.contains(desk));
        if had_desks && self.desks.is_empty() {
            zellij.report(&Report::Desk(Want::Rows(false)));
        }
        // A bar may be new without the list showing it, since each client has an instance of its own.
        self.shown = None;
        self.show(zellij);
    }

    /// An instance that waits for the lease has no use for the session's state.
    pub fn is_standby(&self) -> bool {
        self.lease == Lease::Standby
    }

    pub fn desks(&self) -> &[u32] {
        &self.desks
    }

    /// Where the jump key leads from `here`: round the agents that need the user.
    pub fn next_spot(&self, here: Option<Spot>) -> Option<Spot> {
        let mut queue: Vec<_> = match self.swept.is_empty() {
            true => self.board.queue.clone(),
            false => {
                self.badges().filter(|(_, badge)| badge.calls()).map(|(pane, _)| Spot::Here(pane)).collect()
            }
        };
        // One visit to the dashboard serves all that have no pane.
        let mut visits = 0;
        queue.retain(|spot| {
            visits += usize::from(*spot == Spot::Dashboard);
            *spot != Spot::Dashboard || visits == 1
        });
        let after = queue.iter().position(|spot| Some(spot) == here.as_ref()).map_or(0, |at| at + 1);
        queue.get(after).or(queue.first()).filter(|spot| Some(*spot) != here.as_ref()).cloned()
    }

    /// Zellij forgets our keys when its config file changes, and gives a client that attaches none.
    pub fn rebind(&self, zellij: &mut impl Zellij) {
        self.ui.iter().for_each(|ui| zellij.bind(&ui.keys, None));
    }

    fn welcome(&self, zellij: &mut impl Zellij) {
        if let Some(ui) = self.ui.clone().filter(|_| self.feeds_bars()) {
            zellij.tell_watchers(&Note::Welcome((ui, self.board.clone()).into()));
        }
    }

    /// An order meant for the instance with the lease. Every client's keys need these two.
    pub fn overhear(&mut self, zellij: &mut impl Zellij, order: Order) {
        match order {
            Order::Board(board) => self.board = board,
            Order::Ui(ui) => {
                let old = self.ui.replace(ui.clone()).map(|old| old.keys);
                if old.as_ref() != Some(&ui.keys) {
                    zellij.bind(&ui.keys, old.as_ref());
                }
            }
            _ => {}
        }
    }

    /// The bridge has opened its pipe to this instance.
    pub fn lease_granted(&mut self) {
        self.lease = Lease::Held { linked: true };
        self.trouble = None;
    }

    pub fn bridge_ended(&mut self, zellij: &mut impl Zellij, trouble: Option<String>, now: Ms) {
        if matches!(self.lease, Lease::Held { .. }) {
            self.beat_due = now + STEP;
        }
        // While another instance has the lease, nothing is wrong that the user could see.
        self.trouble = trouble.filter(|_| self.lease != Lease::Standby);
        self.lease = Lease::None;
        self.show(zellij);
    }

    pub fn input_received(&mut self, now: Ms) {
        self.inputs += 1;
        self.input_due.get_or_insert(now + INPUT_DELAY);
    }

    /// Any line from a bridge, even one for another instance.
    pub fn piped(&mut self) {
        if self.lease == Lease::Asked {
            (self.lease, self.trouble) = (Lease::Standby, None);
            self.swept.clear();
        }
        self.inputs = self.inputs.saturating_sub(1);
        self.input_due.take_if(|_| self.inputs == 0);
    }

    pub fn obey(&mut self, zellij: &mut impl Zellij, order: Order) {
        match order {
            Order::Link(linked) => {
                self.lease = Lease::Held { linked };
                self.swept.clear();
                self.desks.clear();
                self.report_panes(zellij);
                self.report_focus(zellij);
                zellij.report(&Report::Beat);
            }
            Order::Board(_) | Order::Ui(_) => self.overhear(zellij, order),
            Order::Patterns(patterns) => self.parser = Parser::with_patterns(&patterns).ok(),
            Order::Read(panes) => panes.into_iter().for_each(|pane| drop(self.read_and_report(zellij, pane))),
            Order::Ping => zellij.report(&Report::Pong),
            Order::Thaw(pane) => zellij.scroll_to_end(pane),
            Order::Capture { ticket, pane } => {
                let screen = zellij.screen(pane);
                zellij.report(&Report::Screen { ticket: Some(ticket), screen });
            }
            Order::Type { ticket, pane, guard, keys, expires } => {
                zellij.scroll_to_end(pane);
                let done = self.read_and_report(zellij, pane).is_some_and(|screen| guard.holds(&screen))
                    && zellij.wall_clock() <= expires;
                if done {
                    zellij.write(pane, &keys);
                }
                zellij.report(&Report::Typed { ticket, done });
            }
            Order::Desk(_) | Order::Mirror(_) | Order::Input(_) | Order::Resize { .. } | Order::Kill => {}
        }
        self.show(zellij);
    }

    pub fn hear(&mut self, zellij: &mut impl Zellij, sender: u32, note: Note) {
        match note {
            Note::Hello if sender == zellij.id() => self.welcome(zellij),
            Note::Hello if self.feeds_bars() || self.lease == Lease::Asked => {
                zellij.tell_bar(sender, &Note::Show(self.view()))
            }
            Note::Welcome(state) => {
                let (ui, board) = *state;
                (self.ui, self.board) = (Some(ui), board);
                self.rebind(zellij);
            }
            // Only our own panes may act for the user.
            Note::Want(want) if self.is_linked() && self.layout.bars.contains(&sender) => {
                if want == Want::Rows(true) && !self.desks.contains(&sender) {
                    self.desks.push(sender);
                    self.show(zellij);
                }
                zellij.report(&Report::Desk(want));
            }
            Note::Input(pane) if self.is_linked() => zellij.report(&Report::Input(pane)),
            _ => {}
        }
    }

    /// Does what is due, and returns when to be called next. Zellij can double a timer, so early calls are fine.
    pub fn tick(&mut self, zellij: &mut impl Zellij, now: Ms) -> Ms {
        if self.input_due.take_if(|due| *due <= now).is_some() {
            self.inputs = 0;
            if let Some(pane) = zellij.focused_pane() {
                zellij.tell_watchers(&Note::Input(pane));
            }
        }
        if self.beat_due <= now && !self.layout.session.is_empty() {
            self.beat_due = now + BEAT;
            self.beat(zellij);
        }
        // A busy Zellij gives up on the question of a pane's process after 100 ms, so it is asked again.
        let unfinished =
            if self.is_linked() { self.pids.len() < self.layout.panes.len() } else { self.feeds_bars() };
        if unfinished && self.step_due <= now {
            self.step_due = now + STEP;
            if self.is_linked() { self.report_panes(zellij) } else { self.sweep(zellij, now) }
        }
        let beat_due = if self.beat_due > now { self.beat_due } else { now + BEAT };
        let names_due = self.mind_names(zellij, now);
        [self.input_due, unfinished.then_some(self.step_due), names_due]
            .into_iter()
            .flatten()
            .fold(beat_due, Ms::min)
    }

    fn mind_names(&mut self, zellij: &mut impl Zellij, now: Ms) -> Option<Ms> {
        let ui = self.ui.as_ref().filter(|_| self.feeds_bars())?;
        let mut wanted = BTreeMap::new();
        for (pane, badge) in self.badges().filter(|(_, badge)| *badge <= Badge::Working) {
            let Some(tab) = self.layout.panes.get(&pane) else { continue };
            // A badge hides the title that Claude sets, so a pane has one only while it needs the user.
            if ui.pane_badges && badge.calls() {
                wanted.insert(Named::Pane(pane), badge);
            }
            if ui.tab_badges {
                let named =
                    if self.layout.titled.contains(tab) { Named::Pane(pane) } else { Named::Tab(*tab) };
                let most_urgent = wanted.entry(named).or_insert(badge);
                *most_urgent = badge.min(*most_urgent);
            }
        }
        self.names.want(wanted, ui.ascii, now);
        self.names.tick(zellij, now)
    }

    fn report_focus(&self, zellij: &mut impl Zellij) {
        zellij.report(&Report::Focus { clients: self.layout.clients, panes: self.layout.focus.clone() });
    }

    fn beat(&mut self, zellij: &mut impl Zellij) {
        match self.lease {
            Lease::None => {
                self.lease = Lease::Asked;
                zellij.start_bridge(&self.layout.session);
            }
            Lease::Asked | Lease::Standby => {}
            Lease::Held { .. } => zellij.report(&Report::Beat),
        }
        self.shown = None;
        self.show(zellij);
    }

    fn is_linked(&self) -> bool {
        self.lease == Lease::Held { linked: true }
    }

    fn feeds_bars(&self) -> bool {
        matches!(self.lease, Lease::Held { .. }) || self.trouble.is_some()
    }

    fn report_panes(&mut self, zellij: &mut impl Zellij) {
        if !self.is_linked() {
            return;
        }
        let mut panes = Vec::new();
        for &id in self.layout.panes.keys() {
            if let Some(pid) = self.pids.get(&id).copied().or_else(|| zellij.pid(id)) {
                self.pids.insert(id, pid);
                panes.push(Pane { id, pid });
            }
        }
        zellij.report(&Report::Panes { session: self.layout.session.clone(), panes });
    }

    fn read(&mut self, zellij: &mut impl Zellij, pane: PaneId) -> Option<Summary> {
        // A pane whose program has exited keeps its last screen, and Enter there would run the program again.
        self.layout.panes.get(&pane)?;
        let screen = zellij.screen(pane)?;
        // A badge has frozen the title that it stands before.
        let title = screen.title.as_deref().filter(|title| names::bare(title) == *title);
        Some(self.parser.get_or_insert_default().parse(&screen.text, title).summary())
    }

    fn read_and_report(&mut self, zellij: &mut impl Zellij, pane: PaneId) -> Option<Summary> {
        let summary = self.read(zellij, pane)?;
        zellij.report(&Report::Reading { pane, summary: Box::new(summary.clone()) });
        Some(summary)
    }

    fn sweep(&mut self, zellij: &mut impl Zellij, now: Ms) {
        let read_at = |pane: &PaneId| self.swept.get(pane).map(|(at, _)| *at);
        let stalest = self.layout.panes.keys().copied().min_by_key(read_at);
        if let Some(pane) = stalest.filter(|pane| read_at(pane).is_none_or(|at| at + SWEEP_ROUND <= now)) {
            let badge = self.read(zellij, pane).and_then(|screen| badge_of(&screen));
            self.swept.insert(pane, (now, badge));
            self.show(zellij);
        }
    }

    fn goes_by_screens(&self) -> bool {
        self.feeds_bars() && !self.is_linked()
    }

    fn badges(&self) -> impl Iterator<Item = (PaneId, Badge)> {
        let (told, swept) =
            if self.goes_by_screens() { (&[][..], Some(&self.swept)) } else { (&self.board.panes[..], None) };
        let swept = swept.into_iter().flatten().filter_map(|(pane, (_, badge))| Some((*pane, (*badge)?)));
        told.iter().copied().chain(swept)
    }

    fn view(&self) -> View {
        let in_tab = |(pane, badge): (PaneId, Badge)| Some((*self.layout.panes.get(&pane)?, badge));
        let mut view = View { badges: self.badges().filter_map(in_tab).collect(), ..View::default() };
        if let Some(Ui { ascii, keys, .. }) = &self.ui {
            (view.ascii, view.keys) = (*ascii, [keys.dashboard.0.clone(), keys.next.0.clone()]);
        }
        if self.goes_by_screens() {
            let why = self.trouble.as_ref().filter(|trouble| !trouble.is_empty());
            let why = why.map(|trouble| format!(": {trouble}")).unwrap_or_default();
            view.counts = Board::count(view.badges.iter().map(|(_, badge)| *badge));
            return View { notice: Some(format!("sidecar down{why}")), ..view };
        }
        let Board { counts, notice, oldest, .. } = &self.board;
        View {
            counts: counts.clone(),
            notice: notice.clone(),
            oldest: oldest.clone(),
            desks: self.desks.clone(),
            ..view
        }
    }

    fn show(&mut self, zellij: &mut impl Zellij) {
        let view = self.view();
        if self.feeds_bars() && self.shown.as_ref() != Some(&view) {
            let note = Note::Show(view.clone());
            self.layout.bars.iter().for_each(|bar| zellij.tell_bar(*bar, &note));
            self.shown = Some(view);
        }
    }
}

fn badge_of(screen: &Summary) -> Option<Badge> {
    Some(match screen.state {
        State::NotClaude => return None,
        State::Confirming if screen.dialog.as_ref().is_some_and(|dialog| dialog.user_opened) => Badge::Menu,
        State::Confirming => Badge::Waiting,
        _ if !screen.sure => Badge::Unknown,
        State::Error if screen.limit.is_some() => Badge::Limited,
        State::Error if screen.retrying => Badge::Retrying,
        State::Error => Badge::Failed,
        State::Thinking | State::ToolRunning => Badge::Working,
        State::Starting => Badge::Starting,
        State::Idle => Badge::Idle,
    })
}
