//! Processes as macOS shows them. This file is type-checked, but has never been run.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::ptr::{null, null_mut};

use interprocess::local_socket::tokio::Stream;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::Process;

/// The terminal of a process that has none.
const NO_DEVICE: u32 = u32::MAX;

/// # Safety
/// `T` must be the C struct that `flavor` fills.
unsafe fn info<T>(pid: u32, flavor: c_int) -> Option<T> {
    let size = size_of::<T>() as c_int;
    // SAFETY: all zeros is a valid C struct, and the call writes at most `size` bytes.
    unsafe {
        let mut info: T = std::mem::zeroed();
        (libc::proc_pidinfo(pid as c_int, flavor, 0, (&raw mut info).cast(), size) == size).then_some(info)
    }
}

fn until_nul(characters: &[c_char]) -> Vec<u8> {
    characters.iter().map(|character| *character as u8).take_while(|byte| *byte != 0).collect()
}

/// `None` also for another user's process, such as the `login` above a terminal's shell.
pub fn process(pid: u32) -> Option<Process> {
    // SAFETY: the struct is that of the flavor.
    let info: libc::proc_bsdinfo = unsafe { info(pid, libc::PROC_PIDTBSDINFO) }?;
    (info.pbi_status != libc::SZOMB).then(|| Process {
        pid,
        parent: info.pbi_ppid,
        group: info.pbi_pgid,
        tty: if info.e_tdev == NO_DEVICE { 0 } else { info.e_tdev.into() },
        foreground: info.e_tpgid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        stopped: info.pbi_status == libc::SSTOP,
        name: String::from_utf8_lossy(&until_nul(&info.pbi_comm)).into(),
    })
}

/// When a process began, in milliseconds since the epoch.
pub fn started_at(process: &Process) -> i64 {
    (process.started / 1000) as i64
}

pub fn pids() -> impl Iterator<Item = u32> {
    /// Room for the processes that start between the two calls.
    const SPARE: usize = 64;
    // SAFETY: with no buffer the call only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut pids = vec![0_u32; count.max(0) as usize + SPARE];
    // SAFETY: the size is that of the buffer, in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids.into_iter()
}

/// A process's arguments and its environment.
fn strings(pid: u32) -> Option<(Vec<String>, Vec<String>)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    let mut size = 0;
    // SAFETY: the first call only sets `size`, and the second writes at most that many bytes.
    let bytes = unsafe {
        (libc::sysctl(name.as_mut_ptr(), 3, null_mut(), &mut size, null_mut(), 0) == 0).then_some(())?;
        let mut bytes = vec![0_u8; size];
        (libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut size, null_mut(), 0) == 0)
            .then_some(bytes)?
    };
    // The number of arguments, the program's path padded with NULs, the arguments, then the variables.
    let (count, rest) = bytes.get(..size)?.split_first_chunk()?;
    let words = rest.split(|byte| *byte == 0).skip(1).skip_while(|word| word.is_empty());
    let mut words = words.map(|word| String::from_utf8_lossy(word).into_owned());
    let arguments = words.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
    Some((arguments, words.take_while(|word| !word.is_empty()).collect()))
}

pub fn argv(pid: u32) -> Vec<String> {
    strings(pid).unwrap_or_default().0
}

pub fn env_var(pid: u32, name: &str) -> Option<String> {
    strings(pid)?.1.iter().find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    // SAFETY: the struct is that of the flavor.
    let info: libc::proc_vnodepathinfo = unsafe { info(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    let path = until_nul(info.pvi_cdir.vip_path.as_flattened());
    (!path.is_empty()).then(|| OsStr::from_bytes(&path).into())
}

pub fn exe(pid: u32) -> Option<PathBuf> {
    let mut path = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the size is that of the buffer.
    let length = unsafe { libc::proc_pidpath(pid as c_int, path.as_mut_ptr().cast(), path.len() as u32) };
    let path = CStr::from_bytes_until_nul(&path).ok().filter(|_| length > 0)?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

pub fn terminal_of(pid: u32) -> Option<PathBuf> {
    // A pseudo-terminal is named for its minor number.
    let device = process(pid)?.tty;
    let path = PathBuf::from(format!("/dev/ttys{:03}", device & 0xff_ffff));
    path.metadata().is_ok_and(|found| found.rdev() == device).then_some(path)
}

/// The process at the other end of a socket, which the peer's credentials do not name here.
pub fn peer_pid(Stream::UdSocket(stream): &Stream) -> Option<u32> {
    let (mut pid, mut size) = (0_u32, size_of::<libc::pid_t>() as libc::socklen_t);
    let socket = stream.as_fd().as_raw_fd();
    // SAFETY: the call writes at most `size` bytes.
    let status = unsafe {
        libc::getsockopt(socket, libc::SOL_LOCAL, libc::LOCAL_PEERPID, (&raw mut pid).cast(), &mut size)
    };
    (status == 0).then_some(pid)
}

/// A queue that becomes readable when the process ends.
fn watch_exit(pid: u32) -> Option<OwnedFd> {
    let event = libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD,
        fflags: libc::NOTE_EXIT,
        data: 0,
        udata: null_mut(),
    };
    // SAFETY: a new descriptor has no other owner, and the call reads one event and writes none.
    unsafe {
        let queue = OwnedFd::from_raw_fd(Some(libc::kqueue()).filter(|queue| *queue >= 0)?);
        (libc::kevent(queue.as_raw_fd(), &event, 1, null_mut(), 0, null()) == 0).then_some(queue)
    }
}

/// Waits for any process to end.
pub async fn exited(process: &Process) {
    // SAFETY: an `OwnedFd` keeps its descriptor open for as long as it is held.
    let register = |queue| unsafe { AsyncFd::register_with_interest(queue, Interest::READABLE) }.ok();
    if let Some(queue) = watch_exit(process.pid).and_then(register)
        && process.refreshed().is_some()
    {
        let _ = queue.readable().await;
    }
    // Reached while it lives only when descriptors have run out.
    while process.refreshed().is_some() {
        crate::clock::sleep(250).await;
    }
}

/// macOS has no such signal, so a child outlives a parent that is killed outright.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    command
}

/// macOS gives every orphan to launchd.
pub fn adopt_orphans() {}

/// Containers run in a virtual machine here, so their processes are never among ours.
pub fn shares_our_files(_pid: u32) -> bool {
    true
}
