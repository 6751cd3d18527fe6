//! Quantiles of residuals, which say where a quantile's null model lies and how far its kink should be spread.

use osculate_numerics::work::Work;

use crate::Result;
use crate::objective::RowObjective;
use crate::pass::{Outcome, Outcomes};

/// The rows that tell a median well enough to set a scale.
const SAMPLE_ROWS: f64 = 2000.0;
/// What each row takes on its way back from a pass, in lists that double as they grow.
const OUTCOME_BYTES: f64 = 100.0;

/// The least of the values below or at which lies that `share` of the weight. Each pair is a value and its weight.
pub fn weighted_quantile(mut pairs: &mut [(f64, f64)], share: f64) -> f64 {
    let weight = |pairs: &[(f64, f64)]| pairs.iter().map(|pair| pair.1).sum::<f64>();
    let mut wanted = share * weight(pairs);
    while pairs.len() > 1 {
        let middle = pairs.len() / 2;
        pairs.select_nth_unstable_by(middle, |left, right| left.0.total_cmp(&right.0));
        let (low, high) = pairs.split_at_mut(middle);
        let below = weight(low);
        (pairs, wanted) = if below >= wanted { (low, wanted) } else { (high, wanted - below) };
    }
    pairs.first().map_or(0.0, |pair| pair.0)
}

impl RowObjective<'_> {
    /// Each row's target and score, or those of a weighted sample if the rows outnumber `most` or the memory.
    pub fn outcomes(&self, work: &Work<'_>, coefficients: &[f64], most: f64) -> Result<Vec<Outcome>> {
        let most = most.min(work.memory.free() / OUTCOME_BYTES).max(SAMPLE_ROWS);
        let view = self.thinned(most / self.sums.rows as f64, 0, true);
        Ok(self.sweep(work, &view, &Outcomes { coefficients: self.raw(coefficients) })?.0)
    }

    /// The same, where each row keeps its own weight and stands for no others.
    pub fn own_outcomes(&self, work: &Work<'_>, coefficients: &[f64], most: f64) -> Result<Vec<Outcome>> {
        let view = self.thinned(most / self.sums.rows as f64, 0, false);
        Ok(self.sweep(work, &view, &Outcomes { coefficients: self.raw(coefficients) })?.0)
    }

    /// About the median size of the residuals that are not zero, or 0 if all are.
    pub fn residual_spread(&self, work: &Work<'_>, coefficients: &[f64]) -> Result<f64> {
        let outcomes = self.outcomes(work, coefficients, SAMPLE_ROWS)?;
        let sizes = outcomes.iter().map(|row| ((row.target - row.score).abs(), row.weight));
        Ok(weighted_quantile(&mut sizes.filter(|size| size.0 > 0.0).collect::<Vec<_>>(), 0.5))
    }
}
