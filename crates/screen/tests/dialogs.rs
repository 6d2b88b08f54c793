//! Identity, the check that a dialog shows a call, and the keys that are refused.

mod corpus;

use maalem_screen::{Answer, ConfirmType, Dialog, DialogKind, Intent, Parser, Refusal, single_write};
use serde_json::json;

fn read(text: &str) -> Dialog {
    Parser::default().parse(text, None).dialog.expect(text)
}

fn recorded(name: &str) -> Dialog {
    read(&corpus::read(&format!("{name}.txt")))
}

fn keys(name: &str, intent: Intent) -> Result<String, Refusal> {
    recorded(name).next_step(&intent).map(|step| step.keys)
}

/// A Bash dialog 30 columns wide around `rows`.
fn bash(rows: &[&str]) -> Dialog {
    let (rule, divider) = ("─".repeat(30), "╌".repeat(30));
    let rows: String = rows.iter().flat_map(|row| [" │ ", row, "\n"]).collect();
    read(&format!(
        "{rule}\n Bash command\n{divider}\n{rows}{divider}\n Do you want to proceed?\n ❯ 1. Yes\n   2. No"
    ))
}

fn shows(dialog: &Dialog, command: &str) -> bool {
    dialog.shows("Bash", &json!({"command": command}))
}

#[test]
fn an_id_survives_the_cursor_ticks_and_typing() {
    for names in [
        ["2.1.358/perm-bash-short", "2.1.358/perm-bash-option2"],
        ["2.1.358/perm-bash-amend", "2.1.358/perm-bash-amend-typed"],
        ["2.1.358/perm-bash-long", "2.1.358/perm-bash-long-200x50"],
        ["2.1.358/question-single", "2.1.358/question-freetext-typed"],
        ["2.1.20/question-multiselect", "2.1.20/question-multiselect-ticked"],
        ["2.1.358/plan-approval", "2.1.358/plan-feedback-row"],
        ["2.1.358/trust-dialog", "2.1.358/trust-dialog-moved"],
    ] {
        assert_eq!(recorded(names[0]).id, recorded(names[1]).id, "{names:?}");
    }
}

#[test]
fn another_command_has_another_id() {
    assert_ne!(recorded("2.1.358/perm-two-calls").id, recorded("2.1.358/perm-two-calls-second").id);
    assert_ne!(bash(&["rm -r /tmp/a"]).id, bash(&["rm -r / tmp/a"]).id);
    assert_eq!(json!(bash(&["ls"]))["id"].as_str().map(str::len), Some(16));
}

#[test]
fn a_dialog_shows_only_its_whole_command() {
    let dialog = bash(&["echo a", "rm -r b"]);
    assert!(shows(&dialog, "echo a\nrm -r b"));
    for other in
        ["echo a rm -r b", "echo arm -r b", "echo a", "rm -r b", "echo a\nrm -r b c", "echo a\n rm -r b", ""]
    {
        assert!(!shows(&dialog, other), "{other:?}");
    }
    assert!(!dialog.shows("PowerShell", &json!({"command": "echo a\nrm -r b"})));
}

#[test]
fn a_break_stands_for_a_space_or_for_nothing_only_where_wrapping_makes_one() {
    let at_space = bash(&["cat notes/2024/march.txt", "april.txt"]);
    assert!(shows(&at_space, "cat notes/2024/march.txt april.txt"));
    assert!(!shows(&at_space, "cat notes/2024/march.txtapril.txt"));
    assert!(shows(
        &bash(&["cat notes/2024/march/first", "_week.txt"]),
        "cat notes/2024/march/first_week.txt"
    ));
}

#[test]
fn a_description_cannot_hide_a_second_command() {
    let dialog = recorded("2.1.20/perm-bash-multiline");
    let script = "cat > notes.md <<'EOF'\nShip it?\n1. Yes\n2. No\nEOF";
    let call = |command: &str| json!({"command": command, "description": "Write notes and run"});
    assert!(dialog.shows("Bash", &call(&format!("{script}\npython3 app.py"))));
    assert!(!dialog.shows("Bash", &call(script)));
}

#[test]
fn a_path_a_url_and_mcp_parameters_must_match_whole() {
    let edit = recorded("2.1.358/perm-edit");
    assert!(edit.shows_in("Edit", &json!({"file_path": "/w/app.py"}), "/w"));
    assert!(!edit.shows_in("Edit", &json!({"file_path": "/w/src/app.py"}), "/w"));
    assert!(!edit.shows("Edit", &json!({"file_path": "/w/myapp.py"})));
    assert!(!edit.shows("Write", &json!({"file_path": "/w/app.py"})));
    let fetch = |url: &str| recorded("2.1.20/perm-webfetch").shows("WebFetch", &json!({"url": url}));
    assert!(fetch("http://127.0.0.1:39073/docs") && !fetch("http://127.0.0.1:39073/"));
    for version in ["2.1.20", "2.1.358"] {
        let dialog = recorded(&format!("{version}/perm-mcp"));
        assert!(dialog.shows("mcp__tickets__create_ticket", &json!({"title": "Login fails", "priority": 2})));
        assert!(!dialog.shows("mcp__tickets__create_ticket", &json!({"title": "Login fails"})));
        assert!(!dialog.shows("mcp__other__create_ticket", &json!({"title": "Login fails", "priority": 2})));
    }
}

#[test]
fn a_dialog_names_who_asks_and_about_what() {
    assert!(
        recorded("2.1.358/perm-subagent-bash").from_subagent
            && !recorded("2.1.358/perm-bash-short").from_subagent
    );
    assert_eq!(recorded("2.1.20/trust-dialog-45x20").folder.as_deref(), Some("/home/dev/example/proj"));
    assert_eq!(
        recorded("2.1.358/question-single").question.as_deref(),
        Some("Which database should we use?")
    );
}

