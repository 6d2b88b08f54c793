//! Whole turns against an instant model.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use maalem_e2e::model::{bash, text};
use maalem_e2e::{Lines, Term, World, process, tool};
use serde_json::{Value, json};

use crate::load::memory_mb;
use crate::{Bench, alternate, median, ms, ratio_row, row, run, time};

/// Waits closely, since this is being timed.
fn spin(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < maalem_e2e::DEADLINE);
        std::thread::sleep(Duration::from_micros(500));
    }
}

/// A bare Claude on a PTY, whose one hook marks the end of each turn.
fn bare(world: &World, arguments: &[&str]) -> Term {
    let stop = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch", "args": [world.home.join("stopped")]}]}]}});
    let claude = world.term(&[&["claude", "--settings", &stop.to_string()], arguments].concat());
    claude.wait("❯\u{a0}");
    claude
}

fn until_stop(world: &World, claude: &Term, prompt: &str) {
    claude.send(&format!("\x1b[200~{prompt}\x1b[201~\r"));
    spin(|| std::fs::remove_file(world.home.join("stopped")).is_ok());
}

fn rest() {
    std::thread::sleep(Duration::from_millis(400));
}

pub fn tools(bench: &Bench) {
    let world = bench.world();
    world.settings(json!({"permissions": {"allow": ["Bash(touch free)"]}}));
    world.config("presets = ['read-only']\n[[rule]]\nallow = ['Bash(touch ruled)']\ndeny = ['Bash(git push --force *)']\n");
    world.maalem(&["run", "install the hooks"]);
    let hooks = world.home.join(".local/share/maalem/hooks");
    let [free, ruled] = ["free", "ruled"].map(|name| {
        world
            .model
            .script(name, (0..30).map(|_| vec![bash(&format!("touch {name}"))]).chain([vec![text("Done.")]]))
    });
    let yes = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let plugin = |event: &str, command: &str, arguments: &[String]| {
        let hook = json!([{"hooks": [{"type": "command", "command": command, "args": arguments}]}]);
        world.write(format!("{command}/.claude-plugin/plugin.json"), &json!({"name": command}).to_string());
        world.write(format!("{command}/hooks/hooks.json"), &json!({"hooks": {event: hook}}).to_string());
        world.home.join(command)
    };
    let (echo, idle) =
        (plugin("PermissionRequest", "echo", &[yes.to_string()]), plugin("PreToolUse", "true", &[]));
    let sides = [
        (None, &free),
        (Some(&hooks), &free),
        (Some(&idle), &free),
        (Some(&hooks), &ruled),
        (Some(&echo), &ruled),
    ];
    let [plain, hooked, floor, approved, echoed] = alternate(15, |which| {
        let (plugin, prompt) = sides[which];
        let flag = plugin.map(|plugin| format!("--plugin-dir={}", plugin.display()));
        let claude = bare(&world, flag.as_deref().as_slice());
        rest();
        time(|| until_stop(&world, &claude, prompt))
    });
    ratio_row("A 30-tool turn with hooks", hooked, ("no hooks", plain), Some(1.25));
    ratio_row("The same", hooked, ("one hook that is only `true`", floor), None);
    let added = approved.saturating_sub(hooked) / 30;
    let baseline = format!("a hook that is only `echo`, {}", ms(echoed.saturating_sub(plain) / 30));
    row(
        "What a rule's approval adds to a call",
        &ms(added),
        &baseline,
        "",
        Some(("20 ms", added < Duration::from_millis(20))),
    );
}

fn turns_on_disk(world: &World, session: &str) -> usize {
    let folder = world.project.to_str().unwrap().replace('/', "-");
    let transcript =
        std::fs::read_to_string(world.home.join(format!(".claude/projects/{folder}/{session}.jsonl")));
    transcript.unwrap_or_default().matches("\"turn_duration\"").count()
}

/// Whether Claude has called itself idle since `start`.
fn is_idle_since(world: &World, claude: &Term, start: SystemTime) -> bool {
    let file = std::fs::read(world.home.join(format!(".claude/sessions/{}.json", claude.pid())));
    let status: Value = serde_json::from_slice(&file.unwrap_or_default()).unwrap_or_default();
    let since =
        SystemTime::UNIX_EPOCH + Duration::from_millis(status["statusUpdatedAt"].as_u64().unwrap_or(0));
    status["status"] == "idle" && since > start
}

