//! `make soak`: twenty real agents work under random faults. Besides what every drill checks, the state must be right
//! within five seconds of each fault's end, and maalem's processes must not grow.
//!
//! Usage: `soak MAALEM [MINUTES [SEED]]`

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use maalem_e2e::drill::Drill;
use maalem_e2e::faults::{self, Fault, Machine};
use maalem_e2e::process::{HOLDER, SERVER, SIDECAR};
use maalem_e2e::{Gate, World, process};

/// With the drill's witness, these make twenty.
const HEADLESS: usize = 15;
const PANES: usize = 4;
/// An agent's pause between two turns.
const PAUSE: Duration = Duration::from_secs(10);
const RECOVERY: Duration = Duration::from_secs(5);
/// Longer than a frozen process takes to be given up on.
const LONGEST_FAULT_MS: u64 = 9000;
/// These are spared for the second half, since only a process that lives on can be seen to grow.
const MEASURED: [&str; 3] = [SIDECAR, HOLDER, SERVER];

fn main() -> ExitCode {
    if let Some(success) = faults::confine(std::env::args().skip(1)) {
        return ExitCode::from(u8::from(!success));
    }
    let mut arguments = std::env::args().skip(1);
    let machine = Machine::new(arguments.next().expect("the path of maalem"));
    let minutes = arguments.next().map_or(20.0, |minutes| minutes.parse().unwrap());
    let length = Duration::from_secs_f64(minutes * 60.0);
    let seed = arguments.next().map_or(UNIX_EPOCH.elapsed().unwrap().as_secs(), |seed| seed.parse().unwrap());
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);

    let drill = Drill::start(&machine, HEADLESS, PANES);
    let (start, stop, open) = (Instant::now(), AtomicBool::new(false), Gate::default());
    open.open();
    let (mut recoveries, mut samples) = (BTreeMap::<Fault, Vec<Duration>>::new(), Vec::new());
    std::thread::scope(|scope| {
        let _stop = SetOnDrop(&stop);
        for agent in drill.agents() {
            let (drill, stop, open, mut random) = (&drill, &stop, &open, random.fork());
            scope.spawn(move || {
                let _stop = SetOnDrop(stop);
                while !stop.load(Ordering::Relaxed) {
                    drill.work(agent, open);
                    std::thread::sleep(PAUSE.mul_f64(0.5 + random.f64()));
                }
            });
        }
        // Drawn like cards, so that every kind has its turn.
        let mut deck = Vec::new();
        while start.elapsed() < length && !stop.load(Ordering::Relaxed) {
            let Some(fault) = deck.pop() else {
                deck = Fault::ALL.into();
                random.shuffle(&mut deck);
                continue;
            };
            let measuring = start.elapsed() > length / 2;
            if measuring && MEASURED.iter().any(|name| fault.ends(name)) {
                continue;
            }
            let lasts = Duration::from_millis(if fault.lasts() { random.u64(..LONGEST_FAULT_MS) } else { 0 });
            println!("{:4} s: {fault:?} for {} ms", start.elapsed().as_secs(), lasts.as_millis());
            recoveries.entry(fault).or_default().push(drill.round(fault, lasts, || {}));
            samples.extend(measuring.then(|| MEASURED.map(|name| size_of(&machine.world, name))));
        }
    });

    println!("{} commands ran, each once and with one approval in the audit", drill.check_approvals());
    let mut passed = true;
    let mut judge = |holds: bool, line: String| {
        println!("{} {line}", if holds { "ok    " } else { "FAILED" });
        passed &= holds;
    };
    for (fault, times) in recoveries {
        let worst = times.iter().max().unwrap();
        judge(
            *worst <= RECOVERY,
            format!("{fault:?}, {} times: right again within {worst:.1?}", times.len()),
        );
    }
    let third = samples.len().div_ceil(3);
    for (index, name) in MEASURED.into_iter().enumerate() {
        // The least of many samples leaves out what a turn under way holds.
        let least = |samples: &[[[usize; 2]; 3]]| {
            [0, 1].map(|kind| samples.iter().map(|sample| sample[index][kind]).min().expect("a longer run"))
        };
        let [early, late] =
            [&samples[samples.len() / 3..][..third], &samples[samples.len() - third..]].map(least);
        // Zellij keeps its panes' scrollback, and some memory for each plugin that it loads.
        judge(
            (name == SERVER || late[0] <= early[0] * 11 / 10 + 1024) && late[1] <= early[1] + 4,
            format!(
                "`{name}` went from {} to {} kB, and from {} to {} descriptors",
                early[0], late[0], early[1], late[1]
            ),
        );
    }
    ExitCode::from(u8::from(!passed))
}

/// Resident kB and open descriptors.
fn size_of(world: &World, name: &str) -> [usize; 2] {
    let pid = faults::oldest(world, name).unwrap();
    [process::memory_kb(pid, "VmRSS"), std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()]
}

/// Ends the run when any thread ends, also by a failed check.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
