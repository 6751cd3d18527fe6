//! A neuron with a given activation: the minimum of its convex surrogate, and from there of its true squared error.

use osculate_engine::loss::{Family, NeuronError};
use osculate_engine::newton::{Control, Newton, State};
use osculate_engine::objective::RowObjective;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::{NeuronSettings, ball, sgd};
use crate::fit::Solution;
use crate::{Report, Result, Solver};

impl NeuronSettings {
    /// Also returns whether refining gained anything.
    pub(super) fn minimise_surrogate(
        &mut self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        clip: f64,
        start: Option<State>,
        mut report: Report,
    ) -> Result<(Solution, bool)> {
        let mut solution = if self.solver == Solver::Sgd {
            sgd::solve(work, problem, self, report)?
        } else {
            let mut newton = problem.newton(work, start)?;
            let termination = ball::solve(&mut newton, &problem.penalty, self.radius)?;
            report.newton_steps = newton.history.len();
            Solution::new(work, problem, report, newton.into_found(termination))
        };
        let refined = self.refine && self.refine(work, problem, clip, &mut solution.coefficients)?;
        Ok((solution, refined))
    }

    /// Gauss-Newton steps on the true squared error. Returns whether they lowered it.
    fn refine(&self, work: &Work<'_>, problem: &Problem<'_>, clip: f64, coefficients: &mut Vec<f64>) -> Result<bool> {
        let family = Family::NeuronError(NeuronError { activation: self.activation, clip });
        let mut objective = RowObjective { family, ..problem.objective.clone() };
        objective.sums.saturated = 0.0;
        let before = objective.loss(work, coefficients)?;
        let control = Control {
            tol: 1e-9,
            max_steps: 40,
            null: f64::INFINITY,
            saturated: 0.0,
            certify: false,
            observed: false,
            ..problem.control
        };
        let mut newton = Newton::new(work, &objective, &problem.penalty, control, coefficients.clone(), false)?;
        ball::solve(&mut newton, &problem.penalty, self.radius)?;
        let improved = newton.point.loss < before;
        if improved {
            *coefficients = newton.point.coefficients;
        }
        Ok(improved)
    }
}
