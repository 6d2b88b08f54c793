//! Reads what a dialog asks about: the tool call, the folder, and any sign of why it was raised.

use serde_json::{Map, Value};

use super::DialogTool;
use super::classify::Body;
use super::locate::Parts;
use super::shows::Break;
use crate::call::{Call, is_name, named_params};
use crate::known_tools::{KNOWN_TOOLS, KnownTool};
use crate::registry::{Cue, Registry};
use crate::rows::{self, Row};
use crate::text::first_word;

/// A row without the bar that marks text of several rows.
pub(super) fn unbarred(text: &str) -> &str {
    text.strip_prefix('│').map_or(text, |text| text.strip_prefix(' ').unwrap_or(text))
}

fn paragraphs<'r, 'a>(rows: &'r [Row<'a>]) -> impl Iterator<Item = &'r [Row<'a>]> {
    rows.split(Row::is_blank).filter(|paragraph| !paragraph.is_empty())
}

/// The indented rows below the heading, where versions without dividers show the call.
fn indented<'r, 'a>(head: &'r [Row<'a>]) -> &'r [Row<'a>] {
    let margin = head.first().map_or(0, |row| row.indent);
    let start = head.iter().position(|row| !row.is_blank() && row.indent > margin).unwrap_or(head.len());
    let height = head[start..].iter().take_while(|row| row.is_blank() || row.indent > margin).count();
    rows::trimmed(&head[start..start + height])
}

fn is_barred(row: &Row) -> bool {
    row.text.starts_with('│')
}

/// The rows that show the call, and whether nothing else is among them.
fn shown<'r, 'a>(body: &Body<'r, 'a>, is_file: bool) -> Option<(&'r [Row<'a>], bool)> {
    let rows = indented(body.head);
    let barred = rows.iter().take_while(|row| is_barred(row)).count();
    Some(match body.fenced {
        Some(_) if is_file => (paragraphs(body.head.get(1..)?).last().unwrap_or_default(), true),
        Some(fenced) => (fenced, true),
        None if barred > 0 => (&rows[..barred], true),
        None => (rows, false),
    })
}

/// The call that a permission dialog shows. With the dialog's start out of view, any text could pass for one.
pub(super) fn tool(body: &Body, parts: &Parts) -> Option<DialogTool> {
    let heading = body.head.first().or(body.question.first()).filter(|_| parts.has_start)?;
    let known =
        KNOWN_TOOLS.iter().find(|tool| tool.headings.iter().any(|start| heading.text.starts_with(start)));
    let is_file = known.is_some_and(|tool| tool.main_param.ends_with("_path") && tool.name != "Read");
    let (shown, fenced) = match Call::read(heading.text) {
        // The earliest MCP dialogs have the call in place of a heading.
        Some(Call { server: Some(_), .. }) => (std::slice::from_ref(heading), true),
        _ => shown(body, is_file)?,
    };
    let margin = shown.iter().filter(|row| !row.is_blank()).map(|row| row.indent).min().unwrap_or(0);
    let has_bar = shown.iter().all(is_barred);
    let row_text = |row: &Row| match has_bar {
        true => unbarred(row.text).to_owned(),
        false => " ".repeat(row.indent.saturating_sub(margin)) + row.text,
    };
    let rows: Vec<_> = shown.iter().map(row_text).collect();
    let columns = parts.width.saturating_sub(2 * margin + if has_bar { 2 } else { 0 });
    let named =
        |name: &str, server: Option<&str>, params| (name.to_owned(), server.map(str::to_owned), params);
    let only = |tool: &KnownTool, value: String| {
        named(tool.name, None, Map::from_iter([(tool.main_param.into(), value.into())]))
    };
    let (name, server, params) = match known {
        Some(known) if known.main_param == "command" => {
            let described = usize::from(!fenced && rows.len() > 1);
            only(known, unwrapped(&rows[..rows.len() - described], columns))
        }
        Some(known) if is_file => only(known, rows.concat()),
        _ => {
            // An MCP tool's title stands above the fence, or as the first of the rows.
            let above = body.head.get(1..).filter(|_| body.fenced.is_some()).map(rows::joined);
            let text = unwrapped(&rows, columns);
            let first = text.lines().next().unwrap_or("");
            let call = text.find(" (MCP)").map_or(first, |end| &text[..end + " (MCP)".len()]);
            if let Some((server, name)) = above.as_deref().and_then(mcp_title) {
                named(name, Some(server), listed_params(&rows, columns))
            } else if let Some((server, name)) = rows.first().and_then(|row| mcp_title(row)) {
                named(name, Some(server), listed_params(&rows[1..], columns))
            } else if let Some(call) = Call::read(call) {
                named(call.name, call.server, call.params())
            } else {
                let params = listed_params(&rows, columns);
                if params.is_empty() { only(known?, first.into()) } else { named(known?.name, None, params) }
            }
        }
    };
    Some(DialogTool { name, server, params, rows, columns, fenced })
}

