//! One Newton step: the work between two builds of the preconditioner.

use super::certificate::near;
use super::line_search::{LOOSE, TIGHT};
use super::{Newton, StepInfo};
use crate::Result;
use crate::objective::{Curvature, Kind, Point};
use crate::precondition::{Factored, Linearisation};

/// A step length below this says that the quadratic model is poor. A quasi-Newton step is rougher, and is given more
/// slack before its sample is blamed, and more again before it is damped.
const CUT: f64 = 0.25;
const POOR_SAMPLE: f64 = CUT / 2.0;
const QUASI_CUT: f64 = CUT / 10.0;

/// Under a rough preconditioner, the gap is taken to be what the last few iterations gained, or the last eighth of all.
const RECENT_ITERATIONS: usize = 3;
const RECENT_PARTS: usize = 8;
/// A slope this far below the rounding of F outweighs any such gain.
const VANISHED: f64 = 1e-6;
/// A step leaves the blocks of a Hessian as good as they were if it gains less than this many times alpha, which under
/// priors is a unit of log-likelihood, and less than the second share of what the step before it did.
const SLIGHT_GAIN: f64 = 3.0;
const FAST_SHRINKAGE: f64 = 0.1;
/// A first step of unknown scale is cut to promise this share of F.
const FIRST_GAIN: f64 = 0.3;
/// A preconditioner is kept for this share of its cost in iterations, times this factor for each step so far, since
/// curvature changes most at first. A rough one is cheap to renew at first, and gains little from it later.
const CLOSE_LIFE: (f64, f64) = (0.6, 1.3);
const ROUGH_LIFE: (f64, f64) = (0.3, 1.8);
const LEAST_LIFE: f64 = 2.0;
const LONGEST_LIFE: f64 = 100.0;
/// It is kept this many times longer if the goal is nearer than a rebuild would pay for.
const EXTENSION: f64 = 3.0;

impl Newton<'_, '_> {
    pub(super) fn step(&mut self) -> Result<StepInfo> {
        if self.penalty.has_l1() {
            return self.proximal_step();
        }
        let factored = self.precondition()?;
        let is_exact = self.planner.is_exact() && factored.resolves_columns();
        let info = if is_exact || self.planner.is_blocked() || self.path.is_some() || self.progress.stalls > 0 {
            self.newton_step(&factored, is_exact)?
        } else {
            self.quasi_newton_step(&factored)?
        };
        self.factored = Some(factored);
        Ok(info)
    }

    /// Whether the estimate is so small that this stage needs no more steps. The fast way takes one at each stage, and
    /// at the target too, where the preconditioner is paid for.
    pub(super) fn is_stage_done(&self) -> bool {
        match &self.path {
            _ if self.progress.at_target && self.planner.is_blocked() => self.reached_goal(),
            _ if self.progress.at_target => self.reached_goal() && self.progress.steps + self.progress.values.len() > 0,
            Some(path) => self.progress.estimate <= path.stage_goal(&self.penalty, self.point.value),
            None => false,
        }
    }

    pub(super) fn measure(&mut self) -> Result<Curvature> {
        if let Some(hessian) = self.point.hessian.take() {
            return Ok(Curvature::Blocks(hessian));
        }
        let linearisation =
            Linearisation { work: self.work, objective: self.objective, point: &self.point, penalty: &self.penalty };
        self.planner.measure(&linearisation, self.damping, self.factored.take())
    }

    pub(super) fn precondition(&mut self) -> Result<Factored> {
        if let Some(factored) = self.factored.take_if(|_| self.curvature.is_some()) {
            return Ok(factored);
        }
        loop {
            let curvature = self.curvature.take().map_or_else(|| self.measure(), Ok)?;
            let linearisation = Linearisation {
                work: self.work,
                objective: self.objective,
                point: &self.point,
                penalty: &self.penalty,
            };
            if let Some(factored) = self.planner.factor(&linearisation, &curvature, self.damping)? {
                if !matches!(factored, Factored::Diagonal(_)) {
                    self.memory.clear();
                }
                self.curvature = Some(curvature);
                return Ok(factored);
            }
        }
    }

