//! The summary of a model and the leverage of its rows, from the data that it was fitted to.

use osculate_engine::objective::RowObjective;
use osculate_numerics::work::Work;

use crate::capabilities::Feature;
use crate::data::several_targets;
use crate::encode::RowEncoder;
use crate::fit::{LabelEdit, Prepared};
use crate::inference::Inference;
use crate::model::{Predictor, Signature};
use crate::{
    AdditiveSettings, Clip, Data, Error, LinearSettings, Model, ModelKind, Result, Run, StandardErrors, Summary,
};

impl Model {
    /// Standard errors for a linear or additive model. `data` must be that of the fit, with its weights, offsets and
    /// any groups or times. Weights divide the variance, and the errors allow for any clusters that the data has.
    ///
    /// An additive model is fitted again, unless it has kept the errors that are asked for.
    pub fn summarize_with<'d>(&self, data: impl Into<Data<'d>>, errors: StandardErrors) -> Result<Summary> {
        self.summarize_rows(data.into(), errors)
    }

    fn summarize_rows(&self, data: Data<'_>, errors: StandardErrors) -> Result<Summary> {
        self.uses().with(Feature::Summary).with_if(Feature::RobustErrors, errors.are_robust()).check()?;
        let work = Work::new(self.threads(), None, None);
        if self.kind() == ModelKind::Additive {
            return self.summarize_additive(&work, data, errors);
        }
        self.with_linear_fit(&work, data, |prepared, inference| {
            if errors == StandardErrors::Auto && !prepared.keys.has_clusters {
                self.check_keys(prepared, ", or ask for classical errors")?;
            }
            let are_counts = errors == StandardErrors::Auto && prepared.are_counts(&work, inference.objective)?;
            let mut summary = Inference { errors, are_counts, ..inference }.run(&work, false)?.0;
            summary.notes.extend(self.settings::<LinearSettings>()?.monotone_note());
            Ok(summary)
        })
    }

    /// The leverage of each row in a linear model, as R's `hatvalues` has it. `data` must be that of the fit.
    pub fn leverage<'d>(&self, data: impl Into<Data<'d>>) -> Result<Vec<f64>> {
        self.require(Feature::Leverage)?;
        let work = Work::new(self.threads(), None, None);
        self.with_linear_fit(&work, data.into(), |_, inference| inference.leverages(&work))
    }

    /// Poses the problem of the fit again.
    fn with_linear_fit<T>(
        &self,
        work: &Work<'_>,
        data: Data<'_>,
        body: impl FnOnce(&Prepared<'_>, Inference<'_>) -> Result<T>,
    ) -> Result<T> {
        let settings: LinearSettings = self.settings()?;
        self.label_edit(settings.clip).apply(data, |data| {
            let prepared = self.prepare(work, data)?;
            let objective = &prepared.objective(work, settings.options.fit_intercept)?;
            let coefficients = &self.coefficients_for(objective);
            self.check_rows(work, &prepared, objective, coefficients)?;
            let alpha = settings.alpha.resolve(objective.sums.weight)?.unwrap_or(0.0);
            let inference = Inference {
                encoder: self.encoder(),
                objective,
                penalty: &settings.penalty(&prepared, objective.layout, alpha)?,
                coefficients,
                separating: self.separating(),
                errors: StandardErrors::Classical,
                keys: &prepared.keys,
                are_counts: false,
            };
            body(&prepared, inference)
        })
    }

    fn summarize_additive(&self, work: &Work<'_>, data: Data<'_>, errors: StandardErrors) -> Result<Summary> {
        let kept = self.kept_summary()?;
        let mut settings: AdditiveSettings = self.settings()?;
        let is_kept = self.on_data_of_additive_fit(work, data, |prepared| {
            let is_kept = errors == settings.errors && !prepared.keys.has_clusters;
            if !is_kept {
                self.check_keys(prepared, "")?;
            }
            Ok(is_kept)
        })?;
        if is_kept {
            return Ok(kept);
        }
        settings.errors = errors;
        settings.options.threads = self.threads();
        settings.fit_with(data, Run::default())?.0.kept_summary()
    }

    /// Encodes the data for `body`, and refuses any other than that of the fit.
    pub(crate) fn on_data_of_additive_fit<T>(
        &self,
        work: &Work<'_>,
        data: Data<'_>,
        body: impl FnOnce(&Prepared<'_>) -> Result<T>,
    ) -> Result<T> {
        self.label_edit(self.settings::<AdditiveSettings>()?.clip).apply(data, |data| {
            let prepared = self.prepare(work, data)?;
            if let Predictor::Additive { grid, .. } = &self.plan().predictor {
                let objective = prepared.objective(work, true)?.on_nodes(grid.clone());
                self.check_rows(work, &prepared, &objective, self.raw_coefficients())?;
            }
            body(&prepared)
        })
    }

    /// What `clip` did to the labels.
    fn label_edit(&self, clip: Clip) -> LabelEdit {
        match clip {
            Clip::Value(level) => LabelEdit::Winsorise(level),
            _ => LabelEdit::Drop(vec![self.signature().map_or(Vec::new(), |signature| signature.left_out.clone())]),
        }
    }

    fn prepare<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<Prepared<'d>> {
        let overview = data.overview(work)?;
        if overview.has_several_targets {
            return Err(several_targets());
        }
        let encoder = RowEncoder { keys: overview.keys.codes(0)?.into(), ..self.encoder().clone().into() };
        let source = data.encode(work, &encoder, false)?;
        if source.in_memory().is_some_and(|rows| (0..rows.len()).all(|row| rows.weight(row) == 0.0)) {
            return Err(Error::data("there are no rows with weight"));
        }
        Prepared::new(work, encoder, source, overview.is_sparse && self.encoder().encoding.is_bare_matrix())
    }

    fn check_rows(
        &self,
        work: &Work<'_>,
        prepared: &Prepared<'_>,
        objective: &RowObjective<'_>,
        coefficients: &[f64],
    ) -> Result<()> {
        let Some(signature) = self.signature() else { return Ok(()) };
        let given = Signature::new(prepared, objective, objective.loss(work, coefficients)?, 0.0);
        // The fit saw other scores of its texts than the model gives.
        signature.check(&given, self.encoder().encoding.scored_texts.is_empty())
    }

    pub(crate) fn check_keys(&self, prepared: &Prepared<'_>, advice: &str) -> Result<()> {
        if self.signature().is_some_and(|signature| signature.has_keys) && !prepared.keys.has_positions() {
            return Err(Error::data(format!("the fit had groups or times: give them again for these rows{advice}")));
        }
        Ok(())
    }

    /// A copy of the summary that was kept at the fit.
    #[doc(hidden)]
    pub fn kept_summary(&self) -> Result<Summary> {
        self.require(Feature::Summary)?;
        let lost = || Error::Model("the model has no summary, as its coefficients were changed after the fit".into());
        self.summary().cloned().ok_or_else(lost)
    }
}
