//! JavaScript writes half a surrogate pair when it cuts a string inside an emoji, and serde_json refuses that.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

/// Parses JSON that JavaScript wrote.
pub fn from_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&mend_surrogates(json)))
}

/// Replaces each lone surrogate escape in JSON text with `\ufffd`.
fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit_at = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match unit_at(at) {
            Some(0xd800..0xdc00) if matches!(unit_at(at + 6), Some(0xdc00..0xe000)) => 12,
            Some(0xd800..0xe000) => {
                mended.to_mut()[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ => 2,
        };
    }
    mended
}
