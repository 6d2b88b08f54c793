//! The state in `ls` and the bar.

use std::time::Duration;

use maalem_e2e::everyday::{self, Sources, bar_shows};
use maalem_e2e::model::{bash, call, subagent, text};
use maalem_e2e::process::{self, Signal};
use maalem_e2e::{Block, Gate, Session, until};
use serde_json::json;

use crate::{PROCEED, pid_of, state, world};

fn everyday(sources: Sources) {
    let lags = everyday::run(&world(), sources);
    println!("{lags:#?}");
    assert_eq!(lags.len(), 14);
}

#[test]
fn everyday_events_show_right() {
    everyday(Sources::All);
}

#[test]
fn everyday_events_show_right_without_hooks() {
    everyday(Sources::NoHooks);
}

#[test]
fn everyday_events_show_right_without_the_status_file() {
    everyday(Sources::NoStatusFile);
}

#[test]
fn esc_during_a_tool_is_idle_and_not_finished() {
    let world = world();
    world.settings(json!({"permissions": {"allow": ["Bash"]}}));
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.model.script("slow", [vec![bash("touch began; tail -f began")]]));
    world.wait_for_file("began");
    assert_eq!(state(&world, "tool_running")["tool"], "Bash");
    session.answer("esc to interrupt", "\x1b");
    assert_eq!(state(&world, "idle")["finished"], false);
}

#[test]
fn a_retry_shows_as_such_and_calls_nobody() {
    let mut world = world();
    world.env.insert("CLAUDE_CODE_MAX_RETRIES".into(), "4".into());
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.model.script("limited", [vec![Block::Status(500)]]));
    let retrying = world.agent("a retry", |agent| agent["retrying"] == true);
    assert_eq!((&retrying["state"], &retrying["needs_user"]), (&json!("error"), &json!(false)));
    session.wait_for_bar("the retry", |bar| bar.contains('↻'));
    let failed = world.agent("giving up", |agent| agent["state"] == "error" && agent["retrying"] == false);
    assert!(failed["error"].as_str().unwrap().contains("500"), "{failed}");
    assert!(!session.take_output().contains('⚠'));
}

#[test]
fn background_work_is_counted_and_a_subagents_dialog_shows() {
    for sources in [Sources::All, Sources::NoHooks, Sources::NoStatusFile] {
        let world = world();
        sources.arrange(&world);
        let gate = Gate::default();
        world.model.script("inner", [vec![gate.wait(), bash("touch inner")]]);
        let session = Session::open(&world);
        session.claude("");
        session.prompt(&world.model.script("outer", [vec![subagent("inner")]]));
        let waiting =
            world.agent("a subagent at work", |agent| agent["state"] == "idle" && agent["background"] == 1);
        assert_eq!(waiting["finished"], false, "{sources:?}");
        gate.open();
        assert_eq!(
            world.request("its request", |request| request["input"]["command"] == "touch inner")["from_subagent"],
            true
        );
        session.wait_for_bar("its dialog", |bar| bar_shows(bar, "confirming"));
        session.answer(PROCEED, "1");
        world.agent("the end of it all", |agent| agent["finished"] == true && agent["background"] == 0);

        session.prompt(&world.model.script(
            "server",
            [vec![call("Bash", json!({"command": "sleep 600", "run_in_background": true}))]],
        ));
        world.agent("a server left running", |agent| agent["finished"] == true && agent["background"] == 1);
    }
}

#[test]
fn a_dialog_stays_up_while_a_subagents_hooks_arrive() {
    let world = world();
    world.settings(json!({"permissions": {"allow": ["Bash(touch inner*)"]}}));
    let gate = Gate::default();
    world.model.script(
        "inner",
        [vec![gate.wait(), bash("touch inner1")], vec![bash("touch inner2")], vec![Gate::default().wait()]],
    );
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.model.script("outer", [vec![subagent("inner")], vec![bash("touch outer")]]));
    let mut events = world.lines(&["events"]);
    events.wait("the dialog", |event| event["needs_user"] == true);
    gate.open();
    world.wait_for_file("inner2");
    assert_eq!(world.json(&["ls"])[0]["state"], "confirming");
    assert_eq!(world.json(&["inbox"])[0]["input"]["command"], "touch outer");
    events.seen.clear();
    session.answer(PROCEED, "1");
    let next =
        events.wait("the next state", |event| event["type"] == "agent" && event["state"] != "confirming");
    assert!(events.seen.iter().any(|event| event["type"] == "request_closed"), "{next}");
}

