//! The commands that need neither Claude Code nor Zellij.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use maalem_e2e::process::{self, Signal};
use maalem_e2e::{World, until};
use serde_json::{Value, json};

const MAALEM: &str = env!("CARGO_BIN_EXE_maalem");

fn world() -> World {
    let world = World::empty();
    world.install("maalem", MAALEM.as_ref());
    world
}

fn sidecar(world: &World) -> u32 {
    world.json(&["daemon", "start"])["pid"].as_u64().unwrap() as u32
}

/// Runs the hook on an event of a Bash call, and returns what it printed.
fn hook(world: &World, event: &str, command: &str) -> Value {
    let payload = json!({"hook_event_name": event, "cwd": world.project, "tool_name": "Bash", "tool_use_id": "t", "agent_id": "a", "tool_input": {"command": command}});
    let output = world.output(&["hook"], &payload.to_string().replace("HALF", "\\ud83d"));
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default()["hookSpecificOutput"].clone()
}

#[test]
fn any_command_starts_one_private_sidecar() {
    let world = world();
    assert!(world.fails(1, &["daemon", "status"]).contains("not running"));
    std::thread::scope(|scope| {
        (0..50).for_each(|_| drop(scope.spawn(|| assert_eq!(world.json(&["ls"]), json!([])))))
    });
    assert_eq!(world.processes(process::SIDECAR), [sidecar(&world)]);
    let status = world.json(&["daemon", "status"]);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let (socket, log) =
        (status["socket"].as_str().unwrap().as_ref(), status["log"].as_str().unwrap().as_ref());
    assert_eq!((mode(socket), mode(socket.parent().unwrap()), mode(log)), (0o600, 0o700, 0o600));
    world.maalem(&["daemon", "stop"]);
    assert_eq!(world.processes(process::SIDECAR), [0; 0]);
}

#[test]
fn an_outdated_sidecar_is_replaced_and_a_newer_one_is_kept() {
    let world = world();
    let old = world.root().join("old-maalem");
    // Not `fs::copy`: another test's fork could inherit the open file, and make it too busy to run.
    assert!(world.command(&["cp", MAALEM, old.to_str().unwrap()]).status().unwrap().success());
    std::fs::File::open(&old).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1)).unwrap();
    world.install("maalem", &old);
    let outdated = sidecar(&world);
    world.install("maalem", MAALEM.as_ref());
    let current = sidecar(&world);
    assert!(current != outdated && !process::is_alive(outdated));
    world.install("maalem", &old);
    assert_eq!(sidecar(&world), current);
}

#[test]
fn a_runtime_folder_that_others_can_open_is_refused() {
    let world = world();
    let runtime = world.root().join("run/maalem");
    std::fs::create_dir(&runtime).unwrap();
    std::fs::set_permissions(&runtime, PermissionsExt::from_mode(0o777)).unwrap();
    assert!(world.fails(1, &["ls"]).contains("only you"));
}

#[test]
fn a_deleted_socket_is_made_again() {
    let world = world();
    let pid = sidecar(&world);
    std::fs::remove_file(world.root().join("run/maalem/sidecar.sock")).unwrap();
    assert_eq!(sidecar(&world), pid);
}

#[test]
fn hooks_return_and_leave_nothing_behind_whatever_the_sidecar_does() {
    let world = world();
    world.config("[[rule]]\ndeny = ['Bash(rm *)']\nmessage = 'Keep it.'\n");
    let volley = |count| {
        (0..count).for_each(|_| assert_eq!(hook(&world, "PreToolUse", "ls"), Value::Null));
        assert_eq!(hook(&world, "PreToolUse", "rm x")["permissionDecisionReason"], "Keep it.");
        assert_eq!(world.processes("maalem hook"), [0; 0]);
    };
    volley(20);
    let pid = sidecar(&world);
    volley(20);
    process::signal(pid, Signal::STOP);
    volley(200);
    assert_eq!(hook(&world, "PermissionRequest", "ls"), Value::Null);
    process::signal(pid, Signal::CONT);
    assert_eq!(sidecar(&world), pid);
    assert_eq!(world.json(&["audit", "--verdict", "deny"]).as_array().unwrap().len(), 3);
}

