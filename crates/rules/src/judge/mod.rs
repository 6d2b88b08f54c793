//! Gives each part of a call its verdict, and the call the strictest of them.
//!
//! For every part the order is the same: deny and ask rules, then what no rule may approve, then allow rules and
//! presets. What is left is a question for the user.

mod dialog;
mod file;
mod guard;
mod mention;
mod shell;
mod tool;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;

pub use dialog::trusts_folder;

use crate::call::{self, Kind};
use crate::pattern::path::{Names, PathPattern};
use crate::pattern::{Fit, Pattern};
use crate::policy::{Entry, Patterns, Policy, Rule};
use crate::programs::Preset;
use crate::project::main_checkout;
use crate::site::Site;
use crate::{Call, Decision, Part, Verdict};

/// Parts shown of one call; a loop can make thousands.
const MAX_PARTS: usize = 50;
/// Characters shown of a part.
const MAX_SHOWN: usize = 160;

/// Judges a call under all the policies at once: deny beats ask beats allow, and with no match the verdict is ask.
pub fn judge(policies: &[&Policy], call: &Call) -> Decision {
    examine(policies, call).0
}

/// The decision, and the first deny or ask rule that had any bearing on it.
pub(crate) fn examine(policies: &[&Policy], call: &Call) -> (Decision, Option<String>) {
    let home = policies.iter().map(|policy| policy.env.home.as_path()).find(|home| home.is_absolute());
    let site = Site::new(home.unwrap_or(Path::new("")), call.project);
    let judge = Judge {
        policies,
        call,
        site,
        project: OnceCell::new(),
        cwd: OnceCell::new(),
        checkout: OnceCell::new(),
        protected: OnceCell::new(),
    };
    let mut answers = BTreeMap::new();
    let mut findings = match call::main_input(call.tool) {
        Some((Kind::Shell, field)) => judge.shell(field),
        Some((kind @ (Kind::Read | Kind::Edit), field)) => vec![judge.file_tool(kind, field)],
        Some((Kind::Question, field)) => judge.questions(field, &mut answers),
        _ => vec![judge.other_tool()],
    };
    findings.extend(judge.tool_restriction().map(|ruling| ruling.about(call.tool)));
    let bearing = findings
        .iter()
        .find(|finding| finding.ruling.verdict > Verdict::Allow && finding.ruling.rule.is_some());
    let bearing = bearing.and_then(|finding| finding.ruling.rule).map(|hit| hit.label.to_owned());
    (decide(&findings, answers), bearing)
}

struct Judge<'a> {
    policies: &'a [&'a Policy],
    call: &'a Call<'a>,
    site: Site<'a>,
    project: OnceCell<Option<Names>>,
    cwd: OnceCell<Option<Names>>,
    /// The main checkout of a project that is a git worktree.
    checkout: OnceCell<Option<Names>>,
    /// The policies' protected folders, as given and by their real target, in lower case.
    protected: OnceCell<Vec<String>>,
}

/// A rule that applies.
#[derive(Clone, Copy)]
struct Hit<'a> {
    verdict: Verdict,
    label: &'a str,
    rule: &'a Rule,
    pattern: Option<&'a Pattern>,
}

/// A verdict on one part.
struct Ruling<'a> {
    verdict: Verdict,
    explicit: bool,
    reason: String,
    /// An allow without one is harmless, but approves nothing by itself.
    rule: Option<Hit<'a>>,
}

struct Finding<'a> {
    text: String,
    ruling: Ruling<'a>,
}

impl<'a> Ruling<'a> {
    fn ask(reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Ask, explicit: false, reason: reason.into(), rule: None }
    }

    fn neutral(reason: &str) -> Self {
        Self { verdict: Verdict::Allow, ..Self::ask(reason) }
    }

    fn by(hit: Hit<'a>) -> Self {
        let verb = match hit.verdict {
            Verdict::Allow => "allowed by",
            Verdict::Ask => "put to you by",
            Verdict::Deny => "denied by",
        };
        Self {
            verdict: hit.verdict,
            explicit: hit.verdict > Verdict::Allow,
            reason: format!("{verb} {}", hit.label),
            rule: Some(hit),
        }
    }

    fn strictness(&self) -> (Verdict, bool) {
        (self.verdict, self.explicit)
    }

    fn stricter(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        other.into_iter().chain(one).max_by_key(Self::strictness)
    }

    fn about(self, text: &str) -> Finding<'a> {
        Finding { text: clip(text), ruling: self }
    }
}

