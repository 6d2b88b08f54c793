//! Checks the rules of one file and compiles them into a form that is quick to search.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use crate::config::{Strings, unknown};
use crate::glob::{self, Stars};
use crate::pattern::path::PathPattern;
use crate::pattern::{self, Pattern};
use crate::programs::Preset;
use crate::{Call, ConfigError, Env, Restrictions, RuleSpec, Source, Verdict, judge, parse_call, parse_toml};

/// The project in which examples are judged. It does not exist, so they mean the same on every machine.
const EXAMPLE_PROJECT: &str = "/project";

/// The rules of one file. The default has none and approves nothing.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub(crate) env: Env,
    pub(crate) rules: Vec<Rule>,
    pub(crate) allows: Patterns,
    /// Deny and ask patterns.
    pub(crate) restrictions: Patterns,
    pub(crate) presets: Vec<Entry<Preset>>,
    pub(crate) trusted_folders: Vec<Entry<PathPattern>>,
    /// For a repository's own file: the only folder in which it allows anything.
    pub(crate) confined: Option<PathPattern>,
}

/// What the patterns of one `[[rule]]` share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub within: Vec<PathPattern>,
    pub agents: Vec<Stars>,
    pub unattended: bool,
    pub message: Option<String>,
    pub answers: Vec<Stars>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<T> {
    pub pattern: T,
    pub verdict: Verdict,
    /// An index into the policy's rules.
    pub rule: usize,
    /// The pattern as written, with its file and line.
    pub label: String,
}

/// Patterns sorted by what they can match, so that a call meets few of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns {
    pub by_program: HashMap<String, Vec<Entry<Pattern>>>,
    /// Command patterns that name no single program.
    pub commands: Vec<Entry<Pattern>>,
    pub paths: Vec<Entry<Pattern>>,
    pub others: Vec<Entry<Pattern>>,
}

impl Patterns {
    fn add(&mut self, entry: Entry<Pattern>) {
        match &entry.pattern {
            Pattern::Command(command) => match command.program() {
                Some(program) => self.by_program.entry(program.to_owned()).or_default().push(entry),
                None => self.commands.push(entry),
            },
            Pattern::Path { .. } => self.paths.push(entry),
            _ => self.others.push(entry),
        }
    }

