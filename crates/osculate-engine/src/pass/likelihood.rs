//! What a summary needs of the rows beside curvature.

use serde::{Deserialize, Serialize};

use super::{Pass, Scored};
use crate::Result;
use crate::design::Blocks;

/// Pearson's statistic, and the log-likelihood at a given dispersion. Weights divide the variance.
#[derive(Serialize, Deserialize)]
pub struct Likelihood<'a> {
    pub at: Scored<'a>,
    pub dispersion: f64,
    /// Whether the weights are exposures, and the targets counts divided by them.
    pub exposures: bool,
}

impl Pass for Likelihood<'_> {
    const NAME: &'static str = "likelihood";
    type Total = (f64, f64);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<(f64, f64)> {
        let mut pearson = 0.0;
        let mut total = 0.0;
        let family = self.at.family;
        self.at.for_each(blocks, |block, scores, terms| {
            for (row, &weight) in block.weights.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let target = block.targets[row];
                let precision = weight / self.dispersion;
                pearson += weight * terms.slope[row].powi(2)
                    / family.with(|loss| loss.expected_curvature(scores[row])).unwrap_or(1.0);
                // Each row's log-likelihood is its saturated one, less its share of half the deviance.
                let saturated = family.with(|loss| loss.saturated_likelihood(target, precision, self.exposures));
                total += saturated.unwrap_or(f64::NAN) - precision * terms.value[row];
            }
            Ok(())
        })?;
        Ok((pearson, total))
    }
}
