use maalem_transcript::{Damaged, Event, rows};
use serde_json::json;

fn events(line: &str) -> Vec<Event> {
    rows(line.as_bytes()).flat_map(|row| row.unwrap().events).collect()
}

#[test]
fn a_reply_gives_its_blocks_in_order() {
    let line = json!({"type": "assistant", "message": {"id": "m", "usage": {"output_tokens": 7}, "content": [
        {"type": "text", "text": "On it."}, {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}]}});
    let row = rows(line.to_string().as_bytes()).next().unwrap().unwrap();
    assert_eq!(row.usage.unwrap().output_tokens, 7);
    let call = Event::ToolUse { id: "t".into(), tool: "Bash".into(), input: json!({"command": "ls"}) };
    assert_eq!(row.events, [Event::Text { text: "On it.".into() }, call]);
}

#[test]
fn user_rows_that_nobody_typed_are_not_prompts() {
    let user = |text: &str| events(&json!({"type": "user", "message": {"content": text}}).to_string());
    assert_eq!(user("[Request interrupted by user for tool use]"), [Event::Interrupted]);
    assert_eq!(
        user("<command-name>/model</command-name><command-args>opus</command-args>"),
        [Event::Command { text: "/model opus".into() }]
    );
    assert!(matches!(user("<task-notification>done")[..], [Event::Prompt { typed: false, .. }]));
}

#[test]
fn an_unknown_row_is_no_error() {
    assert_eq!(events(r#"{"type":"new-in-2028","message":7,"timestamp":1,"cwd":{}}"#), []);
}

#[test]
fn damage_spares_the_rows_around_it() {
    let good = r#"{"type":"user","message":{"content":"cut \ud83d, whole \ud83d\ude00, \\ud83d"}}"#;
    let prompt = Event::Prompt { text: "cut \u{fffd}, whole 😀, \\ud83d".into(), typed: true };
    assert_eq!(events(&format!("\0\0{good}{good}")), [prompt.clone(), prompt]);
    assert_eq!(rows(format!("{good}{{\"type\":").as_bytes()).last(), Some(Err(Damaged)));
}

#[test]
fn a_blank_title_is_no_title() {
    let note = |title: &str| {
        rows(json!({"type": "custom-title", "customTitle": title}).to_string().as_bytes())
            .next()
            .unwrap()
            .unwrap()
            .note
    };
    assert_eq!(note(" "), None);
    assert_eq!(note("Login"), Some(maalem_transcript::Note::Title { text: "Login".into(), custom: true }));
}
