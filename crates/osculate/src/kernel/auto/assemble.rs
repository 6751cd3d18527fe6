//! From what was learned to an embedding, whose additive part carries a trend on beyond the data.

use osculate_engine::design::{Axis, Embedding, Features, Grid, LookupTable};
use osculate_numerics::work::Work;

use super::mean::Mean;
use super::metric::Metric;
use crate::Result;
use crate::additive::Pilot;
use crate::encode::{Encoding, Position, Term};

/// A trend goes on for so many times the range of its column. Further knots would cost the positions their digits.
const REACH: f64 = 1e3;

/// Gives each number of the encoding a far knot at either end. The kernel sees a value beyond the data at its edge.
pub(super) fn assemble(
    work: &Work<'_>,
    pilot: &Pilot,
    metric: &Metric,
    mean: &Mean,
    encoding: &mut Encoding,
) -> Result<Embedding> {
    let dimensions = metric.len().max(1);
    let outputs = pilot.family.outputs();
    let matrix = metric.matrix();
    let stride = dimensions + outputs;
    let mut axes = vec![Axis::Constant];
    let mut lookups = Vec::new();
    let mut values = Vec::new();
    for ((at, lookup), input) in pilot.grid.lookups.iter().enumerate().skip(1).zip(&mut encoding.inputs) {
        let span = pilot.grid.span(lookup);
        let mut axis = pilot.grid.axes[lookup.inner].clone();
        let shape = &mean.fits[2][span.start * outputs..span.end * outputs];
        let own: Vec<usize> =
            (0..metric.len()).filter(|&coordinate| metric.coordinates[coordinate].lookup == at).collect();
        if own.is_empty() && shape.iter().all(|&value| value == 0.0) {
            continue;
        }
        drop(
            work.memory
                .reserve(16.0 * (values.len() + span.len() * stride) as f64, || "the learned coordinates".into())?,
        );
        let mut nodes = vec![0.0; span.len() * stride];
        own.into_iter().for_each(|coordinate| metric.add_to_nodes(coordinate, &matrix, stride, &mut nodes));
        for (node, shape) in nodes.chunks_exact_mut(stride).zip(shape.chunks_exact(outputs)) {
            node[dimensions..].iter_mut().zip(shape).for_each(|(score, value)| *score = mean.share(at) * value);
        }
        if let (Some(position), Axis::LinearBSpline { points, .. }) = (input.position_mut(), &mut axis) {
            *points += extend(position, &pilot.node_weights[at], shape, stride, &mut nodes);
        }
        lookups.push(LookupTable { outer: None, inner: axes.len(), start: values.len() / stride });
        axes.push(axis);
        values.extend(nodes);
    }
    Ok(Embedding { grid: Grid::new(axes, lookups), values, dimensions, outputs })
}

/// Restates the positions in some features, once their knots have been added to.
pub(super) fn renumber(features: &mut Features<'static>, before: &Encoding, after: &Encoding) {
    let knots = |term: &Term| term.position().map(|position| position.knots.len());
    let numbers = before.inputs.iter().zip(&after.inputs).filter(|pair| pair.0.position().is_some());
    let shifts: Vec<f64> = numbers.map(|(before, after)| f64::from(knots(after) > knots(before))).collect();
    let positions = (0..features.dense.len()).map(|at| features.dense.get(at)).zip(shifts.iter().cycle());
    features.dense =
        positions.map(|(place, shift)| if place < 0.0 { place } else { place + shift }).collect::<Vec<_>>().into();
}

/// Returns the number of knots added.
fn extend(position: &mut Position, node_weights: &[f64], shape: &[f64], stride: usize, nodes: &mut Vec<f64>) -> usize {
    let knots = position.knots.clone();
    let outputs = shape.len() / node_weights.len();
    let last = knots.len() - 1;
    let reach = REACH * (knots[knots.len() - 1] - knots[0]);
    // Two values show no trend: they are codes as often as amounts.
    if last < 2 || !(knots[0] - reach).is_finite() || !(knots[last] + reach).is_finite() {
        return 0;
    }
    let mut below = node_weights[..=last].iter().sum::<f64>() / 2.0;
    let is_median = |node_weight: &f64| {
        below -= node_weight;
        below <= 0.0
    };
    let median = node_weights.iter().position(is_median).unwrap_or(last).clamp(1, last - 1);
    for (end, far) in [(last, knots[last] + reach), (0, knots[0] - reach)] {
        let halfway = knots.partition_point(|&knot| knot < knots[median] / 2.0 + knots[end] / 2.0);
        let halfway = if end == 0 { halfway } else { halfway - 1 }.clamp(1, last - 1);
        let mut node = nodes[end * stride..][..stride].to_vec();
        for (output, score) in node[stride - outputs..].iter_mut().enumerate() {
            let rise = |from: usize| shape[end * outputs + output] - shape[from * outputs + output];
            let [whole, outer] =
                [median, halfway].map(|from| rise(from) * ((far - knots[end]) / (knots[end] - knots[from])));
            // The gentler of two slopes, so that a shape which levels off or turns stays level.
            *score += if whole * outer > 0.0 { whole.abs().min(outer.abs()).copysign(whole) } else { 0.0 };
        }
        let place = if end == 0 { 0 } else { end + 1 };
        position.knots.insert(place, far);
        nodes.splice(place * stride..place * stride, node);
    }
    2
}
