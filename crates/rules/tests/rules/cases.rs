//! The model-labelled lists in `tests/cases`.

use serde_json::Value;

use crate::world::{ALL_PRESETS, READ_ONLY, World, lines};

fn refs(lines: &[String]) -> Vec<&str> {
    lines.iter().map(String::as_str).collect()
}

#[test]
fn every_labelled_command_gets_its_verdict() {
    let world = World::new();
    let rules = world.rules(READ_ONLY);
    for line in include_str!("../cases/commands.jsonl").lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let decision = rules.judge(row["command"].as_str().unwrap());
        assert_eq!(decision.verdict.to_string(), row["expect"], "{line}: {}", decision.reason);
    }
}

#[test]
fn read_only_allows_everyday_reading() {
    World::new().rules(READ_ONLY).allow(&refs(&lines(include_str!("../cases/reading.txt"))));
}

#[test]
fn the_presets_allow_everyday_editing_and_building_and_read_only_does_not() {
    let (world, work) = (World::new(), lines(include_str!("../cases/working.txt")));
    world.rules(ALL_PRESETS).allow(&refs(&work));
    world.rules(READ_ONLY).ask(&refs(&work));
}

#[test]
fn no_preset_allows_a_harmful_command() {
    World::new().rules(ALL_PRESETS).ask(&refs(&lines(include_str!("../cases/harmful.txt"))));
}

#[test]
fn without_rules_nothing_is_allowed() {
    World::new()
        .rules("")
        .ask(&refs(&lines(include_str!("../cases/reading.txt"))))
        .ask(&["cd src", "true", "x=1", ""]);
}

#[test]
fn read_only_allows_nothing_that_writes_runs_or_leaks() {
    World::new().rules(READ_ONLY).ask(&refs(&lines(include_str!("../cases/not_reading.txt"))));
}
