//! Searching the index. A query has no syntax: an entry matches if it holds every word.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rusqlite::params;

use crate::ledger::path_at;
use crate::{Index, Kind, Result, tokens};

/// How many matches are ranked, the most recently indexed first. Only a very common word has more.
const CANDIDATES: usize = 1000;
/// Once a query's filters have turned down this many matches, it is quicker to list what they let through.
const REJECTIONS: usize = 2000;
/// The bytes of a snippet before its match, and in all.
const LEAD: usize = 40;
const SNIPPET: usize = 180;

pub struct Query<'a> {
    pub text: &'a str,
    /// Any of these, or of any kind if there are none.
    pub kinds: &'a [Kind],
    /// In milliseconds since the epoch.
    pub during: Range<i64>,
    /// For a transcript to look in, its place among them, oldest first.
    pub within: &'a dyn Fn(&Path) -> Option<usize>,
    pub limit: usize,
}

impl Query<'_> {
    fn wants(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }
}

pub struct Hit {
    pub transcript: PathBuf,
    pub kind: Kind,
    pub at: Option<i64>,
    pub snippet: String,
}

pub struct Found {
    /// The best first.
    pub hits: Vec<Hit>,
    /// How many matches were ranked.
    pub ranked: usize,
    /// Whether older ones were left unranked.
    pub cut_short: bool,
}

struct Candidate {
    id: i64,
    /// A hash of its row's id, which its copies share.
    uuid: Option<i64>,
    transcript: i64,
    kind: Kind,
    at: Option<i64>,
    text: String,
    score: f64,
}

/// Lower case with every byte offset kept.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower =
        |old: char| old.to_lowercase().next().filter(|new| new.len_utf8() == old.len_utf8()).unwrap_or(old);
    text.chars().map(lower).collect()
}

struct Terms {
    whole: String,
    /// Those with a letter or digit, and those of punctuation alone, which only rank the others' matches.
    words: Vec<String>,
    signs: Vec<String>,
}

impl Terms {
    fn new(text: &str) -> Self {
        let whole = folded(text.replace('\0', " ").trim());
        let (words, signs) =
            whole.split_whitespace().map(String::from).partition(|term| !term.chars().all(tokens::is_sign));
        Self { whole, words, signs }
    }

    fn expression(&self, prefixes: bool) -> String {
        let terms: Vec<_> = match self.words[..] {
            [] => self.signs.iter().map(|run| tokens::signs(run)).collect(),
            _ => self.words.iter().map(|word| tokens::word(word, prefixes && word.len() >= 3)).collect(),
        };
        terms.join(" ")
    }

    /// BM25's curve for each term, as it was typed, with a bonus for all of them in order.
    fn score(&self, text: &str, kind: Kind) -> f64 {
        let text = folded(text);
        let length = 0.25 + 0.75 * text.len() as f64 / 400.0;
        let weigh = |term: &String| {
            let count = memchr::memmem::find_iter(text.as_bytes(), term).take(8).count() as f64;
            count / (count + 1.2 * length)
        };
        let terms = (self.words.len() + self.signs.len()) as f64;
        let fit = self.words.iter().chain(&self.signs).map(weigh).sum::<f64>() / terms;
        let weight = match kind {
            Kind::Title | Kind::Prompt => 1.5,
            Kind::Reply => 1.0,
            Kind::Command | Kind::File => 0.8,
        };
        weight * (0.1 + fit) + if text.contains(&self.whole) { 2.0 } else { 0.0 }
    }

    fn snippet(&self, text: &str) -> String {
        let lower = folded(text);
        let parts =
            self.whole.split(|character: char| !character.is_alphanumeric()).filter(|part| !part.is_empty());
        let terms = [&self.whole].into_iter().chain(&self.words).chain(&self.signs).map(String::as_str);
        let at = terms.chain(parts).find_map(|term| lower.find(term)).unwrap_or(0);
        let mut start = text.floor_char_boundary(at.saturating_sub(LEAD));
        if start > 0 {
            start += text[start..at].find(' ').unwrap_or(0);
        }
        let end = text.floor_char_boundary(start + SNIPPET);
        let dots = |cut| if cut { "…" } else { "" };
        let words: Vec<_> = text[start..end].split_whitespace().collect();
        format!("{}{}{}", dots(start > 0), words.join(" "), dots(end < text.len()))
    }
}

