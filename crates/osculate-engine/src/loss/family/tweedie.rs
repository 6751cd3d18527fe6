//! Half the Tweedie deviance, whose likelihood has no closed form.

use super::Dispersion;
use super::power_variance::PowerVariance;

pub(super) struct Tweedie {
    pub power: f64,
}

impl PowerVariance for Tweedie {
    const DISPERSION: Dispersion = Dispersion::Pearson;

    fn power(&self) -> f64 {
        self.power
    }

    fn saturated(&self, _: f64) -> f64 {
        0.0
    }

    fn saturated_likelihood(&self, _: f64, _: f64, _: bool) -> Option<f64> {
        None
    }
}
