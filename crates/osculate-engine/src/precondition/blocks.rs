//! A preconditioner from the Hessian within blocks of an additive model's terms.

use std::sync::Arc;

use osculate_numerics::linalg::{Lower, cholesky_skipping};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use crate::Result;
use crate::objective::{BlockCurvature, BlockHessian};
use crate::penalty::Penalty;

/// The most coefficients of a block whose couplings the preconditioner keeps.
const MOST_COUPLED: usize = 1500;
/// A coefficient whose prior variance times its curvature is below this is all but zero, and counts as independent.
const FAINT: f64 = 0.05;
/// A squared pivot below this share of its diagonal entry is rounding.
const ROUNDED_PIVOT: f64 = 1e-14;

pub struct BlockDiagonal {
    hessian: Arc<BlockHessian>,
    /// For each block, one for each output.
    factors: Vec<Vec<BlockFactor>>,
}

impl BlockDiagonal {
    pub(super) fn new(work: &Work<'_>, hessian: Arc<BlockHessian>, penalty: &Penalty) -> Result<Self> {
        let outputs = penalty.layout().outputs;
        let most = if hessian.is_stiff { usize::MAX } else { MOST_COUPLED / outputs.isqrt() };
        let of_block = |block: &BlockCurvature| {
            let priors: Vec<f64> =
                block.features.iter().map(|&feature| penalty.weights_of(feature).0.recip()).collect();
            (0..outputs).map(|output| BlockFactor::new(work, block, output, &priors, most)).collect()
        };
        let factors = hessian.blocks.iter().map(of_block).collect::<Result<_>>()?;
        Ok(Self { hessian, factors })
    }

    pub(super) fn solve(&self, vector: &mut [f64]) {
        for (block, factors) in self.hessian.blocks.iter().zip(&self.factors) {
            for (output, factor) in factors.iter().enumerate() {
                block.put(factor.solve(&block.take(vector, output)), output, vector);
            }
        }
    }
}

/// Of I + D H D, where D has the prior's standard deviations. A free coefficient has no I, and a unit diagonal.
pub struct BlockFactor {
    pub scales: Vec<f64>,
    /// The diagonal of that matrix, which is all that the other coefficients have.
    pub pivots: Vec<f64>,
    pub coupled: Vec<usize>,
    pub root: Lower,
}

impl BlockFactor {
    /// Factors the curvature plus the penalty, keeping the couplings of the `most` coefficients that matter most.
    /// A prior is 1 over a coefficient's ridge.
    pub fn new(work: &Work<'_>, block: &BlockCurvature, output: usize, priors: &[f64], most: usize) -> Result<Self> {
        let diagonal = &block.diagonals[output];
        let matrix = block.matrices.get(output);
        let reach = |at: usize| if diagonal[at] > 0.0 { priors[at] * diagonal[at] } else { 0.0 };
        let mut coupled: Vec<usize> = (0..priors.len()).filter(|&at| matrix.is_some() && reach(at) > FAINT).collect();
        if coupled.len() > most {
            coupled.select_nth_unstable_by(most, |&a, &b| reach(b).total_cmp(&reach(a)));
            coupled.truncate(most);
            coupled.sort_unstable();
        }
        let unit = |(&prior, &diagonal): (&f64, &f64)| match prior {
            f64::INFINITY => {
                if diagonal > 0.0 {
                    diagonal.sqrt().recip()
                } else {
                    0.0
                }
            }
            _ => prior.sqrt(),
        };
        let scales: Vec<f64> = priors.iter().zip(diagonal).map(unit).collect();
        let pivots: Vec<f64> =
            (0..priors.len()).map(|at| if priors[at].is_finite() { 1.0 + reach(at) } else { 1.0 }).collect();
        let mut root = Lower::zeros(coupled.len());
        for (index, &column) in coupled.iter().enumerate() {
            let source = matrix.map_or(&[][..], |matrix| &matrix.values[column * matrix.size..]);
            let cells = root.below_mut(index).iter_mut().zip(&coupled[index..]);
            cells.for_each(|(cell, &row)| *cell = scales[row] * source[row] * scales[column]);
            root[(index, index)] = pivots[column];
        }
        let floors: Vec<f64> = coupled.iter().map(|&at| ROUNDED_PIVOT * pivots[at]).collect();
        for skipped in cholesky_skipping(work, &mut root, &floors)? {
            root[(skipped, skipped)] = pivots[coupled[skipped]].sqrt();
        }
        Ok(Self { scales, pivots, coupled, root })
    }

    /// The inverse of the curvature plus the penalty, times a vector.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solved: Vec<f64> =
            (0..vector.len()).map(|at| self.scales[at].powi(2) * vector[at] / self.pivots[at]).collect();
        let mut inner: Vec<f64> = self.coupled.iter().map(|&at| self.scales[at] * vector[at]).collect();
        self.root.solve_factored(&mut inner);
        self.coupled.iter().zip(inner).for_each(|(&at, entry)| solved[at] = self.scales[at] * entry);
        solved
    }

    /// The diagonal of the inverse of its matrix, given the inverse of its root: the share of each prior variance
    /// that the data leaves.
    pub fn left_shares(&self, inverse: &Lower) -> Vec<f64> {
        let mut shares: Vec<f64> = self.pivots.iter().map(|pivot| pivot.recip()).collect();
        self.coupled
            .iter()
            .enumerate()
            .for_each(|(index, &at)| shares[at] = dot(inverse.below(index), inverse.below(index)));
        shares
    }
}
