//! Tells a live dialog from a quoted or dead one by where it stands, and marks off its parts.

use super::options::{List, numbered};
use super::{Dialog, DialogKind, classify};
use crate::registry::{Cue, Cues, Registry};
use crate::rows::{self, Lead, Row, Wrap};
use crate::text::segments;

/// A hint wrapped in the narrowest pane is no taller.
const TALLEST_HINT: usize = 10;

/// A dialog's rows, by role.
pub(super) struct Parts<'r, 'a> {
    pub rows: &'r [Row<'a>],
    /// What stands between the top edge, or the top of the screen, and the options.
    pub body: &'r [Row<'a>],
    /// The row of the top edge, if it is in view.
    pub top: Option<usize>,
    /// Whether the body starts with the dialog's first row.
    pub has_start: bool,
    pub list: Option<List<'a>>,
    /// What the rows below the options say.
    pub foot: Cues,
    /// The columns of the screen.
    pub width: usize,
    pub wrap: Wrap,
}

pub(crate) struct Found {
    pub dialog: Dialog,
    /// The dialog's first row.
    pub top: usize,
    /// How many separate things mark it as Claude's.
    pub signs: u8,
    /// Other output stands where its top should be, as when a shell has written over a dead Claude.
    pub is_overwritten: bool,
}

/// A dialog that arrived while the user was typing stays above the box and takes no keys.
pub(crate) fn above_prompt(
    registry: &Registry,
    rows: &[Row],
    width: usize,
    has_draft: bool,
) -> Option<Dialog> {
    let top = rows.iter().rposition(|row| row.is_flush() && row.lead != Lead::Divider);
    if top.is_some_and(|top| rows[top].lead != Lead::Rule) || top.is_none() && !has_draft {
        return None;
    }
    let from = top.unwrap_or(0);
    let last = from + rows[from..].iter().rposition(|row| row.indent <= 5 && numbered(row.rest).is_some())?;
    let list = List::around(registry, rows, last);
    let foot = foot_cues(registry, &rows[list.rows.end..]);
    if top.is_none() && !foot.has(Cue::DraftBlocks) {
        return None;
    }
    let top = top_edge(rows, list.rows.start, list.margin);
    let body = &rows[top.map_or(0, |top| top + 1)..list.rows.start];
    let wrap = Wrap::new(width, list.margin, &rows[list.rows.clone()]);
    let parts = Parts { rows, body, top, has_start: top.is_some(), list: Some(list), foot, width, wrap };
    let (dialog, is_known) = classify::dialog(registry, &parts);
    (is_known || foot.has(Cue::DraftBlocks)).then_some(Dialog { takes_keys: false, typing: false, ..dialog })
}

fn foot_cues(registry: &Registry, foot: &[Row]) -> Cues {
    let foot = &foot[foot.iter().take_while(|row| row.is_blank() || row.is_line()).count()..];
    // A marker of clipped text takes the first row, and a hint may wrap over the others.
    let first = foot.first().filter(|row| row.text.starts_with(['↑', '↓', '+', '…']));
    let marker = first.map(|row| registry.cues(row.text)).unwrap_or_default();
    marker | registry.cues(&rows::joined(foot))
}

/// Whether the rows below the options are the dialog's own, and not a shell's or more conversation.
fn is_own_foot(foot: &[Row], margin: usize, cues: Cues) -> bool {
    let mut inked = foot.iter().filter(|row| !row.is_blank() && !row.is_line());
    if !inked.clone().any(Row::is_flush) {
        return inked.all(|row| row.lead != Lead::Result);
    }
    // Some dialogs are drawn from the first column. Their hint ends in plain words, as no shell prompt does.
    let text = rows::joined(foot);
    let ends_in_words = segments(&text).next_back().is_some_and(|last| {
        let action = last.split_once(" to ").map_or("", |(_, action)| action);
        (1..=3).contains(&action.split_whitespace().count())
            && action.chars().all(|c| c.is_alphabetic() || c == ' ')
    });
    margin == 0 && is_hint(cues) && (ends_in_words || text.ends_with('…'))
}

