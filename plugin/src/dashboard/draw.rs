//! Puts the dashboard's parts on the screen: the counts, the list, the preview and the keys that apply.

use maalem_protocol::desk::Row;
use maalem_protocol::text::{one_line, width};
use maalem_protocol::{Board, RequestKind, Spot};

use super::{Dashboard, Key, Line, Purpose, Target, list};
use crate::line::Ink;
use crate::watcher::Ms;

/// The preview keeps this many rows before the list may grow.
const MIN_DETAIL: usize = 8;
const MIN_LIST: usize = 3;

const HELP: [(&str, &str); 18] = [
    ("↑ ↓ j k", "select an agent"),
    ("Space b G", "scroll down, up, to the end"),
    ("y", "approve once"),
    ("t", "approve the same call for a time"),
    ("A", "approve always, by a new rule"),
    ("Y", "approve all identical requests"),
    ("d", "deny, with a message"),
    ("1-9", "choose an answer"),
    ("o", "answer in your own words"),
    ("Enter", "go to its pane, or attach it"),
    ("p", "send a prompt"),
    ("i", "interrupt its turn"),
    ("n", "start an agent in a new tab"),
    ("m", "mute or unmute its alerts"),
    ("P", "pause or resume the rules"),
    ("/", "filter"),
    ("?", "this help"),
    ("Esc q", "close"),
];

fn button(key: Key, label: &str) -> Line {
    let name = match key {
        Key::Char(character) => character.to_string(),
        Key::Escape => "Esc".into(),
        _ => "Enter".into(),
    };
    Line::of(format!(" {name} "), Ink::Key).and(format!("{label} "), Ink::Text).aimed(Target::Key(key))
}

/// Fills at most `rows` lines. The last button is always among them.
fn flow(mut buttons: Vec<Line>, rows: usize, columns: usize) -> Vec<Line> {
    let (last, mut lines) = (buttons.pop().unwrap_or_default(), vec![Line::default()]);
    for button in buttons {
        let (count, used) = (lines.len(), lines[lines.len() - 1].width + button.width);
        if count < rows && used > columns {
            lines.push(button);
        } else if count < rows || used + last.width <= columns {
            lines[count - 1].append(button);
        }
    }
    match lines.last_mut() {
        Some(line) if line.width + last.width <= columns => line.append(last),
        _ => lines.push(last),
    }
    lines
}

impl Dashboard {
    /// Exactly `rows` lines of `columns`. `wall` is in seconds since the epoch.
    pub fn draw(&mut self, rows: usize, columns: usize, now: Ms, wall: i64) -> &[Line] {
        let mut lines =
            if self.sidebar { self.cards(rows, columns, wall) } else { self.page(rows, columns, now, wall) };
        lines.resize(rows, Line::default());
        let finish = |line: Line| {
            let mut line = line.fit(columns);
            if self.view.ascii {
                line.to_ascii();
            }
            line
        };
        self.lines = lines.into_iter().map(finish).collect();
        &self.lines
    }

    fn page(&mut self, rows: usize, columns: usize, now: Ms, wall: i64) -> Vec<Line> {
        self.look(now);
        let foot = self.foot(if rows < 16 { 1 } else { 2 }, columns);
        let room = rows.saturating_sub(foot.len());
        let mut lines = vec![self.head(columns)];
        let count = self.listed().count();
        if self.help {
            lines.extend(self.help_page(room.saturating_sub(1), columns));
        } else if count == 0 {
            lines.extend([Line::default(), Line::of(format!(" {}", self.emptiness()), Ink::Faint)]);
        } else {
            // The split does not follow the preview's length, or the list would jump at each key.
            let shared = room.saturating_sub(3);
            let height = count.min(
                (shared / 2).min(shared.saturating_sub(MIN_DETAIL)).max(MIN_LIST.min(shared / 3)).max(1),
            );
            let at = self.listed().position(|row| Some(&row.id) == self.selected.as_ref()).unwrap_or(0);
            self.top = self.top.clamp((at + 1).saturating_sub(height), at).min(count - height);
            let visible: Vec<&Row> = self.listed().skip(self.top).take(height).collect();
            lines.extend(list::table(&visible, self.selected.as_deref(), columns, wall));
            if shared > height + MIN_DETAIL {
                let place = format!("{} of {count} ", at + 1);
                let place = Line::of(if height < count { place } else { String::new() }, Ink::Faint);
                lines.push(Line::default().spread(place, columns));
            }
            self.list_end = lines.len();
            lines.extend(self.detail(room.saturating_sub(lines.len() + 1), columns));
        }
        lines.resize(room, Line::default());
        lines.extend(foot);
        lines
    }

    fn cards(&mut self, rows: usize, columns: usize, wall: i64) -> Vec<Line> {
        let mut lines = vec![self.counts(false), Line::default()];
        let (count, room) = (self.listed().count(), rows.saturating_sub(3));
        let each = if count * 2 <= room { 2 } else { 1 };
        self.top = self.top.min(count.saturating_sub(room));
        let visible = self.listed().skip(self.top).take(room);
        lines.extend(visible.flat_map(|row| list::card(row, columns, wall).into_iter().take(each)));
        lines.push(match (&self.message, count.saturating_sub(self.top + room)) {
            (Some(Err(error)), _) => Line::of(format!(" {error}"), Ink::Bad),
            _ if count == 0 => Line::of(" No agents", Ink::Faint),
            (_, 0) => Line::default(),
            (_, more) => Line::of(format!(" ↓ {more} more"), Ink::Faint),
        });
        lines
    }

