//! The levels at which a neuron cuts labels or leaves them out. It does both inside its loss, so this needs only
//! passes.

use osculate_engine::design::{Rows, Source};
use osculate_engine::loss::{Family, Labels, Surrogate};
use osculate_engine::newton::Control;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::Scores;
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::rule::{LocationScale, level, outlier_threshold, typical_size};
use crate::{Activation, Result};

/// Rows that are looked at when they are not in memory.
const SAMPLE: f64 = 2e5;

/// The pilot's labels are clipped at this multiple of the typical large one.
const PILOT_CLIP: f64 = 3.0;
/// So many labels beyond the threshold, on the very rows that the pilot ranks highest, are signal.
const LEAST_EXPLAINED: usize = 10;
const MOST_PILOTS: usize = 4;

/// The typical large size of `value`, over a sample of the rows.
pub(crate) fn typical_large(rows: &Rows<'_>, value: impl Fn(usize) -> f64) -> f64 {
    typical_size((0..rows.len()).step_by(1 + rows.len() / 50_000).map(|row| (value(row).abs(), rows.weight(row))))
}

/// What a rough fit to labels clipped at `clip` predicts for each row.
fn pilot_predictions(work: &Work<'_>, rows: &RowObjective<'_>, loss: Surrogate, seed: u64) -> Result<Vec<f64>> {
    let pilot = RowObjective { family: Family::Surrogate(loss), ..rows.clone() }.recounted(work)?;
    let control = Control { tol: 1e-3, max_steps: 30, seed, observed: false, ..Control::default() };
    let mut problem = Problem::new(work, pilot, Penalty::none(rows.layout), control)?;
    problem.control = problem.control.rough();
    let mut newton = problem.newton(work, None)?;
    newton.solve(&problem.penalty)?;
    let scores = rows.sweep(work, &rows.view, &Scores { coefficients: &newton.point.coefficients, outputs: 1 })?.0;
    Ok(scores.into_iter().map(|score| loss.activation.at(score).0).collect())
}

/// The level of no clipping. It is finite so that JSON can hold it.
pub(crate) const UNCLIPPED: f64 = f64::MAX;
pub(crate) const UNTOUCHED: Labels = Labels { clip: UNCLIPPED, outlier: UNCLIPPED };

/// A pilot fit on hard-clipped labels tells which large labels the features explain. If others remain, the level
/// balances the two biases: it cuts as much explained weight as there is wild weight.
pub(crate) fn choose(
    work: &Work<'_>,
    objective: &RowObjective<'_>,
    activation: Activation,
    seed: u64,
) -> Result<Labels> {
    let pilot = match *objective.source {
        Source::Memory(_) => objective.clone(),
        _ => objective.on_rows(work, objective.gather(work, SAMPLE / objective.sums.rows as f64, seed)?)?,
    };
    let Some(rows) = pilot.source.in_memory() else { return Ok(UNTOUCHED) };
    let size = |row: usize| (rows.targets[row].abs(), rows.weight(row));
    let sizes = || (0..rows.len()).map(size).filter(|size| size.1 > 0.0);
    let mut typical = typical_large(rows, |row| rows.targets[row]);
    let saw_all = pilot.sums.rows == objective.sums.rows;
    let mut threshold = UNCLIPPED;
    let mut outlier_weight = 0.0;
    for _ in 0..MOST_PILOTS {
        let location_scale = LocationScale { centre: 0.0, spread: typical };
        if typical == 0.0 || (saw_all && sizes().all(|size| location_scale.is_inlier(size.0))) {
            return Ok(UNTOUCHED);
        }
        let predicted = pilot_predictions(work, &pilot, Surrogate { activation, clip: PILOT_CLIP * typical }, seed)?;
        let largest = predicted.iter().map(|prediction| prediction.abs()).fold(typical, f64::max);
        threshold = outlier_threshold(largest, typical_large(rows, |row| rows.targets[row] - predicted[row]));
        outlier_weight = sizes().filter(|size| size.0 > threshold).map(|size| size.1).sum();
        // Where most labels are next to zero, the typical one is noise, and the whole signal lies beyond it.
        let highest = level((0..rows.len()).map(|row| (predicted[row], rows.weight(row))).collect(), outlier_weight);
        let explained = (0..rows.len()).filter(|&row| predicted[row] > highest).map(size);
        let explained: Vec<(f64, f64)> = explained.filter(|size| size.0 > threshold && size.1 > 0.0).collect();
        let weight: f64 = explained.iter().map(|size| size.1).sum();
        if explained.len() < LEAST_EXPLAINED || 2.0 * weight <= outlier_weight {
            break;
        }
        typical = level(explained, weight / 2.0);
    }
    let clip = match outlier_weight {
        0.0 if saw_all => return Ok(UNTOUCHED),
        0.0 => threshold,
        _ => {
            level(sizes().filter(|size| (typical..=threshold).contains(&size.0)).collect(), outlier_weight).max(typical)
        }
    };
    Ok(Labels { clip, outlier: threshold })
}
