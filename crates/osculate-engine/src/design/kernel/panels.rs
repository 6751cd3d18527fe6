//! Sums against the centres for dense data, by register tiles.

use osculate_numerics::simd::tile::{Pairing, Panels, Points, ROWS, apply};
use osculate_numerics::simd::{Real, aligned};
use osculate_numerics::with_floats;

use super::{Coordinates, KernelMap, Precision};
use crate::design::{Features, Kernel};

/// Squared differences are found from products, which halves the work, if the centres' median squared length is below
/// this. It pays from so many columns on, in single and in double precision.
const SHORT: f64 = 20.0;
const LEAST_EXPANDED: [usize; 2] = [4, 33];
/// Rounding grows with a row's distance from the origin. Where it would make a kernel value wrong by this many units in
/// the last place, the row is taken from direct differences.
const MOST_ERROR: f64 = 1024.0;

pub(super) struct Packed<T> {
    panels: Panels<T>,
    /// Whether squared differences are found as |x|^2 - 2 x.c + |c|^2.
    expanded: bool,
    /// The coordinates that a group of rows uses, on average. In layers they cost less.
    pub depth: f64,
    /// In units in the last place.
    pub error: f64,
}

#[derive(Default)]
pub(super) struct Buffers<T> {
    point: Vec<f64>,
    group: Vec<T>,
    points: Points<T>,
    pub tile: Vec<T>,
}

/// The rounding of a kernel value near a point of this squared length, in units in the last place.
fn error_at(squares: f64, expanded: bool) -> f64 {
    1.0 + if expanded { 2.0 * squares } else { squares.sqrt() }
}

/// Writes a row's coordinates, and returns their squared length.
fn place<T: Real>(coordinates: &Coordinates, features: &Features<'_>, row: usize, point: &mut [f64]) -> f64 {
    let width = features.dense_width;
    with_floats!(&features.dense, values => {
        let values = values[row * width..][..width].iter().zip(&coordinates.origin).zip(&coordinates.factors);
        point.iter_mut().zip(values).for_each(|(out, ((&value, origin), factor))| *out = (Into::<f64>::into(value) - origin) * factor);
    });
    (width..point.len()).for_each(|column| point[column] = coordinates.of(column, 0.0));
    features.sparse_row(row).for_each(|(column, value)| point[column] = coordinates.of(column, value));
    // Beyond this every stationary kernel is zero, and squares still fit.
    let limit = if size_of::<T>() == 4 { 1e15 } else { 1e150 };
    point.iter_mut().for_each(|value| *value = T::of(value.clamp(-limit, limit)).into());
    point.iter().map(|value| value * value).sum()
}

impl<T: Real> Packed<T> {
    /// `filled` is the share of the centres in which each column is not zero.
    pub fn new(map: &KernelMap, coordinates: &Coordinates, filled: &[f64]) -> Self {
        let centers = &map.centers;
        let width = map.centers.width();
        let pairing = coordinates.pairing;
        let mut points = vec![0.0; centers.rows * width];
        let rows = points.chunks_exact_mut(width).enumerate();
        let mut squares: Vec<f64> = rows.map(|(row, point)| place::<T>(coordinates, centers, row, point)).collect();
        let mut sorted = squares.clone();
        sorted.sort_by(f64::total_cmp);
        // The root in matern12 would magnify the rounding of near pairs.
        let expanded = pairing == Pairing::SquaredDifference
            && !matches!(map.function.kernel, Kernel::Matern12 | Kernel::Auto)
            && sorted[centers.rows / 2] < SHORT
            && width >= LEAST_EXPANDED[usize::from(map.precision == Precision::Double)];
        let error = if pairing == Pairing::Product { 1.0 } else { error_at(sorted[centers.rows - 1], expanded) };
        let mut depth = width as f64;
        if expanded || pairing == Pairing::Product {
            depth = filled.iter().map(|filled| 1.0 - (1.0 - filled).powi(ROWS as i32)).sum();
        }
        if expanded {
            osculate_numerics::simd::vector::scale(&mut points, -2.0);
        } else {
            squares.fill(0.0);
        }
        Self { panels: Panels::new(&points, width, &squares), expanded, depth, error: error.min(MOST_ERROR) }
    }

    pub fn tile<'a>(
        &self,
        map: &KernelMap,
        coordinates: &Coordinates,
        features: &Features<'_>,
        Buffers { point, group, points, tile }: &'a mut Buffers<T>,
    ) -> &'a [T] {
        let panels = &self.panels;
        let profile = map.function.recipe().2;
        let mut far = Vec::new();
        let pairing = if self.expanded { Pairing::Product } else { coordinates.pairing };
        group.resize(ROWS * (panels.width + 1), T::of(0.0));
        point.resize(panels.width, 0.0);
        points.clear();
        for row in 0..features.rows {
            let squares = place::<T>(coordinates, features, row, point);
            let out = &mut group[row % ROWS..];
            out[ROWS..].iter_mut().step_by(ROWS).zip(&*point).for_each(|(out, &value)| *out = T::of(value));
            out[0] = T::of(if self.expanded { squares } else { 0.0 });
            far.extend((map.function.is_stationary() && error_at(squares, self.expanded) > MOST_ERROR).then_some(row));
            if (row + 1) % ROWS == 0 || row + 1 == features.rows {
                points.push(group, pairing);
            }
        }
        let tile = aligned(tile, features.rows * panels.count);
        panels.tile(pairing, profile, points, tile);
        for row in far {
            let values = &mut tile[row * panels.count..][..panels.count];
            for (center, value) in values.iter_mut().enumerate() {
                *value = T::of(coordinates.distance(features.row(row), map.centers.row(center)).min(f32::MAX.into()));
            }
            apply(profile, values);
        }
        tile
    }
}
