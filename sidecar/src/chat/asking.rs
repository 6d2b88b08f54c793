//! A request, shown and answered in place. Every answer ends with Enter, so a key that was meant for the prompt
//! approves nothing.

use maalem_protocol::text::escaped;
use maalem_protocol::{Answer, Question, QuestionOption, Request, RequestKind, Scope};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::item::{diff, fields};
use super::markdown;
use super::wrap::{Rows, hang, margin, plain, wrap};

#[derive(Clone, PartialEq)]
pub struct Asking {
    pub request: Request,
    /// The answers to the questions before the one in view.
    answers: Vec<String>,
    /// What is typed so far, which marks the options that it names.
    pub typed: String,
}

/// What Enter comes to.
#[derive(Debug, PartialEq)]
pub enum Reply {
    Give(Answer, Scope),
    NextQuestion,
    NotAnAnswer,
}

impl Asking {
    pub fn new(request: Request) -> Self {
        Self { request, answers: Vec::new(), typed: String::new() }
    }

    fn is_choice(&self) -> bool {
        matches!(self.request.kind, RequestKind::Question | RequestKind::Other)
    }

    fn can_last(&self) -> bool {
        self.request.kind == RequestKind::Permission && !self.request.input.is_null()
    }

    /// The question in view. For a request that is known only by its screen, that is its summary.
    fn question(&self) -> Question {
        let option = |label: &String| QuestionOption { label: label.clone(), ..Default::default() };
        self.request.questions().into_iter().nth(self.answers.len()).unwrap_or_else(|| Question {
            question: self.request.summary.clone(),
            options: self.request.options.iter().map(option).collect(),
            ..Default::default()
        })
    }

    /// What to type for each option, its label and its description.
    fn options(&self) -> Vec<(String, String, String)> {
        if self.is_choice() {
            let options = self.question().options.into_iter().zip(1..);
            return options
                .map(|(option, key)| (format!("{key}"), option.label, option.description))
                .collect();
        }
        // In Claude's own dialog 2 lasts and 3 refuses. Here neither habit approves anything.
        let lasting = self.can_last().then_some(("a", "Yes, and whenever this agent makes this call again"));
        let options = [("1", "Yes"), ("2", "No")].into_iter().chain(lasting);
        options.map(|(key, label)| (key.into(), label.into(), String::new())).collect()
    }

    /// What to type for the option before or after the one that `typed` names. Free text has no neighbour.
    pub fn neighbour(&self, typed: &str, forwards: bool) -> Option<String> {
        let mut keys: Vec<_> = self.options().into_iter().map(|(key, ..)| key).collect();
        if !forwards {
            keys.reverse();
        }
        let next = if typed.is_empty() { 0 } else { keys.iter().position(|key| key == typed)? + 1 };
        keys.into_iter().cycle().nth(next)
    }

