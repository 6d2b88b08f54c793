//! `--host`, and `stdio`, which is its far end.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use maalem_protocol::text::clean;
use maalem_protocol::{Agent, Call, Status};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{LINKING, Remote};
use crate::client::Client;
use crate::clock;
use crate::policy::Rulebook;

/// Joins stdin and stdout to this machine's sidecar.
pub async fn stdio(client: &Client) -> Result<()> {
    client.call::<Status>(&Call::Status).await?;
    let (mut from, mut to) = tokio::net::UnixStream::connect(client.paths.socket()).await?.into_split();
    let (mut stdin, mut stdout) = (tokio::io::stdin(), tokio::io::stdout());
    tokio::select! {
        copied = tokio::io::copy(&mut stdin, &mut to) => copied?,
        copied = tokio::io::copy(&mut from, &mut stdout) => copied?,
    };
    Ok(())
}

/// The name by which our sidecar knows an agent of `host`, once it does. A call through the sidecar outlasts a
/// broken link, which a command run over ssh would not.
pub async fn locate(client: &Client, host: &str, agent: &str) -> Result<String> {
    let name = if agent.ends_with(&format!("@{host}")) { agent.into() } else { format!("{agent}@{host}") };
    let deadline = clock::now() + 25_000;
    let mut misses = 0;
    loop {
        let status: Status = client.call(&Call::Status).await?;
        let Some(remote) = status.remotes.into_iter().find(|remote| remote.host == host) else {
            bail!("{host} is not in the config: add a [[remote]] table with host = \"{host}\"");
        };
        match (client.call::<Agent>(&Call::Agent { agent: name.clone() }).await, remote.error) {
            (Ok(agent), _) => return Ok(agent.id),
            (_, Some(error)) if !error.ends_with(LINKING) || clock::now() > deadline => bail!(error),
            // One that has just been started there may be a moment behind.
            (Err(error), None) if misses > 20 => return Err(error.into()),
            (_, error) => misses += usize::from(error.is_none()),
        }
        clock::sleep(25).await;
    }
}

/// Runs this same command line on `host`, and returns its exit code.
pub async fn run_there(client: &Client, host: &str, reads_stdin: bool) -> Result<u8> {
    // An agent could get around every guard by calling its own machine.
    client
        .call::<()>(&Call::MayStart { name: None, mode: None, trust: true })
        .await
        .context("--host is refused")?;
    let configured =
        Rulebook::load(&client.paths).config.remote.into_iter().find(|remote| remote.host == host);
    let remote = configured.map_or_else(|| Remote::named(host), Ok)?;
    let mut words: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(at) = words.iter().position(|word| word == "--host" || word.starts_with("--host=")) {
        words.drain(at..at + if words[at] == "--host" { 2 } else { 1 });
    }
    let mut command = remote.command(&words);
    command
        .stdin(if reads_stdin { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut ssh = command.spawn().context("cannot run ssh")?;
    let (stdout, stderr) = (ssh.stdout.take().expect("piped"), ssh.stderr.take().expect("piped"));
    tokio::try_join!(show(stdout, std::io::stdout()), show(stderr, std::io::stderr()))?;
    match ssh.wait().await?.code() {
        code if let Some(why) = remote.explain(code) => bail!(why),
        Some(code @ 0..=4) => Ok(code as u8),
        _ => bail!("the link to {host} failed"),
    }
}

/// What another machine prints is only text.
async fn show(mut from: impl AsyncRead + Unpin, mut to: impl Write) -> std::io::Result<()> {
    let (mut buffer, mut decoder) = ([0; 8192], encoding_rs::UTF_8.new_decoder_without_bom_handling());
    loop {
        let count = from.read(&mut buffer).await?;
        let mut text = String::with_capacity(count * 3 + 4);
        let _ = decoder.decode_to_string(&buffer[..count], &mut text, count == 0);
        to.write_all(clean(&text).as_bytes()).and_then(|()| to.flush())?;
        if count == 0 {
            return Ok(());
        }
    }
}
