//! How often rows repeat.

use std::collections::BTreeMap;

use osculate_numerics::random::uniform;
use serde::{Deserialize, Serialize};

use super::{Merge, Pass};
use crate::Result;
use crate::design::Blocks;

/// Counts the rows of a `share` of the distinct features, so that rows with equal features are counted together or not
/// at all.
#[derive(Serialize, Deserialize)]
pub struct Census {
    pub share: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    /// The rows that have weight, by the fingerprints of their features and of their outcome.
    pub rows: BTreeMap<(u64, u64), usize>,
    /// The largest of their weights.
    pub heaviest: f64,
}

impl Merge for Counts {
    fn merge(&mut self, other: Self) {
        other.rows.into_iter().for_each(|(key, count)| *self.rows.entry(key).or_default() += count);
        self.heaviest = self.heaviest.max(other.heaviest);
    }
}

impl Pass for Census {
    const NAME: &'static str = "census";
    type Total = Counts;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Counts> {
        let mut counts = Counts::default();
        blocks.for_each(1, |block| {
            let keys = (0..block.len()).filter(|&row| block.weights[row] > 0.0).map(|row| block.fingerprints(row));
            keys.filter(|key| uniform(0, key.0) < self.share).for_each(|key| *counts.rows.entry(key).or_default() += 1);
            counts.heaviest = block.weights.iter().copied().fold(counts.heaviest, f64::max);
            Ok(())
        })?;
        Ok(counts)
    }

    fn effort(&self) -> f64 {
        3.0
    }
}