#[test]
fn the_hook_takes_up_every_change_to_its_restrictions() {
    let world = world();
    let scoped = "[[rule]]\nask = 'Bash(rm *)'\nin = '/elsewhere'\n";
    let denying = "[[rule]]\ndeny = 'Bash(rm *)'\n";
    for (config, verdict) in [
        (&*format!("{denying}{scoped}"), json!("deny")),
        (scoped, Value::Null),
        ("", Value::Null),
        (denying, json!("deny")),
    ] {
        world.config(config);
        (0..2).for_each(|_| {
            assert_eq!(hook(&world, "PreToolUse", "rm x")["permissionDecision"], verdict, "{config}")
        });
    }
}

#[test]
fn the_audit_is_searched_for_text_as_it_was_typed() {
    let world = world();
    world.config("[[rule]]\ndeny = 'Bash(rm *)'\n");
    ["rm \"a\\b é\"", "rm plain"].into_iter().for_each(|command| drop(hook(&world, "PreToolUse", command)));
    for (text, count) in [("\"a\\b é", 1), ("plain", 1), ("rm ", 2), ("", 2), ("pre_tool_use", 0)] {
        assert_eq!(world.json(&["audit", "--grep", text]).as_array().unwrap().len(), count, "{text}");
    }
}

#[test]
fn a_call_cannot_slip_past_a_deny_rule_by_being_hard_to_read() {
    let world = world();
    world.config("presets = []\r\n[[rule]]\r\nallow = ['Bash(ls)']\r\n[[rule]]\r\ndeny = ['Bash(rm *)']\r\n[[rule]]\r\nallow = ['Bash']");
    // The second call finds the config known to be good, and reads only its restrictions.
    for _ in 0..2 {
        let answer = hook(&world, "PreToolUse", "rm x # HALF");
        assert!(
            answer["permissionDecision"] == "deny" && answer.to_string().contains("config.toml:5"),
            "{answer}"
        );
    }
    assert_eq!(
        hook(&world, "PreToolUse", &format!("rm {}", "x".repeat(33 << 20)))["permissionDecision"],
        "ask"
    );
    assert!(world.output(&["hook"], "not json").status.success());
}

#[test]
fn a_bad_config_is_named_and_the_last_good_one_stays_in_force() {
    let world = world();
    world.config("[[rule]]\ndeny = ['Bash(rm *)']\n");
    sidecar(&world);
    world.config("[[rule]]\ndeny = ['Bash(mv *)']\nalow = ['Bash(ls)']\n");
    world.maalem(&["daemon", "stop"]);
    let error = world.json(&["daemon", "start"])["config_error"].as_str().unwrap().to_owned();
    assert!(error.contains("config.toml:3") && error.contains("`allow`"), "{error}");
    assert!(String::from_utf8_lossy(&world.output(&["ls"], "").stderr).contains(&error));
    assert!(world.fails(1, &["rules", "check", "Bash(ls)"]).contains(&error));
    assert_eq!(hook(&world, "PreToolUse", "rm x")["permissionDecision"], "deny");
    world.config("");
    assert_eq!(hook(&world, "PreToolUse", "rm x"), Value::Null);
    assert_eq!(world.json(&["daemon", "status"])["config_error"], Value::Null);
}

#[test]
fn a_repository_can_only_tighten_until_that_content_is_trusted() {
    let world = world();
    let rules = "[[rule]]\nallow = ['Bash(make)']\ndeny = ['Bash(rm *)']\n";
    let verdicts =
        || ["Bash(make)", "Bash(rm x)"].map(|call| world.json(&["rules", "check", call])["verdict"].clone());
    world.write(world.project.join(".maalem.toml"), rules);
    assert_eq!(verdicts(), ["ask", "deny"]);
    world.maalem(&["trust"]);
    assert_eq!(verdicts(), ["allow", "deny"]);
    world.write(world.project.join(".maalem.toml"), &format!("{rules}# changed\n"));
    assert_eq!(verdicts(), ["ask", "deny"]);
    world.write(world.project.join(".maalem.toml"), "[[rule");
    for (call, verdict) in [("Bash(make)", "ask"), ("Bash(rm x)", "deny")] {
        assert!(world.output(&["rules", "check", call], "").stdout.starts_with(verdict.as_bytes()));
        assert!(world.fails(1, &["rules", "check", call]).contains(".maalem.toml:1: "));
    }
}

