//! maalem supervises Claude Code agents. As a library it drives the interactive Claude Code in a hidden
//! terminal: start with [`Claude`].

mod api;
mod assets;
mod audit;
mod chat;
mod claude;
#[doc(hidden)]
pub mod cli;
mod client;
mod clock;
mod cockpit;
mod daemon;
mod files;
mod fleet;
mod history;
mod holder;
mod hook;
mod hosts;
mod os;
mod paths;
mod policy;
mod remote;
mod requests;
mod restore;
mod setup;
mod turns;
mod version;
mod wire;
mod zellij;

pub use api::{Builder, Claude, Decision, Turn};
pub use maalem_protocol::{
    Agent, Answer, Failure as Error, FailureKind as ErrorKind, Message, Question, QuestionOption, Request,
    RequestKind, Response, State, ToolCall, TurnEvent,
};
pub use maalem_transcript::Usage;

/// The result of anything that talks to an agent.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/headless.md")]
#[doc = include_str!("../../docs/screen.md")]
struct Manual;
