//! A table of estimates with their errors, tests and intervals, and how it prints.

use std::fmt;

use osculate_engine::named_choices;
use serde::{Deserialize, Serialize};

use crate::distributions::{critical_value, two_sided_tail};

/// The level of the intervals in a table.
const LEVEL: f64 = 0.95;

named_choices! {
    /// How standard errors are estimated. Those after the second are sandwiches, which allow for unequal variances.
    StandardErrors, "robust" {
        /// Classical ones, unless the groups, the weights or overdispersion call for others.
        #[default]
        Auto = "auto",
        /// From the likelihood, as R has them. A loss that has none, and rows in clusters, get HC1 in its place.
        Classical = "classical",
        /// White's sandwich.
        Hc0 = "HC0",
        /// The same, times the rows over the residual degrees of freedom.
        Hc1 = "HC1",
        /// Each row's squared residual is divided by one less its leverage.
        Hc2 = "HC2",
        /// It is divided by the square of that.
        Hc3 = "HC3",
        /// For counts and shares: a sandwich that is never below the classical errors.
        Overdispersed = "overdispersed",
    }
}

impl StandardErrors {
    /// Whether they ask for a sandwich, whatever the data is like.
    #[doc(hidden)]
    pub fn are_robust(self) -> bool {
        !matches!(self, Self::Auto | Self::Classical)
    }
}

/// A Wald test that all the coefficients of a term are zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TermTest {
    /// The term.
    pub name: String,
    /// Its degrees of freedom.
    pub df: f64,
    /// An F statistic if the summary [`is_studentised`](Summary::is_studentised), else a chi-squared one.
    pub statistic: f64,
    /// The chance of one at least as large, were the term to have no effect.
    pub p_value: f64,
}

/// A table of estimates, intercept first. A softmax is shown as differences from its first class, and the
/// levels of a category as differences from its reference level. An ordinal model ends with its thresholds.
///
/// What the data cannot identify is `None`, and `notes` says why.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The name of each estimate.
    pub names: Vec<String>,
    /// The coefficients. After a penalty they are those of the fit without it, and so not the model's own.
    pub estimate: Vec<f64>,
    /// Their standard errors.
    pub std_error: Vec<Option<f64>>,

    /// Which kind they are.
    #[serde(default)]
    pub errors: StandardErrors,
    /// How many clusters they allow for, if any.
    #[serde(default)]
    pub clusters: Option<usize>,
    /// The covariance of the estimates, a row at a time, with NaN where it is unknown. It is empty if the summary is
    /// a linear model's of more than 250 estimates from a file, or an additive model's of more than 1,000 estimates.
    #[serde(skip)]
    pub covariance: Vec<f64>,
    /// The rows less the coefficients, or the clusters less one.
    #[serde(default)]
    pub df_residual: f64,
    /// Whether tests and intervals use Student's t on those degrees of freedom, and not the normal distribution. They
    /// do where the dispersion is estimated, and with clusters.
    #[serde(default)]
    pub is_studentised: bool,
    /// A test for each whole term that can have one.
    #[serde(default)]
    pub tests: Vec<TermTest>,
    /// Pearson's estimate, or 1 where the loss fixes it and the targets are not overdispersed.
    pub dispersion: Option<f64>,
    /// Twice the weighted sum of the losses, less that of a perfect fit. NaN in a table of marginal effects.
    pub deviance: f64,
    /// The same for the best model with no features.
    pub null_deviance: f64,
    /// Akaike's criterion, where the loss is a likelihood with a closed form.
    pub aic: Option<f64>,
    /// Rows that have weight.
    pub rows: usize,
    /// What to bear in mind.
    pub notes: Vec<String>,
    /// Standard errors of the model's own coefficients, as it lays them out.
    pub(crate) coefficient_errors: Vec<Option<f64>>,
    /// After a penalty, the estimates that those errors belong to. Otherwise empty.
    #[serde(default)]
    pub(crate) contrasts: Vec<Option<f64>>,
    /// For a linear model: where each estimate stands among its coefficients, with any thresholds after them.
    #[serde(default)]
    pub(crate) positions: Vec<usize>,
}

impl Summary {
    /// `None` for the normal distribution.
    pub(crate) fn df_of_tests(&self) -> Option<f64> {
        self.is_studentised.then_some(self.df_residual.max(1.0))
    }

    /// How many standard errors a 95% interval reaches on each side.
    pub(crate) fn critical_value(&self) -> f64 {
        critical_value(LEVEL, self.df_of_tests())
    }

