use maalem_protocol::Oldest;

use super::*;

fn bar(tabs: usize, badges: &[(usize, Badge)]) -> Bar {
    let tabs = (0..tabs).map(|id| Tab { id, name: format!("作業{id}"), active: id == 0, ..Tab::default() });
    let counts = Board::count(badges.iter().map(|(_, badge)| *badge));
    let oldest = badges.iter().any(|(_, badge)| *badge == Badge::Waiting).then(|| Oldest {
        who: "api".into(),
        what: "cargo test --workspace".into(),
        since: 0,
        spot: Spot::Here(7),
    });
    let keys = ["Alt a".into(), "Alt g".into()];
    let view = View { badges: badges.into(), counts, oldest, keys, ..View::default() };
    Bar { session: "work".into(), tabs: tabs.collect(), view, ..Bar::default() }
}

fn busy() -> Bar {
    bar(4, &[(0, Badge::Working), (1, Badge::Done), (3, Badge::Waiting), (3, Badge::Working)])
}

#[test]
fn the_bar_gives_up_its_least_urgent_parts_first() {
    let rows = [40, 60, 80, 130].map(|columns| busy().layout(columns, 125).text());
    assert_eq!(rows.join("|\n") + "|\n", include_str!("snapshot.txt"));
}

#[test]
fn a_waiting_agent_is_in_sight_and_one_click_away_at_any_size() {
    for (tabs, columns) in (1..=50).flat_map(|tabs| (40..=250).step_by(7).map(move |columns| (tabs, columns)))
    {
        for (waiting, active) in [(0, tabs - 1), (tabs - 1, 0), (tabs - 1, tabs / 2), (tabs / 3, tabs / 2)] {
            let mut bar = bar(tabs, &[(waiting, Badge::Waiting), (active, Badge::Working), (0, Badge::Done)]);
            bar.tabs.iter_mut().for_each(|tab| tab.active = tab.id == active);
            bar.arrows = tabs % 2 == 0;
            let line = bar.layout(columns, 5);
            let row = line.text();
            assert_eq!(width(&row), columns);
            assert!(row.contains("⚠ 1"), "{row}");
            let first = width(&row[..row.find('⚠').unwrap()]);
            assert_eq!(line.target_at(first), Some(Target::Tab(waiting)), "{row}");
        }
    }
}

#[test]
fn any_width_is_filled_exactly_and_a_notice_never_hides_the_count() {
    let mut bar = busy();
    (bar.view.notice, bar.mode) =
        (Some("config.toml:3: unknown key `alow`".into()), Some("RENAMEPANE".into()));
    for columns in 0..100 {
        let row = bar.layout(columns, 0).text();
        assert_eq!(width(&row), columns);
        assert!(columns < 40 || row.contains("⚠ 1") && row.contains("config.toml"), "{row}");
    }
}

#[test]
fn ascii_mode_draws_nothing_else_and_a_name_is_only_text() {
    let mut bar = bar(30, &[(20, Badge::Waiting), (1, Badge::Failed)]);
    bar.tabs.iter_mut().for_each(|tab| tab.name = "a\x1b[2Jb".repeat(9));
    (bar.view.ascii, bar.arrows) = (true, true);
    let row = bar.layout(120, 0).text();
    assert!(row.chars().all(|character| matches!(character, ' '..='~')) && row.contains("! 1"), "{row}");
}
