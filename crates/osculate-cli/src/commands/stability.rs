//! `osculate stability`

use std::path::{Path, PathBuf};

use clap::Args;
use osculate::internal::Feature;
use osculate::{Model, Stability as Index};

use crate::data::{Expected, fit_width};
use crate::flags::{ReadFlags, ResourceFlags};
use crate::report::text;
use crate::wording::figure;
use crate::{Console, Result};

const EXAMPLES: &str = "\
Examples:
  osculate stability scorecard.osc 2024.csv 2025.csv";

/// Shows how far the scores of some rows have moved from those of earlier ones: the population stability index
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Stability {
    /// A model file
    model: PathBuf,
    /// The rows to measure from, such as those of the fit. They need no target
    earlier: PathBuf,
    /// The rows to compare with them
    later: PathBuf,
    /// Prints one JSON object in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Stability {
    pub fn run(&mut self, console: &Console) -> Result<()> {
        let _thrift = self.resources.thrift();
        let model = self.resources.load_table(&self.model, "stability")?;
        model.require(Feature::Stability)?;
        let index =
            Index::of_scores(self.scores(&model, &self.earlier, console)?, self.scores(&model, &self.later, console)?)?;
        if self.json {
            return console.print(&serde_json::json!(index).to_string());
        }
        let mut grid = vec![["scores", "earlier", "later"].map(String::from).to_vec()];
        for band in &index.bands {
            let [earlier, later] = [band.earlier, band.later].map(|share| format!("{:.1}%", 100.0 * share));
            grid.push(vec![
                band.upper.map_or("the rest".into(), |upper| format!("below {}", figure(upper))),
                earlier,
                later,
            ]);
        }
        console.print(&format!("{}\npopulation stability index: {:.4}", text::grid(&grid), index.psi))
    }

    fn scores(&self, model: &Model, path: &Path, console: &Console) -> Result<Vec<f64>> {
        let expected = Expected::of_model(model, None);
        let mut reader = expected.open(path, self.reading.options(&self.resources)?)?;
        let mut scores = Vec::new();
        while let Some(batch) = reader.next_batch()? {
            let table = fit_width(expected.features_only(batch.table, &[]), model);
            scores.extend(model.scores_without_offsets(&table).map_err(|error| reader.locate(error, batch.first_row))?);
            self.resources.memory().take(4 * size_of_val(&scores[..]) as u64, "the scores")?;
        }
        reader.notes().iter().for_each(|note| console.note(note));
        Ok(scores)
    }
}
