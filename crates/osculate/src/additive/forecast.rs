//! The level at which a smooth of time goes on beyond the data. Its last value would hold the phase of any cycle for
//! ever, so it takes a mean of its latest values, over the window that would have forecast its own past best.

use osculate_engine::design::Axis;

use super::bases::BasisBuilder;
use super::fit::Fit;

/// The windows that are tried, as shares of the knots.
const WINDOWS: [f64; 7] = [0.0, 1.0 / 32.0, 1.0 / 16.0, 0.125, 0.25, 0.5, 1.0];
/// Each trial forecasts this share of the knots, and has at least half of them behind it.
const HORIZON: f64 = 0.25;
/// A longer window must leave less than this share of the error of the last value.
const CLEARLY_BETTER: f64 = 0.9;

/// Sets the node beyond the data, in each curve that has one. A monotone curve stays at its last value.
pub(super) fn set_levels(fit: &Fit<'_, '_>, bases: &BasisBuilder<'_>, values: &mut [f64]) {
    let grid = &fit.basis.grid;
    let outputs = fit.outputs();
    for lookup in &grid.lookups {
        let Axis::LinearBSpline { feature, points, .. } = grid.axes[lookup.inner] else { continue };
        let input = bases.encoding.input_of(feature);
        let is_cyclic = bases.encoding.inputs[input].position().is_some_and(|position| position.cyclic);
        // Every other knot is a value of the data.
        let Some(weights) = bases.weights(lookup.inner).filter(|weights| weights[points - 1] == 0.0) else { continue };
        if is_cyclic || points < 3 || bases.is_monotone(input) {
            continue;
        }
        let nodes = grid.span(lookup);
        for line in values[nodes.start * outputs..nodes.end * outputs].chunks_exact_mut(weights.len() * outputs) {
            for output in 0..outputs {
                let past: Vec<f64> = line[output..].iter().step_by(outputs).take(points - 1).copied().collect();
                line[(points - 1) * outputs + output] = level(&past);
            }
        }
    }
}

fn level(past: &[f64]) -> f64 {
    let knots = past.len();
    let error = |share: f64| {
        let from = |origin: usize| {
            let forecast = recent_mean(&past[..origin], share * knots as f64);
            let ahead = past[origin..].iter().take((HORIZON * knots as f64).ceil() as usize);
            ahead.map(|value| (value - forecast).powi(2)).sum::<f64>()
        };
        (knots.div_ceil(2)..knots).map(from).sum::<f64>() * if share == 0.0 { CLEARLY_BETTER } else { 1.0 }
    };
    let best = WINDOWS.into_iter().min_by(|&a, &b| error(a).total_cmp(&error(b))).unwrap_or(0.0);
    recent_mean(past, best * knots as f64)
}

/// With weights that fall in a straight line from the last value, to nothing `window` values before it.
fn recent_mean(values: &[f64], window: f64) -> f64 {
    let weights = (0..values.len()).map(|age| (1.0 - age as f64 / window.max(1.0)).max(0.0));
    weights.clone().zip(values.iter().rev()).map(|(weight, value)| weight * value).sum::<f64>() / weights.sum::<f64>()
}
