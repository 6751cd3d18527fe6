//! Minimises the pinball loss: Newton steps on a smoothing that falls, and then an exact finish on the few rows whose
//! residuals may yet change sign. docs/certificate.md derives the bounds, which are on the true loss.

mod band;
mod interior;

use osculate_numerics::work::Work;

use super::{Constraints, Found, Problem};
use crate::loss::Family;
use crate::newton::{Control, Newton, State, Termination, allowed_gap};
use crate::objective::{Objective, Point, RowObjective};
use crate::{Result, Status, Step};

/// The smoothing falls by at least the first factor from one stage to the next, and at most the second.
const LEAST_RATIO: f64 = 4.0;
const MOST_RATIO: f64 = 30.0;
/// A smoothing of this share of the median residual leaves the fit much nearer the optimum than sampling leaves that
/// to the truth. The exact finish starts from within twice that, or after so many stages.
const NARROW: f64 = 0.15;
const MOST_PILOT_STAGES: usize = 6;
const MANY_COEFFICIENTS: usize = 500;
/// Above this tolerance, smoothing alone is expected to reach it.
const TIGHT_TOL: f64 = 1e-4;
/// Beyond these stages, the smoothing is lost in the rounding of the scores.
const MOST_STAGES: usize = 24;
/// A stage is solved to this share of the gap allowed, or of the error h^2 / spread that its smoothing makes.
const OF_ALLOWED: f64 = 0.2;
const OF_SMOOTHING: f64 = 1e-3;
/// No bound gets below this share of the loss, or this many times its rounding.
const LEAST_GAP: f64 = 1e-11;
const LEAST_NOISE: f64 = 100.0;

/// The optimum at one smoothing.
struct Stage {
    smoothing: f64,
    value: f64,
    coefficients: Vec<f64>,
}

impl Stage {
    /// Goes on past a `later` optimum, by this share of the way between them.
    fn beyond(&self, later: &[f64], share: f64) -> Vec<f64> {
        later.iter().zip(&self.coefficients).map(|(last, before)| last + share * (last - before)).collect()
    }
}

/// The best point so far, and the best lower bound on the optimum.
struct Search<'p, 'a, 'w> {
    work: &'p Work<'w>,
    problem: &'p Problem<'a>,
    best: Point,
    lowest: f64,
    /// Whether `lowest` is proved.
    certified: bool,
    history: Vec<Step>,
    /// With their multipliers, which carry over from one stage to the next.
    constraints: Constraints,
}

impl<'a> RowObjective<'a> {
    /// The same rows with the kink of a quantile spread over `smoothing`. Other losses stay as they are.
    pub fn smoothed(&self, smoothing: f64) -> Self {
        let family = self.family.quantile().map_or(self.family, |quantile| Family::Quantile { quantile, smoothing });
        Self { family, ..self.clone() }
    }
}

impl Problem<'_> {
    pub(super) fn minimise_pinball(&self, work: &Work<'_>, start: Option<State>) -> Result<Found> {
        let best = self.penalised(work, &self.objective, self.null.coefficients.clone())?;
        let is_resumed = start.as_ref().is_some_and(State::is_evaluated);
        let (start, history) = start.map(|start| (start.point.coefficients, start.history)).unzip();
        let history = history.unwrap_or_default();
        let constraints = self.constraints.clone();
        let mut search = Search { work, problem: self, best, lowest: 0.0, certified: true, history, constraints };
        let start = match start {
            // It may break the constraints, or be near the optimum for all that its penalty says.
            Some(start) if is_resumed || !self.constraints.is_empty() => start,
            start => {
                start.map(|start| search.offer(start)).transpose()?;
                search.best.coefficients.clone()
            }
        };
        search.run(start)?;
        if !search.certified && search.steps_left() > 0 {
            search.finish_on_grid()?;
        }
        let status = if search.is_done() {
            Status::Converged
        } else if search.steps_left() == 0 {
            Status::MaxIter
        } else {
            Status::Stalled
        };
        // At a kink, the loss feels the rounding of the returned intercept in full.
        let gap = search.gap() + self.objective.rounding(work, &search.best)?.intercept;
        let termination = Termination { status, gap, certified: search.certified, ..Termination::default() };
        Ok(Found { point: search.best, termination, history: search.history })
    }
}

