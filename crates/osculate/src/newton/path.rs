//! The way in from a cold start: larger penalties first, and on samples of the rows while they suffice.

use super::{Control, Newton, Stride};
use crate::Result;
use crate::objective::Kind;
use crate::penalty::Penalty;
use crate::random::mix;

/// The proved ratio is far too timid. The decrement and the line search tell when this one is too bold.
const SHRINK: f64 = 1e3;
const CAUTIOUS_SHRINK: f64 = 10.0;
/// An L1 penalty lets features in as it falls, and a working set should grow gently.
const L1_SHRINK: f64 = 4.0;
/// Each sample has this share of the rows of the next.
const SAMPLE_SHARE: f64 = 0.125;

pub(super) fn next_alpha(alpha: f64, target: &Penalty, stride: Stride, is_exact: bool) -> f64 {
    let shrink = match () {
        _ if target.has_l1() => L1_SHRINK,
        _ if stride.cut || !is_exact => CAUTIOUS_SHRINK,
        _ => SHRINK,
    };
    if alpha / shrink > 2.0 * target.alpha { alpha / shrink } else { target.alpha }
}

impl Newton<'_, '_> {
    pub(super) fn first_alpha(&mut self, target: &Penalty) -> Result<f64> {
        let (layout, shape) = (self.objective.layout(), self.objective.shape());
        if !std::mem::take(&mut self.cold) || target.alpha == 0.0 || layout.features == 0 {
            return Ok(target.alpha);
        }
        let first = if target.has_l1() && layout.features > 100 && shape.kind != Kind::Implicit {
            let slopes = self.point.gradient[..layout.weights()].iter().enumerate();
            let largest =
                slopes.map(|(index, slope)| slope.abs() / target.scale(index / layout.outputs)).fold(0.0, f64::max);
            (largest / target.l1_ratio / L1_SHRINK).min(target.alpha * L1_SHRINK.powi(6))
        } else if self.planner.is_exact() && !target.has_l1() && shape.concordance != Some(0.0) {
            let curvature = self.measure()?;
            let mut sizes = curvature.diagonal();
            self.curvature = Some(curvature);
            sizes.truncate(layout.weights());
            sizes
                .iter_mut()
                .enumerate()
                .for_each(|(index, size)| *size /= target.scale(index / layout.outputs).powi(2));
            let median = *sizes.select_nth_unstable_by(layout.weights() / 2, f64::total_cmp).1;
            (median / SHRINK).min(target.alpha * SHRINK.powi(3))
        } else if layout.features > shape.rows
            && shape.kind == Kind::Sparse
            && shape.concordance != Some(0.0)
            && layout.outputs == 1
        {
            // Such data is separable, and its curvature falls by orders of magnitude on the way.
            target.alpha * SHRINK
        } else {
            0.0
        };
        Ok(if first > 2.0 * target.alpha { first } else { target.alpha })
    }

    /// Solves the problem on a sample, at the penalty and to the accuracy that its size warrants. Returns whether
    /// that gave a better start.
    pub(super) fn warm_up_on_sample(&mut self) -> Result<bool> {
        let (layout, shape) = (self.objective.layout(), self.objective.shape());
        let rows = SAMPLE_SHARE * shape.rows as f64;
        // A kernel's preconditioner costs as much on a small sample as on all the rows.
        let pays = shape.concordance != Some(0.0) && shape.kind != Kind::Kernel && layout.features > 0;
        if !pays || rows < (8.0 * layout.columns() as f64).max(4000.0) {
            return Ok(false);
        }
        let seed = mix(self.control.seed, 3);
        let Some(sample) = self.objective.sample(self.work, SAMPLE_SHARE, seed)? else { return Ok(false) };
        let share = sample.shape().rows as f64 / shape.rows as f64;
        let penalty = self.penalty.with_alpha(self.penalty.alpha / if self.penalty.has_l1() { 1.0 } else { share });
        let tol = (0.5 * layout.len() as f64 / rows).clamp(self.control.tol.min(0.1), 0.1);
        let max_steps = (self.control.max_steps / 2).min(12);
        let control = Control { tol, max_steps, seed, full_precision: false, certify: false, ..self.control };
        let mut solver = Newton::new(self.work, &*sample, &penalty, control, self.point.coefficients.clone(), true)?;
        solver.control.null = sample.evaluate(self.work, self.point.coefficients.clone())?.loss;
        solver.solve(&penalty)?;
        self.history = solver.history;
        let point = self.evaluate(solver.point.coefficients)?;
        // Rows that the sample lacked can make its optimum a poor start.
        if point.value < self.control.null {
            (self.point, self.cold, self.damping) = (point, false, solver.damping);
            (self.planner.diagonal, self.factored) = (solver.planner.diagonal, solver.factored);
            if self.planner.can_draw_from(rows) {
                self.curvature = Some(self.measure_on(&*sample)?);
            }
        }
        Ok(!self.cold)
    }
}
