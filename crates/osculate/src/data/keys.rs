//! What ties rows together: groups and times for validation, and clusters for standard errors.

use std::collections::HashMap;

use osculate_engine::design::Positions;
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

/// The group of each row, counted from 0.
pub(crate) struct Groups {
    pub codes: Vec<u32>,
    pub count: usize,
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

    pub fn clusters(&self) -> Option<Groups> {
        (!self.clusters.is_empty()).then(|| Groups::of(self.clusters.iter().copied()))
    }

    /// For each row, a number from 0 to 1, such that those below any share are about that share of the rows. A group's
    /// rows have the same one, and so have rows of the same time. The latest come first, and the first of all is 0.
    pub fn positions(&self, seed: u64) -> Result<Option<Positions>> {
        let (name, groups) = match (&self.groups[..], &self.times[..]) {
            ([], []) => return Ok(None),
            ([], times) => ("times", Groups::of(times.iter().map(|time| (time + 0.0).to_bits()))),
            (groups, _) => ("groups", Groups::of(groups.iter().copied())),
        };
        if groups.count < 2 {
            return Err(Error::setting(name, "has only one value, so no rows can be held out"));
        }
        // The latest time, a random number and the size of each group.
        let mut facts = vec![(f64::MIN, 0, 0usize); groups.count];
        for (row, &code) in groups.codes.iter().enumerate() {
            let (latest, _, size) = facts[code as usize];
            let draw = self.groups.get(row).map_or(0, |&group| mix(seed, group));
            facts[code as usize] = (self.times.get(row).map_or(latest, |time| time.max(latest)), draw, size + 1);
        }
        let mut order: Vec<usize> = (0..groups.count).collect();
        order.sort_unstable_by(|&a, &b| facts[b].0.total_cmp(&facts[a].0).then(facts[a].1.cmp(&facts[b].1)));
        let (mut middles, mut earlier) = (vec![0.0; groups.count], 0);
        for group in order {
            let middle = (earlier as f64 + 0.5 * facts[group].2 as f64) / groups.codes.len() as f64;
            middles[group] = if earlier == 0 { 0.0 } else { (middle as f32).min(1f32.next_down()) };
            earlier += facts[group].2;
        }
        let values = groups.codes.iter().map(|&code| middles[code as usize]).collect();
        Ok(Some(Positions { values, is_timed: !self.times.is_empty() }))
    }
}

impl Groups {
    fn of(keys: impl Iterator<Item = u64>) -> Self {
        let mut known: HashMap<u64, u32, foldhash::fast::FixedState> = HashMap::default();
        let code = |key| {
            let next = known.len() as u32;
            *known.entry(key).or_insert(next)
        };
        let codes = keys.map(code).collect();
        Self { codes, count: known.len() }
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
