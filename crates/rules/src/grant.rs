//! "Approve always": the narrowest rule for a call, and adding it to the user's config file.

use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Item};

use crate::call::{self, Kind};
use crate::pattern::{self, domain};
use crate::site::Site;
use crate::{Call, Env, Policy, Verdict, glob, judge};

/// The narrowest allow patterns under which this call is allowed, or why no rule may allow it.
///
/// A file in the project is named from the project, so scope the rule to it.
pub fn narrowest(call: &Call, env: &Env) -> Result<Vec<String>, String> {
    let pattern = match call::main_input(call.tool) {
        Some((Kind::Question, _)) => return Err("a question needs a rule with its own `answer`".into()),
        Some((Kind::Plan, _)) => return Err("a rule would approve every plan, not just this one".into()),
        Some((kind @ (Kind::Read | Kind::Edit), field)) => {
            let site = Site::new(&env.home, call.project);
            let given = call.input[field].as_str().unwrap_or(".").trim();
            let path = site.expand(call.cwd, given);
            let real = site.real(&path).ok_or("where the file leads cannot be told")?;
            let inside = site.project.as_ref().and_then(|project| real.strip_prefix(project).ok());
            let path = glob::escape(&inside.unwrap_or(&real).to_string_lossy());
            // Grep and Glob name a folder, and `Read` would open every file in it.
            let tool = if kind == Kind::Edit { "Edit" } else { call.tool };
            format!("{tool}(/{path})")
        }
        Some((kind, field)) => {
            let text = call.input[field].as_str().ok_or_else(|| format!("the call has no `{field}`"))?;
            match kind {
                Kind::Fetch => {
                    format!("WebFetch(domain:{})", domain::host(text).ok_or("the URL has no plain host")?)
                }
                Kind::Shell => format!("Bash({})", pattern::literal(text.trim())),
                _ => format!("{}({})", call.tool, pattern::literal(text)),
            }
        }
        None if call.tool.contains('*')
            || call.tool.starts_with("mcp__") && call.tool.matches("__").count() < 2 =>
        {
            return Err("the tool's name would be read as a pattern".into());
        }
        None => call.tool.to_owned(),
    };
    let patterns = vec![pattern];
    let decision = judge(&[&Policy::allowing(&patterns, None, env)], &Call { unattended: false, ..*call });
    if decision.verdict == Verdict::Allow { Ok(patterns) } else { Err(decision.reason) }
}

/// A config file to which no rule can be added.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AppendError {
    /// The file is not TOML.
    #[error("the config file has an error: {0}")]
    Syntax(#[from] toml_edit::TomlError),
    /// Its `rule` key is not a list.
    #[error("`rule` in the config file is not a list of rules")]
    NotRules,
}

/// The config file's text with one more allow rule, for agents working in `within` or for all. Everything
/// that was there stays byte for byte.
pub fn append_rule(
    config: &str,
    patterns: &[impl AsRef<str>],
    within: Option<&Path>,
) -> Result<String, AppendError> {
    let mut rule = InlineTable::new();
    rule.insert("allow", patterns.iter().map(AsRef::as_ref).map(one_line).collect::<Array>().into());
    if let Some(folder) = within {
        rule.insert("in", one_line(&glob::escape(&folder.to_string_lossy())));
    }
    let document = toml_edit::Document::parse(config)?;
    match document.get("rule") {
        None | Some(Item::ArrayOfTables(_)) => {
            let gap = if config.trim_start_matches('\u{feff}').is_empty() {
                ""
            } else if config.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            let added = format!("{gap}[[rule]]\n{}", DocumentMut::from(rule.into_table()));
            Ok(config.to_owned() + &if config.contains("\r\n") { added.replace('\n', "\r\n") } else { added })
        }
        // Written as `rule = [...]`, the list can only grow inside its brackets.
        Some(list) => {
            let start = list.as_array().and_then(Array::span).ok_or(AppendError::NotRules)?.start + 1;
            Ok(format!("{}{rule}, {}", &config[..start], &config[start..]))
        }
    }
}

/// A string written on one line, so that the file's line ends cannot change it.
fn one_line(text: &str) -> toml_edit::Value {
    // JSON's escapes are TOML's too.
    let escaped =
        text.contains('\n').then(|| serde_json::Value::from(text).to_string().parse().ok()).flatten();
    escaped.unwrap_or_else(|| text.into())
}