#[test]
fn confirm_is_refused_wherever_it_could_do_more_than_agree() {
    for (name, refusal) in [
        ("2.1.358/perm-bash-tall", Refusal::Clipped),
        ("2.1.20/perm-bash-tall", Refusal::Clipped),
        ("2.1.358/perm-bash-amend", Refusal::Typing),
        ("2.1.358/perm-bash-amend-no", Refusal::Typing),
        ("2.1.20/perm-bash-amend-typed", Refusal::Typing),
        ("2.1.358/perm-over-draft", Refusal::TakesNoKeys),
        ("2.1.358/question-yes-no", Refusal::NoPlainYes),
        ("2.1.358/api-key-dialog-moved", Refusal::NoPlainYes),
    ] {
        assert_eq!(keys(name, Intent::Confirm), Err(refusal), "{name}");
    }
}

#[test]
fn wording_never_seen_is_a_dialog_that_is_left_to_the_user() {
    let rule = "─".repeat(40);
    let dialog = read(&format!(
        "● Hm.\n\n{rule}\n Launch\n\n Shall I?\n ❯ 1. Yes, for good\n   2. Never\n\n q: leave"
    ));
    assert_eq!((dialog.kind, dialog.user_opened), (DialogKind::Other, false));
    assert_eq!(dialog.next_step(&Intent::Confirm), Err(Refusal::NoPlainYes));
}

#[test]
fn options_are_picked_by_meaning_one_key_at_a_time() {
    assert_eq!(keys("2.1.358/perm-bash-short", Intent::Deny(None)).unwrap(), "4");
    assert_eq!(keys("2.1.20/plan-approval", Intent::Confirm).unwrap(), "3");
    assert_eq!(keys("2.1.358/trust-dialog", Intent::Confirm).unwrap(), "\x1b[B");
    assert_eq!(keys("2.1.358/trust-dialog-moved", Intent::Confirm).unwrap(), "\r");
    assert_eq!(keys("2.1.358/question-freetext-empty", Intent::Select(1)).unwrap(), "\x1b[A");
    assert_eq!(keys("2.1.358/perm-edit", Intent::Select(4)), Err(Refusal::NoSuchOption("4".into())));
    assert_eq!(keys("2.1.358/perm-edit", Intent::Select(0)), Err(Refusal::NoSuchOption("0".into())));
}

#[test]
fn a_single_write_is_given_only_where_one_is_enough() {
    let confirm = |dialog: Option<&Dialog>| single_write(dialog, ConfirmType::Options, &Intent::Confirm);
    assert_eq!(confirm(None).unwrap(), "\r");
    assert_eq!(confirm(Some(&recorded("2.1.358/plan-approval"))).unwrap(), "2");
    assert_eq!(confirm(Some(&recorded("2.1.358/trust-dialog"))), Err(Refusal::SeveralSteps));
    assert_eq!(single_write(None, ConfirmType::Options, &Intent::Deny(None)).unwrap(), "\x1b");
    assert_eq!(single_write(None, ConfirmType::YesNo, &Intent::Deny(None)).unwrap(), "n\r");
}

#[test]
fn what_stops_a_start_or_a_turn_is_a_blocking_menu() {
    let notes = corpus::read("2.1.358/first-run-security-notes.txt");
    let greeting = notes.split(" Security notes").next().unwrap();
    let limit = format!("❯ /rate-limit-options\n\n{}\n What do you want to do?", "─".repeat(40));
    for text in [
        format!(
            "● Done.\n\n{}\n  Autocompact now defaults to 400k tokens\n\n  ❯ Apply (all models)\n    Keep 1M\n\n  enter to confirm · esc to close",
            "─".repeat(60)
        ),
        format!("{greeting} Pick a look\n\n ❯ 1. Dark ✔\n   2. Light"),
        format!("{greeting} Use the url below\n\nhttps://example.com/a\n\n Paste code here if prompted >"),
        format!(
            "{limit}\n\n ❯ 1. Upgrade your plan\n   2. Stop and wait\n\n Enter to confirm · Esc to cancel"
        ),
    ] {
        let dialog = read(&text);
        assert_eq!((dialog.kind, dialog.user_opened), (DialogKind::Other, false), "{text}");
        assert_eq!(dialog.next_step(&Intent::Confirm), Err(Refusal::NoPlainYes));
    }
}

#[test]
fn text_is_never_added_to_somebody_elses_or_allowed_to_escape() {
    assert_eq!(keys("2.1.358/question-freetext-typed", Intent::Text("Redis".into())), Err(Refusal::Typing));
    assert_eq!(
        keys("2.1.358/question-freetext-empty", Intent::Text("a\x1b[201~1".into())),
        Err(Refusal::BadText)
    );
    assert_eq!(keys("2.1.358/perm-edit", Intent::Text("a".into())), Err(Refusal::TakesNoText));
}

#[test]
fn answers_must_fit_the_question() {
    let answer = |question: &str, labels: &[&str]| {
        let labels = labels.iter().map(|&label| label.into()).collect();
        keys(
            "2.1.358/question-single",
            Intent::Answers(vec![Answer { question: question.into(), labels, text: None }]),
        )
    };
    assert_eq!(answer("Which database should we use?", &["MySQL"]).unwrap(), "3");
    assert!(matches!(answer("Which cache?", &["MySQL"]), Err(Refusal::Unanswered(_))));
    assert!(matches!(answer("", &["Oracle"]), Err(Refusal::NoSuchOption(_))));
    assert!(matches!(answer("", &["My"]), Err(Refusal::NoSuchOption(_))));
    assert!(matches!(answer("", &["MySQL", "SQLite"]), Err(Refusal::OneAnswerOnly(_))));
}
