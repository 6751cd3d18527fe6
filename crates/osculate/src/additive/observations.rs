//! How much independent evidence the rows hold, where they are copies or their weights are counts.

use osculate_engine::objective::RowObjective;
use osculate_numerics::work::Work;

use crate::Result;
use crate::fit::Prepared;

#[derive(Clone, Copy, Debug)]
pub(super) struct Observations {
    /// The rows that a typical observation has.
    pub multiplicity: f64,
    /// Whether a row stands for as many observations as its weight. Otherwise weights are precisions, in any unit.
    pub are_counted: bool,
}

impl Observations {
    pub fn of(work: &Work<'_>, objective: &RowObjective<'_>, prepared: &Prepared<'_>) -> Result<Self> {
        let repeats = prepared.repeats(work, objective)?;
        let are_counted = repeats.are_counts(objective.sums.rows, objective.sums.weight);
        Ok(Self { multiplicity: repeats.multiplicity(), are_counted })
    }

    /// In so many rows of this total weight.
    pub fn count(self, rows: f64, weight: f64) -> f64 {
        if self.are_counted { weight } else { rows / self.multiplicity }
    }
}
