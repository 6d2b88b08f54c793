//! `doctor`: follows the chain from Claude Code to the bar, and names the fix for each link that does not hold.
//!
//! Only what is broken fails it. What is merely not in use, such as set-up, a session or a desktop, gets a note.

use anyhow::{Result, ensure};
use maalem_protocol::{Agent, Call, Pause, Status};
use rustix::fs::Access;
use serde::Serialize;
use serde_json::Value;

use super::hooks::{self, Settings};
use super::programs::{self, INSTALL_ZELLIJ};
use super::zellij;
use crate::cli::output::Output;
use crate::client::Client;
use crate::paths::Paths;
use crate::policy::{self, Rulebook};
use crate::version::Version;
use crate::wire::name_of;
use crate::{assets, os};

/// The oldest Claude Code that maalem is tested with.
const OLDEST_CLAUDE: [u32; 3] = [2, 1, 200];
/// The oldest one seen to load the plugins that the launcher names in the environment.
const TAKES_PLUGIN_DIRS: [u32; 3] = [2, 1, 280];
const SETUP: &str = "run `maalem setup`";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    Note,
    Broken,
}

#[derive(Serialize)]
struct Finding {
    status: Health,
    detail: String,
    fix: Option<String>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

fn ok(detail: impl ToString) -> Finding {
    Finding { status: Health::Ok, detail: detail.to_string(), fix: None }
}

fn note(detail: impl ToString, fix: impl ToString) -> Finding {
    Finding { status: Health::Note, detail: detail.to_string(), fix: Some(fix.to_string()) }
}

fn broken(detail: impl std::fmt::Display, fix: impl ToString) -> Finding {
    Finding { status: Health::Broken, ..note(format!("{detail:#}"), fix) }
}

pub async fn run(client: &Client, out: Output) -> Result<()> {
    let paths = &client.paths;
    let (claude, zellij) = tokio::join!(Version::of("claude"), programs::usable_zellij());
    let (sidecar, agents) = sidecar(client).await;
    let findings = [
        ("claude", claude_version(&claude)),
        (
            "zellij",
            zellij.map_or_else(|error| broken(error, format!("run `{INSTALL_ZELLIJ}`")), |it| ok(it.0)),
        ),
        ("config", config(paths)),
        ("storage", storage(paths)),
        ("sidecar", sidecar),
        ("link", link(client).await),
        ("hooks", hooks(paths, claude.ok()).await),
        ("plugin", plugin(paths)),
        ("watcher", watcher(paths)),
        ("grant", grant(paths)),
        ("sessions", sessions(paths).await),
        ("agents", fleet(&agents)),
        ("desktop", desktop().await),
    ];
    let checks = findings.map(|(name, finding)| Check { name, finding });
    out.print(&checks, |checks| checks.iter().map(Check::lines).collect())?;
    let failed = checks.iter().filter(|check| check.finding.status == Health::Broken);
    let failed: Vec<_> = failed.map(|check| check.name).collect();
    ensure!(failed.is_empty(), "broken: {}", failed.join(", "));
    Ok(())
}

impl Check {
    fn lines(&self) -> String {
        let Finding { status, detail, fix } = &self.finding;
        let fix = fix.as_ref().map(|fix| format!("{:18}→ {fix}\n", "")).unwrap_or_default();
        format!("{:8}{:10}{detail}\n{fix}", name_of(status), self.name)
    }
}

fn claude_version(found: &Result<Version>) -> Finding {
    match found {
        Ok(version) if version.is_at_least(OLDEST_CLAUDE) => ok(&version.0),
        Ok(Version(old)) => {
            note(format!("{old} is older than any that maalem supports"), "run `claude update`")
        }
        Err(error) => broken(error, "run `npm install -g @anthropic-ai/claude-code`"),
    }
}

fn config(paths: &Paths) -> Finding {
    let rules = Rulebook::load(paths);
    let project = std::env::current_dir().ok().and_then(|folder| rules.project_of(&folder));
    let of_project = rules.repo(project.as_deref()).error.map(|error| error.to_string());
    match rules.error.or(of_project) {
        Some(error) => broken(error, "mend that line; until then the last good rules are in force"),
        None if policy::paused(paths) != Pause::Off => note("rules are paused", "run `maalem resume`"),
        None if paths.config_file().exists() => ok(paths.config_file().display()),
        None => ok("none yet, so no request is approved for you"),
    }
}

/// A decision that cannot be written to the audit is not made.
fn storage(paths: &Paths) -> Finding {
    for folder in [&paths.state, &paths.data] {
        let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
        if !nearest.is_dir() || rustix::fs::access(nearest, Access::WRITE_OK).is_err() {
            return broken(format!("cannot write in {}", nearest.display()), "make it a folder that you own");
        }
        if rustix::fs::statvfs(nearest).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0) {
            return broken(format!("the disk of {} is full", nearest.display()), "free some space");
        }
    }
    ok(paths.state.display())
}

async fn sidecar(client: &Client) -> (Finding, Vec<Agent>) {
    let asking = async {
        let status: Status = client.call(&Call::Status).await?;
        let agents = client.call(&Call::Agents { claude_dir: Some(client.paths.claude.clone()) }).await?;
        crate::Result::<_>::Ok((ok(format!("{} answers as pid {}", status.version, status.pid)), agents))
    };
    let fix = format!("run `maalem daemon stop`, and read {}", client.paths.log().display());
    asking.await.unwrap_or_else(|error| (broken(error, fix), Vec::new()))
}

