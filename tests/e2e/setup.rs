//! Set-up, uninstall, the doctor, the archive and the demo.

#[path = "../../sidecar/examples/demo.rs"]
#[allow(dead_code)]
mod demo;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use maalem_e2e::model::bash;
use maalem_e2e::{Session, World, process, until};
use serde_json::{Value, json};

use crate::{PROCEED, Script, audit, spawn, state, world};

const RULES: &str = "[[rule]]\ndeny = ['Bash(touch denied)']\n[[rule]]\nallow = ['Bash(touch allowed)']\n";
const ONCE: [&str; 2] = ["deny rule pre_tool_use touch denied", "allow rule hook touch allowed"];

fn read(world: &World, path: &str) -> String {
    fs::read_to_string(world.home.join(path)).unwrap()
}

fn check(world: &World, name: &str) -> Value {
    let checks: Value = serde_json::from_slice(&world.output(&["doctor", "--json"], "").stdout).unwrap();
    checks.as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
}

/// A turn with a call that a rule denies, one that a rule allows, and one that is left to the user.
fn three_calls(world: &World) -> String {
    world.config(RULES);
    world.play(["denied", "allowed", "asked"].map(|name| vec![bash(&format!("touch {name}"))]))
}

#[track_caller]
fn assert_each_was_handled_once(world: &World) {
    let request = world.request("the third call", |request| request["input"]["command"] == "touch asked");
    assert_eq!(audit(world), ONCE);
    assert_eq!(world.json(&["inbox"]).as_array().unwrap().len(), 1);
    // A second copy of the hooks would be waiting as well.
    until("one waiting hook", || (world.processes("maalem hook").len() == 1).then_some(()));
    world.maalem(&["approve", request["id"].as_str().unwrap()]);
    world.wait_for_file("asked");
    assert_eq!(audit(world)[2..], ["allow user hook touch asked"]);
}

#[test]
fn setting_up_twice_and_uninstalling_changes_only_our_entries_in_claudes_settings() {
    let world = world();
    let settings = json!({
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]},
        "enabledPlugins": {"other@elsewhere": false},
        "extraKnownMarketplaces": {},
    });
    let link = world.home.join(".claude/settings.json");
    world.write("dotfiles/claude.json", &settings.to_string());
    fs::remove_file(&link).unwrap();
    symlink("../dotfiles/claude.json", &link).unwrap();
    let now = || serde_json::from_str::<Value>(&read(&world, "dotfiles/claude.json")).unwrap();

    assert!(world.maalem(&["setup", "--yes"]).contains("$ claude plugin install maalem@maalem"));
    assert_eq!(now()["enabledPlugins"], json!({"other@elsewhere": false, "maalem@maalem": true}));
    assert_eq!(world.json(&["setup", "--yes"])["changes"], json!([]));
    assert!(!world.home.join(".config/maalem").exists(), "a preset was turned on unasked");
    assert_eq!(check(&world, "hooks")["status"], "ok");

    world.maalem(&["uninstall", "--yes"]);
    assert_eq!(now(), settings);
    assert!(link.is_symlink());
    assert_eq!(check(&world, "hooks")["fix"], "run `maalem setup`");
    assert!(world.maalem(&["uninstall"]).contains("nothing to take back"));
}

#[test]
fn after_setup_a_plain_zellij_and_an_old_claude_are_watched_with_no_prompt() {
    let world = world();
    world.install_claude("2.1.200");
    let prompt = three_calls(&world);
    world.maalem(&["setup", "--yes"]);
    let term = world.sized_term(&["zellij"], 120, 40);
    term.wait("shell$");
    term.send("claude\r");
    term.wait("❯\u{a0}");
    world.agent("an agent in a pane", |agent| agent["pane"] == 0 && agent["state"] == "idle");
    assert_eq!(check(&world, "sessions")["detail"], "1 running, all watched");
    term.prompt(&prompt);
    world.request("the third call", |request| request["input"]["command"] == "touch asked");
    term.wait(PROCEED);
    assert_eq!(
        world.maalem(&["status", "--format", "{waiting?⚠{waiting}}{idle?, idle} of {total}"]),
        "⚠1 of 1\n"
    );
    assert_each_was_handled_once(&world);
    term.send("\x1ba");
    term.wait("? help");
    assert!(!term.take_output().contains("(y/n)"));
}