#[test]
fn each_pane_keeps_its_own_agent() {
    let world = world();
    world.settings(json!({"permissions": {"allow": ["Bash"]}}));
    let gate = Gate::default();
    world.model.script("nested", [vec![bash("touch nested")], vec![gate.wait(), text("Nested done.")]]);
    let session = Session::open(&world);
    session.claude("");
    let first = state(&world, "idle");
    session.new_tab("second");
    session.claude("");
    let second = world.agent("the second agent", |agent| {
        agent["state"] == "idle" && agent["id"] != first["id"] && !agent["pane"].is_null()
    });
    assert_ne!(first["pane"], second["pane"]);

    session.prompt(&world.model.script("outer", [vec![bash("claude -p run:nested")]]));
    world.wait_for_file("nested");
    let listed = world.json(&["ls"]);
    let summary: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|agent| (&agent["id"], &agent["session_id"], agent["state"].as_str().unwrap()))
        .collect();
    assert_eq!(
        summary,
        [
            (&second["id"], &second["session_id"], "tool_running"),
            (&first["id"], &first["session_id"], "idle")
        ]
    );
    gate.open();
    world.agent("the turn's end", |agent| agent["id"] == second["id"] && agent["finished"] == true);

    session.prompt("/clear");
    let cleared = world.agent("a new session", |agent| {
        agent["id"] == second["id"] && agent["session_id"] != second["session_id"] && agent["state"] == "idle"
    });
    assert_eq!(cleared["pane"], second["pane"]);
    assert_eq!(
        world.json(&["send", second["id"].as_str().unwrap(), "who are you"])["session_id"],
        cleared["session_id"]
    );
}

#[test]
fn a_dialog_left_by_a_dead_claude_is_never_typed_into() {
    let world = world();
    Sources::NoHooks.arrange(&world);
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.model.script("risky", [vec![bash("touch risky")]]));
    let request = world.request("the request", |_| true);
    let agent = state(&world, "confirming");
    process::kill(pid_of(&agent));
    state(&world, "exited");
    assert!(world.fails(1, &["approve", request["id"].as_str().unwrap()]).contains("no open request"));
    assert!(world.fails(1, &["send", agent["id"].as_str().unwrap(), "touch typed"]).contains("exited"));
    session.wait_for_bar("no badge", |bar| bar_shows(bar, "exited"));
    assert!(!session.text().contains("typed"));
}

#[test]
fn a_claude_that_was_running_before_anything_is_found() {
    let world = world();
    let claude = world.term(&["claude"]);
    claude.wait("❯\u{a0}");
    claude.prompt(&world.model.script("risky", [vec![bash("touch risky")]]));
    claude.wait(PROCEED);
    assert_eq!(world.processes(process::SIDECAR), [0; 0]);
    let agent = world.agent("the agent", |agent| agent["needs_user"] == true);
    assert_eq!(
        (pid_of(&agent), &agent["pane"], &agent["cwd"]),
        (claude.pid(), &json!(null), &json!(world.project))
    );
    assert_eq!(world.request("its request", |_| true)["input"]["command"], "touch risky");
}

#[test]
fn a_bare_claude_is_followed() {
    let world = world();
    let session = Session::open(&world);
    session.claude("--bare");
    state(&world, "idle");
    session.prompt(&world.model.script("risky", [vec![bash("touch risky")]]));
    session.wait_for_bar("the dialog", |bar| bar_shows(bar, "confirming"));
}

#[test]
fn a_claude_behind_a_relay_is_known_by_its_screen_and_no_rule_answers_it() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash(touch *)']\n");
    // Like ssh, `script` passes the keys on to a terminal of its own; the far side has its own Claude folder.
    let far = world.root().join("far");
    world.write(far.join(".claude.json"), &std::fs::read_to_string(world.home.join(".claude.json")).unwrap());
    let session = Session::open(&world);
    session.run(&format!("env -u CLAUDE_CODE_PLUGIN_DIRS HOME={} script -qc 'claude --permission-mode default; bash' /dev/null", far.display()));
    session.wait("❯\u{a0}");
    let agent = state(&world, "idle");
    assert_eq!((&agent["pid"], &agent["pane"]), (&json!(null), &json!(0)));
    session.prompt(&world.model.script("risky", [vec![bash("touch risky")]]));
    let request = world.request("the request", |_| true);
    assert!(request["why"].as_str().unwrap().contains("elsewhere"), "{request}");
    session.wait_for_bar("the dialog", |bar| bar_shows(bar, "confirming"));
    world.maalem(&["approve", request["id"].as_str().unwrap()]);
    world.wait_for_file("risky");
    state(&world, "idle");
    session.prompt("/exit");
    state(&world, "exited");
}

