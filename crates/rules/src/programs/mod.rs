//! What the presets know about programs: which flags are safe, and which files a command then touches.
//!
//! A command is either understood completely, as a [`Usage`], or refused with the reason. Whether its files may be
//! touched is for the judge to say.

mod archive;
mod awk;
mod build_test;
mod builtins;
mod edit;
pub(crate) mod find;
pub(crate) mod flags;
pub(crate) mod git;
mod read_only;
pub(crate) mod search;
mod sed;
mod text;

use std::fmt;

use crate::glob::listed;
use crate::shell::{Arg, Command, Known, Touch};
use crate::site::Site;
use flags::Parsed;
use search::Tree;

/// A built-in set of allow rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Preset {
    ReadOnly,
    EditProject,
    BuildTest,
}

impl Preset {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::EditProject, Self::BuildTest];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::EditProject => "edit-project",
            Self::BuildTest => "build-test",
        }
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One file that a command touches.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub touch: Touch,
    /// From the command's folder.
    pub target: Arg,
    /// If the target is a folder, which files under it are touched too.
    pub tree: Option<Tree>,
}

/// All that an understood command does.
#[derive(Clone, Debug)]
pub(crate) struct Usage {
    /// The preset that covers the program.
    pub preset: Preset,
    /// It only steers the shell, so beside an allowed command it needs no rule.
    pub neutral: bool,
    pub accesses: Vec<Access>,
    /// How to ask git which files' contents it would print.
    pub prints: Option<git::Probe>,
}

pub(crate) type Understood = Result<Usage, String>;

impl Usage {
    fn new(preset: Preset) -> Self {
        Self { preset, neutral: false, accesses: Vec::new(), prints: None }
    }

    /// With the files that the flags name.
    fn of(preset: Preset, parsed: &Parsed) -> Self {
        let mut usage = Self::new(preset);
        usage.flags(parsed);
        usage
    }

    fn flags(&mut self, parsed: &Parsed) {
        for flag in &parsed.flags {
            if let (Some(touch), Some(value)) = (flag.touch, &flag.value) {
                self.add(touch, value);
            }
        }
    }

    fn add(&mut self, touch: Touch, target: &Arg) {
        self.accesses.push(Access { touch, target: target.clone(), tree: None });
    }

    fn add_tree(&mut self, touch: Touch, target: &Arg, tree: Option<Tree>) {
        self.accesses.push(Access { touch, target: target.clone(), tree });
    }

    /// Words that are only printed or compared; a glob among them has still listed a folder.
    fn add_text<'a>(&mut self, words: impl IntoIterator<Item = &'a Arg>) {
        words
            .into_iter()
            .filter(|word| word.known == Known::Globbed)
            .for_each(|word| self.add(Touch::List, word));
    }

    /// Values that BSD's version of a program would read as files.
    fn add_late(&mut self, parsed: &Parsed, command: &Command) {
        let names_file = |value: &&Arg| value.path(command.cwd.as_deref()).is_some_and(|path| path.is_file());
        let late = parsed.flags.iter().filter_map(|flag| flag.late).filter(names_file);
        late.filter(|_| cfg!(not(target_os = "linux"))).for_each(|value| self.add(Touch::Read, value));
    }
}

/// What a program does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operands {
    /// It is given none.
    None,
    /// Each is one of these words.
    Only(&'static str),
    Text,
    /// Files whose names and sizes it shows; without any, the current folder.
    List,
    /// The same, but a link among them is not followed.
    Entries,
    Read,
    /// Files that it reads but only counts or classifies, so a secret among many does no harm.
    Count,
    /// A file to read, then one to write.
    InOut,
}

/// A row of a preset's table.
struct Program {
    /// Each is a program, or a program and its subcommands joined by `/`.
    names: &'static str,
    operands: Operands,
    flags: &'static [&'static str],
}

