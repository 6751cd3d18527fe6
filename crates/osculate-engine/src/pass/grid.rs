//! The gradient of an additive model, with the curvature within some blocks of its lookup tables for the same pass.

use osculate_numerics::simd::vector::{dot, sum};
use serde::{Deserialize, Serialize};

use super::{GradientSums, Pass, Scored, Weighting, merge_fields};
use crate::Result;
use crate::design::{Blocks, Grid, HessianBlock, Located, Place};

#[derive(Serialize, Deserialize)]
pub struct GridGradient<'a> {
    /// Its damping does not reach the `GradientSums`, which proofs read.
    pub at: Scored<'a>,
    pub blocks: Vec<HessianBlock>,
    /// What the tables take for the curvature of a row. Only one score may have any but the observed.
    pub weighting: Weighting,
    /// See `HessianBlock::table_size`.
    table_sizes: Vec<usize>,
}

/// Sums over the rows, with their weights w, slopes s and damped curvatures h.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct GradientVariance {
    /// Of (w s)^2.
    pub observed: f64,
    /// Of (w s)^4.
    pub fourth_powers: f64,
    /// Of w^2 h, which the model expects that to be.
    pub expected: f64,
    /// Of w h.
    pub information: f64,
}
merge_fields!(GradientVariance: observed, fourth_powers, expected, information);

#[derive(Serialize, Deserialize)]
pub struct GridSums {
    pub sums: GradientSums,
    pub variance: GradientVariance,
    /// For each block and then each output, a table that gives the Gram matrix when added to its transpose.
    pub tables: Vec<Vec<f64>>,
}
merge_fields!(GridSums: sums, variance, tables);

impl<'a> GridGradient<'a> {
    pub fn new(at: Scored<'a>, grid: &Grid, blocks: &[HessianBlock]) -> Self {
        Self {
            at,
            weighting: Weighting::Observed,
            blocks: blocks.to_vec(),
            table_sizes: blocks.iter().map(|block| block.table_size(grid)).collect(),
        }
    }

    fn add_curvature(&self, located: Located<'_>, curvatures: &[f64], tables: &mut [Vec<f64>], scratch: &mut Scratch) {
        let Located { grid, places } = located;
        let outputs = self.at.family.outputs();
        for (block, tables) in self.blocks.iter().zip(tables.chunks_exact_mut(outputs)) {
            scratch.index_streams.clear();
            let mut nodes = 0;
            for lookup in block.lookups.iter().map(|&lookup| &grid.lookups[lookup]) {
                grid.index_streams(lookup, places, nodes, &mut scratch.index_streams);
                nodes += grid.span(lookup).len();
            }
            for (table, curvatures) in tables.iter_mut().zip(curvatures.chunks_exact(curvatures.len() / outputs)) {
                if block.is_diagonal {
                    for (place, curvature) in scratch.index_streams.iter().zip(curvatures) {
                        table[place.node] += 0.5 * curvature * place.weights[0].powi(2);
                    }
                } else {
                    add_products(&scratch.index_streams, curvatures, nodes + 1, &mut scratch.weighed, table);
                }
            }
        }
    }
}

#[derive(Default)]
struct Scratch {
    index_streams: Vec<Place>,
    weighed: Vec<Place>,
}

impl Pass for GridGradient<'_> {
    const NAME: &'static str = "grid gradient";
    type Total = GridSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<GridSums> {
        let Scored { family, ref coefficients, damping, .. } = self.at;
        let sizes = self.table_sizes.iter().flat_map(|&size| std::iter::repeat_n(size, family.outputs()));
        let mut total = GridSums {
            sums: GradientSums::zeros(&self.at, false),
            variance: GradientVariance::default(),
            tables: sizes.map(|size| vec![0.0; size]).collect(),
        };
        let mut scratch = Scratch::default();
        let undamped = Scored { baseline: self.at.baseline.clone(), ..Scored::new(family, &coefficients[..]) };
        undamped.for_each(blocks, |block, slopes, terms| {
            let scores = if self.weighting == Weighting::Expected { slopes.clone() } else { Vec::new() };
            total.sums.add_block(block, terms, slopes);
            block.features.add_transposed(slopes, family.outputs(), &mut total.sums.gradient);
            for (curvature, &score) in terms.curvature.iter_mut().zip(&scores) {
                *curvature = family.with(|loss| loss.expected_curvature(score)).unwrap_or(*curvature);
            }
            total.variance.observed += dot(slopes, slopes);
            total.variance.fourth_powers += slopes.iter().map(|slope| slope.powi(4)).sum::<f64>();

            if damping > 0.0 {
                family.with(|loss| loss.damp(&block.targets, damping, terms));
            }
            block.weigh(&mut terms.curvature);
            total.variance.information += sum(&terms.curvature);
            total.variance.expected +=
                terms.curvature.chunks_exact(block.len()).map(|own| dot(own, &block.weights)).sum::<f64>();
            if self.weighting == Weighting::Gradients {
                terms.curvature.iter_mut().zip(slopes.iter()).for_each(|(out, slope)| *out = slope * slope);
            }
            self.add_curvature(block.located()?, &terms.curvature, &mut total.tables, &mut scratch);
            Ok(())
        })?;
        Ok(total)
    }

    fn effort(&self) -> f64 {
        self.blocks.iter().map(|block| block.lookups.len()).max().unwrap_or(1) as f64
    }

    fn bytes(&self) -> usize {
        8 * (self.at.coefficients.len() + self.table_sizes.iter().sum::<usize>() * self.at.family.outputs())
    }
}

/// One add of two by two numbers for each row and pair of index streams, however many coefficients their terms have.
fn add_products(index_streams: &[Place], curvatures: &[f64], size: usize, weighed: &mut Vec<Place>, table: &mut [f64]) {
    let rows = curvatures.len();
    for (index, index_stream) in index_streams.chunks_exact(rows).enumerate() {
        weighed.clear();
        let weigh =
            |(at, h): (&Place, &f64)| Place { node: at.node * size, weights: at.weights.map(|weight| weight * h) };
        weighed.extend(index_stream.iter().zip(curvatures).map(weigh));
        for (distance, other) in index_streams[index * rows..].chunks_exact(rows).enumerate() {
            let share = if distance == 0 { 0.5 } else { 1.0 };
            for (left, right) in weighed.iter().zip(other) {
                let cells = &mut table[left.node + right.node..][..size + 2];
                let [own, next] = right.weights.map(|weight| share * weight);
                (cells[0], cells[1]) = (cells[0] + left.weights[0] * own, cells[1] + left.weights[0] * next);
                (cells[size], cells[size + 1]) =
                    (cells[size] + left.weights[1] * own, cells[size + 1] + left.weights[1] * next);
            }
        }
    }
}
