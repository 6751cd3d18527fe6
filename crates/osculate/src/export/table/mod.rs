//! A model as a rating table: a base, and points for each level or band.

mod smooth;

use std::borrow::Cow;

use osculate_engine::design::{Axis, Grid, LookupTable};
use osculate_engine::settings::positive;
use serde::Serialize;
use smooth::{Fineness, Span, Surface};

use super::ExportSettings;
use crate::capabilities::Feature;
use crate::encode::{Case, Condition, ConditionKind, Encoding};
use crate::model::{Additive, Predictor};
use crate::{ColumnRole, Label, Model, Result};

/// A line of a rating table. A row's score is the sum of the points of every line whose conditions it meets.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
    /// The most by which the model's points differ from these within the band. 0 except for a smooth.
    pub error: f64,
}

/// The lines of one output.
struct Sheet<'m> {
    model: &'m Model,
    encoding: &'m Encoding,
    output: usize,
    lines: Vec<Rating>,
}

impl Model {
    /// The rating table of a linear, additive or neuron model, with its base first.
    pub fn to_table(&self, settings: &ExportSettings) -> Result<Vec<Rating>> {
        if let Cow::Owned(wider) = self.with_unseen_levels() {
            return wider.to_table(settings);
        }
        let plan = self.plan();
        let encoding = &self.encoder().encoding;
        self.uses().with(Feature::RatingTable).with(Feature::Export).check()?;
        settings.tolerance.map(|tolerance| positive("tolerance", tolerance)).transpose()?;
        let spread = self.additive_terms().iter().map(|term| term.importance.powi(2)).sum::<f64>().sqrt();
        let mut lines = Vec::new();
        for output in 0..self.outputs() {
            let mut sheet = Sheet { model: self, encoding, output, lines: Vec::new() };
            let base = Condition::new("", ConditionKind::Base, Some(self.link().into()));
            sheet.push("base", vec![base], self.intercepts()[output], 0.0);
            match &plan.predictor {
                Predictor::Additive { grid, additive } => {
                    sheet.add_grid(grid, additive, Fineness::new(settings.tolerance, spread))
                }
                _ => sheet.add_linear(&|feature| Some(self.raw_coefficients()[feature * self.outputs() + output])),
            }
            sheet.add_sides();
            lines.append(&mut sheet.lines);
        }
        let has_factors = plan.family().mean_function().has_factors();
        let is_in_score = |line: &Rating| {
            !matches!(
                line.conditions[0].kind,
                ConditionKind::Exposure | ConditionKind::Threshold | ConditionKind::MissingMark
            )
        };
        for line in lines.iter_mut().filter(|line| has_factors && is_in_score(line)) {
            line.factor = Some(line.points.exp()).filter(|factor| factor.is_finite());
        }
        Ok(lines)
    }
}

