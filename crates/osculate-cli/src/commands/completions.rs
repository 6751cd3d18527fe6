//! `osculate completions`

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::Result;

const EXAMPLES: &str = "\
Examples:
  source <(osculate completions bash)
  osculate completions fish > ~/.config/fish/completions/osculate.fish";

/// Prints a script that completes commands and flags in a shell
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Result<()> {
        // The generator panics if a write fails, as on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "osculate", &mut script);
        Ok(io::stdout().write_all(&script).and_then(|()| io::stdout().flush())?)
    }
}
