//! Ten times the usual number of agents. They are simulated, since 500 real ones need 80 GB.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, SystemTime};

use maalem_e2e::{Session, World, process, until};
use serde_json::json;

use crate::commands::{dashboard_key, plugin_memory};
use crate::load::{cpu, memory_mb};
use crate::{Bench, median, ratio_row, row, run, time};

/// Processes that stand for agents, each with the status file that Claude would write.
struct Simulated(Vec<Child>);

impl Simulated {
    fn grow_to(&mut self, world: &World, count: usize) {
        while self.0.len() < count {
            let child = world.command(&["sleep", "3600"]).spawn().unwrap();
            let (pid, started) = (child.id(), maalem_e2e::process::stat(child.id()).unwrap()[19].clone());
            let status = json!({"pid": pid, "procStart": started, "sessionId": format!("s{pid}"), "cwd": world.project, "name": format!("a{pid}"), "status": "idle"});
            world.write(format!(".claude/sessions/{pid}.json"), &status.to_string());
            self.0.push(child);
        }
        until("the agents", || (world.json(&["ls"]).as_array().map(Vec::len) == Some(count)).then_some(()));
        std::thread::sleep(Duration::from_secs(2));
    }
}

impl Drop for Simulated {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

/// The time from one hook event to its line in `events`, and from one of every agent at once to the last line.
fn events(world: &World, agents: &Simulated) -> [Duration; 2] {
    let socket = world.json(&["daemon", "status"])["socket"].take();
    let mut events = world.lines(&["events"]);
    agents.0.iter().for_each(|_| drop(events.wait("an agent", |_| true)));
    let mut round = 0;
    let mut fire = |agents: &[Child]| {
        std::thread::sleep(Duration::from_millis(100));
        round += 1;
        let mode = format!("round {round}");
        time(|| {
            for agent in agents {
                let at = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
                let event = json!({"hook_event_name": "UserPromptSubmit", "permission_mode": mode});
                let call = json!({"hook": {"pid": agent.id(), "claude_dir": world.home.join(".claude"),
                    "unattended": false, "at": at, "denied": false, "asked": false, "event": event}});
                let mut link = UnixStream::connect(socket.as_str().unwrap()).unwrap();
                link.write_all(format!("{call}\n").as_bytes()).unwrap();
            }
            agents
                .iter()
                .for_each(|_| drop(events.wait("the event", |event| event["permission_mode"] == mode)));
        })
    };
    [median(agents.0[..30].chunks(1).map(&mut fire)), median((0..5).map(|_| fire(&agents.0)))]
}

pub fn agents(bench: &Bench) {
    let (world, mut agents) = (bench.world(), Simulated(Vec::new()));
    let session = Session::open(&world);
    let [few, many] = [50, 500].map(|count| {
        agents.grow_to(&world, count);
        let ls = median((0..50).map(|_| run(&world, &["maalem", "ls"], None)));
        let [idle] = cpu(&world, [&[process::SIDECAR]]);
        let key = dashboard_key(&session);
        let [one, all] = events(&world, &agents);
        ([ls, key, one, all], [idle, memory_mb(world.processes(process::SIDECAR)[0], "VmRSS")])
    });
    let work = ["`ls`", "a dashboard key", "a hook event to `events`", "an event from each at once"];
    for (index, work) in work.iter().enumerate() {
        ratio_row(
            &format!("500 simulated agents: {work}"),
            many.0[index],
            ("with 50", few.0[index]),
            Some(10.0),
        );
    }
    for (index, (work, unit)) in [("when idle", "% of a core"), ("memory", " MB")].iter().enumerate() {
        let (few, many) = (few.1[index], many.1[index]);
        row(
            &format!("500 simulated agents: the sidecar, {work}"),
            &format!("{many:.1}{unit}"),
            &format!("with 50, {few:.1}{unit}"),
            &format!("{:.2}x", many / few),
            Some(("10x", many <= 10.0 * few)),
        );
    }
    plugin_memory(&world, "500 simulated agents");
}
