//! Reaches the sidecar: starts it if there is none, and replaces one that is older than we are.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use interprocess::local_socket::GenericFilePath;
use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use maalem_protocol::{Call, FailureKind, Greeting, PROTOCOL};
use serde::de::DeserializeOwned;

use crate::clock::{self, Ms};
use crate::files::{self, Stamp};
use crate::paths::Paths;
use crate::version::Version;
use crate::wire::Link;
use crate::{Error, Result, os};

/// How long the sidecar has to start, stop or greet.
const PATIENCE: Ms = 8000;

#[derive(Clone)]
pub struct Client {
    pub paths: Paths,
    /// The `maalem` that runs as the sidecar and as holders.
    pub binary: PathBuf,
}

/// How a process running `binary` introduces itself.
pub fn greeting(binary: &Path) -> Greeting {
    let built = Stamp::of(binary).map_or(0, |stamp| stamp.modified());
    Greeting { protocol: PROTOCOL, version: env!("CARGO_PKG_VERSION").into(), built, pid: std::process::id() }
}

fn rank(greeting: &Greeting) -> (u32, Vec<u32>, i64) {
    (greeting.protocol, Version(greeting.version.clone()).numbers(), greeting.built)
}

impl Client {
    /// For the `maalem` binary itself.
    pub fn own() -> Result<Self> {
        let binary = std::env::current_exe()
            .map_err(|error| Error::new(format!("cannot find maalem's own binary: {error}")))?;
        Ok(Self { paths: Paths::within(Default::default())?, binary })
    }

    /// Connects without waiting for the greeting.
    pub async fn dial(&self) -> Result<Link> {
        self.paths.private_runtime()?;
        let unreachable =
            |error| Error::of(FailureKind::Disconnected, format!("the sidecar is not running ({error})"));
        let name = self.paths.socket().to_fs_name::<GenericFilePath>().map_err(Error::new)?;
        Ok(Stream::connect(name).await.map_err(unreachable)?.into())
    }

    /// Connects to a sidecar that is already running.
    pub async fn greet(&self) -> Result<(Link, Greeting)> {
        let mut link = self.dial().await?;
        let silent =
            || Error::of(FailureKind::TimedOut, "the sidecar does not answer: `maalem daemon stop` ends it");
        let greeting = clock::within(PATIENCE, link.reader.recv()).await.ok_or_else(silent)??;
        Ok((link, greeting))
    }

    /// Starts a sidecar without waiting for it. If there is one already, the new one exits at once.
    pub fn launch(&self) -> Result<tokio::process::Child> {
        let mut command = Command::new(&self.binary);
        command.args(["daemon", "run"]).current_dir("/").stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(files::append(&self.paths.log()).map_or_else(|_| Stdio::null(), Stdio::from));
        // The sidecar outlives whoever starts it, and needs neither their session nor their key.
        self.paths.environment.apply(&mut command);
        command
            .env_remove("ANTHROPIC_API_KEY")
            .env_remove("ANTHROPIC_AUTH_TOKEN")
            .env_remove("CLAUDE_CODE_OAUTH_TOKEN");
        os::detach(&mut command);
        let started = tokio::process::Command::from(command).spawn();
        started.map_err(|error| Error::new(format!("cannot start {}: {error}", self.binary.display())))
    }

    async fn connect(&self) -> Result<Link> {
        let ours = greeting(&self.binary);
        let deadline = clock::now() + PATIENCE;
        // Held while we start a sidecar, so that fifty first commands start one and not fifty.
        let mut starting = None;
        let mut child: Option<tokio::process::Child> = None;
        loop {
            match self.greet().await {
                Ok((mut link, theirs)) if child.is_none() && rank(&theirs) < rank(&ours) => {
                    let _ = link.writer.send(&Call::Stop).await;
                    clock::within(PATIENCE, link.reader.closed()).await;
                }
                Ok((_, theirs)) if theirs.protocol != PROTOCOL => {
                    return Err(Error::new(format!(
                        "the sidecar is maalem {}, which is newer: upgrade this one",
                        theirs.version
                    )));
                }
                Ok((link, _)) => return Ok(link),
                Err(error) if error.kind != FailureKind::Disconnected => return Err(error),
                Err(_) => {}
            }
            let exit = child.as_mut().and_then(|child| child.try_wait().ok().flatten());
            if clock::now() > deadline || exit.is_some_and(|exit| exit.code().is_some_and(|code| code != 0)) {
                return Err(Error::new(format!(
                    "the sidecar did not start: see {}",
                    self.paths.log().display()
                )));
            }
            if starting.is_none() {
                starting = files::try_lock(&self.paths.runtime.join("start.lock")).map_err(Error::new)?;
            }
            if starting.is_some() && (child.is_none() || exit.is_some()) && self.running_pid().is_none() {
                child = Some(self.launch()?);
            }
            clock::sleep(2).await;
        }
    }

    /// The process that holds the sidecar's lock, whether or not it answers.
    pub fn running_pid(&self) -> Option<u32> {
        let text = std::fs::read_to_string(self.paths.lock()).ok()?;
        let (pid, started) = text.trim().split_once(' ')?;
        os::process(pid.parse().ok()?)
            .filter(|process| process.started.to_string() == started)
            .map(|process| process.pid)
    }

    pub async fn open(&self, call: &Call) -> Result<Link> {
        let mut link = self.connect().await?;
        link.writer.send(call).await?;
        Ok(link)
    }

    pub async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        self.open(call).await?.reader.reply().await
    }
}
