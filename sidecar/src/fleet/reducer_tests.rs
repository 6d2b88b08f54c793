//! The reducer on the orders of signals that real sessions produce only now and then.

use maalem_protocol::State;
use maalem_screen::{Background, Dialog, DialogKind, State as Seen, Summary};

use super::facts::{Facts, Signal, Status, ToolCall, Turn};
use super::view::View;
use crate::clock::Ms;

const IDLE: Signal = Signal::Status(Some(Status::Idle { shells: false }));
const BUSY: Signal = Signal::Status(Some(Status::Busy));
const WAITING: Signal = Signal::Status(Some(Status::Waiting { menu: false }));
const HOOKED: Signal = Signal::Hooked;
const PROMPT: Signal = Signal::Turn(Turn::Working);
const STOP: Signal = Signal::Turn(Turn::Finished);

fn tool(id: &str) -> Signal {
    Signal::ToolStarted(ToolCall {
        id: id.into(),
        tool: "Bash".into(),
        input: Default::default(),
        subagent: None,
    })
}

fn screen(state: Seen) -> Signal {
    let dialog = (state == Seen::Confirming).then(|| Dialog {
        id: 1,
        kind: DialogKind::Permission,
        ..Dialog::default()
    });
    Signal::Screen(Some(Summary { state, sure: true, dialog, ..Summary::default() }.into()))
}

/// Applies the signals in the order given, whatever their times, and looks at `now`.
fn view(now: Ms, signals: impl IntoIterator<Item = (Ms, Signal)>) -> View {
    let mut facts = Facts::new(0);
    signals.into_iter().for_each(|(at, signal)| facts.apply(at, signal));
    facts.view(now, 0)
}

#[test]
fn silence_is_starting_and_then_unknown_but_never_idle() {
    assert_eq!(view(100, []).state, State::Starting);
    assert_eq!(view(60_000, []).state, State::Unknown);
}

#[test]
fn a_screen_that_cannot_tell_is_unknown_when_nothing_else_can() {
    let unsure = Signal::Screen(Some(Summary { state: Seen::Idle, ..Summary::default() }.into()));
    assert_eq!(view(900, [(0, screen(Seen::Thinking)), (500, unsure)]).state, State::Unknown);
}

#[test]
fn a_dialog_waits_for_its_verdict_but_not_for_long() {
    let asking = || [(0, HOOKED), (0, PROMPT), (10, tool("a")), (20, WAITING)];
    assert_eq!(view(200, asking()).state, State::ToolRunning);
    assert!(view(270, asking()).needs_user);
}

#[test]
fn a_badge_that_is_up_stays_for_its_dialog_and_no_other() {
    let mut facts = Facts::new(0);
    facts.apply(20, WAITING);
    facts.keep_asking();
    assert!(facts.view(30, 0).needs_user);
    facts.apply(40, BUSY);
    facts.apply(50, WAITING);
    assert!(!facts.view(60, 0).needs_user);
}

#[test]
fn an_approval_that_claude_ignores_ends_in_a_badge() {
    let ignored = || [(0, PROMPT), (20, WAITING), (30, Signal::Answering(1500))];
    assert!(!view(1000, ignored()).needs_user);
    assert!(view(1600, ignored()).needs_user);
}

#[test]
fn a_late_transcript_row_does_not_undo_a_hook() {
    let late = view(900, [(0, HOOKED), (100, STOP), (110, IDLE), (5, PROMPT), (50, tool("a"))]);
    assert_eq!((late.state, late.finished), (State::Idle, true));
}

#[test]
fn a_failure_is_not_preceded_by_idle_nor_wiped_by_the_closing_row() {
    assert_eq!(view(505, [(0, PROMPT), (500, IDLE)]).state, State::Thinking);
    let failed =
        view(900, [(0, PROMPT), (500, IDLE), (504, Signal::Turn(Turn::Failed("400".into()))), (510, STOP)]);
    assert_eq!(failed.error.as_deref(), Some("400"));
}

#[test]
fn a_stop_hook_that_continues_the_turn_keeps_it_working() {
    assert_eq!(view(5000, [(0, PROMPT), (1, BUSY), (100, STOP)]).state, State::Thinking);
}

#[test]
fn a_subagent_alone_is_idle_and_not_finished() {
    let agents = Signal::Background(Background { agents: 1, shells: 0 });
    let alone = view(900, [(0, PROMPT), (1, BUSY), (100, STOP), (100, agents)]);
    assert_eq!((alone.state, alone.finished), (State::Idle, false));
}

#[test]
fn a_pane_frozen_on_an_answered_dialog_raises_no_badge_and_takes_no_keys() {
    let frozen = |at| (at, screen(Seen::Confirming));
    let scrolled =
        view(5000, [(0, PROMPT), (10, WAITING), frozen(100), (900, BUSY), frozen(2000), frozen(4500)]);
    assert_eq!((scrolled.state, scrolled.disagrees), (State::Thinking, true));
}

#[test]
fn a_dialog_beats_a_status_file_that_says_busy() {
    assert!(view(2100, [(0, PROMPT), (1, BUSY), (1200, screen(Seen::Confirming))]).needs_user);
}

#[test]
fn a_status_file_that_stops_changing_is_overruled() {
    assert_eq!(view(9000, [(0, IDLE), (5000, PROMPT)]).state, State::Thinking);
    assert_eq!(view(9000, [(0, BUSY), (5000, STOP), (6500, screen(Seen::Idle))]).state, State::Idle);
}

#[test]
fn exit_beats_everything() {
    assert_eq!(
        view(900, [(0, WAITING), (10, Signal::Exited), (500, screen(Seen::Confirming))]).state,
        State::Exited
    );
}

#[test]
fn a_menu_in_a_terminal_that_nobody_has_touched_calls_the_user() {
    let menu = || (2000, Signal::Status(Some(Status::Waiting { menu: true })));
    assert!(view(3000, [(0, Signal::Headless), menu()]).needs_user);
    assert!(!view(3000, [(0, Signal::Headless), (1000, Signal::Input), menu()]).needs_user);
    assert!(!view(3000, [menu()]).needs_user);
}
