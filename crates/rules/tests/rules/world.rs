//! A home folder with a git project in it, and one-line checks against it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use maalem_rules::{
    Call, ConfigError, Decision, Env, Policy, RuleSpec, Source, Verdict, judge, parse_call, parse_toml,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const READ_ONLY: &str = r#"presets = ["read-only"]"#;
pub const ALL_PRESETS: &str = r#"presets = ["read-only", "edit-project", "build-test"]"#;

const TRACKED: &str = "README.md Cargo.toml package.json Makefile data.csv .env.example src/main.rs src/lib.rs \
    src/util/mod.rs tests/test_app.py docs/guide.md";
const UNTRACKED: &str = ".env config/server.key node_modules/.bin/tsc node_modules/.bin/vitest node_modules/.bin/eslint \
    node_modules/.bin/jest node_modules/.bin/prettier ../other/notes.txt ../proj-old/x ../../.ssh/id_ed25519";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    presets: Vec<toml::Spanned<String>>,
    rule: Vec<RuleSpec>,
}

pub struct World {
    _folder: TempDir,
    pub env: Env,
    pub project: PathBuf,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let env = Env { protected: vec![home.join("state/maalem"), home.join("claude-config")], home };
        let world = Self { _folder: folder, project: env.home.join("code/proj"), env };
        world.write(".gitignore", ".env\nnode_modules\nconfig\nlinks\n");
        TRACKED.split(' ').chain(UNTRACKED.split(' ')).for_each(|name| world.write(name, "main\n"));
        world.link("links/out", "../../other");
        world.link("links/dangling", "../../other/new.txt");
        world.link("links/settings", "../.env");
        world.link("links/code", "../src");
        world.git("init -q -b main");
        world.git("add .");
        world.git("commit -qm first");
        world
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn link(&self, name: &str, target: &str) {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
    }

    pub fn git(&self, args: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.env.home);
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(args.split(' '));
        let output = git.current_dir(&self.project).output().unwrap();
        assert!(output.status.success(), "git {args}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn compile(&self, text: &str) -> Result<Policy, ConfigError> {
        let source = Source { path: Path::new("config.toml"), text };
        let config: Config = parse_toml(source)?;
        Policy::compile(source, &config.presets, &config.rule, &self.env)
    }

    pub fn call<'a>(&'a self, tool: &'a str, input: &'a Value) -> Call<'a> {
        Call::in_project(tool, input, &self.project)
    }

    pub fn rules(&self, config: &str) -> Rules<'_> {
        Rules { world: self, policy: self.compile(config).unwrap() }
    }
}

/// The commands of a list in `tests/cases`: one a line, with `⏎` for a line end inside it.
pub fn lines(file: &str) -> Vec<String> {
    file.lines().filter(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n")).collect()
}

/// A shell command, or any other call as `Tool(argument)`.
pub fn tool_and_input(text: &str) -> (String, Value) {
    let name = text.split('(').next().unwrap();
    let is_tool = name.starts_with("mcp__")
        || name.starts_with(char::is_uppercase) && name.chars().all(char::is_alphabetic);
    if is_tool { parse_call(text).unwrap() } else { ("Bash".into(), json!({ "command": text })) }
}

pub struct Rules<'w> {
    world: &'w World,
    pub policy: Policy,
}

impl Rules<'_> {
    pub fn judge(&self, text: &str) -> Decision {
        let (tool, input) = tool_and_input(text);
        judge(&[&self.policy], &self.world.call(&tool, &input))
    }

    #[track_caller]
    fn check(&self, calls: &[&str], verdict: Verdict, explicit: bool) -> &Self {
        let judged = calls.iter().map(|call| (call, self.judge(call)));
        let wrong =
            judged.filter(|(_, decision)| (decision.verdict, decision.explicit) != (verdict, explicit));
        let wrong: Vec<_> = wrong
            .map(|(call, decision)| format!("{call:?} => {}: {}", decision.verdict, decision.reason))
            .collect();
        assert!(
            wrong.is_empty(),
            "{} of {} are not {verdict} (explicit: {explicit}):\n{}",
            wrong.len(),
            calls.len(),
            wrong.join("\n")
        );
        self
    }

    #[track_caller]
    pub fn allow(&self, calls: &[&str]) -> &Self {
        self.check(calls, Verdict::Allow, false)
    }

    /// Left to the user, with no rule demanding it.
    #[track_caller]
    pub fn ask(&self, calls: &[&str]) -> &Self {
        self.check(calls, Verdict::Ask, false)
    }

    #[track_caller]
    pub fn force_ask(&self, calls: &[&str]) -> &Self {
        self.check(calls, Verdict::Ask, true)
    }

    #[track_caller]
    pub fn deny(&self, calls: &[&str]) -> &Self {
        self.check(calls, Verdict::Deny, true)
    }
}
