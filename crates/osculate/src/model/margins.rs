//! How well some linear functions of the coefficients are known.

use super::{Model, Predictor};
use crate::Summary;

/// Functions whose covariance is worked out at once.
const BATCH: usize = 64;

/// What a 95% interval for one is made of.
#[derive(Clone, Copy)]
pub(crate) struct Margin {
    /// What a penalty has taken off it, which the interval's centre has back.
    pub shrinkage: f64,
    pub reach: f64,
}

impl Model {
    /// One for each function, given as its slopes, where the model has the errors for it.
    pub(crate) fn margins(&self, functions: &[Vec<(usize, f64)>]) -> Vec<Option<Margin>> {
        let summary =
            self.summary().filter(|summary| self.outputs() == 1 && self.why_no_delta_method(Some(summary)).is_none());
        let Some(summary) = summary else { return vec![None; functions.len()] };
        functions.chunks(BATCH).flat_map(|batch| self.margins_by(summary, batch)).collect()
    }

    fn margins_by(&self, summary: &Summary, functions: &[Vec<(usize, f64)>]) -> Vec<Option<Margin>> {
        let coefficients = self.raw_coefficients();
        let dense = |slopes: &Vec<(usize, f64)>| {
            let mut gradient = vec![0.0; coefficients.len() + self.thresholds().len()];
            slopes.iter().for_each(|&(at, slope)| gradient[at] += slope);
            gradient
        };
        let gradients: Vec<Vec<f64>> = functions.iter().map(dense).collect();
        let covariance = self.covariance_of(summary, &Vec::from_iter(gradients.iter().map(Vec::as_slice)));
        let has_intercept = self.shows_intercept();
        let margin = |(gradient, variance): (&Vec<f64>, &f64)| {
            let own: f64 = gradient.iter().zip(coefficients).map(|(slope, value)| slope * value).sum();
            let unshrunk: f64 = summary
                .positions
                .iter()
                .zip(&summary.estimate)
                .map(|(&at, value)| gradient.get(at).unwrap_or(&0.0) * value)
                .sum();
            let is_shrunk = matches!(self.plan.predictor, Predictor::Linear) && !summary.contrasts.is_empty();
            let is_known = variance.is_finite() && (has_intercept || gradient[coefficients.len() - 1] == 0.0);
            let reach = summary.critical_value() * variance.max(0.0).sqrt();
            is_known.then_some(Margin { shrinkage: if is_shrunk { unshrunk - own } else { 0.0 }, reach })
        };
        gradients.iter().zip(covariance.iter().step_by(gradients.len() + 1)).map(margin).collect()
    }
}
