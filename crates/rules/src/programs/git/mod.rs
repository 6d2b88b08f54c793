//! `git`: which uses only read, and which files they would print.

mod ask;
mod index;
mod table;

use std::path::{Path, PathBuf};

pub(crate) use ask::{Printed, Probe, listing, printed};
use table::*;

use super::flags::{self, Parsed, UNKNOWN_ARGUMENT};
use super::{Preset, Understood, Usage, certain};
use crate::glob::listed;
use crate::shell::{Arg, Command, GAP, Known, Touch};
use crate::site::Site;

/// The subcommand and its arguments, whatever options precede it.
pub(crate) fn after_globals(mut args: &[Arg]) -> &[Arg] {
    while let [option, rest @ ..] = args
        && option.text.starts_with('-')
    {
        args =
            if listed(GLOBALS_WITH_VALUE, &option.text) { rest.get(1..).unwrap_or_default() } else { rest };
    }
    args
}

/// The first option before the subcommand that can make git run another program.
pub(crate) fn risky_global(args: &[Arg]) -> Option<&str> {
    let globals = &args[..args.len() - after_globals(args).len()];
    let setting = |at: usize| globals.get(at + 1).is_some_and(|setting| listed(SETTINGS, &setting.text));
    let mut options = globals.iter().map(|arg| arg.text.split('=').next().unwrap_or_default()).enumerate();
    options
        .find(|&(at, name)| name == "-c" && !setting(at) || listed("--config-env --exec-path", name))
        .map(|(_, name)| name)
}

/// Whether the subcommand is one that has a reading form.
pub(crate) fn only_reads(args: &[Arg]) -> bool {
    subcommand(after_globals(args)).is_some()
}

/// A subcommand's words, form and flags, and the arguments after it.
type Row<'a> = (&'static str, Form, &'static [&'static str], &'a [Arg]);

fn subcommand(args: &[Arg]) -> Option<Row<'_>> {
    let first = args.first()?.exact()?;
    SUBCOMMANDS.iter().filter(|(names, ..)| names.contains(first)).find_map(|&(names, form, flags)| {
        names.split_ascii_whitespace().find_map(|name| {
            let mut rest = args.iter();
            let mut left = name;
            while !left.is_empty() {
                let word =
                    rest.next()?.exact().filter(|word| word.starts_with("refs/") || !word.contains('/'))?;
                left = left
                    .strip_prefix(word)
                    .filter(|left| !word.is_empty() && (left.is_empty() || left.starts_with('/')))?;
                left = left.trim_start_matches('/');
            }
            Some((name, form, flags, rest.as_slice()))
        })
    })
}

/// A reading use of git, sorted out.
struct Reading<'a> {
    /// Where it runs, after any `-C`.
    folder: PathBuf,
    name: &'static str,
    form: Form,
    parsed: Parsed<'a>,
}

fn read<'a>(command: &'a Command, site: &Site) -> Result<Reading<'a>, String> {
    let mut folder = command.cwd.as_deref().ok_or("its folder is only known once it runs")?.to_owned();
    let mut args = &command.args[1..];
    loop {
        args = match args {
            [option, path, rest @ ..] if option.is("-C") => {
                folder.push(certain(path)?.text);
                rest
            }
            [option, setting, rest @ ..] if option.is("-c") && listed(SETTINGS, &setting.text) => rest,
            [option, rest @ ..] if listed(GLOBALS, &option.text) => rest,
            [option, ..] if option.text.starts_with('-') => return Err(flags::unknown_flag(&option.text)),
            _ => break,
        };
    }
    let (name, form, tables, args) = subcommand(args).ok_or("no rule covers it")?;
    let parsed = flags::parse(tables, args)?;
    let folder = site.real(&folder).filter(|real| site.holds(real)).ok_or("it runs outside the project")?;
    for above in folder.ancestors() {
        if above.join(".git").exists() {
            site.holds(above).then_some(()).ok_or("its repository reaches outside the project")?;
            break;
        }
        // Such a folder can come with a clone, and its `config` can name programs to run.
        if above.join("HEAD").is_file() && site.holds(above) {
            return Err(format!("git could take {} for a repository", above.display()));
        }
    }
    Ok(Reading { folder, name, form, parsed })
}

