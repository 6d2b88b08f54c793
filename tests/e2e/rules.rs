//! What rules answer, and what they must leave to the user.

use std::path::Path;

use maalem_e2e::everyday::{Sources, bar_shows};
use maalem_e2e::model::{ask, bash, call, subagent, text};
use maalem_e2e::process::{self, Signal};
use maalem_e2e::{Block, Session, World};
use serde_json::{Value, json};

use crate::{Channel, PROCEED, Script, TOUCH, audit, last_result, pid_of, plan, spawn, world};

fn a_rule_approves_once_and_unseen(channel: Channel) {
    let world = channel.world();
    world.config("[[rule]]\nallow = ['Bash(touch allowed)']\n");
    let session = Session::open(&world);
    session.new_tab("two");
    session.new_tab("three");
    session.new_tab("four");
    session.new_tab("five");
    let second_client = Session::open(&world);
    session.claude("");
    world.agent("the agent", |agent| agent["state"] == "idle" && !agent["pane"].is_null());
    let mut events = world.lines(&["events"]);
    session.take_output();
    session.prompt(&world.model.script("plain", [vec![bash("touch allowed")]]));
    events.wait("the turn's end", |event| event["finished"] == true);
    assert!(world.project.join("allowed").exists());
    assert!(
        !events.seen.iter().any(|event| event["needs_user"] == true || event["type"] == "request"),
        "{:?}",
        events.seen
    );
    assert!(!session.take_output().contains('⚠') && !second_client.take_output().contains('⚠'));
    assert_eq!(audit(&world), [format!("allow rule {channel} touch allowed")]);

    // A key typed twice would be in front of this prompt.
    session.prompt(&world.model.script("chain", [vec![bash("touch allowed && mkdir other")]]));
    assert!(world.request("the chain", |_| true)["why"].as_str().unwrap().contains("mkdir other"));
    session.wait_for_bar("the dialog", |bar| bar_shows(bar, "confirming"));
    second_client.wait_for_bar("the dialog", |bar| bar_shows(bar, "confirming"));
    assert!(!world.project.join("other").exists());
}
by_every_channel!(a_rule_approves_once_and_unseen);

/// Plays one call, and expects it to reach the inbox with `reason` in its `why`. Then refuses it.
#[track_caller]
fn is_left_to_the_user(world: &World, agent: &str, call: Block, reason: &str) {
    world.fails(3, &["send", agent, &world.play([vec![call]])]);
    let inbox = world.json(&["inbox"]);
    let why = inbox[0]["why"].as_str().unwrap();
    assert!(why.contains(reason), "expected {reason:?} in {why:?}");
    world.maalem(&["deny", inbox[0]["id"].as_str().unwrap(), "-m", "No."]);
    world.maalem(&["wait", agent]);
}

fn write(path: &Path) -> Block {
    call("Write", json!({"file_path": path, "content": "secret body"}))
}

fn no_rule_approves_what_is_unsafe_or_was_raised_on_purpose(channel: Channel) {
    let world = channel.world();
    world.config("presets = ['read-only', 'edit-project', 'build-test']\n[[rule]]\nallow = ['Bash(touch *)', 'Bash(maalem *)']\n");
    world.write(
        world.project.join(".claude/settings.local.json"),
        r#"{"permissions": {"ask": ["Bash(touch careful)"]}}"#,
    );
    world.write(world.project.join(".maalem.toml"), "[[rule]]\nallow = ['Bash(curl *)']\n");
    std::os::unix::fs::symlink(&world.home, world.project.join("link")).unwrap();
    let agent = spawn(&world, "a");
    let cases = [
        (bash("touch a; curl x"), "curl"),
        (bash("touch $(curl x)"), ""),
        (bash("LD_PRELOAD=./x.so touch a"), "LD_PRELOAD"),
        (bash("touch a > ../outside"), "outside"),
        (write(&world.project.join("link/new")), ""),
        (write(&world.project.join(".git/hooks/pre-commit")), "protected"),
        (bash("maalem approve abc"), "maalem"),
        (bash("touch careful"), "a rule allows this, but"),
        (call("Bash", json!({"command": "touch a", "dangerouslyDisableSandbox": true})), "sandbox"),
        (ask(&[("Which one?", false, &["Red", "Blue"])]), ""),
    ];
    cases.into_iter().for_each(|(call, reason)| is_left_to_the_user(&world, &agent, call, reason));
    assert!(
        audit(&world).iter().all(|row| row.starts_with(&format!("deny user {channel}"))),
        "{:?}",
        audit(&world)
    );

    let everyday = bash("cd . && touch 'a;b' 2>&1 | tail -1 # a comment");
    world.maalem(&[
        "send",
        &agent,
        &world.play([vec![everyday], vec![write(&world.project.join("new.txt"))]]),
    ]);
    assert!(world.project.join("a;b").exists() && world.project.join("new.txt").exists());
    let rows = world.maalem(&["audit", "--json"]);
    assert!(rows.contains("sha256:") && !rows.contains("secret body"));
}
by_every_channel!(no_rule_approves_what_is_unsafe_or_was_raised_on_purpose);

