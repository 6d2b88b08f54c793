//! `completions`, `man` and `schema`: the files that are installed beside the binary.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

const SCHEMA: &str = include_str!("../../config.schema.json");

#[derive(clap::Subcommand)]
pub enum Reference {
    /// Print a shell's completions
    Completions {
        /// The shell that will load them
        shell: clap_complete::Shell,
    },
    /// Print the main man page, or write all of them to a folder
    Man {
        /// Such as ~/.local/share/man/man1
        folder: Option<PathBuf>,
    },
    /// Print the JSON Schema of config.toml
    Schema,
}

impl Reference {
    pub fn run(self) -> Result<()> {
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => clap_complete::generate(shell, &mut public(), "maalem", &mut text),
            Self::Man { folder: None } => clap_mangen::Man::new(public()).render(&mut text)?,
            Self::Man { folder: Some(folder) } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(public(), &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
            Self::Schema => text.extend(SCHEMA.as_bytes()),
        }
        Ok(std::io::stdout().write_all(&text)?)
    }
}

/// The command line without its hidden commands, which the completion scripts would offer all the same.
fn public() -> clap::Command {
    let all = super::grammar();
    clap::Command::new("maalem")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .long_about(all.get_long_about().cloned().unwrap_or_default())
        .after_long_help(all.get_after_long_help().cloned().unwrap_or_default())
        .disable_help_subcommand(true)
        .args(all.get_arguments().cloned())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
