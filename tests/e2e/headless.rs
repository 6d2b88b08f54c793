//! `run`, `spawn`, `send` and their kin.

use maalem_e2e::model::{ask, bash, text};
use maalem_e2e::process::{self, Signal};
use maalem_e2e::{Block, Gate, Session, World, until};
use serde_json::json;

use crate::{Script, pid_of, spawn, state, world};

pub fn nothing_is_left(world: &World) {
    until("every process but the sidecar to end", || {
        (world.processes("") == world.processes(process::SIDECAR)).then_some(())
    });
}

#[test]
fn run_returns_the_text_calls_and_usage_of_its_turn() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash(touch allowed)']\n");
    let steps = [
        vec![text("On it."), bash("touch allowed")],
        vec![bash("touch allowed && mkdir other")],
        vec![ask(&[("Which?", false, &["Red", "Blue"])])],
        vec![text("All done.")],
    ];
    let response = world.json(&["run", &world.play(steps)]);
    assert_eq!(response["text"], "On it.\n\nAll done.");
    assert_eq!(
        response["tool_calls"][0],
        json!({"tool": "Bash", "input": {"command": "touch allowed", "description": "Scripted"}})
    );
    assert_eq!(
        response["usage"],
        json!({"input_tokens": 480, "output_tokens": 168, "cache_read_tokens": 3600, "cache_creation_tokens": 120})
    );
    assert_eq!(
        response["notes"],
        json!(["refused Bash: touch allowed && mkdir other", "took the first option, \"Red\", for: Which?"])
    );
    assert_eq!(response["messages"].as_array().unwrap().len(), 8);
    assert_eq!(["allowed", "other"].map(|file| world.project.join(file).exists()), [true, false]);
    nothing_is_left(&world);

    assert_eq!(
        world.maalem(&["run", "--resume", response["session_id"].as_str().unwrap(), "and now"]),
        "Echo: and now\n"
    );
    assert!(world.model.last_request().to_string().contains("All done."));
}

#[test]
fn text_streams_as_it_is_written_and_events_come_in_order() {
    let world = world();
    let gate = Gate::default();
    let steps = [
        vec![Block::Thinking("Hm.".into()), text("First."), bash("echo out")],
        vec![text("Line one\n"), gate.wait(), Block::More("Line two".into())],
    ];
    let mut run = world.lines(&["run", "--stream", &world.play(steps)]);
    run.wait("the first line", |event| event["text"] == "\n\nLine one\n");
    gate.open();
    let done = run.wait("the end", |event| event["type"] == "done");
    let types: Vec<_> = run.seen.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["thinking", "text", "tool_use", "tool_result", "text", "text", "done"]);
    let streamed: String = run
        .seen
        .iter()
        .filter(|event| event["type"] == "text")
        .map(|event| event["text"].as_str().unwrap())
        .collect();
    assert_eq!(done["response"]["text"], streamed);
}

fn arrives_exactly(world: &World, agent: &str, prompt: &str) {
    let before = world.model.prompts().len();
    let output = world.output(&["send", agent, "-"], prompt);
    assert!(output.status.success(), "{:.40}: {}", prompt, String::from_utf8_lossy(&output.stderr));
    let got = &world.model.prompts()[before..];
    let same = got.concat().chars().zip(prompt.chars()).take_while(|(got, sent)| got == sent).count();
    let rest = |text: &str| text.chars().skip(same).take(80).collect::<String>();
    assert!(
        got == [prompt],
        "after {same} characters, sent {:?} and got {:?}",
        rest(prompt),
        rest(&got.concat())
    );
}

fn ordinary_prompts() -> Vec<String> {
    let small = [
        "ten bytes!",
        "two\n\n  lines 😀👩‍👩‍👧 and 漢字",
        "/etc/hosts is wrong",
        "see /tmp/a.png",
        "ends in a backslash \\",
        "ok :smi",
        "see @sr",
        "1",
    ];
    small
        .map(String::from)
        .into_iter()
        .chain(["x".repeat(64), "word ".repeat(4000) + "end", "a line\n".repeat(200) + "end"])
        .collect()
}

