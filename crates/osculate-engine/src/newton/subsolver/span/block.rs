//! Blocks of rows with their parts of each vector, and products with K.

use std::ops::Range;

use osculate_numerics::simd::sparse::CHUNK;
use osculate_numerics::simd::vector::add_scaled;

use crate::design::{Features, Layout};
use crate::loss::Derivatives;

/// A block's part of a point or a direction, output-major.
#[derive(Clone, Default)]
pub(super) struct Vectors {
    /// a
    pub dual: Vec<f64>,
    /// K a
    pub image: Vec<f64>,
    /// U b + K a
    pub scores: Vec<f64>,
}

pub(super) struct Block {
    pub rows: Range<usize>,
    /// U
    pub frequent: Features<'static>,
    /// The diagonal of K.
    pub own: Vec<f64>,
    pub at: Vectors,
    /// Newest first.
    pub moves: Vec<Vectors>,
    /// At `at`, and not weighted.
    pub terms: Derivatives,
}

impl Vectors {
    pub fn parts(&mut self) -> [&mut Vec<f64>; 3] {
        [&mut self.dual, &mut self.image, &mut self.scores]
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        let added = [&other.dual, &other.image, &other.scores];
        self.parts().into_iter().zip(added).for_each(|(part, added)| add_scaled(part, factor, added));
    }
}

/// The numbers that a product keeps for the columns at one time.
pub(super) fn table_size(full: Layout) -> usize {
    full.features * full.outputs.min(CHUNK)
}
