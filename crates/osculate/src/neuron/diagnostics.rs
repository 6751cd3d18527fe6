//! How near the data is to the paper's assumptions, at the fit.

use osculate_engine::design::{Layout, Rows};
use osculate_engine::loss::Family;
use osculate_engine::objective::{ByRows, Point, Request, RowObjective};
use osculate_engine::pass::Scores;
use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::random::sign;
use osculate_numerics::simd::vector::{dot, scale};
use osculate_numerics::work::Work;

use crate::clip::neuron::UNCLIPPED;
use crate::{Diagnostics, Result};

const SAMPLE: f64 = 2e4;
/// The paper's gamma, in standard deviations of the score.
const MARGIN_WIDTH: f64 = 0.1;
const MOST_COLUMNS: usize = 1000;

impl Diagnostics {
    pub(super) fn warning(&self) -> Option<String> {
        let problem = match self.margin {
            _ if self.active_fraction < 0.02 => {
                format!("only {:.1}% of the rows are active", 100.0 * self.active_fraction)
            }
            Some(margin) if margin < 1e-3 => {
                format!("the active rows say next to nothing about some direction (margin {margin:.1e})")
            }
            _ if self.tail > 100.0 => format!("the inputs have very heavy tails (kurtosis {:.0} along w)", self.tail),
            _ => return None,
        };
        Some(format!("the data is far from the assumptions behind the neuron's guarantee: {problem}"))
    }
}

pub(super) fn diagnose(
    work: &Work<'_>,
    objective: &RowObjective<'_>,
    coefficients: &[f64],
    clip: f64,
    refined: bool,
) -> Result<Diagnostics> {
    let sample = objective.on_rows(work, objective.gather(work, SAMPLE / objective.sums.rows as f64, 0)?)?;
    let Some(rows) = sample.source.in_memory() else { return Ok(Diagnostics::default()) };
    let scores = sample.sweep(work, &sample.view, &Scores { coefficients, outputs: 1 })?.0;
    let mean = |of: &dyn Fn(f64) -> f64| {
        scores.iter().zip(rows.weights.iter()).map(|(&score, weight)| weight * of(score)).sum::<f64>()
            / sample.sums.weight
    };
    let center = mean(&|score| score);
    let variance = mean(&|score| (score - center).powi(2));
    let beyond = |rows: &Rows<'_>| {
        (0..rows.len()).filter(|&row| rows.targets[row].abs() > clip && rows.weight(row) > 0.0).count()
    };
    let n_clipped = objective.source.in_memory().map_or(beyond(rows) * objective.sums.rows / rows.len().max(1), beyond);
    let is_active =
        |score: f64, margin: f64| objective.family.curve().map_or(score > margin, |curve| curve.at(score).1 > 0.0);
    let active: Vec<usize> =
        (0..rows.len()).filter(|&row| is_active(scores[row], MARGIN_WIDTH * variance.sqrt())).collect();
    let margin = match active.len() {
        _ if objective.layout.columns() > MOST_COLUMNS => None,
        0 => Some(0.0),
        _ => least_share(work, &sample, &sample.on_rows(work, rows.take(&active))?)?,
    };
    Ok(Diagnostics {
        clip: (clip < UNCLIPPED).then_some(clip),
        n_clipped,
        active_fraction: mean(&|score| f64::from(is_active(score, 0.0))),
        margin,
        tail: if variance > 0.0 { mean(&|score| ((score - center).powi(2) / variance).powi(2)) } else { 0.0 },
        refined,
    })
}

/// The least generalised eigenvalue of the second moments of some rows against those of all, by inverse iteration.
fn least_share(work: &Work<'_>, all: &RowObjective<'_>, some: &RowObjective<'_>) -> Result<Option<f64>> {
    let layout: Layout = all.layout;
    let moments = |objective: &RowObjective<'_>| -> Result<Lower> {
        let plain = RowObjective { family: Family::Squared, ..objective.clone() };
        let origin = Point { coefficients: vec![0.0; layout.len()], ..Point::default() };
        Ok(plain.gram(work, &origin, Request::exact())?.matrices.remove(0))
    };
    let (mut whole, mut part) = (moments(all)?, moments(some)?);
    scale(&mut part.values, some.sums.weight / all.sums.weight);
    for index in 0..whole.size {
        // Directions that no row has then count as fully covered.
        let ridge = if whole[(index, index)] > 0.0 { 1e-11 * whole[(index, index)] } else { 1.0 };
        whole[(index, index)] += ridge;
        part[(index, index)] += ridge;
    }
    if !(cholesky(work, &mut whole, 0.0)? && cholesky(work, &mut part, 0.0)?) {
        return Ok(None);
    }
    let mut vector: Vec<f64> = (0..whole.size).map(|index| sign(0, index as u64)).collect();
    let mut growth: f64 = 1.0;
    let mut image = Vec::new();
    for _ in 0..50 {
        let length = dot(&vector, &vector).sqrt();
        scale(&mut vector, length.recip());
        whole.times_rows(&vector, &mut image);
        part.solve(&mut image);
        growth = dot(&image, &image);
        part.solve_transposed(&mut image);
        vector = (0..whole.size).map(|index| dot(whole.below(index), &image[index..])).collect();
    }
    Ok(Some(growth.recip()).filter(|share| share.is_finite()))
}
