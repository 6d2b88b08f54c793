//! A shell command line: every program, redirect and substitution in it gets a verdict of its own.

use std::path::Path;

use super::file::{File, is_stream};
use super::guard::{changed_operands, named_files};
use super::{Finding, Hit, Judge, Ruling};
use crate::Verdict;
use crate::glob::listed;
use crate::pattern::command::{CommandPattern, Subject};
use crate::pattern::{Fit, Pattern};
use crate::programs::search::Tree;
use crate::programs::{self, Access, Preset, Usage};
use crate::shell::{self, Action, Arg, Command, Step, Touch};

/// Programs that take code of another language, in which a command may be named.
const INTERPRETERS: &str = "python node nodejs deno bun perl ruby php lua awk gawk mawk sed osascript";

pub(super) fn command_pattern(pattern: &Pattern) -> Option<&CommandPattern> {
    match pattern {
        Pattern::Command(command) => Some(command),
        _ => None,
    }
}

/// One command line being judged.
struct Line<'j, 'a> {
    judge: &'j Judge<'a>,
    text: &'j str,
    steps: &'j [Step],
    /// A rule for every command, or for exactly this line.
    blanket: Option<Hit<'a>>,
    /// For each step so far, the pattern that matched it.
    matched: Vec<Option<Hit<'a>>>,
    /// Whether the whole line was searched for restricted names yet.
    searched: bool,
}

impl<'a> Judge<'a> {
    pub(super) fn shell(&self, field: &str) -> Vec<Finding<'a>> {
        let Some(text) = self.call.input[field].as_str() else {
            return vec![
                Ruling::ask(format!("its `{field}` is missing or is not text")).about(self.call.tool),
            ];
        };
        let steps = shell::steps(text, self.call.cwd, &self.site);
        let text = text.trim_matches([' ', '\t', '\n']);
        let is_line = |pattern: &Pattern| {
            command_pattern(pattern).is_some_and(|own| own.is_exact() && own.matches_typed(text))
        };
        let blanket = self
            .tool_allowed(true)
            .or_else(|| self.allowed(|policy| &policy.allows.commands, is_line).next());
        let mut line =
            Line { judge: self, text, steps: &steps, blanket, matched: Vec::new(), searched: false };
        let mut findings: Vec<_> = steps.iter().filter_map(|step| line.step(step)).collect();
        // A deny pattern such as `curl * | sh` is about the line, not about any one command.
        let typed = |pattern: &Pattern| {
            command_pattern(pattern).is_some_and(|own| own.spans_commands() && own.matches_typed(text)).into()
        };
        findings
            .extend(self.restricted(|patterns| &patterns.commands, typed).map(|ruling| ruling.about(text)));
        if self.call.input["dangerouslyDisableSandbox"] == true {
            findings.push(Ruling::ask("it asks to leave the sandbox, so no rule approves it").about(text));
        }
        findings
    }
}

