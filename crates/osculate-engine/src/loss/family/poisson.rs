//! e^t - y t

use super::power_variance::PowerVariance;
use super::{Dispersion, Noise};

pub(super) struct Poisson;

impl PowerVariance for Poisson {
    const DISPERSION: Dispersion = Dispersion::Known;
    const NOISE: Noise = Noise::Count { extra: 0.0 };

    fn power(&self) -> f64 {
        1.0
    }

    fn saturated(&self, target: f64) -> f64 {
        if target == 0.0 { 0.0 } else { target - target * target.ln() }
    }

    fn saturated_likelihood(&self, target: f64, weight: f64, exposed: bool) -> Option<f64> {
        let of = |count: f64| if count > 0.0 { -self.saturated(count) - libm::lgamma(count + 1.0) } else { 0.0 };
        Some(if exposed { of(target * weight) } else { weight * of(target) })
    }
}