/// A session of the Claude Agent SDK, on the same Claude Code.
struct Sdk(Lines);

impl Sdk {
    fn start(world: &World) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../node/benches/sdk.mjs");
        let mut command = world.command(&["node", script]);
        command.arg(tool(&["sdk"])).arg(world.root().join("bin/claude"));
        Self(Lines::spawn(command.stdin(Stdio::piped())))
    }

    fn turn(&mut self) -> Duration {
        self.0.child.stdin.as_ref().unwrap().write_all(b"hello\n").unwrap();
        Duration::from_secs_f64(self.0.wait("the SDK's turn", |_| true).as_f64().unwrap() / 1000.0)
    }
}

impl Drop for Sdk {
    /// Lets its Claude exit before the next figure is taken.
    fn drop(&mut self) {
        let _ = self.0.child.wait();
    }
}

pub fn headless(bench: &Bench) {
    const SESSION: &str = "00000000-0000-4000-8000-000000000001";
    let world = bench.world();
    world.install_node();
    world.maalem(&["spawn", "--name", "warm"]);
    let claude = bare(&world, &["--session-id", SESSION]);
    let hooks = world.home.join(".local/share/maalem/hooks-headless");
    let hooked = world.term(&["claude", "--plugin-dir", hooks.to_str().unwrap()]);
    hooked.wait("❯\u{a0}");
    let mut sdk = Sdk::start(&world);
    let (mut idle, mut on_disk) = (Vec::new(), Vec::new());
    let [ours, floor, with_hooks, theirs] = alternate(30, |which| {
        rest();
        match which {
            0 => run(&world, &["maalem", "send", "warm", "hello"], None),
            1 => {
                let start = SystemTime::now();
                let stop = time(|| until_stop(&world, &claude, "hello"));
                spin(|| is_idle_since(&world, &claude, start));
                idle.push(start.elapsed().unwrap());
                spin(|| turns_on_disk(&world, SESSION) > on_disk.len());
                on_disk.push(start.elapsed().unwrap());
                stop
            }
            2 => time(|| {
                let start = SystemTime::now();
                hooked.send("\x1b[200~hello\x1b[201~\r");
                spin(|| is_idle_since(&world, &hooked, start));
            }),
            _ => sdk.turn(),
        }
    });
    drop(sdk);
    ratio_row("A warm headless turn", ours, ("Enter to Stop on a bare PTY", floor), Some(1.3));
    ratio_row("The same", ours, ("there, until Claude calls itself idle", median(idle)), None);
    ratio_row("The same", ours, ("there, until idle, with maalem's hooks", with_hooks), None);
    ratio_row("The same", ours, ("there, until the turn's end is in the transcript", median(on_disk)), None);
    ratio_row("The same", ours, ("the Agent SDK, which has no terminal", theirs), None);
    let holder = world.processes(process::HOLDER)[0];
    let (all, own) = (memory_mb(holder, "VmRSS"), memory_mb(holder, "RssAnon"));
    row(
        "A holder's resident memory",
        &format!("{all:.1} MB, of which {own:.1} is its own"),
        "",
        "",
        Some(("10 MB", all < 10.0)),
    );

    let [first, floor, print, sdk] = alternate(9, |which| {
        rest();
        let start = Instant::now();
        match which {
            0 => {
                let mut run = world.lines(&["run", "hello"]);
                run.wait("the reply", |_| true);
                let taken = start.elapsed();
                run.child.wait().unwrap();
                return taken;
            }
            1 => until_stop(&world, &bare(&world, &[]), "hello"),
            3 => return Sdk::start(&world).turn(),
            _ => assert!(world.command(&["claude", "-p", "hello"]).output().unwrap().status.success()),
        }
        start.elapsed()
    });
    ratio_row("A first headless turn", first, ("start and a turn on a bare PTY", floor), Some(1.3));
    ratio_row("The same", first, ("the Agent SDK", sdk), None);
    ratio_row("A warm headless turn", ours, ("`claude -p`", print), None);
}