    /// The command patterns that may match this program.
    pub fn for_program<'p>(&'p self, program: &str) -> impl Iterator<Item = &'p Entry<Pattern>> + use<'p> {
        self.by_program.get(program).into_iter().flatten().chain(&self.commands)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RepoFile {
    presets: Vec<Spanned<String>>,
    rule: Vec<RuleSpec>,
}

impl Policy {
    /// Checks and compiles the rules of the user's config file, examples included.
    pub fn compile(
        source: Source,
        presets: &[Spanned<String>],
        rules: &[RuleSpec],
        env: &Env,
    ) -> Result<Self, ConfigError> {
        let compiler = Compiler::new(source, env);
        let policy = compiler.policy(presets, rules)?;
        rules.iter().try_for_each(|rule| compiler.check_examples(rule))?;
        Ok(policy)
    }

    /// Compiles a repository's `.maalem.toml`. Until it is trusted only its deny and ask rules count, and after
    /// that its allow rules reach only the folder that holds it and that folder's git worktrees.
    pub fn from_repo(source: Source, env: &Env, trusted: bool) -> Result<Self, ConfigError> {
        let RepoFile { presets, rule: rules } = parse_toml(source)?;
        if !trusted {
            let policy = Compiler::new(source, env).policy(&presets, &rules)?;
            return Ok(Self {
                env: policy.env,
                rules: policy.rules,
                restrictions: policy.restrictions,
                ..Self::default()
            });
        }
        let folder = exact_folder(source.path.parent().unwrap_or(source.path), env)
            .map_err(|cause| source.error(0, cause))?;
        Ok(Self {
            confined: Some(folder),
            trusted_folders: Vec::new(),
            ..Self::compile(source, &presets, &rules, env)?
        })
    }

    /// Only the deny and ask rules of a good config file. This is many times quicker than [`Policy::compile`], and
    /// judging under it never walks a folder or runs git for the sake of a preset.
    pub fn restricting(source: Source, rules: Restrictions, env: &Env) -> Result<Self, ConfigError> {
        let rules: Vec<_> = rules.into_specs().collect();
        Compiler::new(source, env).policy(&[], &rules)
    }

    /// A policy of allow patterns alone, for a temporary grant. A pattern that cannot be read allows nothing.
    pub fn allowing(patterns: &[impl AsRef<str>], within: Option<&Path>, env: &Env) -> Self {
        let mut policy = Self { env: env.clone(), ..Self::default() };
        if let Ok(within) = within.map(|folder| exact_folder(folder, env)).transpose() {
            policy.rules.push(Rule { within: within.into_iter().collect(), ..Rule::default() });
            for text in patterns.iter().map(AsRef::as_ref) {
                _ = policy.add(text, Verdict::Allow, format!("{text} (granted)"));
            }
        }
        policy
    }

    /// Whether it has any deny or ask rule.
    pub fn restricts(&self) -> bool {
        let Patterns { by_program, commands, paths, others } = &self.restrictions;
        !(by_program.is_empty() && commands.is_empty() && paths.is_empty() && others.is_empty())
    }

    /// A policy with one rule that holds everywhere and has no patterns yet.
    pub(crate) fn empty(env: &Env) -> Self {
        Self { env: env.clone(), rules: vec![Rule::default()], ..Self::default() }
    }

    /// Adds a pattern to the last rule.
    pub(crate) fn add(&mut self, text: &str, verdict: Verdict, label: String) -> Result<(), String> {
        let allows = verdict == Verdict::Allow;
        for pattern in pattern::parse(text, allows, &self.env.home)? {
            let entry = Entry { pattern, verdict, rule: self.rules.len() - 1, label: label.clone() };
            if allows { &mut self.allows } else { &mut self.restrictions }.add(entry);
        }
        Ok(())
    }

    /// Adds a preset to the last rule.
    pub(crate) fn add_preset(&mut self, preset: Preset, label: String) {
        self.presets.push(Entry {
            pattern: preset,
            verdict: Verdict::Allow,
            rule: self.rules.len() - 1,
            label,
        });
    }
}

fn exact_folder(folder: &Path, env: &Env) -> Result<PathPattern, String> {
    PathPattern::folder(&glob::escape(&folder.to_string_lossy()), true, &env.home)
}

struct Compiler<'a> {
    source: Source<'a>,
    line_ends: Vec<usize>,
    env: &'a Env,
}

impl<'a> Compiler<'a> {
    fn new(source: Source<'a>, env: &'a Env) -> Self {
        Self { source, line_ends: source.line_ends(), env }
    }

    fn label(&self, at: usize, text: &str) -> String {
        format!(
            "{text} ({}:{})",
            self.source.path.display(),
            self.line_ends.partition_point(|&end| end < at) + 1
        )
    }

    fn policy(&self, presets: &[Spanned<String>], rules: &[RuleSpec]) -> Result<Policy, ConfigError> {
        let mut policy = Policy::empty(self.env);
        for preset in presets {
            self.preset(&mut policy, preset.span().start, preset.get_ref())?;
        }
        for spec in rules {
            self.check_shape(spec)?;
            policy.rules.push(self.scope(spec)?);
            self.patterns(&mut policy, spec)?;
        }
        Ok(policy)
    }

    fn preset(&self, policy: &mut Policy, at: usize, name: &str) -> Result<(), ConfigError> {
        let preset = Preset::ALL.into_iter().find(|preset| preset.name() == name);
        let preset = preset
            .ok_or_else(|| self.source.error(at, unknown("preset", name, &Preset::ALL.map(Preset::name))))?;
        policy.add_preset(preset, self.label(at, &format!("preset {name}")));
        Ok(())
    }

