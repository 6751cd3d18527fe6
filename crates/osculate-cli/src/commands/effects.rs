//! `osculate effects`

use std::path::PathBuf;

use clap::Args;
use osculate::internal::Feature;
use serde_json::json;

use crate::data::{Expected, fit_width};
use crate::flags::{ReadFlags, ResourceFlags};
use crate::report::json;
use crate::{Console, Result};

const EXAMPLES: &str = "\
Examples:
  osculate effects churn.osc churn.csv";

/// The table is held beside its features, for each of three values of a column.
const COPIES: u64 = 6;

/// Shows the average marginal effect of each column on the prediction, with its standard error
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Effects {
    /// A model file
    model: PathBuf,
    /// The rows to average over, with the model's columns
    data: PathBuf,
    /// Prints one JSON object in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Effects {
    pub fn run(&mut self, console: &Console) -> Result<()> {
        let _thrift = self.resources.thrift();
        let model = self.resources.load_table(&self.model, "effects")?;
        model.require(Feature::MarginalEffects)?;
        let expected = Expected::of_model(&model, None);
        let mut reader = expected.open(&self.data, self.reading.options(&self.resources)?)?;
        let table = fit_width(expected.features_only(reader.read_all()?.table, &[]), &model);
        self.resources.memory().take(COPIES * table.bytes() as u64, "the rows to average over")?;
        let effects = model.marginal_effects(&table).map_err(|error| reader.locate(error, 0))?;
        reader.notes().iter().for_each(|note| console.note(note));
        console.print(&match self.json {
            true => json!({ "rows": effects.rows, "effects": json::estimates(&effects), "notes": effects.notes })
                .to_string(),
            false => effects.to_string(),
        })
    }
}
