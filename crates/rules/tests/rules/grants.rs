//! Rules that maalem writes or proposes.

use maalem_rules::{PastCall, Policy, Verdict, append_rule, judge, narrowest, suggest};

use crate::world::{READ_ONLY, World, tool_and_input};

#[test]
fn the_narrowest_rule_allows_the_call_and_not_its_neighbours() {
    let world = World::new();
    for (call, neighbours) in [
        ("npm run deploy", &["npm run deploy -- --prod", "npm run", "npm run deploy; x"][..]),
        ("rm *.log", &["rm a.log", "rm -rf . x.log"]),
        ("rm '*'", &["rm *", "rm x"]),
        ("rm 'a b'", &["rm a b"]),
        ("tool \\* a:*", &["tool x a", "tool * a:*"]),
        ("cd docs && rm -r x > log", &["rm -r x", "cd src && rm -r x > log"]),
        ("FOO=1 tool \"$(other)\"", &["FOO=2 tool \"$(other)\"", "other"]),
        ("python3 - <<'EOF'\nprint(\"a\\n\")\nEOF", &["python3 -", "python3 - <<'EOF'\nprint(2)\nEOF"]),
        ("Edit(app/[id]/a*.ts)", &["Edit(app/i/ab.ts)", "Edit(x/app/[id]/a*.ts)"]),
        ("Write(notes.txt)", &["Write(docs/notes.txt)"]),
        ("Read(../other/notes.txt)", &["Read(../other/x)", "Edit(../other/notes.txt)"]),
        ("WebFetch(https://docs.rs/x)", &["WebFetch(https://a.docs.rs)"]),
        ("mcp__a__b", &["mcp__a__c"]),
    ] {
        let (tool, input) = tool_and_input(call);
        let patterns = narrowest(&world.call(&tool, &input), &world.env).expect(call);
        let config = append_rule("# mine\r\n", &patterns, Some(&world.project)).unwrap();
        world.rules(&config).allow(&[call]).ask(neighbours);
        let grant = |within| {
            judge(&[&Policy::allowing(&patterns, Some(within), &world.env)], &world.call(&tool, &input))
                .verdict
        };
        assert_eq!(
            (grant(&world.project), grant("/elsewhere".as_ref())),
            (Verdict::Allow, Verdict::Ask),
            "{call}"
        );
    }
}

#[test]
fn no_rule_is_written_for_what_no_rule_may_allow() {
    let world = World::new();
    for (call, why) in [
        ("maalem approve 1", "answers for you"),
        ("Write(.mcp.json)", "protected"),
        ("f() { x; }", "parsed"),
        ("ExitPlanMode", "plan"),
    ] {
        let (tool, input) = tool_and_input(call);
        let error = narrowest(&world.call(&tool, &input), &world.env).unwrap_err();
        assert!(error.contains(why), "{call}: {error}");
    }
}

#[test]
fn a_new_rule_leaves_the_rest_of_the_file_alone() {
    let before = "\u{feff}# Mine\r\npresets = [ 'read-only' ]  # for now\r\n\r\n[[rule]]\r\ndeny = 'Bash(x)'\r\n# the end";
    let after = append_rule(before, &["Bash(tool)"], None).unwrap();
    assert_eq!(after, format!("{before}\r\n\r\n[[rule]]\r\nallow = [\"Bash(tool)\"]\r\n"));
    let inline = append_rule("\u{feff}rule = [{ deny = 'Bash(x)' }] # mine", &["Bash(tool)"], None).unwrap();
    World::new().rules(&inline).allow(&["tool"]).deny(&["x"]);
    assert!(append_rule("[[rule", &["Bash(tool)"], None).is_err());
}

fn suggestions(
    world: &World,
    config: &str,
    history: &[(&str, usize, bool)],
    max: usize,
) -> Vec<(String, usize)> {
    let mut past = Vec::new();
    for &(call, times, refused) in history {
        let (tool, input) = tool_and_input(call);
        let (project, cwd) = (Some(world.project.clone()), world.project.clone());
        past.push(PastCall { tool, input, project, cwd, refused, times });
    }
    let policies = [&world.rules(config).policy];
    suggest(past.iter().map(|past| (past, judge(&policies, &past.call()))), &policies, max)
        .into_iter()
        .map(|found| (found.pattern, found.saves))
        .collect()
}

#[test]
fn suggestions_are_the_safe_rules_that_save_most() {
    let world = World::new();
    let history = [
        ("ls -la", 9, false),
        ("git add . && git commit -m 'a b'", 5, false),
        ("git commit -m c", 1, false),
        ("python3 scripts/gen.py", 4, false),
        ("WebFetch(https://docs.rs/x)", 3, false),
        ("python3 -c 'print(1)'", 20, false),
        ("rm -rf build", 20, false),
        ("git push", 20, false),
        ("bash", 20, false),
        ("mcp__db__drop_table", 20, false),
    ];
    let expected = [
        ("read-only", 9),
        ("Bash(git commit *)", 6),
        ("Bash(git add *)", 5),
        ("Bash(python3 scripts/gen.py)", 4),
        ("WebFetch(domain:docs.rs)", 3),
    ];
    let expected = expected.map(|(pattern, saves)| (pattern.to_owned(), saves));
    assert_eq!(suggestions(&world, "", &history, 9), expected);
    assert_eq!(suggestions(&world, READ_ONLY, &history, 2), expected[1..3]);
}

#[test]
fn nothing_is_suggested_that_covers_a_refused_call() {
    let history = [
        ("git commit -m a", 9, false),
        ("git commit --amend && git push", 1, true),
        ("Edit(src/a)", 9, false),
        ("Edit(src/b)", 1, true),
    ];
    assert_eq!(suggestions(&World::new(), "", &history, 9), []);
}
