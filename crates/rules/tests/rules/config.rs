//! Loading rules, their scopes, repository files and the other dialogs.

use std::path::Path;

use maalem_rules::{Call, Policy, Source, Verdict, judge, parse_call, trusts_folder};
use serde_json::json;

use crate::world::{READ_ONLY, World, tool_and_input};

#[test]
fn a_bad_config_names_its_line_and_cause() {
    let world = World::new();
    for (text, expected) in [
        ("preset = []", "config.toml:1: unknown key `preset`; did you mean `presets`?"),
        ("[[rule]]\nalow = []", "config.toml:2: unknown key `alow`; did you mean `allow`?"),
        (
            "\u{feff}# é\r\n[[rule]]\r\nxyzzy = 1\r\n",
            "config.toml:3: unknown key `xyzzy`; expected one of: allow, ask",
        ),
        ("\npresets = ['readonly']", "config.toml:2: unknown preset `readonly`; did you mean `read-only`?"),
        ("[[rule]]\nallow = [\n'Bash(ls)',\n'Bash(ls',\n]", "config.toml:4: `Bash(ls` does not end with `)`"),
        ("[[rule]]\ndeny = ['bash(rm *)']", "config.toml:2: unknown tool `bash`; did you mean `Bash`?"),
        ("[[rule]]\ndeny = ['rm -rf *']", "config.toml:2: `rm -rf *` does not start with a tool's name"),
        ("[[rule]]\nallow = 'Bash()'", "config.toml:2: `Bash()` has nothing between its brackets"),
        (
            "[[rule]]\nallow = 'Bash(cd * && ls)'",
            "config.toml:2: a pattern with a wildcard matches one command",
        ),
        ("[[rule]]\nallow = 'WebFetch(docs.rs)'", "config.toml:2: write it like `WebFetch(domain:docs.rs)`"),
        ("[[rule]]\nallow = 'mcp__a__b(x)'", "config.toml:2: `mcp__a__b` takes no pattern"),
        (
            "[[rule]]\nallow = 3",
            "config.toml:2: invalid type: integer `3`, expected a string or a list of strings",
        ),
        ("[[rule]]\nallow = 'Bash'\nin = 'code'", "config.toml:3: `code` must start with `/` or `~/`"),
        ("[[rule]]\nallow = 'Bash'\nin = []", "config.toml:3: an empty list matches nothing"),
        ("[[rule]]\nmessage = 'x'", "config.toml:2: this rule has no `allow`"),
        ("[[rule]]\nallow = 'AskUserQuestion(*)'", "config.toml:2: a rule for a question needs an `answer`"),
        (
            "[[rule]]\nallow = 'Bash(ls)'\nexamples = ['Bash(ls -l)']",
            "config.toml:3: the rule does not match its example",
        ),
        (
            "[[rule]]\ndeny = 'Bash(rm *)'\ncounterexamples = 'Bash(sudo rm x)'",
            "config.toml:3: the rule matches its counterexample",
        ),
        ("[rule]\ndeny = 'Bash'", "config.toml:1: this table needs double brackets"),
        ("presets = 'read-only'", "config.toml:1: invalid type: string \"read-only\", expected a list"),
        (
            "[[rule]]\ndeny = 'Bash(git\u{a0}push)'",
            "config.toml:2: `Bash(git\u{a0}push)` holds a no-break space",
        ),
        ("\n\n[[rule]\n", "config.toml:3: "),
    ] {
        let error = world.compile(text).expect_err(text).to_string();
        assert!(error.starts_with(expected), "{text:?} gave {error}");
    }
}

#[test]
fn a_config_saved_on_windows_loads_with_its_examples() {
    let text = "\u{feff}[[rule]]\r\nallow = ['Bash(tool *)', 'Edit(src/**)']\r\nexamples = ['Bash(tool x)', 'Edit(src/a)']\r\n\
        counterexamples = ['Bash(tool; x)']\r\n";
    World::new().rules(text).allow(&["tool y"]);
}

#[test]
fn the_default_policy_approves_and_restricts_nothing() {
    let (world, policy) = (World::new(), Policy::default());
    let decision = judge(&[&policy], &world.call("Bash", &json!({ "command": "ls" })));
    assert_eq!((decision.verdict, decision.explicit, policy.restricts()), (Verdict::Ask, false, false));
    assert!(!world.rules(READ_ONLY).policy.restricts());
    assert!(world.rules("rule = [{ ask = 'WebSearch' }]").policy.restricts());
}

#[test]
fn a_rule_holds_only_in_its_scope() {
    let world = World::new();
    let rules = world.rules(
        "rule = [{ allow = 'Bash(here)', in = '~/code/proj' }, { allow = 'Bash(there)', in = ['~/work/**', '~/code/proj-*'] },
                 { allow = 'Bash(named)', agent = 'ci-*' }, { allow = 'Bash(batch)', unattended = true }, { deny = 'Bash(never)' }]",
    );
    rules.allow(&["here", "batch"]).ask(&["there", "named"]);
    let verdict = |command: &str, agent, unattended| {
        let input = json!({ "command": command });
        judge(&[&rules.policy], &Call { agent, unattended, ..world.call("Bash", &input) }).verdict
    };
    assert_eq!(verdict("named", Some("ci-1"), false), Verdict::Allow);
    assert_eq!(verdict("named", Some("dev"), false), Verdict::Ask);
    assert_eq!(
        ["here", "batch", "never"].map(|command| verdict(command, None, true)),
        [Verdict::Ask, Verdict::Allow, Verdict::Deny]
    );
}

