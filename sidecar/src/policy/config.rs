//! `config.toml`, and the way that any rules file is loaded: while it is bad, its last good version stands in.

use std::io::{ErrorKind, Read};
use std::path::Path;

use maalem_rules::{ConfigError, Env, Policy, Restrictions, RuleSpec, Source};
use maalem_screen::{Parser, UserPattern};
use serde::Deserialize;
use toml::Spanned;

use crate::cockpit::{Alerts, Ui};
use crate::files;
use crate::fleet::limits::{Budget, StallAfter};
use crate::history::Prices;
use crate::remote::Remote;

/// Some 10,000 rules.
const MAX_BYTES: u64 = 1 << 20;
/// The first line of a last good copy.
const COPY_HEADER: &str = "# maalem last good copy, format 1\n";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    presets: Vec<Spanned<String>>,
    rule: Vec<RuleSpec>,
    pattern: Vec<Spanned<UserPattern>>,
    audit: Audit,
    archive: bool,
    price: Prices,
    ui: Ui,
    alerts: Alerts,
    budget: Budget,
    stall_after: StallAfter,
    remote: Vec<Remote>,
}

#[derive(Default)]
pub struct Config {
    pub policy: Policy,
    pub restrictions: Restrictions,
    pub pattern: Vec<UserPattern>,
    pub audit: Audit,
    /// Whether history keeps the text of transcripts that Claude has deleted.
    pub archive: bool,
    pub price: Prices,
    pub ui: Ui,
    pub alerts: Alerts,
    pub budget: Budget,
    pub stall_after: StallAfter,
    pub remote: Vec<Remote>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    /// 0 keeps rows for ever.
    pub keep_days: u32,
}

impl Default for Audit {
    fn default() -> Self {
        Self { keep_days: 90 }
    }
}

impl Config {
    pub fn parse(source: Source, env: &Env) -> Result<Self, ConfigError> {
        let file: File = maalem_rules::parse_toml(source)?;
        for pattern in &file.pattern {
            Parser::with_patterns(std::slice::from_ref(pattern.get_ref())).map_err(|error| ConfigError {
                file: source.path.into(),
                line: source.text[..pattern.span().start].matches('\n').count() + 1,
                cause: error.to_string(),
            })?;
        }
        Ok(Self {
            policy: Policy::compile(source, &file.presets, &file.rule, env)?,
            restrictions: Restrictions::of(file.rule),
            pattern: file.pattern.into_iter().map(Spanned::into_inner).collect(),
            audit: file.audit,
            archive: file.archive,
            price: file.price,
            ui: file.ui,
            alerts: file.alerts,
            budget: file.budget,
            stall_after: file.stall_after,
            remote: file.remote,
        })
    }
}

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, ConfigError> {
    let bad = |cause: String| ConfigError { file: path.into(), line: 1, cause };
    let mut text = String::new();
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        // A repository can ship a link to a device or a pipe under this name.
        Ok(found) if !found.is_file() => return Err(bad("it is not a plain file".into())),
        found => {
            text.reserve(found.map_or(0, |found| found.len().min(MAX_BYTES) as usize + 1));
            std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
        }
    }
    .map_err(|error| bad(format!("cannot read it: {error}")))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(bad(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(Some(text))
}

/// Loads `path`, keeping a copy at `last_good` to fall back on. Returns what is in force, and what is wrong.
pub fn load<T: Default>(
    path: &Path,
    last_good: &Path,
    parse: impl Fn(Source) -> Result<T, ConfigError>,
) -> (T, Option<ConfigError>) {
    let loaded = read(path)
        .and_then(|text| text.map(|text| Ok((parse(Source { path, text: &text })?, text))).transpose());
    match loaded {
        Ok(Some((value, text))) => {
            // Without the copy we can still go on.
            let _ = files::write(last_good, COPY_HEADER.to_owned() + &text);
            (value, None)
        }
        Ok(None) => {
            let _ = std::fs::remove_file(last_good);
            (parse(Source { path, text: "" }).unwrap_or_default(), None)
        }
        Err(error) => {
            let copy = std::fs::read_to_string(last_good).unwrap_or_default();
            let old = copy.strip_prefix(COPY_HEADER).and_then(|text| parse(Source { path, text }).ok());
            (old.unwrap_or_default(), Some(error))
        }
    }
}
