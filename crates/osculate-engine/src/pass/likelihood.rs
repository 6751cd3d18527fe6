//! What a summary needs of the rows beside curvature.

use serde::{Deserialize, Serialize};

use super::{Pass, Scored, merge_fields};
use crate::Result;
use crate::design::Blocks;

/// The log-likelihood at a given dispersion, and how the rows scatter. Weights divide the variance.
#[derive(Serialize, Deserialize)]
pub struct Likelihood<'a> {
    pub at: Scored<'a>,
    pub dispersion: f64,
    /// Whether the weights are exposures, and the targets counts divided by them.
    pub exposures: bool,
    pub typical: TypicalRow,
}

/// How the weights bear on what a new row will be like.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TypicalRow {
    /// Rows of less weight than this have as good as been left out.
    pub least_weight: f64,
    /// Whether a row stands for as many as its weight.
    pub are_counts: bool,
    /// If the targets are rates: the weight of an exposure of 1.
    pub exposure_weight: Option<f64>,
}

/// Sums over the rows, with their weights w, slopes s and expected curvatures h.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LikelihoodSums {
    /// Of the weighted loss, and of its curvature.
    pub value: f64,
    pub curvature: f64,
    pub log_likelihood: f64,
    /// Of w s^2 / h.
    pub pearson: f64,
    /// Of (w s)^2, and of w s^2.
    pub squared_pulls: f64,
    pub squared_slopes: f64,
    /// Of w h, and of its square.
    pub information: f64,
    pub squared_information: f64,
    pub squared_weights: f64,
    /// The rows whose weights are not whole.
    pub fractional: usize,
    pub scatter: Scatter,
}

merge_fields!(LikelihoodSums: value, curvature, log_likelihood, pearson, squared_pulls, squared_slopes, information,
    squared_information, squared_weights, fractional, scatter);

/// Sums over typical rows, of their squared Pearson residuals r and their means m, with no regard to weight.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Scatter {
    pub rows: f64,
    pub residuals: f64,
    /// Of m, m^2 and r m, under a log link.
    pub means: f64,
    pub squared_means: f64,
    pub products: f64,
}

merge_fields!(Scatter: rows, residuals, means, squared_means, products);

impl Scatter {
    fn add(&mut self, typical: TypicalRow, weight: f64, residual: f64, mean: f64) {
        let exposure = typical.exposure_weight.map_or(1.0, |unit| weight / unit);
        if weight >= typical.least_weight || typical.exposure_weight.is_some() {
            let count = if typical.are_counts { weight } else { 1.0 };
            let residual = exposure * residual;
            let mean = exposure * mean;
            self.rows += count;
            self.residuals += count * residual;
            self.means += count * mean;
            self.squared_means += count * mean * mean;
            self.products += count * residual * mean;
        }
    }
}

impl Pass for Likelihood<'_> {
    const NAME: &'static str = "likelihood";
    type Total = LikelihoodSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<LikelihoodSums> {
        let mut sums = LikelihoodSums::default();
        let family = self.at.family;
        let has_log_link = family.has_log_link();
        self.at.for_each(blocks, |block, scores, terms| {
            for (row, &weight) in block.weights.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let precision = weight / self.dispersion;
                let square = terms.slope[row].powi(2);
                let expected = family.with(|loss| loss.expected_curvature(scores[row])).unwrap_or(1.0);
                let residual = if square > 0.0 { square / expected } else { 0.0 };
                // Each row's log-likelihood is its saturated one, less its share of half the deviance.
                let saturated =
                    family.with(|loss| loss.saturated_likelihood(block.targets[row], precision, self.exposures));
                sums.log_likelihood += saturated.unwrap_or(f64::NAN) - precision * terms.value[row];
                sums.value += weight * terms.value[row];
                sums.curvature += weight * terms.curvature[row];
                sums.pearson += weight * residual;
                sums.squared_pulls += weight * weight * square;
                sums.squared_slopes += weight * square;
                sums.information += weight * expected;
                sums.squared_information += (weight * expected).powi(2);
                sums.squared_weights += weight * weight;
                sums.fractional += usize::from(weight.fract() != 0.0);
                sums.scatter.add(self.typical, weight, residual, if has_log_link { scores[row].exp() } else { 0.0 });
            }
            Ok(())
        })?;
        Ok(sums)
    }
}
