//! `setup` and `uninstall`: each plans its changes, shows them, asks, and makes them. A file that cannot be changed
//! is named and left alone, and the other changes go ahead.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::change::{Change, Part, Record, Shown};
use super::programs::{self, INSTALL_ZELLIJ};
use super::{hooks, presets, zellij};
use crate::claude::status_file::StatusFile;
use crate::cli::output::{Output, ask};
use crate::client::Client;
use crate::paths::Paths;
use crate::{assets, claude, os};

#[derive(clap::Args, Clone, Copy)]
pub struct Consent {
    /// Make the changes without asking
    #[arg(short, long)]
    yes: bool,
    /// Show the changes and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct Report {
    changes: Vec<Shown>,
    /// Why a part was left alone.
    problems: Vec<String>,
    applied: bool,
}

/// The changes that are due, and what stands in the way of the rest.
#[derive(Default)]
struct Plan {
    changes: Vec<Change>,
    report: Report,
}

pub async fn setup(client: &Client, out: Output, consent: Consent, mut wanted: Vec<String>) -> Result<()> {
    let paths = &client.paths;
    refuse_agents(paths, consent, "set maalem up")?;
    let mut record = Record::load(paths)?;
    let unchosen = wanted.is_empty() && presets::are_unchosen(paths);
    if unchosen && consent.can_ask(out) {
        say(out, "A preset approves routine requests for you. Each lets an agent:")?;
        for (name, reach) in presets::ALL {
            wanted.extend(ask(&format!("  {reach}. Turn on {name}?"))?.then(|| name.into()));
        }
        writeln!(std::io::stdout())?;
    }

    let mut plan = Plan::default();
    plan.take(hooks::install(paths));
    // Another Zellij would load a plugin that cannot work in it.
    match programs::usable_zellij().await {
        Ok(_) => {
            plan.take(zellij::add_watcher(paths, record.parts.get(&Part::Watcher)));
            plan.take(zellij::add_grant(paths));
        }
        Err(error) => plan.report.problems.push(format!("{error}: run `{INSTALL_ZELLIJ}`")),
    }
    plan.take(presets::add(paths, &wanted, record.parts.get(&Part::Presets)));

    if plan.is_agreed(out, consent)? {
        assets::install(client)?;
        hooks::publish(paths)?;
        plan.make(paths, &mut record).await?;
        if plan.report.problems.is_empty() {
            say(
                out,
                match plan.changes.is_empty() {
                    true => "maalem is set up already.",
                    false => "maalem is set up for every Claude and Zellij session that starts from now on.",
                },
            )?;
        }
        if unchosen && wanted.is_empty() {
            let names = presets::ALL.map(|(name, _)| name).join(", ");
            say(out, &format!("No preset is on. `maalem setup --preset NAME` turns one on: {names}."))?;
        }
    }
    plan.finish(out)
}

pub async fn uninstall(client: &Client, out: Output, consent: Consent) -> Result<()> {
    let paths = &client.paths;
    refuse_agents(paths, consent, "uninstall maalem")?;
    let mut record = Record::load(paths)?;
    let mut plan = Plan::default();
    plan.take(hooks::remove(paths));
    plan.take(zellij::remove_watcher(paths, record.parts.get(&Part::Watcher)));
    plan.take(zellij::remove_grant(paths, record.parts.get(&Part::Grant)));
    plan.take(presets::remove(record.parts.get(&Part::Presets)));

    if plan.is_agreed(out, consent)? {
        plan.make(paths, &mut record).await?;
        if plan.report.problems.is_empty() {
            // What the user has taken out by hand is theirs if they put it back.
            record.parts.clear();
            record.save(paths)?;
            let kept =
                [&paths.config, &paths.state, &paths.data].into_iter().filter(|folder| folder.exists());
            let kept: String = kept.map(|folder| format!("\n  {}", folder.display())).collect();
            say(
                out,
                &match plan.changes.is_empty() {
                    true => "There is nothing to take back.".into(),
                    false => format!(
                        "Taken back. Running sessions keep maalem until they end. Its own files stay in:{kept}"
                    ),
                },
            )?;
        }
    }
    plan.finish(out)
}

/// Uninstalling lifts the deny rules, and set-up can turn on presets. This asks no sidecar, since there may be none;
/// like the sidecar's guard, it stops accidents and the obvious.
fn refuse_agents(paths: &Paths, consent: Consent, action: &str) -> Result<()> {
    let is_agent = |process: os::Process| {
        let shares_home = || os::env_var(process.pid, "HOME").is_some_and(|home| paths.home == *home);
        // A holder adopts its agent's orphans.
        let is_holder =
            || process.name == "maalem" && os::argv(process.pid).get(1).is_some_and(|word| word == "hold");
        StatusFile::read(&paths.claude, &process).is_some()
            || (claude::is_claude(&process) || is_holder()) && shares_home()
    };
    ensure!(
        consent.dry_run || !os::lineage(std::process::id()).any(is_agent),
        "a process started by an agent may not {action}: ask the user to"
    );
    Ok(())
}

impl Consent {
    fn can_ask(self, out: Output) -> bool {
        !self.yes && !self.dry_run && !out.json && std::io::stdin().is_terminal()
    }
}

impl Plan {
    fn take(&mut self, planned: Result<Option<Change>>) {
        match planned {
            Ok(change) => {
                self.report.changes.extend(change.as_ref().map(Change::show));
                self.changes.extend(change);
            }
            Err(error) => self.report.problems.push(format!("{error:#}")),
        }
    }

    /// Shows the changes, and finds out whether to make them.
    fn is_agreed(&self, out: Output, consent: Consent) -> Result<bool> {
        for Shown { title, path, detail, .. } in self.report.changes.iter().filter(|_| !out.json) {
            let detail: String = detail.lines().map(|line| format!("\n    {line}")).collect();
            say(out, &format!("{title}\n  {}{detail}", path.display()))?;
            writeln!(std::io::stdout())?;
        }
        if consent.dry_run {
            say(
                out,
                if self.changes.is_empty() { "There is nothing to change." } else { "Nothing was changed." },
            )?;
            return Ok(false);
        }
        if consent.yes || self.changes.is_empty() {
            return Ok(true);
        }
        ensure!(consent.can_ask(out), "nothing was changed, as there is nobody to ask: pass --yes");
        ensure!(ask("Make these changes?")?, "nothing was changed");
        Ok(true)
    }

    async fn make(&mut self, paths: &Paths, record: &mut Record) -> Result<()> {
        for change in &self.changes {
            match (change.make().await, &change.trace) {
                (Err(error), _) => self.report.problems.push(format!("{error:#}")),
                (Ok(()), Some(trace)) => drop(record.parts.insert(change.part, trace.clone())),
                (Ok(()), None) => drop(record.parts.remove(&change.part)),
            }
            record.save(paths)?;
        }
        self.report.applied = true;
        Ok(())
    }

    fn finish(self, out: Output) -> Result<()> {
        out.print(&self.report, |_| String::new())?;
        if !self.report.problems.is_empty() {
            bail!("these were left alone:\n  {}", self.report.problems.join("\n  "));
        }
        Ok(())
    }
}

/// Prints for people only.
fn say(out: Output, text: &str) -> Result<()> {
    if out.json { Ok(()) } else { out.print(text, str::to_owned) }
}
