//! Look-ups that only git can answer, such as which files a patch would show. Each runs a reading subcommand whose
//! flags were already found safe, and gives up after a moment.

use std::cell::OnceCell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::table::{CREDENTIAL_SIGNS, DISPLAY, Form, GREP_DISPLAY};
use super::{Reading, index, read};
use crate::shell::{Arg, Command, GAP, Known};
use crate::site::Site;

/// A verdict is waited for, so a slow answer counts as none.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_OUTPUT: u64 = 8 << 20;

/// What git prints; nothing if it fails, as the agent's own command would; `None` if that cannot be told.
fn run<S: AsRef<str>>(folder: &Path, args: &[S]) -> Option<String> {
    if !folder.is_dir() {
        return Some(String::new());
    }
    let mut git = process::Command::new("git");
    // This process may have been started from inside some other repository's hook.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        git.env_remove(variable);
    }
    git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")]).current_dir(folder);
    for setting in [
        "core.fsmonitor=false",
        "diff.autoRefreshIndex=false",
        "diff.relative=false",
        "log.showSignature=false",
        "color.ui=never",
    ] {
        git.args(["-c", setting]);
    }
    git.args(args.iter().map(AsRef::as_ref))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = git.spawn().ok()?;
    let (mut stdout, (sender, receiver)) = (child.stdout.take()?.take(MAX_OUTPUT), mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let whole = stdout.read_to_end(&mut bytes).is_ok() && stdout.limit() > 0;
        _ = sender.send(whole.then_some(bytes));
    });
    let bytes = receiver.recv_timeout(PATIENCE).ok().flatten();
    _ = child.kill();
    _ = child.wait();
    Some(String::from_utf8_lossy(&bytes?).into_owned())
}

fn names(output: &str) -> impl Iterator<Item = &str> {
    output.split('\0').map(|name| name.trim_start_matches('\n')).filter(|name| !name.is_empty())
}

/// The same command, made to print the names of files in place of their lines.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    folder: PathBuf,
    /// Empty if the command prints only the files that it names.
    args: Vec<String>,
    /// Operands that may be the hash or tag of a file's content, which has no name.
    objects: Vec<String>,
    /// It compares the work tree with the index, so it can print no file that the index lacks.
    within_index: bool,
    files: OnceCell<Result<Vec<PathBuf>, String>>,
}

impl Probe {
    pub(super) fn new(Reading { folder, name, form, parsed }: &Reading, patches: bool) -> Self {
        let (display, instead): (_, &[&str]) = match form {
            Form::Grep => (GREP_DISPLAY, &["-l", "-z", "--full-name"]),
            _ if *name == "diff" || *name == "stash/show" => {
                (DISPLAY, &["--name-only", "-z", "--no-renames"])
            }
            // It goes into folders for a patch, but for names only when told to.
            _ if *name == "diff-tree" => (DISPLAY, &["-r", "--name-only", "-z", "--no-renames", "--format="]),
            _ => (DISPLAY, &["--name-only", "-z", "--no-renames", "--format="]),
        };
        let mut args: Vec<String> =
            name.split('/').chain(instead.iter().copied()).map(str::to_owned).collect();
        let shown = |flag: &str| display.split(' ').any(|entry| entry.split('=').next() == Some(flag));
        for flag in parsed.flags.iter().filter(|flag| !shown(flag.name)) {
            match (flag.name, &flag.value) {
                ("NUMBER", Some(count)) => args.push(format!("-{}", count.text)),
                (long, Some(value)) if long.starts_with("--") => args.push(format!("{long}={}", value.text)),
                (short, value) => args.extend(
                    [short.to_owned()].into_iter().chain(value.iter().map(|value| value.text.clone())),
                ),
            }
        }
        let is_file = |operand: &Arg| {
            *name == "show"
                && operand.text.rsplit_once(':').is_some_and(|(_, path)| !path.is_empty())
                && !operand.text.contains([' ', '{'])
                && !operand.text.starts_with(':')
        };
        for (at, operand) in parsed.operands.iter().enumerate() {
            args.extend((parsed.dashes == Some(at)).then(|| "--".to_owned()));
            args.extend((!is_file(operand)).then(|| operand.text.clone()));
        }
        let revisions = &parsed.operands[..parsed.dashes.unwrap_or(parsed.operands.len())];
        if !patches
            || *form == Form::Files
            || parsed.has("-L")
            || !revisions.is_empty() && revisions.iter().all(|operand| is_file(operand))
        {
            args.clear();
        }
        // With any of the listed files left out, more of the tree may be shown.
        if patches && parsed.operands.iter().any(|operand| operand.known == Known::Listed) {
            args.push(GAP.into());
        }
        let object = |text: &&str| {
            !text.contains([':', GAP])
                && !text.contains("..")
                && !text.starts_with("HEAD")
                && !folder.join(text).is_file()
        };
        let objects =
            revisions.iter().map(|operand| operand.text.as_str()).filter(object).map(str::to_owned).collect();
        // With a second path, git may compare the two and leave the index out.
        let only_paths = match parsed.operands.as_slice() {
            [] => true,
            [one] => {
                revisions.is_empty()
                    || parsed.dashes.is_none() && one.exact().is_some_and(|path| folder.join(path).exists())
            }
            _ => false,
        };
        let within_index = *name == "diff" && only_paths && !parsed.has("--cached --staged --merge-base");
        Self { folder: folder.clone(), args, objects, within_index, files: OnceCell::new() }
    }

