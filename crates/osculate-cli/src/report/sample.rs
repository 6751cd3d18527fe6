//! What the page's plots need from the rows, taken from a sample of them.

use std::collections::HashMap;

use osculate::internal::{Evaluation, Outcome};
use osculate::{Dataset, Loss, Model, RiskGroup, Target, Values};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::chart::COLOURS;
use crate::Result;
use crate::data::{Rows, for_model};

/// More would not change a plot.
const SAMPLE_ROWS: usize = 20_000;

/// The rows whose random draw is below `share`, which falls as rows arrive.
pub struct Sample {
    share: f64,
    random: Xoshiro256PlusPlus,
    rows: Vec<Drawn>,
    /// Welford's count, mean and sum of squares, for each named column of numbers or dates.
    moments: HashMap<String, (f64, f64, f64)>,
    /// Survival times have no outcomes of their own, and are judged together.
    survival: Option<Evaluation>,
}

struct Drawn {
    draw: f64,
    outcome: Outcome,
    /// With more than two classes: the probability of each of the first few, and which of them is true.
    probabilities: Vec<f64>,
    class: Option<usize>,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            share: 1.0,
            random: Xoshiro256PlusPlus::seed_from_u64(0),
            rows: Vec::new(),
            moments: HashMap::new(),
            survival: None,
        }
    }
}

impl Sample {
    pub fn of(model: &Model, rows: &Rows<'_>) -> Result<Self> {
        let mut sample = Self { share: (SAMPLE_ROWS as f64 / rows.count() as f64).min(1.0), ..Self::default() };
        rows.for_each(|batch| sample.add(model, batch))?;
        Ok(sample)
    }

    pub fn add(&mut self, model: &Model, batch: &Dataset<'_>) -> osculate::Result<()> {
        let share = self.share;
        let random = &mut self.random;
        let draws = (0..batch.table().rows()).map(|row| (row, random.random::<f64>()));
        let (chosen, draws): (Vec<usize>, Vec<f64>) = draws.filter(|row| row.1 < share).unzip();
        if chosen.is_empty() {
            return Ok(());
        }
        let batch = batch.take(&chosen);
        let batch = for_model(&batch, model)?;
        self.add_moments(&batch);
        if model.loss() == Loss::Cox {
            return self.survival.get_or_insert_with(|| Evaluation::new(model)).add(model, &batch, &[], &[]).map(drop);
        }
        let predictions = model.predict(batch.table())?;
        let plotted = if model.classes().len() > 2 { COLOURS } else { 0 };
        let labels: Vec<String> = model.classes().iter().take(plotted).map(ToString::to_string).collect();
        for (row, (outcome, draw)) in model.outcomes_of(&batch, &predictions)?.into_iter().zip(draws).enumerate() {
            let class = labels.iter().position(|label| *label == label_of(batch.target(), row));
            let probabilities = predictions.probabilities(row).take(plotted).collect();
            self.rows.push(Drawn { draw, outcome, probabilities, class });
        }
        while self.rows.len() > 2 * SAMPLE_ROWS {
            self.share /= 2.0;
            self.rows.retain(|row| row.draw < self.share);
        }
        Ok(())
    }

    fn add_moments(&mut self, batch: &Dataset<'_>) {
        for column in batch.table().columns() {
            let (Values::Numbers(values) | Values::Dates(values)) = &column.values else { continue };
            let (count, mean, squares) = self.moments.entry(column.name.clone()).or_default();
            for value in values.iter().filter(|value| value.is_finite()) {
                let distance = value - *mean;
                *count += 1.0;
                *mean += distance / *count;
                *squares += distance * (value - *mean);
            }
        }
    }

    pub fn risk_groups(&self, model: &Model) -> Vec<RiskGroup> {
        let judgement = self.survival.clone().and_then(|evaluation| evaluation.finish(model).ok());
        judgement.map(|judgement| judgement.metrics.risk_groups).unwrap_or_default()
    }

    /// Whether it has every row that it was shown.
    pub fn is_whole(&self) -> bool {
        self.share == 1.0
    }

    fn weighty(&self) -> impl Iterator<Item = &Drawn> {
        self.rows.iter().filter(|row| row.outcome.weight > 0.0)
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.weighty().map(|row| row.outcome).collect()
    }

    /// With more than two classes: those of each of the first few against the rest.
    pub fn by_class(&self) -> impl Iterator<Item = Vec<Outcome>> {
        (0..self.rows.first().map_or(0, |row| row.probabilities.len())).map(|class| {
            let against_rest = |row: &Drawn| Outcome {
                predicted: row.probabilities[class],
                actual: f64::from(row.class == Some(class)),
                ..row.outcome
            };
            self.weighty().map(against_rest).collect()
        })
    }

    /// The standard deviation of each named column of numbers or dates.
    pub fn spreads(&self) -> HashMap<String, f64> {
        let moments = self.moments.iter();
        moments.map(|(name, (count, _, squares))| (name.clone(), (squares / count.max(1.0)).sqrt())).collect()
    }
}

fn label_of(target: &Target<'_>, row: usize) -> String {
    match target {
        Target::Numbers(values) => (values[row] + 0.0).to_string(),
        Target::Classes { codes, labels } => labels[codes[row] as usize].to_string(),
        _ => String::new(),
    }
}
