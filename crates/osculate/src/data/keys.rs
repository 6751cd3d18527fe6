//! What ties rows together: groups and times for validation, and clusters for standard errors.

use osculate_numerics::random::mix;
use serde::{Deserialize, Serialize};

use super::column::pick;
use super::{Column, Dataset, MISSING, check_length, level_key, not_finite};
use crate::{Error, Result};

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

impl Dataset<'_> {
    /// Makes validation keep the rows that share a value of `column` together. The column is not a feature.
    pub fn with_groups(mut self, column: &Column<'_>) -> Result<Self> {
        self.keys.groups = self.hashes(column, "group")?;
        Ok(self)
    }

    /// Makes validation hold out the latest rows, by a column of dates or numbers. With groups too, it holds out the
    /// groups that end last.
    pub fn with_times(mut self, column: &Column<'_>) -> Result<Self> {
        let times = column.as_numbers()?;
        check_length(&self.table, "the times", times.len())?;
        if let Some(row) = times.iter().position(|time| !time.is_finite()) {
            let problem = if times[row].is_nan() { "missing" } else { not_finite(times[row]) };
            return Err(Error::data(format!("the time is {problem}")).in_row(row).in_column(&column.name));
        }
        self.keys.times = times.into_owned();
        Ok(self)
    }

    /// Makes standard errors allow for dependence among the rows that share a value of `column`.
    pub fn with_clusters(mut self, column: &Column<'_>) -> Result<Self> {
        self.keys.clusters = self.hashes(column, "cluster")?;
        Ok(self)
    }

    fn hashes(&self, column: &Column<'_>, what: &str) -> Result<Vec<u64>> {
        let (codes, levels) = column.as_categories();
        check_length(&self.table, &format!("the {what}s"), codes.len())?;
        if let Some(row) = codes.iter().position(|&code| code == MISSING || code as usize >= levels.len()) {
            return Err(Error::data(format!("the {what} is missing")).in_row(row).in_column(&column.name));
        }
        let hash = |level: &String| level_key(level).bytes().fold(0, |hash, byte| mix(hash, byte.into()));
        let hashes: Vec<u64> = levels.iter().map(hash).collect();
        Ok(codes.iter().map(|&code| hashes[code as usize]).collect())
    }
}
