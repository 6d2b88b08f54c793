//! Any text, as a command and as a pattern: no panic, no hang, and no approval of a denied command put after it.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use maalem_rules::{Call, Env, Policy, Source, Verdict, judge};
use serde_json::json;

/// It does not exist, so nothing is read and git is never started.
const PROJECT: &str = "/nonexistent/project";
const RULES: &str = r#"
presets = ["read-only", "edit-project", "build-test"]
rule = [{ allow = ["Bash(tool *)", "Edit(src/**)"], deny = ["Bash(git push --force *)", "Bash(curl *)", "Read(*.log)"] }]
"#;

static ENV: LazyLock<Env> = LazyLock::new(|| Env { home: "/nonexistent".into(), protected: Vec::new() });
static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let path = Path::new(PROJECT).join(".maalem.toml");
    Policy::from_repo(Source { path: &path, text: RULES }, &ENV, true).unwrap()
});

fn verdict(policy: &Policy, command: &str) -> Verdict {
    let input = json!({ "command": command });
    judge(&[policy], &Call::in_project("Bash", &input, Path::new(PROJECT))).verdict
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A recursive glob could spend the run listing this machine's folders.
    if text.contains('/') && text.contains("**") {
        return;
    }
    if verdict(&POLICY, text) == Verdict::Allow {
        assert_ne!(verdict(&POLICY, &format!("{text}\n\ncurl x")), Verdict::Allow);
    }
    let patterns = [format!("Bash({text})"), format!("Edit({text})")];
    verdict(&Policy::allowing(&patterns, None, &ENV), "tool a > b");
});