#[test]
fn hooks_from_both_setup_and_the_launcher_act_once() {
    let world = world();
    let prompt = three_calls(&world);
    world.maalem(&["setup", "--yes"]);
    let session = Session::open(&world);
    assert!(!session.take_output().contains("(y/n)"));
    session.claude("");
    session.wait_for_bar("the idle agent", |bar| bar.contains('○'));
    session.prompt(&prompt);
    assert_each_was_handled_once(&world);
    until("one pair of pipes", || (world.processes(process::PIPE).len() == 2).then_some(()));
}

#[test]
fn hooks_from_both_setup_and_a_holder_act_once_and_the_agent_cannot_uninstall_them() {
    let world = world();
    let prompt = three_calls(&world);
    world.maalem(&["setup", "--yes"]);
    let agent = spawn(&world, "both");
    world.fails(3, &["send", &agent, &prompt]);
    assert_each_was_handled_once(&world);
    world.maalem(&["wait", &agent]);

    let commands = "maalem uninstall --yes 2> said; maalem setup --yes --preset edit-project 2>> said";
    world.fails(3, &["send", &agent, &world.play([vec![bash(commands)]])]);
    world.maalem(&["approve", world.json(&["inbox"])[0]["id"].as_str().unwrap()]);
    world.maalem(&["wait", &agent]);
    let said = fs::read_to_string(world.project.join("said")).unwrap();
    assert_eq!(said.matches("started by an agent may not").count(), 2, "{said}");
    assert!(read(&world, ".claude/settings.json").contains("maalem@maalem"));
    assert_eq!(read(&world, ".config/maalem/config.toml"), RULES);
}

#[test]
fn setup_offers_presets_shows_its_changes_and_asks() {
    let world = world();
    let converse = |last: &str| {
        let mut term = world.sized_term(&["maalem", "setup"], 120, 60);
        for (question, answer) in [("read-only?", "y"), ("edit-project?", ""), ("build-test?", "n")] {
            term.wait(question);
            term.send(&format!("{answer}\r"));
        }
        let shown = term.wait("Make these changes?");
        for line in ["+    \"zellij:link\"", "+    WriteToStdin", "+presets = [\"read-only\"]"] {
            assert!(shown.contains(line), "{shown}");
        }
        term.send(last);
        term.exit_code()
    };
    assert_eq!(converse("\r"), 1);
    assert!(!world.home.join(".local").exists() && !world.home.join(".config/maalem").exists());
    assert_eq!(converse("y\r"), 0);
    assert_eq!(read(&world, ".config/maalem/config.toml"), "presets = [\"read-only\"]\n");
    let accepted = world.command(&["zellij", "setup", "--check"]).output().unwrap();
    assert!(String::from_utf8_lossy(&accepted.stdout).contains("Well defined"), "{accepted:?}");
}

/// A world in which `claude` has nothing to do, so that only our own edits are tried.
fn hooked_world() -> World {
    let world = world();
    let source = json!({"source": "directory", "path": world.home.join(".local/share/maalem/hooks")});
    world.settings(json!({"enabledPlugins": {"maalem@maalem": true}, "extraKnownMarketplaces": {"maalem": {"source": source}}}));
    world
}

fn uninstall_all_but_hooks(world: &World) {
    let settings = read(world, ".claude/settings.json");
    world.settings(json!({}));
    world.maalem(&["uninstall", "--yes"]);
    world.write(".claude/settings.json", &settings);
}

