//! Residuals of rows that a fit never saw, which say how far new observations will fall from any model (Lei and others,
//! "Distribution-Free Predictive Inference for Regression").

use osculate_engine::newton::Control;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::MOST_RESIDUALS;
use crate::fit::{Part, Prepared, Splitter};
use crate::model::Intervals;
use crate::{Error, Result};

/// Further parts are held out in turn until there are this many residuals, which fix a 95% interval's coverage to
/// within half a point.
const ENOUGH_RESIDUALS: usize = 2000;

/// Has `refit` solve each training part from nothing, at the penalty of the `solved` problem. It returns the
/// coefficients, and leaves the part's objective with the family that predicts.
pub(crate) fn conformal_intervals(
    work: &Work<'_>,
    solved: &Problem<'_>,
    prepared: &Prepared<'_>,
    control: Control,
    refit: impl Fn(&mut Problem<'_>) -> Result<Vec<f64>>,
) -> Result<Intervals> {
    let mut residuals = Vec::new();
    for Part { training, held } in Splitter::all_parts(work, solved, prepared)? {
        let mut part = Problem::new(work, training, solved.penalty.clone(), control)?;
        part.control = Control { observed: false, ..part.control.rough() };
        let coefficients = refit(&mut part)?;
        let rows = held.outcomes(work, &coefficients, MOST_RESIDUALS)?;
        residuals.extend(Intervals::residuals(&prepared.encoder.with_family(part.objective.family).response, &rows));
        if residuals.len() >= ENOUGH_RESIDUALS {
            break;
        }
    }
    of_held_out_rows(residuals)
}

pub(crate) fn of_held_out_rows(residuals: Vec<f64>) -> Result<Intervals> {
    if residuals.is_empty() {
        return Err(Error::setting("intervals", "needs rows to hold out, and there are too few"));
    }
    Ok(Intervals::new(None, None, residuals))
}
