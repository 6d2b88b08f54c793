//! What the chat knows, and how news changes it. What it wants done goes out as effects.

use std::collections::{HashMap, HashSet, VecDeque};

use maalem_protocol::text::clean;
use maalem_protocol::{Agent, Answer, Event, Request, Scope, State, TurnEvent};
use maalem_transcript::Event as Written;

use super::asking::Asking;
use super::composer::Composer;
use super::item::{Call, Item, Outcome};
use super::log::{Log, Search};
use crate::claude::{self, Tail};
use crate::clock::{self, Ms};
use crate::paths::Paths;
use crate::turns::is_command;

/// How long after the last news the transcript may still be catching up.
const TRANSCRIPT_LAG: Ms = 2000;
const INTERRUPTED: &str = "Interrupted.";

pub enum News {
    Input(crossterm::event::Event),
    InputClosed,
    Fleet(Event),
    /// There will be no more news of the agent.
    Lost(String),
    Failed(String),
    /// An interrupt has ended, with its error if it failed.
    Interrupted(Option<String>),
    NotAnswered {
        id: String,
        why: String,
    },
}

pub enum Effect {
    Prompt(String),
    Command(String),
    Answer { id: String, answer: Answer, scope: Scope },
    Interrupt,
    Bell,
    Redraw,
    Quit,
}

/// The turn that this chat started.
#[derive(Default)]
struct OwnTurn {
    prompt: String,
    /// Whether the transcript has its prompt.
    written: bool,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stopping {
    No,
    /// Claude has yet to take the prompt, and until then there is nothing to stop.
    Soon,
    Now,
}

pub struct App {
    pub agent: Agent,
    pub paths: Paths,
    pub log: Log,
    pub composer: Composer,
    pub search: Option<Search>,
    /// The request that the box answers.
    pub asking: Option<Asking>,
    /// The open requests, and the ids of those whose answer is on its way.
    requests: Vec<Request>,
    pub answered: HashSet<String>,
    pub queue: VecDeque<String>,
    pub stopping: Stopping,
    /// Takes the place of the key hints until the next key.
    pub flash: Option<&'static str>,
    pub busy_since: Option<Ms>,
    pub effects: Vec<Effect>,
    turn: Option<OwnTurn>,
    /// The session that is being read, and its transcript.
    tail: Option<(String, Tail)>,
    /// Where each call without a result is in the log.
    calls: HashMap<String, usize>,
    /// How much of the present turn's text the transcript has, not counting white space.
    written_ink: usize,
    news_at: Ms,
}

fn ink(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|character| !character.is_whitespace())
}

impl App {
    pub fn new(agent: Agent, paths: Paths) -> Self {
        Self {
            agent,
            paths,
            log: Log::default(),
            composer: Composer::default(),
            search: None,
            asking: None,
            requests: Vec::new(),
            answered: HashSet::new(),
            queue: VecDeque::new(),
            stopping: Stopping::No,
            flash: None,
            busy_since: None,
            effects: Vec::new(),
            turn: None,
            tail: None,
            calls: HashMap::new(),
            written_ink: 0,
            news_at: clock::now(),
        }
    }

    /// Whether a turn is under way, whoever started it.
    pub fn is_busy(&self) -> bool {
        self.turn.is_some()
            || self.agent.retrying
            || matches!(self.agent.state, State::Thinking | State::ToolRunning | State::Confirming)
    }

    /// Whether the screen can change with no news.
    pub fn is_moving(&self) -> bool {
        self.is_busy() && self.asking.is_none()
            || self.agent.state == State::Starting
            || clock::now() < self.news_at + TRANSCRIPT_LAG
    }

    /// The oldest request that has no answer.
    pub fn waiting(&self) -> Option<&Request> {
        self.requests.iter().find(|request| !self.answered.contains(&request.id))
    }

