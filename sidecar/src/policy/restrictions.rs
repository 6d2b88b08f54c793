//! The config's deny and ask rules, kept ready for the hook, which starts anew before every tool call.
//!
//! The file is a line of JSON and then the text of the config that it was made from, so a stale one is never used.

use std::path::{Path, PathBuf};

use maalem_rules::{Env, Policy, Restrictions, Source};

use super::config;
use crate::files;
use crate::paths::Paths;

const FORMAT: u32 = 1;

fn path(paths: &Paths) -> PathBuf {
    paths.state.join("last-good/restrictions")
}

/// Without it the hook is only slower.
pub fn save(paths: &Paths, text: &str, restrictions: &Restrictions) {
    if let Ok(json) = serde_json::to_string(&(FORMAT, restrictions)) {
        let _ = files::write(&path(paths), format!("{json}\n{text}"));
    }
}

/// The restrictions of `file`, if it is as it was when they were saved.
pub fn load(paths: &Paths, file: &Path, env: &Env) -> Option<Policy> {
    let text = config::read(file).ok()??;
    let saved = std::fs::read_to_string(path(paths)).ok()?;
    let (json, _) = saved.split_once('\n').filter(|(_, source)| *source == text)?;
    let (FORMAT, restrictions) = serde_json::from_str(json).ok()? else { return None };
    Policy::restricting(Source { path: file, text: &text }, restrictions, env).ok()
}
