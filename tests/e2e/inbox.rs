//! Answering from the inbox, through the hook and by keys.

use std::time::Duration;

use maalem_e2e::model::{ask, bash};
use maalem_e2e::{Session, World, process};
use serde_json::{Value, json};

use crate::{Channel, PROCEED, Script, audit, pid_of, plan, spawn, world};

pub fn id(request: &Value) -> &str {
    request["id"].as_str().unwrap()
}

/// Sends a script that ends up waiting, and returns its request.
fn blocked(world: &World, agent: &str, call: maalem_e2e::Block) -> Value {
    let message = world.fails(3, &["send", agent, &world.play([vec![call]])]);
    let inbox = world.json(&["inbox"]);
    inbox
        .as_array()
        .unwrap()
        .iter()
        .find(|request| message.contains(id(request)))
        .unwrap_or_else(|| panic!("{message}"))
        .clone()
}

/// What the model was last told, once the agent has finished.
fn told(world: &World, agent: &str) -> String {
    world.maalem(&["wait", agent]);
    crate::last_result(world)
}

fn every_kind_of_request_is_answered(channel: Channel) {
    let world = channel.world();
    let agent = spawn(&world, "a");
    let request = blocked(&world, &agent, bash("touch approved"));
    assert_eq!(
        (&request["kind"], &request["tool"], &request["agent"]),
        (&json!("permission"), &json!("Bash"), &json!(agent))
    );
    world.maalem(&["approve", id(&request)]);
    assert!(world.fails(1, &["approve", id(&request)]).contains("no open request"));
    world.wait_for_file("approved");

    // The first yes was for that call alone.
    world.maalem(&["deny", id(&blocked(&world, &agent, bash("touch refused"))), "-m", "Use the other file"]);
    let result = told(&world, &agent);
    assert!(result.contains("Use the other file") && !world.project.join("refused").exists(), "{result}");

    let questions = ask(&[
        ("Colour?", false, &["Red", "Blue"]),
        ("Parts?", true, &["Auth", "Search", "Export"]),
        ("Name?", false, &["Ann", "Bob"]),
    ]);
    let request = blocked(&world, &agent, questions);
    assert!(world.fails(1, &["approve", id(&request)]).contains("maalem answer"));
    assert!(world.fails(1, &["answer", id(&request), "2"]).contains("3 question(s)"));
    world.maalem(&["answer", id(&request), "2", "auth,3", "Zoë the 2nd"]);
    let result = told(&world, &agent);
    assert!(["Blue", "Auth, Export", "Zoë the 2nd"].iter().all(|answer| result.contains(answer)), "{result}");

    world.maalem(&["spawn", "--name", "planner", "--permission-mode", "plan"]);
    world.maalem(&["deny", id(&plan(&world, "planner")), "-m", "Add tests first"]);
    assert!(told(&world, "planner").contains("Add tests first"));
    world.maalem(&["approve", id(&plan(&world, "planner"))]);
    assert!(told(&world, "planner").contains("approved"));
    // Approving a plan must not raise the mode.
    blocked(&world, "planner", bash("touch after"));
    assert!(
        audit(&world).iter().all(|row| row.contains(&format!(" user {channel} "))),
        "{:?}",
        audit(&world)
    );
}
by_every_channel!(every_kind_of_request_is_answered);

fn a_late_approval_is_refused(channel: Channel) {
    let world = channel.world();
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.play([vec![bash("touch first"), bash("touch second")]]));
    let first = world.request("the first", |request| request["input"]["command"] == "touch first");
    session.wait(PROCEED);
    std::thread::sleep(Duration::from_millis(300));
    session.send("1");
    let second = world.request("the second", |request| request["input"]["command"] == "touch second");
    assert!(world.fails(1, &["approve", id(&first)]).contains("no open request"));
    assert_eq!(world.json(&["inbox"])[0]["id"], second["id"]);
    assert!(!world.project.join("second").exists());
}

