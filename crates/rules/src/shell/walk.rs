//! Follows a parsed command line along every path that it could take, noting each step.

use std::path::Path;
use std::rc::Rc;

use super::ast::*;
use super::parse::parse;
use super::state::{Outcome, State, Value};
use super::{Action, Arg, Command, Known, Step, Stream, Touch, variables};
use crate::glob::listed;
use crate::programs;
use crate::site::Site;

/// Work allowed for one command line, in bytes expanded; loops and variables could otherwise multiply it.
const BUDGET: usize = 4_000_000;
/// What a command costs of it, which allows some thousands of them.
pub(super) const COMMAND_COST: usize = 500;
/// What an argument costs besides its text.
pub(super) const ARG_COST: usize = 32;
/// Programs that may take only a part of their input and leave the rest, cut anywhere, to the next reader.
const PARTIAL_READERS: &str =
    "head sed awk gawk mawk nawk grep egrep fgrep rg jq od xxd hexdump cmp comm join diff file read";
/// Bytes kept of code that cannot be followed, which is more than is ever shown.
const MAX_HIDDEN: usize = 1024;
/// Wrappers and `sh -c` inside one another.
const MAX_WRAPPERS: usize = 8;

/// Lists what a command line may do when it starts in `cwd`.
pub(crate) fn steps(text: &str, cwd: &Path, site: &Site) -> Vec<Step> {
    let mut walker = Walker {
        site,
        steps: Vec::new(),
        parent: None,
        guess: false,
        inherits: None,
        exits: Vec::new(),
        changed_files: false,
        created_files: false,
        odd_names: false,
        substitutions: 0,
        budget: BUDGET,
        wrappers: 0,
    };
    walker.script(text, State::at(cwd.is_absolute().then(|| cwd.into())), false);
    if walker.budget == 0 {
        walker.hidden(text, "it expands to more than can be checked");
    }
    walker.steps
}

pub(super) struct Walker<'w> {
    pub site: &'w Site<'w>,
    pub steps: Vec<Step>,
    pub parent: Option<usize>,
    pub guess: bool,
    /// A variable of the environment met in the words being expanded.
    pub inherits: Option<String>,
    /// The states at each `break` and `continue` so far.
    pub exits: Vec<State>,
    /// An earlier step may have removed a folder that is there now.
    pub changed_files: bool,
    /// An earlier step may have made a file that is not there now.
    pub created_files: bool,
    /// An earlier step may have made a file whose name reads as a flag or as several words.
    pub odd_names: bool,
    /// How many have been followed so far.
    substitutions: usize,
    budget: usize,
    wrappers: usize,
}

/// What a node is run with, besides the state.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s, 'a> {
    pub heredocs: &'s [Word<'a>],
    pub stdin: &'s Stream,
    /// The node itself reads a pipe.
    pub piped: bool,
}

