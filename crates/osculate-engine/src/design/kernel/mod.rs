//! The kernel map: rows in, tiles of kernel values against the centres out.

mod function;
mod inverted;
mod panels;

use std::sync::OnceLock;

pub use function::{Function, Kernel};
use inverted::Inverted;
use osculate_numerics::simd::tile::{Pairing, Profile, ROWS, apply};
use osculate_numerics::simd::{Real, aligned};
use panels::{Buffers, Packed};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::design::Features;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    Single,
    Double,
}

#[derive(Serialize, Deserialize)]
pub struct KernelMap {
    pub function: Function,
    /// What each column is divided by. Empty if all are 1.
    pub scales: Vec<f64>,
    /// In the user's units.
    pub centers: Features<'static>,
    pub precision: Precision,
    #[serde(skip)]
    packed: OnceLock<(Coordinates, Storage)>,
}

impl std::fmt::Debug for KernelMap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?} on {} centres", self.function, self.len())
    }
}

/// Coordinates are (x - origin) times factors, so that those of most rows are small and keep their digits.
struct Coordinates {
    origin: Vec<f64>,
    factors: Vec<f64>,
    pairing: Pairing,
}

/// The centres, ready for tiles.
enum Storage {
    Single(Packed<f32>),
    Double(Packed<f64>),
    Inverted(Inverted),
}

#[derive(Default)]
pub struct TileScratch {
    single: Buffers<f32>,
    double: Buffers<f64>,
}

impl Coordinates {
    #[inline]
    fn of(&self, column: usize, value: f64) -> f64 {
        (value - self.origin[column]) * self.factors[column]
    }

    /// The sum for two rows, from the differences of their own entries, which lose nothing wherever the rows lie.
    fn distance(&self, row: impl Iterator<Item = (usize, f64)>, other: impl Iterator<Item = (usize, f64)>) -> f64 {
        let term = |column: usize, gap: f64| self.pairing.term(gap * self.factors[column], 0.0);
        let mut others = other.peekable();
        let mut sum = 0.0;
        for (column, value) in row {
            while let Some((earlier, other)) = others.next_if(|other| other.0 < column) {
                sum += term(earlier, other);
            }
            sum += term(column, value - others.next_if(|other| other.0 == column).map_or(0.0, |other| other.1));
        }
        sum + others.map(|(column, other)| term(column, other)).sum::<f64>()
    }
}

/// Whether rows of so many entries are better met by lists of centres than by register tiles.
fn is_wide_and_sparse(entries: f64, width: usize) -> bool {
    width > 256 && 10.0 * entries < width as f64
}

impl KernelMap {
    pub fn new(function: Function, scales: Vec<f64>, centers: Features<'static>, precision: Precision) -> Self {
        Self { function, scales, centers, precision, packed: OnceLock::new() }
    }

    /// The same kernel on other centres.
    pub fn on(&self, centers: Features<'static>, precision: Precision) -> Self {
        Self::new(self.function, self.scales.clone(), centers, precision)
    }

    pub fn len(&self) -> usize {
        self.centers.rows
    }

    /// Roughly the cycles of one kernel value.
    pub fn cycles(&self) -> f64 {
        let width = self.centers.width() as f64;
        let entries = self.centers.entries() as f64 / self.len() as f64;
        match &self.packed().1 {
            Storage::Single(packed) => (packed.depth + 12.0) / 25.0,
            Storage::Double(packed) => (packed.depth + 24.0) / 10.0,
            Storage::Inverted(_) => 3.0 + 10.0 * entries * entries / width,
        }
    }

    /// The error of a kernel value, as a share of the largest.
    pub fn rounding(&self) -> f64 {
        match &self.packed().1 {
            Storage::Single(packed) => packed.error * f64::from(f32::EPSILON),
            Storage::Double(packed) => packed.error * f64::EPSILON,
            Storage::Inverted(_) => f64::EPSILON / inverted::CANCELLED,
        }
    }

    /// The memory of the centres, as they are and as tiles need them, for each centre.
    pub fn bytes_a_center(entries: f64, width: usize) -> f64 {
        if is_wide_and_sparse(entries, width) { 36.0 * entries } else { 24.0 * entries + 16.0 * width as f64 }
    }