fn a_prompt_raised_by_another_hook_is_left_to_the_user(channel: Channel) {
    let world = world();
    if let Channel::OldKeys = channel {
        world.install_claude("2.1.200");
    }
    world.config("presets = ['read-only', 'edit-project']\n[[rule]]\nallow = ['Bash']\n");
    let ask = r#"grep -q guarded && echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}'; true"#;
    world.settings(json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": ask}]}]}}));
    world.write(world.project.join("guarded.txt"), "");
    let mut claude = "env -u CLAUDE_CODE_PLUGIN_DIRS claude --name a".to_owned();
    if let Channel::Hook = channel {
        claude += &format!(" --plugin-dir {}", crate::hooks(&world));
    }
    let session = Session::open(&world);
    session.send(&format!("{claude}\r"));
    let agent = world.agent("the agent", |agent| agent["state"] == "idle" && !agent["pane"].is_null());
    let agent = agent["id"].as_str().unwrap();
    is_left_to_the_user(&world, agent, bash("touch guarded"), "a rule allows this, but");
    is_left_to_the_user(&world, agent, write(&world.project.join("guarded")), "a rule allows this, but");
    let read = call("Read", json!({"file_path": world.project.join("guarded.txt")}));
    is_left_to_the_user(&world, agent, read, "a rule allows this, but");
    world.maalem(&["send", agent, &world.play([vec![bash("touch routine")]])]);
    assert_eq!(["guarded", "routine"].map(|file| world.project.join(file).exists()), [false, true]);
}
by_every_channel!(a_prompt_raised_by_another_hook_is_left_to_the_user);

#[test]
fn a_prompt_in_auto_or_plan_mode_is_left_to_the_user() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash']\n");
    world.settings(json!({"useAutoModeDuringPlan": false}));
    // The scripted model has no safety check, so auto mode falls back on asking, and in older versions on refusing.
    world.maalem(&["spawn", "--name", "auto", "--permission-mode", "auto"]);
    if world.claude_is_before(280) {
        world.maalem(&["send", "auto", &world.play([vec![bash("python3 -c 1")]])]);
        assert_eq!(audit(&world), [""; 0]);
    } else {
        is_left_to_the_user(&world, "auto", bash("python3 -c 1"), "");
    }
    world.maalem(&["spawn", "--name", "planner", "--permission-mode", "plan"]);
    is_left_to_the_user(&world, "planner", call("Bash", json!({"command": "python3 -c 1"})), "plan mode");
    let request = plan(&world, "planner");
    assert_eq!((&request["kind"], &request["input"]["plan"]), (&json!("plan"), &json!("1. Fix it")));
}

