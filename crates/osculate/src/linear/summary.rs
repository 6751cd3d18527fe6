//! Standard errors, tests and intervals, from the curvature at the fit.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::listing;
use crate::design::Layout;
use crate::encode::Encoder;
use crate::fit::{Dependence, Prepared, null_model};
use crate::loss::Family;
use crate::objective::{Curvature, Objective, Request, RowObjective};
use crate::pass::{GramForm, Likelihood, Weighting};
use crate::penalty::Penalty;
use crate::precondition::Factored;
use crate::simd::vector::{add_scaled, dot, sum};
use crate::work::Work;
use crate::{Data, Dataset, Error, Model, Result};

pub(super) const MOST_STORED: usize = 2000;
/// The 97.5th percentile of the standard normal distribution.
pub(crate) const Z_95: f64 = 1.959_963_984_540_054;

/// A table of estimates, intercept first. A softmax is shown as differences from its first class.
///
/// What the data cannot identify is `None`, and `notes` says why.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The name of each estimate.
    pub names: Vec<String>,
    /// The coefficients.
    pub estimate: Vec<f64>,
    /// Their standard errors.
    pub std_error: Vec<Option<f64>>,
    /// Whether those are robust (HC0), and not classical.
    pub robust: bool,
    /// Pearson's estimate, or 1 for the logistic, softmax and Poisson losses.
    pub dispersion: Option<f64>,
    /// Twice the weighted sum of the losses, less that of a perfect fit.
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
}

impl Summary {
    fn derived(&self, of: impl Fn(f64, f64) -> f64) -> Vec<Option<f64>> {
        self.estimate
            .iter()
            .zip(&self.std_error)
            .map(|(&estimate, error)| error.map(|error| of(estimate, error)))
            .collect()
    }

    /// Each estimate over its standard error.
    pub fn z(&self) -> Vec<Option<f64>> {
        self.derived(|estimate, error| estimate / error)
    }

    /// Two-sided p-values, from the normal distribution.
    pub fn p_value(&self) -> Vec<Option<f64>> {
        self.derived(|estimate, error| libm::erfc((estimate / error).abs() / std::f64::consts::SQRT_2))
    }

    /// The lower ends of 95% intervals.
    pub fn lower(&self) -> Vec<Option<f64>> {
        self.derived(|estimate, error| estimate - Z_95 * error)
    }

    /// The upper ends of 95% intervals.
    pub fn upper(&self) -> Vec<Option<f64>> {
        self.derived(|estimate, error| estimate + Z_95 * error)
    }
}

fn figure(value: Option<f64>) -> String {
    match value {
        None => "NaN".into(),
        Some(value) if value == 0.0 || (1e-3..1e6).contains(&value.abs()) => format!("{value:.4}"),
        Some(value) => format!("{value:.3e}"),
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        let columns = [
            self.estimate.iter().copied().map(Some).collect(),
            self.std_error.clone(),
            self.z(),
            self.p_value(),
            self.lower(),
            self.upper(),
        ];
        write!(out, "{:width$}", "")?;
        ["estimate", "std_error", "z", "p_value", "lower 95%", "upper 95%"]
            .iter()
            .try_for_each(|title| write!(out, " {title:>12}"))?;
        for (row, name) in self.names.iter().enumerate() {
            write!(out, "\n{name:width$}")?;
            columns.iter().try_for_each(|column| write!(out, " {:>12}", figure(column[row])))?;
        }
        let [deviance, null, dispersion, aic] =
            [Some(self.deviance), Some(self.null_deviance), self.dispersion, self.aic].map(figure);
        let errors = if self.robust { "robust (HC0)" } else { "classical" };
        write!(
            out,
            "\n\n{} rows, deviance {deviance} (null {null}), dispersion {dispersion}, AIC {aic}; {errors} errors",
            self.rows
        )?;
        self.notes.iter().try_for_each(|note| write!(out, "\nNote: {note}."))
    }
}

impl Model {
    /// Standard errors for a linear model, given the data that it was fitted to. Weights divide the variance.
    pub fn summarize(&self, data: &Dataset<'_>, robust: bool) -> Result<Summary> {
        let Some(settings) = self.linear_settings() else {
            return Err(Error::Model("only a generalised linear model has a summary".into()));
        };
        let work = Work::new(self.threads(), None, None);
        let source = Data::Dataset(data).encode(&work, self.encoder())?;
        if source.in_memory().is_some_and(|rows| (0..rows.len()).all(|row| rows.weight(row) == 0.0)) {
            return Err(Error::data("there are no rows with weight to summarise"));
        }
        let is_sparse = source.in_memory().is_some_and(|rows| rows.features.dense_width == 0);
        let prepared = Prepared::new(&work, self.encoder().clone(), source, is_sparse)?;
        let objective = prepared.objective(&work, settings.options.fit_intercept)?;
        let alpha = settings.alpha.resolve(objective.sums.weight)?.unwrap_or(0.0);
        let penalty = Penalty {
            scales: prepared.scales(settings.standardize)?.into(),
            ..Penalty::new(objective.layout, alpha, settings.l1_ratio)
        };
        summarize(
            &work,
            self.encoder(),
            &objective,
            &penalty,
            &self.coefficients_for(&objective),
            self.separating(),
            robust,
        )
    }
}

