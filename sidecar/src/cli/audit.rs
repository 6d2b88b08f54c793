//! `audit`.

use anyhow::Result;
use jiff::Timestamp;
use maalem_protocol::text::escaped;
use maalem_rules::Verdict;
use serde_json::Value;

use super::output::{Output, named, table};
use super::time;
use crate::audit::{self, By, Row};
use crate::claude;
use crate::paths::Paths;
use crate::wire::name_of;

#[derive(clap::Args)]
pub struct Filter {
    /// Only this agent, by name or id
    #[arg(long)]
    agent: Option<String>,
    /// Only from this time on, such as 8h or 2027-01-31
    #[arg(long, value_name = "TIME", value_parser = time::moment)]
    since: Option<Timestamp>,
    /// Only allow, ask or deny
    #[arg(long, value_parser = named::<Verdict>)]
    verdict: Option<Verdict>,
    /// Only this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only what a rule, the user or an agent's owner decided
    #[arg(long)]
    by: Option<By>,
    /// Only inputs that hold this text
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Only the latest N [default: 50 in the table, all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

fn holds(input: &Value, text: &str) -> bool {
    match input {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(fields) => fields.values().any(|field| holds(field, text)),
        other => other.to_string().contains(text),
    }
}

impl Filter {
    fn passes(&self, row: &Row) -> bool {
        self.agent.as_ref().is_none_or(|agent| *agent == row.agent || Some(agent) == row.agent_name.as_ref())
            && self.verdict.is_none_or(|verdict| verdict == row.verdict)
            && self
                .tool
                .as_ref()
                .is_none_or(|tool| row.tool.as_ref().is_some_and(|used| used.eq_ignore_ascii_case(tool)))
            && self.by.is_none_or(|by| by == row.by)
            && self.grep.as_ref().is_none_or(|text| holds(&row.input, text))
    }

    pub fn run(self, paths: &Paths, out: Output) -> Result<()> {
        let limit = self.limit.unwrap_or(if out.json { usize::MAX } else { 50 });
        let text =
            self.grep.clone().or(self.agent.clone()).or(self.verdict.map(name_of)).or(self.by.map(name_of));
        let mut found = audit::newest_holding(paths, self.since, &text.unwrap_or_default())
            .filter(|row| self.passes(row));
        let mut rows: Vec<_> = found.by_ref().take(limit).collect();
        rows.reverse();
        if self.limit.is_none() && found.next().is_some() {
            super::output::warn(format!("these are the latest {limit}; --limit shows more"));
        }
        let cells = |row: &Row| {
            let call = claude::call_line(row.tool.as_deref().unwrap_or_default(), &row.input);
            let rule = row.rule.as_ref().map(|rule| format!("  [{rule}]")).unwrap_or_default();
            let agent = row.agent_name.clone().unwrap_or_else(|| row.agent.clone());
            [
                time::local(row.time),
                agent,
                name_of(row.verdict),
                name_of(row.by),
                name_of(row.channel),
                escaped(&(call + &rule)).replace('\n', "\\n"),
            ]
        };
        out.print(&rows, |rows| {
            if rows.is_empty() {
                "No decisions.".into()
            } else {
                table(["TIME", "AGENT", "VERDICT", "BY", "CHANNEL", "CALL"], rows.iter().map(cells))
            }
        })
    }
}
