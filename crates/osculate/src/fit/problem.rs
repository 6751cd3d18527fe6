//! An objective, a penalty and a stopping rule: what every solver is given.

use super::{Dependence, Prepared, null_model};
use crate::data::listing;
use crate::newton::{Control, Ending, Newton};
use crate::objective::{FEW_ROWS, Objective, Point, ROUNDING, RowObjective};
use crate::penalty::Penalty;
use crate::settings::{between, not_negative, positive};
use crate::simd::vector::sum;
use crate::work::{Observer, Work};
use crate::{Alpha, Error, Options, Report, Result, Solver, Step};

/// Where one class has all the weight, the intercept alone leaves a loss below this. It falls for ever, so only a gap
/// that is a multiple of what is left can be met.
const CERTAIN: f64 = 1e-15;
const CERTAIN_TOL: f64 = 4.0;

#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub objective: RowObjective<'a>,
    pub penalty: Penalty,
    pub control: Control,
    /// The best model with no features, laid out like any other.
    pub null: Point,
    /// As the user gave it.
    pub max_iter: Option<usize>,
    /// The alphas to choose among, largest first. Empty if any will do.
    pub candidates: Vec<f64>,
    /// Where the best alpha is expected, on other evidence than validation's, and to within what factor.
    pub likely_alpha: Option<(f64, f64)>,
}

pub(crate) struct Solution {
    /// As the objective has them.
    pub coefficients: Vec<f64>,
    pub report: Report,
    /// Features, and the intercept after them, that separate the data.
    pub separating: Vec<usize>,
}

/// Where a solver ended. The point has the penalty added.
pub(crate) struct Found {
    pub point: Point,
    pub ending: Ending,
    pub history: Vec<Step>,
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
        let is_certain = objective.family.classifies() && null.loss < CERTAIN;
        let control = Control {
            tol: if is_certain { CERTAIN_TOL } else { options.tol.unwrap_or(default_tol) },
            max_steps: options.max_iter.unwrap_or(Control::default().max_steps),
            null: null.loss,
            saturated: objective.saturated(),
            seed: options.seed,
            full_precision: objective.sums.rows <= FEW_ROWS && !is_certain,
            ..Control::default()
        };
        let mut candidates = options.alphas.clone();
        candidates.sort_by(|a, b| b.total_cmp(a));
        candidates.dedup();
        Ok(Self { objective, penalty, control, null, max_iter: options.max_iter, candidates, likely_alpha: None })
    }

    /// A Newton solver at `start`, or else at the null model.
    pub fn newton<'s, 'w>(&'s self, work: &'s Work<'w>, start: Option<Vec<f64>>) -> Result<Newton<'s, 'w>> {
        // A warm start that is worse than none, or overflows, is not used.
        let start = match start {
            Some(start) if self.objective.loss(work, &start)? <= self.null.loss => Some(start),
            _ => None,
        };
        let (cold, start) = (start.is_none(), start.unwrap_or_else(|| self.null.coefficients.clone()));
        let mut newton = Newton::new(work, &self.objective, &self.penalty, self.control, start, cold)?;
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
    pub fn minimise(&mut self, work: &Work<'_>, start: Option<Vec<f64>>, warnings: &mut Vec<String>) -> Result<Found> {
        if self.objective.family.quantile().is_some() {
            return self.solve_pinball(work, start);
        }
        if !self.objective.family.is_fixed() {
            return self.solve_jointly(work, start, warnings);
        }
        if !self.penalty.is_zero()
            && let Some((problem, used)) = self.compacted(work)?
        {
            let mut found = problem.minimise_plainly(work, start.map(|start| used.pick(&start)))?;
            (found.point.coefficients, found.point.gradient) =
                (used.expand(&found.point.coefficients), used.expand(&found.point.gradient));
            return Ok(found);
        }
        self.minimise_plainly(work, start)
    }

    fn minimise_plainly(&self, work: &Work<'_>, start: Option<Vec<f64>>) -> Result<Found> {
        let mut newton = self.newton(work, start)?;
        let ending = newton.solve(&self.penalty)?;
        Ok(Found { point: newton.point, ending, history: newton.history })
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
        match self.given_alpha(alpha)? {
            Some(alpha) => report.alpha = alpha,
            None => start = Some(self.choose_alpha_and_loss(work, prepared, &mut report)?),
        }
        self.penalty = self.penalty.with_alpha(report.alpha);
        Ok((report, start))
    }

    /// The number, unless it is to be chosen.
    pub fn given_alpha(&self, alpha: Alpha) -> Result<Option<f64>> {
        match alpha.resolve(self.objective.sums.weight)? {
            Some(_) if !self.candidates.is_empty() => {
                Err(Error::setting("alphas", "have no effect unless alpha is auto"))
            }
            given => Ok(given),
        }
    }

    /// Only Newton's usual way can estimate the parameters of a loss, or narrow its smoothing.
    pub fn check_solver(&self, solver: Solver) -> Result<()> {
        let family = self.objective.family;
        if family.is_fixed() || solver == Solver::Newton {
            return Ok(());
        }
        let unless = if family.theta().is_some() { ", unless theta is given" } else { "" };
        Err(Error::setting("solver", format!("must be newton for the {} loss{unless}, not {solver}", family.name())))
    }

    /// With no penalty, pins the columns that others reproduce.
    pub fn pin_dependent_columns(&mut self, work: &Work<'_>, prepared: &Prepared<'_>) -> Result<Dependence> {
        if !self.penalty.is_zero() || self.objective.basis.is_some() {
            return Ok(Dependence::default());
        }
        prepared.check_faint_columns()?;
        let curvature =
            (sum(&self.null.curvature) / self.null.curvature.len() as f64).max(1e-3 * self.null.slope_size.min(1.0));
        let mut dependence = Dependence::find(work, &self.objective, curvature)?;
        if !dependence.anchors.is_empty() {
            self.penalty = self.penalty.with_anchors(&dependence.anchors);
            dependence.names =
                listing(prepared.encoder.encoding.names_of(&dependence.involved(&self.objective)).iter());
        }
        Ok(dependence)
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

impl Options {
    /// With the stopping rule that was used.
    pub(crate) fn resolved(&self, control: &Control) -> Self {
        Self { tol: Some(control.tol), max_iter: Some(control.max_steps), alphas: Vec::new(), ..self.clone() }
    }

    /// Checks the settings, and sets up the threads and limits that they ask for.
    pub(crate) fn work<'a>(&self, observer: Option<Observer<'a>>) -> Result<Work<'a>> {
        self.tol.map(|tol| not_negative("tol", tol)).transpose()?;
        self.alphas.iter().try_for_each(|&alpha| not_negative("alpha", alpha).map(drop))?;
        self.hash_bits.map(|bits| between("hash_bits", bits.into(), 1.0, 30.0)).transpose()?;
        self.threads.map(|threads| positive("threads", threads as f64)).transpose()?;
        self.memory_limit.map(|bytes| positive("memory_limit", bytes as f64)).transpose()?;
        Ok(Work::new(self.threads, self.memory_limit, observer))
    }
}
