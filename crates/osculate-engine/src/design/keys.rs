//! What ties rows together, as numbers that travel with them.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Each list is empty, or has an entry for each row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RowKeys<'a> {
    /// From 0 to 1: where a row stands in the order in which rows are held out, by their groups or times.
    pub positions: Cow<'a, [f32]>,
    /// A list for each way in which the rows are clustered, counted from 0.
    pub clusters: Vec<Cow<'a, [u32]>>,
    /// For a loss with risk sets.
    pub strata: Cow<'a, [u32]>,
}

impl RowKeys<'_> {
    pub fn bytes(&self) -> usize {
        4 * (self.positions.len() + self.strata.len() + self.clusters.iter().map(|way| way.len()).sum::<usize>())
    }

    pub fn slice(&self, rows: Range<usize>) -> RowKeys<'_> {
        RowKeys {
            positions: self.positions.get(rows.clone()).unwrap_or(&[]).into(),
            strata: self.strata.get(rows.clone()).unwrap_or(&[]).into(),
            clusters: self.clusters.iter().map(|way| way.get(rows.clone()).unwrap_or(&[]).into()).collect(),
        }
    }

    pub fn take(&self, rows: &[usize]) -> RowKeys<'static> {
        fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            if values.is_empty() { Vec::new() } else { rows.iter().map(|&row| values[row]).collect() }
        }
        RowKeys {
            positions: pick(&self.positions, rows).into(),
            strata: pick(&self.strata, rows).into(),
            clusters: self.clusters.iter().map(|way| pick(way, rows).into()).collect(),
        }
    }

    pub fn append(&mut self, other: &RowKeys<'_>) {
        self.positions.to_mut().extend_from_slice(&other.positions);
        self.strata.to_mut().extend_from_slice(&other.strata);
        self.clusters.resize_with(self.clusters.len().max(other.clusters.len()), Cow::default);
        self.clusters.iter_mut().zip(&other.clusters).for_each(|(own, more)| own.to_mut().extend_from_slice(more));
    }
}