    fn packed(&self) -> &(Coordinates, Storage) {
        self.packed.get_or_init(|| {
            let centers = &self.centers;
            let (factor, pairing, _) = self.function.recipe();
            let count = centers.rows;
            let width = centers.width();
            let by_column = centers.transposed();
            let inverted = is_wide_and_sparse(centers.entries() as f64 / count as f64, width);
            let stored = |column| by_column.row(column).map(|entry| entry.1).filter(|&value| value != 0.0);
            let filled: Vec<f64> = (0..width).map(|column| stored(column).count() as f64 / count as f64).collect();
            // The median, which no far centre can drag away. Tiles skip the zeros of a column that is mostly zeros.
            let origin = |column: usize| {
                let can_move = self.function.is_stationary() && (!inverted || column < centers.dense_width);
                let mut values: Vec<f64> = stored(column).filter(|_| can_move && filled[column] >= 0.5).collect();
                values.sort_by(f64::total_cmp);
                values.get(values.len() / 2).copied().unwrap_or(0.0)
            };
            let factors = (0..width).map(|column| factor / self.scales.get(column).unwrap_or(&1.0)).collect();
            let coordinates = Coordinates { origin: (0..width).map(origin).collect(), factors, pairing };
            drop(by_column);
            let storage = match self.precision {
                _ if inverted => Storage::Inverted(Inverted::new(centers, &coordinates)),
                Precision::Single => Storage::Single(Packed::new(self, &coordinates, &filled)),
                Precision::Double => Storage::Double(Packed::new(self, &coordinates, &filled)),
            };
            (coordinates, storage)
        })
    }

    /// A dense block with a column for each centre.
    pub fn tile<'a>(&self, features: &Features<'_>, scratch: &'a mut TileScratch) -> Features<'a> {
        let (coordinates, storage) = self.packed();
        let values = match storage {
            Storage::Single(packed) => f32::floats(packed.tile(self, coordinates, features, &mut scratch.single)),
            Storage::Double(packed) => f64::floats(packed.tile(self, coordinates, features, &mut scratch.double)),
            Storage::Inverted(inverted) => {
                let tile = aligned(&mut scratch.double.tile, features.rows * self.len());
                inverted.sums(&self.centers, coordinates, features, tile);
                apply(self.function.recipe().2, tile);
                f64::floats(tile)
            }
        };
        Features::new(features.rows, values, self.len(), None)
    }

    /// The kernel of a row with itself, given the sum of its squared features, each over its scale.
    pub fn own_value(&self, squares: f64) -> f64 {
        let (factor, _, Profile::Power { constant, degree }) = self.function.recipe() else { return 1.0 };
        (factor * factor * squares + constant).powi(degree as i32)
    }

    /// What the square of each feature is multiplied by in that sum.
    pub fn metric(&self) -> Vec<f64> {
        (0..self.centers.width()).map(|column| self.scales.get(column).map_or(1.0, |scale| scale.powi(-2))).collect()
    }

    /// Every row's kernel values, row-major.
    pub fn matrix<T: Real>(&self, work: &osculate_numerics::work::Work<'_>, features: &Features<'_>) -> Result<Vec<T>> {
        let mut values = work.filled(T::of(0.0), features.rows * self.len());
        let count = self.len();
        let share = features.rows.div_ceil(work.parts_for(values.len() as f64 * self.cycles())).max(1);
        work.each(values.chunks_mut(share * count), |part, values| {
            let mut scratch = TileScratch::default();
            for (first, values) in (part.index * share..).step_by(8 * ROWS).zip(values.chunks_mut(8 * ROWS * count)) {
                part.check()?;
                let tile = self.tile(&features.slice(first..first + values.len() / count), &mut scratch);
                osculate_numerics::with_floats!(&tile.dense, tile => values.iter_mut().zip(tile.iter()).for_each(|(out, &value)| *out = T::of(Into::<f64>::into(value))));
            }
            Ok(())
        })?;
        Ok(values)
    }
}
