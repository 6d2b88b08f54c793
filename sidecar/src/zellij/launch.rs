//! `maalem` with no command: opens or re-attaches a Zellij session with the bar and the hooks in force. It changes
//! none of the user's files: the layout is ours, and the hooks arrive through the environment.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use maalem_protocol::{Call, Status};

use crate::client::Client;
use crate::paths::Paths;
use crate::setup::programs::usable_zellij;
use crate::setup::zellij::is_granted;
use crate::{assets, claude, clock};

/// An attach that fails within this time never got in.
const TURNED_AWAY: clock::Ms = 2000;

pub async fn run(client: &Client, session: &str, layout: &str) -> Result<()> {
    usable_zellij()
        .await
        .map_err(|error| anyhow::anyhow!("{error:#}: run `{}`", crate::setup::programs::INSTALL_ZELLIJ))?;
    ensure!(
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal(),
        "opening Zellij needs a terminal; `maalem --help` lists the other commands"
    );
    ensure!(
        std::env::var_os("ZELLIJ").is_none(),
        "this is inside Zellij already: detach first (Ctrl o, d), or see `maalem --help`"
    );
    assets::install(client)?;
    let paths = &client.paths;
    if let Some(error) = client.call::<Status>(&Call::Status).await?.config_error {
        eprintln!("maalem: keeping the last good config: {error}");
    }
    if !is_granted(paths) {
        let name = format!("maalem-{}", std::process::id());
        zellij(paths)
            .args(["--session", &name, "--new-session-with-layout"])
            .arg(paths.layout("grant"))
            // Not in the layout, whose options Zellij copies into the config that it writes at its first run.
            .args(["options", "--session-serialization", "false"])
            .status()?;
        ensure!(
            is_granted(paths),
            "the plugin was not given its permissions, and cannot work without them; run maalem again to be asked again"
        );
    }

    for _ in 0..super::ATTEMPTS {
        if !exists(session)? {
            let ours = assets::LAYOUTS.iter().any(|(name, _)| *name == layout);
            let mut command = zellij(paths);
            command.arg(format!("--session={session}")).arg("--new-session-with-layout");
            return Err(command.arg(if ours { paths.layout(layout) } else { layout.into() }).exec())
                .context("cannot run zellij");
        }
        let began = clock::now();
        let status = zellij(paths).args(["attach", session]).status().context("cannot run zellij")?;
        if status.success() {
            return Ok(());
        }
        ensure!(clock::now() < began + TURNED_AWAY, "zellij ended with {status}");
    }
    bail!("Zellij will not attach to `{session}`")
}

fn exists(session: &str) -> Result<bool> {
    let listed = || -> Result<bool> {
        let sessions = Command::new("zellij").args(["list-sessions", "--short"]).output()?.stdout;
        Ok(String::from_utf8_lossy(&sessions).lines().any(|name| name == session))
    };
    Ok(listed()? || listed()?)
}

fn zellij(paths: &Paths) -> Command {
    let mut command = Command::new("zellij");
    claude::leave_session(&mut command);
    command.env(claude::PLUGIN_DIRS, claude::plugin_dirs(paths, Some(paths.hooks())));
    command
}
