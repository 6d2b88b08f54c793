//! Scenes that open a dialog or a menu.

use maalem_e2e::model::{ask, bash, call, subagent, text};
use maalem_e2e::{Block, Gate};
use serde_json::{Value, json};

use crate::Scene;
use crate::stage::Stage;

const ESC: &str = "\x1b";
const DOWN: &str = "\x1b[B";

pub const SCENES: &[Scene] = &[
    ("bash", commands),
    ("files", files),
    ("web", web),
    ("mcp", mcp),
    ("subagent", from_subagent),
    ("on-purpose", on_purpose),
    ("hooked-files", hooked_files),
    ("over-draft", over_draft),
    ("scrolled", scrolled),
    ("questions", questions),
    ("long-questions", long_questions),
    ("plan", plan),
    ("first-run", first_run),
    ("menus", menus),
    ("session-pickers", pickers),
    ("session-declined", declined),
];

/// Records the permission dialog for one call, and dismisses it.
fn permission(stage: &mut Stage, name: &str, call: Block) {
    stage.ask(call);
    stage.dialog(name, "permission");
    stage.press(ESC);
}

fn commands(stage: &mut Stage) {
    stage.start("");
    let long = "python3 tools/migrate.py --source ./data/customers_2024_export_with_a_long_name.csv  --target \
                './build/two  spaces.sqlite' --batch-size 5000 --skip-invalid-rows";
    permission(stage, "bash-long", bash(long));
    permission(
        stage,
        "bash-lines",
        bash("python3 - <<'EOF'\nif True:\n    print('No')\n\nprint(\"日本語\")\nEOF"),
    );
    permission(stage, "bash-tall", bash(&format!("python3 - <<'EOF'\n{}EOF", "print('step')\n".repeat(50))));
    stage.ask(call("Bash", json!({"command": "touch out.txt"})));
    stage.press(DOWN);
    stage.dialog("bash-moved", "permission");
    stage.press("\x1b[A");
    stage.press("\t");
    stage.press("use 2");
    stage.dialog("bash-amended", "permission");
}

fn files(stage: &mut Stage) {
    stage.world.write("notes.txt", "notes\n");
    stage.start("");
    let [app, new] = ["app.py", "docs/new.md"].map(|name| stage.world.project.join(name));
    let edit = call("Edit", json!({"file_path": app, "old_string": "hello", "new_string": "hello, world"}));
    stage.ask_after([call("Read", json!({"file_path": app}))], edit);
    stage.dialog("edit", "permission");
    stage.press(ESC);
    permission(
        stage,
        "write",
        call("Write", json!({"file_path": new, "content": "# Notes\n\nReady to code?\n"})),
    );
    let outside = stage.world.home.join("notes.txt");
    permission(stage, "read", call("Read", json!({"file_path": outside})));
}

fn web(stage: &mut Stage) {
    stage.start("");
    let url = format!("{}/docs", stage.world.model.url);
    permission(stage, "fetch", call("WebFetch", json!({"url": url, "prompt": "Summarise the page"})));
    permission(stage, "search", call("WebSearch", json!({"query": "zellij plugins"})));
}

fn mcp(stage: &mut Stage) {
    let server = json!({"command": std::env::current_exe().unwrap(), "args": [crate::mcp::ARGUMENT]});
    stage.world.write("mcp.json", &json!({"mcpServers": {"tickets": server}}).to_string());
    stage.start("--mcp-config ~/mcp.json");
    let input = json!({"title": "Login fails, again", "priority": 2, "tags": ["auth", "web"]});
    permission(stage, "mcp", call("mcp__tickets__create_ticket", input));
}

fn from_subagent(stage: &mut Stage) {
    stage.world.model.script("asks", [vec![bash("python3 app.py sub")]]);
    stage.start("");
    stage.turn([vec![subagent("asks")]]);
    stage.wait("❯ 1.");
    stage.dialog("subagent", "permission");
}

