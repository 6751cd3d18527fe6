//! The score is the logarithm of the mean.

use super::{Arithmetic, LinkFunction, Value};

pub(super) struct Log;

impl LinkFunction for Log {
    fn mean(&self, score: f64) -> f64 {
        score.exp()
    }

    fn score(&self, mean: f64) -> f64 {
        mean.ln()
    }

    fn write_mean(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> Value {
        arithmetic.exp(score)
    }

    fn scale(&self) -> &'static str {
        "log of the mean"
    }

    fn has_factors(&self) -> bool {
        true
    }
}
