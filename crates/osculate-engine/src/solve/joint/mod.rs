//! Newton steps in the coefficients and the parameters of the loss together: theta, or an ordinal model's thresholds.

mod direction;

use direction::{Direction, Inverse};
use osculate_numerics::simd::vector::{add_scaled, largest_magnitude};
use osculate_numerics::work::Work;

use super::{Found, Problem};
use crate::newton::{Control, Newton, State, Termination, Trial, allowed_gap, backtrack};
use crate::objective::{Kind, Objective, Point, ROUNDING, RowObjective};
use crate::pass::NuisanceSums;
use crate::{Result, Status, Step, StepValues};

/// The first solve, at parameters that are only a guess, goes to this tolerance.
const FIRST_TOL: f64 = 0.03;
/// Each later solve leaves this share of what the step before it promised.
const INNER_SHARE: f64 = 0.02;
/// A step that sees few of the coefficients may miss this factor of the gap.
const UNSEEN: f64 = 4.0;
/// No parameter moves further than this in a step. One that still moves by the second at the end is on its way to
/// infinity.
const LONGEST_MOVE: f64 = 2.0;
const LASTING_MOVE: f64 = 0.5;
/// The parameters are found to within this many times the tolerance.
const PARAMETER_TOL: f64 = 100.0;

/// A last step that moves scores by less than this is at a minimum. On the way to infinity, steps go on moving them by
/// about 1.
const SETTLED_MOVE: f64 = 0.1;

/// Below this share of the null model's loss, a fit with no penalty has told every row's class for sure.
const PERFECT: f64 = 1e-9;
/// Large data is solved on this share of its rows first, if that leaves so many for each unknown, and in all.
const SAMPLE_SHARE: f64 = 0.06;
const SAMPLE_ROWS_AN_UNKNOWN: f64 = 100.0;
const LEAST_SAMPLE_ROWS: f64 = 5000.0;

/// A place, with the derivatives there.
struct Iterate<'a> {
    objective: RowObjective<'a>,
    /// With the penalty added.
    point: Point,
    shape: NuisanceSums,
}

impl Iterate<'_> {
    /// F, which unlike the point's value can be compared across parameters.
    fn total(&self) -> f64 {
        self.point.value + self.objective.saturated()
    }

    fn noise(&self) -> f64 {
        self.point.noise + 4.0 * ROUNDING * self.total().abs()
    }
}

struct Joint<'p, 'a, 'w> {
    work: &'p Work<'w>,
    problem: &'p Problem<'a>,
    inverse: Inverse,
    /// Whether the last step was too short to lead to infinity, or to take any row's curvature away.
    has_settled: bool,
    history: Vec<Step>,
}

impl<'a> Problem<'a> {
    /// Minimises over the parameters of the loss too, and adopts them. It adds any warning to `warnings`.
    pub(super) fn minimise_jointly(
        &mut self,
        work: &Work<'_>,
        start: Option<State>,
        warnings: &mut Vec<String>,
    ) -> Result<Found> {
        let layout = self.objective.layout;
        let count = self.objective.family.parameters().len();
        let _derivatives = work.memory.reserve(8.0 * (layout.len() * (4 * count + 12)) as f64, || {
            format!("the derivatives of {} coefficients in {count} parameters of the loss", layout.len())
        })?;
        let mut joint = Joint::new(work, self);
        let first = joint.first_place(start)?;
        let (place, mut termination, runs_off) = joint.descend(first)?;
        let Joint { history, has_settled, .. } = joint;
        let Iterate { objective, point, .. } = place;
        let warning = objective.family.with(|loss| loss.nuisance()?.at_infinity()).filter(|_| runs_off);
        warnings.extend(warning.map(String::from));
        self.adopt(work, objective)?;
        if self.penalty.is_zero() && point.loss < PERFECT * self.control.null && self.objective.family.classifies() {
            let separating = (0..layout.columns()).collect();
            termination =
                Termination { status: Status::Separable, gap: point.value, separating, ..Termination::default() };
        }
        if termination.certified || has_settled || termination.status != Status::Converged || !self.control.certify {
            return Ok(Found { point, termination, history });
        }
        // Otherwise the usual solver examines the coefficients, and so also finds any that separate the data.
        let control = Control { tol: 0.5 * self.control.tol, ..self.control };
        let mut newton = Newton::new(work, &self.objective, &self.penalty, control, point.coefficients, false)?;
        newton.control.max_steps += history.len();
        newton.history = history;
        let last = newton.solve(&self.penalty)?;
        let termination = Termination { gap: termination.gap + last.gap, certified: false, ..last };
        Ok(newton.into_found(termination))
    }

