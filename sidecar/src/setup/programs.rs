//! Runs the outside programs that set-up and the doctor ask questions of.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use maalem_protocol::text::one_line;

use crate::claude;
use crate::clock::{self, Ms};
use crate::version::Version;

/// Claude takes a second or two to start on a busy machine.
const PATIENCE: Ms = 60_000;
/// The first Zellij whose plugins can read panes the way that ours does.
const OLDEST_ZELLIJ: [u32; 3] = [0, 45, 1];
pub const INSTALL_ZELLIJ: &str = "cargo install --locked zellij@0.45.1";

/// What the program printed, if it succeeded.
pub async fn run(program: impl AsRef<OsStr>, arguments: &[impl AsRef<str>]) -> Result<String> {
    let name = program.as_ref().display();
    let arguments: Vec<_> = arguments.iter().map(AsRef::as_ref).collect();
    let line = format!("{name} {}", arguments.join(" "));
    let mut command = Command::new(&program);
    // The answer must not depend on a project's settings, or on the session that we run in.
    command.args(arguments).current_dir("/").env_remove(claude::PLUGIN_DIRS).stdin(Stdio::null());
    claude::leave_session(&mut command);
    let mut command = tokio::process::Command::from(command);
    let output = clock::within(PATIENCE, command.kill_on_drop(true).output()).await;
    let output = match output.with_context(|| format!("`{line}` did not finish"))? {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("{name} is not installed, or not on PATH"),
        output => output.with_context(|| format!("cannot run {name}"))?,
    };
    let [printed, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let cause = if complaint.trim().is_empty() { &printed } else { &complaint };
    ensure!(output.status.success(), "`{line}` failed: {}", one_line(cause));
    Ok(printed.into())
}

impl Version {
    pub async fn of(program: impl AsRef<OsStr>) -> Result<Self> {
        let printed = run(&program, &["--version"]).await?;
        let word = printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        Ok(Self(word.with_context(|| format!("{} names no version", program.as_ref().display()))?.into()))
    }
}

/// Zellij's version, if our plugin can work in it.
pub async fn usable_zellij() -> Result<Version> {
    let version = Version::of("zellij").await?;
    ensure!(
        version.is_at_least(OLDEST_ZELLIJ),
        "Zellij {} is too old, and 0.45.1 or later is needed",
        version.0
    );
    Ok(version)
}
