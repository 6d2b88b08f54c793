//! The things that can break around working agents. Each touches only the test's own processes, mounts and limits.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{self, BRIDGE, HOLDER, PIPE, SERVER, SIDECAR, Signal};
use crate::{Session, World, tool, until};

/// Set in a confined process, to the user namespace that it has left.
const OUTSIDE: &str = "MAALEM_E2E_OUTSIDE";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The victim is named by a part of its command line.
    Kill(&'static str),
    Freeze(&'static str),
    ReloadPlugin,
    CrashPlugin,
    DeleteSocket,
    Upgrade,
    FullDisk,
    NoWatches,
    /// By this many hours.
    ClockJump(i32),
}

impl Fault {
    pub const ALL: [Self; 17] = [
        Self::Kill(SIDECAR),
        Self::Kill(BRIDGE),
        Self::Kill(PIPE),
        Self::Freeze(SIDECAR),
        Self::Freeze(BRIDGE),
        Self::Freeze(HOLDER),
        Self::Freeze(SERVER),
        Self::ReloadPlugin,
        Self::CrashPlugin,
        Self::Kill(HOLDER),
        Self::Kill(SERVER),
        Self::ClockJump(30),
        Self::ClockJump(-30),
        Self::DeleteSocket,
        Self::FullDisk,
        Self::NoWatches,
        Self::Upgrade,
    ];

    /// Whether it goes on until it is lifted.
    pub fn lasts(self) -> bool {
        matches!(self, Self::Freeze(_) | Self::FullDisk | Self::NoWatches)
    }

    /// Whether the process of this name does not survive it.
    pub fn ends(self, name: &'static str) -> bool {
        self == Self::Kill(name)
            || name == SIDECAR && matches!(self, Self::Upgrade | Self::FullDisk | Self::NoWatches)
    }
}

/// Runs this program again with `arguments`, in user and mount namespaces of its own, where it may mount disks and
/// lower limits that nobody else sees. Returns its success, or `None` in the confined process itself.
pub fn confine(arguments: impl IntoIterator<Item = String>) -> Option<bool> {
    (!is_confined()).then(|| {
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
        command.args(arguments).env(OUTSIDE, user_namespace()).status().expect("unshare").success()
    })
}

fn user_namespace() -> PathBuf {
    fs::read_link("/proc/self/ns/user").unwrap()
}

fn is_confined() -> bool {
    std::env::var_os(OUTSIDE).is_some_and(|outside| outside != user_namespace())
}

#[track_caller]
fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// A world with small disks, a clock and a binary of its own, in a confined process.
pub struct Machine {
    pub world: World,
    maalem: PathBuf,
    disks: Disks,
}

/// Dropped after the world, which cannot remove a folder that is mounted on.
struct Disks {
    root: PathBuf,
    mounts: [PathBuf; 2],
}

impl Drop for Disks {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").args(&self.mounts).status();
        let _ = fs::remove_dir_all(&self.root);
    }
}

