//! One turn from the client's side: it answers requests, and takes the turn up again if the sidecar restarts.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use maalem_protocol::text::escaped;
use maalem_protocol::{Answer, Call, FailureKind, Mark, PromptStep, Request, RequestKind, Scope, TurnEvent};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

use super::{Decision, Session};
use crate::clock::{self, Ms};
use crate::wire::Link;
use crate::{Error, Result};

/// How long after a restart the sidecar has to find the agent again.
const RECOVERY: Ms = 5000;
const REFUSAL: &str =
    "Nobody is here to approve this, and no maalem rule allows it. Go on without it, or say what you need.";

/// The events of one turn. The last is [`TurnEvent::Done`] or an error. Dropping it leaves the turn running.
///
/// ```no_run
/// # async fn example(claude: maalem::Claude) -> maalem::Result<()> {
/// let mut turn = claude.stream("Explain src/main.rs");
/// while let Some(event) = turn.next().await {
///     if let maalem::TurnEvent::Text { text } = event? {
///         print!("{text}");
///     }
/// }
/// # Ok(())
/// # }
/// ```
pub struct Turn {
    events: mpsc::Receiver<Result<TurnEvent>>,
    sent: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

impl Turn {
    pub(super) fn start(session: Arc<Session>, text: String, command: bool) -> Self {
        let (sender, events) = mpsc::channel(64);
        let sent = Arc::new(AtomicBool::new(false));
        let mut driver = Driver::new(session.clone(), sender.clone(), sent.clone());
        let task = tokio::spawn(async move {
            let _place = session.queue.lock().await;
            let time = session.timeout.unwrap_or(std::time::Duration::MAX);
            let outcome = tokio::time::timeout(time, driver.drive(text, command)).await;
            let outcome = outcome.unwrap_or_else(|_| {
                Err(Error::of(FailureKind::TimedOut, format!("the turn did not end within {time:?}")))
            });
            if let Err(error) = outcome {
                if session.owned && driver.sent.load(Ordering::Relaxed) {
                    let _ = session.interrupt().await;
                }
                let _ = sender.send(Err(error)).await;
            }
        });
        Self { events, sent, task }
    }

    /// The next event.
    pub async fn next(&mut self) -> Option<Result<TurnEvent>> {
        self.events.recv().await
    }

    /// Whether Claude has acknowledged the prompt.
    pub fn is_sent(&self) -> bool {
        self.sent.load(Ordering::Relaxed)
    }
}

impl futures_core::Stream for Turn {
    type Item = Result<TurnEvent>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.events.poll_recv(context)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The error that names a waiting request, and how to answer it.
pub fn waiting(request: &Request, prompt_was_sent: bool) -> Error {
    let Request { id, agent_name, .. } = request;
    let summary = escaped(&request.summary);
    let what = match request.kind {
        RequestKind::Trust => format!(
            "Claude does not trust the folder {summary} yet: start it with --trust, or run `maalem approve {id}`"
        ),
        RequestKind::Question | RequestKind::Other => {
            format!("`{summary}` ({}): `maalem answer {id} ...`", escaped(&options_of(request).join(" | ")))
        }
        _ => format!(
            "{} `{summary}`: `maalem approve {id}` or `maalem deny {id}`",
            escaped(request.tool.as_deref().unwrap_or("a tool"))
        ),
    };
    let held = if prompt_was_sent { "" } else { "; no prompt was sent" };
    Error::of(FailureKind::Waiting, format!("{agent_name} waits on request {id}{held}. {what}"))
}

fn options_of(request: &Request) -> Vec<String> {
    let first = request.questions().into_iter().next();
    first.map_or_else(
        || request.options.clone(),
        |question| question.options.into_iter().map(|option| option.label).collect(),
    )
}

struct Driver {
    session: Arc<Session>,
    events: mpsc::Sender<Result<TurnEvent>>,
    sent: Arc<AtomicBool>,
    /// Callbacks run beside the turn, which can end without them.
    deciding: JoinSet<(Request, Result<Answer>)>,
    seen: HashSet<String>,
    notes: Vec<String>,
}

impl Driver {
    fn new(session: Arc<Session>, events: mpsc::Sender<Result<TurnEvent>>, sent: Arc<AtomicBool>) -> Self {
        Self { session, events, sent, deciding: JoinSet::new(), seen: HashSet::new(), notes: Vec::new() }
    }

    async fn drive(&mut self, text: String, command: bool) -> Result<()> {
        let agent = self.session.id.clone();
        let (mut link, mut mark) = (None, None::<Mark>);
        let mark = loop {
            let call =
                || Call::Prompt { agent: agent.clone(), text: text.clone(), command, mark: mark.clone() };
            match self.receive(&mut link, call).await? {
                Some(PromptStep::Blocked(request)) => self.take_request(*request).await?,
                Some(PromptStep::Typing(typing)) => mark = Some(typing),
                Some(PromptStep::Sent(mark)) => break mark,
                None => {}
            }
        };
        self.sent.store(true, Ordering::Relaxed);

        // A turn that is asked for again is replayed, so these count what has been passed on, and what has come.
        let (mut link, mut passed, mut come) = (None, (0, 0), (0, 0));
        loop {
            let Some(mut event) =
                self.receive(&mut link, || Call::Follow { agent: agent.clone(), mark: mark.clone() }).await?
            else {
                come = (0, 0);
                continue;
            };
            match &mut event {
                TurnEvent::Request(request) => {
                    self.take_request((**request).clone()).await?;
                    continue;
                }
                TurnEvent::Done { response } => {
                    response.notes = std::mem::take(&mut self.notes);
                    return self.emit(event).await;
                }
                TurnEvent::Text { text } => {
                    let known = text.floor_char_boundary(passed.0 - come.0.min(passed.0));
                    come.0 += text.len();
                    text.drain(..known);
                    if text.is_empty() {
                        continue;
                    }
                }
                other => {
                    come.1 += 1;
                    if come.1 <= passed.1 {
                        continue;
                    } else if let TurnEvent::Question { defaulted, questions, .. } = other {
                        *defaulted = questions.first().is_some_and(|first| {
                            self.notes.iter().any(|note| note.contains(&first.question))
                        });
                    }
                }
            }
            passed = (passed.0.max(come.0), passed.1.max(come.1));
            self.emit(event).await?;
        }
    }

