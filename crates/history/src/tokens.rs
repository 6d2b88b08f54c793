//! What SQLite's word index is given, for an entry and for a query, so that it finds more than spaced words.

use std::borrow::Cow;

/// Starts a token that stands for punctuation. It is from the private use area, which SQLite takes for letters.
const SIGN: char = '\u{f8f0}';

pub(crate) fn is_sign(character: char) -> bool {
    !character.is_alphanumeric() && !character.is_whitespace()
}

/// An entry's words, and then each sign and each pair of adjacent signs in it, once.
pub(crate) fn indexed(text: &str) -> String {
    let (mut signs, mut before) = (Vec::new(), None);
    for sign in text.chars().map(|character| Some(character).filter(|&character| is_sign(character))) {
        if let Some(sign) = sign {
            signs.push((None, sign));
            signs.extend(before.map(|before| (Some(before), sign)));
        }
        before = sign;
    }
    signs.sort_unstable();
    signs.dedup();
    let mut tokens = spaced(text).into_owned();
    signs.into_iter().for_each(|(before, sign)| push_sign(&mut tokens, before, sign));
    tokens
}

/// The query for a word, or with `prefix` for those that start so.
pub(crate) fn word(word: &str, prefix: bool) -> String {
    format!("\"{}\"{}", spaced(word).replace('"', " "), if prefix { "*" } else { "" })
}

/// The query for the entries that may hold a run of signs.
pub(crate) fn signs(run: &str) -> String {
    let mut query = String::new();
    match run.parse() {
        Ok(only) => push_sign(&mut query, None, only),
        Err(_) => run.chars().zip(run.chars().skip(1)).for_each(|(a, b)| push_sign(&mut query, Some(a), b)),
    }
    query
}

fn push_sign(tokens: &mut String, before: Option<char>, sign: char) {
    tokens.extend([' ', SIGN]);
    for sign in before.into_iter().chain([sign]) {
        let mut bytes = [0; 4];
        let halves = sign.encode_utf8(&mut bytes).bytes().flat_map(|byte| [byte >> 4, byte & 15]);
        tokens.extend(halves.map(|half| char::from(b'a' + half)));
    }
}

/// Scripts that put no spaces between words, or that glue particles to them.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{323af}')
}

/// Makes each character of those scripts a word, so that any run of them can be found as a phrase.
fn spaced(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut spaced = String::with_capacity(text.len() * 2);
    for character in text.chars() {
        match character {
            _ if is_unspaced(character) => spaced.extend([' ', character, ' ']),
            // SQLite takes emoji that are newer than its tables for letters.
            '\u{1f000}'..='\u{1faff}' => spaced.push(' '),
            _ => spaced.push(character),
        }
    }
    spaced.into()
}
