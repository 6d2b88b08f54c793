//! What `ls` shows of each live agent's transcript: its task, context, cost and shared files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use maalem_history::{Spending, Summary, context_window};
use maalem_protocol::history::Activity;
use maalem_protocol::text::{clip, one_line};

use crate::daemon::Sidecar;
use crate::fleet::Tracked;
use crate::{clock, os};

const MAX_TASK: usize = 120;

/// The latest news of a session that an agent is in.
#[derive(Default)]
pub struct Live {
    pub summary: Summary,
    pub spending: Option<Spending>,
    pub edits: Vec<(PathBuf, i64)>,
}

/// When an agent's process began, in milliseconds since the epoch.
fn started(agent: &Tracked) -> i64 {
    agent.process.as_ref().map_or_else(|| clock::timestamp(agent.facts.born).as_millisecond(), os::started_at)
}

impl Sidecar {
    fn live_of(&self, agent: &Tracked) -> Option<&Live> {
        self.history.live.get(agent.session_id.as_ref()?)
    }

    /// The files that each agent has edited along with another.
    fn shared_files(&self) -> HashMap<&str, Vec<PathBuf>> {
        let mut editors: HashMap<&Path, Vec<&str>> = HashMap::new();
        for agent in self.agents.values().filter(|agent| agent.facts.exited.is_none() && agent.is_listed()) {
            // A resumed or forked session brings edits that this agent did not make.
            let since = started(agent);
            for (file, _) in
                self.live_of(agent).iter().flat_map(|live| &live.edits).filter(|(_, at)| *at >= since)
            {
                let editors = editors.entry(file).or_default();
                if !editors.contains(&&*agent.id) {
                    editors.push(&agent.id);
                }
            }
        }
        let mut shared: HashMap<_, Vec<PathBuf>> = HashMap::new();
        for (file, editors) in editors.into_iter().filter(|(_, editors)| editors.len() > 1) {
            editors.into_iter().for_each(|editor| shared.entry(editor).or_default().push(file.into()));
        }
        shared.values_mut().for_each(|files| files.sort());
        shared
    }

    fn activity_of(&self, agent: &Tracked, shared_files: Vec<PathBuf>) -> Activity {
        let Some(Live { summary, spending, .. }) = self.live_of(agent) else { return Activity::default() };
        let percent = |tokens: u64| {
            let window = context_window(summary.model.as_deref().unwrap_or_default(), tokens);
            (tokens.saturating_mul(100) / window.max(1)).min(100) as u8
        };
        let cost = spending.as_ref().map(|spending| spending.cost(&self.rules.config.price));
        let task = summary
            .title
            .as_ref()
            .filter(|title| Some(title.as_str()) != agent.given_name())
            .or(summary.last_prompt.as_ref());
        Activity {
            task: task.map(|task| clip(&one_line(task), MAX_TASK)),
            branch: summary.branch.as_deref().map(one_line),
            last_reply: summary.last_reply.as_deref().map(one_line),
            context_tokens: summary.context_tokens,
            context_percent: summary.context_tokens.map(percent),
            cost_usd: cost.filter(|cost| cost.unpriced_models.is_empty()).and_then(|cost| cost.cost_usd),
            shared_files,
        }
    }

    pub(super) fn refresh_activity(&mut self) {
        let mut shared = self.shared_files();
        let changed: Vec<_> = (self.agents.values())
            .map(|agent| (agent, self.activity_of(agent, shared.remove(&*agent.id).unwrap_or_default())))
            .filter(|(agent, activity)| agent.activity != *activity)
            .map(|(agent, activity)| (agent.id.clone(), activity))
            .collect();
        for (id, activity) in changed {
            if let Ok(agent) = self.agent(&id) {
                agent.activity = activity;
                self.settle(&id);
            }
        }
    }
}
