//! Kernel machines on Nystrom centres.

mod auto;
mod blended;
mod centers;
mod pose;
mod steps;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{
    Alpha, Clip, Data, Dataset, Error, Kernel, Loss, Model, Options, Report, Result, Run, Solver, Table, pipeline,
};

/// Where the centres come from. `parse` reads the names of the ways to draw them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
#[non_exhaustive]
pub enum Centers {
    /// Each is a random mixture of a row and its two nearest neighbours, so that none is a training row.
    #[default]
    Blended,
    /// They are training rows, drawn uniformly among the distinct ones.
    Uniform,
    /// They are training rows, drawn by approximate ridge leverage scores.
    Leverage,
    /// The user's own: rows like the data's, or a matrix of its features.
    Given(Table<'static>),
}

impl FromStr for Centers {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "blended" => Ok(Self::Blended),
            "uniform" => Ok(Self::Uniform),
            "leverage" => Ok(Self::Leverage),
            _ => Err(Error::setting("centers", format!("must be one of blended, uniform, leverage, not '{name}'"))),
        }
    }
}

impl TryFrom<String> for Centers {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Centers> for &'static str {
    fn from(centers: Centers) -> Self {
        match centers {
            Centers::Blended => "blended",
            Centers::Uniform => "uniform",
            Centers::Leverage => "leverage",
            Centers::Given(_) => "given",
        }
    }
}

/// The kernel's gamma. A number converts with `into()`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gamma {
    /// The median pair of distinct rows is one length scale apart.
    Median,
    /// 1 / (columns x the variance of all cells), as in scikit-learn's `SVC`.
    Scale,
    /// 1 / columns, likewise.
    Auto,
    /// This number.
    Value(f64),
    /// One for each feature column, in order. A category's holds for all its levels.
    ByColumn(Vec<f64>),
}

impl From<f64> for Gamma {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

/// Settings of a kernel machine. The penalty is the squared RKHS norm.
///
/// ```
/// use osculate::{Dataset, KernelSettings, Table, Target};
///
/// let x: Vec<f64> = (0..200).map(|i| f64::from(i) / 30.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let (model, _) = KernelSettings::default().fit(&Dataset::new(Table::dense(&x, 1)?, Target::numbers(y))?)?;
///
/// let prediction = model.predict(&Table::dense(vec![2.5], 1)?)?;
/// assert!((prediction.mean(0) - 2.5f64.sin()).abs() < 1e-3);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelSettings {
    /// The loss. By default squared.
    #[serde(flatten)]
    pub loss: Loss,
    /// The strength of the penalty. By default it is chosen.
    #[default(Alpha::Auto)]
    pub alpha: Alpha,
    /// The kernel.
    pub kernel: Kernel,
    /// Its gamma. By default from the median distance.
    #[default(Gamma::Median)]
    pub gamma: Gamma,

    /// For the polynomial kernel.
    #[default(3)]
    pub degree: u32,
    /// For the polynomial kernel.
    #[default(1.0)]
    pub coef0: f64,
    /// By default 2,000 + 3 sqrt(rows), or every distinct row if they are fewer, within the memory limit.
    pub n_centers: Option<usize>,
    /// Where they come from.
    pub centers: Centers,
    /// The features, as R writes terms, such as `log(x) + region`. By default each column is one.
    pub formula: Option<String>,
    /// Whether the kernel sees numeric columns at unit variance. By default it does.
    #[default(true)]
    pub standardize: bool,
    /// The optimiser.
    pub solver: Solver,
    /// What to do about wild labels in a regression. By default nothing.
    #[default(Clip::Off)]
    pub clip: Clip,
    /// Settings that all estimators of tables share.
    #[default(Options { missing: crate::Missing::Auto, ..Options::default() })]
    pub options: Options,
    /// The share of its usual work that learning a kernel takes. It is less for a small sample that is fitted in haste.
    #[serde(skip)]
    #[default(1.0)]
    pub(crate) effort: f64,
}

impl KernelSettings {
    /// Fits a model.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, or with an observer.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        pipeline::fit(self, data, run)
    }
}
