//! Turns: typing a prompt, following what comes of it, and cutting it short. It is the same for a pane and a
//! headless agent.

mod follow;
mod live_text;
mod paste;
mod prompt;

pub use follow::follow;
pub use live_text::LiveText;
use maalem_protocol::text::clean;
use maalem_protocol::{Guard, Order, Request, State};
use maalem_screen::Summary;
pub use paste::{MAX_PROMPT, is_command};
pub use prompt::prompt;

use crate::clock::Ms;
use crate::daemon::Shared;
use crate::fleet::Tracked;
use crate::{Error, Result, clock, os};

/// Ctrl-C clears a draft, but Claude exits on a second one within 800 ms, even if a turn came between.
const DOUBLE_PRESS: Ms = 1200;

/// Whether an agent is between turns.
fn is_at_rest(agent: &Tracked) -> bool {
    matches!(agent.view.state, State::Idle | State::Error) && !agent.view.retrying
}

/// An error that ends with what the agent's screen shows, or last showed.
async fn failure(shared: &Shared, id: &str, what: &str) -> Error {
    let mut screen = shared.capture(id).await.ok();
    if screen.is_none() {
        // A holder sends its last screen just after Claude has gone.
        clock::sleep(150).await;
        screen = shared.with(|sidecar| sidecar.agent(id).ok()?.last_screen.clone());
    }
    let name = shared.with(|sidecar| sidecar.agent(id).map_or_else(|_| id.into(), |agent| agent.name()));
    let text = clean(&screen.unwrap_or_default().text);
    let rows: Vec<_> = text.lines().map(str::trim_end).filter(|row| !row.is_empty()).collect();
    let shown = if rows.is_empty() {
        String::new()
    } else {
        format!(". Its last screen was:\n{}", rows[rows.len().saturating_sub(12)..].join("\n"))
    };
    Error::new(format!("{name} {what}{shown}"))
}

/// Waits for a new agent to start, and returns the request that holds it up, if one does.
pub async fn ready(shared: &Shared, id: &str) -> Result<Option<Request>> {
    let outcome = shared.until(id, |agent| {
        let has_box = agent.facts.screen.as_ref().is_some_and(|screen| screen.value.prompt.is_some());
        Ok(match agent.view.state {
            State::Exited => Some(Err("exited as it started")),
            State::Unknown => Some(Err("did not get to its prompt")),
            State::Starting => None,
            _ => agent
                .requests
                .first()
                .map(|open| Ok(Some(open.request.clone())))
                .or((has_box && agent.session_id.is_some()).then_some(Ok(None))),
        })
    });
    match clock::within(30_000, outcome).await.transpose()?.unwrap_or(Err("did not get to its prompt")) {
        Ok(request) => Ok(request),
        Err(what) => Err(failure(shared, id, what).await),
    }
}

pub async fn interrupt(shared: &Shared, id: &str) -> Result<()> {
    let at_rest = || {
        shared.until(id, |agent| Ok((is_at_rest(agent) || agent.view.state == State::Exited).then_some(())))
    };
    let draft_of = |screen: Summary| screen.prompt.and_then(|prompt| prompt.draft);
    if clock::within(0, at_rest()).await.is_some() {
        return Ok(());
    }
    let _tidying = shared.with(|sidecar| sidecar.agent(id).map(|agent| agent.interrupts.clone()))?;
    // A prompt that has only just been sent can still show as a draft.
    let lingers =
        shared.with(|sidecar| sidecar.agent(id).map(|agent| agent.prompted_at + 1500 - clock::now()))?;
    let had_no_draft = shared.read_until(id, lingers.max(0), has_no_draft).await?.is_some();
    // In vim's insert mode the first Esc only changes the mode. Two in quick succession would open a menu.
    for _ in 0..4 {
        shared.type_keys(id, Guard::Busy, "\x1b").await?;
        if clock::within(1200, at_rest()).await.is_some() {
            // Before any output, Esc puts the prompt back as a draft, which would block the next one.
            let has_settled = |screen: &Summary| screen.interrupted || !has_no_draft(screen);
            let screen = shared.read_until(id, 700, has_settled).await?;
            if let Some(draft) = screen.and_then(draft_of).filter(|_| had_no_draft) {
                clear_draft(shared, id, draft).await?;
            }
            return Ok(());
        }
    }
    Err(failure(shared, id, "did not stop").await)
}

async fn clear_draft(shared: &Shared, id: &str, draft: String) -> Result<()> {
    let mark = || shared.with(|sidecar| sidecar.agent(id).map(|agent| agent.cleared_at = clock::now()));
    let cleared_at = shared.with(|sidecar| sidecar.agent(id).map(|agent| agent.cleared_at))?;
    clock::sleep(cleared_at + DOUBLE_PRESS - clock::now()).await;
    mark()?;
    shared.type_keys(id, Guard::Prompt { draft: Some(draft) }, "\x03").await?;
    shared.read_until(id, 1000, has_no_draft).await?;
    mark()
}

fn has_no_draft(screen: &Summary) -> bool {
    screen.prompt.as_ref().is_none_or(|prompt| prompt.draft.is_none())
}

pub async fn kill(shared: &Shared, id: &str) -> Result<()> {
    for signal in [os::Signal::TERM, os::Signal::KILL] {
        shared.with(|sidecar| {
            let agent = sidecar.agent(id)?;
            let process = agent
                .process
                .clone()
                .ok_or_else(|| Error::new("that agent runs elsewhere: end it in its pane"))?;
            match agent.holder.is_some().then(|| sidecar.host_of(id)) {
                Some(Ok((host, _))) if signal == os::Signal::TERM => host.order(Order::Kill),
                _ => process.refreshed().into_iter().for_each(|process| os::signal(process.pid, signal)),
            }
            Ok(())
        })?;
        if let Some(outcome) =
            clock::within(4000, shared.until(id, |agent| Ok(agent.facts.exited.map(drop)))).await
        {
            shared.with(|sidecar| crate::restore::forget(&sidecar.paths, id));
            return outcome;
        }
    }
    Err(Error::new("the agent did not exit"))
}
