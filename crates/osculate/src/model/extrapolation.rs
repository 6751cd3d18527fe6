//! A smooth stays level beyond its data, and the truth need not. Its standard error there grows with the distance, at
//! the fastest rate that the smooth has shown: near that end, or over its whole range.

use osculate_engine::design::{Axis, Features, Grid, LookupTable, Places};

use super::Uncertainty;
use crate::encode::{Encoding, Position};
use crate::{Result, Table};

/// The share of the range over which the slope at an end is measured.
const END_SHARE: f64 = 0.2;
/// The error at an end is taken to have built up over this share of the range.
const ERROR_SHARE: f64 = 1.0 / 3.0;

/// The fitted values at the nodes of a grid, with their errors.
pub(super) struct Nodes<'a> {
    pub encoding: &'a Encoding,
    pub grid: &'a Grid,
    pub values: &'a [f64],
    pub uncertainty: &'a Uncertainty,
}

impl Nodes<'_> {
    /// Adds to the variance of each row's score. The table has these `features`.
    pub fn widen(&self, table: &Table<'_>, features: &Features<'_>, variances: &mut [f64]) -> Result<()> {
        let overshoots = self.encoding.overshoots(table)?;
        let mut beyond: Vec<usize> =
            overshoots.values().flat_map(|all| (0..all.len()).filter(|&row| all[row] != 0.0)).collect();
        beyond.sort_unstable();
        beyond.dedup();
        if beyond.is_empty() {
            return Ok(());
        }
        let mut places = Places::default();
        self.grid.locate(&features.take(&beyond), &mut places);
        let mut rates = vec![0.0; self.grid.nodes()];
        for lookup in &self.grid.lookups {
            for (axis, is_inner) in lookup.outer.map(|outer| (outer, false)).into_iter().chain([(lookup.inner, true)]) {
                let Axis::LinearBSpline { feature, .. } = self.grid.axes[axis] else { continue };
                let position = self.encoding.inputs[self.encoding.input_of(feature)].position();
                let Some((overshoots, position)) = overshoots.get(&feature).zip(position) else { continue };
                self.set_rates(lookup, (axis, is_inner), position, &mut rates);
                let mut of_rows = vec![0.0; beyond.len()];
                self.grid.add_scores(lookup, &places, &rates, 1, &mut of_rows);
                beyond.iter().zip(of_rows).for_each(|(&row, rate)| variances[row] += (rate * overshoots[row]).powi(2));
            }
        }
        Ok(())
    }

    /// Sets the nodes at both ends of each line along an axis to their rates, for each unit of the range.
    fn set_rates(&self, lookup: &LookupTable, (axis, is_inner): (usize, bool), position: &Position, rates: &mut [f64]) {
        let Axis::LinearBSpline { points, stretch, .. } = self.grid.axes[axis] else { return };
        let places = position.shares_of_range(points, stretch);
        for line in self.grid.lines(lookup, is_inner) {
            let value = |point: usize| self.values[line[point]];
            let (low, high) = (0..points)
                .map(value)
                .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
            let near_first = places.partition_point(|&place| place < END_SHARE).clamp(1, points - 1);
            let near_last = places.partition_point(|&place| place <= 1.0 - END_SHARE).clamp(1, points - 1) - 1;
            for (end, near) in [(0, near_first), (points - 1, near_last)] {
                let slope = ((value(end) - value(near)) / (places[end] - places[near])).abs();
                rates[line[end]] = slope.max(high - low).hypot(self.uncertainty.errors[line[end]] / ERROR_SHARE);
            }
        }
    }
}
