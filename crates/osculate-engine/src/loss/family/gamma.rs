//! t + y e^-t

use super::power_variance::PowerVariance;
use super::{Dispersion, Noise};

pub(super) struct Gamma;

impl PowerVariance for Gamma {
    const DISPERSION: Dispersion = Dispersion::Pearson;
    const NOISE: Noise = Noise::Gamma;

    fn power(&self) -> f64 {
        2.0
    }

    fn saturated(&self, target: f64) -> f64 {
        if target == 0.0 { 0.0 } else { target.ln() + 1.0 }
    }

    fn saturated_likelihood(&self, target: f64, precision: f64, _: bool) -> Option<f64> {
        Some(precision * (precision.ln() - 1.0) - libm::lgamma(precision) - target.ln())
    }
}