    /// Sets the direction from the preconditioner and the memory, and returns the slope along it.
    pub(super) fn aim(&mut self, factored: &Factored) -> f64 {
        let work = self.work;
        let slope;
        (self.progress.direction, slope) =
            self.memory.direction(work, &self.point.gradient, |vector| factored.solve(work, vector));
        if self.planner.is_close() {
            // Half the squared decrement is the gap of a quadratic, and a sampled Hessian may be off by that half.
            // A kernel's is smoothed as well, which hides more. Shortening its steps leaves no less to gain.
            self.progress.estimate = slope.abs()
                * match self.objective.shape().kind {
                    _ if self.planner.is_exact() => 0.5,
                    Kind::Kernel => 2.0 / self.memory.scale().min(1.0),
                    _ => 1.0,
                };
        } else {
            self.estimate_by_progress(slope);
            self.progress.estimate = self.progress.estimate.min(self.certifier().forecast());
        }
        slope
    }

    /// A rough preconditioner sees too little of the gap, so the recent fall of the objective counts too.
    pub(super) fn estimate_by_progress(&mut self, slope: f64) {
        let values = &self.progress.values;
        let recent = RECENT_ITERATIONS + values.len() / RECENT_PARTS;
        let earlier = values.len().checked_sub(recent).map_or(f64::INFINITY, |index| values[index]);
        let negligible = -slope <= VANISHED * self.point.noise;
        self.progress.estimate = (-slope).max(if negligible { 0.0 } else { earlier - self.point.value });
    }

    pub(super) fn advance(&mut self, point: Point) -> Point {
        self.work.show(&point.coefficients);
        self.progress.values.push(point.value);
        std::mem::replace(&mut self.point, point)
    }

    /// Records the length at which a search ended, for a direction that promised `gain`.
    pub(super) fn conclude_search(&mut self, info: &mut StepInfo, found: Option<(Point, f64)>, gain: f64) {
        info.length = found.as_ref().map_or(0.0, |found| found.1);
        info.cut = info.length < CUT && gain > self.point.noise;
        info.iterations = usize::from(found.map(|found| self.advance(found.0)).is_some());
    }

    /// The step that carries the guarantee: solved by the Hessian's factor, or else by conjugate gradients.
    fn newton_step(&mut self, factored: &Factored, is_exact: bool) -> Result<StepInfo> {
        self.memory.clear();
        let slope = if is_exact {
            self.aim(factored)
        } else {
            self.progress.direction = self.newton_direction(factored, self.step_accuracy())?.0;
            let slope = self.work.dot(&self.progress.direction, &self.point.gradient);
            // A system that is solved closely promises half its slope. A rough solution may miss as much again.
            self.progress.estimate = (-slope).max(0.0) * if self.planner.is_blocked() { 0.5 } else { 1.0 };
            slope
        };
        let has_entered = self.path.as_ref().is_some_and(|path| -slope <= path.entry_level(&self.penalty));
        if has_entered && self.progress.at_target && !self.penalty.is_zero() && self.damping == 0.0 {
            self.progress.entry_step.get_or_insert(self.history.len());
        }
        let mut info = StepInfo { decrement: (-slope).max(0.0).sqrt(), ..StepInfo::default() };
        let is_steady = self.is_curvature_steady(is_exact, -0.5 * slope);
        if slope < 0.0 && !self.is_stage_done() {
            self.progress.next_hessian = (!is_steady).then(|| super::relaxed(self.damping));
            let found = self.search(&self.progress.direction, slope, if is_exact { TIGHT } else { LOOSE })?;
            self.conclude_search(&mut info, found, -slope);
            if is_exact && info.iterations > 0 {
                self.aim(factored);
            }
        }
        self.review_curvature(is_steady, info);
        Ok(info)
    }

