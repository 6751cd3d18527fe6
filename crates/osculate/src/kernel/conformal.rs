//! Residuals of rows that a fit never saw, which say how far new observations will fall from a kernel model (Lei and
//! others, "Distribution-Free Predictive Inference for Regression").

use osculate_engine::newton::Control;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use crate::fit::{Prepared, held_out_pairs};
use crate::inference::MOST_RESIDUALS;
use crate::model::Intervals;
use crate::{Error, Options, Result};

/// Further parts are held out in turn until there are this many residuals, which fix a 95% interval's coverage to
/// within half a point.
const ENOUGH_RESIDUALS: usize = 2000;

/// Fits again without each part, from nothing, at the alpha and with the loss of the `solved` problem.
pub(super) fn held_out_intervals(
    work: &Work<'_>,
    solved: &Problem<'_>,
    prepared: &Prepared<'_>,
    options: &Options,
) -> Result<Intervals> {
    let mut rows = Vec::new();
    for [training, held] in held_out_pairs(work, solved, prepared)? {
        let mut part = Problem::new(work, training, solved.penalty.clone(), options.control(solved.control.tol))?;
        part.control = Control { observed: false, ..part.control.rough() };
        let found = part.minimise(work, None, &mut Vec::new())?;
        rows.extend(held.outcomes(work, &found.point.coefficients, MOST_RESIDUALS)?);
        if rows.len() >= ENOUGH_RESIDUALS {
            break;
        }
    }
    if rows.is_empty() {
        return Err(Error::setting("intervals", "needs rows to hold out, and there are too few"));
    }
    let response = crate::encode::Response { family: solved.objective.family, ..prepared.encoder.response.clone() };
    Ok(Intervals::new(None, None, &response, &rows))
}