#[test]
fn any_prompt_arrives_exactly_or_is_refused() {
    for editor in ["normal", "vim"] {
        let world = world();
        world.settings(json!({"editorMode": editor}));
        world.write(world.project.join("src.txt"), "");
        let agent = spawn(&world, "a");
        let awkward = ["!touch shell".into(), "all:\n\tmake".into(), "y".repeat(1 << 20)];
        ordinary_prompts()
            .into_iter()
            .chain(awkward)
            .for_each(|prompt| arrives_exactly(&world, &agent, &prompt));
        assert!(!world.project.join("shell").exists());
    }
    let world = world();
    let agent = spawn(&world, "a");
    for (prompt, reason) in
        [("/clear", "--command"), ("exit", "--command"), ("a\x1b[201~\rb", "\\u{1b}"), (" ", "empty")]
    {
        assert!(world.fails(1, &["send", &agent, prompt]).contains(reason));
    }
    let before = world.json(&["send", &agent, "hello"]);
    assert_eq!(world.model.prompts(), ["hello"]);
    world.maalem(&["send", &agent, "--command", "/clear"]);
    assert_ne!(world.json(&["send", &agent, "again"])["session_id"], before["session_id"]);
    world.maalem(&["send", &agent, "--command", "!touch shell"]);
    assert!(world.project.join("shell").exists());
}

#[test]
fn an_older_claude_gets_the_whole_of_a_long_prompt() {
    let world = world();
    world.install_claude("2.1.200");
    let agent = spawn(&world, "a");
    for prompt in ["word ".repeat(12_000) + "end", "a line\n".repeat(200) + "see /tmp/a.png"] {
        arrives_exactly(&world, &agent, &prompt);
    }
}

#[test]
fn send_works_in_a_pane_and_leaves_a_draft_alone() {
    let world = world();
    world.settings(json!({"editorMode": "vim"}));
    let session = Session::open(&world);
    session.claude("--name paned");
    state(&world, "idle");
    ordinary_prompts().iter().for_each(|prompt| arrives_exactly(&world, "paned", prompt));
    session.answer("INSERT", "\x1b");
    arrives_exactly(&world, "paned", "in normal mode");
    assert!(world.fails(1, &["send", "paned", "a\tb"]).contains("tabs"));

    session.send("i");
    session.wait("INSERT");
    session.send("half typed");
    session.wait("half typed");
    assert!(world.fails(1, &["send", "paned", "hello"]).contains("unsent draft"));
    assert!(session.text().contains("half typed") && !session.text().contains("hello"));
}

#[test]
fn a_dim_suggestion_is_no_draft() {
    let mut world = world();
    world.env.insert("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION".into(), "1".into());
    world.model.suggest("run the tests");
    let session = Session::open(&world);
    session.claude("--name paned");
    state(&world, "idle");
    world.maalem(&["send", "paned", "one"]);
    world.maalem(&["send", "paned", "two"]);
    session.wait("❯\u{a0}run the tests");
    assert_eq!(world.maalem(&["send", "paned", "three"]), "Echo: three\n");
}