/// The link through which the hooks and the plugin run maalem.
async fn link(Client { paths, binary }: &Client) -> Finding {
    let Ok(target) = paths.link().read_link() else {
        return if paths.hooks().exists() {
            broken(format!("{} is missing", paths.link().display()), SETUP)
        } else {
            ok("made at the first start")
        };
    };
    let calls = format!("the hooks and the plugin call {}", target.display());
    match Version::of(paths.link()).await {
        Ok(_) if target == *binary => ok(calls),
        Ok(Version(version)) => note(format!("{calls} ({version}), which is not this binary"), SETUP),
        Err(_) => broken(format!("{calls}, which does not run"), SETUP),
    }
}

async fn hooks(paths: &Paths, claude: Option<Version>) -> Finding {
    let settings = match Settings::read(paths) {
        Ok(settings) => settings,
        Err(error) => return broken(error, "mend it, as Claude ignores it meanwhile"),
    };
    if settings.disables_hooks() {
        let fix = format!("remove `disableAllHooks` from {}", settings.file.path.display());
        return note("Claude runs no hooks, so deny rules hold only at a dialog", fix);
    }
    let Some(claude) = claude else { return note("not checked", "install Claude Code first") };
    if settings.enabled() != Some(true) {
        return match claude.is_at_least(TAKES_PLUGIN_DIRS) {
            true => note("in force only in sessions that `maalem` opens, and for headless agents", SETUP),
            false => note(format!("Claude Code {} gets them in a pane only from set-up", claude.0), SETUP),
        };
    }
    let again = "run `maalem uninstall`, then `maalem setup`";
    if !paths.hooks().join("hooks/hooks.json").exists() {
        return broken(format!("{} has lost its files", paths.hooks().display()), SETUP);
    }
    let listed = programs::run("claude", &["plugin", "list", "--json"]).await;
    let plugins: Vec<Value> = match listed.and_then(|text| Ok(serde_json::from_str(&text)?)) {
        Ok(plugins) => plugins,
        Err(error) => return broken(error, "run `claude doctor`"),
    };
    match plugins.iter().find(|plugin| plugin["id"] == hooks::PLUGIN).map(|plugin| &plugin["errors"][0]) {
        Some(Value::Null) => ok(format!("Claude Code loads {}", hooks::PLUGIN)),
        Some(error) => broken(format!("Claude Code cannot load {}: {error}", hooks::PLUGIN), again),
        None => broken(format!("Claude Code does not list {}", hooks::PLUGIN), again),
    }
}

fn plugin(paths: &Paths) -> Finding {
    if assets::PLUGIN.is_empty() {
        return broken("this build has none", "run `rustup target add wasm32-wasip1` and build again");
    }
    match std::fs::read(paths.plugin()) {
        Ok(bytes) if bytes == assets::PLUGIN => ok(paths.plugin().display()),
        Ok(_) => note(format!("{} is from another build", paths.plugin().display()), SETUP),
        Err(_) => ok("unpacked at the first start"),
    }
}

fn watcher(paths: &Paths) -> Finding {
    let config = zellij::config_path(paths);
    match zellij::watcher_plugin(paths) {
        Ok(Some(plugin)) if plugin.exists() => ok(format!("loaded by {}", config.display())),
        Ok(Some(plugin)) => {
            broken(format!("{} loads {}, which is missing", config.display(), plugin.display()), SETUP)
        }
        Ok(None) => note("loaded only in sessions with maalem's bar", SETUP),
        Err(error) => broken(error, "mend it; `zellij setup --check` says more"),
    }
}

fn grant(paths: &Paths) -> Finding {
    match zellij::is_granted(paths) {
        true => ok("Zellij lets the plugin work"),
        false => note("the plugin has not been given its permissions", "run `maalem` or `maalem setup`"),
    }
}

async fn sessions(paths: &Paths) -> Finding {
    // Zellij fails when it has none to list.
    let listed = programs::run("zellij", &["list-sessions", "--no-formatting"]).await.unwrap_or_default();
    let running = listed.lines().filter(|line| !line.contains("(EXITED")).count();
    let is_bridge = |pid: &u32| matches!(&os::argv(*pid)[..], [program, command, ..] if command == "bridge" && paths.link() == **program);
    match os::pids().filter(is_bridge).count() {
        _ if running == 0 => note("no Zellij session is running", "`maalem` opens one"),
        watched if watched >= running => ok(format!("{running} running, all watched")),
        watched => note(
            format!("{running} running, {watched} watched"),
            "a session loads the watcher as it starts: run `maalem setup`, and start the others again",
        ),
    }
}

fn fleet(agents: &[Agent]) -> Finding {
    match agents.iter().find(|agent| agent.disagrees) {
        Some(Agent { name, id, .. }) => note(
            format!("the screen of {name} contradicts its other signals, so it gets no keys"),
            format!("`maalem capture {id}` saves the screen for a bug report"),
        ),
        None => ok(format!("{} found", agents.len())),
    }
}

/// A login over ssh often has a session bus with no notification server on it, so the server itself is asked.
#[cfg(not(target_os = "macos"))]
async fn desktop() -> Finding {
    let asking = tokio::task::spawn_blocking(notify_rust::get_server_information);
    match crate::clock::within(5000, asking).await {
        Some(Ok(Ok(server))) => ok(format!("{} shows notifications", server.name)),
        _ => note(
            "there is none to show notifications, so your terminal is asked to",
            "if it does not, use the bell or a command, under `[alerts]` in the config",
        ),
    }
}

#[cfg(target_os = "macos")]
async fn desktop() -> Finding {
    ok("macOS shows notifications")
}
