//! c^2 log cosh((y - t) / c)

use std::f64::consts::LN_2;

use osculate_numerics::simd::math::{TAIL_RANGE, exp, exp_tail, ln_1p};
use osculate_numerics::simd::*;

use super::*;

pub(super) struct LogCosh {
    pub scale: f64,
}

impl Pointwise for LogCosh {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let residual = (score - target) / self.scale;
        let size = residual.abs();
        let near = size.simd_lt(TAIL_RANGE);
        let decay = exp::<S>(-size);
        let rise = near.select(size - exp_tail::<S>(-size), -decay + 1.0);
        let square = decay * decay;
        let share = (square + 1.0).recip();
        // Near zero, cosh - 1 = (1 - e^-z)^2 / (2 e^-z) keeps the digits that z + log(1 + e^-2z) - log 2 loses.
        let argument = near.select(rise * rise / (decay * 2.0), square);
        let logarithm = ln_1p::<S>(argument, near.select(decay * share * 2.0, share));
        let value = near.select(logarithm, size - LN_2 + logarithm);
        let tanh = (rise * (decay + 1.0) * share).copysign(residual);
        [value * self.scale * self.scale, tanh * self.scale, square * share * share * 4.0]
    }
}

impl RowLoss for LogCosh {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(2.0 / self.scale)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Identity)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Sandwich
    }

    fn check(&self) -> Result<()> {
        crate::settings::positive("scale", self.scale).map(drop)
    }

    fn softened(&self, factor: f64) -> Option<Family> {
        Some(Family::LogCosh { scale: factor * self.scale })
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(1.0)
    }

    fn differentiate(&self, target: f64, scores: &mut [f64], _: &mut Derivatives) -> f64 {
        scores[0] = self.scale * ((scores[0] - target) / self.scale).tanh();
        0.0
    }
}