impl Search<'_, '_, '_> {
    fn gap(&self) -> f64 {
        (self.best.value - self.lowest).max(0.0) + self.best.noise
    }

    fn allowed(&self) -> f64 {
        let Control { tol, null, .. } = self.problem.control;
        allowed_gap(tol, null, &self.best).max(LEAST_GAP * self.best.value).max(LEAST_NOISE * self.best.noise)
    }

    fn is_done(&self) -> bool {
        self.gap() <= self.allowed()
    }

    fn steps_left(&self) -> usize {
        self.problem.control.max_steps.saturating_sub(self.history.len())
    }

    /// Keeps these coefficients if they are the best so far.
    fn offer(&mut self, coefficients: Vec<f64>) -> Result<()> {
        let point = self.problem.penalised(self.work, &self.problem.objective, coefficients)?;
        if point.value <= self.best.value {
            self.best = point;
        }
        Ok(())
    }

    /// Keeps a lower bound. Once a proved one will do, it takes the place of an estimate.
    fn raise(&mut self, lowest: f64, certified: bool) {
        let suffices = certified && !self.certified && self.best.value - lowest + self.best.noise <= self.allowed();
        if lowest > self.lowest || suffices {
            self.lowest = lowest;
            self.certified = certified;
        }
    }

    fn run(&mut self, mut at: Vec<f64>) -> Result<()> {
        let work = self.work;
        let Problem { objective, penalty, control, .. } = self.problem;
        let mut can_finish = self.can_finish();
        // With many more coefficients than rows, the exact finish is dear, and a penalty lets the smoothing fall far.
        let is_wide = objective.layout.len() > objective.sums.rows.max(MANY_COEFFICIENTS) && !penalty.is_zero();
        let is_tight = control.tol < TIGHT_TOL && !is_wide;
        let last_pilot = if is_wide { MOST_STAGES / 2 } else { MOST_PILOT_STAGES };
        if can_finish && is_tight && self.band_holds_every_row() && !self.is_done() {
            self.finish(self.best.coefficients.clone())?;
            can_finish = false;
            at.clone_from(&self.best.coefficients);
        }
        let mut spread = objective.residual_spread(work, &at)?;
        spread = if spread > 0.0 { spread } else { self.best.loss };
        let mut smoothing = spread;
        let mut earlier: Option<Stage> = None;
        for stage in 0..MOST_STAGES {
            if self.is_done() || self.steps_left() == 0 {
                break;
            }
            let is_pilot = can_finish && is_tight;
            let accuracy = (OF_SMOOTHING * smoothing * (smoothing / spread).min(1.0)).max(OF_ALLOWED * self.allowed());
            let tol = accuracy / self.best.value;
            let control = Control { tol, null: f64::INFINITY, certify: !is_pilot, ..control.rough() };
            let is_cold = stage == 0 && at == self.problem.null.coefficients;
            let (Point { coefficients, value, .. }, termination) = self.solve_stage(smoothing, control, at, is_cold)?;
            self.offer(coefficients.clone())?;
            at = coefficients.clone();
            let is_believed = !is_pilot && (termination.certified || termination.status == Status::Converged);
            let wider = earlier.replace(Stage { smoothing, value, coefficients }).filter(|_| is_believed);
            if let Some(wider) = &wider {
                // The smoothed optimum is convex in the smoothing, so a line through two passes below the true one.
                let least = value - termination.gap;
                let share = smoothing / (wider.smoothing - smoothing);
                self.raise(least - share * (wider.value - least), termination.certified);
                // Once the same rows stay within the kink, the line through the two ends at the optimum.
                if self.constraints.is_empty() && !self.is_done() {
                    self.offer(wider.beyond(&at, share))?;
                }
            }
            spread = Some(objective.residual_spread(work, &at)?).filter(|&found| found > 0.0).unwrap_or(spread);
            let is_ready = (is_tight && smoothing <= 2.0 * NARROW * spread) || stage + 1 >= last_pilot;
            if can_finish && is_ready && !self.is_done() {
                self.finish(at.clone())?;
                can_finish = false;
            }
            let next = (NARROW * spread).clamp(smoothing / MOST_RATIO, smoothing / LEAST_RATIO);
            if let Some(wider) = wider {
                // The rows within the kink stay there if the coefficients go on in a line.
                let share = (smoothing - next) / (wider.smoothing - smoothing);
                at = wider.beyond(&at, share);
            }
            smoothing = next;
        }
        Ok(())
    }

    /// Minimises the loss at one smoothing.
    fn solve_stage(
        &mut self,
        smoothing: f64,
        control: Control,
        start: Vec<f64>,
        is_cold: bool,
    ) -> Result<(Point, Termination)> {
        let objective = self.problem.objective.smoothed(smoothing);
        let penalty = &self.problem.penalty;
        let control = Control { max_steps: self.steps_left(), ..control };
        let mut found = if self.constraints.is_empty() {
            let mut newton = Newton::new(self.work, &objective, penalty, control, start, is_cold)?;
            let termination = newton.solve(penalty)?;
            newton.into_found(termination)
        } else {
            let constraints = std::mem::take(&mut self.constraints);
            let mut stage = Problem { objective, control, constraints, ..self.problem.clone() };
            let found = stage.minimise_constrained(self.work, Some(State::at(start)), &mut Vec::new())?;
            self.constraints = stage.constraints;
            found
        };
        self.history.append(&mut found.history);
        Ok((found.point, found.termination))
    }

    /// Whether the rows are exact enough for the finish to prove anything.
    fn rows_are_exact(&self) -> bool {
        self.problem.objective.smoothed(1.0).shape().provable
    }
}
