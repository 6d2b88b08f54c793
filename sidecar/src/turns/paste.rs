//! Works out how a prompt can reach Claude unchanged, or why it cannot.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::{Error, Result};

/// Near what a model can take.
pub const MAX_PROMPT: usize = 4 << 20;
/// Claude redraws its prompt for each piece, so more than this takes too long.
const MAX_PASTED: usize = 64 << 10;
/// Claude marks a longer paste, or one of more lines, as foreign content.
const PIECE_BYTES: usize = 700;
const PIECE_BREAKS: usize = 2;

/// From this version on, an Enter waits for every paste before it. An older one submits those that it has got to, so
/// it gets its prompt in one.
pub const TAKES_PIECES: [u32; 3] = [2, 1, 280];

/// Typed alone, these end the session.
const EXIT_WORDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];

#[derive(Debug, PartialEq)]
pub enum Delivery {
    /// Keys that paste the text and submit it.
    Keys(String),
    /// Text for [`crate::holder::editor`].
    Editor(String),
}

/// `/etc/hosts is wrong` is none.
fn is_slash_command(text: &str) -> bool {
    let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    name.is_some_and(|name| !name.contains('/'))
}

/// Whether Claude would take the text, typed at its prompt, as a slash command or a shell command.
pub fn is_command(text: &str) -> bool {
    text.starts_with('!') || is_slash_command(text)
}

/// `has_editor` is whether maalem is this agent's editor. With `command`, the text may be a command.
pub fn plan(text: &str, command: bool, has_editor: bool, takes_pieces: bool) -> Result<Delivery> {
    let refuse = |why: &str| Err(Error::new(format!("the prompt was not sent: {why}")));
    if text.len() > MAX_PROMPT {
        return refuse(&format!("it is over the limit of {} MiB", MAX_PROMPT >> 20));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let text = text.trim_end();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    if text.is_empty() {
        return refuse("it is empty");
    } else if let Some(control) = text.chars().find(|character| maalem_protocol::text::is_hazard(*character))
    {
        return refuse(&format!(
            "it holds the control or invisible character {}, which Claude would drop",
            control.escape_unicode()
        ));
    } else if !command && (is_slash_command(text) || EXIT_WORDS.contains(&text.trim())) {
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
        None => {
            let mut pieces: Vec<_> = pieces(&text, takes_pieces).collect();
            // Claude folds a long paste away, with its space, which then has nothing to guard against.
            let is_folded = |piece: &str| {
                piece.trim_end().encode_utf16().count() > 800 || piece.matches('\n').count() > PIECE_BREAKS
            };
            pieces
                .last_mut()
                .filter(|last| is_folded(last))
                .into_iter()
                .for_each(|last| *last = last.trim_end());
            let mut keys: Vec<_> = pieces.iter().map(|piece| format!("\x1b[200~{piece}\x1b[201~")).collect();
            // Otherwise Enter is pressed once the draft shows.
            keys.extend((takes_pieces || keys.len() == 1).then(|| "\r".into()));
            Ok(Delivery::Keys(keys.concat()))
        }
    }
}

/// Whether a draft, as far as the screen shows it, is a part of `text` and of nothing else.
pub fn is_draft_of(draft: &str, text: &str) -> bool {
    // Claude hints at the arguments of a bare command, as in `/clear  [name]`.
    let is_hint = |rest: &str| rest.starts_with("  [") || rest.starts_with("  <");
    if is_slash_command(text) && draft.strip_prefix(text.trim()).is_some_and(is_hint) {
        return true;
    }
    // A terminal can lose any character of a cluster but its first, as of a joined emoji.
    let unsure: HashSet<_> = text.graphemes(true).flat_map(|cluster| cluster.chars().skip(1)).collect();
    let ink =
        |text: &str| text.replace(|letter: char| letter.is_whitespace() || unsure.contains(&letter), "");
    let (text, draft) = (ink(text), ink(draft));
    // A long paste shows as `[Pasted text #1 +9 lines]`.
    let mut parts = draft.trim_end_matches('…').split("[Pastedtext#");
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.map(|part| part.split_once(']').map_or("", |(_, rest)| rest)))
        .all(|part| text.contains(part))
}

/// Enough of a prompt to know its row in the transcript.
pub fn opening(text: &str) -> String {
    text.chars().filter(|character| character.is_alphanumeric()).take(64).collect()
}

fn pieces(mut text: &str, small: bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let head = if small { &text[..text.floor_char_boundary(PIECE_BYTES)] } else { text };
        let after_breaks =
            head.match_indices('\n').nth(PIECE_BREAKS - 1).filter(|_| small).map(|(at, _)| at + 1);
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
        assert_eq!(pieces(&text, true).collect::<String>(), text);
        assert!(pieces(&text, true).all(|piece| piece.len() <= PIECE_BYTES
            && piece.matches('\n').count() <= 2
            && !piece.contains(".PNG")));
    }

    #[test]
    fn a_draft_is_known_as_terminals_draw_it_but_not_with_more_typed() {
        let family = "see 👩\u{200d}👩\u{200d}👧 and cafe\u{301}";
        for draft in [family, "see 👩 and cafe", "see 👩👩👧 and\ncafe"] {
            assert!(is_draft_of(draft, family), "{draft}");
        }
        assert!(!is_draft_of("see 👩 and cafe 👍", family));
        assert!(is_draft_of("/clear  [name]", "/clear"));
        assert!(!is_draft_of("/clear [mine]", "/clear"));
    }

    #[test]
    fn text_never_becomes_a_command_or_a_key() {
        for text in ["/clear", "\n /clear now", "exit", "!rm x", "a\x1b[201~\rb", " "] {
            assert!(plan(text, false, false, true).is_err(), "{text:?}");
        }
        assert_eq!(plan("!rm x", false, true, true).unwrap(), Delivery::Editor("!rm x ".into()));
        assert!(plan("/etc/hosts is wrong", false, false, true).is_ok());
        assert!(plan("/clear", true, false, true).is_ok());
    }
}