impl<'a> Line<'_, 'a> {
    fn step(&mut self, step: &Step) -> Option<Finding<'a>> {
        self.matched.push(None);
        let (text, ruling) = match &step.action {
            Action::Run(command) => (command.shown(), self.command(step, command, false)?),
            Action::Wrap(command) => (command.shown(), self.command(step, command, true)?),
            Action::File { touch, target, cwd } => {
                let access = Access { touch: *touch, target: target.clone(), tree: None };
                let sign = [(Touch::Write, "> "), (Touch::Read, "< ")]
                    .iter()
                    .find(|(own, _)| own == touch)
                    .map_or("", |(_, sign)| sign);
                (format!("{sign}{}", target.shown()), self.redirect(step, &access, cwd.as_deref())?)
            }
            Action::Variable { .. } if step.guess => return None,
            Action::Variable { text, why } => {
                (text.clone(), self.covered(step, None).map_or_else(|| Ruling::ask(why), Ruling::by))
            }
            Action::Hidden { text, .. } if step.guess => {
                (text.clone(), self.judge.named_restriction(text, false)?)
            }
            Action::Hidden { text, why } => {
                let first = !std::mem::replace(&mut self.searched, true);
                let named = first.then(|| self.judge.named_restriction(self.text, false)).flatten();
                let named =
                    named.map(|ruling| Ruling { reason: format!("{why}; {}", ruling.reason), ..ruling });
                (text.clone(), named.unwrap_or_else(|| Ruling::ask(why)))
            }
        };
        Some(ruling.about(&text))
    }

    /// A rule that covers the step from above: one for the whole line, or for a command that runs it.
    fn covered(&self, step: &Step, subject: Option<&Subject>) -> Option<Hit<'a>> {
        let parents = std::iter::successors(step.parent, |&at| self.steps[at].parent);
        let covers =
            |own: &CommandPattern| own.is_exact() || subject.is_some_and(|inner| own.allows_inner(inner));
        self.blanket.or_else(|| {
            parents
                .filter_map(|at| self.matched[at])
                .find(|hit| hit.pattern.and_then(command_pattern).is_some_and(covers))
        })
    }

    fn redirect(&self, step: &Step, access: &Access, cwd: Option<&Path>) -> Option<Ruling<'a>> {
        let judge = self.judge;
        if is_stream(access) {
            return None;
        }
        let file = judge.look_up(access, cwd);
        let stopped = self.file_restriction(&file).or_else(|| judge.forbidden_write(&file).map(Ruling::ask));
        if stopped.is_some() || step.guess {
            return stopped;
        }
        let by_file = || judge.file_allowed(&file, judge.preset_for(access.touch), None);
        Some(match self.covered(step, None).map_or_else(by_file, Ok) {
            Ok(hit) => Ruling::by(hit),
            Err(_)
                if access.touch == Touch::List && file.real.is_some_and(|real| judge.site.holds(&real)) =>
            {
                Ruling::neutral("it lists the project")
            }
            Err(why) => Ruling::ask(why),
        })
    }

    /// Merely seeing the name of a restricted file stops an approval, but is not itself refused.
    fn file_restriction(&self, file: &File) -> Option<Ruling<'a>> {
        let ruling = self.judge.file_restriction(file)?;
        Some(if file.access.touch == Touch::List { soften(ruling) } else { ruling })
    }

    fn command(&mut self, step: &Step, command: &Command, wraps: bool) -> Option<Ruling<'a>> {
        let judge = self.judge;
        let subject = Subject::new(command, judge.policies.iter().any(|policy| policy.restricts()));
        let fit = |pattern: &Pattern| command_pattern(pattern).map_or(Fit::No, |own| own.restricts(&subject));
        let mut stopped = judge.restricted(|patterns| patterns.for_program(&subject.program), fit);
        if stopped.as_ref().is_some_and(|ruling| ruling.verdict == Verdict::Deny) {
            return stopped;
        }

        let usage =
            if wraps { Err("no rule covers it".into()) } else { programs::usage(command, &judge.site) };
        let cwd = command.cwd.as_deref();
        let accesses = usage.iter().flat_map(|usage| &usage.accesses).filter(|access| !is_stream(access));
        let files: Vec<File> = accesses.map(|access| judge.look_up(access, cwd)).collect();
        if !wraps {
            stopped = Ruling::stricter(stopped, self.stopped_by_files(command, usage.as_ref().ok(), &files));
        }
        if usage.is_err()
            && listed(
                INTERPRETERS,
                subject.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
            )
        {
            let code = command.args.iter().map(|arg| arg.text.as_str()).chain(command.stdin.text());
            let named =
                code.filter(|code| code.contains(['(', ' '])).map(|code| judge.named_restriction(code, true));
            stopped = named.fold(stopped, Ruling::stricter);
        }
        if stopped.is_some() || step.guess {
            return stopped;
        }

        let allows = |pattern: &Pattern| command_pattern(pattern).is_some_and(|own| own.allows(&subject));
        let mut own = judge.allowed(|policy| policy.allows.for_program(&subject.program), allows);
        // An exact pattern also covers what the command runs, so it is the better one to keep.
        let own = if wraps {
            own.max_by_key(|hit| hit.pattern.and_then(command_pattern).is_some_and(CommandPattern::is_exact))
        } else {
            own.next()
        };
        self.matched.pop();
        self.matched.push(own);
        if let Some(hit) = own.or_else(|| self.covered(step, Some(&subject))) {
            return Some(Ruling::by(hit));
        }
        Some(match (command.risky_assign(), &usage) {
            (Some(name), _) => Ruling::ask(format!("{name} in front of it can change what it does")),
            (None, _) if wraps && command.standard_name().is_some() => {
                Ruling::neutral("it only runs the next command")
            }
            (None, Ok(usage)) => self.by_preset(command, usage, &files).unwrap_or_else(Ruling::ask),
            (None, Err(why)) => Ruling::ask(
                subject
                    .unnamed()
                    .map_or(why.clone(), |flag| format!("`{flag}` can run or write something else")),
            ),
        })
    }

    /// What path rules and the guard say about the files of a command.
    fn stopped_by_files(
        &self,
        command: &Command,
        usage: Option<&Usage>,
        files: &[File],
    ) -> Option<Ruling<'a>> {
        let (judge, cwd) = (self.judge, command.cwd.as_deref());
        let reads_only = usage.is_some_and(|usage| usage.preset == Preset::ReadOnly);
        let understood = usage.is_some_and(|usage| usage.preset != Preset::BuildTest);
        let write = |target: Arg| Access { touch: Touch::Write, target, tree: Some(Tree::Carried) };
        let changed: Vec<Access> =
            if reads_only { Vec::new() } else { changed_operands(command).into_iter().map(write).collect() };
        let changed: Vec<File> = changed
            .iter()
            .filter(|access| !is_stream(access))
            .map(|access| judge.look_up(access, cwd))
            .collect();

        let mut stopped = None;
        if judge.restricts_paths() {
            stopped = files
                .iter()
                .chain(&changed)
                .map(|file| self.file_restriction(file))
                .fold(None, Ruling::stricter);
            for target in if understood { Vec::new() } else { named_files(command) } {
                // What an unknown program does with a file cannot be told: it is taken to read, and may write.
                let restriction = |touch| {
                    judge.file_restriction(
                        &judge.look_up(&Access { touch, target: target.clone(), tree: None }, cwd),
                    )
                };
                stopped = Ruling::stricter(
                    stopped,
                    restriction(Touch::Write).and_then(|ruling| {
                        // A bare word that names no file, as in `kubectl get secrets`, is just a word.
                        let is_path = target.text.contains(['.', '/']);
                        let exists = target.path(cwd).map_or(is_path, |path| path.exists());
                        let sure = restriction(Touch::Read).filter(|_| exists);
                        sure.or_else(|| (exists || is_path).then(|| soften(ruling)))
                    }),
                );
            }
            if let Some(probe) = usage.and_then(|usage| usage.prints.as_ref()) {
                let restriction = |path: &Path| judge.path_restriction(Touch::Read, path);
                stopped = match probe.files(|path| restriction(path).is_some()) {
                    Ok(files) => files.iter().map(|path| restriction(path)).fold(stopped, Ruling::stricter),
                    Err(why) => stopped.or(Some(Ruling::ask(why))),
                };
            }
        }
        let forbidden = || {
            files
                .iter()
                .find_map(|file| judge.forbidden_write(file))
                .or_else(|| judge.forbidden_command(command, &changed, understood))
        };
        stopped.or_else(|| forbidden().map(Ruling::ask))
    }

    fn by_preset(&self, command: &Command, usage: &Usage, files: &[File]) -> Result<Ruling<'a>, String> {
        let judge = self.judge;
        let inside = |file: &File| file.real.as_deref().is_some_and(|real| judge.site.holds(real));
        let hit = match judge.preset(usage.preset) {
            Some(hit) => hit,
            None if usage.neutral && command.inherits.is_none() && files.iter().all(inside) => {
                return Ok(Ruling::neutral("it only steers the shell"));
            }
            None if usage.neutral => return Err("no rule covers it".into()),
            None => return Err(format!("no rule covers it, and the {} preset is not on", usage.preset)),
        };
        if let Some(name) = &command.inherits {
            return Err(format!("it reads ${name}, which could hold a secret"));
        }
        for file in files {
            let reading = file.access.touch != Touch::Write || usage.preset == Preset::BuildTest;
            judge.file_allowed(
                file,
                if reading { Some(hit) } else { judge.preset_for(Touch::Write) },
                None,
            )?;
        }
        if let Some(probe) = &usage.prints {
            let files = probe.files(|path| judge.printed_allowed(path).is_err())?;
            files.iter().try_for_each(|path| judge.printed_allowed(path))?;
        }
        Ok(Ruling::by(hit))
    }
}

/// A restriction that only keeps the part from being approved.
fn soften(ruling: Ruling) -> Ruling {
    let reason =
        ruling.rule.map_or(ruling.reason, |hit| format!("it names a file that {} covers", hit.label));
    Ruling { verdict: Verdict::Ask, explicit: false, reason, ..ruling }
}
