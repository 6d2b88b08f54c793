//! Times as people write and read them.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::clock::duration;

/// A duration back from now, a local date or time, or an RFC 3339 time.
pub fn moment(text: &str) -> Result<Timestamp, String> {
    let local = || {
        Some(text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp())
    };
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?).ok();
    text.parse()
        .ok()
        .or_else(local)
        .or_else(ago)
        .ok_or_else(|| "write a time like 8h, 2027-01-31 or 2027-01-31T09:00".into())
}

pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// How long ago, in its largest unit.
pub fn age(since: Timestamp) -> String {
    maalem_protocol::text::age(Timestamp::now().duration_since(since).as_secs())
}
