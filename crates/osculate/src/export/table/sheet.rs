//! Writes the terms of a model out as lines.

use std::borrow::Cow;
use std::collections::HashMap;

use osculate_engine::design::{Axis, Grid, LookupTable};

use super::lines::{Line, Section, Tariff};
use super::smooth::{Fineness, Span, Surface, interval};
use crate::Model;
use crate::encode::{Case, Condition, ConditionKind, Encoding, Term};
use crate::model::{Additive, Experience, Predictor};

/// The coefficients of one output, in the wider model that has some for unseen levels too.
struct Sheet<'m> {
    fitted: &'m Model,
    model: &'m Model,
    encoding: &'m Encoding,
    output: usize,
}

impl<'m> Tariff<'m> {
    /// `tolerance` is the error that a band of a smooth aims for.
    pub fn new(fitted: &'m Model, output: usize, tolerance: Option<f64>) -> Self {
        let wider: Cow<'_, Model> = fitted.with_unseen_levels();
        let sheet = Sheet { fitted, model: &wider, encoding: &wider.encoder().encoding, output };
        let link = Condition::new("", ConditionKind::Base, Some(fitted.link().into()));
        let mut base = sheet.line(vec![link], [(wider.plan().width(), 1.0)]);
        base.exposure = fitted.experience().map(Experience::total);
        let fineness = Fineness::new(tolerance, fitted);
        let mut sections = match &wider.plan().predictor {
            Predictor::Additive { grid, additive } => sheet.of_grid(grid, additive, fineness, &mut base),
            _ => sheet.of_features(&|feature| vec![feature]),
        };
        sections.iter_mut().for_each(Section::choose_base);
        Self { models: vec![fitted], base, sections }
    }

    /// Without the terms that a penalty has taken away. The base's error allows for the trace that is left of them.
    pub(super) fn short(model: &'m Model, output: usize, tolerance: Option<f64>) -> Self {
        let mut tariff = Self::new(model, output, tolerance);
        let trace = Fineness::new(tolerance, model).tolerance;
        tariff.sections.retain(|section| {
            let size = section.lines.iter().map(|line| line.points.abs() + line.error).fold(0.0, f64::max);
            let is_shrunk =
                model.additive_terms().get(section.term).is_some_and(|term| term.strength > 0.0 && !term.has_effect());
            let is_trace = is_shrunk && section.is_partition && size <= trace;
            tariff.base.error += if is_trace { size } else { 0.0 };
            size > 0.0 && !is_trace
        });
        tariff.list_codes_of_corrections();
        tariff
    }

    /// The corrections of a banded model have no lines of their own that would tell a code from the band it lies in.
    fn list_codes_of_corrections(&mut self) {
        let inputs = &self.models[0].encoder().encoding.inputs;
        for term in inputs.iter().filter(|term| term.is_banded() && term.is_interaction()) {
            let name = term.name();
            let Some(last) = self.sections.iter().rposition(|section| section.name == name) else { continue };
            let lines = &mut self.sections[last].lines;
            for conditions in term.special().into_iter().map(|code| vec![code]) {
                if lines.iter().all(|line| line.conditions != conditions) {
                    lines.push(Line { conditions, ..Line::default() });
                }
            }
        }
    }
}

