//! A scripted Messages API. A prompt that holds `run:NAME` plays the script of that name, one step per model
//! call; any other prompt is answered with `Echo: ` and its beginning.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;

/// One piece of a scripted reply.
#[derive(Clone)]
pub enum Block {
    Text(String),
    /// More text for the block before it, so that a reply can stop at a gate halfway.
    More(String),
    Thinking(String),
    Tool(String, Value),
    /// Holds the stream until the test opens the gate.
    Wait(Gate),
    Sleep(Duration),
    /// Fails the call with this HTTP status.
    Status(u16),
    /// Fails the call as a subscription's usage limit does, with this reset time in seconds since the epoch.
    UsageLimit(u64),
}

pub fn text(text: &str) -> Block {
    Block::Text(text.into())
}

pub fn call(tool: &str, input: Value) -> Block {
    Block::Tool(tool.into(), input)
}

pub fn bash(command: &str) -> Block {
    call("Bash", json!({"command": command, "description": "Scripted"}))
}

/// An `AskUserQuestion` call: the text, whether it takes several answers, and the options of each question.
pub fn ask(questions: &[(&str, bool, &[&str])]) -> Block {
    let questions = questions.iter().enumerate().map(|(index, (question, multi, labels))| {
        let options: Vec<_> =
            labels.iter().map(|label| json!({"label": label, "description": "Scripted"})).collect();
        json!({"question": question, "header": format!("Q{index}"), "multiSelect": multi, "options": options})
    });
    call("AskUserQuestion", json!({"questions": questions.collect::<Vec<_>>()}))
}

/// Starts a subagent on the named script.
pub fn subagent(script: &str) -> Block {
    let prompt = format!("run:{script}");
    call("Agent", json!({"description": "Survey", "prompt": prompt, "subagent_type": "general-purpose"}))
}

/// Keeps the model mid-reply for as long as a test needs.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn wait(&self) -> Block {
        Block::Wait(self.clone())
    }

    pub fn open(&self) {
        self.0.send_replace(true);
    }
}

#[derive(Default)]
struct Stage {
    scripts: HashMap<String, Vec<Vec<Block>>>,
    last_request: Value,
    prompts: Vec<String>,
    suggestion: String,
}

type Shared = Arc<Mutex<Stage>>;

/// The server. It stops when dropped.
pub struct Model {
    pub url: String,
    stage: Shared,
    _stop: oneshot::Sender<()>,
}

impl Model {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let stage = Shared::default();
        let app = axum::Router::new()
            .route("/v1/messages", post(messages))
            .fallback(async || Json(json!({"input_tokens": 100})))
            .layer(DefaultBodyLimit::disable())
            .with_state(stage.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                // Without this, small events wait 40 ms for the client's delayed ACK.
                let listener =
                    axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
                tokio::select! {
                    _ = axum::serve(listener, app).into_future() => {}
                    _ = stopped => {}
                }
            });
        });
        Self { url, stage, _stop: stop }
    }

    /// Registers a script and returns the prompt that plays it. After its last step the model says `Done.`
    pub fn script(&self, name: &str, steps: impl IntoIterator<Item = Vec<Block>>) -> String {
        self.stage.lock().unwrap().scripts.insert(name.into(), steps.into_iter().collect());
        format!("run:{name}")
    }

    /// Sets what the model says when Claude asks it to suggest the user's next prompt.
    pub fn suggest(&self, text: &str) {
        self.stage.lock().unwrap().suggestion = text.into();
    }

    /// The prompt of every turn so far, as the model received it.
    pub fn prompts(&self) -> Vec<String> {
        self.stage.lock().unwrap().prompts.clone()
    }

    /// The body of the latest call.
    pub fn last_request(&self) -> Value {
        self.stage.lock().unwrap().last_request.clone()
    }
}

fn prompt_in(message: &Value) -> Option<&str> {
    let content = (message["role"] == "user").then_some(&message["content"])?;
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).rfind(|text| {
        !["<system-reminder>", "Stop hook feedback"].iter().any(|own| text.trim_start().starts_with(own))
    })
}

