//! Feeds Zellij's events to the watcher, and makes its calls.

use std::collections::BTreeMap;

use maalem_plugin::names::{Named, Namer};
use maalem_plugin::note::{FEED, Note};
use maalem_plugin::watcher::{Layout, Ms, Watcher, Zellij};
use maalem_protocol::{Keys, Report, Screen, Spot};
use zellij_tile::prelude::*;

use super::exports::RawEvent;
use super::{Clock, go, note_in, send, tell, wall_clock};

/// The names of the messages that our keys send.
const DASHBOARD_KEY: &str = "maalem-dashboard";
const NEXT_KEY: &str = "maalem-next";
/// After decoding the session's state, the watcher rests for this many times as long as that took.
const REST: Ms = 4;

pub struct WatcherPane {
    watcher: Watcher,
    host: Host,
    clock: Clock,
    granted: bool,
    /// The latest state of the session. Attaching to many tabs sends a storm of them, and only the last matters.
    unread: Option<RawEvent>,
    rested_at: Ms,
}

struct Host {
    ids: PluginIds,
    /// The pipe that the bridge keeps open for our reports.
    up: Option<String>,
    /// Marks this instance's bridges. After a reload it also hears of the end of those from before.
    context: BTreeMap<String, String>,
}

impl WatcherPane {
    pub fn load() -> Self {
        subscribe(&[
            EventType::SessionUpdate,
            EventType::InputReceived,
            EventType::Timer,
            EventType::ConfigWasWrittenToDisk,
            EventType::RunCommandResult,
        ]);
        Self {
            watcher: Watcher::default(),
            host: Host {
                ids: get_plugin_ids(),
                up: None,
                context: [("loaded".into(), wall_clock().to_string())].into(),
            },
            clock: Clock::new(),
            granted: false,
            unread: None,
            rested_at: 0,
        }
    }

    pub fn update(&mut self, event: Event) {
        match event {
            Event::PermissionRequestResult(status) => {
                self.granted = status == PermissionStatus::Granted;
                // Being hidden also makes Zellij send the session's state, which came before the grant.
                hide_self();
                set_selectable(false);
                self.host.tell_watchers(&Note::Hello);
            }
            Event::ConfigWasWrittenToDisk => self.watcher.rebind(&mut self.host),
            Event::InputReceived => self.watcher.input_received(self.clock.now()),
            Event::RunCommandResult(code, _, error, context) if context == self.host.context => {
                self.host.up = None;
                let trouble = (code != Some(0)).then(|| String::from_utf8_lossy(&error).trim().to_owned());
                self.watcher.bridge_ended(&mut self.host, trouble, self.clock.now());
            }
            _ => {}
        }
        self.tick();
    }

    pub fn session_changed(&mut self, event: RawEvent) {
        self.unread = Some(event);
        self.tick();
    }

    fn read_session(&mut self) {
        let start = self.clock.now();
        if let Some(Event::SessionUpdate(sessions, _)) = self.unread.take().and_then(RawEvent::decode)
            && let Some(session) = sessions.into_iter().find(|session| session.is_current_session)
        {
            let ((layout, names), now) = (layout_of(session), self.clock.now());
            super::rescue::note_clients(layout.clients);
            self.rested_at = now + (now - start) * REST;
            self.watcher.set_layout(&mut self.host, layout, names, now);
        }
    }

