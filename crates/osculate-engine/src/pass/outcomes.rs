//! Brings back what each row had beside what the model makes of it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Merge, Pass};
use crate::Result;
use crate::design::{Blocks, Rows};

/// The rows that have weight, for a model of one score.
#[derive(Serialize, Deserialize)]
pub struct Outcomes<'a> {
    pub coefficients: Cow<'a, [f64]>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub target: f64,
    pub score: f64,
    pub weight: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct OutcomeList(pub Vec<Outcome>);

impl OutcomeList {
    fn add_block(&mut self, block: &Rows<'_>, scores: &[f64]) {
        let rows = block.targets.iter().zip(scores).zip(block.weights.iter()).filter(|row| *row.1 > 0.0);
        self.0.extend(rows.map(|((&target, &score), &weight)| Outcome { target, score, weight }));
    }
}

impl Merge for OutcomeList {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Pass for Outcomes<'_> {
    const NAME: &'static str = "outcomes";
    type Total = OutcomeList;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<OutcomeList> {
        let mut all = OutcomeList::default();
        let mut scores = Vec::new();
        blocks.for_each(1, |block| {
            block.scores(&self.coefficients, 1, &mut scores);
            all.add_block(block, &scores);
            Ok(())
        })?;
        Ok(all)
    }
}
