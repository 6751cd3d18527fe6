//! Tails and quantiles of the distributions that tests and intervals use. Degrees of freedom of `None` are infinite.

use std::f64::consts::SQRT_2;

use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::erfc_inv;
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur};

/// Beyond this many degrees of freedom, the incomplete beta function loses more digits than its limit is wrong by.
const AS_GOOD_AS_INFINITE: f64 = 1e9;
/// A count with a mean above this is as good as continuous.
const LARGE_COUNT: f64 = 1e4;
/// A count whose variance exceeds its mean by less than this share is as good as Poisson's.
const NEARLY_POISSON: f64 = 1e-6;

/// The chance that a Wald statistic on `df` degrees of freedom is at least this: an F statistic if the variance was
/// estimated on `df_residual`, else a chi-squared one.
pub(crate) fn wald_tail(statistic: f64, df: f64, df_residual: Option<f64>) -> f64 {
    match df_residual {
        _ if statistic == 0.0 || statistic == f64::INFINITY => f64::from(statistic == 0.0),
        None => checked_gamma_ur(0.5 * df, 0.5 * statistic).unwrap_or(f64::NAN),
        Some(rest) if rest > AS_GOOD_AS_INFINITE => wald_tail(statistic * df, df, None),
        Some(rest) => checked_beta_reg(0.5 * rest, 0.5 * df, rest / (rest + df * statistic)).unwrap_or(f64::NAN),
    }
}

/// The chance that Student's t is at least this far from zero.
pub(crate) fn two_sided_tail(t: f64, df: Option<f64>) -> f64 {
    if df.is_some() { wald_tail(t * t, 1.0, df) } else { libm::erfc(t.abs() / SQRT_2) }
}

/// How far from zero Student's t stays with the chance `level`.
pub(crate) fn critical_value(level: f64, df: Option<f64>) -> f64 {
    let normal = SQRT_2 * erfc_inv(1.0 - level);
    if df.is_some() { least_where(normal, |t| two_sided_tail(t, df) <= 1.0 - level) } else { normal }
}

pub(crate) fn normal_quantile(share: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * share)
}

/// Of a gamma distribution whose mean is 1.
pub(crate) fn gamma_quantile(share: f64, variance: f64) -> f64 {
    if !(variance.recip() < AS_GOOD_AS_INFINITE.sqrt()) {
        // Wilson and Hilferty's cube is exact to this order.
        return (1.0 - variance / 9.0 + normal_quantile(share) * variance.sqrt() / 3.0).powi(3);
    }
    least_where(1.0, |x| checked_gamma_lr(variance.recip(), x / variance).is_ok_and(|below| below >= share))
}

/// Of a negative binomial count whose variance is mean + `extra` mean^2.
pub(crate) fn count_quantile(share: f64, mean: f64, extra: f64) -> f64 {
    if !(mean > 0.0 && mean < LARGE_COUNT) {
        return if mean > 0.0 { (mean * gamma_quantile(share, mean.recip() + extra)).round() } else { 0.0 };
    }
    let reaches = |count: f64| match extra * mean < NEARLY_POISSON {
        true => checked_gamma_ur(count + 1.0, mean).map_or(true, |below| below >= share),
        false => checked_beta_reg(extra.recip(), count + 1.0, (1.0 + extra * mean).recip())
            .map_or(true, |below| below >= share),
    };
    let mut short = -1.0;
    let mut enough = mean.ceil();
    while !reaches(enough) && enough < AS_GOOD_AS_INFINITE {
        short = enough;
        enough *= 2.0;
    }
    while enough - short > 1.0 {
        let middle = (0.5 * (short + enough)).floor();
        *(if reaches(middle) { &mut enough } else { &mut short }) = middle;
    }
    enough
}

/// The least positive number that passes a test which all larger ones pass.
fn least_where(guess: f64, passes: impl Fn(f64) -> bool) -> f64 {
    let mut short = guess.max(f64::MIN_POSITIVE);
    let mut enough = guess.max(f64::MIN_POSITIVE);
    while !passes(enough) && enough.is_finite() {
        short = enough;
        enough *= 2.0;
    }
    while short > 0.0 && passes(short) {
        (short, enough) = (0.5 * short, short);
    }
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = 0.5 * (short + enough);
        *(if passes(middle) { &mut enough } else { &mut short }) = middle;
    }
    enough
}
