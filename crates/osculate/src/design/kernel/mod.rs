//! The kernel map: rows in, tiles of kernel values against the centres out.

mod function;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub(crate) use function::Function;
pub use function::Kernel;

use crate::Result;
use crate::design::Features;
use crate::simd::tile::{Pairing, Panels, Points, Profile, ROWS, apply};
use crate::simd::{Real, aligned};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Precision {
    Single,
    Double,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KernelMap {
    pub function: Function,
    /// What each column is divided by. Empty if all are 1.
    pub scales: Vec<f64>,
    /// In the user's units.
    pub centers: Features<'static>,
    pub precision: Precision,
    #[serde(skip)]
    packed: OnceLock<Packed>,
}

impl std::fmt::Debug for KernelMap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?} on {} centres", self.function, self.len())
    }
}

/// The centres, ready for tiles.
struct Packed {
    /// Coordinates are (x - origin) times factors. Centring keeps the digits of |x|^2 - 2 x.c + |c|^2.
    origin: Vec<f64>,
    factors: Vec<f64>,
    /// Whether squared differences are found from products in that way.
    expanded: bool,
    /// The coordinates that a group of rows uses, on average.
    depth: f64,
    centers: Storage,
}

enum Storage {
    Single(Panels<f32>),
    Double(Panels<f64>),
    /// For wide sparse data: the centres that have each column, and each centre's sum against zero.
    Inverted {
        starts: Vec<usize>,
        entries: Vec<(usize, f64)>,
        alone: Vec<f64>,
    },
}

#[derive(Default)]
pub(crate) struct TileScratch {
    single: Buffers<f32>,
    double: Buffers<f64>,
}

#[derive(Default)]
struct Buffers<T> {
    point: Vec<f64>,
    group: Vec<T>,
    points: Points<T>,
    tile: Vec<T>,
}

fn against_zero(pairing: Pairing, value: f64) -> f64 {
    match pairing {
        Pairing::Product => 0.0,
        Pairing::SquaredDifference => value * value,
        Pairing::AbsoluteDifference => value.abs(),
    }
}

impl Packed {
    #[inline]
    fn coordinate(&self, column: usize, value: f64) -> f64 {
        (value - self.origin[column]) * self.factors[column]
    }

    fn dense_point(&self, features: &Features<'_>, row: usize, point: &mut [f64]) {
        let width = features.dense_width;
        crate::data::with_floats!(&features.dense, values => {
            let values = values[row * width..][..width].iter().zip(&self.origin).zip(&self.factors);
            point.iter_mut().zip(values).for_each(|(out, ((&value, origin), factor))| *out = (Into::<f64>::into(value) - origin) * factor);
        });
        (width..point.len()).for_each(|column| point[column] = self.coordinate(column, 0.0));
        features.sparse_row(row).for_each(|(column, value)| point[column] = self.coordinate(column, value));
    }

