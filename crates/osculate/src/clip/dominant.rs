//! With no clipping, notices when a handful of labels carry most of the loss. Ordinary labels cost it one look.

use osculate_engine::loss::{Derivatives, Dispersion};

use super::labels::{Labels, Picked};
use crate::encode::Response;
use crate::wording::counted;
use crate::{Model, Note, Report, Result};

/// The rows that say where the labels lie, and what the loss of an ordinary row is.
const SAMPLE: usize = 1000;
/// A handful is this share of the rows, within these limits.
const HANDFUL_SHARE: f64 = 0.01;
const LEAST_HANDFUL: usize = 5;
const MOST_HANDFUL: usize = 10_000;
/// The loss of each of them is at least this many times that of an ordinary row.
const OUTSTANDING: f64 = 30.0;

pub(super) fn point_out(labels: &Labels<'_>, model: &Model, report: &mut Report) -> Result<()> {
    // A row's pull on a robust loss is bounded, however large its share.
    if model.encoder().response.family.with(|loss| loss.dispersion()) == Dispersion::Sandwich {
        return Ok(());
    }
    let (location_scale, mut suspects) = labels.suspects(SAMPLE)?;
    if suspects.is_empty() {
        return Ok(());
    }
    let rows = labels.data.rows();
    let distance = |row: &(usize, f64)| (row.1 - location_scale.centre).abs();
    let handful = ((HANDFUL_SHARE * rows as f64) as usize).clamp(LEAST_HANDFUL, MOST_HANDFUL).min(labels.room());
    if suspects.len() > handful {
        suspects.select_nth_unstable_by(handful, |a, b| distance(b).total_cmp(&distance(a)));
    }
    let mut farthest: Vec<usize> = suspects.iter().take(handful).map(|row| row.0).collect();
    let drawn = labels.drawn(SAMPLE.min(labels.room()));
    farthest.sort_unstable();
    let mut both = [&farthest[..], &drawn].concat();
    both.sort_unstable();
    both.dedup();
    let picked = labels.pick(&both)?;
    let is_far = |row: usize| farthest.binary_search(&row).is_ok();
    let (losses, is_missed) = losses(model, &picked, is_far, location_scale.spread)?;
    let all = picked.numbers.iter().copied().zip(losses);
    let (far, ordinary): (Vec<_>, Vec<_>) = all.partition(|row| is_far(row.0));
    let total = |rows: &[(usize, f64)]| rows.iter().map(|row| row.1).sum::<f64>();
    let usual = total(&ordinary) / drawn.iter().filter(|&&row| !is_far(row)).count() as f64;
    let mut heavy: Vec<_> = far.iter().copied().filter(|row| row.1 > OUTSTANDING * usual).collect();
    let share = total(&heavy) / (total(&far) + usual * (rows - far.len()) as f64);
    // An exact fit has a loss that is all rounding.
    if share > 0.5 && is_missed {
        heavy.sort_by(|a, b| b.1.total_cmp(&a.1));
        report.dominant_rows = heavy.into_iter().map(|row| row.0).collect();
        let start =
            Note::from(format!("most of the loss comes from {}: ", counted(report.dominant_rows.len(), "label")));
        report
            .notes
            .push(start.rows(&report.dominant_rows).then(". If such labels are errors, ").advice("clip", "auto"));
    }
    Ok(())
}

/// The weighted loss of each row, and whether a far one is missed by more than `spread`. Wild labels drag the whole fit
/// towards them, which would pass their loss on to the others, so the intercept is first moved back.
fn losses(model: &Model, rows: &Picked, is_far: impl Fn(usize) -> bool, spread: f64) -> Result<(Vec<f64>, bool)> {
    let data = rows.dataset(model)?;
    let Response { family, sides, .. } = &model.encoder().response;
    let predictions = model.predict_with(&data.table, data.offsets.as_deref(), None)?;
    let (far, ordinary): (Vec<usize>, Vec<usize>) = (0..rows.numbers.len()).partition(|&at| is_far(rows.numbers[at]));
    let score_of_mean = |value: &dyn Fn(usize) -> f64| {
        let total = |value: &dyn Fn(usize) -> f64| ordinary.iter().map(|&at| rows.weights[at] * value(at)).sum::<f64>();
        family.with(|loss| loss.best_score(total(value) / total(&|_| 1.0)))
    };
    let drag = score_of_mean(&|at| predictions.mean(at)) - score_of_mean(&|at| rows.labels[at]);
    let scores = predictions.scores().iter().map(|score| score - if drag.is_finite() { drag } else { 0.0 }).collect();
    let (targets, weights) = sides.rates(&data, *family, rows.weights[..].into())?;
    let mut terms = Derivatives::default();
    family.terms(&targets, &sides.exposed(&data.table, *family, scores)?, &mut terms);
    let is_missed = far.iter().any(|&at| (predictions.mean(at) - rows.labels[at]).abs() > spread);
    Ok((terms.value.iter().zip(weights.iter()).map(|(value, weight)| value * weight).collect(), is_missed))
}
