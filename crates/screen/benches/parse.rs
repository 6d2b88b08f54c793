//! Times a full parse of the recorded 100x35 screens: `cargo bench -p maalem-screen`.
//!
//! Each figure is the best of many rounds, which other load on the machine disturbs least.

#[path = "../tests/corpus/mod.rs"]
mod corpus;

use std::hint::black_box;
use std::time::Instant;

use maalem_screen::{Parser, State};

fn best_micros(rounds: usize, mut work: impl FnMut()) -> f64 {
    let timed = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..rounds).map(timed).min().unwrap_or_default().as_secs_f64() * 1e6
}

fn main() {
    println!("{:8.1} µs to build the parser", best_micros(20, || drop(black_box(Parser::default()))));
    let parser = Parser::default();
    let mut cases = corpus::load(&corpus::folder());
    cases.retain(|case| (case.cols, case.rows) == (100, 35));
    for state in
        [None, Some(State::Idle), Some(State::Thinking), Some(State::ToolRunning), Some(State::Confirming)]
    {
        let some: Vec<_> =
            cases.iter().filter(|case| state.is_none_or(|state| case.state == state)).collect();
        let total = best_micros(100, || {
            for case in &some {
                black_box(parser.parse(black_box(&case.text), Some(&case.title)));
            }
        });
        let name = state.map_or("all".into(), |state| format!("{state:?}"));
        println!("{:8.2} µs a screen over {} screens: {name}", total / some.len() as f64, some.len());
    }
    let each = |text: &str| best_micros(100, || drop(black_box(parser.parse(black_box(text), None))));
    for (what, text) in unusual(&cases) {
        println!("{:8.2} µs for {} KB: {what}", each(&text), text.len() / 1000);
    }
}

/// Screens of kinds and sizes that the recorded ones lack.
fn unusual(cases: &[corpus::Case]) -> [(&'static str, String); 6] {
    let idle = cases
        .iter()
        .find(|case| case.state == State::Idle && case.draft != Some(true))
        .expect("an idle screen");
    let rows = |count: usize, row: &dyn Fn(usize) -> String| (0..count).map(row).collect::<String>();
    let call = |n| {
        format!("● Bash(cargo test case{n})\n  ⎿ \u{a0}running 1 test\n     test result: ok. 1 passed\n\n")
    };
    let coloured = |n| {
        format!("\x1b[38;2;{};119;87mword{n}\x1b[39m{}", n % 256, if n % 20 == 19 { "\n  " } else { " " })
    };
    let log =
        |n| format!("[{n:5}] GET /api/items/{n} 200 in 12 ms, {}\n", "served from the cache, ".repeat(7));
    [
        ("60 rows of tool calls", rows(15, &call) + &idle.text),
        ("10,000 rows of scrollback", rows(2500, &call) + &idle.text),
        (
            "60 rows of Japanese",
            format!("● 説明\n{}", rows(60, &|_| format!("  {}\n", "設定を読み込みます。".repeat(9))))
                + &idle.text,
        ),
        ("60 rows with a colour on every word", format!("● {}\n", rows(1200, &coloured)) + &idle.text),
        ("60 wide rows of another program's log", rows(60, &log)),
        ("60 wide rows of another program's indented text", rows(60, &|n| format!("    {}", log(n)))),
    ]
}
