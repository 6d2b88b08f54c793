//! An agent's text is only text: these make it safe to put on a terminal.

/// Control characters, and the invisible ones that reorder or hide what is around them.
pub fn is_hazard(character: char) -> bool {
    character.is_control()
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
    characters.filter(|character| matches!(character, '\n' | '\t') || !is_hazard(*character)).collect()
}

/// For a title or a table cell: [`clean`], on one line.
pub fn one_line(text: &str) -> String {
    clean(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// For deciding: shows each hazard as an escape, so that nothing is hidden. Line breaks and tabs stay.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hazard(character) && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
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
