//! Remembers which agents are alive, so that `maalem restore` can bring them back after a reboot or a killed Zellij.
//! Nothing of an agent's environment is kept.

pub mod cli;
mod flags;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::claude::status_file;
use crate::clock::Ms;
use crate::daemon::Sidecar;
use crate::fleet::Tracked;
use crate::paths::Paths;
use crate::{clock, files, os};

const FORMAT: u32 = 1;
/// At a shutdown or the end of a session everything ends within this of an agent. If its Zellij and the sidecar are
/// still there afterwards, the agent was ended on purpose.
const AFTERMATH: Ms = 3000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    format: u32,
    pub id: String,
    pub name: Option<String>,
    pub session_id: String,
    pub cwd: PathBuf,
    pub claude_dir: PathBuf,
    /// `None` for a headless agent.
    pub zellij_session: Option<String>,
    pub flags: Vec<String>,
    /// Flags that are not kept, because they could hold a secret or are not known.
    pub left_out: Vec<String>,
}

pub fn path(paths: &Paths, id: &str) -> PathBuf {
    paths.state.join(format!("agents/{id}.json"))
}

/// Every record, oldest first.
fn saved(paths: &Paths) -> Vec<Saved> {
    let mut files: Vec<_> = paths.state.join("agents").read_dir().into_iter().flatten().flatten().collect();
    files.sort_by_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    files
        .iter()
        .filter_map(|file| serde_json::from_slice::<Saved>(&std::fs::read(file.path()).ok()?).ok())
        .filter(|saved| saved.format == FORMAT)
        .collect()
}

pub fn forget(paths: &Paths, id: &str) {
    let _ = std::fs::remove_file(path(paths, id));
}

/// What is worth keeping of an agent, if it could be brought back. A caller's own agent ends with that caller.
fn describe(agent: &Tracked) -> Option<Saved> {
    let record = agent.record.as_ref().filter(|_| !agent.unattended && !agent.nested)?;
    let zellij_session = match &agent.holder {
        Some(holder) => holder.owner_pid.is_none().then_some(None)?,
        None => Some(record.zellij_session.clone().filter(|name| !name.is_empty())?),
    };
    let (flags, left_out) = match &agent.saved {
        Some(saved) => (saved.flags.clone(), saved.left_out.clone()),
        None => flags::to_keep(os::argv(agent.pid()?).get(1..)?),
    };
    Some(Saved {
        format: FORMAT,
        id: agent.id.clone(),
        name: agent.given_name().map(Into::into).or_else(|| agent.saved.as_ref()?.name.clone()),
        session_id: agent.session_id.clone()?,
        cwd: agent.home_dir()?,
        claude_dir: agent.claude_dir.clone(),
        zellij_session,
        flags,
        left_out,
    })
}

impl Sidecar {
    /// Keeps an agent's record up to date, and drops it once the agent has been ended on purpose.
    pub fn remember(&mut self, id: &str) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        if let Some(exited) = agent.facts.exited {
            // A holder drops its own agent's record, since only it knows how Claude ended.
            if clock::now() > exited + AFTERMATH
                && agent.holder.is_none()
                && agent
                    .saved
                    .take_if(|_| agent.process.as_ref().and_then(os::Process::refreshed).is_none())
                    .is_some()
            {
                let crashed =
                    agent.pid().is_some_and(|pid| status_file::path(&agent.claude_dir, pid).exists());
                if !crashed && agent.seat.is_some_and(|seat| os::process(seat.place.host).is_some()) {
                    forget(&self.paths, id);
                }
            }
        } else if let Some(now) = describe(agent).filter(|now| agent.saved.as_ref() != Some(now)) {
            // Whoever resumed this conversation has taken the place of its earlier agent.
            saved(&self.paths)
                .iter()
                .filter(|old| old.session_id == now.session_id && old.id != id)
                .for_each(|old| forget(&self.paths, &old.id));
            let written = serde_json::to_vec(&now)
                .map_err(Into::into)
                .and_then(|json| files::write(&path(&self.paths, id), json));
            written.unwrap_or_else(|error| tracing::warn!("cannot save {id} for restoring: {error}"));
            agent.saved = Some(now);
        }
    }
}
