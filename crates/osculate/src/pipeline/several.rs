//! Fits several targets to the same features, which are encoded once.

use std::sync::Arc;

use osculate_engine::loss::Family;
use osculate_engine::newton::{Control, State};
use osculate_engine::objective::RowObjective;
use osculate_engine::solve::{Fitted, LeastSquares, Problem};
use osculate_numerics::work::Work;

use crate::encode::NamedTarget;
use crate::fit::{AlphaSearch, Collinearity, Method, Prepared, Repeats};
use crate::{Error, Model, Note, Options, Report, Result, Solver, Status};

/// The passes of an additive model over so many rows keep the threads busy.
const MANY_ROWS: usize = 100_000;

/// Fits each target by itself, and joins the models. Only additive models come this way: the others share a design or
/// have one target.
pub(super) fn each_alone(
    work: &Work<'_>,
    prepared: &Prepared<'_>,
    fit: impl Fn(&Work<'_>, usize) -> Result<(Model, Report)> + Sync,
) -> Result<(Model, Report)> {
    let mut report = Report { certified: true, ..prepared.report() };
    let mut models = Vec::new();
    let mut targets = Vec::new();
    let names = &prepared.targets.names;
    let is_small = prepared.source.in_memory().is_some() && prepared.rows < MANY_ROWS;
    let fits = work.side_by_side(names.len(), is_small, |work, index| {
        fit(work, index).map_err(|error| of_target(error, &names[index]))
    })?;
    for (name, (model, own)) in names.iter().zip(fits) {
        targets.push(NamedTarget { name: name.clone(), family: model.encoder().response.family, alpha: own.alpha });
        models.push(model);
        report.absorb(name, own);
    }
    report.alpha = median_alpha(&targets);
    Ok((Model::join_additive(&models, targets)?, report))
}

/// Targets that share a design and a penalty, but for its alpha.
pub(crate) struct SharedDesign<'s, 'w> {
    pub work: &'s Work<'w>,
    pub prepared: &'s Prepared<'s>,
    pub problem: &'s Problem<'s>,
    pub search: &'s AlphaSearch,
    pub solver: Solver,
    pub options: &'s Options,
}

impl SharedDesign<'_, '_> {
    /// Returns the coefficients of each target, as the objective has them, and its description. The objective and the
    /// gap of the report become their sums.
    pub fn solve(&self, report: &mut Report) -> Result<(Vec<Vec<f64>>, Vec<NamedTarget>)> {
        let names = &self.prepared.targets.names;
        let size = self.problem.objective.layout.len();
        let _coefficients = self.work.memory.reserve(24.0 * (size * names.len()) as f64, || {
            format!("{size} coefficients for each of {} targets", names.len())
        })?;
        report.certified = true;
        let shared = self.share_factors(report)?;
        let pays = shared.is_empty() && self.problem.leaves_threads_idle();
        if pays && self.search.given(self.problem)?.is_none() {
            // Copies of rows are looked for once, so it must not be left to whichever target comes first.
            self.prepared.repeats(
                self.work,
                &self.alone(self.work, 0).map_err(|error| of_target(error, &names[0]))?.objective,
            )?;
        }
        let solved = self.work.side_by_side(names.len(), pays, |work, index| {
            self.solve_one(work, index, shared.get(index)).map_err(|error| of_target(error, &names[index]))
        })?;
        let mut all = Vec::new();
        let mut targets = Vec::new();
        for (name, (coefficients, family, own)) in names.iter().zip(solved) {
            all.push(coefficients);
            targets.push(NamedTarget { name: name.clone(), family, alpha: own.alpha });
            report.absorb(name, own);
        }
        report.alpha = median_alpha(&targets);
        Ok((all, targets))
    }

    /// Solves all the targets together, if it is least squares and affordable. Otherwise it returns nothing.
    fn share_factors(&self, report: &mut Report) -> Result<Vec<Fitted>> {
        let Self { work, prepared, problem, search, .. } = *self;
        let count = prepared.targets.names.len();
        let fits = LeastSquares::bytes(problem, count).is_some_and(|bytes| bytes < work.memory.free());
        if !fits || prepared.targets.has_gaps || self.solver != Solver::Newton || problem.control.max_steps == 0 {
            return Ok(Vec::new());
        }
        let given = search.given(problem)?;
        // Leaving one row out at a time is honest only if the rows are independent.
        if given.is_none()
            && (prepared.keys.has_positions() || prepared.repeats(work, &problem.objective)? != Repeats::Separate)
        {
            return Ok(Vec::new());
        }

        let mut problem = Problem { penalty: problem.penalty.with_alpha(given.unwrap_or(1.0)), ..problem.clone() };
        let collinearity = Collinearity::pin(work, &mut problem, prepared)?;
        let squares = LeastSquares::new(work, &problem, count)?;
        let alphas = match given {
            Some(alpha) => vec![alpha; count],
            None => search.choose_for_each(work, &problem, &squares, count)?,
        };
        let mut all = squares.solve(&alphas)?;
        if let Some(collinearity) = collinearity {
            for fitted in &mut all {
                collinearity.dependence.minimise_norm(&problem.penalty, &mut fitted.coefficients);
                fitted.certified = false;
            }
            report.notes.push(collinearity.note(true));
        }
        Ok(all)
    }

    /// The problem of one target.
    fn alone(&self, work: &Work<'_>, index: usize) -> Result<Problem<'_>> {
        let Problem { objective, penalty, control, .. } = self.problem;
        let own = RowObjective { source: Arc::new(objective.source.for_target(index)), ..objective.clone() };
        let control = Control { preconditioner: control.preconditioner, ..self.options.control(control.tol) };
        Problem::new(work, own.recounted(work)?, penalty.clone(), control)
    }

    /// One target's coefficients, loss and report. `near` is what the shared factors made of it.
    fn solve_one(&self, work: &Work<'_>, index: usize, near: Option<&Fitted>) -> Result<(Vec<f64>, Family, Report)> {
        if let Some(&Fitted { ref coefficients, alpha, objective, gap: Some(gap), certified }) = near {
            let report = Report { alpha, objective, gap, certified, newton_steps: 1, ..Report::default() };
            return Ok((coefficients.clone(), self.problem.objective.family, report));
        }
        let mut problem = self.alone(work, index)?;
        let mut report = Report::default();
        let search = near.map_or_else(|| self.search.clone(), |near| AlphaSearch::new(&near.alpha.into()));
        let chosen = search.settle(work, &mut problem, self.prepared, &mut report)?;
        let start = chosen.or(near.map(|near| State::at(near.coefficients.clone())));
        let solution =
            Method::new(self.solver, self.options).solve(work, &mut problem, self.prepared, start, report)?;
        Ok((solution.coefficients, problem.objective.family, solution.report))
    }
}

fn median_alpha(targets: &[NamedTarget]) -> f64 {
    let mut alphas: Vec<f64> = targets.iter().map(|target| target.alpha).collect();
    alphas.sort_by(f64::total_cmp);
    alphas[alphas.len() / 2]
}

fn of_target(error: Error, name: &str) -> Error {
    if let Error::Data { column: None, .. } = error { error.in_column(name) } else { error }
}

impl Report {
    /// Adds the report of one more target.
    fn absorb(&mut self, target: &str, other: Self) {
        let named = |note: Note| Note::from(format!("target '{target}': ")).then(note);
        self.objective += other.objective;
        self.gap += other.gap;
        self.certified &= other.certified;
        self.newton_steps = self.newton_steps.max(other.newton_steps);
        if self.status == Status::Converged && other.status != Status::Converged {
            self.status = other.status;
            self.message = other.message.map(named);
        }
        if other.history.len() > self.history.len() {
            self.history = other.history;
        }
        self.warnings.extend(other.warnings.into_iter().map(named));
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}