const fn program(names: &'static str, operands: Operands, flags: &'static [&'static str]) -> Program {
    Program { names, operands, flags }
}

/// The row for this program and subcommand, and the arguments after those.
fn row<'t, 'a>(table: &'t [Program], name: &str, args: &'a [Arg]) -> Option<(&'t Program, &'a [Arg])> {
    table.iter().filter(|program| program.names.contains(name)).find_map(|program| {
        program.names.split(' ').find_map(|entry| {
            let mut words = entry.split('/');
            let mut rest = args.iter();
            let fits =
                words.next() == Some(name) && words.all(|word| rest.next().is_some_and(|arg| arg.is(word)));
            fits.then_some((program, rest.as_slice()))
        })
    })
}

impl Program {
    fn usage(&self, preset: Preset, args: &[Arg], command: &Command) -> Understood {
        let parsed = flags::parse(self.flags, args)?;
        let mut usage = Usage::of(preset, &parsed);
        let operands = parsed.operands.as_slice();
        let unexpected =
            |arg: &Arg| Err(format!("`{}` is not among the arguments known to be safe", arg.shown()));
        // To some programs `@file` means more arguments from that file.
        if let Some(arg) =
            operands.iter().find(|arg| arg.text.starts_with('@') && self.operands == Operands::Read)
        {
            return unexpected(arg);
        }
        match (self.operands, operands) {
            (Operands::None, [extra, ..]) | (Operands::InOut, [_, _, extra, ..]) => return unexpected(extra),
            (Operands::None, []) => {}
            (Operands::Only(words), _) => {
                if let Some(other) =
                    operands.iter().find(|arg| !arg.exact().is_some_and(|word| listed(words, word)))
                {
                    return unexpected(other);
                }
            }
            (Operands::Text, _) => usage.add_text(operands.iter().copied()),
            (Operands::List, _) => or_here(operands).iter().for_each(|arg| usage.add(Touch::List, arg)),
            (Operands::Entries, _) => {
                for arg in or_here(operands) {
                    let link = arg.path(command.cwd.as_deref()).is_some_and(|path| path.is_symlink())
                        && !arg.text.ends_with(['/', '.']);
                    let folder = &arg.text[..arg.text.rfind('/').map_or(0, |slash| slash + 1)];
                    usage.add(Touch::List, &if link { arg.part(folder) } else { arg.clone() });
                }
            }
            (Operands::Count, _) => {
                let touch = |arg: &Arg| if arg.known == Known::Fully { Touch::Read } else { Touch::List };
                operands.iter().for_each(|arg| usage.add(touch(arg), arg));
            }
            (Operands::InOut, [input, output]) => {
                usage.add(Touch::Read, input);
                usage.add(Touch::Write, &certain(output)?);
            }
            (Operands::Read | Operands::InOut, _) => {
                operands.iter().for_each(|arg| usage.add(Touch::Read, arg));
                usage.add_late(&parsed, command);
            }
        }
        Ok(usage)
    }
}

/// The operands, with the current folder if the command may end up with none.
fn or_here(operands: &[&Arg]) -> Vec<Arg> {
    let none = operands.iter().all(|arg| arg.known == Known::Listed);
    operands.iter().map(|&arg| arg.clone()).chain(none.then(|| Arg::new("."))).collect()
}

/// An argument whose place decides its meaning, so it must be exactly one known word.
fn certain(arg: &Arg) -> Result<Arg, String> {
    arg.exact().map(Arg::new).ok_or_else(|| flags::UNKNOWN_ARGUMENT.to_owned())
}

/// What a command does, or why that cannot be vouched for.
pub(crate) fn usage(command: &Command, site: &Site) -> Understood {
    let args = &command.args[1..];
    let Some(name) = command.standard_name() else { return build_test::installed(command) };
    if let Some(understood) = builtins::usage(name, args) {
        return understood;
    }
    if read_only::asks_version(name, args) {
        return Ok(Usage::new(Preset::ReadOnly));
    }
    match name {
        "git" => git::usage(command, site),
        "find" => find::usage(args),
        "grep" | "egrep" | "fgrep" => search::grep(command),
        "rg" => search::ripgrep(command),
        "fd" | "fdfind" => search::fd(args),
        "diff" => search::diff(args),
        "sed" => sed::usage(command),
        "awk" | "gawk" | "mawk" | "nawk" => awk::usage(args),
        "jq" => text::jq(args),
        "yq" => text::yq(command),
        "tar" => archive::tar(args),
        "unzip" => archive::unzip(command),
        "zcat" | "bzcat" | "xzcat" | "zstdcat" | "gzip" | "gunzip" | "zgrep" => {
            archive::unpacked(name, command)
        }
        "date" => text::date(args),
        "mkdir" | "touch" | "tee" | "cp" | "mv" | "rm" | "rmdir" | "chmod" => edit::usage(name, command),
        _ => match row(read_only::PROGRAMS, name, args) {
            Some((program, args)) => program.usage(Preset::ReadOnly, args, command),
            None => build_test::usage(name, args, command),
        },
    }
}

/// Every name that a command which prints only names might print, each ending in NUL if `zero`.
pub(crate) fn listing(command: &Command, zero: bool, site: &Site) -> Option<Vec<String>> {
    let args = &command.args[1..];
    match command.name() {
        "find" if !args.iter().any(|arg| arg.is(if zero { "-print" } else { "-print0" })) => {
            find::reaching(command, None, site).filter(|_| !zero || args.iter().any(|arg| arg.is("-print0")))
        }
        "git" => git::listing(command, zero, site),
        "grep" | "rg" => search::listing(command, zero, site),
        _ if zero => None,
        "ls" => search::ls(command, site),
        "seq" => {
            let bounds: Vec<u16> = args.iter().map(|arg| arg.text.parse().ok()).collect::<Option<_>>()?;
            let ([from, to] | [from, _, to]) = bounds[..] else {
                return Some((1..=*bounds.first()?).map(|n| n.to_string()).collect());
            };
            Some((from.min(to)..=from.max(to)).map(|n| n.to_string()).collect())
        }
        _ => None,
    }
}
