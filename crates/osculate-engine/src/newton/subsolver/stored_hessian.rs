//! Solves by the stored Hessian of short sparse rows.

use super::{Approach, Subsolver};
use crate::Result;
use crate::newton::{Newton, StepInfo};
use crate::penalty::Penalty;
use crate::precondition::{Preconditioner, SparseHessian};

/// The least share of a preconditioner's curvature that any direction is taken to have. Conjugate gradients go on
/// until the residual could not hide the gap allowed even there.
pub(in crate::newton) const WEAKEST_CURVATURE: f64 = 1e-14;
/// It is solved this much further than the rows ask, as it weighs residuals in another way.
const MARGIN: f64 = 0.01;
/// Before a solve, the lesser of its gain and of what it leaves is taken to be this share of F.
const QUADRATIC_SHARE: f64 = 0.01;

fn measure(newton: &Newton<'_, '_>) -> Result<Option<SparseHessian>> {
    match newton.control.preconditioner {
        Preconditioner::Auto => SparseHessian::measure(&newton.linearisation(), newton.damping),
        _ => Ok(None),
    }
}

/// About the inverse Hessian times `vector`, to a residual of this energy, if the Hessian can be stored.
pub(in crate::newton) fn solve(newton: &Newton<'_, '_>, vector: &[f64], floor: f64) -> Result<Option<Vec<f64>>> {
    let hessian = newton.stored_hessian.take().map_or_else(|| measure(newton), |kept| Ok(Some(kept)))?;
    hessian.map(|hessian| hessian.solve(newton.work, vector, MARGIN * floor)).transpose()
}

/// With no ridge to prove a gap by, a quadratic must in the end be solved to its last digits, and so is at once.
pub(super) struct StoredHessian;

impl Subsolver<'_> for StoredHessian {
    fn approach(&mut self, newton: &mut Newton<'_, '_>, target: &Penalty) -> Result<Approach> {
        let is_quadratic = newton.objective.shape().concordance == Some(0.0) && target.is_zero();
        if !is_quadratic || !newton.planner.is_diagonal() || newton.history.len() >= newton.control.max_steps {
            return Ok(Approach::Unsuited);
        }
        newton.start(target)?;
        let floor = WEAKEST_CURVATURE * newton.control.tol * QUADRATIC_SHARE * newton.point.value;
        let Some(hessian) = measure(newton)? else { return Ok(Approach::Unsuited) };
        let step = hessian.solve(newton.work, &newton.point.gradient, MARGIN * floor)?;
        let point = newton.evaluate(newton.moved(&step, -1.0))?;
        let gain = newton.point.value - point.value;
        if !(gain > 0.0) {
            return Ok(Approach::Unsuited);
        }
        newton.advance(point);
        newton.stored_hessian.set(Some(hessian).filter(|_| newton.control.certify));
        newton.progress.estimate = 0.0;
        newton.progress.at_target = true;
        newton.record(StepInfo { decrement: (2.0 * gain).sqrt(), iterations: 1, ..StepInfo::default() })?;
        Ok(Approach::Near)
    }
}
