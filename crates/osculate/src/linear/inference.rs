//! The summary of a linear model, from the data that it was fitted to.

use osculate_numerics::work::Work;

use super::LinearSettings;
use crate::fit::Prepared;
use crate::inference::Inference;
use crate::{Data, Dataset, Error, Model, ModelKind, Result, StandardErrors, Summary};

impl Model {
    /// Standard errors for a linear model, given the data that it was fitted to. Weights divide the variance. `robust`
    /// asks for HC0 errors.
    pub fn summarize(&self, data: &Dataset<'_>, robust: bool) -> Result<Summary> {
        self.summarize_with(data, if robust { StandardErrors::Hc0 } else { StandardErrors::Classical })
    }

    /// The same with any kind of errors. They allow for any clusters that the data has.
    pub fn summarize_with(&self, data: &Dataset<'_>, errors: StandardErrors) -> Result<Summary> {
        self.require_one_target("a summary")?;
        Data::Dataset(data).require_one_target("a summary")?;
        if self.kind() == ModelKind::Additive {
            let is_plain = errors == StandardErrors::Classical && data.keys.clusters.is_empty();
            return if is_plain {
                self.kept_summary()
            } else {
                Err(Error::setting("robust", "errors and clusters are for linear models"))
            };
        }
        let settings = serde_json::from_str::<LinearSettings>(&self.settings_json()).ok();
        let Some(settings) = settings.filter(|_| self.kind() == ModelKind::Linear) else {
            return Err(Error::Model("only a linear or additive model has a summary".into()));
        };
        let (work, encoder) = (Work::new(self.threads(), None, None), self.encoder());
        let source = Data::Dataset(data).encode(&work, encoder)?;
        if source.in_memory().is_some_and(|rows| (0..rows.len()).all(|row| rows.weight(row) == 0.0)) {
            return Err(Error::data("there are no rows with weight to summarise"));
        }
        let is_sparse = source.in_memory().is_some_and(|rows| rows.features.dense_width == 0);
        let prepared = Prepared::new(&work, encoder.clone(), source, is_sparse)?;
        let objective = &prepared.objective(&work, settings.options.fit_intercept)?;
        let alpha = settings.alpha.resolve(objective.sums.weight)?.unwrap_or(0.0);
        let penalty = &prepared.penalty(objective.layout, alpha, settings.l1_ratio, settings.standardize)?;
        let (coefficients, separating) = (&self.coefficients_for(objective), self.separating());
        let clusters = data.keys.clusters();
        let inference =
            Inference { encoder, objective, penalty, coefficients, separating, errors, clusters: clusters.as_ref() };
        Ok(inference.run(&work, false)?.0)
    }

    /// A copy of the summary that was kept at the fit.
    #[doc(hidden)]
    pub fn kept_summary(&self) -> Result<Summary> {
        let lost = || Error::Model("the model has no summary, as its coefficients were changed after the fit".into());
        self.summary().cloned().ok_or_else(lost)
    }
}
