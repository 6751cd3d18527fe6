//! A quantile's errors need the density of the targets at the fit. The smoothed loss has a kernel estimate of it as its
//! curvature (Powell, "Estimation of Monotonic Regression Models under Quantile Restrictions").

use osculate_engine::objective::RowObjective;
use osculate_engine::solve::weighted_quantile;
use osculate_numerics::linalg::usable;
use osculate_numerics::work::Work;

use crate::Result;
use crate::distributions::{critical_value, normal_quantile};

/// Rows beyond these would tell the window no better.
const MOST_ROWS: f64 = 2e5;
/// Residuals below this share of the mean one are those of rows that the fit passes through.
const PASSED_THROUGH: f64 = 1e-7;
/// The least share of the estimated density that counts as the data's own.
const LEAST_EARNED: f64 = 0.5;
/// For each coefficient, so many rows must lie on the far side of the quantile.
const ROWS_BEYOND: f64 = 1.0;

/// An objective whose curvature stands for the density of the targets at a fit.
pub(crate) struct Density<'a> {
    pub objective: RowObjective<'a>,
    /// 0 for a loss that has curvature of its own.
    smoothing: f64,
    /// Why there is none to be had, if there is not.
    pub obstacle: Option<&'static str>,
}

impl<'a> Density<'a> {
    /// The fit has so many degrees of freedom.
    pub fn new(work: &Work<'_>, objective: &RowObjective<'a>, at: &[f64], df: f64) -> Result<Self> {
        let Some(quantile) = objective.family.quantile() else {
            return Ok(Self { objective: objective.clone(), smoothing: 0.0, obstacle: None });
        };
        let (smoothing, is_tied) = smoothing(work, objective, at, quantile, df)?;
        let obstacle = if is_tied {
            Some("many targets are tied at the quantile, so its errors cannot be estimated")
        } else {
            (objective.sums.rows as f64 * quantile.min(1.0 - quantile) < ROWS_BEYOND * df)
                .then_some("too few rows lie beyond the quantile for its errors to be estimated")
        };
        let smoothing = usable(smoothing);
        Ok(Self { objective: objective.smoothed(smoothing), smoothing, obstacle })
    }

    /// What variances are to be multiplied by, given the mean curvature. The fit passes through a row for each
    /// coefficient, which puts those rows at the peak of the kernel whatever the density is. Only the others count.
    pub fn variance_factor(&self, curvature: f64, df: f64) -> f64 {
        if self.smoothing == 0.0 {
            return 1.0;
        }
        let passed = df / (4.0 * self.smoothing * curvature * self.objective.sums.rows as f64);
        (1.0 - passed).max(LEAST_EARNED).powi(-2)
    }
}

/// The smoothing whose kernel has the variance of a window between two quantiles of the residuals, as far apart as
/// Hall and Sheather's rule puts them. Beside it is whether ties fill so much of the window that there is no density.
fn smoothing(work: &Work<'_>, objective: &RowObjective<'_>, at: &[f64], quantile: f64, df: f64) -> Result<(f64, bool)> {
    let z = normal_quantile(quantile);
    let squared_density = (-z * z).exp() / std::f64::consts::TAU;
    let rule = critical_value(0.95, None).powi(2) * 1.5 * squared_density / (2.0 * z * z + 1.0);
    let reach = (rule / objective.sums.rows as f64).cbrt().min(0.9 * quantile.min(1.0 - quantile));
    let rows = objective.outcomes(work, at, MOST_ROWS)?;
    let mut residuals: Vec<(f64, f64)> = rows.iter().map(|row| (row.target - row.score, row.weight)).collect();
    let [low, high] = [quantile - reach, quantile + reach].map(|share| weighted_quantile(&mut residuals, share));
    let least = PASSED_THROUGH * residuals.iter().map(|row| row.0.abs()).sum::<f64>() / residuals.len() as f64;
    let weight_of = |most: f64| residuals.iter().filter(|row| row.0.abs() <= most).map(|row| row.1).sum::<f64>();
    let at_the_fit = residuals.iter().filter(|row| row.0.abs() <= least).count() as f64;
    let tied = weight_of(least) / weight_of(f64::INFINITY) * (1.0 - df / at_the_fit).max(0.0);
    Ok(((high - low) / std::f64::consts::TAU, high - low <= least || tied > reach))
}
