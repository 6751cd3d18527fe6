//! The score is the mean.

use super::{Arithmetic, LinkFunction, Value};

pub(super) struct Identity;

impl LinkFunction for Identity {
    fn mean(&self, score: f64) -> f64 {
        score
    }

    fn score(&self, mean: f64) -> f64 {
        mean
    }

    fn write_mean(&self, _: &mut dyn Arithmetic, score: Value) -> Value {
        score
    }

    fn scale(&self) -> &'static str {
        "prediction"
    }
}