impl Walker<'_> {
    /// Takes from the budget, and says whether any is left.
    pub fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        self.budget > 0
    }

    pub fn push(&mut self, action: Action) -> usize {
        self.steps.push(Step { action, parent: self.parent, guess: self.guess });
        self.steps.len() - 1
    }

    pub fn hidden(&mut self, text: &str, why: &str) {
        self.spend(text.len());
        // Only a guess is searched by its own text; any other is merely shown.
        let text = if self.guess { text } else { &text[..text.floor_char_boundary(MAX_HIDDEN)] };
        self.push(Action::Hidden { text: text.to_owned(), why: why.to_owned() });
    }

    /// Runs `inner` for the steps that the step `parent` starts.
    pub fn under<T>(&mut self, parent: usize, guess: bool, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.wrappers == MAX_WRAPPERS {
            self.budget = 0;
            return None;
        }
        let outer = (self.parent, self.guess, self.wrappers);
        (self.parent, self.guess, self.wrappers) = (Some(parent), self.guess || guess, self.wrappers + 1);
        let result = inner(self);
        (self.parent, self.guess, self.wrappers) = outer;
        Some(result)
    }

    /// Parses and follows some shell code; `plain_sh` if the shell that runs it may lack Bash's syntax.
    pub fn script(&mut self, text: &str, state: State, plain_sh: bool) -> State {
        if !self.spend(text.len()) {
            return state;
        }
        match parse(text) {
            Ok(script) => {
                if plain_sh && !script.posix {
                    self.hidden(text, "it gives `sh` syntax that only some shells have");
                }
                self.list(
                    &script.list,
                    state,
                    Scope { heredocs: &script.heredocs, stdin: &Stream::UNKNOWN, piped: false },
                )
                .0
                .any()
            }
            Err(found) => {
                self.hidden(text, &format!("it cannot be parsed: it has {found}"));
                state
            }
        }
    }

    pub fn list(&mut self, list: &List, state: State, scope: Scope) -> (Outcome, Stream) {
        let (mut outcome, mut output) = (Outcome::either(state), Stream::UNKNOWN);
        for chain in list {
            let before = outcome.any();
            // A background command gets an empty input in place of the pipe.
            let scope = Scope { piped: scope.piped && !chain.background, ..scope };
            (outcome, output) = self.pipeline(&chain.first, before.clone(), scope);
            for (joint, pipeline) in &chain.rest {
                let Outcome { success, failure } = outcome;
                outcome = if *joint == Joint::And {
                    let next = self.pipeline(pipeline, success, scope).0;
                    Outcome { failure: next.failure.merge(&failure), ..next }
                } else {
                    let next = self.pipeline(pipeline, failure, scope).0;
                    Outcome { success: next.success.merge(&success), ..next }
                };
            }
            if chain.background {
                // zsh runs all but the last pipeline in the shell itself.
                outcome = Outcome::either(outcome.any().merge(&before));
            }
        }
        let single = matches!(list.as_slice(), [chain] if chain.rest.is_empty());
        (outcome, if single { output } else { Stream::UNKNOWN })
    }

    /// Follows the commands of a substitution, and returns their output.
    pub fn substitute(&mut self, list: &List, state: &State, scope: Scope) -> Stream {
        self.substitutions += 1;
        self.list(list, state.clone(), Scope { stdin: &Stream::UNKNOWN, ..scope }).1
    }

    fn pipeline(&mut self, pipeline: &Pipeline, state: State, scope: Scope) -> (Outcome, Stream) {
        let (mut outcome, mut output) = (Outcome::either(state.clone()), scope.stdin.clone());
        for (at, node) in pipeline.nodes.iter().enumerate() {
            (outcome, output) = self.node(node, &state, Scope { stdin: &output, piped: at > 0, ..scope });
        }
        if pipeline.nodes.len() > 1 {
            // zsh runs the last command in the shell itself, and Bash does not.
            outcome = Outcome::either(outcome.any().merge(&state));
        }
        if pipeline.negated {
            std::mem::swap(&mut outcome.success, &mut outcome.failure);
        }
        (outcome, output)
    }

    /// Follows a node once for each folder that the shell may be in.
    fn node(&mut self, node: &Node, state: &State, scope: Scope) -> (Outcome, Stream) {
        if !self.spend(COMMAND_COST + node.source.len()) {
            return (Outcome::either(state.clone()), Stream::UNKNOWN);
        }
        if state.folders.len() > 1 {
            let each = state.folders.iter().map(|folder| {
                let mut state = state.clone();
                state.folders = vec![folder.clone()];
                self.node(node, &state, scope).0
            });
            let merged = each.reduce(|all, next| all.merge(&next));
            return (merged.unwrap_or_else(|| Outcome::either(state.clone())), Stream::UNKNOWN);
        }
        let outer = self.inherits.take();
        let substitutions = self.substitutions;
        let stdin = self.redirects(node, state, scope);
        // A substitution shares the node's input, and may take any part of it.
        let stdin = stdin.or((self.substitutions > substitutions).then_some(Stream::UNKNOWN));
        let scope = Scope {
            stdin: stdin.as_ref().unwrap_or(scope.stdin),
            piped: scope.piped && stdin.is_none(),
            ..scope
        };
        let (mut outcome, output) = self.form(node, state.clone(), scope);
        if let Some(name) = std::mem::replace(&mut self.inherits, outer) {
            let why = format!("it reads ${name}, which could hold a secret");
            self.push(Action::Variable { text: format!("${name}"), why });
        }
        if !node.redirects.is_empty() {
            // The command does not run if a redirect fails.
            outcome.failure = outcome.failure.merge(state);
        }
        let diverted = |redirect: &Redirect| {
            matches!(redirect, Redirect::Copy | Redirect::Write { errors_only: false, .. })
        };
        (outcome, if node.redirects.iter().any(diverted) { Stream::UNKNOWN } else { output })
    }

    /// Notes the files of a node's redirects, and returns its input if they replace that.
    fn redirects(&mut self, node: &Node, state: &State, scope: Scope) -> Option<Stream> {
        let mut stdin = None;
        for redirect in &node.redirects {
            let input = match redirect {
                Redirect::Copy => continue,
                Redirect::Write { target, .. } => {
                    self.redirect_file(Touch::Write, target, state, scope);
                    continue;
                }
                Redirect::Read(word) => match word.as_slice() {
                    [Piece::Process(list)] => self.substitute(list, state, scope),
                    _ => {
                        self.redirect_file(Touch::Read, word, state, scope);
                        Stream::UNKNOWN
                    }
                },
                Redirect::Heredoc(index) => Stream::Value(self.value(&scope.heredocs[*index], state, scope)),
                Redirect::Herestring(word) => Stream::Value(self.value(word, state, scope)),
            };
            // zsh joins several inputs, and Bash takes the last.
            stdin = Some(if scope.piped || stdin.is_some() { Stream::UNKNOWN } else { input });
        }
        stdin
    }

    fn redirect_file(&mut self, touch: Touch, word: &Word, state: &State, scope: Scope) {
        for target in self.words(std::slice::from_ref(word), state, scope) {
            self.created_files |= touch == Touch::Write && !target.text.starts_with("/dev/");
            self.odd_names |= touch == Touch::Write && super::builtins::is_odd_name(&target);
            self.push(Action::File { touch, target, cwd: state.folder() });
        }
    }

    fn form(&mut self, node: &Node, state: State, scope: Scope) -> (Outcome, Stream) {
        // Of several commands with one input, only the first is sure to get all of it.
        let (whole, scope) = (scope, Scope { stdin: &Stream::UNKNOWN, ..scope });
        let after = match &node.form {
            Form::Simple { assigns, words } => return self.simple(node.source, assigns, words, state, whole),
            Form::Group(list) => return self.list(list, state, scope),
            Form::Subshell(list) => return (Outcome::either(state.clone()), self.list(list, state, scope).1),
            Form::Test(words) => {
                let operands = words.iter().map(|word| self.whole_word(word, &state, scope));
                let args = std::iter::once(Arg::new("[[")).chain(operands).collect();
                let command = self.command(node.source, Vec::new(), args, &state, scope);
                return self.run(command, state);
            }
            Form::If { arms, otherwise } => {
                let (mut untaken, mut ends) = (state, Vec::new());
                for (condition, body) in arms {
                    let tested = self.list(condition, untaken, scope).0;
                    ends.push(self.list(body, tested.success, scope).0.any());
                    untaken = tested.failure;
                }
                ends.iter().fold(self.list(otherwise, untaken, scope).0.any(), State::merge)
            }
            Form::Case { words, arms } => {
                words.iter().for_each(|word| _ = self.whole_word(word, &state, scope));
                arms.iter()
                    .fold(state.clone(), |all, arm| all.merge(&self.list(arm, state.clone(), scope).0.any()))
            }
            Form::For { name, words, body } => {
                let items = self.loop_items(words, &state, scope);
                self.check_name(name, &Arg::unknown());
                self.each(name, &items, body, state, scope)
            }
            Form::Loop { until, condition, body } => {
                match self.lines_read(condition, whole).filter(|_| !until) {
                    Some((name, lines)) => {
                        let state = self.list(condition, state, scope).0.any();
                        let first = self.steps.len();
                        let after = self.each(name, &lines, body, state, Scope { piped: false, ..scope });
                        if self.steps[first..].iter().any(|step| self.takes_input(step)) {
                            self.hidden(node.source, "the loop's body reads the same input as its `read`");
                        }
                        after
                    }
                    None => self.repeat(state, |walker, state| {
                        let tested = walker.list(condition, state, scope).0.any();
                        walker.list(body, tested.clone(), scope).0.any().merge(&tested)
                    }),
                }
            }
        };
        (Outcome::either(after), Stream::UNKNOWN)
    }

    fn loop_items(&mut self, words: &[Word], state: &State, scope: Scope) -> Vec<Value> {
        let mut shown = None;
        let (mut items, mut unseen) = (Vec::new(), false);
        for arg in self.words(words, state, scope) {
            let folder = arg.text.trim_end_matches('/').rsplit_once('/').map_or(".", |(folder, _)| folder);
            if arg.known == Known::Globbed && shown.as_deref() != Some(folder) {
                shown = Some(folder.to_owned());
                self.push(Action::File {
                    touch: Touch::List,
                    target: Arg::new(format!("{folder}/")),
                    cwd: state.folder(),
                });
            }
            items.push(Value::from(&arg));
            unseen |= self.created_files && matches!(arg.known, Known::Globbed | Known::Listed);
        }
        items.extend(unseen.then(|| Value::Names(Rc::new([]))));
        items
    }

    /// For `while read NAME` fed with names of files: the variable, and what it may hold.
    fn lines_read<'c>(&mut self, condition: &'c List, scope: Scope) -> Option<(&'c str, Vec<Value>)> {
        let [Chain { first: Pipeline { negated: false, nodes }, rest, .. }] = condition.as_slice() else {
            return None;
        };
        let [Node { form: Form::Simple { words, .. }, redirects, .. }] = nodes.as_slice() else {
            return None;
        };
        let words: Vec<_> = words.iter().map(bare).collect::<Option<_>>()?;
        let (["read", name] | ["read", "-r", name]) = words[..] else { return None };
        let names = self
            .names(scope.stdin, false)
            .filter(|_| rest.is_empty() && redirects.is_empty() && !self.created_files)?;
        Some((name, names.iter().map(|name| Value::Text(name.as_str().into())).collect()))
    }

    /// Whether the step may read a part of the input that it inherits.
    fn takes_input(&self, step: &Step) -> bool {
        let Action::Run(command) = &step.action else { return false };
        let input = |target: &Arg| target.is("-") || target.is("/dev/stdin");
        let from_files = |usage: programs::Usage| {
            !usage.accesses.is_empty() && !usage.accesses.iter().any(|access| input(&access.target))
        };
        !command.piped
            && listed(PARTIAL_READERS, command.name())
            && !programs::usage(command, self.site).is_ok_and(from_files)
    }

    /// Follows a loop's body for each item, in any order and any number of times.
    fn each(&mut self, name: &str, items: &[Value], body: &List, state: State, scope: Scope) -> State {
        // With no items now the body is still shown, since files may appear before it runs.
        let items = if items.is_empty() { &[Value::Names(Rc::new([]))] } else { items };
        self.repeat(state, |walker, state| {
            items.iter().fold(state.clone(), |all, item| {
                let mut state = state.clone();
                state.set(name, item.clone());
                if !walker.spend(1) {
                    return all;
                }
                all.merge(&walker.list(body, state, scope).0.any())
            })
        })
    }

    /// Repeats `pass` until it teaches nothing new. Merging only ever loses detail, so this ends.
    fn repeat(&mut self, mut state: State, mut pass: impl FnMut(&mut Self, State) -> State) -> State {
        let earlier = self.exits.len();
        loop {
            let files = (self.changed_files, self.created_files, self.odd_names);
            let after = state.clone().merge(&pass(self, state.clone()));
            let after = self.exits[earlier..].iter().fold(after, State::merge);
            if after == state && files == (self.changed_files, self.created_files, self.odd_names)
                || !self.spend(self.exits.len() + 1)
            {
                return after;
            }
            state = after;
        }
    }

    fn simple(
        &mut self,
        source: &str,
        assigns: &[(&str, Word)],
        words: &[Word],
        state: State,
        scope: Scope,
    ) -> (Outcome, Stream) {
        let substitutions = self.substitutions;
        let args = self.words(words, &state, scope);
        let (mut assigned, mut values) = (state.clone(), Vec::new());
        for (name, word) in assigns {
            let value = self.value(word, &assigned, scope);
            values.push(((*name).to_owned(), Arg::from(&value)));
            assigned.set(name, value);
        }
        if args.is_empty() {
            values.iter().for_each(|(name, value)| self.check_name(name, value));
            return (Outcome::either(assigned), Stream::UNKNOWN);
        }
        let scope = if self.substitutions > substitutions {
            Scope { stdin: &Stream::UNKNOWN, ..scope }
        } else {
            scope
        };
        let command = self.command(source, values, args, &state, scope);
        self.run(command, state)
    }

    fn command(
        &mut self,
        source: &str,
        assigns: Vec<(String, Arg)>,
        args: Vec<Arg>,
        state: &State,
        scope: Scope,
    ) -> Command {
        let (cwd, stdin) = (state.folder(), scope.stdin.clone());
        Command {
            source: source.to_owned(),
            assigns,
            args,
            cwd,
            stdin,
            piped: scope.piped,
            inherits: self.inherits.take(),
        }
    }

    /// Notes an assignment unless it can change no program.
    fn check_name(&mut self, name: &str, value: &Arg) {
        if !variables::is_scratch(name) && !variables::is_harmless(name, value) {
            let why = format!("setting {name} can change what later commands do");
            self.push(Action::Variable { text: format!("{name}={}", value.shown()), why });
        }
    }
}
