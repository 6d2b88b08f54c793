//! The index: what each transcript is about, and its searchable text. All of it can be rebuilt.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use maalem_transcript::{Event, Note, Row, touched_file};
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::db::{Db, Schema};
use crate::ledger::path_at;
use crate::reader::{Cursor, Reader, rows_in};
use crate::{Result, tokens};

pub(crate) const SCHEMA: Schema = Schema {
    file: "index.db",
    version: 1,
    tables: "CREATE TABLE transcript (
            id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, cursor TEXT NOT NULL, summary TEXT NOT NULL);
        CREATE TABLE entry (
            id INTEGER PRIMARY KEY AUTOINCREMENT, transcript INTEGER NOT NULL, kind INTEGER NOT NULL, at INTEGER,
            uuid INTEGER, text TEXT NOT NULL);
        CREATE INDEX entries_of ON entry (transcript, coalesce(at, 0), kind);
        CREATE TABLE edit (
            transcript INTEGER, call TEXT, file TEXT NOT NULL, at INTEGER, done INTEGER NOT NULL,
            PRIMARY KEY (transcript, call)) WITHOUT ROWID;
        CREATE VIRTUAL TABLE word USING fts5 (
            text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2')",
};

/// Longer text becomes several entries, so that ranking never has to read much.
const ENTRY: usize = 4096;
/// How much of a prompt or a reply a summary keeps.
const GIST: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Prompt,
    Reply,
    Command,
    File,
    Title,
}

impl Kind {
    pub(crate) fn stored_as(number: u8) -> Self {
        const ALL: [Kind; 5] = [Kind::Prompt, Kind::Reply, Kind::Command, Kind::File, Kind::Title];
        ALL[usize::from(number) % ALL.len()]
    }
}

/// What a transcript comes to. Times are in milliseconds since the epoch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub title: Option<String>,
    title_is_custom: bool,
    pub first_prompt: Option<String>,
    pub last_prompt: Option<String>,
    pub last_reply: Option<String>,
    pub prompts: u32,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub context_tokens: Option<u64>,
    pub ended: Option<i64>,
    /// The session that this one was cleared or forked from, if its rows say.
    pub follows: Option<String>,
    pub damaged_rows: u32,
}

impl Summary {
    /// Its title, or else its first prompt.
    pub fn name(&self) -> Option<&str> {
        self.title.as_deref().or(self.first_prompt.as_deref())
    }

    pub fn take(&mut self, row: &Row, session: &str) {
        let gist = |text: &str| Some(text.trim().chars().take(GIST).collect::<String>());
        self.ended = self.ended.max(row.at.map(|at| at.as_millisecond()));
        self.branch = row.branch.clone().or(self.branch.take());
        if self.follows.is_none() {
            self.follows =
                row.first_session_id.iter().chain(&row.session_id).find(|id| *id != session).cloned();
        }
        match &row.note {
            Some(Note::Title { text, custom }) if *custom || !self.title_is_custom => {
                (self.title, self.title_is_custom) = (gist(text), *custom)
            }
            Some(Note::Compacted { tokens }) => self.context_tokens = *tokens,
            Some(Note::Queued { text }) => (self.last_prompt, self.prompts) = (gist(text), self.prompts + 1),
            _ => {}
        }
        if let Some(usage) = row.usage.filter(|usage| *usage != Default::default() && !row.sidechain) {
            self.context_tokens = Some(usage.prompt_tokens());
            self.model = row.model.clone();
        }
        for event in row.events.iter().filter(|_| !row.sidechain) {
            match event {
                Event::Prompt { text, typed: true } => {
                    (self.last_prompt, self.prompts) = (gist(text), self.prompts + 1);
                    self.first_prompt = self.first_prompt.take().or_else(|| gist(text));
                }
                Event::Text { text } => self.last_reply = gist(text),
                _ => {}
            }
        }
    }
}

pub struct Index(pub(crate) Db);

impl Index {
    pub fn read(store: &Path) -> Result<Self> {
        Db::read(store, &SCHEMA).map(Self)
    }

    pub fn summary(&self, path: &Path) -> Result<Option<Summary>> {
        Ok(self.find(path)?.map(|(_, _, summary)| summary))
    }

    fn find(&self, path: &Path) -> Result<Option<(i64, Cursor, Summary)>> {
        let mut query =
            self.0.sql.prepare_cached("SELECT id, cursor, summary FROM transcript WHERE path = ?")?;
        let found: Option<(i64, String, String)> =
            query.query_row([path.as_os_str().as_bytes()], |row| row.try_into()).optional()?;
        let Some((id, cursor, summary)) = found else { return Ok(None) };
        Ok(Some((id, serde_json::from_str(&cursor)?, serde_json::from_str(&summary)?)))
    }

    pub(crate) fn cursors(&self) -> Result<HashMap<PathBuf, Cursor>> {
        let mut query = self.0.sql.prepare("SELECT path, cursor FROM transcript")?;
        query
            .query_and_then([], |row| {
                Ok((path_at(row, 0)?, serde_json::from_str(&row.get::<_, String>(1)?)?))
            })?
            .collect()
    }

