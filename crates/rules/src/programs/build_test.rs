//! The `build-test` preset. These programs run the project's code; the tables keep them from being pointed at other
//! code, from writing elsewhere, and from installing or publishing. See `flags` for the notation.

use super::Operands::{InOut, None, Read, Text};
use super::flags::{self, is_plain_word};
use super::{Preset, Program, Understood, Usage, certain, program, row};
use crate::glob::listed;
use crate::shell::ast::is_digits;
use crate::shell::{Arg, Command, Known, Touch};

const CARGO: &str = "-q -v -r -p= -j= -F= --quiet --verbose --release --package= --workspace --all --exclude= --jobs= \
    --features= --all-features --no-default-features --lib --bin= --bins --example= --examples --test= --tests --bench= \
    --benches --all-targets --profile=: --target=: --manifest-path=< --target-dir=/ --locked --offline --frozen --color= \
    --message-format= --keep-going --timings=?";
const CARGO_TEST: &str = "--doc --no-run --no-fail-fast";
/// What may follow `--`, by cargo's subcommand.
const CARGO_INNER: &[(&str, &str)] = &[
    (
        "test t bench nextest",
        "-q --nocapture --no-capture --show-output --exact --ignored --include-ignored --list --quiet --skip= \
         --test-threads= --format=: --color=",
    ),
    ("clippy", "-A= -D= -W= -F= --allow= --deny= --warn= --no-deps"),
    ("fmt", "--check -l --edition= --color="),
];
const GO: &str =
    "WORDS -a -n -v -x -race -trimpath -cover -covermode= -coverpkg= -tags= -p= -mod=(readonly,vendor) -json";
const JS_TEST: &str = "-t= -u -i --testNamePattern= --testPathPattern= --testPathPatterns= --grep= --run --ci --coverage=? \
    --no-coverage --watch=(false) --watchAll=(false) --no-watch --runInBand --verbose --silent=? --bail=? --no-cache \
    --passWithNoTests --detectOpenHandles --forceExit --maxWorkers= --testTimeout= --timeout= --updateSnapshot \
    --reporter=: --project=: --no-color --color --changed --onlyChanged --listTests --config=<";
const JS_CHECK: &str =
    "--fix --check --write --quiet --noEmit --max-warnings= --ext= --cache --mode=: --pretty=?";

