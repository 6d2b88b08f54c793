//! Keeps an agent from loosening its own leash through maalem. This is a guard against accidents and the obvious,
//! not a sandbox: a process of the same user can leave its ancestry behind.

use maalem_protocol::{Answer, Pause, Request, RequestKind};

use crate::audit::By;
use crate::daemon::Sidecar;
use crate::fleet::Tracked;
use crate::{Error, Result, claude, os, policy};

/// Claude's permission modes, strictest first. One that is not listed counts as the loosest.
const MODES: [&[&str]; 4] = [&["plan"], &["default", "manual", "dontAsk"], &["acceptEdits"], &["auto"]];

fn looseness(mode: &str) -> usize {
    MODES.iter().position(|names| names.contains(&mode)).unwrap_or(MODES.len())
}

impl Sidecar {
    /// The agent that a process descends from. A holder adopts its agent's orphans, so it counts as well.
    fn agent_above(&self, pid: u32) -> Option<&Tracked> {
        os::lineage(pid).find_map(|ancestor| {
            self.agents.values().filter(|agent| agent.facts.exited.is_none()).find(|agent| {
                agent.holder_pid() == Some(ancestor.pid)
                    || agent.pid() == Some(ancestor.pid)
                        && (agent.facts.status.is_some() || claude::is_claude(&ancestor))
            })
        })
    }

    pub fn refuse_agents(&self, caller: u32, action: &str) -> Result<()> {
        match self.agent_above(caller) {
            Some(agent) => Err(Error::new(format!(
                "a process started by an agent ({}) may not {action}: ask the user to",
                agent.name()
            ))),
            None if os::process(caller).is_none() => Err(Error::new("the caller has gone")),
            None => Ok(()),
        }
    }

    /// A program that runs an agent of its own may always refuse its requests and answer its questions.
    pub(super) fn may_answer(
        &self,
        caller: u32,
        request: &Request,
        answer: &Answer,
        identical: bool,
    ) -> Result<By> {
        let holder = self.agents.get(&request.agent).and_then(|agent| agent.holder.as_ref());
        let is_owner = !identical && holder.is_some_and(|holder| holder.owner_pid == Some(caller));
        if !(is_owner && (matches!(answer, Answer::Deny { .. }) || request.kind == RequestKind::Question)) {
            self.refuse_agents(caller, "answer requests")?;
        }
        Ok(if is_owner { By::Owner } else { By::User })
    }

    pub fn pause(&mut self, caller: u32, pause: Pause) -> Result<()> {
        if (pause as u8) < policy::paused(&self.paths) as u8 || pause == Pause::Off {
            self.refuse_agents(caller, "resume")?;
        }
        self.redraw();
        policy::set_pause(&self.paths, pause)
    }

    /// `mode` is `None` when it is left to Claude's settings, or when other arguments loosen it.
    pub fn may_start(&self, caller: u32, name: Option<&str>, mode: Option<&str>, trust: bool) -> Result<()> {
        if let Some(taken) = self.records().find(|agent| {
            Some(&*agent.name) == name && agent.is_local() && agent.state != maalem_protocol::State::Exited
        }) {
            return Err(Error::new(format!("an agent called `{}` is running already", taken.name)));
        }
        let Some(parent) = self.agent_above(caller) else { return Ok(()) };
        let own = parent.permission_mode.as_deref().unwrap_or("default");
        if trust {
            self.refuse_agents(caller, "trust a folder or reach another machine")
        } else if mode.map_or(MODES.len(), looseness) > looseness(own) {
            self.refuse_agents(caller, &format!("start an agent with looser permissions than its own (--permission-mode {own}, and no flags that allow more)"))
        } else {
            Ok(())
        }
    }
}
