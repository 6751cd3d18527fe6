//! How a model does on rows with known targets: its metrics, its lift and cuts, its errors by segment, and how it fares
//! against another.

mod breakdown;
mod comparison;
mod groups;
mod judgement;
mod metrics;
mod outcome;
mod ranking;
mod stability;
mod survival;

use breakdown::Breakdown;
pub use comparison::Comparison;
use comparison::PairedLosses;
pub use groups::Group;
pub use judgement::Judgement;
use metrics::MetricSums;
pub use metrics::{Metric, Metrics};
use osculate_engine::wire::{pack, unpack};
pub use outcome::Outcome;
pub use ranking::{Cut, Ranking};
use serde::{Deserialize, Serialize};
pub use stability::{Stability, StabilityBand};
pub use survival::RiskGroup;

use crate::data::check_length;
use crate::{Column, Dataset, Model, Predictions, Result};

/// A judgement that is gathered a batch at a time. Those of several machines add up. Each call takes the same model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    metrics: MetricSums,
    /// Each column that is grouped by.
    by: Vec<(String, Breakdown)>,
    /// With the name of the other model.
    against: Option<(String, PairedLosses)>,
}

impl Evaluation {
    /// Starts with no rows.
    pub fn new(model: &Model) -> Self {
        Self { metrics: MetricSums::new(model), by: Vec::new(), against: None }
    }

    /// Leaves out the lift, the cuts and the Gini of numbers, which take a sort.
    pub fn unranked(self) -> Self {
        Self { metrics: self.metrics.unranked(), ..self }
    }

    /// Adds actual against expected, for each level or band of some columns.
    pub fn by(self, columns: &[String]) -> Self {
        Self { by: columns.iter().map(|name| (name.clone(), Breakdown::default())).collect(), ..self }
    }

    /// Adds a comparison of `model` with another.
    pub fn against(self, model: &Model, other: &Model, name: String) -> Result<Self> {
        Ok(Self { against: Some((name, PairedLosses::new(model, other)?)), ..self })
    }

    /// The memory that a row takes beside that of the metrics.
    pub fn row_bytes(&self) -> usize {
        Breakdown::ROW_BYTES * self.by.len() + self.against.as_ref().map_or(0, |_| PairedLosses::ROW_BYTES)
    }

    /// Adds a batch, given its cells in each column that is grouped by, and the outcomes of any other model for it.
    pub fn add<'m>(
        &mut self,
        model: &'m Model,
        data: &Dataset<'_>,
        by: &[&Column<'_>],
        others: &[Outcome],
    ) -> Result<Predictions<'m>> {
        let predictions = self.metrics.add(model, data)?;
        if self.row_bytes() == 0 {
            return Ok(predictions);
        }
        let outcomes = model.outcomes_of(data, &predictions)?;
        for ((_, breakdown), column) in self.by.iter_mut().zip(by) {
            check_length(&data.table, "the values to group by", column.len())?;
            column.check_codes()?;
            breakdown.add(column, &outcomes);
        }
        if let Some((_, losses)) = &mut self.against {
            losses.add(model, data, &outcomes, others)?;
        }
        Ok(predictions)
    }

    /// Adds the same evaluation of later rows.
    pub fn absorb(&mut self, other: Self) {
        self.metrics.absorb(other.metrics);
        self.by.iter_mut().zip(other.by).for_each(|((_, own), (_, more))| own.absorb(more));
        self.against.iter_mut().zip(other.against).for_each(|((_, own), (_, more))| own.absorb(more));
    }

    /// For sending it to another machine.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pack(self)
    }

    /// The reverse of `to_bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        unpack(bytes)
    }

    /// The figures of all the batches.
    pub fn finish(self, model: &Model) -> Result<Judgement> {
        Ok(Judgement {
            metrics: self.metrics.finish(model)?,
            by: self.by.into_iter().map(|(name, breakdown)| (name, breakdown.finish())).collect(),
            against: self.against.map(|(name, losses)| losses.finish(model).map(|found| (name, found))).transpose()?,
        })
    }
}
