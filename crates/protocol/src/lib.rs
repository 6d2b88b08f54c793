//! The messages between the sidecar, its clients and its terminal hosts.
//!
//! A connection carries one JSON value a line. The sidecar speaks first, with a [`Greeting`]; the client sends
//! one [`Call`], and gets one [`Reply`] or a stream of them.

mod agent;
mod board;
mod call;
pub mod history;
mod hook;
mod host;
mod request;
pub mod text;
mod turn;

pub use agent::{Agent, AlertReason, Event, LOCAL, State};
pub use board::*;
pub use call::{Call, Failure, FailureKind, Greeting, MAX_MESSAGE, PROTOCOL, RemoteStatus, Reply, Status};
pub use hook::{BackgroundTask, HookCall, HookDecision, HookEvent, HookName};
pub use host::*;
pub use request::{Answer, Pause, Question, QuestionOption, Request, RequestKind, Scope};
pub use turn::{Mark, Message, PromptStep, Response, ToolCall, TurnEvent};
