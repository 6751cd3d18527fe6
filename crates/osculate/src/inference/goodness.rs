//! How well a model fits as a whole, whatever its design: its deviance, its dispersion and its likelihood.

use osculate_engine::loss::{Dispersion, Family, Thresholds};
use osculate_engine::newton::Control;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::Likelihood;
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::{Problem, null_model};
use osculate_numerics::work::Work;

use super::MOST_RESIDUALS;
use crate::distributions::wald_tail;
use crate::encode::Response;
use crate::model::{Covariance, Intervals};
use crate::{Result, Summary};

/// Targets are overdispersed if Pearson's statistic is this many times its degrees of freedom, which makes errors a
/// tenth too small, and if chance explains that less often than this.
const OVERDISPERSED: f64 = 1.2;
const BY_CHANCE: f64 = 1e-3;

/// Some coefficients of an objective, with what is known of them.
pub(crate) struct Goodness<'a> {
    pub objective: &'a RowObjective<'a>,
    pub response: &'a Response,
    pub coefficients: &'a [f64],
    /// The mean loss there, less its saturated value, and the mean curvature.
    pub loss: f64,
    pub curvature: f64,
    /// The degrees of freedom of the coefficients and of any thresholds.
    pub df: f64,
}

impl Goodness<'_> {
    /// A summary with no estimates yet. Beside it is Pearson's statistic over its degrees of freedom.
    pub fn summary(&self, work: &Work<'_>) -> Result<(Summary, f64)> {
        let Self { objective, .. } = *self;
        let kind = objective.family.with(|loss| loss.dispersion());
        let rows = objective.sums.rows;
        let df_residual = rows as f64 - self.df;
        let likelihood = |dispersion| {
            let at = objective.scored(self.coefficients, 0.0);
            let exposures = self.response.sides.exposure.is_some();
            objective.sweep(work, &objective.view, &Likelihood { at, dispersion, exposures })
        };
        let (pearson, mut log_likelihood) = likelihood(1.0)?;
        let estimated = pearson / df_residual;
        let dispersion = match kind {
            Dispersion::Known => 1.0,
            Dispersion::Pearson | Dispersion::Gaussian => estimated,
            Dispersion::Sandwich => estimated / self.curvature,
        };
        let dispersion = Some(dispersion).filter(|dispersion| dispersion.is_finite() && dispersion.is_sign_positive());
        if dispersion.is_some() && kind != Dispersion::Known && !log_likelihood.is_nan() {
            let likeliest = if kind == Dispersion::Gaussian { pearson / rows as f64 } else { estimated };
            log_likelihood = likelihood(likeliest)?.1;
        }
        let estimates_theta = objective.family.theta().is_some() && !objective.family.is_fixed();
        let summary = Summary {
            rows,
            df_residual,
            dispersion,
            deviance: 2.0 * objective.sums.weight * self.loss,
            null_deviance: 2.0 * objective.sums.weight * self.null_loss(work)?,
            aic: Some(2.0 * (self.df + f64::from(estimates_theta) - log_likelihood)).filter(|aic| aic.is_finite()),
            is_studentised: kind != Dispersion::Known,
            ..Summary::default()
        };
        Ok((summary, estimated))
    }

    /// The loss of the best model with no features, which for an ordinal model has thresholds of its own.
    fn null_loss(&self, work: &Work<'_>) -> Result<f64> {
        let mut bare = self.objective.intercept_only();
        let Some(thresholds) = bare.family.thresholds() else { return Ok(null_model(work, &bare)?.loss) };
        let even = Thresholds::of_weights(&vec![1.0; thresholds.as_slice().len() + 1]).unwrap_or(*thresholds);
        bare.family = Family::Ordinal { thresholds: even };
        let control = Control { tol: 1e-13, observed: false, certify: false, ..Control::default() };
        let mut problem = Problem::new(work, bare.clone(), Penalty::none(bare.layout), control)?;
        Ok(problem.minimise(work, None, &mut Vec::new())?.point.loss)
    }

    /// If the targets vary more than the loss allows: by how much, and the cure.
    pub fn overdispersion(&self, pearson: f64) -> Option<(String, &'static str)> {
        let df = self.objective.sums.rows as f64 - self.df;
        let cure = self.objective.family.with(|loss| loss.cure_for_overdispersion())?;
        let finding = format!("the counts are overdispersed: they vary {pearson:.2} times as much as the loss assumes");
        (pearson > OVERDISPERSED && wald_tail(pearson * df, df, None) < BY_CHANCE).then_some((finding, cure))
    }

    /// What intervals need. An additive model keeps a covariance of its own.
    pub fn intervals(&self, work: &Work<'_>, covariance: Option<Covariance>, summary: &Summary) -> Result<Intervals> {
        let mut residuals = Vec::new();
        if Intervals::need_residuals(self.objective.family) {
            let rows = self.objective.outcomes(work, self.coefficients, MOST_RESIDUALS)?;
            residuals.extend(Intervals::residuals(self.response, &rows));
        }
        Ok(Intervals::new(covariance, Some(summary), residuals))
    }
}
