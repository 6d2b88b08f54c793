//! Proposes the few safe rules that would have saved the most prompts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use crate::call::{self, Kind};
use crate::glob::{self, listed};
use crate::pattern::{self, domain};
use crate::programs::Preset;
use crate::shell::{self, Action, Arg};
use crate::site::Site;
use crate::{Call, Decision, Policy, Verdict, judge};

/// Commands that are proposed with any arguments.
#[rustfmt::skip]
const FAMILIES: &[&str] = &[
    "git add", "git commit", "git switch -c", "git checkout -b", "gh pr view", "gh pr list", "gh pr diff",
    "gh pr checks", "gh pr status", "gh issue view", "gh issue list", "gh run view", "gh run list", "gh repo view",
    "docker ps", "docker images", "docker compose ps", "npm view", "npm outdated", "cargo search", "cargo info",
    "cargo build", "cargo check", "cargo test", "cargo clippy", "cargo run", "go build", "go test", "npm test",
    "dotnet build", "dotnet test", "swift build", "swift test", "mix test", "bundle exec rspec", "terraform validate",
];
/// Programs and subcommands that are not proposed even word for word, since they destroy, publish or reach out.
const NEVER: &str = "rm rmdir shred dd mkfs truncate mv chmod chown kill pkill killall sudo doas su ssh scp rsync curl \
    wget eval env printenv push reset clean restore checkout rebase merge drop delete destroy apply publish deploy \
    release prune uninstall -D -delete --force";
/// First words of the names of MCP tools that only read.
const MCP_READS: &[&str] = &["get", "list", "search", "read", "find", "view", "describe", "resolve"];
/// Patterns that are weighed against every past call.
const SHORTLIST: usize = 50;

/// A call from a transcript.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PastCall {
    /// The tool's name.
    pub tool: String,
    /// Its exact input.
    pub input: Value,
    /// The agent's project.
    pub project: Option<PathBuf>,
    /// Where the agent's shell was.
    pub cwd: PathBuf,
    /// The user said no.
    pub refused: bool,
    /// How often all this happened.
    pub times: usize,
}

impl PastCall {
    /// The call, as an agent without a name would make it now.
    pub fn call(&self) -> Call<'_> {
        Call {
            tool: &self.tool,
            input: &self.input,
            project: self.project.as_deref(),
            cwd: &self.cwd,
            agent: None,
            unattended: false,
        }
    }

    fn shown(&self) -> String {
        let main = call::main_input(&self.tool).and_then(|(_, field)| self.input[field].as_str());
        main.map_or_else(|| self.tool.clone(), |text| format!("{}({text})", self.tool))
    }
}

/// A rule worth adding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Suggestion {
    /// An allow pattern, or a preset's name.
    pub pattern: String,
    /// It belongs in `presets`, not in a rule.
    pub preset: bool,
    /// Past calls that it allows, together with the other suggestions, and that would be asked without it.
    pub saves: usize,
    /// One of them.
    pub example: String,
}

struct Candidate {
    name: String,
    preset: bool,
    policy: Policy,
}

