//! Minimises under constraints: Newton steps on a barrier that falls, and then a solve of the Lagrangian, whose
//! minimum bounds the optimum from below. docs/certificate.md has the derivation.

use std::sync::Arc;

use osculate_numerics::work::Work;

use super::{Constraints, Found, Problem};
use crate::newton::{Accuracy, Control, Newton, State, Termination, allowed_gap};
use crate::objective::{Barrier, Objective, Point, RowObjective};
use crate::{Result, Status};

/// The share of the gap allowed that the constraints may take, and the solve of the Lagrangian.
const PART: f64 = 0.2;
/// After a whole step, the next aims at this share of the complementarity. After a short one it aims higher, to regain
/// slack.
const FALL: f64 = 0.08;
/// A step is solved until its error is below this share of its aim.
const STEP_ERROR: f64 = 1e-3;
const MOST_LAGRANGIAN_STEPS: usize = 20;
/// So many rounds in a row that fail to halve the gap mean that rounding is the limit.
const MOST_IDLE_ROUNDS: usize = 4;
/// No gap is asked for below this share of the null model's loss, which only a perfect fit would need.
const LEAST_GAP: f64 = 1e-28;

impl<'a> Problem<'a> {
    pub(super) fn minimise_constrained(
        &mut self,
        work: &Work<'_>,
        start: Option<State>,
        warnings: &mut Vec<String>,
    ) -> Result<Found> {
        let mut state = start.unwrap_or_else(|| State::at(self.null.coefficients.clone()));
        // The penalty of a start can say anything, as it may have been fitted under another.
        let mut loss = self.objective.loss(work, &state.point.coefficients)?;
        let mut least_gap = f64::INFINITY;
        let mut idle_rounds = 0;
        // The Lagrangian bounds nothing unless it is convex, so a parameter in which it is not takes turns with the
        // rest.
        let family = self.objective.family;
        let takes_turns =
            family.has_nuisance() && family.with(|loss| loss.nuisance()?.parameter_concordance()).is_none();
        loop {
            state = self.lower_barrier(work, state, PART * self.allowed(loss))?;
            if takes_turns {
                self.fit_parameters(work, state.point.coefficients.clone(), PART * PART * self.allowed(loss))?;
            }
            let values = self.objective.raw(&state.point.coefficients).into_owned();
            let mut dual = self.lagrangian(&values);
            let start = dual.objective.evaluate_with_hessian(work, state.point.coefficients.clone(), 0.0)?;
            loss = start.loss;
            let mut point = Point { hessian: None, ..start.clone() };
            point.value += self.penalty.add_gradient(work, 1.0, &point.coefficients, &mut point.gradient);
            let mut dual_warnings = Vec::new();
            let start = Some(State { point: start, ..State::default() });
            let lowest = match takes_turns {
                true => dual.minimise_plainly(work, start)?,
                false => dual.minimise_smooth(work, start, &mut dual_warnings)?,
            };

            let above = point.value - lowest.point.value + (self.objective.saturated() - dual.objective.saturated());
            let own_gap = above.max(0.0) + self.constraint_gap(work, &values, point.loss)?;
            let gap = own_gap + lowest.termination.gap;
            idle_rounds = if gap < 0.5 * least_gap { 0 } else { idle_rounds + 1 };
            least_gap = least_gap.min(gap);
            let noise = point.noise + lowest.point.noise + f64::EPSILON * self.objective.saturated().abs();
            let is_close = own_gap <= ((1.0 - PART) * self.allowed(point.value)).max(noise);
            let status = match lowest.termination.status {
                Status::Converged | Status::Separable if is_close => lowest.termination.status,
                _ if state.history.len() >= self.control.max_steps => Status::MaxIter,
                Status::Separable if idle_rounds >= MOST_IDLE_ROUNDS => Status::Separable,
                _ if idle_rounds >= MOST_IDLE_ROUNDS => Status::Stalled,
                _ => {
                    // The barrier's steps leave the parameters of the loss as they are.
                    if family.has_nuisance() && !takes_turns {
                        self.objective = RowObjective { barrier: None, ..dual.objective };
                        self.control =
                            Control { null: dual.control.null, saturated: dual.control.saturated, ..self.control };
                        state.point = lowest.point;
                    }
                    continue;
                }
            };
            warnings.append(&mut dual_warnings);
            let certified = lowest.termination.certified && !takes_turns;
            let termination =
                Termination { status, gap: gap.min(point.value + point.noise), certified, ..lowest.termination };
            return Ok(Found { point, termination, history: state.history });
        }
    }

    fn allowed(&self, value: f64) -> f64 {
        allowed_gap(self.control.tol, self.control.null, &Point { value, ..Point::default() })
            .max(LEAST_GAP * self.null.loss)
    }

    fn with_barrier(&self, barrier: Arc<Barrier>) -> RowObjective<'a> {
        RowObjective { barrier: Some(barrier), ..self.objective.clone() }
    }

    /// At the present multipliers. Its objective is F at these `values` of the nodes.
    fn lagrangian(&self, values: &[f64]) -> Self {
        let control =
            Control { tol: PART * self.control.tol, max_steps: MOST_LAGRANGIAN_STEPS, observed: false, ..self.control };
        let objective = self.with_barrier(Arc::new(self.constraints.lagrangian(values)));
        Self {
            objective,
            control,
            penalty: self.penalty.clone(),
            null: self.null.clone(),
            constraints: Constraints::default(),
        }
    }

    /// Takes one step or more, until the constraints add less than `enough` to the gap.
    fn lower_barrier(&mut self, work: &Work<'_>, mut state: State, enough: f64) -> Result<State> {
        let weight = self.objective.sums.weight;
        let mut values = self.objective.raw(&state.point.coefficients).into_owned();
        let mut length: f64 = 1.0;
        while state.history.len() < self.control.max_steps {
            let fall = FALL.max((1.0 - length).powi(2));
            let aim = (fall * self.constraints.complementarity()).max(FALL * enough * weight);
            let barrier = Arc::new(self.constraints.barrier(&values, aim));
            let objective = self.with_barrier(barrier.clone());
            let mut newton = Newton::new(work, &objective, &self.penalty, self.control, Vec::new(), false)?;
            newton.resume(State { history: state.history, ..State::at(state.point.coefficients) })?;
            let limit = |direction: &[f64]| self.constraints.longest(&barrier, &objective.raw(direction));
            let step = newton.single_step(Accuracy::Gap(STEP_ERROR * aim / weight), Some(&limit))?;
            length = step.length;
            state = newton.suspend();
            self.constraints.follow(&barrier, &objective.raw(&step.direction), length);
            values = objective.raw(&state.point.coefficients).into_owned();
            if length == 0.0 || self.constraints.unused(&values) <= enough * weight {
                break;
            }
        }
        Ok(state)
    }

    /// What the constraints add to the gap, with what it costs to make them hold to the bit.
    fn constraint_gap(&self, work: &Work<'_>, values: &[f64], loss: f64) -> Result<f64> {
        let objective = &self.objective;
        let enforced = self.constraints.enforced(values);
        let mut cost = 0.0;
        if enforced != values {
            cost = objective.loss_of_raw(work, &enforced)? - loss;
        }
        Ok(self.constraints.unused(values) / objective.sums.weight + cost.abs())
    }
}