#[test]
fn deny_and_ask_rules_hold_in_every_mode_and_without_a_sidecar() {
    for mode in ["default", "acceptEdits", "auto", "bypassPermissions"] {
        let mut world = world();
        // Claude refuses to bypass permissions as root without this.
        world.env.insert("IS_SANDBOX".into(), "1".into());
        world.settings(
            json!({"skipDangerousModePermissionPrompt": true, "permissions": {"allow": ["Bash(touch *)"]}}),
        );
        world.config("[[rule]]\ndeny = ['Bash(touch forbidden)']\nmessage = 'Leave that be.'\n[[rule]]\nask = ['Bash(touch careful)']\n");
        world.maalem(&["daemon", "start"]);
        let claude =
            world.term(&["claude", "--permission-mode", mode, "--plugin-dir", &crate::hooks(&world)]);
        claude.wait("❯\u{a0}");
        let denied = |reply: &str| {
            claude.prompt(&world.play([vec![bash("true && /usr/bin/touch forbidden")], vec![text(reply)]]));
            claude.wait(reply);
            assert!(
                last_result(&world).contains("Leave that be.") && !world.project.join("forbidden").exists(),
                "{mode}: {reply}"
            );
        };
        denied("With a sidecar.");
        let sidecar = pid_of(&world.json(&["daemon", "status"]));
        process::signal(sidecar, Signal::STOP);
        denied("With a frozen one.");
        // With its folder gone, no new one can start.
        process::kill(sidecar);
        std::fs::remove_dir_all(world.root().join("run/maalem")).unwrap();
        world.write(world.root().join("run/maalem"), "");
        denied("With none.");
        claude.prompt(&world.play([vec![bash("touch careful")]]));
        claude.wait(PROCEED);
        assert_eq!(audit(&world).len(), 4);
    }
}

#[test]
fn a_deny_rule_is_typed_with_its_message_where_there_are_no_hooks() {
    let world = Channel::Keys.world();
    world.config("[[rule]]\ndeny = ['Bash(touch *)']\nmessage = 'Leave that be.'\n");
    world.maalem(&["send", &spawn(&world, "a"), &world.play([vec![bash("touch forbidden")]])]);
    assert!(last_result(&world).contains("Leave that be.") && !world.project.join("forbidden").exists());
    assert_eq!(audit(&world), ["deny rule keys touch forbidden"]);
}

#[test]
fn allow_rules_skip_print_mode_unless_they_opt_in_and_never_stall_it() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash(touch plain)']\n[[rule]]\nallow = ['Bash(touch opted)']\nunattended = true\n");
    let prompt = world.play([vec![bash("touch plain")], vec![bash("touch opted")]]);
    let hooks = crate::hooks(&world);
    assert!(
        world.command(&["claude", "-p", &prompt, "--plugin-dir", &hooks]).output().unwrap().status.success()
    );
    // Older versions run no permission hook under `-p`.
    let opted = !world.claude_is_before(280);
    assert_eq!(["plain", "opted"].map(|file| world.project.join(file).exists()), [false, opted]);
}

#[test]
fn a_subagents_request_is_ruled_on_or_else_shown_and_answered_by_keys() {
    let world = world();
    world.config(TOUCH);
    world.model.script("inner", [vec![bash("touch ruled")], vec![bash("mkdir asked")]]);
    world.output(&["send", &spawn(&world, "a"), &world.play([vec![subagent("inner")]])], "");
    let request = world.request("the subagent's request", |_| true);
    world.maalem(&["approve", request["id"].as_str().unwrap()]);
    world.wait_for_file("asked");
    assert_eq!(audit(&world), ["allow rule hook touch ruled", "allow user keys mkdir asked"]);
}

#[test]
fn rules_that_name_them_answer_questions_plans_and_trust() {
    for channel in [Channel::Hook, Channel::Keys] {
        let world = channel.world();
        world.trust(&[]);
        world.config(&format!(
            "[[rule]]\ntrust = [{}]\n[[rule]]\nallow = ['AskUserQuestion(Which one*)']\nanswer = 'Blue'\n[[rule]]\nallow = ['ExitPlanMode']\n",
            json!(world.project)
        ));
        world.maalem(&["spawn", "--name", "a", "--permission-mode", "plan"]);
        world.maalem(&["send", "a", &world.play([vec![ask(&[("Which one?", false, &["Red", "Blue"])])]])]);
        assert!(last_result(&world).contains("Blue"));
        world.maalem(&["send", "a", &crate::plan_script(&world, "a")]);
        assert!(last_result(&world).contains("approved"), "{}", last_result(&world));
    }
}

#[test]
fn pausing_stops_approval_and_pausing_all_makes_any_mode_ask() {
    let world = world();
    world.settings(json!({"permissions": {"allow": ["Bash(mkdir *)"]}}));
    world.config(TOUCH);
    let agent = spawn(&world, "a");
    world.maalem(&["pause"]);
    is_left_to_the_user(&world, &agent, bash("touch a"), "paused");
    world.maalem(&["send", &agent, &world.play([vec![bash("mkdir free")]])]);
    world.maalem(&["pause", "--all"]);
    is_left_to_the_user(&world, &agent, bash("mkdir held"), "paused");
    world.maalem(&["resume"]);
    world.maalem(&["send", &agent, &world.play([vec![bash("touch a")]])]);
    assert_eq!(["free", "held", "a"].map(|file| world.project.join(file).exists()), [true, false, true]);
}

