//! `osculate anova`

use std::path::PathBuf;

use clap::Args;

use crate::saved::Saved;
use crate::{Console, Result};

const EXAMPLES: &str = "\
Examples:
  osculate fit trial.csv --formula 'cbind(dead, alive) ~ dose' --alpha 0 -o small.osc
  osculate fit trial.csv --formula 'cbind(dead, alive) ~ dose * sex' --alpha 0 -o large.osc
  osculate anova small.osc large.osc";

/// Tests whether each of some nested models fits better than the one before
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Anova {
    /// Two or more model files, fitted to the same rows: additive, or linear with --alpha 0
    #[arg(required = true, num_args = 2..)]
    models: Vec<PathBuf>,
    /// Prints one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

impl Anova {
    pub fn run(&self, console: &Console) -> Result<()> {
        let models = self.models.iter().map(|path| Saved::load_table(path, "anova")).collect::<Result<Vec<_>>>()?;
        let table = osculate::anova(&Vec::from_iter(&models))?;
        console.print(&if self.json { serde_json::json!(table).to_string() } else { table.to_string() })
    }
}
