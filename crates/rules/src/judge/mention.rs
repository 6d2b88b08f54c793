//! Deny and ask rules against text that cannot be followed, where all that can be told is what it names.
//!
//! The text can be megabytes long, so it is searched for the rules' names and never cut into words.

use std::collections::HashSet;

use memchr::memmem;

use super::shell::command_pattern;
use super::{Judge, Ruling};
use crate::pattern::path::{Names, PathPattern};
use crate::pattern::{Fit, Pattern};
use crate::site::{base_name, tidy};

/// Different words that are tried against one path rule. With more, one of the rest may be covered.
const MAX_TRIED: usize = 10_000;

fn in_token(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '_' | '-' | '/' | '~')
}

/// The stretches of some code that could be names or paths.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !in_token(c)).filter(|token| !token.is_empty())
}

/// Those of the [`tokens`] that hold `piece`.
fn tokens_with<'t>(text: &'t str, piece: &str) -> impl Iterator<Item = &'t str> {
    let (finder, mut rest) = (memmem::Finder::new(piece), text);
    std::iter::from_fn(move || {
        let at = if piece.is_empty() { rest.find(in_token)? } else { finder.find(rest.as_bytes())? };
        let start = rest[..at].trim_end_matches(in_token).len();
        let after = rest[at + piece.len()..].trim_start_matches(in_token);
        let token = &rest[start..rest.len() - after.len()];
        rest = after;
        Some(token)
    })
}

/// The text without its quotes, backslashes and continued lines; `None` if it has none.
fn unquoted(text: &str) -> Option<String> {
    let mut marks = memchr::memchr3_iter(b'\'', b'"', b'\\', text.as_bytes()).peekable();
    marks.peek()?;
    let (mut plain, mut from) = (String::with_capacity(text.len()), 0);
    for at in marks {
        plain.push_str(&text[from..at]);
        from = at + 1 + usize::from(text[at..].starts_with("\\\n"));
    }
    Some(plain + &text[from..])
}

impl<'a> Judge<'a> {
    /// A deny or ask rule whose program or file is named anywhere in the text.
    /// With `whole`, every word of a command pattern must be there, and files do not count.
    pub(super) fn named_restriction(&self, text: &str, whole: bool) -> Option<Ruling<'a>> {
        if !self.policies.iter().any(|policy| policy.restricts()) {
            return None;
        }
        let plain = unquoted(text);
        let mut folded = String::new();
        let in_spelling = |spelling: &str| {
            spelling.clone_into(&mut folded);
            folded.make_ascii_lowercase();
            let command = self.named_command(&folded, plain.as_deref().unwrap_or(text), whole);
            Ruling::stricter(command, (!whole).then(|| self.named_file(&folded)).flatten())
        };
        plain.as_deref().into_iter().chain([text]).map(in_spelling).fold(None, Ruling::stricter)
    }

    fn named_command(&self, folded: &str, plain: &str, whole: bool) -> Option<Ruling<'a>> {
        let is_named = |program: &str| {
            tokens_with(folded, program).any(|token| base_name(token.trim_start_matches('-')) == program)
        };
        self.restricted(
            |patterns| {
                let mut named: Vec<_> =
                    patterns.by_program.iter().filter(|(program, _)| is_named(program)).collect();
                named.sort_by_key(|(program, _)| *program);
                named.into_iter().flat_map(|(_, entries)| entries).chain(&patterns.commands)
            },
            |pattern| match command_pattern(pattern) {
                Some(own) if !whole && own.program().is_some() || own.is_named_in(plain) => Fit::Maybe,
                _ => Fit::No,
            },
        )
    }

    fn named_file(&self, folded: &str) -> Option<Ruling<'a>> {
        let (cwd, home) = (self.call.cwd, self.site.home);
        let (given, base) = ([Names::of(cwd), Names::of(home)], self.anchor());
        let is_named = |path: &PathPattern| {
            let mut tried = HashSet::new();
            let mut words = path.clues(&given).into_iter().flat_map(|clue| tokens_with(folded, clue));
            words.any(|word| {
                let file = || self.site.expand(cwd, word);
                tried.insert(word)
                    && (tried.len() > MAX_TRIED || path.covers(&Names::of(&tidy(&file())), base))
            })
        };
        self.restricted(
            |patterns| &patterns.paths,
            |pattern| match pattern {
                Pattern::Path { path, .. } if is_named(path) => Fit::Maybe,
                _ => Fit::No,
            },
        )
    }
}
