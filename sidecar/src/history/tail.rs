//! Watches the transcript folders and turns each new row into events. It has a thread to itself, so that no
//! indexing is ever in the way.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use maalem_history::{Cursor, Keeper, list, owner_of, read_rows};
use maalem_protocol::history::{RowEvent, RowKind};
use maalem_protocol::text::clip;
use maalem_transcript::{Event, Note, Row};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::claude;
use crate::files::Stamp;

/// How often a folder is looked for while it is missing, and read through while it cannot be watched.
const POLL: Duration = Duration::from_millis(500);
/// A file that turns up with more than this in it is a copy or a fork, and its rows are no news.
const MAX_NEW_FILE: u64 = 1 << 20;
const MAX_TEXT: usize = 2000;

enum Notice {
    Folder(PathBuf),
    Changed(PathBuf),
    /// Notifications were lost.
    Lost,
}

pub struct Tail(Sender<Notice>);

#[derive(Clone, Copy)]
enum Place {
    /// The size that the file had when its folder was first listed.
    Listed(u64),
    Read(Cursor),
}

#[derive(Default)]
struct Folder {
    inode: Option<u64>,
    watched: bool,
}

struct Tailer {
    keeper: Keeper,
    rows: tokio::sync::mpsc::Sender<RowEvent>,
    watcher: Option<RecommendedWatcher>,
    /// By the path of each `projects` folder.
    folders: HashMap<PathBuf, Folder>,
    places: HashMap<PathBuf, Place>,
}

impl Tail {
    pub fn start(keeper: Keeper, rows: tokio::sync::mpsc::Sender<RowEvent>) -> std::io::Result<Self> {
        let (sender, notices) = channel();
        let forward = sender.clone();
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                event.paths.into_iter().for_each(|path| drop(forward.send(Notice::Changed(path))))
            }
            _ => drop(forward.send(Notice::Lost)),
        };
        // Without the mask, our own reads would be reported.
        let watcher =
            RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE))
                .inspect_err(|error| {
                    tracing::warn!("cannot watch transcripts, so their rows will lag: {error}")
                })
                .ok();
        let tailer = Tailer { keeper, rows, watcher, folders: HashMap::new(), places: HashMap::new() };
        std::thread::Builder::new().name("history-tail".into()).spawn(move || tailer.run(notices))?;
        Ok(Self(sender))
    }

    pub fn add_folder(&self, claude_dir: &Path) {
        let _ = self.0.send(Notice::Folder(claude_dir.join("projects")));
    }
}

impl Tailer {
    fn run(mut self, notices: Receiver<Notice>) {
        let mut polled = Instant::now();
        loop {
            match notices.recv_timeout(POLL) {
                Ok(Notice::Folder(projects)) => {
                    let files = list(&projects).flatten();
                    self.places.extend(files.map(|(path, file)| (path, Place::Listed(file.len()))));
                    self.folders.insert(projects.clone(), Folder::default());
                    self.poll(&projects);
                }
                Ok(Notice::Changed(path)) => self.changed(&path),
                Ok(Notice::Lost) => self.projects().iter().for_each(|projects| self.changed(projects)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if polled.elapsed() >= POLL {
                self.projects().iter().for_each(|projects| self.poll(projects));
                polled = Instant::now();
            }
        }
    }

    fn projects(&self) -> Vec<PathBuf> {
        self.folders.keys().cloned().collect()
    }

    /// Watches a folder that has been made, or made anew, and looks at whatever no watch has covered.
    fn poll(&mut self, projects: &Path) {
        let Some(folder) = self.folders.get_mut(projects) else { return };
        let inode = Stamp::of(projects).map(|stamp| stamp.inode);
        if folder.inode == inode && (folder.watched || inode.is_none()) {
            return;
        }
        if folder.inode != inode {
            let watcher = self.watcher.as_mut().filter(|_| inode.is_some());
            let outcome = watcher.map(|watcher| watcher.watch(projects, RecursiveMode::Recursive));
            if let Some(Err(error)) = &outcome {
                tracing::warn!("cannot watch {}, so its rows will lag: {error}", projects.display());
            }
            *folder = Folder { inode, watched: matches!(outcome, Some(Ok(()))) };
        }
        self.changed(projects);
    }

    fn changed(&mut self, place: &Path) {
        if !place.exists() {
            self.places.retain(|path, _| !path.starts_with(place));
            // A folder that is made again at once can get the same inode.
            self.folders.entry(place.into()).and_modify(|folder| *folder = Folder::default());
        }
        for (path, file) in list(place).flatten() {
            if let Err(error) = self.read(&path, file.len()) {
                tracing::debug!("cannot tail {}: {error}", path.display());
            }
        }
        self.keeper.changed(place.into());
    }

    fn read(&mut self, path: &Path, size: u64) -> std::io::Result<()> {
        let mut cursor = match self.places.get(path).copied() {
            Some(Place::Listed(offset) | Place::Read(Cursor { offset, .. })) if offset == size => {
                return Ok(());
            }
            Some(Place::Read(cursor)) if cursor.fits(path) => cursor,
            // Claude cuts rows off the end when it withdraws a reply, and what is left has been told.
            Some(Place::Listed(offset) | Place::Read(Cursor { offset, .. })) => {
                Cursor::at_line(path, offset)?
            }
            None => Cursor::at_line(path, if size > MAX_NEW_FILE { size } else { 0 })?,
        };
        let Some(projects) = self.folders.keys().find(|projects| path.starts_with(projects)) else {
            return Ok(());
        };
        let (session, subagent) = owner_of(projects, path);
        let outcome = read_rows(path, &mut cursor, |row| {
            let Ok(row) = row else { return };
            for (kind, tool, text) in parts(&row) {
                let _ = self.rows.blocking_send(RowEvent {
                    agent: None,
                    session_id: session.clone().or(row.session_id.clone()).unwrap_or_default(),
                    subagent: subagent.clone(),
                    uuid: row.uuid.clone(),
                    time: row.at,
                    kind,
                    tool,
                    text,
                });
            }
        });
        self.places.insert(path.into(), Place::Read(cursor));
        outcome
    }
}

fn parts(row: &Row) -> impl Iterator<Item = (RowKind, Option<String>, String)> {
    let said = |kind, text: &str| Some((kind, None, clip(text, MAX_TEXT)));
    let noted = match &row.note {
        Some(Note::Queued { text }) => said(RowKind::Prompt, text),
        Some(Note::Compacted { .. }) => said(RowKind::Compacted, ""),
        _ => None,
    };
    noted.into_iter().chain(row.events.iter().filter_map(move |event| match event {
        Event::Prompt { text, typed: true } => said(RowKind::Prompt, text),
        Event::Command { text } => said(RowKind::Command, text),
        Event::CommandOutput { text } => said(RowKind::CommandOutput, text),
        Event::Text { text } => said(RowKind::Reply, text),
        Event::Thinking { text } => said(RowKind::Thinking, text),
        Event::ToolUse { tool, input, .. } => {
            Some((RowKind::ToolUse, Some(tool.clone()), clip(&claude::describe(input), MAX_TEXT)))
        }
        Event::ToolResult { content, .. } => said(RowKind::ToolResult, content),
        Event::Interrupted => said(RowKind::Interrupted, ""),
        Event::ApiError { message } => said(RowKind::Error, message),
        Event::TurnEnd { .. } => said(RowKind::TurnEnd, ""),
        _ => None,
    }))
}
