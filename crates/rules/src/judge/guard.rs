//! What no rule approves, however broad: changing the settings that rules rest on, and answering for the user.
//!
//! For a program that no table knows, all that can be checked is whether its arguments name such a thing.

use std::path::Path;

use super::file::File;
use super::mention::tokens;
use super::{Judge, clip};
use crate::glob::listed;
use crate::programs::git;
use crate::shell::{Arg, Command, Known, Touch};
use crate::site::{self, base_name, tidy};
use crate::{sensitive, shell};

/// maalem's commands that neither answer nor loosen. Any other, also one added later, is the user's to run.
const MAALEM_HARMLESS: &str = "ls events parse inbox audit history show search usage digest doctor status completions schema wait help pause \
    rules/check rules/suggest rules/backtest daemon/status";
/// Those that are as harmless as long as nothing is passed on to `claude`.
const MAALEM_STARTS: &str = "run spawn";
/// Those looked for inside the code given to an interpreter.
const MAALEM_ANSWERS: &str = "approve deny answer resume trust attach setup uninstall send hook daemon chat";

/// Other programs' commands that change Claude's settings or type into a pane: program, and words among its arguments.
const SETTINGS_COMMANDS: &[(&str, &str)] = &[
    (
        "claude",
        "config mcp plugin plugins --dangerously-skip-permissions --allow-dangerously-skip-permissions bypassPermissions",
    ),
    ("zellij", "write write-chars send-keys paste pipe"),
    ("tmux", "send-keys send paste-buffer"),
];
/// Flags and verbs with which `git config` only reads.
const GIT_CONFIG_READS: &str = "--get --get-all --get-regexp --list -l get list";

/// Programs that change every file that they name, and those that change the last.
const CHANGE_ALL: &str = "rm rmdir unlink shred mv chmod chown chgrp tee touch mkdir truncate";
const CHANGE_LAST: &str = "cp ln install rsync";

const PROTECTED: &str = "is protected, so no rule approves changing it";

/// The operands that a program is known to change, whatever its flags.
pub(super) fn changed_operands(command: &Command) -> Vec<Arg> {
    let (name, args) = (command.name(), &command.args[1..]);
    let operands: Vec<&Arg> = args.iter().filter(|arg| !arg.text.starts_with('-')).collect();
    let in_place = |arg: &Arg| {
        arg.text.starts_with("--in-place")
            || arg.text.starts_with('-') && !arg.text.starts_with("--") && arg.text.contains('i')
    };
    match operands.as_slice() {
        [sources @ .., last] if name == "mv" || listed(CHANGE_LAST, name) => {
            let inside = |source: &&Arg| {
                let own =
                    if source.text.ends_with('/') && name != "mv" { "" } else { base_name(&source.text) };
                Arg { text: format!("{}/{own}", last.text), known: last.known.max(source.known) }
            };
            let folder = last.path(command.cwd.as_deref()).is_some_and(|path| path.is_dir());
            let moved = sources.iter().filter(|_| name == "mv").map(|&source| source.clone());
            if folder {
                moved.chain(sources.iter().map(inside)).collect()
            } else {
                moved.chain([(*last).clone()]).collect()
            }
        }
        _ if listed(CHANGE_ALL, name) => operands.into_iter().cloned().collect(),
        [_, files @ ..] if listed("sed perl", name) && args.iter().any(in_place) => {
            files.iter().map(|&file| file.clone()).collect()
        }
        _ if name == "dd" => {
            args.iter().filter_map(|arg| Some(arg.part(arg.text.strip_prefix("of=")?))).collect()
        }
        _ => Vec::new(),
    }
}

/// The arguments of an unknown program that could name a file, with the values of `--flag=value` and `-ovalue`.
pub(super) fn named_files(command: &Command) -> Vec<Arg> {
    let skips = |flag: &str| {
        flag.starts_with('-')
            && (flag.contains("exclude")
                || flag.contains("ignore")
                || listed("-m --message", flag) && command.name() == "git")
    };
    let mut files = Vec::new();
    for pair in command.args.windows(2).filter(|pair| !skips(&pair[0].text) || pair[0].text.contains('=')) {
        let arg = &pair[1];
        match arg.text.split_once('=') {
            Some((flag, _)) if skips(flag) => {}
            Some((_, value)) => files.push(arg.part(value)),
            None if arg.text.starts_with('-') => {
                files.extend(arg.text.find(['.', '/']).map(|at| arg.part(&arg.text[at..])))
            }
            None => {}
        }
        files.extend((!arg.text.starts_with('-')).then(|| arg.part(arg.text.trim_start_matches('@'))));
    }
    files
}

