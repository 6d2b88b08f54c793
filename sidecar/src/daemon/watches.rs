//! File notifications. They only make things prompt: the tick finds every change without them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Weak;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;

use super::{Shared, Sidecar};

pub struct Watches {
    watcher: Option<RecommendedWatcher>,
    changes: mpsc::Sender<PathBuf>,
    /// What the system has had no watch to spare for.
    refused: HashSet<PathBuf>,
    /// The inode of each folder of status files, since a folder that is made anew must be watched anew.
    folders: HashMap<PathBuf, Option<u64>>,
    /// The transcript of each agent.
    transcripts: HashMap<String, PathBuf>,
}

fn new_watcher(changes: mpsc::Sender<PathBuf>) -> notify::Result<RecommendedWatcher> {
    let handler = move |event: notify::Result<notify::Event>| {
        event.into_iter().flat_map(|event| event.paths).for_each(|path| drop(changes.try_send(path)));
    };
    // Without the mask, our own reads would be reported.
    RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE))
}

impl Watches {
    pub fn start(sidecar: Weak<RefCell<Sidecar>>) -> Self {
        let (sender, mut changes) = mpsc::channel::<PathBuf>(4096);
        tokio::task::spawn_local(async move {
            while let Some((path, shared)) = changes.recv().await.zip(sidecar.upgrade().map(Shared)) {
                shared.with(|sidecar| {
                    sidecar.status_file_changed(&path);
                    sidecar.settle_where(|agent| {
                        agent.transcript.as_ref().is_some_and(|tail| tail.path == path)
                    });
                });
            }
        });
        let watcher = new_watcher(sender.clone()).ok();
        Self {
            watcher,
            changes: sender,
            refused: HashSet::new(),
            folders: HashMap::new(),
            transcripts: HashMap::new(),
        }
    }

    fn try_watch(&mut self, path: &Path) -> notify::Result<()> {
        let watcher = self.watcher.take().map_or_else(|| new_watcher(self.changes.clone()), Ok)?;
        self.watcher.insert(watcher).watch(path, RecursiveMode::NonRecursive)
    }

    fn watch(&mut self, path: &Path) {
        if let Err(error) = self.try_watch(path) {
            tracing::warn!("cannot watch {} for now, so its changes will lag: {error}", path.display());
            self.refused.insert(path.into());
        }
    }

    pub fn retry(&mut self) {
        let mut refused = std::mem::take(&mut self.refused);
        refused.retain(|path| path.exists() && self.try_watch(path).is_err());
        self.refused = refused;
    }

    pub fn folder(&mut self, path: &Path, inode: Option<u64>) {
        if self.folders.insert(path.into(), inode).flatten() != inode && inode.is_some() {
            self.watch(path);
        }
    }

    pub fn follow(&mut self, agent: &str, transcript: &Path) {
        if self.transcripts.get(agent).is_none_or(|old| old != transcript) && transcript.exists() {
            self.unfollow(agent);
            self.watch(transcript);
            self.transcripts.insert(agent.into(), transcript.into());
        }
    }

    pub fn unfollow(&mut self, agent: &str) {
        // A resumed session has the transcript of an agent that is still listed as exited.
        let unused = self
            .transcripts
            .remove(agent)
            .filter(|path| !self.transcripts.values().any(|other| other == path));
        if let Some((watcher, path)) =
            self.watcher.as_mut().zip(unused.filter(|path| !self.refused.remove(path)))
        {
            let _ = watcher.unwatch(&path);
        }
    }
}