/// At most `max` rules, those that save most first. None covers a refused call, and neither do all of them together.
///
/// Each call comes with the decision that it gets today, in which its project's own rules may have a part.
pub fn suggest<'p>(
    past: impl IntoIterator<Item = (&'p PastCall, Decision)>,
    policies: &[&Policy],
    max: usize,
) -> Vec<Suggestion> {
    let env = policies
        .iter()
        .map(|policy| &policy.env)
        .find(|env| env.home.is_absolute())
        .cloned()
        .unwrap_or_default();
    let under = |added: &[&Candidate], past: &PastCall| {
        let all: Vec<&Policy> =
            policies.iter().copied().chain(added.iter().map(|candidate| &candidate.policy)).collect();
        judge(&all, &past.call())
    };
    let allowed = |added: &[&Candidate], past: &PastCall| under(added, past).verdict == Verdict::Allow;
    let (mut refused, mut still_asked, mut asked) = (Vec::new(), Vec::new(), Vec::new());
    for (past, today) in past {
        refused.extend(past.refused.then_some(past));
        if matches!(today, Decision { verdict: Verdict::Ask, explicit: false, .. }) {
            if past.refused { &mut still_asked } else { &mut asked }.push(past);
        }
    }
    let keeps_asking = |added: &[&Candidate]| !still_asked.par_iter().any(|past| allowed(added, past));

    let presets = Preset::ALL.map(|preset| {
        let mut policy = Policy::empty(&env);
        policy.add_preset(preset, preset.name().into());
        Candidate { name: preset.name().into(), preset: true, policy }
    });
    let mut chosen: Vec<&Candidate> = Vec::new();
    for preset in &presets {
        if keeps_asking(&[&chosen[..], &[preset]].concat())
            && !refused.iter().any(|past| judge(&[&preset.policy], &past.call()).verdict == Verdict::Allow)
        {
            chosen.push(preset);
        }
    }

    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let found: Vec<_> =
        asked.par_iter().map(|past| patterns(past, &under(&chosen, past), &env.home)).collect();
    for (past, patterns) in asked.iter().zip(found) {
        patterns.into_iter().for_each(|pattern| *counts.entry(pattern).or_default() += past.times);
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let candidate = |(name, _): (String, usize)| Candidate {
        policy: Policy::allowing(&[&name], None, &env),
        name,
        preset: false,
    };
    let shortlist: Vec<Candidate> = counts.into_iter().take(SHORTLIST).map(candidate).collect();
    for candidate in &shortlist {
        // The user may have refused for the sake of any one part.
        let covers_part = |past: &&PastCall| {
            judge(&[&candidate.policy], &past.call())
                .parts
                .iter()
                .any(|part| part.reason.contains(&candidate.name))
        };
        if !refused.iter().any(covers_part) && keeps_asking(&[&chosen[..], &[candidate]].concat()) {
            chosen.push(candidate);
        }
    }

    // Ranked once among all the candidates, then counted again among those that are kept.
    let mut suggestions = Vec::new();
    for _ in 0..2 {
        let saved: Vec<(&PastCall, Decision)> = asked
            .par_iter()
            .map(|&past| (past, under(&chosen, past)))
            .filter(|(_, decision)| decision.verdict == Verdict::Allow)
            .collect();
        // Fewer rules allow nothing more.
        asked = saved.iter().map(|(past, _)| *past).collect();
        let weigh = |candidate: &Candidate| {
            let others: Vec<&Candidate> =
                chosen.iter().copied().filter(|other| other.name != candidate.name).collect();
            // The reason for a command does not name a preset that only lets it touch its files.
            let used = saved.par_iter().filter(|(past, decision)| {
                decision.reason.contains(&candidate.name)
                    || candidate.preset && past.input.get("command").is_some()
            });
            let needed: Vec<_> = used.filter(|(past, _)| !allowed(&others, past)).collect();
            let example = needed.first()?.0.shown();
            Some(Suggestion {
                pattern: candidate.name.clone(),
                preset: candidate.preset,
                saves: needed.iter().map(|(past, _)| past.times).sum(),
                example,
            })
        };
        suggestions = chosen.iter().copied().filter_map(weigh).collect();
        suggestions.sort_by_key(|suggestion: &Suggestion| std::cmp::Reverse(suggestion.saves));
        suggestions.truncate(max);
        chosen.retain(|candidate| suggestions.iter().any(|suggestion| suggestion.pattern == candidate.name));
    }
    suggestions
}

/// Safe patterns for the parts of a call that are still asked about.
fn patterns(past: &PastCall, decision: &Decision, home: &Path) -> Vec<String> {
    let site = Site::new(home, past.project.as_deref());
    let main = call::main_input(&past.tool)
        .map(|(kind, field)| (kind, past.input[field].as_str().unwrap_or_default()));
    let mut patterns: Vec<String> = match main {
        _ if decision.verdict == Verdict::Allow => Vec::new(),
        Some((Kind::Shell, text)) => {
            let open = |shown: String| {
                decision.parts.iter().any(|part| {
                    part.verdict == Verdict::Ask && shown.starts_with(part.text.trim_end_matches('…'))
                })
            };
            let steps = shell::steps(text, &past.cwd, &site);
            let commands = steps.iter().filter_map(|step| match &step.action {
                Action::Run(command) if !step.guess && open(command.shown()) => Some(command),
                _ => None,
            });
            commands.filter_map(|command| command_pattern(command, &site)).collect()
        }
        Some((Kind::Edit, path)) => {
            let real = site.real(&past.cwd.join(path));
            let inside = real
                .as_ref()
                .zip(site.project.as_ref())
                .and_then(|(real, project)| real.parent()?.strip_prefix(project).ok());
            let top =
                inside.and_then(|folder| folder.iter().next()?.to_str()).filter(|top| !top.starts_with('.'));
            top.map(|top| format!("Edit({}/**)", glob::escape(top))).into_iter().collect()
        }
        Some((Kind::Fetch, url)) => {
            domain::host(url).map(|host| format!("WebFetch(domain:{host})")).into_iter().collect()
        }
        _ => {
            let action = past
                .tool
                .strip_prefix("mcp__")
                .and_then(|name| name.split_once("__"))
                .map_or("", |(_, action)| action);
            let reads = past.tool == "WebSearch"
                || action.split(['_', '-']).next().is_some_and(|verb| MCP_READS.contains(&verb));
            reads.then(|| past.tool.clone()).into_iter().collect()
        }
    };
    patterns.sort();
    patterns.dedup();
    patterns
}

fn command_pattern(command: &shell::Command, site: &Site) -> Option<String> {
    let starts = |family: &&&str| {
        family.split(' ').enumerate().all(|(at, word)| command.args.get(at).is_some_and(|arg| arg.is(word)))
    };
    if let Some(family) = FAMILIES.iter().find(starts) {
        return Some(format!("Bash({family} *)"));
    }
    let words: Vec<&str> = command.args.iter().map(Arg::exact).collect::<Option<_>>()?;
    let plain = |word: &&str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:=@,".contains(&byte))
    };
    let harmful = |word: &&str| {
        let outside =
            word.starts_with('/') || word.contains("..") || crate::sensitive::is_secret(Path::new(word));
        outside || listed(NEVER, word) || word.split(['/', ':', '.']).any(|part| listed(NEVER, part))
    };
    // Alone or with only flags, an interpreter would run whatever it is fed.
    let fed = words[1..].iter().all(|word| word.starts_with('-')) && !words[0].contains('/');
    let known = crate::programs::usage(command, site).is_ok_and(|usage| usage.preset != Preset::BuildTest);
    let safe = words.iter().all(plain)
        && !words.iter().any(harmful)
        && !fed
        && !known
        && command.risky_assign().is_none();
    safe.then(|| format!("Bash({})", pattern::literal(&words.join(" "))))
}