fn maalem_is_harmless(args: &[Arg]) -> bool {
    let mut words = args.iter().filter(|arg| !arg.is("--json"));
    let Some(first) = words.next().and_then(Arg::exact) else { return false };
    let pair = words.next().and_then(Arg::exact).map(|second| format!("{first}/{second}"));
    let starts_only =
        listed(MAALEM_STARTS, first) && args.iter().all(|arg| arg.exact().is_some_and(|text| text != "--"));
    starts_only
        || args.len() == 1 && listed("--version -V --help -h", first)
        || listed(MAALEM_HARMLESS, first)
        || pair.is_some_and(|pair| listed(MAALEM_HARMLESS, &pair))
}

fn changes_settings(command: &Command) -> bool {
    let (name, args) = (command.name().to_ascii_lowercase(), &command.args[1..]);
    match name.split('@').next().unwrap_or_default() {
        "maalem" => !maalem_is_harmless(args),
        "git" => match git::after_globals(args) {
            [config, rest @ ..] if config.text == "config" => {
                let one_key = matches!(rest, [key] | [_, key] if key.exact().is_some_and(|key| key.contains('.')) && (rest.len() == 1 || listed("--global --local", &rest[0].text)));
                !one_key
                    && !rest
                        .iter()
                        .take_while(|arg| !arg.text.contains('.'))
                        .any(|arg| listed(GIT_CONFIG_READS, &arg.text))
            }
            _ => false,
        },
        name => SETTINGS_COMMANDS
            .iter()
            .any(|(program, words)| *program == name && args.iter().any(|arg| listed(words, &arg.text))),
    }
}

fn mentions_answer<'t>(mut tokens: impl Iterator<Item = &'t str>) -> bool {
    let mut after_name = false;
    tokens.any(|token| {
        let answers = after_name && listed(MAALEM_ANSWERS, token);
        after_name = base_name(token) == "maalem" || after_name && token.starts_with('-');
        answers
    })
}