#[test]
fn a_menu_that_the_user_opened_calls_nobody() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash']\n");
    let session = Session::open(&world);
    session.claude("");
    session.take_output();
    session.prompt("/model");
    assert_eq!(state(&world, "confirming")["needs_user"], false);
    session.wait_for_bar("the menu", |bar| bar.contains('≡'));
    assert!(
        world.fails(1, &["send", world.json(&["ls"])[0]["id"].as_str().unwrap(), "hello"]).contains("menu")
    );
    assert_eq!(world.json(&["inbox"]), json!([]));
    assert!(!session.take_output().contains('⚠'));
}

#[test]
fn with_the_sidecar_down_the_bar_says_so_and_goes_by_screens() {
    let world = world();
    let session = Session::open(&world);
    session.claude("");
    session.wait_for_bar("the agent", |bar| bar_shows(bar, "idle"));
    let sidecar = pid_of(&world.json(&["daemon", "status"]));
    process::signal(sidecar, Signal::STOP);
    session.wait_for_bar("the notice", |bar| bar.contains("sidecar down"));
    session.prompt(&world.model.script("risky", [vec![bash("touch risky")]]));
    session.wait(PROCEED);
    session
        .wait_for_bar("a badge from the screen", |bar| bar.contains("sidecar down") && bar.contains("⚠ 1"));

    process::kill(sidecar);
    session.wait_for_bar("a new sidecar", |bar| bar_shows(bar, "confirming"));
    assert_ne!(pid_of(&world.json(&["daemon", "status"])), sidecar);
}

#[test]
fn a_watcher_that_loses_the_lease_to_another_clients_goes_quiet() {
    let world = world();
    let first = Session::open(&world);
    first.claude("");
    let holding = world.processes(process::BRIDGE)[0];
    let second = Session::open(&world);
    let bridges = || {
        let bridges = world.processes(process::BRIDGE);
        (bridges.len() == 2 && !bridges.contains(&holding)).then_some(())
    };
    until("the second bridge", || (world.processes(process::BRIDGE).len() == 2).then_some(()));
    process::kill(holding);
    until("the first to be replaced", bridges);
    // The loser would speak at each beat.
    let says_down = |screen: &str| screen.contains("sidecar down");
    until("a steady bar", || first.wait_within(Duration::from_secs(5), says_down).is_none().then_some(()));
    second.wait_for_bar("the agent", |bar| bar_shows(bar, "idle"));
}

#[test]
fn a_pattern_in_the_config_reaches_the_plugin() {
    let world = world();
    // What a later Claude might draw, seen through a relay.
    let screen =
        include_str!("../screens/2.1.358/streaming-text.txt").replace("esc to interrupt", "esc to halt");
    world.write("screen.txt", screen.trim_end());
    let session = Session::open(&world);
    session.run("clear; cat ~/screen.txt; sh -c 'stty raw; exec sleep 600'");
    assert_ne!(world.agent("the agent", |agent| agent["state"] != "starting")["state"], "thinking");
    world.config("[[pattern]]\nname = 'halt'\nmeans = 'interrupt_hint'\ntext = 'esc to halt'\n");
    let agent = state(&world, "thinking");

    let captured = world.json(&["capture", agent["id"].as_str().unwrap(), "--out", "fixtures"]);
    assert_eq!(captured["reading"]["state"], "thinking");
    assert_eq!(world.json(&["parse", captured["file"].as_str().unwrap()])["state"], "thinking");
}

#[test]
fn an_agent_whose_screen_keeps_disagreeing_is_marked_and_gets_no_keys() {
    let world = world();
    // A Claude whose status file says that it works, while its screen shows an idle prompt.
    let session = Session::open(&world);
    session.claude("--name a");
    let file = format!(".claude/sessions/{}.json", pid_of(&state(&world, "idle")));
    // A Claude that has just started may write the file once more.
    until("the mark", || {
        let mut status: serde_json::Value =
            serde_json::from_slice(&std::fs::read(world.home.join(&file)).ok()?).ok()?;
        if status["status"] == "idle" {
            (status["status"], status["statusUpdatedAt"]) = ("busy".into(), json!(null));
            world.write(&file, &status.to_string());
        }
        (world.json(&["ls"])[0]["disagrees"] == true).then_some(())
    });
    assert!(world.fails(1, &["interrupt", "a"]).contains("disagrees"));
}