    pub fn hear(&mut self, news: News) {
        match news {
            News::Input(event) => return self.input(event),
            News::InputClosed => self.effects.push(Effect::Quit),
            News::Fleet(Event::Agent(agent)) => self.agent = *agent,
            News::Fleet(Event::AgentGone { .. }) => self.agent.state = State::Exited,
            News::Fleet(Event::Request(request)) => {
                match self.requests.iter_mut().find(|known| known.id == request.id) {
                    Some(known) => *known = request,
                    None => {
                        self.requests.push(request);
                        self.effects.push(Effect::Bell);
                    }
                }
            }
            News::Fleet(Event::RequestClosed { id, .. }) => self.close(&id),
            News::Fleet(Event::Lagged { .. }) => self.requests.clear(),
            News::Fleet(_) => {}
            News::Lost(_) if self.agent.state == State::Exited => {}
            News::Lost(why) => {
                self.agent.state = State::Unknown;
                self.fail(why);
            }
            News::Failed(why) => self.fail(why),
            News::Interrupted(error) => {
                self.stopping = Stopping::No;
                error.into_iter().for_each(|why| self.fail(why));
            }
            News::NotAnswered { id, why } => {
                self.answered.remove(&id);
                self.fail(why);
            }
        }
        // A request that closed while the sidecar was away is never reported as closed.
        if matches!(self.agent.state, State::Idle | State::Exited) && self.agent.background == 0 {
            let since = self.agent.since;
            self.requests.retain(|request| request.since >= since);
        }
        self.news_at = clock::now();
    }

    fn close(&mut self, id: &str) {
        self.requests.retain(|request| request.id != id);
        self.answered.remove(id);
    }

    pub fn hear_turn(&mut self, event: crate::Result<TurnEvent>, was_sent: bool) {
        self.read_transcript();
        self.news_at = clock::now();
        let failure = match event {
            Ok(TurnEvent::Text { text }) => return self.turn.iter_mut().for_each(|turn| turn.text += &text),
            Ok(TurnEvent::Done { response }) => {
                if response.interrupted {
                    self.note_interrupt();
                }
                None
            }
            Ok(_) => return,
            Err(error) => Some(error.message),
        };
        let unwritten = self.live_text();
        let Some(turn) = self.turn.take() else { return };
        if self.stopping == Stopping::Soon {
            self.stopping = Stopping::No;
        }
        if let Some(why) = failure {
            unwritten.into_iter().for_each(|text| _ = self.log.push(Item::Reply(text)));
            if !was_sent || !turn.written {
                self.queue.push_front(turn.prompt);
            }
            // What was to follow counted on this turn.
            self.return_queue();
            self.fail(why);
        }
    }

    fn fail(&mut self, why: String) {
        let error = Item::Error(why);
        if self.log.last() != Some(&error) {
            self.log.push(error);
        }
    }

    fn note_interrupt(&mut self) {
        let notice = Item::Notice(INTERRUPTED.into());
        if self.log.last() != Some(&notice) {
            self.log.push(notice);
        }
    }

    /// Puts the prompts that were not sent back in the box.
    pub fn return_queue(&mut self) {
        if !self.queue.is_empty() {
            let draft = Some(self.composer.take()).filter(|draft| !draft.is_empty());
            self.composer.set(&self.queue.drain(..).chain(draft).collect::<Vec<_>>().join("\n"));
            self.asking = None;
        }
    }

    /// Does all that follows from the news so far. `was_sent` is whether Claude has taken our prompt.
    pub fn catch_up(&mut self, was_sent: bool) {
        self.read_transcript();
        if self.stopping == Stopping::Soon && (was_sent || self.turn.is_none()) {
            self.stopping = Stopping::Now;
            self.effects.push(Effect::Interrupt);
        }
        if !self.is_busy()
            && self.agent.state != State::Starting
            && self.stopping == Stopping::No
            && let Some(prompt) = self.queue.pop_front()
        {
            let send = if is_command(&prompt) { Effect::Command } else { Effect::Prompt };
            self.effects.push(send(prompt.clone()));
            self.turn = Some(OwnTurn { prompt, ..OwnTurn::default() });
        }
        self.busy_since = self.busy_since.or(Some(clock::now())).filter(|_| self.is_busy());

        let waiting = self.waiting().cloned();
        self.asking.take_if(|asking| Some(&asking.request) != waiting.as_ref());
        // A prompt that is being typed keeps the box, or its Enter would answer the request.
        let is_new = self.asking.is_none() && waiting.is_some() && self.composer.is_empty();
        if is_new {
            self.asking = waiting.clone().map(Asking::new);
        }
        if let Some(asking) = &mut self.asking {
            asking.typed = self.composer.text();
        }

        let sending = self.turn.iter().filter(|turn| !turn.written).map(|turn| &turn.prompt);
        let queued = sending.chain(&self.queue).cloned().map(Item::Queued);
        let request =
            self.asking.clone().or(waiting.map(Asking::new)).map(|asking| Item::Asking(asking.into()));
        self.log.set_passing(
            self.live_text().map(Item::Reply).into_iter().chain(queued).chain(request).collect(),
        );
        if is_new && self.search.is_none() {
            // One that is taller than the view is read from its start.
            self.log.jump(Some(self.log.len() - 1));
        }
    }