/// Reads parameters listed one to a row. A long value wraps, or goes below its name behind a bar.
fn listed_params(rows: &[String], columns: usize) -> Map<String, Value> {
    let name_of = |row: &'_ str| {
        let word = first_word(row);
        word.strip_suffix(':').filter(|name| is_name(name)).map(str::len)
    };
    // What follows is about the tool, not the call.
    let end = rows.iter().position(|row| row.starts_with("About the ") || row.starts_with("Claude wants"));
    let rows = &rows[..end.unwrap_or(rows.len())];
    let mut params = Map::new();
    for entry in rows.chunk_by(|_, next| name_of(next).is_none()) {
        let Some(length) = name_of(&entry[0]) else { continue };
        if entry[0].len() > length + 1 {
            params.extend(named_params(unwrapped(entry, columns).trim_end()).unwrap_or_default());
        } else {
            let value: Vec<_> = entry[1..].iter().map(|row| unbarred(row.trim_start()).to_owned()).collect();
            let value = unwrapped(&value, columns.saturating_sub(4));
            let json =
                serde_json::from_str(&value).ok().filter(|json: &Value| json.is_array() || json.is_object());
            params.insert(entry[0][..length].to_owned(), json.unwrap_or(value.trim_end().into()));
        }
    }
    params
}

/// Splits `tickets — Create Ticket Tool: (MCP)` into the server and the tool's title.
fn mcp_title(text: &str) -> Option<(&str, &str)> {
    let text =
        text.strip_suffix("(MCP)").filter(|text| !text.contains('('))?.trim_end().trim_end_matches(':');
    let text = text.strip_suffix(" Tool").unwrap_or(text);
    text.split_once(" — ").or_else(|| text.split_once(" - "))
}

/// Rows as the text that they most likely were: a break is kept only where the next word would have fitted.
fn unwrapped(rows: &[String], columns: usize) -> String {
    let mut text = rows.first().cloned().unwrap_or_default();
    for pair in rows.windows(2) {
        let (gap, next) = match Break::between(&pair[0], &pair[1], columns) {
            Break::InWord => ("", &*pair[1]),
            Break::AtSpace => (" ", pair[1].trim_start()),
            Break::Typed => ("\n", &*pair[1]),
        };
        text.extend([gap, next]);
    }
    text
}

/// The folder that a trust dialog names.
pub(super) fn folder(parts: &Parts) -> Option<String> {
    let is_path = |text: &str| text.starts_with(['/', '~']) || text.get(1..3) == Some(":\\");
    let path = paragraphs(parts.body).find(|rows| is_path(rows[0].text))?;
    Some(parts.wrap.join(path))
}

/// Claude explains an unusual request in a remark above the question, or for a file below the heading. A protected
/// file gets none, and is known by its path.
pub(super) fn on_purpose(registry: &Registry, body: &Body, tool: Option<&DialogTool>) -> bool {
    let margin = body.question.first().map_or(0, |row| row.indent);
    let path = tool.and_then(|tool| tool.params.get("file_path")?.as_str());
    let remarks = match body.fenced {
        Some(_) if path.is_some() => [body.head, body.notes],
        Some(_) => [&[], body.notes],
        None => {
            [&[], &body.head[body.head.iter().rposition(|row| row.indent > margin).map_or(0, |at| at + 1)..]]
        }
    };
    let remarks: String = remarks
        .into_iter()
        .flatten()
        .filter(|row| !row.is_blank())
        .flat_map(|row| [unbarred(row.text), " "])
        .collect();
    registry.cues(&remarks).has(Cue::OnPurpose)
        || path.is_some_and(|path| registry.cues(path).has(Cue::ProtectedPath))
}
