//! Input far past each limit is refused by a process that could not have held it.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use maalem_e2e::World;
use serde_json::json;

/// More than any process here may take.
const FLOOD: u64 = 512 << 20;

/// A world whose `maalem`, and all that it starts, has 192 MiB.
fn world() -> World {
    let world = World::empty();
    let script =
        format!("#!/bin/sh\nulimit -d {} && exec '{}' \"$@\"\n", 192 << 10, env!("CARGO_BIN_EXE_maalem"));
    world.write("capped", &script);
    // Not written in place: another test's fork could inherit the open file, and make it too busy to run.
    let mut install = world.command(&["install"]);
    assert!(
        install
            .arg(world.home.join("capped"))
            .arg(world.root().join("bin/maalem"))
            .status()
            .unwrap()
            .success()
    );
    world
}

/// Writes `opening`, and then a letter until the reader has had enough.
fn flood(mut sink: impl Write, opening: &str, letter: &str) {
    let chunk = letter.repeat(1 << 16);
    let mut chunks = std::iter::repeat_n(&*chunk, FLOOD as usize / chunk.len());
    let _ = sink
        .write_all(opening.as_bytes())
        .and_then(|()| chunks.try_for_each(|chunk| sink.write_all(chunk.as_bytes())));
}

/// The exit code and all that is printed, for a flood on stdin.
fn flooded(world: &World, arguments: &[&str], opening: &str, letter: &str) -> (Option<i32>, String) {
    let mut child = world.piped(arguments);
    flood(child.stdin.take().unwrap(), opening, letter);
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
fn a_socket_message_ends_its_connection_and_not_the_sidecar() {
    let world = world();
    let status = world.json(&["daemon", "start"]);
    for _ in 0..8 {
        let stream = UnixStream::connect(status["socket"].as_str().unwrap()).unwrap();
        flood(&stream, "", "x");
        let mut replies = Vec::new();
        // The connection is reset after the last reply.
        let _ = (&stream).read_to_end(&mut replies);
        assert!(String::from_utf8_lossy(&replies).contains("over the limit of 32 MiB"));
    }
    assert_eq!(world.json(&["daemon", "status"])["pid"], status["pid"]);
}

#[test]
fn a_hook_event_is_ignored_or_put_to_the_user() {
    let world = world();
    let opening = r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"rm "#;
    assert_eq!(flooded(&world, &["hook"], opening, "x"), (Some(0), String::new()));
    world.config("[[rule]]\ndeny = ['Bash(rm *)']\n");
    let (code, answer) = flooded(&world, &["hook"], opening, "x");
    assert!(code == Some(0) && answer.contains(r#""permissionDecision":"ask""#), "{answer}");
}

#[test]
fn a_command_is_asked_about() {
    let world = world();
    world.config("[[rule]]\nallow = ['Bash(ls *)']\n");
    let call = |words| json!({"tool_name": "Bash", "tool_input": {"command": "ls".to_owned() + &" x".repeat(words)}, "cwd": world.project});
    let output = world.output(&["rules", "check"], &format!("{}\n{}\n", call(10), call(4 << 20)));
    let verdicts = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    assert_eq!(verdicts.map(|line| line.unwrap()["verdict"].take()).collect::<Vec<_>>(), ["allow", "ask"]);
}

#[test]
fn stdin_is_refused_with_its_limit() {
    let world = world();
    for (arguments, limit) in
        [(&["run", "-"][..], 4), (&["send", "a", "-"], 4), (&["parse"], 16), (&["rules", "check"], 32)]
    {
        let (code, message) = flooded(&world, arguments, "", "家");
        assert!(
            code == Some(1) && message.contains(&format!("over the limit of {limit} MiB")),
            "{arguments:?}: {message}"
        );
    }
}

#[test]
fn a_config_is_named_and_the_last_good_one_stays_in_force() {
    let world = world();
    world.config("[[rule]]\ndeny = ['Bash(rm *)']\n");
    world.maalem(&["daemon", "start"]);
    let config = std::fs::File::options().write(true).open(world.home.join(".config/maalem/config.toml"));
    config.unwrap().set_len(FLOOD).unwrap();
    assert!(
        world.json(&["daemon", "status"])["config_error"]
            .as_str()
            .unwrap()
            .contains("over the limit of 1 MiB")
    );
    let event = json!({"hook_event_name": "PreToolUse", "cwd": world.project, "tool_name": "Bash", "tool_input": {"command": "rm x"}});
    assert!(String::from_utf8_lossy(&world.output(&["hook"], &event.to_string()).stdout).contains("deny"));
}
