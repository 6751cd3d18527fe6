//! Monotone terms. A smooth is a straight line between its nodes, so it is monotone everywhere if it is at them.

use std::collections::HashMap;

use osculate_engine::design::{Axis, HessianBlock};
use osculate_engine::named_choices;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Moments, Weighting};
use osculate_engine::solve::Constraints;
use osculate_numerics::simd::vector::sum;

use super::bases::BasisBuilder;
use super::blocks::MOST_JOINT_LEVELS;
use super::fit::Fit;
use super::quadratic::QuadraticModel;
use super::root::Root;
use crate::data::find_column;
use crate::encode::TermSpec;
use crate::inference::Density;
use crate::{Error, Result};

named_choices! {
    /// The way in which a prediction must follow a column.
    Monotone, "monotone" {
        /// It never falls as the column rises.
        #[default]
        Increasing = "increasing",
        /// It never rises.
        Decreasing = "decreasing",
    }
}

/// What the monotone columns ask of the inputs that read them.
#[derive(Default)]
pub(super) struct Orders {
    pub inputs: HashMap<usize, Monotone>,
    /// Of those that are no smooths.
    lines: Vec<Line>,
}

/// Nodes of an axis that must never fall, as `Constraints::add_line` takes them.
struct Line {
    axis: usize,
    nodes: Vec<Option<usize>>,
    unit: f64,
}

impl BasisBuilder<'_> {
    /// Each term that reads one of the columns is held to its way by itself.
    pub fn constrain(&mut self, monotone: &[(String, Monotone)], moments: &Moments, is_banded: bool) -> Result<()> {
        let inputs = &self.encoding.inputs;
        let columns: Vec<&str> =
            self.encoding.recipe.iter().flat_map(|recipe| &recipe.columns).map(|column| column.0.as_str()).collect();
        for &(ref name, direction) in monotone {
            let position = find_column(&columns, name);
            let column =
                columns[position.map_err(|error| Error::setting("monotone", format!("has a mistake: {error}")))?];
            let refusal = |why: String| Error::setting("monotone", format!("cannot hold for '{column}': {why}"));
            let readers: Vec<usize> =
                (0..inputs.len()).filter(|&input| inputs[input].columns.iter().any(|own| own == column)).collect();
            if readers.is_empty() && !is_banded {
                return Err(refusal("no term reads it".into()));
            }
            for &input in &readers {
                let term = &inputs[input];
                // Its levels would be held to more than is asked, and to what would depend on their reference.
                if term.is_interaction() && !is_banded && readers.len() > 1 {
                    return Err(refusal(format!("the term {} must be the only one that reads it", term.name())));
                }
                self.check_smooths(input).map_err(|why| refusal(why.into()))?;
                if term.position().is_none() {
                    let lines = self.lines(input, column, moments).map_err(refusal)?;
                    self.orders.lines.extend(lines.into_iter().map(|line| line.towards(direction)));
                }
                let earlier = self.orders.inputs.insert(input, direction);
                if earlier.is_some_and(|other| other != direction) && !term.is_interaction() {
                    return Err(refusal("it is given both ways".into()));
                }
            }
        }
        Ok(())
    }

    /// Gives the reason if a smooth that reads an input cannot follow it.
    fn check_smooths(&self, input: usize) -> Result<(), &'static str> {
        let term = &self.encoding.inputs[input];
        for spec in self.encoding.specs() {
            let TermSpec::Smooth { margins, by, .. } = spec else { continue };
            if *by == Some(input) {
                return Err("it multiplies a smooth");
            }
            match (term.position(), by) {
                _ if margins.iter().all(|margin| margin.0 != input) => {}
                (None, _) if margins.len() > 1 || by.is_some() => return Err("its levels are a side of a surface"),
                (None, _) => {}
                (Some(position), _) if position.cyclic => return Err("its smooth is cyclic"),
                (_, Some(_)) if margins.len() > 1 => return Err("its surface has a by="),
                (_, &Some(by)) if self.is_slope(by) => return Err("its smooth is multiplied by a number"),
                _ if term.variable().is_some_and(|variable| variable.value.only_rises()) => {}
                _ => return Err("a smooth reads it through a function that does not simply rise"),
            }
        }
        Ok(())
    }

    /// Those that rise with a column, of an input that is no smooth.
    fn lines(&self, input: usize, column: &str, moments: &Moments) -> Result<Vec<Line>, String> {
        let term = &self.encoding.inputs[input];
        let (dense, sparse) = self.encoding.starts().nth(input).unwrap_or_default();
        let dense_width = self.encoding.widths().0;
        let first = if term.basis().shape().widths.0 > 0 { dense } else { dense_width + sparse };
        let mut places = HashMap::new();
        for &axis in &self.input_axes[input] {
            match &self.axes[axis] {
                Axis::Levels { features } if features.len() > MOST_JOINT_LEVELS => {
                    return Err(format!("it has more than {MOST_JOINT_LEVELS} levels"));
                }
                Axis::Levels { features } => {
                    places
                        .extend(features.iter().zip(0..).map(|(&at, node)| (dense_width + at as usize, (axis, node))));
                }
                &Axis::Slope { feature, .. } => _ = places.insert(feature, (axis, 0)),
                _ => {}
            }
        }
        let line = |chain: Vec<Option<usize>>| {
            let feature = first + chain.iter().flatten().next()?;
            let spread = Some(moments.spread(feature)).filter(|spread| spread.is_normal() && !term.is_indicators());
            let nodes = chain.iter().map(|own| Some(places[&(first + (*own)?)].1)).collect();
            Some(Line { axis: places[&feature].0, nodes, unit: spread.unwrap_or(1.0) })
        };
        Ok(term.chains(column)?.into_iter().filter_map(line).collect())
    }
}

