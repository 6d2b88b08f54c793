//! Types a prompt once an agent can take it. A prompt counts as sent only when Claude has acknowledged it.

use std::collections::HashSet;
use std::rc::Rc;

use maalem_protocol::{Guard, Mark, PromptStep, Request, State};
use maalem_screen::Summary;

use super::follow::has_begun;
use super::paste::{self, Delivery};
use super::{failure, is_at_rest};
use crate::clock::{self, Ms};
use crate::daemon::Shared;
use crate::files::{self, Stamp};
use crate::fleet::facts::Signal;
use crate::holder::editor;
use crate::wire::Writer;
use crate::{Error, Result};

const ACKNOWLEDGE: Ms = 15_000;
/// How often keys are offered to a screen that changes just as they arrive.
const ATTEMPTS: u32 = 5;
/// How long an idle agent has to show its prompt box.
const PROMPT_BOX: Ms = 5000;

pub async fn prompt(
    shared: &Shared,
    id: &str,
    text: &str,
    command: bool,
    earlier: Option<Mark>,
    writer: &mut Writer,
) -> Result<()> {
    let (queue, holder_pid) = shared.with(|sidecar| {
        let agent = sidecar.agent(id)?;
        agent.pid().ok_or_else(|| Error::new("that agent runs elsewhere, so its reply could not be read"))?;
        Ok::<_, Error>((agent.queue.clone(), agent.holder_pid()))
    })?;
    let plan = || {
        let takes_pieces =
            shared.with(|sidecar| sidecar.agent(id).map(|agent| agent.is_at_least(paste::TAKES_PIECES)))?;
        paste::plan(text, command, holder_pid.is_some(), takes_pieces)
    };
    // A prompt that cannot be sent is refused now, but an agent that is starting has yet to tell its version.
    plan()?;
    let acknowledged = async |mark: &Mark, time| {
        let typed = clock::from_wall(mark.at) - 2;
        let ack = shared.until(id, |agent| {
            let ran_command = command && agent.facts.status.as_ref().is_some_and(|status| status.at > typed);
            Ok((agent.prompted_at >= typed || ran_command)
                .then_some(true)
                .or(agent.facts.exited.map(|_| false)))
        });
        match clock::within(time, ack).await {
            Some(ack) => ack,
            None => shared.with(|sidecar| sidecar.agent(id).map(|agent| has_begun(agent, mark))),
        }
    };
    // The sidecar died around the moment of typing. Keys that were on their way have expired by the end of this.
    if let Some(mark) = earlier
        && acknowledged(&mark, 2000).await?
    {
        return writer.ok(PromptStep::Sent(mark)).await;
    }

    let mut told = HashSet::new();
    let _place = tokio::select! {
        biased;
        place = queue.lock() => place,
        Err(error) = wait_until(shared, id, &mut told, writer, |_| false) => return Err(error),
    };
    let mut attempts = 0;
    let mark = loop {
        let draft = free_prompt(shared, id, &mut told, writer).await?;
        let mark = shared.with(|sidecar| {
            let agent = sidecar.agent(id)?;
            let session_id = agent.session_id.clone().ok_or_else(|| {
                Error::new("the agent's session is unknown, so its reply could not be read")
            })?;
            let offset = agent.transcript.as_ref().map_or(0, |tail| tail.offset);
            Ok::<_, Error>(Mark {
                session_id,
                offset,
                at: clock::wall(),
                opening: (!command).then(|| paste::opening(text)),
            })
        })?;
        if command {
            // A menu that it opens is the caller's.
            shared.with(|sidecar| sidecar.signal(id, Signal::Input));
        }
        writer.ok(PromptStep::Typing(mark.clone())).await?;
        let typed = match &plan()? {
            Delivery::Keys(keys) => shared.type_keys(id, Guard::Prompt { draft }, keys).await?,
            Delivery::Editor(text) => {
                through_editor(shared, id, holder_pid.unwrap_or(0), draft, text).await?
            }
        };
        attempts += 1;
        if typed {
            break mark;
        } else if attempts == ATTEMPTS {
            return Err(Error::new("the prompt was not sent: the agent's screen keeps changing"));
        }
        clock::sleep(50).await;
    };
    let mut deadline = clock::now() + ACKNOWLEDGE;
    while !acknowledged(&mark, 500).await? {
        if clock::now() > deadline
            || shared.with(|sidecar| sidecar.agent(id).map(|agent| agent.facts.exited.is_some()))?
        {
            return Err(failure(shared, id, "did not acknowledge the prompt").await);
        }
        // Claude can put up a notice of its own just after its first prompt box.
        if shared.with(|sidecar| sidecar.agent(id).map(|agent| !agent.requests.is_empty()))?
            && !acknowledged(&mark, 0).await?
        {
            wait_until(shared, id, &mut told, writer, |agent| agent.requests.is_empty()).await?;
            deadline = clock::now() + ACKNOWLEDGE;
        }
        // Claude can take a paste and drop the Enter behind it, as older versions do just after they start.
        let screen = shared.read(id).await?;
        let draft =
            screen.prompt.and_then(|prompt| prompt.draft).filter(|draft| paste::is_draft_of(draft, text));
        if draft.is_some() && screen.state == maalem_screen::State::Idle && !acknowledged(&mark, 0).await? {
            shared.type_keys(id, Guard::Prompt { draft }, "\r").await?;
        }
    }
    // The next prompt in the queue must find the agent busy with this one.
    let started = shared.until(id, |agent| {
        Ok((!is_at_rest(agent) || agent.facts.changed_at > agent.prompted_at).then_some(()))
    });
    clock::within(500, started).await;
    writer.ok(PromptStep::Sent(mark)).await
}

