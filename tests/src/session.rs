//! A Zellij session opened by `maalem`, with a real client attached.

use std::ops::Deref;

use crate::{Term, World, process};

pub struct Session<'a> {
    world: &'a World,
    pub term: Term,
}

const NAME: &str = "test";

impl<'a> Session<'a> {
    /// Opens the session, or attaches one more client, and grants the plugin its permissions when asked.
    pub fn open(world: &'a World) -> Self {
        Self::with(world, &[], 120, 40)
    }

    /// The same, with more arguments for `maalem` and a size of terminal.
    pub fn with(world: &'a World, arguments: &[&str], cols: u16, rows: u16) -> Self {
        let term = world.sized_term(&[&["maalem", "--session", NAME], arguments].concat(), cols, rows);
        let has_bar = |screen: &str| {
            screen.lines().next().is_some_and(|bar| bar.contains(NAME) && !bar.contains(['$', '\'']))
        };
        // Zellij can drop a client that comes just as another leaves, and tells it to attach again.
        let is_dropped = |screen: &str| screen.contains("lost connection to the zellij server");
        let first = term.wait_until("the bar", |screen| {
            has_bar(screen) || screen.contains("(y/n)") || is_dropped(screen)
        });
        if is_dropped(&first) {
            return Self::with(world, arguments, cols, rows);
        } else if !has_bar(&first) {
            term.answer("(y/n)", "y");
            term.wait_until("the bar", has_bar);
        }
        crate::until("the bridge", || (world.processes(process::PIPE).len() >= 2).then_some(()));
        Self { world, term }
    }

    /// Runs `zellij action` on this session and returns what it printed.
    #[track_caller]
    pub fn action(world: &World, arguments: &[&str]) -> String {
        // A busy Zellij can miss the question of whether it is alive, and forget a client that came as another left.
        let output = crate::until("the session", || {
            let mut action = world.command(&["timeout", "20", "zellij", "--session", NAME, "action"]);
            let output = action.args(arguments).output().unwrap();
            let missed = String::from_utf8_lossy(&output.stderr).contains("no active session");
            (!missed && output.status.code() != Some(124)).then_some(output)
        });
        assert!(
            output.status.success(),
            "zellij action {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Types a command at the focused pane's shell.
    pub fn run(&self, command: &str) {
        self.wait("shell$");
        self.send(&format!("{command}\r"));
    }

    /// Starts Claude in the focused pane and waits for its prompt.
    pub fn claude(&self, arguments: &str) {
        // These versions ignore the variable, so their users get the hooks from `maalem setup`.
        let hooks =
            if self.world.claude_is_before(280) { "--plugin-dir \"$CLAUDE_CODE_PLUGIN_DIRS\" " } else { "" };
        self.run(&format!("claude {hooks}{arguments}"));
        self.wait("❯\u{a0}");
    }

    pub fn new_tab(&self, name: &str) {
        Self::action(self.world, &["new-tab", "--name", name]);
        self.wait_until("a new tab", |screen| {
            screen.contains(name) && screen.contains("shell$") && !screen.contains('❯')
        });
    }

    pub fn bar(&self) -> String {
        self.text().lines().next().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn wait_for_bar(&self, what: &str, check: impl Fn(&str) -> bool) {
        self.wait_until(what, |screen| check(screen.lines().next().unwrap_or_default()));
    }

    /// Opens the dashboard by its usual key.
    pub fn dashboard(&self) {
        self.send("\x1ba");
        self.wait("? help");
    }

    /// Clicks on the first place where the screen shows `text`.
    #[track_caller]
    pub fn click(&self, text: &str) {
        let screen = self.wait(text);
        let found = screen.lines().zip(1..).find_map(|(line, row)| Some((line.split_once(text)?.0, row)));
        let (column, row) = found.map(|(before, row)| (before.chars().count() + 1, row)).unwrap();
        self.send(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"));
    }

    pub fn detach(mut self) {
        self.send("\x0fd");
        assert_eq!(self.term.exit_code(), 0);
    }
}

impl Deref for Session<'_> {
    type Target = Term;

    fn deref(&self) -> &Term {
        &self.term
    }
}
