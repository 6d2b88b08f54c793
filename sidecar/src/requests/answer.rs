//! Answers from the inbox, and what an answer means to a hook and to a keyboard.

use std::sync::Arc;

use maalem_protocol::{Answer, HookDecision, Order, Question, Request, RequestKind, Scope};
use maalem_rules::{Call, Policy, Verdict};
use maalem_screen::{Dialog, DialogKind, Intent, Meaning};
use serde_json::Map;

use super::{Decider, Open, are_twins, by_keys};
use crate::audit::By;
use crate::clock::{self, Ms};
use crate::daemon::{Shared, Sidecar};
use crate::{Error, Result};

/// An approval that also covers later calls. Grants are kept in memory, so a restart only makes agents ask again.
pub struct Grant {
    policy: Arc<Policy>,
    until: Option<Ms>,
    agent: Option<String>,
}

pub fn verdict_of(answer: &Answer) -> Verdict {
    if matches!(answer, Answer::Deny { .. }) { Verdict::Deny } else { Verdict::Allow }
}

/// Reads one answer: a label in any letter case or its number, several with commas for a multi-select, or else
/// free text.
fn resolve(question: &Question, text: &str) -> Result<maalem_screen::Answer> {
    let label = |text: &str| {
        let named =
            question.options.iter().find(|option| option.label.to_lowercase() == text.trim().to_lowercase());
        named
            .or_else(|| question.options.get(text.trim().parse::<usize>().ok()?.checked_sub(1)?))
            .map(|option| option.label.clone())
    };
    let pieces: Vec<_> =
        if question.multi_select && label(text).is_none() { text.split(',').collect() } else { vec![text] };
    let free: Vec<_> = pieces.iter().copied().filter(|piece| label(piece).is_none()).collect();
    let text = Some(free.join(",").trim().to_owned()).filter(|text| !text.is_empty());
    let labels: Vec<_> = pieces.into_iter().filter_map(label).collect();
    if labels.is_empty() && text.is_none() {
        return Err(Error::new(format!("the answer to {:?} is empty", question.question)));
    }
    Ok(maalem_screen::Answer { question: question.question.clone(), labels, text })
}

fn resolve_all(request: &Request, answers: &[String]) -> Result<Vec<maalem_screen::Answer>> {
    let questions = request.questions();
    match &questions[..] {
        [only] if only.multi_select => Ok(vec![resolve(only, &answers.join(","))?]),
        _ if questions.len() == answers.len() => {
            questions.iter().zip(answers).map(|(question, text)| resolve(question, text)).collect()
        }
        _ => Err(Error::new(format!(
            "request {} has {} question(s) and got {} answer(s)",
            request.id,
            questions.len(),
            answers.len()
        ))),
    }
}

fn check_kind(request: &Request, answer: &Answer) -> Result<()> {
    let id = &request.id;
    match (answer, request.kind) {
        (Answer::Approve, RequestKind::Question | RequestKind::Other) => {
            Err(Error::new(format!("request {id} needs a choice: use `maalem answer {id} ...`")))
        }
        (Answer::Choose(_), RequestKind::Permission | RequestKind::Plan | RequestKind::Trust) => {
            Err(Error::new(format!(
                "request {id} is not a question: use `maalem approve {id}` or `maalem deny {id}`"
            )))
        }
        _ => Ok(()),
    }
}

pub fn for_hook(request: &Request, answer: &Answer) -> Result<HookDecision> {
    Ok(match answer {
        // A plan ignores an approval that does not repeat its input.
        Answer::Approve => HookDecision::Allow {
            updated_input: (request.kind == RequestKind::Plan).then(|| request.input.clone()),
        },
        Answer::Deny { message } => {
            HookDecision::Deny { message: message.clone().unwrap_or_else(|| "The user refused this.".into()) }
        }
        Answer::Choose(answers) => {
            let joined = |answer: maalem_screen::Answer| {
                (
                    answer.question,
                    answer.labels.into_iter().chain(answer.text).collect::<Vec<_>>().join(", ").into(),
                )
            };
            let mut input = request.input.clone();
            input["answers"] =
                resolve_all(request, answers)?.into_iter().map(joined).collect::<Map<_, _>>().into();
            HookDecision::Allow { updated_input: Some(input) }
        }
    })
}

