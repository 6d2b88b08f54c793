//! Runs maalem beside ccusage on a generated tree in a throwaway home, checks that their totals are equal, and
//! prints a Markdown table. `make build` first; then `cargo bench -p maalem-history -- [MEGABYTES]`.

mod tree;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const CCUSAGE: &str = "ccusage@20.0.24";

struct Home {
    root: tempfile::TempDir,
    maalem: PathBuf,
}

impl Home {
    fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env_clear()
            .env("HOME", self.root.path())
            .env("XDG_RUNTIME_DIR", self.root.path());
        command.current_dir(self.root.path());
        command
    }

    /// How many milliseconds it took, and the JSON that it printed.
    fn run(&self, program: &Path, arguments: &[&str]) -> (f64, Value) {
        let start = Instant::now();
        let output = self.command(program, arguments).arg("--json").output().expect("the program starts");
        let time = start.elapsed().as_secs_f64() * 1000.0;
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        (time, serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    fn maalem(&self, arguments: &[&str]) -> (f64, Value) {
        self.run(&self.maalem, arguments)
    }

    /// A line of the sidecar's `/proc` status, in megabytes.
    fn memory(&self, field: &str) -> f64 {
        let pid = self.maalem(&["daemon", "status"]).1["pid"].take();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let kilobytes = || status.split(field).nth(1)?.split_whitespace().next()?.parse::<f64>().ok();
        kilobytes().unwrap_or(f64::NAN) * 1.024e-3
    }

    /// How long each of some appended rows takes to come out of `maalem events`.
    fn row_latencies(&self, transcript: &Path) -> Vec<f64> {
        let mut file = fs::File::create(transcript).unwrap();
        let mut events =
            self.command(&self.maalem, &["events", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(events.stdout.take().unwrap()).lines();
        std::thread::sleep(Duration::from_millis(500));
        let latency = |_| {
            std::thread::sleep(Duration::from_millis(10));
            let start = Instant::now();
            file.write_all(
                format!("{}\n", json!({"type": "user", "message": {"content": "ping"}})).as_bytes(),
            )
            .unwrap();
            assert!(lines.next().unwrap().unwrap().contains("ping"));
            start.elapsed().as_secs_f64() * 1000.0
        };
        let latencies = (0..100).map(latency).collect();
        events.kill().and_then(|()| events.wait()).unwrap();
        latencies
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = self.command(&self.maalem, &["daemon", "stop"]).output();
    }
}

/// The native program, which is quicker to start than the Node script that npm puts before it.
fn install_ccusage(into: &Path) -> PathBuf {
    let mut npm = Command::new("npm");
    npm.args(["install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts", CCUSAGE, "--prefix"])
        .arg(into);
    assert!(npm.status().is_ok_and(|status| status.success()), "cannot install {CCUSAGE} with npm");
    let package = into.join("node_modules/@ccusage").read_dir().unwrap().next().unwrap().unwrap();
    let program = package.path().join("bin/ccusage");
    fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    program
}

fn percentile(mut times: Vec<f64>, percent: usize) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() * percent / 100]
}

fn main() {
    let megabytes: usize = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(500);
    let maalem = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../release/maalem");
    let maalem = maalem.canonicalize().expect("run `make build` first");
    let home = Home { root: tempfile::tempdir_in("/tmp").unwrap(), maalem };
    let ccusage = install_ccusage(&home.root.path().join("npm"));
    let (projects, mut generator) = (home.root.path().join(".claude/projects"), tree::Generator::new());
    generator.fill(&projects, megabytes * 1_000_000);
    // Otherwise the tree is still being written to disk during the first runs.
    rustix::fs::sync();

    let (mut theirs, mut cold) = (Vec::new(), Vec::new());
    for _ in 0..if megabytes > 1000 { 3 } else { 9 } {
        home.maalem(&["daemon", "stop"]);
        let _ = fs::remove_dir_all(home.root.path().join(".local"));
        let (their_time, expected) = home.run(&ccusage, &["claude", "daily", "--offline"]);
        let (our_time, found) = home.maalem(&["usage"]);
        let ours = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"];
        let same = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"];
        assert_eq!(ours.map(|key| &found["totals"][key]), same.map(|key| &expected["totals"][key]));
        theirs.push(their_time);
        cold.push(our_time);
    }
    let indexing = Instant::now();
    let busy_rows = home.row_latencies(&projects.join(format!("-work-{}/live.jsonl", tree::word(0))));
    home.maalem(&["history"]);
    let (indexing, peak) = (indexing.elapsed().as_secs_f64(), home.memory("VmHWM:"));
    let repeat = |arguments: &[&str]| percentile((0..21).map(|_| home.maalem(arguments).0).collect(), 50);
    let (theirs, cold, warm) = (percentile(theirs, 50), percentile(cold, 50), repeat(&["usage"]));

    println!(
        "{megabytes} MB, {} files, {} replies; token totals equal.\n",
        generator.files, generator.replies
    );
    println!("| Measure | maalem | {CCUSAGE} | Ratio |\n|---|---|---|---|");
    for (measure, time) in
        [("`usage` from nothing, with the sidecar's start", cold), ("`usage` once indexed", warm)]
    {
        println!("| {measure} | {time:.0} ms | {theirs:.0} ms | {:.1}x |", theirs / time);
    }
    let queries = [
        ("a rare word", tree::word(20_000)),
        ("the commonest word", tree::word(0)),
        ("two words", format!("{} {}", tree::word(3), tree::word(200))),
        ("punctuation that is nowhere", "=>".into()),
    ];
    for (what, query) in queries {
        println!("| `search` for {what} | {:.0} ms | | |", repeat(&["search", &query]));
    }
    let narrow = repeat(&["search", &tree::word(0), "--since", "1h"]);
    println!(
        "| `search` for the commonest word, with a filter that leaves out nearly all | {narrow:.0} ms | | |"
    );
    let session = home.maalem(&["history"]).1[0]["session_id"].take();
    println!("| `history` | {:.0} ms | | |", repeat(&["history"]));
    println!("| `show` | {:.0} ms | | |", repeat(&["show", session.as_str().unwrap()]));
    fs::create_dir_all(home.root.path().join(".config/maalem")).unwrap();
    fs::write(home.root.path().join(".config/maalem/config.toml"), "presets = ['read-only']").unwrap();
    for command in [&["digest", "--since", "2000-01-01"][..], &["rules", "backtest"], &["rules", "suggest"]] {
        let name = if command[0] == "rules" { command.join(" ") } else { command[0].into() };
        println!("| `{name}` of all of it | {:.1} s | | |", home.maalem(command).0 / 1000.0);
    }
    let (median, slow) = (percentile(busy_rows.clone(), 50), percentile(busy_rows, 95));
    println!(
        "| A row to `events` while indexing: median, 95th percentile | {median:.1} ms, {slow:.1} ms | | |"
    );
    println!("| Indexing the text | {indexing:.1} s | | |");
    println!(
        "| The sidecar's memory: peak, afterwards | {peak:.0} MB, {:.0} MB | | |",
        home.memory("VmRSS:")
    );
}