    pub fn pipe(&mut self, message: &PipeMessage) {
        if let Some((sender, note)) = note_in(message) {
            // A dashboard that has just opened must be known before it is served.
            if matches!(note, Note::Want(_))
                && !self.watcher.is_standby()
                && !self.watcher.desks().contains(&sender)
            {
                self.read_session();
            }
            self.watcher.hear(&mut self.host, sender, note);
        } else if message.source == PipeSource::Keybind {
            self.key(&message.name);
        } else if let (PipeSource::Cli(pipe), Some(lease)) = (&message.source, message.args.get("lease")) {
            self.watcher.piped();
            let payload = message.payload.as_deref().unwrap_or_default();
            let is_order =
                |name: &str| payload.strip_prefix("{\"").is_some_and(|rest| rest.starts_with(name));
            if payload != "up" && self.has_rival(lease) {
                // Two bars each loaded a watcher, and the other one holds the lease.
                return close_self();
            } else if *lease != self.host.lease() {
                if (is_order("board") || is_order("ui"))
                    && let Ok(order) = serde_json::from_str(payload)
                {
                    self.watcher.overhear(&mut self.host, order);
                }
                return;
            } else if payload == "up" {
                block_cli_pipe_input(pipe);
                self.host.up = Some(pipe.clone());
                self.read_session();
                self.watcher.lease_granted();
                self.host.report(&Report::Beat);
            } else if is_order("desk") {
                return self.watcher.desks().iter().for_each(|desk| send(Some(*desk), FEED, payload.into()));
            } else if let Ok(order) = serde_json::from_str(payload) {
                self.watcher.obey(&mut self.host, order);
            }
        }
        self.tick();
    }

    /// A pipe that outlives its watcher starts another, which must stay to take over.
    fn has_rival(&self, lease: &str) -> bool {
        let holder = lease.split('.').next().and_then(|id| id.parse().ok());
        holder.is_some_and(|id| {
            id != self.host.ids.plugin_id && self.granted && get_pane_info(PaneId::Plugin(id)).is_some()
        })
    }

    fn key(&mut self, name: &str) {
        let Ok((_, focused)) = get_focused_pane_info() else { return };
        let is_dashboard = |info: PaneInfo| info.is_floating && is_ours(&info);
        let here = match focused {
            PaneId::Terminal(pane) => Some(Spot::Here(pane)),
            PaneId::Plugin(_) => get_pane_info(focused).is_some_and(is_dashboard).then_some(Spot::Dashboard),
        };
        let there = match name {
            DASHBOARD_KEY => Some(Spot::Dashboard).filter(|_| here != Some(Spot::Dashboard)),
            NEXT_KEY => self.watcher.next_spot(here.clone()),
            _ => return,
        };
        match (focused, &there) {
            (PaneId::Plugin(id), _)
                if here == Some(Spot::Dashboard) && (there.is_some() || name == DASHBOARD_KEY) =>
            {
                super::dashboard::dismiss(id, self.host.ids.client_id, there);
            }
            (_, Some(spot)) => go(spot),
            _ => {}
        }
    }

    fn tick(&mut self) {
        if !self.granted {
            return;
        }
        let is_wanted = self.unread.is_some() && !self.watcher.is_standby();
        if is_wanted && self.rested_at <= self.clock.now() {
            self.read_session();
        }
        let due = self.watcher.tick(&mut self.host, self.clock.now());
        self.clock.wake_at(if is_wanted && self.unread.is_some() { due.min(self.rested_at) } else { due });
    }
}

fn is_ours(pane: &PaneInfo) -> bool {
    pane.plugin_url.as_ref().is_some_and(|url| url.contains("maalem"))
}

fn layout_of(mut session: SessionInfo) -> (Layout, BTreeMap<Named, String>) {
    let mut layout =
        Layout { session: session.name, clients: session.connected_clients, ..Layout::default() };
    let mut names = BTreeMap::new();
    for tab in session.tabs {
        let in_view = tab.active && layout.clients > 0;
        for pane in session.panes.panes.remove(&tab.position).unwrap_or_default() {
            if pane.is_plugin {
                layout.bars.extend((in_view && !pane.is_suppressed && is_ours(&pane)).then_some(pane.id));
                continue;
            } else if !pane.exited && !pane.is_held {
                layout.panes.insert(pane.id, tab.tab_id);
            }
            // The tiled panes and the floating ones each have one in focus.
            if in_view
                && pane.is_focused
                && !pane.is_suppressed
                && pane.is_floating == tab.are_floating_panes_visible
            {
                layout.focus.push(pane.id);
            }
            if pane.title == tab.name && !pane.is_floating {
                layout.titled.push(tab.tab_id);
            }
            names.insert(Named::Pane(pane.id), pane.title);
        }
        if layout.titled.last() != Some(&tab.tab_id) {
            names.insert(Named::Tab(tab.tab_id), tab.name);
        }
    }
    (layout, names)
}

