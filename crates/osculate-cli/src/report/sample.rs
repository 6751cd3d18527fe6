//! What the page's plots need from the rows, taken from a sample of them.

use std::collections::HashMap;

use osculate::{ColumnRole, Dataset, Model, Table, Target, Values};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::chart::COLOURS;
use super::curves::Outcome;
use crate::Result;
use crate::data::{Rows, fit_width};

/// More would not change a plot.
pub const SAMPLE_ROWS: usize = 20_000;

#[derive(Default)]
pub struct Outcomes {
    /// Of the mean, of the positive class, or among many classes of the most likely one.
    pub overall: Vec<Outcome>,
    /// With more than two classes: of each of the first few against the rest.
    pub by_class: Vec<Vec<Outcome>>,
}

fn for_sample(rows: &Rows<'_>, mut visit: impl FnMut(&Dataset<'_>) -> osculate::Result<()>) -> Result<()> {
    let (share, mut random) = (SAMPLE_ROWS as f64 / rows.count() as f64, Xoshiro256PlusPlus::seed_from_u64(0));
    rows.for_each(|batch| {
        let chosen: Vec<usize> = (0..batch.table().rows()).filter(|_| random.random::<f64>() < share).collect();
        if chosen.is_empty() { Ok(()) } else { visit(&batch.take(&chosen)) }
    })
}

fn numbers<'a>(table: &'a Table<'_>, name: &str) -> Option<&'a [f64]> {
    if let Values::Numbers(values) = &table.column(name).ok()?.values { Some(values) } else { None }
}

pub fn outcomes(model: &Model, rows: &Rows<'_>) -> Result<Outcomes> {
    let labels: Vec<String> = model.classes().iter().map(ToString::to_string).collect();
    let weight_column = model.columns().into_iter().find(|column| column.1 == ColumnRole::Weight);
    let plotted = if labels.len() > 2 { labels.len().min(COLOURS) } else { 0 };
    let mut outcomes = Outcomes { overall: Vec::new(), by_class: vec![Vec::new(); plotted] };
    for_sample(rows, |batch| {
        let predictions = model.predict(&fit_width(batch.table().clone(), model))?;
        let weights = weight_column.and_then(|(name, _)| numbers(batch.table(), name));
        for row in 0..predictions.rows() {
            let (weight, label) = (weights.map_or(1.0, |weights| weights[row]), label_of(batch.target(), row));
            let probabilities: Vec<f64> = predictions.probabilities(row).collect();
            let of_class = |class: usize| Outcome {
                predicted: probabilities[class],
                actual: f64::from(label == labels[class]),
                weight,
            };
            outcomes.overall.push(match labels.len() {
                0 => Outcome { predicted: predictions.mean(row), actual: label.parse().unwrap_or(f64::NAN), weight },
                2 => of_class(1),
                _ => of_class(predictions.class(row)),
            });
            outcomes.by_class.iter_mut().enumerate().for_each(|(class, outcomes)| outcomes.push(of_class(class)));
        }
        Ok(())
    })?;
    Ok(outcomes)
}

fn label_of(target: &Target<'_>, row: usize) -> String {
    match target {
        Target::Numbers(values) => (values[row] + 0.0).to_string(),
        Target::Classes { codes, labels } => labels[codes[row] as usize].to_string(),
        _ => String::new(),
    }
}

/// The standard deviation of each named column of numbers or dates.
pub fn spreads(rows: &Rows<'_>) -> Result<HashMap<String, f64>> {
    // Welford's count, mean and sum of squares.
    let mut moments = HashMap::<String, (f64, f64, f64)>::new();
    for_sample(rows, |batch| {
        for column in batch.table().columns() {
            let (Values::Numbers(values) | Values::Dates(values)) = &column.values else { continue };
            let (count, mean, squares) = moments.entry(column.name.clone()).or_default();
            for value in values.iter().filter(|value| value.is_finite()) {
                let distance = value - *mean;
                *count += 1.0;
                *mean += distance / *count;
                *squares += distance * (value - *mean);
            }
        }
        Ok(())
    })?;
    Ok(moments.into_iter().map(|(name, (count, _, squares))| (name, (squares / count.max(1.0)).sqrt())).collect())
}
