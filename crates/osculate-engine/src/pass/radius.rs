//! The length of the longest row: the R of the convergence theorem.

use serde::{Deserialize, Serialize};

use super::{Largest, Pass};
use crate::Result;
use crate::design::Blocks;

/// The largest sum of a row's squared features, each times its number in `metric`, over the rows that have weight.
#[derive(Serialize, Deserialize)]
pub struct SquaredRadius {
    pub metric: Vec<f64>,
}

impl Pass for SquaredRadius {
    const NAME: &'static str = "radius";
    type Total = Largest;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Largest> {
        let mut largest = Largest::default();
        let mut scratch = Vec::new();
        let mut lengths = Vec::new();
        let mut origin = Vec::new();
        blocks.for_each(1, |block| {
            origin.resize(block.features.dense_width, 0.0);
            block.features.centred(&origin, true, &mut scratch).multiply(&self.metric, 1, &mut lengths);
            block.silence(&mut lengths);
            lengths.iter().for_each(|&length| largest.raise(length));
            Ok(())
        })?;
        Ok(largest)
    }
}
