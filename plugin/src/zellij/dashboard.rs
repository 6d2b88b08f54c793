//! Feeds Zellij's events to the dashboard or the sidebar, and does what they ask.

use std::collections::BTreeMap;

use maalem_plugin::dashboard::{Dashboard, Effect, Key};
use maalem_plugin::note::{FEED, Note};
use maalem_plugin::watcher::Ms;
use maalem_protocol::desk::Want;
use maalem_protocol::{Order, Spot};
use zellij_tile::prelude::*;

use super::{Clock, go, note_in, send, tell, theme, wall_clock};

/// The names of the messages that open a dashboard and that close it.
const OPEN: &str = "maalem-open";
const DISMISS: &str = "maalem-dismiss";
/// The least time between two requests for the rows, each of which brings them all.
const ASK_SPACING: Ms = 400;

/// Opens the dashboard over the tab of this instance's client.
pub fn open() {
    let size = |percent: &str| Some(percent.to_owned());
    let tab = get_focused_pane_info().ok().and_then(|(tab, _)| get_tab_info(tab));
    let had_floating = tab.is_some_and(|tab| tab.are_floating_panes_visible);
    // With a configuration of its own, the message starts a new instance and reaches none in another tab.
    let configuration = [("role".into(), "dashboard".into()), ("opened".into(), wall_clock().to_string())];
    let mut message = MessageToPlugin::new(OPEN)
        .with_plugin_url("zellij:OWN_URL")
        .with_plugin_config(configuration.into())
        .with_payload(had_floating.to_string())
        .new_plugin_instance_should_float(true)
        .new_plugin_instance_should_be_focused()
        .new_plugin_instance_should_have_pane_title("maalem");
    message.floating_pane_coordinates =
        FloatingPaneCoordinates::new(size("0%"), size("0%"), size("100%"), size("100%"), None, None);
    pipe_message_to_plugin(message);
}

/// Has a dashboard close, and take its client on to an agent.
pub fn dismiss(dashboard: u32, client: u16, then: Option<Spot>) {
    send(Some(dashboard), DISMISS, serde_json::to_string(&(client, then)).unwrap_or_default());
}

pub struct DashboardPane {
    dashboard: Dashboard,
    ids: PluginIds,
    colors: Styling,
    clock: Clock,
    watcher: Option<u32>,
    asked_at: Option<Ms>,
    in_view: bool,
    /// The second that was last drawn.
    second: i64,
    /// Opening brought the tab's other floating panes into view, so closing hides them again.
    hides_floating: bool,
    pointer_line: usize,
}

impl DashboardPane {
    pub fn load(sidebar: bool) -> Self {
        use EventType::*;
        subscribe(&[ModeUpdate, InitialKeybinds, Key, PastedText, Mouse, Timer, Visible]);
        let ids = get_plugin_ids();
        Self {
            dashboard: Dashboard::new(
                sidebar,
                u64::from(ids.plugin_id) << 32 | u64::from(ids.client_id) << 16,
            ),
            ids,
            colors: Styling::default(),
            clock: Clock::new(),
            watcher: None,
            asked_at: None,
            in_view: true,
            second: 0,
            hides_floating: false,
            pointer_line: 0,
        }
    }

    pub fn update(&mut self, event: Event) -> bool {
        let now = self.clock.now();
        let mut changed = true;
        match event {
            Event::PermissionRequestResult(_) if self.dashboard.sidebar => set_selectable(false),
            Event::PermissionRequestResult(_) => tell(None, &Note::Hello),
            Event::ModeUpdate(mode) => {
                changed = std::mem::replace(&mut self.colors, mode.style.colors) != self.colors
            }
            Event::Key(key) => key_of(&key).into_iter().for_each(|key| self.dashboard.press(key, now)),
            Event::PastedText(text) => self.dashboard.paste(&text),
            Event::Mouse(Mouse::LeftClick(line, column)) => self.dashboard.click(line as usize, column, now),
            Event::Mouse(Mouse::ScrollUp(by)) => self.dashboard.wheel(-(by as isize), self.pointer_line),
            Event::Mouse(Mouse::ScrollDown(by)) => self.dashboard.wheel(by as isize, self.pointer_line),
            Event::Mouse(Mouse::Hover(line, _)) => {
                (self.pointer_line, changed) = (line.max(0) as usize, false)
            }
            // One that was left behind would be fed for nobody, and the next would open beside it.
            Event::Visible(false)
                if !self.dashboard.sidebar && self.dashboard.has_rows() && self.is_floating() =>
            {
                self.hides_floating = false;
                self.dashboard.leave(None);
            }
            Event::Visible(in_view) => self.in_view = in_view,
            Event::Timer(_) => changed = self.in_view && wall_clock() / 1000 != self.second,
            _ => changed = false,
        }
        self.finish();
        changed
    }

