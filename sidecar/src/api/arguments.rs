//! What a new agent's name and arguments mean.

use std::path::Path;

use crate::{Error, Result};

/// Claude's flags that are known to allow no more than its permission mode says: those that take no value, those
/// that take the next word whatever it is, and those that take it unless it is a flag.
const SWITCHES: &str =
    "-c --continue --fork-session --verbose --no-chrome --disable-slash-commands --strict-mcp-config";
const WITH_VALUE: &str = "--permission-mode --model --fallback-model --effort --autocompact -n --name --session-id \
    --system-prompt --append-system-prompt --tools --disallowedTools --disallowed-tools";
const WITH_OPTIONAL_VALUE: &str = "-r --resume -w --worktree";

/// The permission mode that arguments amount to, if they name one and no other flag could allow more.
pub fn mode_of<'a>(mut arguments: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut mode = None;
    while let Some(word) = arguments.next().filter(|word| *word != "--") {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        let is_in = |table: &str| table.split(' ').any(|known| known == flag);
        if is_in(WITH_VALUE) {
            let value = attached.or_else(|| arguments.next());
            mode = value.filter(|_| flag == "--permission-mode").or(mode);
        } else if word.starts_with('-') && !is_in(SWITCHES) && !is_in(WITH_OPTIONAL_VALUE) {
            return None;
        }
    }
    mode.map(Into::into)
}

pub fn check_name(name: Option<&str>) -> Result<()> {
    match name {
        Some(name)
            if name.is_empty() || name.contains('@') || name != maalem_protocol::text::one_line(name) =>
        {
            Err(Error::new("a name must be one line of plain text, without `@`"))
        }
        _ => Ok(()),
    }
}

/// The flag that has Claude make a worktree, named for the agent.
pub fn worktree_flag(cwd: &Path, name: Option<&str>) -> Result<String> {
    if !cwd.canonicalize().unwrap_or_default().ancestors().any(|dir| dir.join(".git").exists()) {
        return Err(Error::new(format!(
            "a worktree needs a git repository, and {} is in none",
            cwd.display()
        )));
    }
    let fresh = || crate::files::short_id(jiff::Timestamp::now().to_string());
    let name =
        name.map_or_else(fresh, |name| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"));
    Ok(format!("--worktree={name}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mode_counts_only_beside_flags_that_allow_nothing_more() {
        let mode = |line: &str| super::mode_of(line.split(' '));
        assert_eq!(mode("-w --permission-mode=plan --model opus -r 3f9a hello").as_deref(), Some("plan"));
        assert_eq!(mode("--permission-mode plan --permission-mode auto").as_deref(), Some("auto"));
        assert_eq!(mode("--permission-mode=auto --name=--permission-mode plan").as_deref(), Some("auto"));
        assert_eq!(mode("--append-system-prompt --permission-mode=plan"), None);
        assert_eq!(mode("-- --permission-mode=plan"), None);
        for flag in ["--dangerously-skip-permissions", "--safe-mode", "--plugin-url=x", "--new-in-2028"] {
            assert_eq!(mode(&format!("--permission-mode=plan {flag}")), None);
        }
    }
}