/// The covariance of some coefficients.
struct Covariance {
    /// The features covered, in order. The intercept follows them.
    columns: Vec<u32>,
    /// For each of their coefficients, a row of a square root of the inverse Hessian.
    rows: Vec<Vec<f64>>,
    /// The same times the middle of the sandwich, or the rows themselves.
    weighed: Vec<Vec<f64>>,
}

impl Covariance {
    fn new(work: &Work<'_>, objective: &RowObjective<'_>, penalty: &Penalty, at: &[f64], robust: bool) -> Result<Self> {
        let (full, outputs) = (objective.layout, objective.layout.outputs);
        let in_use = |&feature: &u32| {
            !penalty.has_l1() || at[feature as usize * outputs..][..outputs].iter().any(|&value| value != 0.0)
        };
        let columns: Vec<u32> = (0..full.features as u32).filter(in_use).collect();
        let layout = Layout { features: columns.len(), ..full };
        work.reserve(64.0 * (layout.len() as f64).powi(2), || {
            format!("the covariance of {} coefficients", layout.len())
        })?;
        if layout.len() == 0 {
            return Ok(Self { columns, rows: Vec::new(), weighed: Vec::new() });
        }
        let ridge =
            Penalty { alpha: penalty.alpha * (1.0 - penalty.l1_ratio), l1_ratio: 0.0, ..penalty.restricted(&columns) };
        let request =
            Request { columns: (columns.len() < full.features).then(|| columns.clone()), ..Request::exact(None) };
        let weighting = if robust { Weighting::Observed } else { Weighting::Expected };
        let factor = |form| Factored::new(work, &objective.gram(work, at, &request, form, weighting)?, &ridge);
        let mut inverse = factor(GramForm::Full)?.inverse(work)?;
        if inverse.condition > 1e7 {
            inverse = factor(GramForm::Root)?.inverse(work)?;
        }
        let mut rows: Vec<Vec<f64>> = (0..layout.len()).map(|index| inverse.row(index)).collect();
        // Adds a multiple of a feature's rows to the intercept's.
        let fold_in = |rows: &mut [Vec<f64>], place: usize, amount: f64| {
            let (weights, intercepts) = rows.split_at_mut(layout.weights());
            intercepts
                .iter_mut()
                .zip(&weights[place * outputs..])
                .for_each(|(intercept, row)| add_scaled(intercept, amount, row));
        };
        let mut middle = None;
        if robust
            && let Curvature::Matrices { matrices, center, .. } =
                objective.gram(work, at, &request, GramForm::Full, Weighting::Gradients)?
        {
            let mut centred = rows.clone();
            center.iter().enumerate().for_each(|(place, &amount)| fold_in(&mut centred, place, amount));
            let root = faer::Mat::from_fn(layout.len(), layout.len(), |row, column| centred[row][column]);
            let gradients =
                faer::Mat::from_fn(layout.len(), layout.len(), |row, column| matrices[0].mirrored(row, column));
            middle = Some(root.transpose() * gradients * &root);
        }
        for (column, amount) in objective.profile.shift.iter().flat_map(|shift| shift.entries()) {
            columns.binary_search(&(column as u32)).into_iter().for_each(|place| fold_in(&mut rows, place, -amount));
        }
        let mut weighed = rows.clone();
        if let Some(middle) = middle {
            let product = middle * faer::Mat::from_fn(layout.len(), layout.len(), |row, column| rows[column][row]);
            weighed.iter_mut().enumerate().for_each(|(index, row)| row.copy_from_slice(product.col_as_slice(index)));
        }
        Ok(Self { columns, rows, weighed })
    }

    /// The variance of a mixture of one column's coefficients, before the dispersion.
    fn variance(&self, column: usize, features: usize, mixture: &[f64]) -> Option<f64> {
        let place =
            if column == features { self.columns.len() } else { self.columns.binary_search(&(column as u32)).ok()? };
        let mix = |rows: &[Vec<f64>]| {
            let mut mixed = vec![0.0; rows.len()];
            mixture
                .iter()
                .zip(&rows[place * mixture.len()..])
                .for_each(|(&share, row)| add_scaled(&mut mixed, share, row));
            mixed
        };
        Some(dot(&mix(&self.rows), &mix(&self.weighed)).max(0.0))
    }
}