#[test]
fn a_late_approval_does_not_reach_the_next_dialog() {
    [Channel::Hook, Channel::Keys, Channel::OldKeys].into_iter().for_each(a_late_approval_is_refused);
}

#[test]
fn keys_reach_only_their_pane_when_input_is_synced_or_the_pane_is_scrolled() {
    for channel in [Channel::Keys, Channel::OldKeys] {
        let world = channel.world();
        world.settings(json!({"disableAllHooks": true, "tui": "default"}));
        let session = Session::open(&world);
        session.run("seq 100; claude");
        session.wait("❯\u{a0}");
        session.prompt(&world.play([vec![bash("touch wanted")]]));
        let request = world.request("the request", |_| true);
        Session::action(&world, &["scroll-to-top"]);
        Session::action(
            &world,
            &["new-pane", "--direction", "right", "--", "sh", "-c", "stty raw; cat > typed"],
        );
        world.wait_for_file("typed");
        Session::action(&world, &["toggle-active-sync-tab"]);
        world.maalem(&["approve", id(&request)]);
        world.wait_for_file("wanted");
        assert_eq!(std::fs::read_to_string(world.project.join("typed")).unwrap(), "");
    }
}

#[test]
fn a_request_outlives_its_hook_and_the_sidecar() {
    let world = world();
    let agent = spawn(&world, "a");
    let request = blocked(&world, &agent, bash("touch overnight"));
    // This is what Claude does to a hook that times out.
    world.processes("maalem hook").into_iter().for_each(|pid| process::signal(pid, process::Signal::TERM));
    world.maalem(&["approve", id(&request)]);
    world.maalem(&["wait", &agent]);

    let request = blocked(&world, &agent, bash("touch restarted"));
    process::kill(pid_of(&world.json(&["daemon", "status"])));
    world.request("the same request", |again| again["id"] == request["id"]);
    world.agent("its holder", |agent| agent["headless"] == true);
    world.maalem(&["approve", id(&request)]);
    world.wait_for_file("restarted");
    assert_eq!(audit(&world), ["allow user keys touch overnight", "allow user keys touch restarted"]);
}

#[test]
fn an_approval_reaches_as_far_as_it_is_told_to() {
    let world = world();
    world.config("# My rules\npresets = [] # none yet\n");
    let [a, b] = ["a", "b"].map(|name| spawn(&world, name));
    let approve = |agent: &str, command: &str, flags: &[&str]| {
        world.maalem(&[&["approve", id(&blocked(&world, agent, bash(command)))], flags].concat());
        world.maalem(&["wait", agent]);
    };
    let passes =
        |agent: &str, command: &str| world.maalem(&["send", agent, &world.play([vec![bash(command)]])]);

    approve(&a, "touch mine", &["--agent"]);
    passes(&a, "touch mine");
    approve(&b, "touch mine", &["--for", "30m"]);
    passes(&b, "touch mine");
    approve(&a, "touch brief", &["--for", "0s"]);
    approve(&a, "touch brief", &["--always"]);
    passes(&b, "touch brief");
    let config = std::fs::read_to_string(world.home.join(".config/maalem/config.toml")).unwrap();
    assert!(
        config.starts_with("# My rules\npresets = [] # none yet\n") && config.contains("Bash(touch brief)"),
        "{config}"
    );

    let request = blocked(&world, &a, bash("touch both"));
    blocked(&world, &b, bash("touch both"));
    assert_eq!(world.json(&["approve", id(&request), "--all"])["answered"].as_array().unwrap().len(), 2);
    assert_eq!(world.json(&["inbox"]), json!([]));
}

#[test]
fn a_command_cannot_hide_in_the_inbox_or_reach_the_terminal() {
    let world = world();
    blocked(&world, &spawn(&world, "a"), bash("touch 'a\u{202e}b'\ntouch second-line"));
    let shown = world.maalem(&["inbox"]);
    assert!(shown.contains("touch 'a\\u{202e}b'") && shown.contains("│ touch second-line"), "{shown}");
}
