//! The Hessian of an additive model's loss, within each block of its lookup tables.

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::{HessianBlock, SplineBasis};

#[derive(Debug)]
pub struct BlockHessian {
    pub blocks: Vec<BlockCurvature>,
    /// Whether a barrier ties the coefficients too tightly for a factor to leave any coupling out.
    pub is_stiff: bool,
}

impl BlockHessian {
    /// Its product with a direction, if it is the whole Hessian.
    pub fn whole_product(&self, direction: &[f64]) -> Option<Vec<f64>> {
        let [block] = &self.blocks[..] else { return None };
        (block.diagonals.len() == 1).then(|| {
            let mut product = vec![0.0; direction.len()];
            block.put(block.times(0, &block.take(direction, 0)), 0, &mut product);
            product
        })
    }
}

/// The Hessian of the mean loss among the coefficients of some lookup tables. A softmax has one for each class.
#[derive(Debug)]
pub struct BlockCurvature {
    pub lookups: Vec<usize>,
    /// The feature that each of its rows stands for.
    pub features: Vec<usize>,
    pub diagonals: Vec<Vec<f64>>,
    /// Whole, with both triangles. There are none if the block is diagonal.
    pub matrices: Vec<Lower>,
}

impl BlockCurvature {
    /// From the table of the gradient pass for each output, and the total weight of the rows.
    pub(super) fn new(
        work: &Work<'_>,
        basis: &SplineBasis,
        block: &HessianBlock,
        tables: Vec<Vec<f64>>,
        weight: f64,
    ) -> Result<Self> {
        let features: Vec<usize> = block.lookups.iter().flat_map(|&lookup| basis.span(lookup)).collect();
        let size = features.len();
        let height = block.nodes(&basis.grid) + 1;
        // Scores that sum to zero over K classes curve K / (K - 1) times as much as one class's alone.
        let scale = tables.len() as f64 / (tables.len() - 1).max(1) as f64 / weight;
        let mut found = Self { lookups: block.lookups.clone(), features, diagonals: Vec::new(), matrices: Vec::new() };
        for table in tables {
            work.check()?;
            if block.is_diagonal {
                found.diagonals.push(table.iter().map(|half| 2.0 * scale * half).collect());
                continue;
            }
            let turned = transposed(&found.project(basis, &table, height), height, size);
            drop(table);
            let mut values = found.project(basis, &turned, size);
            let mirror = transposed(&values, size, size);
            values.iter_mut().zip(mirror).for_each(|(value, other)| *value = scale * (*value + other));
            let matrix = Lower { size, values };
            found.diagonals.push(matrix.diagonal());
            found.matrices.push(matrix);
        }
        Ok(found)
    }

    /// From a column of `height` numbers for each node to one for each coefficient.
    fn project(&self, basis: &SplineBasis, mut from: &[f64], height: usize) -> Vec<f64> {
        let mut projected = vec![0.0; self.features.len() * height];
        let mut to = &mut projected[..];
        for lookup in self.lookups.iter().map(|&lookup| &basis.lookups[lookup]) {
            let (own, rest) = to.split_at_mut(lookup.len() * height);
            lookup.project(&from[..lookup.nodes() * height], height, own);
            from = &from[lookup.nodes() * height..];
            to = rest;
        }
        projected
    }

    /// Its entries of a vector of all the coefficients, for one output.
    pub fn take(&self, vector: &[f64], output: usize) -> Vec<f64> {
        self.features.iter().map(|&feature| vector[feature * self.diagonals.len() + output]).collect()
    }

    /// The reverse of `take`.
    pub fn put(&self, entries: Vec<f64>, output: usize, vector: &mut [f64]) {
        for (&feature, entry) in self.features.iter().zip(entries) {
            vector[feature * self.diagonals.len() + output] = entry;
        }
    }

    pub fn times(&self, output: usize, vector: &[f64]) -> Vec<f64> {
        let Some(matrix) = self.matrices.get(output) else {
            return vector.iter().zip(&self.diagonals[output]).map(|(entry, diagonal)| entry * diagonal).collect();
        };
        let mut product = vec![0.0; vector.len()];
        let columns = matrix.values.chunks_exact(matrix.size).zip(vector).filter(|column| *column.1 != 0.0);
        columns.for_each(|(column, &entry)| add_scaled(&mut product, entry, column));
        product
    }
}

/// A few lines at a time, so that both sides stay in cache.
pub(super) fn transposed(matrix: &[f64], height: usize, width: usize) -> Vec<f64> {
    const LINES: usize = 8;
    let mut turned = vec![0.0; matrix.len()];
    for (index, lines) in turned.chunks_mut((LINES * width).max(1)).enumerate() {
        for (column, cells) in matrix.chunks_exact(height).enumerate() {
            lines[column..].iter_mut().step_by(width).zip(&cells[index * LINES..]).for_each(|(to, from)| *to = *from);
        }
    }
    turned
}