    /// One such step, for a caller that changes the problem between them. It is taken only if the parameters promise
    /// more than `least` beyond what the coefficients would gain alone.
    pub fn step_jointly(&mut self, work: &Work<'_>, state: State, least: f64) -> Result<State> {
        let mut joint = Joint::new(work, self);
        let here = joint.first_place(Some(state.clone()))?;
        let direction = joint.direction(&here)?;
        let pays = 0.5 * direction.of_parameters > least.max(here.noise());
        let Some(there) = (if pays { joint.search(&here, &direction)? } else { None }) else {
            self.objective.sums.saturated = here.objective.sums.saturated;
            self.control.saturated = self.objective.saturated();
            return Ok(state);
        };
        joint.record(&there, direction.squared_decrement)?;
        let history = joint.history;
        self.objective = there.objective;
        self.control.saturated = self.objective.saturated();
        let point = self.objective.evaluate_with_hessian(work, there.point.coefficients, state.damping)?;
        Ok(State { point, history, damping: state.damping })
    }

    /// Moves the parameters alone, until a step promises less than `least`.
    pub(super) fn fit_parameters(&mut self, work: &Work<'_>, coefficients: Vec<f64>, least: f64) -> Result<()> {
        let joint = Joint::new(work, self);
        let mut here = joint.place(self.objective.clone(), coefficients)?;
        for _ in 0..self.control.max_steps {
            let direction = Direction::of_parameters(&here);
            let pays = direction.squared_decrement > least.max(here.noise());
            let Some(there) = (if pays { joint.search(&here, &direction)? } else { None }) else { break };
            here = there;
        }
        drop(joint);
        self.adopt(work, here.objective)
    }

    /// Takes an objective whose loss has new parameters. A model of classes keeps its null model, whose own
    /// parameters were the first guess. Deviances of numbers are compared at the same parameters.
    fn adopt(&mut self, work: &Work<'_>, objective: RowObjective<'a>) -> Result<()> {
        self.objective = objective;
        self.control.saturated = self.objective.saturated();
        if !self.objective.family.classifies() && self.objective.layout.features > 0 {
            let intercepts = &self.null.coefficients[self.objective.layout.weights()..];
            self.null.loss = self.objective.intercept_only().loss(work, intercepts)?;
            self.control.null = self.null.loss;
        }
        Ok(())
    }
}

impl<'p, 'a, 'w> Joint<'p, 'a, 'w> {
    fn new(work: &'p Work<'w>, problem: &'p Problem<'a>) -> Self {
        Self { work, problem, inverse: Inverse::choose(work, problem), has_settled: false, history: Vec::new() }
    }

