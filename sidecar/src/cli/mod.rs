//! The command line. Each file beside this one holds the commands of one subject.

pub(crate) mod agents;
mod attach;
mod audit;
mod backtest;
mod daemon;
pub(crate) mod headless;
pub(crate) mod inbox;
pub(crate) mod new;
pub(crate) mod output;
mod parse;
mod reference;
mod rules;
mod status;
pub(crate) mod time;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use maalem_protocol::{Call, FailureKind};
use output::Output;

use crate::client::Client;
use crate::{chat, history, holder, hook, remote, restore, setup, zellij};

const AFTER_HELP: &str = "\
Exit codes: 0 done, 1 failed, 2 usage, 3 the agent waits for an answer, 4 timed out.

Rules and settings are in ~/.config/maalem/config.toml. `maalem doctor` checks the installation.";

/// Puts the options that every command takes below its own.
const LAST: usize = 900;

/// Supervises Claude Code agents
///
/// With no command, opens Zellij with maalem's bar, which shows the state of each `claude` that you start in a pane.
/// Rules answer the routine prompts, and the inbox holds the rest.
#[derive(Parser)]
#[command(name = "maalem", version, after_long_help = AFTER_HELP)]
struct Arguments {
    /// With no command: the Zellij session to open or re-attach [default: maalem]
    #[arg(short, long, value_name = "NAME")]
    session: Option<String>,
    /// With no command: the layout of a new session, which is default, grid, sidebar or a file
    #[arg(short, long)]
    layout: Option<String>,
    /// Do it on another machine, over ssh
    #[arg(long, global = true, display_order = LAST)]
    host: Option<String>,
    /// Print JSON
    #[arg(long, global = true, display_order = LAST)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the agents
    Ls,
    /// Print every change, one a line, until stopped
    Events {
        /// Only this agent, by name or id
        agent: Option<String>,
    },
    /// Print the counts on one line, for a status bar or a prompt
    Status(status::Options),

    /// List what agents are waiting on
    Inbox,
    /// Approve a permission, a plan or a folder
    Approve(inbox::Approve),
    /// Refuse a request
    Deny(inbox::Deny),
    /// Answer a question
    Answer(inbox::Choose),
    /// Stop all automatic approval
    Pause {
        /// Also make every agent ask at its next tool call, in any mode
        #[arg(long)]
        all: bool,
    },
    /// Start automatic approval again
    Resume,
    /// Try out the rules
    #[command(subcommand)]
    Rules(rules::Rules),
    /// Accept the allow rules in a repository's .maalem.toml as it is now
    Trust {
        /// A folder of the repository [default: this one]
        folder: Option<std::path::PathBuf>,
    },
    /// List past decisions
    Audit(audit::Filter),

    /// Open a pane with a new agent
    New(new::New),
    /// Bring back the agents that a reboot or a killed Zellij ended
    Restore(restore::cli::Restore),
    /// Run one prompt in a hidden Claude and print the reply
    Run(headless::Run),
    /// Start a headless agent
    Spawn(headless::Start),
    /// Send a prompt to an agent and print the reply
    Send(headless::Send),
    /// Wait for the end of an agent's turn, or for a state
    Wait(agents::Wait),
    /// Stop an agent's turn
    Interrupt(Target),
    /// Show a headless agent's screen here; Ctrl-\ detaches
    Attach(Target),
    /// End an agent
    Kill(Target),

    #[command(flatten)]
    Chat(chat::Command),
    #[command(flatten)]
    History(history::cli::Command),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Reference(reference::Reference),

    /// Read a Claude Code screen from a file or stdin
    Parse(parse::Parse),
    /// Save an agent's screen and its reading
    Capture(parse::Capture),
    /// Manage the sidecar
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Take one of Claude Code's hook events on stdin
    Hook,
    #[command(hide = true)]
    Bridge { server_pid: u32, lease: String, session: String },
    #[command(hide = true)]
    Stdio,
    #[command(hide = true)]
    Hold(holder::Options),
}

#[derive(clap::Args)]
struct Target {
    /// The agent's name or id
    agent: String,
}

/// The whole command line, hidden commands included.
pub fn grammar() -> clap::Command {
    Arguments::command()
}

impl Arguments {
    /// Exits on a misuse. Clap's own check of options against commands would also refuse `--json` before one.
    fn read() -> Self {
        let arguments = Self::parse();
        if arguments.command.is_some() && (arguments.session.is_some() || arguments.layout.is_some()) {
            let message = "--session and --layout open Zellij, so no command can follow them";
            grammar().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
        }
        arguments
    }
}

