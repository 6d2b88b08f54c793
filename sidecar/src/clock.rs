//! Time. State is kept on a clock that never jumps, and converted at the edges.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::{Span, SpanRelativeTo, Timestamp};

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

/// When something happened that was stamped by the wall clock, which may have jumped since, as it does over a sleep.
pub fn from_wall(time: i64) -> Ms {
    static SEEN: Mutex<Option<Offsets>> = Mutex::new(None);
    let (mut seen, now) = (SEEN.lock().unwrap_or_else(PoisonError::into_inner), now());
    let offset = wall() - now;
    seen.get_or_insert(Offsets { present: offset, former: offset, jumped_at: now }).convert(time, now, offset)
}

/// How far the wall clock is ahead of ours, and was before its last jump.
struct Offsets {
    present: i64,
    former: i64,
    jumped_at: Ms,
}

impl Offsets {
    fn convert(&mut self, time: i64, now: Ms, offset: i64) -> Ms {
        /// Less than this is drift, or a pause between the two readings.
        const JUMP: i64 = 2000;
        if (offset - self.present).abs() > JUMP {
            (self.former, self.jumped_at) = (self.present, now);
        }
        self.present = offset;
        let (by_present, by_former) = (time.saturating_sub(offset), time.saturating_sub(self.former));
        let could_be_former = offset > self.former + JUMP || by_present > now + JUMP;
        if could_be_former && by_former <= self.jumped_at { by_former } else { by_present.min(now) }
    }
}

pub fn timestamp(at: Ms) -> Timestamp {
    Timestamp::from_millisecond(wall() - (now() - at)).unwrap_or_default()
}

/// `90`, `30s`, `10m`, `1h30m` or `2d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelled =
        || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok();
    seconds.or_else(spelled).ok_or_else(|| "write a duration like 30s, 10m, 8h or 2d".into())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_from_both_sides_of_a_jump_keep_their_order() {
        const BEFORE: i64 = 1_800_000_000_000;
        for after in [BEFORE + 3_600_000, BEFORE - 3_600_000, BEFORE] {
            let mut offsets = Offsets { present: BEFORE, former: BEFORE, jumped_at: 0 };
            let stamps = [BEFORE + 9000, after + 9500, after + 7_200_000];
            assert_eq!(stamps.map(|stamp| offsets.convert(stamp, 10_000, after)), [9000, 9500, 10_000]);
        }
    }
}
