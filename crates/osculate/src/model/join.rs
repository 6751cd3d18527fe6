//! Joins the additive models of several targets. Each has found its own pairs, so the grid of them all has every lookup
//! table of any, with zeros for the targets that lack it.

use std::sync::Arc;

use osculate_engine::design::{Axis, Grid, LookupTable};
use osculate_numerics::simd::vector::add_scaled;

use super::additive::{Additive, AdditiveTerm};
use super::plan::{PredictionPlan, Predictor};
use super::targets::side_by_side;
use crate::encode::NamedTarget;
use crate::{Error, Model, Result};

/// The axes of a lookup table, among those of the joined grid.
type TileAxes = (Option<usize>, usize);

/// One target's model.
struct Member<'m> {
    plan: &'m PredictionPlan,
    grid: &'m Grid,
    additive: &'m Additive,
    /// Where each of its axes is among those of the joined grid.
    axes: Vec<usize>,
}

impl Member<'_> {
    fn axes_of(&self, lookup: usize) -> TileAxes {
        let LookupTable { outer, inner, .. } = self.grid.lookups[lookup];
        (outer.map(|outer| self.axes[outer]), self.axes[inner])
    }

    fn term(&self, name: &str) -> Option<usize> {
        self.additive.terms.iter().position(|term| term.name == name)
    }
}

fn position_or_push<T: PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().position(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}

impl Model {
    /// The models share an encoding.
    pub(crate) fn join_additive(models: &[Self], targets: Vec<NamedTarget>) -> Result<Self> {
        let mut axes = Vec::new();
        let members = models.iter().map(|model| member(model, &mut axes)).collect::<Result<Vec<_>>>()?;
        let mut names = Vec::new();
        for term in members.iter().flat_map(|member| &member.additive.terms) {
            position_or_push(&mut names, term.name.as_str());
        }

        // The intercept has the first lookup table and the last node.
        let mut grid = Grid::new(axes, vec![LookupTable { outer: None, inner: members[0].axes_of(0).1, start: 0 }]);
        let mut values = vec![Vec::new(); members.len()];
        let lookups = names.iter().map(|name| add_term(name, &members, &mut grid, &mut values)).collect();
        grid.lookups[0].start = values[0].len();
        values.iter_mut().zip(models).for_each(|(values, model)| values.extend(model.intercepts()));

        let terms_of = |member: &Member<'_>| {
            let own = |name: &&str| {
                member.term(name).map_or_else(|| AdditiveTerm::absent(name), |at| member.additive.terms[at].clone())
            };
            names.iter().map(own).collect()
        };
        let centres_of = |member: &Member<'_>| {
            names.iter().map(|name| member.term(name).map_or(0.0, |at| member.plan.centres[at])).collect()
        };
        let additive = Additive::of_targets(members.iter().map(terms_of).collect(), lookups);
        let predictor = Predictor::Additive { grid: Arc::new(grid), additive: Arc::new(additive) };
        let mut plan = PredictionPlan::new(models[0].encoder().clone(), predictor, Vec::new());
        plan.centres = side_by_side(&members.iter().map(centres_of).collect::<Vec<_>>(), names.len()).into();
        let experience = None;
        Self { plan, experience, summary: None, intervals: None, signature: None, ..models[0].clone() }
            .of_targets(&values, targets)
    }
}

/// Adds a model's axes to those that are known.
fn member<'m>(model: &'m Model, known: &mut Vec<Axis>) -> Result<Member<'m>> {
    let Predictor::Additive { grid, additive } = &model.plan.predictor else {
        return Err(Error::System("only additive models are joined".into()));
    };
    let mut axes: Vec<usize> = Vec::new();
    for mut axis in grid.axes.iter().cloned() {
        match &mut axis {
            Axis::Pooled { of, .. } => *of = axes[*of],
            Axis::Times { of, by, .. } => (*of, *by) = (axes[*of], axes[*by]),
            _ => {}
        }
        axes.push(position_or_push(known, axis));
    }
    Ok(Member { plan: &model.plan, grid, additive, axes })
}

/// Appends every member's lookup tables of a term to the grid, and their nodes to each member's values. Returns those
/// lookup tables.
fn add_term(name: &str, members: &[Member<'_>], grid: &mut Grid, values: &mut [Vec<f64>]) -> Vec<usize> {
    let first = grid.lookups.len();
    let mut known: Vec<TileAxes> = Vec::new();
    for (index, member) in members.iter().enumerate() {
        for &own in member.term(name).iter().flat_map(|&term| &member.additive.lookups[term]) {
            let (outer, inner) = member.axes_of(own);
            let at = first + position_or_push(&mut known, (outer, inner));
            if at == grid.lookups.len() {
                grid.lookups.push(LookupTable { outer, inner, start: values[0].len() });
                let end = grid.span(&grid.lookups[at]).end;
                values.iter_mut().for_each(|values| values.resize(end, 0.0));
            }
            let nodes = &member.plan.coefficients[member.grid.span(&member.grid.lookups[own])];
            add_scaled(&mut values[index][grid.span(&grid.lookups[at])], 1.0, nodes);
        }
    }
    (first..grid.lookups.len()).collect()
}
