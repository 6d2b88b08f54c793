//! How a plugin that has crashed has itself replaced. It can still make calls that read no reply.

use std::cell::Cell;
use std::time::{Duration, Instant};

use zellij_tile::prelude::*;

/// A plugin that crashes each time that it loads is replaced no more often than this.
const SPACING: Duration = Duration::from_secs(2);

/// What the call that found the crash was for.
#[derive(PartialEq)]
pub enum Cause {
    Event,
    /// A message or a draw, which a pane gets only while a client looks at it.
    Viewer,
}

thread_local! {
    /// This plugin's id, and the time from which it may be replaced.
    static PLAN: Cell<Option<(u32, Instant)>> = const { Cell::new(None) };
    /// In a watcher, whether the session has a client.
    static ATTACHED: Cell<Option<bool>> = const { Cell::new(None) };
}

pub fn prepare(id: u32) {
    PLAN.set(Some((id, Instant::now() + SPACING)));
}

pub fn note_clients(count: usize) {
    ATTACHED.set(Some(count > 0));
}

/// A plugin that is reloaded while no client is attached never gets another event.
pub fn attempt(cause: Cause) {
    let Some((id, _)) = PLAN.get().filter(|(_, from)| *from <= Instant::now()) else { return };
    match ATTACHED.get() {
        None if cause != Cause::Viewer => return,
        None | Some(true) => reload_plugin_with_id(id),
        // The bridge's next message, or else a bar, loads another watcher.
        Some(false) => close_self(),
    }
    prepare(id);
}