#[test]
fn the_users_files_come_back_byte_for_byte() {
    let world = hooked_world();
    let link = world.home.join(".config/zellij/config.kdl");
    fs::remove_file(&link).unwrap();
    symlink("../../mine.kdl", &link).unwrap();
    let cases = [
        ("", ""),
        ("// é, and no last newline", "# mine\n[[rule]]\npresets = ['read-only']\nin = '~/a'"),
        ("theme \"nord\"\r\n/-load_plugins {\r\n}\r\n", "\u{feff}#:schema x.json\r\npresets = []\r\n"),
        (
            "load_plugins { // é\n\t\"file:/other.wasm\" { a 1; }\n\t// }\n} // end\n",
            "presets = [\n  'edit-project', # why\n]\n",
        ),
        ("load_plugins { \"zellij:link\"; }", "presets=['read-only']"),
        ("load_plugins {}\n", "#:schema x.json\n"),
        ("load_plugins // none\n", "# only a comment"),
    ];
    for (kdl, toml) in cases {
        let files = [
            ("mine.kdl", kdl),
            (".config/maalem/config.toml", toml),
            (".cache/zellij/permissions.kdl", "\"/other.wasm\" {\n    RunCommands\n}"),
        ];
        files.iter().for_each(|(path, text)| world.write(path, text));
        let setup = ["setup", "--yes", "--preset", "build-test", "--preset", "read-only"];
        world.maalem(&setup);
        assert_eq!(world.json(&setup)["changes"], json!([]), "{kdl}");
        let config = read(&world, "mine.kdl");
        assert_eq!(config.matches("role \"watcher\"").count(), 1, "{config}");
        let had_list = kdl.starts_with("load_plugins");
        assert_eq!(config.contains("zellij:link"), !had_list || kdl.contains("zellij:link"), "{config}");
        assert!(world.maalem(&["rules", "check", "Bash(cargo test)"]).contains("allow"), "{toml}");
        uninstall_all_but_hooks(&world);
        files.iter().for_each(|(path, text)| assert_eq!(read(&world, path), *text));
        assert!(link.is_symlink());
    }
}

#[test]
fn uninstall_removes_the_files_that_setup_made_and_keeps_later_edits() {
    let world = hooked_world();
    fs::remove_dir_all(world.home.join(".config")).unwrap();
    let setup = || world.maalem(&["setup", "--yes", "--preset", "read-only"]);
    setup();
    uninstall_all_but_hooks(&world);
    for made in [".config/zellij", ".config/maalem", ".cache/zellij/permissions.kdl"] {
        assert!(!world.home.join(made).exists(), "{made}");
    }

    setup();
    let (kdl, toml) = (".config/zellij/config.kdl", ".config/maalem/config.toml");
    let edited =
        read(&world, kdl).replace("{ role \"watcher\"; }", "{\n  role \"watcher\"\n }\n    \"mine\"");
    world.write(kdl, &edited);
    world.config("presets = ['build-test', 'read-only'] # mine\n");
    uninstall_all_but_hooks(&world);
    assert_eq!(read(&world, kdl), "load_plugins {\n    \"zellij:link\"\n    \"mine\"\n}\n");
    assert_eq!(read(&world, toml), "presets = ['build-test'] # mine\n");

    world.write(kdl, "// no last newline");
    setup();
    world.write(kdl, &(read(&world, kdl) + "theme \"nord\"\n"));
    uninstall_all_but_hooks(&world);
    assert_eq!(read(&world, kdl), "// no last newline\ntheme \"nord\"\n");
}

#[test]
fn bad_and_read_only_files_are_named_and_left_alone() {
    let world = world();
    let files = [
        (".claude/settings.json", "{\"model\": ", "settings.json is not valid JSON"),
        (".config/zellij/config.kdl", "theme \"a\"\nkeybinds {\n", "config.kdl:2: this is not valid KDL"),
        (".config/maalem/config.toml", "\npresets = [", "config.toml:2: "),
    ];
    files.iter().for_each(|(path, text, _)| world.write(path, text));
    let setup = ["setup", "--yes", "--preset", "read-only"];
    let message = world.fails(1, &setup);
    for (path, text, cause) in files {
        assert!(message.contains(cause), "{message}");
        assert_eq!(read(&world, path), text);
    }
    assert!(read(&world, ".cache/zellij/permissions.kdl").contains("maalem.wasm"));
    assert!(world.fails(1, &["doctor"]).contains("broken: config, hooks, watcher"));

    for (path, ..) in files {
        world.write(path, "");
        fs::set_permissions(world.home.join(path), fs::Permissions::from_mode(0o444)).unwrap();
    }
    assert_eq!(world.fails(1, &setup).matches(" is read-only").count(), 3);
    files.iter().for_each(|(path, ..)| assert_eq!(read(&world, path), ""));
}

