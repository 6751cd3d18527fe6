//! Refuses a column with too many categories while it streams by, in a little memory.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use osculate::{Table, Values};

use crate::{Error, Result};

/// Counts up to this are exact, and larger ones are within about 2%.
const KEPT_HASHES: usize = 7000;

/// A count for each column of the table.
#[derive(Default)]
pub(crate) struct LevelCounts(Vec<Distinct>);

impl LevelCounts {
    pub fn add(&mut self, table: &Table<'_>, limit: usize) -> Result<()> {
        self.0.resize_with(table.columns().len(), Distinct::default);
        for (distinct, column) in self.0.iter_mut().zip(table.columns()) {
            let Values::Categories { levels, .. } = &column.values else { continue };
            levels.iter().for_each(|level| distinct.add(level));
            if distinct.count() > limit {
                let problem = format!(
                    "there are more than {limit} categories, the most that can be kept; leave the column out with \
                     --ignore, or give --hash-bits"
                );
                return Err(Error::input(problem).in_column(&column.name));
            }
        }
        Ok(())
    }
}

/// Wegman's adaptive sampling: keeps the hashes that start with `depth` zeros, one in 2^depth.
#[derive(Default)]
struct Distinct {
    hashes: HashSet<u64>,
    depth: u32,
}

impl Distinct {
    fn add(&mut self, level: &str) {
        let hash = FixedState::default().hash_one(level);
        if hash.leading_zeros() >= self.depth && self.hashes.insert(hash) && self.hashes.len() > KEPT_HASHES {
            self.depth += 1;
            self.hashes.retain(|hash| hash.leading_zeros() >= self.depth);
        }
    }

    fn count(&self) -> usize {
        self.hashes.len() << self.depth
    }
}
