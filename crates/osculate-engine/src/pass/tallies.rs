//! What the rows at each feature or node amount to: their exposure, and how far their targets are from the fit.

use serde::{Deserialize, Serialize};

use super::{Merge, Pass, Scored};
use crate::Result;
use crate::design::{Blocks, Located, Rows};
use crate::loss::Derivatives;

#[derive(Serialize, Deserialize)]
pub struct Tallies<'a> {
    /// The features or the nodes, with the intercept.
    pub size: usize,
    pub exposure: Exposure,
    /// Without it there are no slopes or curvatures.
    pub at: Option<Scored<'a>>,
}

/// How a row's weight in the loss becomes its exposure.
#[derive(Clone, Serialize, Deserialize)]
pub struct Exposure {
    /// Whether an offset is the logarithm of one.
    pub is_in_offsets: bool,
    /// Any that the weights were multiplied by.
    pub class_weights: Vec<f64>,
}

impl Exposure {
    pub fn of(&self, rows: &Rows<'_>, row: usize) -> f64 {
        let offset = rows.offsets.get(row).filter(|_| self.is_in_offsets).map_or(1.0, |offset| offset.exp());
        let class_weight = self.class_weights.get(rows.targets[row] as usize).unwrap_or(&1.0);
        if rows.weight(row) > 0.0 { rows.weight(row) / class_weight * offset } else { 0.0 }
    }
}

/// Sums over the rows, each times its value of the feature or its weight on the node.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub exposure: f64,
    pub rows: f64,
    /// Both are weighted, and are means over the outputs.
    pub slope: f64,
    pub curvature: f64,
    /// For a curve, the exposure that is exactly at the node, and not on the way to another.
    pub at_node: f64,
}

super::merge_fields!(Tally: exposure, rows, slope, curvature, at_node);

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|tally| total.merge(tally));
        total
    }
}

impl std::ops::Sub for Tally {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            exposure: self.exposure - part.exposure,
            rows: self.rows - part.rows,
            slope: self.slope - part.slope,
            curvature: self.curvature - part.curvature,
            at_node: 0.0,
        }
    }
}

impl Pass for Tallies<'_> {
    const NAME: &'static str = "tallies";
    type Total = Vec<Tally>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<Tally>> {
        let mut sums = vec![0.0; 4 * self.size];
        let mut at_nodes = vec![0.0; self.size];
        let mut factors = Vec::new();
        let mut add = |block: &Rows<'_>, terms: &Derivatives| {
            let rows = block.len();
            factors.clear();
            factors.extend((0..rows).map(|row| self.exposure.of(block, row)));
            factors.extend(block.weights.iter().map(|&weight| f64::from(weight > 0.0)));
            for values in [&terms.slope, &terms.curvature] {
                let outputs = (values.len() / rows.max(1)).max(1) as f64;
                let mean = |row: usize| values.iter().skip(row).step_by(rows).sum::<f64>() / outputs;
                factors.extend(
                    (0..rows).map(|row| if block.weights[row] > 0.0 { block.weights[row] * mean(row) } else { 0.0 }),
                );
            }
            block.features.add_transposed(&factors, 4, &mut sums);
            block.features.located.iter().for_each(|located| add_at_nodes(located, &factors[..rows], &mut at_nodes));
            Ok(())
        };
        match &self.at {
            Some(at) => at.for_each(blocks, |block, _, terms| add(block, terms))?,
            None => blocks.for_each(1, |block| add(block, &Derivatives::default()))?,
        }
        let tally = |(&[exposure, rows, slope, curvature], at_node): (&[f64; 4], f64)| Tally {
            exposure,
            rows,
            slope,
            curvature,
            at_node,
        };
        Ok(sums.as_chunks().0.iter().zip(at_nodes).map(tally).collect())
    }

    fn effort(&self) -> f64 {
        4.0
    }

    fn bytes(&self) -> usize {
        2 * size_of::<Tally>() * self.size
    }
}

fn add_at_nodes(Located { grid, places }: &Located<'_>, exposures: &[f64], sums: &mut [f64]) {
    for lookup in grid.lookups.iter().filter(|lookup| lookup.outer.is_none() && grid.axes[lookup.inner].interpolates())
    {
        for (place, exposure) in places.0[lookup.inner].iter().zip(exposures) {
            if let Some(step) = place.weights.iter().position(|&weight| weight == 1.0) {
                sums[lookup.start + place.node + step] += exposure;
            }
        }
    }
}
