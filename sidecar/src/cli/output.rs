//! Printing, for people and for programs.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use maalem_protocol::text::{clean, cut, one_line};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as one line of JSON, or else what `text` makes of it.
    pub fn print<T: Serialize + ?Sized>(self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        let line = if self.json { serde_json::to_string(value)? } else { clean(text(value).trim_end()) };
        if !line.is_empty() {
            writeln!(std::io::stdout(), "{line}")?;
        }
        Ok(())
    }
}

pub fn warn(message: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "maalem: {}", clean(message.as_ref()));
}

pub fn ask(question: &str) -> Result<bool> {
    write!(std::io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

/// Lines up rows under their headings. On a terminal, rows are cut to its width.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(String::from)]
        .into_iter()
        .chain(rows)
        .map(|row| row.map(|cell| one_line(&cell)))
        .collect();
    let widths: Vec<_> =
        (0..N).map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0)).collect();
    let columns = std::io::stdout()
        .is_terminal()
        .then(crossterm::terminal::size)
        .and_then(Result::ok)
        .map(|(columns, _)| usize::from(columns))
        .filter(|columns| *columns > 0);
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)));
        cut(cells.collect::<String>().trim_end(), columns.unwrap_or(usize::MAX))
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Reads a value of a plain enum by the name that it has in JSON.
pub fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.to_lowercase().replace('-', "_").into())
}
