//! `new`, worktrees, `restore`, limits, budgets and stalls.

use std::collections::BTreeMap;

use maalem_e2e::model::{bash, text};
use maalem_e2e::{Block, Gate, Session, World, process, until};
use serde_json::{Value, json};

use crate::inbox::id;
use crate::{Script, spawn, state, world};

fn shell(world: &World, script: &str) -> String {
    let output = world.command(&["sh", "-ec", script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

const INIT: &str =
    "git init -q; git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m start";

#[test]
fn new_opens_a_named_pane_or_tab_and_sends_its_prompt() {
    let world = world();
    assert!(world.fails(1, &["new"]).contains("run `maalem` first"));
    let session = Session::open(&world);
    session.run("maalem new left --prompt 'first job'");
    session.wait("Echo: first job");
    let tabbed = world.json(&["new", "tabbed", "--tab", "--prompt", "second job"]);
    session.wait("Echo: second job");
    assert!(tabbed["name"] == "tabbed" && session.bar().contains("tabbed"));
    assert!(world.fails(1, &["new", "left"]).contains("running already"));
    assert!(world.fails(1, &["new", "--worktree"]).contains("needs a git repository"));
    assert_eq!(world.model.prompts(), ["first job", "second job"]);
}

#[test]
fn a_repositorys_rules_cover_its_worktrees_and_their_work_is_never_removed() {
    let world = world();
    shell(&world, INIT);
    world.config(&format!("[[rule]]\nallow = ['Bash(touch *)']\nin = {}\n", json!(world.project)));
    let _session = Session::open(&world);
    world.maalem(&["spawn", "--name", "hidden", "--worktree"]);
    world.maalem(&["new", "shown", "--worktree"]);
    for name in ["hidden", "shown"] {
        world.maalem(&["send", name, &world.play([vec![bash("touch uncommitted")]])]);
        world.maalem(&["kill", name]);
        assert!(world.project.join(format!(".claude/worktrees/{name}/uncommitted")).exists());
    }
    assert_eq!(shell(&world, "git worktree list").lines().count(), 3);
    assert!(!world.project.join("uncommitted").exists());
}

fn by_name(world: &World) -> BTreeMap<String, Value> {
    let agents = world.json(&["ls"]);
    let live = agents.as_array().unwrap().iter().filter(|agent| agent["state"] != "exited");
    let kept = |agent: &Value| {
        json!([agent["session_id"], agent["cwd"], agent["headless"], agent["zellij_session"]])
    };
    live.map(|agent| (agent["name"].as_str().unwrap().into(), kept(agent))).collect()
}

#[test]
fn restore_brings_each_agent_back_once_on_its_own_conversation() {
    let mut world = world();
    shell(&world, INIT);
    world.env.insert("SOME_TOKEN".into(), "hunter2-secret".into());
    let session = Session::open(&world);
    session.claude("--name one --model haiku 'prompt of one'");
    world.maalem(&["new", "two", "--tab", "--prompt", "prompt of two"]);
    world.maalem(&["new", "quit", "--tab"]);
    session.prompt("/exit");
    world.maalem(&[
        "spawn",
        "--name",
        "three",
        "--permission-mode",
        "acceptEdits",
        "--",
        "--settings",
        r#"{"env": {"A": "hunter2-secret"}}"#,
    ]);
    world.maalem(&["spawn", "--name", "tree", "--worktree"]);
    ["three", "tree"]
        .into_iter()
        .for_each(|name| drop(world.maalem(&["send", name, &format!("prompt of {name}")])));
    spawn(&world, "fresh");
    world.maalem(&["kill", &spawn(&world, "killed")]);
    let records = world.home.join(".local/state/maalem/agents");
    until("only the living to be on record", || (records.read_dir().unwrap().count() == 5).then_some(()));
    assert_eq!(world.json(&["restore", "--dry-run"]), json!([]));
    let before = by_name(&world);

    let everything = world.processes("");
    everything.iter().for_each(|pid| process::signal(*pid, process::Signal::STOP));
    everything.iter().copied().for_each(process::kill);
    drop(session);
    // A dying process loses its environment, by which the world knows it, before it is gone.
    until("everything to die", || {
        (!everything.iter().any(|pid| process::is_alive(*pid)) && world.processes("").is_empty())
            .then_some(())
    });
    assert!(
        !world
            .command(&["grep", "-r", "hunter2-secret", records.parent().unwrap().to_str().unwrap()])
            .status()
            .unwrap()
            .success()
    );

    let output = world.output(&["restore"], "");
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("three was started with --settings"),
        "{output:?}"
    );
    assert_eq!(world.json(&["restore"]), json!([]));
    let _session = Session::open(&world);
    until("the same agents", || (by_name(&world) == before).then_some(()));
    assert_eq!(world.model.prompts().len(), 4);
    for name in ["one", "two", "three", "tree"] {
        world.maalem(&["send", name, "again"]);
        let request = world.model.last_request();
        assert_eq!(request["messages"].to_string().matches(&format!("Echo: prompt of {name}")).count(), 1);
        assert_eq!(request["model"].as_str().unwrap().contains("haiku"), name == "one");
    }
    assert_eq!(world.agent("three", |agent| agent["name"] == "three")["permission_mode"], "acceptEdits");
}

#[test]
fn a_usage_limit_shows_its_reset_time_and_alerts_once() {
    let mut world = world();
    // Only a subscription has usage limits.
    let key = world.env.remove("ANTHROPIC_API_KEY").unwrap();
    world.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), key);
    // With a token, Claude also asks Anthropic's own hosts about the account.
    world.env.insert("HTTPS_PROXY".into(), world.model.url.clone());
    world.env.insert("NO_PROXY".into(), "127.0.0.1".into());
    let agent = spawn(&world, "a");
    let mut events = world.lines(&["events"]);
    events.wait("the agent", |_| true);
    let resets = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7200;
    world.output(&["send", &agent, &world.play([vec![Block::UsageLimit(resets)]])], "");
    let alert = events.wait("the alert", |event| event["type"] == "alert");
    assert!(alert["reason"] == "limit" && alert["message"].as_str().unwrap().contains("resets"), "{alert}");
    world.agent("the limit", |agent| agent["limit"].as_str().is_some_and(|limit| limit.contains("resets")));
    world.maalem(&["kill", &agent]);
    events.wait("the end", |event| event["state"] == "exited");
    assert_eq!(
        (events.seen.iter().filter(|event| event["type"] == "alert").count(), world.model.prompts().len()),
        (1, 1)
    );
}

