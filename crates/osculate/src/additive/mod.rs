//! Additive models: a sum of smooth terms, each with a strength that restricted likelihood chooses.

mod approximation;
mod band_priors;
mod banding;
mod bands;
mod bases;
mod blocks;
mod conclusion;
mod errors;
mod fellner_schall;
mod fit;
mod forecast;
mod held_out;
mod hyperprior;
mod marginal;
mod monotone;
mod monotone_linear;
mod observations;
mod paired;
mod pairs;
mod pilot;
mod pinball;
mod posterior;
mod quadratic;
mod reml;
mod root;
mod smooth_term;
mod steps;
mod summary;
mod tails;
mod tests_of_terms;
mod text;
mod unseen_knots;

use std::sync::Arc;

pub use banding::Banding;
pub use monotone::Monotone;
pub(crate) use monotone_linear::solve_in_order;
pub(crate) use paired::Paired;
pub(crate) use pilot::Pilot;
use serde::{Deserialize, Serialize};
pub(crate) use text::prepare_smooths;

use crate::{
    Clip, Data, Dataset, Loss, Missing, Model, Options, Report, Result, Run, Solver, StandardErrors, pipeline,
};

/// Settings of an additive model.
///
/// ```
/// use osculate::{AdditiveSettings, Column, Dataset, Table, Target};
///
/// let hours: Vec<f64> = (0..240).map(|row| f64::from(row % 24)).collect();
/// let load: Vec<f64> = hours.iter().enumerate().map(|(row, hour)| (hour / 4.0).sin() + 0.01 * (row % 7) as f64).collect();
/// let data = Dataset::new(Table::from_columns(vec![Column::numbers("hour", hours)])?, Target::numbers(load))?;
///
/// let mut settings = AdditiveSettings::default();
/// settings.formula = Some("s(hour)".into());
/// let (model, report) = settings.fit(&data)?;
/// assert!(report.certified && model.additive_terms()[0].edf > 3.0);
/// assert!((model.predict_row(&[("hour", 6.0.into())])?.mean(0) - 1.5f64.sin()).abs() < 0.05);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct AdditiveSettings {
    /// The loss. By default squared.
    #[serde(flatten)]
    pub loss: Loss,

    /// The terms, as R and mgcv write them. By default each number has a smooth, and each category shrunk levels.
    pub formula: Option<String>,
    /// The most pairs of columns to look for. By default those that pay, or none if there is a formula.
    pub interactions: Option<usize>,
    /// Columns, each with the way in which the prediction must follow it.
    pub monotone: Vec<(String, Monotone)>,
    /// Makes it a short model of steps, which are chosen to follow the smooth model and then fitted to the data.
    pub bands: Option<Banding>,
    /// That smooth model, if it has been fitted already.
    #[serde(skip)]
    pub(crate) smooth: Option<Arc<Model>>,
    /// The optimiser of the last fit, at the strengths that Newton steps have chosen.
    pub solver: Solver,
    /// The kind of standard errors that its summary and its intervals have.
    pub errors: StandardErrors,
    /// What to do about wild labels in a regression. By default nothing.
    #[default(Clip::Off)]
    pub clip: Clip,
    /// Settings that all estimators of tables share. Here missing cells are accepted by default.
    #[default(Options { missing: Missing::Fill, ..Options::default() })]
    pub options: Options,
}

impl AdditiveSettings {
    /// Fits a model.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, or with an observer.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        pipeline::fit(self, data, run)
    }

    /// Whether its terms are settled before they are fitted.
    fn is_written(&self) -> bool {
        self.formula.is_some() || self.bands.is_some()
    }
}
