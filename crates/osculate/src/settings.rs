//! Settings that several estimators share.

use std::collections::HashSet;

use osculate_engine::named_choices;
use osculate_engine::newton::Control;
use osculate_engine::settings::{between, not_negative, positive};
use osculate_numerics::work::{Observer, Work};
use serde::{Deserialize, Serialize};

use crate::{Error, Label, Link, Result};

named_choices! {
    /// What to do with a missing cell.
    Missing, "missing" {
        /// Refuse it.
        #[default]
        Error = "error",
        /// A number gets its column's mean, and an indicator if training had any. A category gets a level.
        Fill = "fill",
        /// Fill it for an additive model or a learned kernel, and refuse it for any other.
        Auto = "auto",
    }
}

/// The strength of the penalty. A number converts with `into()`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Alpha {
    /// Chosen along a path, by the estimated loss on new rows.
    Auto,
    /// Chosen in the same way among these.
    Among(Vec<f64>),
    /// This multiple of the penalty is added to the mean loss.
    Value(f64),
    /// scikit-learn's C: alpha = 1 / (C times the total weight).
    C(f64),
}

impl From<f64> for Alpha {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

impl Alpha {
    /// Whether the fit is to choose it.
    pub fn is_chosen(&self) -> bool {
        matches!(self, Self::Auto | Self::Among(_))
    }

    /// The number, unless it is to be chosen.
    pub(crate) fn resolve(&self, total_weight: f64) -> Result<Option<f64>> {
        match *self {
            Self::Auto => Ok(None),
            Self::Among(ref alphas) if alphas.is_empty() => {
                Err(Error::setting("alpha", "must have at least one number to choose from"))
            }
            Self::Among(ref alphas) => {
                alphas.iter().try_for_each(|&alpha| not_negative("alpha", alpha).map(drop)).map(|()| None)
            }
            Self::Value(alpha) => Ok(Some(not_negative("alpha", alpha)?)),
            Self::C(inverse) if inverse > 0.0 => Ok(Some(not_negative("1 / C", (inverse * total_weight).recip())?)),
            Self::C(inverse) => Err(Error::setting("C", format!("must be above 0, not {inverse}"))),
        }
    }
}

/// Weights for the classes, which multiply those of the rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClassWeight {
    /// All 1.
    #[default]
    Uniform,
    /// Every class gets the same total weight.
    Balanced,
    /// These weights, and 1 for other classes.
    Given(Vec<(Label, f64)>),
}

/// Settings of every estimator of tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Whether there is an intercept, which is never penalised.
    #[default(true)]
    pub fit_intercept: bool,
    /// The gap allowed, as a share of what the fit explains or leaves unexplained, whichever is less.
    /// By default 1e-8, or 5e-3 for a kernel model.
    pub tol: Option<f64>,
    /// The most Newton steps or epochs. By default 200 steps, or 1,000 epochs.
    pub max_iter: Option<usize>,
    /// Seconds. If the whole fit would take longer, the model is that of the largest sample that there is time for.
    pub time_limit: Option<f64>,
    /// By default `OMP_NUM_THREADS`, else every core that the process may use.
    pub threads: Option<usize>,
    /// Bytes that the fit may allocate. By default half of the machine's or container's memory.
    pub memory_limit: Option<u64>,
    /// Seeds every random choice.
    pub seed: u64,
    /// What to do with a missing cell.
    pub missing: Missing,
    /// More words and numbers that mark a missing cell, such as -999. The model and its exports keep to them.
    pub missing_values: Vec<String>,
    /// Columns of numbers, each with codes such as 999 for "never". Each code gets an effect of its own, apart from
    /// the column's slope or curve.
    pub special: Vec<(String, Vec<f64>)>,
    /// Columns to take as categories, even if they hold numbers, or a new value in every row.
    pub categorical: Vec<String>,
    /// Columns to take as free text, beside those that are found to be.
    pub text: Vec<String>,
    /// The name of the target. It is only recorded, so that the model can be evaluated on a file.
    pub target_column: Option<String>,
    /// A column of weights, which is not a feature.
    pub weight_column: Option<String>,
    /// A column added to the score, which is not a feature and is read again to predict.
    pub offset_column: Option<String>,
    /// A column E, for a loss with a log link: y / E is fitted with weight E, and predictions are times E.
    pub exposure_column: Option<String>,
    /// Weights for the classes.
    pub class_weight: ClassWeight,
    /// The positive class. With more than two classes, it is fitted against the rest.
    pub positive: Option<Label>,
    /// Columns, each with the level that gets no coefficient. For a smooth or shrunk levels, it is the value or the
    /// level that has the factor 1 in the rating table and the pictures.
    pub references: Vec<(String, String)>,
    /// Pairs of categorical columns whose combinations get coefficients too.
    pub crosses: Vec<(String, String)>,
    /// Hashes all indicators into 2^bits features, so that no vocabulary is kept.
    pub hash_bits: Option<u32>,
    /// By default the usual one of the loss. Two classes, ordered ones and shares may have the probit or the
    /// complementary log-log, and least squares the log.
    pub link: Option<Link>,
    /// For the binomial loss: a column of weights that are trials. The target is a share of them, or counts successes.
    pub trials_column: Option<String>,
    /// For the Cox loss: a column that says which times ended in an event. See
    /// [`Dataset::with_events`](crate::Dataset::with_events).
    pub event_column: Option<String>,
    /// For the Cox loss: columns whose combinations of levels each have a baseline hazard of their own.
    pub strata_columns: Vec<String>,
    /// For the ordinal loss: the classes, lowest first. Numbers need none.
    pub order: Vec<Label>,
    /// Whether the model keeps what [`Model::predict_interval`](crate::Model::predict_interval) needs.
    pub intervals: bool,
}

impl Options {
    /// The stopping rule and the seed.
    pub(crate) fn control(&self, default_tol: f64) -> Control {
        let max_steps = self.max_iter.unwrap_or(Control::default().max_steps);
        Control { tol: self.tol.unwrap_or(default_tol), max_steps, seed: self.seed, ..Control::default() }
    }

    /// With the stopping rule that was used.
    pub(crate) fn resolved(&self, control: &Control) -> Self {
        Self { tol: Some(control.tol), max_iter: Some(control.max_steps), ..self.clone() }
    }

    fn check_crosses(&self) -> Result<()> {
        let mut seen = HashSet::new();
        match self
            .crosses
            .iter()
            .find(|(left, right)| left == right || !seen.insert((left.min(right), left.max(right))))
        {
            Some((left, right)) => {
                Err(Error::setting("crosses", format!("repeats a column or a pair in {left}:{right}")))
            }
            None => Ok(()),
        }
    }

    /// Checks the settings, and sets up the threads and limits that they ask for.
    pub(crate) fn work<'a>(&self, observer: Option<Observer<'a>>) -> Result<Work<'a>> {
        self.tol.map(|tol| not_negative("tol", tol)).transpose()?;

        self.hash_bits.map(|bits| between("hash_bits", bits.into(), 1.0, 30.0)).transpose()?;
        self.check_crosses()?;
        self.threads.map(|threads| positive("threads", threads as f64)).transpose()?;
        self.memory_limit.map(|bytes| positive("memory_limit", bytes as f64)).transpose()?;
        Ok(Work::new(self.threads, self.memory_limit, observer))
    }
}