fn clip(text: &str) -> String {
    text.char_indices()
        .nth(MAX_SHOWN)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

impl<'a> Judge<'a> {
    fn project(&self) -> Option<&Names> {
        self.project.get_or_init(|| self.site.project.as_deref().map(Names::of)).as_ref()
    }

    /// Where a relative deny or ask pattern starts. An agent without a project is held to those of its folder.
    fn anchor(&self) -> Option<&Names> {
        let cwd = || self.site.real(self.call.cwd).map(|cwd| Names::of(&cwd));
        self.project().or_else(|| self.cwd.get_or_init(cwd).as_ref())
    }

    fn works_in(&self, folder: &PathPattern) -> bool {
        let checkout =
            || self.site.project.as_deref().and_then(main_checkout).map(|folder| Names::of(&folder));
        self.project().is_some_and(|project| folder.covers(project, None))
            || self
                .checkout
                .get_or_init(checkout)
                .as_ref()
                .is_some_and(|checkout| folder.covers(checkout, None))
    }

    /// The entry as a hit, if its rule's scope takes in this call.
    fn hit<T>(&self, policy: &'a Policy, entry: &'a Entry<T>) -> Option<Hit<'a>> {
        let rule = &policy.rules[entry.rule];
        let allows = entry.verdict == Verdict::Allow;
        let stands_in =
            |folder: &PathPattern| !allows && self.anchor().is_some_and(|place| folder.covers(place, None));
        let applies = (!allows || rule.unattended || !self.call.unattended)
            && (rule.agents.is_empty()
                || self.call.agent.is_some_and(|name| rule.agents.iter().any(|agent| agent.matches(name))))
            && (rule.within.is_empty()
                || rule.within.iter().any(|folder| self.works_in(folder) || stands_in(folder)))
            && (!allows || policy.confined.as_ref().is_none_or(|folder| self.works_in(folder)));
        applies.then_some(Hit { verdict: entry.verdict, label: &entry.label, rule, pattern: None })
    }

    /// The allow rules that match, among those that `pick` selects.
    fn allowed<I: IntoIterator<Item = &'a Entry<Pattern>>>(
        &self,
        pick: impl Fn(&'a Policy) -> I,
        matches: impl Fn(&Pattern) -> bool,
    ) -> impl Iterator<Item = Hit<'a>> {
        let entries = self
            .policies
            .iter()
            .flat_map(move |&policy| pick(policy).into_iter().map(move |entry| (policy, entry)));
        let matching = entries.filter(move |(_, entry)| matches(&entry.pattern));
        matching.filter_map(|(policy, entry)| {
            Some(Hit { pattern: Some(&entry.pattern), ..self.hit(policy, entry)? })
        })
    }

    /// The strictest deny or ask rule that may cover the part, among those that `pick` selects.
    fn restricted<I: IntoIterator<Item = &'a Entry<Pattern>>>(
        &self,
        pick: impl Fn(&'a Patterns) -> I,
        fit: impl Fn(&Pattern) -> Fit,
    ) -> Option<Ruling<'a>> {
        let mut strictest: Option<((bool, Verdict), Fit, Hit)> = None;
        for &policy in self.policies {
            for entry in pick(&policy.restrictions) {
                let fit = fit(&entry.pattern);
                let rank = (fit == Fit::Yes && entry.verdict == Verdict::Deny, entry.verdict);
                if fit > Fit::No && strictest.is_none_or(|(best, ..)| rank > best) {
                    strictest = self.hit(policy, entry).map(|hit| (rank, fit, hit)).or(strictest);
                }
            }
        }
        strictest.map(|(_, fit, hit)| match fit {
            Fit::Yes => Ruling::by(hit),
            _ => Ruling {
                verdict: if self.call.unattended { hit.verdict } else { Verdict::Ask },
                reason: format!("it may fall under {}", hit.label),
                ..Ruling::by(hit)
            },
        })
    }

    fn preset(&self, preset: Preset) -> Option<Hit<'a>> {
        let entries =
            self.policies.iter().flat_map(|&policy| policy.presets.iter().map(move |entry| (policy, entry)));
        entries
            .filter(|(_, entry)| entry.pattern == preset)
            .find_map(|(policy, entry)| self.hit(policy, entry))
    }
}

fn decide(findings: &[Finding], answers: BTreeMap<String, String>) -> Decision {
    let rank = |finding: &&Finding| {
        (
            finding.ruling.strictness(),
            finding.ruling.verdict == Verdict::Allow && finding.ruling.rule.is_some(),
        )
    };
    let deciding = findings.iter().rev().max_by_key(rank);
    let mut parts: Vec<Part> = Vec::new();
    for finding @ Finding { text, ruling } in findings {
        let wanted =
            parts.len() < MAX_PARTS || deciding.is_some_and(|deciding| std::ptr::eq(deciding, finding));
        if wanted && !parts.iter().any(|part| part.text == *text && part.verdict == ruling.verdict) {
            parts.push(Part { text: text.clone(), verdict: ruling.verdict, reason: ruling.reason.clone() });
        }
    }
    let Some(Finding { text, ruling }) =
        deciding.filter(|finding| finding.ruling.verdict > Verdict::Allow || finding.ruling.rule.is_some())
    else {
        let reason = "no rule covers it".into();
        return Decision {
            verdict: Verdict::Ask,
            reason,
            rule: None,
            message: None,
            explicit: false,
            parts,
            answers: BTreeMap::new(),
        };
    };
    let allowed = ruling.verdict == Verdict::Allow;
    let mut reason = if allowed { ruling.reason.clone() } else { format!("`{text}`: {}", ruling.reason) };
    for hit in findings.iter().filter_map(|finding| finding.ruling.rule).filter(|_| allowed).take(MAX_PARTS) {
        if !reason.contains(hit.label) {
            reason = format!("{reason} and {}", hit.label);
        }
    }
    let rule = ruling.rule.filter(|_| allowed || ruling.explicit);
    Decision {
        verdict: ruling.verdict,
        reason: reason.replace('\n', " "),
        rule: rule.map(|hit| hit.label.to_owned()),
        message: rule.and_then(|hit| hit.rule.message.clone()),
        explicit: ruling.explicit,
        parts,
        answers: if allowed { answers } else { BTreeMap::new() },
    }
}
