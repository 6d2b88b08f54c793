//! Types each shell example into a terminal, in a world of its own that has whatever the example refers to.

use maalem_e2e::model::bash;
use maalem_e2e::{Session, World};

use super::mentions;
use super::pages::{Manual, Quote};
use crate::remote::Pair;
use crate::{Script, spawn, world};

/// The manual writes a request's id in these ways, and a past session's as `SESSION` or as the start of this one.
const REQUEST: [&str; 2] = ["ID", "k7c2p9d"];
const SESSION: &str = "3f9a0000-0000-4000-8000-000000000000";

const ENDED: &str = "ended with code";

#[test]
fn its_shell_examples_run() {
    for block in Manual::read().examples(&["sh", "console"]) {
        let (ours, others): (Vec<_>, Vec<_>) = commands(block).into_iter().partition(|(line, _)| {
            line.split(" | ").any(|command| command.split(' ').next() == Some("maalem"))
        });
        // The rest build or test maalem, which a test cannot do in passing.
        for (command, _) in others {
            assert!(mentions::check(block, command), "{block}: no test knows `{command}`");
        }
        if !ours.is_empty() {
            play(block, &ours);
        }
    }
}

/// Each command, with the lines that it is shown to print.
fn commands(block: &Quote) -> Vec<(&str, Vec<&str>)> {
    let mut commands: Vec<(_, Vec<_>)> = Vec::new();
    for line in block.text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("$ ") {
            None if block.text.starts_with("$ ") => commands.last_mut().unwrap().1.push(line),
            command => commands.push((command.unwrap_or(line), Vec::new())),
        }
    }
    commands
}

fn play(block: &Quote, commands: &[(&str, Vec<&str>)]) {
    let names = |wanted: &[&str]| block.text.split_whitespace().any(|word| wanted.contains(&word));
    let pair = names(&["--host"]).then(Pair::new);
    let alone = pair.is_none().then(world);
    let world = pair.as_ref().map_or_else(|| alone.as_ref().unwrap(), |pair| &pair.near);
    furnish(world);

    let mut values = vec![("SESSION", SESSION.to_owned())];
    values.extend(pair.iter().map(|pair| ("/srv/api", pair.far.project.display().to_string())));
    if names(&["SESSION", &SESSION[..4]]) {
        world.maalem(&["run", "Mend the flaky login test", "--", "--session-id", SESSION]);
    }
    if names(&REQUEST) || names(&["AGENT"]) {
        world.config("presets = ['build-test']");
        values.push(("AGENT", spawn(world, "api")));
        world.fails(3, &["send", "api", &world.play([vec![bash("cargo test && git push")]])]);
        let request = world.request("the request", |_| true);
        values.extend(REQUEST.map(|word| (word, request["id"].as_str().unwrap().into())));
    }
    let _session = names(&["new"]).then(|| Session::open(world));

    let filled = |line: &str| {
        let value =
            |word: &str| values.iter().find(|(name, _)| *name == word).map(|(_, value)| value.as_str());
        line.split(' ').map(|word| value(word).unwrap_or(word)).collect::<Vec<_>>().join(" ")
    };
    for (command, shown) in commands {
        let screen = run(world, &filled(command));
        assert!(screen.contains(&format!("{ENDED} 0")), "{block}: `{command}` failed:\n{}", screen.trim());
        for line in shown {
            let line = filled(line);
            let is_it = |printed| without_ages(printed) == without_ages(&line);
            assert!(screen.lines().any(is_it), "{block}: `{line}` is not in:\n{}", screen.trim());
        }
    }
}

/// Gives the project a commit and a change since, and the user a second project.
fn furnish(world: &World) {
    world.write(".gitconfig", "[user]\nname = Reader\nemail = reader@example.com\n");
    let script = "mkdir -p ~/code/api; git init -q; echo a > a; git add a; git commit -qm a; echo b > a";
    assert!(world.command(&["sh", "-ec", script]).status().unwrap().success());
    world.trust(&[&world.project, &world.home.join("code/api")]);
}

fn without_ages(line: &str) -> Vec<&str> {
    let is_age = |word: &str| word.strip_suffix(['s', 'm']).is_some_and(|count| count.parse::<u32>().is_ok());
    line.split_whitespace().filter(|word| !is_age(word)).collect()
}

/// Runs a line as its reader would, who says yes to each question and leaves what stays open. Returns the screen.
fn run(world: &World, line: &str) -> String {
    let script = format!("set -o pipefail\n{line}\necho \"{ENDED} $?\"");
    let term = world.sized_term(&["bash", "-c", &script], 160, 200);
    let (cue, keys) = match line.split(' ').find(|word| ["attach", "chat"].contains(word)) {
        Some("attach") => ("❯\u{a0}", "\x1c"),
        Some(_) => ("Esc quit", "\x04"),
        None => ("[y/N]", "y\r"),
    };
    let mut answered = 0;
    loop {
        let screen = term.wait_until(line, |screen| {
            screen.contains(&format!("{ENDED} ")) || screen.matches(cue).count() > answered
        });
        if screen.contains(ENDED) {
            return screen;
        }
        term.send(keys);
        answered += 1;
    }
}