#[test]
fn the_doctor_passes_a_fresh_home_and_names_the_fix_for_a_moved_binary() {
    let world = world();
    assert!(world.maalem(&["doctor"]).contains("no Zellij session is running"));
    world.maalem(&["setup", "--yes"]);
    let link = world.home.join(".local/share/maalem/maalem");
    fs::remove_file(&link).unwrap();
    symlink(world.home.join("gone"), &link).unwrap();
    let found = check(&world, "link");
    assert_eq!((&found["status"], &found["fix"]), (&json!("broken"), &json!("run `maalem setup`")));
    world.maalem(&["setup"]);
    world.maalem(&["doctor"]);
}

#[test]
fn the_main_job_runs_from_the_archive_in_an_empty_home() {
    let mut world = world();
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts");
    let succeed = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let dist = scripts.join("dist").display().to_string();
    let archive =
        succeed(&mut world.command(&[&dist, "--binary", env!("CARGO_BIN_EXE_maalem"), "--out", "."]));
    fs::remove_file(world.root().join("bin/maalem")).unwrap();
    succeed(&mut world.command(&[
        "sh",
        "-c",
        "tar xzf \"$0\" && maalem-*/install && rm -r maalem-*",
        &archive,
    ]));
    let prefix = world.home.join(".local");
    for file in
        ["man/man1/maalem-rules-check.1", "zsh/site-functions/_maalem", "doc/maalem/config.schema.json"]
    {
        assert!(prefix.join("share").join(file).metadata().unwrap().len() > 0, "{file}");
    }
    *world.env.get_mut("PATH").unwrap() += &format!(":{}/bin", prefix.display());

    fs::remove_dir_all(world.home.join(".config")).unwrap();
    let prompt = three_calls(&world);
    let session = Session::open(&world);
    // At its first run Zellij writes its defaults, and floats its release notes.
    let written = read(&world, ".config/zellij/config.kdl");
    assert!(
        !written.lines().any(|line| line.starts_with("session_serialization") || line.starts_with("show_"))
    );
    until("the session that asked to leave no trace", || {
        let listed = world.command(&["zellij", "list-sessions", "--short"]).output().unwrap();
        (listed.stdout == b"test\n").then_some(())
    });
    session.answer("Release Notes", "\x1b");
    session.claude("");
    state(&world, "idle");
    session.prompt(&prompt);
    session.wait_for_bar("the waiting agent", |bar| bar.contains('⚠'));
    assert_each_was_handled_once(&world);
    assert_eq!(prefix.join("share/maalem/maalem").read_link().unwrap(), prefix.join("bin/maalem"));
    assert_eq!(world.maalem(&["run", "hello"]), "Echo: hello\n");

    let complete = "source ~/.local/share/bash-completion/completions/maalem
        COMP_WORDS=(maalem rules ba) COMP_CWORD=2; _maalem maalem ba rules; echo $COMPREPLY";
    assert_eq!(succeed(&mut world.command(&["bash", "-c", complete])), "backtest");
}

#[test]
fn the_demo_shows_agents_that_ask_work_fail_and_finish() {
    let world = world();
    let layout = demo::stage(&world);
    let term = world.sized_term(&["maalem", "--layout", &layout.to_string_lossy()], 140, 40);
    term.wait("Ctrl q ends the demo");
    for (name, state) in [("billing", "error"), ("tests", "tool_running"), ("docs", "idle")] {
        world.agent(name, |agent| agent["name"] == name && agent["state"] == state);
    }
    for tool in ["Bash", "Edit", "AskUserQuestion"] {
        world.request(tool, |request| request["tool"] == tool);
    }
    assert_eq!(world.maalem(&["status", "--format", "{waiting} {failed} {total}"]), "3 1 6\n");
    assert!(audit(&world).contains(&"deny rule pre_tool_use git push --force origin main".into()));
}