fn is_hint(cues: Cues) -> bool {
    cues.any(&[Cue::KeyHint, Cue::SelectHint])
}

/// The edge above row `from`. A plan has a second rule just above its question, which does not count.
fn top_edge(rows: &[Row], from: usize, margin: usize) -> Option<usize> {
    let is_edge = |at: usize| match rows[at].lead {
        Lead::Rule => rows[at].indent == 0,
        // A box inside the dialog, such as a search field, is closed again above the options.
        Lead::Frame => rows[at].indent == 0 && rows.get(from).is_none_or(|row| row.framed),
        _ => false,
    };
    let is_outside = |row: &Row| row.is_flush() && margin > 0 && !row.is_line();
    let find = |from: usize| (0..from).rev().take_while(|&at| !is_outside(&rows[at])).find(|&at| is_edge(at));
    let edge = find(from)?;
    let is_inner = rows::trimmed(&rows[..edge]).last().is_some_and(|row| row.lead == Lead::Divider);
    if is_inner { find(edge) } else { Some(edge) }
}

/// Where a dialog without a top edge starts: below whatever else is on the screen.
fn open_top(rows: &[Row], from: usize, margin: usize) -> usize {
    let is_outside =
        |row: &Row| row.is_flush() && !row.is_line() && (margin > 0 || row.lead == Lead::Pointer);
    rows[..from].iter().rposition(is_outside).map_or(0, |at| at + 1)
}

fn screen_width(rows: &[Row]) -> usize {
    let line = rows.iter().rev().find(|row| row.is_line() && row.indent == 0);
    line.map_or_else(|| rows.iter().map(Row::end).max().unwrap_or(0) + 1, Row::end)
}

/// Looks for the dialog that `rows` end with.
pub(crate) struct Search<'r, 'a> {
    pub registry: &'r Registry,
    pub rows: &'r [Row<'a>],
    /// A fragment may start at the heading, without the edge above it.
    pub is_fragment: bool,
}

