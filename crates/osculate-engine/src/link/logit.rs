//! The score is the logarithm of the odds.

use super::{Arithmetic, LinkFunction, LogLoss, ProbabilityLink, Value, sigmoid, softplus};

pub(super) struct Logit;

impl LinkFunction for Logit {
    fn mean(&self, score: f64) -> f64 {
        sigmoid(score)
    }

    fn score(&self, mean: f64) -> f64 {
        (mean / (1.0 - mean)).ln()
    }

    fn write_mean(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> Value {
        arithmetic.sigmoids(score)[1]
    }

    fn scale(&self) -> &'static str {
        "log-odds"
    }

    fn has_factors(&self) -> bool {
        true
    }

    fn of_probability(&self) -> Option<&dyn ProbabilityLink> {
        Some(self)
    }
}

impl ProbabilityLink for Logit {
    fn probabilities(&self, score: f64) -> [f64; 2] {
        [sigmoid(-score), sigmoid(score)]
    }

    fn log_losses(&self, score: f64) -> [LogLoss; 2] {
        let [failure, success] = self.probabilities(score);
        let curvature = failure * success;
        [
            LogLoss { value: softplus(score), slope: success, curvature },
            LogLoss { value: softplus(-score), slope: -failure, curvature },
        ]
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.25)
    }

    fn concordance(&self) -> f64 {
        1.0
    }

    fn cumulative_name(&self) -> &'static str {
        "cumulative_logit"
    }

    fn write_probabilities(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> [Value; 2] {
        arithmetic.sigmoids(score)
    }
}
