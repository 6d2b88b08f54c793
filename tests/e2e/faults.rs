//! Things that break around working agents, and places where maalem must work all the same.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use maalem_e2e::drill::Drill;
use maalem_e2e::everyday::bar_shows;
use maalem_e2e::faults::{self, Fault, Machine};
use maalem_e2e::model::{bash, call};
use maalem_e2e::process::{self, BRIDGE, HOLDER, SERVER, SIDECAR, Signal};
use maalem_e2e::{Gate, Session, tool, until};
use serde_json::json;

use crate::inbox::id;
use crate::{Script, TOUCH, audit, pid_of, spawn, world};

/// Runs the calling test on a machine of its own.
fn on_machine(test: impl FnOnce(&Machine)) {
    // Its owner's rights are needed to install it.
    tool(&["faketime"]);
    let name = std::thread::current().name().unwrap().to_owned();
    match faults::confine([name, "--exact".into(), "--nocapture".into(), "--quiet".into()]) {
        Some(success) => assert!(success, "it failed in its namespaces, or they could not be made"),
        None => test(&Machine::new(env!("CARGO_BIN_EXE_maalem"))),
    }
}

/// Each fault strikes a pane on its way to a dialog, and a `send` on its way to a call that a rule allows.
fn survive(machine: &Machine, faults: &[Fault]) {
    let (world, drill) = (&machine.world, Drill::start(machine, 1, 0));
    for fault in faults {
        let (gate, prompts) = (Gate::default(), world.model.prompts().len());
        std::thread::scope(|scope| {
            scope.spawn(|| drill.work(drill.agents().next().unwrap(), &gate));
            until("the prompt", || (world.model.prompts().len() > prompts).then_some(()));
            eprintln!("{fault:?}");
            let recovery = drill.round(*fault, Duration::ZERO, || gate.open());
            eprintln!("right again after {recovery:.1?}");
        });
    }
    drill.check_approvals();
}

#[test]
fn agents_outlast_killed_frozen_and_crashed_parts() {
    on_machine(|machine| survive(machine, &Fault::ALL[..11]));
}

#[test]
fn agents_outlast_what_befalls_the_machine_and_their_data_stays_private() {
    on_machine(|machine| {
        let world = &machine.world;
        rustix::process::umask(rustix::fs::Mode::empty());
        survive(machine, &Fault::ALL[11..]);
        world.maalem(&["search", "reply"]);
        let folders = [
            world.home.join(".local/state/maalem"),
            world.home.join(".local/share/maalem"),
            world.root().join("run/maalem"),
        ];
        for file in
            folders.iter().flat_map(walkdir::WalkDir::new).flatten().filter(|file| !file.path_is_symlink())
        {
            assert!(
                file.metadata().ok().is_none_or(|found| found.mode() & 0o077 == 0),
                "{file:?} is open to others"
            );
        }
    });
}

#[test]
fn files_are_watched_again_once_they_can_be() {
    on_machine(|machine| {
        let world = &machine.world;
        spawn(world, "a");
        let status_files =
            format!(" ino:{:x} ", world.home.join(".claude/sessions").metadata().unwrap().ino());
        let is_watched = || {
            let descriptors =
                std::fs::read_dir(format!("/proc/{}/fdinfo", world.processes(SIDECAR)[0])).unwrap();
            descriptors
                .flat_map(|file| std::fs::read_to_string(file?.path()))
                .any(|info| info.contains(&status_files))
        };
        machine.suffer(Fault::NoWatches, || {
            world.agent("the agent", |agent| agent["headless"] == true);
            assert_eq!(world.maalem(&["send", "a", "hello"]), "Echo: hello\n");
            assert!(!is_watched());
        });
        until("a watch", || is_watched().then_some(()));
    });
}

#[test]
fn on_a_full_disk_nothing_is_approved_unrecorded_and_denials_hold() {
    on_machine(|machine| {
        let world = &machine.world;
        world.config("[[rule]]\nallow = ['Bash(touch *)']\ndeny = ['Bash(mkdir *)']\n");
        spawn(world, "a");
        world.maalem(&["send", "a", &world.play([vec![bash("touch before")]])]);
        // This row is cut short where the audit's last block ends.
        let long = call("Bash", json!({"command": "touch wanted", "description": "long ".repeat(1000)}));
        machine.suffer(Fault::FullDisk, || {
            world.agent("the agent", |agent| agent["headless"] == true);
            world.fails(3, &["send", "a", &world.play([vec![bash("mkdir denied")], vec![long]])]);
            let request = world.request("the request", |_| true);
            assert!(world.fails(1, &["approve", id(&request)]).contains("No space left"));
            assert_eq!(["denied", "wanted"].map(|file| world.project.join(file).exists()), [false, false]);
        });
        world.maalem(&["approve", id(&world.request("the request", |_| true))]);
        world.wait_for_file("wanted");
        assert_eq!(
            audit(world),
            [
                "allow rule hook touch before",
                "deny rule pre_tool_use mkdir denied",
                "allow user hook touch wanted"
            ]
        );
        let sidecar = world.processes(SIDECAR);
        world.maalem(&["daemon", "stop"]);
        assert!(!process::is_alive(sidecar[0]));
    });
}

