//! Steps are searched for in single precision while that is enough, and the ending is judged in double.

use osculate_numerics::simd::vector::sum;

use super::Newton;
use crate::Result;
use crate::objective::{Kind, Point};

/// Single precision serves while the gap is this many times what its rounding leaves.
const FAR_ABOVE: f64 = 30.0;

impl Newton<'_, '_> {
    /// A point that a search tries.
    pub(super) fn evaluate_on_the_way(&self, coefficients: Vec<f64>) -> Result<Point> {
        // Beside whole Hessians, the passes cost little.
        let is_careful = self.planner.is_exact() || self.path.is_some() || self.penalty.has_l1();
        if is_careful || self.progress.is_precise {
            return self.evaluate(coefficients);
        }
        // Before the first point, a small share of all that there is to gain stands for the gap.
        let (gap, curvature) = match self.point.gradient.is_empty() {
            true => (self.control.null / FAR_ABOVE, 1.0),
            false => (self.progress.estimate.min(self.point.value), sum(&self.point.curvature)),
        };
        let allowed = (gap / FAR_ABOVE / curvature).sqrt();
        Ok(self.penalised(self.objective.evaluate_roughly(self.work, coefficients, allowed)?))
    }

    /// Turns to double precision for the points to come, once the gap or a stall calls for it.
    pub(super) fn review_precision(&mut self) {
        let is_near = |roughness: f64| self.progress.estimate < FAR_ABOVE * roughness;
        self.progress.is_precise |= self.point.roughness.is_some_and(is_near) || self.progress.stalls > 0;
        // A kernel's tiles are most of its pass, so measuring its last point twice would cost more than all this saves.
        let is_ending = self.objective.shape().kind == Kind::Kernel && self.progress.estimate < FAR_ABOVE * self.goal();
        self.progress.is_precise |= is_ending && self.lacks_digits();
    }

    /// Whether the point is too rough to end at. One that nothing is proved of may do.
    pub(super) fn lacks_digits(&self) -> bool {
        let shape = self.objective.shape();
        let is_proved = self.control.certify && (shape.provable || shape.kind != Kind::Kernel);
        self.point.roughness.is_some()
            && (is_proved || FAR_ABOVE * self.point.noise > self.allowed() || self.progress.stalls > 0)
    }

    /// Measures the point again in double precision, and estimates its gap afresh.
    pub(super) fn measure_precisely(&mut self) -> Result<()> {
        let before = self.point.value;
        let coefficients = std::mem::take(&mut self.point.coefficients);
        self.point = self.evaluate(coefficients)?;
        self.progress.values.iter_mut().for_each(|value| *value += self.point.value - before);
        self.progress.is_precise = true;
        self.progress.stalls = 0;
        self.progress.estimate = f64::INFINITY;
        if let Some(factored) = self.factored.take() {
            self.aim(&factored);
            self.factored = Some(factored);
        }
        Ok(())
    }
}
