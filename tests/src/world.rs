//! A throwaway home with a project folder, and the whole environment that points programs at them.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use portable_pty::CommandBuilder;
use serde_json::{Value, json};

use crate::{Lines, Model, Term, process, until};

const DUMMY_KEY: &str = "not-a-real-key-00000000000000000000";

/// The path of an outside tool, which `scripts/tools` installs if it is missing.
pub fn tool(arguments: &[&str]) -> PathBuf {
    static ONE_INSTALL_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _guard = ONE_INSTALL_AT_A_TIME.lock();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/tools");
    let output = Command::new(script).args(arguments).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "scripts/tools {arguments:?} failed");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub struct World {
    pub home: PathBuf,
    pub project: PathBuf,
    /// Every variable that a program in this world gets.
    pub env: BTreeMap<String, String>,
    pub model: Model,
    root: tempfile::TempDir,
}

impl World {
    /// A world with no program in it. The project folder is trusted.
    pub fn empty() -> Self {
        process::adopt_orphans();
        // Socket paths are limited to about 100 bytes, and `TMPDIR` may be long.
        let root = tempfile::Builder::new().prefix("e2e").tempdir_in("/tmp").unwrap();
        let [home, project, bin, run, tmp] = ["home", "proj", "bin", "run", "tmp"].map(|name| {
            let path = root.path().join(name);
            fs::DirBuilder::new().mode(0o700).create(&path).unwrap();
            path.to_str().unwrap().to_owned()
        });
        let model = Model::start();
        let env = [
            ("HOME", home.as_str()),
            ("PATH", &format!("{bin}:/usr/bin:/bin")),
            ("TMPDIR", &tmp),
            ("XDG_RUNTIME_DIR", &run),
            ("SHELL", "/bin/bash"),
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("ANTHROPIC_BASE_URL", &model.url),
            ("ANTHROPIC_API_KEY", DUMMY_KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let world = Self { home: home.into(), project: project.into(), env, model, root };
        world.trust(&[&world.project]);
        world.settings(json!({}));
        world.write(".bashrc", "PS1='shell$ '\n");
        world.write(
            ".config/zellij/config.kdl",
            "show_startup_tips false\nshow_release_notes false\nsession_serialization false\n",
        );
        world
    }

    /// A world with this `maalem`, Zellij, and the Claude Code that `CLAUDE_VERSION` names or else the pinned one.
    pub fn new(maalem: impl AsRef<Path>) -> Self {
        let world = Self::empty();
        world.install("maalem", maalem.as_ref());
        world.install("zellij", &tool(&["zellij"]));
        world.install_claude(&std::env::var("CLAUDE_VERSION").unwrap_or_default());
        world
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn zellij_log(&self) -> PathBuf {
        self.root().join(format!("tmp/zellij-{}/zellij-log/zellij.log", rustix::process::getuid().as_raw()))
    }

    /// Puts a program on this world's `PATH`.
    pub fn install(&self, name: &str, program: &Path) {
        let link = self.root().join("bin").join(name);
        let _ = fs::remove_file(&link);
        symlink(program, link).unwrap();
    }

    pub fn install_claude(&self, version: &str) {
        self.install("claude", &tool(&["claude", version]));
    }

    /// Whether this world's Claude Code is older than 2.1.`patch`.
    pub fn claude_is_before(&self, patch: u32) -> bool {
        let link = self.root().join("bin/claude").read_link().unwrap();
        let package = link.parent().unwrap().join("../@anthropic-ai/claude-code/package.json");
        let package: Value = serde_json::from_slice(&fs::read(package).unwrap()).unwrap();
        let version =
            package["version"].as_str().unwrap().split('.').map(|part| part.parse::<u32>().unwrap());
        version.lt([2, 1, patch])
    }

    /// Puts this machine's Node.js on the world's `PATH`.
    pub fn install_node(&self) {
        let path = std::env::var_os("PATH").unwrap();
        for name in ["node", "npm"] {
            let found = std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.is_file());
            self.install(name, &found.unwrap_or_else(|| panic!("{name} is not on PATH")));
        }
    }

    /// Writes a file; a relative path is taken from the home folder.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes Claude's user settings. Manual mode is the default, since auto mode shows few dialogs.
    pub fn settings(&self, mut settings: Value) {
        if settings["permissions"]["defaultMode"].is_null() {
            settings["permissions"]["defaultMode"] = "default".into();
        }
        self.write(".claude/settings.json", &settings.to_string());
    }

    /// Writes maalem's config.
    pub fn config(&self, text: &str) {
        self.write(".config/maalem/config.toml", text);
    }

    /// Completes Claude's first run, with exactly these folders trusted.
    pub fn trust(&self, folders: &[&Path]) {
        let projects: BTreeMap<_, _> =
            folders.iter().map(|folder| (folder, json!({"hasTrustDialogAccepted": true}))).collect();
        let state = json!({
            "hasCompletedOnboarding": true,
            "hasSeenAutoDefaultNudge": true,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [&DUMMY_KEY[DUMMY_KEY.len() - 20..]], "rejected": []},
            "projects": projects,
        });
        self.write(".claude.json", &state.to_string());
    }

    /// A command that runs in the project folder with only this world's environment.
    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]).current_dir(&self.project).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    pub fn term(&self, argv: &[&str]) -> Term {
        self.sized_term(argv, 100, 35)
    }

    pub fn sized_term(&self, argv: &[&str], cols: u16, rows: u16) -> Term {
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.cwd(&self.project);
        command.env_clear();
        self.env.iter().for_each(|(name, value)| command.env(name, value));
        Term::spawn(command, cols, rows)
    }

    /// Starts `maalem` with a pipe on each of its streams.
    pub fn piped(&self, arguments: &[&str]) -> Child {
        let mut command = self.command(&["maalem"]);
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Runs `maalem` to its end, whatever that is.
    pub fn output(&self, arguments: &[&str], stdin: &str) -> Output {
        let mut child = self.piped(arguments);
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.to_owned());
        std::thread::spawn(move || pipe.write_all(stdin.as_bytes()));
        let (sender, finished) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()).ok());
        finished.recv_timeout(crate::DEADLINE * 3).unwrap_or_else(|_| panic!("maalem {arguments:?} hung"))
    }

    /// Runs `maalem`, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn maalem(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments, "");
        assert!(
            output.status.success(),
            "maalem {arguments:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `maalem`, which must exit with `code`, and returns its message.
    #[track_caller]
    pub fn fails(&self, code: i32, arguments: &[&str]) -> String {
        let output = self.output(arguments, "");
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(code), "maalem {arguments:?}: {message}");
        message
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.maalem(&[&["--json"], arguments].concat())).unwrap()
    }

    /// Starts `maalem --json` without waiting for it.
    pub fn lines(&self, arguments: &[&str]) -> Lines {
        Lines::spawn(self.command(&["maalem", "--json"]).args(arguments))
    }

    /// Waits for an agent that passes `check`.
    #[track_caller]
    pub fn agent(&self, what: &str, mut check: impl FnMut(&Value) -> bool) -> Value {
        self.lines(&["events"]).wait(what, |event| event["type"] == "agent" && check(event))
    }

    /// Waits for an inbox item that passes `check`.
    #[track_caller]
    pub fn request(&self, what: &str, mut check: impl FnMut(&Value) -> bool) -> Value {
        self.lines(&["events"]).wait(what, |event| event["type"] == "request" && check(event))
    }

    /// Waits for a file in the project folder.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        until(name, || self.project.join(name).exists().then_some(()));
    }

    /// The live processes of this world whose command line holds `text`.
    pub fn processes(&self, text: &str) -> Vec<u32> {
        process::started_under(self.root())
            .into_iter()
            .filter(|pid| process::command_line(*pid).contains(text))
            .collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for log in [self.zellij_log(), self.home.join(".local/state/maalem/sidecar.log")] {
                let text = fs::read_to_string(&log).unwrap_or_default();
                // Zellij logs a harmless error for every piped message, and a source path on every line.
                let lines: Vec<_> = text.lines().filter(|line| !line.contains("CliPipe")).collect();
                eprintln!("--- {} ---", log.display());
                for line in &lines[lines.len().saturating_sub(25)..] {
                    eprintln!("{}", line.rsplit("/src/").next().unwrap_or(line));
                }
            }
        }
        // maalem's processes restart one another, so sweep until two rounds in a row find nothing.
        let mut clean_rounds = 0;
        while clean_rounds < 2 {
            let left = self.processes("");
            clean_rounds = if left.is_empty() { clean_rounds + 1 } else { 0 };
            left.into_iter().for_each(process::kill);
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}