pub(super) fn summarize(
    work: &Work<'_>,
    encoder: &Encoder,
    objective: &RowObjective<'_>,
    penalty: &Penalty,
    at: &[f64],
    separating: &[usize],
    robust: bool,
) -> Result<Summary> {
    let (layout, weight, rows) = (objective.layout, objective.sums.weight, objective.sums.rows);
    let (point, mut notes) = (objective.evaluate(work, at.to_vec())?, Vec::new());
    let dependence = if penalty.alpha == 0.0 {
        Dependence::find(work, objective, sum(&point.curvature))?
    } else {
        Dependence::default()
    };
    let covariance = Covariance::new(
        work,
        objective,
        &Penalty { anchors: dependence.anchors[..].into(), ..penalty.clone() },
        at,
        robust,
    )?;
    let collinear = dependence.involved(objective);
    for (columns, reason) in [(&collinear[..], "are collinear or constant"), (separating, "separate the data")] {
        if !columns.is_empty() {
            notes.push(format!(
                "{} {reason}, so their errors cannot be estimated",
                listing(encoder.encoding.names_of(columns).iter())
            ));
        }
    }
    if penalty.alpha > 0.0 {
        notes.push(format!(
            "the penalty (alpha = {:.3e}) shrinks the estimates, so errors, p-values and AIC are approximate",
            penalty.alpha
        ));
    }
    if penalty.has_l1() {
        notes.push(
            "they ignore the selection made by the L1 penalty, and a coefficient that it set to zero has none".into(),
        );
    }

    let pinned = dependence.anchors.iter().filter(|&&anchor| anchor > 0.0).count();
    let parameters =
        ((covariance.columns.len() - pinned + usize::from(layout.intercept)) * (layout.outputs - 1).max(1)) as f64;
    let exposures = encoder.response.sides.exposure.is_some();
    let likelihood = |dispersion| {
        objective.sweep(work, &objective.view, &Likelihood { at: objective.scored(at, 0.0), dispersion, exposures })
    };
    let (pearson, mut log_likelihood) = likelihood(1.0)?;
    let estimated = pearson / (rows as f64 - parameters);
    let dispersion = match objective.family {
        Family::Logistic | Family::Softmax { .. } | Family::Poisson => 1.0,
        Family::LogCosh { .. } => estimated / point.curvature[0],
        _ => estimated,
    };
    let dispersion = Some(dispersion).filter(|dispersion| dispersion.is_finite() && dispersion.is_sign_positive());
    match (objective.family, dispersion) {
        (_, None) => {
            notes.push("there are no more rows than coefficients, so the dispersion cannot be estimated".into())
        }
        (Family::Squared, _) => log_likelihood = likelihood(pearson / rows as f64)?.1,
        (Family::Gamma, Some(dispersion)) => log_likelihood = likelihood(dispersion)?.1,
        _ => {}
    }
    let error = |column: usize, mixture: &[f64]| {
        let variance =
            covariance.variance(column, layout.features, mixture)? * if robust { 1.0 } else { dispersion? } / weight;
        Some(variance.sqrt())
            .filter(|error| error.is_finite() && !collinear.contains(&column) && !separating.contains(&column))
    };

    let mut summary = Summary {
        robust,
        dispersion,
        deviance: 2.0 * weight * point.loss,
        null_deviance: 2.0 * weight * null_model(work, objective)?.loss,
        aic: Some(2.0 * (parameters - log_likelihood)).filter(|aic| aic.is_finite()),
        rows,
        notes,
        ..Summary::default()
    };
    let (outputs, mut returned) = (layout.outputs, at.to_vec());
    objective.profile.move_intercepts(&mut returned, outputs, -1.0);
    let mixture = |output: usize, less: &dyn Fn(usize) -> f64| -> Vec<f64> {
        (0..outputs).map(|other| f64::from(other == output) - if outputs > 1 { less(other) } else { 0.0 }).collect()
    };
    let own_error = |index: usize| error(index / outputs, &mixture(index % outputs, &|_| (outputs as f64).recip()));
    summary.coefficient_errors = (0..layout.len()).map(own_error).collect();
    let names = encoder.encoding.names();
    for output in usize::from(outputs > 1)..outputs {
        let contrast = mixture(output, &|other| f64::from(other == 0));
        let features = names.iter().filter_map(|name| Some((name.to_string(), name.feature?)));
        for (name, column) in
            layout.intercept.then(|| ("intercept".into(), layout.features)).into_iter().chain(features)
        {
            summary.names.push(if outputs > 1 {
                format!("{}: {name}", encoder.response.classes[output])
            } else {
                name
            });
            summary.estimate.push(dot(&contrast, &returned[column * outputs..]));
            summary.std_error.push(error(column, &contrast));
        }
    }
    Ok(summary)
}
