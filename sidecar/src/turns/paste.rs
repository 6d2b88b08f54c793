//! Works out how a prompt can reach Claude unchanged, or why it cannot.

use crate::{Error, Result};

/// Near what a model can take.
pub const MAX_PROMPT: usize = 4 << 20;
/// Claude redraws its prompt for each piece, so more than this takes too long.
const MAX_PASTED: usize = 64 << 10;
/// Claude marks a longer paste, or one of more lines, as foreign content.
const PIECE_BYTES: usize = 700;
const PIECE_BREAKS: usize = 2;

/// Typed alone, these end the session.
const EXIT_WORDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];

#[derive(Debug, PartialEq)]
pub enum Delivery {
    /// Keys that paste the text and submit it.
    Keys(String),
    /// Text for [`crate::holder::editor`].
    Editor(String),
}

/// `has_editor` is whether maalem is this agent's editor. With `command`, the text may be a command.
pub fn plan(text: &str, command: bool, has_editor: bool) -> Result<Delivery> {
    let refuse = |why: &str| Err(Error::new(format!("the prompt was not sent: {why}")));
    if text.len() > MAX_PROMPT {
        return refuse(&format!("it is over the limit of {} MiB", MAX_PROMPT >> 20));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let text = text.trim_end();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let is_slash_command = first_word.strip_prefix('/').is_some_and(|name| !name.contains('/'));
    if text.is_empty() {
        return refuse("it is empty");
    } else if let Some(control) = text
        .chars()
        .find(|character| maalem_protocol::text::is_hazard(*character) && !matches!(character, '\n' | '\t'))
    {
        return refuse(&format!(
            "it holds the control or invisible character {}, which Claude would drop",
            control.escape_unicode()
        ));
    } else if !command && (is_slash_command || EXIT_WORDS.contains(&text.trim())) {
        return refuse(&format!(
            "Claude would run `{first_word}` as a command. Pass --command to do that, or start with another word"
        ));
    }
    let obstacle = [
        (text.len() > MAX_PASTED, "at most 64 KiB can be typed into a pane; put it in a file and name that"),
        (
            text.contains('\t'),
            "in a pane Claude turns its tabs into spaces; replace them, or put it in a file and name that",
        ),
        (
            !command && text.starts_with('!'),
            "in a pane Claude would run it as a shell command. Pass --command to do that, or start with another word",
        ),
    ];
    // The space, which Claude drops, keeps Enter from accepting a completion or following a backslash.
    let text = format!("{text} ");
    match obstacle.into_iter().find(|(applies, _)| *applies) {
        Some(_) if has_editor => Ok(Delivery::Editor(text)),
        Some((_, why)) => refuse(why),
        None => Ok(Delivery::Keys(
            pieces(&text).map(|piece| format!("\x1b[200~{piece}\x1b[201~")).chain(["\r".into()]).collect(),
        )),
    }
}

/// Whether a draft, as far as the screen shows it, is a part of `text` and of nothing else.
pub fn is_draft_of(draft: &str, text: &str) -> bool {
    let ink = |text: &str| text.split_whitespace().collect::<String>();
    ink(text).contains(ink(draft).trim_end_matches('…'))
}

/// Enough of a prompt to know its row in the transcript.
pub fn opening(text: &str) -> String {
    text.chars().filter(|character| character.is_alphanumeric()).take(64).collect()
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let head = &text[..text.floor_char_boundary(PIECE_BYTES)];
        let after_breaks = head.match_indices('\n').nth(PIECE_BREAKS - 1).map(|(at, _)| at + 1);
        // A paste that holds the path of an image attaches the image in place of the text.
        let lower = head.to_ascii_lowercase();
        let in_extension = [".png", ".jpg", ".jpeg", ".gif", ".webp"]
            .iter()
            .filter_map(|extension| lower.find(extension))
            .map(|at| at + 1);
        let (piece, rest) = text.split_at(in_extension.chain(after_breaks).fold(head.len(), usize::min));
        text = rest;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_small_and_add_up_to_the_text() {
        let text = "é😀 word\n".repeat(40) + &"ü".repeat(900) + " see /tmp/a.PNG";
        assert_eq!(pieces(&text).collect::<String>(), text);
        assert!(pieces(&text).all(|piece| piece.len() <= PIECE_BYTES
            && piece.matches('\n').count() <= 2
            && !piece.contains(".PNG")));
    }

    #[test]
    fn text_never_becomes_a_command_or_a_key() {
        for text in ["/clear", "\n /clear now", "exit", "!rm x", "a\x1b[201~\rb", " "] {
            assert!(plan(text, false, false).is_err(), "{text:?}");
        }
        assert_eq!(plan("!rm x", false, true).unwrap(), Delivery::Editor("!rm x ".into()));
        assert!(plan("/etc/hosts is wrong", false, false).is_ok());
        assert!(plan("/clear", true, false).is_ok());
    }
}
