//! The robust single neuron (Wang, Zarifis, Diakonikolas and Diakonikolas, "Robustly Learning a Single Neuron via
//! Sharpness").

mod ball;

mod diagnostics;
mod link;
mod sgd;
mod single_index;
mod steps;
mod stream;
mod surrogate;

use serde::{Deserialize, Serialize};

use crate::{Activation, Alpha, Clip, Data, Dataset, Model, Options, Report, Result, Run, Solver, pipeline};

/// Settings of a single neuron, sigma(w.x + b), fitted through a convex surrogate of its squared error.
///
/// ```
/// use osculate::{Dataset, NeuronSettings, Table, Target};
///
/// let x: Vec<f64> = (0..2000).map(|i| f64::from(i) / 500.0 - 2.0).collect();
/// let mut y: Vec<f64> = x.iter().map(|x| (3.0 * x - 1.0).max(0.0)).collect();
/// y[1500] = 1e6;
/// let (model, _) = NeuronSettings::default().fit(&Dataset::new(Table::dense(&x, 1)?, Target::numbers(y))?)?;
/// assert!((model.coefficients()[0] - 3.0).abs() < 0.02);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct NeuronSettings {
    /// The activation sigma.
    pub activation: Activation,
    /// Newton, or the paper's SGD.
    pub solver: Solver,
    /// The strength of the penalty. By default 0.
    #[default(Alpha::Value(0.0))]
    pub alpha: Alpha,
    /// The L1 share of the penalty.
    pub l1_ratio: f64,
    /// Whether the penalty sees numeric columns at unit variance.
    pub standardize: bool,
    /// The features, as R writes terms, such as `log(x) + a*b`. By default each column is one.
    pub formula: Option<String>,
    /// Where labels are clipped.
    #[default(Clip::Auto)]
    pub clip: Clip,
    /// A bound on the norm of w.
    pub radius: Option<f64>,
    /// Whether to go on to lower the true squared error. By default it does.
    #[default(true)]
    pub refine: bool,
    /// For SGD. By default from the data.
    pub learning_rate: Option<f64>,
    /// For SGD. By default from the data.
    pub batch_size: Option<usize>,
    /// Settings that all estimators of tables share.
    pub options: Options,
}

impl NeuronSettings {
    /// Fits a model. The report describes the surrogate solve, or the rounds that learn an activation.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, or with an observer.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        pipeline::fit(self, data, run)
    }
}
