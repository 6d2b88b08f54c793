//! Time. State is kept on a clock that never jumps, and converted at the edges.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Milliseconds since this process started. Earlier moments are negative.
pub type Ms = i64;

/// Before anything, with room to add and subtract.
pub const LONG_AGO: Ms = Ms::MIN / 2;

/// A wait of some thirty years.
pub const FOR_EVER: Ms = 1 << 40;

pub fn now() -> Ms {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_millis() as Ms
}

/// Milliseconds since the epoch, for times that pass between processes.
pub fn wall() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn from_wall(time: i64) -> Ms {
    now() - wall().saturating_sub(time).max(0)
}

pub fn timestamp(at: Ms) -> Timestamp {
    Timestamp::from_millisecond(wall() - (now() - at)).unwrap_or_default()
}

pub async fn sleep(time: Ms) {
    tokio::time::sleep(Duration::from_millis(time.max(0) as u64)).await;
}

/// Waits for word from a peer. A stretch in which this process was itself stopped or starved counts for little, since
/// its timers fire before it sees what came meanwhile.
pub async fn unless_silent<T>(time: Ms, future: impl Future<Output = T>) -> Option<T> {
    let mut future = std::pin::pin!(future);
    for _ in 0..3 {
        if let Some(value) = within(time / 3, &mut future).await {
            return Some(value);
        }
    }
    None
}

/// The future's result, unless it takes longer than `time`.
pub async fn within<T>(time: Ms, future: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(Duration::from_millis(time.max(0) as u64), future).await.ok()
}