#[test]
fn the_main_job_runs_in_a_long_home_with_spaces_and_other_scripts_and_no_runtime_folder() {
    let mut world = world();
    let home = world.root().join(format!("Zoë's \"дом\" 家 {}", "long ".repeat(30).trim()));
    std::fs::rename(&world.home, &home).unwrap();
    world.project = home.join("my проект");
    std::fs::create_dir(&world.project).unwrap();
    world.env.insert("HOME".into(), home.display().to_string());
    world.env.insert("NO_COLOR".into(), "1".into());
    world.env.remove("XDG_RUNTIME_DIR");
    world.home = home;
    world.trust(&[&world.project]);
    world.config(TOUCH);
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.play([vec![bash("touch allowed")], vec![bash("mkdir asked")]]));
    session.wait_for_bar("the dialog", |bar| bar_shows(bar, "confirming"));
    assert_eq!(audit(&world), ["allow rule hook touch allowed"]);
    assert_eq!(world.maalem(&["run", "a\ttab"]), "Echo: a\ttab\n");

    let mut ls =
        world.command(&["maalem", "events"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(ls.stdout.take());
    world.maalem(&["approve", id(&world.request("the request", |_| true))]);
    let closed = ls.wait_with_output().unwrap();
    assert!(closed.status.success() && closed.stderr.is_empty(), "{closed:?}");
    let socket = std::path::PathBuf::from(world.json(&["daemon", "status"])["socket"].as_str().unwrap());
    drop(session);
    drop(world);
    std::fs::remove_dir_all(socket.parent().unwrap()).unwrap();
}

#[test]
fn a_watcher_that_crashes_while_the_session_is_detached_is_back_on_attaching() {
    let world = world();
    let session = Session::open(&world);
    session.claude("");
    session.prompt(&world.play([vec![bash("touch asked")]]));
    session.wait_for_bar("the dialog", |bar| bar_shows(bar, "confirming"));
    session.detach();
    let bridge = world.processes(BRIDGE);
    faults::crash_plugin(&world, true);
    until("its bridge to end", || (!process::is_alive(bridge[0])).then_some(()));
    world.maalem(&["approve", id(&world.request("the request", |_| true))]);
    Session::open(&world).wait_for_bar("the turn's end", |bar| bar_shows(bar, "idle"));
}

#[test]
fn an_agent_that_loses_its_terminal_is_exited_while_its_process_lingers() {
    let world = world();
    world.settings(json!({"hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "sleep 60", "timeout": 60}]}]}}));
    let session = Session::open(&world);
    session.claude("");
    let agent = world.agent("its pane", |agent| !agent["pane"].is_null());
    world.processes(SERVER).into_iter().for_each(process::kill);
    world.agent("its end", |agent| agent["state"] == "exited");
    assert!(process::is_alive(pid_of(&agent)));
}

#[test]
fn a_prompt_waits_for_a_holder_that_stalls_and_for_a_bridge_that_is_replaced() {
    let world = world();
    let session = Session::open(&world);
    session.claude("--name pane");
    session.wait_for_bar("the agent", |bar| bar_shows(bar, "idle"));
    spawn(&world, "headless");
    let [holder, bridge] = [HOLDER, BRIDGE].map(|name| world.processes(name)[0]);
    [holder, bridge].into_iter().for_each(|pid| process::signal(pid, Signal::STOP));
    let sends = ["headless", "pane"].map(|agent| world.lines(&["send", agent, "hello"]));
    until("the frozen bridge to be given up on", || (!process::is_alive(bridge)).then_some(()));
    process::signal(holder, Signal::CONT);
    for mut send in sends {
        assert_eq!(send.wait("the reply", |_| true)["text"], "Echo: hello");
    }
    assert_eq!(world.model.prompts(), ["hello", "hello"]);
}
