//! `rules backtest` and `rules suggest`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use anyhow::Result;
use maalem_protocol::text::escaped;
use maalem_rules::{Decision, PastCall, Verdict};
use rayon::prelude::*;
use serde::Serialize;

use super::output::Output;
use crate::claude;
use crate::policy::Rulebook;

/// How many lines of each list people are shown.
const SHOWN: usize = 15;

#[derive(Default, Serialize)]
struct Report {
    prompts: usize,
    allow: usize,
    ask: usize,
    deny: usize,
    /// Would be approved, though the user once said no.
    refused_but_allowed: Vec<Group>,
    allowed: Vec<Group>,
    denied: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    call: String,
    rule: Option<String>,
    count: usize,
}

fn count(past: &[PastCall]) -> usize {
    past.iter().map(|call| call.times).sum()
}

/// The decision on each call, under the config and its project's own rules.
fn decisions(rules: &Rulebook, past: &[PastCall]) -> Vec<Decision> {
    let mut repos = HashMap::new();
    for PastCall { project, .. } in past {
        repos.entry(project).or_insert_with(|| rules.repo(project.as_deref()));
    }
    past.par_iter().map(|past| rules.judge(&past.call(), &repos[&past.project], &[])).collect()
}

pub fn backtest(rules: &Rulebook, past: &[PastCall], out: Output) -> Result<()> {
    let mut groups = BTreeMap::new();
    for (past, decision) in past.iter().zip(decisions(rules, past)) {
        let call = claude::call_line(&past.tool, &past.input);
        *groups.entry((decision.verdict, past.refused, call, decision.rule)).or_insert(0) += past.times;
    }
    let mut report = Report { prompts: count(past), ..Report::default() };
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, count)| Reverse(*count));
    for ((verdict, refused, call, rule), count) in groups {
        let (total, list) = match verdict {
            Verdict::Allow if refused => (&mut report.allow, Some(&mut report.refused_but_allowed)),
            Verdict::Allow => (&mut report.allow, Some(&mut report.allowed)),
            Verdict::Ask => (&mut report.ask, None),
            Verdict::Deny => (&mut report.deny, Some(&mut report.denied)),
        };
        *total += count;
        list.into_iter().for_each(|list| list.push(Group { call: call.clone(), rule: rule.clone(), count }));
    }
    out.print(&report, |report| {
        let Report { prompts, allow, ask, deny, .. } = report;
        let mut text = format!("Of {prompts} past prompts, the rules would approve {allow}, deny {deny} and leave {ask} to you.\n");
        let lists = [
            ("You once REFUSED these, and the rules would approve them", &report.refused_but_allowed, usize::MAX),
            ("Approved", &report.allowed, SHOWN),
            ("Denied", &report.denied, SHOWN),
        ];
        for (heading, groups, shown) in lists.into_iter().filter(|(_, groups, _)| !groups.is_empty()) {
            let _ = writeln!(text, "\n{heading}:");
            for group in groups.iter().take(shown) {
                let _ = writeln!(text, "{:>6}  {}  [{}]", group.count, group.call.replace('\n', "\\n"), group.rule.as_deref().unwrap_or_default());
            }
            if groups.len() > shown {
                let _ = writeln!(text, "        and {} more; --json has them all", groups.len() - shown);
            }
        }
        escaped(&text)
    })
}

pub fn suggest(rules: &Rulebook, past: &[PastCall], limit: usize, out: Output) -> Result<()> {
    let judged = past.iter().zip(decisions(rules, past));
    out.print(&maalem_rules::suggest(judged, &[&rules.config.policy], limit), |suggestions| {
        if suggestions.is_empty() {
            return format!("No safe rule would have saved any of {} past prompts.", count(past));
        }
        let list = |preset: bool| -> String {
            let entries =
                suggestions.iter().filter(|suggestion| suggestion.preset == preset).map(|suggestion| {
                    let example: String = suggestion.example.replace('\n', "\\n").chars().take(70).collect();
                    format!(
                        "  {},  # saves {}, such as {example}\n",
                        serde_json::Value::from(&*suggestion.pattern),
                        suggestion.saves
                    )
                });
            entries.collect()
        };
        let saved: usize = suggestions.iter().map(|suggestion| suggestion.saves).sum();
        let sections = [("presets = [", list(true)), ("[[rule]]\nallow = [", list(false))];
        let sections = sections
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(opening, list)| format!("\n{opening}\n{list}]\n"));
        escaped(&format!(
            "# In config.toml, these would have saved {saved} of {} past prompts.\n{}",
            count(past),
            sections.collect::<String>()
        ))
    })
}
