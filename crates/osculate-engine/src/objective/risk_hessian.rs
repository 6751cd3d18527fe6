//! Turns the Hessian of the Poisson counts into that of the partial likelihood with its anchor.

use osculate_numerics::linalg::{Lower, Products};
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::{BlockCurvature, Matrices, RowObjective};
use crate::Result;
use crate::pass::{RiskFeatures, Scored};
use crate::risk::Bins;

/// The sums of the bins of one pass take this share of the free memory, up to so many bytes.
const MEMORY: f64 = 0.2;
const MOST_BYTES: f64 = 2e8;
/// Vectors whose outer products are added at once.
const BATCH: usize = 256;
/// A coefficient that keeps less than this share of its curvature varies within no risk set.
const UNSEEN: f64 = 1e-12;
/// The blocks of a grid get as many bins as cost so many products, and no fewer than the second number.
const BLOCK_PRODUCTS: f64 = 1e9;
const FEWEST_BINS: usize = 64;

impl RowObjective<'_> {
    /// Shows `visit` the vectors of some bins, a batch at a time. Each has `width` of the design's features.
    fn visit_risk_means(
        &self,
        work: &Work<'_>,
        at: Scored<'_>,
        (columns, width): (Option<&[u32]>, usize),
        most_bins: usize,
        mut visit: impl FnMut(Vec<f64>) -> Result<()>,
    ) -> Result<()> {
        let Some(hazards) = self.hazards(work, &at.coefficients)? else { return Ok(()) };
        let bins = Bins::new(&hazards, most_bins);
        let stretch = (((MEMORY * work.memory.free()).min(MOST_BYTES) / (16 * width) as f64) as usize).max(1);
        let (of_times, factors) = (bins.of_times[..].into(), bins.factors[..].into());
        let mut pass = RiskFeatures { at, columns: columns.map(Into::into), width, bins: 0..0, of_times, factors };
        let mut later = vec![0.0; width];
        for start in (0..bins.len()).step_by(stretch).rev() {
            pass.bins = start..bins.len().min(start + stretch);
            let sums = self.sweep(work, &self.view, &pass)?;
            for (batch, sums) in sums.chunks(2 * width * BATCH).enumerate().rev() {
                let first = start + batch * BATCH;
                work.check()?;
                visit(bins.vectors(first..first + sums.len() / (2 * width), sums, &mut later))?;
            }
        }
        Ok(())
    }

    /// Vectors of the design's features, one after another, as those of the solver's.
    fn projected(&self, vectors: &[f64], width: usize) -> Vec<f64> {
        let count = vectors.len() / width;
        if count == 0 {
            return Vec::new();
        }
        let mut sums = super::blocks::transposed(vectors, width, count);
        self.basis.project(&mut sums, count);
        super::blocks::transposed(&sums, count, sums.len() / count)
    }

    /// The anchor, for the centred features of a Gram matrix.
    fn anchor_of(&self, work: &Work<'_>, gram: &Matrices) -> Result<Option<Vec<f64>>> {
        Ok(self.anchor(work)?.map(|anchor| {
            let size = gram.matrices[0].size;
            let mut own: Vec<f64> = (0..size).map(|column| anchor[gram.request.feature(column, self.layout)]).collect();
            centre(&mut own, &gram.center);
            own
        }))
    }

    /// For a Gram matrix of all the rows.
    pub(super) fn couple_gram(&self, work: &Work<'_>, gram: &mut Matrices) -> Result<()> {
        let size = gram.matrices[0].size;
        let columns = gram.request.columns.as_deref().map(|columns| self.design_columns(columns));
        let mut means = Lower::zeros(size);
        let at = self.scored(work, &gram.at, 0.0)?;
        self.visit_risk_means(work, at, (columns.as_deref(), size), usize::MAX, |mut vectors| {
            if self.basis.is_kernel() && columns.is_none() {
                vectors = self.projected(&vectors, size);
            }
            if self.layout.intercept {
                vectors.chunks_exact_mut(size).for_each(|vector| centre(vector, &gram.center));
            }
            means.add_outer_products(&vectors);
            Ok(())
        })?;
        let anchor = self.anchor_of(work, gram)?;
        couple(&mut gram.matrices[0], &means, self.sums.weight, anchor.as_deref());
        Ok(())
    }

    /// Adds the anchor to products of such a matrix.
    pub(super) fn anchor_products(
        &self,
        work: &Work<'_>,
        gram: &Matrices,
        directions: &[Vec<f64>],
        products: &mut Products,
    ) -> Result<()> {
        if let Some(anchor) = self.anchor_of(work, gram)? {
            let levels: Vec<f64> = directions.iter().map(|direction| dot(direction, &anchor)).collect();
            products.images.iter_mut().zip(&levels).for_each(|(image, &level)| add_scaled(image, level, &anchor));
            products.cross.add_outer_products(&levels);
        }
        Ok(())
    }

    /// For the blocks of a grid, at its values `at` the nodes.
    pub(super) fn couple_blocks(&self, work: &Work<'_>, at: Scored<'_>, blocks: &mut [BlockCurvature]) -> Result<()> {
        let nodes = at.coefficients.len();
        let size = self.basis.splines().map_or(nodes, |basis| basis.len());
        let sizes = || blocks.iter().map(|block| block.matrices.first().map_or(0, |matrix| matrix.size));
        let bins = (BLOCK_PRODUCTS / (nodes + sizes().map(|size| size * size).sum::<usize>()) as f64) as usize;
        let mut means: Vec<Lower> = sizes().map(Lower::zeros).collect();
        let mut squares = vec![0.0; size];
        self.visit_risk_means(work, at, (None, nodes), bins.max(FEWEST_BINS), |vectors| {
            let vectors = self.projected(&vectors, nodes);
            for vector in vectors.chunks_exact(size) {
                squares.iter_mut().zip(vector).for_each(|(square, mean)| *square += mean * mean);
            }
            for (block, means) in blocks.iter().zip(&mut means).filter(|pair| pair.1.size > 0) {
                let own: Vec<f64> = vectors.chunks_exact(size).flat_map(|vector| block.take(vector, 0)).collect();
                means.add_outer_products(&own);
            }
            Ok(())
        })?;
        let anchor = self.anchor(work)?.unwrap_or_else(|| vec![0.0; size]);
        for (block, means) in blocks.iter_mut().zip(&means) {
            let anchor = block.take(&anchor, 0);
            if let Some(matrix) = block.matrices.first_mut() {
                couple(matrix, means, self.sums.weight, Some(&anchor));
                *matrix = matrix.reordered(&Vec::from_iter(0..matrix.size));
                block.diagonals[0] = matrix.diagonal();
                continue;
            }
            for ((entry, &feature), level) in block.diagonals[0].iter_mut().zip(&block.features).zip(anchor) {
                *entry = (*entry - squares[feature] / self.sums.weight).max(0.0) + level * level;
            }
        }
        Ok(())
    }
}

/// Turns a sum of (x, 1) into one of (x - center, 1).
fn centre(vector: &mut [f64], center: &[f64]) {
    let total = vector[vector.len() - 1];
    add_scaled(&mut vector[..center.len()], -total, center);
}

/// Takes the products of the `means`, over the rows' `weight`, from a matrix, and adds that of the anchor.
fn couple(matrix: &mut Lower, means: &Lower, weight: f64, anchor: Option<&[f64]>) {
    let before = matrix.diagonal();
    (0..matrix.size).for_each(|column| add_scaled(matrix.below_mut(column), -weight.recip(), means.below(column)));
    for (column, before) in before.into_iter().enumerate() {
        if matrix[(column, column)] <= UNSEEN * before {
            (0..matrix.size).for_each(|other| *matrix.mirrored_mut(other, column) = 0.0);
        }
    }
    anchor.into_iter().for_each(|anchor| matrix.add_outer_products(anchor));
}
