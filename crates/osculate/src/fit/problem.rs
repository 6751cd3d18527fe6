//! An objective, a penalty and a stopping rule: solved, and reported on.

use super::choose_alpha::choose_alpha;
use super::{Dependence, FEW_ROWS, Prepared};
use crate::data::listing;
use crate::newton::{Control, Ending, Newton};
use crate::objective::{Objective, Point, RowObjective, overflow};
use crate::penalty::Penalty;
use crate::simd::vector::sum;
use crate::work::Work;
use crate::{Alpha, Options, Preconditioner, Report, Result, Solver, Status, Step};

pub(crate) const DEFAULT_TOL: f64 = 1e-8;
const DEFAULT_STEPS: usize = 200;

pub(crate) struct Problem<'a> {
    pub objective: RowObjective<'a>,
    pub penalty: Penalty,
    pub control: Control,
    /// The best model with no features, laid out like any other.
    pub null: Point,
    /// As the user gave it.
    pub max_iter: Option<usize>,
}

pub(crate) struct Solution {
    /// As the objective has them.
    pub coefficients: Vec<f64>,
    pub report: Report,
    /// Features, and the intercept after them, that separate the data.
    pub separating: Vec<usize>,
}

/// The best intercepts when there are no features.
pub(crate) fn null_model(work: &Work<'_>, objective: &RowObjective<'_>) -> Result<Point> {
    let (bare, sums) = (objective.intercept_only(), &objective.sums);
    let link = |&total: &f64| {
        bare.family
            .with(|loss| loss.link((total / sums.weight).max(if bare.layout.outputs > 1 { 1e-300 } else { f64::MIN })))
    };
    let mut start: Vec<f64> = sums.targets.iter().map(link).filter(|_| bare.layout.intercept).collect();
    let shift = if start.len() > 1 { sum(&start) / start.len() as f64 } else { sums.offsets / sums.weight };
    start.iter_mut().for_each(|intercept| *intercept -= shift);
    let is_exact =
        !bare.shape().flat_start && (bare.family.concordance().is_some() && bare.family.with(|loss| loss.is_excess()));
    let point = if is_exact || start.is_empty() {
        bare.evaluate(work, start)?
    } else {
        let control =
            Control { null: f64::INFINITY, tol: 1e-13, certify: false, observed: false, ..Control::default() };
        let penalty = Penalty::new(bare.layout, 0.0, 0.0);
        let mut solver = Newton::new(work, &bare, &penalty, control, start, true)?;
        solver.solve(&penalty)?;
        solver.point
    };
    if point.loss.is_finite() { Ok(point) } else { Err(overflow()) }
}

impl Default for Control {
    fn default() -> Self {
        Self {
            tol: DEFAULT_TOL,
            max_steps: DEFAULT_STEPS,
            null: f64::INFINITY,
            saturated: 0.0,
            preconditioner: Preconditioner::Auto,
            seed: 0,
            full_precision: false,
            certify: true,
            observed: true,
        }
    }
}

impl<'a> Problem<'a> {
    pub fn new(
        work: &Work<'_>,
        objective: RowObjective<'a>,
        penalty: Penalty,
        options: &Options,
        default_tol: f64,
    ) -> Result<Self> {
        let mut null = null_model(work, &objective)?;
        null.coefficients.splice(..0, std::iter::repeat_n(0.0, objective.layout.weights()));
        let control = Control {
            tol: options.tol.unwrap_or(default_tol),
            max_steps: options.max_iter.unwrap_or(DEFAULT_STEPS),
            null: null.loss,
            saturated: objective.saturated(),
            seed: options.seed,
            full_precision: objective.sums.rows <= FEW_ROWS,
            ..Control::default()
        };
        Ok(Self { objective, penalty, control, null, max_iter: options.max_iter })
    }

    /// A Newton solver at `start`, or else at the null model.
    pub fn newton<'s, 'w>(&'s self, work: &'s Work<'w>, start: Option<Vec<f64>>) -> Result<Newton<'s, 'w>> {
        // A warm start that is worse than none, or overflows, is not used.
        let start = match start {
            Some(start) if self.objective.loss(work, &start)? <= self.null.loss => Some(start),
            _ => None,
        };
        let cold = start.is_none();
        Newton::new(
            work,
            &self.objective,
            &self.penalty,
            self.control,
            start.unwrap_or_else(|| self.null.coefficients.clone()),
            cold,
        )
    }

