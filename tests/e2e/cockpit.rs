//! The bar, the dashboard, the keys and the alerts, driven as a user would.

use std::time::Duration;

use maalem_e2e::model::{ask, bash, call, text};
use maalem_e2e::{Block, Gate, Session, Term, World, process, until};
use serde_json::{Value, json};

use crate::{PROCEED, Script, audit, spawn, state, world};

const NEXT: &str = "\x1bg";

/// A session whose keys are bound.
fn cockpit(world: &World) -> Session<'_> {
    let session = Session::open(world);
    session.wait_for_bar("the key", |bar| bar.contains("agents"));
    session
}

/// Has a headless agent run into a dialog.
fn block(world: &World, agent: &str, step: Block) {
    world.fails(3, &["send", agent, &world.play([vec![step]])]);
}

/// Reads the preview as a person would, since the dashboard refuses a key that comes too soon after a change.
#[track_caller]
pub fn read(term: &Term, text: &str) {
    term.wait(text);
    std::thread::sleep(Duration::from_millis(600));
}

fn gone(term: &Term, text: &str) {
    term.wait_until(&format!("the end of {text}"), |screen| !screen.contains(text));
}

/// Asks the only session, whatever it is called.
fn query(world: &World, arguments: &[&str]) -> String {
    String::from_utf8(world.command(&["zellij", "action"]).args(arguments).output().unwrap().stdout).unwrap()
}

#[track_caller]
fn pane_is_called(world: &World, name: &str) {
    until(name, || {
        let panes: Value = serde_json::from_str(&query(world, &["list-panes", "--json"])).ok()?;
        // In an older Claude's title a spinner stands for the star.
        let title = |pane: &Value| {
            pane["title"].as_str().unwrap_or_default().replace(|c| matches!(c, '⠁'..='⣿'), "✳")
        };
        let is_it = |pane: &Value| pane["id"] == 0 && pane["is_plugin"] == false && title(pane) == name;
        panes.as_array()?.iter().any(is_it).then_some(())
    });
}

