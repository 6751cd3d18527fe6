//! A term is a sum of a few functions, and a straight line between its nodes. The truth is neither, and with precise
//! data the difference shows.

use osculate_engine::design::Axis;

use super::bases::BasisBuilder;
use super::fit::Fit;
use super::smooth_term::Role;

/// The typical error between two nodes, as a share of how far one of them lies from the line through its neighbours.
/// Nodes that are fewer than the knots also miss the unevenness of those.
const BETWEEN_KNOTS: f64 = 0.18;
const ACROSS_KNOTS: f64 = 0.3;
/// A grid is too coarse if its variance is above this share of the noise's, and the second share of the term's own.
const OF_NOISE: f64 = 1e-3;
const OF_TERM: f64 = 0.1;
/// These show how much a spline has left out.
const LAST_FUNCTIONS: usize = 2;

/// The variance that this adds at each node, for a fit of one score.
pub(super) fn variances(fit: &Fit<'_, '_>, bases: &BasisBuilder<'_>, values: &[f64]) -> Vec<f64> {
    let mut variances = of_interpolation(fit, bases, values);
    for at in written(fit) {
        let variance = of_truncation(fit, at);
        variances[fit.basis.node_span(at)].iter_mut().for_each(|own| *own += variance);
    }
    variances
}

fn written<'f>(fit: &'f Fit<'_, '_>) -> impl Iterator<Item = usize> + 'f {
    let smooths = fit.smooths.iter().enumerate();
    smooths.filter(|(_, smooth)| smooth.role == Role::Smooth && smooth.kinds.is_empty()).map(|(at, _)| at)
}

/// Of the functions that a curve lacks, were they to fall off from its last ones with the fourth power of their
/// frequency. Each has a mean square of a half.
fn of_truncation(fit: &Fit<'_, '_>, at: usize) -> f64 {
    let smooth = &fit.smooths[at];
    let in_use = |component: &Vec<f64>| Vec::from_iter((0..component.len()).filter(|&own| component[own] > 0.0));
    let functions = smooth.components.iter().map(in_use).max_by_key(Vec::len).unwrap_or_default();
    let is_truncated = smooth.basis.outer_axis.is_none() && smooth.len() + 1 < smooth.basis.nodes();
    if !is_truncated || functions.len() < 2 * LAST_FUNCTIONS {
        return 0.0;
    }
    let coefficients = &fit.coefficients()[fit.basis.span(at)];
    let squares: f64 = functions.iter().rev().take(LAST_FUNCTIONS).map(|&own| coefficients[own].powi(2)).sum();
    squares / LAST_FUNCTIONS as f64 * functions.len() as f64 / 3.0 / 2.0
}

fn of_interpolation(fit: &Fit<'_, '_>, bases: &BasisBuilder<'_>, values: &[f64]) -> Vec<f64> {
    let grid = &fit.basis.grid;
    let mut variances = vec![0.0; grid.nodes()];
    for (lookup, _) in grid.lookups.iter().zip(&fit.smooths).filter(|(_, smooth)| smooth.role == Role::Smooth) {
        for (axis, is_inner) in [(Some(lookup.inner), true), (lookup.outer, false)] {
            let Some(&Axis::LinearBSpline { feature, points, stretch, .. }) = axis.map(|axis| &grid.axes[axis]) else {
                continue;
            };
            let position = bases.encoding.inputs[bases.encoding.input_of(feature)].position();
            let Some(position) = position.filter(|position| points > 2 && (stretch < 1.0 || !position.has_every_value))
            else {
                continue;
            };
            let (places, share) = match stretch < 1.0 {
                true => ((0..points).map(|point| point as f64).collect(), ACROSS_KNOTS),
                false => (position.shares_of_range(points, stretch), BETWEEN_KNOTS),
            };
            for line in grid.lines(lookup, is_inner) {
                let bend = |point: usize| {
                    let point = point.clamp(1, points - 2);
                    let along = (places[point] - places[point - 1]) / (places[point + 1] - places[point - 1]);
                    (values[line[point]] - (1.0 - along) * values[line[point - 1]] - along * values[line[point + 1]])
                        .abs()
                };
                for point in 0..points {
                    // A spike at one value is no curve, and bends only three nodes.
                    let around = bend(point.saturating_sub(3)).min(bend(point + 3));
                    variances[line[point]] += (share * bend(point).min(2.0 * around)).powi(2);
                }
            }
        }
    }
    variances
}

/// Whether a smooth that the user wrote would gain by more nodes. `edfs` are those of the smooths.
pub(super) fn is_too_coarse(fit: &Fit<'_, '_>, bases: &BasisBuilder<'_>, edfs: &[f64]) -> bool {
    if fit.outputs() > 1 || written(fit).next().is_none() {
        return false;
    }
    let variances = of_interpolation(fit, bases, &fit.values());
    let of_mean = fit.dispersion / fit.information();
    written(fit).any(|at| {
        let mut own = variances[fit.basis.node_span(at)].to_vec();
        let middle = own.len() / 2;
        let typical = *own.select_nth_unstable_by(middle, f64::total_cmp).1;
        typical > of_mean * (OF_NOISE * fit.observation_count()).max(OF_TERM * edfs[at])
    })
}
