//! Large and hostile input comes back promptly, and never as an approval.

use std::time::{Duration, Instant};

use maalem_rules::{Verdict, judge};
use serde_json::json;

use crate::world::{ALL_PRESETS, World};

/// Far above the real times, even unoptimised on a busy machine, and far below anything quadratic.
const DEADLINE: Duration = Duration::from_secs(10);

#[test]
fn oversized_and_explosive_commands_are_asked_about() {
    let world = World::new();
    let rules =
        world.rules(&format!("{ALL_PRESETS}\nrule = [{{ deny = ['Bash(curl * x)', 'Read(**/a/**/b)'] }}]"));
    let nested = |open: &str, close: &str, depth| format!("{}ls{}", open.repeat(depth), close.repeat(depth));
    for command in [
        "ls a; ".repeat(200_000),
        "ls; ".repeat(30_000),
        nested("$(", ")", 30_000),
        nested("( ", " )", 30_000),
        nested("for x in 1 2 3 4 5 6 7 8 9; do ", "; done", 20),
        nested("while true; do cd src; ", "; done", 20),
        nested("env ", "", 30_000),
        nested("sudo -a ", "", 15_000),
        nested("eval ", "", 20_000),
        format!("a=xx; {}echo $a", "a=$a$a$a; ".repeat(60)),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("echo {}", "{1..250} ".repeat(14_000)),
        format!("cat {}", "*/../".repeat(500)),
        format!("cat {}", "a/".repeat(60_000)),
        format!("find . {} -exec x {{}} +", "\\( ".repeat(30_000)),
        format!("tool {}", "-abc d ".repeat(18_000)),
        format!("cat {}", "<<a ".repeat(30_000)),
    ] {
        let started = Instant::now();
        let decision = rules.judge(&command);
        assert_eq!(decision.verdict, Verdict::Ask, "{}", &command[..40]);
        assert!(
            started.elapsed() < DEADLINE && decision.reason.len() < 1000,
            "{}: {:?}",
            &command[..40],
            started.elapsed()
        );
    }
}

#[test]
fn a_denied_name_is_found_anywhere_in_a_command_too_long_to_follow() {
    let world = World::new();
    let words: String = (0..30_000).map(|n| format!("a{n} ")).collect();
    let rules = world
        .rules("rule = [{ deny = ['Bash(curl *)', 'Read(vault/**)', 'Read(*.p[e]m)', 'Read(~/notes)'] }]");
    for end in
        ["/bin/CURL x", "c'u'r\\\nl x", "x\"curl\"", "src/../vault/a", "z.pem", "~/notes/a", "../../notes"]
    {
        rules.force_ask(&[&format!("echo {words}; {end}")]);
    }
    rules.ask(&[&format!("echo {words}; curly libcurl curl/x vaults/a z.png notes")]);
}

#[test]
fn a_long_heredoc_is_still_understood() {
    World::new()
        .rules(ALL_PRESETS)
        .allow(&[&format!("cat > src/big.rs <<'EOF'\n{}EOF", "let x = $(y);\n".repeat(8000))]);
}

#[test]
fn input_of_the_wrong_shape_is_asked_about() {
    let world = World::new();
    let rules = world.rules(&format!("{ALL_PRESETS}\nrule = [{{ allow = ['Bash', 'Edit'] }}]"));
    for tool in ["Bash", "Edit", "Read", "WebFetch", "AskUserQuestion", ""] {
        for input in [
            json!(null),
            json!([]),
            json!("ls"),
            json!({ "command": 1, "file_path": [] }),
            json!({ "command": "ls\0", "file_path": "a\0" }),
        ] {
            assert_eq!(
                judge(&[&rules.policy], &world.call(tool, &input)).verdict,
                Verdict::Ask,
                "{tool} {input}"
            );
        }
    }
}
