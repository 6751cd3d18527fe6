//! One Newton step: the work between two builds of the preconditioner.

use super::{Newton, Stride};
use crate::Result;
use crate::objective::{Curvature, Kind, Objective, Point};
use crate::precondition::Factored;
use crate::simd::vector::add_scaled;

/// The relative error in the Hessian norm at which a step still converges at a rate free of the condition number.
pub(super) const STEP_ERROR: f64 = 1.0 / 7.0;
/// A step length below this says that the quadratic model is poor.
pub(super) const CUT: f64 = 0.25;

impl Newton<'_, '_> {
    /// `at_target` says that the penalty is the one asked for.
    pub(super) fn step(&mut self, at_target: bool) -> Result<Stride> {
        if self.penalty.has_l1() {
            return self.proximal_step(at_target);
        }
        let factored = self.precondition()?;
        let stride = if self.planner.is_exact() && !factored.blurred {
            self.exact_step(&factored, at_target)?
        } else if self.progress.stalls > 0 {
            self.conjugate_gradient_step(&factored)?
        } else {
            self.quasi_newton_step(&factored, at_target)?
        };
        self.factored = Some(factored);
        Ok(stride)
    }

    pub(super) fn measure(&mut self) -> Result<Curvature> {
        self.measure_on(self.objective)
    }

    pub(super) fn measure_on(&mut self, objective: &dyn Objective) -> Result<Curvature> {
        let last = self.factored.take();
        self.planner.measure(self.work, objective, &self.point, &self.penalty, self.damping, last)
    }

    fn precondition(&mut self) -> Result<Factored> {
        if let Some(factored) = self.factored.take_if(|_| self.curvature.is_some()) {
            return Ok(factored);
        }
        loop {
            let curvature = match self.curvature.take() {
                Some(curvature) => curvature,
                None => self.measure()?,
            };
            let factored = self.planner.factor(self.work, &curvature, &self.penalty)?;
            if !(factored.blurred && self.planner.sharpen()) {
                if !factored.is_diagonal() {
                    self.memory.clear();
                }
                self.curvature = Some(curvature);
                return Ok(factored);
            }
        }
    }

    /// Half the squared Newton decrement where the solver stands, which estimates F - F*. For a smooth penalty.
    pub fn estimate_gap(&mut self) -> Result<f64> {
        let factored = self.precondition()?;
        let direction = self.newton_direction(&factored)?;
        Ok((-0.5 * self.work.dot(&direction, &self.point.gradient)).min(self.point.value).max(0.0))
    }

    /// The curvature no longer describes the point, unless it never changes.
    fn expire_curvature(&mut self) {
        let constant = self.objective.shape().concordance == Some(0.0) && self.planner.is_exact();
        self.curvature.take_if(|_| !constant);
    }