impl Stage {
    fn step_for(&mut self, request: Value) -> Vec<Block> {
        // Side calls, such as the one that titles the session, offer no tools.
        if request["tools"].as_array().is_none_or(Vec::is_empty) {
            return vec![text("ok")];
        }
        if request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(prompt_in)
            .any(|prompt| prompt.contains("SUGGESTION MODE"))
        {
            return vec![text(&self.suggestion)];
        }
        let mut prompts = request["messages"].as_array().unwrap().iter().filter_map(prompt_in);
        if prompts.next_back().is_some_and(|prompt| prompt.contains("Respond with TEXT ONLY")) {
            return vec![text("A summary for compaction.")];
        }
        self.last_request = request;
        let messages = self.last_request["messages"].as_array().unwrap();
        let (at, prompt) = messages
            .iter()
            .enumerate()
            .rev()
            .find_map(|(at, message)| Some((at, prompt_in(message)?)))
            .unwrap_or((0, ""));
        let played = messages[at..].iter().filter(|message| message["role"] == "assistant").count();
        if played == 0 {
            self.prompts.push(prompt.into());
        }
        let name = prompt
            .rsplit_once("run:")
            .and_then(|(_, rest)| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        match name.and_then(|name| self.scripts.get(name)) {
            Some(steps) => steps.get(played).cloned().unwrap_or_else(|| vec![text("Done.")]),
            None => vec![Block::Text(format!("Echo: {}", prompt.chars().take(60).collect::<String>()))],
        }
    }
}

async fn messages(State(stage): State<Shared>, Json(request): Json<Value>) -> Response {
    let model = request["model"].clone();
    let step = stage.lock().unwrap().step_for(request);
    if let Some(Block::Status(code)) = step.first() {
        let error = json!({"type": "error", "error": {"type": "api_error", "message": "scripted failure"}});
        return (StatusCode::from_u16(*code).unwrap(), Json(error)).into_response();
    }
    if let Some(Block::UsageLimit(resets)) = step.first() {
        let limit = [
            ("status", "rejected".into()),
            ("representative-claim", "five_hour".into()),
            ("reset", resets.to_string()),
        ];
        let headers = limit.map(|(name, value)| (format!("anthropic-ratelimit-unified-{name}"), value));
        let error =
            json!({"type": "error", "error": {"type": "rate_limit_error", "message": "scripted limit"}});
        return (StatusCode::TOO_MANY_REQUESTS, headers, Json(error)).into_response();
    }
    let (events, body) = mpsc::unbounded_channel();
    tokio::spawn(Reply { events, index: 0, open: false }.play(model, step));
    ([("content-type", "text/event-stream")], Body::from_stream(UnboundedReceiverStream::new(body)))
        .into_response()
}

fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{:08}{:016}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

struct Reply {
    events: mpsc::UnboundedSender<Result<String, Infallible>>,
    index: usize,
    open: bool,
}

impl Reply {
    async fn play(mut self, model: Value, step: Vec<Block>) {
        let usage = json!({"input_tokens": 120, "output_tokens": 1, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 30});
        let message = json!({"id": fresh_id("msg"), "type": "message", "role": "assistant", "model": model, "content": [], "stop_reason": null, "usage": usage});
        self.send("message_start", json!({"message": message}));
        let mut stop_reason = "end_turn";
        for block in step {
            match block {
                Block::Text(text) => {
                    self.start(json!({"type": "text", "text": ""}));
                    self.delta(json!({"type": "text_delta", "text": text}));
                }
                Block::More(text) => self.delta(json!({"type": "text_delta", "text": text})),
                Block::Thinking(thinking) => {
                    self.start(json!({"type": "thinking", "thinking": ""}));
                    self.delta(json!({"type": "thinking_delta", "thinking": thinking}));
                    self.delta(json!({"type": "signature_delta", "signature": "c2ln"}));
                }
                Block::Tool(name, input) => {
                    stop_reason = "tool_use";
                    self.start(
                        json!({"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": {}}),
                    );
                    self.delta(json!({"type": "input_json_delta", "partial_json": input.to_string()}));
                }
                Block::Wait(gate) => drop(gate.0.subscribe().wait_for(|open| *open).await),
                Block::Sleep(time) => tokio::time::sleep(time).await,
                Block::Status(_) | Block::UsageLimit(_) => {
                    panic!("a status must be the first block of its step")
                }
            }
        }
        self.close();
        self.send(
            "message_delta",
            json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 42}}),
        );
        self.send("message_stop", json!({}));
    }

    fn start(&mut self, block: Value) {
        self.close();
        self.open = true;
        self.send("content_block_start", json!({"index": self.index, "content_block": block}));
    }

    fn delta(&self, delta: Value) {
        self.send("content_block_delta", json!({"index": self.index, "delta": delta}));
    }

    fn close(&mut self) {
        if std::mem::take(&mut self.open) {
            self.send("content_block_stop", json!({"index": self.index}));
            self.index += 1;
        }
    }

    fn send(&self, kind: &str, mut data: Value) {
        data["type"] = kind.into();
        // Claude hangs up when it is interrupted.
        let _ = self.events.send(Ok(format!("event: {kind}\ndata: {data}\n\n")));
    }
}
