//! `chat`: a conversation with one agent, in the terminal.
//!
//! The agent's transcript is the only source of what is shown, so history, our own turns and those that others
//! start all look the same. Our own turn adds the text that is ahead of the transcript.

mod app;
mod asking;
mod composer;
mod item;
mod keys;
mod log;
mod markdown;
mod terminal;
mod view;
mod wrap;

use std::io::IsTerminal;
use std::rc::Rc;

use anyhow::{Result, ensure};
use maalem_protocol::{Agent, Call, State};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::cli::agents::watch;
use crate::cli::headless::Start;
use crate::cli::output::{Output, warn};
use crate::client::Client;
use crate::{Claude, claude, clock};
use app::{App, Effect, News};

/// The time between two frames of the spinner, in milliseconds.
const TICK: clock::Ms = 80;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Chat with a new agent, or with one that is running
    Chat {
        /// A running agent's name or id
        #[arg(conflicts_with = "Start")]
        agent: Option<String>,
        /// Leave the new agent running when the chat ends
        #[arg(long, conflicts_with = "agent")]
        keep: bool,
        #[command(flatten)]
        start: Start,
    },
}

impl Command {
    pub async fn run(self, client: &Client, _out: Output) -> Result<()> {
        let Self::Chat { agent, keep, start } = self;
        ensure!(
            std::io::stdin().is_terminal() && std::io::stdout().is_terminal(),
            "chat needs a terminal: in a script, use `maalem run` or `maalem send`"
        );
        let started = match agent {
            Some(_) => None,
            None if keep => Some(start.builder(client).spawn().await?),
            None => Some(start.builder(client).start().await?),
        };
        // A handle that owns its agent answers requests by itself, so the chat talks through one that does not.
        let wanted = agent.as_deref().or(started.as_ref().map(Claude::id)).unwrap_or_default();
        let claude = Claude::builder().binary(&client.binary).connect(wanted).await?;
        let outcome = converse(client, claude, started.is_some()).await;

        let owned = started.filter(|_| !keep);
        if let Some(claude) = &owned {
            claude.destroy().await?;
        }
        let agent = outcome?;
        if owned.is_none() && agent.state != State::Exited {
            warn(format!("{} is still running: `maalem chat {}` comes back to it", agent.name, agent.id));
        } else if let Some((cwd, session)) = agent.cwd.zip(agent.session_id)
            && claude::transcript_path(&client.paths.claude, &cwd, &session).is_some()
        {
            warn(format!("to go on with this conversation: maalem chat --resume {session}"));
        }
        Ok(())
    }
}

/// Runs the chat until the user leaves, and returns the agent as it was last seen.
async fn converse(client: &Client, claude: Claude, is_new: bool) -> Result<Agent> {
    let claude = Rc::new(claude);
    let (agent, mut paths) = (claude.status().await?, client.paths.clone());
    ensure!(agent.is_local(), "{} runs on another machine: chat there, through `ssh -t`", agent.name);
    paths.claude = agent.pid.and_then(claude::dir_of).unwrap_or(paths.claude);
    let mut app = App::new(agent, paths);
    let (news, mut inbox) = mpsc::unbounded_channel();
    let report = |work: std::pin::Pin<Box<dyn Future<Output = Option<News>>>>| {
        let news = news.clone();
        spawn_local(async move { work.await.map(|outcome| news.send(outcome).is_ok()) });
    };
    report(Box::pin({
        let (client, id, news) = (client.clone(), claude.id().to_owned(), news.clone());
        async move {
            let ended = watch(&client, Some(id), |event| Ok(news.send(News::Fleet(event)).err().map(drop)));
            ended.await.err().map(|error| News::Lost(error.to_string()))
        }
    }));
    if is_new {
        let claude = claude.clone();
        report(Box::pin(async move {
            let error = claude.ready().await.err().filter(|error| error.kind != crate::ErrorKind::Waiting)?;
            Some(News::Failed(error.message))
        }));
    }
    let (mut terminated, mut hung_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut screen = terminal::Screen::enter()?;
    terminal::forward_input(news.clone());

    let mut turn = None::<crate::Turn>;
    loop {
        app.catch_up(turn.as_ref().is_some_and(crate::Turn::is_sent));
        for effect in std::mem::take(&mut app.effects) {
            let (claude, client) = (claude.clone(), client.clone());
            match effect {
                Effect::Quit => return Ok(app.agent),
                Effect::Bell => screen.bell()?,
                Effect::Redraw => screen.terminal.clear()?,
                Effect::Prompt(text) => turn = Some(claude.stream(text)),
                Effect::Command(text) => turn = Some(claude.command(text)),
                Effect::Interrupt => report(Box::pin(async move {
                    Some(News::Interrupted(claude.interrupt().await.err().map(|error| error.message)))
                })),
                Effect::Answer { id, answer, scope } => report(Box::pin(async move {
                    let call = Call::Answer { id: id.clone(), answer, scope, identical: false };
                    let error = client.call::<serde::de::IgnoredAny>(&call).await.err()?;
                    Some(News::NotAnswered { id, why: error.message })
                })),
            }
        }
        // A burst of keys or events costs one frame.
        if inbox.is_empty() {
            screen.draw(|frame| view::draw(frame, &mut app))?;
        }
        tokio::select! {
            Some(news) = inbox.recv() => app.hear(news),
            Some(event) = async { turn.as_mut()?.next().await } => {
                app.hear_turn(event, turn.as_ref().is_some_and(crate::Turn::is_sent));
            }
            () = clock::sleep(TICK), if app.is_moving() => {}
            _ = terminated.recv() => return Ok(app.agent),
            _ = hung_up.recv() => return Ok(app.agent),
        }
    }
}
