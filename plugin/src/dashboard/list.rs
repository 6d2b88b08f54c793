//! The list of agents: a table that drops columns as it narrows, or the sidebar's cards.

use std::borrow::Cow;

use maalem_protocol::Badge;
use maalem_protocol::desk::Row;
use maalem_protocol::text::{age, cut, width};

use super::{Line, Target};
use crate::line::{Ground, Ink};

/// The cursor and the badge.
const MARGIN: usize = 4;
const GAP: usize = 2;

struct Column {
    heading: &'static str,
    /// The lowest are the last to go.
    rank: u8,
    /// The most that it takes before the others have had theirs, and the most in all.
    widths: (usize, usize),
    right: bool,
    cell: fn(&Row, i64) -> (Cow<str>, Ink),
}

const fn column(
    heading: &'static str,
    rank: u8,
    widths: (usize, usize),
    cell: fn(&Row, i64) -> (Cow<str>, Ink),
) -> Column {
    // Figures line up at the right, and are the only columns that are never cut.
    Column { heading, rank, widths, right: widths.0 == widths.1, cell }
}

const COLUMNS: [Column; 9] = [
    column("AGENT", 0, (14, 32), |row, _| (name(row), Ink::Strong)),
    column("FOR", 1, (3, 3), |row, now| (age(now - row.since).into(), Ink::Text)),
    column("NOW", 2, (14, 44), |row, _| doing(row)),
    column("TASK", 3, (16, 80), |row, _| (row.task.as_str().into(), Ink::Text)),
    column("PROJECT", 4, (10, 24), |row, _| (row.project.as_str().into(), Ink::Text)),
    column("BRANCH", 7, (10, 24), |row, _| (row.branch.as_str().into(), Ink::Key)),
    column("MODE", 8, (6, 12), |row, _| {
        (row.mode.as_str().into(), if row.mode == "bypass" { Ink::Bad } else { Ink::Faint })
    }),
    column("CTX", 5, (5, 5), |row, _| (row.context.as_str().into(), Ink::Faint)),
    column("COST", 6, (8, 8), |row, _| (row.cents.map(dollars).unwrap_or_default().into(), Ink::Faint)),
];

pub fn dollars(cents: u32) -> String {
    format!("${}.{:02}", cents / 100, cents % 100)
}

fn name(row: &Row) -> Cow<'_, str> {
    if row.muted { format!("(muted) {}", row.name).into() } else { row.name.as_str().into() }
}

fn doing(row: &Row) -> (Cow<'_, str>, Ink) {
    let text = match (row.badge, &*row.doing) {
        (Badge::Working, "") => "thinking".into(),
        (badge, "") => badge.word().into(),
        (badge @ (Badge::Stalled | Badge::Retrying), doing) => format!("{}: {doing}", badge.word()).into(),
        (_, doing) => doing.into(),
    };
    (text, Ink::Badge(row.badge))
}

/// The width of each column, or 0 for one that is left out.
fn widths(rows: &[&Row], columns: usize, now: i64) -> [usize; COLUMNS.len()] {
    let needs = COLUMNS.each_ref().map(|column| {
        let widest = rows.iter().map(|row| width(&(column.cell)(row, now).0)).max().unwrap_or(0);
        if widest == 0 { 0 } else { widest.max(column.heading.len()).min(column.widths.1) }
    });
    let (mut widths, mut left) = ([0; COLUMNS.len()], columns.saturating_sub(MARGIN) + 1);
    for rank in 0..COLUMNS.len() as u8 {
        let Some(at) = COLUMNS.iter().position(|column| column.rank == rank) else { continue };
        let least = needs[at].min(COLUMNS[at].widths.0);
        if least > 0 && least + GAP <= left {
            (widths[at], left) = (least, left - least - GAP);
        }
    }
    loop {
        let before = left;
        for (width, need) in widths.iter_mut().zip(needs) {
            if (1..need).contains(width) && left > 0 {
                (*width, left) = (*width + 1, left - 1);
            }
        }
        if left == before {
            return widths;
        }
    }
}

fn cells<'a>(mut line: Line, widths: &[usize], cell: impl Fn(&Column) -> (Cow<'a, str>, Ink)) -> Line {
    let mut indent = 0;
    for (column, room) in COLUMNS.iter().zip(widths).filter(|(_, room)| **room > 0) {
        let (text, ink) = cell(column);
        let text = cut(&text, *room);
        let pad = room - width(&text);
        let (before, after) = if column.right { (pad, 0) } else { (0, pad) };
        line.push(" ".repeat(indent + before) + &text, ink);
        indent = after + GAP;
    }
    line
}

/// The headings, and then a line for each row.
pub fn table(rows: &[&Row], selected: Option<&str>, columns: usize, now: i64) -> Vec<Line> {
    let widths = widths(rows, columns, now);
    let headings =
        cells(Line::of(" ".repeat(MARGIN), Ink::Text), &widths, |column| (column.heading.into(), Ink::Faint));
    let lines = rows.iter().map(|row| {
        let is_selected = Some(&*row.id) == selected;
        let margin = Line::of(if is_selected { "▸ " } else { "  " }, Ink::Key)
            .and(format!("{} ", row.badge.glyph()), Ink::Badge(row.badge));
        let line = cells(margin, &widths, |column| (column.cell)(row, now)).fit(columns);
        line.on(if is_selected { Ground::Selected } else { Ground::Clear })
            .aimed(Target::Agent(row.id.clone()))
    });
    [headings].into_iter().chain(lines).collect()
}

/// An agent in the sidebar.
pub fn card(row: &Row, columns: usize, now: i64) -> [Line; 2] {
    let first = Line::of(format!(" {} ", row.badge.glyph()), Ink::Badge(row.badge))
        .and(name(row), Ink::Strong)
        .spread(Line::of(format!(" {} ", age(now - row.since)), Ink::Faint), columns);
    let (text, ink) = match row.badge {
        badge if badge.calls() && badge != Badge::Done || row.task.is_empty() => doing(row),
        _ => (row.task.as_str().into(), Ink::Faint),
    };
    let second = Line::of(format!("   {}", cut(&text, columns.saturating_sub(4))), ink).fit(columns);
    [first, second].map(|line| line.aimed(Target::Agent(row.id.clone())))
}
