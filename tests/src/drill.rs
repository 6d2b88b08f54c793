//! Puts working agents through one fault after another, and checks what must hold after each. The tests and the soak
//! share it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::faults::{Fault, Machine, oldest};
use crate::model::{bash, text};
use crate::process::{BRIDGE, HOLDER, PIPE, SERVER, SIDECAR};
use crate::{Block, DEADLINE, Gate, Session, World, process, until};

/// The agent in the first pane. It stops at a dialog during each fault, which `ls`, the inbox and the bar must show.
const WITNESS: &str = "witness";

pub struct Drill<'a> {
    machine: &'a Machine,
    world: &'a World,
    session: Mutex<Session<'a>>,
    headless: Vec<String>,
    panes: Vec<String>,
    /// The pid of each agent, unless a fault has taken its terminal.
    living: Mutex<BTreeMap<String, u32>>,
    /// The commands of turns that ended with their agent, which may or may not have run.
    lost: Mutex<Vec<String>>,
    turns: AtomicUsize,
}

/// A command that appends its name to a file.
fn log(name: &str) -> Block {
    bash(&format!("./log {name}"))
}

impl<'a> Drill<'a> {
    /// Starts the witness and this many other agents.
    pub fn start(machine: &'a Machine, headless: usize, panes: usize) -> Self {
        let world = &machine.world;
        world.config("[[rule]]\nallow = ['Bash(./log rule-*)']\ndeny = ['Bash(./log never-*)']\n");
        world.write(world.project.join("log"), "#!/bin/sh\necho $1 >> ran\n");
        world.write(world.project.join("ran"), "");
        assert!(world.command(&["chmod", "+x", "log"]).status().unwrap().success());
        let names = |kind, count| (0..count).map(|index| format!("{kind}{index}")).collect();
        let drill = Self {
            machine,
            world,
            session: Self::open(world).into(),
            headless: names("h", headless),
            panes: names("p", panes),
            living: Mutex::default(),
            lost: Mutex::default(),
            turns: AtomicUsize::new(0),
        };
        drill.start_agents();
        drill
    }

