//! Takes in hook events, and answers or holds a permission request.

use maalem_protocol::{HookCall, HookDecision, HookName};
use tokio::sync::oneshot;

use super::judge::{Cause, Ruling, judge};
use super::{Open, answer};
use crate::audit::Channel;
use crate::daemon::{Shared, Sidecar};
use crate::wire::Link;
use crate::{Result, clock, os};

pub async fn hook(shared: &Shared, call: HookCall, link: &mut Link) -> Result<()> {
    let Some(process) = os::process(call.pid) else { return Ok(()) };
    let id = shared.with(|sidecar| {
        let id = sidecar.adopt(process, &call.claude_dir);
        sidecar.agent(&id)?.hear_hook(&call);
        sidecar.settle(&id);
        Ok(id)
    })?;
    if call.event.hook_event_name != HookName::PermissionRequest {
        return Ok(());
    }

    // Claude hides a subagent's dialog, and stalls under `-p`, until the hook returns.
    let may_hold = !call.unattended && call.event.agent_id.is_none();
    let (sender, decision) = oneshot::channel();
    let mut sender = may_hold.then_some(sender);
    if let Some(mut open) = shared.with(|sidecar| sidecar.claim(&id, &call, &mut sender)) {
        let _judging = shared.with(|sidecar| sidecar.agent(&id).map(|agent| agent.judging.clone()))?;
        let cause = match call.event.permission_suggestions {
            Some(_) => Cause::Routine,
            None => Cause::OnPurpose("an ask rule or a hook raised this prompt"),
        };
        let ruling = tokio::select! {
            biased;
            // The user was quicker, or the hook gave up while the sidecar was stopped.
            () = link.reader.closed() => Ruling::Ask("its hook ended before the rules were read".into()),
            ruling = judge(shared, &open, call.event.permission_mode.clone(), cause) => ruling?,
        };
        open.request.why = match ruling {
            Ruling::Ask(why) => why,
            Ruling::Answer(answer, decider) => {
                match shared.with(|sidecar| sidecar.decide_by_hook(&open, &answer, &decider)) {
                    Ok(decision) => return link.writer.ok(decision).await,
                    Err(error) => error.message,
                }
            }
        };
        if !call.unattended {
            open.hook = sender;
            shared.with(|sidecar| sidecar.open_from_hook(open));
        }
    } else {
        drop(sender);
    }
    tokio::select! {
        biased;
        () = link.reader.closed() => Ok(()),
        decision = decision => match decision {
            Ok(decision) => link.writer.ok(decision).await,
            Err(_) => Ok(()),
        },
    }
}

impl Sidecar {
    /// Makes a request of a hook call, unless its tool call has been judged already, as it has when the hooks are
    /// loaded twice. Then the hook is only kept if that call's request has none.
    fn claim(
        &mut self,
        id: &str,
        hook: &HookCall,
        sender: &mut Option<oneshot::Sender<HookDecision>>,
    ) -> Option<Open> {
        let (agent, event) = (self.agents.get_mut(id)?, &hook.event);
        let tool = event.tool_name.as_deref()?;
        // The event does not carry the call's id, and another hook may have changed the input.
        let of_tool: Vec<_> = agent
            .facts
            .calls
            .iter()
            .map(|call| &call.value)
            .filter(|call| call.tool == tool && call.subagent == event.agent_id)
            .collect();
        let same: Vec<_> =
            of_tool.iter().filter(|call| *call.input == event.tool_input || of_tool.len() == 1).collect();
        let call_id =
            same.iter().find(|call| !agent.judged.contains_key(&call.id)).map(|call| call.id.clone());
        // A call with another input may also be the one before, whose end would then close this request.
        let is_certain = same.iter().all(|call| *call.input == event.tool_input);
        if call_id.is_none() {
            let twin = agent.requests.iter_mut().find(|open| {
                open.request.tool.as_deref() == Some(tool) && open.request.input == event.tool_input
            });
            let judged = twin.is_some() || !same.is_empty();
            if let Some(twin) = twin.filter(|twin| twin.hook.is_none() && !twin.answering) {
                twin.hook = sender.take();
            }
            if judged {
                return None;
            }
        }
        if let Some(call_id) = &call_id {
            agent
                .judged
                .insert(call_id.clone(), "its hook was answered, and Claude asks all the same".into());
        }
        let mut open = Open::for_call(
            agent,
            tool,
            event.tool_input.clone(),
            call_id.filter(|_| is_certain),
            event.agent_id.is_some(),
        );
        (open.opened, open.cwd) = (clock::from_wall(hook.at), event.cwd.clone().or(open.cwd));
        Some(open)
    }

    fn open_from_hook(&mut self, open: Open) {
        let Some(agent) = self.agents.get_mut(&open.request.agent) else { return };
        if let Some(call_id) = &open.call_id {
            agent.judged.insert(call_id.clone(), open.request.why.clone());
        }
        // A late hook finds the request that the screen gave in its place.
        match agent.requests.iter_mut().find(|known| known.request.id == open.request.id) {
            Some(known) if known.answering => {}
            Some(known) => (known.hook, known.request.why) = (open.hook, open.request.why),
            None => {
                self.drop_stand_ins(&open.request.agent);
                self.open_request(open);
            }
        }
    }

    fn drop_stand_ins(&mut self, id: &str) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        for open in agent
            .requests
            .extract_if(.., |open| open.request.input.is_null() && !open.answering)
            .collect::<Vec<_>>()
        {
            self.publish(maalem_protocol::Event::RequestClosed { id: open.request.id, agent: id.into() });
        }
    }

    /// Records an answer and turns it into what the hook prints.
    pub(super) fn decide_by_hook(
        &mut self,
        open: &Open,
        answer: &maalem_protocol::Answer,
        decider: &super::Decider,
    ) -> Result<HookDecision> {
        let decision = answer::for_hook(&open.request, answer)?;
        self.audit(open, answer::verdict_of(answer), decider, Channel::Hook, false)?;
        self.close_request(&open.request.agent, &open.request.id);
        Ok(decision)
    }
}
