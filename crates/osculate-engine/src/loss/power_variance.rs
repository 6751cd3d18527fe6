//! What Poisson, Tweedie and gamma share: a log link, and a variance of mean^power.
//!
//! With r = t - ln y, a = 2 - power, b = power - 1 and f(x) = e^x - 1 - x, half the deviance is
//! y^a (f(a r) / a + f(-b r) / b). No digits cancel in that, however large the counts.

use osculate_numerics::simd::math::{TAIL_RANGE, exp, exp_tail, ln};
use osculate_numerics::simd::*;

use super::*;

/// What tells these losses apart. The methods are those of [`RowLoss`].
pub(super) trait PowerVariance {
    const DISPERSION: Dispersion;
    const NOISE: Noise = Noise::Unknown;

    fn power(&self) -> f64;

    fn saturated(&self, target: f64) -> f64;

    fn saturated_likelihood(&self, target: f64, precision: f64, exposed: bool) -> Option<f64>;
}

/// Adds the term size f(rate r) / |rate| and its derivatives in r, given `grown` = size e^(rate r).
#[inline(always)]
fn add_term<S: Simd>(sums: &mut [S::f64s; 3], rate: f64, ratio: S::f64s, size: S::f64s, grown: S::f64s) {
    let exponent = ratio * rate;
    let near = exponent.abs().simd_lt(TAIL_RANGE) & size.simd_gt(0.0);
    let tail = exp_tail::<S>(exponent);
    let rise = near.select(size * (tail + exponent), grown - size);
    sums[0] += near.select(size * tail, rise - size * exponent) * rate.abs().recip();
    sums[1] += rise * rate.signum();
    sums[2] += grown * rate.abs();
}

impl<L: PowerVariance> Pointwise for L {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let up = 2.0 - self.power();
        let down = self.power() - 1.0;
        let zero = S::f64s::splat(score.token(), 0.0);
        let positive = target.simd_gt(0.0);
        if !positive.any_true() && up > 0.0 {
            // Most counts of claims or clicks are zero, and need no logarithm.
            let grown = exp::<S>(score * up);
            return [grown * up.recip(), grown, grown * up];
        }
        let logarithm = ln::<S>(target.max(f64::MIN_POSITIVE));
        let size = if down == 0.0 { target } else { positive.select(exp::<S>(logarithm * up), zero) };
        let ratio = score - logarithm;
        let mut sums = [zero; 3];
        if up > 0.0 {
            add_term::<S>(&mut sums, up, ratio, size, exp::<S>(score * up));
        }
        if down > 0.0 {
            add_term::<S>(&mut sums, -down, ratio, size, positive.select(exp::<S>(logarithm - score * down), zero));
        }
        sums
    }
}

impl<L: PowerVariance> RowLoss for L {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some((2.0 - self.power()).max(self.power() - 1.0))
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Log)
    }

    fn dispersion(&self) -> Dispersion {
        L::DISPERSION
    }

    fn noise(&self) -> Noise {
        L::NOISE
    }

    fn check(&self) -> Result<()> {
        crate::settings::between("power", self.power(), 1.0, 2.0).map(drop)
    }

    fn saturated(&self, target: f64) -> f64 {
        PowerVariance::saturated(self, target)
    }

    fn saturated_likelihood(&self, target: f64, precision: f64, exposed: bool) -> Option<f64> {
        PowerVariance::saturated_likelihood(self, target, precision, exposed)
    }

    fn refuse(&self, target: f64) -> Option<&'static str> {
        if self.power() == 2.0 { (target <= 0.0).then_some("above 0") } else { (target < 0.0).then_some("0 or more") }
    }

    fn recession(&self, target: f64) -> f64 {
        if target == 0.0 { -1.0 } else { 0.0 }
    }

    fn expected_curvature(&self, score: f64) -> Option<f64> {
        Some(((2.0 - self.power()) * score).exp())
    }
}