    /// The files that a transcript's calls have changed, each with the time of its latest change.
    pub(crate) fn edits(&self, path: &Path) -> Result<Vec<(PathBuf, i64)>> {
        let mut query = self.0.sql.prepare_cached(
            "SELECT file, coalesce(max(at), 0) FROM edit
            WHERE done AND transcript = (SELECT id FROM transcript WHERE path = ?) GROUP BY file",
        )?;
        let edits =
            query.query_map([path.as_os_str().as_bytes()], |row| Ok((path_at(row, 0)?, row.get(1)?)))?;
        Ok(edits.collect::<Result<_, _>>()?)
    }

    pub(crate) fn remove(&self, path: &Path) -> Result<()> {
        let Some((id, ..)) = self.find(path)? else { return Ok(()) };
        for statement in [
            "DELETE FROM word WHERE rowid IN (SELECT id FROM entry WHERE transcript = ?)",
            "DELETE FROM entry WHERE transcript = ?",
            "DELETE FROM edit WHERE transcript = ?",
            "DELETE FROM transcript WHERE id = ?",
        ] {
            self.0.sql.prepare_cached(statement)?.execute([id])?;
        }
        Ok(())
    }

    /// Indexes about `budget` more bytes of the transcript at `path`.
    pub(crate) fn extend(&self, path: &Path, session: &str, reader: &mut Reader, budget: u64) -> Result<()> {
        if reader.cursor.offset == 0 {
            self.remove(path)?;
        }
        let (id, _, mut summary) = self.find(path)?.map_or_else(
            || -> Result<_> {
                let mut insert =
                    self.0.sql.prepare_cached("INSERT INTO transcript VALUES (NULL, ?, '', '')")?;
                Ok((insert.insert([path.as_os_str().as_bytes()])?, Cursor::default(), Summary::default()))
            },
            Ok,
        )?;
        let mut outcome = Ok(());
        let read = reader.read(budget, |lines| {
            for row in rows_in(lines) {
                match row {
                    Ok(row) if outcome.is_ok() => outcome = self.add_row(id, session, &row, &mut summary),
                    _ => summary.damaged_rows += 1,
                }
            }
        });
        outcome?;
        // After a failed read the cursor is void, and so the file starts over.
        let cursor = if read.is_ok() { reader.cursor } else { Cursor::default() };
        self.0
            .sql
            .prepare_cached("UPDATE transcript SET cursor = ?, summary = ? WHERE id = ?")?
            .execute(params![serde_json::to_string(&cursor)?, serde_json::to_string(&summary)?, id])?;
        Ok(read?)
    }

    fn add_row(&self, id: i64, session: &str, row: &Row, summary: &mut Summary) -> Result<()> {
        let old_title = matches!(row.note, Some(Note::Title { .. })).then(|| summary.title.clone());
        summary.take(row, session);
        let at = row.at.map(|at| at.as_millisecond()).or(summary.ended);
        let uuid = row.uuid.as_ref().map(|uuid| xxhash_rust::xxh3::xxh3_64(uuid.as_bytes()) as i64);
        let add = |kind, text: &str| self.add_text(id, kind, at, uuid, text);
        match &row.note {
            Some(Note::Queued { text }) => add(Kind::Prompt, text)?,
            // Claude repeats the title all through the file.
            Some(Note::Title { text, .. }) if old_title.as_ref() != Some(&summary.title) => {
                add(Kind::Title, text)?
            }
            _ => {}
        }
        for event in &row.events {
            match event {
                Event::Prompt { text, typed: true } => add(Kind::Prompt, text)?,
                Event::Text { text } => add(Kind::Reply, text)?,
                Event::Command { text } => add(Kind::Command, text)?,
                Event::ToolUse { id: call, tool, input } => {
                    input["command"].as_str().map_or(Ok(()), |command| add(Kind::Command, command))?;
                    input["plan"].as_str().map_or(Ok(()), |plan| add(Kind::Reply, plan))?;
                    let Some((file, changes)) = touched_file(tool, input) else { continue };
                    add(Kind::File, file)?;
                    if changes {
                        let file = row.cwd.clone().unwrap_or_default().join(file);
                        let mut insert =
                            self.0.sql.prepare_cached("INSERT OR IGNORE INTO edit VALUES (?, ?, ?, ?, 0)")?;
                        insert.execute(params![id, call, file.to_string_lossy(), at])?;
                    }
                }
                Event::ToolResult { id: call, is_error: false, .. } => {
                    let mut update = self
                        .0
                        .sql
                        .prepare_cached("UPDATE edit SET done = 1 WHERE transcript = ? AND call = ?")?;
                    update.execute(params![id, call])?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_text(
        &self,
        transcript: i64,
        kind: Kind,
        at: Option<i64>,
        uuid: Option<i64>,
        text: &str,
    ) -> Result<()> {
        let mut rest = text.trim();
        while !rest.is_empty() {
            let most = &rest[..rest.floor_char_boundary(ENTRY)];
            let gap = most.rfind('\n').filter(|at| *at > ENTRY / 2).or_else(|| most.rfind([' ', '。']));
            let (piece, after) =
                rest.split_at(gap.filter(|at| *at > 0 && rest.len() > ENTRY).unwrap_or(most.len()));
            let mut insert = self.0.sql.prepare_cached("INSERT INTO entry VALUES (NULL, ?, ?, ?, ?, ?)")?;
            let id = insert.insert(params![transcript, kind as u8, at, uuid, piece])?;
            let mut insert = self.0.sql.prepare_cached("INSERT INTO word (rowid, text) VALUES (?, ?)")?;
            insert.execute(params![id, tokens::indexed(piece)])?;
            rest = after.trim_start();
        }
        Ok(())
    }
}
