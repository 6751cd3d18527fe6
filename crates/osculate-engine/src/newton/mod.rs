//! The Newton loop (Marteau-Ferey, Bach and Rudi, "Globally Convergent Newton Methods for Ill-conditioned
//! Generalized Self-concordant Losses").

mod backtracking;
mod certificate;
mod certifier;
mod cold_start;
mod fallback;
mod precision;
mod step_info;

mod direction;
mod duality;
mod evidence;
mod free_block;
mod line_search;
mod memory;
mod orthant;
mod path;
mod proximal;
mod separation;
mod single_step;
mod softening;
mod spectral;
mod step;
mod subproblem;
mod subsolver;
mod termination;

use std::cell::Cell;

pub use backtracking::{Trial, backtrack};
pub use certifier::Certifier;
pub use direction::{Accuracy, STEP_ERROR};
pub use duality::ParameterStep;
use memory::Memory;
use osculate_numerics::budget::Reserved;
use osculate_numerics::work::Work;
use path::Path;
pub use single_step::{SingleStep, State};
pub use softening::SOFTENING;
use step_info::StepInfo;
pub use termination::{Found, Termination, allowed_gap, trivial_bound};

use crate::objective::{Curvature, Objective, Point, ROUNDING, Request, overflow, sum_rounding};
use crate::penalty::Penalty;
use crate::precondition::{Cholesky, Factored, Linearisation, Planner, Preconditioner, SparseHessian, balance_row};
use crate::{Error, Result, Step, StepValues};

/// The vectors of coefficients that are alive at once beside the quasi-Newton pairs: two points, a direction, a
/// diagonal preconditioner, and what a line search or a proof needs.
const VECTORS: usize = 16;
/// Damping after a step that overshot: at least this, and this many times what it was.
const LEAST_DAMPING: f64 = 1e-2;
const DAMPING_RISE: f64 = 30.0;
/// After any other step it falls by this factor, and below the floor to nothing.
const DAMPING_FALL: f64 = 10.0;
const DAMPING_FLOOR: f64 = 1e-4;
/// On the path, only a step cut to this length or less calls for damping: the line search does the rest.
const HOPELESS_LENGTH: f64 = 1e-3;
/// A step that F is too coarse to show has still gained if it leaves this share of the estimate.
const GAINED: f64 = 0.5;
/// An alpha within this factor of the one asked for is not worth a stage.
const NEAR_TARGET: f64 = 2.0;

#[derive(Clone, Copy, Debug, smart_default::SmartDefault)]
pub struct Control {
    #[default(1e-8)]
    pub tol: f64,
    #[default(200)]
    pub max_steps: usize,
    /// F(null) - F(saturated).
    #[default(f64::INFINITY)]
    pub null: f64,
    /// F(saturated).
    pub saturated: f64,
    pub preconditioner: Preconditioner,
    /// Whether to follow the talk's path from the start, and not only when the fast way fails.
    pub follows_path: bool,
    pub seed: u64,
    /// Goes on past `tol` for as long as rounding allows.
    pub full_precision: bool,
    /// Whether the ending needs a proof, or an estimate will do.
    #[default(true)]
    pub certify: bool,
    /// Whether the observer hears of each step.
    #[default(true)]
    pub observed: bool,
}

impl Control {
    /// For a solve that only leads to another.
    pub fn rough(self) -> Self {
        Self { full_precision: false, certify: false, ..self }
    }
}

/// A solver and its state, which carries over from one penalty to the next.
pub struct Newton<'a, 'w> {
    work: &'a Work<'w>,
    objective: &'a dyn Objective,
    pub control: Control,
    pub penalty: Penalty,
    pub point: Point,
    pub history: Vec<Step>,
    planner: Planner,
    /// The last curvature measured, if the point has moved too little since to need another.
    curvature: Option<Curvature>,
    factored: Option<Factored>,
    /// That of a quadratic, from its solve until the check of its ending.
    stored_hessian: Cell<Option<SparseHessian>>,
    memory: Memory,
    vectors: Reserved,
    damping: f64,
    /// Whether the start is far from the optimum, so that larger penalties lead the way.
    cold: bool,
    /// The intercepts of the model with no features, where a path begins.
    pub origin: Option<Vec<f64>>,
    path: Option<Path>,
    /// With what they keep from one penalty to the next.
    subsolvers: Vec<Box<dyn Subsolver<'a> + 'a>>,
    /// Where the fast way had got to when the path took over.
    abandoned: Option<Vec<f64>>,
    progress: Progress,
}

