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
    for (at, (tile, piece)) in grid.tiles.iter().zip(&fit.pieces).enumerate() {
        let (height, width) = (piece.basis.outer.nodes, piece.basis.inner.nodes);
        for (axis, step, lines, line_step) in [(Some(tile.inner), 1, height, width), (tile.outer, width, width, 1)] {
            let Some(&Axis::Hats { feature, points, .. }) = axis.map(|axis| &grid.axes[axis]) else { continue };
            let Some(&direction) = directions.get(&feature) else { continue };
            for line in 0..lines {
                let mut nodes: Vec<usize> =
                    (0..points).map(|point| tile.start + line * line_step + step * point).collect();
                if direction == Monotone::Decreasing {
                    nodes.reverse();
                }
                constraints.add_line(at, &nodes);
            }
            piece.basis.lift_variances(&piece.priors(fit.dispersion), &mut priors[grid.span(tile)]);
        }
    }
    if !constraints.is_empty() {
        constraints.start(&fit.values(), &priors, fit.information(), fit.dispersion);
    }
    constraints
}
