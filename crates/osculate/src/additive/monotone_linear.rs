//! A linear model whose terms must be monotone. Constraints are on the nodes of a grid, so it is solved as an additive
//! model of plain terms, under its own ridge.

use osculate_engine::design::Axis;
use osculate_engine::solve::Problem;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::bases::BasisBuilder;
use super::fit::Fit;
use super::observations::Observations;
use super::reml::RemlState;
use super::smooth_term::{Role, Variance};
use super::{Monotone, monotone};
use crate::fit::{Method, Prepared, Solution};
use crate::{Report, Result};

/// Solves a problem on the encoded columns. Its objective adopts any parameters that the loss estimates.
pub(crate) fn solve_in_order<'a>(
    work: &'a Work<'_>,
    (problem, prepared): (&mut Problem<'a>, &'a Prepared<'a>),
    (method, monotone): (Method, &[(String, Monotone)]),
    unconstrained: impl FnOnce(&mut Problem<'a>, Report) -> Result<Solution>,
    mut report: Report,
) -> Result<Solution> {
    let layout = problem.objective.layout;
    let observations = Observations { multiplicity: 1.0, are_counted: false };
    let mut bases = BasisBuilder::new(work, prepared, layout.intercept, observations)?;
    bases.constrain(monotone, &prepared.moments, false)?;
    let smooths = bases.smooths(layout.intercept)?;
    let mut fit = Fit::new(work, problem.clone(), &prepared.moments, &bases.axes, smooths, observations);
    let (features, shifts) = features_of_nodes(&fit, prepared.encoder.encoding.widths().0);

    let mut solution = unconstrained(problem, report.clone())?;
    let values = Vec::from_iter(features.iter().map(|&feature| solution.coefficients[feature]).chain([0.0]));
    if monotone::constraints(&fit, &bases).are_met(&values) {
        return Ok(solution);
    }

    fit.smooth_kink();
    fit.restart()?;
    let noise = fit.state.point.gradient_variance.observed / fit.information();
    fit.dispersion = if noise.is_normal() { noise } else { 1.0 };
    if problem.penalty.is_zero() {
        let mut reml = RemlState::new(fit.family(), 1.0);
        reml.pin_dependent(&mut fit)?;
        report.notes.extend(reml.dependence_note(&fit));
    } else {
        let alpha = fit.alpha();
        for at in 1..fit.smooths.len() {
            let ridges = features[fit.basis.span(at)].iter().map(|&feature| problem.penalty.weights_of(feature).0);
            let smooth = &mut fit.smooths[at];
            smooth.role = Role::Smooth;
            smooth.components = vec![ridges.map(|ridge| alpha / ridge).collect()];
            smooth.variances = vec![Variance { own: 1.0, shared: 0.0 }];
        }
    }
    fit.penalise();
    fit.problem.constraints = monotone::constraints(&fit, &bases);
    fit.problem.objective = fit.problem.objective.smoothed(0.0);
    fit.problem.control.full_precision = false;
    let start = std::mem::take(&mut fit.state);
    let found = method.solve(work, &mut fit.problem, prepared, Some(start), report)?;

    let values = fit.in_order(&fit.basis.lift(&found.coefficients));
    features.iter().zip(&values).for_each(|(&feature, &value)| solution.coefficients[feature] = value);
    if layout.intercept {
        solution.coefficients[layout.features] = values[features.len()] - dot(&shifts, &values[..features.len()]);
        problem.objective.profile.move_intercepts(&mut solution.coefficients, 1, 1.0);
    }
    problem.objective.family = fit.family();
    Ok(Solution {
        loss: problem.objective.loss(work, &solution.coefficients)?,
        coefficients: solution.coefficients,
        separating: found
            .separating
            .iter()
            .map(|&node| features.get(node).copied().unwrap_or(layout.features))
            .collect(),
        report: found.report,
    })
}

/// The feature at each node but the intercept's, and what is taken from it there.
fn features_of_nodes(fit: &Fit<'_, '_>, dense_width: usize) -> (Vec<usize>, Vec<f64>) {
    let grid = &fit.basis.grid;
    let of_axis = |axis: &Axis| match axis {
        &Axis::Slope { feature, shift } => vec![(feature, shift)],
        Axis::Levels { features } => features.iter().map(|&feature| (dense_width + feature as usize, 0.0)).collect(),
        _ => Vec::new(),
    };
    grid.lookups[1..].iter().flat_map(|lookup| of_axis(&grid.axes[lookup.inner])).unzip()
}
