//! Looks into a dialog that no hook told of. The screen wraps and clips, so the exact input comes from the one
//! pending call that the dialog shows.

use std::rc::Rc;

use maalem_protocol::{Answer, RequestKind};
use maalem_screen::Dialog;
use maalem_transcript::Event;

use super::judge::{Cause, Ruling, judge, judge_trust};
use super::{Decider, Open, by_keys, kind_on_screen, summary_of};
use crate::claude::Tail;
use crate::clock::{self, Ms};
use crate::daemon::Shared;
use crate::fleet::Tracked;
use crate::fleet::facts::{Signal, ToolCall};
use crate::{Error, Result};

/// How long the screen and the transcript have to show what is being asked.
const IDENTIFY: Ms = 700;
/// How long a hook has to turn up after all. A request that it then closed would already have called the user, and
/// made a `run` refuse what a rule allows.
const LATE_HOOK: Ms = 600;
/// A rule types only into a pane where nobody has pressed a key for this long.
const QUIET: Ms = 1000;
/// How long a rule waits for that before it leaves the request to the user.
const QUIET_WAIT: Ms = 2000;
/// How long a rule's keys keep `⚠` away.
const TYPING: Ms = 5000;

pub async fn inquire(shared: Shared, id: String) {
    if let Err(error) = identify_and_rule(&shared, &id).await {
        tracing::warn!("{id}: {error}");
    }
    shared.with(|sidecar| sidecar.agent(&id).map(|agent| agent.inquiring = false).ok());
}

fn still_unexplained(agent: &Tracked) -> bool {
    agent.requests.is_empty()
        && agent.facts.asking().is_some_and(|asking| !asking.user_opened)
        && !agent.facts.is_being_answered(clock::now())
}

async fn identify_and_rule(shared: &Shared, id: &str) -> Result<()> {
    let (deadline, hook_due) = (clock::now() + IDENTIFY, clock::now() + LATE_HOOK);
    let found = shared.until(id, |agent| {
        if !still_unexplained(agent) {
            return Ok(Some(None));
        }
        let expects_hook = agent.facts.hooked && agent.facts.asking().is_some_and(|asking| asking.about_call);
        if expects_hook && clock::now() < hook_due || Rc::strong_count(&agent.judging) > 1 {
            return Ok(None);
        }
        let (open, dialog) = identify(agent);
        let complete = !open.request.input.is_null()
            || dialog.is_some()
                && (agent.session_id.is_none()
                    || matches!(open.request.kind, RequestKind::Trust | RequestKind::Other));
        Ok((complete || clock::now() >= deadline).then_some(Some((open, dialog))))
    });
    let Some((mut open, dialog)) = found.await? else { return Ok(()) };

    let (barred, mode) = shared.with(|sidecar| {
        let agent = sidecar.agent(id)?;
        let earlier = open.call_id.as_ref().and_then(|call| agent.judged.get(call)).cloned();
        let barred = match open.request.kind {
            _ if agent.process.is_none() => {
                Some("the agent's files are elsewhere, so no rule can judge this")
            }
            _ if dialog.is_none() => Some("maalem cannot see this dialog"),
            RequestKind::Trust => None,
            RequestKind::Other => Some("no rule answers this kind of dialog"),
            _ if open.request.input.is_null() => Some("the dialog does not show exactly one known call"),
            _ if agent.facts.hooked => Some("no hook told of this prompt"),
            _ => None,
        };
        let barred = earlier.or(barred.map(Into::into));
        if let Some(call) = open.call_id.clone().filter(|_| barred.is_none()) {
            agent.judged.insert(call, "it has been answered once, and Claude asks all the same".into());
        }
        Ok((barred, agent.permission_mode.clone()))
    })?;
    let cause = match open.request.tool.as_deref() {
        _ if dialog.is_some_and(|dialog| dialog.on_purpose) => {
            Cause::OnPurpose("the dialog says that it was raised on purpose")
        }
        // Only this tool's dialog names the hook that raised it in every version.
        Some("Bash") => Cause::Routine,
        _ => Cause::Unseen,
    };
    let ruling = match barred {
        Some(why) => Ruling::Ask(why),
        None if open.request.kind == RequestKind::Trust => judge_trust(shared, id)?,
        None => judge(shared, &open, mode, cause).await?,
    };
    open.request.why = match ruling {
        Ruling::Ask(why) => why,
        Ruling::Answer(answer, decider) => {
            shared.with(|sidecar| sidecar.signal(id, Signal::Answering(TYPING)));
            let outcome = answer_when_quiet(shared, &open, &answer, &decider).await;
            shared.with(|sidecar| sidecar.end_typing(&open, outcome.is_ok()));
            match outcome {
                Ok(()) => return Ok(()),
                Err(error) => {
                    tracing::info!("{id}: a rule did not answer: {error}");
                    format!("a rule would answer this, but {error}")
                }
            }
        }
    };
    shared.with(|sidecar| {
        let agent = sidecar.agent(id)?;
        if still_unexplained(agent) && !open.is_over(&agent.facts, clock::now()) {
            if let Some(why) = open.call_id.as_ref().and_then(|call| agent.judged.get_mut(call)) {
                why.clone_from(&open.request.why);
            }
            sidecar.open_request(open);
        }
        Ok(())
    })
}