#[rustfmt::skip]
const PROGRAMS: &[Program] = &[
    program("cargo/build cargo/b cargo/check cargo/c", None, &[CARGO]),
    program("cargo/clippy", None, &[CARGO, "--no-deps --fix --allow-dirty --allow-staged"]),
    program("cargo/test cargo/t cargo/bench", Text, &[CARGO, CARGO_TEST]),
    program("cargo/nextest/run cargo/nextest/list", Text, &[CARGO, CARGO_TEST, "-E= --no-capture --nocapture --retries="]),
    program("cargo/doc", None, &[CARGO, "--no-deps --document-private-items"]),
    program("cargo/fmt", None, &["-q -v -p= --all --check --package= --manifest-path=<"]),
    program("cargo/tree", None, &[CARGO, "-d -e= -i= --depth= --duplicates --edges= --invert= --prefix= --no-dedupe"]),
    program("cargo/metadata", None, &[CARGO, "--no-deps --format-version="]),
    program("rustfmt", Read, &["--check --edition= -l"]),
    program("go/build", Read, &[GO, "-o=>"]),
    program("go/vet", Read, &[GO]),
    program("go/test", Read, &[GO, "-run= -skip= -count= -timeout= -short -failfast -parallel= -shuffle= -bench= -benchmem \
        -benchtime= -cpu= -list= -coverprofile=>"]),
    program("go/list", Read, &[GO, "-m -deps -test -f="]),
    program("go/fmt go/doc", Read, &["WORDS -all -short"]),
    program("go/mod/verify go/mod/graph", None, &["WORDS -v"]),
    program("go/tool/cover", None, &["WORDS -func=<"]),
    program("gofmt", Read, &["WORDS -l -d -s -w"]),
    program("golangci-lint/run staticcheck", Read, &["-v --timeout= --fast"]),
    program("pytest py.test", Read, &["-q -v -x -s -l -k= -m= -r= -n= -W=(error,ignore,ignore::DeprecationWarning) \
        -p=(no:cacheprovider,no:warnings,no:randomly) --quiet --verbose --exitfirst --maxfail= --tb= --lf --ff --sw \
        --last-failed --failed-first --co --collect-only --no-header --no-summary --disable-warnings --durations= \
        --capture= --color= --showlocals --strict-markers --ignore=/ --deselect= --timeout= --doctest-modules --cov=? \
        --no-cov --cov-branch --cov-fail-under= --cov-report=(term,term-missing,html,xml,json) --log-cli-level= \
        --junitxml=> --junit-xml=> --fixtures --markers --asyncio-mode="]),
    program("unittest", Read, &["-v -q -f -b -k= -p= -s=/ -t=/"]),
    // Not in `read-only`, since `python -m` imports from the current folder first.
    program("json.tool", InOut, &["--indent= --sort-keys --compact"]),
    program("py_compile compileall", Read, &["-q"]),
    program("mypy pyright", Read, &["-p=: --strict --ignore-missing-imports --show-error-codes --no-error-summary --pretty \
        --check-untyped-defs --python-version="]),
    program("ruff/check ruff/format", Read, &["-q --check --diff --fix --no-fix --select= --ignore= --statistics --quiet \
        --output-format= --line-length= --no-cache"]),
    program("black isort flake8 pylint", Read, &["-q --check --check-only --diff --line-length= --max-line-length= --select= \
        --ignore= --disable= --count --statistics"]),
    program("pip/list pip/freeze pip/check pip/show pip3/list pip3/freeze pip3/check pip3/show uv/pip/list", Text, &["--format="]),
    program("npm/ls npm/list pnpm/ls pnpm/list pnpm/why npm/explain", Text, &["--depth= --all --json --prod"]),
    program("tsc vue-tsc", Read, &["WORDS -b -p=/ --build --project=/ --noEmit --pretty=? --skipLibCheck --strict --incremental"]),
    program("eslint", Read, &[JS_CHECK, "-f=: --format=:"]),
    program("prettier", Read, &["-c -l -w --check --write --list-different"]),
    program("biome/check biome/lint biome/format", Read, &["--write"]),
    program("vitest/run vitest jest mocha playwright/test bun/test", Read, &[JS_TEST]),
    program("vite/build next/build next/lint", None, &["--mode=:"]),
    program("node/--test", Read, &["--test-name-pattern= --test-only"]),
];

/// Tools that a project installs for itself, and so may be run through its package manager or by their path.
const NODE_TOOLS: &str = "tsc vue-tsc eslint prettier biome vitest jest mocha playwright vite next";
const PYTHON_TOOLS: &str =
    "pytest unittest json.tool py_compile compileall mypy pyright ruff black isort flake8 pylint pip";
const VIRTUAL_ENVS: &str = ".venv venv env";

/// First words of the names of scripts and make targets that build or check.
const TASKS: &str = "all build compile test tests check checks lint typecheck type types tsc format fmt vet clippy \
    coverage cover bench unit e2e integration verify validate doc docs help debug prettier eslint";
/// Words that may follow them, as in `test:unit` or `type-check`.
const TASK_DETAILS: &str = "check fix ci run dev prod production release fast quick short smoke cov race verbose once js ts \
    css py go rust web app api ui lib core client server frontend backend node browser style write";

const PACKAGE_MANAGER: &str = "STOP -s -r --silent --if-present --recursive --workspaces --workspace=/ --filter= -F= \
    --prefix=/ -C=/ --dir=/ --cwd=/";
const MAKE: &str =
    "-B -k -n -s -j=? -C=/ -f=< --jobs=? --dry-run --keep-going --silent --no-print-directory --always-make";

const NOT_COVERED: &str = "no rule covers it";