/// What the steps of one solve say about the distance to go.
#[derive(Clone, Debug, Default)]
struct Progress {
    /// Of F - F*.
    estimate: f64,
    /// The estimate to reach, as a share of the gap allowed. Bounds are looser than estimates.
    goal_share: f64,
    /// Of the next step. Any that is near the one asked for, or below it, stands for that.
    next_alpha: f64,
    has_started: bool,
    at_target: bool,
    /// F after each iteration.
    values: Vec<f64>,
    /// Steps in a row that achieved nothing.
    stalls: usize,
    steps: usize,
    cuts: usize,
    /// Estimates that were not believed.
    rejections: usize,
    /// Under an L1 penalty: whether steps must resolve even the weakest directions.
    wants_all_digits: bool,
    /// Under an L1 penalty: whether the next step is wanted as a dual point, for which it must be exact.
    only_lacks_proof: bool,
    has_softened: bool,
    /// Whether points must be measured in double precision.
    is_precise: bool,
    /// If the point that a search finds will need its curvature measured, the damping for that.
    next_hessian: Option<f64>,
    entry_step: Option<usize>,
    /// The last direction found.
    direction: Vec<f64>,
}

impl<'a, 'w> Newton<'a, 'w> {
    /// The least memory that a solver of `size` coefficients needs beside its preconditioner.
    pub fn bytes(size: usize) -> f64 {
        (8 * size * (VECTORS + 2 * memory::LEAST_PAIRS)) as f64
    }

    /// Starts at `start`, which is `cold` if it is the null model.
    pub fn new(
        work: &'a Work<'w>,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        control: Control,
        start: Vec<f64>,
        cold: bool,
    ) -> Result<Self> {
        let layout = objective.layout();
        let size = layout.len();
        let vectors =
            work.memory.reserve(Self::bytes(size), || format!("the solver's vectors of {size} coefficients"))?;
        let planner = Planner::new(work, objective, control.preconditioner, control.seed)?;
        Ok(Self {
            work,
            objective,
            control,
            penalty: penalty.clone(),
            origin: cold.then(|| start[layout.weights()..].to_vec()),
            point: Point { coefficients: start, ..Point::default() },
            history: Vec::new(),
            planner,
            curvature: None,
            factored: None,
            stored_hessian: Cell::default(),
            memory: Memory::new(work, size),
            vectors,
            damping: if cold && objective.shape().flat_start { 1.0 } else { 0.0 },
            cold,
            path: None,
            subsolvers: subsolver::all(),
            abandoned: None,
            progress: Progress::default(),
        })
    }

    /// Minimises the objective plus `target`, from wherever the solver stands.
    pub fn solve(&mut self, target: &Penalty) -> Result<Termination> {
        self.progress =
            Progress { estimate: f64::INFINITY, goal_share: self.first_goal_share(), ..Progress::default() };
        self.path = None;
        self.abandoned = None;
        let ending = if self.approach(target)? == Approach::Near { self.judge(StepInfo::default())? } else { None };
        self.stored_hessian.take();
        if let Some(termination) = ending {
            return Ok(termination);
        }
        while self.history.len() < self.control.max_steps {
            let alpha = self.progress.next_alpha;
            self.progress.at_target = alpha <= NEAR_TARGET * target.alpha();
            self.set_penalty(if self.progress.at_target { target.clone() } else { target.stage(alpha) });
            let before = (self.point.value, self.progress.estimate);
            let info = self.step()?;
            self.balance_classes();
            self.record(info)?;
            self.adapt(info, before);
            if !self.progress.at_target {
                self.progress.next_alpha = match &mut self.path {
                    Some(path) => path.next_alpha(alpha, info, self.progress.stalls > 1),
                    None => cold_start::next_alpha(alpha, target, info, self.planner.is_exact()),
                };
            } else if let Some(termination) = self.judge(info)? {
                return Ok(termination);
            }
            if self.is_crawling() {
                self.fall_back(target)?;
            }
        }
        self.set_penalty(target.clone());
        if let Some(earlier) = self.abandoned.take().map(|coefficients| self.evaluate(coefficients)).transpose()?
            && earlier.value < self.point.value
        {
            self.point = earlier;
            self.progress.estimate = f64::INFINITY;
        }
        self.out_of_steps()
    }

