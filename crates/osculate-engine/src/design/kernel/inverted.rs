//! Sums against the centres for wide sparse data, from a list of the centres that have each column.

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::tile::Pairing;

use super::Coordinates;
use crate::design::Features;

/// A distance below this share of its row's own length has lost digits to cancellation, and is taken again directly.
pub(super) const CANCELLED: f64 = 1.0 / 16.0;

pub(super) struct Inverted {
    by_column: Csr<'static>,
    /// Each centre's sum against zero.
    alone: Vec<f64>,
}

impl Inverted {
    pub fn new(centers: &Features<'_>, coordinates: &Coordinates) -> Self {
        let of_center = |row| centers.row(row).map(|(column, value)| (column, coordinates.of(column, value)));
        let alone =
            (0..centers.rows).map(|row| of_center(row).map(|entry| coordinates.pairing.term(entry.1, 0.0)).sum());
        Self { by_column: Csr::from_columns(centers.width(), centers.rows, of_center), alone: alone.collect() }
    }

    /// Fills `tile` with a row of sums for each row of `features`.
    pub fn sums(&self, centers: &Features<'_>, coordinates: &Coordinates, features: &Features<'_>, tile: &mut [f64]) {
        let pairing = coordinates.pairing;
        for (row, sums) in tile.chunks_exact_mut(centers.rows).enumerate() {
            sums.copy_from_slice(&self.alone);
            let mut own = 0.0;
            // Columns that the row leaves out stand at 0, which a dense one's origin may have moved.
            let dense =
                (features.dense_width..centers.dense_width).filter(|&at| features.row(row).all(|entry| entry.0 != at));
            for (column, value) in features.row(row).chain(dense.map(|column| (column, 0.0))) {
                let value = coordinates.of(column, value);
                own += pairing.term(value, 0.0);
                for (center, other) in self.by_column.row(column) {
                    sums[center] += match pairing {
                        Pairing::Product => value * other,
                        Pairing::SquaredDifference => -2.0 * value * other,
                        Pairing::AbsoluteDifference => (value - other).abs() - value.abs() - other.abs(),
                    };
                }
            }
            for (center, sum) in sums.iter_mut().enumerate().filter(|_| pairing != Pairing::Product) {
                *sum += own;
                if !(*sum > CANCELLED * own) {
                    *sum = coordinates.distance(features.row(row), centers.row(center));
                }
            }
        }
    }
}
