//! Lookup tables with their values, to add to the scores of another model: the pairs of a learned kernel, or a pilot.

use serde::{Deserialize, Serialize};

use super::{Features, Grid, Places, Rows};

/// Rows that are located at once.
const BLOCK_ROWS: usize = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Surfaces {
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

    /// The offsets of some rows with these scores added, every output for each row in turn.
    pub fn added_to_offsets(&self, rows: &Rows<'_>, outputs: usize) -> Vec<f64> {
        let mut places = Places::default();
        let mut scores = Vec::new();
        let mut offsets = Vec::with_capacity(rows.len() * outputs);
        for first in (0..rows.len()).step_by(BLOCK_ROWS) {
            let count = BLOCK_ROWS.min(rows.len() - first);
            self.scores(&rows.features.slice(first..first + count), outputs, &mut places, &mut scores);
            for row in 0..count {
                let given = rows.offsets.get(first + row).unwrap_or(&0.0);
                offsets.extend(scores[row..].iter().step_by(count).map(|score| score + given));
            }
        }
        offsets
    }

    /// Sets the output-major scores of a block.
    pub fn scores(&self, features: &Features<'_>, outputs: usize, places: &mut Places, scores: &mut Vec<f64>) {
        scores.clear();
        scores.resize(features.rows * outputs, 0.0);
        self.grid.locate(features, places);
        self.grid.lookups.iter().for_each(|lookup| self.grid.add_scores(lookup, places, &self.values, outputs, scores));
    }
}
