//! Follows one turn through the transcript to its end. Everything comes from the mark and the files, so a client
//! can ask again after the sidecar restarts, and a slow client holds up only itself.

use std::collections::{HashMap, HashSet, VecDeque};

use maalem_protocol::{Mark, Message, Question, Response, State, ToolCall, TurnEvent};
use maalem_screen::State as Seen;
use maalem_transcript::{Event, Row, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{failure, is_at_rest, paste};
use crate::claude::Tail;
use crate::clock::{self, Ms};
use crate::daemon::Shared;
use crate::fleet::Tracked;
use crate::wire::Writer;
use crate::{Error, Result};

/// The transcript runs about 100 ms behind the hooks. What a hook says is held this long, to keep events in order.
const TRANSCRIPT_LAG: Ms = 150;
/// A turn that leaves no closing row is over once its agent has rested this long.
const REST: Ms = 1000;
/// Or this long, while a reply that Stop told of has yet to reach the disk, or the screen shows work all the same.
const LATE_REPLY: Ms = 10_000;

pub async fn follow(shared: &Shared, id: &str, mark: &Mark, writer: &mut Writer) -> Result<()> {
    let (mut changed, _following) = shared.with(|sidecar| {
        sidecar.agent(id).map(|agent| (agent.changed.subscribe(), agent.followers.clone()))
    })?;
    let mut turn = Turn::new(mark);
    loop {
        let end = shared.with(|sidecar| sidecar.agent(id).map(|agent| turn.catch_up(agent)))?;
        for event in std::mem::take(&mut turn.events) {
            writer.ok(event).await?;
        }
        match end {
            None => _ = clock::within(50, changed.changed()).await,
            Some(End::Done) => return writer.ok(TurnEvent::Done { response: turn.response().into() }).await,
            Some(End::Failed(reason)) => return Err(Error::new(reason)),
            Some(End::Lost(what)) => return Err(failure(shared, id, what).await),
        }
    }
}

fn is_since(mark: &Mark, row: &Row) -> bool {
    // Times say nothing once the clock has been set back.
    mark.at > clock::wall() || row.at.is_none_or(|at| at.as_millisecond() >= mark.at - 2)
}

/// Whether the transcript has the marked prompt, which holds across a restart of the sidecar and a jump of the clock.
pub(super) fn has_begun(agent: &Tracked, mark: &Mark) -> bool {
    let tail = agent.transcript.as_ref().filter(|_| agent.session_id.as_ref() == Some(&mark.session_id));
    let rows = tail.map(|tail| Tail::at(tail.path.clone(), mark.offset).new_rows()).unwrap_or_default();
    let mut events =
        rows.iter().filter(|row| !row.sidechain && is_since(mark, row)).flat_map(|row| &row.events);
    events.any(|event| matches!(event, Event::Prompt { text, typed: true } if mark.opening == Some(paste::opening(text))))
}

/// On a starved machine, an older Claude draws its spinner seconds before its files tell of the turn.
fn looks_busy(agent: &Tracked) -> bool {
    // A holder tells of every change, so its last reading stands.
    let held = agent.holder.as_ref().and(agent.facts.screen.as_ref()).map(|screen| &screen.value);
    held.or(agent.facts.screen_after(0))
        .is_some_and(|screen| matches!(screen.state, Seen::Thinking | Seen::ToolRunning))
}

enum End {
    Done,
    Failed(String),
    Lost(&'static str),
}

struct Turn<'a> {
    mark: &'a Mark,
    tail: Option<Tail>,
    events: Vec<TurnEvent>,
    response: Response,
    started: bool,
    /// Rows that came before the prompt's. On a busy machine an older Claude can write them out of order.
    early: Vec<Row>,
    closed: bool,
    /// Closed by its own last row, and not by the next turn's first.
    finished: bool,
    error: Option<String>,
    /// Each row of a reply repeats its usage, and the last one is right.
    usage: HashMap<String, Usage>,
    message_id: Option<String>,
    /// The text of each reply that has any, and the id of the last.
    replies: Vec<String>,
    reply_id: Option<String>,
    /// The text that has been sent as events.
    sent: String,
    calls: HashMap<String, Value>,
    told: HashSet<String>,
    resting_since: Option<Ms>,
}

impl<'a> Turn<'a> {
    fn new(mark: &'a Mark) -> Self {
        Self {
            mark,
            tail: None,
            events: Vec::new(),
            response: Response { session_id: mark.session_id.clone(), ..Response::default() },
            started: false,
            early: Vec::new(),
            closed: false,
            finished: false,
            error: None,
            usage: HashMap::new(),
            message_id: None,
            replies: Vec::new(),
            reply_id: None,
            sent: String::new(),
            calls: HashMap::new(),
            told: HashSet::new(),
            resting_since: None,
        }
    }

    fn catch_up(&mut self, agent: &Tracked) -> Option<End> {
        let now = clock::now();
        if let Some(live) = &agent.transcript
            && self.tail.as_ref().is_none_or(|tail| tail.path != live.path && !self.started)
        {
            // `/clear` starts a new file.
            let same_session = agent.session_id.as_ref() == Some(&self.mark.session_id);
            self.tail = Some(Tail::at(live.path.clone(), if same_session { self.mark.offset } else { 0 }));
            self.response.session_id = agent.session_id.clone().unwrap_or_default();
        }
        let rows = self.tail.as_mut().map(Tail::new_rows).unwrap_or_default();
        self.take_rows(rows);
        if !self.closed {
            self.take_live(agent, now);
        }

        // The closing row can miss the write that holds the reply, and the next write is 100 ms off.
        if agent.view.finished && self.has_live_text(agent) && agent.live_text.stops == 1 {
            let last_block = self
                .response
                .messages
                .last()
                .filter(|last| last.role == "assistant")
                .and_then(|last| last.content.last());
            let is_whole = last_block.is_some_and(|block| block["type"] == "text")
                && self.replies.last().map(|reply| reply.trim())
                    == agent.live_text.last.as_deref().map(str::trim);
            if is_whole {
                (self.closed, self.finished) = (true, true);
            }
        }
        self.resting_since = self
            .resting_since
            .or(Some(now))
            .filter(|_| is_at_rest(agent) || agent.facts.asking().is_some_and(|asking| asking.user_opened));
        let rested = self.resting_since.map_or(-1, |since| now - since);
        let reply_is_late = self.has_live_text(agent)
            && agent.live_text.last.as_ref().is_some_and(|last| {
                !self.replies.concat().contains(last.trim().lines().last().unwrap_or_default())
            });
        let over = self.closed
            || self.error.is_some() && rested >= 0
            || rested >= if reply_is_late || looks_busy(agent) { LATE_REPLY } else { REST };
        match self.error.clone() {
            _ if !over && agent.view.state == State::Exited => {
                Some(End::Lost("exited in the middle of the turn"))
            }
            _ if !over => None,
            Some(error) => Some(End::Failed(error)),
            None if !self.closed && reply_is_late => {
                Some(End::Lost("finished its turn, but the reply is not in its transcript"))
            }
            None if !self.started && self.mark.opening.is_some() => {
                Some(End::Lost("dropped the prompt: a hook blocked it, or it was interrupted at once"))
            }
            None => {
                // Esc before any output leaves no row.
                self.response.interrupted |=
                    self.mark.opening.is_some() && self.response.messages.len() == 1 && !self.finished;
                Some(End::Done)
            }
        }
    }

    fn has_live_text(&self, agent: &Tracked) -> bool {
        agent.live_text.began.is_some_and(|began| began >= clock::from_wall(self.mark.at) - 2)
    }

    fn take_live(&mut self, agent: &Tracked, now: Ms) {
        if self.started && self.has_live_text(agent) {
            let next = agent.live_text.reply(self.replies.len(), now - TRANSCRIPT_LAG);
            if !next.is_empty() {
                self.send_text(
                    self.replies.iter().chain([&next]).map(String::as_str).collect::<Vec<_>>().join("\n\n"),
                );
            }
        }
        for open in &agent.requests {
            let in_order = open.call_id.as_ref().is_none_or(|call| self.calls.contains_key(call))
                || now > open.opened + 2 * TRANSCRIPT_LAG;
            if in_order && self.told.insert(open.request.id.clone()) {
                self.events.push(TurnEvent::Request(open.request.clone().into()));
            }
        }
    }

    /// Sends what `whole` adds to the text so far.
    fn send_text(&mut self, whole: String) {
        if whole.len() > self.sent.len() {
            self.events
                .push(TurnEvent::Text { text: whole[whole.floor_char_boundary(self.sent.len())..].into() });
            self.sent = whole;
        }
    }

    fn take_rows(&mut self, rows: Vec<Row>) {
        let mut rows = VecDeque::from(rows);
        while let Some(row) = rows.pop_front().filter(|_| !self.closed) {
            let is_prompt =
                row.events.iter().any(|event| matches!(event, Event::Prompt { .. } | Event::Command { .. }));
            if row.sidechain {
                continue;
            } else if !self.started && !is_prompt {
                self.early.extend(is_since(self.mark, &row).then_some(row));
                continue;
            }
            let prompted_at = row.at.filter(|_| !self.started);
            self.take(row);
            for early in std::mem::take(&mut self.early).into_iter().rev() {
                if self.started && prompted_at.is_some() && early.at > prompted_at {
                    rows.push_front(early);
                }
            }
        }
        // The closing row may have overtaken the reply. A turn that has none ends once its agent has rested.
        self.closed |= self.finished && !self.replies.is_empty();
    }

    fn take(&mut self, row: Row) {
        let is_ours = is_since(self.mark, &row);
        if self.started {
            self.usage.extend(row.message_id.clone().zip(row.usage));
        }
        for event in row.events {
            match event {
                // An Esc can withdraw a prompt before it is written, and this is the next one.
                Event::Prompt { text, typed: true }
                    if !self.started
                        && is_ours
                        && self.mark.opening.as_ref().is_some_and(|ours| *ours != paste::opening(&text)) =>
                {
                    self.closed = true;
                }
                Event::Prompt { text, typed: true } | Event::Command { text } if !self.started && is_ours => {
                    self.started = true;
                    self.add_block("user", &None, json!({"type": "text", "text": text}));
                }
                _ if !self.started => {}
                Event::Prompt { .. } | Event::Command { .. } => self.closed = true,
                Event::TurnEnd { .. } => self.finished = true,
                Event::Interrupted => (self.closed, self.response.interrupted) = (true, true),
                Event::ApiError { message } => self.error = Some(message),
                Event::Text { text } | Event::CommandOutput { text } => {
                    self.add_block("assistant", &row.message_id, json!({"type": "text", "text": text}));
                    match self
                        .replies
                        .last_mut()
                        .filter(|_| self.reply_id == row.message_id && row.message_id.is_some())
                    {
                        Some(reply) => reply.push_str(&text),
                        None => self.replies.push(text),
                    }
                    self.reply_id.clone_from(&row.message_id);
                    self.send_text(self.replies.join("\n\n"));
                }
                Event::Thinking { text } => {
                    self.add_block(
                        "assistant",
                        &row.message_id,
                        json!({"type": "thinking", "thinking": text}),
                    );
                    self.events.push(TurnEvent::Thinking { text });
                }
                Event::ToolUse { id, tool, input } => {
                    self.add_block(
                        "assistant",
                        &row.message_id,
                        json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
                    );
                    self.calls.insert(id.clone(), input["questions"].clone());
                    self.response.tool_calls.push(ToolCall { tool: tool.clone(), input: input.clone() });
                    self.events.push(TurnEvent::ToolUse { id, tool, input });
                }
                Event::Answers { id, mut answers } => {
                    let questions = self
                        .calls
                        .get(&id)
                        .and_then(|asked| Vec::<Question>::deserialize(asked).ok())
                        .unwrap_or_default();
                    let answers = questions
                        .iter()
                        .map(|asked| answers.remove(&asked.question).unwrap_or_default())
                        .collect();
                    self.events.push(TurnEvent::Question { questions, answers, defaulted: false });
                }
                Event::ToolResult { id, content, is_error, .. } => {
                    self.add_block("user", &None, json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}));
                    self.events.push(TurnEvent::ToolResult { id, content, is_error });
                }
                _ => {}
            }
        }
    }

    fn add_block(&mut self, role: &str, message_id: &Option<String>, block: Value) {
        // Claude got past the error, by compacting or on another model.
        self.error = None;
        match self
            .response
            .messages
            .last_mut()
            .filter(|last| last.role == role && self.message_id == *message_id)
        {
            Some(message) => message.content.push(block),
            None => self.response.messages.push(Message { role: role.into(), content: vec![block] }),
        }
        self.message_id.clone_from(message_id);
    }

    fn response(self) -> Response {
        let usage = self.usage.into_values().fold(Usage::default(), |sum, usage| sum + usage);
        Response { text: self.replies.join("\n\n"), usage, ..self.response }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_found_in_whatever_order_its_rows_were_written() {
        let rows = [
            json!({"type": "user", "message": {"content": "hello"}, "timestamp": "2020-01-01T00:00:01Z"}),
            json!({"type": "assistant", "message": {"id": "m", "content": [{"type": "text", "text": "Hi."}]},
                "timestamp": "2020-01-01T00:00:02Z"}),
            json!({"type": "system", "subtype": "turn_duration", "timestamp": "2020-01-01T00:00:03Z"}),
            json!({"type": "assistant", "message": {"id": "l", "content": [{"type": "text", "text": "Earlier."}]},
                "timestamp": "2020-01-01T00:00:00Z"}),
        ];
        let mark = Mark { session_id: "s".into(), offset: 0, at: 0, opening: Some("hello".into()) };
        for order in [[3, 0, 1, 2], [3, 0, 2, 1], [3, 1, 0, 2], [2, 1, 3, 0], [3, 2, 0, 1]] {
            let lines = order.map(|index| format!("{}\n", rows[index])).concat();
            let mut turn = Turn::new(&mark);
            turn.take_rows(maalem_transcript::rows(lines.as_bytes()).flatten().collect());
            assert!(turn.closed && turn.finished, "{order:?}");
            assert_eq!(turn.response().text, "Hi.", "{order:?}");
        }
    }
}
