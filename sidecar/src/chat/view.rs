//! The frame: the conversation, a row of status, the box and a row of hints.

use maalem_protocol::State;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Span, Text};
use ratatui::widgets::{Block, BorderType};

use super::app::{App, Stopping};
use super::log::Search;
use super::wrap::cut;
use crate::clock;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// The most rows that the box grows to.
const BOX_ROWS: u16 = 10;

pub fn draw(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    let most = BOX_ROWS.min(area.height / 3).max(1);
    let rows =
        if app.search.is_some() { 1 } else { app.composer.height(area.width.saturating_sub(4).max(1), most) };
    let heights =
        [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(rows + 2), Constraint::Length(1)];
    let [conversation, status_row, input, footer] = Layout::vertical(heights).areas(area);

    (app.log.width, app.log.height) = (conversation.width.into(), conversation.height.into());
    for ((place, line), row) in app.log.visible().into_iter().zip(conversation.rows()) {
        frame.render_widget(line, row);
        if let Some(search) = &app.search {
            highlight(frame.buffer_mut(), row, &search.query, search.place() == Some(place));
        }
    }
    if app.log.len() == 0 {
        let name = cut(&[app.agent.name.as_str().bold()], app.log.width);
        let place = cut(&[folder(app).unwrap_or_default().dim()], app.log.width);
        frame.render_widget(Text::from(vec![name, place]), conversation);
    }
    let position =
        app.log.scrolled_to().map(|top| format!("↓ more below · {} of {}", top + 1, app.log.len()));
    both_ends(frame, status_row, &status(app), position.unwrap_or_default().yellow());
    both_ends(frame, footer, &[hints(app)], about(app, footer.width).dim());

    let border = if app.asking.is_some() { Style::new().yellow() } else { Style::new().dim() };
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(border);
    let inner = block.inner(input);
    frame.render_widget(block, input);
    if let Some(search) = &app.search {
        let query = ["Search: ".cyan(), search.query.as_str().into(), " ".reversed()];
        return both_ends(frame, inner, &query, tally(search));
    }
    let [mark, text] = Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]).areas(inner);
    let placeholder = match &app.asking {
        Some(asking) => asking.hint(),
        None if app.agent.state == State::Exited => "",
        None if app.is_busy() => "Type to queue a message",
        None => "Message Claude",
    };
    frame.render_widget("❯".blue().bold(), mark);
    frame.render_widget(app.composer.widget(placeholder), text);
}

/// The right end gives way when there is no room for both.
fn both_ends(frame: &mut Frame, area: Rect, left: &[Span], right: Span) {
    let left = cut(left, area.width.into());
    let room = usize::from(area.width).saturating_sub(left.width() + 2);
    frame.render_widget(cut(&[right], room).right_aligned(), area);
    frame.render_widget(left, area);
}

fn status(app: &App) -> Vec<Span<'static>> {
    let agent = &app.agent;
    let doing = match agent.state {
        State::Exited => return vec!["Claude has exited.".red()],
        State::Unknown => return vec!["Claude's state is unknown.".red()],
        _ if app.stopping != Stopping::No => "Interrupting".into(),
        _ if app.asking.is_some() => return vec!["⚠ Claude waits for your answer".yellow()],
        _ if app.waiting().is_some() => return vec!["⚠ Send or clear your message to answer".yellow()],
        State::Confirming if !agent.needs_user && agent.tool.is_none() => {
            let place =
                if agent.headless { format!("`maalem attach {}`", agent.id) } else { "its pane".into() };
            return vec![format!("Claude has a menu open: Esc closes it, and {place} shows it").yellow()];
        }
        State::Starting => "Starting".into(),
        _ if agent.retrying => format!("Retrying: {}", agent.error.as_deref().unwrap_or("the API failed")),
        State::ToolRunning => format!("Running {}", agent.tool.as_deref().unwrap_or("a tool")),
        _ if app.is_busy() => "Working".into(),
        _ if agent.background > 0 => return vec![format!("{} in the background", agent.background).dim()],
        _ => return Vec::new(),
    };
    let now = clock::now();
    let time = match app.busy_since.map_or(0, |since| (now - since) / 1000) {
        0 => String::new(),
        seconds @ ..60 => format!(" {seconds}s"),
        seconds => format!(" {}m {}s", seconds / 60, seconds % 60),
    };
    let glyph = SPINNER[(now / super::TICK) as usize % SPINNER.len()];
    vec![format!("{glyph} {doing}…").cyan(), time.dim()]
}

fn hints(app: &App) -> Span<'static> {
    let keys = match app.flash {
        Some(flash) => return flash.yellow(),
        None if app.search.is_some() => "Enter or ↑ older · ↓ newer · Esc close",
        None if app.asking.is_some() => "Enter answer · ↑↓ choose · Esc interrupt",
        None if app.is_busy() => "Esc interrupt · Tab unfold · /help",
        None if app.composer.is_empty() => "Esc quit · Tab unfold · Ctrl-F search · /help",
        None => "Enter send · Alt-Enter new line",
    };
    keys.dim()
}

fn folder(app: &App) -> Option<String> {
    app.agent.cwd.as_ref().map(|cwd| app.paths.tilde(cwd))
}

fn about(app: &App, width: u16) -> String {
    let agent = &app.agent;
    let parts = [
        Some(agent.name.clone()),
        agent.permission_mode.clone().filter(|mode| !matches!(&**mode, "default" | "manual")),
        agent.activity.context_percent.map(|percent| format!("{percent}% context")),
        agent.activity.cost_usd.map(|cost| format!("${cost:.2}")),
        folder(app).filter(|_| width >= 100),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn tally(search: &Search) -> Span<'static> {
    match search.current {
        Some((at, _)) => format!("message {} of {} ", at + 1, search.found.len()).dim(),
        None if search.query.is_empty() => "".into(),
        None => "no match ".red(),
    }
}

/// Marks each occurrence of `query` on a row that has been drawn.
fn highlight(buffer: &mut Buffer, row: Rect, query: &str, is_current: bool) {
    let (mut text, mut columns, mut column) = (String::new(), Vec::new(), row.left());
    while column < row.right() {
        let glyph = buffer[(column, row.y)].symbol();
        text += &glyph.to_lowercase();
        columns.resize(text.len(), column);
        column += Span::raw(glyph).width().max(1) as u16;
    }
    let style = Style::reset().black().bg(if is_current { Color::Yellow } else { Color::Gray });
    for (start, found) in text.match_indices(&query.to_lowercase()) {
        columns[start..start + found.len()]
            .iter()
            .for_each(|column| _ = buffer[(*column, row.y)].set_style(style));
    }
}
