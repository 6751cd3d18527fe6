//! Settles alpha, and hands the problem to the solver that was asked for.

use osculate_engine::first_order;
use osculate_engine::newton::{Control, Newton, State};
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::{AlphaSearch, Collinearity, Prepared, Solution};
use crate::data::listing;
use crate::{Alpha, Options, Result, Solver, Status};

/// How a problem is to be solved.
#[derive(Clone)]
pub(crate) struct Method {
    pub search: AlphaSearch,
    pub solver: Solver,
    /// As the user gave it.
    max_iter: Option<usize>,
}

impl Method {
    pub fn new(alpha: Alpha, solver: Solver, options: &Options) -> Self {
        Self { search: AlphaSearch::new(alpha, options), solver, max_iter: options.max_iter }
    }

    pub fn solve(
        &self,
        work: &Work<'_>,
        problem: &mut Problem<'_>,
        prepared: &Prepared<'_>,
        warm: Option<Vec<f64>>,
    ) -> Result<Solution> {
        problem.check_solver(self.solver)?;
        let (mut report, chosen) = self.search.settle(work, problem, prepared)?;
        let start = chosen.or(warm);
        if !self.solver.is_newton() {
            let max_steps = self.max_iter.unwrap_or(first_order::DEFAULT_EPOCHS);
            problem.control = Control { max_steps, ..problem.control };
            return Ok(Solution::new(work, problem, report, first_order::solve(work, problem, self.solver, start)?));
        }
        let collinearity = Collinearity::pin(work, problem, prepared)?;
        problem.control.follows_path = self.solver == Solver::NewtonPath;
        let start = start.filter(|_| !problem.control.follows_path);
        let mut found = problem.minimise(work, start.map(State::at), &mut report.warnings)?;
        if let Some(collinearity) = collinearity {
            let mut newton =
                Newton::new(work, &problem.objective, &problem.penalty, problem.control, Vec::new(), false)?;
            newton.point = found.point;
            report.notes.push(collinearity.settle(&mut newton, &mut found.ending)?);
            found.point = newton.point;
        }
        report.newton_steps = found.history.len();
        let mut solution = Solution::new(work, problem, report, found);
        if solution.report.status == Status::Separable {
            let is_named = problem.objective.basis.is_identity();
            let names = prepared.encoder.encoding.names_of(if is_named { &solution.separating } else { &[] });
            let culprits = if names.is_empty() { String::new() } else { format!(" by {}", listing(names.iter())) };
            solution.report.message = Some(format!(
                "the data is separable{culprits}: the loss falls for ever as coefficients grow, so there is no optimum. \
                 The model predicts, but those coefficients mean nothing: use a penalty (alpha > 0)"
            ));
        }
        Ok(solution)
    }
}
