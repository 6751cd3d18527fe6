//! The fast way in from a cold start: a few larger penalties first, and samples of the rows while they suffice.

use osculate_numerics::random::mix;

use super::{Control, Newton, StepInfo};
use crate::Result;
use crate::objective::Kind;
use crate::penalty::Penalty;
use crate::precondition::Linearisation;

/// Alpha falls by this much after each step, or by the second after one that was inexact or cut short.
const RATIO: f64 = 1e3;
const SHORT_RATIO: f64 = 10.0;
/// An L1 penalty lets features in as it falls, and a working set should grow gently.
pub(super) const L1_RATIO: f64 = 4.0;
/// The most stages of each kind.
const STAGES: i32 = 3;
const L1_STAGES: i32 = 6;
/// Each sample has this share of the rows of the next, and at least so many, in all and for each column.
const SAMPLE_SHARE: f64 = 0.125;
const LEAST_ROWS: f64 = 4000.0;
const LEAST_ROWS_A_COLUMN: f64 = 8.0;
/// A sample is solved to no looser a tolerance, and in no more steps.
const LOOSEST_TOL: f64 = 0.1;
const MOST_STEPS: usize = 12;

pub(super) fn next_alpha(alpha: f64, target: &Penalty, info: StepInfo, is_exact: bool) -> f64 {
    alpha
        / if target.has_l1() {
            L1_RATIO
        } else if info.cut || !is_exact {
            SHORT_RATIO
        } else {
            RATIO
        }
}

impl Newton<'_, '_> {
    /// 0 if the penalty itself will do.
    pub(super) fn first_alpha(&mut self, target: &Penalty) -> Result<f64> {
        let (layout, shape) = (self.objective.layout(), self.objective.shape());
        if target.is_zero() || layout.features == 0 || shape.kind == Kind::Implicit {
            return Ok(0.0);
        }
        Ok(if target.has_l1() && layout.features > super::proximal::LEAST_ROOM {
            (target.emptying_alpha(&self.point.gradient, 0.0) / L1_RATIO).min(target.alpha() * L1_RATIO.powi(L1_STAGES))
        } else if shape.concordance == Some(0.0) {
            0.0
        } else if self.planner.is_exact() && !target.has_l1() {
            self.curvature = Some(self.measure()?);
            let entries = self.planner.sketch.diagonal[..layout.weights()].iter().enumerate();
            let mut sizes: Vec<f64> =
                entries.map(|(index, entry)| entry * target.unit(index / layout.outputs).powi(2)).collect();
            let median = *sizes.select_nth_unstable_by(layout.weights() / 2, f64::total_cmp).1;
            (median / RATIO).min(target.alpha() * RATIO.powi(STAGES))
        } else if layout.features > shape.rows && shape.kind == Kind::Sparse && layout.outputs == 1 {
            // Such data is separable, and its curvature falls by orders of magnitude on the way.
            target.alpha() * RATIO
        } else {
            0.0
        })
    }

    /// Solves the problem on a sample, at the penalty and to the accuracy that its size warrants. Returns whether
    /// that gave a better start.
    pub(super) fn warm_up_on_sample(&mut self) -> Result<bool> {
        let (layout, shape) = (self.objective.layout(), self.objective.shape());
        let rows = SAMPLE_SHARE * shape.rows as f64;
        // A kernel's preconditioner costs as much on a small sample as on all the rows.
        let pays = shape.concordance != Some(0.0) && shape.kind != Kind::Kernel && layout.features > 0;
        // The sample's solver needs as much memory as this one, which has yet to use its own.
        let fits = self.work.memory.free() > 2.0 * (self.vectors.bytes() + self.planner.bytes());
        if !pays || !fits || rows < (LEAST_ROWS_A_COLUMN * layout.columns() as f64).max(LEAST_ROWS) {
            return Ok(false);
        }
        let seed = mix(self.control.seed, 3);
        let Some(sample) = self.objective.sample(self.work, SAMPLE_SHARE, seed)? else { return Ok(false) };
        let share = sample.shape().rows as f64 / shape.rows as f64;
        let penalty = self.penalty.with_alpha(self.penalty.alpha() / if self.penalty.has_l1() { 1.0 } else { share });
        // This is the excess that sampling alone leaves.
        let tol = (0.5 * layout.len() as f64 / rows).min(LOOSEST_TOL);
        let max_steps = (self.control.max_steps / 2).min(MOST_STEPS);
        let control = Control { tol, max_steps, seed, ..self.control }.rough();
        let mut solver = Newton::new(self.work, &*sample, &penalty, control, self.point.coefficients.clone(), true)?;
        solver.control.null = sample.evaluate(self.work, self.point.coefficients.clone())?.loss;
        solver.planner.sketch.is_rough = true;
        solver.solve(&penalty)?;
        self.history = solver.history;
        let point = self.evaluate_on_the_way(solver.point.coefficients)?;
        // Rows that the sample lacked can make its optimum a poor start.
        let is_better = point.value < self.control.null;
        if is_better {
            self.point = point;
            self.damping = solver.damping;
            self.factored = solver.factored;
            self.planner.sketch.diagonal = solver.planner.sketch.diagonal;
            if self.planner.can_draw_from(rows) {
                let linearisation =
                    Linearisation { work: self.work, objective: &*sample, point: &self.point, penalty: &self.penalty };
                self.curvature = Some(self.planner.measure(&linearisation, self.damping, self.factored.take())?);
            }
        }
        Ok(is_better)
    }
}
