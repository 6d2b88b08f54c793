//! Prompts that Claude's own settings and other people's hooks raise.

use maalem_rules::ClaudeSetup;

use crate::world::{World, tool_and_input};

fn cause(
    world: &World,
    call: &str,
    argv: &[&str],
    find: impl Fn(ClaudeSetup) -> Option<String>,
) -> Option<String> {
    let (tool, input) = tool_and_input(call);
    let argv: Vec<String> = argv.iter().map(|word| word.to_string()).collect();
    ClaudeSetup::read(&world.call(&tool, &input), &world.env.home.join("claude-config"), &argv)
        .map_or_else(Some, find)
}

#[test]
fn an_ask_rule_in_any_of_claudes_settings_is_found() {
    let settings = r#"{"permissions": {"allow": ["Bash"], "ask": ["Bash(git push:*)", "Edit(/docs/**)"], "deny": ["Read(./data.csv)"]}}"#;
    for (file, argv) in [
        ("../../claude-config/settings.json", &[][..]),
        (".claude/settings.json", &[]),
        (".claude/settings.local.json", &[]),
        ("extra.json", &["claude", "--settings", "extra.json"]),
        ("unused.json", &["claude", &format!("--settings={settings}")]),
    ] {
        let world = World::new();
        world.write(file, settings);
        let asks = |call| cause(&world, call, argv, |setup| setup.ask_rule());
        assert!(
            asks("ls && timeout 5 git push x").is_some_and(|rule| rule.starts_with("Bash(git push:*) in ")),
            "{file}"
        );
        assert!(
            ["Write(docs/a.md)", "cat data.csv", "ls data.csv"].iter().all(|call| asks(call).is_some()),
            "{file}"
        );
        assert_eq!((asks("git status"), asks("Edit(src/a)")), (None, None), "{file}");
    }
}

#[test]
fn settings_that_cannot_be_read_count_as_asking() {
    let world = World::new();
    let asks = |argv| cause(&world, "ls", argv, |setup| setup.ask_rule());
    assert_eq!(asks(&[]), None);
    assert!(asks(&["--settings", "gone.json"]).unwrap().contains("gone.json"));
    assert!(asks(&["--disallowedTools", "Edit", "Bash(rm *),Bash(ls *)"]).unwrap().starts_with("Bash(ls *)"));
    world.write(".claude/settings.json", "{ \"permissions\": ");
    assert!(asks(&[]).unwrap().contains(".claude/settings.json cannot be parsed"));
}

#[test]
fn another_hook_is_found_wherever_it_can_be_declared() {
    let matching =
        |matcher| format!(r#"{{"hooks": {{"PreToolUse": [{{"matcher": "{matcher}", "hooks": []}}]}}}}"#);
    let skill = "\u{feff}---\r\nname: a\r\nhooks:\r\n  PreToolUse: []\r\n---\r\nText";
    let settings = ".claude/settings.json";
    for (file, text, argv, found) in [
        (settings, &*matching(""), &[][..], Some(settings)),
        (settings, &matching("Edit|Write"), &[], Some(settings)),
        (settings, &matching("Wr.*"), &[], Some(settings)),
        (settings, &matching("Bash"), &[], None),
        (settings, r#"{"hooks": {"Stop": [{"hooks": []}]}}"#, &[], None),
        (settings, r#"{"enabledPlugins": {"guard@shop": true}}"#, &[], Some("guard@shop")),
        (settings, r#"{"enabledPlugins": {"guard@shop": false, "maalem@maalem": true}}"#, &[], None),
        (settings, "", &["--plugin-dir=/own/hooks", "--plugin-dir", "theirs"], Some("theirs")),
        (settings, "", &["--plugin-dir=/own/hooks"], None),
        (settings, "", &["--agents", r#"{"a": {"hooks": {"PreToolUse": []}}}"#], Some("--agents")),
        ("../../claude-config/agents/a.md", skill, &[], Some("a.md")),
        ("docs/.claude/skills/a/SKILL.md", skill, &[], Some("SKILL.md")),
        ("../extra/.claude/commands/a.md", skill, &["--add-dir", "../extra"], Some("a.md")),
        (".claude/skills/a/SKILL.md", "---\nname: a\n---\nAll about PreToolUse", &[], None),
    ] {
        let world = World::new();
        world.write(file, text);
        let hook = cause(&world, "Write(docs/a.md)", argv, |setup| setup.other_hook(&[], "/own".as_ref()));
        assert_eq!(hook.is_some(), found.is_some(), "{text} {argv:?}: {hook:?}");
        assert!(hook.unwrap_or_default().ends_with(found.unwrap_or_default()), "{text} {argv:?}");
    }
    let inherited = |setup: ClaudeSetup| setup.other_hook(&["/own/a".into(), "/b".into()], "/own".as_ref());
    assert_eq!(cause(&World::new(), "Write(a)", &[], inherited).unwrap(), "the plugin /b");
}