impl<'a> Search<'_, 'a> {
    pub fn run(&self) -> Option<Found> {
        let cursor = self.rows.iter().rposition(|row| row.lead == Lead::Pointer && !row.rest.is_empty());
        let listed = cursor.and_then(|at| self.with_list(List::around(self.registry, self.rows, at)));
        listed.or_else(|| self.without_cursor()).or_else(|| self.without_list())
    }

    fn found(&self, list: Option<List<'a>>, end: usize, foot: Cues) -> Found {
        let Self { registry, rows, .. } = *self;
        let margin = list.as_ref().map_or(1, |list| list.margin);
        let top = top_edge(rows, end, margin);
        let start = top.map_or_else(|| open_top(rows, end, margin), |edge| edge + 1);
        let cursor = list.iter().flat_map(|list| &list.items).find(|item| item.has_cursor).copied();
        let has_claudes_cursor = cursor.is_some_and(|item| !rows[item.row].text.starts_with('>'));
        let is_numbered = list.as_ref().is_some_and(|list| list.items[0].number.is_some());
        let width = screen_width(rows);
        let wrap = Wrap::new(width, margin, &rows[start..list.as_ref().map_or(end, |list| list.rows.end)]);
        // A fragment may have lost its indents, leaving the question in the first column.
        let body = &rows[if start == end && top.is_none() { 0 } else { start }..end];
        let is_heading =
            |row: &Row| row.indent <= margin && row.lead == Lead::Text && !row.text.starts_with('│');
        let has_start = top.is_some()
            || self.is_fragment && body.iter().find(|row| !row.is_blank()).is_none_or(is_heading);
        let (dialog, is_known) =
            classify::dialog(registry, &Parts { rows, body, top, has_start, list, foot, width, wrap });
        // The first run's screens have no edge, and stand below the greeting's picture.
        let is_below_picture = start > 0 && rows[start - 1].text.contains('█');
        let is_first_run = dialog.kind == DialogKind::Other && (is_known || is_below_picture);
        let signs = [
            has_claudes_cursor,
            is_numbered && (has_claudes_cursor || cursor.is_none() && is_hint(foot)),
            // A dialog taller than the pane has no edge in view, and nothing else is in view either.
            top.is_some() || is_hint(foot) && !rows.iter().any(Row::is_flush),
            is_hint(foot),
            is_known,
        ];
        Found {
            dialog,
            top: top.unwrap_or(start),
            signs: signs.into_iter().map(u8::from).sum(),
            is_overwritten: top.is_none() && start > 0 && !is_first_run,
        }
    }

    fn with_list(&self, list: List<'a>) -> Option<Found> {
        let Self { registry, rows, .. } = *self;
        let below = &rows[list.rows.end..];
        let foot = foot_cues(registry, below);
        let is_numbered = list.items[0].number.is_some();
        // A sent message also starts with the pointer, in the first column.
        let is_list = if is_numbered {
            list.items.len() > 1 || is_hint(foot)
        } else {
            list.margin > 0 || is_hint(foot)
        };
        let is_message = !is_numbered
            && list.margin == 0
            && below.iter().any(|row| row.is_flush() && row.lead != Lead::Text);
        let is_quoted = || {
            let owner = rows[..list.rows.start].iter().rev().find(|row| row.indent < 2 && !row.is_blank());
            list.margin >= 2 && owner.is_some_and(|row| row.lead == Lead::Bullet && row.is_flush())
        };
        if !is_list || is_message || !is_own_foot(below, list.margin, foot) || is_quoted() {
            return None;
        }
        let start = list.rows.start;
        Some(self.found(Some(list), start, foot))
    }

    /// Numbered options whose cursor is out of view or shown by colour alone.
    fn without_cursor(&self) -> Option<Found> {
        let Self { registry, rows, .. } = *self;
        let last = rows.iter().rposition(|row| row.indent >= 2 && numbered(row.text).is_some())?;
        let found = self.with_list(List::around(registry, rows, last))?;
        // A notice may hold a numbered list too, but its hint offers no choice.
        let is_menu = found.dialog.clipped && found.signs > 1;
        (found.dialog.kind != DialogKind::Other || is_menu).then_some(found)
    }

    /// A notice, a form or a y/n question: known by the hint in its last paragraph.
    fn without_list(&self) -> Option<Found> {
        let Self { registry, rows, .. } = *self;
        let height = rows
            .iter()
            .rev()
            .take(TALLEST_HINT)
            .take_while(|row| !row.is_blank() && row.lead != Lead::Rule)
            .count();
        // A longer paragraph is a table or prose, and only its end can be a hint.
        let height = if height == TALLEST_HINT { 2 } else { height };
        let (last, paragraph) = (rows.last()?, &rows[rows.len() - height..]);
        let foot = foot_cues(registry, paragraph);
        let asks = registry.cues(last.text).has(Cue::YesNo)
            && last.text.trim_end_matches([':', '?', ' ']).ends_with([')', ']']);
        if asks {
            let mut found = self.found(None, rows.len(), foot);
            found.dialog = classify::yes_no(last.text);
            // A shell script asks from the first column, and a dead Claude may be above it.
            found.is_overwritten |= last.is_flush();
            found.signs += 1;
            return Some(found);
        }
        if last.is_flush() && !last.is_line() || foot.has(Cue::InterruptHint) {
            return None;
        }
        // Wording alone is never enough, and most other programs' screens are spared the search for it.
        if !is_hint(foot) && top_edge(rows, rows.len(), 1).is_none() {
            return None;
        }
        let mut found = self.found(None, rows.len(), foot);
        found.dialog.clipped |= found.dialog.heading.is_none() && found.top == 0;
        (found.signs > 0 && (is_hint(foot) || found.signs > 1)).then_some(found)
    }
}