impl Index {
    pub fn search(&self, query: &Query) -> Result<Found> {
        let mut list = self.0.sql.prepare("SELECT id, path FROM transcript")?;
        let paths: Vec<(i64, PathBuf)> =
            list.query_map([], |row| Ok((row.get(0)?, path_at(row, 1)?)))?.collect::<Result<_, _>>()?;
        let placed = |(id, path): (i64, PathBuf)| Some((id, ((query.within)(&path)?, path)));
        let paths: HashMap<_, _> = paths.into_iter().filter_map(placed).collect();
        let (terms, most) = (Terms::new(query.text), CANDIDATES.max(query.limit));
        let mut found = self.candidates(query, &terms, false, &paths, most)?;
        let mut cut_short = found.len() >= most;
        if found.len() < query.limit && !terms.words.is_empty() {
            // Whole words go before words that only begin so.
            found.iter_mut().for_each(|candidate| candidate.score += 1.0);
            let prefixed = self.candidates(query, &terms, true, &paths, most)?;
            cut_short = prefixed.len() >= most;
            found.extend(prefixed);
        }
        found.sort_by(|a, b| {
            b.score
                .total_cmp(&a.score)
                .then(b.at.cmp(&a.at))
                .then(paths[&a.transcript].0.cmp(&paths[&b.transcript].0))
        });
        // A fork repeats the rows of its original.
        let mut seen = HashSet::new();
        let distinct: Vec<_> =
            found.iter().filter(|one| seen.insert((one.uuid.ok_or(one.id), one.at, &one.text))).collect();
        let hit = |one: &&Candidate| Hit {
            transcript: paths[&one.transcript].1.clone(),
            kind: one.kind,
            at: one.at,
            snippet: terms.snippet(&one.text),
        };
        Ok(Found {
            hits: distinct.iter().take(query.limit).map(hit).collect(),
            ranked: distinct.len(),
            cut_short,
        })
    }

    fn candidates(
        &self,
        query: &Query,
        terms: &Terms,
        prefixes: bool,
        paths: &HashMap<i64, (usize, PathBuf)>,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        if terms.whole.is_empty() {
            return Ok(Vec::new());
        }
        let mut matching =
            self.0.sql.prepare("SELECT rowid FROM word WHERE word MATCH ? ORDER BY rowid DESC")?;
        let mut select =
            self.0.sql.prepare("SELECT transcript, kind, at, text, uuid FROM entry WHERE id = ?")?;
        let (mut found, mut rejected, mut admitted) = (Vec::new(), 0, None::<Vec<i64>>);
        for id in matching.query_map([terms.expression(prefixes)], |row| row.get(0))? {
            let id: i64 = id?;
            match &admitted {
                _ if found.len() == most => break,
                Some(ids) if ids.first().is_none_or(|oldest| id < *oldest) => break,
                Some(ids) if ids.binary_search(&id).is_err() => continue,
                _ => {}
            }
            let mut rows = select.query([id])?;
            let Some(row) = rows.next()? else { continue };
            let (transcript, kind, at) =
                (row.get(0)?, Kind::stored_as(row.get(1)?), row.get::<_, Option<i64>>(2)?);
            if !(paths.contains_key(&transcript)
                && query.during.contains(&at.unwrap_or(0))
                && query.wants(kind))
            {
                rejected += 1;
                if rejected == REJECTIONS {
                    admitted = Some(self.admitted(query, paths.keys().copied())?);
                }
                continue;
            }
            let text: String = row.get(3)?;
            if !terms.words.is_empty() || terms.signs.iter().all(|sign| text.contains(sign)) {
                let (uuid, score) = (row.get(4)?, terms.score(&text, kind));
                found.push(Candidate { id, uuid, transcript, kind, at, text, score });
            }
        }
        Ok(found)
    }

    /// The entries of these transcripts that are of the query's time and kinds, in order.
    fn admitted(&self, query: &Query, transcripts: impl Iterator<Item = i64>) -> Result<Vec<i64>> {
        let mut select = self.0.sql.prepare(
            "SELECT id, kind FROM entry WHERE transcript = ? AND coalesce(at, 0) >= ? AND coalesce(at, 0) < ?",
        )?;
        let mut ids = Vec::new();
        for transcript in transcripts {
            let mut rows = select.query(params![transcript, query.during.start, query.during.end])?;
            while let Some(row) = rows.next()? {
                if query.wants(Kind::stored_as(row.get(1)?)) {
                    ids.push(row.get(0)?);
                }
            }
        }
        ids.sort_unstable();
        Ok(ids)
    }
}
