//! A client on a hidden terminal, for a session that has none: without one, Zellij makes tabs of no size.

use std::io::{BufRead, BufReader, Read};
use std::process::Command;

use anyhow::{Context, Result, bail};
use tokio::sync::oneshot;

use super::{action, ask};
use crate::client::Client;
use crate::{assets, claude, clock, os};

pub struct StandIn {
    child: Box<dyn portable_pty::Child + Send + Sync>,
    _terminal: Box<dyn portable_pty::MasterPty + Send>,
}

impl Drop for StandIn {
    fn drop(&mut self) {
        // A gentler signal would end the session under Zellij's `on_force_close "quit"`.
        self.child.process_id().into_iter().for_each(|pid| os::signal(pid, os::Signal::KILL));
        let _ = self.child.wait();
    }
}

/// Sees to it that a session is running and has a client. A new one gets maalem's bar and hooks.
pub async fn attend(client: &Client, session: &str) -> Result<Option<StandIn>> {
    let has_client = |reply: &str| reply.starts_with("CLIENT").then(|| reply.lines().count() > 1);
    if ask(&mut action(session, "list-clients"), has_client).await.unwrap_or(false) {
        return Ok(None);
    }
    assets::install(client)?;
    let mut cleaned = Command::new("zellij");
    claude::leave_session(&mut cleaned);
    let mut command = portable_pty::CommandBuilder::new("zellij");
    cleaned.get_envs().for_each(|(name, _)| command.env_remove(name));
    command.env(claude::PLUGIN_DIRS, claude::plugin_dirs(&client.paths, Some(client.paths.hooks())));
    command.args(["attach", "--create", session, "options", "--default-layout"]);
    command.arg(client.paths.layout("default"));
    for _ in 0..super::ATTEMPTS {
        let size = portable_pty::PtySize { cols: 160, rows: 50, ..Default::default() };
        let portable_pty::PtyPair { master, slave } = portable_pty::native_pty_system().openpty(size)?;
        let drawn = first_frame(master.try_clone_reader()?);
        let child = slave.spawn_command(command.clone()).context("cannot run zellij")?;
        let stand_in = StandIn { child, _terminal: master };
        drop(slave);
        match clock::within(30_000, drawn).await {
            Some(Ok(())) => return Ok(Some(stand_in)),
            Some(Err(_)) => {}
            None => break,
        }
    }
    bail!("Zellij did not open the session `{session}`")
}

/// Drains a client's terminal, and tells when the server has drawn on it; or fails when the client has gone. Until then
/// a question would crash a new server.
fn first_frame(output: Box<dyn Read + Send>) -> oneshot::Receiver<()> {
    /// Hides the cursor. Each of the server's frames does that, and the client itself never does.
    const FRAME: &[u8] = b"[?25l";
    let (drawn, first_frame) = oneshot::channel();
    std::thread::spawn(move || {
        let mut sequences = BufReader::new(output).split(b'\x1b').map_while(Result::ok);
        if sequences.any(|sequence| sequence.starts_with(FRAME)) {
            let _ = drawn.send(());
        }
        sequences.for_each(drop);
    });
    first_frame
}
