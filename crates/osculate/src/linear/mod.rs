//! Generalised linear models.

mod groups;
mod path;
mod steps;

pub use groups::L1Groups;
use osculate_engine::design::Layout;
use osculate_engine::penalty::Penalty;
pub use path::CoefficientPath;
use serde::{Deserialize, Serialize};

use crate::fit::Prepared;
use crate::{
    Alpha, Clip, Data, Dataset, Loss, Model, Monotone, Options, Preconditioner, Report, Result, Run, Solver,
    StandardErrors, pipeline,
};

/// Settings of a generalised linear model.
///
/// ```
/// use osculate::{Column, Dataset, LinearSettings, Loss, Status, Table, Target};
///
/// let table = Table::from_columns(vec![
///     Column::numbers("age", vec![23.0, 35.0, 47.0, 52.0, 61.0, 29.0]),
///     Column::categories("plan", ["basic", "plus", "basic", "plus", "basic", "plus"]),
/// ])?;
/// let data = Dataset::new(table, Target::classes(["left", "stayed", "stayed", "stayed", "left", "left"]))?;
///
/// let mut settings = LinearSettings::default();
/// settings.loss = Loss::Logistic;
/// settings.alpha = 0.01.into();
/// let (model, report) = settings.fit(&data)?;
/// assert!(report.status == Status::Converged && report.certified);
///
/// let prediction = model.predict_row(&[("plan", "plus".into()), ("age", 58.0.into())])?;
/// assert_eq!(prediction.label(0).unwrap().to_string(), "stayed");
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct LinearSettings {
    /// The loss. By default squared.
    #[serde(flatten)]
    pub loss: Loss,
    /// The strength of the penalty. By default 0.
    #[default(Alpha::Value(0.0))]
    pub alpha: Alpha,
    /// The L1 share of the penalty: 0 is ridge and 1 the lasso.
    pub l1_ratio: f64,
    /// Makes the L1 share a group lasso, under which all the coefficients of a group are zero or none is.
    pub l1_groups: Option<L1Groups>,

    /// Whether the penalty sees numeric columns at unit variance. Coefficients are in the user's units either way.
    pub standardize: bool,
    /// The optimiser.
    pub solver: Solver,
    /// How Newton approximates the Hessian.
    pub preconditioner: Preconditioner,
    /// Makes the model keep a [`Summary`](crate::Summary) with this kind of standard errors. Unless they are robust,
    /// they are left out above 2,000 coefficients.
    pub errors: Option<StandardErrors>,
    /// The terms, as R writes them, such as `log(x) + a*b`. By default each column is one.
    pub formula: Option<String>,
    /// Columns, each with the way in which the prediction must follow it.
    pub monotone: Vec<(String, Monotone)>,
    /// What to do about wild labels in a regression. By default nothing.
    #[default(Clip::Off)]
    pub clip: Clip,
    /// Settings that all estimators of tables share.
    pub options: Options,
}

impl LinearSettings {
    /// Fits a model.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, with an observer or a warm start.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        pipeline::fit(self, data, run)
    }

    /// What a summary must say of monotone terms.
    pub(crate) fn monotone_note(&self) -> Option<String> {
        let note = "errors, tests and any estimates without the penalty ignore that some terms are held monotone";
        (!self.monotone.is_empty()).then(|| note.into())
    }

    pub(crate) fn penalty(&self, prepared: &Prepared<'_>, layout: Layout, alpha: f64) -> Result<Penalty> {
        let penalty = prepared.penalty(layout, alpha, self.l1_ratio, self.standardize)?;
        match &self.l1_groups {
            Some(groups) if penalty.selects() => {
                Ok(penalty.with_groups(&groups.of_features(&prepared.encoder.encoding)?))
            }
            _ => Ok(penalty),
        }
    }
}