pub(super) fn usage(name: &str, args: &[Arg], command: &Command) -> Understood {
    let mut usage = tool(name, args, command)?;
    // They act on the project that holds the current folder.
    usage.add(Touch::List, &Arg::new("."));
    Ok(usage)
}

/// A program given by its path: understood if it is one of the project's installed tools.
pub(super) fn installed(command: &Command) -> Understood {
    let (name, mut folders) = (command.name(), command.args[0].text.rsplit('/').skip(1));
    let known = match (folders.next(), folders.next()) {
        (Some(".bin"), Some("node_modules")) => listed(NODE_TOOLS, name),
        (Some("bin"), Some(folder)) => {
            listed(VIRTUAL_ENVS, folder) && (listed(PYTHON_TOOLS, name) || is_python(name))
        }
        _ => false,
    };
    let program = certain(&command.args[0]).ok().filter(|_| known).ok_or(NOT_COVERED)?;
    let mut usage = usage(name, &command.args[1..], command)?;
    // Its folder and not the file, which is often a link to the system's interpreter.
    usage.add(Touch::List, &Arg::new(program.text.trim_end_matches(name)));
    Ok(usage)
}

fn is_python(name: &str) -> bool {
    name == "python"
        || name
            .strip_prefix("python3")
            .is_some_and(|minor| minor.is_empty() || minor.strip_prefix('.').is_some_and(is_digits))
}

fn tool(name: &str, args: &[Arg], command: &Command) -> Understood {
    let one_of = |arg: &Arg, table: &str| arg.exact().is_some_and(|word| listed(table, word));
    match (name, args) {
        ("cargo", _) => cargo(args, command),
        ("make" | "gmake", _) => make(args),
        (_, [flag, module, rest @ ..])
            if is_python(name) && flag.is("-m") && one_of(module, PYTHON_TOOLS) =>
        {
            tool(&module.text, rest, command)
        }
        ("uv" | "poetry" | "pipenv" | "pdm", [run, inner, rest @ ..])
            if run.is("run") && (one_of(inner, PYTHON_TOOLS) || inner.exact().is_some_and(is_python)) =>
        {
            tool(&inner.text, rest, command)
        }
        ("source" | ".", [script]) if is_activation(script) => {
            let mut usage = Usage::new(Preset::BuildTest);
            usage.add(Touch::Read, script);
            Ok(usage)
        }
        ("npx" | "bunx", [inner, rest @ ..]) if one_of(inner, NODE_TOOLS) => {
            let mut folders = command.cwd.iter().flat_map(|cwd| cwd.ancestors());
            if !folders.any(|folder| folder.join("node_modules/.bin").join(&inner.text).exists()) {
                return Err(format!(
                    "`{}` is not installed in the project, so it would be downloaded",
                    inner.text
                ));
            }
            tool(&inner.text, rest, command)
        }
        _ => match row(PROGRAMS, name, args) {
            Some((program, args)) => table_row(program, args, command),
            _ if listed("npm pnpm yarn bun", name) => package_script(name, args, command),
            _ => Err(NOT_COVERED.into()),
        },
    }
}

fn table_row(program: &Program, args: &[Arg], command: &Command) -> Understood {
    if args.iter().any(|arg| arg.is("--")) {
        return Err("what follows `--` is not known to be safe".into());
    }
    program.usage(Preset::BuildTest, args, command)
}

fn is_activation(script: &Arg) -> bool {
    let folder = script.exact().and_then(|path| path.strip_suffix("/bin/activate"));
    folder.is_some_and(|folder| listed(VIRTUAL_ENVS, crate::site::base_name(folder)))
}

