//! The end-to-end harness: a throwaway home, a scripted model on loopback, and the real Claude Code and
//! Zellij on PTYs. Only the model is scripted.

pub mod drill;
pub mod everyday;
pub mod faults;
mod lines;
pub mod model;
pub mod process;
#[path = "../../sidecar/src/holder/queries.rs"]
mod queries;
mod session;
mod term;
mod world;

use std::time::{Duration, Instant};

pub use lines::Lines;
pub use model::{Block, Gate, Model};
pub use session::Session;
pub use term::Term;
pub use world::{World, tool};

/// How long any wait may take. It is generous because it only ever ends a test that has already failed.
pub const DEADLINE: Duration = Duration::from_secs(30);

/// Waits for something that announces itself with no event, such as a file or a process.
#[track_caller]
pub fn until<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(start.elapsed() < DEADLINE, "timed out waiting for {what}");
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}
