//! Paths: real targets, secrets, and what is protected.

use maalem_rules::{Call, Verdict, judge, project_of};
use serde_json::json;

use crate::world::{ALL_PRESETS, READ_ONLY, World};

#[test]
fn path_patterns_follow_gitignore_from_the_project() {
    World::new()
        .rules(r#"rule = [{ allow = ["Edit(src/**)", "Edit(*.md)", "Edit(/top/*.rs)", "Edit(lib)", "Read(~/code/other/**)", "Write(w/**)"] }]"#)
        .allow(&["Edit(src/a/b)", "Write(src/new)", "NotebookEdit(src/a.ipynb)", "Edit(x/a.md)", "Edit(top/a.rs)", "Edit(x/lib/a)"])
        .allow(&["Read(../other/notes.txt)", "Read(~/code/other/notes.txt)", "Grep(../other)", "Write(w/a)"])
        .ask(&["Edit(x/src/a)", "Edit(top/x/a.rs)", "Edit(../other/a.md)", "Edit(srcs/a)", "Read(src/main.rs)", "Edit(w/a)"]);
}

#[test]
fn a_path_is_judged_by_its_real_target() {
    let world = World::new();
    world.link("links/loop", "loop");
    for config in [ALL_PRESETS, r#"rule = [{ allow = ["Edit(**)", "Read(**)", "Bash(echo *)"] }]"#] {
        world
            .rules(config)
            .allow(&[
                "Write(src/../new/file)",
                "Edit(links/code/main.rs)",
                "Read(../proj/README.md)",
                "echo x > links/code/new",
            ])
            .ask(&[
                "Write(../x)",
                "Write(../proj-old/x)",
                "Write(links/out/notes.txt)",
                "Write(links/dangling)",
                "Write(links/out/a/b)",
            ])
            .ask(&[
                "Read(links/out/notes.txt)",
                "Write(new/../links/out/x)",
                "Write(links/out/../x)",
                "Write(links/loop)",
            ])
            .ask(&["echo x > links/dangling", "cd links/out && echo x > y"]);
    }
}

#[test]
fn patterns_stay_anchored_when_the_agent_moves() {
    let world = World::new();
    let rules = world.rules(r#"rule = [{ allow = "Edit(src/**)" }, { presets = "read-only" }]"#);
    let (other, src) = (world.env.home.join("code/other"), world.project.join("src"));
    let verdict =
        |tool, input, cwd| judge(&[&rules.policy], &Call { cwd, ..world.call(tool, &input) }).verdict;
    assert_eq!(verdict("Edit", json!({ "file_path": "main.rs" }), &src), Verdict::Allow);
    assert_eq!(verdict("Edit", json!({ "file_path": "src/main.rs" }), &other), Verdict::Ask);
    assert_eq!(verdict("Bash", json!({ "command": "cat ../README.md" }), &src), Verdict::Allow);
    assert_eq!(verdict("Bash", json!({ "command": "ls" }), &other), Verdict::Ask);
}

#[test]
fn the_presets_cover_claudes_own_tools() {
    let world = World::new();
    let edits = ["Edit(src/main.rs)", "Write(new/file.txt)", "NotebookEdit(a.ipynb)", "MultiEdit(README.md)"];
    world
        .rules(READ_ONLY)
        .allow(&[
            "Read(src/main.rs)",
            "Read(.env.example)",
            "Grep",
            "Grep(src)",
            r#"Glob({"pattern": "**/*.{rs,md}"})"#,
        ])
        .ask(&[
            "Read(.env)",
            "Read(links/settings)",
            "Read(~/.ssh/id_ed25519)",
            "Grep(..)",
            "Grep(.env)",
            "Read({})",
        ])
        .ask(&[
            r#"Grep({"glob": ".env"})"#,
            r#"Glob({"pattern": "../*"})"#,
            r#"Glob({"pattern": "/etc/*"})"#,
            r#"Glob({"pattern": "*/../../*"})"#,
        ])
        .ask(&edits);
    world.rules(r#"presets = ["edit-project"]"#).allow(&edits).ask(&[
        "Write(.env)",
        "Read(README.md)",
        "cargo test",
    ]);
}

#[test]
fn a_search_asks_only_if_it_would_open_a_secret() {
    let world = World::new();
    let searches = ["grep -r x src", "rg x", "Grep", "cat src/*", "find src -type f | xargs cat"];
    world.rules(READ_ONLY).allow(&searches);
    world.write("src/deploy.pem", "x");
    world.rules(READ_ONLY).ask(&searches).allow(&[
        "grep -r x --include='*.rs' src",
        "rg -t rust x",
        "ls | rg x",
        "wc -l src/*",
    ]);
}

#[test]
fn git_asks_only_if_it_would_print_a_secret() {
    let world = World::new();
    world.git("add -f .env");
    world.git("commit -qm secret");
    let blob = format!("git show {}", world.git("rev-parse HEAD:.env"));
    world
        .rules(READ_ONLY)
        .ask(&[
            "git show",
            "git log -p",
            "git diff HEAD~1",
            "git grep main",
            "git show HEAD -- '.e*'",
            "git cat-file -p HEAD:.env",
            &blob,
        ])
        .ask(&[
            "git ls-files | xargs cat",
            "git log -L1,5:.env",
            "git diff $(git merge-base HEAD HEAD~1)",
            "git -C src show",
            "git show :.env",
        ])
        .ask(&["git show --stat HEAD:.env", &blob.replace("show", "show -s")])
        .ask(&[
            "git log --stat -p --oneline --graph",
            "git show -s -p",
            "git diff-tree -p HEAD",
            "git grep -h -e main HEAD",
        ])
        .allow(&[
            "git diff",
            "git diff --cached",
            "git show HEAD~1",
            "git show --stat",
            "git log -p -- src",
            "git grep main src",
        ]);
    world.write(".env", "changed\n");
    world.rules(READ_ONLY).ask(&["git diff", "git diff HEAD"]).allow(&["git diff src"]);
    world.git("rm -qf .env");
    world.git("commit -qm gone");
    world.rules(READ_ONLY).ask(&["git show", "git log -p"]);
}

#[test]
fn a_secret_is_seen_in_a_folder_and_behind_a_tags_message() {
    let world = World::new();
    world.git("add -f config/server.key");
    world.git("commit -qm nested");
    world.rules(READ_ONLY).ask(&["git diff-tree -p HEAD"]);
    world.git("add -f .env");
    world.git("commit -qm top");
    world.git("tag -a -m Release v1");
    world.git("tag -a -m Release v0 HEAD~2");
    world.rules(READ_ONLY).ask(&["git show v1"]).allow(&["git show v0"]);
}

#[test]
fn a_denied_name_in_an_unknown_folder_is_put_to_the_user() {
    let world = World::new();
    world
        .rules("rule = [{ allow = 'Bash', deny = ['Read(.env)', 'Read(~/private/**)', 'Edit(*.lock)'] }]")
        .force_ask(&[
            "cat \"$ROOT/.env\"",
            "cd \"$D\" && cat .env",
            "head \"$BASE/private/a\"",
            "cat < \"$D/.env\"",
        ])
        .allow(&["cat \"$ROOT/README.md\"", "cd \"$D\" && cat Cargo.lock", "cat \"$FILE\""]);
}

#[test]
fn a_deny_under_a_folder_beats_an_ask_on_it() {
    let world = World::new();
    let rules = world.rules("rule = [{ ask = 'Edit(src)', deny = 'Edit(src/lib.rs)' }]");
    rules.deny(&["rm -r src"]).force_ask(&["rm -r src/util"]);
}

#[test]
fn a_device_is_written_to_but_never_replaced() {
    let world = World::new();
    let rules = world.rules(ALL_PRESETS);
    rules
        .ask(&["rm /dev/null", "chmod 644 /dev/null", "mv README.md /dev/null"])
        .allow(&["ls | tee /dev/null"]);
}

#[test]
fn a_denied_file_is_found_in_every_form_of_gits_index() {
    for setup in [
        "update-index --index-version 2",
        "update-index --skip-worktree Makefile",
        "update-index --index-version 4",
        "update-index --split-index",
        "init -q --object-format=sha256",
    ] {
        let world = World::new();
        if setup.starts_with("init") {
            std::fs::remove_dir_all(world.project.join(".git")).unwrap();
        }
        world.git(setup);
        world.git("add src docs");
        let rules = world.rules(&format!("{READ_ONLY}\nrule = [{{ deny = 'Read(src/util)' }}]"));
        world.write("docs/guide.md", "changed\n");
        rules.allow(&["git diff", "git diff src"]);
        world.write("src/util/mod.rs", "changed\n");
        rules.deny(&["git diff", "git diff src", "cd docs && git diff", "git diff -- src"]);
    }
}

#[test]
fn a_file_that_has_left_gits_index_is_still_seen() {
    let world = World::new();
    world.git("rm -q data.csv");
    world.rules(&format!("{READ_ONLY}\nrule = [{{ deny = 'Read(*.csv)' }}]")).allow(&["git diff"]).deny(&[
        "git diff --cached",
        "git diff HEAD",
        "git diff main",
        "git diff main --",
    ]);
}

#[test]
fn no_rule_approves_git_while_a_denied_file_could_be_among_what_it_prints() {
    let world = World::new();
    let blob = format!("git show {}", world.git("rev-parse HEAD:data.csv"));
    world.rules("rule = [{ allow = 'Bash(git *)' }]").allow(&[&blob]);
    world.rules("rule = [{ allow = 'Bash(git *)', deny = 'Read(*.csv)' }]").ask(&[&blob]);
}

#[test]
fn packed_files_are_read_only_by_their_full_and_harmless_names() {
    let world = World::new();
    ["app.log.gz", "pack.tar.gz", "pack.zip", "prod.env.gz"].iter().for_each(|name| world.write(name, ""));
    world
        .rules(READ_ONLY)
        .allow(&[
            "zcat app.log.gz | tail",
            "gzip -dc app.log.gz",
            "zgrep -ci error app.log.gz",
            "unzip -l pack.zip",
        ])
        .allow(&["tar -tzf pack.tar.gz", "tar tvf pack.tar.gz", "tar --list --file=pack.tar.gz"])
        .ask(&[
            "zcat prod.env.gz",
            "zcat prod.env",
            "zcat app.log",
            "gzip -d app.log.gz",
            "gzip app.log.gz -c",
        ])
        .ask(&[
            "zgrep -f .env app.log.gz",
            "zgrep x .env",
            "unzip pack.zip",
            "unzip -l pack.zip -d x",
            "unzip -l '*.zip'",
        ])
        .ask(&[
            "tar xf pack.tar.gz",
            "tar -tf ../other/notes.txt",
            "tar tfI pack.tar.gz ./x",
            "tar -tf host:pack.tar",
        ]);
}

#[test]
fn gits_settings_are_not_listed_if_they_hold_a_credential() {
    let world = World::new();
    world.git("config url.https://me:abc@example.com/.insteadOf https://example.com/");
    world
        .rules(READ_ONLY)
        .ask(&["git config --list", "git config --get-regexp url"])
        .allow(&["git config user.name"]);
}

#[test]
fn what_came_with_a_clone_cannot_turn_reading_into_running() {
    let world = World::new();
    world.write("vendor/HEAD", "ref: refs/heads/main\n");
    world.write("docs/--pre=x", "");
    world.write("tests/a .env", "");
    world.git("update-ref refs/tags/--output=m HEAD");
    world.rules(READ_ONLY).ask(&[
        "git -C vendor status",
        "cd vendor && git log",
        "cd docs && rg x *",
        "cd docs && ls | xargs rg x",
        "find tests -type f | xargs cat",
        "for f in tests/*; do cat $f; done",
        "git log $(git describe --tags)",
    ]);
}

#[test]
fn no_rule_approves_a_protected_write() {
    let world = World::new();
    world.link("hooks", ".git/hooks");
    world.link("../../.zshrc", "code/proj/dotfiles/zshrc");
    let rules =
        world.rules(r#"rule = [{ allow = ["*", "Bash(*)", "Edit(**)", "Edit(//**)", "Edit(.claude/**)"] }]"#);
    let files = ".git/hooks/pre-commit .git/config .GIT/config .claude/settings.local.json sub/.claude/commands/x.md .mcp.json \
        .maalem.toml .vscode/tasks.json .husky/pre-commit ~/.bashrc ~/.claude.json ~/state/maalem/audit.db \
        ~/claude-config/settings.json ~/.config/maalem/config.toml hooks/pre-push src/../.git/config dotfiles/zshrc";
    for file in files.split(' ') {
        let forms = [
            "Write(@)",
            "echo x >> @",
            "cp x @",
            "sed -i s/a/b/ @",
            "ls | tee @",
            "sudo mv x @",
            "ln -sf x @",
            "dd of=@",
        ];
        for form in forms {
            rules.ask(&[&form.replace('@', file)]);
        }
    }
    rules
        .ask(&[
            "cd .git/hooks && echo x > pre-push",
            "rm -rf .git",
            "mv ~/state ~/old",
            "cp -r ../other/.claude .",
            "cp -r ../other/. .",
        ])
        .ask(&[
            "git config core.hooksPath x",
            "curl -o.git/hooks/x y",
            "python3 -c 'open(\".claude/settings.json\", \"w\")'",
            "echo x > $F",
        ])
        .ask(&["tar -xf x.tar -C ~/claude-config", "python3 <<EOF\nopen('.mcp.json', 'w')\nEOF"])
        .allow(&[
            "Write(.github/workflows/ci.yml)",
            "Write(.gitignore)",
            "Write(.claude/worktrees/a/src/x.rs)",
            "Read(.git/config)",
        ]);
}

#[test]
fn path_restrictions_hold_in_the_shell_too() {
    World::new()
        .rules(r#"rule = [{ allow = ["*"] }, { deny = ["Read(.env)", "Edit(src/util/**)", "Edit(/etc/**)"], ask = "Edit(*.toml)" }]"#)
        .deny(&["Read(.env)", "Read(links/settings)", "Read(../other/.env)", "Write(.env)", "Edit(links/code/util/mod.rs)", "Write(/etc/x)"])
        .deny(&["cat .env", "cat < .env", "cat .en*", "less .env", "grep -r x .", "cp .env x", "git show HEAD:.env", "source .env"])
        .deny(&["echo x > src/util/a", "sed -i s/a/b/ src/util/mod.rs", "rm -rf src", "cd src && mv main.rs util/"])
        .force_ask(&["Edit(Cargo.toml)", "echo x >> Cargo.toml", "f() { cat .env; }; f"])
        .ask(&["python3 gen.py src/util/mod.rs"])
        .allow(&["cat src/util/mod.rs", "grep -r x src", "Edit(src/main.rs)", "Grep", "ls -a"]);
}

#[test]
fn a_project_is_the_git_root_and_never_home() {
    let world = World::new();
    let home = &world.env.home;
    std::fs::create_dir(home.join(".git")).unwrap();
    assert_eq!(project_of(&world.project.join("src/util"), home), Some(world.project.clone()));
    assert_eq!(project_of(&world.project.join("links/out"), home), Some(home.join("code/other")));
    assert_eq!(project_of(home, home), None);
    assert_eq!(project_of("/".as_ref(), home), None);
    let input = json!({ "command": "cat README.md" });
    let call = Call { project: None, ..world.call("Bash", &input) };
    assert_eq!(judge(&[&world.rules(READ_ONLY).policy], &call).verdict, Verdict::Ask);
}