pub(super) fn usage(command: &Command, site: &Site) -> Understood {
    let reading = read(command, site)?;
    let Reading { folder, name, form, parsed } = &reading;
    let mut usage = Usage::new(Preset::ReadOnly);
    let mut operands = parsed.operands.as_slice();
    let prints = match *form {
        Form::Names => false,
        Form::Log => parsed.has(PATCHES) || parsed.has("-L -m"),
        Form::Diff => parsed.has(PATCHES) || !parsed.has(SUMMARIES),
        Form::Files => true,
        Form::Grep => {
            if let ([pattern, rest @ ..], false) = (operands, parsed.has("-e")) {
                certain(pattern)?;
                operands = rest;
            }
            true
        }
        Form::Lists(listing) if operands.is_empty() || parsed.has(listing) => return Ok(usage),
        Form::Lists(_) => return Err(format!("with an operand, `git {name}` changes the repository")),
        Form::Config => return config(parsed, folder).map(|()| usage),
    };
    // `git show` prints a file that it is given, whatever its flags say.
    let reads = prints || *name == "show";
    let touch = if reads { Touch::Read } else { Touch::List };
    let ranges = parsed.values("-L").filter(|_| *form == Form::Log);
    for operand in operands.iter().copied().chain(ranges) {
        for path in paths(operand, folder, site)? {
            usage.add(touch, &Arg::new(path.to_str().ok_or(UNKNOWN_ARGUMENT)?));
        }
    }
    if reads && (*form != Form::Files || *name == "cat-file") {
        usage.prints = Some(Probe::new(&reading, prints));
    }
    Ok(usage)
}

/// The files that a revision, a path or `revision:path` may name.
fn paths(operand: &Arg, folder: &Path, site: &Site) -> Result<Vec<PathBuf>, String> {
    let text = operand.text.as_str();
    // A gap may be empty, so what follows one must not be able to start a path.
    let after_gap = |rest: &str| {
        rest.is_empty() || rest.starts_with(['~', '^']) || rest.starts_with("..") && !rest.contains('/')
    };
    let number = operand.known == Known::Number && !text.starts_with("HEAD");
    if operand.known >= Known::Word
        || number
        || !text.split(GAP).skip(1).all(after_gap)
        || text.contains(GAP) && (text.contains(':') || text.starts_with(['.', '/']))
    {
        return Err(UNKNOWN_ARGUMENT.into());
    }
    if [":!", ":^", ":(exclude)"].iter().any(|exclusion| text.starts_with(exclusion)) {
        return Ok(Vec::new());
    }
    let text = text.replace(GAP, "");
    let mut paths = vec![folder.join(&text)];
    // Any of its colons may be the one that ends the revision; a path after it is from the root unless it starts `./`.
    for (at, _) in text.match_indices([':', ')']).take(8) {
        let path = text[at + 1..].trim_start_matches('/');
        let from = if path.starts_with("./") || path.starts_with("../") {
            Some(folder)
        } else {
            site.project.as_deref()
        };
        paths.extend(from.map(|from| from.join(path)));
    }
    Ok(paths)
}

/// One key and no value, or a listing that shows no sign of a credential.
fn config(parsed: &Parsed, folder: &Path) -> Result<(), String> {
    let public = |key: &Arg| {
        key.exact()
            .and_then(|key| key.split_once('.'))
            .is_some_and(|(section, _)| listed(PUBLIC_SECTIONS, section))
    };
    let reads = match parsed.operands.as_slice() {
        [] => ask::settings_are_public(folder),
        [_] if parsed.has("--get-regexp") => ask::settings_are_public(folder),
        [key] => public(key),
        [verb, key] => verb.is("get") && public(key),
        _ => false,
    };
    reads.then_some(()).ok_or_else(|| "it may change git's settings or show a credential".into())
}
