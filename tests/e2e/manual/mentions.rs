//! What the manual only names must exist: commands, options, targets, files and headings.

use std::process::Command;
use std::sync::LazyLock;

use clap::error::ErrorKind;
use maalem::cli::grammar;
use serde_json::Value;

use super::pages::{Manual, Quote, checkout};

/// A real value for each placeholder that the command line would refuse as it is.
const PLACEHOLDERS: [(&str, &str); 3] = [("SHELL", "bash"), ("STATE", "idle"), ("TIME", "1m")];

/// The words of a line up to its first operator, with what is optional put in.
fn words(line: &str) -> Vec<String> {
    let words = shell_words::split(line).unwrap_or_default().into_iter();
    let words = words.take_while(|word| !["<", ">", "|", "&&"].contains(&&**word)).map(|word| {
        let word = word.trim_matches(['[', ']']);
        PLACEHOLDERS.iter().find(|(name, _)| *name == word).map_or(word, |(_, value)| value).to_owned()
    });
    words.collect()
}

/// The name of every package and target in the workspace.
static CARGO_NAMES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let targets = packages.iter().flat_map(|package| package["targets"].as_array().unwrap());
    targets.chain(packages).map(|named| named["name"].clone()).collect()
});

/// Checks one command without running it. Returns false for a program that it knows nothing of.
pub fn check(place: &Quote, command: &str) -> bool {
    let words = words(command);
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["npx", line @ ..] | line if line.first() == Some(&"maalem") => {
            // Prose may name a command and leave out its arguments.
            let unfinished =
                [ErrorKind::MissingRequiredArgument, ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand];
            if let Err(error) = grammar().try_get_matches_from(line) {
                assert!(!error.use_stderr() || unfinished.contains(&error.kind()), "{place}: {error}");
            }
        }
        // That page names the targets of other people's makefiles.
        ["make", ..] if place.page == "docs/rules.md" => {}
        ["make", arguments @ ..] => {
            let output = Command::new("make").arg("-n").args(arguments).current_dir(checkout()).output();
            assert!(output.unwrap().status.success(), "{place}: `{command}` names no target");
        }
        ["cargo", arguments @ ..] => {
            let naming = ["-p", "--package", "--bin", "--example", "--test", "--bench"];
            for pair in arguments.windows(2).filter(|pair| naming.contains(&pair[0])) {
                assert!(CARGO_NAMES.contains(&pair[1].into()), "{place}: the workspace has no {}", pair[1]);
            }
        }
        ["npm", "install", tarball] => {
            let name = concat!("dist/maalem-", env!("CARGO_PKG_VERSION"), ".tgz");
            assert!(tarball.ends_with(name), "{place}: the tarball is {name}");
        }
        ["cd", path] | [path, ..]
            if path.split_once('/').is_some_and(|(top, _)| SOURCE_FOLDERS.contains(&top)) =>
        {
            assert!(checkout().join(path).exists(), "{place}: there is no {path}");
        }
        _ => return false,
    }
    true
}

const SOURCE_FOLDERS: [&str; 8] =
    [".github", "crates", "layouts", "node", "plugin", "scripts", "sidecar", "tests"];

#[test]
fn the_commands_and_files_that_it_names_exist() {
    let manual = Manual::read();
    let known = manual.spans.iter().filter(|span| check(span, &span.text)).count();
    assert!(known > 0);
}

#[test]
fn its_tables_of_commands_agree_with_the_command_line() {
    let (manual, mut grammar) = (Manual::read(), grammar());
    grammar.build();
    assert!(!manual.command_rows.is_empty());
    for [commands, rest] in &manual.command_rows {
        let mut options = Vec::new();
        for span in commands.iter().filter(|span| !check(span, &span.text)) {
            check(span, &format!("maalem {}", span.text));
            let command = (words(&span.text).iter())
                .fold(&grammar, |command, word| command.find_subcommand(word).unwrap_or(command));
            for option in command.get_arguments() {
                options.extend(option.get_long().map(|long| format!("--{long}")));
                options.extend(option.get_short().map(|short| format!("-{short}")));
            }
        }
        for span in rest.iter().filter(|span| span.text.starts_with('-') && !options.is_empty()) {
            assert!(options.contains(&words(&span.text)[0]), "{span}: no such option as `{}`", span.text);
        }
    }
}

#[test]
fn every_command_is_in_it_and_every_argument_has_help() {
    let manual = Manual::read();
    let quotes = manual.spans.iter().chain(manual.examples(&["sh", "console"]));
    let lines = quotes.flat_map(|quote| quote.text.lines());
    let named: Vec<_> =
        lines.filter_map(|line| line.trim_start_matches("maalem ").split(' ').next()).collect();
    let grammar = grammar();
    for command in grammar.get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(named.contains(&command.get_name()), "the manual never names `{command}`");
        let arguments = command.get_subcommands().chain([command]).flat_map(clap::Command::get_arguments);
        for argument in arguments {
            assert!(argument.get_help().is_some(), "`{}` of `{command}` has no help", argument.get_id());
        }
    }
}

#[test]
fn its_links_resolve_and_the_readme_leads_to_every_page() {
    let manual = Manual::read();
    let real = |page: &str| checkout().join(page).canonicalize().unwrap();
    let anchor = |heading: &Quote| {
        let text = heading.text.to_lowercase().replace(' ', "-");
        text.replace(|character: char| !character.is_alphanumeric() && character != '-', "")
    };
    let mut from_readme = vec![real("README.md")];
    for link in manual.links.iter().filter(|link| !link.text.starts_with("https://")) {
        let (file, wanted) = link.text.split_once('#').unwrap_or((&link.text, ""));
        let path = if file.is_empty() { real(&link.page) } else { real(&link.page).with_file_name(file) };
        let path = path.canonicalize().unwrap_or_else(|_| panic!("{link}: there is no {file}"));
        let is_it = |heading: &Quote| real(&heading.page) == path && anchor(heading) == wanted;
        assert!(wanted.is_empty() || manual.headings.iter().any(is_it), "{link}: no heading is #{wanted}");
        from_readme.extend((link.page == "README.md").then_some(path));
    }
    for heading in &manual.headings {
        assert!(from_readme.contains(&real(&heading.page)), "the README has no link to {}", heading.page);
    }
}
