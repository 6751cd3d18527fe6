//! Fits several targets to the same features, which are encoded once. A kernel model comes here too.

use osculate_engine::design::Rows;
use osculate_engine::loss::Family;
use osculate_engine::newton::Control;
use osculate_engine::solve::{Fitted, LeastSquares, Problem};
use osculate_numerics::work::Work;

use crate::data::Targets;
use crate::encode::NamedTarget;
use crate::fit::{AlphaSearch, Collinearity, Method, Prepared, Repeats, Solution};
use crate::{Data, Error, Loss, Options, Report, Result, Solver, Status};

/// The coefficients of one target, as the objective has them, and its description.
type Solved = (Vec<f64>, NamedTarget);

/// Several targets, and how each is to be fitted.
pub(crate) struct Many<'m> {
    data: Data<'m>,
    targets: Targets<'m>,
    options: &'m Options,
    method: Method,
}

impl<'m> Many<'m> {
    /// `None` if the data has one target.
    pub fn of(data: Data<'m>, loss: Loss, options: &'m Options, method: &Method) -> Result<Option<Self>> {
        let Some(targets) = data.targets()? else { return Ok(None) };
        if loss.classifies() {
            return Err(Error::data(format!(
                "there are several targets, and the {loss} loss is for one column of classes"
            )));
        }
        if options.intervals {
            return Err(Error::setting("intervals", "needs one target, not several"));
        }
        Ok(Some(Self { data, targets, options, method: method.clone() }))
    }

    /// Solves each target. Beside them is the null model, with a report whose objective and gap are their sums.
    pub fn solve(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        prepared: &Prepared<'_>,
    ) -> Result<(Vec<Solved>, Solution)> {
        let (names, size) = (&self.targets.names, problem.objective.layout.len());
        let _coefficients = work.memory.reserve(24.0 * (size * names.len()) as f64, || {
            format!("{size} coefficients for each of {} targets", names.len())
        })?;
        let mut report =
            Report { rows: prepared.rows, notes: prepared.notes.clone(), certified: true, ..Report::default() };
        let mut shared = self.share_factors(work, problem, prepared, &mut report)?.into_iter();
        let mut all = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let (coefficients, alpha, family) = match shared.next() {
                Some(Fitted { coefficients, alpha, objective, gap: Some(gap), certified }) => {
                    report.absorb(name, Report { objective, gap, certified, newton_steps: 1, ..Report::default() });
                    (coefficients, alpha, problem.objective.family)
                }
                start => {
                    let (solution, family) =
                        self.solve_alone(work, problem, prepared, index, start).map_err(|error| match error {
                            Error::Data { column: None, .. } => error.in_column(name),
                            other => other,
                        })?;
                    let alpha = solution.report.alpha;
                    report.absorb(name, solution.report);
                    (solution.coefficients, alpha, family)
                }
            };
            all.push((coefficients, NamedTarget { name: name.clone(), family, alpha }));
        }
        let mut alphas: Vec<f64> = all.iter().map(|target| target.1.alpha).collect();
        alphas.sort_by(f64::total_cmp);
        (report.alpha, report.passes, report.seconds) = (alphas[alphas.len() / 2], work.passes(), work.seconds());
        Ok((all, Solution { coefficients: problem.null.coefficients.clone(), report, separating: Vec::new() }))
    }

    /// Solves all the targets together, if it is least squares and affordable. Otherwise it returns nothing.
    fn share_factors(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        prepared: &Prepared<'_>,
        report: &mut Report,
    ) -> Result<Vec<Fitted>> {
        let (count, given) = (self.targets.names.len(), self.method.search.given(problem)?);
        let fits = LeastSquares::bytes(problem, count).is_some_and(|bytes| bytes < work.memory.free());
        if !fits || self.method.solver != Solver::Newton || problem.control.max_steps == 0 {
            return Ok(Vec::new());
        }
        // Leaving one row out at a time is honest only if the rows are independent.
        if given.is_none()
            && (prepared.positions.is_some() || Repeats::of(work, problem, prepared)? != Repeats::Separate)
        {
            return Ok(Vec::new());
        }
        let mut problem = Problem { penalty: problem.penalty.with_alpha(given.unwrap_or(1.0)), ..problem.clone() };
        let collinearity = Collinearity::pin(work, &mut problem, prepared)?;
        let squares = LeastSquares::new(work, &problem, &self.targets.values, count)?;
        let alphas = match given {
            Some(alpha) => vec![alpha; count],
            None => self.method.search.choose_for_each(work, &problem, &squares, count)?,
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

    fn solve_alone(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        prepared: &Prepared<'_>,
        index: usize,
        start: Option<Fitted>,
    ) -> Result<(Solution, Family)> {
        let (objective, response) = (&problem.objective, &prepared.encoder.response);
        let rows = objective.source.in_memory().ok_or_else(|| {
            Error::Memory(
                "these targets are fitted in turn, which needs the rows in memory: raise the memory limit".into(),
            )
        })?;
        let mut targets = Vec::with_capacity(rows.len());
        self.data.for_each(|batch| {
            let observed = response.sides.rates_of(
                &batch.table,
                batch.targets.column(index).into(),
                response.family,
                Vec::new().into(),
            )?;
            targets.extend_from_slice(&observed.0);
            Ok(())
        })?;
        if objective.family.has_log_link()
            && targets.iter().enumerate().all(|(row, &y)| y == 0.0 || rows.weight(row) == 0.0)
        {
            return Err(Error::data(format!(
                "every target is zero, so the {} loss has no minimum",
                objective.family.name()
            )));
        }
        let own = objective.on_rows(work, Rows { targets: targets.into(), ..rows.slice(0..rows.len()) })?;
        let control =
            Control { preconditioner: problem.control.preconditioner, ..self.options.control(problem.control.tol) };
        let mut alone = Problem::new(work, own, problem.penalty.clone(), control)?;
        let mut method = self.method.clone();
        if let Some(start) = &start {
            method.search = AlphaSearch::fixed(start.alpha);
        }
        Ok((method.solve(work, &mut alone, prepared, start.map(|start| start.coefficients))?, alone.objective.family))
    }
}

impl Report {
    /// Adds the report of one more target.
    fn absorb(&mut self, target: &str, other: Self) {
        (self.objective, self.gap) = (self.objective + other.objective, self.gap + other.gap);
        (self.certified, self.newton_steps) =
            (self.certified && other.certified, self.newton_steps.max(other.newton_steps));
        if self.status == Status::Converged && other.status != Status::Converged {
            (self.status, self.message) =
                (other.status, other.message.map(|text| format!("target '{target}': {text}")));
        }
        if other.history.len() > self.history.len() {
            self.history = other.history;
        }
        self.warnings.extend(other.warnings.iter().map(|text| format!("target '{target}': {text}")));
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}
