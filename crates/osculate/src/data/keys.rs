//! What ties rows together: groups and times for validation, and clusters for standard errors.

use serde::{Deserialize, Serialize};

use super::column::pick;

/// Each list is empty, or has an entry for each row. Values are kept as hashes, which agree from batch to batch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Keys {
    pub groups: Vec<u64>,
    pub times: Vec<f64>,
    pub clusters: Vec<u64>,
}

impl Keys {
    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        8 * (self.groups.len() + self.times.len() + self.clusters.len())
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        fn some<T: Copy + 'static>(values: &[T], rows: &[usize]) -> Vec<T> {
            if values.is_empty() { Vec::new() } else { pick(values, rows).into_owned() }
        }
        Self { groups: some(&self.groups, rows), times: some(&self.times, rows), clusters: some(&self.clusters, rows) }
    }

    pub fn append(&mut self, other: &Self) {
        self.groups.extend(&other.groups);
        self.times.extend(&other.times);
        self.clusters.extend(&other.clusters);
    }
}