impl Sheet<'_> {
    fn push(&mut self, term: &str, conditions: Vec<Condition>, points: f64, error: f64) {
        let target = self.model.target_names().get(self.output).map(|&name| Label::from(name));
        let class = target.or_else(|| (self.model.outputs() > 1).then(|| self.model.classes()[self.output].clone()));
        self.lines.push(Rating { term: term.into(), conditions, class, points, factor: None, error });
    }

    fn add_sides(&mut self) {
        let response = &self.model.encoder().response;
        let given =
            self.model.inputs().pop().filter(|input| response.needs_offsets && input.role == ColumnRole::Offset);
        let derived = response.sides.derived_offsets.iter().map(|offset| offset.value.to_string());
        for name in response.sides.offset.clone().into_iter().chain(derived).chain(given.map(|input| input.name)) {
            self.push("offset", vec![Condition::per_unit(&name)], 1.0, 0.0);
        }
        for mark in &self.encoding.missing_values {
            self.push("missing", vec![Condition::new("", ConditionKind::MissingMark, Some(mark.clone()))], 0.0, 0.0);
        }
        let cut = self.model.threshold().map(|_| self.model.plan().cut());
        let thresholds = response.family.thresholds().map_or(cut.as_slice(), |thresholds| thresholds.as_slice());
        for (class, &threshold) in self.model.classes().iter().zip(thresholds) {
            self.push(
                "threshold",
                vec![Condition::new("", ConditionKind::Threshold, Some(class.to_string()))],
                threshold,
                0.0,
            );
        }
        for (score, value) in self.model.activation_knots() {
            let knot = Condition { lower: Some(score), ..Condition::new("score", ConditionKind::Activation, None) };
            self.push("activation", vec![knot], value, 0.0);
        }
        if let Some(name) = &response.sides.exposure {
            self.push("exposure", vec![Condition::new(name, ConditionKind::Exposure, None)], 0.0, 0.0);
        }
    }

    /// The cases of each input of the encoding, with their features numbered among all.
    fn cases(&self) -> impl Iterator<Item = (String, Vec<Case>)> + use<'_> {
        let encoding = self.encoding;
        encoding.inputs.iter().zip(encoding.starts()).map(move |(term, (dense, sparse))| {
            let start = if term.basis().shape().widths.0 > 0 { dense } else { encoding.widths().0 + sparse };
            let mut cases = term.cases(encoding.missing);
            cases.iter_mut().flat_map(|case| &mut case.features).for_each(|feature| feature.0 += start);
            (term.name(), cases)
        })
    }

    /// A term of which no feature has a `weight` is left out.
    fn add_linear(&mut self, weight: &dyn Fn(usize) -> Option<f64>) {
        for feature in 0..if self.encoding.is_bare_matrix() { self.encoding.width() } else { 0 } {
            let name = format!("x{feature}");
            self.push(&name, vec![Condition::per_unit(&name)], weight(feature).unwrap_or(0.0), 0.0);
        }
        for (name, cases) in self.cases().collect::<Vec<_>>() {
            if cases.iter().flat_map(|case| &case.features).any(|feature| weight(feature.0).is_some()) {
                for Case { conditions, features } in cases {
                    let amounts = features.iter().filter_map(|&(feature, amount)| Some(amount * weight(feature)?));
                    self.push(&name, conditions, amounts.fold(0.0, |sum, points| sum + points), 0.0);
                }
            }
        }
    }

    /// The features that an axis with no hats reads, each with its node.
    fn features(&self, grid: &Grid, axis: usize) -> Vec<(usize, usize)> {
        match &grid.axes[axis] {
            Axis::Constant | Axis::LinearBSpline { .. } | Axis::Times { .. } => Vec::new(),
            Axis::Slope { feature, .. } => vec![(*feature, 0)],
            Axis::Levels { features } => {
                features.iter().map(|&at| self.encoding.widths().0 + at as usize).zip(0..).collect()
            }
            Axis::Pooled { of, nodes, .. } => {
                self.features(grid, *of).into_iter().map(|(feature, node)| (feature, nodes[node] as usize)).collect()
            }
        }
    }

    /// Tables of one axis with no hats are a linear model, and are listed first.
    fn add_grid(&mut self, grid: &Grid, additive: &Additive, fineness: Fineness) {
        let (model, output) = (self.model, self.output);
        let value = |node: usize| model.raw_coefficients()[node * model.outputs() + output];
        let is_linear = |lookup: &LookupTable| lookup.outer.is_none() && !grid.axes[lookup.inner].interpolates();
        let mut weights = vec![None; self.encoding.width()];
        for lookup in grid.term_lookups().filter(|lookup| is_linear(lookup)) {
            for (feature, node) in self.features(grid, lookup.inner) {
                *weights[feature].get_or_insert(0.0) += value(lookup.start + node);
            }
            self.lines[0].points += constant_weight(&grid.axes[lookup.inner]) * value(lookup.start);
        }
        self.add_linear(&|feature| weights[feature]);
        for (term, lookups) in additive.terms.iter().zip(&additive.lookups) {
            for lookup in lookups.iter().map(|&lookup| &grid.lookups[lookup]).filter(|lookup| !is_linear(lookup)) {
                let (by, slices) = grid.slices(lookup);
                for Span { conditions, corners } in by.map_or(vec![Span::whole(1.0)], |by| self.spans(grid, by)) {
                    let at = |node: usize| {
                        corners[0].iter().map(|&(slice, weight)| weight * value(slices[slice].start + node)).sum()
                    };
                    let values = (0..grid.span(&slices[0]).len()).map(at).collect();
                    let surface = Surface { values, width: grid.axes[lookup.inner].nodes() };
                    self.add_surface((&term.name, &conditions), (grid, &slices[0]), &surface, fineness);
                }
            }
        }
    }

    /// Each of its lines has these `conditions` too.
    fn add_surface(
        &mut self,
        (name, conditions): (&str, &[Condition]),
        (grid, lookup): (&Grid, &LookupTable),
        surface: &Surface,
        fineness: Fineness,
    ) {
        let has_two_hats = lookup.outer.is_some_and(|outer| grid.axes[outer].interpolates());
        let spans = |axis: usize, is_inner: bool| match &grid.axes[axis] {
            Axis::LinearBSpline { .. } => {
                surface.bands((self.encoding, &grid.axes[axis]), is_inner, fineness, has_two_hats)
            }
            _ => self.spans(grid, axis),
        };
        let outer = lookup.outer.map_or(vec![Span::whole(1.0)], |outer| spans(outer, false));
        let inner = spans(lookup.inner, true);
        for (outer, inner) in outer.iter().flat_map(|outer| inner.iter().map(move |inner| (outer, inner))) {
            let (points, error) = surface.middle(outer, inner);
            self.push(name, [conditions, &outer.conditions, &inner.conditions].concat(), points, error);
        }
    }

    /// Those of an axis with no hats.
    fn spans(&self, grid: &Grid, axis: usize) -> Vec<Span> {
        let nodes: std::collections::HashMap<usize, usize> = self.features(grid, axis).into_iter().collect();
        let span = |Case { conditions, features }: Case| {
            let weights: Vec<_> =
                features.iter().filter_map(|(feature, amount)| Some((*nodes.get(feature)?, *amount))).collect();
            (!weights.is_empty()).then(|| Span { conditions, corners: vec![weights] })
        };
        let constant = Some(constant_weight(&grid.axes[axis])).filter(|&weight| weight != 0.0).map(Span::whole);
        self.cases().flat_map(|term| term.1).filter_map(span).chain(constant).collect()
    }
}

