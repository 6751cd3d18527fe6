//! Chooses the level at which labels are clipped.

use super::UNCLIPPED;
use crate::design::{Rows, Source};
use crate::fit::Problem;
use crate::loss::{Family, Surrogate};
use crate::objective::RowObjective;
use crate::pass::Scores;
use crate::penalty::Penalty;
use crate::work::Work;
use crate::{Activation, Options, Result};

/// Rows that are looked at when they are not in memory.
const SAMPLE: f64 = 2e5;
/// Labels within this multiple of the typical large one need no second look.
const TAME: f64 = 8.0;
/// A label is wild beyond this multiple of the largest prediction, plus this multiple of the typical large residual.
const WILD: (f64, f64) = (3.0, 30.0);

/// The least of the weighted values that has at most `above` of weight beyond it.
fn level(mut values: Vec<(f64, f64)>, mut above: f64) -> f64 {
    values.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let found = values.iter().find(|value| {
        above -= value.1;
        above < 0.0
    });
    found.or(values.last()).map_or(0.0, |value| value.0)
}

/// The 90th percentile of the sizes that are not zero.
pub(super) fn typical_large(rows: &Rows<'_>, value: impl Fn(usize) -> f64) -> f64 {
    let sizes = (0..rows.len()).step_by(1 + rows.len() / 50_000).map(|row| (value(row).abs(), rows.weight(row)));
    let sizes: Vec<(f64, f64)> = sizes.filter(|size| size.0 > 0.0 && size.1 > 0.0).collect();
    let total: f64 = sizes.iter().map(|size| size.1).sum();
    level(sizes, 0.1 * total)
}

/// A pilot fit on hard-clipped labels tells which large labels the features explain. If others remain, the level
/// balances the two biases: it cuts as much explained weight as there is wild weight.
pub(super) fn choose(work: &Work<'_>, objective: &RowObjective<'_>, activation: Activation, seed: u64) -> Result<f64> {
    let mut pilot = match *objective.source {
        Source::Memory(_) => objective.clone(),
        _ => objective.on_rows(work, objective.gather(work, SAMPLE / objective.sums.rows as f64, seed)?)?,
    };
    let source = pilot.source.clone();
    let Some(rows) = source.in_memory() else { return Ok(UNCLIPPED) };
    let sizes = || (0..rows.len()).map(|row| (rows.targets[row].abs(), rows.weight(row))).filter(|size| size.1 > 0.0);
    let (typical, saw_all) = (typical_large(rows, |row| rows.targets[row]), pilot.sums.rows == objective.sums.rows);
    if typical == 0.0 || (saw_all && sizes().all(|size| size.0 <= TAME * typical)) {
        return Ok(UNCLIPPED);
    }
    pilot.family = Family::Surrogate(Surrogate { activation, clip: 3.0 * typical });
    let (pilot, options) = (pilot.recounted(work)?, Options { seed, max_iter: Some(30), ..Options::default() });
    let mut problem = Problem::new(work, pilot, Penalty::new(objective.layout, 0.0, 0.0), &options, 1e-3)?;
    (problem.control.certify, problem.control.full_precision, problem.control.observed) = (false, false, false);
    let mut newton = problem.newton(work, None)?;
    newton.solve(&problem.penalty)?;
    let scores = problem
        .objective
        .sweep(work, &problem.objective.view, &Scores { coefficients: &newton.point.coefficients, outputs: 1 })?
        .0;
    let predicted = |row: usize| activation.at(scores[row]).0;
    let largest = (0..rows.len()).map(|row| predicted(row).abs()).fold(typical, f64::max);
    let threshold = WILD.0 * largest + WILD.1 * typical_large(rows, |row| rows.targets[row] - predicted(row));
    let wild: f64 = sizes().filter(|size| size.0 > threshold).map(|size| size.1).sum();
    Ok(match wild {
        0.0 if saw_all => UNCLIPPED,
        0.0 => threshold,
        _ => level(sizes().filter(|size| (typical..=threshold).contains(&size.0)).collect(), wild).max(typical),
    })
}
