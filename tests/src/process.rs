//! Finds and signals the processes that a test started, and no others.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Pid;
pub use rustix::process::Signal;

// Each of maalem's processes, and Zellij's server, by a part of its command line.
pub const SIDECAR: &str = "daemon run";
pub const BRIDGE: &str = "maalem bridge";
pub const PIPE: &str = " pipe --name maalem ";
pub const HOLDER: &str = "maalem hold";
pub const SERVER: &str = "--server";

pub fn signal(pid: u32, signal: Signal) {
    // A process that has already gone needs no signal.
    let _ = rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
}

/// The fields of a process's `stat` that follow its name.
pub fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// The processor time that it has used, in clock ticks.
pub fn ticks(pid: u32) -> Option<u64> {
    Some(stat(pid)?[11..13].iter().flat_map(|time| time.parse::<u64>()).sum())
}

/// A size from its `status`, such as `VmRSS`.
pub fn memory_kb(pid: u32, field: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

pub fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|fields| fields[0] != "Z")
}

/// A process's arguments, joined by spaces.
pub fn command_line(pid: u32) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default())
        .replace('\0', " ")
}

/// Makes daemons that our children start stay our descendants.
pub(crate) fn adopt_orphans() {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
}

/// Our live descendants whose environment names `root`.
pub(crate) fn started_under(root: &Path) -> Vec<u32> {
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents: HashMap<u32, u32> =
        pids.filter_map(|pid| Some((pid, stat(pid)?[1].parse().ok()?))).collect();
    let is_ours = |pid| {
        std::iter::successors(parents.get(pid), |pid| parents.get(pid)).any(|pid| *pid == std::process::id())
    };
    let names_root = |pid| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        String::from_utf8_lossy(&environment).contains(&*root.to_string_lossy())
    };
    parents.keys().filter(|pid| is_ours(*pid) && names_root(*pid)).copied().collect()
}

/// Waits until each of these processes has been seen at rest, which one that spins never is, however busy the machine.
#[track_caller]
pub fn wait_for_rest(mut pids: Vec<u32>) {
    let runs = |pid| {
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        let mut threads = threads.filter_map(|thread| stat(thread.file_name().to_str()?.parse().ok()?));
        threads.any(|fields| fields[0] == "R")
    };
    let deadline = Instant::now() + crate::DEADLINE;
    while !pids.is_empty() {
        let names = || pids.iter().map(|pid| command_line(*pid)).collect::<Vec<_>>();
        assert!(Instant::now() < deadline, "left spinning: {:?}", names());
        let before: HashMap<_, _> = pids.iter().map(|pid| (*pid, ticks(*pid).unwrap_or(0))).collect();
        std::thread::sleep(Duration::from_millis(150));
        pids.retain(|pid| ticks(*pid).is_some_and(|now| now > before[pid] + 2) || runs(*pid));
    }
}
