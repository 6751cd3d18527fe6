//! The passes behind certificates and the test for separation. docs/certificate.md has the derivations.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{HessianProduct, Largest, Pass, Scored, merge_fields};
use crate::Result;
use crate::design::{Blocks, Rows};
use crate::loss::{Derivatives, Family};

/// Changes of score are cut to this over the concordance, which keeps slopes well inside the dual's domain.
const LARGEST_MOVE: f64 = 0.8;

/// Moves each row's slope by its curvature times its change of score, which gives a point of the dual problem.
#[derive(Serialize, Deserialize)]
pub struct DualStep<'a> {
    pub product: HessianProduct<'a>,
    /// A row's slope stays feasible while this times its change of score is below 1.
    pub concordance: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct DualSums {
    pub product: Vec<f64>,
    /// A bound on the rows' Fenchel-Young gaps.
    pub gaps: f64,
    /// The largest change of a score, times the concordance.
    pub largest_move: Largest,
}
merge_fields!(DualSums: product, gaps, largest_move);

impl DualStep<'_> {
    /// What changes of score are cut to. Rows that would move further have next to no curvature, so holding them back
    /// costs little.
    pub fn limit(concordance: f64) -> f64 {
        LARGEST_MOVE / concordance
    }
}

impl Pass for DualStep<'_> {
    const NAME: &'static str = "dual step";
    type Total = DualSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<DualSums> {
        let mut sums = DualSums::default();
        // In a risk set, each row moves the others too.
        let is_own = self.product.centres.is_none();
        let product = self.product.run_with(blocks, Self::limit(self.concordance), |changes, pulls| {
            for (change, &pull) in changes.iter().zip(pulls) {
                let stretch = if pull == 0.0 && is_own { 0.0 } else { self.concordance * change.abs() };
                sums.gaps += 0.5 * pull * change * (1.0 + f64::from(is_own) * stretch);
                sums.largest_move.raise(stretch);
            }
        })?;
        Ok(DualSums { product, ..sums })
    }

    fn effort(&self) -> f64 {
        self.product.effort()
    }

    fn bytes(&self) -> usize {
        self.product.bytes()
    }
}

/// For each limit, the total leverage of the rows whose score a unit step in the Hessian norm can move by more.
#[derive(Serialize, Deserialize)]
pub struct Reach<'a> {
    pub at: Scored<'a>,
    /// Such steps that are orthogonal and span everything, side by side as the outputs of one product.
    pub basis: Cow<'a, [f64]>,
    pub limits: Vec<f64>,
}

impl Reach<'_> {
    /// Visits each block with the squares of its rows' reaches.
    pub(super) fn for_each(
        &self,
        blocks: &mut Blocks<'_>,
        mut visit: impl FnMut(&Rows<'_>, &[f64], &mut Derivatives),
    ) -> Result<()> {
        let width = self.at.family.outputs() * self.basis.len() / self.at.coefficients.len().max(1);
        let mut changes = Vec::new();
        self.at.for_each(blocks, |block, squares, terms| {
            block.changes(&self.basis, width, &mut changes);
            squares.fill(0.0);
            for changes in changes.chunks_exact_mut(squares.len()) {
                terms.centre(changes);
                squares.iter_mut().zip(changes).for_each(|(square, change)| *square += *change * *change);
            }
            visit(block, squares, terms);
            Ok(())
        })
    }
}

impl Pass for Reach<'_> {
    const NAME: &'static str = "reach";
    type Total = Vec<f64>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<f64>> {
        let mut dropped = vec![0.0; self.limits.len()];
        self.for_each(blocks, |block, reaches, terms| {
            for ((&reach, &stiffness), weight) in
                reaches.iter().zip(terms.stiffness()).zip(block.weights.iter().cycle())
            {
                for (dropped, limit) in dropped.iter_mut().zip(&self.limits) {
                    *dropped +=
                        if reach <= limit * limit || stiffness == 0.0 { 0.0 } else { weight * stiffness * reach };
                }
            }
        })?;
        Ok(dropped)
    }

    fn effort(&self) -> f64 {
        self.at.coefficients.len() as f64 / 8.0
    }
}

/// How far a direction is from one along which no row's loss ever rises.
#[derive(Serialize, Deserialize)]
pub struct Recession<'a> {
    pub family: Family,
    pub direction: Cow<'a, [f64]>,
}

impl Pass for Recession<'_> {
    const NAME: &'static str = "recession";
    /// The worst move against a row and the best move for one, each relative to the terms that make up its score.
    type Total = (Largest, Largest);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let outputs = self.family.outputs();
        let mut total = Self::Total::default();
        let squares: Vec<f64> = self.direction.iter().map(|value| value * value).collect();
        let mut changes = Vec::new();
        let mut sizes = Vec::new();
        let mut scratch = Vec::new();
        let origin = vec![0.0; squares.len()];
        blocks.for_each(outputs, |block| {
            let rows = block.len();
            block.changes(&self.direction, outputs, &mut changes);
            let stored = block.features.located.map(|on| on.stored(on.grid.nodes() - 1, |node| node as u32));
            stored
                .as_ref()
                .unwrap_or(&block.features)
                .centred(&origin, true, &mut scratch)
                .multiply(&squares, outputs, &mut sizes);
            for (row, &target) in block.targets.iter().enumerate().filter(|(row, _)| block.weights[*row] > 0.0) {
                let size = sizes[row..].iter().step_by(rows).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
                let mut record = |gain: f64| {
                    total.0.raise(-gain / size);
                    total.1.raise(gain / size);
                };
                match self.family.with(|loss| loss.recession(target)) {
                    _ if outputs > 1 => {
                        let own = changes[target as usize * rows + row];
                        changes[row..].iter().step_by(rows).for_each(|other| record(own - other));
                    }
                    0.0 => record(-changes[row].abs()),
                    sign => record(sign * changes[row]),
                }
            }
            Ok(())
        })?;
        Ok(total)
    }
}
