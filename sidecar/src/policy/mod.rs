//! The rules in force. Everything here lives in files, so that the hook gives the same verdicts as the sidecar,
//! with or without one.

mod config;
pub mod past;
mod restrictions;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use config::Config;
use maalem_protocol::Pause;
use maalem_rules::{Call, ConfigError, Decision, Env, Policy, Source, Verdict};
use serde::{Deserialize, Serialize};

use crate::files::{self, Stamp};
use crate::paths::Paths;
use crate::{Error, Result};

const REPO_FILE: &str = ".maalem.toml";

pub struct Rulebook {
    pub config: Config,
    /// What is wrong with the config, while its last good version stands in.
    pub error: Option<String>,
    pub env: Env,
    paths: Paths,
    stamp: Option<Stamp>,
}

/// A repository's own rules.
#[derive(Default)]
pub struct RepoRules {
    pub policy: Policy,
    pub error: Option<ConfigError>,
}

#[derive(Serialize, Deserialize)]
struct Accepted {
    format: u32,
    project: PathBuf,
    sha256: String,
}

impl Rulebook {
    pub fn load(paths: &Paths) -> Self {
        Self::load_with(paths, |_, _| None)
    }

    /// Only what can stop a tool call, for the hook that runs before each one.
    pub fn load_restrictions(paths: &Paths) -> Self {
        Self::load_with(paths, |file, env| restrictions::load(paths, file, env))
    }

    fn load_with(paths: &Paths, ready: impl Fn(&Path, &Env) -> Option<Policy>) -> Self {
        let protected = [&paths.config, &paths.data, &paths.state, &paths.runtime, &paths.claude]
            .map(Clone::clone)
            .into();
        let env = Env { home: paths.home.clone(), protected };
        let file = paths.config_file();
        let stamp = Stamp::of(&file);
        let (config, error) = match ready(&file, &env) {
            Some(policy) => (Config { policy, ..Config::default() }, None),
            None => config::load(&file, &paths.state.join("last-good/config.toml"), |source| {
                let config = Config::parse(source, &env)?;
                if stamp.is_some() {
                    restrictions::save(paths, source.text, &config.restrictions);
                }
                Ok(config)
            }),
        };
        Self { config, error: error.map(|error| error.to_string()), env, paths: paths.clone(), stamp }
    }

    pub fn is_stale(&self) -> bool {
        Stamp::of(&self.paths.config_file()) != self.stamp
    }

    /// The error without its folder, for the bar.
    pub fn short_error(&self) -> Option<String> {
        self.error.as_ref().map(|error| error.replacen(&format!("{}/", self.paths.config.display()), "", 1))
    }

    pub fn project_of(&self, start: &Path) -> Option<PathBuf> {
        maalem_rules::project_of(start, &self.paths.home)
    }

    fn state_of(&self, project: &Path, folder: &str, extension: &str) -> PathBuf {
        self.paths
            .state
            .join(folder)
            .join(files::sha256(project.as_os_str().as_bytes()))
            .with_extension(extension)
    }

    pub fn repo(&self, project: Option<&Path>) -> RepoRules {
        let Some(project) = project else { return RepoRules::default() };
        let (policy, error) =
            config::load(&project.join(REPO_FILE), &self.state_of(project, "last-good", "toml"), |source| {
                let accepted = std::fs::read(self.state_of(project, "trusted", "json")).unwrap_or_default();
                let trusted = serde_json::from_slice::<Accepted>(&accepted)
                    .is_ok_and(|accepted| accepted.sha256 == files::sha256(source.text));
                Policy::from_repo(source, &self.env, trusted)
            });
        RepoRules { policy, error }
    }

    /// Accepts the present content of a project's rules file, and returns its path.
    pub fn trust(&self, project: &Path) -> Result<PathBuf> {
        let path = project.join(REPO_FILE);
        let text = config::read(&path)
            .map_err(Error::new)?
            .ok_or_else(|| Error::new(format!("there is no {}", path.display())))?;
        Policy::from_repo(Source { path: &path, text: &text }, &self.env, true).map_err(Error::new)?;
        let accepted = serde_json::to_vec(&Accepted {
            format: 1,
            project: project.into(),
            sha256: files::sha256(&text),
        });
        files::write(&self.state_of(project, "trusted", "json"), accepted.map_err(Error::new)?)
            .map_err(Error::new)?;
        Ok(path)
    }

    /// Judges a call under the user's rules, the repository's and any `grants`.
    pub fn judge(&self, call: &Call, repo: &RepoRules, grants: &[&Policy]) -> Decision {
        let decision = maalem_rules::judge(&[&[&self.config.policy, &repo.policy], grants].concat(), call);
        match &repo.error {
            // The broken file may have been meant to forbid this very call.
            Some(error) if decision.verdict == Verdict::Allow => {
                Decision { verdict: Verdict::Ask, reason: error.to_string(), rule: None, ..decision }
            }
            _ => decision,
        }
    }

    /// Adds an allow rule to the user's config.
    pub fn append(&self, patterns: &[String], within: Option<&Path>) -> Result<()> {
        let path = self.paths.config_file();
        let text = config::read(&path).map_err(Error::new)?.unwrap_or_default();
        let text = maalem_rules::append_rule(&text, patterns, within).map_err(Error::new)?;
        Config::parse(Source { path: &path, text: &text }, &self.env).map_err(Error::new)?;
        files::write(&path, text)
            .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
    }
}

#[derive(Serialize, Deserialize)]
struct Paused {
    format: u32,
    pause: Pause,
}

pub fn paused(paths: &Paths) -> Pause {
    // Any file there means that the user asked for a pause.
    let file = std::fs::read(paths.state.join("paused.json"));
    file.map_or(Pause::Off, |bytes| {
        serde_json::from_slice(&bytes).map_or(Pause::Rules, |file: Paused| file.pause)
    })
}

pub fn set_pause(paths: &Paths, pause: Pause) -> Result<()> {
    let path = paths.state.join("paused.json");
    match pause {
        Pause::Off if !path.exists() => Ok(()),
        Pause::Off => std::fs::remove_file(&path),
        _ => files::write(&path, serde_json::to_vec(&Paused { format: 1, pause }).map_err(Error::new)?),
    }
    .map_err(|error| Error::new(format!("cannot change {}: {error}", path.display())))
}