#[test]
fn a_misplaced_or_misspelt_option_is_refused_and_a_list_is_a_prompt() {
    let world = world();
    assert!(world.fails(2, &["--session", "work", "new"]).contains("no command can follow"));
    assert!(world.fails(2, &["send", "nobody", "--strem"]).contains("no such option"));
    assert!(world.fails(1, &["send", "nobody", "- one\n- two", "--stream"]).contains("no agent is called"));
}

#[test]
fn rules_check_gives_one_verdict_for_each_line() {
    let world = world();
    world.config("\u{feff}[[rule]]\r\nallow = ['Bash(touch allowed)']\r\n");
    let line =
        |command| json!({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": world.project});
    let output = world.output(
        &["rules", "check"],
        &format!(
            "\u{feff}{}\r\n\r\nnonsense\n{}",
            line("touch allowed"),
            line("touch allowed && mkdir other")
        ),
    );
    let verdicts: Vec<_> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(|line| line.unwrap()["verdict"].clone())
        .collect();
    assert_eq!(verdicts, ["allow", "ask", "ask"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 3"));
}

#[test]
fn old_audit_rows_expire() {
    let world = world();
    world.config("[[rule]]\ndeny = ['Bash(rm *)']\n");
    hook(&world, "PreToolUse", "rm x");
    let old = world.home.join(".local/state/maalem/audit/2020-01-01.jsonl");
    world.write(&old, "");
    sidecar(&world);
    until("the old day to go", || (!old.exists()).then_some(()));
    assert_eq!(world.json(&["audit", "--since", "1h", "--tool", "bash"])[0]["input"]["command"], "rm x");
}

#[test]
fn a_clock_that_has_leapt_expires_nothing_until_it_has_held() {
    let world = world();
    let audit = world.home.join(".local/state/maalem/audit");
    let (old, expiry) = (audit.join("2020-01-01.jsonl"), audit.join("expiry.json"));
    let survives_a_start = || {
        sidecar(&world);
        world.maalem(&["daemon", "stop"]);
        old.exists()
    };
    world.write(&old, "");
    world.write(&expiry, r#"{"format": 1, "due": "2020-01-02"}"#);
    assert!(survives_a_start() && survives_a_start());
    let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    world.write(&expiry, &json!({"format": 1, "due": yesterday.strftime("%F").to_string()}).to_string());
    assert!(!survives_a_start());
}

#[test]
fn a_request_outlives_the_late_end_of_the_call_before_it() {
    let world = world();
    sidecar(&world);
    hook(&world, "PreToolUse", "make first");
    let asking = json!({"hook_event_name": "PermissionRequest", "agent_id": "a", "tool_name": "Bash", "tool_input": {"command": "make second"}});
    world.output(&["hook"], &asking.to_string());
    let request = world.request("the request", |_| true);
    hook(&world, "PostToolUseFailure", "make first");
    assert_eq!(world.json(&["inbox"])[0]["id"], request["id"]);
}

#[test]
fn parse_reads_a_screen_and_the_users_patterns() {
    let world = world();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/screens/2.1.358/perm-bash-short.txt");
    let reading = world.json(&["parse", file]);
    assert_eq!(
        (&reading["state"], &reading["dialog"]["kind"], &reading["dialog"]["options"][3]["label"]),
        (&json!("confirming"), &json!("permission"), &json!("No"))
    );
    assert!(String::from_utf8_lossy(&world.output(&["parse"], "$ ls\n❯ ").stdout).starts_with("not_claude"));
    assert!(world.fails(1, &["parse", "missing.txt"]).contains("missing.txt"));
}

#[test]
fn a_missing_or_old_zellij_is_named_with_the_fix() {
    let mut world = world();
    world.env.insert("PATH".into(), world.root().join("bin").display().to_string());
    assert!(world.fails(1, &[]).contains("not installed, or not on PATH: run `cargo install"));
    let old = world.root().join("bin/zellij");
    assert!(
        world
            .command(&[
                "/bin/sh",
                "-c",
                "printf '#!/bin/sh\\necho zellij 0.43.1\\n' > $0; /bin/chmod +x $0",
                old.to_str().unwrap()
            ])
            .status()
            .unwrap()
            .success()
    );
    assert!(world.fails(1, &[]).contains("0.43.1 is too old"));
}
