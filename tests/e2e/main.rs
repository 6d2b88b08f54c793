//! maalem against the real Claude Code and the real Zellij. `make test` runs these.

/// Makes a test of a function for each [`Channel`], in a module of its name.
macro_rules! by_every_channel {
    ($test:ident) => {
        mod $test {
            #[test]
            fn by_hook() {
                super::$test(crate::Channel::Hook);
            }

            #[test]
            fn by_keys() {
                super::$test(crate::Channel::Keys);
            }

            #[test]
            fn by_keys_on_an_older_claude() {
                super::$test(crate::Channel::OldKeys);
            }
        }
    };
}

mod api;
mod badges;
mod chat;
mod cockpit;
mod crowds;
mod faults;
mod fleet;
mod headless;
mod history;
mod inbox;
mod launch;
mod manual;
mod node;
mod remote;
mod rules;
mod setup;

use std::sync::atomic::{AtomicUsize, Ordering};

use maalem_e2e::everyday::Sources;
use maalem_e2e::model::call;
use maalem_e2e::{Block, World};
use serde_json::{Value, json};

const TOUCH: &str = "[[rule]]\nallow = ['Bash(touch *)']\n";
const PROCEED: &str = "Do you want to proceed";

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_maalem"))
}

/// How answers reach Claude.
#[derive(Clone, Copy)]
enum Channel {
    Hook,
    Keys,
    OldKeys,
}

impl Channel {
    fn world(self) -> World {
        let world = world();
        match self {
            Self::Hook => return world,
            Self::Keys => {}
            Self::OldKeys => world.install_claude("2.1.200"),
        }
        Sources::NoHooks.arrange(&world);
        world
    }
}

impl std::fmt::Display for Channel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if matches!(self, Self::Hook) { "hook" } else { "keys" })
    }
}

trait Script {
    /// Registers a script under a fresh name, and returns its prompt.
    fn play(&self, steps: impl IntoIterator<Item = Vec<Block>>) -> String;
}

impl Script for World {
    fn play(&self, steps: impl IntoIterator<Item = Vec<Block>>) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        self.model.script(&format!("s{}", NEXT.fetch_add(1, Ordering::Relaxed)), steps)
    }
}

fn pid_of(value: &Value) -> u32 {
    value["pid"].as_u64().unwrap() as u32
}

#[track_caller]
fn state(world: &World, state: &str) -> Value {
    world.agent(state, |agent| agent["state"] == state)
}

#[track_caller]
fn spawn(world: &World, name: &str) -> String {
    world.maalem(&["spawn", "--name", name]).trim().into()
}

/// The folder of maalem's hooks, for a Claude that a test starts by itself.
fn hooks(world: &World) -> String {
    // Starting any agent installs them.
    world.output(&["run", "hello", "--", "--version"], "");
    world.home.join(".local/share/maalem/hooks").display().to_string()
}

/// What the model was last told.
fn last_result(world: &World) -> String {
    world.model.last_request()["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|message| message["role"] == "user")
        .unwrap()
        .to_string()
}

/// The audit as `verdict by channel command`.
fn audit(world: &World) -> Vec<String> {
    let line = |row: &Value| {
        [&row["verdict"], &row["by"], &row["channel"], &row["input"]["command"]]
            .map(|field| field.as_str().unwrap_or_default())
            .join(" ")
    };
    world.json(&["audit"]).as_array().unwrap().iter().map(line).collect()
}

/// A script in which an agent in plan mode presents a plan. Claude tells the model where the plan must be written.
fn plan_script(world: &World, agent: &str) -> String {
    world.maalem(&["send", agent, "Make a plan"]);
    world.play([
        vec![call("Write", json!({"file_path": plan_file(world), "content": "1. Fix it"}))],
        vec![call("ExitPlanMode", json!({}))],
    ])
}

fn plan_file(world: &World) -> String {
    let request = world.model.last_request()["messages"].to_string();
    let start =
        request.find(&format!("{}/.claude/plans/", world.home.display())).expect("the path of the plan");
    request[start..].split_inclusive(".md").next().unwrap().into()
}

/// Has an agent in plan mode present a plan, and returns the request.
fn plan(world: &World, agent: &str) -> Value {
    world.fails(3, &["send", agent, &plan_script(world, agent)]);
    world.request("the plan", |request| request["kind"] == "plan")
}
