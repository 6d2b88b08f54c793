//! The holder: a small process that owns one headless Claude's PTY, so that the sidecar can restart under it.

pub mod editor;
mod queries;
pub mod screen;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;

use maalem_protocol::{HolderInfo, HostKind, Order, Reply, Report};
use portable_pty::{CommandBuilder, PtySize};
use screen::Emulator;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::client::Client;
use crate::clock::{self, Ms};
use crate::hosts::{ONLY_PANE, Uplink};
use crate::os::{self, Process, Signal};
use crate::{Error, Result, claude, fleet};

/// Large enough that few dialogs are clipped.
const SIZE: (u16, u16) = (160, 60);
/// Output is read once it has paused for this long, which is between two frames.
const FRAME_GAP: Ms = 2;
/// How often the sidecar's copy of a changing screen is renewed.
const SNAPSHOT: Ms = 300;
/// How long Claude has to exit when asked.
const GRACE: Ms = 3000;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    pub name: Option<String>,
    #[arg(long)]
    pub owner: Option<u32>,
    #[arg(long)]
    pub trust: bool,
    #[arg(last = true)]
    pub arguments: Vec<OsString>,
}

/// Prints one [`Reply`] with the agent's id, and then lives as long as Claude does.
pub async fn run(client: Client, options: Options) {
    let mut announced = false;
    let mut announce = |reply: Reply<String>| {
        if !std::mem::replace(&mut announced, true) {
            let _ = serde_json::to_string(&reply).map(|line| writeln!(std::io::stdout(), "{line}"));
        }
    };
    if let Err(error) = hold(client, options, &mut announce).await {
        announce(Reply::Error(error));
    }
}

fn command(client: &Client, options: &Options, cwd: &Path) -> Result<CommandBuilder> {
    let mut command = CommandBuilder::new("claude");
    command.arg(format!("--plugin-dir={}", client.paths.headless_hooks().display()));
    command.args(&options.arguments);
    command.cwd(cwd);
    command.env("TERM", "xterm-256color");
    command.env(claude::PLUGIN_DIRS, claude::plugin_dirs(&client.paths, None));
    options.name.iter().for_each(|name| command.env(claude::NAME_VARIABLE, name));
    editor::install(client, &mut command)?;
    Ok(command)
}

