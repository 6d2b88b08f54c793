//! Every command and the dashboard, with 1, 10 and 50 real agents in as many tabs.

use std::time::Duration;

use maalem_e2e::model::{ask, bash};
use maalem_e2e::{Block, Gate, Session, World, process, until};
use serde_json::json;

use crate::{Bench, median, ms, row, run, time};

const SIZES: [usize; 3] = [1, 10, 50];
/// Commands that can be run again and again, and the milliseconds that the everyday ones may take.
const REPEATABLE: [(&str, Option<u64>); 20] = [
    ("ls", Some(10)),
    ("status", Some(10)),
    ("inbox", Some(10)),
    ("audit", None),
    ("daemon status", None),
    ("pause", None),
    ("resume", None),
    ("trust", None),
    ("rules check Bash(ls)", None),
    ("rules backtest", None),
    ("rules suggest", None),
    ("wait a0 --until idle", None),
    ("capture a0 --out ../tmp", None),
    ("history --limit 100", None),
    ("show a0", None),
    ("search hello --limit 100", None),
    ("usage", None),
    ("digest", None),
    ("restore --dry-run", None),
    ("setup --dry-run", None),
];

type Timings = Vec<(String, Duration, Option<u64>)>;

fn press(session: &Session, key: &str, shown: impl Fn(&str) -> Option<usize>) -> Duration {
    std::thread::sleep(Duration::from_millis(100));
    let before = shown(&session.text());
    time(|| {
        session.send(key);
        session.wait_until("the key's effect", |screen| shown(screen) != before);
    })
}

pub fn dashboard_key(session: &Session) -> Duration {
    session.dashboard();
    let cursor = |screen: &str| screen.lines().position(|row| row.contains('▸'));
    let key = median((0..30).map(|round| press(session, ["\x1b[B", "\x1b[A"][round % 2], cursor)));
    session.send("q");
    session.wait_until("no dashboard", |screen| !screen.contains("? help"));
    key
}

/// The most that any instance of the plugin has logged.
pub fn plugin_memory(world: &World, with: &str) {
    let log = std::fs::read_to_string(world.zellij_log()).unwrap();
    let sizes = log.split("maalem's memory is within ").skip(1);
    let most = sizes.map(|rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap()).max().unwrap();
    let work = format!("{with}: the plugin's memory");
    row(&work, &format!("{most} MiB at most"), "Zellij's limit, 16 MiB", "", Some(("half", most <= 8)));
}

fn command(world: &World, words: &str) -> Duration {
    run(world, &Vec::from_iter(["maalem"].into_iter().chain(words.split(' '))), None)
}

/// Times a command on the request that `call` raises in a pane. `ID` stands for it.
fn answering(world: &World, call: Block, words: &str) -> Duration {
    let prompt = world.model.script("asks", [vec![call]]);
    world.fails(3, &["send", "a0", &prompt]);
    let request = world.request("the request", |_| true);
    let taken = command(world, &words.replace("ID", request["id"].as_str().unwrap()));
    world.maalem(&["wait", "a0"]);
    taken
}

/// Runs `work` on the session of a headless agent that has had a turn.
fn with_headless(world: &World, work: impl Fn(&str) -> Duration) -> Duration {
    world.maalem(&["spawn", "--name", "more"]);
    world.maalem(&["send", "more", "hi"]);
    let agent = world.agent("its turn", |agent| agent["name"] == "more" && agent["state"] == "idle");
    let taken = work(agent["session_id"].as_str().unwrap());
    world.maalem(&["kill", "more"]);
    taken
}

fn commands(world: &World) -> Timings {
    let mut timings = Timings::new();
    for (words, limit) in REPEATABLE {
        let name: Vec<_> = words
            .split(' ')
            .take_while(|word| {
                word.chars().all(char::is_lowercase) && *word != "hello" || *word == "--dry-run"
            })
            .collect();
        timings.push((
            format!("`{}`", name.join(" ")),
            median((0..21).map(|_| command(world, words))),
            limit,
        ));
    }
    let stuck = world.model.script("stuck", [vec![Gate::default().wait()]]);
    let others: [(&str, &dyn Fn() -> Duration); 12] = [
        ("`doctor`", &|| command(world, "doctor")),
        ("`events`, to its first line", &|| time(|| drop(world.lines(&["events"]).wait("a line", |_| true)))),
        ("`approve`", &|| answering(world, bash("touch asked"), "approve ID")),
        ("`deny`", &|| answering(world, bash("touch asked"), "deny ID -m No")),
        ("`answer`", &|| answering(world, ask(&[("Which?", false, &["A", "B"])]), "answer ID 2")),
        ("`send` to a pane, with its turn", &|| command(world, "send a0 hello")),
        ("`interrupt`", &|| {
            let _turn = world.lines(&["send", "a0", &stuck]);
            world.agent("the turn", |agent| agent["state"] == "thinking");
            command(world, "interrupt a0")
        }),
        ("`spawn`", &|| (command(world, "spawn --name more"), command(world, "kill more")).0),
        ("`kill`", &|| (command(world, "spawn --name more"), command(world, "kill more")).1),
        ("`attach`, to the agent's screen", &|| {
            with_headless(world, |_| {
                time(|| drop(world.term(&["maalem", "attach", "more"]).wait("Echo: hi")))
            })
        }),
        ("`restore` of one agent", &|| {
            with_headless(world, |_| {
                process::kill(world.processes(process::HOLDER)[0]);
                until("its end", || (world.json(&["restore", "--dry-run"]) != json!([])).then_some(()));
                command(world, "restore")
            })
        }),
        ("`forget` of one session", &|| {
            with_headless(world, |session| command(world, &format!("forget {session}")))
        }),
    ];
    timings.extend(others.map(|(name, work)| (name.into(), median((0..5).map(|_| work())), None)));
    timings
}

pub fn every_command(bench: &Bench) {
    let world = bench.world();
    world.config("presets = ['read-only']\n");
    world.write(world.project.join(".maalem.toml"), "");
    let session = Session::open(&world);
    let echo = median((0..30).map(|_| press(&session, "z", |screen| Some(screen.matches('z').count()))));
    let cat = median((0..50).map(|_| run(&world, &["cat"], None)));
    let mut agents = 0;
    let [one, ten, fifty] = SIZES.map(|size| {
        let mut opening = Vec::new();
        while agents < size {
            opening.push(command(&world, &format!("new a{agents} --tab --prompt hello")));
            let name = format!("a{agents}");
            world.agent("its turn", |agent| agent["name"] == name && agent["finished"] == true);
            agents += 1;
        }
        std::thread::sleep(Duration::from_secs(2));
        let mut timings = commands(&world);
        timings.push(("`new --tab`".into(), median(opening), None));
        // The cursor needs a second row to move to.
        world.maalem(&["spawn", "--name", "more"]);
        timings.push((
            format!("A dashboard key (a shell's echo: {})", ms(echo)),
            dashboard_key(&session),
            Some(30),
        ));
        world.maalem(&["kill", "more"]);
        timings
    });
    plugin_memory(&world, "50 agents in 50 tabs");
    println!(
        "\n| With agents in as many tabs (`cat`: {}) | 1 | 10 | 50 | Target |\n|---|---|---|---|---|",
        ms(cat)
    );
    for (index, (name, most, limit)) in fifty.iter().enumerate() {
        let target = limit.map(|limit| (format!("{limit} ms"), *most < Duration::from_millis(limit)));
        let target = target.as_ref().map(|(text, met)| (&**text, *met));
        row(name, &ms(one[index].1), &ms(ten[index].1), &ms(*most), target);
    }
}
