//! Processes as Linux shows them.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use rustix::process::{Pid, PidfdFlags, Signal};
use tokio::io::unix::AsyncFd;

use super::Process;

pub fn process(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').take(20).collect();
    let number = |index: usize| fields.get(index).and_then(|field| field.parse::<u64>().ok()).unwrap_or(0);
    (!matches!(fields[0], "Z" | "X")).then(|| Process {
        pid,
        parent: number(1) as u32,
        group: number(2) as u32,
        tty: number(4),
        foreground: number(5) as u32,
        started: number(19),
        stopped: fields[0] == "T",
        name: name.into(),
    })
}

/// When a process began, in milliseconds since the epoch.
pub fn started_at(process: &Process) -> i64 {
    // The process table counts hundredths of a second since boot.
    let up = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    crate::clock::wall() - (up.tv_sec * 1000 + up.tv_nsec / 1_000_000) + process.started as i64 * 10
}

pub fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn strings(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(Into::into).collect()
}

pub fn argv(pid: u32) -> Vec<String> {
    strings(pid, "cmdline")
}

pub fn env_var(pid: u32, name: &str) -> Option<String> {
    strings(pid, "environ").iter().find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn exe(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn terminal_of(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/0")).ok().filter(|path| path.starts_with("/dev/pts"))
}

/// The process at the other end of a socket.
pub fn peer_pid(stream: &Stream) -> Option<u32> {
    Some(stream.peer_creds().ok()?.pid()? as u32)
}

/// Waits for any process to end.
#[allow(unsafe_code)]
pub async fn exited(process: &Process) {
    let handle = Pid::from_raw(process.pid as i32)
        .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok());
    // SAFETY: an `OwnedFd` keeps its descriptor open for as long as it is held.
    if let Some(handle) = handle.and_then(|handle| unsafe { AsyncFd::register(handle) }.ok())
        && process.refreshed().is_some()
    {
        let _ = handle.readable().await;
    }
    // Reached while it lives only when descriptors have run out.
    while process.refreshed().is_some() {
        crate::clock::sleep(250).await;
    }
}

#[allow(unsafe_code)]
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) }
}

/// Makes daemons that our descendants start become our children, so that they can be found later.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// False for a process in a container, whose paths and pids mean something else.
pub fn shares_our_files(pid: u32) -> bool {
    let namespace = |process: &str, kind: &str| fs::read_link(format!("/proc/{process}/ns/{kind}")).ok();
    ["mnt", "pid"].iter().all(|kind| namespace(&pid.to_string(), kind) == namespace("self", kind))
}
