//! What Claude Code leaves on disk and in the process table.

pub mod status_file;
mod tail;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
pub use tail::Tail;

use crate::os::{self, Process};
use crate::paths::Paths;

/// Set on a headless agent that was given a name, so that its hooks know it without the sidecar.
pub const NAME_VARIABLE: &str = "MAALEM_AGENT";

/// What a Claude, Zellij or maalem session adds to the environment of the programs that it runs. Another Claude
/// that inherits these takes itself for a part of that session, and keeps no transcript.
const SESSION_PREFIXES: [&str; 15] = [
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_CODE_PERSONS_",
    "CLAUDE_CODE_SESSION_",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PLUGIN_",
    "CLAUDE_PROJECT_DIR",
    "MAALEM_AGENT",
];
const SESSION_NAMES: [&str; 4] = ["CLAUDE_PID", "ZELLIJ", "ZELLIJ_PANE_ID", "ZELLIJ_SESSION_NAME"];

/// Keeps the variables of the session that we run in from a command.
pub fn leave_session(command: &mut Command) {
    let of_session = |name: &str| {
        SESSION_NAMES.contains(&name) || SESSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(of_session)) {
        command.env_remove(name);
    }
}

/// The variable that makes every Claude below it load plugins.
pub const PLUGIN_DIRS: &str = "CLAUDE_CODE_PLUGIN_DIRS";

/// The user's own value of [`PLUGIN_DIRS`], with `ours` as the only one of our folders in it.
pub fn plugin_dirs(paths: &Paths, ours: Option<PathBuf>) -> OsString {
    let inherited = std::env::var_os(PLUGIN_DIRS).unwrap_or_default();
    let theirs = std::env::split_paths(&inherited)
        .filter(|dir| !dir.as_os_str().is_empty() && !dir.starts_with(&paths.data));
    std::env::join_paths(theirs.chain(ours)).unwrap_or(inherited)
}

/// Whether a process is Claude Code: the native binary under any of its installers' names, or the script in Node.
pub fn is_claude(process: &Process) -> bool {
    let named = |path: &str| {
        matches!(path.rsplit('/').next(), Some("claude" | "claude.exe"))
            || path.ends_with("claude-code/cli.js")
    };
    let installed = |exe: PathBuf| {
        named(&exe.to_string_lossy()) || exe.parent().is_some_and(|dir| dir.ends_with("claude/versions"))
    };
    let in_node = || {
        matches!(&*process.name, "node" | "bun" | "claude")
            && os::argv(process.pid).iter().take(2).any(|word| named(word))
    };
    os::exe(process.pid).is_some_and(installed) || in_node()
}

/// Whether an `entrypoint` is that of `claude -p`, an SDK or an editor, where no dialog is shown on a terminal.
pub fn is_unattended(entrypoint: &str) -> bool {
    !matches!(entrypoint, "cli" | "")
}

/// The folder in which the Claude that runs as `pid` keeps its files.
pub fn dir_of(pid: u32) -> Option<PathBuf> {
    let variable = |name| os::env_var(pid, name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("CLAUDE_CONFIG_DIR").or_else(|| Some(variable("HOME")?.join(".claude")))
}

/// Finds a session's transcript, which exists from its first prompt on.
pub fn transcript_path(claude_dir: &Path, cwd: &Path, session_id: &str) -> Option<PathBuf> {
    let (projects, file) = (claude_dir.join("projects"), format!("{session_id}.jsonl"));
    let usual =
        projects.join(cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-")).join(&file);
    if usual.exists() {
        return Some(usual);
    }
    // A long folder name is cut and hashed, and a resumed session stays where it began.
    projects.read_dir().ok()?.flatten().map(|folder| folder.path().join(&file)).find(|path| path.exists())
}

/// A call's input, but for the model's description of its command, which is worded anew each time.
pub fn effective_fields(input: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let fields = input.as_object().into_iter().flatten();
    fields.filter(|(name, _)| *name != "description" || input.get("command").is_none())
}

/// A call as `Tool(subject)`.
pub fn call_line(tool: &str, input: &Value) -> String {
    format!("{tool}({})", describe(input))
}

/// One line on a tool call: its command, file, address or question.
pub fn describe(input: &Value) -> String {
    const MAIN_FIELDS: [&str; 9] =
        ["command", "file_path", "notebook_path", "url", "query", "pattern", "plan", "skill", "description"];
    let main = MAIN_FIELDS
        .iter()
        .find_map(|field| input[field].as_str())
        .or(input["questions"][0]["question"].as_str());
    main.map_or_else(|| input.to_string(), Into::into)
}
