//! A row of styled, clickable text. Styles are named for their purpose, and the theme gives them colours.

use maalem_protocol::text::{cut, width};
use maalem_protocol::{BADGES, Badge};

/// The edge of a ribbon, as in Zellij's own bars.
pub const ARROW: &str = "\u{e0b0}";

/// The ASCII stand-in for each sign that is not a badge.
const SIGNS: [(char, char); 11] = [
    ('…', '~'),
    ('─', '-'),
    ('│', '|'),
    ('┆', ':'),
    ('←', '<'),
    ('→', '>'),
    ('↑', '^'),
    ('↓', 'v'),
    ('·', '-'),
    ('▸', '>'),
    ('█', '_'),
];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Ground {
    /// The terminal's own.
    #[default]
    Clear,
    Selected,
    Bar,
    Tab,
    ActiveTab,
    Urgent,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ink {
    Text,
    Strong,
    Faint,
    Key,
    Notice,
    Good,
    Bad,
    Badge(Badge),
    /// The colour of another ground, for an [`ARROW`].
    Edge(Ground),
    /// Another user of the session.
    Client(u16),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Span<T> {
    pub text: String,
    pub width: usize,
    pub ink: Ink,
    pub ground: Ground,
    /// What a click here means.
    pub target: Option<T>,
    /// The user decides on this text, so ASCII mode leaves it as it is.
    pub verbatim: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Line<T> {
    pub spans: Vec<Span<T>>,
    pub width: usize,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self { spans: Vec::new(), width: 0 }
    }
}

impl<T: Clone> Line<T> {
    pub fn of(text: impl Into<String>, ink: Ink) -> Self {
        Self::default().and(text, ink)
    }

    pub fn and(mut self, text: impl Into<String>, ink: Ink) -> Self {
        self.push(text, ink);
        self
    }

    pub fn push(&mut self, text: impl Into<String>, ink: Ink) -> &mut Span<T> {
        let text = text.into();
        let width = width(&text);
        self.width += width;
        self.spans.push(Span { text, width, ink, ground: Ground::Clear, target: None, verbatim: false });
        self.spans.last_mut().expect("just pushed")
    }

    pub fn append(&mut self, other: Self) {
        self.width += other.width;
        self.spans.extend(other.spans);
    }

    /// Gives a ground to every span that has none.
    pub fn on(mut self, ground: Ground) -> Self {
        self.spans
            .iter_mut()
            .filter(|span| span.ground == Ground::Clear)
            .for_each(|span| span.ground = ground);
        self
    }

    pub fn aimed(mut self, target: T) -> Self {
        self.spans.iter_mut().for_each(|span| span.target = Some(target.clone()));
        self
    }

    /// Cuts or pads to exactly `columns`.
    pub fn fit(mut self, columns: usize) -> Self {
        if self.width > columns {
            self.width = 0;
            for span in &mut self.spans {
                span.text = cut(&span.text, columns - self.width);
                span.width = width(&span.text);
                self.width += span.width;
            }
        }
        if self.width < columns {
            self.push(" ".repeat(columns - self.width), Ink::Text);
        }
        self
    }

    /// This at the left and `right` at the right, which keeps its room.
    pub fn spread(self, right: Self, columns: usize) -> Self {
        let mut line = self.fit(columns.saturating_sub(right.width));
        line.append(right);
        line.fit(columns)
    }

    pub fn target_at(&self, column: usize) -> Option<T> {
        let mut end = 0;
        let under = self.spans.iter().find(|span| {
            end += span.width;
            column < end
        });
        under?.target.clone()
    }

    pub fn to_ascii(&mut self) {
        let table = || BADGES.iter().map(|(_, glyph, ascii, _)| (*glyph, *ascii)).chain(SIGNS);
        let plain = |sign: char| match sign.is_ascii() {
            true => sign,
            false => table().find(|(fancy, _)| *fancy == sign).map_or(sign, |(_, plain)| plain),
        };
        for span in self.spans.iter_mut().filter(|span| !span.verbatim && !span.text.is_ascii()) {
            span.text = span.text.chars().map(plain).collect();
        }
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|span| &*span.text).collect()
    }
}