#[test]
fn a_rule_for_a_repository_covers_its_worktrees_but_no_impostor() {
    let world = World::new();
    world.git("worktree add -q ../../trees/a");
    let (tree, impostor) = (world.env.home.join("trees/a"), world.env.home.join("code/other"));
    std::fs::copy(tree.join(".git"), impostor.join(".git")).unwrap();
    let rules = world.rules("rule = [{ allow = 'Edit(src/**)', in = '~/code/proj' }]");
    let input = json!({ "file_path": "src/a" });
    let verdict = |at| {
        judge(&[&rules.policy], &Call { project: Some(at), cwd: at, ..world.call("Edit", &input) }).verdict
    };
    assert_eq!((verdict(&tree), verdict(&impostor)), (Verdict::Allow, Verdict::Ask));
}

#[test]
fn a_repository_only_tightens_until_trusted_and_then_reaches_only_itself() {
    let world = World::new();
    let text = "presets = ['build-test']\nrule = [{ allow = ['Bash(tool)', 'Edit', 'Read(~/**)'], deny = 'Bash(cat *)' }, { trust = '~/**' }]";
    let (user, path) = (world.rules(READ_ONLY).policy, world.project.join(".maalem.toml"));
    let other = world.env.home.join("code/other");
    let verdict = |trusted, call: &str, project: &Path| {
        let repo = Policy::from_repo(Source { path: &path, text }, &world.env, trusted).unwrap();
        assert_eq!(trusts_folder(&[&repo], &world.project), None);
        let (tool, input) = tool_and_input(call);
        judge(&[&user, &repo], &Call { project: Some(project), cwd: project, ..world.call(&tool, &input) })
            .verdict
    };
    for call in ["tool", "cargo test", "Edit(src/a)"] {
        assert_eq!(verdict(false, call, &world.project), Verdict::Ask, "{call}");
        assert_eq!(verdict(true, call, &world.project), Verdict::Allow, "{call}");
        assert_eq!(verdict(true, call, &other), Verdict::Ask, "{call}");
    }
    assert_eq!(verdict(false, "cat README.md", &world.project), Verdict::Deny);
    assert_eq!(verdict(true, "Edit(../other/x)", &world.project), Verdict::Ask);
    assert_eq!(verdict(true, "Read(~/.ssh/id_ed25519)", &world.project), Verdict::Ask);
}

#[test]
fn no_wildcard_covers_a_dialog() {
    let world = World::new();
    let rules = world.rules("rule = [{ allow = ['*', 'Ask*', 'Exit*', 'Bash', 'Edit(//**)'] }]");
    rules.ask(&["AskUserQuestion(Which? | A | B)", "ExitPlanMode"]);
    assert_eq!(trusts_folder(&[&rules.policy], &world.project), None);
    world.rules("rule = [{ allow = 'ExitPlanMode' }]").allow(&["ExitPlanMode"]);
}

#[test]
fn a_question_is_answered_only_with_an_offered_option() {
    let world = World::new();
    let rules = world.rules(
        "rule = [{ allow = 'AskUserQuestion(Which database*)', answer = 'Postgres*' },
                 { allow = 'AskUserQuestion(Which checks?)', answer = ['Lint', 'Test'] }]",
    );
    let decision = rules.judge("AskUserQuestion(Which database? | SQLite | Postgres (Recommended))");
    assert_eq!(
        (decision.verdict, decision.answers["Which database?"].as_str()),
        (Verdict::Allow, "Postgres (Recommended)")
    );
    rules.ask(&[
        "AskUserQuestion(Which database? | A | B)",
        "AskUserQuestion(Which database? | Postgres 15 | Postgres 16)",
    ]);
    rules.ask(&["AskUserQuestion(Which checks? | Lint | Test)", r#"AskUserQuestion({"questions": []})"#]);

    let checks = json!({ "question": "Which checks?", "multiSelect": true, "options": [{ "label": "Test" }, { "label": "Lint" }] });
    let ask = |questions| {
        judge(&[&rules.policy], &world.call("AskUserQuestion", &json!({ "questions": questions })))
    };
    assert_eq!(ask(json!([checks])).answers["Which checks?"], "Lint, Test");
    let partly = ask(json!([checks, { "question": "Ship it?", "options": [{ "label": "Yes" }] }]));
    assert_eq!((partly.verdict, partly.answers.len()), (Verdict::Ask, 0));
}

#[test]
fn only_named_folders_are_trusted() {
    let world = World::new();
    let trusts =
        |config, folder: &str| trusts_folder(&[&world.rules(config).policy], &world.project.join(folder));
    let named = "rule = [{ trust = '~/code/proj' }]";
    assert_eq!(trusts(named, "src").as_deref(), Some("trust ~/code/proj (config.toml:1)"));
    assert_eq!((trusts(named, "links/out"), trusts(named, "../proj-old")), (None, None));
    assert_eq!(trusts("rule = [{ trust = '~/**' }]", "../.."), None);
}

#[test]
fn a_typed_call_becomes_the_tools_input() {
    assert_eq!(parse_call("Bash(echo $(ls))").unwrap(), ("Bash".into(), json!({ "command": "echo $(ls)" })));
    assert_eq!(parse_call("WebFetch(docs.rs/x)").unwrap().1, json!({ "url": "https://docs.rs/x" }));
    assert_eq!(parse_call(r#"mcp__a__b({"n": 1})"#).unwrap().1, json!({ "n": 1 }));
    assert!(["ls -l", "Bash", "Bash(ls", "mcp__a__b(x)"].iter().all(|text| parse_call(text).is_err()));
}
