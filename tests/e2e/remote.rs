//! Another machine: a second home behind a real sshd on loopback.

use std::process::Child;

use maalem_e2e::model::{bash, text};
use maalem_e2e::process::{self, Signal};
use maalem_e2e::{Gate, Session, World, until};
use serde_json::json;

use crate::inbox::id;
use crate::{Script, audit, pid_of, world};

/// Two worlds, where `ssh build1` in the near one logs into the far one.
pub struct Pair {
    sshd: Child,
    pub near: World,
    pub far: World,
}

fn shell(world: &World, script: &str) {
    let output = world.command(&["sh", "-ec", script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

impl Pair {
    pub fn new() -> Self {
        let (near, far) = (world(), world());
        let sshd = maalem_e2e::tool(&["sshd"]);
        let client = sshd.with_file_name("deb-openssh-client").join("usr/bin");
        let (home, client) = (far.home.display(), client.display());
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let environment: Vec<_> = far.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        far.write("sshd_config", &format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\nPidFile none\nStrictModes no\nUsePAM no\nSetEnv {}\n",
            environment.join(" ")
        ));
        shell(&far, &format!(
            "cd; {client}/ssh-keygen -q -t ed25519 -N '' -f host; {client}/ssh-keygen -q -t ed25519 -N '' -f user
             printf 'far:x:%s:%s::%s:/bin/sh\\nsshd:x:65534:65534::/:/bin/false\\n' $(id -u) $(id -g) $HOME > passwd
             echo far:x:$(id -g): > group; echo build1 $(cat host.pub) > known_hosts"
        ));
        near.write("ssh_config", &format!(
            "Host build1\nHostName 127.0.0.1\nPort {port}\nUser far\nIdentityFile {home}/user\nIdentitiesOnly yes\nHostKeyAlias build1\nUserKnownHostsFile {home}/known_hosts\n"
        ));
        // ssh takes its config from the real home folder unless it is told otherwise.
        shell(
            &near,
            &format!(
                "printf '#!/bin/sh\\nexec {client}/ssh -F %s/ssh_config \"$@\"\\n' $HOME > ../bin/ssh; chmod +x ../bin/ssh"
            ),
        );
        let mut command = far.command(&[
            sshd.to_str().unwrap(),
            "-D",
            "-f",
            &format!("{home}/sshd_config"),
            "-E",
            &format!("{home}/sshd.log"),
        ]);
        let sshd = command
            .env("NSS_WRAPPER_PASSWD", far.home.join("passwd"))
            .env("NSS_WRAPPER_GROUP", far.home.join("group"))
            .spawn()
            .unwrap();
        until("sshd to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
        near.config("[[remote]]\nhost = 'build1'\n");
        Self { sshd, near, far }
    }

    fn spawn(&self, name: &str) {
        self.near.maalem(&[
            "--host",
            "build1",
            "spawn",
            "--name",
            name,
            "--cwd",
            self.far.project.to_str().unwrap(),
        ]);
        self.near.agent("the far agent", |agent| {
            agent["host"] == "build1" && agent["name"] == name && agent["state"] == "idle"
        });
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(self.far.home.join("sshd.log")).unwrap_or_default());
        }
        self.sshd.kill().and_then(|()| self.sshd.wait()).unwrap();
    }
}

#[test]
fn a_far_request_is_approved_from_the_near_inbox_and_each_side_keeps_its_rules() {
    let pair = Pair::new();
    let (near, far) = (&pair.near, &pair.far);
    near.config("[[remote]]\nhost = 'build1'\n[[rule]]\nallow = ['Bash(mkdir *)']\n");
    far.config("[[rule]]\nallow = ['Bash(touch *)']\n");
    let session = Session::open(near);
    pair.spawn("builder");
    near.fails(3, &["send", "builder", &far.play([vec![bash("touch ruled")], vec![bash("mkdir asked")]])]);
    let request = near.request("the far request", |_| true);
    assert_eq!(
        (&request["agent_name"], &request["summary"]),
        (&json!("builder@build1"), &json!("mkdir asked"))
    );
    session.wait_for_bar("the far agent's badge", |bar| bar.contains("⚠ 1"));
    near.maalem(&["approve", id(&request)]);
    near.maalem(&["wait", "builder@build1"]);
    assert_eq!(audit(far), ["allow rule hook touch ruled", "allow user hook mkdir asked"]);
    assert_eq!(audit(near), [""; 0]);

    near.fails(3, &["send", "builder", &far.play([vec![bash("mkdir seen")]])]);
    session.send("\x1ba");
    crate::cockpit::read(&session, "│ mkdir seen");
    session.send("y");
    far.wait_for_file("seen");

    let quoted = "it's \"$HOME\"; `id`";
    assert_eq!(
        near.json(&["--host", "build1", "run", quoted, "--cwd", far.project.to_str().unwrap()])["text"],
        format!("Echo: {quoted}")
    );
    assert_eq!(near.json(&["--host", "build1", "audit"]).as_array().unwrap().len(), 3);
    let screen = near.output(&["--host", "build1", "--json", "parse"], "shell$ claude\n").stdout;
    assert!(String::from_utf8_lossy(&screen).contains("starting"), "stdin did not get there");
    near.term(&["maalem", "--host", "build1", "forget", "builder"]).wait("pass --yes");
    near.term(&["maalem", "chat", "builder@build1"]).wait("runs on another machine");
    let mut viewer = near.term(&["maalem", "--host", "build1", "attach", "builder"]);
    viewer.wait("❯\u{a0}");
    viewer.prompt("from afar");
    viewer.wait("Echo: from afar");
    viewer.send("\x1c");
    assert_eq!(viewer.exit_code(), 0);
}

#[test]
fn a_link_cut_in_mid_turn_loses_no_reply_and_doubles_no_answer() {
    let pair = Pair::new();
    let (near, far) = (&pair.near, &pair.far);
    pair.spawn("builder");
    let cut = || near.processes("ssh -F").into_iter().for_each(process::kill);
    let gate = Gate::default();
    let prompt = far.play([vec![text("Before."), bash("echo")], vec![gate.wait(), text("After.")]]);
    let mut send = near.lines(&["--host", "build1", "send", "builder", "--stream", &prompt]);
    send.wait("the first half", |event| event["type"] == "tool_result");
    let mut events = near.lines(&["events"]);
    events.wait("the agent", |event| event["type"] == "agent");
    cut();
    events.wait("the outage", |event| event["state"] == "unknown");
    gate.open();
    assert_eq!(
        send.wait("the end", |event| event["type"] == "done")["response"]["text"],
        "Before.\n\nAfter."
    );
    assert_eq!((send.seen.len(), far.model.prompts().len()), (5, 1));

    near.fails(3, &["send", "builder", &far.play([vec![bash("echo once >> log")]])]);
    let request = near.request("the request", |_| true);
    near.maalem(&["approve", id(&request)]);
    cut();
    assert!(!near.output(&["approve", id(&request)], "").status.success());
    far.maalem(&["wait", "builder"]);
    assert_eq!(std::fs::read_to_string(far.project.join("log")).unwrap(), "once\n");
}

#[test]
fn a_frozen_remote_shows_as_unknown_and_holds_up_nothing_local() {
    let pair = Pair::new();
    let (near, far) = (&pair.near, &pair.far);
    pair.spawn("builder");
    let frozen = pid_of(&far.json(&["daemon", "status"]));
    process::signal(frozen, Signal::STOP);
    assert_eq!(near.maalem(&["run", "still here"]), "Echo: still here\n");
    near.agent("the outage", |agent| agent["host"] == "build1" && agent["state"] == "unknown");
    assert!(String::from_utf8_lossy(&near.output(&["ls"], "").stderr).contains("build1"));
    process::signal(frozen, Signal::CONT);
    near.agent("the recovery", |agent| agent["host"] == "build1" && agent["state"] == "idle");
}

#[test]
fn a_host_that_is_set_up_for_logins_and_shared_connections_works() {
    let pair = Pair::new();
    let usual = std::fs::read_to_string(pair.near.home.join("ssh_config")).unwrap();
    let socket = pair.near.root().join("run/shared");
    let more = "RequestTTY force\nRemoteCommand tmux attach\nControlMaster auto\nControlPersist 1";
    pair.near.write("ssh_config", &format!("{usual}{more}\nControlPath {}\n", socket.display()));
    pair.spawn("builder");
    assert_eq!(pair.near.maalem(&["send", "builder", "hello"]), "Echo: hello\n");
    assert!(socket.exists());
}

#[test]
fn a_missing_or_mismatched_binary_is_named() {
    let pair = Pair::new();
    let trouble = |command: &str, expected: &str| {
        pair.near.config(&format!("[[remote]]\nhost = 'build1'\ncommand = {}\n", json!(command)));
        until(expected, || {
            pair.near.json(&["daemon", "start"])["remotes"][0]["error"]
                .as_str()?
                .contains(expected)
                .then_some(())
        });
    };
    trouble("no-such-maalem", "`no-such-maalem` is not installed on build1");
    assert!(pair.near.fails(1, &["--host", "build1", "ls"]).contains("is not installed on build1"));
    trouble(
        r#"echo welcome; echo '{"protocol": 99, "version": "9.0.0", "built": 0, "pid": 1}'; true"#,
        "maalem 9.0.0 on build1 does not match",
    );
}
