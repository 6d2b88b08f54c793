//! Running Zellij: opening a session for the user, and the bridge to the plugin inside one.

mod acts;
pub mod bridge;
pub mod launch;
mod stand_in;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
pub use stand_in::{StandIn, attend};

use crate::clock::{self, Ms};
use crate::os;

/// Zellij gives a new connection the id of one that is just closing, and may then drop both. To its client a
/// running session seems to be missing, so such a command is tried this often.
pub const ATTEMPTS: usize = 4;
/// It can also forget such a client, which then waits for ever.
const PATIENCE: Ms = 20_000;

/// A `zellij` command aimed at a running session. The server's own binary is sure to speak its protocol. One whose
/// server is killed spins for ever, so it ends with its handle, and with us.
pub fn command(server_pid: u32, session: &str) -> tokio::process::Command {
    let mut command =
        Command::new(os::exe(server_pid).filter(|exe| exe.exists()).unwrap_or_else(|| "zellij".into()));
    os::die_with_parent(command.arg(format!("--session={session}")).stdin(Stdio::null()));
    let mut command = tokio::process::Command::from(command);
    command.kill_on_drop(true);
    command
}

/// `zellij action`, for [`run`].
pub fn action(session: &str, name: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("zellij");
    command.stdin(Stdio::null()).kill_on_drop(true);
    command.arg(format!("--session={session}")).args(["action", name]);
    command
}

/// Returns what the action printed.
pub async fn run(command: &mut tokio::process::Command) -> Result<String> {
    let mut complaint = String::new();
    for _ in 0..ATTEMPTS {
        let output = clock::within(PATIENCE, command.output()).await.context("Zellij does not answer")?;
        let output = output.context("cannot run zellij")?;
        complaint = String::from_utf8_lossy(&output.stderr).into_owned();
        // Only then is it certain that nothing was done.
        if !["not found", "no active session"].iter().any(|sign| complaint.contains(sign)) {
            ensure!(output.status.success(), "zellij: {}", complaint.trim());
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
    }
    bail!("zellij: {}", complaint.trim())
}

/// The same for an action that changes nothing and always prints. It is repeated until `read` takes the reply,
/// since Zellij can lose that, or send the one that it owed the client before.
pub async fn ask<T>(command: &mut tokio::process::Command, read: impl Fn(&str) -> Option<T>) -> Result<T> {
    for _ in 0..ATTEMPTS {
        if let Some(reply) = read(&run(command).await?) {
            return Ok(reply);
        }
    }
    bail!("Zellij does not answer")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `ask` makes of a program that runs the next of these lines each time.
    async fn asked(replies: &[&str]) -> Result<u32> {
        let folder = tempfile::tempdir().unwrap();
        for (index, reply) in replies.iter().enumerate() {
            std::fs::write(folder.path().join(index.to_string()), reply).unwrap();
        }
        let mut command = tokio::process::Command::new("sh");
        command.args(["-c", "set -- *; reply=$(cat $1); rm $1; eval \"$reply\""]).current_dir(&folder);
        ask(&mut command, |reply| reply.trim().parse().ok()).await
    }

    #[tokio::test]
    async fn a_reply_that_is_lost_or_meant_for_another_is_asked_for_again() {
        let missed = "echo There is no active session! >&2; exit 1";
        assert_eq!(asked(&["true", missed, "echo CLIENT_ID", "echo 7"]).await.unwrap(), 7);
        assert_eq!(asked(&["true"; ATTEMPTS]).await.unwrap_err().to_string(), "Zellij does not answer");
    }

    #[tokio::test]
    async fn an_action_that_may_have_been_done_is_not_repeated() {
        let error = asked(&["echo timed out >&2; exit 1", "echo 7"]).await.unwrap_err();
        assert_eq!(error.to_string(), "zellij: timed out");
    }
}