impl Machine {
    pub fn new(maalem: impl AsRef<Path>) -> Self {
        assert!(is_confined(), "these limits and mounts would be the real machine's");
        let mut world = World::new(&maalem);
        let root = world.root().to_owned();
        let mounts = [world.home.join(".local"), root.join("run")];
        for (mount, size) in mounts.iter().zip(["size=128m", "size=8m"]) {
            fs::create_dir_all(mount).unwrap();
            run(Command::new("mount").args(["-t", "tmpfs", "-o", size, "tmpfs"]).arg(mount));
        }
        world.write(root.join("clock"), "+0h");
        let clock = [
            ("LD_PRELOAD", tool(&["faketime"]).display().to_string()),
            ("FAKETIME_TIMESTAMP_FILE", root.join("clock").display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("FAKETIME_FORCE_MONOTONIC_FIX", "0".into()),
            ("NO_FAKE_STAT", "1".into()),
        ];
        world.env.extend(clock.map(|(name, value)| (name.into(), value)));
        // Where it can, the library leaves files there by pid, and ends a later process that gets the same pid.
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "ro", "tmpfs", "/dev/shm"]));
        let machine = Self { world, maalem: maalem.as_ref().into(), disks: Disks { root, mounts } };
        machine.replace_binary();
        machine
    }

    /// Puts a copy in place of the installed binary, which is newer by its time.
    fn replace_binary(&self) {
        let fresh = self.world.root().join("newer");
        run(Command::new("cp").arg(&self.maalem).arg(&fresh));
        fs::rename(fresh, self.world.root().join("bin/maalem")).unwrap();
    }

    /// Has `fault` last for as long as `meanwhile` runs. Among several possible victims, the oldest is hit.
    pub fn suffer(&self, fault: Fault, meanwhile: impl FnOnce()) {
        let world = &self.world;
        let victim = |name| until(name, || oldest(world, name));
        match fault {
            Fault::Kill(name) => end(victim(name)),
            Fault::Freeze(name) => {
                let pid = victim(name);
                process::signal(pid, Signal::STOP);
                meanwhile();
                return process::signal(pid, Signal::CONT);
            }
            Fault::ReloadPlugin => {
                let plugin = plugin_url(world);
                Session::action(world, &["start-or-reload-plugin", "--configuration=role=watcher", &plugin]);
                Session::action(world, &["start-or-reload-plugin", &plugin]);
            }
            Fault::CrashPlugin => [false, true].into_iter().for_each(|watcher| crash_plugin(world, watcher)),
            Fault::DeleteSocket => {
                until("the socket", || fs::remove_file(world.root().join("run/maalem/sidecar.sock")).ok())
            }
            Fault::Upgrade => {
                let old = victim(SIDECAR);
                self.replace_binary();
                assert_ne!(world.json(&["daemon", "start"])["pid"], old);
            }
            Fault::FullDisk => {
                let fillers = self.disks.mounts.each_ref().map(|mount| mount.join("filler"));
                // A sidecar must be able to start there, without the room that the last one's lock took.
                fs::write(world.root().join("run/maalem/sidecar.lock"), "").unwrap();
                fillers.iter().for_each(|filler| fill(filler));
                end(victim(SIDECAR));
                meanwhile();
                return fillers.iter().for_each(|filler| fs::remove_file(filler).unwrap());
            }
            Fault::NoWatches => {
                let limits =
                    ["watches", "instances"].map(|name| format!("/proc/sys/user/max_inotify_{name}"));
                let before = limits.each_ref().map(|limit| fs::read(limit).unwrap());
                limits.iter().for_each(|limit| fs::write(limit, "0").unwrap());
                // The watches that a sidecar already has would go on working.
                end(victim(SIDECAR));
                meanwhile();
                return limits.iter().zip(before).for_each(|(limit, old)| fs::write(limit, old).unwrap());
            }
            Fault::ClockJump(hours) => {
                let (clock, fresh) = (world.root().join("clock"), world.root().join("clock.new"));
                let offset: i32 = fs::read_to_string(&clock).unwrap().trim_end_matches('h').parse().unwrap();
                fs::write(&fresh, format!("{:+}h", offset + hours)).unwrap();
                fs::rename(fresh, clock).unwrap();
                let shown = world.command(&["date", "+%s"]).output().unwrap().stdout;
                let shown: f64 = String::from_utf8(shown).unwrap().trim().parse().unwrap();
                let real = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
                assert_eq!(((shown - real) / 3600.0).round() as i32, offset + hours);
            }
        }
        meanwhile();
    }
}

fn plugin_url(world: &World) -> String {
    format!("file:{}/.local/share/maalem/maalem.wasm", world.home.display())
}

/// Sends the watcher, or else the bars, a message that does not fit in the 16 MiB that Zellij allows a plugin.
pub fn crash_plugin(world: &World, watcher: bool) {
    let traps = || {
        String::from_utf8_lossy(&fs::read(world.zellij_log()).unwrap()).matches("growth operation").count()
    };
    let (message, before) = (world.root().join("message"), traps());
    fs::write(&message, "x".repeat(3 << 20) + "\n").unwrap();
    // A busy Zellij can turn a client away, or forget it.
    until("the plugin to crash", || {
        let mut pipe = world.command(&[
            "timeout",
            "10",
            "zellij",
            "--session=test",
            "pipe",
            "--plugin",
            &plugin_url(world),
        ]);
        pipe.args(watcher.then_some("--plugin-configuration=role=watcher"));
        let mut pipe = pipe.stdin(fs::File::open(&message).unwrap()).spawn().unwrap();
        until("the message", || (traps() > before || pipe.try_wait().unwrap().is_some()).then_some(()));
        if pipe.try_wait().unwrap().is_none() {
            process::signal(pipe.id(), Signal::TERM);
        }
        pipe.wait().unwrap();
        (traps() > before).then_some(())
    });
}

pub fn oldest(world: &World, name: &str) -> Option<u32> {
    let started = |pid: &u32| Some((process::stat(*pid)?[19].parse::<u64>().ok()?, *pid));
    world.processes(name).iter().filter_map(started).min().map(|(_, pid)| pid)
}

fn end(pid: u32) {
    process::kill(pid);
    until("the victim to die", || (!process::is_alive(pid)).then_some(()));
}

fn fill(filler: &Path) {
    let error = std::io::copy(&mut std::io::repeat(0), &mut fs::File::create(filler).unwrap()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}
