//! Hands a problem to the solver that was asked for.

use osculate_engine::first_order;
use osculate_engine::newton::{Control, Newton, State};
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::collinearity::Collinearity;
use super::prepared::Prepared;
use super::solution::Solution;
use crate::wording::listing;
use crate::{Note, Options, Report, Result, Solver, Status};

/// How a problem is to be solved.
#[derive(Clone, Copy)]
pub(crate) struct Method {
    pub solver: Solver,
    /// As the user gave it.
    max_iter: Option<usize>,
}

impl Method {
    pub fn new(solver: Solver, options: &Options) -> Self {
        Self { solver, max_iter: options.max_iter }
    }

    /// The problem has its penalty, and the report all that came before.
    pub fn solve(
        self,
        work: &Work<'_>,
        problem: &mut Problem<'_>,
        prepared: &Prepared<'_>,
        start: Option<State>,
        mut report: Report,
    ) -> Result<Solution> {
        if !self.solver.is_newton() {
            let max_steps = self.max_iter.unwrap_or(first_order::DEFAULT_EPOCHS);
            problem.control = Control { max_steps, ..problem.control };
            let found = first_order::solve(work, problem, self.solver, start.map(|start| start.point.coefficients))?;
            return Ok(Solution::new(work, problem, report, found));
        }

        let collinearity = Collinearity::pin(work, problem, prepared)?;
        problem.control.follows_path = self.solver == Solver::NewtonPath;
        let start = start.filter(|_| !problem.control.follows_path);
        let mut warnings = Vec::new();
        let mut found = problem.minimise(work, start, &mut warnings)?;
        report.warnings.extend(warnings.into_iter().map(Note::from));
        if let Some(collinearity) = collinearity {
            let mut newton =
                Newton::new(work, &problem.objective, &problem.penalty, problem.control, Vec::new(), false)?;
            newton.point = found.point;
            report.notes.push(collinearity.settle(&mut newton, &mut found.termination)?);
            found.point = newton.point;
        }
        report.newton_steps = found.history.len();
        let mut solution = Solution::new(work, problem, report, found);
        if solution.report.status == Status::Separable {
            let is_named = problem.objective.basis.is_identity();
            let names = prepared.encoder.encoding.names_of(if is_named { &solution.separating } else { &[] });
            solution.report.message = Some(separable(&names));
        }
        Ok(solution)
    }
}

/// Says that some columns separate the data, and what to do.
fn separable(names: &[String]) -> Note {
    let culprits = if names.is_empty() { String::new() } else { format!(" by {}", listing(names.iter())) };
    Note::from(format!(
        "the data is separable{culprits}: the loss falls for ever as coefficients grow, so there is no optimum. The \
         model predicts, but those coefficients mean nothing: use a penalty (alpha > 0)"
    ))
}
