//! (t - y)^2 / 2

use super::{Loss, Pointwise, Terms, fill_pointwise};
use crate::simd::*;

pub(super) struct Squared;

impl Pointwise for Squared {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let residual = score - target;
        [residual * residual * 0.5, residual, S::f64s::splat(score.token(), 1.0)]
    }
}

impl Loss for Squared {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Terms) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(0.0)
    }
}
