//! Choosing the rows that a sketched Hessian is built from.

use osculate_numerics::random::{mix, uniform};
use osculate_numerics::simd::vector::scale;
use serde::{Deserialize, Serialize};

use crate::design::Rows;

/// What a row's weighted curvature is multiplied by to give its chance of being kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Importance {
    /// A constant for each output.
    Curvature(Vec<f64>),
    /// Its leverage under a diagonal Hessian: its squared features times these numbers.
    Diagonal(Vec<f64>),
    /// Its leverage, estimated as the sum of the squared scores of `count` random vectors for each output.
    Probes { vectors: Vec<f64>, count: usize },
}

impl Importance {
    pub fn scaled(mut self, factor: f64) -> Self {
        match &mut self {
            Self::Curvature(rates) | Self::Diagonal(rates) => scale(rates, factor),
            Self::Probes { vectors, .. } => scale(vectors, factor.sqrt()),
        }
        self
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampling {
    pub seed: u64,
    pub importance: Importance,
}

impl Sampling {
    /// Sets each row's chance for each output, given its weighted curvature.
    pub fn chances(
        &self,
        block: &Rows<'_>,
        center: &[f64],
        curvature: &[f64],
        scratch: &mut Vec<f64>,
        out: &mut Vec<f64>,
    ) {
        let rows = block.len();
        let outputs = curvature.len() / block.len();
        match &self.importance {
            Importance::Curvature(rates) => {
                out.clear();
                out.extend(rates.iter().flat_map(|&rate| std::iter::repeat_n(rate, rows)));
            }
            Importance::Diagonal(rates) => block.features.centred(center, true, scratch).multiply(rates, outputs, out),
            Importance::Probes { vectors, count } => {
                block.features.multiply(vectors, outputs * count, scratch);
                out.clear();
                out.resize(curvature.len(), 0.0);
                for scores in scratch.chunks_exact(curvature.len()) {
                    out.iter_mut().zip(scores).for_each(|(sum, score)| *sum += score * score);
                }
            }
        }
        for (chance, &curvature) in out.iter_mut().zip(curvature) {
            *chance = if curvature > 0.0 { *chance * curvature } else { 0.0 };
        }
    }

    /// What a row's term is multiplied by, so that the sum is unbiased: 0 if it is left out.
    #[inline]
    pub fn draw(&self, row: u64, output: usize, chance: f64) -> f64 {
        if uniform(mix(self.seed, output as u64), row) < chance { chance.recip().max(1.0) } else { 0.0 }
    }
}
