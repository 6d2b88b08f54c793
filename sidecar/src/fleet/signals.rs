//! Translates hook events and transcript rows into the reducer's signals.

use maalem_protocol::{HookEvent, HookName};
use maalem_screen::Background;
use maalem_transcript::Event;

use super::facts::{Signal, ToolCall, Turn};

pub fn from_hook(event: &HookEvent, denied: bool) -> Vec<Signal> {
    let main = event.agent_id.is_none();
    let mut signals = vec![Signal::Hooked];
    signals.extend(match (event.hook_event_name, event.tool_use_id.clone()) {
        // A compaction starts the session anew in the middle of a turn.
        (HookName::SessionStart, _) if main && event.source.as_deref() != Some("compact") => {
            Some(Signal::Turn(Turn::Stopped))
        }
        (HookName::UserPromptSubmit, _) if main => Some(Signal::Turn(Turn::Working)),
        (HookName::PreToolUse, Some(id)) if !denied => Some(Signal::ToolStarted(ToolCall {
            id,
            tool: event.tool_name.clone().unwrap_or_default(),
            input: event.tool_input.clone().into(),
            subagent: event.agent_id.clone(),
        })),
        (HookName::PreToolUse | HookName::PostToolUseFailure, Some(id)) => Some(Signal::ToolEnded(id)),
        (HookName::Stop, _) if main => Some(Signal::Turn(Turn::Finished)),
        (HookName::StopFailure, _) if main => Some(Signal::Turn(Turn::Failed(
            event.last_assistant_message.clone().unwrap_or_else(|| "API error".into()),
        ))),
        (HookName::SubagentStop | HookName::StopFailure, _) => {
            event.agent_id.clone().map(Signal::SubagentEnded)
        }
        _ => None,
    });
    if let Some(tasks) = event.background_tasks.as_ref().filter(|_| main) {
        let shells = tasks.iter().filter(|task| matches!(&*task.r#type, "shell" | "monitor")).count() as u32;
        signals.push(Signal::Background(Background { agents: tasks.len() as u32 - shells, shells }));
    }
    signals
}

/// `background` is what is known so far: the transcript counts subagents, but not shells.
pub fn from_transcript(event: Event, background: Background) -> Vec<Signal> {
    match event {
        Event::Prompt { .. } => vec![Signal::Turn(Turn::Working)],
        Event::ToolUse { id, tool, input } => {
            vec![Signal::ToolStarted(ToolCall { id, tool, input: input.into(), subagent: None })]
        }
        Event::ToolResult { id, .. } => vec![Signal::ToolEnded(id)],
        Event::Interrupted => vec![Signal::Turn(Turn::Stopped)],
        Event::ApiError { message } => vec![Signal::Turn(Turn::Failed(message))],
        Event::TurnEnd { background_agents: agents } => {
            vec![Signal::Turn(Turn::Finished), Signal::Background(Background { agents, ..background })]
        }
        _ => Vec::new(),
    }
}
