//! Passes in single precision, which serve while the gap is far above their rounding.

use osculate_numerics::matrix::Floats;
use osculate_numerics::simd::vector::largest_magnitude;
use osculate_numerics::work::Work;

use super::{Kind, Objective, Point, RowObjective};
use crate::Result;
use crate::design::View;
use crate::pass::Gradient;
use crate::precondition::NEGLIGIBLE;

/// Sizes within this factor of 1 leave their products far from the ends of single precision.
const MODERATE: f64 = 1e8;
/// With fewer outputs, a pass over numbers in double precision waits on memory, whatever is done with them.
const MANY_OUTPUTS: usize = 16;
/// The error of a mean over the rows, in units of its standard deviation.
const SURE: f64 = 4.0;

impl RowObjective<'_> {
    pub(super) fn gains_by_single_precision(&self) -> bool {
        let shape = self.shape();
        let is_stored_so = self.source.in_memory().is_some_and(|rows| matches!(rows.features.dense, Floats::F32(_)));
        let is_faster = match self.basis.kernel() {
            Some(basis) => basis.single_precision,
            None => {
                shape.kind == Kind::Dense
                    && (self.layout.outputs >= MANY_OUTPUTS || (is_stored_so && self.profile.shift.is_none()))
            }
        };
        let is_moderate = |size: f64| size == 0.0 || (MODERATE.recip()..MODERATE).contains(&size);
        is_faster
            && shape.coupling.is_none()
            && shape.pass_cycles > NEGLIGIBLE
            && is_moderate(self.sums.weight / self.sums.rows as f64)
            && self.profile.largest.iter().all(|&size| is_moderate(size))
    }

    pub(super) fn evaluate_in_single_precision(
        &self,
        work: &Work<'_>,
        coefficients: Vec<f64>,
        allowed: f64,
    ) -> Result<Point> {
        let pass = Gradient { at: self.scored(work, &coefficients, 0.0)?, value_only: false };

        // The errors of a score's terms are independent.
        let terms = pass.at.coefficients.chunks_exact(self.layout.outputs).zip(&self.profile.root_mean_square);
        let squares: f64 = terms.map(|(row, size)| (size * largest_magnitude(row)).powi(2)).sum();
        let error = f64::from(f32::EPSILON) * squares.sqrt();
        if !(error <= allowed) {
            return self.evaluate(work, coefficients);
        }

        let sums = self.sweep(work, &View { is_rough: true, ..self.view.clone() }, &pass)?;

        let mut point = self.point(work, coefficients, sums, 1.0)?;
        if !(point.loss.is_finite() && (MODERATE.recip()..MODERATE).contains(&point.slope_size)) {
            return self.evaluate(work, point.coefficients);
        }
        let roughness = error * error * point.curvature.iter().sum::<f64>();
        point.noise += roughness + SURE * error * point.slope_size / (self.sums.rows as f64).sqrt();
        Ok(Point { roughness: Some(roughness), ..point })
    }
}