#[test]
fn requests_are_read_and_answered_in_the_dashboard() {
    let world = world();
    let session = cockpit(&world);
    let [one, two] = ["one", "two"].map(|name| spawn(&world, name));
    block(&world, &one, bash("touch first # \u{202e}hidden"));
    session.wait_for_bar("the oldest request", |bar| {
        bar.contains("one: touch first # hidden") && bar.contains("⚠ 1")
    });
    session.dashboard();
    read(&session, "│ touch first # \\u{202e}hidden");
    session.send("\x1b[200~dpasted\r\x1b[201~");
    session.send("y");
    world.wait_for_file("first");
    assert!(audit(&world)[0].starts_with("allow user hook touch first"));

    block(
        &world,
        &one,
        call("Write", json!({"file_path": world.project.join("new"), "content": "a\x1b]0;owned\x07"})),
    );
    read(&session, "│ + a\\u{1b}]0;owned\\u{7}");
    assert!(!session.title().contains("owned"));
    session.send("dnot that file\r");
    until("the message", || world.model.last_request().to_string().contains("not that file").then_some(()));

    block(
        &world,
        &one,
        ask(&[("Which colour?", false, &["Red", "Blue"]), ("Which sizes?", true, &["S", "M", "L"])]),
    );
    read(&session, "2. Blue");
    session.click("2. Blue");
    session.wait("1. [ ] S");
    session.send("13\r");
    until("the answers", || {
        let request = world.model.last_request().to_string();
        (request.contains(r#"=\"Blue\""#) && request.contains(r#"=\"S, L\""#)).then_some(())
    });

    [&one, &two].into_iter().for_each(|agent| block(&world, agent, bash("touch both")));
    read(&session, "all 2 identical");
    session.click("all 2 identical");
    session.wait("Approved one, two");

    block(&world, &one, bash("touch a_while"));
    read(&session, "│ touch a_while");
    session.send("t\r");
    session.wait("now allowed: Bash(touch a_while)");
    world.maalem(&["send", &two, &world.play([vec![bash("touch a_while")]])]);

    block(&world, &one, bash("touch ever"));
    read(&session, "│ touch ever");
    session.send("A");
    session.wait("now allowed: Bash(touch ever)");
    let config = std::fs::read_to_string(world.home.join(".config/maalem/config.toml")).unwrap();
    assert!(config.contains("touch ever") && !config.contains("a_while"), "{config}");
}

#[test]
fn agents_are_prompted_stopped_attached_and_started_from_the_dashboard() {
    let world = world();
    let session = cockpit(&world);
    session.dashboard();
    session.wait("No agents yet");
    spawn(&world, "worker");
    session.wait("── worker");
    session.send(&format!("p{}\r", world.play([vec![text("Hm.\n"), Gate::default().wait()]])));
    session.wait("1 working");
    session.wait("Prompt sent");
    session.send("i");
    session.wait("1 idle");

    session.send("P");
    session.wait_for_bar("the pause", |bar| bar.contains("rules paused"));
    session.wait("resume rules");
    session.send("P");
    gone(&session, "rules paused");
    session.send("?");
    session.wait("approve always, by a new rule");
    session.send("q/zebra");
    session.wait("No agent matches");
    session.send("\x15work\r");
    session.wait("── worker");

    session.send("\r");
    session.wait_for_bar("its tab", |bar| bar.contains(" worker "));
    session.wait_until("its screen", |screen| screen.contains("Claude Code v") && !screen.contains("? help"));
    session.dashboard();
    session.send("n\x15/nowhere\r");
    session.wait("/nowhere is not a folder");
    session.send("n\r");
    let started = world.agent("the new agent", |agent| !agent["pane"].is_null() && agent["state"] == "idle");
    assert_eq!(started["cwd"], json!(world.project));
    session.wait_for_bar("its tab", |bar| bar.contains("proj ○"));
}

#[test]
fn one_key_visits_those_that_need_the_user_and_can_be_changed() {
    let world = world();
    let (session, gate) = (cockpit(&world), Gate::default());
    Session::action(&world, &["rename-tab", "first"]);
    session.claude("");
    session.prompt(&world.play([vec![gate.wait(), text("First is finished.")]]));
    state(&world, "thinking");
    session.new_tab("second");
    session.claude("");
    session.prompt(&world.play([vec![gate.wait(), bash("touch second")]]));
    session.wait("esc to interrupt");
    session.new_tab("third");
    gate.open();
    session.wait_for_bar("both marks", |bar| bar.contains("first ✓") && bar.contains("second ⚠"));

    session.send(NEXT);
    session.wait(PROCEED);
    session.send(NEXT);
    session.wait("First is finished.");
    session.wait_for_bar("the mark to go", |bar| bar.contains("first ○") && !bar.contains('✓'));

    // A client that attaches later has the keys too, and moves alone.
    let other = cockpit(&world);
    other.wait("First is finished.");
    until("the other client's jump", || {
        other.send(NEXT);
        other.wait_within(Duration::from_secs(1), |screen| screen.contains(PROCEED))
    });
    assert!(session.text().contains("First is finished."));
    other.detach();

    world.config("[ui]\nascii = true\nkeys.dashboard = 'Alt x'\n");
    session.wait_for_bar("ASCII", |bar| bar.is_ascii() && bar.contains("second !") && bar.contains("Alt x"));
    session.send("\x1bx");
    session.wait("| touch second");
    session.send("\x1bx");
    gone(&session, "? help");
    session.click("third");
    session.wait_for_bar("the clicked tab", |bar| bar.contains("[third]"));
    session.click("touch second");
    session.wait(PROCEED);
    world.config("[ui]\nkeys.next = 'Meta g'\n");
    session.wait_for_bar("the bad key", |bar| bar.contains("config.toml:2: `Meta g` is not a key"));
}

#[test]
fn the_default_keys_take_none_from_claude() {
    let mut world = world();
    world.env.insert("EDITOR".into(), "true".into());
    let claude = world.term(&["claude"]);
    claude.wait("❯\u{a0}");
    claude.prompt("/keybindings");
    let path = world.home.join(".claude/keybindings.json");
    let bound =
        until("Claude's bindings", || serde_json::from_slice::<Value>(&std::fs::read(&path).ok()?).ok());
    let bound = bound.to_string().replace("meta+", "alt+");
    assert!(bound.contains("\"alt+"), "{bound}");
    let ours = maalem_protocol::Ui::default().keys;
    for key in [ours.dashboard, ours.next].map(|key| key.0.to_lowercase().replace(' ', "+")) {
        assert!(!bound.contains(&format!("\"{key}\"")), "Claude binds {key}");
    }
}

#[test]
fn an_agent_of_another_session_is_listed_and_one_key_away() {
    let world = world();
    let far = cockpit(&world);
    far.claude("--name tiles");
    far.prompt(&world.play([vec![bash("touch far")]]));
    far.wait(PROCEED);
    far.new_tab("second");
    far.detach();
    let near = world.sized_term(&["maalem", "--session", "near"], 120, 40);
    near.wait("Alt g go");
    near.send("\x1ba");
    near.wait("session test");
    near.send(NEXT);
    near.wait(PROCEED);
}

#[test]
fn the_users_names_stay_and_no_badge_is_left_behind() {
    let world = world();
    world.config("[ui]\ntab_badges = true\n");
    let session = cockpit(&world);
    let action = |arguments: &[&str]| Session::action(&world, arguments);
    let tabs_are =
        |names: &str| until(names, || (query(&world, &["query-tab-names"]).trim() == names).then_some(()));
    session.claude("--name tiles");
    pane_is_called(&world, "✳ tiles");
    session.prompt(&world.play([vec![bash("touch one")]]));
    pane_is_called(&world, "⚠ \u{a0}✳ tiles");
    session.answer(PROCEED, "1");
    pane_is_called(&world, "✳ tiles");

    session.prompt(&world.play([vec![bash("touch two")]]));
    pane_is_called(&world, "⚠ \u{a0}✳ tiles");
    action(&["rename-pane", "mine"]);
    action(&["rename-tab", "ours"]);
    pane_is_called(&world, "⚠\u{a0}mine");
    session.new_tab("before");
    action(&["move-tab", "left"]);
    session.wait_for_bar("the move", |bar| bar.find("before") < bar.find("ours"));
    tabs_are("⚠\u{a0}ours\nbefore");
    action(&["close-tab"]);
    action(&["rename-session", "moved"]);
    world.agent("the session's new name", |agent| agent["zellij_session"] == "moved");
    session.answer(PROCEED, "1");

    pane_is_called(&world, "mine");
    tabs_are("ours");
}

#[test]
fn a_resurrected_session_loses_its_stale_badges() {
    let world = world();
    world.write(".config/zellij/config.kdl", "show_startup_tips false\nshow_release_notes false\n");
    let session = cockpit(&world);
    Session::action(&world, &["rename-pane", "mine"]);
    session.claude("");
    session.prompt(&world.play([vec![bash("touch one")]]));
    pane_is_called(&world, "⚠\u{a0}mine");
    let saved = world.home.join(".cache/zellij/contract_version_1/session_info/test/session-layout.kdl");
    until("the saved badge", || {
        Session::action(&world, &["save-session"]);
        std::fs::read_to_string(&saved).ok()?.contains('⚠').then_some(())
    });
    world.processes(process::SERVER).into_iter().for_each(process::kill);
    drop(session);
    until("the pipes to end", || world.processes(process::PIPE).is_empty().then_some(()));
    let _session = cockpit(&world);
    pane_is_called(&world, "mine");
}

#[test]
fn alerts_reach_the_user_once_from_a_hidden_tab_and_while_detached() {
    let world = world();
    world.config("[alerts]\ncommand = 'cat >> ~/alerts'\n[[rule]]\nallow = ['Bash(touch ruled)']\n");
    let alerts = |count: usize| {
        until("an alert", || {
            let text = std::fs::read_to_string(world.home.join("alerts")).ok()?;
            let alerts: Vec<Value> =
                text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            assert!(alerts.len() <= count, "{alerts:#?}");
            alerts.get(count - 1).cloned()
        })
    };
    let (session, hidden, detached) = (cockpit(&world), Gate::default(), Gate::default());
    session.claude("--name tiles");
    session.prompt(&world.play([
        vec![bash("touch in_focus")],
        vec![hidden.wait(), bash("touch ruled")],
        vec![bash("touch hidden")],
        vec![detached.wait(), text("All done.")],
    ]));
    read(&session, PROCEED);
    session.answer(PROCEED, "1");
    session.new_tab("second");
    let rung = session.bells();
    hidden.open();
    let alert = alerts(1);
    assert_eq!(
        [&alert["reason"], &alert["title"], &alert["message"]],
        ["blocked", "tiles needs you", "touch hidden"]
    );
    until("the bell", || (session.bells() > rung).then_some(()));
    // There is no desktop here, as over ssh.
    until("the terminal's notification", || session.take_output().contains("tiles needs you").then_some(()));

    world.maalem(&["approve", alert["request"].as_str().unwrap()]);
    Session::action(&world, &["go-to-tab", "1"]);
    session.wait("esc to interrupt");
    session.detach();
    detached.open();
    assert_eq!(alerts(2)["title"], "tiles finished");
    let session = cockpit(&world);
    until("the bell that was owed", || (session.bells() > 0).then_some(()));

    let agents = ["a", "b", "muted"].map(|name| spawn(&world, name));
    session.dashboard();
    session.send("/muted\r");
    session.wait("── muted");
    session.send("m");
    session.wait("(muted)");
    let burst = Gate::default();
    std::thread::scope(|scope| {
        for agent in &agents {
            let (world, prompt) = (&world, world.play([vec![burst.wait(), bash("touch burst")]]));
            scope.spawn(move || world.fails(3, &["send", agent, &prompt]));
        }
        session.wait("3 working");
        burst.open();
    });
    // A slow machine can part the two, and then the second has an alert of its own.
    let mut names = Vec::new();
    for count in 3.. {
        names.extend(
            alerts(count)["events"].as_array().unwrap().iter().map(|event| event["name"].to_string()),
        );
        if names.len() >= 2 {
            break;
        }
    }
    names.sort();
    assert_eq!(names, ["\"a\"", "\"b\""]);
}

#[test]
fn the_users_turn_after_a_programs_interrupted_one_is_marked_done() {
    let world = world();
    let (session, gate) = (cockpit(&world), Gate::default());
    session.claude("--name tiles");
    let _send = world.lines(&["send", "tiles", &world.play([vec![text("Hm.\n"), Gate::default().wait()]])]);
    session.wait("Hm.");
    world.maalem(&["interrupt", "tiles"]);
    session.prompt(&world.play([vec![gate.wait(), text("All done.")]]));
    session.wait("esc to interrupt");
    session.new_tab("second");
    gate.open();
    session.wait_for_bar("the mark", |bar| bar.contains('✓'));
}

#[test]
fn with_the_users_own_bar_the_keys_work_and_a_lost_watcher_comes_back() {
    let world = world();
    drop(cockpit(&world));
    world.processes(process::SERVER).into_iter().for_each(process::kill);
    until("the pipes to end", || world.processes(process::PIPE).is_empty().then_some(()));
    let data = world.home.join(".local/share/maalem").display().to_string();
    let config = std::fs::read_to_string(world.home.join(".config/zellij/config.kdl")).unwrap();
    let watcher = format!("load_plugins {{ \"file:{data}/maalem.wasm\" {{ role \"watcher\"; }}; }}\n");
    world.write(".config/zellij/config.kdl", &(config + &watcher));
    let term = world.sized_term(&["zellij", "--session", "test"], 120, 40);
    term.wait("shell$");
    term.send("claude --name tiles\r");
    term.wait("❯\u{a0}");
    term.prompt(&world.play([vec![bash("touch own")]]));
    pane_is_called(&world, "⚠ \u{a0}✳ tiles");

    let bridge = world.processes(process::BRIDGE);
    let lease = process::command_line(bridge[0]);
    let plugin = lease.split(' ').nth(3).and_then(|lease| lease.split('.').next()).unwrap();
    Session::action(&world, &["close-pane", "--pane-id", &format!("plugin_{plugin}")]);
    let event = json!({"hook_event_name": "PostToolUseFailure", "session_id": "none", "tool_name": "Read"})
        .to_string();
    (0..200).for_each(|_| assert!(world.output(&["hook"], &event).status.success()));
    assert!(world.processes("maalem hook").is_empty() && world.processes(process::PIPE).len() <= 2);
    until("a new bridge", || {
        world.processes(process::BRIDGE).iter().any(|pid| !bridge.contains(pid)).then_some(())
    });

    until("the dashboard", || {
        term.send("\x1ba");
        term.wait_within(Duration::from_secs(3), |screen| screen.contains("? help"))
    });
    read(&term, "│ touch own");
    term.send("y");
    world.wait_for_file("own");
    term.send("q");
    pane_is_called(&world, "✳ tiles");
}

#[test]
fn the_sidebar_lists_every_agent_in_every_tab_and_a_click_goes_there() {
    let world = world();
    let session = Session::with(&world, &["--layout", "sidebar"], 120, 40);
    session.wait("No agents");
    session.claude("--name tiles");
    session.prompt(&world.play([vec![bash("touch side")]]));
    session.wait(PROCEED);
    session.new_tab("second");
    session.click("⚠ tiles");
    session.wait(PROCEED);
}

#[test]
fn the_grid_starts_four_agents() {
    let world = world();
    let session = Session::with(&world, &["--layout", "grid"], 160, 50);
    session.wait_for_bar("four agents", |bar| bar.contains("agents ○ ○ ○ ○"));
}