impl Judge<'_> {
    fn protected_folders(&self) -> &[String] {
        self.protected.get_or_init(|| {
            let mut given: Vec<_> = self.policies.iter().flat_map(|policy| &policy.env.protected).collect();
            given.sort();
            given.dedup();
            let both =
                given.into_iter().flat_map(|folder| [Some(folder.clone()), site::real(folder)]).flatten();
            both.map(|folder| tidy(&folder).to_string_lossy().to_lowercase()).collect()
        })
    }

    pub(super) fn is_protected(&self, path: &Path) -> bool {
        let text = path.to_string_lossy().to_lowercase();
        sensitive::is_protected(&text)
            || self.protected_folders().iter().any(|folder| is_under(&text, folder))
    }

    /// Whether replacing this folder would replace a protected one.
    fn holds_protected(&self, real: &Path) -> bool {
        let text = real.to_string_lossy().to_lowercase();
        self.site.home.starts_with(real)
            || self.site.project.as_ref().is_some_and(|project| project.starts_with(real))
            || self.protected_folders().iter().any(|folder| is_under(folder, &text))
    }

    /// Why no rule may approve writing this file.
    pub(super) fn forbidden_write(&self, file: &File) -> Option<String> {
        match (&file.path, &file.real) {
            _ if file.access.touch != Touch::Write => None,
            (Some(path), Some(real)) => {
                let protected = self.is_protected(real)
                    || path != real && self.is_protected(path)
                    || self.is_linked_from_protected(real);
                protected.then(|| format!("`{}` {PROTECTED}", file.name()))
            }
            _ => {
                Some(format!("it writes `{}`, and where that leads is only known once it runs", file.name()))
            }
        }
    }

    /// Whether the path is where a start-up or settings file really lives, as in a repository of dotfiles.
    fn is_linked_from_protected(&self, real: &Path) -> bool {
        let in_home = sensitive::OFTEN_LINKED.iter().map(|name| self.site.home.join(name));
        let in_project = self
            .site
            .project
            .iter()
            .flat_map(|project| sensitive::LINKED_IN_PROJECTS.iter().map(|name| project.join(name)));
        let own = self.policies.iter().take(1).flat_map(|policy| &policy.env.protected);
        let in_own = own.flat_map(|folder| ["settings.json", "config.toml"].map(|name| folder.join(name)));
        let mut links = in_home.chain(in_project).chain(in_own).filter(|path| path.is_symlink());
        links.any(|link| site::real(&link).is_some_and(|target| real.starts_with(target)))
    }

    /// Why no rule may approve this command. `understood` if a table accounts for every file that it touches.
    pub(super) fn forbidden_command(
        &self,
        command: &Command,
        changed: &[File],
        understood: bool,
    ) -> Option<String> {
        if changes_settings(command) {
            return Some("it answers for you or changes settings, so no rule approves it".into());
        }
        let replaces = !listed("mkdir touch", command.name());
        for file in changed {
            if replaces && file.real.as_deref().is_some_and(|real| self.holds_protected(real)) {
                return Some(format!(
                    "`{}` holds protected files, so no rule approves changing it",
                    file.name()
                ));
            }
            if let Some(why) = self.forbidden_write(file) {
                return Some(why);
            }
        }
        let git = (command.name() == "git").then(|| git::after_globals(&command.args[1..]).first()).flatten();
        if understood
            || listed("source .", command.name())
            || git.is_some_and(|verb| listed("add commit", &verb.text))
        {
            return None;
        }
        let cwd = command.cwd.as_deref();
        let protected = |path: &Path| {
            self.is_protected(&tidy(path))
                || self.site.real(path).is_some_and(|real| self.is_protected(&real))
        };
        let mut files = named_files(command);
        files.push(Arg::new("."));
        let code = files.iter().map(|file| file.text.as_str()).chain(command.stdin.text());
        let named =
            files.iter().find(|file| file.path(cwd).is_some_and(|path| protected(&path))).map(Arg::shown);
        // Inside code, a bare `.git` is more often something to skip than something to write.
        let in_code = |token: &&str| {
            self.is_protected(Path::new(token)) && *token != ".git"
                || token.strip_prefix("~/").is_some_and(|rest| self.is_protected(&self.site.home.join(rest)))
        };
        let unknown = || {
            files
                .iter()
                .find(|file| {
                    file.known > Known::Listed && sensitive::is_protected(&file.text.replace(shell::GAP, ""))
                })
                .map(Arg::shown)
        };
        if let Some(name) =
            named.or_else(unknown).or_else(|| code.clone().flat_map(tokens).find(in_code).map(str::to_owned))
        {
            return Some(format!("`{}` {PROTECTED}", clip(&name)));
        }
        let words = command.args[1..].iter().map(|arg| arg.text.as_str()).chain(command.stdin.text());
        (command.name() != "maalem" && mentions_answer(words.flat_map(tokens)))
            .then(|| "it may answer for you, so no rule approves it".into())
    }

    /// The same for a tool that is not known, going by the names of its fields.
    pub(super) fn forbidden_input(&self) -> Option<String> {
        let reads = ["read", "get", "list", "search"]
            .iter()
            .any(|verb| self.call.tool.rsplit("__").next().is_some_and(|name| name.starts_with(verb)));
        self.call.input.as_object().filter(|_| !reads)?.iter().find_map(|(field, value)| {
            let (field, text) = (field.to_lowercase(), value.as_str()?);
            let is_path =
                ["path", "file", "dest", "dir", "source", "target"].iter().any(|word| field.contains(word));
            let real =
                || self.site.real(&self.call.cwd.join(text)).is_some_and(|real| self.is_protected(&real));
            let in_command = || {
                mentions_answer(tokens(text)) || tokens(text).any(|token| self.is_protected(Path::new(token)))
            };
            let protected =
                is_path && (sensitive::is_protected(text) || real()) || field == "command" && in_command();
            protected.then(|| format!("`{}` {PROTECTED}", clip(text)))
        })
    }
}

fn is_under(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
