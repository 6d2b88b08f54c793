//! The record of every decision: one JSON row a line, in one file for each UTC day. Appending needs no lock, so
//! the hook can record a denial while the sidecar is dead or frozen.

use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use maalem_rules::Verdict;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files;
use crate::paths::Paths;

pub const FORMAT: u32 = 1;

/// The inputs that hold the content of files.
pub const BODIES: [&str; 5] = ["content", "old_string", "new_string", "new_source", "file_text"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    pub format: u32,
    pub time: Timestamp,
    pub agent: String,
    pub agent_name: Option<String>,
    pub session_id: Option<String>,
    pub project: Option<PathBuf>,
    pub request: Option<String>,
    pub tool: Option<String>,
    pub input: Value,
    /// `ask` when the decision was left to the user.
    pub verdict: Verdict,
    pub rule: Option<String>,
    pub reason: String,
    pub by: By,
    pub channel: Channel,
    /// How long the agent was blocked.
    pub waited_ms: u64,
    /// Set on a second row for a request when the keys of the first were not typed after all. Readers drop both.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Rule,
    User,
    /// The program that started a headless agent.
    Owner,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    PreToolUse,
    Hook,
    Keys,
    /// The dialog closed without maalem.
    Terminal,
}

/// A tool's input with each file body replaced by its hash.
pub fn without_bodies(input: &Value) -> Value {
    match input {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| match value.as_str().filter(|_| BODIES.contains(&&**key)) {
                Some(body) => (key.clone(), format!("sha256:{}", files::sha256(body)).into()),
                None => (key.clone(), without_bodies(value)),
            })
            .collect(),
        Value::Array(items) => items.iter().map(without_bodies).collect(),
        other => other.clone(),
    }
}

fn day_of(time: Timestamp) -> Date {
    time.to_zoned_datetime(TimeZone::UTC).date()
}

pub fn record(paths: &Paths, row: &Row) -> io::Result<()> {
    let mut file = files::append(&paths.state.join(format!("audit/{}.jsonl", day_of(row.time))))?;
    // A full disk can leave half a row, which must not swallow this one.
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    let mut line = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    serde_json::to_writer(&mut line, row)?;
    line.push(b'\n');
    file.write_all(&line)
}

/// The files, oldest first.
fn days(paths: &Paths) -> Vec<(Date, PathBuf)> {
    let files = paths.state.join("audit").read_dir().into_iter().flatten().flatten();
    let mut days: Vec<_> = files
        .filter_map(|file| {
            Some((file.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()?, file.path()))
        })
        .collect();
    days.sort();
    days
}

/// The rows from `since` on, newest first. A day is read only when the caller gets to it.
pub fn newest_first(paths: &Paths, since: Option<Timestamp>) -> impl Iterator<Item = Row> + use<> {
    newest_holding(paths, since, "")
}

/// The same, but it skips most of the rows that have `text` in none of their strings, without parsing them.
pub fn newest_holding(
    paths: &Paths,
    since: Option<Timestamp>,
    text: &str,
) -> impl Iterator<Item = Row> + use<> {
    let written = Value::from(text).to_string();
    let finder = Finder::new(&written[1..written.len() - 1]).into_owned();
    let days = days(paths)
        .into_iter()
        .rev()
        .take_while(move |(day, _)| since.is_none_or(|since| *day >= day_of(since)));
    let rows = days.flat_map(move |(_, path)| {
        let bytes = std::fs::read(path).unwrap_or_default();
        let lines = lines_holding(&bytes, &finder);
        lines.into_iter().rev().filter_map(move |line| serde_json::from_slice::<Row>(&bytes[line]).ok())
    });
    let mut withdrawn = Vec::new();
    rows.filter(move |row| {
        if row.withdrawn {
            withdrawn.push(row.request.clone());
            return false;
        }
        let undone =
            withdrawn.iter().position(|request| *request == row.request && row.channel == Channel::Keys);
        undone.map(|index| withdrawn.swap_remove(index)).is_none()
            && since.is_none_or(|since| row.time >= since)
    })
}

fn lines_holding(bytes: &[u8], finder: &Finder) -> Vec<Range<usize>> {
    let (mut lines, mut from) = (Vec::new(), 0);
    while let Some(found) = bytes.get(from..).and_then(|rest| finder.find(rest)).map(|at| from + at) {
        let start = memrchr(b'\n', &bytes[..found]).map_or(0, |at| at + 1);
        let end = memchr(b'\n', &bytes[found..]).map_or(bytes.len(), |at| found + at);
        lines.push(start..end);
        from = end + 1;
    }
    lines
}

#[derive(Serialize, Deserialize)]
struct Expiry {
    format: u32,
    /// The first day on which rows may expire again.
    due: Date,
}

/// Removes the days that are too old. A clock that is far from where it was last seen must hold for a whole day first.
pub fn expire(paths: &Paths, keep_days: u32) -> io::Result<()> {
    const LEAP_DAYS: i32 = 14;
    let (today, file) = (day_of(Timestamp::now()), paths.state.join("audit/expiry.json"));
    let last = serde_json::from_slice::<Expiry>(&std::fs::read(&file).unwrap_or_default());
    let due = match last.map_or(today, |last| last.due) {
        due if (today - due).get_days().abs() > LEAP_DAYS => today.saturating_add(2.days()),
        due => due.max(today),
    };
    files::write(&file, serde_json::to_vec(&Expiry { format: FORMAT, due })?)?;
    let oldest = today.saturating_sub(i64::from(keep_days.min(1_000_000)).days());
    let mut old = days(paths).into_iter().filter(|(day, _)| due == today && keep_days > 0 && *day < oldest);
    old.try_for_each(|(_, path)| std::fs::remove_file(path))
}

/// Erases the rows that `doomed` picks. They are blanked where they lie, since a hook may be appending.
pub fn erase(paths: &Paths, doomed: impl Fn(&Row) -> bool) -> io::Result<()> {
    for (_, path) in days(paths) {
        let file = std::fs::OpenOptions::new().write(true).open(&path)?;
        let (mut offset, mut erased) = (0, false);
        for line in std::fs::read(&path)?.split(|byte| *byte == b'\n') {
            if serde_json::from_slice(line).is_ok_and(|row| doomed(&row)) {
                file.write_all_at(&vec![b' '; line.len()], offset)?;
                erased = true;
            }
            offset += line.len() as u64 + 1;
        }
        if erased {
            file.sync_data()?;
        }
    }
    Ok(())
}