    /// Whether the curvature will still serve after a step of this gain.
    pub(super) fn is_curvature_steady(&self, is_exact: bool, gain: f64) -> bool {
        let is_quadratic = self.objective.shape().concordance == Some(0.0);
        if !self.planner.is_blocked() {
            return is_exact && is_quadratic;
        }
        let shrinks_fast = self.history.last().is_some_and(|last| gain < FAST_SHRINKAGE * last.gap);
        is_quadratic || (gain < SLIGHT_GAIN * self.penalty.alpha() && shrinks_fast && self.damping == 0.0)
    }

    /// Forgets the curvature if a step has made it stale.
    pub(super) fn review_curvature(&mut self, is_steady: bool, info: StepInfo) {
        let is_quadratic = self.objective.shape().concordance == Some(0.0);
        let is_stale =
            if is_steady { info.cut && !is_quadratic } else { info.iterations > 0 || info.cut || self.damping > 0.0 };
        if is_stale {
            self.curvature = None;
        }
        self.progress.next_hessian = None;
    }

    /// Iterates until the goal is reached, or a fresh preconditioner would pay for itself.
    fn quasi_newton_step(&mut self, factored: &Factored) -> Result<StepInfo> {
        let work = self.work;
        let is_close = self.planner.is_close();
        let is_kernel = self.objective.shape().kind == Kind::Kernel;
        if !is_close {
            self.memory.rescale(|vector| factored.energy(work, vector));
        }
        let mut slope = self.aim(factored);
        if !is_close && self.memory.is_empty() && -slope > self.point.value {
            self.memory.shrink(FIRST_GAIN * self.point.value / -slope);
            slope = self.aim(factored);
        }
        let first = -slope;
        let mut info = StepInfo { decrement: (-slope).max(0.0).sqrt(), ..StepInfo::default() };
        let mut is_stale = self.damping > 0.0;
        let mut least = (-slope, 0);
        while slope < 0.0 && !self.is_stage_done() {
            let Some((point, length)) = self.search(&self.progress.direction, slope, LOOSE)? else {
                info.cut = info.iterations == 0 && -slope > self.point.noise;
                is_stale = true;
                self.memory.clear();
                break;
            };
            let old = self.advance(point);
            self.memory.push(work, old, &self.point, true);
            // A kernel's sample that overshoots once goes on doing so, and each cut costs a pass.
            let has_overshot = is_kernel && (length < 1.0 || self.memory.scale() < 1.0);
            if !is_close || has_overshot {
                self.memory.rescale(|vector| factored.energy(work, vector));
            }
            slope = self.aim(factored);
            self.review_precision();
            info.iterations += 1;
            info.cut |= length < QUASI_CUT && is_close;
            // Below the rounding of F, only a falling slope shows progress.
            least = if -slope < least.0 { (-slope, info.iterations) } else { least };
            let is_idle = -slope < self.point.noise && info.iterations >= least.1 + RECENT_ITERATIONS;
            if is_idle || (length < POOR_SAMPLE && is_kernel && self.planner.sketch.end_early_builds()) {
                is_stale = true;
                break;
            }
            if self.rebuild_is_due(info.iterations, -slope / first) {
                self.planner.reconsider(self.progress.values.len());
                is_stale = true;
                break;
            }
        }
        self.curvature.take_if(|_| is_stale);
        Ok(info)
    }

    /// `shrinkage` is what the iterations of this step have done to the squared decrement.
    fn rebuild_is_due(&self, iterations: usize, shrinkage: f64) -> bool {
        let cost = self.planner.build_cost();
        let done = iterations as f64;
        let (share, growth) = if self.planner.is_close() { CLOSE_LIFE } else { ROUGH_LIFE };
        let life = (share * cost).max(LEAST_LIFE) * growth.powi(self.progress.steps as i32);
        let life = life.min(LONGEST_LIFE + EXTENSION * cost);
        let goal = if self.control.certify && self.objective.shape().provable {
            near(&self.point, self.goal())
        } else {
            self.goal()
        };
        let remaining = done * (goal / self.progress.estimate).ln() / shrinkage.min(1.0 - f64::EPSILON).ln();
        // A rebuild saves about half of the iterations that remain.
        done >= life && (!(remaining <= 2.0 * cost) || done >= EXTENSION * life)
    }
}
