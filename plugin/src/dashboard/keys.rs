//! What keys and clicks do in the dashboard.

use maalem_protocol::desk::{Act, Asked, Choice, Reach, Want};
use maalem_protocol::text::clean;
use maalem_protocol::{RequestKind, Spot};

use super::{Dashboard, Effect, Purpose, Target};
use crate::watcher::Ms;

/// A key that comes this soon after one request or agent has replaced another was meant for the first.
const REACTION: Ms = 500;
const USUAL_TIME: &str = "30m";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Key {
    Char(char),
    Up,
    Down,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Escape,
    Backspace,
    DeleteWord,
    DeleteLine,
}

type Refusal = &'static str;

impl Dashboard {
    pub fn press(&mut self, key: Key, now: Ms) {
        self.message = None;
        let outcome = match self.typing.take() {
            Some((purpose, text)) => self.edit(purpose, text, key),
            None if std::mem::take(&mut self.help) => Ok(()),
            None => self.command(key, now),
        };
        if let Err(why) = outcome {
            self.message = Some(Err(why.into()));
        }
        self.settle();
    }

    /// Pasted text is never taken for commands.
    pub fn paste(&mut self, pasted: &str) {
        if let Some((purpose, mut text)) = self.typing.take() {
            text += &clean(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
            self.keep_typing(purpose, text);
            self.settle();
        }
    }

    pub fn click(&mut self, line: usize, column: usize, now: Ms) {
        self.message = None;
        match self.lines.get(line).and_then(|line| line.target_at(column)) {
            Some(Target::Key(key)) => self.press(key, now),
            _ if self.typing.is_some() => {}
            Some(Target::Option(index)) => {
                self.message = self.choose(index, now).err().map(|why| Err(why.into()))
            }
            Some(Target::Agent(id)) if self.sidebar || self.selected.as_ref() == Some(&id) => self.go(&id),
            Some(Target::Agent(id)) => (self.selected, self.moved, self.answered) = (Some(id), true, None),
            None => self.help = false,
        }
        self.settle();
    }

    /// The wheel moves whichever of the list and the preview is under the pointer.
    pub fn wheel(&mut self, by: isize, pointer_line: usize) {
        if self.sidebar {
            self.top = self.top.saturating_add_signed(by.signum());
        } else if pointer_line >= self.list_end {
            self.scroll(by);
        } else if self.typing.is_none() {
            self.step(by.signum());
            self.settle();
        }
    }

    fn command(&mut self, key: Key, now: Ms) -> Result<(), Refusal> {
        let page = self.shown.page.saturating_sub(1).max(1) as isize;
        match key {
            Key::Up | Key::Char('k') => self.step(-1),
            Key::Down | Key::Char('j') => self.step(1),
            Key::Home | Key::Char('g') => self.step(isize::MIN),
            Key::PageDown | Key::Char(' ') => self.scroll(page),
            Key::PageUp | Key::Char('b') => self.scroll(-page),
            Key::End | Key::Char('G') => self.scroll(isize::MAX),
            Key::Escape if !self.filter.is_empty() => self.filter.clear(),
            Key::Escape | Key::Char('q') => self.leave(None),
            Key::Char('?') => self.help = true,
            Key::Char('/') => self.typing = Some((Purpose::Filter, self.filter.clone())),
            Key::Char('P') => self.act(Act::Pause(!self.paused)),
            Key::Char('n') => {
                let folder =
                    self.preview().map(|preview| preview.folder.clone()).filter(|folder| !folder.is_empty());
                self.typing = Some((Purpose::Start, folder.unwrap_or_else(|| "~/".into())));
            }

            Key::Char('y') => self.approve(Reach::Once, now)?,
            Key::Char('Y') => self.approve(Reach::Identical, now)?,
            Key::Char('A') => self.approve(Reach::Always, now)?,
            Key::Char('t') => self.typing = Some((Purpose::For(self.approvable(now)?), USUAL_TIME.into())),
            Key::Char('d') => {
                self.typing = Some((Purpose::Deny(self.request(now)?.id.clone()), String::new()))
            }
            Key::Char(digit @ '1'..='9') => self.choose(digit as usize - '1' as usize, now)?,
            Key::Char('o') => {
                let id = self.request(now)?.id.clone();
                self.choice().ok_or("This is not a question.")?;
                self.typing = Some((Purpose::Answer(id), String::new()));
            }
            Key::Enter if !self.shown.ticks.is_empty() => self.reply(self.request(now)?.id.clone(), None)?,

            Key::Enter => self.go(&self.agent(now)?),
            Key::Char('p') => self.typing = Some((Purpose::Prompt(self.agent(now)?), String::new())),
            Key::Char('i') => self.act(Act::Interrupt { agent: self.agent(now)? }),
            Key::Char('m') => {
                let (agent, mute) = (self.agent(now)?, self.row().is_some_and(|row| !row.muted));
                self.effects.push(Effect::Want(Want::Mute(agent, mute)));
            }
            _ => {}
        }
        Ok(())
    }

    fn keep_typing(&mut self, purpose: Purpose, text: String) {
        if purpose == Purpose::Filter {
            self.filter.clone_from(&text);
            self.moved = true;
        }
        self.typing = Some((purpose, text));
    }

    fn edit(&mut self, purpose: Purpose, mut text: String, key: Key) -> Result<(), Refusal> {
        match key {
            Key::Enter => return self.submit(purpose, text),
            Key::Escape => {
                if purpose == Purpose::Filter {
                    self.filter.clear();
                }
                return Ok(());
            }
            Key::Char(character) => text += &clean(character.encode_utf8(&mut [0; 4])),
            Key::Backspace => drop(text.pop()),
            Key::DeleteWord => {
                text.truncate(text.trim_end_matches([' ', '/']).rfind([' ', '/']).map_or(0, |at| at + 1))
            }
            Key::DeleteLine => text.clear(),
            Key::Up | Key::Down if purpose == Purpose::Filter => {
                self.step(if key == Key::Up { -1 } else { 1 })
            }
            _ => {}
        }
        self.keep_typing(purpose, text);
        Ok(())
    }

    fn submit(&mut self, purpose: Purpose, text: String) -> Result<(), Refusal> {
        match purpose {
            Purpose::Filter => {}
            Purpose::Deny(request) => self.act(Act::Deny { request, message: text }),
            _ if text.trim().is_empty() => return Err("Nothing was typed, so nothing was done."),
            Purpose::For(request) => self.act(Act::Approve { request, reach: Reach::For(text) }),
            Purpose::Answer(request) => self.reply(request, Some(text))?,
            Purpose::Prompt(agent) => {
                self.act(Act::Prompt { agent, text });
                self.message = Some(Ok("The prompt will be typed when the agent is free…".into()));
            }
            Purpose::Start => self.act(Act::Start { folder: text }),
        }
        Ok(())
    }

    fn act(&mut self, act: Act) {
        if let Act::Approve { request, .. } | Act::Deny { request, .. } | Act::Choose { request, .. } = &act {
            self.answered = Some(request.clone());
        }
        self.ticket += 1;
        self.effects.push(Effect::Want(Want::Act(self.ticket, act)));
    }

    fn step(&mut self, by: isize) {
        let ids: Vec<_> = self.listed().map(|row| &row.id).collect();
        let at = ids.iter().position(|id| Some(*id) == self.selected.as_ref()).unwrap_or(0);
        let selected = ids.get(at.saturating_add_signed(by)).or(ids.last()).map(|id| (*id).clone());
        (self.selected, self.moved, self.answered) = (selected, true, None);
    }

    fn scroll(&mut self, by: isize) {
        self.shown.scroll = self.shown.scroll.saturating_add_signed(by);
    }

    fn go(&mut self, id: &str) {
        match self.rows.iter().flatten().find(|row| row.id == id).map(|row| row.spot.clone()) {
            Some(Spot::Dashboard) => self.act(Act::Attach { agent: id.into() }),
            Some(spot) => self.leave(Some(Effect::Go(spot))),
            None => {}
        }
    }

    /// The agent that the user has selected, and not one that has just slipped into its place.
    fn agent(&self, now: Ms) -> Result<String, Refusal> {
        let selected = self.selected.clone().ok_or("There is no agent.")?;
        let is_seen = selected == self.shown.agent && self.slipped_at.is_none_or(|at| now >= at + REACTION);
        if self.moved || is_seen {
            Ok(selected)
        } else {
            Err("Another agent has just been selected: press again.")
        }
    }

    /// The request that is on screen.
    fn request(&self, now: Ms) -> Result<&Asked, Refusal> {
        const CHANGED: Refusal = "The request has just changed: look at it, and press again.";
        self.row().and_then(|row| row.request.as_ref()).ok_or("This agent is not asking for anything.")?;
        let asked = self.preview().and_then(|preview| preview.request.as_ref()).ok_or(CHANGED)?;
        let is_seen = self.shown.drawn && self.shown.request.as_ref() == Some(&asked.id);
        if is_seen && self.shown.swapped_at.is_none_or(|at| now >= at + REACTION) {
            Ok(asked)
        } else {
            Err(CHANGED)
        }
    }

    fn approvable(&self, now: Ms) -> Result<String, Refusal> {
        let asked = self.request(now)?;
        match asked.kind {
            RequestKind::Question | RequestKind::Other => Err("This needs a choice: press its number."),
            _ if !asked.whole => Err("This is too long to show here: Enter goes to the agent."),
            _ if !self.shown.read_to_end => Err("There is more below: Space scrolls, G goes to the end."),
            _ => Ok(asked.id.clone()),
        }
    }

    fn approve(&mut self, reach: Reach, now: Ms) -> Result<(), Refusal> {
        self.act(Act::Approve { request: self.approvable(now)?, reach });
        Ok(())
    }

    /// The question that is up.
    pub(super) fn choice(&self) -> Option<&Choice> {
        self.preview()?.request.as_ref()?.choices.get(self.shown.answers.len())
    }

    fn choose(&mut self, index: usize, now: Ms) -> Result<(), Refusal> {
        let request = self.request(now)?.id.clone();
        let choice = self.choice().ok_or("This is not a question: y approves, d denies.")?;
        choice.options.get(index).ok_or("There is no such option.")?;
        let several = choice.several;
        if !self.shown.ticks.remove(&index) {
            self.shown.ticks.insert(index);
        }
        if several { Ok(()) } else { self.reply(request, None) }
    }

    /// Answers the question that is up with what is ticked, and sends the answers once it has them all.
    fn reply(&mut self, request: String, text: Option<String>) -> Result<(), Refusal> {
        let is_up = self.shown.request.as_ref() == Some(&request);
        let choice = self.choice().filter(|_| is_up).ok_or("That question has gone.")?;
        let ticked = self.shown.ticks.iter().filter_map(|index| Some(choice.options.get(*index)?.1.clone()));
        let answer = ticked.chain(text).collect::<Vec<_>>().join(",");
        self.shown.answers.push(answer);
        (self.shown.ticks, self.shown.scroll) = Default::default();
        if self.choice().is_none() {
            let answers = std::mem::take(&mut self.shown.answers);
            self.act(Act::Choose { request, answers });
        }
        Ok(())
    }
}
