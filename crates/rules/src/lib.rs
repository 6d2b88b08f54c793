//! Judges a tool call against the rules: a request in, a verdict with its reason out.
//!
//! [`Policy::compile`] turns a config file into a policy, and [`judge`] gives a [`Call`] its [`Decision`]. On the way,
//! `shell` lists what a command line may do, `programs` says which of that the presets can vouch for, and `pattern`
//! matches the user's own rules. The crate looks at files, and asks git about them, but changes nothing.

#![warn(missing_docs)]

mod call;
mod claude;
mod config;
mod decision;
mod glob;
mod grant;
mod judge;
mod pattern;
mod policy;
mod programs;
mod project;
mod restrictions;
mod sensitive;
mod shell;
mod site;
mod suggest;

pub use call::{Call, CallError, parse_call};
pub use claude::ClaudeSetup;
pub use config::{ConfigError, Env, RuleSpec, Source, parse_toml};
pub use decision::{Decision, Part, Verdict};
pub use grant::{AppendError, append_rule, narrowest};
pub use judge::{judge, trusts_folder};
pub use policy::Policy;
pub use project::project_of;
pub use restrictions::Restrictions;
pub use suggest::{PastCall, Suggestion, suggest};
