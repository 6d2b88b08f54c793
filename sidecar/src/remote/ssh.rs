//! The transport: the user's own `ssh`, running `maalem` on the far side.

use std::process::Stdio;

use maalem_protocol::text::one_line;
use maalem_protocol::{Call, FailureKind, Greeting, PROTOCOL};
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::clock::{self, Ms};
use crate::wire::{Link, Reader, Writer};
use crate::{Error, Result};

/// Long enough for a key on a hardware token, or a slow jump host.
const CONNECT: Ms = 20_000;
/// These go before the user's ssh config. With a `RemoteCommand` there, ssh would refuse to run ours.
const SSH_OPTIONS: [&str; 4] =
    ["ClearAllForwardings=yes", "BatchMode=yes", "ServerAliveInterval=10", "RemoteCommand=none"];

/// A `[[remote]]` table of the config.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    /// What `ssh` takes as a destination.
    #[serde(deserialize_with = "destination")]
    pub host: String,
    /// The far side's `maalem`, as its shell reads it.
    #[serde(default = "usual_command")]
    pub command: String,
}

fn usual_command() -> String {
    "maalem".into()
}

fn destination<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Remote::named(&String::deserialize(deserializer)?)
        .map(|remote| remote.host)
        .map_err(serde::de::Error::custom)
}

impl Remote {
    pub fn named(host: &str) -> Result<Self> {
        let plain =
            host.chars().all(|character| character.is_alphanumeric() || "-_.@:/[]".contains(character));
        if !plain || host.is_empty() || host.starts_with('-') || host == maalem_protocol::LOCAL {
            return Err(Error::new(format!("{host:?} is not the name of another host")));
        }
        Ok(Self { host: host.into(), command: usual_command() })
    }

    /// Runs maalem there. Nothing is forwarded, whatever the user's ssh config says, so that the far side gets no
    /// way back.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Command {
        let quoted = arguments.into_iter().map(|word| format!(" '{}'", word.as_ref().replace('\'', r"'\''")));
        let mut command = Command::new("ssh");
        command.args(["-T", "-a", "-x"]).args(SSH_OPTIONS.map(|option| format!("-o{option}")));
        command.args(["--", &self.host]);
        command.arg(self.command.clone() + &quoted.collect::<String>()).kill_on_drop(true);
        command
    }

    /// Why `ssh` ended with this code, where the code tells.
    pub fn explain(&self, code: Option<i32>) -> Option<String> {
        let Self { host, command } = self;
        matches!(code, Some(126 | 127)).then(|| format!("`{command}` is not installed on {host}, or not on its PATH: install it, or set `command` in its [[remote]] table"))
    }

    /// Makes a call to the sidecar there. The link lasts as long as the child.
    pub async fn open(&self, call: &Call) -> Result<(Link, Child)> {
        let mut command = self.command(["stdio"]);
        crate::os::die_with_parent(command.as_std_mut());
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| Error::new(format!("cannot run ssh: {error}")))?;
        let mut link = Link {
            reader: Reader::new(child.stdout.take().expect("piped")),
            writer: Writer::new(child.stdin.take().expect("piped")),
        };
        // A shell's start-up files may print something first.
        let greeting = async {
            for _ in 0..100 {
                match link.reader.recv::<Greeting>().await {
                    Err(error) if error.kind != FailureKind::Disconnected => {}
                    outcome => return outcome.ok(),
                }
            }
            None
        };
        let host = &self.host;
        let why = match clock::within(CONNECT, greeting).await {
            Some(Some(greeting)) if greeting.protocol == PROTOCOL => {
                return link.writer.send(call).await.map(|()| (link, child));
            }
            Some(Some(Greeting { version, .. })) => {
                format!(
                    "maalem {} on {host} does not match {} here: install the same version on both",
                    one_line(&version),
                    env!("CARGO_PKG_VERSION")
                )
            }
            Some(None) => {
                let (mut said, stderr) = (Vec::new(), child.stderr.take().expect("piped"));
                clock::within(1000, stderr.take(2000).read_to_end(&mut said)).await;
                let code = clock::within(1000, child.wait()).await.and_then(|status| status.ok()?.code());
                let said = one_line(&String::from_utf8_lossy(&said));
                let cause =
                    if code == Some(2) { "the maalem there does not match this one" } else { "no link" };
                self.explain(code).unwrap_or_else(|| format!("{host}: {cause}: {said}"))
            }
            None => format!("{host} does not answer"),
        };
        Err(Error::of(FailureKind::Disconnected, why))
    }
}