impl Command {
    /// For any other command, ssh must not swallow the input of the script that runs it.
    fn reads_stdin(&self) -> bool {
        match self {
            Self::Run(run) => run.reads_stdin(),
            Self::Parse(parse) => parse.reads_stdin(),
            Self::Rules(rules::Rules::Check { call, .. }) => call.is_none(),
            _ => false,
        }
    }
}

pub fn main() -> ExitCode {
    let mut words = std::env::args_os();
    if words.next().is_some_and(|name| std::path::Path::new(&name).ends_with(holder::editor::NAME)) {
        return holder::editor::run().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    // The hook runs before every tool call, and has no use for the rest of the grammar.
    let arguments = (!words.eq(["hook"])).then(Arguments::read);
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(
            |runtime| {
                let outcome = tokio::task::LocalSet::new().block_on(&runtime, run(arguments));
                // A thread that waits for a lock or for stdin would otherwise be waited for.
                runtime.shutdown_background();
                outcome
            },
        );
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    output::warn(format!("{error:#}"));
    match error.downcast_ref::<crate::Error>().map(|error| error.kind) {
        Some(FailureKind::Waiting) => 3.into(),
        Some(FailureKind::TimedOut) => 4.into(),
        _ => ExitCode::FAILURE,
    }
}

async fn run(arguments: Option<Arguments>) -> anyhow::Result<()> {
    let Some(Arguments { session, layout, host, json, mut command }) = arguments else { return hook().await };
    let (client, out) = (&Client::own()?, Output { json });
    match (host.filter(|host| host != maalem_protocol::LOCAL), &mut command) {
        (None, _) => {}
        (
            Some(host),
            Some(Command::Send(headless::Send { agent, .. }) | Command::Attach(Target { agent })),
        ) => {
            *agent = remote::cli::locate(client, &host, agent).await?;
        }
        (Some(_), None | Some(Command::Chat(_))) => {
            anyhow::bail!("this cannot be done with --host: use `ssh -t`")
        }
        (Some(_), Some(Command::History(history::cli::Command::Forget(forget)))) if forget.asks() => {
            anyhow::bail!("forget cannot ask for your consent through --host: pass --yes")
        }
        (Some(host), Some(command)) => {
            std::process::exit(remote::cli::run_there(client, &host, command.reads_stdin()).await?.into())
        }
    }
    let Some(command) = command else {
        let (session, layout) =
            (session.as_deref().unwrap_or("maalem"), layout.as_deref().unwrap_or("default"));
        return zellij::launch::run(client, session, layout).await;
    };
    match command {
        Command::Ls => agents::ls(client, out).await,
        Command::Events { agent } => agents::events(client, out, agent).await,
        Command::Status(options) => options.run(client, out).await,
        Command::Inbox => inbox::list(client, out).await,
        Command::Approve(approve) => approve.run(client, out).await,
        Command::Deny(deny) => deny.run(client, out).await,
        Command::Answer(choose) => choose.run(client, out).await,
        Command::Pause { all } => inbox::pause(client, out, Some(all)).await,
        Command::Resume => inbox::pause(client, out, None).await,
        Command::Rules(rules) => rules.run(&client.paths, out),
        Command::Trust { folder } => rules::trust(client, out, folder).await,
        Command::Audit(filter) => filter.run(&client.paths, out),
        Command::New(new) => new.run(client, out).await,
        Command::Restore(restore) => restore.run(client, out).await,
        Command::Stdio => remote::cli::stdio(client).await,
        Command::Run(run) => run.run(client, out).await,
        Command::Spawn(start) => start.spawn(client, out).await,
        Command::Send(send) => send.run(client, out).await,
        Command::Wait(wait) => wait.run(client, out).await,
        Command::Interrupt(Target { agent }) => Ok(client.call(&Call::Interrupt { agent }).await?),
        Command::Attach(Target { agent }) => attach::run(client, agent).await,
        Command::Kill(Target { agent }) => Ok(client.call(&Call::Kill { agent }).await?),
        Command::Chat(command) => command.run(client, out).await,
        Command::History(command) => command.run(client, out).await,
        Command::Setup(command) => command.run(client, out).await,
        Command::Reference(reference) => reference.run(),
        Command::Parse(parse) => parse.run(&client.paths, out),
        Command::Capture(capture) => capture.run(client, out).await,
        Command::Daemon(daemon) => daemon.run(client, out).await,
        Command::Hook => hook().await,
        Command::Bridge { server_pid, lease, session } => {
            Ok(zellij::bridge::run(client.clone(), server_pid, &lease, &session).await?)
        }
        Command::Hold(options) => {
            holder::run(client.clone(), options).await;
            Ok(())
        }
    }
}

async fn hook() -> anyhow::Result<()> {
    if let Ok(client) = Client::own()
        && let Some(answer) = hook::run(&client).await
    {
        writeln!(std::io::stdout(), "{answer}")?;
    }
    Ok(())
}
