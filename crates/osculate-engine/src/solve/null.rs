//! The null model, against which a fit is measured.

use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use super::weighted_quantile;
use crate::Result;
use crate::newton::{Control, Newton};
use crate::objective::{Objective, Point, RowObjective, overflow};
use crate::penalty::Penalty;

/// The best intercepts when there are no features.
pub fn null_model(work: &Work<'_>, objective: &RowObjective<'_>) -> Result<Point> {
    let bare = objective.intercept_only();
    let sums = &objective.sums;
    if let Some(quantile) = bare.family.quantile() {
        // Each score is the row's offset.
        let rows = bare.outcomes(work, &vec![0.0; bare.layout.len()], f64::INFINITY)?;
        let mut residuals: Vec<_> = rows.into_iter().map(|row| (row.target - row.score, row.weight)).collect();
        let point = bare.evaluate(work, vec![weighted_quantile(&mut residuals, quantile); bare.layout.len()])?;
        return if point.loss.is_finite() { Ok(point) } else { Err(overflow()) };
    }
    let link = |&total: &f64| {
        bare.family.with(|loss| {
            loss.best_score((total / sums.weight).max(if bare.layout.outputs > 1 { 1e-300 } else { f64::MIN }))
        })
    };
    let mut start: Vec<f64> = sums.targets.iter().map(link).filter(|_| bare.layout.intercept).collect();
    let shift = if start.len() > 1 { sum(&start) / start.len() as f64 } else { sums.offsets / sums.weight };
    start.iter_mut().for_each(|intercept| *intercept -= shift);
    let is_exact =
        !bare.shape().flat_start && (bare.family.concordance().is_some() && bare.family.with(|loss| loss.is_excess()));
    let point = if is_exact || start.is_empty() {
        bare.evaluate(work, start)?
    } else {
        let control =
            Control { null: f64::INFINITY, tol: 1e-13, certify: false, observed: false, ..Control::default() };
        let penalty = Penalty::none(bare.layout);
        let mut solver = Newton::new(work, &bare, &penalty, control, start, true)?;
        solver.solve(&penalty)?;
        solver.point
    };
    if point.loss.is_finite() { Ok(point) } else { Err(overflow()) }
}
