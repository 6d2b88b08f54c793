//! Text for a terminal: made safe, since an agent's is only text, and made to fit.

use unicode_width::UnicodeWidthChar;

/// Control characters other than line breaks and tabs, and the invisible ones that reorder or hide what is around them.
pub fn is_hazard(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// For reading: drops the hazards and whole colour codes, and keeps line breaks and tabs.
pub fn clean(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    let rest = parts.flat_map(|part| {
        let code_end = part.trim_start_matches(|character| matches!(character, '0'..='9' | ';'));
        code_end.strip_prefix('m').map_or(["[", part], |after| ["", after])
    });
    let characters = first.into_iter().chain(rest).flat_map(str::chars);
    characters.filter(|character| !is_hazard(*character)).collect()
}

/// For a title or a table cell: [`clean`], on one line.
pub fn one_line(text: &str) -> String {
    clean(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// For deciding: shows each hazard as an escape, so that nothing is hidden. Line breaks and tabs stay.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hazard(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// At most `most` characters, and a mark if there were more.
pub fn clip(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.into(), |(at, _)| format!("{}…", &text[..at]))
}

/// In columns.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().map(|character| character.width().unwrap_or(0)).sum()
    }
}

/// The length in bytes of as much of `text` as fits in `columns`.
pub fn fitting(text: &str, columns: usize) -> usize {
    if text.get(..text.len().min(columns.saturating_add(1))).is_some_and(str::is_ascii) {
        return text.len().min(columns);
    }
    let mut used = 0;
    let over = text.char_indices().find(|(_, character)| {
        used += character.width().unwrap_or(0);
        used > columns
    });
    over.map_or(text.len(), |(at, _)| at)
}

/// At most `columns` wide, the mark included.
pub fn cut(text: &str, columns: usize) -> String {
    match columns {
        _ if fitting(text, columns) == text.len() => text.into(),
        0 => String::new(),
        _ => [&text[..fitting(text, columns - 1)], "…"].concat(),
    }
}

/// A wait, in its largest unit.
pub fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hazards_are_dropped_for_reading_and_shown_for_deciding() {
        let text = "ls\x1b[2J\r\u{202e}é\nrm";
        assert_eq!(one_line(text), "ls[2Jé rm");
        assert_eq!(clean("\x1b[1;32mok\x1b[m [0m"), "ok [0m");
        assert_eq!(escaped(text), "ls\\u{1b}[2J\\r\\u{202e}é\nrm");
    }
}
