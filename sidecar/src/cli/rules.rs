//! `rules` and `trust`.

use std::io::{BufRead, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use maalem_protocol::text::escaped;
use maalem_protocol::{Call, MAX_MESSAGE};
use maalem_rules::{Decision, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};

use super::output::{Output, warn};
use crate::client::Client;
use crate::paths::Paths;
use crate::policy::{Rulebook, past};

#[derive(clap::Subcommand)]
pub enum Rules {
    /// Explain the verdict on a call; with none, judge {tool_name, tool_input, cwd} lines from stdin
    Check {
        /// Such as 'Bash(ls -la)' or 'Edit(src/main.rs)'
        call: Option<String>,
        /// Judge for an agent of this name
        #[arg(long)]
        agent: Option<String>,
    },
    /// Replay past prompts against the rules, and show what they would approve
    Backtest {
        /// Only from this time on, such as 7d
        #[arg(long, value_name = "TIME", value_parser = super::time::moment)]
        since: Option<jiff::Timestamp>,
    },
    /// Propose the few rules that would have saved the most prompts
    Suggest {
        /// Only from this time on, such as 7d
        #[arg(long, value_name = "TIME", value_parser = super::time::moment)]
        since: Option<jiff::Timestamp>,
        /// At most this many
        #[arg(short = 'n', long, default_value_t = 8)]
        limit: usize,
    },
}

impl Rules {
    pub fn run(self, paths: &Paths, out: Output) -> Result<()> {
        let rules = Rulebook::load(paths);
        let here = std::env::current_dir().context("cannot find the current folder")?;
        match self {
            Self::Check { call: Some(call), agent } => {
                let (tool_name, tool_input) = maalem_rules::parse_call(&call)?;
                out.print(
                    &check(&rules, &Line { tool_name, tool_input, cwd: None }, &here, agent.as_deref()),
                    explain,
                )?;
                return ensure_sound(&rules, Some(&here));
            }
            Self::Check { call: None, .. } if std::io::stdin().is_terminal() => {
                ensure_sound(&rules, Some(&here))?;
                warn("the rules are valid; to try one, run `maalem rules check 'Bash(ls)'`");
            }
            Self::Check { call: None, agent } => check_lines(&rules, &here, agent.as_deref())?,
            Self::Backtest { since } => {
                super::backtest::backtest(&rules, &past::prompts(&rules, &paths.claude, since), out)?
            }
            Self::Suggest { since, limit } => {
                super::backtest::suggest(&rules, &past::prompts(&rules, &paths.claude, since), limit, out)?
            }
        }
        ensure_sound(&rules, None)
    }
}

/// Fails if the config is bad, or the rules file of the project that `folder` is in.
fn ensure_sound(rules: &Rulebook, folder: Option<&Path>) -> Result<()> {
    if let Some(error) = &rules.error {
        bail!("{error}\nThe last good config is in force.");
    }
    if let Some(error) = rules.repo(folder.and_then(|folder| rules.project_of(folder)).as_deref()).error {
        bail!("{error}\nUntil that is mended, no rule approves anything in this project.");
    }
    Ok(())
}

#[derive(Deserialize)]
struct Line {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    cwd: Option<PathBuf>,
}

fn check(rules: &Rulebook, line: &Line, here: &Path, agent: Option<&str>) -> Decision {
    let cwd = line.cwd.as_ref().map_or_else(|| here.into(), |cwd| here.join(cwd));
    let project = rules.project_of(&cwd);
    let call = maalem_rules::Call {
        tool: &line.tool_name,
        input: &line.tool_input,
        project: project.as_deref(),
        cwd: &cwd,
        agent,
        unattended: false,
    };
    rules.judge(&call, &rules.repo(call.project), &[])
}

/// Prints one verdict for each line, so that a bad line shifts none of the others.
fn check_lines(rules: &Rulebook, here: &Path, agent: Option<&str>) -> Result<()> {
    let (mut stdin, mut bytes, mut first_bad) = (std::io::stdin().lock(), Vec::new(), None);
    for number in 1.. {
        bytes.clear();
        if (&mut stdin).take(MAX_MESSAGE as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        } else if bytes.len() == MAX_MESSAGE {
            bail!("line {number} is over the limit of {} MiB", MAX_MESSAGE >> 20);
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let verdict = match maalem_transcript::from_json(text) {
            _ if text.is_empty() => continue,
            Ok(line) => json!(check(rules, &line, here, agent)),
            Err(error) => {
                let reason = format!(
                    "line {number} is not a call like {{\"tool_name\", \"tool_input\", \"cwd\"}}: {error}"
                );
                first_bad.get_or_insert(reason.clone());
                json!({"verdict": Verdict::Ask, "reason": reason})
            }
        };
        Output { json: true }.print(&verdict, |_| String::new())?;
    }
    first_bad.map_or(Ok(()), |reason| bail!(reason))
}

fn explain(decision: &Decision) -> String {
    let mut lines = vec![format!("{}: {}", decision.verdict, decision.reason)];
    lines.extend(decision.rule.iter().map(|rule| format!("rule: {rule}")));
    lines.extend(decision.message.iter().map(|message| format!("message: {message}")));
    if decision.parts.len() > 1 {
        lines.extend(decision.parts.iter().map(|part| {
            format!("  {:<5}  {}\n         {}", part.verdict, part.text.replace('\n', "\\n"), part.reason)
        }));
    }
    escaped(&lines.join("\n"))
}

pub async fn trust(client: &Client, out: Output, folder: Option<PathBuf>) -> Result<()> {
    let folder = folder.unwrap_or_else(|| ".".into());
    let folder = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
    let project = maalem_rules::project_of(&folder, &client.paths.home)
        .context("the home folder and / cannot be projects")?;
    let file: PathBuf = client.call(&Call::Trust { project }).await?;
    out.print(&json!({"trusted": file}), |_| {
        format!("The allow rules in {} are in force until the file changes.", file.display())
    })
}
