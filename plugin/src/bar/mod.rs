//! Lays out the one-row bar: the session, the tabs with their agents' badges, the oldest request and the counts.

#[cfg(test)]
mod tests;

use std::ops::Range;

use maalem_protocol::text::{age, cut, one_line, width};
use maalem_protocol::{Badge, Board, Spot};

use crate::line::{self, ARROW, Ground, Ink};
use crate::names;
use crate::note::View;

/// A longer tab name is cut, so that one tab cannot crowd out the rest.
const MAX_NAME: usize = 24;
/// A tab with more agents shows counts in place of a badge for each.
const MAX_BADGES: usize = 4;
/// The room kept for a marker of hidden tabs.
const MARKER: usize = 7;
/// Less of a request than this says nothing.
const MIN_GIST: usize = 8;

type Line = line::Line<Target>;

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    /// A tab, by its position.
    Tab(usize),
    Agent(Spot),
    NextLayout,
    NewTab,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tab {
    pub id: usize,
    pub name: String,
    pub active: bool,
    /// Such as `SYNC`.
    pub flag: Option<&'static str>,
    pub bell: bool,
    /// The other clients that are in this tab.
    pub clients: Vec<u16>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bar {
    pub session: String,
    /// Zellij's input mode, unless it is the usual one.
    pub mode: Option<String>,
    pub tabs: Vec<Tab>,
    /// The active tab's swap layout.
    pub arrangement: Option<String>,
    /// Whether the font has the [`ARROW`].
    pub arrows: bool,
    pub view: View,
}

fn count(badge: Badge, count: u32) -> Line {
    Line::of(format!("{} {count} ", badge.glyph()), Ink::Badge(badge))
}

impl Bar {
    /// The row, exactly `columns` wide. `now` is in seconds since the epoch.
    pub fn layout(&self, columns: usize, now: i64) -> Line {
        let counts = self.counts(columns * 2 / 5);
        let mut right = Line::of(" ", Ink::Text);
        if let Some(notice) = &self.view.notice {
            let room = if columns < 80 { columns / 3 } else { columns / 2 };
            right.push(cut(&one_line(notice), room) + " ", Ink::Notice);
        }
        let room = columns.saturating_sub(right.width + counts.width);

        let mut left = Line::of(" ", Ink::Text);
        if room >= 30 && !self.session.is_empty() {
            left.push(cut(&one_line(&self.session), room / 5) + " ", Ink::Strong);
        }
        if let Some(mode) = &self.mode {
            left.push(cut(mode, room / 4) + " ", Ink::Notice);
        }
        let room = room.saturating_sub(left.width);

        let mut tabs: Vec<_> = (0..self.tabs.len()).map(|position| self.tab(position, MAX_NAME)).collect();
        let spare = room.saturating_sub(tabs.iter().map(|tab| tab.width).sum());
        let oldest = self.oldest(spare.max(room * 2 / 5), now);
        let mut extras = self.extras(spare.saturating_sub(oldest.width));
        let room = room - oldest.width;

        let active = self.active();
        let markers = (usize::from(active > 0) + usize::from(active + 1 < tabs.len())) * MARKER;
        if let Some(tab) = tabs.get_mut(active).filter(|tab| spare == 0 && tab.width + markers > room) {
            let name = width(self.name(active)).min(MAX_NAME);
            *tab = self.tab(active, name.saturating_sub(tab.width + markers - room).max(2));
        }
        left.append(self.tabs_within(tabs, room));
        let new_tab = self.ribbon(Line::of(" + ", Ink::Text), Ground::Tab).aimed(Target::NewTab);
        if oldest.width + extras.width + new_tab.width <= spare {
            left.append(new_tab);
        }

        [right, oldest, counts].into_iter().for_each(|part| extras.append(part));
        let mut row = left.spread(extras, columns).on(Ground::Bar);
        if self.view.ascii {
            row.to_ascii();
        }
        row
    }

    pub fn active(&self) -> usize {
        self.tabs.iter().position(|tab| tab.active).unwrap_or(0)
    }

    /// Counts come most urgent first, so those that must go are the last.
    fn counts(&self, room: usize) -> Line {
        let mut line = Line::default();
        for &(badge, number) in &self.view.counts {
            let mut next = count(badge, number);
            if badge == Badge::Waiting {
                next =
                    Line::of(format!(" {}", next.text()), Ink::Strong).on(Ground::Urgent).and(" ", Ink::Text);
            }
            if line.width > 0 && line.width + next.width > room {
                break;
            }
            line.append(next);
        }
        line.aimed(Target::Agent(Spot::Dashboard))
    }

    fn oldest(&self, room: usize, now: i64) -> Line {
        let Some(oldest) = &self.view.oldest else { return Line::default() };
        let wait = format!(" {} ", age(now - oldest.since));
        let Some(room) = room.checked_sub(wait.len()).filter(|room| *room >= 4) else {
            return Line::default();
        };
        let mut line = Line::of(cut(&oldest.who, room), Ink::Notice);
        if room >= line.width + 2 + MIN_GIST {
            line.push(format!(": {}", cut(&oldest.what, room - line.width - 2)), Ink::Text);
        }
        line.and(wait, Ink::Notice).aimed(Target::Agent(oldest.spot.clone()))
    }

    /// What is shown only when there is room to spare.
    fn extras(&self, room: usize) -> Line {
        let [dashboard, next] = &self.view.keys;
        let calls = self.view.counts.first().is_some_and(|(badge, _)| *badge == Badge::Waiting);
        let hint = |key: &String, word| Line::of(format!(" {key} "), Ink::Key).and(word, Ink::Faint);
        let parts = [
            (!dashboard.is_empty()).then(|| hint(dashboard, "agents ").aimed(Target::Agent(Spot::Dashboard))),
            (calls && !next.is_empty()).then(|| hint(next, "go ")),
            (self.arrangement.as_ref())
                .map(|name| Line::of(format!(" {} ", one_line(name)), Ink::Faint).aimed(Target::NextLayout)),
        ];
        let mut line = Line::default();
        for part in parts.into_iter().flatten() {
            if line.width + part.width <= room {
                line.append(part);
            }
        }
        line
    }

    fn badges(&self, position: usize) -> impl Iterator<Item = Badge> {
        let id = self.tabs[position].id;
        self.view.badges.iter().filter(move |(tab, _)| *tab == id).map(|(_, badge)| *badge)
    }

    fn name(&self, position: usize) -> &str {
        match names::bare(&self.tabs[position].name) {
            "" => "Enter name…",
            name => name,
        }
    }

    fn ribbon(&self, inside: Line, ground: Ground) -> Line {
        let arrows = self.arrows && !self.view.ascii;
        let mut line = if arrows { Line::of(ARROW, Ink::Edge(Ground::Bar)) } else { Line::default() };
        line.append(inside);
        line.on(ground).and(if arrows { ARROW } else { " " }, Ink::Edge(ground))
    }

    fn tab(&self, position: usize, name_width: usize) -> Line {
        let tab = &self.tabs[position];
        let name = cut(&one_line(self.name(position)), name_width);
        // Without colour, the active tab is still the one in brackets.
        let name = if tab.active && self.view.ascii { format!(" [{name}] ") } else { format!(" {name} ") };
        let mut inside = Line::of(name, Ink::Strong);
        if self.badges(position).count() > MAX_BADGES {
            let counts = Board::count(self.badges(position)).into_iter().take(MAX_BADGES - 1);
            counts.for_each(|(badge, number)| inside.append(count(badge, number)));
        } else {
            for badge in self.badges(position) {
                inside.push(format!("{} ", badge.glyph()), Ink::Badge(badge));
            }
        }
        for flag in tab.flag.into_iter().chain(tab.bell.then_some("BELL")) {
            inside.push(format!("({flag}) "), Ink::Text);
        }
        for client in &tab.clients {
            inside.push(format!("[{client}] "), Ink::Client(*client));
        }
        let ground = match tab.active {
            true => Ground::ActiveTab,
            false if self.badges(position).any(|badge| badge == Badge::Waiting) => Ground::Urgent,
            false => Ground::Tab,
        };
        self.ribbon(inside, ground).aimed(Target::Tab(position))
    }

    /// Stands for tabs that do not fit, and carries the badge of any among them that needs the user.
    fn hidden(&self, positions: Range<usize>, arrow: char, nearest: usize) -> Line {
        if positions.is_empty() {
            return Line::default();
        }
        let badges =
            positions.clone().flat_map(|position| self.badges(position).map(move |badge| (badge, position)));
        let line = Line::of(format!("{arrow}{} ", positions.len()), Ink::Text);
        match badges.min().filter(|(badge, _)| badge.calls()) {
            Some((badge, position)) => {
                line.and(format!("{} ", badge.glyph()), Ink::Badge(badge)).aimed(Target::Tab(position))
            }
            None => line.aimed(Target::Tab(nearest)),
        }
    }

    fn tabs_within(&self, mut tabs: Vec<Line>, room: usize) -> Line {
        let count = tabs.len();
        let fits = |shown: Range<usize>| {
            let markers = usize::from(shown.start > 0) + usize::from(shown.end < count);
            tabs[shown].iter().map(|tab| tab.width).sum::<usize>() + markers * MARKER <= room
        };
        let mut shown = if fits(0..count) { 0..count } else { self.active()..self.active() + 1 };
        loop {
            let before = shown.clone();
            if shown.start > 0 && fits(shown.start - 1..shown.end) {
                shown.start -= 1;
            }
            if shown.end < count && fits(shown.start..shown.end + 1) {
                shown.end += 1;
            }
            if shown == before {
                break;
            }
        }
        let mut line = self.hidden(0..shown.start, '←', shown.start.saturating_sub(1));
        let after = self.hidden(shown.end..count, '→', shown.end);
        tabs.drain(shown).for_each(|tab| line.append(tab));
        // A marker may be all that shows of a waiting agent's tab, so the tabs give way to it.
        if line.width + after.width > room {
            return line.spread(after, room);
        }
        line.append(after);
        line
    }
}