    fn linearisation(&self) -> Linearisation<'_, 'w> {
        Linearisation { work: self.work, objective: self.objective, point: &self.point, penalty: &self.penalty }
    }

    fn certifier(&self) -> Certifier<'_, 'w> {
        Certifier { linearisation: self.linearisation(), step: &self.progress.direction }
    }

    /// Where it stands, after a solve that had this ending.
    pub fn into_found(self, termination: Termination) -> Found {
        Found { point: self.point, termination, history: self.history }
    }

    /// Puts the solver at other coefficients.
    pub fn move_to(&mut self, coefficients: Vec<f64>, penalty: &Penalty) -> Result<()> {
        self.penalty = penalty.clone();
        self.point = self.evaluate(coefficients)?;
        self.curvature = None;
        self.factored = None;
        self.memory.clear();
        Ok(())
    }

    /// The Hessian where the solver stands, factored. Its next step starts from the same curvature.
    pub fn hessian(&mut self, penalty: &Penalty) -> Result<Cholesky> {
        let rows = self.objective.by_rows().ok_or_else(|| Error::System("this objective has no Hessian".into()))?;
        self.curvature = None;
        self.factored = None;
        let gram = rows.gram(self.work, &self.point, Request::exact())?;
        let factored = Linearisation { penalty, ..self.linearisation() }.factor(&gram)?;
        self.curvature = self.planner.is_close().then_some(Curvature::Matrices(gram));
        Ok(factored)
    }

    /// Lets the first subsolver that suits the problem go as far as it can. The solver is then at an evaluated point.
    fn approach(&mut self, target: &Penalty) -> Result<Approach> {
        let mut subsolvers = std::mem::take(&mut self.subsolvers);
        let mut outcome = Approach::Unsuited;
        for subsolver in &mut subsolvers {
            if outcome == Approach::Unsuited {
                outcome = subsolver.approach(self, target)?;
            }
        }
        self.subsolvers = subsolvers;
        if outcome == Approach::Unsuited {
            self.start(target)?;
        }
        Ok(outcome)
    }

    /// Evaluates the start, first improving a cold one on samples of the rows, and sets the first alpha.
    fn start(&mut self, target: &Penalty) -> Result<()> {
        if std::mem::replace(&mut self.progress.has_started, true) {
            return Ok(());
        }
        if !self.point.gradient.is_empty() {
            self.set_penalty(target.clone());
            return Ok(());
        }
        self.penalty = target.clone();
        let is_warmed = self.cold && !self.control.follows_path && self.warm_up_on_sample()?;
        if !is_warmed {
            let start = std::mem::take(&mut self.point.coefficients);
            self.point = self.evaluate_with_hessian(start, self.damping)?;
        }
        if !self.point.value.is_finite() {
            return Err(overflow());
        }
        if self.control.follows_path {
            self.progress.next_alpha = self.begin_path(target)?;
        } else if self.cold && !is_warmed {
            self.planner.share_one_matrix();
            self.progress.next_alpha = self.first_alpha(target)?;
        }
        Ok(())
    }

    fn evaluate(&self, coefficients: Vec<f64>) -> Result<Point> {
        Ok(self.penalised(self.objective.evaluate(self.work, coefficients)?))
    }

    fn evaluate_with_hessian(&self, coefficients: Vec<f64>, damping: f64) -> Result<Point> {
        Ok(self.penalised(self.objective.evaluate_with_hessian(self.work, coefficients, damping)?))
    }

