//! The file look-ups behind a verdict: where a path really leads, and what a glob or a folder holds.

use std::cell::Cell;
use std::fs::{self, FileType};
use std::path::{Component, Path, PathBuf};

use crate::glob;

/// Folder entries that one verdict may look at: a large `node_modules` fits, in about a tenth of a second.
const MAX_ENTRIES: usize = 200_000;
/// Links followed in one path; Linux gives up at the same count.
const MAX_LINKS: usize = 40;
/// No system call accepts a longer path.
const MAX_PATH: usize = 4096;

/// The look-up gave up, so nothing is known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TooMany;

/// The home folder and project of one call, and what is left of its budget of look-ups.
pub(crate) struct Site<'a> {
    pub home: &'a Path,
    /// With its links resolved.
    pub project: Option<PathBuf>,
    entries: Cell<usize>,
}

impl<'a> Site<'a> {
    pub fn new(home: &'a Path, project: Option<&Path>) -> Self {
        let project = project.and_then(real).filter(|project| project.parent().is_some() && project != home);
        Self { home, project, entries: Cell::new(MAX_ENTRIES) }
    }

    /// Like [`real`], but skips the look-ups already made for the project.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        match self.project.as_ref().and_then(|project| Some((project, path.strip_prefix(project).ok()?))) {
            Some((project, rest)) => follow(project.clone(), rest, &mut 0),
            None => real(path),
        }
    }

    /// A path as a tool or a piece of code spells it, from `cwd` or from `~`.
    pub fn expand(&self, cwd: &Path, text: &str) -> PathBuf {
        let in_home = text.strip_prefix("~/").or((text == "~").then_some(""));
        in_home.map_or_else(|| cwd.join(text), |rest| self.home.join(rest))
    }

    /// Whether a real path is the project or lies in it.
    pub fn holds(&self, real: &Path) -> bool {
        self.project.as_ref().is_some_and(|project| real.starts_with(project))
    }

    /// Counts one folder entry against the budget.
    pub fn spend(&self) -> Result<(), TooMany> {
        self.entries.set(self.entries.get().checked_sub(1).ok_or(TooMany)?);
        Ok(())
    }

    /// A folder's entries; none if it cannot be read, since the agent cannot read it either.
    pub fn list(&self, folder: &Path) -> Result<Vec<(String, FileType)>, TooMany> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            self.spend()?;
            let name = entry.file_name().into_string().map_err(|_| TooMany)?;
            entries.push((name, entry.file_type().map_err(|_| TooMany)?));
        }
        Ok(entries)
    }

    /// Visits what lies under `root`, by relative path, without following links. `visit` says whether to descend.
    pub fn walk(&self, root: &Path, mut visit: impl FnMut(&str, FileType) -> bool) -> Result<(), TooMany> {
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for (name, kind) in self.list(&root.join(&folder))? {
                let path = folder.clone() + &name;
                if visit(&path, kind) && kind.is_dir() {
                    folders.push(path + "/");
                }
            }
        }
        Ok(())
    }

    /// Every name that Bash or zsh might give for a glob.
    pub fn glob(&self, cwd: &Path, pattern: &str) -> Result<Vec<String>, TooMany> {
        if pattern.len() > MAX_PATH || ["[:", "[=", "[.", "***"].iter().any(|odd| pattern.contains(odd)) {
            return Err(TooMany);
        }
        let mut found = vec![String::new()];
        let mut segments = pattern.split('/').peekable();
        while let Some(segment) = segments.next() {
            let slash = if segments.peek().is_some() { "/" } else { "" };
            let (literal, folded) = (glob::unescape(segment), segment.to_lowercase());
            let mut next = Vec::new();
            for prefix in found {
                self.spend()?;
                if glob::escape(&literal) == segment {
                    next.push(format!("{prefix}{literal}{slash}"));
                    continue;
                }
                let folder = cwd.join(&prefix);
                if segment == "**" && !slash.is_empty() {
                    self.walk(&folder, |path, kind| {
                        let shown = !kind.is_file() && !base_name(path).starts_with('.');
                        next.extend(shown.then(|| format!("{prefix}{path}/")));
                        shown
                    })?;
                    next.push(prefix);
                    continue;
                }
                // Before 5.2, Bash lets `.*` match the parent folder.
                let names = self.list(&folder)?.into_iter().map(|(name, _)| name).chain(["..".to_owned()]);
                for name in names.filter(|name| !name.starts_with('.') || literal.starts_with('.')) {
                    // A locale may fold the case of a range, and an unmatched glob stands for itself.
                    let loosely = segment.contains('[')
                        && (glob::matches(&folded, &name.to_lowercase()) || name == literal);
                    if loosely || glob::matches(segment, &name) {
                        next.push(format!("{prefix}{name}{slash}"));
                    }
                }
            }
            found = next;
        }
        found.retain(|name| !name.is_empty() && cwd.join(name).symlink_metadata().is_ok());
        found.sort();
        Ok(found)
    }
}

/// Where an absolute path leads once every link is followed, whether or not the target exists.
pub(crate) fn real(path: &Path) -> Option<PathBuf> {
    path.is_absolute().then(|| follow(PathBuf::new(), path, &mut 0))?
}

fn follow(mut at: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
    if path.as_os_str().len() > MAX_PATH {
        return None;
    }
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = at.pop(),
            Component::RootDir | Component::Prefix(_) => at.push(component),
            Component::Normal(name) => {
                at.push(name);
                if let Ok(target) = fs::read_link(&at) {
                    *links += 1;
                    // A link in /proc leads elsewhere for the agent than for this process.
                    if *links > MAX_LINKS || at.starts_with("/proc") {
                        return None;
                    }
                    at.pop();
                    at = follow(at, &target, links)?;
                }
            }
        }
    }
    Some(at)
}

/// A path without `.` and `..`, by its text alone.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut out = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = out.pop(),
            other => out.push(other),
        }
    }
    out
}

/// What follows the last slash.
pub(crate) fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}
