//! A learned change of coordinates: each column adds its part to a row's point, and to the row's score.

use osculate_numerics::simd::vector::{add_scaled, add_scaled_with};
use osculate_numerics::simd::vectorised;
use serde::{Deserialize, Serialize};

use super::{Features, Grid, LookupTable, Places, Rows, Surfaces};

/// Rows that are located at once.
const BLOCK_ROWS: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Embedding {
    /// A lookup table of one axis for each column that matters.
    pub grid: Grid,
    /// For each node: what it adds to each coordinate, and then to each score.
    pub values: Vec<f64>,
    pub dimensions: usize,
    pub outputs: usize,
    pub surfaces: Surfaces,
}

impl Embedding {
    /// The numbers at a node.
    pub fn stride(&self) -> usize {
        self.dimensions + self.outputs
    }

    /// Whether a fit could have given it, for so many dense and sparse features.
    pub fn is_sound(&self, widths: (usize, usize)) -> bool {
        self.grid.is_sound(widths)
            && self.grid.lookups.iter().all(|lookup| lookup.outer.is_none())
            && self.surfaces.is_sound(widths, self.outputs)
            && self.dimensions > 0
            && self.dimensions.checked_add(self.outputs).and_then(|stride| stride.checked_mul(self.grid.nodes()))
                == Some(self.values.len())
    }

    /// Adds a lookup table's part to the coordinates and scores of each row in turn.
    pub fn add_lookup(&self, lookup: &LookupTable, places: &Places, sums: &mut [f64]) {
        let stride = self.stride();
        vectorised!(simd => for (place, sums) in places.0[lookup.inner].iter().zip(sums.chunks_exact_mut(stride)) {
            let nodes = self.values[(lookup.start + place.node) * stride..].chunks_exact(stride);
            for (values, weight) in nodes.zip(place.weights) {
                if weight != 0.0 {
                    add_scaled_with(simd, sums, weight, values);
                }
            }
        });
    }

    /// For each lookup table in turn, the mean over some rows of what it adds to the coordinates and the scores.
    pub fn means(&self, rows: &Features<'_>) -> Vec<f64> {
        let mut places = Places::default();
        self.grid.locate(rows, &mut places);
        let mut means = vec![0.0; self.grid.lookups.len() * self.stride()];
        for (lookup, mean) in self.grid.lookups.iter().zip(means.chunks_exact_mut(self.stride())) {
            let mut sums = vec![0.0; rows.rows * self.stride()];
            self.add_lookup(lookup, &places, &mut sums);
            sums.chunks_exact(self.stride()).for_each(|row| add_scaled(mean, (rows.rows as f64).recip(), row));
        }
        means
    }

    /// Rows whose features are their points, and whose offsets have gained the additive part of each score.
    pub fn apply<'a>(&self, rows: Rows<'a>) -> Rows<'a> {
        let count = rows.len();
        let mut places = Places::default();
        let mut sums = Vec::new();
        let mut points = Vec::with_capacity(count * self.dimensions);
        let mut offsets = self.surfaces.added_to_offsets(&rows, self.outputs);
        for first in (0..count).step_by(BLOCK_ROWS) {
            let block = first..count.min(first + BLOCK_ROWS);
            let features = rows.features.slice(block.clone());
            self.grid.locate(&features, &mut places);
            sums.clear();
            sums.resize(block.len() * self.stride(), 0.0);
            self.grid.lookups.iter().for_each(|lookup| self.add_lookup(lookup, &places, &mut sums));
            for (row, sums) in block.zip(sums.chunks_exact(self.stride())) {
                let (point, scores) = sums.split_at(self.dimensions);
                points.extend_from_slice(point);
                offsets[row * self.outputs..].iter_mut().zip(scores).for_each(|(offset, score)| *offset += score);
            }
        }
        Rows { features: Features::new(count, points.into(), self.dimensions, None), offsets: offsets.into(), ..rows }
    }
}
