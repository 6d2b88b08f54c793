//! Does what the user asks for in the dashboard, as an ordinary client of the sidecar.

use std::path::PathBuf;

use maalem_protocol::desk::{Act, Outcome, Reach};
use maalem_protocol::text::one_line;
use maalem_protocol::{Agent, Answer, Call, Pause, PromptStep, Request, Scope};

use crate::client::Client;
use crate::{Error, Result};

pub async fn perform(client: &Client, act: Act) -> std::result::Result<Outcome, String> {
    match attempt(client, act).await {
        Ok(Outcome::Said(text)) => Ok(Outcome::Said(one_line(&text))),
        outcome => outcome.map_err(|error| one_line(&error.message)),
    }
}

async fn attempt(client: &Client, act: Act) -> Result<Outcome> {
    let answer = async |verb: &str, id, answer, scope, identical| {
        let (answered, patterns): (Vec<Request>, Vec<String>) =
            client.call(&Call::Answer { id, answer, scope, identical }).await?;
        let names: Vec<_> = answered.iter().map(|request| &*request.agent_name).collect();
        let allowed = if patterns.is_empty() {
            String::new()
        } else {
            format!("; now allowed: {}", patterns.join(", "))
        };
        Ok::<_, Error>(format!("{verb} {}{allowed}", names.join(", ")))
    };
    Ok(Outcome::Said(match act {
        Act::Approve { request, reach } => {
            let seconds = match &reach {
                Reach::For(text) => Some(crate::clock::duration(text.trim()).map_err(Error::new)?.as_secs()),
                _ => None,
            };
            let scope = Scope { seconds, agent: false, always: reach == Reach::Always };
            answer("Approved", request, Answer::Approve, scope, reach == Reach::Identical).await?
        }
        Act::Deny { request, message } => {
            let message = Some(message).filter(|message| !message.trim().is_empty());
            answer("Denied", request, Answer::Deny { message }, Scope::default(), false).await?
        }
        Act::Choose { request, answers } => {
            answer("Answered", request, Answer::Choose(answers), Scope::default(), false).await?
        }
        Act::Prompt { agent, text } => {
            let command = crate::turns::is_command(&text);
            let mut link = client.open(&Call::Prompt { agent, text, command, mark: None }).await?;
            while !matches!(link.reader.reply().await?, PromptStep::Sent(_)) {}
            "Prompt sent".into()
        }
        Act::Interrupt { agent } => {
            client.call::<()>(&Call::Interrupt { agent }).await?;
            "Interrupted".into()
        }
        Act::Pause(paused) => {
            client.call::<()>(&Call::Pause(if paused { Pause::Rules } else { Pause::Off })).await?;
            if paused { "No rule approves anything until you resume" } else { "Rules are in force" }.into()
        }
        Act::Attach { agent } => return attach(client, agent).await,
        Act::Start { folder } => return start(client, folder.trim()),
    }))
}

async fn attach(client: &Client, id: String) -> Result<Outcome> {
    let agents: Vec<Agent> = client.call(&Call::Agents { claude_dir: None }).await?;
    let agent = agents.into_iter().find(|agent| agent.id == id).ok_or_else(|| Error::new("it has gone"))?;
    if !agent.headless {
        return Err(Error::new(format!(
            "{} runs in a terminal that cannot be reached from here",
            agent.name
        )));
    }
    let mut argv = vec![client.paths.link().to_string_lossy().into_owned()];
    if !agent.is_local() {
        argv.extend(["--host".into(), agent.host]);
    }
    argv.extend(["attach".into(), id]);
    Ok(Outcome::Open { name: one_line(&agent.name), argv, cwd: None })
}

fn start(client: &Client, folder: &str) -> Result<Outcome> {
    let home = &client.paths.home;
    let path = PathBuf::from(folder);
    let path = home.join(path.strip_prefix("~").unwrap_or(&path));
    // Zellij would start it in some other folder.
    if !path.is_dir() {
        return Err(Error::new(format!("{} is not a folder", path.display())));
    }
    let name = one_line(&path.file_name().unwrap_or_default().to_string_lossy());
    Ok(Outcome::Open { name, argv: vec!["claude".into()], cwd: Some(path) })
}