    /// Sets the direction from the preconditioner and the memory, and returns the slope along it.
    fn aim(&mut self, factored: &Factored) -> f64 {
        let work = self.work;
        let slope;
        (self.progress.direction, slope) =
            self.memory.direction(work, &self.point.gradient, |vector| factored.solve(work, vector));
        if self.planner.is_close() {
            // Half the squared decrement is the gap of a quadratic, and a sampled Hessian may be off by that half.
            // A kernel's is smoothed as well, which hides more.
            self.progress.estimate = slope.abs()
                * match self.objective.shape().kind {
                    _ if self.planner.is_exact() => 0.5,
                    Kind::Kernel => 2.0,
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
        let earlier = values.len().checked_sub(3 + values.len() / 8).map_or(f64::INFINITY, |index| values[index]);
        let negligible = -slope <= 1e-6 * self.point.noise;
        self.progress.estimate = (-slope).max(if negligible { 0.0 } else { earlier - self.point.value });
    }

    pub(super) fn advance(&mut self, point: Point) -> Point {
        self.work.show(&point.coefficients);
        self.progress.values.push(point.value);
        std::mem::replace(&mut self.point, point)
    }

    fn exact_step(&mut self, factored: &Factored, at_target: bool) -> Result<Stride> {
        let slope = self.aim(factored);
        let mut stride = Stride { decrement: (-slope).max(0.0).sqrt(), ..Stride::default() };
        // The factor is paid for, so the first step is taken even if the start is good enough.
        if slope < 0.0 && !(at_target && self.reached_goal() && self.progress.steps > 0) {
            let found = self.search(&self.progress.direction, slope, 0.3)?;
            stride.cut = found.as_ref().is_none_or(|found| found.1 < CUT) && -slope > self.point.noise;
            if let Some((point, _)) = found {
                self.advance(point);
                self.aim(factored);
                stride.iterations = 1;
            }
        }
        if stride.iterations > 0 || stride.cut || self.damping > 0.0 {
            self.expire_curvature();
        }
        Ok(stride)
    }

    /// Iterates until the goal is reached, or a fresh preconditioner would pay for itself.
    fn quasi_newton_step(&mut self, factored: &Factored, at_target: bool) -> Result<Stride> {
        let (work, size) = (self.work, self.objective.layout().len());
        let capacity = if size > 1 << 20 {
            2
        } else if size > 1 << 14 {
            5
        } else {
            20
        };
        if !self.planner.is_close() {
            self.memory.rescale(|vector| factored.energy(work, vector));
        }
        let mut slope = self.aim(factored);
        // The objective cannot fall by more than it is, which bounds a first step of unknown scale.
        if !self.planner.is_close() && self.memory.is_empty() && -slope > self.point.value {
            self.memory.shrink(0.3 * self.point.value / -slope);
            slope = self.aim(factored);
        }
        let (first, mut stride) = (-slope, Stride { decrement: (-slope).max(0.0).sqrt(), ..Stride::default() });
        while slope < 0.0 && !(at_target && self.reached_goal() && !self.progress.values.is_empty()) {
            let Some((point, length)) = self.search(&self.progress.direction, slope, 0.9)? else {
                stride.cut = stride.iterations == 0 && -slope > self.point.noise;
                self.memory.clear();
                self.curvature = None;
                break;
            };
            let old = self.advance(point);
            self.memory.push(work, old, &self.point, capacity, true);
            if !self.planner.is_close() {
                self.memory.rescale(|vector| factored.energy(work, vector));
            }
            slope = self.aim(factored);
            stride.iterations += 1;
            stride.cut |= length < CUT / 10.0 && self.planner.is_close();
            if length < CUT / 2.0 && self.planner.seek_outliers() {
                self.curvature = None;
                break;
            }
            if self.rebuild_is_due(stride.iterations, -slope / first) {
                let struggling = -slope > 0.5f64.powi(stride.iterations as i32) * first && self.progress.steps > 0;
                self.planner.reconsider(self.progress.values.len(), struggling && self.planner.is_close());
                self.curvature = None;
                break;
            }
        }
        if self.damping > 0.0 {
            self.curvature = None;
        }
        Ok(stride)
    }

    /// `shrinkage` is what the iterations of this step have done to the squared decrement.
    fn rebuild_is_due(&self, iterations: usize, shrinkage: f64) -> bool {
        let (cost, done) = (self.planner.build_cost(), iterations as f64);
        // Curvature changes most at first, so each step may run longer than the last.
        let (share, growth) = if self.planner.is_close() { (0.6, 1.3f64) } else { (0.3, 1.8) };
        let patience =
            ((share * cost).max(2.0) * growth.powi(self.progress.steps.min(12) as i32)).min(100.0 + 3.0 * cost);
        let remaining = done * (self.goal() / self.progress.estimate).ln() / shrinkage.min(0.999).ln();
        // A rebuild saves about half of the iterations that remain.
        done >= patience && (remaining > 2.0 * cost || done >= 3.0 * patience)
            || !self.progress.estimate.is_finite() && done > 100.0
    }

    /// The step that carries the guarantee, for when quasi-Newton updates stall.
    fn conjugate_gradient_step(&mut self, factored: &Factored) -> Result<Stride> {
        let direction = self.newton_direction(factored)?;
        let slope = self.work.dot(&direction, &self.point.gradient);
        let mut stride = Stride { decrement: (-slope).max(0.0).sqrt(), ..Stride::default() };
        self.progress.estimate = (-slope).max(0.0);
        self.memory.clear();
        self.curvature = None;
        if let Some((point, length)) = if slope < 0.0 { self.search(&direction, slope, 0.9)? } else { None } {
            self.advance(point);
            (stride.iterations, stride.cut) = (1, length < CUT && -slope > self.point.noise);
        }
        self.progress.direction = direction;
        Ok(stride)
    }

    /// Solves the Newton system by preconditioned conjugate gradients, to about `STEP_ERROR`.
    pub(super) fn newton_direction(&self, factored: &Factored) -> Result<Vec<f64>> {
        let (work, size) = (self.work, self.point.gradient.len());
        let mut residual: Vec<f64> = self.point.gradient.iter().map(|slope| -slope).collect();
        let (mut solution, mut search, mut previous) = (vec![0.0; size], vec![0.0; size], f64::INFINITY);
        let mut gains: Vec<f64> = Vec::new();
        while gains.len() < 200 {
            let mut solved = residual.clone();
            factored.solve(work, &mut solved);
            let energy = work.dot(&residual, &solved);
            add_scaled(&mut solved, energy / previous, &search);
            (search, previous) = (solved, energy);
            let mut product = self.objective.hessian_product(work, &self.point, self.damping, &search)?;
            self.penalty.add_gradient(work, 1.0, &search, &mut product);
            let length = energy / work.dot(&search, &product);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_scaled(&mut solution, length, &search);
            add_scaled(&mut residual, -length, &product);
            // Each gain comes off the squared error, so the latest ones estimate it (Hestenes and Stiefel).
            gains.push(length * energy);
            let latest: f64 = gains[gains.len().saturating_sub(2).min(gains.len() * 2 / 3)..].iter().sum();
            if latest <= STEP_ERROR.powi(2) * gains.iter().sum::<f64>() {
                break;
            }
        }
        Ok(solution)
    }
}
