//! The step length of the full-gradient methods, learnt from the gradients that they compute anyway.

use osculate_numerics::simd::vector::sum;

use super::space::{Evaluated, Space};

/// A step of 1/L descends on curvature up to 2 L. Steps that come nearer to that than this are taken back.
const TOLERATED: f64 = 1.5;

/// An estimate of L, the Lipschitz constant of the gradient near the iterates.
pub(super) struct Smoothness {
    estimate: f64,
    /// Whether it is still the first guess.
    guessed: bool,
}

impl Smoothness {
    /// Starts from the trace of the Hessian, which is on the safe side.
    pub fn new(space: &Space<'_, '_>, start: &Evaluated, boldness: f64) -> Self {
        let trace = sum(&start.point.curvature) * (space.row_size + space.constant.powi(2));
        // A robust loss may have next to no curvature at the start: then the objective's size limits the step.
        let least = space.steepness(start).powi(2) / (2.0 * start.point.value).max(f64::MIN_POSITIVE);
        Self { estimate: trace.max(least).max(1e-300) / boldness, guessed: boldness == 1.0 }
    }

    pub fn step(&self) -> f64 {
        self.estimate.recip()
    }

    /// Tries longer steps, as the curvature may have fallen.
    pub fn relax(&mut self, factor: f64) {
        self.estimate *= factor;
    }

    pub fn tighten(&mut self) {
        self.estimate *= 2.0;
    }

    /// Learns from a move, and returns whether the step that made it was short enough.
    pub fn accepts(&mut self, from: &Evaluated, to: &Evaluated) -> bool {
        let mut moved = 0.0;
        let mut along = 0.0;
        let mut turned = 0.0;
        for index in 0..from.variables.len() {
            let step = to.variables[index] - from.variables[index];
            let change = to.gradient[index] - from.gradient[index];
            moved += step * step;
            along += step * change;
            turned += change * change;
        }
        let sound = to.point.value.is_finite() && along <= TOLERATED * self.estimate * moved;
        // By co-coercivity this is at most L, and it shows a stiff direction well before that one dominates the move.
        let seen = turned / along;
        let first = std::mem::take(&mut self.guessed);
        self.estimate = match sound {
            false if seen > 0.0 => seen.clamp(2.0 * self.estimate, 10.0 * self.estimate),
            false => 10.0 * self.estimate,
            true if seen > 0.0 => seen.clamp(if first { 1e-3 } else { 1.0 } * self.estimate, 10.0 * self.estimate),
            true => self.estimate,
        };
        sound
    }
}