async fn hold(client: Client, options: Options, announce: &mut impl FnMut(Reply<String>)) -> Result<()> {
    os::adopt_orphans();
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::new)?;
    let cwd = std::env::current_dir().map_err(Error::new)?;
    let size = |(cols, rows)| PtySize { cols, rows, ..PtySize::default() };
    let pty = portable_pty::native_pty_system().openpty(size(SIZE)).map_err(Error::new)?;
    let child = pty.slave.spawn_command(command(&client, &options, &cwd)?);
    let child = child.map_err(|_| {
        Error::new("cannot run `claude`: install it with `npm install -g @anthropic-ai/claude-code`")
    })?;
    drop(pty.slave);
    let pid = child.process_id().unwrap_or(0);
    let process = os::process(pid);

    let (mut output, keys) = pump(
        pty.master.try_clone_reader().map_err(Error::new)?,
        pty.master.take_writer().map_err(Error::new)?,
    );
    let mut emulator = Emulator::new(SIZE, keys.clone());
    let info = HolderInfo {
        claude_pid: pid,
        claude_dir: client.paths.claude.clone(),
        cwd,
        name: options.name,
        owner_pid: options.owner,
        trust: options.trust,
    };
    let mut uplink = Uplink::start(client.clone(), HostKind::Holder(info));
    let owner = options.owner.map(os::process);
    let owner_gone = async {
        match &owner {
            Some(owner) => ended(owner.as_ref()).await,
            None => std::future::pending().await,
        }
    };
    let exited = ended(process.as_ref());
    let mut child_ended = signal(SignalKind::child()).map_err(Error::new)?;
    tokio::pin!(owner_gone, exited);

    let mut left_by_itself = false;
    let (mut frame_due, mut snapshot_due, mut kill_due) = (None::<Ms>, None::<Ms>, None::<Ms>);
    loop {
        let mut end = false;
        let wake = [frame_due, snapshot_due, kill_due].into_iter().flatten().min();
        tokio::select! {
            () = &mut exited => break,
            () = &mut owner_gone, if kill_due.is_none() => end = true,
            _ = terminate.recv() => end = true,
            _ = child_ended.recv() => left_by_itself |= reap(pid),
            Some(bytes) = output.recv() => {
                emulator.feed(&bytes);
                frame_due = Some(clock::now() + FRAME_GAP);
                snapshot_due.get_or_insert(clock::now() + SNAPSHOT);
            }
            Some(order) = uplink.orders.recv() => match order {
                Order::Link(true) => {
                    announce(Reply::Ok(process.as_ref().map(fleet::agent_id).unwrap_or_default()));
                    uplink.report(emulator.reading());
                    snapshot_due = Some(0);
                }
                Order::Link(false) | Order::Mirror(false) if emulator.stop_mirror() => {
                    emulator.resize(SIZE);
                    let _ = pty.master.resize(size(SIZE));
                }
                Order::Mirror(true) => uplink.report(emulator.start_mirror()),
                Order::Patterns(patterns) => emulator.set_patterns(&patterns),
                Order::Read(_) => uplink.report(emulator.reading()),
                Order::Capture { ticket, .. } => uplink.report(Report::Screen { ticket: Some(ticket), screen: Some(emulator.capture()) }),
                Order::Type { ticket, guard, keys: text, expires, .. } => {
                    while let Ok(bytes) = output.try_recv() {
                        emulator.feed(&bytes);
                    }
                    let summary = emulator.summary();
                    let done = guard.holds(&summary) && clock::wall() <= expires && kill_due.is_none() && keys.send(text.into()).is_ok();
                    uplink.report(Report::Reading { pane: ONLY_PANE, summary: summary.into() });
                    uplink.report(Report::Typed { ticket, done });
                }
                Order::Input(text) => drop(keys.send(text.into())),
                Order::Resize { cols, rows } => drop(pty.master.resize(size(emulator.resize((cols, rows))))),
                Order::Kill => end = true,
                _ => {}
            },
            () = clock::sleep(wake.unwrap_or(0) - clock::now()), if wake.is_some() => {}
        }
        let now = clock::now();
        if end && kill_due.is_none() {
            os::signal(pid, Signal::TERM);
            kill_due = Some(now + GRACE);
        } else if kill_due.is_some_and(|due| due <= now) {
            os::signal(pid, Signal::KILL);
            kill_due = Some(now + GRACE);
        }
        let snapshot = snapshot_due.take_if(|due| *due <= now).is_some();
        if snapshot {
            uplink.report(Report::Screen { ticket: None, screen: Some(emulator.capture()) });
        }
        if frame_due.take_if(|due| *due <= now).is_some() || snapshot {
            emulator.news().for_each(|report| uplink.report(report));
        }
    }

    // After a crash or a shutdown it stays on the list for `maalem restore`.
    if (left_by_itself || reap(pid)) && kill_due.is_none() {
        process.iter().for_each(|process| crate::restore::forget(&client.paths, &fleet::agent_id(process)));
    }
    // A child that Claude left behind could keep the output open, and writing.
    clock::within(50, async {
        while let Some(bytes) = output.recv().await {
            emulator.feed(&bytes);
        }
    })
    .await;
    uplink.report(Report::Screen { ticket: None, screen: Some(emulator.capture()) });
    let _ = std::fs::remove_file(editor::draft_path(&client.paths, std::process::id()));
    loop {
        clock::sleep(20).await;
        if !sweep() {
            break;
        }
    }
    Err(Error::new(format!(
        "Claude exited as it started. Its screen was:\n{}",
        maalem_protocol::text::clean(emulator.capture().text.trim())
    )))
}

async fn ended(process: Option<&Process>) {
    if let Some(process) = process {
        os::exited(process).await;
    }
}

/// Moves the PTY's blocking reads and writes to threads of their own.
fn pump(
    mut reader: Box<dyn Read + Send>,
    writer: Box<dyn Write + Send>,
) -> (mpsc::Receiver<Vec<u8>>, std::sync::mpsc::Sender<Vec<u8>>) {
    let (sender, output) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            if sender.blocking_send(buffer[..count].to_vec()).is_err() {
                break;
            }
        }
    });
    let (keys, typed) = std::sync::mpsc::channel::<Vec<u8>>();
    // Dropping the writer sends a newline, which could approve a dialog.
    let mut writer = std::mem::ManuallyDrop::new(writer);
    std::thread::spawn(move || typed.iter().try_for_each(|bytes| writer.write_all(&bytes)));
    (output, keys)
}

/// Collects every child that has ended, and returns whether `claude` was among them with exit code 0.
fn reap(claude: u32) -> bool {
    let ended = std::iter::from_fn(|| rustix::process::wait(rustix::process::WaitOptions::NOHANG).ok()?);
    ended.filter(|(pid, status)| pid.as_raw_pid() as u32 == claude && status.exit_status() == Some(0)).count()
        > 0
}

/// Kills what Claude left behind, and returns whether there was anything. A sidecar or another holder that was
/// started from here has a life of its own.
fn sweep() -> bool {
    reap(0);
    let lives_on = |pid| matches!(os::argv(pid).get(1).map(String::as_str), Some("daemon" | "hold"));
    let left: Vec<_> = os::pids()
        .filter_map(os::process)
        .filter(|child| child.parent == std::process::id() && !lives_on(child.pid))
        .collect();
    // Their own children become ours, for the next round. One that we may not signal is left alone.
    let killed = |child: &&Process| {
        rustix::process::Pid::from_raw(child.pid as i32)
            .is_some_and(|pid| rustix::process::kill_process(pid, Signal::KILL).is_ok())
    };
    left.iter().filter(killed).count() > 0
}
