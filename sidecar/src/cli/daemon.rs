//! `daemon`.

use anyhow::{Result, bail};
use maalem_protocol::{Call, Pause, Status};

use super::output::{Output, warn};
use crate::client::Client;
use crate::{clock, os};

#[derive(clap::Subcommand)]
pub enum Daemon {
    /// Start it, unless it is running
    Start,
    /// Stop it. Open sessions and headless agents start a new one
    Stop,
    /// Show its pid and version
    Status,
    /// Run it in the foreground
    Run,
}

impl Daemon {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let status: Status = match self {
            Self::Run => return Ok(crate::daemon::run(client.clone()).await?),
            Self::Stop => return stop(client).await,
            Self::Start => client.call(&Call::Status).await?,
            Self::Status => {
                let (mut link, _) = client.greet().await?;
                link.writer.send(&Call::Status).await?;
                link.reader.reply().await?
            }
        };
        warn_of(&status);
        out.print(&status, |status| {
            format!(
                "maalem {} is running as pid {}\nlog: {}",
                status.version,
                status.pid,
                status.log.display()
            )
        })
    }
}

async fn stop(client: &Client) -> Result<()> {
    let pid = match client.running_pid() {
        // A full disk keeps the pid out of the lock.
        None => client.greet().await.ok().map(|(_, greeting)| greeting.pid),
        known => known,
    };
    let Some(sidecar) = pid.and_then(os::process) else { return Ok(()) };
    if let Ok(mut link) = client.dial().await {
        let _ = link.writer.send(&Call::Stop).await;
    }
    if clock::within(1000, os::exited(&sidecar)).await.is_none() {
        os::signal(sidecar.pid, os::Signal::KILL);
    }
    if clock::within(5000, os::exited(&sidecar)).await.is_none() {
        bail!("the sidecar (pid {}) did not stop", sidecar.pid);
    }
    Ok(())
}

/// Tells of what is not working as the user would expect.
pub fn warn_of(status: &Status) {
    status.config_error.iter().for_each(|error| warn(format!("the last good config is in force: {error}")));
    status.remotes.iter().filter_map(|remote| remote.error.as_ref()).for_each(warn);
    if status.paused != Pause::Off {
        warn("rules are paused; `maalem resume` starts them");
    }
}