pub fn for_keys(request: &Request, answer: &Answer, dialog: &Dialog) -> Result<Intent> {
    let answers = match answer {
        Answer::Approve => return Ok(Intent::Confirm),
        Answer::Deny { message } => {
            return Ok(Intent::Deny(message.as_deref().map(maalem_protocol::text::one_line)));
        }
        Answer::Choose(answers) if !request.input.is_null() => {
            return Ok(Intent::Answers(resolve_all(request, answers)?));
        }
        Answer::Choose(answers) => answers,
    };
    // Only the screen is known, so the page in view is the question.
    let is_question = dialog.kind == DialogKind::Question;
    let offered = dialog.options.iter().filter(|option| !is_question || option.meaning == Meaning::Answer);
    let question = Question {
        question: dialog.question.clone().unwrap_or_default(),
        multi_select: dialog.options.iter().any(|option| option.checked.is_some()),
        options: offered
            .map(|option| maalem_protocol::QuestionOption {
                label: option.label.clone(),
                ..Default::default()
            })
            .collect(),
        ..Default::default()
    };
    let answer = resolve(&question, &answers.join(","))?;
    if is_question && !dialog.paged {
        return Ok(Intent::Answers(vec![answer]));
    }
    let chosen = dialog
        .options
        .iter()
        .position(|option| !dialog.paged && answer.labels.first() == Some(&option.label));
    chosen
        .map(|index| Intent::Select(index + 1))
        .ok_or_else(|| Error::new("that is not one of the dialog's options, or it has several pages"))
}

impl Sidecar {
    pub(super) fn grants_for(&mut self, agent: &str) -> Vec<Arc<Policy>> {
        let now = clock::now();
        self.grants.retain(|grant| {
            grant.until.is_none_or(|until| now < until)
                && grant.agent.as_ref().is_none_or(|agent| self.agents.contains_key(agent))
        });
        self.grants
            .iter()
            .filter(|grant| grant.agent.as_deref().is_none_or(|only| only == agent))
            .map(|grant| grant.policy.clone())
            .collect()
    }

    fn find_request(&mut self, id: &str) -> Result<&mut Open> {
        let found = self
            .agents
            .values_mut()
            .flat_map(|agent| &mut agent.requests)
            .find(|open| open.request.id == id && !open.answering);
        found.ok_or_else(|| {
            Error::new(format!(
                "there is no open request {id}: it may have been answered; `maalem inbox` lists them"
            ))
        })
    }

    /// The narrowest patterns that cover a request, and the project that they are confined to.
    fn rule_for(&mut self, id: &str) -> Result<(Vec<String>, std::path::PathBuf)> {
        let (request, cwd) = self.find_request(id).map(|open| (open.request.clone(), open.cwd.clone()))?;
        let start = self.agent(&request.agent)?.start_dir.clone();
        let (Some(tool), Some(start)) = (
            request
                .tool
                .as_deref()
                .filter(|_| request.kind == RequestKind::Permission && !request.input.is_null()),
            start,
        ) else {
            return Err(Error::new("only a permission whose exact input is known can be approved for later"));
        };
        let project = self.rules.project_of(&start);
        let call = Call {
            tool,
            input: &request.input,
            project: project.as_deref(),
            cwd: cwd.as_ref().unwrap_or(&start),
            agent: None,
            unattended: false,
        };
        let patterns = maalem_rules::narrowest(&call, &self.rules.env)
            .map_err(|why| Error::new(format!("no rule can cover this, so approve it once: {why}")))?;
        let within = project.clone().unwrap_or(start.clone());
        let decision = self.rules.judge(
            &call,
            &self.rules.repo(call.project),
            &[&Policy::allowing(&patterns, Some(&within), &self.rules.env)],
        );
        if decision.verdict != Verdict::Allow {
            return Err(Error::new(format!(
                "no rule can cover this, so approve it once: {}",
                decision.reason
            )));
        }
        Ok((patterns, within))
    }
}

