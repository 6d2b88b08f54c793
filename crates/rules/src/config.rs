//! The rules as they are written in TOML, and errors that point at a line.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

/// A config file's name and content.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// Where it was read from.
    pub path: &'a Path,
    /// All of it, as read.
    pub text: &'a str,
}

impl Source<'_> {
    /// The offsets of its line ends.
    pub(crate) fn line_ends(&self) -> Vec<usize> {
        self.text.match_indices('\n').map(|(at, _)| at).collect()
    }

    pub(crate) fn error(&self, offset: usize, cause: impl Into<String>) -> ConfigError {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        ConfigError { file: self.path.to_owned(), line, cause: cause.into() }
    }
}

/// The facts about this user that rules depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Env {
    /// What `~` means.
    pub home: PathBuf,
    /// Folders that no rule lets an agent write to: maalem's own and Claude's.
    pub protected: Vec<PathBuf>,
}

/// A config file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {cause}", file.display())]
pub struct ConfigError {
    /// The file.
    pub file: PathBuf,
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub cause: String,
}

/// One `[[rule]]` table, not yet checked.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleSpec {
    pub(crate) allow: Strings,
    pub(crate) ask: Strings,
    pub(crate) deny: Strings,
    pub(crate) presets: Strings,
    pub(crate) trust: Strings,
    #[serde(rename = "in")]
    pub(crate) within: Strings,
    pub(crate) agent: Strings,
    pub(crate) message: Option<Spanned<String>>,
    pub(crate) answer: Strings,
    pub(crate) unattended: bool,
    pub(crate) examples: Strings,
    pub(crate) counterexamples: Strings,
}

/// One string or a list of them, each with its offset in the file; `at` is `None` for an absent key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strings {
    pub at: Option<usize>,
    pub items: Vec<(usize, String)>,
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<OneOrMany>::deserialize(deserializer)?;
        let at = spanned.span().start;
        let items = match spanned.into_inner() {
            OneOrMany::One(text) => vec![(at, text)],
            OneOrMany::Many(list) => list.into_iter().map(|s| (s.span().start, s.into_inner())).collect(),
        };
        Ok(Self { at: Some(at), items })
    }
}

enum OneOrMany {
    One(String),
    Many(Vec<Spanned<String>>),
}

// By hand, because an untagged enum buffers its input and loses the spans.
impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = OneOrMany;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E>(self, text: &str) -> Result<OneOrMany, E> {
                Ok(OneOrMany::One(text.to_owned()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<OneOrMany, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(OneOrMany::Many)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// Parses a TOML file. An unknown key is reported with the known key that it most resembles.
pub fn parse_toml<T: DeserializeOwned>(source: Source) -> Result<T, ConfigError> {
    toml::from_str(source.text).map_err(|error| {
        let message = error.message().trim();
        let cause = unknown_key(message).unwrap_or_else(|| in_plain_words(message));
        source.error(error.span().map_or(0, |span| span.start), cause)
    })
}

/// serde names Rust's types, which say little to someone who writes TOML.
fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 7] = [
        ("invalid type: map, expected a sequence", "this table needs double brackets, as in `[[rule]]`"),
        ("expected a sequence", "expected a list in square brackets"),
        ("expected a boolean", "expected true or false"),
        ("expected f64", "expected a number"),
        ("expected u32", "expected a whole number"),
        ("expected u8", "expected a whole number up to 255"),
        ("\n", "; "),
    ];
    WORDS.iter().fold(message.into(), |text: String, (theirs, ours)| text.replace(theirs, ours))
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`".
fn unknown_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let key = quoted.next()?;
    Some(unknown("key", key, &quoted.collect::<Vec<_>>()))
}

/// Says that `name` is not among `known`, and what was probably meant.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    match closest(name, known) {
        Some(meant) => format!("unknown {what} `{name}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{name}`; expected one of: {}", known.join(", ")),
    }
}

/// The known name that `name` is a likely slip for.
pub(crate) fn closest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let distances = known.iter().map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), *known));
    distances.min().filter(|&(distance, _)| distance <= name.len().div_ceil(3)).map(|(_, known)| known)
}