    /// Refuses keys that would silently do nothing, or far more than they seem to.
    fn check_shape(&self, spec: &RuleSpec) -> Result<(), ConfigError> {
        let first = |lists: &[&Strings]| lists.iter().find_map(|list| list.at);
        let question =
            spec.allow.items.iter().find(|(_, text)| text.trim_start().starts_with("AskUserQuestion("));
        let idle = first(&[&spec.allow, &spec.ask, &spec.deny, &spec.presets, &spec.trust]).is_none();
        let stray = first(&[&spec.within, &spec.agent, &spec.examples])
            .or(spec.message.as_ref().map(|text| text.span().start));
        let empty = [&spec.within, &spec.agent]
            .into_iter()
            .find_map(|list| list.at.filter(|_| list.items.is_empty()));
        let faults = [
            (stray.filter(|_| idle), "this rule has no `allow`, `ask`, `deny`, `presets` or `trust`"),
            (empty, "an empty list matches nothing; leave the key out to match everything"),
            (
                question.map(|(at, _)| *at).filter(|_| spec.answer.items.is_empty()),
                "a rule for a question needs an `answer`",
            ),
            (
                spec.answer.at.filter(|_| question.is_none()),
                "`answer` needs an `AskUserQuestion(...)` pattern in `allow`",
            ),
            (
                spec.trust.at.and(first(&[&spec.within, &spec.agent])),
                "`trust` names its folders itself and takes no `in` or `agent`",
            ),
        ];
        faults
            .into_iter()
            .try_for_each(|(at, cause)| at.map_or(Ok(()), |at| Err(self.source.error(at, cause))))
    }

    fn folders(&self, list: &Strings) -> Result<Vec<PathPattern>, ConfigError> {
        let folder = |(at, text): &(usize, String)| {
            PathPattern::folder(text, true, &self.env.home).map_err(|cause| self.source.error(*at, cause))
        };
        list.items.iter().map(folder).collect()
    }

    fn scope(&self, spec: &RuleSpec) -> Result<Rule, ConfigError> {
        let stars = |list: &Strings| list.items.iter().map(|(_, text)| pattern::stars(text)).collect();
        Ok(Rule {
            within: self.folders(&spec.within)?,
            agents: stars(&spec.agent),
            unattended: spec.unattended,
            message: spec.message.clone().map(Spanned::into_inner),
            answers: stars(&spec.answer),
        })
    }

    fn patterns(&self, policy: &mut Policy, spec: &RuleSpec) -> Result<(), ConfigError> {
        for (verdict, list) in
            [(Verdict::Allow, &spec.allow), (Verdict::Ask, &spec.ask), (Verdict::Deny, &spec.deny)]
        {
            for (at, text) in &list.items {
                policy
                    .add(text, verdict, self.label(*at, text))
                    .map_err(|cause| self.source.error(*at, cause))?;
            }
        }
        for (pattern, (at, text)) in self.folders(&spec.trust)?.into_iter().zip(&spec.trust.items) {
            let label = self.label(*at, &format!("trust {text}"));
            policy.trusted_folders.push(Entry {
                pattern,
                verdict: Verdict::Allow,
                rule: policy.rules.len() - 1,
                label,
            });
        }
        spec.presets.items.iter().try_for_each(|(at, name)| self.preset(policy, *at, name))
    }

    /// Judges each example under its own rule alone, whatever its scope.
    fn check_examples(&self, spec: &RuleSpec) -> Result<(), ConfigError> {
        if spec.examples.items.is_empty() && spec.counterexamples.items.is_empty() {
            return Ok(());
        }
        let mut alone = Policy::empty(self.env);
        alone.rules[0].answers = self.scope(spec)?.answers;
        self.patterns(&mut alone, spec)?;
        for (list, expected) in [(&spec.examples, true), (&spec.counterexamples, false)] {
            for (at, text) in &list.items {
                let (tool, input) =
                    parse_call(text).map_err(|error| self.source.error(*at, error.to_string()))?;
                let call = Call::in_project(&tool, &input, Path::new(EXAMPLE_PROJECT));
                let decision = judge(&[&alone], &call);
                if expected != (decision.verdict == Verdict::Allow || decision.explicit) {
                    let cause =
                        if expected { "does not match its example" } else { "matches its counterexample" };
                    return Err(self
                        .source
                        .error(*at, format!("the rule {cause} `{text}`: {}", decision.reason)));
                }
            }
        }
        Ok(())
    }
}
