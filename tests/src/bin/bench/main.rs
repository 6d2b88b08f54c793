//! `make bench`: times maalem beside its baselines, with the real programs, and prints a Markdown table.
//!
//! Usage: `bench MAALEM [GROUP...]`

mod badges;
mod chat;
mod commands;
mod hook;
mod load;
mod scale;
mod turns;

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use maalem_e2e::World;

type Group = fn(&Bench);

const GROUPS: [(&str, Group); 11] = [
    ("events", badges::everyday),
    ("badge", badges::latency),
    ("hook", hook::calls),
    ("tools", turns::tools),
    ("turns", turns::headless),
    ("idle", load::idle),
    ("busy", load::busy),
    ("scale", scale::agents),
    ("audit", hook::audit),
    ("chat", chat::long),
    // Last, since it starts a table of its own.
    ("commands", commands::every_command),
];

pub struct Bench {
    maalem: PathBuf,
}

impl Bench {
    fn world(&self) -> World {
        World::new(&self.maalem)
    }
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let maalem = std::fs::canonicalize(arguments.next().expect("the path of maalem")).unwrap();
    let wanted: Vec<_> = arguments.collect();
    println!("| Work | maalem | Baseline | Ratio | Target |\n|---|---|---|---|---|");
    let bench = Bench { maalem };
    GROUPS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
        .for_each(|(_, run)| run(&bench));
}

pub fn ms(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1000.0;
    format!("{ms:.*} ms", usize::from(ms < 20.0))
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

pub fn run(world: &World, argv: &[&str], stdin: Option<&str>) -> Duration {
    let mut command = world.command(argv);
    stdin.inspect(|file| _ = command.stdin(File::open(world.home.join(file)).unwrap()));
    time(|| assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{argv:?}"))
}

pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

/// The medians of several kinds of work, taken in turns so that drift falls on all alike.
pub fn alternate<const N: usize>(rounds: usize, mut work: impl FnMut(usize) -> Duration) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    (0..rounds * N).for_each(|round| times[round % N].push(work(round % N)));
    times.map(median)
}

pub fn row(work: &str, ours: &str, baseline: &str, ratio: &str, target: Option<(&str, bool)>) {
    let target = target.map_or(String::new(), |(target, met)| {
        format!("{target}: {}", if met { "met" } else { "**missed**" })
    });
    println!("| {work} | {ours} | {baseline} | {ratio} | {target} |");
}

/// A row whose target, if it has one, is a ratio to its baseline.
pub fn ratio_row(work: &str, ours: Duration, (name, baseline): (&str, Duration), at_most: Option<f64>) {
    let ratio = ours.as_secs_f64() / baseline.as_secs_f64();
    let target = at_most.map(|limit| (format!("{limit}x"), ratio <= limit));
    row(
        work,
        &ms(ours),
        &format!("{name}, {}", ms(baseline)),
        &format!("{ratio:.2}x"),
        target.as_ref().map(|(text, met)| (&**text, *met)),
    );
}