/// Waits until a prompt can be typed, and returns the dim suggestion that a plain reading takes for a draft.
async fn free_prompt(
    shared: &Shared,
    id: &str,
    told: &mut HashSet<String>,
    writer: &mut Writer,
) -> Result<Option<String>> {
    let draft = loop {
        wait_until(shared, id, told, writer, |agent| {
            // A new Claude can draw its prompt box before it has told of its session.
            let known = agent.session_id.is_some() || clock::now() > agent.facts.born + PROMPT_BOX;
            is_at_rest(agent) && known && Rc::strong_count(&agent.interrupts) == 1
        })
        .await?;
        // A turn can start by itself, when background work ends.
        let busy_again = || shared.with(|sidecar| sidecar.agent(id).is_ok_and(|agent| !is_at_rest(agent)));
        let has_box = |screen: &Summary| screen.prompt.is_some() && screen.dialog.is_none();
        let known = shared.with(|sidecar| {
            sidecar.agent(id).ok().filter(|agent| agent.holder.is_some())?.facts.screen.clone()
        });
        let screen = match known.map(|screen| screen.value).filter(has_box) {
            Some(screen) => Some(screen),
            None => shared.read_until(id, PROMPT_BOX, |screen| has_box(screen) || busy_again()).await?,
        };
        match screen.and_then(|screen| screen.prompt) {
            _ if busy_again() => {}
            Some(prompt) if prompt.shell_mode => {
                return Err(Error::new("the prompt was not sent: the agent's prompt is in shell mode"));
            }
            Some(prompt) => break prompt.draft,
            None => return Err(failure(shared, id, "does not show its prompt, so nothing was sent").await),
        }
    };
    let is_typed = |screen: Option<Summary>| {
        screen.and_then(|screen| screen.prompt).is_none_or(|prompt| prompt.draft.is_some())
    };
    if draft.is_some() && is_typed(shared.read_styled(id).await) {
        return Err(Error::new(
            "the prompt was not sent: the agent has an unsent draft. Send or clear it first",
        ));
    }
    Ok(draft)
}

/// Waits for the agent to be `ready`, and tells the client of each request that stands in the way.
async fn wait_until(
    shared: &Shared,
    id: &str,
    told: &mut HashSet<String>,
    writer: &mut Writer,
    ready: fn(&crate::fleet::Tracked) -> bool,
) -> Result<()> {
    enum Next {
        Ready,
        Blocked(Box<Request>),
        Stuck(&'static str),
    }
    loop {
        let next = shared.until(id, |agent| {
            let untold = agent.requests.iter().find(|open| !told.contains(&open.request.id));
            Ok(match agent.view.state {
                State::Exited => Some(Next::Stuck("has exited")),
                State::Unknown => Some(Next::Stuck("is in an unknown state, so nothing was sent")),
                State::Confirming
                    if agent
                        .facts
                        .asking()
                        .is_some_and(|asking| asking.user_opened && clock::now() > asking.since + 1000) =>
                {
                    Some(Next::Stuck("has a menu open, so nothing was sent"))
                }
                _ if ready(agent) => Some(Next::Ready),
                _ => untold.map(|open| Next::Blocked(open.request.clone().into())),
            })
        });
        match next.await? {
            Next::Ready => return Ok(()),
            Next::Stuck(why) => return Err(failure(shared, id, why).await),
            Next::Blocked(request) => {
                told.insert(request.id.clone());
                writer.ok(PromptStep::Blocked(request)).await?;
            }
        }
    }
}

async fn through_editor(
    shared: &Shared,
    id: &str,
    holder_pid: u32,
    draft: Option<String>,
    text: &str,
) -> Result<bool> {
    let path = shared.with(|sidecar| editor::draft_path(&sidecar.paths, holder_pid));
    files::write(&path, text).map_err(Error::new)?;
    let loading = async {
        if !shared.type_keys(id, Guard::Prompt { draft }, "\x07").await? {
            return Ok(None);
        }
        let loaded = |screen: &Summary| {
            Stamp::of(&path).is_none() && screen.prompt.as_ref().is_some_and(|prompt| prompt.draft.is_some())
        };
        shared.read_until(id, ACKNOWLEDGE, loaded).await
    };
    let loaded = loading.await;
    let _ = std::fs::remove_file(&path);
    let Some(mut screen) = loaded? else { return Ok(false) };
    // The draft is ours, and may still be being drawn.
    for _ in 0..ATTEMPTS {
        let draft = screen.prompt.and_then(|prompt| prompt.draft);
        if draft.is_some() && shared.type_keys(id, Guard::Prompt { draft }, "\r").await? {
            return Ok(true);
        }
        clock::sleep(50).await;
        screen = shared.read(id).await?;
    }
    Ok(false)
}
