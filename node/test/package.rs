//! Installs the tarball as a user would, for the tests and the benchmark.

use std::path::Path;
use std::process::Stdio;

use maalem_e2e::{DEADLINE, World};

/// Runs a program in the project folder. It must end by itself, and succeed. Returns what it printed.
#[track_caller]
pub fn run(world: &World, argv: &[&str]) -> String {
    let child = world.command(argv).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (sender, finished) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()).ok());
    let output = finished.recv_timeout(DEADLINE * 4).unwrap_or_else(|_| panic!("{argv:?} did not end"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{argv:?} failed:\n{stdout}{stderr}");
    stdout
}

/// Installs it offline into the world's empty project folder.
pub fn install(world: &World, tarball: &Path) {
    world.install_node();
    let flags = ["--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--prefix=."];
    run(world, &[&["npm", "install", tarball.to_str().unwrap()], &flags[..]].concat());
}
