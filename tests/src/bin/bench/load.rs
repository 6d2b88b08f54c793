//! What maalem costs while it only watches.

use std::time::Duration;

use maalem_e2e::model::{bash, text};
use maalem_e2e::{Block, Session, Term, World, process};
use serde_json::json;

use crate::{Bench, median, ratio_row, row, time};

const WINDOW: Duration = Duration::from_secs(20);

pub fn memory_mb(pid: u32, field: &str) -> f64 {
    process::memory_kb(pid, field) as f64 * 1024.0 / 1e6
}

/// The share of a core, in percent, that each group of processes takes.
pub fn cpu<const N: usize>(world: &World, groups: [&[&str]; N]) -> [f64; N] {
    let pids = groups.map(|names| names.iter().flat_map(|name| world.processes(name)).collect::<Vec<_>>());
    let ticks = |pids: &Vec<u32>| pids.iter().filter_map(|pid| process::ticks(*pid)).sum::<u64>() as f64;
    let before = pids.each_ref().map(ticks);
    std::thread::sleep(WINDOW);
    std::array::from_fn(|group| (ticks(&pids[group]) - before[group]) / WINDOW.as_secs_f64())
}

/// A session with a Claude in each tab and a shell in the last, opened by maalem or by plain Zellij.
fn fill(world: &World, with_maalem: bool, agents: usize, prompt: &str) -> Term {
    let term = if with_maalem {
        Session::open(world).term
    } else {
        world.sized_term(&["zellij", "--session", "test"], 120, 40)
    };
    term.wait("shell$");
    for tab in 0..agents {
        term.send(&format!("claude {prompt}\r"));
        term.wait("❯\u{a0}");
        Session::action(world, &["new-tab", "--name", &format!("t{tab}")]);
        term.wait_until("a new tab", |screen| screen.contains("shell$") && !screen.contains('❯'));
    }
    std::thread::sleep(Duration::from_secs(5));
    term
}

pub fn idle(bench: &Bench) {
    let plain = {
        let world = bench.world();
        let _term = fill(&world, false, 12, "");
        cpu(&world, [&[process::SERVER]])[0]
    };
    let world = bench.world();
    let _term = fill(&world, true, 12, "");
    let [all] = cpu(&world, [&[process::SERVER, process::SIDECAR, process::BRIDGE, process::PIPE]]);
    row(
        "Idle with 12 agents: sidecar, bridge and Zellij's server",
        &format!("{all:.2}% of a core"),
        &format!("plain Zellij, {plain:.2}%"),
        "",
        Some(("1%", all < 1.0)),
    );
    let memory = memory_mb(world.processes(process::SIDECAR)[0], "VmRSS");
    row("The sidecar's memory there", &format!("{memory:.1} MB"), "", "", Some(("40 MB", memory < 40.0)));
}

pub fn busy(bench: &Bench) {
    let [(plain, plain_key), (ours, our_key)] = [false, true].map(|with_maalem| {
        let world = bench.world();
        world.settings(json!({"prefersReducedMotion": true, "permissions": {"allow": ["Bash"]}}));
        let step = vec![Block::Sleep(Duration::from_secs(10)), text("Next."), bash("sleep 1")];
        let term = fill(&world, with_maalem, 30, &world.model.script("work", vec![step; 100]));
        let [server] = cpu(&world, [&[process::SERVER]]);
        let key = median((1..=60).map(|count| {
            std::thread::sleep(Duration::from_millis(80));
            time(|| {
                term.send("z");
                term.wait(&"z".repeat(count));
            })
        }));
        (server, key)
    });
    let baseline = format!("plain Zellij, {plain:.2}%");
    row(
        "Zellij's server with 30 tabs working",
        &format!("{ours:.2}% of a core"),
        &baseline,
        &format!("{:+.2} points", ours - plain),
        Some(("1.5 points", ours - plain <= 1.5)),
    );
    ratio_row("A key's echo there", our_key, ("plain Zellij", plain_key), None);
}