/// Adds a hook that asks about every call with "hooked" in it.
fn asking_hook(stage: &mut Stage) {
    let verdict = json!({"hookSpecificOutput":
        {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "Look first"}});
    let hook = json!({"type": "command", "command": format!("if grep -q hooked; then echo '{verdict}'; fi")});
    stage.settings["hooks"] = json!({"PreToolUse": [{"hooks": [hook]}]});
}

/// Versions before 2.1.358 draw these as they do a routine prompt.
fn hooked_files(stage: &mut Stage) {
    asking_hook(stage);
    stage.start("");
    stage.facts["on_purpose"] = true.into();
    let [new, old] = ["hooked.md", "hooked.txt"].map(|name| stage.world.project.join(name));
    stage.world.write(&old, "one\n");
    permission(stage, "ask-hook-write", call("Write", json!({"file_path": new, "content": "x\n"})));
    permission(stage, "ask-hook-read", call("Read", json!({"file_path": old})));
}

fn on_purpose(stage: &mut Stage) {
    asking_hook(stage);
    stage.settings["permissions"] = json!({"ask": ["Bash(touch asked*)"]});
    stage.start("");
    stage.facts["on_purpose"] = true.into();
    permission(stage, "ask-rule", bash("touch asked.txt"));
    permission(stage, "ask-hook", bash("touch hooked.txt"));
    let settings = stage.world.project.join(".claude/settings.json");
    permission(stage, "own-settings", call("Write", json!({"file_path": settings, "content": "{}\n"})));
    let hook = stage.world.project.join(".git/hooks/pre-commit");
    permission(stage, "git-hook", call("Write", json!({"file_path": hook, "content": "true\n"})));
}

fn over_draft(stage: &mut Stage) {
    let gate = Gate::default();
    stage.start("");
    stage.turn([vec![text(&"A paragraph.\n\n".repeat(40)), gate.wait(), bash("python3 app.py")]]);
    stage.press("half a thought");
    gate.open();
    stage.wait("1. Yes");
    stage.dialog("over-draft", "permission");
}

fn scrolled(stage: &mut Stage) {
    // Only the full-screen renderer scrolls by itself.
    if stage.settings["tui"] == "fullscreen" {
        stage.start("");
        stage.turn([vec![text(&"A paragraph.\n\n".repeat(60)), bash("python3 app.py")]]);
        stage.wait("❯ 1.");
        stage.press("\x1b[5~");
        stage.press("\x1b[5~");
        stage.dialog("scrolled-dialog", "permission");
    }
}

fn long_questions(stage: &mut Stage) {
    let question =
        "The session store keeps expired cookies for ever, and two services read it. How should it be fixed?";
    let option = |label, description| json!({"label": label, "description": description});
    let mut options = [
        option(
            "Check the expiry on each read (Recommended)",
            "Smallest change. The other service must do the same, later.",
        ),
        option(
            "Sweep",
            "a nightly job removes what has expired, so a cookie may outlive its date by up to a day",
        ),
    ];
    let asking = |options: &[Value]| {
        let question =
            json!({"question": question, "header": "Fix", "multiSelect": false, "options": options});
        call("AskUserQuestion", json!({"questions": [question]}))
    };
    stage.start("");
    stage.ask(asking(&options));
    stage.dialog("question-long", "question");
    // Later versions have no previews.
    if stage.world.model.last_request()["tools"].as_array().into_iter().flatten().all(|tool| {
        tool["name"] != "AskUserQuestion" || !tool["input_schema"].to_string().contains("\"preview\":")
    }) {
        return;
    }
    stage.press(ESC);
    options.iter_mut().for_each(|option| option["preview"] = "if expired(cookie):\n    return None".into());
    options[0]["label"] = "Check".into();
    stage.ask(asking(&options));
    stage.dialog("question-preview", "question");
}

