//! A model as a rating table: a base, and points for each level or band.

mod flat;
mod lines;
mod product;
mod scorecard;
mod sheet;
mod smooth;

pub(crate) use lines::{LISTED_LEVELS, Line, Section, Tariff};
use osculate_engine::settings::positive;
pub use scorecard::Points;
use serde::Serialize;
pub(crate) use smooth::Spreading;

use super::ExportSettings;
use crate::capabilities::Feature;
use crate::encode::{Condition, ConditionKind};
use crate::{ColumnRole, Error, Label, Model, Result};

/// A line of a rating table. A row's score is the sum of the points of every line whose conditions it meets.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rating {
    /// The term that it belongs to, or "base".
    pub term: String,
    /// One for each variable of the term.
    pub conditions: Vec<Condition>,
    /// For a softmax: the class whose score it adds to. For several targets: the name of one.
    pub class: Option<Label>,
    /// What it adds to the score.
    pub points: f64,
    /// The factor on the mean or the odds, where the link is a logarithm.
    pub factor: Option<f64>,
    /// The most by which the model's points differ from these within the band. 0 except for a smooth, and for a base
    /// that stands for terms which were shrunk away.
    pub error: f64,
    /// That of the training rows that it applies to, if the model knows it. With no exposures it is their weight.
    pub exposure: Option<f64>,
    /// The lower end of a 95% interval for its points, if the model has errors.
    pub points_lower: Option<f64>,
    /// The upper end.
    pub points_upper: Option<f64>,
    /// The same for its factor.
    pub factor_lower: Option<f64>,
    /// The upper end.
    pub factor_upper: Option<f64>,
}

impl Model {
    /// The rating table of a linear, additive or neuron model, with its base first.
    pub fn to_table(&self, settings: &ExportSettings) -> Result<Vec<Rating>> {
        self.check_table(settings)?;
        let mut lines = Vec::new();
        for output in 0..self.outputs() {
            let target = self.target_names().get(output).map(|&name| Label::from(name));
            let class = target.or_else(|| (self.outputs() > 1).then(|| self.classes()[output].clone()));
            let own = Tariff::short(self, output, settings.tolerance).rebased().ratings().chain(self.sides());
            lines.extend(own.map(|line| Rating { class: class.clone(), ..line }));
        }
        self.add_factors(&mut lines);
        settings.points.iter().try_for_each(|points| points.rescale(self, &mut lines))?;
        Ok(lines)
    }

    /// One rating table for this model of the frequency of claims, times a model of their mean amount.
    pub fn to_table_with_severity(&self, severity: &Self, settings: &ExportSettings) -> Result<Vec<Rating>> {
        for (model, which) in [(self, "frequency"), (severity, "severity")] {
            model.check_table(settings)?;
            if !model.has_log_link() || model.outputs() > 1 {
                let problem =
                    format!("needs two models of one target with a log link, and that of the {which} is none");
                return Err(Error::setting("severity", problem));
            }
        }
        if settings.points.is_some() {
            return Err(Error::setting("points", "is for odds, and a tariff with a severity has none"));
        }
        let [own, other] = [self, severity].map(|model| Tariff::short(model, 0, settings.tolerance));
        // The amounts of a severity are for one claim, however many its own rows had.
        let marks = severity.sides().into_iter().filter(|line| line.conditions[0].kind == ConditionKind::MissingMark);
        let mut lines: Vec<Rating> = own.times(other).rebased().ratings().chain(self.sides()).collect();
        lines.extend(marks.filter(|mark| !self.sides().contains(mark)));
        self.add_factors(&mut lines);
        Ok(lines)
    }

    fn check_table(&self, settings: &ExportSettings) -> Result<()> {
        self.uses().with(Feature::RatingTable).with(Feature::Export).check()?;
        settings.tolerance.iter().try_for_each(|&tolerance| positive("tolerance", tolerance).map(drop))
    }

    fn add_factors(&self, lines: &mut [Rating]) {
        let is_in_score = |line: &&mut Rating| {
            !matches!(
                line.conditions[0].kind,
                ConditionKind::Exposure | ConditionKind::Threshold | ConditionKind::MissingMark
            )
        };
        let has_factors = self.plan().family().mean_function().has_factors();
        let factor = |points: Option<f64>| points.map(f64::exp).filter(|factor| factor.is_finite());
        for line in lines.iter_mut().filter(|_| has_factors).filter(is_in_score) {
            line.factor = factor(Some(line.points));
            line.factor_lower = factor(line.points_lower);
            line.factor_upper = factor(line.points_upper);
        }
    }

    /// The lines that are of no term.
    fn sides(&self) -> Vec<Rating> {
        let mut lines = Vec::new();
        let mut push = |term: &str, condition: Condition, points: f64| {
            lines.push(Rating { term: term.into(), conditions: vec![condition], points, ..Rating::default() });
        };
        let response = &self.encoder().response;
        let given = self.inputs().pop().filter(|input| response.needs_offsets && input.role == ColumnRole::Offset);
        let derived = response.sides.derived_offsets.iter().map(|offset| offset.value.to_string());
        for name in response.sides.offset.clone().into_iter().chain(derived).chain(given.map(|input| input.name)) {
            push("offset", Condition::per_unit(&name), 1.0);
        }
        for mark in self.missing_values() {
            push("missing", Condition::new("", ConditionKind::MissingMark, Some(mark.clone())), 0.0);
        }
        let cut = self.threshold().map(|_| self.plan().cut());
        let thresholds = response.family.thresholds().map_or(cut.as_slice(), |thresholds| thresholds.as_slice());
        for (class, &threshold) in self.classes().iter().zip(thresholds) {
            push("threshold", Condition::new("", ConditionKind::Threshold, Some(class.to_string())), threshold);
        }
        for (score, value) in self.activation_knots() {
            let knot = Condition { lower: Some(score), ..Condition::new("score", ConditionKind::Activation, None) };
            push("activation", knot, value);
        }
        if let Some(name) = &response.sides.exposure {
            push("exposure", Condition::new(name, ConditionKind::Exposure, None), 0.0);
        }
        lines
    }
}