#[test]
fn a_screen_that_needs_a_person_is_named_and_nothing_is_typed_at_it() {
    let world = world();
    world.trust(&[]);
    let message = world.fails(1, &["run", "hello"]);
    assert!(message.contains("--trust") && message.contains(world.project.to_str().unwrap()), "{message}");
    assert!(world.fails(3, &["spawn", "--name", "a"]).contains("--trust"));
    assert!(world.fails(3, &["send", "a", "hello"]).contains("no prompt was sent"));
    world.maalem(&["kill", "a"]);
    assert_eq!(world.maalem(&["run", "--trust", "hello"]), "Echo: hello\n");

    world.write(".claude.json", r#"{"hasCompletedOnboarding": true}"#);
    let message = world.fails(1, &["run", "--trust", "again"]);
    assert!(message.contains("API key"), "{message}");
    assert_eq!(world.model.prompts(), ["hello"]);
}

#[test]
fn a_turn_that_the_users_stop_hook_continues_is_returned_whole() {
    let world = world();
    let hook =
        r#"[ -e stopped ] || { touch stopped; sleep 1.5; echo '{"decision": "block", "reason": "Go on"}'; }"#;
    world.settings(json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": hook}]}]}}));
    assert_eq!(
        world.json(&["run", &world.play([vec![text("First part.")], vec![text("Second part.")]])])["text"],
        "First part.\n\nSecond part."
    );
}

#[test]
fn each_agent_gets_its_callers_environment_and_none_of_a_sessions() {
    let mut world = world();
    world.settings(json!({"permissions": {"allow": ["Bash"]}}));
    for (name, value) in [
        ("CLAUDECODE", "1"),
        ("CLAUDE_CODE_CHILD_SESSION", "1"),
        ("ZELLIJ_PANE_ID", "7"),
        ("WHO", "first"),
        ("ONLY_FIRST", "1"),
    ] {
        world.env.insert(name.into(), value.into());
    }
    world.maalem(&["daemon", "start"]);
    world.env.remove("ONLY_FIRST");
    world.env.insert("WHO".into(), "second".into());
    let response =
        world.json(&["run", &world.play([vec![bash("echo \"$WHO-$ONLY_FIRST-$ZELLIJ_PANE_ID.\"")]])]);
    assert_eq!(response["messages"][2]["content"][0]["content"], "second--.");
}

#[test]
fn sends_to_a_busy_agent_queue_in_order_and_interrupt_frees_it() {
    let world = world();
    let agent = spawn(&world, "a");
    let stuck = world.play([vec![Gate::default().wait()]]);
    let mut first = world.lines(&["send", &agent, &stuck]);
    state(&world, "thinking");
    assert!(world.fails(4, &["wait", &agent, "--timeout", "0.1"]).contains("still waiting"));
    let mut queued = ["one", "two", "three"].map(|prompt| {
        let send = world.lines(&["send", &agent, prompt]);
        // Nothing tells from outside when a send has joined the queue.
        std::thread::sleep(std::time::Duration::from_millis(400));
        (prompt, send)
    });
    world.maalem(&["interrupt", &agent]);
    assert_eq!(first.wait("the first", |_| true)["interrupted"], true);
    for (prompt, send) in &mut queued {
        assert_eq!(send.wait(prompt, |_| true)["text"], format!("Echo: {prompt}"));
    }
    assert_eq!(world.model.prompts(), [&stuck, "one", "two", "three"]);
}

#[test]
fn interrupts_in_quick_succession_do_not_end_the_agent() {
    let world = world();
    let agent = spawn(&world, "a");
    for _ in 0..4 {
        let mut send = world.lines(&["send", &agent, &world.play([vec![Gate::default().wait()]])]);
        state(&world, "thinking");
        world.maalem(&["interrupt", &agent]);
        assert_eq!(send.wait("the response", |_| true)["interrupted"], true);
    }
    assert_eq!(world.maalem(&["send", &agent, "still there"]), "Echo: still there\n");
}

#[test]
fn a_failed_turn_fails_its_send() {
    let world = world();
    assert!(
        world.fails(1, &["run", &world.play([vec![Block::Status(400)]])]).contains("400 scripted failure")
    );
    assert!(
        world
            .fails(4, &["run", "--timeout", "2s", &world.play([vec![Gate::default().wait()]])])
            .contains("did not end")
    );
    assert!(world.fails(1, &["run", "hello", "--", "--no-such-flag"]).contains("unknown option"));
    nothing_is_left(&world);
}

#[test]
fn killing_the_sidecar_in_mid_turn_loses_nothing() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash(touch *)']\n");
    let agent = spawn(&world, "a");
    let (gate, pid) = (Gate::default(), pid_of(&state(&world, "idle")));
    let steps = [
        vec![text("Before.\n"), gate.wait(), Block::More("Across.".into()), bash("touch after")],
        vec![text("After.")],
    ];
    let mut send = world.lines(&["send", &agent, "--stream", &world.play(steps)]);
    send.wait("the start", |event| event["text"] == "Before.\n");
    process::kill(pid_of(&world.json(&["daemon", "status"])));
    gate.open();
    let done = send.wait("the end", |event| event["type"] == "done");
    let streamed: String = send.seen.iter().filter_map(|event| event["text"].as_str()).collect();
    assert_eq!(
        (done["response"]["text"].as_str().unwrap(), &*streamed),
        ("Before.\nAcross.\n\nAfter.", "Before.\nAcross.\n\nAfter.")
    );
    assert_eq!((pid_of(&state(&world, "idle")), world.model.prompts().len()), (pid, 1));
}

#[test]
fn a_dead_claude_or_holder_fails_the_send_with_the_last_screen() {
    for victim in ["claude --plugin-dir", process::HOLDER] {
        let world = world();
        let agent = spawn(&world, "a");
        let prompt = world.play([vec![text("Famous last words.\n"), Gate::default().wait()]]);
        std::thread::scope(|scope| {
            let send = scope.spawn(|| world.fails(1, &["send", &agent, &prompt]));
            let shown = || {
                world.json(&["capture", &agent, "--out", "captures"])["file"]
                    .as_str()
                    .map(|file| std::fs::read_to_string(world.project.join(file)).unwrap())
            };
            until("the reply to show", || shown().filter(|screen| screen.contains("Famous")));
            world.processes(victim).into_iter().for_each(process::kill);
            let message = send.join().unwrap();
            assert!(message.contains("exited") && message.contains("Claude Code"), "{message}");
        });
        nothing_is_left(&world);
    }
}

#[test]
fn an_open_dialog_is_not_approved_by_the_end_of_its_holder_or_owner() {
    let world = world();
    for signal in [Signal::TERM, Signal::KILL] {
        world.fails(3, &["send", &spawn(&world, "a"), &world.play([vec![bash("touch approved")]])]);
        world.processes(process::HOLDER).into_iter().for_each(|pid| process::signal(pid, signal));
        nothing_is_left(&world);
    }
    let run = world.lines(&["run", &world.play([vec![Gate::default().wait()]])]);
    state(&world, "thinking");
    drop(run);
    nothing_is_left(&world);
    assert!(!world.project.join("approved").exists());
}

#[test]
fn attach_shows_the_live_screen_and_leaves_the_agent_running() {
    let world = world();
    let agent = spawn(&world, "a");
    world.maalem(&["send", &agent, "earlier"]);
    let mut viewer = world.sized_term(&["maalem", "attach", "a"], 80, 24);
    let rule_is = |width| move |screen: &str| screen.lines().any(|row| row == "─".repeat(width));
    viewer.wait("Echo: earlier");
    viewer.wait_until("a redraw", rule_is(80));
    viewer.prompt("typed here");
    viewer.wait("Echo: typed here");
    viewer.resize(110, 30);
    viewer.wait_until("a wider redraw", rule_is(110));
    process::kill(pid_of(&world.json(&["daemon", "status"])));
    world.agent("the holder", |agent| agent["headless"] == true);
    world.maalem(&["send", &agent, "from outside"]);
    viewer.wait("Echo: from outside");
    viewer.send("\x1c");
    viewer.wait("is still running");
    assert_eq!(viewer.exit_code(), 0);
    assert!(!viewer.screen().alternate_screen() && !viewer.screen().bracketed_paste());
    assert_eq!(world.maalem(&["send", &agent, "later"]), "Echo: later\n");
}

#[test]
fn a_notice_just_after_the_first_prompt_box_is_named_and_not_accepted() {
    let world = world();
    let state = std::fs::read_to_string(world.home.join(".claude.json")).unwrap();
    world.write(".claude.json", &state.replace("hasSeenAutoDefaultNudge", "unused"));
    let settings = || std::fs::read_to_string(world.home.join(".claude/settings.json")).unwrap();
    let before = settings();
    // The prompt may get in ahead of the notice.
    let output = world.output(&["run", "hello"], "");
    let (reply, message) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        reply == "Echo: hello\n" || message.contains("needs a person") && message.contains("auto mode"),
        "{message}"
    );
    assert_eq!(settings(), before);
}
