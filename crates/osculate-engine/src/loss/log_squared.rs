//! (e^t - y)^2 / 2: least squares under a log link.
//!
//! It is not convex, so its curvature is that of Gauss and Newton, and nothing is proved of it.

use super::{Derivatives, Dispersion, Family, MeanFunction, Noise, RowLoss};
use crate::link::Link;

pub(super) struct LogSquared;

impl RowLoss for LogSquared {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        for (row, (target, score)) in targets.iter().zip(scores).enumerate() {
            let mean = score.exp();
            terms.value[row] = 0.5 * (mean - target).powi(2);
            terms.slope[row] = (mean - target) * mean;
            terms.curvature[row] = mean * mean;
        }
    }

    fn concordance(&self) -> Option<f64> {
        None
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Log)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Gaussian
    }

    fn noise(&self) -> Noise {
        Noise::Gaussian
    }

    /// Targets may have a mean that no score gives.
    fn best_score(&self, mean: f64) -> f64 {
        if mean > 0.0 { mean.ln() } else { 0.0 }
    }

    fn saturated_likelihood(&self, target: f64, precision: f64, exposed: bool) -> Option<f64> {
        Family::Squared.with(|loss| loss.saturated_likelihood(target, precision, exposed))
    }

    fn recession(&self, target: f64) -> f64 {
        if target <= 0.0 { -1.0 } else { 0.0 }
    }

    fn expected_curvature(&self, score: f64) -> Option<f64> {
        Some((2.0 * score).exp())
    }
}
