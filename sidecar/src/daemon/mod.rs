//! The sidecar: one process for each user, with all of its state on one thread.

mod serve;
mod watches;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use interprocess::local_socket::tokio::Listener;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use maalem_protocol::{Event, Greeting};
use tokio::sync::{Notify, broadcast};
use tokio::task::spawn_local;

use crate::client::{self, Client};
use crate::clock::{self, Ms};
use crate::files::{self, Stamp};
use crate::fleet::Tracked;
use crate::hosts::{Host, HostId};
use crate::paths::Paths;
use crate::policy::Rulebook;
use crate::remote::Mirror;
use crate::requests::Grant;
use crate::{Error, Result, assets, audit, cockpit, history, os};
use watches::Watches;

/// How often everything is looked at afresh, behind the notifications that usually come first.
const TICK: Ms = 500;
/// How often an agent is looked at while time alone can change its state.
const UNSETTLED_TICK: Ms = 25;
/// How far an event reader may fall behind before it is told that it lagged.
const EVENT_BACKLOG: usize = 1024;
/// The log starts over at this size, and the one before is kept.
const MAX_LOG: u64 = 8 << 20;

pub struct Sidecar {
    pub paths: Paths,
    pub greeting: Greeting,
    pub agents: BTreeMap<String, Tracked>,
    pub hosts: HashMap<HostId, Host>,
    /// Each Claude folder that we have heard of, and how its status folder last looked.
    pub claude_dirs: HashMap<PathBuf, Option<Stamp>>,
    pub watches: Watches,
    pub rules: Arc<Rulebook>,
    pub grants: Vec<Grant>,
    pub remotes: BTreeMap<String, Mirror>,
    /// The estimated cost of all of today's sessions, while there is a budget for it.
    pub spent_today: f64,
    pub history: history::History,
    pub cockpit: cockpit::Cockpit,
    pub boards_stale: bool,
    /// Wakes the loop that sends boards and reads, since either may now be due.
    pub timer: Rc<Notify>,
    pub events: broadcast::Sender<Arc<Event>>,
    this: Weak<RefCell<Sidecar>>,
}

/// A task's handle on the sidecar. Access is by closure, so that no borrow can span an `await`.
#[derive(Clone)]
pub struct Shared(Rc<RefCell<Sidecar>>);

impl Shared {
    pub fn with<T>(&self, action: impl FnOnce(&mut Sidecar) -> T) -> T {
        action(&mut self.0.borrow_mut())
    }

    /// Asks `found` again whenever the agent is looked at, until it has an answer or fails.
    pub async fn until<T>(
        &self,
        id: &str,
        mut found: impl FnMut(&mut Tracked) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut changed = self.with(|sidecar| sidecar.agent(id).map(|agent| agent.changed.subscribe()))?;
        loop {
            if let Some(value) = self.with(|sidecar| found(sidecar.agent(id)?))? {
                return Ok(value);
            }
            let _ = changed.changed().await;
        }
    }
}

impl Sidecar {
    pub fn shared(&self) -> Shared {
        Shared(self.this.upgrade().expect("the sidecar is alive while it is borrowed"))
    }

    pub fn publish(&self, event: Event) {
        // Nobody may be listening.
        let _ = self.events.send(Arc::new(event));
    }

    fn tick(&mut self) {
        self.refresh_rules();
        self.watches.retry();
        self.scan_status_files();
        self.places().into_iter().for_each(|place| self.inspect_pane(place));
        self.note_hangups();
        self.settle_where(|_| true);
    }
}

