//! `inbox`, `approve`, `deny`, `answer`, `pause` and `resume`.

use std::time::Duration;

use anyhow::Result;
use maalem_protocol::text::escaped;
use maalem_protocol::{Answer, Call, Pause, Request, RequestKind, Scope};
use serde_json::json;

use super::output::Output;
use super::time;
use crate::client::Client;
use crate::requests::wording::body;
use crate::wire::name_of;

pub async fn list(client: &Client, out: Output) -> Result<()> {
    let inbox: Vec<Request> = client.call(&Call::Inbox).await?;
    super::daemon::warn_of(&client.call(&Call::Status).await?);
    out.print(&inbox, |inbox| {
        if inbox.is_empty() {
            "Nothing is waiting.".into()
        } else {
            inbox.iter().map(show).collect::<Vec<_>>().join("\n")
        }
    })
}

fn show(request: &Request) -> String {
    let what = request
        .tool
        .clone()
        .filter(|_| request.kind == RequestKind::Permission)
        .unwrap_or_else(|| name_of(request.kind));
    let subagent = if request.from_subagent { "  (from a subagent)" } else { "" };
    let mut text =
        format!("{}  {}  {what}  {}{subagent}\n", request.id, request.agent_name, time::age(request.since));
    // The margin keeps an agent's text from passing for another item.
    body(request).lines().for_each(|line| text += &format!("  │ {line}\n"));
    escaped(&format!("{text}  why: {}\n", request.why.replace('\n', " ")))
}

#[derive(clap::Args)]
pub struct Approve {
    /// The request's id, from `maalem inbox`
    id: String,
    /// Also approve the same call in this project for a time, such as 30m
    #[arg(long = "for", value_name = "TIME", value_parser = crate::clock::duration)]
    time: Option<Duration>,
    /// Also approve the same call from this agent, for as long as it lives
    #[arg(long)]
    agent: bool,
    /// Also write the narrowest rule for this call into the config
    #[arg(long, conflicts_with_all = ["time", "agent"])]
    always: bool,
    /// Approve all identical requests that are waiting
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Deny {
    /// The request's id, from `maalem inbox`
    id: String,
    /// What Claude is told, before it carries on
    #[arg(short, long, allow_hyphen_values = true)]
    message: Option<String>,
    /// Refuse all identical requests that are waiting
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Choose {
    /// The request's id, from `maalem inbox`
    id: String,
    /// One for each question: an option's label or number, several with commas, or free text
    #[arg(required = true, value_name = "ANSWER")]
    answers: Vec<String>,
}

impl Approve {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let scope =
            Scope { seconds: self.time.map(|time| time.as_secs()), agent: self.agent, always: self.always };
        give(
            client,
            out,
            "approved",
            Call::Answer { id: self.id, answer: Answer::Approve, scope, identical: self.all },
        )
        .await
    }
}

impl Deny {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let answer = Answer::Deny { message: self.message };
        give(
            client,
            out,
            "refused",
            Call::Answer { id: self.id, answer, scope: Scope::default(), identical: self.all },
        )
        .await
    }
}

impl Choose {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        give(
            client,
            out,
            "answered",
            Call::Answer {
                id: self.id,
                answer: Answer::Choose(self.answers),
                scope: Scope::default(),
                identical: false,
            },
        )
        .await
    }
}

async fn give(client: &Client, out: Output, verb: &str, call: Call) -> Result<()> {
    let (answered, patterns): (Vec<Request>, Vec<String>) = client.call(&call).await?;
    out.print(&json!({"answered": answered, "patterns": patterns}), |_| {
        let answered = answered.iter().map(|request| {
            format!("{verb} {} for {}: {}\n", request.id, request.agent_name, request.summary)
        });
        escaped(
            &answered
                .chain(patterns.iter().map(|pattern| format!("now allowed: {pattern}\n")))
                .collect::<String>(),
        )
    })
}

/// `all` is `None` to resume.
pub async fn pause(client: &Client, out: Output, all: Option<bool>) -> Result<()> {
    let (pause, text) = match all {
        None => (Pause::Off, "Rules are in force."),
        Some(false) => {
            (Pause::Rules, "No rule approves anything until `maalem resume`. Deny rules still hold.")
        }
        Some(true) => (Pause::All, "Every agent asks before each tool call until `maalem resume`."),
    };
    client.call::<()>(&Call::Pause(pause)).await?;
    out.print(&json!({"paused": pause}), |_| text.into())
}