impl Sheet<'_> {
    fn value(&self, coefficient: usize) -> f64 {
        self.model.raw_coefficients()[coefficient * self.model.outputs() + self.output]
    }

    /// A coefficient as a mixture of those that were fitted.
    fn mixture(&self, coefficient: usize) -> Vec<(usize, f64)> {
        self.fitted
            .plan()
            .widening()
            .map_or(vec![(coefficient, 1.0)], |widening| widening.mixtures[coefficient].clone())
    }

    /// The exposure at a coefficient that was fitted.
    fn exposure(&self, coefficient: usize) -> Option<f64> {
        Some(self.fitted.experience()?.exposures[self.mixture(coefficient)[0].0])
    }

    /// One whose points are a weighted sum of coefficients.
    fn line(&self, conditions: Vec<Condition>, weights: impl IntoIterator<Item = (usize, f64)>) -> Line {
        let mut line = Line { conditions, ..Line::default() };
        for (coefficient, weight) in weights {
            line.points += weight * self.value(coefficient);
            line.slopes.extend(self.mixture(coefficient).into_iter().map(|(at, share)| (at, share * weight)));
        }
        line
    }

    /// Each input of the encoding with its cases, whose features are numbered among all.
    fn cases(&self) -> impl Iterator<Item = (&Term, Vec<Case>)> {
        let encoding = self.encoding;
        encoding.inputs.iter().zip(encoding.starts()).map(move |(term, (dense, sparse))| {
            let start = if term.basis().shape().widths.0 > 0 { dense } else { encoding.widths().0 + sparse };
            let mut cases = term.cases(encoding.missing);
            for case in &mut cases {
                case.features.iter_mut().for_each(|feature| feature.0 += start);
                case.indicator = case.indicator.map(|feature| feature + start);
            }
            (term, cases)
        })
    }

    /// `coefficients` gives those whose sum a feature is multiplied by. A term that has none is left out.
    fn of_features(&self, coefficients: &dyn Fn(usize) -> Vec<usize>) -> Vec<Section> {
        let mut sections = Vec::new();
        for feature in 0..if self.encoding.is_bare_matrix() { self.encoding.width() } else { 0 } {
            let name = format!("x{feature}");
            let lines = vec![self.line(vec![Condition::per_unit(&name)], [(feature, 1.0)])];
            sections.push(Section { name, term: feature, lines, is_partition: false });
        }
        for (input, (term, cases)) in self.cases().enumerate() {
            if cases.iter().flat_map(|case| &case.features).any(|feature| !coefficients(feature.0).is_empty()) {
                sections.push(self.of_input((input, term), &cases, coefficients));
            }
        }
        sections
    }

    fn of_input(
        &self,
        (input, term): (usize, &Term),
        cases: &[Case],
        coefficients: &dyn Fn(usize) -> Vec<usize>,
    ) -> Section {
        let line = |case: &Case| {
            let weights = case
                .features
                .iter()
                .flat_map(|&(feature, amount)| coefficients(feature).into_iter().map(move |at| (at, amount)));
            let own = case.indicator.and_then(|feature| coefficients(feature).first().copied());
            Line {
                is_base: case.is_base,
                exposure: own.and_then(|own| self.exposure(own)),
                departure: own.and_then(|own| self.fitted.experience()?.departure_at(self.mixture(own)[0].0)),
                ..self.line(case.conditions.clone(), weights)
            }
        };
        let mut lines: Vec<Line> = cases.iter().map(line).collect();
        let first = cases.iter().find_map(|case| coefficients(case.indicator?).first().copied());
        let reference =
            cases.iter().position(|case| case.features.is_empty() && case.conditions[0].kind != ConditionKind::Unseen);
        if let (Some(at), Some(first), false) = (reference, first, term.is_interaction()) {
            lines[at].departure =
                self.fitted.experience().and_then(|own| own.departure_outside(self.mixture(first)[0].0));
        }
        let conditions = lines.iter_mut().flat_map(|line| &mut line.conditions).filter(|_| term.is_banded());
        for band in conditions.filter(|own| own.kind == ConditionKind::Band && self.encoding.is_date(&own.variable)) {
            band.level = Some(interval(band.lower, band.upper, true));
        }
        if let Some(experience) = self.fitted.experience() {
            for (line, level) in lines.iter_mut().zip(experience.levels.get(input).into_iter().flatten()) {
                (line.exposure, line.departure) = (Some(level.exposure), level.departure);
            }
            complete_exposures(&mut lines, term, experience.total());
        }
        let is_partition = term.is_indicators() && !term.is_interaction() && self.fitted.experience().is_some();
        // A linear model keeps the reference level that its coefficients have.
        reference.filter(|_| self.model.plan().is_linear()).into_iter().for_each(|at| lines[at].is_base = true);
        let mut section = Section { name: term.name(), term: input, lines, is_partition };
        section.fold_levels();
        if term.is_banded() && is_partition {
            // Every number is in a band, and missing cells have their line.
            if section.lines[0].kind() == ConditionKind::Band
                && section.lines.iter().any(|line| line.kind() == ConditionKind::Missing)
            {
                section.lines.retain(|line| line.kind() != ConditionKind::Unseen);
            }
            mark_base(&mut section.lines, term);
            section.join_bands();
        }
        section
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
    fn of_grid(&self, grid: &Grid, additive: &Additive, fineness: Fineness, base: &mut Line) -> Vec<Section> {
        let is_linear = |lookup: &LookupTable| lookup.outer.is_none() && !grid.axes[lookup.inner].interpolates();
        let mut nodes = vec![Vec::new(); self.encoding.width()];

        let mut terms = vec![0; self.encoding.inputs.len()];
        let lookups = || {
            additive
                .lookups
                .iter()
                .enumerate()
                .flat_map(|(term, own)| own.iter().map(move |&lookup| (term, &grid.lookups[lookup])))
        };
        for (term, lookup) in lookups().filter(|(_, lookup)| is_linear(lookup)) {
            self.encoding.input_on(grid, lookup.inner).into_iter().for_each(|input| terms[input] = term);
            self.features(grid, lookup.inner)
                .into_iter()
                .for_each(|(feature, node)| nodes[feature].push(lookup.start + node));
            base.add(constant_weight(&grid.axes[lookup.inner]), &self.line(Vec::new(), [(lookup.start, 1.0)]));
        }
        let mut sections = self.of_features(&|feature| nodes[feature].clone());
        sections.iter_mut().for_each(|section| section.term = terms[section.term]);
        for (term, lookup) in lookups().filter(|(_, lookup)| !is_linear(lookup)) {
            let (by, slices) = grid.slices(lookup);
            let mut lines = Vec::new();
            for span in by.map_or(vec![Span::whole(1.0)], |by| self.spans(grid, by)) {
                lines.extend(self.of_surface(grid, (&span, &slices), fineness));
            }
            let input = self.encoding.input_on(grid, lookup.inner).filter(|_| lookup.outer.is_none());
            input.into_iter().for_each(|input| mark_base(&mut lines, &self.encoding.inputs[input]));
            let is_partition = !lines.iter().any(Line::is_per_unit);
            sections.push(Section { name: additive.terms[term].name.clone(), term, lines, is_partition });
        }
        sections
    }

    /// The lines of a lookup table for one span of what multiplies it, given its slice at each node of that.
    fn of_surface(&self, grid: &Grid, (by, slices): (&Span, &[LookupTable]), fineness: Fineness) -> Vec<Line> {
        let lookup = &slices[0];
        let width = grid.axes[lookup.inner].nodes();
        let at = |node: usize| {
            by.centre.iter().map(|&(slice, weight)| weight * self.value(slices[slice].start + node)).sum()
        };
        let surface = Surface { values: (0..grid.span(lookup).len()).map(at).collect(), width };
        let has_two_hats = lookup.outer.is_some_and(|outer| grid.axes[outer].interpolates());
        let sharpness = match self.fitted.experience().filter(|_| lookup.outer.is_none()) {
            Some(experience) => grid.span(lookup).map(|node| experience.sharpness(self.mixture(node)[0].0)).collect(),
            None => Vec::new(),
        };
        let spans = |axis: usize, is_inner: bool| match &grid.axes[axis] {
            Axis::LinearBSpline { .. } => {
                surface.bands((self.encoding, &grid.axes[axis], &sharpness), is_inner, fineness, has_two_hats)
            }
            _ => self.spans(grid, axis),
        };
        let outer = lookup.outer.map_or(vec![Span::whole(1.0)], |outer| spans(outer, false));
        let inner = spans(lookup.inner, true);
        let nodes = |[slice, down, across]: [&Vec<(usize, f64)>; 3]| {
            let mut all = Vec::new();
            for (&(slice, deep), &(row, tall)) in
                slice.iter().flat_map(|slice| down.iter().map(move |row| (slice, row)))
            {
                all.extend(
                    across
                        .iter()
                        .map(|&(column, wide)| (slices[slice].start + row * width + column, deep * tall * wide)),
                );
            }
            all
        };
        let line = |(outer, inner): (&Span, &Span)| {
            let spans = [by, outer, inner];
            let conditions = spans.iter().flat_map(|span| span.conditions.iter().cloned()).collect();
            let (points, error) = surface.middle(outer, inner);
            let exposure = match spans.map(|span| span.shares.as_ref()) {
                [Some(slice), Some(down), Some(across)] => self.fitted.experience().and_then(|_| {
                    nodes([slice, down, across])
                        .into_iter()
                        .try_fold(0.0, |sum, (node, share)| Some(sum + share * self.exposure(node)?))
                }),
                _ => None,
            };
            Line { points, error, exposure, ..self.line(conditions, nodes(spans.map(|span| &span.centre))) }
        };
        outer.iter().flat_map(|outer| inner.iter().map(move |inner| (outer, inner))).map(line).collect()
    }

    /// Those of an axis with no hats.
    fn spans(&self, grid: &Grid, axis: usize) -> Vec<Span> {
        let nodes: HashMap<usize, usize> = self.features(grid, axis).into_iter().collect();
        let mut spans = Vec::new();
        for (term, cases) in self.cases() {
            let weights = |case: &Case| {
                Vec::from_iter(
                    case.features.iter().filter_map(|(feature, amount)| Some((*nodes.get(feature)?, *amount))),
                )
            };
            let shares = term.level_shares();
            // Levels that a surface pools have parts of the exposure at their node.
            let mut at_nodes = HashMap::<usize, f64>::new();
            for (case, share) in cases.iter().zip(&shares) {
                weights(case).iter().for_each(|&(node, _)| *at_nodes.entry(node).or_default() += share);
            }
            for (level, case) in cases.iter().enumerate() {
                let centre = weights(case);
                let Some(&(node, _)) = centre.first() else { continue };
                let own = shares.get(level).map(|share| (node, share / at_nodes[&node]));
                let shares = (!shares.is_empty()).then(|| Vec::from_iter(own));
                spans.push(Span::at(case.conditions.clone(), centre, shares));
            }
        }
        spans.extend(Some(constant_weight(&grid.axes[axis])).filter(|&weight| weight != 0.0).map(Span::whole));
        spans
    }
}

