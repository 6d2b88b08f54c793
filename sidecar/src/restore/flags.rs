//! Which of Claude's arguments a restored agent gets again. A prompt never does.

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    /// Every word up to the next flag.
    List,
}

const KEPT: [(Takes, &str); 3] = [
    (
        Takes::Nothing,
        "--allow-dangerously-skip-permissions --ax-screen-reader --bare --brief --chrome --dangerously-skip-permissions \
         --disable-slash-commands --exclude-dynamic-system-prompt-sections --ide --no-chrome --restricted --safe-mode \
         --strict-mcp-config --verbose",
    ),
    (
        Takes::One,
        "--agent --agents --append-system-prompt --append-system-prompt-file --autocompact --effort --fallback-model \
         --model --permission-mode --plugin-dir --setting-sources --settings --system-prompt --system-prompt-file",
    ),
    (
        Takes::List,
        "--add-dir --allowed-tools --allowedTools --betas --disallowed-tools --disallowedTools --mcp-config --tools",
    ),
];

/// These chose the conversation, its name or its folder, which a restore sets itself.
const REPLACED: &str = "--continue -c --fork-session --from-pr --name -n --resume -r --session-id --teleport --tmux --worktree -w";

/// The arguments to keep, and the flags that are left out though they may matter.
pub fn to_keep(arguments: &[String]) -> (Vec<String>, Vec<String>) {
    let (mut kept, mut left_out) = (Vec::new(), Vec::new());
    let mut words = arguments.iter().take_while(|word| *word != "--").peekable();
    while let Some(word) = words.next() {
        let (flag, attached) =
            word.split_once('=').map_or((&**word, None), |(flag, value)| (flag, Some(value)));
        let listed = |list: &str| list.split_whitespace().any(|known| known == flag);
        let Some((takes, _)) = KEPT.iter().find(|(_, list)| listed(list)) else {
            left_out.extend(
                (flag.starts_with('-') && !flag.contains(' ') && !listed(REPLACED)).then(|| flag.into()),
            );
            continue;
        };
        let mut values: Vec<_> = attached.into_iter().collect();
        if attached.is_none() && *takes != Takes::Nothing {
            values.extend(words.next().map(String::as_str));
            values.extend(
                std::iter::from_fn(|| words.next_if(|next| *takes == Takes::List && !next.starts_with('-')))
                    .map(String::as_str),
            );
        }
        if values.iter().any(|value| value.trim_start().starts_with('{')) {
            // Inline JSON is where tokens go.
            left_out.push(flag.into());
        } else if values.is_empty() {
            kept.push(flag.into());
        } else {
            // A holder adds its own hooks again.
            kept.extend(
                values
                    .iter()
                    .filter(|value| !value.ends_with(&format!("/maalem/{}", crate::assets::HEADLESS_HOOKS)))
                    .map(|value| format!("{flag}={value}")),
            );
        }
    }
    (kept, left_out)
}

#[cfg(test)]
mod tests {
    #[test]
    fn settings_are_kept_and_prompts_conversations_and_inline_json_are_not() {
        let words = [
            "--model",
            "opus",
            "fix it",
            "-w",
            "tree",
            "--resume=abc",
            "--add-dir",
            "a",
            "b",
            "--verbose",
            "--mcp-config",
            r#"{"token":"x"}"#,
            "--new",
            "y",
        ];
        let (kept, left_out) = super::to_keep(&words.map(Into::into));
        assert_eq!(kept, ["--model=opus", "--add-dir=a", "--add-dir=b", "--verbose"]);
        assert_eq!(left_out, ["--mcp-config", "--new"]);
    }
}
