//! The way to a loss that is nearly a kink: softer versions of it first.
//!
//! Where residuals dwarf the scale of a robust loss, almost no row has curvature, whatever alpha is. A wider scale
//! gives it back, and the optimum moves nearly in proportion to the scale.

use super::{Control, Newton};
use crate::penalty::Penalty;
use crate::{Error, Result};

/// The scale falls by this factor from one stage to the next.
pub const SOFTENING: f64 = 4.0;
/// A stage is solved until its gap is this share of what one row loses across the width of its kink.
const ACCURACY: f64 = 0.01;
const MOST_STEPS: usize = 15;

impl Newton<'_, '_> {
    /// Moves the solver near the optimum of `target`, if the loss can be softened. Returns whether it did.
    pub(super) fn approach_softly(&mut self, target: &Penalty) -> Result<bool> {
        let kink = self.objective.shape().concordance.unwrap_or(0.0).powi(-2);
        self.sharpen(target, (self.point.loss / kink).log(SOFTENING) as i32)
    }

    /// The same through so many stages, from a kink that is `SOFTENING` to that power times as wide.
    pub fn sharpen(&mut self, target: &Penalty, stages: i32) -> Result<bool> {
        let shape = self.objective.shape();
        let kink = shape.concordance.unwrap_or(0.0).powi(-2);
        let mut trail = vec![self.point.coefficients.clone()];
        for factor in (1..=stages).rev().map(|stage| SOFTENING.powi(stage)) {
            let Some(soft) = self.objective.softened(factor) else { return Ok(false) };
            // Far from its kink the softer loss is that many times steeper, and the penalty keeps in step.
            let penalty = target.with_alpha(factor * target.alpha());
            let max_steps = MOST_STEPS.min(self.control.max_steps.saturating_sub(self.history.len()) / 2);
            let control = Control { max_steps, null: f64::INFINITY, follows_path: false, ..self.control }.rough();
            let mut solver = match Newton::new(self.work, &*soft, &penalty, control, next_start(&trail), false) {
                Err(Error::Memory(_)) => return Ok(false),
                solver => solver?,
            };
            solver.control.tol = ACCURACY * kink * factor / (shape.rows as f64 * self.point.value);
            solver.solve(&penalty)?;
            self.history.append(&mut solver.history);
            trail.drain(..trail.len() - usize::from(factor < SOFTENING.powi(stages)));
            trail.push(solver.point.coefficients);
        }
        if stages > 0 {
            self.leave_for(next_start(&trail), target)?;
        }
        Ok(stages > 0)
    }
}

/// The last optimum, moved on in proportion if there are two.
fn next_start(trail: &[Vec<f64>]) -> Vec<f64> {
    let earlier = &trail[0];
    let last = &trail[trail.len() - 1];
    last.iter().zip(earlier).map(|(last, earlier)| last + (last - earlier) / SOFTENING).collect()
}
