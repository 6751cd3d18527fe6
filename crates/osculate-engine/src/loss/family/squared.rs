//! (t - y)^2 / 2

use osculate_numerics::simd::*;

use super::*;

pub(super) struct Squared;

impl Pointwise for Squared {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let residual = score - target;
        [residual * residual * 0.5, residual, S::f64s::splat(score.token(), 1.0)]
    }
}

impl RowLoss for Squared {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(0.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Identity)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Gaussian
    }

    fn noise(&self) -> Noise {
        Noise::Gaussian
    }

    fn saturated_likelihood(&self, _: f64, precision: f64, _: bool) -> Option<f64> {
        Some(0.5 * (precision / std::f64::consts::TAU).ln())
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(1.0)
    }

    fn differentiate(&self, target: f64, scores: &mut [f64], _: &mut Derivatives) -> f64 {
        scores[0] -= target;
        0.0
    }
}