    fn emptiness(&self) -> &'static str {
        match &self.rows {
            None => "Asking the sidecar…",
            Some(rows) if rows.is_empty() => {
                "No agents yet. Press n to start one, or run claude in any pane."
            }
            Some(_) => "No agent matches the filter. Esc clears it.",
        }
    }

    fn counts(&self, in_words: bool) -> Line {
        let mut line = Line::default();
        for (badge, count) in Board::count(self.rows.iter().flatten().map(|row| row.badge)) {
            line.push(format!(" {} {count} ", badge.glyph()), Ink::Badge(badge));
            if in_words {
                line.push(format!("{} ", badge.word()), Ink::Text);
            }
        }
        line
    }

    fn head(&self, columns: usize) -> Line {
        let mut right = Line::default();
        if !self.filter.is_empty() {
            right.push(format!(" /{} ", one_line(&self.filter)), Ink::Key);
        }
        if let Some(notice) = &self.view.notice {
            right.push(format!(" {} ", one_line(notice)), Ink::Notice);
        }
        if let Some(cents) =
            self.rows.iter().flatten().filter_map(|row| row.cents).reduce(u32::saturating_add)
        {
            right.push(format!(" {} in all ", list::dollars(cents)), Ink::Faint);
        }
        let room = right.width.min(columns * 2 / 3);
        let counts = Some(self.counts(true)).filter(|counts| counts.width + room <= columns);
        counts.unwrap_or_else(|| self.counts(false)).spread(right.fit(room), columns)
    }

    fn help_page(&self, rows: usize, columns: usize) -> Vec<Line> {
        let [dashboard, next] = &self.view.keys;
        let anywhere =
            [(&**dashboard, "open or close this, anywhere"), (next, "go to the next that needs you")];
        let entries: Vec<_> = HELP.into_iter().chain(anywhere).filter(|(key, _)| !key.is_empty()).collect();
        let across = entries.len().div_ceil(rows.saturating_sub(1).max(1));
        let down = entries.len().div_ceil(across);
        let mut lines = vec![Line::default(); down + 1];
        for (index, (key, meaning)) in entries.into_iter().enumerate() {
            let entry = Line::of(format!(" {key:>9}  "), Ink::Key).and(meaning, Ink::Text);
            lines[1 + index % down].append(entry.fit(columns / across));
        }
        lines
    }

    /// What happened last or what is being typed, and then the keys.
    fn foot(&self, rows: usize, columns: usize) -> Vec<Line> {
        let (status, buttons) = match (&self.typing, &self.message) {
            (Some((purpose, text)), _) => {
                (entry(purpose, text, columns), vec![button(Key::Enter, "ok"), button(Key::Escape, "cancel")])
            }
            (_, Some(Ok(text))) => (Line::of(format!(" {text}"), Ink::Good), self.buttons()),
            (_, Some(Err(text))) => (Line::of(format!(" {text}"), Ink::Bad), self.buttons()),
            _ => (Line::default(), self.buttons()),
        };
        let mut lines = flow(buttons, rows, columns);
        // A steady height keeps the list from moving as the keys change.
        lines.splice(
            ..0,
            std::iter::repeat_n(Line::default(), rows.saturating_sub(lines.len())).chain([status]),
        );
        lines
    }

    fn buttons(&self) -> Vec<Line> {
        if self.help {
            return vec![button(Key::Escape, "back")];
        }
        let mut buttons = Vec::new();
        let mut offer = |key, label: &str| buttons.push(button(key, label));
        if let Some(asked) = self.preview().and_then(|preview| preview.request.as_ref()) {
            match self.choice() {
                Some(_) => offer(Key::Char('o'), "own words"),
                None => offer(Key::Char('y'), "approve"),
            }
            offer(Key::Char('d'), "deny");
            if asked.identical > 1 && asked.choices.is_empty() {
                offer(Key::Char('Y'), &format!("all {} identical", asked.identical));
            }
            if asked.kind == RequestKind::Permission {
                offer(Key::Char('t'), "for a time");
                offer(Key::Char('A'), "always");
            }
        }
        if let Some(row) = self.row() {
            let enter = if row.spot == Spot::Dashboard { "attach" } else { "go" };
            offer(Key::Enter, if self.shown.ticks.is_empty() { enter } else { "submit" });
            offer(Key::Char('p'), "prompt");
            offer(Key::Char('i'), "interrupt");
            offer(Key::Char('m'), if row.muted { "unmute" } else { "mute" });
        }
        offer(Key::Char('n'), "new");
        offer(Key::Char('P'), if self.paused { "resume rules" } else { "pause rules" });
        offer(Key::Char('/'), "filter");
        offer(Key::Char('?'), "help");
        buttons
    }
}

fn entry(purpose: &Purpose, text: &str, columns: usize) -> Line {
    let label = match purpose {
        Purpose::Filter => " Filter: ",
        Purpose::Deny(_) => " Deny, and tell it: ",
        Purpose::For(_) => " Approve the same call for: ",
        Purpose::Answer(_) => " Your answer: ",
        Purpose::Prompt(_) => " Prompt: ",
        Purpose::Start => " Start an agent in: ",
    };
    // The end is what is being typed.
    let mut tail: Vec<_> =
        text.chars().rev().take(columns).map(|typed| if typed < ' ' { ' ' } else { typed }).collect();
    while width(&tail.iter().collect::<String>()) + label.len() + 1 > columns && tail.pop().is_some() {}
    Line::of(label, Ink::Notice)
        .and(tail.into_iter().rev().collect::<String>(), Ink::Text)
        .and("█", Ink::Text)
}
