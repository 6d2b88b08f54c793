//! History over transcripts on disk: recorded ones, and made-up ones for each way that a file can go wrong.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use maalem_e2e::{World, process, until};
use serde_json::{Value, json};

fn world() -> World {
    let world = World::empty();
    world.install("maalem", env!("CARGO_BIN_EXE_maalem").as_ref());
    world
}

fn row(kind: &str, message: Value) -> String {
    json!({"type": kind, "cwd": "/w/a", "timestamp": "2026-12-01T23:30:00Z", "message": message}).to_string()
        + "\n"
}

fn prompt(text: &str) -> String {
    row("user", json!({"content": text}))
}

fn reply(id: &str, text: &str, output: u64) -> String {
    let usage = json!({"input_tokens": 10, "output_tokens": output});
    row(
        "assistant",
        json!({"id": id, "model": "claude-opus-4-5-20251101", "usage": usage, "content": [{"type": "text", "text": text}]}),
    )
}

fn path(world: &World, name: &str) -> PathBuf {
    world.home.join(format!(".claude/projects/-w-a/{name}.jsonl"))
}

fn append(world: &World, name: &str, bytes: impl AsRef<[u8]>) {
    let path = path(world, name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::File::options().append(true).create(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

fn store(world: &World) -> PathBuf {
    world.home.join(".local/state/maalem/history")
}

fn output_tokens(world: &World) -> Value {
    world.json(&["usage"])["totals"]["output_tokens"].take()
}

fn column(rows: &Value, field: &str) -> Vec<String> {
    let text = |row: &Value| row[field].as_str().map_or_else(|| row[field].to_string(), Into::into);
    rows.as_array().unwrap().iter().map(text).collect()
}

fn snippets(world: &World, words: &str) -> Vec<String> {
    column(&world.json(&["search", "--", words]), "snippet")
}

fn stderr(world: &World, arguments: &[&str]) -> String {
    world.fails(0, arguments)
}

fn sidecar(world: &World) -> u32 {
    world.json(&["daemon", "start"])["pid"].as_u64().unwrap() as u32
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|path| path.is_file())
}

#[test]
fn transcripts_of_three_versions_tell_the_same_story() {
    for (version, replies) in [("2.1.20", 10), ("2.1.200", 11), ("2.1.358", 11)] {
        let mut world = world();
        let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/transcripts").join(version);
        world.env.insert("CLAUDE_CONFIG_DIR".into(), recorded.display().to_string());
        let totals = &world.json(&["usage"])["totals"];
        assert_eq!(totals["input_tokens"], 120 * replies, "{version}");
        assert_eq!(totals["unpriced_models"], json!([]), "{version}");

        let session_with =
            |words| world.json(&["search", words])[0]["session_id"].as_str().unwrap().to_owned();
        let [first, fork, cleared] = ["登录", "Forked reply", "afresh"].map(session_with);
        let history = world.json(&["history"]);
        let mut listed = column(&history, "session_id");
        listed.retain(|id| ![&first, &fork, &cleared].contains(&id));
        assert_eq!((history.as_array().unwrap().len(), listed), (3, vec![]), "{version}");
        assert_eq!(snippets(&world, "Resumed reply"), ["Resumed reply."], "{version}");
        let fork = world.json(&["show", &fork]);
        assert_eq!((&fork["follows"], &fork["input_tokens"]), (&json!(first), &json!(120)), "{version}");

        let shown = world.json(&["show", &first[..8]]);
        assert_eq!((&shown["title"], &shown["project"]), (&json!("Login work"), &json!("/home/user/proj")));
        assert!(shown["resume"].as_str().unwrap().ends_with(&format!("claude --resume {first}")));
        let items = shown["items"].as_array().unwrap();
        let failed = items.iter().find(|item| item["tool"] == "Bash").unwrap();
        assert!(failed["is_error"] == true && failed["result"].as_str().unwrap().contains("missing-folder"));
        let survey = &items.iter().find(|item| item["subagent"].is_string()).unwrap()["items"];
        assert_eq!(survey[1]["result"], "surveyed", "{version}");
        let types = column(&shown["items"], "type").join(" ");
        assert!(
            types.contains("compacted") && types.ends_with("prompt error prompt reply"),
            "{version}: {types}"
        );
        assert!(world.maalem(&["show", &first]).contains("  │ ▸ Bash(echo surveyed)\n  │   ⎿ surveyed"));
        assert!(world.maalem(&["show", &first, "--markdown"]).contains("> ```\n> echo surveyed\n> ```"));
    }
}

#[test]
fn a_reply_in_several_rows_and_sessions_counts_once() {
    let world = world();
    let rows = [reply("m", "one", 2), reply("m", "two", 2), reply("m", "three", 300)];
    append(&world, "first", prompt("Go") + &rows[0] + &rows[1]);
    assert_eq!(output_tokens(&world), 2);
    append(&world, "first", &rows[2]);
    append(&world, "resumed", prompt("Go") + &rows.concat());
    let totals = &world.json(&["usage"])["totals"];
    assert_eq!((&totals["input_tokens"], &totals["output_tokens"]), (&json!(10), &json!(300)));
    assert_eq!(column(&world.json(&["usage", "--by", "session"])["rows"], "key"), ["first"]);
    assert_eq!(column(&world.json(&["show", "first"])["items"], "text"), ["Go", "one", "two", "three"]);
}

#[test]
fn each_file_is_under_its_own_parent_and_project() {
    let mut world = world();
    for (session, cwd) in [("s1", "/w/a_b"), ("s2", "/w/a.b"), ("s3", "/w/a/b")] {
        append(&world, session, reply(session, "Hi", 1).replace("/w/a", cwd));
    }
    append(&world, "s1/subagents/agent-x", reply("x", "near", 10));
    append(&world, "s2/subagents/flow/run/agent-y", reply("y", "deep", 100));
    append(&world, "agent-z", reply("z", "beside", 1000).replacen('{', r#"{"sessionId":"s3","#, 1));
    sidecar(&world);
    world.write("other/projects/-w-c/s4.jsonl", &reply("s4", "Hi", 10_000).replace("/w/a", "/w/c"));
    world.env.insert("CLAUDE_CONFIG_DIR".into(), world.home.join("other").display().to_string());
    let rows = &world.json(&["usage", "--by", "project"])["rows"];
    assert_eq!(column(rows, "key"), ["/w/c", "/w/a/b", "/w/a.b", "/w/a_b"]);
    assert_eq!(column(rows, "output_tokens"), ["10000", "1001", "101", "11"]);
    assert_eq!(column(&world.json(&["search", "deep"]), "session_id"), ["s2"]);
    assert_eq!(column(&world.json(&["history", "--project", "a.b"]), "session_id"), ["s2"]);
    assert!(world.maalem(&["show", "s3"]).contains("│ ● beside"));
    assert!(world.fails(1, &["show", "s"]).contains("several"));

    world.maalem(&["daemon", "stop"]);
    append(&world, "s1", reply("later", "Hi", 100_000));
    assert_eq!(output_tokens(&world), 111_113, "a folder is remembered");
}

#[test]
fn damage_is_counted_and_every_row_arrives_once() {
    let world = world();
    let cut = reply("a", "kiwi 日本", 1);
    let (head, rest) = cut.as_bytes().split_at(cut.find('日').unwrap() + 1);
    append(&world, "s", [prompt("kiwi first").as_bytes(), head].concat());
    assert_eq!(snippets(&world, "kiwi"), ["kiwi first"]);
    process::kill(sidecar(&world));
    append(&world, "s", rest);
    append(&world, "s", reply("b", "kiwi left", 10).trim_end().to_owned() + &reply("c", "kiwi right", 100));
    append(&world, "s", "\0".repeat(5000) + &reply("d", "kiwi HALF", 1000).replace("HALF", "\\ud83d"));
    append(&world, "s", "{\"type\":\"new-in-2028\",\"message\":7}\r\n\nnot a row\n");
    append(&world, "s", cut[..60].to_owned() + &reply("e", "kiwi glued", 10_000));
    append(&world, "s", reply("f", "kiwi unended", 100_000).trim_end());
    assert_eq!(output_tokens(&world), 111_111);
    let mut found = snippets(&world, "kiwi");
    found.sort();
    assert_eq!(found.join(",").replace("kiwi ", ""), "first,glued,left,right,unended,日本,\u{fffd}");
    assert_eq!(world.json(&["history"])[0]["damaged_rows"], 2);
    assert!(stderr(&world, &["show", "s"]).contains("2 damaged rows"));
}

#[test]
fn the_index_follows_a_file_that_is_huge_cut_replaced_or_deleted() {
    let world = world();
    let result =
        |size| row("user", json!({"content": [{"type": "tool_result", "content": "x".repeat(size)}]}));
    let start = prompt("apple") + &reply("a", "One", 1);
    append(&world, "s", start.clone() + &result(20 << 20) + &reply("b", "banana", 10));
    assert_eq!((snippets(&world, "banana").len(), output_tokens(&world)), (1, json!(11)));
    let status = fs::read_to_string(format!("/proc/{}/status", sidecar(&world))).unwrap();
    let peak: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < 100_000, "{peak} kB");

    fs::write(path(&world, "s"), &start).unwrap();
    assert_eq!((snippets(&world, "banana").len(), output_tokens(&world)), (0, json!(1)));
    fs::write(path(&world, "s"), prompt("lemon") + &reply("c", "A longer file than before", 100)).unwrap();
    assert_eq!(["apple", "lemon"].map(|word| snippets(&world, word).len()), [0, 1]);
    fs::remove_file(path(&world, "s")).unwrap();
    assert_eq!((snippets(&world, "lemon").len(), output_tokens(&world)), (0, json!(100)));
    assert!(world.fails(1, &["show", "s"]).contains("deleted"));
    assert_eq!(world.json(&["history"]), json!([]));
    assert_eq!(column(&world.json(&["history", "--all"]), "kept"), ["deleted"]);
}

#[test]
fn any_text_is_a_query_and_the_closest_match_is_first() {
    let world = world();
    let texts = [
        "Use c++ or \"Rust\" -> NOT (both)*",
        "数据库连接失败了",
        "Café 🦀 time",
        "src/auth/login.rs broke",
        "c is old",
    ];
    append(
        &world,
        "s",
        texts.map(prompt).concat() + &reply("m", "The broke window has a login \x1b[2J form", 1),
    );
    let cases = [
        ("c++", 0),
        ("\"Rust", 0),
        ("->", 0),
        ("NOT (", 0),
        (")*", 0),
        ("连接", 1),
        ("库", 1),
        ("cafe", 2),
        ("🦀", 2),
        ("auth/login.rs", 3),
        ("LOGIN broke", 3),
        ("aut", 3),
    ];
    for (query, text) in cases {
        assert_eq!(snippets(&world, query).first().map(|found| &**found), Some(texts[text]), "{query}");
    }
    for query in ["", " ", "接连", "a:b AND ^", "'; DROP TABLE entry; --", "\\", "%"] {
        assert_eq!(snippets(&world, query), [""; 0], "{query}");
    }
    assert_eq!(column(&world.json(&["search", "login", "--kind", "reply"]), "kind"), ["reply"]);
    assert_eq!(world.json(&["search", "login", "--since", "2026-12-05"]), json!([]));
    assert!(!(world.maalem(&["search", "window"]) + &world.maalem(&["show", "s"])).contains('\x1b'));
}

#[test]
fn punctuation_is_found_only_where_its_signs_are_adjacent() {
    let world = world();
    append(&world, "a", ["a<=>b", "a <= b => c", "costs 5 €", "x ≠→ y 🎉"].map(prompt).concat());
    assert_eq!(snippets(&world, "<=>"), ["a<=>b"]);
    assert_eq!(snippets(&world, "=> <=").len(), 2);
    assert_eq!(snippets(&world, "€"), ["costs 5 €"]);
    assert_eq!(snippets(&world, "🎉 ≠→"), ["x ≠→ y 🎉"]);
    assert!(snippets(&world, "→≠").is_empty() && snippets(&world, "€ =").is_empty());
}

#[test]
fn a_filter_reaches_matches_behind_thousands_that_it_turns_down() {
    let world = world();
    let old = |line: String| line.replace("2026-12-01", "2026-10-01");
    append(&world, "old", old(prompt("common question")) + &old(reply("m", "common answer", 1)));
    world.json(&["history"]);
    append(&world, "new", prompt("common noise").repeat(2500));
    let found = |filter: &[&str]| column(&world.json(&[&["search", "common"], filter].concat()), "snippet");
    assert_eq!(found(&["--session", "old"]), ["common question", "common answer"]);
    assert_eq!(found(&["--until", "2026-11-01"]), ["common question", "common answer"]);
    assert_eq!(found(&["--kind", "reply"]), ["common answer"]);
    assert!(found(&["--kind", "title"]).is_empty());
}

#[test]
fn usage_goes_by_local_days_and_never_calls_a_model_free() {
    let mut world = world();
    let usage = json!({"input_tokens": 1_000_000, "output_tokens": 1_000_000, "cache_read_input_tokens": 1_000_000,
        "cache_creation_input_tokens": 3_000_000, "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000}});
    let spend = |model: &str| row("assistant", json!({"id": model, "model": model, "usage": usage}));
    append(&world, "s", spend("us.anthropic.claude-sonnet-4-5-20250929-v1:0") + &spend("home-made"));
    for (zone, day) in [("UTC0", "2026-12-01"), ("JST-9", "2026-12-02")] {
        world.env.insert("TZ".into(), zone.into());
        assert_eq!(column(&world.json(&["usage", "--until", day])["rows"], "key"), [day]);
    }
    let costs = || column(&world.json(&["usage", "--by", "model"])["rows"], "cost_usd");
    assert_eq!(costs(), ["31.8", "null"]);
    assert!(stderr(&world, &["usage"]).contains("home-made is unpriced"));
    assert!(world.maalem(&["usage"]).contains("$31.80 + unpriced  ████████████████"));
    world.config("[price.home-made]\ninput = 10\noutput = 0.5\ncache_read = 0\n");
    assert_eq!(costs(), ["55.5", "31.8"]);
    world.config("[price.home-made]\ninput = -1\noutput = 1\n");
    assert!(stderr(&world, &["usage"]).contains("config.toml:2: a price is"));
}

#[test]
fn a_long_prompt_and_fast_mode_have_prices_of_their_own() {
    let world = world();
    for (input, speed) in [(100_000, "standard"), (200_000, "standard"), (1, "fast")] {
        let usage = json!({"input_tokens": input, "speed": speed});
        append(
            &world,
            "s",
            row("assistant", json!({"id": input.to_string(), "model": "claude-haiku-5-5", "usage": usage})),
        );
    }
    assert_eq!(column(&world.json(&["usage", "--by", "model"])["rows"], "cost_usd"), ["0.1", "0.01", "null"]);
}

#[test]
fn what_cannot_be_rebuilt_outlives_a_damaged_index() {
    let world = world();
    append(&world, "gone", prompt("apple") + &reply("a", "Hi", 1));
    assert_eq!(output_tokens(&world), 1);
    fs::remove_file(path(&world, "gone")).unwrap();
    world.config("archive = true\n");
    append(&world, "kept", prompt("banana") + &reply("b", "Hi", 10));
    append(&world, "here", prompt("lemon") + &reply("c", "Hi", 100));
    assert_eq!(output_tokens(&world), 111);
    fs::remove_file(path(&world, "kept")).unwrap();
    let check = || {
        assert_eq!(["apple", "banana", "lemon"].map(|word| snippets(&world, word).len()), [0, 1, 1]);
        assert!(world.maalem(&["show", "kept"]).contains("❯ banana"));
    };
    check();
    assert!(files(&store(&world)).all(|file| file.metadata().unwrap().permissions().mode() & 0o077 == 0));

    let spoil = |name: &str, offset| {
        world.maalem(&["daemon", "stop"]);
        for file in [name.to_owned(), format!("{name}-wal")] {
            let file = fs::File::options().write(true).open(store(&world).join(file)).unwrap();
            file.write_all_at(&vec![7; 1 << 20], offset).unwrap();
        }
    };
    spoil("index.db", 0);
    check();
    assert!(store(&world).join("index.damaged").exists());
    assert_eq!(output_tokens(&world), 111);
    spoil("ledger.db", 0);
    assert!(stderr(&world, &["usage"]).contains("the ledger was damaged"));
    check();
    assert_eq!(output_tokens(&world), 110);
    fs::remove_dir_all(store(&world)).unwrap();
    assert_eq!(snippets(&world, "lemon").len(), 1);
}

#[test]
fn forgetting_leaves_no_trace_and_lasts() {
    let world = world();
    world.config("archive = true\n[[rule]]\ndeny = ['Bash(rm *)']\n");
    for (session, word, cwd) in
        [("s1", "zebrafish", "/w/a"), ("s2", "quokka", "/w/b"), ("s3", "stays", "/w/c")]
    {
        append(&world, session, (prompt(word) + &reply(session, word, 1)).replace("/w/a", cwd));
        let event = json!({"hook_event_name": "PreToolUse", "session_id": session, "cwd": world.project,
            "tool_name": "Bash", "tool_input": {"command": format!("rm {word}")}});
        world.output(&["hook"], &event.to_string());
    }
    assert_eq!(snippets(&world, "zebrafish").len(), 2);
    world.maalem(&["forget", "s1"]);
    world.maalem(&["forget", "--project", "/w/b"]);
    for file in files(&world.home.join(".local")) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("ebrafish") && !text.contains("uokka"), "{}", file.display());
    }
    assert_eq!(column(&world.json(&["audit"]), "session_id"), ["s3"]);
    assert!(world.fails(1, &["forget", "--project", "/w/b"]).contains("no project"));

    world.maalem(&["daemon", "stop"]);
    files(&store(&world))
        .filter(|file| file.to_string_lossy().contains(".db"))
        .for_each(|file| fs::remove_file(file).unwrap());
    append(&world, "s1", reply("later", "zebrafish", 1));
    assert_eq!(column(&world.json(&["history"]), "session_id"), ["s3"]);
}

#[test]
fn new_rows_reach_events_and_followers_once() {
    let world = world();
    append(&world, "s", prompt("old"));
    let mut follower = world.lines(&["show", "s", "--follow"]);
    follower.wait("the past", |item| item["text"] == "old");
    let mut events = world.lines(&["events"]);
    // Nothing tells when `events` has connected, except the first row that reaches it.
    std::thread::scope(|scope| {
        let listening = scope.spawn(|| events.wait("any row", |event| event["type"] == "row"));
        until("a listener", || {
            append(&world, "ping", prompt("ping"));
            listening.is_finished().then_some(())
        });
    });
    let line = reply("m", "new", 1);
    append(&world, "s", &line[..20]);
    append(&world, "s", &line[20..]);
    append(&world, "s/subagents/agent-x", prompt("last"));
    assert_eq!(events.wait("the last", |event| event["text"] == "last")["subagent"], "x");
    follower.wait("the last", |item| item["text"] == "last");
    events.seen.retain(|event| event["session_id"] == "s");
    assert_eq!(column(&json!(events.seen), "text"), ["new", "last"]);
    assert_eq!(column(&json!(follower.seen), "text"), ["old", "new", "last"]);
}

#[test]
fn a_store_that_was_killed_again_and_again_equals_a_clean_one() {
    let world = world();
    let padding = row("user", json!({"content": [{"type": "tool_result", "content": "x".repeat(4000)}]}));
    for session in 0..12 {
        // Each repeats some replies of the one before.
        let turn = |n: u64| {
            prompt(&format!("word{} of {session}", n % 7)) + &reply(&n.to_string(), "Hi", n) + &padding
        };
        append(
            &world,
            &format!("s{session}"),
            (session * 200..session * 200 + 250).map(turn).collect::<String>(),
        );
    }
    let answers = || {
        [&["usage", "--by", "session"][..], &["history"], &["search", "word3", "-n", "5000"]]
            .map(|ask| world.json(ask))
    };
    let began = std::time::Instant::now();
    let clean = answers();
    let whole_run = began.elapsed();
    assert_eq!(clean[0]["totals"]["output_tokens"], (0..2450).sum::<u64>());
    world.maalem(&["daemon", "stop"]);
    fs::remove_dir_all(store(&world)).unwrap();
    for _ in 0..12 {
        let pid = sidecar(&world);
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) % 1000;
        std::thread::sleep(whole_run * random as u32 / 3000);
        process::kill(pid);
        until("the sidecar to die", || (!process::is_alive(pid)).then_some(()));
    }
    assert_eq!(answers(), clean);
    assert!(!files(&store(&world)).any(|file| file.to_string_lossy().contains("damaged")));
}
