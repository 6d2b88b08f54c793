//! Adapts the plugin's logic to zellij-tile.

mod bar;
mod dashboard;
mod exports;
mod rescue;
mod theme;
mod watcher;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use exports::RawEvent;
use maalem_plugin::note::{self, Note};
use maalem_plugin::watcher::Ms;
use maalem_protocol::Spot;
use zellij_tile::prelude::*;

/// Every role asks for the same set, because each grant overwrites the last.
fn ask_permission() {
    let wanted =
        maalem_protocol::PLUGIN_PERMISSIONS.map(|name| name.parse().expect("a permission that Zellij has"));
    subscribe(&[EventType::PermissionRequestResult]);
    request_permission(&wanted);
}

#[derive(Default)]
enum Plugin {
    /// Asks for the permissions in a pane of its own, and leaves.
    #[default]
    Grant,
    Bar(Box<bar::BarPane>),
    Dashboard(Box<dashboard::DashboardPane>),
    Watcher(Box<watcher::WatcherPane>),
}

impl Plugin {
    fn load(&mut self, configuration: BTreeMap<String, String>) {
        *self = match configuration.get("role").map(String::as_str) {
            // A prompt that comes before the pane's first draw can leave the whole screen blank.
            Some("grant") => {
                subscribe(&[EventType::Timer]);
                return set_timeout(0.2);
            }
            Some("watcher") => Self::Watcher(watcher::WatcherPane::load().into()),
            Some(role @ ("dashboard" | "sidebar")) => {
                Self::Dashboard(dashboard::DashboardPane::load(role == "sidebar").into())
            }
            _ => Self::Bar(bar::BarPane::load().into()),
        };
        rescue::prepare(get_plugin_ids().plugin_id);
        // Zellij empties its file of grants to rewrite it after each plugin loads, and would prompt if it read
        // it then. It starts no rewrite while we load, so this lets the last one end.
        if !matches!(configuration.get("role"), Some(role) if role == "dashboard") {
            std::thread::sleep(Duration::from_millis(15));
        }
        ask_permission();
    }

    fn update(&mut self, raw: RawEvent) -> bool {
        match self {
            // Subscribing to this only keeps the bulky key table out of every `ModeUpdate`.
            _ if raw.is(exports::Kind::InitialKeybinds) => return false,
            Self::Watcher(watcher) if raw.is(exports::Kind::SessionUpdate) => {
                watcher.session_changed(raw);
                return false;
            }
            _ => {}
        }
        let Some(event) = raw.decode() else { return false };
        match (self, event) {
            (Self::Bar(bar), event) => return bar.update(event),
            (Self::Dashboard(dashboard), event) => return dashboard.update(event),
            (Self::Watcher(watcher), event) => watcher.update(event),
            (Self::Grant, Event::PermissionRequestResult(PermissionStatus::Granted)) => quit_zellij(),
            (Self::Grant, Event::PermissionRequestResult(PermissionStatus::Denied)) => close_self(),
            (Self::Grant, Event::Timer(_)) => ask_permission(),
            (Self::Grant, _) => {}
        }
        false
    }

    fn pipe(&mut self, message: PipeMessage) -> bool {
        log_growth();
        match self {
            Self::Bar(bar) => return bar.pipe(&message),
            Self::Dashboard(dashboard) => return dashboard.pipe(&message),
            Self::Watcher(watcher) => watcher.pipe(&message),
            Self::Grant => {}
        }
        false
    }

    fn render(&mut self, rows: usize, columns: usize) {
        match self {
            Self::Bar(bar) => bar.render(columns),
            Self::Dashboard(dashboard) => dashboard.render(rows, columns),
            Self::Grant => print!("Zellij will ask whether maalem may watch your panes."),
            Self::Watcher(_) => {}
        }
    }
}

/// Zellij stops an instance that needs over 16 MiB, so its log tells how near each has come.
fn log_growth() {
    static MOST: AtomicUsize = AtomicUsize::new(0);
    // A page has 64 KiB, and pages are never given back.
    let mebibytes = std::arch::wasm32::memory_size(0).div_ceil(16);
    if MOST.fetch_max(mebibytes, Ordering::Relaxed) < mebibytes {
        eprintln!("maalem's memory is within {mebibytes} MiB");
    }
}

/// Takes this instance's client to an agent.
fn go(spot: &Spot) {
    match spot {
        Spot::Here(pane) => focus_terminal_pane(*pane, true, false),
        Spot::There(session, pane) => switch_session_with_focus(session, None, Some((*pane, false))),
        Spot::Dashboard => dashboard::open(),
    }
}

/// Milliseconds since the epoch.
fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}

/// Sends a message to every instance of one plugin, or of all.
fn send(plugin: Option<u32>, name: &str, payload: String) {
    let mut message = MessageToPlugin::new(name).with_payload(payload);
    message.destination_plugin_id = plugin;
    pipe_message_to_plugin(message);
}

fn tell(plugin: Option<u32>, note: &Note) {
    send(plugin, note::NAME, serde_json::to_string(note).unwrap_or_default());
}

/// The note in a message, and its sender.
fn note_in(message: &PipeMessage) -> Option<(u32, Note)> {
    match message.source {
        PipeSource::Plugin(sender) if message.name == note::NAME => {
            Some((sender, serde_json::from_str(message.payload.as_ref()?).ok()?))
        }
        _ => None,
    }
}

/// Zellij's timers cannot be cancelled and can be lost, so this sets one only when none is due sooner.
struct Clock {
    start: Instant,
    armed: Ms,
}

impl Clock {
    fn new() -> Self {
        Self { start: Instant::now(), armed: 0 }
    }

    fn now(&self) -> Ms {
        self.start.elapsed().as_millis() as Ms
    }

    fn wake_at(&mut self, due: Ms) {
        let now = self.now();
        if self.armed <= now || due < self.armed {
            self.armed = due;
            set_timeout((due.saturating_sub(now) + 1) as f64 / 1000.0);
        }
    }
}
