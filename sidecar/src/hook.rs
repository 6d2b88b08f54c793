//! `maalem hook`: the short-lived process that Claude Code runs for each event.
//!
//! It enforces deny and ask rules by itself, so they hold with no sidecar. It waits on the sidecar only for a
//! permission request, and for long only while Claude shows the dialog meanwhile. Whatever goes wrong, it prints
//! nothing and exits 0, and Claude goes on as if it were not there.

use std::io::Read;
use std::path::PathBuf;

use maalem_protocol::{Call, HookCall, HookDecision, HookEvent, HookName, MAX_MESSAGE, Pause, RequestKind};
use maalem_rules::{Decision, Verdict};
use serde_json::{Value, json};

use crate::audit::{self, By, Channel};
use crate::claude::status_file::StatusFile;
use crate::client::Client;
use crate::clock::{self, Ms};
use crate::paths::Paths;
use crate::policy::{self, Rulebook};
use crate::{claude, fleet, os, requests};

/// How long Claude is kept waiting for a verdict when it shows no dialog until we return.
const HIDDEN_WAIT: Ms = 250;
/// How long a large event may take to hand over.
const SEND_WAIT: Ms = 100;

/// Returns what to print.
pub async fn run(client: &Client) -> Option<Value> {
    let at = clock::wall();
    let mut payload = Vec::new();
    std::io::stdin().take(MAX_MESSAGE as u64).read_to_end(&mut payload).ok()?;
    let Ok(mut event) = maalem_transcript::from_json::<HookEvent>(&payload) else {
        // Whatever is left must be taken, or Claude reports a broken pipe.
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        return unreadable(&client.paths, &payload);
    };
    let name = event.hook_event_name;
    if name == HookName::PostToolUseFailure {
        event.tool_input = Value::Null;
    }
    let mut call = HookCall {
        pid: std::os::unix::process::parent_id(),
        claude_dir: client.paths.claude.clone(),
        start_dir: std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
        unattended: std::env::var("CLAUDE_CODE_ENTRYPOINT")
            .is_ok_and(|entrypoint| claude::is_unattended(&entrypoint)),
        at,
        denied: false,
        asked: false,
        event,
    };
    if name == HookName::PermissionRequest {
        let decision = ask_sidecar(client, call).await?;
        return Some(json!({"hookSpecificOutput": {"hookEventName": name, "decision": decision}}));
    }

    let verdict = (name == HookName::PreToolUse).then(|| restrict(&client.paths, &call)).flatten();
    call.denied = matches!(verdict, Some((Verdict::Deny, _)));
    call.asked = matches!(verdict, Some((Verdict::Ask, _)));
    match client.dial().await {
        Ok(mut link) => drop(clock::within(SEND_WAIT, link.writer.send(&Call::Hook(Box::new(call)))).await),
        // Once a turn is enough, and a sidecar that cannot start is not tried at every tool call.
        Err(_)
            if matches!(name, HookName::SessionStart | HookName::UserPromptSubmit)
                && client.running_pid().is_none() =>
        {
            drop(client.launch())
        }
        Err(_) => {}
    }
    verdict.map(|(verdict, reason)| tool_verdict(verdict, &reason))
}

fn tool_verdict(verdict: Verdict, reason: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": verdict, "permissionDecisionReason": reason}})
}

/// A tool call that cannot be read could be one that a rule forbids.
fn unreadable(paths: &Paths, payload: &[u8]) -> Option<Value> {
    let before_tool = memchr::memmem::find(payload, b"\"PreToolUse\"").is_some();
    (before_tool && Rulebook::load_restrictions(paths).config.policy.restricts())
        .then(|| tool_verdict(Verdict::Ask, "maalem could not read this call to check it against the rules"))
}

/// The deny or ask that a rule or a pause demands for a tool call, with what Claude is told.
fn restrict(paths: &Paths, hook: &HookCall) -> Option<(Verdict, String)> {
    let (event, rules) = (&hook.event, Rulebook::load_restrictions(paths));
    let tool = event.tool_name.as_deref()?;
    let cwd = event.cwd.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let project = rules.project_of(hook.start_dir.as_ref().unwrap_or(&cwd));
    let repo = rules.repo(project.as_deref());
    if rules.config.policy.restricts() || repo.policy.restricts() {
        let process = os::process(hook.pid);
        let name = std::env::var(claude::NAME_VARIABLE)
            .ok()
            .or_else(|| StatusFile::read(&hook.claude_dir, process.as_ref()?)?.name);
        let call = maalem_rules::Call {
            tool,
            input: &event.tool_input,
            project: project.as_deref(),
            cwd: &cwd,
            agent: name.as_deref(),
            unattended: hook.unattended,
        };
        let decision = rules.judge(&call, &repo, &[]);
        if decision.explicit && decision.verdict != Verdict::Allow {
            let row = audit::Row {
                format: audit::FORMAT,
                time: jiff::Timestamp::now(),
                agent: process.as_ref().map(fleet::agent_id).unwrap_or_default(),
                agent_name: name,
                session_id: event.session_id.clone(),
                project,
                request: None,
                tool: Some(tool.into()),
                input: audit::without_bodies(&event.tool_input),
                verdict: decision.verdict,
                rule: decision.rule.clone(),
                reason: decision.reason.clone(),
                by: By::Rule,
                channel: Channel::PreToolUse,
                waited_ms: 0,
                withdrawn: false,
            };
            // A full disk must not let the call through.
            let _ = audit::record(paths, &row);
            return Some((decision.verdict, message_of(&decision)));
        }
    }
    let asks_anyway = requests::kind_of(tool) != RequestKind::Permission;
    let paused = (policy::paused(paths) == Pause::All).then(|| "maalem is paused".into());
    let over_budget =
        || std::fs::read_to_string(fleet::limits::ask_marker(paths, &os::process(hook.pid)?)).ok();
    paused.or_else(over_budget).filter(|_| !asks_anyway).map(|why| (Verdict::Ask, why))
}

/// What Claude reads when a rule stops it.
pub fn message_of(decision: &Decision) -> String {
    decision.message.clone().unwrap_or_else(|| format!("maalem: {}", decision.reason))
}

async fn ask_sidecar(client: &Client, call: HookCall) -> Option<HookDecision> {
    let dialog_is_hidden = call.unattended || call.event.agent_id.is_some();
    let asking = async {
        let mut link = client.open(&Call::Hook(Box::new(call))).await.ok()?;
        link.reader.reply().await.ok()
    };
    if dialog_is_hidden { clock::within(HIDDEN_WAIT, asking).await? } else { asking.await }
}
