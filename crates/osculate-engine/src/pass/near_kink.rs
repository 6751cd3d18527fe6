//! Sets apart the rows whose residual may yet change sign, and sums the others on each side of the fit.

use std::borrow::Cow;

use osculate_numerics::simd::vector::{dot, sum};
use serde::{Deserialize, Serialize};

use super::{Pass, merge_fields};
use crate::Result;
use crate::design::{Blocks, Rows};

#[derive(Serialize, Deserialize)]
pub struct NearKink<'a> {
    pub coefficients: Cow<'a, [f64]>,
    /// For each dense feature.
    pub center: Cow<'a, [f64]>,
    /// The squares of a row's centred features, times these, stand for how unsure its score is.
    pub metric: Vec<f64>,
    /// The largest of the `distances` that counts as near.
    pub width: f64,
}

/// Weighted sums over the rows on one side.
#[derive(Default, Serialize, Deserialize)]
pub struct PooledRows {
    pub weight: f64,
    pub targets: f64,
    pub features: Vec<f64>,
}
merge_fields!(PooledRows: weight, targets, features);

impl NearKink<'_> {
    /// Sets each row's residual over the root of how unsure its score is.
    pub fn distances(&self, block: &Rows<'_>, distances: &mut Vec<f64>, [variances, scratch]: &mut [Vec<f64>; 2]) {
        block.scores(&self.coefficients, 1, distances);
        block.features.centred(&self.center, true, scratch).multiply(&self.metric, 1, variances);
        for ((distance, target), variance) in distances.iter_mut().zip(block.targets.iter()).zip(variances) {
            *distance = (target - *distance) / variance.max(f64::MIN_POSITIVE).sqrt();
        }
    }
}

impl Pass for NearKink<'_> {
    const NAME: &'static str = "near kink";
    /// The near rows, and the sides above and below. Offsets are taken off all their targets.
    type Total = (Rows<'static>, Vec<PooledRows>);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let side = |_| PooledRows { features: vec![0.0; self.coefficients.len()], ..PooledRows::default() };
        let mut near = Rows::default();
        let mut sides = [0, 1].map(side);
        let mut distances = Vec::new();
        let mut scratch = Default::default();
        let mut weights = Vec::new();
        blocks.for_each(1, |block| {
            self.distances(block, &mut distances, &mut scratch);
            for (side, sign) in sides.iter_mut().zip([1.0, -1.0]) {
                let rows = distances.iter().zip(block.weights.iter());
                weights.clear();
                weights.extend(rows.map(|(distance, &weight)| if sign * distance > self.width { weight } else { 0.0 }));
                side.weight += sum(&weights);
                side.targets += dot(&block.targets, &weights) - dot(&block.offsets, &weights);
                block.features.add_transposed(&weights, 1, &mut side.features);
            }
            let is_near = |&row: &usize| distances[row].abs() <= self.width && block.weights[row] > 0.0;
            let mut taken = block.take(&(0..block.len()).filter(is_near).collect::<Vec<_>>());
            taken.subtract_offsets();
            near.append(&taken);
            Ok(())
        })?;
        Ok((near, sides.into()))
    }

    fn effort(&self) -> f64 {
        4.0
    }

    fn bytes(&self) -> usize {
        16 * self.coefficients.len()
    }
}
