//! What maalem asks of the operating system beyond the standard library.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod native;

use std::os::unix::process::CommandExt;
use std::process::Command;

pub use native::{
    adopt_orphans, argv, cwd, die_with_parent, env_var, exe, exited, peer_pid, pids, process,
    shares_our_files, started_at, terminal_of,
};
use rustix::fs::{Mode, OFlags};
pub use rustix::process::Signal;
use rustix::termios::LocalModes;

/// A live process.
#[derive(Debug, Clone, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    /// Its controlling terminal, or 0.
    pub tty: u64,
    /// The process group that has that terminal's keyboard.
    pub foreground: u32,
    /// With the pid, this names a process for good.
    pub started: u64,
    pub stopped: bool,
    pub name: String,
}

impl Process {
    /// The same process as it is now, if it still lives.
    pub fn refreshed(&self) -> Option<Self> {
        process(self.pid).filter(|now| now.started == self.started)
    }
}

/// A process and then each of its ancestors.
pub fn lineage(pid: u32) -> impl Iterator<Item = Process> {
    // Bounded, since pids that are reused during the walk could form a ring.
    std::iter::successors(process(pid), |child| process(child.parent)).take(256)
}

pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = rustix::process::Pid::from_raw(pid as i32) {
        // It may have gone already.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Whether a process's terminal passes on every key, even Ctrl-C. Claude, ssh and `docker -it` do that; a shell
/// prompt and a build do not.
pub fn takes_raw_keys(pid: u32) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let modes = terminal_of(pid).and_then(|path| {
        rustix::fs::open(path, flags, Mode::empty()).and_then(rustix::termios::tcgetattr).ok()
    });
    modes.is_some_and(|modes| !modes.local_modes.intersects(LocalModes::ICANON | LocalModes::ISIG))
}

/// Makes the command start in a session of its own, out of reach of its caller's terminal.
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}
