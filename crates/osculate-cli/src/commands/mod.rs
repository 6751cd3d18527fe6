//! The commands, a file each.

mod anova;
mod compare;
mod completions;
mod effects;
mod evaluate;
mod export;
mod fit;
mod inspect;
mod predict;
mod stability;

use clap::{Parser, Subcommand};

use crate::{Console, Result};

const EXAMPLES: &str = "\
Examples:
  osculate fit churn.csv --target left --holdout 0.2 -o churn.osc
  osculate predict churn.osc new.csv --keep customer -o scores.csv
  osculate evaluate churn.osc later.csv
  osculate inspect churn.osc

Exit status: 0 done, 1 a system fault, 2 bad usage or input, 3 model written but not converged, 130 interrupted.";

/// Fits generalised linear models, kernel machines, single neurons and chain CRFs by Newton's method
#[derive(Parser)]
#[command(name = "osculate", bin_name = "osculate", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Prints no notes and no progress, only warnings and errors
    #[arg(short, long, global = true, help_heading = "Messages")]
    pub quiet: bool,
    /// Prints a line for each step of a fit
    #[arg(short, long, global = true, conflicts_with = "quiet", help_heading = "Messages")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    Fit(Box<fit::Fit>),
    Predict(predict::Predict),
    Evaluate(evaluate::Evaluate),
    Inspect(inspect::Inspect),
    Effects(effects::Effects),
    Anova(anova::Anova),
    Stability(stability::Stability),
    Export(export::Export),
    Compare(Box<compare::Compare>),
    Completions(completions::Completions),
}

impl Command {
    /// Returns the exit status.
    pub fn run(&mut self, console: &Console) -> Result<u8> {
        match self {
            Self::Fit(command) => command.run(console),
            Self::Predict(command) => command.run(console).map(|()| 0),
            Self::Evaluate(command) => command.run(console).map(|()| 0),
            Self::Inspect(command) => command.run(console).map(|()| 0),
            Self::Effects(command) => command.run(console).map(|()| 0),
            Self::Anova(command) => command.run(console).map(|()| 0),
            Self::Stability(command) => command.run(console).map(|()| 0),
            Self::Export(command) => command.run().map(|()| 0),
            Self::Compare(command) => command.run(console).map(|()| 0),
            Self::Completions(command) => command.run().map(|()| 0),
        }
    }
}
