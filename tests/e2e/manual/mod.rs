//! Holds the README and `docs` against the product. The examples are found by reading the pages, so a new one is
//! tested as soon as it is written.

mod mentions;
mod pages;
mod shell;

use std::io::Write;
use std::process::Stdio;

use maalem_e2e::model::bash;
use maalem_e2e::{Lines, World, until};
use pages::{Manual, Quote, checkout};
use serde_json::Value;

use crate::{Script, spawn, world};

/// The first line of the one TOML example that is not maalem's config.
const STARSHIP: &str = "# starship.toml";

#[test]
fn every_example_is_of_a_kind_that_is_tested() {
    let library = std::fs::read_to_string(checkout().join("sidecar/src/lib.rs")).unwrap();
    for (language, block) in Manual::read().blocks {
        let is_tested = match &*language {
            "sh" | "console" | "toml" | "kdl" | "tmux" | "json" | "socket" => true,
            // As doctests.
            "rust" => library.contains(&format!("include_str!(\"../../{}\")", block.page)),
            // By the tests of the npm package.
            "ts" => block.page == "docs/node.md",
            // A drawing.
            "text" => block.text.contains('┌'),
            _ => false,
        };
        assert!(is_tested, "{block}: nothing tests this `{language}` block");
    }
}

#[test]
fn its_configs_load() {
    let (manual, world) = (Manual::read(), world());
    for block in manual.examples(&["toml"]).into_iter().filter(|block| !block.text.starts_with(STARSHIP)) {
        world.config(&block.text);
        // This starts no sidecar, so no `[[remote]]` is dialled.
        let output = world.output(&["rules", "check", "Bash(ls)"], "");
        assert!(output.status.success(), "{block}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Has an agent called `api` wait for an answer.
fn block_an_agent(world: &World) {
    spawn(world, "api");
    world.fails(3, &["send", "api", &world.play([vec![bash("touch asked")]])]);
    world.agent("the waiting agent", |agent| agent["needs_user"] == true);
}

/// The command that a snippet for another program's bar has it run.
fn command_in(language: &str, text: &str) -> Option<String> {
    match language {
        "toml" => Some(text.parse::<toml::Table>().ok()?["custom"]["maalem"]["command"].as_str()?.into()),
        "kdl" => {
            let settings: kdl::KdlDocument = text.parse().ok()?;
            Some(settings.get_arg("command_maalem_command")?.as_string()?.into())
        }
        _ => Some(text.split_once("#(")?.1.split_once(')')?.0.into()),
    }
}

#[test]
fn its_snippets_for_other_bars_show_a_waiting_agent() {
    let (manual, world) = (Manual::read(), world());
    block_an_agent(&world);
    for language in ["toml", "kdl", "tmux"] {
        let is_snippet = |block: &&Quote| language != "toml" || block.text.starts_with(STARSHIP);
        for block in manual.examples(&[language]).into_iter().filter(is_snippet) {
            let command = command_in(language, &block.text).unwrap_or_else(|| panic!("{block}: no command"));
            // `status` gives up on a sidecar that a busy machine holds up.
            until(&format!("{block} to show the agent"), || {
                let output = world.command(&["sh", "-c", &command]).output().unwrap();
                output.stdout.starts_with("⚠".as_bytes()).then_some(())
            });
        }
    }
}

/// An example has the keys of the real value, or some of them and `…`.
#[track_caller]
fn assert_is_like(place: &Quote, example: &Value, real: &Value) {
    match (example, real) {
        (Value::Object(example), Value::Object(real)) => {
            for (key, value) in example.iter().filter(|(key, _)| *key != "…") {
                assert_is_like(place, value, real.get(key).unwrap_or_else(|| panic!("{place}: no `{key}`")));
            }
            assert!(example.contains_key("…") || example.len() == real.len(), "{place}: it is {real:?}");
        }
        (Value::Array(example), Value::Array(real)) => assert_is_like(place, &example[0], &real[0]),
        _ => assert_eq!(std::mem::discriminant(example), std::mem::discriminant(real), "{place}: {real}"),
    }
}

#[test]
fn its_messages_are_like_the_real_ones() {
    let (manual, world) = (Manual::read(), world());
    world.config("[alerts]\ncommand = 'cat > ~/alert'\n");
    block_an_agent(&world);
    let alert: Value =
        until("the alert", || serde_json::from_slice(&std::fs::read(world.home.join("alert")).ok()?).ok());
    for block in manual.examples(&["json"]) {
        assert_is_like(block, &serde_json::from_str(&block.text).unwrap(), &alert);
    }

    for block in manual.examples(&["socket"]) {
        let mut link = Lines::spawn(world.command(&["maalem", "stdio"]).stdin(Stdio::piped()));
        for (arrow, message) in block.text.lines().map(|line| line.split_once(' ').unwrap()) {
            if arrow == "→" {
                writeln!(link.child.stdin.as_ref().unwrap(), "{message}").unwrap();
            } else {
                assert_is_like(block, &serde_json::from_str(message).unwrap(), &link.wait(message, |_| true));
            }
        }
    }

    for field in world.json(&["ls"])[0].as_object().unwrap().keys() {
        let names_it = |span: &Quote| span.page == "docs/protocol.md" && span.text == *field;
        assert!(manual.spans.iter().any(names_it), "docs/protocol.md lacks the field `{field}`");
    }
}
