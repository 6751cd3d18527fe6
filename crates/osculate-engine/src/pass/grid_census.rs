//! What an additive fit asks of the rows beside its Newton steps: where they lie, and what its terms leave or give.

use std::borrow::Cow;

use osculate_numerics::simd::vector::dot;
use serde::{Deserialize, Serialize};

use super::{Pass, Scored};
use crate::Result;
use crate::design::{Blocks, Grid, Located, Places};

/// For each node, the weight of the rows at it and how many they are.
#[derive(Serialize, Deserialize)]
pub struct NodeWeights<'a> {
    pub grid: Cow<'a, Grid>,
}

impl Pass for NodeWeights<'_> {
    const NAME: &'static str = "grid masses";
    type Total = Vec<f64>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<f64>> {
        let mut masses = vec![0.0; 2 * self.grid.nodes()];
        let mut places = Places::default();
        let mut factors = Vec::new();
        blocks.for_each(1, |block| {
            self.grid.locate(&block.features, &mut places);
            factors.clear();
            factors.extend(
                block.weights.iter().copied().chain(block.weights.iter().map(|&weight| f64::from(weight > 0.0))),
            );
            self.grid.add_transposed(&places, &factors, 2, &mut masses);
            Ok(())
        })?;
        Ok(masses)
    }
}

/// For each term and output, the weighted sums of what its lookup tables add to the score, and of its square.
#[derive(Serialize, Deserialize)]
pub struct TermMoments<'a> {
    pub at: Scored<'a>,
    pub terms: Vec<Vec<usize>>,
}

impl Pass for TermMoments<'_> {
    const NAME: &'static str = "term moments";
    type Total = Vec<(f64, f64)>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let outputs = self.at.family.outputs();
        let mut sums = vec![(0.0, 0.0); self.terms.len() * outputs];
        let mut parts = Vec::new();
        blocks.for_each(outputs, |block| {
            let Located { grid, places } = block.located()?;
            for (lookups, sums) in self.terms.iter().zip(sums.chunks_exact_mut(outputs)) {
                parts.clear();
                parts.resize(block.len() * outputs, 0.0);
                lookups.iter().for_each(|&lookup| {
                    grid.add_scores(&grid.lookups[lookup], places, &self.at.coefficients, outputs, &mut parts)
                });
                block.silence(&mut parts);
                for (parts, sums) in parts.chunks_exact_mut(block.len()).zip(sums) {
                    sums.0 += dot(parts, &block.weights);
                    parts.iter_mut().for_each(|part| *part *= *part);
                    sums.1 += dot(parts, &block.weights);
                }
            }
            Ok(())
        })?;
        Ok(sums)
    }
}

/// For each pair of axes and each output, a square of cells with the sums of the weighted slopes and curvatures.
#[derive(Serialize, Deserialize)]
pub struct PairResiduals<'a> {
    pub at: Scored<'a>,
    /// An axis, and the cell of each of its nodes.
    pub marginals: Vec<(usize, Vec<u8>)>,
    /// Positions in `marginals`.
    pub pairs: Vec<(usize, usize)>,
}

impl PairResiduals<'_> {
    pub const CELLS: usize = 16;
}

impl Pass for PairResiduals<'_> {
    const NAME: &'static str = "pair residuals";
    type Total = Vec<(f64, f64)>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let outputs = self.at.family.outputs();
        let square = Self::CELLS.pow(2);
        let mut sums = vec![(0.0, 0.0); self.pairs.len() * outputs * square];
        self.at.for_each(blocks, |block, _, terms| {
            let places = block.located()?.places;
            block.weigh(&mut terms.slope);
            block.weigh(&mut terms.curvature);
            let cells_of = |(axis, cells): &(usize, Vec<u8>)| {
                places.0[*axis].iter().map(|place| cells[place.node + usize::from(place.weights[1] > 0.5)]).collect()
            };
            let cells: Vec<Vec<u8>> = self.marginals.iter().map(cells_of).collect();
            for (&(first, second), sums) in self.pairs.iter().zip(sums.chunks_exact_mut(outputs * square)) {
                let each = terms.slope.chunks_exact(block.len()).zip(terms.curvature.chunks_exact(block.len()));
                for ((slopes, curvatures), sums) in each.zip(sums.chunks_exact_mut(square)) {
                    for ((&across, &down), (slope, curvature)) in
                        cells[first].iter().zip(&cells[second]).zip(slopes.iter().zip(curvatures))
                    {
                        let cell = &mut sums[usize::from(across) * Self::CELLS + usize::from(down)];
                        *cell = (cell.0 + slope, cell.1 + curvature);
                    }
                }
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn effort(&self) -> f64 {
        self.marginals.len() as f64
    }

    fn bytes(&self) -> usize {
        16 * self.pairs.len() * self.at.family.outputs() * Self::CELLS.pow(2)
    }
}