    /// The next reply to `call`, or `None` if the sidecar was lost and the call will be made again.
    async fn receive<T: DeserializeOwned>(
        &mut self,
        link: &mut Option<Link>,
        call: impl Fn() -> Call,
    ) -> Result<Option<T>> {
        let reply = loop {
            let open = match link {
                Some(open) => open,
                None => match self.session.client.open(&call()).await {
                    Ok(open) => link.insert(open),
                    Err(error) => break Err(error),
                },
            };
            tokio::select! {
                reply = open.reader.reply() => break reply,
                Some(decided) = self.deciding.join_next() => {
                    let (request, answer) = decided.map_err(|_| Error::new("a callback panicked"))?;
                    self.give(request, answer?).await?;
                }
            }
        };
        let error = match reply {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error,
        };
        *link = None;
        if !matches!(error.kind, FailureKind::Disconnected | FailureKind::TimedOut) {
            return Err(error);
        }
        self.recover().await.map(|()| None)
    }

    /// Waits for a new sidecar to have found the agent, and its holder.
    async fn recover(&self) -> Result<()> {
        let now = clock::now();
        loop {
            let agent = self
                .session
                .client
                .call::<maalem_protocol::Agent>(&Call::Agent { agent: self.session.id.clone() })
                .await;
            match agent {
                Ok(agent) if !agent.is_local() => {
                    clock::sleep(200).await;
                    return Ok(());
                }
                Ok(agent) if agent.headless || agent.pane.is_some() || clock::now() > now + RECOVERY => {
                    return Ok(());
                }
                Err(error) if error.kind == FailureKind::Failed && clock::now() > now + RECOVERY => {
                    return Err(Error::new(format!(
                        "the agent was gone when the sidecar came back: {error}"
                    )));
                }
                _ => clock::sleep(50).await,
            }
        }
    }

    async fn emit(&self, event: TurnEvent) -> Result<()> {
        self.events.send(Ok(event)).await.map_err(|_| Error::new("the turn was dropped"))
    }

    async fn take_request(&mut self, request: Request) -> Result<()> {
        if !self.seen.insert(request.id.clone()) {
            return Ok(());
        }
        let (handlers, owned) = (self.session.handlers.clone(), self.session.owned);
        let summary = &request.summary;
        match (request.kind, handlers.question, handlers.permission) {
            (RequestKind::Trust, ..) if owned => Err(Error::new(format!(
                "Claude does not trust the folder {} yet: pass --trust (`trust` in the API) to accept it",
                escaped(summary)
            ))),
            (RequestKind::Other, ..) if owned => Err(Error::new(format!(
                "Claude shows a screen that needs a person: `{}` ({}). Run `claude` there once and answer it",
                escaped(summary),
                escaped(&request.options.join(" | "))
            ))),
            (RequestKind::Question, Some(handler), _) => {
                self.deciding.spawn(async move {
                    (request.clone(), handler(request.questions()).await.map(Answer::Choose))
                });
                Ok(())
            }
            (RequestKind::Permission | RequestKind::Plan, _, Some(handler)) => {
                let answer = |decision| match decision {
                    Decision::Allow => Answer::Approve,
                    Decision::Deny(message) => Answer::Deny { message: Some(message) },
                };
                self.deciding.spawn(async move { (request.clone(), handler(request).await.map(answer)) });
                Ok(())
            }
            _ if !owned => self.emit(TurnEvent::Request(request.into())).await,
            (RequestKind::Question, ..) => {
                let questions = request.questions();
                let firsts: Vec<_> = questions
                    .iter()
                    .map(|asked| asked.options.first().map(|option| option.label.clone()).unwrap_or_default())
                    .collect();
                self.notes.extend(questions.iter().zip(&firsts).map(|(asked, first)| {
                    format!("took the first option, \"{first}\", for: {}", asked.question)
                }));
                self.give(request, Answer::Choose(firsts)).await
            }
            _ => {
                self.notes
                    .push(format!("refused {}: {summary}", request.tool.as_deref().unwrap_or("a tool")));
                self.give(request, Answer::Deny { message: Some(REFUSAL.into()) }).await
            }
        }
    }

    async fn give(&mut self, request: Request, answer: Answer) -> Result<()> {
        let call = Call::Answer {
            id: request.id.clone(),
            answer: answer.clone(),
            scope: Scope::default(),
            identical: false,
        };
        let deadline = clock::now() + RECOVERY;
        while let Err(error) = self.session.client.call::<IgnoredAny>(&call).await {
            let inbox: Vec<Request> = self.session.client.call(&Call::Inbox).await?;
            if !inbox.iter().any(|open| open.id == request.id) {
                // Somebody else answered it; or the sidecar restarted, and will tell of it again.
                self.seen.remove(&request.id);
                return Ok(());
            } else if error.kind != FailureKind::Disconnected || clock::now() > deadline {
                return Err(error);
            }
        }
        let (allowed, message) = match answer {
            Answer::Choose(_) => return Ok(()),
            Answer::Approve => (true, None),
            Answer::Deny { message } => (false, message),
        };
        self.emit(TurnEvent::Permission { tool: request.tool, input: request.input, allowed, message }).await
    }
}