    fn is_floating(&self) -> bool {
        get_pane_info(PaneId::Plugin(self.ids.plugin_id)).is_some_and(|pane| pane.is_floating)
    }

    pub fn pipe(&mut self, message: &PipeMessage) -> bool {
        let PipeSource::Plugin(sender) = message.source else { return false };
        let (payload, mut changed) = (message.payload.as_deref().unwrap_or_default(), false);
        match &*message.name {
            FEED if self.watcher == Some(sender) => {
                if let Ok(Order::Desk(feed)) = serde_json::from_str(payload) {
                    self.dashboard.feed(feed);
                    changed = true;
                }
            }
            OPEN => self.hides_floating = payload == "false",
            DISMISS => {
                if let Ok((client, then)) = serde_json::from_str::<(u16, Option<Spot>)>(payload)
                    && client == self.ids.client_id
                {
                    self.dashboard.leave(then.map(Effect::Go));
                }
            }
            _ => {
                let Some((_, Note::Show(view))) = note_in(message) else { return false };
                let old = std::mem::replace(&mut self.dashboard.view, view);
                changed = (old.notice, old.ascii)
                    != (self.dashboard.view.notice.clone(), self.dashboard.view.ascii);
                self.watcher = Some(sender);
            }
        }
        self.finish();
        changed
    }

    fn finish(&mut self) {
        let now = self.clock.now();
        let is_listed = self.dashboard.view.desks.contains(&self.ids.plugin_id);
        if is_listed && self.dashboard.has_rows() {
            self.asked_at = None;
        } else if self.watcher.is_some() && self.in_view {
            // Rows that are on their way are worth a longer wait.
            let spacing = if is_listed { ASK_SPACING * 5 } else { ASK_SPACING };
            if self.asked_at.is_none_or(|at| at + spacing <= now) {
                self.asked_at = Some(now);
                self.dashboard.effects.push(Effect::Want(Want::Rows(true)));
            }
            self.clock.wake_at(now + ASK_SPACING);
        }
        // The watcher takes no act from a dashboard that it does not know yet.
        let is_known = self.dashboard.has_rows();
        let is_due = |effect: &mut Effect| is_known || !matches!(effect, Effect::Want(Want::Act(..)));
        let effects: Vec<_> = self.dashboard.effects.extract_if(.., is_due).collect();
        // Before going anywhere, since hiding would also hide an agent's floating pane.
        if effects.contains(&Effect::Close) && self.hides_floating {
            let _ = hide_floating_panes(None);
        }
        for effect in effects {
            match effect {
                Effect::Want(want) => self
                    .watcher
                    .into_iter()
                    .for_each(|watcher| tell(Some(watcher), &Note::Want(want.clone()))),
                Effect::Go(spot) => go(&spot),
                Effect::Open { name, mut argv, cwd } => {
                    let command = CommandToRun { path: argv.remove(0).into(), args: argv, cwd };
                    if let (Some(tab), _) = open_command_pane_in_new_tab(command, BTreeMap::new()) {
                        rename_tab_with_id(tab as u64, name);
                    }
                }
                Effect::Close => close_self(),
            }
        }
        if self.in_view && self.dashboard.has_rows() {
            self.clock.wake_at(now + 1000 - wall_clock() as Ms % 1000);
        }
    }

    pub fn render(&mut self, rows: usize, columns: usize) {
        self.second = wall_clock() / 1000;
        theme::print(self.dashboard.draw(rows, columns, self.clock.now(), self.second), &self.colors);
    }
}

fn key_of(key: &KeyWithModifier) -> Option<Key> {
    let has = |modifier| key.key_modifiers.contains(&modifier);
    Some(match key.bare_key {
        BareKey::Char('c') if has(KeyModifier::Ctrl) => Key::Escape,
        BareKey::Char('u') if has(KeyModifier::Ctrl) => Key::DeleteLine,
        BareKey::Char('w') if has(KeyModifier::Ctrl) => Key::DeleteWord,
        _ if has(KeyModifier::Ctrl) || has(KeyModifier::Alt) || has(KeyModifier::Super) => return None,
        BareKey::Char(character) if has(KeyModifier::Shift) => Key::Char(character.to_ascii_uppercase()),
        BareKey::Char(character) => Key::Char(character),
        BareKey::Up => Key::Up,
        BareKey::Down | BareKey::Tab => Key::Down,
        BareKey::PageUp => Key::PageUp,
        BareKey::PageDown => Key::PageDown,
        BareKey::Home => Key::Home,
        BareKey::End => Key::End,
        BareKey::Enter => Key::Enter,
        BareKey::Esc => Key::Escape,
        BareKey::Backspace => Key::Backspace,
        _ => return None,
    })
}
