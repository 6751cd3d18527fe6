//! Xv and X'u over all the blocks of a pass, which lets the dense part be laid out once.

use osculate_numerics::matrix::Floats;
use osculate_numerics::simd::dense::converted;
use osculate_numerics::simd::several::{Sums, Weights};

use super::Features;

/// How the dense part of a block is multiplied.
enum Dense<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
    /// There is none, or it has one output in double precision.
    Plain,
}

fn dense<'a>(features: &'a Features<'_>, outputs: usize, widened: &'a mut Vec<f64>) -> Dense<'a> {
    match &features.dense {
        _ if features.dense_width == 0 => Dense::Plain,
        Floats::F32(block) if features.is_rough => Dense::Single(block),
        _ if outputs == 1 => Dense::Plain,
        Floats::F32(block) => Dense::Double(converted(block, widened)),
        Floats::F64(block) => Dense::Double(block),
    }
}

pub struct Multiplier<'a> {
    coefficients: &'a [f64],
    outputs: usize,
    single: Option<Weights<f32>>,
    double: Option<Weights<f64>>,
    widened: Vec<f64>,
}

impl<'a> Multiplier<'a> {
    pub fn new(coefficients: &'a [f64], outputs: usize) -> Self {
        Self { coefficients, outputs, single: None, double: None, widened: Vec::new() }
    }

    /// See `Features::multiply`.
    pub fn multiply(&mut self, features: &Features<'_>, scores: &mut Vec<f64>) {
        let outputs = self.outputs;
        let weights = &self.coefficients[..features.dense_width * outputs];
        features.multiply_sparse(self.coefficients, outputs, scores);
        match dense(features, outputs, &mut self.widened) {
            Dense::Single(block) => self.single.get_or_insert_with(|| Weights::new(weights, outputs)).multiply(
                block,
                scores,
                features.streams,
            ),
            Dense::Double(block) => self.double.get_or_insert_with(|| Weights::new(weights, outputs)).multiply(
                block,
                scores,
                features.streams,
            ),
            Dense::Plain => features.multiply_dense(weights, scores),
        }
    }
}

/// The transpose of a `Multiplier`.
pub struct Accumulator<'a> {
    sums: &'a mut [f64],
    outputs: usize,
    single: Option<Sums<f32>>,
    double: Option<Sums<f64>>,
    widened: Vec<f64>,
}

impl<'a> Accumulator<'a> {
    /// The `sums` are whole only after `finish`.
    pub fn new(sums: &'a mut [f64], outputs: usize) -> Self {
        Self { sums, outputs, single: None, double: None, widened: Vec::new() }
    }

    pub fn add(&mut self, features: &Features<'_>, factors: &[f64]) {
        let (width, outputs) = (features.dense_width, self.outputs);
        features.add_sparse_transposed(factors, outputs, self.sums);
        match dense(features, outputs, &mut self.widened) {
            Dense::Single(block) => {
                self.single.get_or_insert_with(|| Sums::new(width, outputs)).add(block, factors, features.streams)
            }
            Dense::Double(block) => {
                self.double.get_or_insert_with(|| Sums::new(width, outputs)).add(block, factors, features.streams)
            }
            Dense::Plain => features.add_dense_transposed(factors, &mut self.sums[..width]),
        }
    }

    pub fn finish(self) {
        self.single.into_iter().for_each(|sums| sums.finish(self.sums));
        self.double.into_iter().for_each(|sums| sums.finish(self.sums));
    }
}