fn cargo(args: &[Arg], command: &Command) -> Understood {
    let option = |arg: &&Arg| {
        arg.exact().is_some_and(|text| {
            listed("-q --quiet --offline --locked", text) || text.strip_prefix('+').is_some_and(is_plain_word)
        })
    };
    let args = &args[args.iter().take_while(option).count()..];
    let (own, inner) = args.split_at(args.iter().position(|arg| arg.is("--")).unwrap_or(args.len()));
    let (program, rest) = row(PROGRAMS, "cargo", own).ok_or(NOT_COVERED)?;
    if let [_, inner @ ..] = inner {
        let (_, table) =
            CARGO_INNER.iter().find(|(names, _)| listed(names, &own[0].text)).ok_or(NOT_COVERED)?;
        let parsed = flags::parse(&[table], inner)?;
        // Only a test takes a name there; for the others it would be a file.
        if parsed.dashes.is_some() || !parsed.operands.is_empty() && program.operands != Text {
            return Err("what follows `--` is not known to be safe".into());
        }
    }
    program.usage(Preset::BuildTest, rest, command)
}

fn task(name: &Arg) -> Result<(), String> {
    let mut words = name.exact().unwrap_or_default().split([':', '-', '_']);
    let known = words.next().is_some_and(|first| listed(TASKS, first))
        && words.all(|word| listed(TASKS, word) || listed(TASK_DETAILS, word));
    known.then_some(()).ok_or_else(|| format!("`{}` is not named like a build or a test", name.shown()))
}

fn make(args: &[Arg]) -> Understood {
    let parsed = flags::parse(&[MAKE], args)?;
    // A second folder, or a makefile after a folder, would be found from the first.
    if parsed.values("-C -f").count() > 1
        || parsed.values("-f").any(|file| file.is("-") || file.text.starts_with("/dev/"))
    {
        return Err("which makefile it runs cannot be told".into());
    }
    for target in &parsed.operands {
        let count = target.known == Known::Number && target.text.len() == 1 || is_digits(&target.text);
        if !(count && parsed.has("-j --jobs") || target.is("V=1") || target.is("VERBOSE=1")) {
            task(target)?;
        }
    }
    Ok(Usage::of(Preset::BuildTest, &parsed))
}

/// `npm test`, `pnpm --filter app run lint`, `yarn vitest run` and their like.
fn package_script(manager: &str, args: &[Arg], command: &Command) -> Understood {
    let tables = &[PACKAGE_MANAGER, if manager == "npm" { "-w=/" } else { "-w" }];
    let parsed = flags::parse(tables, args)?;
    let mut usage = Usage::of(Preset::BuildTest, &parsed);
    let (verb, rest) = args[args.len() - parsed.operands.len()..].split_first().ok_or(NOT_COVERED)?;
    let after_verb =
        flags::parse(tables, rest).map(|parsed| (&rest[rest.len() - parsed.operands.len()..], parsed));
    let (script, rest) = match (verb.exact().ok_or(NOT_COVERED)?, after_verb) {
        ("run" | "run-script", Ok(([], _))) => return Ok(usage),
        (verb @ ("run" | "run-script" | "exec"), Ok(([script, rest @ ..], parsed))) => {
            usage.flags(&parsed);
            if verb == "exec" && (manager == "npm" || !listed(NODE_TOOLS, &script.text)) {
                return Err(NOT_COVERED.into());
            }
            (script, rest)
        }
        ("test" | "t", _) => (&Arg::new("test"), rest),
        // Without `run`, these are the manager's own commands.
        (verb, _) if listed("npm bun", manager) || listed("help docs doc", verb) => {
            return Err(NOT_COVERED.into());
        }
        _ => (verb, rest),
    };
    let rest: Vec<Arg> = rest.iter().filter(|arg| !arg.is("--")).cloned().collect();
    if manager != "npm" && script.exact().is_some_and(|name| listed(NODE_TOOLS, name)) {
        usage.accesses.extend(tool(&script.text, &rest, command)?.accesses);
        return Ok(usage);
    }
    task(script)?;
    let parsed = flags::parse(
        &[JS_TEST, JS_CHECK, "-s --if-present --workspaces --workspace=/ -w=/ --filter="],
        &rest,
    )?;
    usage.flags(&parsed);

    parsed.operands.iter().for_each(|operand| usage.add(Touch::Read, operand));
    Ok(usage)
}
