//! Works out the next keys for an intent from the dialog as it is now.
//!
//! One write holds one action. Several in one write can approve a command while aimed at No, because
//! Claude Code handles them all against the state that it had before the first.

use serde::{Deserialize, Serialize};

use super::{Choice, ConfirmType, Dialog, DialogKind, Meaning};
use crate::text::{ink, same_ink};

const ENTER: &str = "\r";
const ESC: &str = "\x1b";
const TAB: &str = "\t";
const YES: &str = "y\r";
const NO: &str = "n\r";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";

/// What to do with a dialog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// The narrowest yes: never a lasting one, a change of mode or a cleared context.
    Confirm,
    /// No, with a message for Claude where the dialog takes one.
    Deny(Option<String>),
    /// The option with this number, or at this place, from 1. It is picked whatever it means.
    Select(usize),
    /// Types into the dialog's text entry and submits it.
    Text(String),
    /// Answers Claude's questions page by page, and submits them.
    Answers(Vec<Answer>),
}

/// The answer to one question.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// The question's text, which finds its page. It may be empty if there is only one question.
    pub question: String,
    /// The labels to pick: one, or any number for a multi-select.
    pub labels: Vec<String>,
    /// Free text, in place of a label or, in a multi-select, beside them.
    pub text: Option<String>,
}

/// One write to the terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// What to write, in one piece.
    pub keys: String,
    /// Whether this completes the intent. If not, wait for the screen to change, read it and ask again.
    pub last: bool,
}

/// Why no key is safe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// Keys would not reach the dialog.
    #[error("the dialog takes no keys now: an unsent draft has the keyboard, or it is scrolled out of view")]
    TakesNoKeys,
    /// The user could not have seen what is agreed to.
    #[error("part of the dialog is out of view; enlarge the pane or answer it there")]
    Clipped,
    /// Somebody else's text is in the way.
    #[error("text is being typed into the dialog; finish or clear it there")]
    Typing,
    /// No option is known to mean a plain yes.
    #[error("no option is known to be a plain yes; pick one by its number")]
    NoPlainYes,
    /// There is no such option.
    #[error("the dialog shows no option {0}")]
    NoSuchOption(String),
    /// The dialog has nowhere to type.
    #[error("the dialog takes no text")]
    TakesNoText,
    /// The text cannot be typed safely.
    #[error("the text is empty or holds control characters")]
    BadText,
    /// The dialog is not a question.
    #[error("the dialog is not a question")]
    NotAQuestion,
    /// The answers do not cover the page in view.
    #[error("no answer was given to {0:?}")]
    Unanswered(String),
    /// Several answers were given where one is taken.
    #[error("{0:?} takes exactly one answer")]
    OneAnswerOnly(String),
    /// One write cannot do it.
    #[error("this takes several keys, which must be written one at a time")]
    SeveralSteps,
}

/// The keys for `intent` as a single write, for callers that do not read the screen again. With no dialog
/// they are those that any dialog of `confirm_type` takes: Enter, Esc or the digit; `y` or `n`.
pub fn single_write(
    dialog: Option<&Dialog>,
    confirm_type: ConfirmType,
    intent: &Intent,
) -> Result<String, Refusal> {
    if let Some(dialog) = dialog {
        let step = dialog.next_step(intent)?;
        return if step.last { Ok(step.keys) } else { Err(Refusal::SeveralSteps) };
    }
    match (intent, confirm_type) {
        (Intent::Confirm, ConfirmType::Options) => Ok(ENTER.into()),
        (Intent::Confirm, ConfirmType::YesNo) => Ok(YES.into()),
        (Intent::Deny(_), ConfirmType::Options) => Ok(ESC.into()),
        (Intent::Deny(_), ConfirmType::YesNo) => Ok(NO.into()),
        (Intent::Select(digit @ 1..=9), _) => Ok(digit.to_string()),
        (Intent::Select(number), _) => Err(Refusal::NoSuchOption(number.to_string())),
        (Intent::Text(_) | Intent::Answers(_), _) => Err(Refusal::SeveralSteps),
    }
}

fn step(keys: impl Into<String>, last: bool) -> Result<Step, Refusal> {
    Ok(Step { keys: keys.into(), last })
}

impl Choice {
    /// Whether this is the option `label`, allowing for a wrong guess at where a wrapped one ends.
    pub(super) fn is_labelled(&self, label: &str) -> bool {
        let agree = || ink(&self.label).zip(ink(label)).all(|(a, b)| a == b);
        same_ink(&self.label, label) || self.wrapped && !label.trim().is_empty() && agree()
    }
}

