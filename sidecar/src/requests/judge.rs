//! Decides whether a rule answers a request. A rule answers only Claude's routine prompts, never one that
//! somebody meant the user to see; where the cause is unknown, the user is asked.

use std::path::Path;

use maalem_protocol::{Answer, Pause, RequestKind};
use maalem_rules::{Call, ClaudeSetup, Verdict};

use super::{Decider, Open};
use crate::audit::By;
use crate::daemon::Shared;
use crate::paths::Paths;
use crate::{Error, Result, claude, hook, os, policy};

pub enum Ruling {
    Answer(Answer, Decider),
    /// Why the user must.
    Ask(String),
}

/// Why a permission prompt in this mode is not routine, if it is not.
fn mode_objection(mode: Option<&str>) -> Option<String> {
    match mode {
        Some("default" | "manual" | "acceptEdits") => None,
        Some(mode) => Some(format!("Claude asks on purpose in {mode} mode")),
        None => Some("the agent's permission mode is unknown".into()),
    }
}

/// What the caller has seen of why Claude asks.
#[derive(Clone, Copy)]
pub enum Cause {
    Routine,
    OnPurpose(&'static str),
    /// Nothing unusual, on a dialog that would look the same if a hook had raised it.
    Unseen,
}

pub async fn judge(shared: &Shared, open: &Open, mode: Option<String>, cause: Cause) -> Result<Ruling> {
    let (request, cwd) = (open.request.clone(), open.cwd.clone());
    let task = shared.with(|sidecar| {
        sidecar.refresh_rules();
        let (rules, paths, grants) =
            (sidecar.rules.clone(), sidecar.paths.clone(), sidecar.grants_for(&request.agent));
        let agent = sidecar.agent(&request.agent)?;
        let (start, name, unattended) =
            (agent.start_dir.clone(), agent.given_name().map(String::from), agent.unattended);
        let (claude_dir, pid) = (agent.claude_dir.clone(), agent.pid());
        let over_budget = agent.limits.over_budget.clone();
        // Judging follows links and walks folders, which must not hold up the other agents.
        Ok::<_, Error>(tokio::task::spawn_blocking(move || {
            let project = start.as_ref().and_then(|start| rules.project_of(start));
            let (tool, cwd) =
                (request.tool.as_deref().unwrap_or_default(), cwd.or(start).unwrap_or_default());
            let call = Call {
                tool,
                input: &request.input,
                project: project.as_deref(),
                cwd: &cwd,
                agent: name.as_deref(),
                unattended,
            };
            let grants: Vec<_> = grants.iter().map(AsRef::as_ref).collect();
            let decision = rules.judge(&call, &rules.repo(call.project), &grants);
            let decider =
                Decider { by: By::Rule, rule: decision.rule.clone(), reason: decision.reason.clone() };
            let paused = policy::paused(&paths);
            match decision.verdict {
                Verdict::Deny => {
                    return Ruling::Answer(
                        Answer::Deny { message: Some(hook::message_of(&decision)) },
                        decider,
                    );
                }
                _ if let Some(why) = over_budget => return Ruling::Ask(format!("the agent {why}")),
                Verdict::Ask if paused != Pause::All => return Ruling::Ask(decision.reason),
                _ if paused != Pause::Off => {
                    return Ruling::Ask("rules are paused: `maalem resume` starts them".into());
                }
                _ => {}
            }
            let by_claude = |cause| cause_in_setup(&call, &claude_dir, pid, &paths, cause);
            let objection = match request.kind {
                RequestKind::Permission if request.input["dangerouslyDisableSandbox"] == true => {
                    Some("the command leaves Claude's sandbox".into())
                }
                RequestKind::Permission => mode_objection(mode.as_deref()).or_else(|| by_claude(cause)),
                _ => by_claude(Cause::Routine),
            };
            match objection {
                Some(objection) => Ruling::Ask(format!("a rule allows this, but {objection}")),
                None if request.kind == RequestKind::Question => {
                    let answers = request
                        .questions()
                        .into_iter()
                        .filter_map(|question| decision.answers.get(&question.question).cloned());
                    Ruling::Answer(Answer::Choose(answers.collect()), decider)
                }
                None => Ruling::Answer(Answer::Approve, decider),
            }
        }))
    })?;
    task.await.map_err(Error::new)
}

/// Why this prompt may have been raised on purpose, given how its Claude is set up.
fn cause_in_setup(
    call: &Call,
    claude_dir: &Path,
    pid: Option<u32>,
    paths: &Paths,
    cause: Cause,
) -> Option<String> {
    let argv = pid.map(os::argv).unwrap_or_default();
    let setup = match ClaudeSetup::read(call, claude_dir, &argv) {
        Ok(setup) => setup,
        Err(unreadable) => return Some(unreadable),
    };
    setup.ask_rule().or_else(|| match cause {
        Cause::Routine => None,
        Cause::OnPurpose(evidence) => Some(evidence.into()),
        Cause::Unseen => {
            let plugin_dirs = pid.and_then(|pid| os::env_var(pid, claude::PLUGIN_DIRS)).unwrap_or_default();
            let hook = setup.other_hook(&Vec::from_iter(std::env::split_paths(&plugin_dirs)), &paths.data)?;
            Some(format!(
                "a hook in {hook} may have raised this prompt; after `maalem setup`, maalem can tell"
            ))
        }
    })
}

/// Claude's trust dialog is accepted for an agent started with `--trust`, and for folders that a rule names.
pub fn judge_trust(shared: &Shared, id: &str) -> Result<Ruling> {
    shared.with(|sidecar| {
        sidecar.refresh_rules();
        let (rules, paused) = (sidecar.rules.clone(), policy::paused(&sidecar.paths) != Pause::Off);
        let agent = sidecar.agent(id)?;
        let by_rule = agent
            .start_dir
            .as_ref()
            .filter(|_| !paused)
            .and_then(|folder| maalem_rules::trusts_folder(&[&rules.config.policy], folder));
        Ok(match by_rule {
            _ if agent.holder.as_ref().is_some_and(|holder| holder.trust) => Ruling::Answer(
                Answer::Approve,
                Decider { by: By::User, rule: None, reason: "started with --trust".into() },
            ),
            Some(rule) => Ruling::Answer(
                Answer::Approve,
                Decider { by: By::Rule, rule: Some(rule), reason: "a rule trusts this folder".into() },
            ),
            None => Ruling::Ask("no rule trusts this folder".into()),
        })
    })
}
