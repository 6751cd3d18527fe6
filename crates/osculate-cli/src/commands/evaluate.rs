//! `osculate evaluate`

use std::path::{Path, PathBuf};

use clap::Args;
use osculate::internal::{counted, find_column};
use osculate::{CrfModel, Model, TaggingMetrics};
use osculate_io::check_output;

use crate::data::for_each_block;
use crate::flags::{self, Given, ReadFlags, ResourceFlags, SequenceFlags};
use crate::report::model_page::ModelPage;
use crate::report::sample::Sample;
use crate::report::{crf, targets, text};
use crate::saved::{self, Saved};
use crate::trial::{Rival, Trial};
use crate::wording::source_name;
use crate::{Console, Error, Result};

const EXAMPLES: &str = "\
Examples:
  osculate evaluate churn.osc later.csv
  osculate evaluate new.osc later.csv --by region --against old.osc --report later.html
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
    /// Shows actual against expected for each level or band of a column. It can be repeated
    #[arg(long, value_name = "COLUMN")]
    by: Vec<String>,
    /// Compares with another model: the double lift, and the difference in loss with its interval
    #[arg(long, value_name = "MODEL")]
    against: Option<PathBuf>,
    /// The same for a column of any model's predictions, such as those of boosting
    #[arg(long, value_name = "COLUMN", conflicts_with = "against")]
    against_column: Option<String>,
    /// The probability above which the positive class is predicted [default: the model's]
    #[arg(long, value_name = "T", value_parser = flags::fraction)]
    threshold: Option<f64>,
    /// Writes a self-contained page about the model on these rows
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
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
    pub fn run(&mut self, console: &Console) -> Result<()> {
        let _thrift = self.resources.thrift();
        if let Some(report) = &self.report {
            if report == Path::new("-") {
                return Err(Error::input("--report needs a file, as the metrics go to standard output"));
            }
            check_output(report, [&self.model, &self.data].into_iter().chain(&self.against))?;
        }
        [&self.model].into_iter().chain(&self.against).try_for_each(|model| self.resources.make_room_for(model))?;
        match Saved::load(&self.model)? {
            Saved::Table(model) if model.target_names().is_empty() => self.evaluate_table(model, console),
            Saved::Table(model) => self.evaluate_several(&model, console),
            Saved::Crf(model) => self.evaluate_crf(&model, console),
        }
    }

    fn evaluate_crf(&self, model: &CrfModel, console: &Console) -> Result<()> {
        self.given.refuse::<Self>(|flag| !SequenceFlags::SHARED.contains(&flag), "on a CRF")?;
        let mut metrics = TaggingMetrics::default();
        for_each_block(
            model,
            &self.data,
            &self.sequences.options_for(model, &self.reading, &self.resources)?,
            |block, data| {
                for (tokens, path) in block.iter().zip(model.predict_on(data, Some(self.resources.threads()))?) {
                    let actual = tokens.iter().filter_map(|token| token.label.as_deref());
                    metrics.add(actual.zip(path.iter().map(|&label| model.classes()[label].as_str())));
                }
                Ok(())
            },
        )?;
        console.print(&if self.json { crf::metrics_json(&metrics).to_string() } else { crf::metrics_text(&metrics) })
    }

    fn evaluate_table(&self, mut model: Model, console: &Console) -> Result<()> {
        self.given.refuse::<Self>(|flag| flag == "format", "except on a CRF")?;
        model.set_threads(Some(self.resources.threads()));
        model.set_threshold(self.threshold.or(model.threshold()))?;
        let other = self.against.as_deref().map(|path| self.other_model(path)).transpose()?;
        let reading = &self.reading;
        let resources = &self.resources;
        let target = self.target.clone();
        let trial = Trial { data: &self.data, target, by: &self.by, reading, resources, console };
        let mut sample = self.report.as_ref().map(|_| Sample::default());
        let rival = other
            .as_ref()
            .map(|(name, other)| Rival::Model(name, other))
            .or(self.against_column.as_ref().map(Rival::Column));
        let judgement = trial.judge(&model, rival, sample.as_mut())?;
        console.print(&if self.json {
            judgement.to_json(&model).to_string()
        } else {
            text::judgement(&model, &judgement)
        })?;
        let Some((path, sample)) = self.report.as_ref().zip(sample) else { return Ok(()) };
        let title = format!("{} on {}", source_name(&self.model), source_name(&self.data));
        let page = ModelPage::new(sample, counted(judgement.metrics.rows, "row"));
        saved::save(path, page.render(&title, &model, None, Some(&judgement), &console.remarks()).as_bytes())
    }

    /// Judges the target that was named, or else each in turn.
    fn evaluate_several(&self, model: &Model, console: &Console) -> Result<()> {
        if let Some(name) = &self.target {
            let index = find_column(&model.target_names(), name)?;
            return model.for_target(index).map_or(Ok(()), |own| self.evaluate_table(own, console));
        }
        let is_idle = |flag: &str| ["format", "against", "against-column", "threshold", "report"].contains(&flag);
        self.given.refuse::<Self>(is_idle, "on a model of several targets, unless --target names one")?;
        if self.data == Path::new("-") {
            return Err(Error::input("each target reads the data anew, so give a file, or name one with --target"));
        }
        let reading = &self.reading;
        let resources = &self.resources;
        let mut parts = Vec::new();
        let trial = Trial { data: &self.data, target: None, by: &self.by, reading, resources, console };
        for (name, mut own) in targets::each(model) {
            own.set_threads(Some(resources.threads()));
            let judgement = trial.judge(&own, None, None)?;
            parts.push((
                name,
                if self.json { judgement.to_json(&own).to_string() } else { text::judgement(&own, &judgement) },
            ));
        }
        console.print(&if self.json { targets::json(None, &parts) } else { targets::text(None, &parts) })
    }

    /// With its name.
    fn other_model(&self, path: &Path) -> Result<(String, Model)> {
        let mut other = Saved::load_table(path, "--against")?;
        other.set_threads(Some(self.resources.threads()));
        Ok((source_name(path).into(), other))
    }
}
