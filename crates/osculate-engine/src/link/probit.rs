//! The mean is the standard normal distribution function at the score.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{Arithmetic, LinkFunction, LogLoss, ProbabilityLink, Value};

const LN_SQRT_TWO_PI: f64 = 0.918_938_533_204_672_7;
/// Below this score, so many terms of Laplace's continued fraction give the hazard in full precision.
const TAIL: f64 = -5.0;
const FRACTION_TERMS: u32 = 40;
/// Beyond this score, the loss is below 1e-40, and counts as having no curvature.
const FLAT: f64 = 13.5;
/// Newton's method for the quantile has converged after so many steps, even at the least probability.
const QUANTILE_STEPS: usize = 10;

pub(super) struct Probit;

fn normal_cdf(score: f64) -> f64 {
    0.5 * libm::erfc(-score * FRAC_1_SQRT_2)
}

/// Minus the logarithm of the distribution function. Its slope is minus the hazard, which is the density over it.
fn log_loss(score: f64) -> LogLoss {
    let log_density = -0.5 * score * score - LN_SQRT_TWO_PI;
    if score < TAIL {
        let excess = (1..=FRACTION_TERMS).rev().fold(0.0, |rest, term| f64::from(term) / (rest - score));
        let hazard = excess - score;
        return LogLoss { value: hazard.ln() - log_density, slope: -hazard, curvature: hazard * excess };
    }
    let value = if score > 0.0 { -(-normal_cdf(-score)).ln_1p() } else { -normal_cdf(score).ln() };
    let hazard = (log_density + value).exp();
    LogLoss { value, slope: -hazard, curvature: if score > FLAT { 0.0 } else { hazard * (hazard + score) } }
}

impl LinkFunction for Probit {
    fn mean(&self, score: f64) -> f64 {
        normal_cdf(score)
    }

    fn score(&self, mean: f64) -> f64 {
        if mean == 0.5 {
            return 0.0;
        }
        if mean > 0.5 && mean <= 1.0 {
            return -self.score(1.0 - mean);
        }
        if !(mean > 0.0 && mean <= 0.5) {
            return if mean == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
        }
        // The log loss is convex, so steps from below the answer rise to it without overshooting.
        let step = |score: f64, _| {
            let at = log_loss(score);
            score - (at.value + mean.ln()) / at.slope
        };
        (0..QUANTILE_STEPS).fold(-(-2.0 * (2.0 * mean).ln()).sqrt(), step)
    }

    fn write_mean(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> Value {
        arithmetic.normal_cdf(score)
    }

    fn scale(&self) -> &'static str {
        "probit"
    }

    fn of_probability(&self) -> Option<&dyn ProbabilityLink> {
        Some(self)
    }
}

impl ProbabilityLink for Probit {
    fn probabilities(&self, score: f64) -> [f64; 2] {
        [normal_cdf(-score), normal_cdf(score)]
    }

    fn log_losses(&self, score: f64) -> [LogLoss; 2] {
        let mirrored = log_loss(-score);
        [LogLoss { slope: -mirrored.slope, ..mirrored }, log_loss(score)]
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(1.0)
    }

    /// The curvature falls at a rate below the score.
    fn concordance(&self) -> f64 {
        FLAT + 0.5
    }

    fn cumulative_name(&self) -> &'static str {
        "cumulative_probit"
    }

    fn write_probabilities(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> [Value; 2] {
        let mirrored = arithmetic.line(0.0, -1.0, score);
        [arithmetic.normal_cdf(mirrored), arithmetic.normal_cdf(score)]
    }
}