/// Serves [`maalem_protocol::Call::Answer`]. Returns the requests answered and the patterns now allowed.
pub async fn answer_call(
    shared: &Shared,
    caller: u32,
    id: &str,
    answer: Answer,
    scope: Scope,
    identical: bool,
) -> Result<(Vec<Request>, Vec<String>)> {
    let (request, by, rule) = shared.with(|sidecar| {
        let request = sidecar.find_request(id)?.request.clone();
        check_kind(&request, &answer)?;
        let by = sidecar.may_answer(caller, &request, &answer, identical)?;
        let rule = (answer == Answer::Approve && scope != Scope::default())
            .then(|| sidecar.rule_for(id))
            .transpose()?;
        Ok((request, by, rule))
    })?;
    let mut twins = if identical { shared.with(|sidecar| sidecar.inbox()) } else { Vec::new() };
    twins.retain(|other| are_twins(&request, other));
    let decider = Decider { by, rule: None, reason: request.why.clone() };
    deliver(shared, &request, &answer, &decider).await?;
    if answer == Answer::Approve {
        shared.with(|sidecar| {
            sidecar.agents.get_mut(&request.agent).into_iter().for_each(|agent| agent.limits.go_on());
            sidecar.settle(&request.agent);
        });
    }

    if let Some((patterns, within)) = &rule {
        shared.with(|sidecar| {
            if scope.always {
                return sidecar
                    .rules
                    .append(patterns, Some(within))
                    .map_err(|error| Error::new(format!("approved once, but no rule was added: {error}")));
            }
            let policy = Policy::allowing(patterns, Some(within), &sidecar.rules.env).into();
            let until = scope.seconds.map(|seconds| clock::now() + seconds.min(u32::MAX.into()) as Ms * 1000);
            sidecar.grants.push(Grant { policy, until, agent: scope.agent.then(|| request.agent.clone()) });
            Ok(())
        })?;
    }
    let mut answered = vec![request];
    for twin in twins {
        // One that has closed meanwhile is simply not in the list.
        if deliver(shared, &twin, &answer, &decider).await.is_ok() {
            answered.push(twin);
        }
    }
    Ok((answered, rule.map(|(patterns, _)| patterns).unwrap_or_default()))
}

async fn deliver(shared: &Shared, request: &Request, answer: &Answer, decider: &Decider) -> Result<()> {
    let (id, agent) = (&request.id, &request.agent);
    let by_keys = shared.with(|sidecar| {
        // The user may have answered in the terminal a moment ago.
        sidecar.settle(agent);
        let open = sidecar.find_request(id)?;
        let copy = Open {
            request: open.request.clone(),
            call_id: open.call_id.clone(),
            cwd: open.cwd.clone(),
            hook: None,
            ..*open
        };
        let Some(hook) = open.hook.take().filter(|hook| !hook.is_closed()) else {
            open.answering = true;
            if decider.by == By::User
                && let Ok((host, pane)) = sidecar.host_of(agent)
            {
                host.order(Order::Thaw(pane));
            }
            return Ok(Some(copy));
        };
        match sidecar.decide_by_hook(&copy, answer, decider) {
            Ok(decision) => {
                hook.send(decision).map(|()| None).map_err(|_| Error::new("the request's hook has ended"))
            }
            Err(error) => {
                sidecar.find_request(id)?.hook = Some(hook);
                Err(error)
            }
        }
    })?;
    let Some(open) = by_keys else { return Ok(()) };
    let outcome = by_keys::answer(shared, &open, answer, decider, |agent| {
        Ok(agent.requests.iter().any(|open| open.request.id == *id))
    })
    .await;
    shared.with(|sidecar| {
        if outcome.is_ok() {
            sidecar.close_request(agent, id);
            sidecar.end_typing(&open, true);
        }
        let requests = sidecar.agents.get_mut(agent).into_iter().flat_map(|agent| &mut agent.requests);
        requests.filter(|open| open.request.id == *id).for_each(|open| open.answering = false);
    });
    outcome.map_err(|error| Error::new(format!("request {id} was not answered: {error}")))
}