    fn dense_tile<'a, T: Real>(
        &self,
        panels: &Panels<T>,
        function: &Function,
        features: &Features<'_>,
        Buffers { point, group, points, tile }: &'a mut Buffers<T>,
    ) -> &'a [T] {
        let (_, pairing, profile) = function.recipe();
        let pairing = if self.expanded { Pairing::Product } else { pairing };
        // Beyond this every stationary kernel is zero, and squares still fit single precision.
        let limit = if size_of::<T>() == 4 { 1e15 } else { 1e150 };
        group.resize(ROWS * (panels.width + 1), T::of(0.0));
        point.resize(panels.width, 0.0);
        points.clear();
        for row in 0..features.rows {
            self.dense_point(features, row, point);
            let (out, mut squares) = (&mut group[row % ROWS..], 0.0);
            for (out, value) in out[ROWS..].iter_mut().step_by(ROWS).zip(&*point) {
                *out = T::of(value.clamp(-limit, limit));
                squares += (*out).into().powi(2);
            }
            out[0] = T::of(if self.expanded { squares } else { 0.0 });
            if (row + 1) % ROWS == 0 || row + 1 == features.rows {
                points.push(group, pairing);
            }
        }
        let tile = aligned(tile, features.rows * panels.count);
        panels.tile(pairing, profile, points, tile);
        tile
    }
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

    fn is_wide_and_sparse(&self) -> bool {
        self.centers.width() > 256 && 10 * self.centers.entries() < self.len() * self.centers.width()
    }

    /// The share of the centres in which each column is not zero.
    fn filled(&self) -> Vec<f64> {
        let (mut shares, each) = (vec![0.0; self.centers.width()], (self.len() as f64).recip());
        let entries = (0..self.len()).flat_map(|row| self.centers.row(row));
        entries.filter(|entry| entry.1 != 0.0).for_each(|(column, _)| shares[column] += each);
        shares
    }

    /// Roughly the cycles of one kernel value.
    pub fn cycles(&self) -> f64 {
        let (width, entries) = (self.centers.width() as f64, self.centers.entries() as f64 / self.len() as f64);
        if self.is_wide_and_sparse() {
            return 3.0 + 10.0 * entries * entries / width;
        }
        let packed = self.packed.get_or_init(|| self.pack());
        match self.precision {
            Precision::Single => (packed.depth + 12.0) / 25.0,
            Precision::Double => (packed.depth + 24.0) / 10.0,
        }
    }

    fn pack(&self) -> Packed {
        let (centers, (factor, pairing, _)) = (&self.centers, self.function.recipe());
        let (count, width, inverted) = (centers.rows, centers.width(), self.is_wide_and_sparse());
        let factors = (0..width).map(|column| factor / self.scales.get(column).unwrap_or(&1.0)).collect();
        let (mut origin, filled) = (vec![0.0; width], self.filled());
        if self.function.is_stationary() && !inverted {
            (0..count)
                .flat_map(|row| centers.row(row))
                .for_each(|(column, value)| origin[column] += value / count as f64);
            // A column of mostly zeros has its mean within its spread, and tiles skip the zeros.
            origin.iter_mut().zip(&filled).filter(|column| *column.1 < 0.5).for_each(|column| *column.0 = 0.0);
        }
        let storage = Storage::Inverted { starts: Vec::new(), entries: Vec::new(), alone: Vec::new() };
        let mut packed = Packed { origin, factors, expanded: false, depth: width as f64, centers: storage };
        if inverted {
            let entries = (0..count).flat_map(|row| centers.row(row).map(move |(column, value)| (column, row, value)));
            let mut entries: Vec<_> =
                entries.map(|(column, row, value)| (column, row, packed.coordinate(column, value))).collect();
            let mut alone = vec![0.0; count];
            entries.iter().for_each(|&(_, row, value)| alone[row] += against_zero(pairing, value));
            entries.sort_by_key(|entry| entry.0);
            let starts = (0..=width).map(|column| entries.partition_point(|entry| entry.0 < column)).collect();
            packed.centers = Storage::Inverted {
                starts,
                entries: entries.into_iter().map(|entry| (entry.1, entry.2)).collect(),
                alone,
            };
            return packed;
        }
        let mut points = vec![0.0; count * width];
        points.chunks_exact_mut(width).enumerate().for_each(|(row, point)| packed.dense_point(centers, row, point));
        let mut norms: Vec<f64> =
            points.chunks_exact(width).map(|point| point.iter().map(|value| value * value).sum()).collect();
        // Products lose digits in proportion to the norms, and the root in matern12 magnifies the loss for near pairs.
        let typical = norms.iter().sum::<f64>() / count as f64;
        let saves = self.precision == Precision::Single || width > 32;
        packed.expanded = pairing == Pairing::SquaredDifference
            && self.function.kernel != Kernel::Matern12
            && typical < 20.0
            && saves
            && width > 3;
        if packed.expanded || pairing == Pairing::Product {
            packed.depth = filled.iter().map(|filled| 1.0 - (1.0 - filled).powi(ROWS as i32)).sum();
        }
        if packed.expanded {
            crate::simd::vector::scale(&mut points, -2.0);
        } else {
            norms.fill(0.0);
        }
        packed.centers = match self.precision {
            Precision::Single => Storage::Single(Panels::new(&points, width, &norms)),
            Precision::Double => Storage::Double(Panels::new(&points, width, &norms)),
        };
        packed
    }

    /// A dense block with a column for each centre.
    pub fn tile<'a>(&self, features: &Features<'_>, scratch: &'a mut TileScratch) -> Features<'a> {
        let (packed, function) = (self.packed.get_or_init(|| self.pack()), &self.function);
        let values = match &packed.centers {
            Storage::Single(panels) => f32::floats(packed.dense_tile(panels, function, features, &mut scratch.single)),
            Storage::Double(panels) => f64::floats(packed.dense_tile(panels, function, features, &mut scratch.double)),
            Storage::Inverted { starts, entries, alone } => {
                let (_, pairing, profile) = function.recipe();
                let tile = aligned(&mut scratch.double.tile, features.rows * self.len());
                for (row, sums) in tile.chunks_exact_mut(self.len()).enumerate() {
                    sums.copy_from_slice(alone);
                    let mut own = 0.0;
                    for (column, value) in
                        features.row(row).map(|(column, value)| (column, packed.coordinate(column, value)))
                    {
                        own += against_zero(pairing, value);
                        for &(center, other) in &entries[starts[column]..starts[column + 1]] {
                            sums[center] += match pairing {
                                Pairing::Product => value * other,
                                Pairing::SquaredDifference => -2.0 * value * other,
                                Pairing::AbsoluteDifference => (value - other).abs() - value.abs() - other.abs(),
                            };
                        }
                    }
                    // What rounding leaves of the distance between equal rows is none.
                    sums.iter_mut()
                        .for_each(|sum| *sum = if (*sum + own).abs() <= 1e-14 * own { 0.0 } else { *sum + own });
                }
                apply(profile, tile);
                f64::floats(tile)
            }
        };
        Features::new(features.rows, values, self.len(), None)
    }

    /// The kernel of a row with itself.
    pub fn own_value(&self, features: &Features<'_>, row: usize) -> f64 {
        let (factor, _, Profile::Power { constant, degree }) = self.function.recipe() else { return 1.0 };
        let squares =
            features.row(row).map(|(column, value)| (value * factor / self.scales.get(column).unwrap_or(&1.0)).powi(2));
        (squares.sum::<f64>() + constant).powi(degree as i32)
    }

    /// Every row's kernel values, row-major.
    pub fn matrix<T: Real>(&self, work: &crate::work::Work<'_>, features: &Features<'_>) -> Result<Vec<T>> {
        let (mut values, count) = (work.filled(T::of(0.0), features.rows * self.len()), self.len());
        let share = features.rows.div_ceil(work.parts_for(values.len() as f64 * self.cycles())).max(1);
        work.each(values.chunks_mut(share * count), |part, values| {
            let mut scratch = TileScratch::default();
            for (first, values) in (part.index * share..).step_by(8 * ROWS).zip(values.chunks_mut(8 * ROWS * count)) {
                part.check()?;
                let tile = self.tile(&features.slice(first..first + values.len() / count), &mut scratch);
                crate::data::with_floats!(&tile.dense, tile => values.iter_mut().zip(tile.iter()).for_each(|(out, &value)| *out = T::of(Into::<f64>::into(value))));
            }
            Ok(())
        })?;
        Ok(values)
    }
}
