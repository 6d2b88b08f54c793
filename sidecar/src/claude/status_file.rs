//! `<claude folder>/sessions/<pid>.json`, which each Claude keeps up to date. It is undocumented, so every field
//! may be missing.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::fleet::facts::Status;
use crate::os::Process;
use crate::version::Version;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusFile {
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub name: Option<String>,
    pub entrypoint: String,
    pub version: Version,
    pub status_updated_at: Option<i64>,
    proc_start: Value,
    status: String,
    waiting_for: String,
}

pub fn dir(claude_dir: &Path) -> PathBuf {
    claude_dir.join("sessions")
}

pub fn path(claude_dir: &Path, pid: u32) -> PathBuf {
    dir(claude_dir).join(format!("{pid}.json"))
}

/// The pid that a file is named for. Keys lie in the same folder, and are left alone.
pub fn pid_of(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()
}

impl StatusFile {
    /// `None` also for a file that is half written, or that a dead process with the same pid left behind.
    pub fn read(claude_dir: &Path, process: &Process) -> Option<Self> {
        let file: Self = serde_json::from_slice(&std::fs::read(path(claude_dir, process.pid)).ok()?).ok()?;
        let started = file.proc_start.as_str().and_then(|ticks| ticks.parse::<u64>().ok());
        started
            .map_or_else(|| super::is_claude(process), |started| started == process.started)
            .then_some(file)
    }

    pub fn status(&self) -> Option<Status> {
        Some(match &*self.status {
            "idle" => Status::Idle { shells: false },
            "shell" => Status::Idle { shells: true },
            "busy" => Status::Busy,
            "waiting" => Status::Waiting { menu: self.waiting_for == "dialog open" },
            _ => return None,
        })
    }
}
