//! `parse` and `capture`.

use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use maalem_protocol::{Agent, Call, Screen};
use maalem_screen::{Parser, Reading};
use serde_json::json;

use super::output::Output;
use crate::client::Client;
use crate::files;
use crate::paths::Paths;
use crate::policy::Rulebook;
use crate::wire::name_of;

/// A very large terminal, in full colour, is about 1 MiB.
const MAX_SCREEN: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Parse {
    /// The terminal's title
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// Plain or ANSI text [default: stdin]
    file: Option<PathBuf>,
}

fn read(paths: &Paths, text: &str, title: Option<&str>) -> Result<Reading> {
    let rules = Rulebook::load(paths);
    if let Some(error) = &rules.error {
        super::output::warn(format!("the last good config is in force: {error}"));
    }
    Ok(Parser::with_patterns(&rules.config.pattern)?.parse(text, title))
}

impl Parse {
    pub fn reads_stdin(&self) -> bool {
        self.file.as_ref().is_none_or(|file| file.as_os_str() == "-")
    }

    pub fn run(self, paths: &Paths, out: Output) -> Result<()> {
        let source: Box<dyn Read> = match self.file.as_ref().filter(|_| !self.reads_stdin()) {
            Some(file) => Box::new(
                std::fs::File::open(file).with_context(|| format!("cannot open {}", file.display()))?,
            ),
            None => Box::new(std::io::stdin()),
        };
        let mut bytes = Vec::new();
        source.take(MAX_SCREEN + 1).read_to_end(&mut bytes).context("cannot read the screen")?;
        ensure!(bytes.len() as u64 <= MAX_SCREEN, "the screen is over the limit of {} MiB", MAX_SCREEN >> 20);
        out.print(&read(paths, &encoding_rs::UTF_8.decode(&bytes).0, self.title.as_deref())?, describe)
    }
}

fn describe(reading: &Reading) -> String {
    let evidence: Vec<_> = reading.evidence.iter().map(name_of).collect();
    let mut lines = vec![format!(
        "{} (confidence {:.2}) {}",
        name_of(reading.state),
        reading.confidence,
        evidence.join(", ")
    )];
    lines.extend(reading.error.iter().map(|error| format!("error: {error}")));
    lines.extend(reading.mode.iter().map(|mode| format!("mode: {}", name_of(mode))));
    lines.extend(
        reading.prompt.iter().filter_map(|prompt| Some(format!("draft: {}", prompt.draft.as_ref()?))),
    );
    if let Some(dialog) = &reading.dialog {
        let subject = dialog
            .tool
            .as_ref()
            .map(|tool| format!("{} {}", tool.name, tool.rows.join(" ")))
            .or(dialog.question.clone());
        lines.push(format!("{}: {}", name_of(dialog.kind), subject.unwrap_or_default()));
        let cursor = |index| if dialog.selected == Some(index) { '❯' } else { ' ' };
        lines.extend(dialog.options.iter().enumerate().map(|(index, option)| {
            format!("{} {} [{}]", cursor(index), option.label, name_of(option.meaning))
        }));
    }
    lines.join("\n")
}

#[derive(clap::Args)]
pub struct Capture {
    /// The agent's name or id
    agent: String,
    /// The folder to save into
    #[arg(short, long, default_value = ".")]
    out: PathBuf,
}

impl Capture {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let agent: Agent = client.call(&Call::Agent { agent: self.agent }).await?;
        let screen: Screen = client.call(&Call::Capture { agent: agent.id.clone() }).await?;
        let reading = read(&client.paths, &screen.text, screen.title.as_deref())?;
        let file = format!("{}-{}.txt", agent.id, jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S%.3f"));
        let dialog = reading.dialog.as_ref().map(|dialog| {
            json!({"kind": dialog.kind, "options": dialog.options.iter().map(|option| &option.label).collect::<Vec<_>>(), "selected": dialog.selected})
        });
        let label = json!({
            "file": file, "cols": screen.cols, "rows": screen.rows, "title": screen.title.unwrap_or_default(),
            "state": reading.state, "dialog": dialog,
            "note": format!("labelled by the parser; the other signals said {}", name_of(agent.state)),
        });
        let (path, labels) = (self.out.join(&file), self.out.join("labels.jsonl"));
        let saved = files::write(&path, screen.text + "\n")
            .and_then(|()| writeln!(files::append(&labels)?, "{label}"));
        saved.with_context(|| format!("cannot write to {}", self.out.display()))?;
        out.print(&json!({"file": path, "labels": labels, "reading": reading}), |_| {
            format!(
                "saved {}, with its reading in {}\n{}",
                path.display(),
                labels.display(),
                describe(&reading)
            )
        })
    }
}
