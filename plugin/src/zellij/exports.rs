//! The functions that Zellij calls. zellij-tile's `register_plugin!` would decode every event at once, which is most
//! of a plugin's cost in the interpreter; these let a role put that off, or never do it.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::BufRead;

use zellij_tile::prelude::{Event, VERSION};
use zellij_tile::shim::plugin_api::action::ProtobufPluginConfiguration;
use zellij_tile::shim::plugin_api::event::ProtobufEvent;
pub use zellij_tile::shim::plugin_api::event::ProtobufEventType as Kind;
use zellij_tile::shim::plugin_api::pipe_message::ProtobufPipeMessage;
use zellij_tile::shim::prost::Message;

use super::Plugin;
use super::rescue::{self, Cause};

thread_local! {
    static PLUGIN: RefCell<Plugin> = RefCell::default();
}

/// Zellij goes on calling a plugin that has panicked or run out of memory. Nothing unwinds here, so that call's
/// borrow is still held, which tells the next one.
fn unless_crashed(cause: Cause, call: impl FnOnce(&mut Plugin) -> bool) -> bool {
    PLUGIN.with(|plugin| plugin.try_borrow_mut().map(|mut plugin| call(&mut plugin))).unwrap_or_else(|_| {
        rescue::attempt(cause);
        false
    })
}

/// An event as Zellij sends it: protobuf, written as a JSON array of numbers.
pub struct RawEvent(Vec<u8>);

impl RawEvent {
    /// The kind is the first field, and its tag is 8.
    pub fn is(&self, kind: Kind) -> bool {
        self.0.starts_with(format!("[8,{},", kind as i32).as_bytes())
    }

    pub fn decode(self) -> Option<Event> {
        decode::<ProtobufEvent>(&self.0)?.try_into().ok()
    }
}

fn read() -> Vec<u8> {
    let mut line = Vec::new();
    // An empty line decodes to nothing.
    let _ = std::io::stdin().lock().read_until(b'\n', &mut line);
    line
}

/// Several times faster here than a JSON parser.
fn decode<T: Message + Default>(line: &[u8]) -> Option<T> {
    let (mut bytes, mut number) = (Vec::with_capacity(line.len() / 2), 0u8);
    for &character in line.strip_prefix(b"[")? {
        if character.is_ascii_digit() {
            number = number.wrapping_mul(10).wrapping_add(character - b'0');
        } else {
            bytes.push(std::mem::take(&mut number));
            if character == b']' {
                break;
            }
        }
    }
    T::decode(if line.starts_with(b"[]") { &[][..] } else { &bytes }).ok()
}

#[unsafe(no_mangle)]
extern "C" fn load() {
    let configuration =
        decode::<ProtobufPluginConfiguration>(&read()).and_then(|found| BTreeMap::try_from(&found).ok());
    PLUGIN.with_borrow_mut(|plugin| plugin.load(configuration.unwrap_or_default()));
}

#[unsafe(no_mangle)]
extern "C" fn update() -> bool {
    unless_crashed(Cause::Event, |plugin| plugin.update(RawEvent(read())))
}

#[unsafe(no_mangle)]
extern "C" fn pipe() -> bool {
    unless_crashed(Cause::Viewer, |plugin| {
        let message = decode::<ProtobufPipeMessage>(&read()).and_then(|message| message.try_into().ok());
        message.is_some_and(|message| plugin.pipe(message))
    })
}

#[unsafe(no_mangle)]
extern "C" fn render(rows: i32, columns: i32) {
    unless_crashed(Cause::Viewer, |plugin| {
        plugin.render(rows as usize, columns as usize);
        false
    });
}

#[unsafe(no_mangle)]
extern "C" fn plugin_version() {
    println!("{VERSION}");
}
