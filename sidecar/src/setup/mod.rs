//! Fitting maalem into the user's own Zellij and Claude Code, and checking that it fits.

mod change;
mod doctor;
mod hooks;
mod install;
mod presets;
pub(crate) mod programs;
pub(crate) mod zellij;

use anyhow::Result;

use crate::cli::output::Output;
use crate::client::Client;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put maalem in force for every Claude and every Zellij session
    Setup {
        #[command(flatten)]
        consent: install::Consent,
        /// Turn on a preset of allow rules
        #[arg(long = "preset", value_name = "NAME", value_parser = presets::ALL.map(|(name, _)| name))]
        presets: Vec<String>,
    },
    /// Take back what setup changed
    Uninstall(install::Consent),
    /// Check every link, and name the fix for a broken one
    Doctor,
}

impl Command {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        match self {
            Self::Setup { consent, presets } => install::setup(client, out, consent, presets).await,
            Self::Uninstall(consent) => install::uninstall(client, out, consent).await,
            Self::Doctor => doctor::run(client, out).await,
        }
    }
}
