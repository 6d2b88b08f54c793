//! `run`, `spawn` and `send`.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use maalem_protocol::TurnEvent;
use maalem_protocol::text::{clean, one_line};

use super::output::{Output, warn};
use crate::client::Client;
use crate::turns::MAX_PROMPT;
use crate::{Builder, Claude, api, claude};

#[derive(clap::Args)]
pub struct Start {
    /// The agent's name
    #[arg(long)]
    name: Option<String>,
    /// The folder to work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// One of Claude's models, such as sonnet
    #[arg(long)]
    model: Option<String>,
    /// One of Claude's permission modes
    #[arg(long, value_name = "MODE", default_value = "manual")]
    permission_mode: String,
    /// Go on with this session
    #[arg(long, value_name = "SESSION")]
    resume: Option<String>,
    /// Accept Claude's dialog that asks whether the folder is trusted
    #[arg(long)]
    trust: bool,
    /// Work in a new git worktree, which Claude makes
    #[arg(long)]
    worktree: bool,
    /// More arguments for claude
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(clap::Args)]
struct Prompt {
    /// The prompt, or - to read it from stdin
    #[arg(allow_hyphen_values = true, value_parser = not_an_option)]
    text: String,
    /// Print the turn's events as they happen
    #[arg(long)]
    stream: bool,
    /// Let Claude take the text as a command, such as /compact
    #[arg(long)]
    command: bool,
    /// Give up after this long, with exit code 4
    #[arg(long, value_name = "TIME", value_parser = crate::clock::duration)]
    timeout: Option<Duration>,
}

/// A prompt may start with a dash, as a list does, but a misspelt option must not become one.
fn not_an_option(text: &str) -> Result<String, &'static str> {
    if text.starts_with('-') && text != "-" && !text.contains(char::is_whitespace) {
        return Err("there is no such option; to send this as the prompt, give - and put it on stdin");
    }
    Ok(text.into())
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    start: Start,
}

#[derive(clap::Args)]
pub struct Send {
    /// The agent's name or id
    pub agent: String,
    #[command(flatten)]
    prompt: Prompt,
}

impl Start {
    pub fn builder(self, client: &Client) -> Builder {
        let builder = Claude::builder()
            .binary(&client.binary)
            .cwd(self.cwd)
            .permission_mode(self.permission_mode)
            .trust(self.trust)
            .worktree(self.worktree);
        let builder = self.name.into_iter().fold(builder, Builder::name);
        let builder = self.model.into_iter().fold(builder, Builder::model);
        self.resume.into_iter().fold(builder, Builder::resume).args(self.arguments)
    }

    pub async fn spawn(self, client: &Client, out: Output) -> Result<()> {
        let claude = self.builder(client).spawn().await?;
        let ready = claude.ready().await;
        let agent = claude.status().await?;
        if agent.state != maalem_protocol::State::Exited {
            out.print(&agent, |agent| agent.id.clone())?;
        }
        Ok(ready?)
    }
}

impl Run {
    pub fn reads_stdin(&self) -> bool {
        self.prompt.text == "-"
    }

    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let text = self.prompt.text()?;
        let claude = self.prompt.limit(self.start.builder(client)).start().await?;
        let outcome = self.prompt.send(&claude, text, out).await;
        claude.destroy().await?;
        outcome
    }
}

impl Send {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let text = self.prompt.text()?;
        let claude = self.prompt.limit(Claude::builder().binary(&client.binary)).connect(&self.agent).await?;
        self.prompt.send(&claude, text, out).await
    }
}

impl Prompt {
    fn text(&self) -> Result<String> {
        if self.text != "-" {
            return Ok(self.text.clone());
        }
        let mut bytes = Vec::new();
        std::io::stdin()
            .take(MAX_PROMPT as u64 + 1)
            .read_to_end(&mut bytes)
            .context("cannot read the prompt")?;
        ensure!(
            bytes.len() <= MAX_PROMPT,
            "the prompt was not sent: it is over the limit of {} MiB",
            MAX_PROMPT >> 20
        );
        String::from_utf8(bytes).context("cannot read the prompt")
    }

    fn limit(&self, builder: Builder) -> Builder {
        self.timeout.into_iter().fold(builder, Builder::timeout)
    }

    async fn send(&self, claude: &Claude, text: String, out: Output) -> Result<()> {
        let mut turn = if self.command { claude.command(text) } else { claude.stream(text) };
        let mut mid_line = false;
        while let Some(event) = turn.next().await.transpose()? {
            match &event {
                _ if self.stream && out.json => out.print(&event, |_| String::new())?,
                _ if self.stream => {
                    let text = narrate(&event, mid_line);
                    mid_line = text.chars().last().map_or(mid_line, |last| last != '\n');
                    let mut stdout = std::io::stdout();
                    write!(stdout, "{text}").and_then(|()| stdout.flush())?;
                }
                TurnEvent::Done { response } => out.print(response, |response| response.text.clone())?,
                _ => {}
            }
            match event {
                TurnEvent::Request(request) => return Err(api::waiting(&request, turn.is_sent()).into()),
                TurnEvent::Done { response } if !out.json => {
                    response
                        .notes
                        .iter()
                        .map(String::as_str)
                        .chain(response.interrupted.then_some("the turn was interrupted"))
                        .for_each(warn);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn narrate(event: &TurnEvent, mid_line: bool) -> String {
    let first_line = |text: &str| one_line(text).chars().take(120).collect::<String>();
    let line = match event {
        TurnEvent::Text { text } => return clean(text),
        TurnEvent::Thinking { text } => format!("∴ {}\n", first_line(text)),
        TurnEvent::ToolUse { tool, input, .. } => {
            format!("● {}({})\n", one_line(tool), first_line(&claude::describe(input)))
        }
        TurnEvent::ToolResult { content, .. } => format!("  ⎿ {}\n", first_line(content)),
        TurnEvent::Question { answers, .. } => format!("  → {}\n", first_line(&answers.join("; "))),
        TurnEvent::Permission { allowed, .. } => {
            format!("  → {}\n", if *allowed { "allowed" } else { "refused" })
        }
        TurnEvent::Request(_) | TurnEvent::Done { .. } => String::new(),
    };
    if mid_line { format!("\n{line}") } else { line }
}