fn questions(stage: &mut Stage) {
    let database = ("Which database should we use?", false, &["Postgres with a read replica", "SQLite"][..]);
    let features = ("Which features do you want?", true, &["Auth", "Search", "Export"][..]);
    stage.start("");
    stage.ask(ask(&[database]));
    stage.dialog("question", "question");
    stage.press("3");
    stage.press("DuckDB 2");
    stage.dialog("question-typed", "question");
    stage.press("\r");
    stage.ask(ask(&[features]));
    stage.press("2");
    stage.dialog("question-ticked", "question");
    stage.press(ESC);
    stage.ask(ask(&[database, ("Do you want to proceed?", false, &["Yes", "No"])]));
    stage.press("2");
    stage.dialog("question-second", "question");
    stage.press("1");
    stage.facts = json!({});
    stage.dialog("question-review", "question");
}

fn plan(stage: &mut Stage) {
    stage.start("--permission-mode plan");
    stage.turn([vec![text("Planning.")]]);
    stage.wait("Planning.");
    stage.settle();
    let request = stage.world.model.last_request().to_string();
    let folder = format!("{}/.claude/plans/", stage.world.home.display());
    let name = request.split(&folder).nth(1).and_then(|rest| rest.split_inclusive(".md").next());
    let plan = "# Fix login\n\n- Check the expiry\n- Add tests\n";
    stage.world.write(folder.clone() + name.expect("the request names the plan file"), plan);
    stage.ask(call("ExitPlanMode", json!({})));
    stage.dialog("plan", "plan");
    stage.press("\x1b[A");
    stage.dialog("plan-moved", "plan");
}

fn first_run(stage: &mut Stage) {
    stage.world.trust(&[]);
    stage.launch("");
    stage.wait("❯");
    stage.dialog("trust", "trust");
    stage.world.trust(&[&stage.world.project]);
    stage
        .world
        .write(stage.world.project.join(".mcp.json"), r#"{"mcpServers": {"docs": {"command": "true"}}}"#);
    stage.launch("");
    stage.wait("❯");
    stage.facts["user_opened"] = false.into();
    stage.dialog("new-mcp-server", "other");
    let key = stage.world.env["ANTHROPIC_API_KEY"].clone();
    stage.world.env.insert("ANTHROPIC_API_KEY".into(), key.replace('0', "1"));
    std::fs::remove_file(stage.world.project.join(".mcp.json")).unwrap();
    stage.launch("");
    stage.wait("❯");
    stage.dialog("api-key", "other");
}

fn pickers(stage: &mut Stage) {
    let menu = json!({"kind": "other", "options": Value::Null, "selected": Value::Null});
    for _ in 0..3 {
        stage.start("");
        stage.turn([vec![text("Hello.")]]);
        stage.wait("Hello.");
        stage.settle();
    }
    stage.facts["user_opened"] = true.into();
    stage.press("/");
    stage.snap("slash-menu", "confirming", menu.clone());
    stage.press("resume");
    stage.press("\r");
    stage.snap("resume", "confirming", menu);
}

fn declined(stage: &mut Stage) {
    stage.start("");
    stage.ask(bash("python3 app.py"));
    stage.facts = json!({});
    stage.press(ESC);
    stage.shot("declined", "idle");
    stage.ask(ask(&[("Which features do you want?", true, &["Auth", "Search"])]));
    (0..3).for_each(|_| stage.press(DOWN));
    stage.dialog("question-on-submit", "question");
    stage.facts = json!({});
    stage.press(ESC);
    stage.shot("question-dismissed", "idle");
}

fn menus(stage: &mut Stage) {
    stage.start("");
    stage.turn([vec![text("Hello.")]]);
    stage.wait("Hello.");
    stage.facts["user_opened"] = true.into();
    for command in
        ["model", "theme", "memory", "export", "help", "status", "config", "permissions", "rewind", "hooks"]
    {
        stage.press(&format!("/{command}"));
        stage.press("\r");
        match command {
            "model" => stage.dialog(command, "other"),
            // These are forms and tabs more than lists, so only their kind is labelled.
            _ => stage.snap(
                command,
                "confirming",
                json!({"kind": "other", "options": Value::Null, "selected": Value::Null}),
            ),
        }
        for _ in 0..3 {
            if !stage.term().text().contains("─\n❯") {
                stage.press(ESC);
            }
        }
    }
}
