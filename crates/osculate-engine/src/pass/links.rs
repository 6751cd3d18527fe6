//! Which levels of two categories are tied together by the rows that they share.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Merge, Pass};
use crate::Result;
use crate::design::Blocks;

/// Each category is a range of features, of which a row has one, or none for the reference level.
#[derive(Serialize, Deserialize)]
pub struct Links(pub [Range<usize>; 2]);

/// A union-find forest of the levels. Those that no row has are `UNSEEN`.
#[derive(Serialize, Deserialize)]
pub struct Forest(Vec<usize>);

const UNSEEN: usize = usize::MAX;

impl Forest {
    fn root(&mut self, mut level: usize) -> usize {
        if self.0[level] == UNSEEN {
            self.0[level] = level;
        }
        while self.0[level] != level {
            self.0[level] = self.0[self.0[level]];
            level = self.0[level];
        }
        level
    }

    fn join(&mut self, left: usize, right: usize) {
        let (left, right) = (self.root(left), self.root(right));
        self.0[left.max(right)] = left.min(right);
    }

    /// How many sets of levels share no row with each other.
    pub fn islands(&self) -> usize {
        self.0.iter().enumerate().filter(|&(level, &parent)| level == parent).count()
    }
}

impl Merge for Forest {
    fn merge(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .enumerate()
            .filter(|link| link.1 != UNSEEN)
            .for_each(|(level, parent)| self.join(level, parent));
    }
}

impl Pass for Links {
    const NAME: &'static str = "links";
    type Total = Forest;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Forest> {
        let [left, right] = &self.0;
        let mut forest = Forest(vec![UNSEEN; left.len() + right.len() + 2]);
        blocks.for_each(1, |block| {
            for row in (0..block.len()).filter(|&row| block.weights[row] > 0.0) {
                let level = |of: &Range<usize>| {
                    let entry = block.features.sparse_row(row).find(|entry| of.contains(&entry.0));
                    entry.map_or(of.len(), |entry| entry.0 - of.start)
                };
                forest.join(level(left), left.len() + 1 + level(right));
            }
            Ok(())
        })?;
        Ok(forest)
    }
}
