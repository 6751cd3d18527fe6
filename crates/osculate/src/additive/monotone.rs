//! Monotone terms. A term is a straight line between its nodes, so it is monotone everywhere if it is at them.

use std::collections::HashMap;

use osculate_engine::design::{Axis, HessianBlock};
use osculate_engine::named_choices;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::Weighting;
use osculate_engine::solve::Constraints;
use osculate_numerics::simd::vector::sum;

use super::fit::Fit;
use super::quadratic::QuadraticModel;
use super::root::Root;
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

/// Those on every line of nodes that runs along a monotone column, started near the fit. `directions` are by dense
/// feature.
pub(super) fn constraints(fit: &Fit<'_, '_>, directions: &HashMap<usize, Monotone>) -> Constraints {
    let grid = &fit.basis.grid;
    let mut constraints = Constraints::default();
    let mut priors = vec![0.0; grid.nodes()];
    for (at, (lookup, smooth)) in grid.lookups.iter().zip(&fit.smooths).enumerate() {
        for (axis, is_inner) in [(Some(lookup.inner), true), (lookup.outer, false)] {
            let Some(&Axis::LinearBSpline { feature, points, .. }) = axis.map(|axis| &grid.axes[axis]) else {
                continue;
            };
            let Some(&direction) = directions.get(&feature) else { continue };
            for mut nodes in grid.lines(lookup, is_inner) {
                nodes.truncate(points);
                if direction == Monotone::Decreasing {
                    nodes.reverse();
                }
                constraints.add_line(at, &nodes);
            }
            smooth.basis.lift_variances(&smooth.priors(fit.dispersion), &mut priors[grid.span(lookup)]);
        }
    }
    if !constraints.is_empty() {
        constraints.start(&fit.values(), &priors, fit.information(), fit.dispersion);
    }
    constraints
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