    fn open(world: &World) -> Session<'_> {
        let session = Session::with(world, &[], 160, 40);
        Session::action(world, &["rename-tab", "first"]);
        session.claude(&format!("--name {WITNESS}"));
        session
    }

    /// Starts those that are missing.
    fn start_agents(&self) {
        let world = self.world;
        for name in self.agents().chain([WITNESS]).filter(|name| self.pid_of(name).is_none()) {
            if self.headless.iter().any(|headless| headless == name) {
                world.maalem(&["spawn", "--name", name]);
            } else if name != WITNESS {
                world.maalem(&["new", "--tab", name]);
                Session::action(world, &["go-to-tab", "1"]);
            }
            let agent = world.agent(name, |agent| agent["name"] == name && agent["state"] == "idle");
            self.living.lock().unwrap().insert(name.into(), agent["pid"].as_u64().unwrap() as u32);
        }
    }

    /// All but the witness.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.headless.iter().chain(&self.panes).map(String::as_str)
    }

    fn pid_of(&self, agent: &str) -> Option<u32> {
        self.living.lock().unwrap().get(agent).copied()
    }

    /// What a command prints, or nothing while a fault keeps it from working.
    fn list(&self, command: &str) -> Vec<Value> {
        serde_json::from_slice(&self.world.output(&[command, "--json"], "").stdout).unwrap_or_default()
    }

    fn ran(&self) -> Vec<String> {
        std::fs::read_to_string(self.world.project.join("ran")).unwrap().lines().map(Into::into).collect()
    }

    fn approve_for(&self, agent: &str) {
        for request in self.list("inbox").iter().filter(|request| request["agent_name"] == agent) {
            self.world.output(&["approve", request["id"].as_str().unwrap()], "");
        }
        self.dismiss_notices();
    }

    /// Claude can put up a notice of its own when it finds that a day has passed. Its last option changes nothing.
    fn dismiss_notices(&self) {
        for request in self.list("inbox").iter().filter(|request| request["kind"] == "other") {
            if let Some(last) = request["options"].as_array().and_then(|options| options.last()?.as_str()) {
                println!("dismissing {}", request["summary"]);
                self.world.output(&["answer", request["id"].as_str().unwrap(), last], "");
            }
        }
    }

    /// What maalem knows of an agent, for a failure's message.
    fn describe(&self, agent: &str) -> String {
        let record = self
            .list("ls")
            .into_iter()
            .rfind(|found| found["pid"].as_u64() == self.pid_of(agent).map(u64::from))
            .unwrap_or_default();
        let mut text = format!("{record}\n");
        for request in self.list("inbox").iter().filter(|request| request["agent_name"] == agent) {
            let refusal = self.world.output(&["approve", request["id"].as_str().unwrap()], "").stderr;
            text += &format!("{request}\n{}", String::from_utf8_lossy(&refusal));
        }
        let log = std::fs::read_to_string(self.world.home.join(".local/state/maalem/sidecar.log"))
            .unwrap_or_default();
        let lines = log.lines().filter(|line| {
            line.contains(record["id"].as_str().unwrap_or_default()) || line.ends_with("started")
        });
        let lines: Vec<_> = lines.collect();
        text + &lines[lines.len().saturating_sub(20)..].join("\n")
    }

    /// One turn, whose call a rule allows once `gate` opens. A fault may keep the prompt from being sent or leave the
    /// call to the user, but must say so.
    pub fn work(&self, agent: &str, gate: &Gate) {
        let Some(pid) = self.pid_of(agent) else { return };
        let turn = self.turns.fetch_add(1, Ordering::Relaxed);
        let (name, reply) = (format!("rule-{turn}"), format!("Reply {turn}."));
        let steps = [vec![gate.wait(), log(&name)], vec![text(&reply)]];
        let prompt = self.world.model.script(&format!("t{turn}"), steps);
        let sent = || self.world.model.prompts().iter().filter(|seen| **seen == prompt).count();
        let (deadline, mut said) = (Instant::now() + DEADLINE * 2, String::new());
        let mut waits = false;
        while !(waits && self.ran().contains(&name)) {
            if self.pid_of(agent) != Some(pid) {
                return self.lost.lock().unwrap().push(name);
            }
            assert!(
                Instant::now() < deadline,
                "{agent} is stuck in turn {turn}: {said}{}",
                self.describe(agent)
            );
            if sent() > 0 {
                assert!(waits, "{agent} took turn {turn}, but: {said}");
                self.approve_for(agent);
            } else {
                let output = self.world.output(&["send", agent, &prompt], "");
                if output.status.success() {
                    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), reply);
                    break;
                }
                self.dismiss_notices();
                (waits, said) =
                    (output.status.code() == Some(3), String::from_utf8_lossy(&output.stderr).into());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        assert_eq!(sent(), 1, "the sends of turn {turn}");
    }

    /// Has `fault` strike in the middle of a turn of the witness, and last for at least `length`. `during` is called
    /// while it does. Returns how long after its end the state was right again.
    pub fn round(&self, fault: Fault, length: Duration, during: impl FnOnce()) -> Duration {
        let (world, gate, mut session) = (self.world, Gate::default(), self.session.lock().unwrap());
        let turn = self.turns.fetch_add(1, Ordering::Relaxed);
        let name = format!("user-{turn}");
        let steps = [vec![gate.wait(), log(&format!("never-{turn}"))], vec![log(&name)]];
        let prompt = world.model.script(&format!("t{turn}"), steps);
        session.prompt(&prompt);
        self.wait_for(&session, "thinking", '●');

        let status = world.home.join(format!(".claude/sessions/{}.json", self.pid_of(WITNESS).unwrap()));
        let doomed = self.doom(fault);
        self.machine.suffer(fault, || {
            let began = Instant::now();
            during();
            gate.open();
            // Claude itself says that it has got past the denied call, as far as its dialog.
            let asks = || std::fs::read_to_string(&status).is_ok_and(|status| status.contains("\"waiting\""));
            until("Claude to go on", || (fault == Fault::Kill(SERVER) || asks()).then_some(()));
            std::thread::sleep(length.saturating_sub(began.elapsed()));
        });

        let ended = Instant::now();
        until("the agents that have a terminal, and no others", || {
            let listed = self.list("ls");
            let state = |pid| listed.iter().find(|agent| agent["pid"] == pid).map(|agent| &agent["state"]);
            let is_there =
                |pid: &u32| state(*pid).is_some_and(|state| state != "exited" && state != "unknown");
            let has_gone = |pid: &u32| state(*pid).is_none_or(|state| state == "exited");
            (self.living.lock().unwrap().values().all(is_there) && doomed.iter().all(has_gone)).then_some(())
        });
        let recovery;
        if fault == Fault::Kill(SERVER) {
            until("the bridge and its pipes to end", || self.has_bridges(0).then_some(()));
            recovery = ended.elapsed();
            self.lost.lock().unwrap().push(name);
            *session = Self::open(world);
        } else {
            let is_it = |request: &Value| request["input"]["command"] == format!("./log {name}");
            let request = until("the request", || self.list("inbox").into_iter().find(is_it));
            self.wait_for(&session, "confirming", '⚠');
            recovery = ended.elapsed();
            world.maalem(&["approve", request["id"].as_str().unwrap()]);
            until("the approved command", || self.ran().contains(&name).then_some(()));
            self.wait_for(&session, "idle", '○');
        }
        self.start_agents();
        until("one sidecar and one bridge", || {
            (world.processes(SIDECAR).len() == 1 && self.has_bridges(1)).then_some(())
        });
        process::wait_for_rest(world.processes(""));
        recovery
    }

    /// Takes the agents whose terminal `fault` ends off the list of the living, and returns their pids.
    fn doom(&self, fault: Fault) -> Vec<u32> {
        let mut living = self.living.lock().unwrap();
        let Fault::Kill(host @ (HOLDER | SERVER)) = fault else { return Vec::new() };
        let host = oldest(self.world, host).unwrap();
        let parent = |pid: &u32| process::stat(*pid)?[1].parse().ok();
        let is_inside = |pid| std::iter::successors(Some(pid), parent).any(|above| above == host);
        let doomed: Vec<_> = living.extract_if(.., |_, pid| is_inside(*pid)).map(|(_, pid)| pid).collect();
        assert!(!doomed.is_empty());
        doomed
    }

    fn has_bridges(&self, count: usize) -> bool {
        self.world.processes(BRIDGE).len() == count && self.world.processes(PIPE).len() == count * 2
    }

    /// Waits for the witness's state in `ls` and its badge in the bar.
    #[track_caller]
    fn wait_for(&self, session: &Session, state: &str, badge: char) {
        let is_it = |agent: &Value| agent["name"] == WITNESS && agent["state"] == state;
        until(state, || {
            self.dismiss_notices();
            self.list("ls").iter().any(is_it).then_some(())
        });
        session.wait_for_bar(state, |bar| {
            bar.contains(&format!("first {badge}")) && !bar.contains("sidecar down")
        });
    }

    /// Checks that each command that should run has run once, with one approval in the audit, and that no other has.
    /// Returns their number.
    pub fn check_approvals(&self) -> usize {
        let lost = self.lost.lock().unwrap();
        let audit = self.world.json(&["audit", "--verdict", "allow"]);
        let (mut ran, mut approved) = (self.ran(), Vec::new());
        for row in audit.as_array().unwrap() {
            let name = row["input"]["command"].as_str().and_then(|command| command.strip_prefix("./log "));
            let name = name.unwrap_or_else(|| panic!("{row}")).to_owned();
            assert!(name.starts_with("rule-") || name.starts_with("user-") && row["by"] == "user", "{row}");
            // An agent can die between an approval and its command.
            approved.extend((ran.contains(&name) || !lost.contains(&name)).then_some(name));
        }
        ran.sort();
        approved.sort();
        assert_eq!(ran, approved);
        ran.dedup();
        assert_eq!(ran.len(), approved.len(), "a command ran twice: {approved:?}");
        let finished = ran.iter().filter(|name| !lost.contains(name)).count();
        assert_eq!(finished + lost.len(), self.turns.load(Ordering::Relaxed));
        ran.len()
    }
}
