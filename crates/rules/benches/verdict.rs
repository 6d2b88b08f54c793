//! Times a verdict under 1,000 rules and all the presets: `cargo bench -p maalem-rules`.
//!
//! The project does not exist, so its file look-ups fail at once, though each is still a system call.

#[allow(dead_code)]
#[path = "../tests/rules/world.rs"]
mod world;

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use maalem_rules::{Call, Env, Policy, Source, Verdict, judge, parse_call};

const TARGET: Duration = Duration::from_micros(50);
const FEW_RULES: &str = "[[rule]]\ndeny = ['Bash(git push --force *)', 'Read(.env)']";

const CALLS: &[&str] = &[
    "Bash(ls -la)",
    "Bash(git status --short)",
    "Bash(tool7 run --fast)",
    "Bash(cd src && RUST_LOG=info cargo test 2>&1 | tail)",
    "Bash(grep -E 'a|b' README.md | sort | uniq -c | sort -rn)",
    "Bash(sudo git -C src verb1 --force)",
    "Bash(python3 scripts/generate.py --all)",
    "Edit(src/main.rs)",
    "WebFetch(https://docs.rs/serde)",
    "mcp__github__get_issue",
];

fn rule(n: usize) -> String {
    match n % 10 {
        0 => format!("allow = 'Bash(git verb{n} *)'"),
        1 => format!("deny = 'Bash(git verb{n} --force *)'"),
        2 => format!("allow = 'Edit(folder{n}/**/*.rs)'"),
        3 => format!("deny = 'Read(private{n}/**)'"),
        4 => format!("allow = 'WebFetch(domain:host{n}.example.com)'"),
        5 => format!("allow = 'mcp__server{n}__get_*'"),
        6 => format!("ask = 'Bash(tool{n} * --now)'"),
        _ => format!("allow = 'Bash(tool{n} run *)'"),
    }
}

/// Commands of about `size` bytes. The source code in them has a new name on every line.
fn long_commands(size: usize) -> [(&'static str, String); 4] {
    let lines = |line: fn(usize) -> String| {
        let mut text = String::new();
        (0..)
            .map(line)
            .take_while(|line| {
                text += line;
                text.len() < size
            })
            .for_each(drop);
        text
    };
    let code = lines(|n| format!("    value{n} = table.get(\"key{n}\", default) + offset\n"));
    [
        ("a heredoc that writes a file", format!("cat > src/table.py <<'EOF'\n{code}EOF")),
        ("a heredoc that Python runs", format!("python3 - <<'EOF'\n{code}EOF")),
        ("one `echo`", format!("echo {}", lines(|n| format!("word{n} ")))),
        ("many short commands", lines(|n| format!("wc -l src/file{n}.rs\n"))),
    ]
}

/// The best of many short rounds, since a busy machine only ever adds time.
fn time(repeats: u32, mut work: impl FnMut()) -> Duration {
    let round = |_| {
        let started = Instant::now();
        (0..repeats).for_each(|_| work());
        started.elapsed() / repeats
    };
    (0..if cfg!(debug_assertions) { 1 } else { 100 }).map(round).min().unwrap_or_default()
}

fn score() {
    let world = world::World::new();
    let rules = world.rules(world::READ_ONLY);
    for (what, list) in [
        ("harmless", include_str!("../tests/cases/reading.txt")),
        ("that write, run something or leak", include_str!("../tests/cases/not_reading.txt")),
    ] {
        let commands = world::lines(list);
        let allowed = commands.iter().filter(|command| rules.judge(command).verdict == Verdict::Allow);
        println!("`read-only` allows {} of {} {what}", allowed.count(), commands.len());
    }
}

fn main() {
    score();
    let rules: String = (0..1000).map(|n| format!("[[rule]]\n{}\n", rule(n))).collect();
    let text = format!("presets = ['read-only', 'edit-project', 'build-test']\n{rules}");
    let (project, env) = (Path::new("/project"), Env { home: "/home/user".into(), protected: Vec::new() });
    let compile = || {
        Policy::from_repo(Source { path: &project.join(".maalem.toml"), text: &text }, &env, true).unwrap()
    };
    println!("{:>9.1?}  parsing and compiling 1,000 rules", time(1, || _ = black_box(compile())));

    let (policy, mut slowest) = (compile(), Duration::ZERO);
    for text in CALLS {
        let (tool, input) = parse_call(text).unwrap();
        let call = Call::in_project(&tool, &input, project);
        let each = time(20, || _ = black_box(judge(&[&policy], black_box(&call))));
        println!("{each:>9.1?}  {:<5}  {text}", judge(&[&policy], &call).verdict);
        slowest = slowest.max(each);
    }
    let few = format!("presets = ['read-only', 'edit-project', 'build-test']\n{FEW_RULES}");
    let few =
        Policy::from_repo(Source { path: &project.join(".maalem.toml"), text: &few }, &env, true).unwrap();
    for size in [100_000, 1_000_000] {
        for (what, command) in long_commands(size) {
            let input = serde_json::json!({ "command": command });
            let call = Call::in_project("Bash", &input, project);
            let [few, many] =
                [&few, &policy].map(|policy| time(1, || _ = black_box(judge(&[policy], &call))));
            println!(
                "{few:>9.1?}  {what}, {} KB, under two deny patterns; {many:.1?} under 1,000 rules",
                size / 1000
            );
        }
    }
    assert!(cfg!(debug_assertions) || slowest < TARGET, "the slowest verdict took {slowest:?}");
}
