//! Least squares for many targets at once, as products of matrices.

use std::borrow::Cow;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use osculate_numerics::matrix::Floats;
use osculate_numerics::simd::vector::add_scaled;
use serde::{Deserialize, Serialize};

use super::Pass;
use crate::Result;
use crate::design::Blocks;

/// A row of leverage 1 is all that holds some coefficient.
const LEAST_SPARE_LEVERAGE: f64 = 1e-9;

#[derive(Serialize, Deserialize)]
pub struct ManyResiduals<'a> {
    /// How many targets the rows have.
    pub count: usize,
    /// With an output for each target. If there are only `count`, they are the intercepts.
    pub coefficients: Cow<'a, [f64]>,
    /// The features, with any intercept, whose products with the residuals are wanted, or 0.
    pub columns: usize,
    /// If it is given, each residual is that of a fit without its row.
    pub leaving_out: Option<Leverages<'a>>,
}

/// What gives the leverage of each row, as in `LeaveOneOut`.
#[derive(Serialize, Deserialize)]
pub struct Leverages<'a> {
    pub basis: Cow<'a, [f64]>,
    pub rank: usize,
    pub total_weight: f64,
}

impl Pass for ManyResiduals<'_> {
    const NAME: &'static str = "many residuals";
    /// Weighted sums: of each target's squared residuals, and of their products with each column in turn.
    type Total = (Vec<f64>, Vec<f64>);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let count = self.count;
        let mut squares = vec![0.0; count];
        let mut products = vec![0.0; self.columns * count];
        let mut scores = Vec::new();
        let mut pulls = Vec::new();
        let mut changes = Vec::new();
        let mut widened = Vec::new();
        blocks.for_each(2, |block| {
            let rows = block.len();
            let features = &block.features;
            let is_constant = self.coefficients.len() == count && (features.width() > 0 || self.columns == 1);
            if !is_constant {
                features.multiply(&self.coefficients, count, &mut scores);
            }
            if let Some(leverages) = &self.leaving_out {
                block.changes(&leverages.basis, leverages.rank, &mut changes);
            }
            pulls.clear();
            pulls.extend_from_slice(&block.all_targets);
            for (row, pulls) in pulls.chunks_exact_mut(count).enumerate() {
                let mut weight = block.weights[row];
                let offset = block.offsets.get(row).copied().unwrap_or(0.0);
                if weight == 0.0 {
                    pulls.fill(0.0);
                    continue;
                }
                match is_constant {
                    true => add_scaled(pulls, -1.0, &self.coefficients),
                    false => pulls.iter_mut().zip(scores[row..].iter().step_by(rows)).for_each(|(y, t)| *y -= t),
                }
                if let Some(leverages) = &self.leaving_out {
                    let span: f64 = changes[row..].iter().step_by(rows).map(|change| change * change).sum();
                    weight /= (1.0 - weight * span / leverages.total_weight).max(LEAST_SPARE_LEVERAGE).powi(2);
                }
                for (pull, square) in pulls.iter_mut().zip(&mut squares) {
                    let residual = *pull - offset;
                    *pull = weight * residual;
                    *square += *pull * residual;
                }
                if self.columns > 0 {
                    features
                        .sparse_row(row)
                        .for_each(|(at, value)| add_scaled(&mut products[at * count..][..count], value, pulls));
                    add_scaled(&mut products[features.width() * count..], 1.0, pulls);
                }
            }
            if self.columns > 0 && features.dense_width > 0 {
                let values = match &features.dense {
                    Floats::F64(values) => &values[..],
                    Floats::F32(values) => {
                        widened.clear();
                        widened.extend(values.iter().map(|&value| f64::from(value)));
                        &widened
                    }
                };
                let width = features.dense_width;
                let sums = MatMut::from_row_major_slice_mut(&mut products[..width * count], width, count);
                let left = MatRef::from_column_major_slice(values, width, rows);
                let right = MatRef::from_row_major_slice(&pulls, rows, count);
                matmul(sums, Accum::Add, left, right, 1.0, Par::Seq);
            }
            Ok(())
        })?;
        Ok((squares, products))
    }

    fn effort(&self) -> f64 {
        self.count as f64
    }

    fn bytes(&self) -> usize {
        8 * self.count * self.columns
    }
}
