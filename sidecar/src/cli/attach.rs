//! `attach`: this terminal becomes a headless agent's, until the detach key.

use std::io::{IsTerminal, Read, Write};

use anyhow::{Result, ensure};
use maalem_protocol::{Agent, Call, FailureKind, Order};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::client::Client;
use crate::clock;
use crate::holder::screen::{repaint, side};

/// Ctrl-\, which neither Claude nor Zellij uses.
const DETACH: char = '\x1c';
/// Undoes every mode that Claude's screen can carry, and leaves the alternate screen.
const RESTORE: &str = "\x1b[m\x1b[?1l\x1b>\x1b[?9;1000;1002;1003;1005;1006;2004l\x1b[0 q\x1b[?25h\x1b[?1049l";

struct RawScreen;

impl RawScreen {
    fn enter() -> std::io::Result<Self> {
        crossterm::terminal::enable_raw_mode()?;
        show("\x1b[?1049h").map(|()| Self)
    }
}

impl Drop for RawScreen {
    fn drop(&mut self) {
        let _ = show(RESTORE);
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

/// Lets only what draws a screen reach the user's terminal, since the output may come from another machine.
#[derive(Default)]
struct Filter(vt100::Parser);

impl Filter {
    fn pass(&mut self, output: &str, cols: u16, rows: u16) -> String {
        let before = self.0.screen().clone();
        self.0.screen_mut().set_size(side(rows), side(cols));
        self.0.process(output.as_bytes());
        repaint(&before, self.0.screen())
    }
}

fn show(text: &str) -> std::io::Result<()> {
    let mut stdout = std::io::stdout();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

pub async fn run(client: &Client, agent: String) -> Result<()> {
    let agent: Agent = client.call(&Call::Agent { agent }).await?;
    let call = Call::Attach { agent: agent.id.clone() };
    let mut link = client.open(&call).await?;
    let mut output: Option<String> = link.reader.reply().await?;
    ensure!(std::io::stdin().is_terminal() && std::io::stdout().is_terminal(), "attach needs a terminal");

    let screen = RawScreen::enter()?;
    let (mut keys, mut resized, mut terminate) =
        (keyboard(), signal(SignalKind::window_change())?, signal(SignalKind::terminate())?);
    let size = || crossterm::terminal::size().map(|(cols, rows)| Order::Resize { cols, rows });
    link.writer.send(&size()?).await?;
    let (mut lost_at, mut filter) = (None, Filter::default());
    let farewell = loop {
        let Some(text) = output.replace(String::new()) else { break "has exited" };
        if !text.is_empty() {
            let (cols, rows) = crossterm::terminal::size()?;
            show(&filter.pass(&text, cols, rows))?;
        }
        // A send that fails shows up as a failed receive in the next round.
        tokio::select! {
            reply = link.reader.reply() => match reply {
                Ok(reply) => (output, lost_at) = (reply, None),
                Err(error) => {
                    // A sidecar that has restarted needs a moment to find the agent again.
                    let since = if error.kind == FailureKind::Disconnected { Some(*lost_at.get_or_insert(clock::now())) } else { lost_at };
                    ensure!(since.is_some_and(|since| clock::now() < since + 5000), error);
                    clock::sleep(200).await;
                    link = client.open(&call).await?;
                    let _ = link.writer.send(&size()?).await;
                }
            },
            typed = keys.recv() => match typed.filter(|typed| !typed.contains(DETACH)) {
                Some(typed) => drop(link.writer.send(&Order::Input(typed)).await),
                None => break "is still running",
            },
            _ = resized.recv() => drop(link.writer.send(&size()?).await),
            _ = terminate.recv() => break "is still running",
        }
    };
    drop(screen);
    super::output::warn(format!("{} {farewell}", agent.name));
    Ok(())
}

fn keyboard() -> mpsc::Receiver<String> {
    let (sender, keys) = mpsc::channel(16);
    std::thread::spawn(move || {
        let (mut buffer, mut decoder) = ([0; 8192], encoding_rs::UTF_8.new_decoder_without_bom_handling());
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer) {
            let mut text = String::with_capacity(count * 3 + 4);
            let _ = decoder.decode_to_string(&buffer[..count], &mut text, false);
            if sender.blocking_send(text).is_err() {
                break;
            }
        }
    });
    keys
}
