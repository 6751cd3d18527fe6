//! Carries the additive part of an embedding on beyond the data, by a far knot at either end of each number. The
//! kernel sees such a value at the edge.

use osculate_engine::design::{Axis, Embedding, Features, Grid, LookupTable};

use crate::additive::Pilot;
use crate::encode::Encoding;

pub(super) struct Trends<'a> {
    encoding: &'a Encoding,
    /// For each input that has far knots, the upper and then the lower.
    ends: Vec<Option<[End; 2]>>,
}

/// One end of a number.
#[derive(Clone, Copy)]
struct End {
    knot: usize,
    far: f64,
    /// The median knot and one halfway to it, each with the distance from the end to the far knot over its own.
    chords: [(usize, f64); 2],
}

impl End {
    /// A trend goes on for twice the distance from the median to the end, which is about the range. So it adds no more
    /// than twice what the data has shown, however skewed the column is.
    fn new(knots: &[f64], median: usize, knot: usize) -> Option<Self> {
        let far = knots[knot] + 2.0 * (knots[knot] - knots[median]);
        let halfway = knots.partition_point(|&value| value < knots[median] / 2.0 + knots[knot] / 2.0);
        let halfway = if knot == 0 { halfway } else { halfway - 1 }.clamp(1, knots.len() - 2);
        let chords = [median, halfway].map(|from| (from, (far - knots[knot]) / (knots[knot] - knots[from])));
        far.is_finite().then_some(Self { knot, far, chords })
    }

    /// The values at the far knot, from those at the nodes, whose last so many `outputs` are scores.
    fn node(&self, nodes: &[f64], stride: usize, outputs: usize) -> Vec<f64> {
        let mut node = nodes[self.knot * stride..][..stride].to_vec();
        for (at, score) in node.iter_mut().enumerate().skip(stride - outputs) {
            let [whole, outer] = self.chords.map(|(from, reach)| (*score - nodes[from * stride + at]) * reach);
            // The gentler of two slopes, so that a shape which levels off or turns stays level.
            *score += if whole * outer > 0.0 { whole.abs().min(outer.abs()).copysign(whole) } else { 0.0 };
        }
        node
    }
}

fn ends(knots: &[f64], node_weights: &[f64]) -> Option<[End; 2]> {
    // Two values show no trend: they are codes as often as amounts.
    let last = knots.len().checked_sub(1).filter(|&last| last >= 2)?;
    let mut below = node_weights[..=last].iter().sum::<f64>() / 2.0;
    let is_median = |node_weight: &f64| {
        below -= node_weight;
        below <= 0.0
    };
    let median = node_weights.iter().position(is_median).unwrap_or(last).clamp(1, last - 1);
    Some([End::new(knots, median, last)?, End::new(knots, median, 0)?])
}

impl<'a> Trends<'a> {
    pub fn new(pilot: &Pilot, encoding: &'a Encoding) -> Self {
        let inputs = encoding.inputs.iter().zip(&pilot.node_weights[1..]);
        Self { encoding, ends: inputs.map(|(input, weights)| ends(&input.position()?.knots, weights)).collect() }
    }

    /// With the far knots.
    pub fn encoding(&self) -> Encoding {
        let mut encoding = self.encoding.clone();
        for (input, ends) in encoding.inputs.iter_mut().zip(&self.ends) {
            if let (Some(position), Some([upper, lower])) = (input.position_mut(), ends) {
                position.knots.push(upper.far);
                position.knots.insert(0, lower.far);
            }
        }
        encoding
    }

    /// Restates the positions in some features, for that encoding.
    pub fn renumber(&self, features: &mut Features<'static>) {
        let numbers = self.encoding.inputs.iter().zip(&self.ends).filter(|pair| pair.0.position().is_some());
        let shifts: Vec<f64> = numbers.map(|(_, ends)| f64::from(ends.is_some())).collect();
        let positions = (0..features.dense.len()).map(|at| features.dense.get(at)).zip(shifts.iter().cycle());
        features.dense =
            positions.map(|(place, shift)| if place < 0.0 { place } else { place + shift }).collect::<Vec<_>>().into();
    }

    /// The same for an embedding.
    pub fn extend(&self, embedding: &Embedding) -> Embedding {
        let stride = embedding.stride();
        let mut axes = embedding.grid.axes.clone();
        let mut lookups = Vec::new();
        let mut values = Vec::new();
        for lookup in &embedding.grid.lookups {
            let span = embedding.grid.span(lookup);
            let mut nodes = embedding.values[span.start * stride..span.end * stride].to_vec();
            if let Axis::LinearBSpline { feature, points, .. } = &mut axes[lookup.inner]
                && let Some(ends) = self.ends[self.encoding.input_of(*feature)]
            {
                let [upper, lower] = ends.map(|end| end.node(&nodes, stride, embedding.outputs));
                nodes.splice(*points * stride..*points * stride, upper);
                nodes.splice(..0, lower);
                *points += 2;
            }
            lookups.push(LookupTable { start: values.len() / stride, ..*lookup });
            values.extend(nodes);
        }
        let mut surfaces = embedding.surfaces.clone();
        for axis in &mut surfaces.grid.axes {
            if let Axis::LinearBSpline { feature, inset, .. } = axis {
                *inset = f64::from(self.ends[self.encoding.input_of(*feature)].is_some());
            }
        }
        Embedding { grid: Grid::new(axes, lookups), values, surfaces, ..*embedding }
    }
}