#[test]
fn an_agent_over_a_budget_alerts_and_asks_at_its_next_tool_call() {
    for key in ["agent_usd", "day_usd"] {
        let world = world();
        world.settings(json!({"permissions": {"allow": ["Bash"]}}));
        let agent = spawn(&world, "a");
        (0..5).for_each(|_| drop(world.maalem(&["send", &agent, "spend a little"])));
        let cost = world.agent("a cost", |agent| agent["cost_usd"].as_f64() > Some(0.0))["cost_usd"]
            .as_f64()
            .unwrap();
        let mut events = world.lines(&["events"]);
        events.wait("the agent", |_| true);
        world.config(&format!("[[rule]]\nallow = ['Bash']\n[budget]\n{key} = {}\n", cost * 0.95));
        assert_eq!(events.wait("the alert", |event| event["type"] == "alert")["reason"], "budget");
        world.fails(
            3,
            &["send", &agent, &world.play([vec![bash("touch first")], vec![bash("touch second")]])],
        );
        let request = world.request("the request", |_| true);
        assert!(request["why"].as_str().unwrap().contains("budget"), "{request}");
        world.maalem(&["approve", id(&request)]);
        world.wait_for_file("second");
    }
}

/// A world whose `claude` is a script that waits for the real one, as those of version managers do.
fn shimmed() -> World {
    let world = world();
    let claude = world.root().join("bin/claude").read_link().unwrap();
    world.write("shim", &format!("#!/bin/sh\n'{}' \"$@\"\nexit $?\n", claude.display()));
    shell(&world, "rm ../bin/claude; install ../home/shim ../bin/claude");
    world
}

#[test]
fn an_agent_behind_a_shim_is_one_agent_in_its_pane() {
    let world = shimmed();
    let session = Session::open(&world);
    // The shim is found first, as it is whenever Claude asks for trust.
    world.trust(&[]);
    session.run("claude --name a");
    let trust = world.request("the trust dialog", |_| true);
    world.maalem(&["approve", id(&trust)]);
    world.agent("its prompt", |agent| agent["name"] == "a" && agent["state"] == "idle");
    assert_eq!(world.maalem(&["send", "a", "hello"]).trim(), "Echo: hello");
    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 1);
}

#[test]
fn an_agent_behind_a_shim_stays_one_across_a_restart_and_keeps_to_its_budget() {
    let world = shimmed();
    world.settings(json!({"permissions": {"allow": ["Bash"]}}));
    let agent = spawn(&world, "a");
    world.maalem(&["send", &agent, "before"]);
    world.maalem(&["daemon", "stop"]);
    world.agent("the holder", |agent| agent["headless"] == true);
    assert_eq!(world.maalem(&["send", &agent, "after"]).trim(), "Echo: after");
    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 1);

    let mut events = world.lines(&["events"]);
    events.wait("the agent", |_| true);
    world.config("[budget]\nagent_usd = 0.000001\n");
    events.wait("the alert", |event| event["reason"] == "budget");
    world.fails(3, &["send", &agent, &world.play([vec![bash("touch spent")]])]);
}

#[test]
fn an_agent_without_progress_is_stalled_until_it_moves() {
    let world = world();
    world.config("stall_after = '1s'\n[alerts]\ncommand = 'cat >> ~/alerts'\n");
    let (agent, gate) = (spawn(&world, "a"), Gate::default());
    let mut events = world.lines(&["events"]);
    events.wait("the agent", |_| true);
    let _send = world.lines(&["send", &agent, &world.play([vec![gate.wait(), text("Back.")]])]);
    assert_eq!(events.wait("the alert", |event| event["type"] == "alert")["reason"], "stalled");
    events.wait("the mark", |event| event["stalled"] == true);
    until("the user's command", || {
        std::fs::read_to_string(world.home.join("alerts"))
            .ok()
            .filter(|alerts| alerts.contains("\"stalled\""))
    });
    gate.open();
    assert_eq!(state(&world, "idle")["stalled"], false);
}