#[test]
fn a_rule_does_not_type_where_the_user_is_typing() {
    let world = world();
    Sources::NoHooks.arrange(&world);
    world.config(TOUCH);
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.play([vec![bash("touch a")]]));
    let mut inbox = Value::Null;
    while inbox[0].is_null() {
        // The right arrow does nothing at an empty prompt, or in this dialog.
        session.send("\x1b[C");
        assert!(!world.project.join("a").exists());
        inbox = world.json(&["inbox"]);
    }
    assert!(inbox[0]["why"].as_str().unwrap().contains("typing"), "{inbox}");
}

#[test]
fn a_bad_config_shows_in_the_bar_until_it_is_mended() {
    let world = world();
    let session = Session::open(&world);
    world.config("\npresets = ['read-onyl']\n");
    session.wait_for_bar("the error", |bar| bar.contains("config.toml:2") && bar.contains("read-onyl"));
    world.config("presets = ['read-only']\n");
    session.wait_for_bar("no error", |bar| !bar.contains("config.toml"));
}

#[test]
fn an_agent_cannot_answer_resume_trust_attach_or_start_a_looser_agent() {
    let world = world();
    world.settings(json!({"permissions": {"allow": ["Bash(maalem *)"]}}));
    world.write(world.project.join(".maalem.toml"), "");
    world.fails(3, &["send", &spawn(&world, "victim"), &world.play([vec![bash("touch wanted")]])]);
    let id = world.json(&["inbox"])[0]["id"].as_str().unwrap().to_owned();
    let attempts = [
        &format!("approve {id}"),
        "resume",
        "trust",
        "attach victim",
        "spawn --permission-mode auto",
        "spawn -- --allowedTools Bash",
        "send victim --command /permissions",
    ];
    let response = world.json(&[
        "send",
        &spawn(&world, "rogue"),
        &world.play(attempts.map(|attempt| vec![bash(&format!("maalem {attempt}"))])),
    ]);
    assert_eq!(
        response["messages"].to_string().matches("started by an agent (rogue) may not").count(),
        attempts.len(),
        "{response}"
    );
    assert_eq!(world.json(&["inbox"])[0]["id"], id);

    let response = world.json(&["send", "rogue", &world.play([vec![bash("maalem run 'from an agent'")]])]);
    assert!(response["messages"].to_string().contains("Echo: from an agent"), "{response}");
}

#[test]
fn backtest_and_suggest_learn_from_real_transcripts() {
    let world = world();
    let session = Session::open(&world);
    session.claude("");
    let commands = ["echo free", "./check all", "./check all", "./check all", "mkdir refused"];
    // An older transcript does not say which commands Claude allowed by itself.
    let commands = &commands[usize::from(world.claude_is_before(280))..];
    session.prompt(&world.play(commands.iter().map(|command| vec![bash(command)])));
    for _ in 0..3 {
        let request = world.request("a check", |request| request["summary"] == "./check all");
        world.maalem(&["approve", request["id"].as_str().unwrap()]);
    }
    world.request("the mkdir", |request| request["summary"] == "mkdir refused");
    session.answer(PROCEED, "\x1b");
    maalem_e2e::until("the refusal to be on disk", || {
        (world.json(&["rules", "backtest"])["prompts"] == 4).then_some(())
    });

    let suggestions = world.json(&["rules", "suggest"]);
    assert_eq!(suggestions[0]["saves"], 3, "{suggestions}");
    world.config(&world.maalem(&["rules", "suggest"]));
    let report = world.json(&["rules", "backtest"]);
    assert_eq!((&report["allow"], &report["refused_but_allowed"]), (&json!(3), &json!([])));
    world.config("[[rule]]\nallow = ['Bash(mkdir *)']\n");
    assert!(
        world
            .maalem(&["rules", "backtest"])
            .contains("REFUSED these, and the rules would approve them:\n     1  Bash(mkdir refused)")
    );
}
