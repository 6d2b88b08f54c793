//! The lower half of the dashboard: the selected agent's request or last reply, wrapped so that none of it is lost.

use maalem_protocol::desk::Tone;
use maalem_protocol::text::{cut, fitting, width};

use super::{Dashboard, Key, Line, Target};
use crate::line::Ink;

const GUTTER: usize = 3;

/// One row of a wrapped line.
#[derive(Debug, Clone)]
pub struct Piece {
    text: String,
    ink: Ink,
    /// Keeps an agent's text from passing for ours, and tells a new line from a wrapped one.
    gutter: &'static str,
    option: Option<usize>,
}

fn wrap(pieces: &mut Vec<Piece>, mut text: &str, tone: Tone, option: Option<usize>, columns: usize) {
    let ink = match tone {
        Tone::Plain => Ink::Text,
        Tone::Added => Ink::Good,
        Tone::Removed => Ink::Bad,
        Tone::Note => Ink::Faint,
    };
    let (mut gutter, next) = if tone == Tone::Note { (" ", " ") } else { (" │ ", " ┆ ") };
    loop {
        let mut end = fitting(text, columns.saturating_sub(GUTTER + 1).max(2));
        if end < text.len() {
            end = text[..end].rfind(' ').filter(|space| *space > end / 2).map_or(end, |space| space + 1);
        }
        pieces.push(Piece { text: text[..end].into(), ink, gutter, option });
        (text, gutter) = (&text[end..], next);
        if text.is_empty() {
            return;
        }
    }
}

impl Dashboard {
    fn question(&self, columns: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let Some((choice, asked)) =
            self.choice().zip(self.preview().and_then(|preview| preview.request.as_ref()))
        else {
            return pieces;
        };
        if asked.choices.len() > 1 {
            let count = format!("Question {} of {}", self.shown.answers.len() + 1, asked.choices.len());
            wrap(&mut pieces, &count, Tone::Note, None, columns);
        }
        if !choice.question.is_empty() {
            wrap(&mut pieces, &choice.question, Tone::Plain, None, columns);
        }
        for (index, (label, _)) in choice.options.iter().enumerate() {
            let (tick, tone) = match (choice.several, self.shown.ticks.contains(&index)) {
                (false, _) => ("", Tone::Plain),
                (true, false) => ("[ ] ", Tone::Plain),
                (true, true) => ("[x] ", Tone::Added),
            };
            wrap(&mut pieces, &format!("  {}. {tick}{label}", index + 1), tone, Some(index), columns);
        }
        pieces
    }

    /// Wraps the preview unless that is done, and returns how many rows it takes.
    pub(super) fn wrap_preview(&mut self, columns: usize) -> usize {
        let Some(preview) = self.preview() else { return 0 };
        let key = (preview.agent.clone(), preview.revision, columns);
        if key != self.wrapped.0 || self.choice().is_some() {
            let mut pieces = Vec::new();
            preview.lines.iter().for_each(|(tone, line)| wrap(&mut pieces, line, *tone, None, columns));
            pieces.extend(self.question(columns));
            self.wrapped = (key, pieces);
        }
        self.wrapped.1.len()
    }

    /// A rule that names the agent, and up to `rows` of its preview.
    pub(super) fn detail(&mut self, rows: usize, columns: usize) -> Vec<Line> {
        let length = self.wrap_preview(columns);
        let Some(row) = self.row() else { return Vec::new() };
        let mut title = Line::of("── ", Ink::Faint).and(format!("{} ", row.name), Ink::Strong);
        let Some(preview) = self.preview() else { return vec![rule(title, "", columns)] };
        if !preview.title.is_empty() {
            title = title.and("· ", Ink::Faint).and(format!("{} ", preview.title), Ink::Badge(row.badge));
        }
        let mut lines = vec![rule(title, &preview.place, columns)];

        let page = if length > rows && rows > 1 { rows - 1 } else { rows };
        let shown = &mut self.shown;
        (shown.page, shown.scroll) = (page, shown.scroll.min(length.saturating_sub(page)));
        let end = length.min(shown.scroll + page);
        shown.drawn = page > 0;
        shown.read_to_end |=
            self.wrapped.1[end..length].iter().all(|piece| piece.ink == Ink::Faint) && page > 0;
        for piece in &self.wrapped.1[shown.scroll..end] {
            let mut line = Line::of(piece.gutter, Ink::Faint);
            let span = line.push(piece.text.as_str(), piece.ink);
            (span.verbatim, span.target) = (true, piece.option.map(Target::Option));
            lines.push(line);
        }
        if page < rows {
            lines.push(match length - end {
                0 => Line::of(format!(" ↑ {} more above", shown.scroll), Ink::Faint)
                    .aimed(Target::Key(Key::PageUp)),
                more => Line::of(format!(" ↓ {more} more below: Space scrolls"), Ink::Notice)
                    .aimed(Target::Key(Key::PageDown)),
            });
        }
        lines
    }
}

fn rule(title: Line, place: &str, columns: usize) -> Line {
    let room = columns.saturating_sub(title.width);
    let place = if room < 20 || place.is_empty() {
        String::new()
    } else {
        format!(" {} ──", cut(place, room - 6))
    };
    title.and("─".repeat(room - width(&place)) + &place, Ink::Faint)
}
