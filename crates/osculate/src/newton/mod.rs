//! The Newton loop (Marteau-Ferey, Bach and Rudi, "Globally Convergent Newton Methods for Ill-conditioned
//! Generalized Self-concordant Losses").

mod certificate;
mod ending;
mod line_search;
mod memory;
mod path;
mod proximal;
mod step;
mod subproblem;
#[cfg(test)]
mod tests;

pub(crate) use certificate::Certifier;
pub(crate) use ending::{Ending, allowed_gap};

use crate::objective::{Curvature, Objective, Point, Request, overflow};
use crate::penalty::Penalty;
use crate::precondition::{Factored, Planner, Preconditioner};
use crate::work::{Event, Work};
use crate::{Result, Step};
use memory::Memory;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Control {
    pub tol: f64,
    pub max_steps: usize,
    /// F(null) - F(saturated).
    pub null: f64,
    /// F(saturated).
    pub saturated: f64,
    pub preconditioner: Preconditioner,
    pub seed: u64,
    /// Goes on past `tol` for as long as rounding allows.
    pub full_precision: bool,
    /// Whether the ending needs a proof, or an estimate will do.
    pub certify: bool,
    /// Whether the observer hears of each step.
    pub observed: bool,
}

impl Default for Control {
    fn default() -> Self {
        Self {
            tol: 1e-8,
            max_steps: 200,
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

/// A solver and its state, which carries over from one penalty to the next.
pub(crate) struct Newton<'a, 'w> {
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
    memory: Memory,
    damping: f64,
    /// Whether the start is far from the optimum, so that larger penalties lead the way.
    cold: bool,
    progress: Progress,
}

/// What the steps so far say about the distance to go.
#[derive(Clone, Debug, Default)]
struct Progress {
    /// Of F - F*.
    estimate: f64,
    /// The estimate to reach, as a share of the gap allowed. Bounds are looser than estimates.
    caution: f64,
    /// F after each iteration.
    values: Vec<f64>,
    /// Steps in a row that achieved nothing.
    stalls: usize,
    steps: usize,
    /// The last direction found.
    direction: Vec<f64>,
}

/// What one step did.
#[derive(Clone, Copy, Debug, Default)]
struct Stride {
    decrement: f64,
    iterations: usize,
    /// Whether the line search had to cut a direction short.
    cut: bool,
}

impl<'a, 'w> Newton<'a, 'w> {
    /// Starts at `start`, which is `cold` if it is the null model.
    pub fn new(
        work: &'a Work<'w>,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        control: Control,
        start: Vec<f64>,
        cold: bool,
    ) -> Result<Self> {
        let size = objective.layout().len();
        work.reserve(160.0 * size as f64, || format!("the solver's vectors of {size} coefficients"))?;
        Ok(Self {
            work,
            objective,
            control,
            penalty: penalty.clone(),
            point: Point { coefficients: start, ..Point::default() },
            history: Vec::new(),
            planner: Planner::new(work, objective, control.preconditioner, control.seed)?,
            curvature: None,
            factored: None,
            memory: Memory::default(),
            damping: if cold && objective.shape().flat_start { 1.0 } else { 0.0 },
            cold,
            progress: Progress::default(),
        })
    }

    /// Minimises the objective plus `target`, from wherever the solver stands.
    pub fn solve(&mut self, target: &Penalty) -> Result<Ending> {
        self.start(target)?;
        let mut alpha = self.first_alpha(target)?;
        while self.history.len() < self.control.max_steps {
            self.set_penalty(target.with_alpha(alpha));
            let before = (self.point.value, self.progress.estimate);
            let stride = self.step(alpha == target.alpha)?;
            self.record(stride)?;
            self.adapt(stride, before);
            if alpha > target.alpha {
                alpha = path::next_alpha(alpha, target, stride, self.planner.is_exact());
            } else if let Some(ending) = self.judge(stride)? {
                return Ok(ending);
            }
        }
        self.set_penalty(target.clone());
        self.out_of_steps()
    }

    /// Puts the solver at other coefficients.
    pub fn move_to(&mut self, coefficients: Vec<f64>, penalty: &Penalty) -> Result<()> {
        self.penalty = penalty.clone();
        (self.point, self.curvature, self.factored) = (self.evaluate(coefficients)?, None, None);
        self.memory.clear();
        Ok(())
    }

    /// The Hessian where the solver stands, factored. Its next step starts from the same curvature.
    pub fn hessian(&mut self, penalty: &Penalty, request: &Request) -> Result<Factored> {
        let curvature = self.objective.curvature(self.work, &self.point, request)?;
        let factored = Factored::accurate(self.work, self.objective, &self.point, penalty, request, &curvature)?;
        self.curvature = Some(curvature).filter(|_| self.planner.is_close() && !factored.from_root);
        self.factored = None;
        Ok(factored)
    }

    /// Evaluates the start, first improving a cold one on samples of the rows.
    fn start(&mut self, target: &Penalty) -> Result<()> {
        self.progress = Progress { estimate: f64::INFINITY, caution: 1.0, ..Progress::default() };
        if !self.point.gradient.is_empty() {
            self.set_penalty(target.clone());
            return Ok(());
        }
        self.penalty = target.clone();
        if !(self.cold && self.warm_up_on_sample()?) {
            let start = std::mem::take(&mut self.point.coefficients);
            self.point = self.evaluate(start)?;
        }
        if self.point.value.is_finite() { Ok(()) } else { Err(overflow()) }
    }

    fn evaluate(&self, coefficients: Vec<f64>) -> Result<Point> {
        let mut point = self.objective.evaluate(self.work, coefficients)?;
        point.value = point.loss + self.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        point.noise += 4.0 * f64::EPSILON * point.value.abs();
        Ok(point)
    }

    /// Changes the penalty, which costs no pass.
    fn set_penalty(&mut self, penalty: Penalty) {
        if (penalty.alpha, &penalty.anchors) == (self.penalty.alpha, &self.penalty.anchors) {
            return;
        }
        let point = &mut self.point;
        self.penalty.add_gradient(self.work, -1.0, &point.coefficients, &mut point.gradient);
        point.value = point.loss + penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        let (work, old) = (self.work, &self.penalty);
        self.memory.repenalise(work, |sign, step, change| {
            _ = if sign < 0.0 { old } else { &penalty }.add_gradient(work, sign, step, change)
        });
        (self.penalty, self.progress.estimate) = (penalty, f64::INFINITY);
        self.progress.values.clear();
        // A stale factor is kept to guide the next sample.
        self.factored.take_if(|_| self.curvature.is_some());
    }

    fn record(&mut self, stride: Stride) -> Result<()> {
        if stride.iterations == 0 {
            return Ok(());
        }
        let step = Step {
            alpha: self.penalty.alpha,
            objective: self.point.value + self.control.saturated,
            gap: self.progress.estimate.min(self.point.value).max(0.0),
            decrement: stride.decrement,
            passes: self.work.passes(),
            seconds: self.work.seconds(),
        };
        self.work.notify(if self.control.observed { Event::Step(&step) } else { Event::Tick })?;
        self.history.push(step);
        Ok(())
    }

    /// Damps the curvature after a step that overshot, and notes one that achieved nothing.
    fn adapt(&mut self, stride: Stride, (value, estimate): (f64, f64)) {
        self.damping = match self.damping {
            damping if stride.cut => (30.0 * damping).clamp(1e-2, 1.0),
            damping if damping > 1e-4 => damping / 10.0,
            _ => 0.0,
        };
        let gained = value - self.point.value > self.point.noise || self.progress.estimate < 0.3 * estimate;
        self.progress.stalls = if gained { 0 } else { self.progress.stalls + 1 };
        self.progress.steps += 1;
    }
}
