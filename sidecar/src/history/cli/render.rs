//! How `show` lays a session out, as plain text or as Markdown.

use maalem_protocol::text::{clean, clip, one_line};
use maalem_transcript::{Call, Item, Said};

use super::show::{Node, Shown};
use super::{counted, dollars, folder, minute};
use crate::claude;
use crate::client::Client;

/// How much of a tool's result is shown, short of `--full`.
const RESULT_LINES: usize = 4;
const RESULT_WIDTH: usize = 160;

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub markdown: bool,
    pub full: bool,
}

/// Puts `first` before the first line, and `rest` before the others.
fn hang(first: &str, rest: &str, text: &str) -> String {
    let lines = text.trim_end().split('\n').enumerate();
    let line =
        |(index, line)| format!("{}{line}", if index == 0 { first } else { rest }).trim_end().to_owned();
    lines.map(line).collect::<Vec<_>>().join("\n")
}

/// A code block that nothing in `text` can end.
fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

impl Style {
    /// Drops what will not be shown, which is most of a long session.
    pub fn trim(self, mut item: Item) -> Item {
        if let Said::ToolCall(Call { result: Some(text), .. }) | Said::CommandOutput { text } = &mut item.said
            && !self.full
        {
            let plain = clean(text);
            let mut lines = plain.trim_end().lines();
            let mut kept: Vec<_> =
                lines.by_ref().take(RESULT_LINES).map(|line| clip(line, RESULT_WIDTH)).collect();
            kept.extend(
                Some(lines.count())
                    .filter(|more| *more > 0)
                    .map(|more| format!("… {}", counted(more, "more line"))),
            );
            *text = kept.join("\n");
        }
        item
    }

    pub fn heading(self, shown: &Shown, client: &Client) -> String {
        let listing = &shown.listing;
        let facts = [
            ("Session", Some(listing.session_id.clone())),
            ("Project", Some(folder(listing.project.as_deref(), client))),
            ("Branch", listing.branch.clone()),
            ("Follows", listing.follows.clone()),
            ("Time", Some(format!("{} to {}", minute(listing.started), minute(listing.ended)))),
            ("Model", listing.model.clone()),
            ("Cost", Some(dollars(&listing.cost))),
        ];
        let fact = |(name, value): (&str, Option<String>)| match self.markdown {
            true => Some(format!("- {name}: {}\n", one_line(&value?))),
            false => Some(format!("{name:8} {}\n", one_line(&value?))),
        };
        let title = clip(&one_line(listing.title.as_deref().unwrap_or("Untitled")), 100);
        let mark = if self.markdown { "# " } else { "" };
        format!("{mark}{title}\n\n{}", facts.into_iter().filter_map(fact).collect::<String>())
    }

    pub fn session(self, shown: &Shown, client: &Client) -> String {
        let resume = shown.resume.as_deref().map(|command| match self.markdown {
            true => format!("Resume with:\n\n{}", fenced(command)),
            false => format!("Resume with: {command}"),
        });
        format!(
            "{}\n{}\n\n{}",
            self.heading(shown, client),
            self.nodes(&shown.items),
            resume.unwrap_or_default()
        )
    }

    fn nodes(self, nodes: &[Node]) -> String {
        nodes
            .iter()
            .map(|node| self.node(node))
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    pub fn node(self, node: &Node) -> String {
        let nested =
            |text: &str| if self.markdown { hang("> ", "> ", text) } else { hang("  │ ", "  │ ", text) };
        let mut text = if self.markdown { self.as_markdown(&node.item) } else { self.as_text(&node.item) };
        if !node.items.is_empty() {
            text = format!(
                "{text}{}{}",
                if self.markdown { "\n\n" } else { "\n" },
                nested(&self.nodes(&node.items))
            );
        }
        if node.by_subagent.is_some() && !text.is_empty() { nested(&text) } else { text }
    }

    /// A subagent's own items say more than its call's result does.
    fn result_of(self, call: &Call) -> Option<String> {
        match call.result.as_deref() {
            _ if call.refused => Some("refused".into()),
            Some(_) if call.subagent.is_some() && !self.full => None,
            Some(result) if call.is_error => Some(format!("failed: {result}")),
            result => result.filter(|result| !result.is_empty()).map(Into::into),
        }
    }

    fn as_text(self, item: &Item) -> String {
        match &item.said {
            Said::Prompt { text } | Said::Command { text } => {
                format!("── {}\n{}", minute(item.time), hang("❯ ", "  ", text))
            }
            Said::CommandOutput { text } => hang("  ⎿ ", "    ", text),
            Said::Reply { text } => hang("● ", "  ", text),
            Said::Thinking { text } if self.full => hang("✻ ", "  ", text),
            Said::Thinking { .. } => String::new(),
            Said::ToolCall(call) => {
                let head = hang("▸ ", "  ", &claude::call_line(&call.tool, &call.input));
                head + &self.result_of(call).map(|result| hang("\n  ⎿ ", "    ", &result)).unwrap_or_default()
            }
            Said::Compacted => "── compacted".into(),
            Said::Interrupted => "✗ interrupted".into(),
            Said::Error { text } => hang("✗ ", "  ", text),
        }
    }

    fn as_markdown(self, item: &Item) -> String {
        match &item.said {
            Said::Prompt { text } => format!("## User, {}\n\n{text}", minute(item.time)),
            Said::Command { text } => format!("## User, {}\n\n{}", minute(item.time), fenced(text)),
            Said::CommandOutput { text } => fenced(text),
            Said::Reply { text } => format!("**Claude**\n\n{text}"),
            Said::Thinking { text } if self.full => format!("*Thinking*\n\n{text}"),
            Said::Thinking { .. } => String::new(),
            Said::ToolCall(call) => {
                let result = self.result_of(call).map(|result| format!("\n\n{}", fenced(&result)));
                format!(
                    "**{}**\n\n{}{}",
                    call.tool,
                    fenced(&claude::describe(&call.input)),
                    result.unwrap_or_default()
                )
            }
            Said::Compacted => "*Compacted*".into(),
            Said::Interrupted => "*Interrupted*".into(),
            Said::Error { text } => format!("**Error:** {text}"),
        }
    }
}
