//! A few totals by which a model knows the data of its fit again, in any order and however it is stored.

use osculate_engine::objective::RowObjective;
use serde::{Deserialize, Serialize};

use super::Deviance;
use crate::fit::Prepared;
use crate::{Error, Result, Summary};

/// Totals may differ by this share, which allows for numbers that went through single precision.
const ROUNDING: f64 = 2e-6;
/// And a loss by this share of the null model's, as that of an exact fit is all rounding.
const LEAST_LOSS: f64 = 1e-9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Signature {
    /// Those that have weight.
    pub(super) rows: usize,
    weight: f64,
    /// The sum of the features' root mean squares.
    size: f64,
    /// The mean loss of the model, and of the null model.
    loss: f64,
    null_loss: f64,
    /// Groups or times.
    pub has_keys: bool,
    /// The rows that `clip` left out.
    pub left_out: Vec<usize>,
    #[serde(default)]
    pub(super) kept: Option<Deviance>,
}

impl Signature {
    /// Of rows on which a model has this `loss`.
    pub fn new(prepared: &Prepared<'_>, objective: &RowObjective<'_>, loss: f64, null_loss: f64) -> Self {
        let moments = &prepared.moments;
        Self {
            rows: objective.sums.rows,
            weight: objective.sums.weight,
            size: (0..moments.mean.len()).map(|column| moments.spread(column).hypot(moments.mean[column])).sum(),
            loss: loss.min(f64::MAX),
            null_loss: null_loss.min(f64::MAX),
            has_keys: prepared.keys.has_positions(),
            left_out: Vec::new(),
            kept: None,
        }
    }

    pub fn keeping(self, kept: Option<Deviance>) -> Self {
        Self { kept, ..self }
    }

    pub(super) fn deviance(&self) -> f64 {
        2.0 * self.weight * self.loss
    }

    pub(super) fn is_of(&self, summary: &Summary) -> bool {
        self.rows == summary.rows
            && !differs(self.deviance(), summary.deviance, 2.0 * self.weight * LEAST_LOSS * self.null_loss)
    }

    /// How the rows or the weights differ, if they do.
    pub(super) fn other_rows(&self, given: &Self) -> Option<String> {
        if self.rows != given.rows {
            return Some(format!("that had {} rows with weight, and this has {}", self.rows, given.rows));
        }
        differs(self.weight, given.weight, 0.0)
            .then(|| format!("its weights summed to {}, and these to {}", self.weight, given.weight))
    }

    /// Refuses the signature of other data. Only the rows and weights count, unless it `has_same_features`.
    pub fn check(&self, given: &Self, has_same_features: bool) -> Result<()> {
        let difference = if let Some(difference) = self.other_rows(given) {
            difference
        } else if has_same_features && differs(self.size, given.size, 0.0) {
            "its columns had other values".into()
        } else if has_same_features && differs(self.loss, given.loss, LEAST_LOSS * self.null_loss) {
            "its targets, weights or offsets were different, or in another order".into()
        } else {
            return Ok(());
        };
        Err(Error::data(format!("this needs the data of the fit, but {difference}")))
    }
}

fn differs(own: f64, other: f64, slack: f64) -> bool {
    (own - other).abs() > ROUNDING * own.abs() + slack
}