    fn first_place(&mut self, mut start: Option<State>) -> Result<Iterate<'a>> {
        let Problem { objective, null, control, .. } = self.problem;
        if let Some(State { mut point, history, .. }) = start.take_if(|state| state.is_evaluated()) {
            self.history = history;
            let (objective, shape) = self.differentiate(objective.clone(), &point.coefficients)?;
            point.value += self.problem.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
            return Ok(Iterate { objective, point, shape });
        }
        if let Some(place) = start.is_none().then(|| self.place_from_sample()).transpose()?.flatten() {
            return Ok(place);
        }
        let mut newton = self.problem.newton(self.work, start)?;
        newton.control = Control { tol: FIRST_TOL.max(control.tol), ..control.rough() };
        if objective.layout.features > 0 {
            newton.solve(&self.problem.penalty)?;
        }
        self.history.append(&mut newton.history);
        let reached = std::mem::take(&mut newton.point.coefficients);
        drop(newton);
        self.place(objective.clone(), if reached.is_empty() { null.coefficients.clone() } else { reached })
    }

    /// The optimum of a sample of the rows, if there are enough of them and it beats the null model.
    fn place_from_sample(&mut self) -> Result<Option<Iterate<'a>>> {
        let work = self.work;
        let Problem { objective, penalty, control, .. } = self.problem;
        let shape = objective.shape();
        let size = objective.layout.len() as f64;
        let rows = SAMPLE_SHARE * shape.rows as f64;
        let pays =
            self.inverse.is_whole() && shape.kind != Kind::Kernel && control.max_steps >= Control::default().max_steps;
        let room = work.memory.try_reserve(12.0 * rows * (shape.entries + 3.0));
        if !pays || room.is_none() || rows < LEAST_SAMPLE_ROWS.max(SAMPLE_ROWS_AN_UNKNOWN * size) {
            return Ok(None);
        }
        let sample = objective.on_rows(work, objective.gather(work, SAMPLE_SHARE, control.seed)?)?;
        // A row's worth of ridge holds back the levels that the sample happens to separate.
        let variances = (0..objective.layout.features).map(|feature| objective.profile.variance(feature));
        let anchors: Vec<f64> = variances.map(|variance| variance.max(f64::MIN_POSITIVE) / rows).collect();
        let mut small = Problem {
            objective: sample,
            penalty: penalty.with_fixed_ridge(&anchors),
            control: Control { tol: FIRST_TOL, observed: false, ..control.rough() },
            ..self.problem.clone()
        };
        small.control.null = small.objective.loss(work, &small.null.coefficients)?;
        let reached = small.minimise_jointly(work, None, &mut Vec::new())?.point.coefficients;
        let place = self.place(RowObjective { family: small.objective.family, ..objective.clone() }, reached)?;
        Ok((place.total() < control.null + control.saturated).then_some(place))
    }

    /// The derivatives in the parameters, whose pass also finds the saturated loss that they give.
    fn differentiate(&self, mut objective: RowObjective<'a>, at: &[f64]) -> Result<(RowObjective<'a>, NuisanceSums)> {
        let shape = objective.shape_derivatives(self.work, at)?;
        objective.sums.saturated = shape.saturated;
        Ok((objective, shape))
    }

    fn place(&self, objective: RowObjective<'a>, coefficients: Vec<f64>) -> Result<Iterate<'a>> {
        let (objective, shape) = self.differentiate(objective, &coefficients)?;
        let point = self.problem.penalised(self.work, &objective, coefficients)?;
        Ok(Iterate { objective, point, shape })
    }

    /// The place at which the coefficients are within `gap` of their best for these parameters.
    fn solved(&mut self, place: Iterate<'a>, gap: f64) -> Result<Iterate<'a>> {
        let Problem { penalty, control, .. } = self.problem;
        let Iterate { objective, point, .. } = place;
        let tol = gap / point.value;
        let max_steps = control.max_steps.saturating_sub(self.history.len());
        let control = Control { tol, max_steps, null: f64::INFINITY, saturated: objective.saturated(), ..*control };
        let mut newton = Newton::new(self.work, &objective, penalty, control.rough(), point.coefficients, false)?;
        newton.solve(penalty)?;
        self.history.append(&mut newton.history);
        let reached = std::mem::take(&mut newton.point.coefficients);
        drop(newton);
        self.place(objective, reached)
    }

    /// Returns where it ended, how, and whether the parameters were on their way to infinity.
    fn descend(&mut self, mut here: Iterate<'a>) -> Result<(Iterate<'a>, Termination, bool)> {
        let control = self.problem.control;
        let size = here.objective.layout.len();
        let sees_all = !matches!(self.inverse, Inverse::ScaleAndIntercept);
        let mut is_solved = sees_all;
        loop {
            let null = control.null + control.saturated - here.objective.saturated();
            let allowed = allowed_gap(control.tol, null, &here.point).max(here.noise());
            let mut direction = self.direction(&here)?;
            if direction.squared_decrement <= allowed {
                self.prove(&here, &mut direction, 0.5 * allowed)?;
            }
            let promised = direction.squared_decrement;
            let longest = largest_magnitude(&direction.step[size..]);
            // The gap is about half of what is promised, which leaves room for the drift of the Hessian.
            let gap = direction.bound.unwrap_or(promised * if sees_all { 1.0 } else { UNSEEN });
            let is_close = gap <= (0.5 * allowed).max(2.0 * here.noise())
                && is_solved
                && (direction.is_definite || gap <= here.noise());
            let is_perfect = here.point.value < PERFECT * PERFECT * control.null;
            let has_time = self.history.len() < control.max_steps;
            let next = if has_time { self.search(&here, &direction)? } else { None };
            self.inverse.add_drift(direction.largest_move + longest);
            self.has_settled = direction.largest_move + longest < SETTLED_MOVE;
            let is_stuck = next.as_ref().is_none_or(|next| next.total() >= here.total());
            here = next.unwrap_or(here);
            // A short last step leaves the error of the parameters at about its square.
            let is_precise = !control.certify
                || !self.inverse.is_whole()
                || longest * longest < PARAMETER_TOL * control.tol
                || longest > LASTING_MOVE;
            let status = if is_close && (is_precise || is_stuck) {
                Status::Converged
            } else if !has_time {
                Status::MaxIter
            } else if is_perfect || (is_stuck && is_solved) {
                Status::Stalled
            } else {
                self.record(&here, promised)?;
                if !sees_all {
                    here = self.solved(here, INNER_SHARE * promised.max(allowed))?;
                    is_solved = INNER_SHARE * promised <= allowed;
                }
                continue;
            };
            if has_time {
                self.record(&here, promised)?;
            }
            let gap = gap.min(here.point.value) + 0.5 * here.noise();
            let termination =
                Termination { status, gap, certified: direction.bound.is_some(), ..Termination::default() };
            return Ok((here, termination, is_close && longest > LASTING_MOVE));
        }
    }

    fn record(&mut self, place: &Iterate<'_>, promised: f64) -> Result<()> {
        let (work, Problem { penalty, control, .. }) = (self.work, self.problem);
        let values = StepValues {
            alpha: penalty.alpha(),
            objective: place.total(),
            gap: 0.5 * promised,
            decrement: promised.sqrt(),
        };
        self.history.push(work.record(values, control.observed)?);
        Ok(())
    }

    fn search(&self, here: &Iterate<'a>, direction: &Direction) -> Result<Option<Iterate<'a>>> {
        let (of_coefficients, of_parameters) = direction.step.split_at(here.objective.layout.len());
        let longest = (LONGEST_MOVE / largest_magnitude(of_parameters)).min(1.0);
        let found = backtrack(longest, 0.5 * here.noise(), |length| {
            let mut coefficients = here.point.coefficients.clone();
            let mut parameters = here.objective.family.parameters();
            add_scaled(&mut coefficients, length, of_coefficients);
            add_scaled(&mut parameters, length, of_parameters);
            let family = here.objective.family.with(|loss| loss.nuisance()?.with_parameters(&parameters));
            let reached = family
                .map(|family| self.place(RowObjective { family, ..here.objective.clone() }, coefficients))
                .transpose()?;
            let rise = reached.as_ref().map_or(f64::INFINITY, |there| there.total() - here.total());
            Ok(Trial { reached, rise, promised: length * direction.squared_decrement })
        })?;
        Ok(found.and_then(|(reached, _)| reached))
    }
}
