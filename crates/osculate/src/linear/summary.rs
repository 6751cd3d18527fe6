//! The summary of a linear model, from the data that it was fitted to.

use osculate_numerics::work::Work;

use super::LinearSettings;
use crate::capabilities::Feature;
use crate::data::several_targets;
use crate::encode::RowEncoder;
use crate::fit::Prepared;
use crate::inference::Inference;
use crate::{Data, Error, Model, ModelKind, Result, StandardErrors, Summary};

impl Model {
    /// Standard errors for a linear model, given the data that it was fitted to. Weights divide the variance, and the
    /// errors allow for any clusters that the data has. An additive model gives the summary that it kept.
    pub fn summarize_with<'d>(&self, data: impl Into<Data<'d>>, errors: StandardErrors) -> Result<Summary> {
        self.summarize_rows(data.into(), errors)
    }

    fn summarize_rows(&self, data: Data<'_>, errors: StandardErrors) -> Result<Summary> {
        let uses =
            self.uses().with(Feature::Summary).with_if(Feature::RobustErrors, errors != StandardErrors::Classical);
        uses.check()?;
        let work = Work::new(self.threads(), None, None);
        let overview = data.overview(&work)?;
        if overview.has_several_targets {
            return Err(several_targets());
        }
        let keys = overview.keys.codes(0)?;
        let clusters = keys.clusters();
        uses.with_if(Feature::Clusters, clusters > 0).check()?;
        if self.kind() == ModelKind::Additive {
            return self.kept_summary();
        }

        let settings: LinearSettings = self.settings()?;
        let encoder = RowEncoder { keys: keys.into(), ..self.encoder().clone().into() };
        let source = data.encode(&work, &encoder)?;
        if source.in_memory().is_some_and(|rows| (0..rows.len()).all(|row| rows.weight(row) == 0.0)) {
            return Err(Error::data("there are no rows with weight to summarise"));
        }
        let is_sparse = overview.is_sparse && self.encoder().encoding.is_bare_matrix();
        let prepared = Prepared::new(&work, encoder, source, is_sparse)?;
        let objective = &prepared.objective(&work, settings.options.fit_intercept)?;
        let alpha = settings.alpha.resolve(objective.sums.weight)?.unwrap_or(0.0);
        let inference = Inference {
            encoder: self.encoder(),
            objective,
            penalty: &prepared.penalty(objective.layout, alpha, settings.l1_ratio, settings.standardize)?,
            coefficients: &self.coefficients_for(objective),
            separating: self.separating(),
            errors,
            clusters,
        };
        Ok(inference.run(&work, false)?.0)
    }

    /// A copy of the summary that was kept at the fit.
    #[doc(hidden)]
    pub fn kept_summary(&self) -> Result<Summary> {
        self.require(Feature::Summary)?;
        let lost = || Error::Model("the model has no summary, as its coefficients were changed after the fit".into());
        self.summary().cloned().ok_or_else(lost)
    }
}
