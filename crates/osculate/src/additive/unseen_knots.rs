//! A fit to a part of the rows has the knots of them all. Rows that were held out would then have knots of their own,
//! where new rows fall between other rows' knots or beyond them.

use std::borrow::Cow;

use osculate_engine::design::{Axis, View};
use osculate_engine::pass::NodeWeights;

use super::fit::Fit;
use crate::Result;

/// A node has rows if their weights on it add up to this.
const PART_OF_A_ROW: f64 = 0.25;

impl Fit<'_, '_> {
    /// The values at the nodes, with each curve straight between the knots that have rows, and level beyond them.
    pub fn values_for_new_rows(&self) -> Result<Vec<f64>> {
        let grid = &*self.basis.grid;
        let outputs = self.outputs();
        let sums = self.columns.sweep(self.work, &View::default(), &NodeWeights { grid: Cow::Borrowed(grid) })?;
        let mut values = self.values();
        for lookup in grid.lookups.iter().filter(|lookup| lookup.outer.is_none()) {
            let Axis::LinearBSpline { points, .. } = grid.axes[lookup.inner] else { continue };
            let nodes = lookup.start..lookup.start + points;
            let (seen, unseen): (Vec<usize>, Vec<usize>) = nodes.partition(|node| sums[2 * node + 1] >= PART_OF_A_ROW);
            for node in unseen.into_iter().filter(|_| !seen.is_empty()) {
                let next = seen.partition_point(|&other| other < node);
                let below = seen[next.saturating_sub(1)];
                let above = seen[next.min(seen.len() - 1)];
                let share = if above > below { (node - below) as f64 / (above - below) as f64 } else { 0.0 };
                for output in 0..outputs {
                    let [low, high] = [below, above].map(|end| values[end * outputs + output]);
                    values[node * outputs + output] = low + share * (high - low);
                }
            }
        }
        Ok(values)
    }
}