impl Line {
    fn towards(mut self, direction: Monotone) -> Self {
        if direction == Monotone::Decreasing {
            self.nodes.reverse();
        }
        self
    }
}

/// Those on every line of nodes that runs along a monotone column, started near the fit.
pub(super) fn constraints(fit: &Fit<'_, '_>, bases: &BasisBuilder<'_>) -> Constraints {
    let grid = &fit.basis.grid;
    let mut constraints = Constraints::default();
    let mut priors = vec![0.0; grid.nodes()];
    for (at, (lookup, smooth)) in grid.lookups.iter().zip(&fit.smooths).enumerate() {
        let variances = smooth.priors(fit.dispersion);
        for (axis, is_inner) in lookup.outer.map(|outer| (outer, false)).into_iter().chain([(lookup.inner, true)]).rev()
        {
            let Axis::LinearBSpline { feature, points, .. } = grid.axes[axis] else { continue };
            let Some(&direction) = bases.orders.inputs.get(&bases.encoding.input_of(feature)) else { continue };
            for nodes in grid.lines(lookup, is_inner) {
                let own = (0..points).filter(|&point| bases.is_supported(axis, point));
                let line = Line { axis, nodes: own.map(|point| Some(nodes[point])).collect(), unit: 1.0 };
                constraints.add_line(at, &line.towards(direction).nodes, 1.0);
            }
        }
        for line in bases.orders.lines.iter().filter(|line| line.axis == lookup.inner && lookup.outer.is_none()) {
            // A coefficient that others reproduce is held at zero.
            let is_free = |node: &usize| smooth.components[0][*node] > 0.0;
            let mut nodes = Vec::from_iter(line.nodes.iter().map(|node| Some(lookup.start + node.filter(is_free)?)));
            nodes.dedup();
            constraints.add_line(at, &nodes, line.unit);
        }
        if constraints.bear_on(at) && smooth.basis.is_identity() {
            priors[grid.span(lookup)].copy_from_slice(&variances);
        } else if constraints.bear_on(at) {
            smooth.basis.lift_variances(&variances, &mut priors[grid.span(lookup)]);
        }
    }
    if !constraints.is_empty() {
        constraints.start(&fit.values(), &priors, fit.information(), fit.dispersion);
    }
    constraints
}

impl Fit<'_, '_> {
    /// The values at the nodes with every constraint met to the bit, and with no gap between levels that are tied.
    pub fn in_order(&self, values: &[f64]) -> Vec<f64> {
        self.problem.constraints.tightened(values, |lookup| self.smooths[lookup].basis.is_identity())
    }
}

/// Takes from the degrees of freedom of each monotone smooth what its binding constraints have used up.
pub(super) fn reduce_edfs(fit: &Fit<'_, '_>, edfs: &mut [f64]) -> Result<()> {
    let constraints = &fit.problem.constraints;
    if constraints.is_empty() {
        return Ok(());
    }
    let is_bound = |block: &&HessianBlock| block.lookups.iter().any(|&at| constraints.bear_on(at));
    let blocks: Vec<HessianBlock> = fit.basis.blocks.iter().filter(is_bound).cloned().collect();
    let density = Density::new(fit.work, &fit.problem.objective, fit.coefficients(), sum(edfs))?;
    let curvature = |barrier| {
        let objective = RowObjective { barrier, ..density.objective.clone() };
        Ok::<_, Error>(
            objective
                .measure_blocks(fit.work, (&fit.basis, &blocks), fit.coefficients().to_vec(), 0.0, Weighting::Observed)?
                .hessian,
        )
    };
    let stiffness = constraints.stiffness(&fit.values());
    let Some((free, stiff)) = curvature(None)?.zip(curvature(Some(stiffness.into()))?) else { return Ok(()) };
    for (free, stiff) in free.blocks.iter().zip(&stiff.blocks) {
        let root = Root::of_block(fit.work, stiff, &fit.priors(), usize::MAX)?;
        let images = free.matrices[0].view() * &root.steps;
        let edf =
            |row: usize| images.row(row) * root.steps.row(row).transpose() + root.loose[row] * free.diagonals[0][row];
        for (at, span) in
            QuadraticModel::spans_of(free, &fit.smooths).into_iter().filter(|span| constraints.bear_on(span.0))
        {
            edfs[at] = span.map(edf).sum::<f64>().max(0.0).min(edfs[at]);
        }
    }
    Ok(())
}
