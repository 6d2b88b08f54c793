//! The terminal that a headless Claude draws on.

use std::num::NonZeroU16;
use std::sync::mpsc::Sender;

use maalem_protocol::{Report, Screen};
use maalem_screen::{Parser, Summary, UserPattern};

use crate::hosts::ONLY_PANE;

/// The emulator cannot do with fewer cells, and a viewer needs no more.
const SIDES: std::ops::RangeInclusive<u16> = 8..=1000;

struct Terminal {
    keys: Sender<Vec<u8>>,
    title: Option<String>,
}

impl vt100::Callbacks for Terminal {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = Some(String::from_utf8_lossy(title).into());
    }

    /// A title that holds `;` arrives here in pieces.
    fn unhandled_osc(&mut self, screen: &mut vt100::Screen, params: &[&[u8]]) {
        if let [b"0" | b"2", pieces @ ..] = params {
            self.set_window_title(screen, &pieces.join(&b';'));
        }
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        if let Some(answer) = super::queries::answer(screen, prefix, params, action) {
            let _ = self.keys.send(answer.into());
        }
    }
}

pub struct Emulator {
    terminal: vt100::Parser<Terminal>,
    parser: Parser,
    reported: Option<Summary>,
    /// What the viewers have, while there are any.
    mirror: Option<vt100::Screen>,
}

/// What turns a terminal that shows `old` into one that shows `new`.
pub fn repaint(old: &vt100::Screen, new: &vt100::Screen) -> String {
    if old.size() == new.size() { new.state_diff(old) } else { new.state_formatted() }
}

pub fn side(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells.clamp(*SIDES.start(), *SIDES.end())).unwrap_or(NonZeroU16::MIN)
}

impl Emulator {
    pub fn new((cols, rows): (u16, u16), keys: Sender<Vec<u8>>) -> Self {
        let terminal =
            vt100::Parser::new_with_callbacks(side(rows), side(cols), 0, Terminal { keys, title: None });
        Self { terminal, parser: Parser::default(), reported: None, mirror: None }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.terminal.process(bytes);
    }

    /// Returns the size that was taken.
    pub fn resize(&mut self, (cols, rows): (u16, u16)) -> (u16, u16) {
        self.terminal.screen_mut().set_size(side(rows), side(cols));
        (side(cols).get(), side(rows).get())
    }

    pub fn set_patterns(&mut self, patterns: &[UserPattern]) {
        self.parser = Parser::with_patterns(patterns).unwrap_or_default();
    }

    pub fn summary(&self) -> Summary {
        self.parser
            .parse(
                &self.terminal.screen().contents_formatted_basic(),
                self.terminal.callbacks().title.as_deref(),
            )
            .summary()
    }

    pub fn reading(&mut self) -> Report {
        let summary = self.summary();
        self.reported = Some(summary.clone());
        Report::Reading { pane: ONLY_PANE, summary: summary.into() }
    }

    pub fn capture(&self) -> Screen {
        let screen = self.terminal.screen();
        let (rows, cols) = screen.size();
        let text = screen.rows(0, cols.get()).collect::<Vec<_>>().join("\n");
        Screen {
            text,
            title: self.terminal.callbacks().title.clone(),
            cols: cols.get().into(),
            rows: rows.get().into(),
        }
    }

    pub fn start_mirror(&mut self) -> Report {
        Report::Output(self.mirror.insert(self.terminal.screen().clone()).state_formatted())
    }

    /// Returns whether there was one.
    pub fn stop_mirror(&mut self) -> bool {
        self.mirror.take().is_some()
    }

    /// What has changed since it was last reported.
    pub fn news(&mut self) -> impl Iterator<Item = Report> + use<> {
        let before = self.reported.take();
        let reading = Some(self.reading()).filter(|_| self.reported != before);
        let now = self.terminal.screen();
        let output = self.mirror.as_mut().map(|mirror| repaint(&std::mem::replace(mirror, now.clone()), now));
        reading.into_iter().chain(output.filter(|output| !output.is_empty()).map(Report::Output))
    }
}
