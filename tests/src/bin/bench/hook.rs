//! The hook, and the audit that it writes, on small inputs and large.

use maalem_e2e::World;
use serde_json::{Value, json};

use crate::{Bench, alternate, median, ratio_row, run};

pub fn tool_event(world: &World, event: &str, command: &str, output: &str) -> String {
    json!({"hook_event_name": event, "session_id": "s", "cwd": world.project, "tool_name": "Bash", "tool_use_id": "t",
        "tool_input": {"command": command}, "tool_response": {"stdout": output}})
    .to_string()
}

pub fn calls(bench: &Bench) {
    let world = bench.world();
    world.maalem(&["daemon", "start"]);
    (0..200).for_each(|index| world.write(world.project.join(format!("src/file{index}.rs")), "text\n"));
    let commit =
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first";
    run(&world, &["sh", "-c", commit], None);
    let usual = "presets = ['read-only', 'build-test']\n[[rule]]\ndeny = ['Bash(git push --force *)', 'Read(.env)']\n";
    let verdict = |index| if index % 10 == 0 { "deny" } else { "allow" };
    let many: String = (0..1000)
        .map(|index| format!("[[rule]]\n{} = ['Bash(tool{index} run *)']\n", verdict(index)))
        .collect();
    let big = "echo a line of text\n".repeat(52_000);
    let heredoc = tool_event(&world, "PreToolUse", &format!("cat > notes <<'EOF'\n{big}EOF"), "");
    let cases = [
        ("no rules", "", tool_event(&world, "PreToolUse", "cargo test", "")),
        ("presets and deny rules", usual, tool_event(&world, "PreToolUse", "cargo test 2>&1 | tail", "")),
        (
            "`git diff` of 200 files under a file deny rule",
            usual,
            tool_event(&world, "PreToolUse", "git diff", ""),
        ),
        ("`git diff HEAD` there", usual, tool_event(&world, "PreToolUse", "git diff HEAD", "")),
        ("1,000 rules", &many, tool_event(&world, "PreToolUse", "cargo test", "")),
        ("a 1 MB tool result", usual, tool_event(&world, "PostToolUseFailure", "cat log", &big)),
        ("a 1 MB command and no rules", "", heredoc.clone()),
        ("a 1 MB command under deny rules", usual, heredoc),
    ];
    for (name, config, event) in cases {
        world.config(config);
        world.write("event.json", &event);
        let [ours, cat] = alternate(100, |which| {
            run(&world, [&["maalem", "hook"][..], &["cat"]][which], Some("event.json"))
        });
        ratio_row(&format!("One hook call, {name}"), ours, ("`cat`", cat), Some(3.0));
    }
    let [git, cat] = alternate(100, |which| {
        run(&world, [&["git", "diff", "HEAD", "--name-only"][..], &["cat"]][which], None)
    });
    ratio_row("Git alone, naming the files of that diff", git, ("`cat`", cat), None);
}

pub fn audit(bench: &Bench) {
    let world = bench.world();
    world.config("[audit]\nkeep_days = 0\n[[rule]]\ndeny = ['Bash(rm *)']\n");
    world.output(&["hook"], &tool_event(&world, "PreToolUse", "rm -r build", ""));
    let sample: Value = world.json(&["audit"])[0].clone();
    let day = format!("{sample}\n").repeat(1000);
    let [month, year] = [1, 12].map(|months| {
        let days = (1..=months).flat_map(|month| {
            (1..=28).map(move |day| format!(".local/state/maalem/audit/2025-{month:02}-{day:02}.jsonl"))
        });
        days.for_each(|file| world.write(file, &day));
        let [latest, searched] =
            [&["maalem", "audit", "-n", "50"][..], &["maalem", "audit", "--grep", "absent"]]
                .map(|argv| median((0..5).map(|_| run(&world, argv, None))));
        (latest, searched)
    });
    ratio_row("`audit` on a year of 1,000 rows a day", year.0, ("on a month", month.0), Some(12.0));
    ratio_row("`audit --grep` through that year", year.1, ("through a month", month.1), Some(12.0));
}