    fn penalised(&self, mut point: Point) -> Point {
        point.value = point.loss + self.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        point.noise +=
            sum_rounding(point.coefficients.len() as f64) * (point.value - point.loss) + ROUNDING * point.value.abs();
        point
    }

    /// Changes the penalty, which costs no pass.
    fn set_penalty(&mut self, penalty: Penalty) {
        if penalty == self.penalty {
            return;
        }
        let point = &mut self.point;
        self.penalty.add_gradient(self.work, -1.0, &point.coefficients, &mut point.gradient);
        point.value = point.loss + penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        let work = self.work;
        let old = &self.penalty;
        self.memory.repenalise(work, |sign, step, change| {
            _ = if sign < 0.0 { old } else { &penalty }.add_gradient(work, sign, step, change)
        });
        self.penalty = penalty;
        self.progress.estimate = f64::INFINITY;
        self.progress.values.clear();
        // A stale factor is kept to guide the next sample.
        self.factored.take_if(|_| self.curvature.is_some());
    }

    /// Takes out what rounding has added to all the classes of a softmax alike. Only the ridge sees that, and no
    /// preconditioner does.
    fn balance_classes(&mut self) {
        let point = &mut self.point;
        let outputs = self.penalty.layout().outputs;
        if self.penalty.is_balanced() && !self.penalty.is_zero() {
            self.penalty.add_gradient(self.work, -1.0, &point.coefficients, &mut point.gradient);
            self.work.map_stretches(&mut point.coefficients, outputs, |_, rows| {
                rows.chunks_exact_mut(outputs).for_each(|row| balance_row(row, true));
            });
            point.value =
                point.loss + self.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        }
    }

    fn record(&mut self, info: StepInfo) -> Result<()> {
        if info.iterations == 0 {
            return Ok(());
        }
        self.report(StepValues {
            alpha: self.penalty.alpha(),
            objective: self.point.value + self.control.saturated,
            gap: self.progress.estimate.min(self.point.value).max(0.0),
            decrement: info.decrement,
        })
    }

    fn report(&mut self, values: StepValues) -> Result<()> {
        self.history.push(self.work.record(values, self.control.observed)?);
        Ok(())
    }

    /// Damps the curvature after a step that overshot, and notes one that achieved nothing.
    fn adapt(&mut self, info: StepInfo, (value, estimate): (f64, f64)) {
        let overshot = info.cut && (self.path.is_none() || info.length <= HOPELESS_LENGTH);
        self.damping = if overshot { raised(self.damping) } else { relaxed(self.damping) };
        let gained = value - self.point.value > self.point.noise || self.progress.estimate < GAINED * estimate;
        self.progress.stalls = if gained { 0 } else { self.progress.stalls + 1 };
        self.progress.steps += usize::from(self.path.is_none() || info.iterations > 0);
        self.progress.cuts += usize::from(info.cut && (self.progress.at_target || self.path.is_some()));
        self.review_precision();
    }
}

/// The damping after a step that overshot.
fn raised(damping: f64) -> f64 {
    (DAMPING_RISE * damping).clamp(LEAST_DAMPING, 1.0)
}

/// The damping after any other step.
fn relaxed(damping: f64) -> f64 {
    if damping > DAMPING_FLOOR { damping / DAMPING_FALL } else { 0.0 }
}

/// What a subsolver has done.
#[derive(Clone, Copy, PartialEq)]
enum Approach {
    /// The solver has not moved.
    Unsuited,
    /// The usual steps must go on from where it now stands.
    Moved,
    /// Its estimate of the gap may end the solve.
    Near,
}

trait Subsolver<'a>: Send {
    /// One that needs an evaluated point calls `Newton::start` first.
    fn approach(&mut self, newton: &mut Newton<'a, '_>, target: &Penalty) -> Result<Approach>;
}

#[cfg(test)]
mod tests {
    use super::{raised, relaxed};

    #[test]
    fn a_step_that_overshot_damps_the_next_and_good_steps_undo_that() {
        assert!(raised(0.0) > 0.0 && raised(raised(0.0)) > raised(0.0) && raised(1.0) == 1.0);
        assert_eq!((0..5).fold(raised(0.0), |damping, _| relaxed(damping)), 0.0);
    }
}
