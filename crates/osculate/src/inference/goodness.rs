//! How well a model fits as a whole, whatever its design: its deviance, its dispersion and its likelihood.

use osculate_engine::loss::Dispersion;
use osculate_engine::newton::Control;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Likelihood, LikelihoodSums, TypicalRow};
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::{Problem, null_model};
use osculate_numerics::work::Work;

use super::MOST_RESIDUALS;
use super::errors::is_overdispersed;
use crate::encode::Response;
use crate::model::{Intervals, Scatter};
use crate::{Result, Summary};

/// A row of less than this share of the mean weight has as good as been left out.
const NEGLIGIBLE_WEIGHT: f64 = 0.01;

/// Some coefficients of an objective, and how the rows lie about them.
pub(crate) struct Goodness<'a> {
    pub objective: &'a RowObjective<'a>,
    pub response: &'a Response,
    coefficients: &'a [f64],
    /// Whether a row stands for as many observations as its weight.
    pub are_counts: bool,
    pub sums: LikelihoodSums,
    /// The degrees of freedom of the coefficients and of any thresholds.
    pub df: f64,
}

impl<'a> Goodness<'a> {
    pub fn measure(
        work: &Work<'_>,
        objective: &'a RowObjective<'a>,
        response: &'a Response,
        coefficients: &'a [f64],
        are_counts: bool,
        df: f64,
    ) -> Result<Self> {
        let unmeasured = Self { objective, response, coefficients, are_counts, sums: LikelihoodSums::default(), df };
        Ok(Self { sums: unmeasured.sums_at(work, 1.0)?, ..unmeasured })
    }

    fn sums_at(&self, work: &Work<'_>, dispersion: f64) -> Result<LikelihoodSums> {
        let Self { objective, response, are_counts, .. } = *self;
        let least_weight =
            if are_counts { 0.0 } else { NEGLIGIBLE_WEIGHT * objective.sums.weight / objective.sums.rows as f64 };
        let pass = Likelihood {
            at: objective.scored(work, self.coefficients, 0.0)?,
            dispersion,
            exposures: response.sides.exposure.is_some(),
            typical: TypicalRow { least_weight, are_counts, exposure_weight: response.exposure_weight() },
        };
        objective.sweep(work, &objective.view, &pass)
    }

    pub fn kind(&self) -> Dispersion {
        self.objective.family.with(|loss| loss.dispersion())
    }

    pub fn observations(&self) -> f64 {
        if self.are_counts { self.objective.sums.weight } else { self.objective.sums.rows as f64 }
    }

    pub fn df_residual(&self) -> f64 {
        (self.observations() - self.df).max(0.0)
    }

    /// Pearson's statistic over its degrees of freedom.
    pub fn pearson(&self) -> f64 {
        self.sums.pearson / self.df_residual()
    }

    /// The mean loss, less its saturated value.
    pub fn loss(&self) -> f64 {
        self.objective.excess(self.sums.value)
    }

    /// That of classical errors, if it can be estimated.
    pub fn dispersion(&self) -> Option<f64> {
        let dispersion = match self.kind() {
            Dispersion::Known => 1.0,
            Dispersion::Pearson | Dispersion::Gaussian => self.pearson(),
            Dispersion::Sandwich => self.pearson() * self.objective.sums.weight / self.sums.curvature,
        };
        Some(dispersion).filter(|dispersion| dispersion.is_finite() && dispersion.is_sign_positive())
    }

    /// With no estimates yet.
    pub fn summary(&self, work: &Work<'_>) -> Result<Summary> {
        let Self { objective, .. } = *self;
        let rows = objective.sums.rows;
        let kind = self.kind();
        let mut log_likelihood = self.sums.log_likelihood;
        if kind != Dispersion::Known && !log_likelihood.is_nan() {
            let likeliest = if kind == Dispersion::Gaussian { self.sums.pearson / rows as f64 } else { self.pearson() };
            log_likelihood =
                if self.dispersion().is_some() { self.sums_at(work, likeliest)?.log_likelihood } else { f64::NAN };
        }
        let estimates_theta = objective.family.theta().is_some() && !objective.family.is_fixed();
        let mut parameters = self.df + f64::from(estimates_theta);
        if objective.family.has_risk_sets() {
            // The intercept is no parameter of a partial likelihood.
            parameters -= 1.0;
            log_likelihood -= objective.sums.saturated;
        }
        Ok(Summary {
            rows,
            df_residual: self.df_residual(),
            dispersion: self.dispersion(),
            deviance: 2.0 * objective.sums.weight * self.loss(),
            null_deviance: 2.0 * objective.sums.weight * self.null_loss(work)?,
            aic: Some(2.0 * (parameters - log_likelihood)).filter(|aic| aic.is_finite()),
            is_studentised: kind != Dispersion::Known,
            ..Summary::default()
        })
    }

    /// The loss of the best model with no features, which for an ordinal model has thresholds of its own.
    fn null_loss(&self, work: &Work<'_>) -> Result<f64> {
        let mut bare = self.objective.intercept_only();
        let Some(thresholds) = bare.family.thresholds() else { return Ok(null_model(work, &bare)?.loss) };
        bare.family =
            bare.family.with_class_weights(&vec![1.0; thresholds.as_slice().len() + 1]).unwrap_or(bare.family);
        let control = Control { tol: 1e-13, observed: false, certify: false, ..Control::default() };
        let mut problem = Problem::new(work, bare.clone(), Penalty::none(bare.layout), control)?;
        Ok(problem.minimise(work, None, &mut Vec::new())?.point.loss)
    }

    /// How a new row scatters, whatever the unit of the weights. Overdispersion is a straight line in the mean, which
    /// takes in both a constant factor and the negative binomial's variance.
    fn scatter(&self) -> Scatter {
        let sums = self.sums.scatter;
        let factor = self.observations() / self.df_residual() / sums.rows;
        let dispersion = factor * sums.residuals;
        if self.kind() != Dispersion::Known {
            return Scatter { dispersion: if dispersion.is_finite() { dispersion } else { 0.0 }, rise: 0.0 };
        }
        if !is_overdispersed(self.objective.family, dispersion, self.df_residual()) {
            return Scatter { dispersion: 1.0, rise: 0.0 };
        }
        let mean = sums.means / sums.rows;
        let slope = factor * (sums.products - mean * sums.residuals) / (sums.squared_means / sums.rows - mean * mean);
        let rise = slope.max(0.0).min((dispersion - 1.0) / mean);
        let rise = if mean > 0.0 { rise } else { 0.0 };
        Scatter { dispersion: dispersion - rise * mean, rise }
    }

    /// What intervals need, beside a covariance.
    pub fn intervals(&self, work: &Work<'_>, summary: &Summary) -> Result<Intervals> {
        let mut residuals = Vec::new();
        if Intervals::need_residuals(self.objective.family) {
            let rows = self.objective.own_outcomes(work, self.coefficients, MOST_RESIDUALS)?;
            residuals.extend(rows.iter().map(|row| Intervals::residual(self.response, row)));
        }
        Ok(Intervals::of_fit(summary.df_of_tests(), self.scatter(), residuals))
    }
}
