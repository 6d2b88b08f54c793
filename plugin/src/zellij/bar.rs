//! Paints the bar, handles the mouse, and sees to it that the session has a watcher.

use maalem_plugin::bar::{Bar, Tab, Target};
use maalem_plugin::line::Line;
use maalem_plugin::note::{Note, View};
use maalem_plugin::watcher::{BEAT, Ms};
use maalem_protocol::text::age;
use zellij_tile::prelude::*;

use super::{Clock, go, note_in, tell, theme, wall_clock};

/// How long a watcher has to answer before the bar loads one. A second watcher closes itself, but loading it
/// slows a Zellij that is already slow, so only the bar of a new session is in a hurry.
const HELLO_WAIT: Ms = 2000;
const FIRST_HELLO_WAIT: Ms = 50;
/// A watcher that is silent for this long has crashed.
const SILENCE: Ms = BEAT * 5 / 2;

pub struct BarPane {
    bar: Bar,
    colors: Styling,
    drawn: Line<Target>,
    /// The oldest request's wait, as drawn.
    wait: Option<String>,
    clock: Clock,
    /// When the watcher is next expected, while the bar is in view.
    expected: Option<Ms>,
    greeted: bool,
    heard: bool,
}

impl BarPane {
    pub fn load() -> Self {
        use EventType::*;
        subscribe(&[TabUpdate, ModeUpdate, InitialKeybinds, Mouse, Timer, Visible]);
        Self {
            bar: Bar::default(),
            colors: Styling::default(),
            drawn: Line::default(),
            wait: None,
            clock: Clock::new(),
            expected: None,
            greeted: false,
            heard: false,
        }
    }

    pub fn update(&mut self, event: Event) -> bool {
        let mut changed = false;
        match event {
            // Until the grant the bar must be selectable, or the user could not answer the prompt.
            Event::PermissionRequestResult(_) => set_selectable(false),
            Event::ModeUpdate(mode) => {
                let old = (self.bar.clone(), self.colors);
                self.bar.mode =
                    (Some(mode.mode) != mode.base_mode).then(|| format!("{:?}", mode.mode).to_uppercase());
                self.bar.session =
                    mode.session_name.filter(|_| !mode.style.hide_session_name).unwrap_or_default();
                // Zellij sets this when the font has no arrows.
                (self.bar.arrows, self.colors) = (!mode.capabilities.arrow_fonts, mode.style.colors);
                changed = (&old.0, old.1) != (&self.bar, self.colors);
            }
            // Only a bar in view gets this.
            Event::TabUpdate(tabs) => {
                let arrangement = tabs.iter().find(|tab| tab.active).and_then(arrangement_of);
                let tabs: Vec<_> = tabs.into_iter().map(tab_of).collect();
                changed = (&tabs, &arrangement) != (&self.bar.tabs, &self.bar.arrangement);
                (self.bar.tabs, self.bar.arrangement) = (tabs, arrangement);
                self.expected.get_or_insert(self.clock.now() + if self.heard { SILENCE } else { 0 });
            }
            Event::Visible(false) => self.expected = None,
            Event::Mouse(mouse) => self.point(mouse),
            _ => {}
        }
        self.mind_watcher() | self.mind_wait() | changed
    }

    fn wait_now(&self) -> Option<String> {
        self.bar.view.oldest.as_ref().map(|oldest| age(wall_clock() / 1000 - oldest.since))
    }

    /// Returns whether the oldest request's wait has moved on.
    fn mind_wait(&mut self) -> bool {
        let wait = self.wait_now().filter(|_| self.expected.is_some());
        if wait.is_some() {
            self.clock.wake_at(self.clock.now() + 1000 - wall_clock() as Ms % 1000);
        }
        wait.is_some() && wait != self.wait
    }

    pub fn pipe(&mut self, message: &PipeMessage) -> bool {
        let Some((_, Note::Show(view))) = note_in(message) else { return false };
        (self.heard, self.greeted) = (true, false);
        self.expected = self.expected.map(|_| self.clock.now() + SILENCE);
        (std::mem::replace(&mut self.bar.view, view) != self.bar.view) | self.mind_wait()
    }

    /// Asks after a silent watcher, then loads a new one. Returns whether the bar changed.
    fn mind_watcher(&mut self) -> bool {
        let (Some(mut expected), now) = (self.expected, self.clock.now()) else { return false };
        let lost = expected <= now && self.greeted;
        if lost {
            load_new_plugin("zellij:OWN_URL", [("role".into(), "watcher".into())].into(), true, false);
            self.bar.view =
                View { notice: self.heard.then(|| "watcher restarting".into()), ..View::default() };
            (self.greeted, expected) = (false, now + SILENCE);
        } else if expected <= now {
            tell(None, &Note::Hello);
            let is_first = !self.heard && self.bar.active() == 0 && get_plugin_ids().client_id == 1;
            (self.greeted, expected) = (true, now + if is_first { FIRST_HELLO_WAIT } else { HELLO_WAIT });
        }
        self.expected = Some(expected);
        self.clock.wake_at(expected);
        lost
    }

    fn point(&self, mouse: Mouse) {
        let active = self.bar.active();
        let target = match mouse {
            Mouse::LeftClick(_, column) => self.drawn.target_at(column),
            Mouse::ScrollUp(_) => (active + 1 < self.bar.tabs.len()).then_some(Target::Tab(active + 1)),
            Mouse::ScrollDown(_) => active.checked_sub(1).map(Target::Tab),
            _ => None,
        };
        match target {
            Some(Target::Tab(position)) => switch_tab_to(position as u32 + 1),
            Some(Target::Agent(spot)) => go(&spot),
            Some(Target::NextLayout) => next_swap_layout(),
            Some(Target::NewTab) => {
                new_tab::<&str>(None, None);
            }
            None => {}
        }
    }

    pub fn render(&mut self, columns: usize) {
        (self.drawn, self.wait) = (self.bar.layout(columns, wall_clock() / 1000), self.wait_now());
        theme::print(std::slice::from_ref(&self.drawn), &self.colors);
    }
}

fn tab_of(tab: TabInfo) -> Tab {
    Tab {
        id: tab.tab_id,
        name: tab.name,
        active: tab.active,
        flag: tab.is_fullscreen_active.then_some("FULLSCREEN").or(tab.is_sync_panes_active.then_some("SYNC")),
        bell: tab.has_bell_notification,
        clients: tab.other_focused_clients,
    }
}

fn arrangement_of(tab: &TabInfo) -> Option<String> {
    let name = tab.active_swap_layout_name.as_ref().filter(|_| tab.selectable_tiled_panes_count > 1)?;
    (!tab.is_swap_layout_dirty && !tab.are_floating_panes_visible).then(|| name.to_uppercase())
}
