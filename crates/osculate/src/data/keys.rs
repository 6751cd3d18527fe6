//! What ties rows together: groups and times for validation, and clusters for standard errors.

use std::borrow::Cow;

use osculate_numerics::random::mix;
use serde::{Deserialize, Serialize};

use super::column::pick;

/// Each list is empty, or has an entry for each row. Values are kept as hashes, which agree from batch to batch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Keys {
    pub groups: Vec<u64>,
    pub times: Vec<f64>,
    /// A list for each way in which the rows are clustered.
    pub clusters: Vec<Vec<u64>>,
}

impl Keys {
    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        8 * (self.groups.len() + self.times.len() + self.clusters.iter().map(Vec::len).sum::<usize>())
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        fn some<T: Copy + 'static>(values: &[T], rows: &[usize]) -> Vec<T> {
            if values.is_empty() { Vec::new() } else { pick(values, rows).into_owned() }
        }
        Self {
            groups: some(&self.groups, rows),
            times: some(&self.times, rows),
            clusters: self.clusters.iter().map(|way| some(way, rows)).collect(),
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.groups.extend(&other.groups);
        self.times.extend(&other.times);
        self.clusters.resize_with(self.clusters.len().max(other.clusters.len()), Vec::new);
        self.clusters.iter_mut().zip(&other.clusters).for_each(|(own, more)| own.extend(more));
    }

    /// The lists that errors go by: the clusters, with their intersections if they come in two ways, or else any
    /// groups.
    pub fn ways(&self) -> Vec<Cow<'_, [u64]>> {
        match &self.clusters[..] {
            [] => (!self.groups.is_empty()).then(|| self.groups[..].into()).into_iter().collect(),
            [first, second] => {
                let both = first.iter().zip(second).map(|(&first, &second)| mix(mix(first, 1), second));
                vec![first.into(), second.into(), both.collect()]
            }
            ways => ways.iter().map(Cow::from).collect(),
        }
    }
}
