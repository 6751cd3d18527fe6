//! The joint effects of some pairs of columns, which a learned kernel adds to its scores.

use serde::{Deserialize, Serialize};

use super::{Features, Grid, Places};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Surfaces {
    /// A lookup table of two axes for each pair.
    pub grid: Grid,
    /// Every output for each node.
    pub values: Vec<f64>,
}

impl Surfaces {
    pub fn is_empty(&self) -> bool {
        self.grid.lookups.is_empty()
    }

    /// Whether a fit could have given them, for so many dense and sparse features.
    pub fn is_sound(&self, widths: (usize, usize), outputs: usize) -> bool {
        self.grid.is_sound(widths) && self.grid.nodes().checked_mul(outputs) == Some(self.values.len())
    }

    /// Sets the output-major scores of a block.
    pub fn scores(&self, features: &Features<'_>, outputs: usize, places: &mut Places, scores: &mut Vec<f64>) {
        scores.clear();
        scores.resize(features.rows * outputs, 0.0);
        self.grid.locate(features, places);
        self.grid.lookups.iter().for_each(|lookup| self.grid.add_scores(lookup, places, &self.values, outputs, scores));
    }
}
