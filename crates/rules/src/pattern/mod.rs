//! Claude Code's pattern syntax. An allow pattern is read narrowly and a deny or ask pattern widely.

pub(crate) mod command;
pub(crate) mod domain;
pub(crate) mod path;

use std::path::Path;

use crate::call::{self, Kind, TOOLS};
use crate::config::closest;
use crate::glob::Stars;
use crate::shell::ast::is_name;
use command::CommandPattern;
use path::PathPattern;

/// How surely a deny or ask pattern covers something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    No,
    /// It depends on what is only known once the command runs.
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// Every use of the tools with such a name.
    Tool(Stars),
    Command(CommandPattern),
    /// `tool` is `None` for `Read` and `Edit`, which stand for their whole kind and for the shell's files.
    Path {
        kind: Kind,
        tool: Option<String>,
        path: PathPattern,
    },
    Domain(String),
    /// A tool and the value of one field of its input.
    Field {
        tool: Stars,
        field: String,
        value: Stars,
    },
    Question(Stars),
}

/// Marks a wildcard once literal stars have lost their backslash. It is from Unicode's private use area.
pub(crate) const STAR: char = '\u{e000}';

/// Turns `*` into [`STAR`] and `\*` into a star.
fn mark_stars(text: &str) -> String {
    text.split("\\*")
        .map(|piece| piece.replace('*', STAR.encode_utf8(&mut [0; 4])))
        .collect::<Vec<_>>()
        .join("*")
}

/// A pattern that matches only this text.
pub(crate) fn literal(text: &str) -> String {
    text.replace('*', "\\*")
}

pub(crate) fn stars(text: &str) -> Stars {
    Stars::new(&mark_stars(text), STAR)
}

/// Reads one pattern, which can have more than one meaning in a deny or ask rule.
pub(crate) fn parse(text: &str, allows: bool, home: &Path) -> Result<Vec<Pattern>, String> {
    if text.contains(STAR) {
        return Err("the pattern holds a character that maalem reserves".into());
    }
    // Text copied from a web page brings these, and the rule would silently stop nothing.
    if !allows && text.contains('\u{a0}') {
        return Err(format!("`{text}` holds a no-break space: type its spaces again"));
    }
    let (tool, argument) = call::split(text)?;
    let main = call::main_input(tool);
    if main.is_none()
        && !tool.contains('*')
        && let Some(meant) = closest(tool, &TOOLS.iter().map(|(name, ..)| *name).collect::<Vec<_>>())
        && strsim::osa_distance(&tool.to_lowercase(), &meant.to_lowercase()) < 2
    {
        return Err(format!("unknown tool `{tool}`; did you mean `{meant}`?"));
    }
    let argument = match (argument.map(str::trim), main) {
        (Some(""), _) => {
            return Err(format!("`{text}` has nothing between its brackets; `{tool}` alone means every use"));
        }
        (None, Some((Kind::Question, _))) if allows => {
            return Err(
                "name the question, as in `AskUserQuestion(Which database*)`, and give an `answer`".into()
            );
        }
        (Some(question), Some((Kind::Question, _))) => return Ok(vec![Pattern::Question(stars(question))]),
        (None | Some("*"), _) => {
            let server =
                tool.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__") && !rest.contains('*'));
            return Ok(vec![Pattern::Tool(stars(&if server {
                format!("{tool}__*")
            } else {
                tool.to_owned()
            }))]);
        }
        (Some(argument), _) => argument,
    };
    let field = |field: &str, value: &str| Pattern::Field {
        tool: stars(tool),
        field: field.into(),
        value: stars(value),
    };
    let mut patterns = Vec::new();
    if let Some((name, value)) = argument.split_once(':').filter(|(name, _)| !allows && is_name(name.trim()))
    {
        patterns.push(field(name.trim(), value.trim()));
    }
    match main {
        Some((Kind::Shell, _)) => {
            patterns.push(Pattern::Command(CommandPattern::new(argument, allows, home)?))
        }
        Some((kind @ (Kind::Read | Kind::Edit), _)) => {
            let tool = (allows && !matches!(tool, "Read" | "Edit")).then(|| tool.to_owned());
            patterns.push(Pattern::Path { kind, tool, path: PathPattern::new(argument, allows, home)? });
        }
        Some((Kind::Fetch, _))
            if argument.starts_with("domain:") || patterns.is_empty() || argument.contains("://") =>
        {
            patterns = vec![Pattern::Domain(domain::parse(argument)?)];
        }
        Some((Kind::Text, name)) => {
            patterns.push(field(name, argument));
            patterns.extend(
                argument.strip_suffix(" *").or(argument.strip_suffix(":*")).map(|bare| field(name, bare)),
            );
        }
        _ if patterns.is_empty() => {
            return Err(format!("`{tool}` takes no pattern in brackets here; write `{tool}` alone"));
        }
        _ => {}
    }
    Ok(patterns)
}
