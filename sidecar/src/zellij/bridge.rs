//! The bridge joins a session's watcher to the sidecar. A plugin has no sockets and `zellij pipe` runs one way at
//! a time, so it keeps two open: one for orders down and one for reports up.
//!
//! Every instance of the watcher starts a bridge. The one that holds the session's lock has the lease, and the
//! others wait for it.

use std::io::Write;
use std::process::Stdio;

use maalem_protocol::desk::{Feed, Want};
use maalem_protocol::{HostKind, Order, Report};
use tokio::process::Child;
use tokio::task::JoinSet;

use crate::client::Client;
use crate::clock::{self, Ms};
use crate::hosts::Uplink;
use crate::wire::{Reader, Writer};
use crate::{Error, Result, files, os};

/// The watcher beats every two seconds. After this long it is prodded, and after as long again given up on.
const SILENCE: Ms = 3000;
/// Long enough for Zellij to have finished with a client that left just before.
const PING_SPACING: Ms = 50;

pub async fn run(client: Client, server_pid: u32, lease: &str, session: &str) -> Result<()> {
    let server = os::process(server_pid).ok_or_else(|| Error::new("Zellij's server has gone"))?;
    end_predecessors(server_pid);
    let path = client.paths.private_runtime()?.join(format!("zellij-{server_pid}.lock"));
    let lock = files::append(&path).map_err(Error::new)?;
    let plugin = lease.split('.').next().unwrap_or_default();
    // A second watcher closes itself, and leaves its bridge nothing to wait for. One that stays starts another.
    let outdone = async {
        clock::sleep(SILENCE).await;
        if !std::fs::read_to_string(&path).is_ok_and(|holder| !holder.is_empty() && holder != plugin) {
            std::future::pending::<()>().await;
        }
    };
    let bridging = async {
        let locked = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock));
        let mut lock = tokio::select! {
            lock = locked => lock.map_err(Error::new)?.map_err(Error::new)?,
            () = outdone => return Ok(()),
        };
        // On a full disk the lock still holds.
        let _ = lock.set_len(0).and_then(|()| lock.write_all(plugin.as_bytes()));
        relay(client, server_pid, lease, session).await
    };
    let outcome = tokio::select! { outcome = bridging => outcome, () = os::exited(&server) => Ok(()) };
    if clock::within(200, os::exited(&server)).await.is_some() {
        let _ = std::fs::remove_file(path);
    }
    outcome
}

async fn relay(client: Client, server_pid: u32, lease: &str, session: &str) -> Result<()> {
    let pipe = |payload: Option<&str>| -> Result<Child> {
        let mut command = super::command(server_pid, session);
        command.args([
            "pipe",
            "--name",
            "maalem",
            "--plugin",
            &client.paths.plugin_url(),
            "--plugin-configuration",
            "role=watcher",
        ]);
        command.arg(format!("--args=lease={lease}")).args(payload).stderr(Stdio::null());
        match payload {
            Some(_) => command.stdout(Stdio::piped()),
            None => command.stdout(Stdio::null()).stdin(Stdio::piped()),
        };
        command.spawn().map_err(|error| Error::new(format!("cannot run zellij: {error}")))
    };
    let mut up = pipe(Some("up"))?;
    let mut reports = Reader::new(up.stdout.take().expect("piped"));
    // Until the watcher has answered, our orders would make its rivals take it for the lease holder.
    if !matches!(clock::within(SILENCE, reports.recv::<Report>()).await, Some(Ok(_))) {
        return Err(Error::new("cannot reach the watcher"));
    }
    let mut down = pipe(None)?;
    let mut orders = Writer::new(down.stdin.take().expect("piped"));

    // Zellij removes a leaving client twice, which can orphan a pipe that has just been given its id.
    for pause in [0, PING_SPACING] {
        clock::sleep(pause).await;
        let round_trip = async {
            orders.send(&Order::Ping).await?;
            while reports.recv::<Report>().await? != Report::Pong {}
            Ok::<_, Error>(())
        };
        let proven = tokio::select! {
            outcome = clock::within(SILENCE, round_trip) => matches!(outcome, Some(Ok(()))),
            _ = down.wait() => false,
        };
        if !proven {
            return Ok(());
        }
    }

    let mut uplink = Uplink::start(client.clone(), HostKind::Zellij { server_pid });
    let mut acts = JoinSet::new();
    let (mut linked, mut prodded, mut deadline) = (false, false, clock::now() + SILENCE);
    loop {
        let order = tokio::select! {
            biased;
            report = reports.recv() => {
                match report {
                    Ok(Report::Beat) => {}
                    Ok(Report::Desk(Want::Act(ticket, act))) => {
                        let client = client.clone();
                        acts.spawn_local(async move {
                            Feed::Outcome { ticket, outcome: super::acts::perform(&client, act).await }
                        });
                    }
                    Ok(report) => uplink.report(report),
                    Err(_) => return Ok(()),
                }
                (prodded, deadline) = (false, clock::now() + SILENCE);
                continue;
            }
            Some(order) = uplink.orders.recv() => order,
            _ = down.wait() => return Ok(()),
            Some(Ok(outcome)) = acts.join_next() => Order::Desk(outcome),
            () = clock::sleep(deadline - clock::now()) => {
                if std::mem::replace(&mut prodded, true) {
                    return Ok(());
                }
                deadline = clock::now() + SILENCE;
                Order::Link(linked)
            }
        };
        if let Order::Link(now) = order {
            linked = now;
        }
        if !matches!(clock::within(SILENCE, orders.send(&order)).await, Some(Ok(()))) {
            return Ok(());
        }
    }
}

/// A watcher runs one bridge at a time, so an older one with our lease served an instance that has since been reloaded.
fn end_predecessors(server_pid: u32) {
    let Some(own) = os::process(std::process::id()) else { return };
    let is_older = |other: &os::Process| (other.started, other.pid) < (own.started, own.pid);
    let command = |pid| os::argv(pid).into_iter().take(4);
    os::pids()
        .filter_map(os::process)
        .filter(|other| {
            other.parent == server_pid && is_older(other) && command(other.pid).eq(command(own.pid))
        })
        .for_each(|other| os::signal(other.pid, os::Signal::KILL));
}
