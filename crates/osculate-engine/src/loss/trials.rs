//! What the binomial, negative binomial and smoothed quantile losses share: a successes and b failures, at odds e^t.
//!
//! With p the chance of a success, q = 1 - p, n = a + b and f(x) = e^x - 1 - x, the loss above its least is
//! a f(ln(n p / a)) + b f(ln(n q / b)). No digits cancel in that near a perfect fit.

use osculate_numerics::simd::math::{TAIL_RANGE, exp, exp_tail, ln_1p};
use osculate_numerics::simd::*;

/// Stands in for a count of zero in a ratio, whose logarithm is then multiplied by that zero.
const LEAST_COUNT: f64 = 1e-280;

/// ln((own + other) / own)
#[inline(always)]
pub(super) fn rarity<S: Simd>(own: S::f64s, other: S::f64s) -> S::f64s {
    let own = own.max(LEAST_COUNT);
    ln_1p::<S>(other / own, own / (own + other))
}

/// count f(ratio), given `expected` = count e^ratio.
#[inline(always)]
fn divergence<S: Simd>(count: S::f64s, ratio: S::f64s, expected: S::f64s) -> S::f64s {
    let near = ratio.abs().simd_lt(TAIL_RANGE) & count.simd_gt(0.0);
    near.select(count * exp_tail::<S>(ratio), expected - count - count * ratio)
}

/// Value, slope and curvature, given the successes and failures, and the `rarity` of each.
#[inline(always)]
pub(super) fn lanes<S: Simd>(counts: [S::f64s; 2], rarities: [S::f64s; 2], score: S::f64s) -> [S::f64s; 3] {
    let [successes, failures] = counts;
    let small = exp::<S>(-score.abs());
    let likely = (small + 1.0).recip();
    let unlikely = small * likely;
    let rest = ln_1p::<S>(small, likely);
    let above = score.simd_gt(0.0);
    let p = above.select(likely, unlikely);
    let q = above.select(unlikely, likely);
    let total = successes + failures;
    // The sums, unlike a maximum, pass NaN on.
    let log_loss_p = (score.abs() - score).mul_add(0.5, rest);
    let log_loss_q = (score.abs() + score).mul_add(0.5, rest);
    let value = divergence::<S>(successes, rarities[0] - log_loss_p, total * p)
        + divergence::<S>(failures, rarities[1] - log_loss_q, total * q);
    [value, failures * p - successes * q, total * p * q]
}