/// Gives no exposure to the lines of rows that training lacked, and the rest to the one case that has no indicator.
fn complete_exposures(lines: &mut [Line], term: &Term, total: f64) {
    let is_new = |condition: &Condition| match condition.kind {
        ConditionKind::Unseen => true,
        ConditionKind::Missing => !term.is_indicators() && !term.is_interaction(),
        _ => false,
    };
    for line in lines.iter_mut().filter(|line| line.conditions.iter().any(is_new)) {
        line.exposure.get_or_insert(0.0);
    }
    let rest = (total - lines.iter().filter_map(|line| line.exposure).sum::<f64>()).max(0.0);
    let unknown: Vec<&mut Line> = lines.iter_mut().filter(|line| line.exposure.is_none()).collect();
    // The powers of a number all apply to the same rows.
    let are_powers = !term.is_interaction() && unknown.iter().all(|line| line.kind() == ConditionKind::PerUnit);
    if are_powers || (unknown.len() == 1 && term.is_indicators()) {
        unknown.into_iter().for_each(|line| line.exposure = Some(rest));
    }
}

/// Marks the code or the band that holds the value which the user gave as a term's reference.
fn mark_base(lines: &mut [Line], term: &Term) {
    let Some(value) = term.base.as_ref().and_then(|base| base.parse().ok()) else { return };
    let is_code = |line: &Line| line.kind() == ConditionKind::Special && line.conditions[0].level == term.base;
    let own = lines.iter().position(is_code).or_else(|| lines.iter().position(|line| line.holds(value)));
    own.into_iter().for_each(|own| lines[own].is_base = true);
}

/// The weight that every row has on the first node.
fn constant_weight(axis: &Axis) -> f64 {
    match *axis {
        Axis::Constant => 1.0,
        Axis::Slope { shift, .. } => -shift,
        _ => 0.0,
    }
}
