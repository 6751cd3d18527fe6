//! Residuals of rows that a fit never saw, which say how far new observations will fall from any model (Lei and others,
//! "Distribution-Free Predictive Inference for Regression").

use std::sync::Arc;

use osculate_engine::design::{Rows, Source, View};
use osculate_engine::newton::Control;
use osculate_engine::pass::Outcome;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::{MOST_RESIDUALS, noise};
use crate::Result;
use crate::encode::Response;
use crate::fit::{Part, Prepared, Splitter};
use crate::model::{Intervals, Residuals};

/// Further parts are held out in turn until there are this many residuals, which fix a 95% interval's coverage to
/// within half a point.
const ENOUGH_RESIDUALS: usize = 2000;
/// The most entries of the rows that are copied, to see what their noise follows.
const MOST_ENTRIES: f64 = 2e6;

/// Rows as the model's encoding has them, each with what a fit that never saw it made of it.
#[derive(Default)]
pub(crate) struct HeldOut {
    pub rows: Rows<'static>,
    pub scores: Vec<f64>,
    pub residuals: Vec<f64>,
}

impl HeldOut {
    /// There is an outcome for each row.
    pub fn add(&mut self, response: &Response, rows: &Rows<'_>, outcomes: &[Outcome]) {
        let residuals: Vec<f64> = outcomes.iter().map(|outcome| Intervals::residual(response, outcome)).collect();
        let kept: Vec<usize> = (0..residuals.len()).filter(|&row| residuals[row].is_finite()).collect();
        self.rows.append(&rows.take(&kept));
        self.scores.extend(kept.iter().map(|&row| outcomes[row].score));
        self.residuals.extend(kept.iter().map(|&row| residuals[row]));
    }

    pub fn calibrate(&self, work: &Work<'_>) -> Result<Residuals> {
        Ok(match noise::learn(work, self)? {
            Some((model, residuals)) => Residuals::held_out(residuals, Some(model)),
            None => Residuals::held_out(self.residuals.clone(), None),
        })
    }
}

/// Has `refit` solve each training part from nothing, at the penalty of the `solved` problem. It returns the
/// coefficients, and leaves the part's objective with the family that predicts.
pub(crate) fn held_out_residuals(
    work: &Work<'_>,
    solved: &Problem<'_>,
    prepared: &Prepared<'_>,
    control: Control,
    refit: impl Fn(&mut Problem<'_>) -> Result<Vec<f64>>,
) -> Result<Residuals> {
    let mut all = HeldOut::default();
    for Part { training, held } in Splitter::all_parts(work, solved, prepared)? {
        let mut part = Problem::new(work, training, solved.penalty.clone(), control)?;
        part.control = Control { observed: false, ..part.control.rough() };
        let coefficients = refit(&mut part)?;
        let affordable = MOST_ENTRIES / solved.objective.sums.entries.max(1) as f64 * solved.objective.sums.rows as f64;
        let most = affordable.clamp(ENOUGH_RESIDUALS as f64, MOST_RESIDUALS);
        let view = held.thinned(most / held.sums.rows as f64, 0, false);
        let mut rows = weighted_rows(work, &held.source, &view)?;
        let outcomes = held.on_rows(work, rows.slice(0..rows.len()))?.own_outcomes(work, &coefficients, f64::MAX)?;
        // A kernel's problem may hold its values in place of the encoded rows.
        if !Arc::ptr_eq(&held.source, &prepared.source) {
            rows = weighted_rows(work, &prepared.source, &view)?;
        }
        all.add(&prepared.encoder.with_family(part.objective.family).response, &rows, &outcomes);
        if all.residuals.len() >= ENOUGH_RESIDUALS {
            break;
        }
    }
    all.calibrate(work)
}

fn weighted_rows(work: &Work<'_>, source: &Source<'_>, view: &View) -> Result<Rows<'static>> {
    let rows = source.gather(work, view)?.0;
    Ok(rows.take(&Vec::from_iter((0..rows.len()).filter(|&row| rows.weight(row) > 0.0))))
}