    pub fn hint(&self) -> &'static str {
        match self.request.kind {
            RequestKind::Question if self.question().multi_select => {
                "Numbers such as 1,3, or your own answer"
            }
            RequestKind::Question => "A number, or your own answer",
            RequestKind::Other => "A number",
            RequestKind::Trust => "1 for yes, 2 for no",
            RequestKind::Plan => "1 for yes, 2 for no, or say what to change",
            RequestKind::Permission => "1 for yes, 2 for no, or say what to do instead",
        }
    }

    pub fn enter(&mut self, text: &str) -> Reply {
        let (text, once) = (text.trim(), Scope::default());
        let is_option =
            |(key, label, _): &(String, String, String)| key == text || label.eq_ignore_ascii_case(text);
        // A menu takes no free text, and what was typed may be a prompt that is worth keeping.
        if text.is_empty() || self.request.kind == RequestKind::Other && !self.options().iter().any(is_option)
        {
            return Reply::NotAnAnswer;
        } else if self.is_choice() {
            // The keys become labels, since a label can be a number too.
            let question = self.question();
            let keys: Vec<_> = if question.multi_select { numbers(text).collect() } else { vec![text] };
            let label = |key: &str| {
                let index = key.parse::<usize>().ok()?.checked_sub(1)?;
                (index < question.options.len()).then(|| question.answer_for(index))
            };
            let labels = keys.into_iter().map(label).collect::<Option<Vec<_>>>();
            self.answers.push(labels.map_or_else(|| text.into(), |labels| labels.join(",")));
            if self.answers.len() < self.request.questions().len() {
                return Reply::NextQuestion;
            }
            return Reply::Give(Answer::Choose(std::mem::take(&mut self.answers)), once);
        }
        match &*text.to_lowercase() {
            "1" | "y" | "yes" => Reply::Give(Answer::Approve, once),
            "a" if self.can_last() => Reply::Give(Answer::Approve, Scope { agent: true, ..once }),
            "2" | "n" | "no" => Reply::Give(Answer::Deny { message: None }, once),
            _ if text.chars().count() == 1 || self.request.kind == RequestKind::Trust => Reply::NotAnAnswer,
            _ => Reply::Give(Answer::Deny { message: Some(text.into()) }, once),
        }
    }

    pub fn rows(&self, width: usize) -> Rows {
        let (request, width) = (&self.request, width.saturating_sub(2));
        let shown = |text: &str, style| plain(&escaped(text), style, width);
        let (question, count) = (self.question(), request.questions().len());
        let mut title = match request.kind {
            RequestKind::Permission => format!("Allow {}?", request.tool.as_deref().unwrap_or("this")),
            RequestKind::Plan => "Go ahead with this plan?".into(),
            RequestKind::Trust => "Trust this folder? Claude will read, edit and run its files.".into(),
            _ if count > 1 => format!("{} ({} of {count})", question.header, self.answers.len() + 1),
            _ if question.header.is_empty() => "Claude asks".into(),
            _ => question.header.clone(),
        };
        if request.from_subagent {
            title += " (from a subagent)";
        }
        let mut rows = shown(&title, Style::new().yellow().bold());
        rows.extend(match request.input["plan"].as_str() {
            _ if self.is_choice() || request.input.is_null() => shown(&question.question, Style::new()),
            Some(plan) if request.kind == RequestKind::Plan => markdown::render(&escaped(plan), width),
            _ => self.call(width),
        });
        if request.kind == RequestKind::Permission {
            rows.extend(shown(&format!("Asked because: {}", request.why), Style::new().dim()));
        }
        rows.push(Line::from("╌".repeat(width.min(40)).dim()));
        for (key, label, description) in self.options() {
            let chosen = numbers(&self.typed).any(|typed| typed == key);
            let style = if chosen { Style::new().cyan().bold() } else { Style::new() };
            let mark = Span::styled(format!("{} {key}. ", if chosen { '❯' } else { ' ' }), style);
            let text = [Span::styled(escaped(&label), style), format!("  {}", escaped(&description)).dim()];
            rows.extend(hang(mark, wrap(&text, width.saturating_sub(5))));
        }
        margin("┃ ".yellow(), rows)
    }

    /// The whole input of the call: its subject, its change as a diff, and every other field.
    fn call(&self, width: usize) -> Rows {
        let mut input = self.request.input.clone();
        let change = diff(&input, width, escaped);
        let subject = crate::claude::describe(&input);
        if let Some(object) = input.as_object_mut() {
            let in_diff = ["old_string", "new_string", "content", "new_source"];
            object.retain(|name, value| *value != false && !(change.is_some() && in_diff.contains(&&**name)));
        }
        let is_field = input.as_object().is_some_and(|object| object.values().any(|value| *value == subject));
        let rest = if is_field { fields(&input, &[&subject]) } else { String::new() };
        let rest = (!rest.is_empty()).then(|| plain(&escaped(&rest), Style::new().dim(), width));
        let subject = plain(&escaped(&subject), Style::new().bold(), width);
        [Some(subject), change, rest].into_iter().flatten().flatten().collect()
    }
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ']).filter(|piece| !piece.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::requests::wording::tests::request;

    #[test]
    fn a_key_picks_the_option_that_it_marks_though_the_labels_are_numbers() {
        for (several, typed, given) in [(false, "3", "10"), (true, "1 3", "3,10"), (false, "7", "7")] {
            let options = ["3", "5", "10"].map(|label| json!({"label": label}));
            let input =
                json!({"questions": [{"question": "How many?", "multiSelect": several, "options": options}]});
            let reply = Asking::new(request("AskUserQuestion", input)).enter(typed);
            assert_eq!(reply, Reply::Give(Answer::Choose(vec![given.into()]), Scope::default()));
        }
    }
}
