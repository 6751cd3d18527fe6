//! What a model says about itself.

use serde::Serialize;

use super::{Model, Predictor};
use crate::data::is_same_column;
use crate::{ColumnRole, Label, Loss};

/// One coefficient, or a reference level.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Term {
    /// The column, or `A:B` for a cross.
    pub column: String,
    /// The level of a category, or "missing" for the indicator of a numeric column.
    pub level: Option<String>,
    /// The class, for a softmax, or the name of one of several targets.
    pub class: Option<Label>,
    /// The coefficient. 0 for a reference level.
    pub estimate: f64,
    /// The factor on the mean or the odds, where the link is a logarithm.
    pub exp_estimate: Option<f64>,
    /// With a penalty: what the coefficient would be without it, when levels are measured from the first. The error and
    /// the interval are then its own.
    pub contrast: Option<f64>,
    /// The standard error, if the model kept a summary.
    pub std_error: Option<f64>,
    /// The lower end of a 95% interval.
    pub lower: Option<f64>,
    /// The upper end.
    pub upper: Option<f64>,
}

impl Model {
    /// The loss. For a neuron it is squared.
    pub fn loss(&self) -> Loss {
        self.encoder().response.family.loss()
    }

    /// How the mean gives the score: the name of a [`Link`](crate::Link), "softmax", or for ordered classes one such as
    /// "cumulative_logit". For a neuron, its activation.
    pub fn link(&self) -> &'static str {
        self.plan.family().mean_function().name()
    }

    /// What a score is, for the axis of a plot.
    #[doc(hidden)]
    pub fn score_scale(&self) -> &'static str {
        if self.loss() == Loss::Cox { "log relative hazard" } else { self.plan.family().mean_function().scale() }
    }

    /// What it predicts, if a formula derives that from the target's column, such as `log(price)`.
    pub fn derived_target(&self) -> Option<&str> {
        self.encoder().response.sides.outcome.derived.as_ref().map(|variable| variable.name.as_str())
    }

    /// Whether an offset is the logarithm of an exposure.
    #[doc(hidden)]
    pub fn has_log_link(&self) -> bool {
        self.plan.family().takes_exposure()
    }

    /// The theta of a negative binomial loss, as given or as estimated. Each of several targets has its own.
    pub fn theta(&self) -> Option<f64> {
        let response = &self.encoder().response;
        response.family.theta().filter(|_| response.targets.is_empty())
    }

    /// For the ordinal loss, the threshold between each class and the next. Empty for any other.
    pub fn thresholds(&self) -> &[f64] {
        self.encoder().response.family.thresholds().map_or(&[], |thresholds| thresholds.as_slice())
    }

    /// The prediction for a score of a regression, before any exposure. For a neuron, its activation there.
    pub fn mean_at(&self, score: f64) -> f64 {
        self.encoder().response.family.mean(score)
    }

    /// The scores and values that a learned activation joins by straight lines, of which the first and the last go on
    /// for ever. Empty for any other model.
    pub fn activation_knots(&self) -> Vec<(f64, f64)> {
        self.encoder().response.family.curve().map_or(Vec::new(), |curve| curve.points().collect())
    }

    /// The width of the matrix that it was fitted to, or `None` if it was fitted to named columns.
    pub fn matrix_width(&self) -> Option<usize> {
        self.encoder().encoding.matrix_width
    }

    /// The words and numbers that it takes for missing cells, beside the usual ones.
    pub fn missing_values(&self) -> &[String] {
        &self.encoder().encoding.missing_values
    }

    /// The named columns that it reads, features first.
    pub fn columns(&self) -> Vec<(&str, ColumnRole)> {
        let (encoding, response) = (&self.encoder().encoding, &self.encoder().response);
        let named = encoding.inputs.iter().filter(|term| term.columns.len() == 1 && encoding.matrix_width.is_none());
        let listed =
            named.filter(|_| encoding.recipe.is_none()).map(|term| (&term.columns[0][..], term.basis().shape().role));
        let features = listed
            .chain(encoding.recipe.iter().filter(|_| encoding.matrix_width.is_none()).flat_map(|recipe| recipe.read()));
        let sides = [&response.sides.offset, &response.sides.exposure, &response.sides.weight, &response.name];
        let roles = [ColumnRole::Offset, ColumnRole::Exposure, ColumnRole::Weight, ColumnRole::Target];
        let mut all: Vec<_> = features
            .chain(sides.into_iter().zip(roles).filter_map(|(name, role)| Some((name.as_deref()?, role))))
            .collect();
        for name in response.sides.outcome.others.iter().filter(|_| encoding.matrix_width.is_none()) {
            if !all.iter().any(|known| is_same_column(known.0, name)) {
                let is_stratum =
                    response.sides.outcome.strata.iter().any(|variable| variable.as_column() == Some(name));
                all.push((name, if is_stratum { ColumnRole::Stratum } else { ColumnRole::Outcome }));
            }
        }
        all
    }

    /// The name of each feature, such as `age` or `Region[R11]`. The columns of a matrix are `x0`, `x1` and so on.
    /// An additive model's are its nodes, such as `s(age)[7]`, which [`Model::shapes`] describes. A learned kernel's
    /// are the coordinates of its own space.
    pub fn coefficient_names(&self) -> Vec<String> {
        if let Predictor::LearnedKernel { embedding, .. } = &self.plan.predictor {
            return (0..embedding.dimensions).map(|at| format!("coordinate[{at}]")).collect();
        }
        if let Predictor::Additive { .. } = self.plan.predictor {
            let nodes = |shape: super::Shape| {
                (0..shape.values.len() / self.outputs()).map(move |node| format!("{}[{node}]", shape.name))
            };
            return self.shapes().into_iter().flat_map(nodes).collect();
        }
        self.encoder().encoding.names().filter(|name| name.feature.is_some()).map(|name| name.to_string()).collect()
    }

    /// Every coefficient with what it belongs to, reference levels included. Empty for a kernel or additive model.
    pub fn terms(&self) -> Vec<Term> {
        self.each_term().collect()
    }

    /// The same, one at a time.
    #[doc(hidden)]
    pub fn each_term(&self) -> impl Iterator<Item = Term> + '_ {
        let names = move || self.encoder().encoding.names().take_while(move |_| self.plan.is_linear());
        let reach = self.reach();
        let each =
            move |output| names().map(move |name| self.term(&name.column, name.level, name.feature, output, reach));
        (0..self.outputs()).flat_map(each)
    }

    /// Each level that passes a test, after each column of that term.
    #[doc(hidden)]
    pub fn levels_that(&self, test: fn(&str) -> bool) -> std::collections::BTreeSet<(String, String)> {
        let mut found = std::collections::BTreeSet::new();
        for term in self.encoder().encoding.inputs.iter().filter(|term| term.text().is_none()) {
            for level in term.basis().labels().filter_map(|label| label.0) {
                for word in level.split(':').map(str::trim).filter(|word| test(word)) {
                    found.extend(term.columns.iter().map(|column| (column.clone(), word.to_owned())));
                }
            }
        }
        found
    }

    /// An ordinal model has its thresholds in place of an intercept, and a Cox model has its baseline hazard.
    pub(super) fn shows_intercept(&self) -> bool {
        self.thresholds().is_empty() && !self.plan.family().has_risk_sets()
    }

    /// The intercepts, in the same form. An ordinal model has its thresholds in their place, and a Cox model has none.
    pub fn intercept_terms(&self) -> Vec<Term> {
        let reach = self.reach();
        if !self.shows_intercept() {
            return (0..self.thresholds().len()).map(|index| self.threshold_term(index, reach)).collect();
        }
        let feature = self.plan.coefficients.len() / self.outputs() - 1;
        (0..self.outputs()).map(|output| self.term("intercept", None, Some(feature), output, reach)).collect()
    }

    /// How many standard errors an interval reaches on each side.
    fn reach(&self) -> f64 {
        self.summary().map_or(0.0, super::Summary::critical_value)
    }

    fn threshold_term(&self, index: usize, reach: f64) -> Term {
        let column = format!("{}|{}", self.classes()[index], self.classes()[index + 1]);
        let estimate = self.thresholds()[index];
        let row =
            self.summary().and_then(|summary| Some((summary, summary.names.iter().rposition(|name| *name == column)?)));
        let std_error = row.and_then(|(summary, row)| summary.std_error[row]);
        let contrast =
            row.filter(|(summary, _)| !summary.contrasts.is_empty()).map(|(summary, row)| summary.estimate[row]);
        let [lower, upper] = [-reach, reach].map(|by| std_error.map(|error| contrast.unwrap_or(estimate) + by * error));
        Term { column, level: None, class: None, estimate, exp_estimate: None, contrast, std_error, lower, upper }
    }

    fn term(&self, column: &str, level: Option<String>, feature: Option<usize>, output: usize, reach: f64) -> Term {
        let index = feature.map(|feature| feature * self.outputs() + output);
        let estimate = index.map_or(0.0, |index| self.plan.coefficients[index]);
        let std_error =
            self.summary().zip(index).and_then(|(summary, index)| *summary.coefficient_errors.get(index)?);
        let contrast = self.summary().zip(index).and_then(|(summary, index)| *summary.contrasts.get(index)?);
        let target = self.encoder().response.targets.get(output).map(|target| Label::Text(target.name.clone()));
        Term {
            column: column.into(),
            level,
            class: target.or_else(|| (self.outputs() > 1).then(|| self.classes()[output].clone())),
            estimate,
            exp_estimate: Some(estimate.exp())
                .filter(|factor| factor.is_finite() && self.plan.family().mean_function().has_factors()),
            contrast,
            std_error,
            lower: std_error.map(|error| contrast.unwrap_or(estimate) - reach * error),
            upper: std_error.map(|error| contrast.unwrap_or(estimate) + reach * error),
        }
    }

    /// For [`Kernel::Auto`](crate::Kernel::Auto), each feature column with its share of the mean square by which scores
    /// move when a column is taken from another row. Empty for any other model.
    pub fn feature_importances(&self) -> Vec<(String, f64)> {
        let Predictor::LearnedKernel { importances, .. } = &self.plan.predictor else { return Vec::new() };
        let mut shares: Vec<(String, f64)> = Vec::new();
        // A variable of a formula shares its importance among the columns that it reads.
        for (term, importance) in self.encoder().encoding.inputs.iter().zip(importances.iter()) {
            let share = importance / term.columns.len() as f64;
            for column in &term.columns {
                match shares.iter_mut().find(|(known, _)| known == column) {
                    Some((_, total)) => *total += share,
                    None => shares.push((column.clone(), share)),
                }
            }
        }
        shares
    }

    /// The centres of a kernel model in the user's units, each as its entries (position in
    /// [`Model::coefficient_names`], value). Zeros of sparse and categorical columns are left out.
    pub fn centers(&self) -> Vec<Vec<(usize, f64)>> {
        let Some(kernel) = self.plan.predictor.kernel() else { return Vec::new() };
        let mut places: Vec<usize> = (0..kernel.centers.width()).collect();
        if let Predictor::Kernel(_) = self.plan.predictor {
            self.encoder()
                .encoding
                .order()
                .into_iter()
                .enumerate()
                .for_each(|(place, feature)| places[feature] = place);
        }
        let entries = |row| kernel.centers.row(row).map(|(feature, value)| (places[feature], value)).collect();
        (0..kernel.len()).map(entries).collect()
    }
}
