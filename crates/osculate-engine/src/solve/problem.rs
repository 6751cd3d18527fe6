//! An objective, a penalty and a stopping rule: what every solver is given.

use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use super::{Constraints, Dependence, null_model};
use crate::Result;
use crate::newton::{Control, Found, Newton, State};
use crate::objective::{FEW_ROWS, Objective, Point, ROUNDING, RowObjective};
use crate::penalty::Penalty;
use crate::precondition::NEGLIGIBLE;

/// Where one class has all the weight, the intercept alone leaves a loss below this. It falls for ever, so only a gap
/// that is a multiple of what is left can be met.
const CERTAIN: f64 = 1e-15;
const CERTAIN_TOL: f64 = 4.0;

#[derive(Clone)]
pub struct Problem<'a> {
    pub objective: RowObjective<'a>,
    pub penalty: Penalty,
    pub control: Control,
    /// The best model with no features, laid out like any other.
    pub null: Point,
    pub constraints: Constraints,
}

impl<'a> Problem<'a> {
    /// Of `control`, it sets what depends on the null model.
    pub fn new(work: &Work<'_>, objective: RowObjective<'a>, penalty: Penalty, control: Control) -> Result<Self> {
        let mut null = null_model(work, &objective)?;
        null.coefficients.splice(..0, std::iter::repeat_n(0.0, objective.layout.weights()));
        let is_certain = objective.family.classifies() && null.loss < CERTAIN;
        // A small gap still lets slopes be as large as its root, and it is by slopes that a group is in or out.
        let wants_slopes = penalty.with_alpha(1.0).is_grouped() && control.tol <= Control::default().tol;
        let control = Control {
            tol: if is_certain { CERTAIN_TOL } else { control.tol },
            null: null.loss,
            saturated: objective.saturated(),

            full_precision: (objective.sums.rows <= FEW_ROWS || wants_slopes) && !is_certain,
            ..control
        };
        Ok(Self { objective, penalty, control, null, constraints: Constraints::default() })
    }

    /// Whether much of a solve runs on one thread: coordinate descent does, and so does all between short passes.
    pub fn leaves_threads_idle(&self) -> bool {
        let is_short = self.objective.shape().pass_cycles < NEGLIGIBLE;
        self.objective.source.in_memory().is_some() && (is_short || self.penalty.selects())
    }

    /// A Newton solver at `start`, or else at the null model.
    pub fn newton<'s, 'w>(&'s self, work: &'s Work<'w>, start: Option<State>) -> Result<Newton<'s, 'w>> {
        let solver = |start, is_cold| Newton::new(work, &self.objective, &self.penalty, self.control, start, is_cold);
        let mut newton = match start {
            Some(state) if state.is_evaluated() => {
                let mut newton = solver(Vec::new(), false)?;
                newton.resume(state)?;
                newton
            }
            // A warm start that is worse than none, or overflows, is not used.
            Some(State { point, .. }) if self.objective.loss(work, &point.coefficients)? <= self.null.loss => {
                solver(point.coefficients, false)?
            }
            _ => solver(self.null.coefficients.clone(), true)?,
        };
        newton.origin = Some(self.null.coefficients[self.objective.layout.weights()..].to_vec());
        Ok(newton)
    }

    /// Some coefficients under `objective` and this penalty.
    pub fn penalised(&self, work: &Work<'_>, objective: &RowObjective<'_>, coefficients: Vec<f64>) -> Result<Point> {
        let mut point = objective.evaluate(work, coefficients)?;
        point.value = point.loss + self.penalty.add_gradient(work, 1.0, &point.coefficients, &mut point.gradient);
        point.noise += ROUNDING * point.value.abs();
        Ok(point)
    }

    /// Minimises by Newton's method, in whichever way the loss needs. The objective adopts any parameters that the loss
    /// estimates, and any warning about them goes to `warnings`.
    pub fn minimise(&mut self, work: &Work<'_>, start: Option<State>, warnings: &mut Vec<String>) -> Result<Found> {
        if self.objective.family.quantile().is_some() {
            return self.minimise_pinball(work, start);
        }
        if !self.constraints.is_empty() {
            return self.minimise_constrained(work, start, warnings);
        }
        self.minimise_smooth(work, start, warnings)
    }

    /// The same with no constraints, and a quantile at the smoothing that it has.
    pub(super) fn minimise_smooth(
        &mut self,
        work: &Work<'_>,
        start: Option<State>,
        warnings: &mut Vec<String>,
    ) -> Result<Found> {
        if self.objective.family.has_nuisance() {
            return self.minimise_jointly(work, start, warnings);
        }
        if !self.penalty.is_zero()
            && let Some((problem, used)) = self.compacted(work)?
        {
            let start = start.map(|start| State::at(used.pick(&start.point.coefficients)));
            let mut found = problem.minimise_plainly(work, start)?;
            found.point.coefficients = used.expand(&found.point.coefficients);
            found.point.gradient = used.expand(&found.point.gradient);
            return Ok(found);
        }
        self.minimise_plainly(work, start)
    }

    pub(super) fn minimise_plainly(&self, work: &Work<'_>, start: Option<State>) -> Result<Found> {
        let mut newton = self.newton(work, start)?;
        let termination = newton.solve(&self.penalty)?;
        Ok(newton.into_found(termination))
    }

    /// For a problem with no penalty: pins the columns that others reproduce, of which the `spare` are known.
    pub fn pin_dependent_columns(&mut self, work: &Work<'_>, spare: &[usize]) -> Result<Dependence> {
        let curvature =
            (sum(&self.null.curvature) / self.null.curvature.len() as f64).max(1e-3 * self.null.slope_size.min(1.0));
        let dependence = Dependence::find(work, &self.objective, curvature, spare)?;
        if !dependence.anchors.is_empty() {
            self.penalty = self.penalty.with_fixed_ridge(&dependence.anchors);
        }
        Ok(dependence)
    }
}