    /// The files whose lines may be printed, or none where it is plain without git that none of them `matters`.
    pub fn files(&self, matters: impl Fn(&Path) -> bool) -> Result<&[PathBuf], String> {
        let root = root(&self.folder).filter(|_| self.within_index && !self.args.is_empty());
        if root.is_some_and(|root| index::tracks(root, matters) == Some(false)) {
            return Ok(&[]);
        }
        self.files.get_or_init(|| self.ask()).as_deref().map_err(String::clone)
    }

    fn ask(&self) -> Result<Vec<PathBuf>, String> {
        const UNKNOWN: &str = "git did not say which files it would show";
        if self.objects.len() > 8 {
            return Err(UNKNOWN.into());
        }
        for object in &self.objects {
            if run(&self.folder, &["cat-file", "-t", &format!("{object}^{{}}")]).ok_or(UNKNOWN)?.trim()
                == "blob"
            {
                return Err(format!("which file `{object}` is cannot be told"));
            }
        }
        let output = match self.args.iter().any(|arg| arg.contains(GAP)) {
            _ if self.args.is_empty() => return Ok(Vec::new()),
            // A commit is only known once it runs, so any file that was ever tracked may be shown.
            true => {
                let ever =
                    ["log", "--all", "--name-only", "-z", "--no-renames", "--format=", "--diff-filter=A"];
                run(&self.folder, &ever)
                    .zip(run(&self.folder, &["ls-files", "-z", "--full-name", ":/"]))
                    .map(|(ever, now)| ever + &now)
            }
            false => run(&self.folder, &self.args),
        };
        let root = root(&self.folder).unwrap_or(&self.folder);
        let output = output.ok_or(UNKNOWN)?;
        // `git grep` puts the revision in front of a name, and `git show` a tag's message.
        let files = names(&output)
            .flat_map(|name| [Some(("", name)), name.split_once(':'), name.rsplit_once('\n')])
            .filter_map(|split| Some(split?.1));
        Ok(files.map(|name| root.join(name)).collect())
    }
}

fn root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

pub(super) fn settings_are_public(folder: &Path) -> bool {
    let in_url = |line: &str| {
        line.split_once("://").is_some_and(|(_, rest)| rest.contains('@') && !rest.starts_with("git@"))
    };
    let secret = |line: &str| in_url(line) || CREDENTIAL_SIGNS.iter().any(|sign| line.contains(sign));
    run(folder, &["config", "--list"]).is_some_and(|settings| !settings.to_lowercase().lines().any(secret))
}

/// What a git command prints, when it is one word.
pub(crate) enum Printed {
    Root(String),
    Commit,
}

pub(crate) fn printed(command: &Command, site: &Site) -> Option<Printed> {
    let Reading { folder, name, parsed, .. } = read(command, site).ok()?;
    let only = |allowed: &str| parsed.flags.iter().all(|flag| crate::glob::listed(allowed, flag.name));
    let revision = |operand: &&Arg| {
        operand.exact().is_some_and(|text| {
            !text.contains(['.', ':', '/']) || text.starts_with("origin/") && !text.contains('.')
        })
    };
    let named = match (name, parsed.operands.as_slice()) {
        ("rev-parse", []) if parsed.flags.len() == 1 && only("--show-toplevel") => {
            return root(&folder).and_then(Path::to_str).map(|root| Printed::Root(root.to_owned()));
        }
        ("merge-base", [_, _]) if only("") => false,
        // It repeats a word that is no revision.
        ("rev-parse", [head])
            if head.text.starts_with("HEAD") && revision(head) && only("--short --verify") =>
        {
            false
        }
        ("rev-parse", [head]) if head.is("HEAD") && only("--abbrev-ref") => true,
        ("branch", []) if parsed.flags.len() == 1 && only("--show-current") => true,
        ("describe", []) if only("--tags --abbrev --always") => true,
        _ => return None,
    };
    // A branch or tag that came with a clone can be named like a flag.
    let args: Vec<&str> =
        super::after_globals(&command.args[1..]).iter().map(|arg| arg.text.as_str()).collect();
    (!named || !run(&folder, &args)?.starts_with('-')).then_some(Printed::Commit)
}

/// The names that `git ls-files`, `git diff --name-only` or `git grep -l` may print.
pub(crate) fn listing(command: &Command, zero: bool, site: &Site) -> Option<Vec<String>> {
    let Reading { folder, name, parsed, .. } = read(command, site).ok()?;
    let (needed, allowed) = match name {
        "ls-files" => (None, "-z -c -m -o --cached --modified --others --exclude-standard"),
        "diff" => (Some("--name-only"), "-z --name-only --cached --staged --diff-filter --relative"),
        "grep" => (Some("-l"), "-l -i -w -E -F -I -e"),
        _ => return None,
    };
    if zero != parsed.has("-z")
        || !needed.is_none_or(|flag| parsed.has(flag))
        || !parsed.flags.iter().all(|flag| crate::glob::listed(allowed, flag.name))
    {
        return None;
    }
    let mut args: Vec<&str> =
        super::after_globals(&command.args[1..]).iter().map(|arg| arg.text.as_str()).collect();
    args.insert(1, "-z");
    Some(names(&run(&folder, &args)?).map(str::to_owned).collect())
}
