use maalem_protocol::RequestKind;
use maalem_protocol::desk::{Act, Asked, Choice, Reach, Tone};

use super::*;

fn row(name: &str, badge: Badge, doing: &str, since: i64) -> Row {
    Row {
        id: name.into(),
        name: name.into(),
        badge,
        since,
        spot: Spot::Here(1),
        revision: 0,
        doing: doing.into(),
        project: "shop".into(),
        branch: "fix/login".into(),
        mode: "manual".into(),
        task: "ログインの不具合を直す and add a test for it".into(),
        context: "41%".into(),
        cents: Some(123),
        request: (badge == Badge::Waiting).then(|| doing.into()),
        muted: false,
    }
}

fn rows(changed: Vec<Row>, all: bool) -> Feed {
    Feed::Rows { all, changed, gone: Vec::new(), paused: false }
}

fn preview(agent: &str, id: &str, text: &str, choices: Vec<Choice>) -> Feed {
    let kind = if choices.is_empty() { RequestKind::Permission } else { RequestKind::Question };
    Feed::Preview(Box::new(Preview {
        agent: agent.into(),
        title: "Bash".into(),
        place: "~/shop, session work".into(),
        lines: text.lines().map(|line| (Tone::Plain, line.into())).collect(),
        request: Some(Asked { id: id.into(), kind, whole: true, identical: 1, choices }),
        ..Preview::default()
    }))
}

fn open(text: &str) -> Dashboard {
    let mut dashboard = Dashboard::default();
    let fleet = vec![
        row("docs", Badge::Done, "", 500),
        row("web", Badge::Waiting, "npm ci", 590),
        row("api", Badge::Waiting, "cargo test", 470),
        row("infra", Badge::Working, "Edit", 598),
    ];
    dashboard.feed(rows(fleet, true));
    dashboard.feed(preview("api", "cargo test", text, Vec::new()));
    screen(&mut dashboard, 24, 80, 0);
    dashboard
}

fn screen(dashboard: &mut Dashboard, rows: usize, columns: usize, now: Ms) -> String {
    let lines = dashboard.draw(rows, columns, now, 600);
    assert!(
        lines.len() == rows && lines.iter().all(|line| maalem_protocol::text::width(&line.text()) == columns)
    );
    lines.iter().map(|line| line.text().trim_end().to_owned() + "\n").collect()
}

/// Presses keys, drawing after each, and returns what was asked for.
fn press(dashboard: &mut Dashboard, keys: &str, now: Ms) -> Vec<Act> {
    for key in keys.chars() {
        dashboard.press(if key == '\r' { Key::Enter } else { Key::Char(key) }, now);
        screen(dashboard, 24, 80, now);
    }
    let act = |effect| if let Effect::Want(Want::Act(_, act)) = effect { Some(act) } else { None };
    dashboard.effects.drain(..).filter_map(act).collect()
}

fn approval(request: &str) -> Act {
    Act::Approve { request: request.into(), reach: Reach::Once }
}

#[test]
fn it_reads_well_at_several_sizes() {
    let mut dashboard = open("cargo test --workspace --all-features -- --test-threads=1 login\necho done");
    let mut screens = [(12, 40), (18, 80), (18, 140)]
        .map(|(rows, columns)| screen(&mut dashboard, rows, columns, 0))
        .to_vec();
    dashboard.sidebar = true;
    screens.push(screen(&mut dashboard, 12, 32, 0));
    assert_eq!(screens.join("=====\n"), include_str!("snapshot.txt"));
}

#[test]
fn any_size_is_filled_exactly() {
    for keys in ["", "?", "dno", "/zzz"] {
        let mut dashboard = open(&"界 wide ".repeat(99));
        press(&mut dashboard, keys, 0);
        for (rows, columns) in (0..20).flat_map(|rows| (0..60).map(move |columns| (rows, columns))) {
            screen(&mut dashboard, rows, columns, 0);
        }
    }
}

#[test]
fn a_key_acts_on_the_request_on_screen_though_another_has_come_first() {
    let mut dashboard = open("cargo test");
    dashboard.feed(rows(vec![row("older", Badge::Waiting, "rm -r src", 1)], false));
    assert_eq!(press(&mut dashboard, "y", 0), [approval("cargo test")]);
}

#[test]
fn a_request_that_has_just_replaced_another_is_not_approved() {
    let mut dashboard = open("cargo test");
    dashboard.feed(rows(vec![row("api", Badge::Waiting, "rm -r src", 1)], false));
    assert_eq!(press(&mut dashboard, "y", 9000), []);
    dashboard.feed(preview("api", "rm -r src", "rm -r src", Vec::new()));
    assert_eq!(press(&mut dashboard, "yy", 9100), []);
    assert_eq!(press(&mut dashboard, "y", 9900), [approval("rm -r src")]);
}

#[test]
fn an_agent_that_has_just_slipped_under_the_cursor_is_not_interrupted() {
    let mut dashboard = open("cargo test");
    dashboard.feed(Feed::Rows { all: false, changed: Vec::new(), gone: vec!["api".into()], paused: false });
    assert_eq!(press(&mut dashboard, "ii", 9000), []);
    assert_eq!(press(&mut dashboard, "i", 9900), [Act::Interrupt { agent: "web".into() }]);
}

#[test]
fn a_message_goes_to_the_request_for_which_it_was_begun() {
    let mut dashboard = open("cargo test");
    press(&mut dashboard, "dno", 0);
    dashboard.feed(rows(vec![row("api", Badge::Waiting, "ls", 1)], false));
    assert_eq!(
        press(&mut dashboard, "\r", 9000),
        [Act::Deny { request: "cargo test".into(), message: "no".into() }]
    );
}

#[test]
fn a_long_request_is_approved_only_once_its_end_has_been_shown() {
    let mut dashboard = open(&("true\n".repeat(40) + "rm -r src"));
    assert_eq!(press(&mut dashboard, "yYA", 0), []);
    assert_eq!(press(&mut dashboard, "Gy", 0), [approval("cargo test")]);
}

#[test]
fn pasted_text_is_no_command() {
    let mut dashboard = open("cargo test");
    dashboard.paste("yyy");
    assert_eq!(press(&mut dashboard, "", 0), []);
}

#[test]
fn questions_are_answered_in_turn() {
    let choice = |several| Choice {
        question: "Which?".into(),
        several,
        options: ["Red", "Green", "Blue"].map(|label| (label.into(), label.into())).into(),
    };
    let mut dashboard = open("");
    dashboard.feed(preview("api", "cargo test", "", vec![choice(false), choice(true), choice(false)]));
    let answers = ["Green", "Red,Blue", "teal"].map(String::from).into();
    assert_eq!(
        press(&mut dashboard, "y21322\roteal\r", 0),
        [Act::Choose { request: "cargo test".into(), answers }]
    );
}
