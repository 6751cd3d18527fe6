//! The score is the logarithm of a cumulative hazard, and the mean is the chance of at least one event under it.

use super::{Arithmetic, LinkFunction, LogLoss, ProbabilityLink, Value};

/// Beyond this hazard, the loss of a success is below 1e-40, and counts as having no curvature.
const FLAT: f64 = 95.0;
/// Beyond this score, the loss of a failure goes on as a parabola, so that it stays finite.
const STEEPEST: f64 = 200.0;
/// Below this hazard, series keep the digits that differences would lose.
const SMALL: f64 = 1e-3;
/// An export takes no higher score, as the chance of a failure would underflow.
const HIGHEST_EXPORTED: f64 = 6.5;

pub(super) struct Cloglog;

fn of_failure(score: f64) -> LogLoss {
    let hazard = score.min(STEEPEST).exp();
    let beyond = (score - STEEPEST).max(0.0);
    LogLoss {
        value: hazard * (1.0 + beyond + 0.5 * beyond * beyond),
        slope: hazard * (1.0 + beyond),
        curvature: hazard,
    }
}

fn of_success(score: f64) -> LogLoss {
    let hazard = score.min(STEEPEST).exp();
    if hazard < SMALL {
        let square = hazard * hazard;
        return LogLoss {
            value: hazard / 2.0 - square / 24.0 + square * square / 2880.0 - score,
            slope: hazard / 2.0 - square / 12.0 + square * square / 720.0 - 1.0,
            curvature: hazard / 2.0 - square / 6.0 + square * square / 180.0,
        };
    }
    let pull = hazard / hazard.exp_m1();
    LogLoss {
        value: if hazard < 1.0 { -(-(-hazard).exp_m1()).ln() } else { -(-(-hazard).exp()).ln_1p() },
        slope: -pull,
        curvature: if hazard > FLAT { 0.0 } else { pull * (hazard + pull - 1.0) },
    }
}

impl LinkFunction for Cloglog {
    fn mean(&self, score: f64) -> f64 {
        -(-score.exp()).exp_m1()
    }

    fn score(&self, mean: f64) -> f64 {
        (-(-mean).ln_1p()).ln()
    }

    fn write_mean(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> Value {
        self.write_probabilities(arithmetic, score)[1]
    }

    fn scale(&self) -> &'static str {
        "complementary log-log"
    }

    fn of_probability(&self) -> Option<&dyn ProbabilityLink> {
        Some(self)
    }
}

impl ProbabilityLink for Cloglog {
    fn probabilities(&self, score: f64) -> [f64; 2] {
        [(-score.exp()).exp(), self.mean(score)]
    }

    fn log_losses(&self, score: f64) -> [LogLoss; 2] {
        [of_failure(score), of_success(score)]
    }

    fn curvature_bound(&self) -> Option<f64> {
        None
    }

    /// The curvature of a success falls at a rate below its hazard, which a step changes by a few per cent.
    fn concordance(&self) -> f64 {
        1.05 * FLAT
    }

    fn cumulative_name(&self) -> &'static str {
        "cumulative_cloglog"
    }

    fn write_probabilities(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> [Value; 2] {
        let score = arithmetic.at_most(score, HIGHEST_EXPORTED);
        let hazard = arithmetic.exp(score);
        let exponent = arithmetic.line(0.0, -1.0, hazard);
        let fall = arithmetic.exp_m1(exponent);
        [arithmetic.exp(exponent), arithmetic.line(0.0, -1.0, fall)]
    }
}
