//! Monotone terms. A term is a straight line between its nodes, so it is monotone everywhere if it is at them.

use std::collections::HashMap;

use osculate_engine::design::Axis;
use osculate_engine::named_choices;
use osculate_engine::solve::Constraints;

use super::fit::Fit;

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
        let (height, width) = (smooth.basis.outer.nodes, smooth.basis.inner.nodes);
        for (axis, step, lines, line_step) in [(Some(lookup.inner), 1, height, width), (lookup.outer, width, width, 1)]
        {
            let Some(&Axis::LinearBSpline { feature, points, .. }) = axis.map(|axis| &grid.axes[axis]) else {
                continue;
            };
            let Some(&direction) = directions.get(&feature) else { continue };
            for line in 0..lines {
                let mut nodes: Vec<usize> =
                    (0..points).map(|point| lookup.start + line * line_step + step * point).collect();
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
