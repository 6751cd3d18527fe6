//! Derivatives in the parameters of the loss itself.

use osculate_numerics::linalg::Lower;
use serde::{Deserialize, Serialize};

use super::{Pass, Scored, merge_fields};
use crate::Result;
use crate::design::Blocks;
use crate::loss::NuisanceRow;

#[derive(Serialize, Deserialize)]
pub struct NuisanceDerivatives<'a>(pub Scored<'a>);

/// Weighted sums over the rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NuisanceSums {
    pub saturated: f64,
    pub slopes: Vec<f64>,
    pub hessian: Lower,
    /// For each coefficient in turn, the second derivative in it and each parameter.
    pub cross: Vec<f64>,
}
merge_fields!(NuisanceSums: saturated, slopes, hessian, cross);

impl NuisanceSums {
    /// `cross`, with a column for each parameter.
    pub fn cross_matrix(&self) -> faer::MatRef<'_, f64> {
        let count = self.slopes.len();
        faer::MatRef::from_row_major_slice(&self.cross, self.cross.len() / count.max(1), count)
    }

    fn zeros(count: usize, coefficients: usize) -> Self {
        Self {
            saturated: 0.0,
            slopes: vec![0.0; count],
            hessian: Lower::zeros(count),
            cross: vec![0.0; count * coefficients],
        }
    }

    /// Adds all but their `cross`, which goes to `crosses`: weighted, and a parameter at a time.
    fn add_rows(&mut self, rows: &[NuisanceRow], weights: &[f64], crosses: &mut Vec<f64>) {
        crosses.clear();
        crosses.resize(self.slopes.len() * rows.len(), 0.0);
        let mut saturated = 0.0;
        for (row, (shape, &weight)) in rows.iter().zip(weights).enumerate() {
            for partial in &shape.partials {
                self.slopes[partial.index] += weight * partial.slope;
                self.hessian[(partial.index, partial.index)] += weight * partial.curvature;
                crosses[partial.index * rows.len() + row] += weight * partial.cross;
            }
            *self.hessian.mirrored_mut(shape.partials[0].index, shape.partials[1].index) += weight * shape.between;
            saturated += weight * shape.saturated;
        }
        self.saturated += saturated;
    }
}

impl Pass for NuisanceDerivatives<'_> {
    const NAME: &'static str = "shape derivatives";
    type Total = NuisanceSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<NuisanceSums> {
        let Scored { family, coefficients, .. } = &self.0;
        let count = family.parameters().len();
        let mut sums = NuisanceSums::zeros(count, coefficients.len());
        let mut scores = Vec::new();
        let mut rows = Vec::new();
        let mut crosses = Vec::new();
        blocks.for_each(1, |block| {
            block.scores(coefficients, 1, &mut scores);
            family.nuisance_rows(&block.targets, &scores, &mut rows);
            sums.add_rows(&rows, &block.weights, &mut crosses);
            block.features.add_transposed(&crosses, count, &mut sums.cross);
            Ok(())
        })?;
        Ok(sums)
    }

    fn effort(&self) -> f64 {
        2.0 + self.0.family.parameters().len() as f64
    }

    fn bytes(&self) -> usize {
        8 * self.0.coefficients.len() * self.0.family.parameters().len()
    }
}