impl Dialog {
    /// The one write that is safe now. Write it, and unless it is the last, read the screen and ask again.
    pub fn next_step(&self, intent: &Intent) -> Result<Step, Refusal> {
        if !self.takes_keys {
            return Err(Refusal::TakesNoKeys);
        }
        match intent {
            Intent::Confirm => self.confirm(),
            Intent::Deny(message) => self.deny(message.as_deref().filter(|text| !text.trim().is_empty())),
            Intent::Select(number) => self.select(*number),
            Intent::Text(text) => {
                self.submit_text(self.find(Meaning::TextEntry).ok_or(Refusal::TakesNoText)?, text)
            }
            Intent::Answers(answers) => self.answer(answers),
        }
    }

    /// The writes that reach option `number`, from 1, by arrows and Enter. Each must be written on its own,
    /// with time for Claude to redraw in between.
    pub fn arrow_steps(&self, number: usize) -> Result<Vec<&'static str>, Refusal> {
        let from = self.selected.filter(|_| self.takes_keys).ok_or(Refusal::TakesNoKeys)?;
        let to = self.index_of(number)?;
        let arrows = std::iter::repeat_n(if to > from { DOWN } else { UP }, to.abs_diff(from));
        Ok(arrows.chain([ENTER]).collect())
    }

    fn find(&self, meaning: Meaning) -> Option<usize> {
        self.options.iter().position(|option| option.meaning == meaning)
    }

    fn index_of(&self, number: usize) -> Result<usize, Refusal> {
        let by_number =
            self.options.iter().position(|option| option.number.is_some_and(|n| n as usize == number));
        let by_place =
            || number.checked_sub(1).filter(|&at| self.options.get(at).is_some_and(|o| o.number.is_none()));
        by_number.or_else(by_place).ok_or_else(|| Refusal::NoSuchOption(number.to_string()))
    }

    fn confirm(&self) -> Result<Step, Refusal> {
        let yes = match self.kind {
            // A menu's yes may accept a key, a price or a risk.
            DialogKind::Other if self.confirm_type == ConfirmType::Options => None,
            DialogKind::Question => self.find(Meaning::Submit).filter(|&at| at == 0),
            _ => self.find(Meaning::YesOnce),
        };
        if self.typing || self.options.iter().any(|option| option.filled) {
            return Err(Refusal::Typing);
        } else if self.clipped {
            return Err(Refusal::Clipped);
        }
        self.pick(yes.ok_or(Refusal::NoPlainYes)?, true)
    }

    fn deny(&self, message: Option<&str>) -> Result<Step, Refusal> {
        let no = self.options.iter().rposition(|option| option.meaning == Meaning::No);
        match (self.kind, message, no) {
            (DialogKind::Plan, Some(text), _) if let Some(entry) = self.find(Meaning::TextEntry) => {
                self.submit_text(entry, text)
            }
            (DialogKind::Permission, Some(text), Some(no)) if self.selected == Some(no) && self.typing => {
                self.submit_text(no, text)
            }
            (DialogKind::Permission, ..) if self.typing => Err(Refusal::Typing),
            // The hint for Tab shows only on the first and last options.
            (DialogKind::Permission, Some(text), Some(no))
                if self.amendable || (1..no).contains(&self.selected.unwrap_or(0)) =>
            {
                typed(text)?;
                if self.selected == Some(no) { step(TAB, false) } else { self.move_to(no) }
            }
            (DialogKind::Question, ..) | (_, _, None) => step(ESC, true),
            (.., Some(no)) => self.pick(no, true),
        }
    }

    fn select(&self, number: usize) -> Result<Step, Refusal> {
        let at = self.index_of(number)?;
        if self.typing && (self.kind == DialogKind::Permission || self.selected == Some(at)) {
            return Err(Refusal::Typing);
        }
        // Focusing a text entry or ticking a box is all that selecting it means, though the dialog stays.
        self.pick(at, true)
    }

    fn move_to(&self, to: usize) -> Result<Step, Refusal> {
        step(if to > self.selected.ok_or(Refusal::TakesNoKeys)? { DOWN } else { UP }, false)
    }

    /// Picks an option by its digit, or else takes one step towards it.
    fn pick(&self, at: usize, last: bool) -> Result<Step, Refusal> {
        // Where answers have previews there is no text entry, and a digit only moves the cursor.
        let has_previews = self.options[at].meaning == Meaning::Answer
            && self.find(Meaning::TextEntry).is_none()
            && !self.clipped;
        match self.options[at].number {
            _ if self.confirm_type == ConfirmType::YesNo => step(if at == 0 { YES } else { NO }, last),
            Some(digit @ 1..=9) if !self.typing && !has_previews => step(digit.to_string(), last),
            _ if self.selected == Some(at) => step(ENTER, last),
            _ => self.move_to(at),
        }
    }

    /// The next step that gets `text` into the entry at `at`; nothing once it is there.
    fn fill(&self, at: usize, text: &str) -> Result<Option<Step>, Refusal> {
        let (entry, text) = (&self.options[at], typed(text)?);
        let shown = if self.kind == DialogKind::Permission {
            entry.label.split_once(',').map_or("", |l| l.1)
        } else {
            &entry.label
        };
        if entry.filled {
            let is_ours = same_ink(shown, &text);
            return if is_ours { Ok(None) } else { Err(Refusal::Typing) };
        }
        let next = if self.selected == Some(at) {
            step(format!("\x1b[200~{text}\x1b[201~"), false)
        } else if entry.checked.is_some() || self.kind != DialogKind::Question {
            self.move_to(at)
        } else {
            self.pick(at, false)
        };
        next.map(Some)
    }

    fn submit_text(&self, at: usize, text: &str) -> Result<Step, Refusal> {
        match self.fill(at, text)? {
            Some(next) => Ok(next),
            None if self.options[at].checked.is_some() => self.submit_ticks(),
            None if self.selected == Some(at) => step(ENTER, !self.paged),
            None => self.move_to(at),
        }
    }

    fn submit_ticks(&self) -> Result<Step, Refusal> {
        match self.find(Meaning::Submit) {
            Some(button) => self.pick(button, !self.paged),
            None => step(DOWN, false),
        }
    }

    fn answer(&self, answers: &[Answer]) -> Result<Step, Refusal> {
        if self.kind != DialogKind::Question {
            return Err(Refusal::NotAQuestion);
        } else if self.find(Meaning::Submit) == Some(0) {
            return self.pick(0, true);
        }
        let question = self.question.as_deref().unwrap_or("");
        let answer = match answers {
            [only] if only.question.is_empty() => Some(only),
            _ => answers.iter().find(|answer| same_ink(&answer.question, question)),
        };
        let answer = answer.ok_or_else(|| Refusal::Unanswered(question.to_owned()))?;
        let wanted =
            answer.labels.iter().map(|label| self.index_of_label(label)).collect::<Result<Vec<_>, _>>()?;
        let entry = || {
            self.find(Meaning::TextEntry).ok_or(if self.clipped {
                Refusal::Clipped
            } else {
                Refusal::TakesNoText
            })
        };
        if self.options.iter().all(|option| option.checked.is_none()) {
            return match (&wanted[..], &answer.text) {
                ([at], None) => self.pick(*at, !self.paged),
                ([], Some(text)) => self.submit_text(entry()?, text),
                _ => Err(Refusal::OneAnswerOnly(question.to_owned())),
            };
        } else if self.clipped {
            return Err(Refusal::Clipped);
        }
        let is_wrong = |(at, option): (usize, &Choice)| {
            option.meaning == Meaning::Answer && option.checked != Some(wanted.contains(&at))
        };
        if let Some(at) = self.options.iter().enumerate().position(is_wrong) {
            return self.pick(at, false);
        }
        match &answer.text {
            Some(text) => self.submit_text(entry()?, text),
            None if wanted.is_empty() => Err(Refusal::Unanswered(question.to_owned())),
            None if self.options.iter().any(|option| option.filled) => Err(Refusal::Typing),
            None => self.submit_ticks(),
        }
    }

    /// The answer called `label`: the exact one, or else the only one that wrapping could have made of it.
    fn index_of_label(&self, label: &str) -> Result<usize, Refusal> {
        let answers =
            || self.options.iter().enumerate().filter(|(_, option)| option.meaning == Meaning::Answer);
        let mut alike = answers().filter(|(_, option)| option.is_labelled(label));
        let found = answers().find(|(_, option)| same_ink(&option.label, label));
        let found = found.or_else(|| alike.next().filter(|_| alike.next().is_none() && !self.clipped));
        found.map(|(at, _)| at).ok_or_else(|| Refusal::NoSuchOption(format!("{label:?}")))
    }
}

/// `text` as it can be typed into one row.
fn typed(text: &str) -> Result<String, Refusal> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() || text.contains(char::is_control) { Err(Refusal::BadText) } else { Ok(text) }
}
