//! Usage limits, budgets and stalls. Each alerts once. Claude may resume by itself when a limit resets, so nothing
//! here does that for it.

use std::path::PathBuf;
use std::time::Duration;

use maalem_history::{Ledger, Prices, Spending};
use maalem_protocol::{AlertReason, Event, State};
use serde::{Deserialize, Deserializer};

use crate::clock::{self, LONG_AGO, Ms};
use crate::daemon::{Shared, Sidecar};
use crate::files;
use crate::paths::Paths;

/// The config's `[budget]` table, in estimated US dollars.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    #[serde(deserialize_with = "dollars")]
    pub agent_usd: Option<f64>,
    #[serde(deserialize_with = "dollars")]
    pub day_usd: Option<f64>,
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(deserializer)?;
    if amount > 0.0 { Ok(Some(amount)) } else { Err(serde::de::Error::custom("a budget must be above zero")) }
}

/// The config's `stall_after`. Zero turns it off.
pub struct StallAfter(Duration);

impl Default for StallAfter {
    fn default() -> Self {
        Self(Duration::from_secs(600))
    }
}

impl<'de> Deserialize<'de> for StallAfter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::clock::duration(&String::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

pub struct Limits {
    pub stalled: bool,
    pub usage_limit: Option<String>,
    /// When any source last showed the agent doing something.
    pub progress_at: Ms,
    /// Why its next tool call must ask.
    pub over_budget: Option<String>,
    /// How many times over the user has let it spend its own budget, and the day's.
    allowed: [u32; 2],
    /// How many times over it has.
    spent: [u32; 2],
    /// The call that was stopped for the budget. If it runs, the user has said to go on.
    pub stopped_call: Option<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            stalled: false,
            usage_limit: None,
            progress_at: LONG_AGO,
            over_budget: None,
            allowed: [0; 2],
            spent: [0; 2],
            stopped_call: None,
        }
    }
}

impl Limits {
    /// Lets the agent spend one more budget.
    pub fn go_on(&mut self) {
        (self.allowed, self.stopped_call) = (self.spent, None);
    }
}

/// While this file exists, the agent's hook asks before each tool call, and gives the file's text as the reason.
pub fn ask_marker(paths: &Paths, claude: &crate::os::Process) -> PathBuf {
    ask_markers(paths).join(super::agent_id(claude))
}

pub fn ask_markers(paths: &Paths) -> PathBuf {
    paths.runtime.join("ask")
}

/// Keeps the day's total up to date, while there is a budget for it and an agent that could change it.
pub async fn count_day(shared: Shared) {
    const EVERY: Ms = 3000;
    let mut counted = None;
    loop {
        let (paths, rules, active) = shared.with(|sidecar| {
            let active =
                sidecar.agents.values().any(|agent| agent.limits.progress_at > clock::now() - 3 * EVERY);
            (sidecar.paths.clone(), sidecar.rules.clone(), active)
        });
        let midnight =
            rules.config.budget.day_usd.and_then(|_| jiff::ZonedDateTime::now().start_of_day().ok());
        let midnight = midnight.map(|midnight| midnight.timestamp().as_millisecond());
        if let Some(since) = midnight.filter(|_| active || midnight != counted)
            && let Ok(Some(spent)) =
                tokio::task::spawn_blocking(move || spent_since(&paths, &rules.config.price, since)).await
        {
            counted = midnight;
            shared.with(|sidecar| sidecar.spent_today = spent);
        }
        clock::sleep(EVERY).await;
    }
}

fn spent_since(paths: &Paths, prices: &Prices, since: i64) -> Option<f64> {
    let ledger = Ledger::read(&crate::history::store(paths)).ok()?;
    let (transcripts, mut spending) = (ledger.transcripts().ok()?, Spending::default());
    let recent: Vec<_> = transcripts.iter().filter(|transcript| transcript.modified() >= since).collect();
    ledger
        .each_reply(&recent, |_, at, model, tokens| {
            if at >= since {
                spending.add(model, tokens)
            }
        })
        .ok()?;
    spending.cost(prices).cost_usd.or(Some(0.0))
}

impl Sidecar {
    pub(super) fn review_limits(&mut self, id: &str) {
        let spent_today = self.spent_today;
        let Some(agent) = self.agents.get_mut(id) else { return };
        let (config, limits, mut alerts) = (&self.rules.config, &mut agent.limits, Vec::new());
        let live = agent.view.state != State::Exited;

        let stall_after = config.stall_after.0;
        let quiet = Duration::from_millis(
            (clock::now() - limits.progress_at.max(agent.facts.changed_at).max(agent.facts.born)) as u64,
        );
        let working =
            matches!(agent.view.state, State::Thinking | State::ToolRunning) && agent.process.is_some();
        let stalled = working && !stall_after.is_zero() && quiet >= stall_after;
        if !std::mem::replace(&mut limits.stalled, stalled) && stalled {
            alerts.push((
                AlertReason::Stalled,
                format!(
                    "has shown no progress for {:#}",
                    jiff::SignedDuration::from_secs(quiet.as_secs() as i64)
                ),
            ));
        }

        let on_screen = agent.facts.screen_after(0).and_then(|screen| screen.limit.clone());
        let limit = agent
            .view
            .error
            .as_deref()
            .and_then(maalem_screen::UsageLimit::in_message)
            .or(on_screen)
            .filter(|_| live);
        let limit = limit.map(|limit| {
            limit.resets.map_or(limit.message.clone(), |time| format!("{}, resets {time}", limit.message))
        });
        // A prompt that meets the same limit again passes through other states, and is no news.
        if limit.is_some() && limits.usage_limit.is_none() {
            alerts.extend(limit.clone().map(|limit| (AlertReason::Limit, limit)));
        }
        if limit.is_some() || !live || agent.view.finished || agent.view.state == State::ToolRunning {
            limits.usage_limit = limit;
        }

        let budgets = [
            ("its budget", agent.activity.cost_usd, config.budget.agent_usd),
            ("today's budget", Some(spent_today), config.budget.day_usd),
        ];
        let mut over_budget = None;
        for (index, (name, cost, budget)) in budgets.into_iter().enumerate() {
            let (cost, budget) = (cost.unwrap_or(0.0), budget.unwrap_or(f64::INFINITY));
            limits.spent[index] = (cost / budget) as u32;
            // A new day or a new session starts over.
            limits.allowed[index] = limits.allowed[index].min(limits.spent[index]);
            if limits.spent[index] > limits.allowed[index] && live && agent.process.is_some() {
                over_budget = Some(format!("is over {name} of ${budget:.2}"));
            }
        }
        if over_budget != limits.over_budget
            && let Some(process) = &agent.process
        {
            let marker = ask_marker(&self.paths, process);
            let _ = over_budget.as_ref().map_or_else(
                || std::fs::remove_file(&marker),
                |why| files::write(&marker, format!("this agent {why}")),
            );
            alerts.extend(over_budget.clone().map(|why| (AlertReason::Budget, why)));
            limits.over_budget = over_budget;
        }

        for (reason, message) in alerts {
            self.publish(Event::Alert { agent: id.into(), reason, message });
        }
    }
}
