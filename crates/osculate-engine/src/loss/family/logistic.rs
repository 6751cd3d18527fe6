//! log(1 + e^t) - y t, for y of 0 or 1.

use osculate_numerics::simd::math::{exp, ln_1p};
use osculate_numerics::simd::*;

use super::*;

pub(super) struct Logistic;

impl Pointwise for Logistic {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let sign = target.mul_add(-2.0, 1.0);
        let wrong = sign * score;
        let small = exp::<S>(-score.abs());
        let likely = (small + 1.0).recip();
        let unlikely = small * likely;
        let slope = sign * wrong.simd_gt(0.0).select(likely, unlikely);
        // The sum, unlike a maximum, passes NaN on.
        [(wrong + wrong.abs()).mul_add(0.5, ln_1p::<S>(small, likely)), slope, likely * unlikely]
    }
}

impl RowLoss for Logistic {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(1.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Logit)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn classes(&self) -> Option<usize> {
        Some(2)
    }

    fn saturated_likelihood(&self, _: f64, _: f64, _: bool) -> Option<f64> {
        Some(0.0)
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.25)
    }

    fn differentiate(&self, target: f64, scores: &mut [f64], _: &mut Derivatives) -> f64 {
        let sign = 1.0 - 2.0 * target;
        scores[0] = sign * sigmoid(sign * scores[0]);
        0.0
    }

    fn least_damped_curvature(&self) -> f64 {
        0.005
    }

    fn recession(&self, target: f64) -> f64 {
        2.0 * target - 1.0
    }
}
