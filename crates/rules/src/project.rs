//! Finds an agent's project, and the repository that a git worktree belongs to.

use std::fs;
use std::path::{Path, PathBuf};

/// The git root, or else the folder, in which an agent started; never the home folder or one above it.
pub fn project_of(start: &Path, home: &Path) -> Option<PathBuf> {
    let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (start, home) = (real(start), real(home));
    let mut folders = start.ancestors().take_while(|f| f.is_absolute() && !home.starts_with(f)).peekable();
    let own = *folders.peek()?;
    Some(folders.find(|folder| folder.join(".git").exists()).unwrap_or(own).to_owned())
}

/// The path that one of git's small files holds after `prefix`.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    // Not a pipe or a device, which would never end.
    let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
    fs::canonicalize(file.parent()?.join(text.trim_end().strip_prefix(prefix)?)).ok()
}

/// Where git keeps the state of the checkout at `root`.
pub(crate) fn git_folder(root: &Path) -> Option<PathBuf> {
    let own = root.join(".git");
    if own.is_dir() { Some(own) } else { pointer(&own, "gitdir: ") }
}

/// The main checkout, if `project` is a git worktree of it.
pub(crate) fn main_checkout(project: &Path) -> Option<PathBuf> {
    let own = project.join(".git");
    let record = pointer(&own, "gitdir: ")?;
    // Any folder can claim a repository, so the repository must name it too.
    let claimed = pointer(&record.join("gitdir"), "")? == own;
    let common = record.parent().filter(|folder| claimed && folder.ends_with("worktrees"))?.parent()?;
    Some(if common.ends_with(".git") { common.parent()? } else { common }.to_owned())
}