    /// Sets the penalty's alpha, choosing it if asked to. Returns the report so far, and any better start.
    pub fn settle_alpha(
        &mut self,
        work: &Work<'_>,
        alpha: Alpha,
        prepared: &Prepared<'_>,
    ) -> Result<(Report, Option<Vec<f64>>)> {
        let mut report = Report { rows: prepared.rows, notes: prepared.notes.clone(), ..Report::default() };
        let mut start = None;
        report.alpha = match alpha.resolve(self.objective.sums.weight)? {
            Some(alpha) => alpha,
            None => {
                let choice = choose_alpha(work, self, &prepared.class_rows)?;
                (report.path, start) = (Some(choice.path), Some(choice.coefficients));
                report.warnings.extend(choice.warning);
                choice.alpha
            }
        };
        self.penalty.alpha = report.alpha;
        Ok((report, start))
    }

    /// With no penalty, pins the columns that others reproduce.
    pub fn pin_dependent_columns(
        &mut self,
        work: &Work<'_>,
        prepared: &Prepared<'_>,
        report: &mut Report,
    ) -> Result<Dependence> {
        if self.penalty.alpha > 0.0 || self.objective.basis.is_some() {
            return Ok(Dependence::default());
        }
        prepared.check_faint_columns()?;
        let curvature =
            (sum(&self.null.curvature) / self.null.curvature.len() as f64).max(1e-3 * self.null.slope_size.min(1.0));
        let dependence = Dependence::find(work, &self.objective, curvature)?;
        let names = prepared.encoder.encoding.names_of(&dependence.involved(&self.objective));
        if !names.is_empty() {
            self.penalty.anchors = dependence.anchors[..].into();
            let names = listing(names.iter());
            report.notes.push(format!(
                "collinear or constant columns: {names}. Of the equally good fits, this is the one of minimum norm"
            ));
        }
        Ok(dependence)
    }

    pub fn solve(
        &mut self,
        work: &Work<'_>,
        prepared: &Prepared<'_>,
        alpha: Alpha,
        solver: Solver,
        warm: Option<Vec<f64>>,
    ) -> Result<Solution> {
        let (mut report, chosen) = self.settle_alpha(work, alpha, prepared)?;
        if solver != Solver::Newton {
            return crate::first_order::solve(work, self, solver, chosen.or(warm), report);
        }
        let dependence = self.pin_dependent_columns(work, prepared, &mut report)?;
        let mut newton = self.newton(work, chosen.or(warm))?;
        let ending = newton.solve(&self.penalty)?;
        report.newton_steps = newton.history.len();
        let mut solution = self.conclude(work, report, ending, newton.point, newton.history);
        dependence.minimise_norm(&self.penalty, &mut solution.coefficients);
        if solution.report.status == Status::Separable {
            let names = if self.objective.basis.is_some() {
                Vec::new()
            } else {
                prepared.encoder.encoding.names_of(&solution.separating)
            };
            let culprits = if names.is_empty() { String::new() } else { format!(" by {}", listing(names.iter())) };
            solution.report.message = Some(format!(
                "the data is separable{culprits}: the loss falls for ever as coefficients grow, so there is no optimum. \
                 The model predicts, but those coefficients mean nothing: use a penalty (alpha > 0)"
            ));
        }
        Ok(solution)
    }

    /// Fills in the report from how a solver ended.
    pub fn conclude(
        &self,
        work: &Work<'_>,
        mut report: Report,
        ending: Ending,
        point: Point,
        history: Vec<Step>,
    ) -> Solution {
        report.conclude(work, &self.control, &ending, &point, history);
        Solution { coefficients: point.coefficients, report, separating: ending.separating }
    }
}

impl Report {
    /// Records how a solver ended. The point's value is less F(saturated), and has the penalty.
    pub(crate) fn conclude(
        &mut self,
        work: &Work<'_>,
        control: &Control,
        ending: &Ending,
        point: &Point,
        history: Vec<Step>,
    ) {
        (self.status, self.gap, self.certified) = (ending.status, ending.gap, ending.certified);
        (self.objective, self.passes, self.seconds) = (point.value + control.saturated, work.passes(), work.seconds());
        self.history = history;
        if let Some(last) = self.history.last_mut().filter(|last| last.alpha == self.alpha) {
            (last.objective, last.gap, last.passes, last.seconds) =
                (self.objective, self.gap, self.passes, self.seconds);
        }
        let (gap, allowed) = (self.gap, crate::newton::allowed_gap(control.tol, control.null, point));
        let distance = format!(
            "with a gap of {} {gap:.1e}, where tol allows {allowed:.1e}",
            if self.certified { "at most" } else { "about" }
        );
        self.message = match self.status {
            Status::MaxIter => Some(format!(
                "the fit did not converge: it reached max_iter ({}) {distance}. Raise max_iter",
                self.history.len()
            )),
            Status::Stalled => Some(format!(
                "the fit stalled before it converged, {distance}. Rounding may be the limit: raise tol or alpha"
            )),
            _ => None,
        };
    }
}