pub async fn run(client: Client) -> Result<()> {
    let paths = client.paths.clone();
    paths.private_runtime()?;
    let Some(mut lock) = files::try_lock(&paths.lock()).map_err(Error::new)? else { return Ok(()) };
    let started = os::process(std::process::id()).map_or(0, |process| process.started);
    // On a full disk the lock holds all the same, and is signed later.
    let mut sign =
        || lock.set_len(0).and_then(|()| writeln!(lock, "{} {started}", std::process::id())).is_ok();
    let mut signed = sign();
    let lock_inode = Stamp::of(&paths.lock()).map(|stamp| stamp.inode);
    start_log(&paths);
    // With the state half changed, a fresh start is the only safe way on. Every host reconnects.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}");
        std::process::exit(101);
    }));

    let shared = Shared(Rc::new_cyclic(|this| {
        RefCell::new(Sidecar {
            greeting: client::greeting(&client.binary),
            agents: BTreeMap::new(),
            hosts: HashMap::new(),
            claude_dirs: HashMap::new(),
            watches: Watches::start(this.clone()),
            rules: Arc::new(Rulebook::load(&paths)),
            grants: Vec::new(),
            remotes: BTreeMap::new(),
            spent_today: 0.0,
            history: Default::default(),
            cockpit: Default::default(),
            boards_stale: false,
            timer: Rc::default(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
            this: this.clone(),
            paths: paths.clone(),
        })
    }));
    tracing::info!("maalem {} started", env!("CARGO_PKG_VERSION"));
    // Budgets are worked out afresh.
    let _ = std::fs::remove_dir_all(crate::fleet::limits::ask_markers(&paths));
    shared.with(|sidecar| sidecar.add_claude_dir(&paths.claude));
    shared.with(Sidecar::sync_remotes);
    // Sessions that are open call the binary through a link, which must follow an upgrade.
    if paths.link().is_symlink() {
        assets::link(&paths.link(), &client.binary)
            .unwrap_or_else(|error| tracing::warn!("cannot update the link: {error}"));
    }
    spawn_local(keep_time(shared.clone()));
    spawn_local(expire_audit(shared.clone()));
    history::start(&shared);
    spawn_local(crate::fleet::limits::count_day(shared.clone()));
    cockpit::start(&shared);

    loop {
        let listener = listen(&paths)?;
        let socket = Stamp::of(&paths.socket()).map(|stamp| stamp.inode);
        let accepting = spawn_local(accept(listener, shared.clone()));
        while Stamp::of(&paths.socket()).map(|stamp| stamp.inode) == socket {
            clock::sleep(TICK).await;
            signed = signed || sign();
        }
        accepting.abort();
        if Stamp::of(&paths.lock()).map(|stamp| stamp.inode) != lock_inode {
            tracing::warn!("the runtime folder has gone; stopping");
            return Ok(());
        }
        tracing::warn!("the socket has gone; making it again");
    }
}

fn start_log(paths: &Paths) {
    let path = paths.log();
    let open = move || -> Box<dyn Write> {
        if Stamp::of(&path).is_some_and(|stamp| stamp.size > MAX_LOG) {
            let _ = std::fs::rename(&path, path.with_extension("log.old"));
        }
        files::append(&path)
            .map_or_else(|_| Box::new(std::io::sink()) as Box<dyn Write>, |file| Box::new(file))
    };
    tracing_subscriber::fmt().with_writer(open).with_target(false).log_internal_errors(false).init();
}

fn listen(paths: &Paths) -> Result<Listener> {
    let socket = paths.socket();
    let failed = |error| Error::new(format!("cannot listen on {}: {error}", socket.display()));
    let name = socket.as_path().to_fs_name::<GenericFilePath>().map_err(failed)?;
    // We hold the lock, so a socket that is already there is a dead sidecar's.
    let listener = ListenerOptions::new()
        .name(name)
        .try_overwrite(true)
        .reclaim_name(false)
        .create_tokio()
        .map_err(failed)?;
    std::fs::set_permissions(&socket, std::os::unix::fs::PermissionsExt::from_mode(0o600)).map_err(failed)?;
    Ok(listener)
}

async fn accept(listener: Listener, shared: Shared) {
    loop {
        match listener.accept().await {
            Ok(stream) => drop(spawn_local(serve::connection(shared.clone(), stream))),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                clock::sleep(TICK).await;
            }
        }
    }
}

/// Does whatever time has made due, then sleeps until the next such moment.
async fn keep_time(shared: Shared) {
    let timer = shared.with(|sidecar| sidecar.timer.clone());
    let (mut tick_due, mut unsettled_due) = (0, 0);
    loop {
        let now = clock::now();
        let due = shared.with(|sidecar| {
            if now >= tick_due {
                tick_due = now + TICK;
                sidecar.tick();
            } else if now >= unsettled_due {
                unsettled_due = now + UNSETTLED_TICK;
                sidecar.settle_where(|agent| agent.unsettled_until > now);
            }
            let unsettled =
                sidecar.agents.values().any(|agent| agent.unsettled_until > now).then_some(unsettled_due);
            [unsettled, sidecar.send_boards(now), sidecar.send_reads(now)]
                .into_iter()
                .flatten()
                .fold(tick_due, Ms::min)
        });
        // A round looks at every agent, so in a crowd the events of a few milliseconds share one.
        if let rest @ 1.. = shared.with(|sidecar| sidecar.agents.len() as Ms / 64) {
            clock::sleep(rest).await;
        }
        clock::within(due - clock::now(), timer.notified()).await;
    }
}

async fn expire_audit(shared: Shared) {
    loop {
        let (paths, rules) = shared.with(|sidecar| (sidecar.paths.clone(), sidecar.rules.clone()));
        // With a bad config the user's real setting is unknown, and deleting cannot be undone.
        if rules.error.is_none()
            && let Err(error) = audit::expire(&paths, rules.config.audit.keep_days)
        {
            tracing::warn!("cannot expire the audit: {error}");
        }
        clock::sleep(3_600_000).await;
    }
}