impl Host {
    fn lease(&self) -> String {
        format!("{}.{}", self.ids.plugin_id, self.ids.client_id)
    }
}

/// The link to the binary that `maalem` keeps beside this plugin.
fn maalem() -> String {
    let data = std::env::var("XDG_DATA_HOME").ok().filter(|dir| dir.starts_with('/'));
    data.unwrap_or_else(|| std::env::var("HOME").unwrap_or_default() + "/.local/share") + "/maalem/maalem"
}

impl Namer for Host {
    fn name(&mut self, named: Named) -> Option<String> {
        match named {
            Named::Pane(pane) => get_pane_info(PaneId::Terminal(pane)).map(|pane| pane.title),
            Named::Tab(tab) => get_tab_info(tab).map(|tab| tab.name),
        }
    }

    fn rename(&mut self, named: Named, name: &str) {
        match named {
            Named::Pane(pane) => rename_terminal_pane(pane, name),
            Named::Tab(tab) => rename_tab_with_id(tab as u64, name),
        }
    }
}

impl Zellij for Host {
    fn id(&self) -> u32 {
        self.ids.plugin_id
    }

    fn screen(&mut self, pane: u32) -> Option<Screen> {
        let info = get_pane_info(PaneId::Terminal(pane)).filter(|info| !info.exited && !info.is_held)?;
        let text = get_pane_scrollback(PaneId::Terminal(pane), false).ok()?.viewport.join("\n");
        Some(Screen {
            text,
            title: Some(info.title),
            cols: info.pane_content_columns,
            rows: info.pane_content_rows,
        })
    }

    fn pid(&mut self, pane: u32) -> Option<u32> {
        get_pane_pid(PaneId::Terminal(pane)).ok()?.try_into().ok()
    }

    fn focused_pane(&mut self) -> Option<u32> {
        match get_focused_pane_info() {
            Ok((_, PaneId::Terminal(pane))) => Some(pane),
            _ => None,
        }
    }

    fn scroll_to_end(&mut self, pane: u32) {
        scroll_to_bottom_in_pane_id(PaneId::Terminal(pane));
    }

    fn write(&mut self, pane: u32, keys: &str) {
        write_chars_to_pane_id(keys, PaneId::Terminal(pane));
    }

    fn bind(&mut self, keys: &Keys, old: Option<&Keys>) {
        let block = |keys: &Keys, line: &dyn Fn(String, &str) -> String| {
            let chords = [(&keys.dashboard.0, DASHBOARD_KEY), (&keys.next.0, NEXT_KEY)];
            // A KDL string is written like a JSON one.
            let lines: String = (chords.into_iter().filter(|(chord, _)| !chord.is_empty()))
                .map(|(chord, name)| line(serde_json::to_string(chord).unwrap_or_default(), name))
                .collect();
            let modes = if keys.locked { "shared" } else { "shared_except \"locked\"" };
            // This changes the running session only, and never the user's file.
            reconfigure(format!("keybinds {{\n{modes} {{\n{lines}}}\n}}"), false);
        };
        old.into_iter().for_each(|old| block(old, &|chord, _| format!("unbind {chord}\n")));
        let id = self.ids.plugin_id;
        block(keys, &|chord, name| {
            format!("bind {chord} {{ MessagePluginId {id} {{ name \"{name}\"; }}; }}\n")
        });
    }

    fn start_bridge(&mut self, session: &str) {
        let argv = [&maalem(), "bridge", &self.ids.zellij_pid.to_string(), &self.lease(), "--", session];
        // The session's own folder may be gone by now.
        run_command_with_env_variables_and_cwd(&argv, BTreeMap::new(), "/".into(), self.context.clone());
    }

    fn report(&mut self, report: &Report) {
        if let (Some(pipe), Ok(line)) = (&self.up, serde_json::to_string(report)) {
            cli_pipe_output(pipe, &(line + "\n"));
        }
    }

    fn tell_bar(&mut self, bar: u32, note: &Note) {
        tell(Some(bar), note);
    }

    fn tell_watchers(&mut self, note: &Note) {
        tell(Some(self.ids.plugin_id), note);
    }

    fn wall_clock(&self) -> i64 {
        wall_clock()
    }
}