    /// The part of our turn's text that is not in the transcript yet.
    fn live_text(&self) -> Option<String> {
        let text = &self.turn.as_ref()?.text;
        let (start, _) =
            text.char_indices().filter(|(_, glyph)| !glyph.is_whitespace()).nth(self.written_ink)?;
        Some(text[start..].into())
    }

    fn read_transcript(&mut self) {
        if let (Some(cwd), Some(session)) = (&self.agent.cwd, &self.agent.session_id)
            && self.tail.as_ref().is_none_or(|(known, _)| known != session)
            && let Some(path) = claude::transcript_path(&self.paths.claude, cwd, session)
        {
            self.log.cwd.clone_from(cwd);
            if self.tail.replace((session.clone(), Tail::at(path, 0))).is_some() {
                self.log.push(Item::Notice("A new conversation starts here.".into()));
            }
        }
        let Some((session, mut tail)) = self.tail.take() else { return };
        tail.read(|row| row.events.into_iter().filter(|_| !row.sidechain).for_each(|event| self.take(event)));
        self.tail = Some((session, tail));
    }

    fn take(&mut self, event: Written) {
        if let Written::Text { text } | Written::CommandOutput { text } = &event {
            self.written_ink += ink(text).count();
        }
        let item = match event {
            Written::Prompt { text, typed: true } | Written::Command { text } => {
                self.written_ink = 0;
                if let Some(turn) = &mut self.turn {
                    turn.written |= is_command(&turn.prompt) || ink(&turn.prompt).eq(ink(&text));
                    turn.text.clear();
                }
                let text = text.trim_end().to_owned();
                if self.composer.history.last() != Some(&text) {
                    self.composer.history.push(text.clone());
                }
                Item::Prompt(text)
            }
            Written::Prompt { text, .. } => Item::Aside { label: "From Claude Code", text },
            Written::Text { text } if !text.trim().is_empty() => Item::Reply(text),
            Written::Thinking { text } if !text.trim().is_empty() => Item::Aside { label: "Thinking", text },
            Written::CommandOutput { text } if !text.trim().is_empty() => Item::Notice(clean(&text)),
            Written::ApiError { message } => return self.fail(message),
            Written::Interrupted => return self.note_interrupt(),
            Written::ToolUse { id, tool, input } => {
                let call = Call { tool, input, outcome: Outcome::Pending, result: String::new() };
                self.calls.insert(id, self.log.push(Item::Call(call.into())));
                return;
            }
            Written::Answers { id, answers } => {
                let line = |(question, answer)| format!("{question} → {answer}\n");
                return self.finish_call(&id, Outcome::Done, answers.into_iter().map(line).collect());
            }
            Written::ToolResult { id, content, is_error, .. } => {
                let outcome = if is_error { Outcome::Failed } else { Outcome::Done };
                return self.finish_call(&id, outcome, clean(&content));
            }
            _ => return,
        };
        self.log.push(item);
    }

    fn finish_call(&mut self, id: &str, outcome: Outcome, result: String) {
        if let Some(Item::Call(call)) = self.calls.remove(id).map(|index| self.log.edit(index)) {
            (call.outcome, call.result) = (outcome, result);
        }
    }
}
