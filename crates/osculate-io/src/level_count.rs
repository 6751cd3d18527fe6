//! Counts the levels of all columns while they stream by, in a little memory.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use osculate::{Column, Values};

use crate::{Error, Result};

/// Counts up to this are exact, and larger ones are within about 2%.
const KEPT_HASHES: usize = 7000;

/// Wegman's adaptive sampling: keeps the levels whose hashes start with `depth` zeros, one in 2^depth.
#[derive(Default)]
pub struct LevelCounts {
    /// For each hash, the name of its column and the length of its level.
    sample: HashMap<u64, (String, usize)>,
    depth: u32,
}

impl LevelCounts {
    /// Counts the levels of a column, if it is categorical.
    pub fn add(&mut self, column: &Column<'_>) {
        let Values::Categories { levels, .. } = &column.values else { return };
        levels.iter().for_each(|level| self.add_level(&column.name, level, level.len()));
    }

    /// Counts the pairs of levels that occur in two columns.
    pub fn add_cross(&mut self, left: &Column<'_>, right: &Column<'_>) {
        let name = format!("{}:{}", left.name, right.name);
        for (left, right) in cells(left).zip(cells(right)) {
            self.add_level(&name, (left, right), left.len() + 1 + right.len());
        }
    }

    /// Counts one level, whose text has `length` bytes.
    pub fn add_level(&mut self, column: &str, level: impl Hash, length: usize) {
        let hash = FixedState::default().hash_one((column, level));
        if hash.leading_zeros() >= self.depth {
            self.sample.entry(hash).or_insert_with(|| (column.into(), length));
        }
        if self.sample.len() > KEPT_HASHES {
            self.depth += 1;
            self.sample.retain(|hash, _| hash.leading_zeros() >= self.depth);
        }
    }

    /// The levels of all columns together.
    pub fn count(&self) -> usize {
        self.sample.len() << self.depth
    }

    /// The length of all their text.
    pub fn text_bytes(&self) -> usize {
        self.sample.values().map(|(_, length)| length).sum::<usize>() << self.depth
    }

    /// The column with the most levels, and their number.
    pub fn largest(&self) -> (&str, usize) {
        let mut counts = BTreeMap::new();
        self.sample.values().for_each(|(column, _)| *counts.entry(column.as_str()).or_insert(0) += 1 << self.depth);
        counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
    }

    /// Refuses a column with more levels than `limit`.
    pub fn check(&self, limit: usize) -> Result<()> {
        if self.count() <= limit || self.largest().1 <= limit {
            return Ok(());
        }
        Err(self.refusal(&format!("there are more than {limit} categories, the most that can be kept")))
    }

    /// Blames the column with the most levels for a `problem`.
    pub fn refusal(&self, problem: &str) -> Error {
        Error::input(format!("{problem}; leave the column out with --ignore, or give --hash-bits"))
            .in_column(self.largest().0)
    }
}

/// The level in each row of a categorical column. Other columns have none.
fn cells<'a>(column: &'a Column<'_>) -> impl Iterator<Item = &'a str> {
    let (codes, levels): (&[u32], &[String]) = match &column.values {
        Values::Categories { codes, levels, .. } => (codes, levels),
        _ => (&[], &[]),
    };
    codes.iter().map(|&code| levels.get(code as usize).map_or("", String::as_str))
}