    /// Leaves the estimates alone.
    pub(crate) fn withhold_errors(&mut self) {
        self.std_error.fill(None);
        self.covariance.fill(f64::NAN);
        self.tests.clear();
    }

    /// The kind of errors, in words.
    pub fn describe_errors(&self) -> String {
        match (self.clusters, self.errors) {
            (Some(clusters), _) => format!("clustered ({clusters} clusters)"),
            (None, StandardErrors::Classical) => "classical".into(),
            (None, StandardErrors::Overdispersed) => "overdispersion-robust".into(),
            (None, errors) => format!("robust ({errors})"),
        }
    }

    fn derived(&self, of: impl Fn(f64, f64) -> f64) -> Vec<Option<f64>> {
        self.estimate.iter().zip(&self.std_error).map(|(&estimate, &error)| Some(of(estimate, error?))).collect()
    }

    /// Each estimate over its standard error: t if the summary is studentised.
    pub fn z(&self) -> Vec<Option<f64>> {
        self.derived(|estimate, error| estimate / error)
    }

    /// Two-sided p-values.
    pub fn p_value(&self) -> Vec<Option<f64>> {
        self.derived(|estimate, error| two_sided_tail(estimate / error, self.df_of_tests()))
    }

    /// The lower ends of 95% intervals.
    pub fn lower(&self) -> Vec<Option<f64>> {
        let critical = self.critical_value();
        self.derived(|estimate, error| estimate - critical * error)
    }

    /// The upper ends of 95% intervals.
    pub fn upper(&self) -> Vec<Option<f64>> {
        let critical = self.critical_value();
        self.derived(|estimate, error| estimate + critical * error)
    }
}

fn figure(value: Option<f64>) -> String {
    match value {
        None => "NaN".into(),
        Some(value) if value == 0.0 || (1e-3..1e6).contains(&value.abs()) => format!("{value:.4}"),
        Some(value) => format!("{value:.3e}"),
    }
}

/// A title, and a cell for each row.
type TableColumn<'a> = (&'a str, Vec<Option<f64>>);

pub(super) fn write_table(
    out: &mut fmt::Formatter<'_>,
    names: &[String],
    columns: &[TableColumn<'_>],
    absent: &str,
) -> fmt::Result {
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    write!(out, "{:width$}", "")?;
    columns.iter().try_for_each(|(title, _)| write!(out, " {title:>12}"))?;
    for (row, name) in names.iter().enumerate() {
        write!(out, "\n{name:width$}")?;
        for (title, cells) in columns {
            let cell = match cells[row] {
                None => absent.into(),
                Some(df) if title.starts_with("df") => ((df * 100.0).round() / 100.0).to_string(),
                value => figure(value),
            };
            write!(out, " {cell:>12}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = [
            ("estimate", self.estimate.iter().copied().map(Some).collect()),
            ("std_error", self.std_error.clone()),
            (if self.is_studentised { "t" } else { "z" }, self.z()),
            ("p_value", self.p_value()),
            ("lower 95%", self.lower()),
            ("upper 95%", self.upper()),
        ];
        write_table(out, &self.names, &columns, "NaN")?;
        // The test of one coefficient is in the table already.
        let whole: Vec<&TermTest> =
            self.tests.iter().filter(|test| test.df != 1.0 || !self.names.contains(&test.name)).collect();
        if !whole.is_empty() {
            let column = |cell: fn(&TermTest) -> f64| whole.iter().map(|test| Some(cell(test))).collect();
            let columns = [
                ("df", column(|test| test.df)),
                (if self.is_studentised { "F" } else { "chi2" }, column(|test| test.statistic)),
                ("p_value", column(|test| test.p_value)),
            ];
            write!(out, "\n\n")?;
            write_table(out, &Vec::from_iter(whole.iter().map(|test| test.name.clone())), &columns, "NaN")?;
        }
        let [deviance, null, dispersion, aic] =
            [Some(self.deviance), Some(self.null_deviance), self.dispersion, self.aic].map(figure);
        let errors = self.describe_errors();
        write!(out, "\n\n{} rows", self.rows)?;
        if !self.deviance.is_nan() {
            write!(out, ", deviance {deviance} (null {null}), dispersion {dispersion}, AIC {aic}")?;
        }
        if !self.deviance.is_nan() || !self.covariance.is_empty() {
            write!(out, "; {errors} errors")?;
        }
        self.notes.iter().try_for_each(|note| write!(out, "\nNote: {note}."))
    }
}