/// The weight that every row has on the first node.
fn constant_weight(axis: &Axis) -> f64 {
    match *axis {
        Axis::Constant => 1.0,
        Axis::Slope { shift, .. } => -shift,
        _ => 0.0,
    }
}

impl Rating {
    /// The names of the columns of a flat table, and each line as their values. A second condition has the columns
    /// `variable_2`, `kind_2` and so on.
    #[doc(hidden)]
    pub fn flatten(lines: &[Self]) -> (Vec<String>, Vec<Vec<serde_json::Value>>) {
        use serde_json::{Value, json};
        let most = lines.iter().map(|line| line.conditions.len()).max().unwrap_or(1);
        let fields = ["variable", "kind", "level", "lower", "upper"];
        let numbered =
            |at: usize| fields.map(|field| if at == 0 { field.into() } else { format!("{field}_{}", at + 1) });
        let ends = ["class", "points", "factor", "error"].map(String::from);
        let cells = |line: &Self| {
            let conditions: Vec<Value> = (0..most).map(|at| json!(line.conditions.get(at))).collect();
            let class = line.class.as_ref().and_then(|class| json!(class).as_object()?.values().next().cloned());
            let of_conditions = conditions.iter().flat_map(|condition| fields.map(|field| condition[field].clone()));
            let ends = [json!(class), json!(line.points), json!(line.factor), json!(line.error)];
            [json!(line.term)].into_iter().chain(of_conditions).chain(ends).collect()
        };
        let names = ["term".into()].into_iter().chain((0..most).flat_map(numbered)).chain(ends);
        (names.collect(), lines.iter().map(cells).collect())
    }
}
