//! `osculate evaluate`

use std::path::PathBuf;

use clap::Args;
use osculate::{CrfModel, Model, TaggingMetrics};

use crate::data::{Expected, for_each_sequence, unlabelled};
use crate::flags::{Given, ReadFlags, ResourceFlags, SequenceFlags};
use crate::report::{crf, json, text};
use crate::saved::Saved;
use crate::scoring::Scorer;
use crate::{Console, Result};

const EXAMPLES: &str = "\
Examples:
  osculate evaluate churn.osc later.csv
  osculate evaluate from_python.osc test.parquet --target label --json";

/// Measures a model on rows with a known target, beside the best model with no features
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Evaluate {
    #[command(flatten)]
    given: Given,
    /// A model file
    model: PathBuf,
    /// Rows with the model's columns and its target
    data: PathBuf,
    /// The column of true values [default: the one that the model was fitted to]
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// Prints one JSON object in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sequences: SequenceFlags,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Evaluate {
    pub fn run(&self, console: &Console) -> Result<()> {
        match Saved::load(&self.model)? {
            Saved::Table(model) => self.evaluate_table(model, console),
            Saved::Crf(model) => self.evaluate_crf(&model, console),
        }
    }

    fn evaluate_crf(&self, model: &CrfModel, console: &Console) -> Result<()> {
        self.given.refuse::<Self>(|flag| !SequenceFlags::SHARED.contains(&flag), "on a CRF")?;
        let mut metrics = TaggingMetrics::default();
        for_each_sequence(&self.data, &self.sequences.options_for(model, &self.reading)?, |tokens| {
            let path = model.predict(&unlabelled(tokens)?)?.concat();
            let actual = tokens.iter().filter_map(|token| token.label.as_deref());
            metrics.add(actual.zip(path.iter().map(|&label| model.classes()[label].as_str())));
            Ok(())
        })?;
        console.print(&if self.json { crf::metrics_json(&metrics).to_string() } else { crf::metrics_text(&metrics) })
    }

    fn evaluate_table(&self, mut model: Model, console: &Console) -> Result<()> {
        self.given.refuse::<Self>(|flag| flag == "format", "except on a CRF")?;
        model.set_threads(Some(self.resources.threads()));
        let expected = Expected::of_model(&model, self.target.clone());
        let mut file = expected.open_labelled(&self.data, self.reading.options(&self.resources)?)?;
        let (mut scorer, mut rows) = (Scorer::new(&model), 0);
        while let Some(batch) = file.next(console)? {
            rows += batch.positions.len();
            self.resources.memory().check_metrics(rows, model.classes().len())?;
            scorer.add(&batch.data).map_err(|error| file.locate(error, |row| batch.positions.get(row).copied()))?;
        }
        file.announce("", console);
        let metrics = scorer.finish(console)?;
        console.print(&if self.json {
            json::metrics(&model, &metrics).to_string()
        } else {
            text::metrics(&model, &metrics)
        })
    }
}
