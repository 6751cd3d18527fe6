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

/// The rows that have weight, by the fingerprints of their features and of their outcome.
#[derive(Default, Serialize, Deserialize)]
pub struct Counts(pub BTreeMap<(u64, u64), usize>);

impl Merge for Counts {
    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, count)| *self.0.entry(key).or_default() += count);
    }
}

impl Pass for Census {
    const NAME: &'static str = "census";
    type Total = Counts;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Counts> {
        let mut counts = Counts::default();
        blocks.for_each(1, |block| {
            let keys = (0..block.len()).filter(|&row| block.weights[row] > 0.0).map(|row| block.fingerprints(row));
            keys.filter(|key| uniform(0, key.0) < self.share).for_each(|key| *counts.0.entry(key).or_default() += 1);
            Ok(())
        })?;
        Ok(counts)
    }

    fn effort(&self) -> f64 {
        3.0
    }
}