/// A key that comes while the dialog warms up starts the wait anew.
async fn answer_when_quiet(shared: &Shared, open: &Open, answer: &Answer, decider: &Decider) -> Result<()> {
    let is_quiet = |agent: &Tracked| clock::now() >= agent.facts.input_at + QUIET;
    let (typing, deadline) = (Error::new("somebody is typing in the pane"), clock::now() + QUIET_WAIT);
    loop {
        let quiet = shared.until(&open.request.agent, |agent| Ok(is_quiet(agent).then_some(())));
        clock::within(deadline - clock::now(), quiet).await;
        let outcome = by_keys::answer(shared, open, answer, decider, |agent| {
            if is_quiet(agent) { Ok(!open.is_over(&agent.facts, clock::now())) } else { Err(typing.clone()) }
        });
        match outcome.await {
            Err(error) if error == typing && clock::now() < deadline => {}
            outcome => return outcome,
        }
    }
}

/// The best request that can be made of what is known now.
fn identify(agent: &Tracked) -> (Open, Option<Dialog>) {
    let since = agent.facts.asking().map_or(0, |asking| asking.since);
    let dialog = agent
        .facts
        .screen
        .as_ref()
        .filter(|screen| screen.at >= since)
        .and_then(|screen| screen.value.dialog.clone());
    let mut calls: Vec<_> = agent.facts.calls.iter().map(|call| call.value.clone()).collect();
    if !agent.facts.hooked && dialog.as_ref().is_some_and(|dialog| dialog.from_subagent) {
        calls = subagent_calls(agent);
    }
    match &dialog {
        Some(dialog) => {
            let kind = kind_on_screen(dialog);
            let only_kind =
                |call: &ToolCall| kind != RequestKind::Permission && super::kind_of(&call.tool) == kind;
            calls.retain(|call| {
                super::shows(dialog, &call.tool, &call.input, agent.cwd.as_deref()) || only_kind(call)
            });
        }
        // With no screen to look at, a lone pending call is what Claude waits on.
        None if agent.place().is_none() && agent.facts.background.agents == 0 => {}
        None => calls.clear(),
    }
    // Claude asks about identical calls in order, and the answer to each is the same.
    let call = calls
        .first()
        .filter(|first| calls.iter().all(|call| (&call.tool, &call.input) == (&first.tool, &first.input)));
    let call =
        call.map(|first| calls.iter().find(|call| !agent.judged.contains_key(&call.id)).unwrap_or(first));

    let mut open = match call {
        Some(call) => Open::for_call(
            agent,
            &call.tool,
            (*call.input).clone(),
            Some(call.id.clone()),
            call.subagent.is_some(),
        ),
        None => Open::new(agent, dialog.as_ref().map_or(RequestKind::Other, kind_on_screen), None),
    };
    if let Some(dialog) = dialog.as_ref().filter(|_| call.is_none()) {
        let shown = dialog.tool.as_ref().map(|tool| tool.rows.join(" ")).filter(|rows| !rows.is_empty());
        let folder = agent
            .start_dir
            .as_ref()
            .map(|dir| dir.display().to_string())
            .filter(|_| open.request.kind == RequestKind::Trust);
        let summary =
            shown.or(folder).or(dialog.folder.clone()).or(dialog.question.clone()).or(dialog.heading.clone());
        open.request.summary = summary_of(&summary.unwrap_or_default());
        open.request.tool = dialog.tool.as_ref().map(|tool| tool.name.clone());
        open.request.options = dialog.options.iter().map(|option| option.label.clone()).collect();
        open.request.from_subagent = dialog.from_subagent;
    }
    open.dialog = dialog.as_ref().map(|dialog| dialog.id);
    open.blind = dialog.is_none();
    open.request.since = clock::timestamp(since);
    open.observe(&agent.facts, true);
    (open, dialog)
}

/// The calls without a result in the transcripts of an agent's subagents.
fn subagent_calls(agent: &Tracked) -> Vec<ToolCall> {
    let folder = agent.transcript.as_ref().map(|tail| tail.path.with_extension("").join("subagents"));
    let files =
        folder.into_iter().flat_map(|folder| folder.read_dir()).flatten().flatten().map(|file| file.path());
    let mut calls = Vec::new();
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")) {
        let subagent = path.file_stem().map(|name| name.to_string_lossy().into_owned());
        for event in Tail::recent(path).new_rows().into_iter().flat_map(|row| row.events) {
            match event {
                Event::ToolUse { id, tool, input } => {
                    calls.push(ToolCall { id, tool, input: input.into(), subagent: subagent.clone() })
                }
                Event::ToolResult { id, .. } => calls.retain(|call| call.id != id),
                _ => {}
            }
        }
    }
    calls
}
