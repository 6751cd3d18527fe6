//! A quantile's errors need the density of the targets at the fit. The smoothed loss has a kernel estimate of it as its
//! curvature (Powell, "Estimation of Monotonic Regression Models under Quantile Restrictions").

use osculate_engine::objective::RowObjective;
use osculate_engine::solve::weighted_quantile;
use osculate_numerics::work::Work;

use crate::Result;
use crate::distributions::{critical_value, normal_quantile};

/// Rows beyond these would tell the window no better.
const MOST_ROWS: f64 = 2e5;
/// Residuals below this share of the mean one are those of rows that the fit passes through.
const PASSED_THROUGH: f64 = 1e-7;
/// The least share of the estimated density that counts as the data's own.
const LEAST_EARNED: f64 = 0.5;

/// The smoothing whose kernel has the variance of a window between two quantiles of the residuals, as far apart as
/// Hall and Sheather's rule puts them. It is 0 where they are equal, and there is no density to estimate.
pub(super) fn smoothing(work: &Work<'_>, objective: &RowObjective<'_>, at: &[f64], quantile: f64) -> Result<f64> {
    let z = normal_quantile(quantile);
    let squared_density = (-z * z).exp() / std::f64::consts::TAU;
    let rule = critical_value(0.95, None).powi(2) * 1.5 * squared_density / (2.0 * z * z + 1.0);
    let reach = (rule / objective.sums.rows as f64).cbrt().min(0.9 * quantile.min(1.0 - quantile));
    let rows = objective.outcomes(work, at, MOST_ROWS)?;
    let mut residuals: Vec<(f64, f64)> = rows.iter().map(|row| (row.target - row.score, row.weight)).collect();
    let [low, high] = [quantile - reach, quantile + reach].map(|share| weighted_quantile(&mut residuals, share));
    let least = PASSED_THROUGH * objective.residual_spread(work, at)?;
    Ok(if high - low > least { (high - low) / std::f64::consts::TAU } else { 0.0 })
}

/// The fit passes through a row for each coefficient, which puts those rows at the peak of the kernel whatever the
/// density is. This is the share of the mean curvature that the other rows give.
pub(super) fn earned_share(smoothing: f64, curvature: f64, rank: usize, rows: usize) -> f64 {
    (1.0 - rank as f64 / (4.0 * smoothing * curvature * rows as f64)).max(LEAST_EARNED)
}
