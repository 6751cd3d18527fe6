//! The functions of single columns from which a row's point is mixed.

use osculate_engine::design::Axis;
use osculate_numerics::simd::vector::{add_scaled, dot, scale, sum};

use super::adam::AdamParameter;
use super::levels::{indicator, level_codes};
use crate::additive::Pilot;
use crate::encode::Encoding;

/// The most coordinates that learning starts with.
const MOST_COORDINATES: usize = 400;
/// A category with more coordinates than this also learns one scale for them all.
const FEW_LEVELS: usize = 4;

/// A softmax has a shape for each class. So many of their principal components count, for a number and a category.
const COMPONENTS: [usize; 2] = [2, 6];
const POWER_STEPS: usize = 12;
/// A shape with more degrees of freedom than this share of the rows holds the noise of its own rows, which the kernel
/// would read back. One with fewer than the second number is a line, which the number's own coordinate gives.
const LEAKY: f64 = 0.05;
const STRAIGHT: f64 = 1.3;
/// Shapes are brought to one spread, but not if they are below this share of the widest, and are left out below the
/// second.
const MINOR: f64 = 0.2;
const NEGLIGIBLE: f64 = 0.01;

/// A column that does nothing alone starts at this share of the scale of the one that does most.
const IDLE_SCALE: f64 = 0.5;
/// The logarithms of the weight that a rank starts with beside asinh, and a shape beside its column.
const FIRST_RANK: f64 = -1.5;
const FIRST_SHAPE: f64 = -0.5;
/// The points along a column at which its stretch is learned.
const WARP_POINTS: usize = 12;

pub(super) struct Coordinate {
    /// The pilot's, for its column.
    pub lookup: usize,
    /// At the nodes, before it is scaled: for each of the pilot's fits, or one for all.
    values: Vec<Vec<f64>>,
    /// A logarithm.
    pub scale: AdamParameter,
    pub warp: Option<Warp>,
    /// Whether it tells apart levels of a category that has many.
    pub is_level: bool,
}

/// A rising function of a number. Its steps from knot to knot blend those of asinh and of the rank, and are stretched.
pub(super) struct Warp {
    steps: Vec<[f64; 2]>,
    /// Where each step is among the `stretches`.
    places: Vec<(usize, f64)>,
    /// The knot at which it is 0, as it is for a missing cell.
    median: usize,
    /// Logarithms: of the weight of the rank, and of the stretch at evenly spaced ranks.
    pub rank: AdamParameter,
    pub stretches: [AdamParameter; WARP_POINTS],
}

/// The weighted mean and standard deviation.
pub(super) fn moments(values: &[f64], node_weights: &[f64]) -> (f64, f64) {
    let total = sum(node_weights).max(f64::MIN_POSITIVE);
    let mean = dot(values, node_weights) / total;
    (
        mean,
        (values.iter().zip(node_weights).map(|(value, node_weight)| node_weight * (value - mean).powi(2)).sum::<f64>()
            / total)
            .sqrt(),
    )
}

impl Warp {
    fn new(knots: &[f64], node_weights: &[f64]) -> Option<Self> {
        let total = sum(node_weights);
        let mut below = 0.0;
        let ranks: Vec<f64> = node_weights
            .iter()
            .map(|node_weight| {
                below += node_weight;
                (below - node_weight / 2.0) / total
            })
            .collect();
        // The knot that holds a quantile, which is never a far one that has few of the rows, or none.
        let at = |share: f64| {
            (0..knots.len())
                .find(|&knot| ranks[knot] + node_weights[knot] / (2.0 * total) >= share)
                .unwrap_or(knots.len() - 1)
        };
        let halves: Vec<f64> = knots.iter().map(|knot| knot / 2.0).collect();
        let range = halves[knots.len() - 1] - halves[0];
        let median = at(0.5);
        let bulk = (halves[at(0.9)] - halves[at(0.1)]) / 2.0;
        let unit = if bulk > 0.0 { bulk.max(f64::EPSILON * range) } else { range };
        // Linear in the bulk, and logarithmic in the tails.
        let compressed: Vec<f64> = halves.iter().map(|half| ((half - halves[median]) / unit).asinh()).collect();
        let spreads = [moments(&compressed, node_weights).1, moments(&ranks, node_weights).1];
        if !spreads.iter().all(|spread| spread.is_normal()) {
            return None;
        }
        let step =
            |at: usize| [(compressed[at] - compressed[at - 1]) / spreads[0], (ranks[at] - ranks[at - 1]) / spreads[1]];
        let place = |at: usize| {
            let spot = (at as f64 - 0.5) / (knots.len() - 1) as f64 * (WARP_POINTS - 1) as f64;
            (spot as usize, spot.fract())
        };
        let (steps, places) = (1..knots.len()).map(|at| (step(at), place(at))).unzip();
        Some(Self { steps, places, median, rank: AdamParameter::at(FIRST_RANK), stretches: Default::default() })
    }

    /// Each step's two parts.
    fn parts(&self) -> impl Iterator<Item = [f64; 2]> + '_ {
        let rank = self.rank.value.exp();
        self.steps.iter().zip(&self.places).map(move |(step, &(at, share))| {
            let stretch = ((1.0 - share) * self.stretches[at].value + share * self.stretches[at + 1].value).exp();
            [stretch * step[0], stretch * rank * step[1]]
        })
    }

    fn fill(&self, values: &mut [f64]) {
        values[0] = 0.0;
        self.parts().enumerate().for_each(|(at, parts)| values[at + 1] = values[at] + parts[0] + parts[1]);
        let middle = values[self.median];
        values[..=self.steps.len()].iter_mut().for_each(|value| *value -= middle);
    }

    /// Passes on a gradient by the values at the nodes.
    pub fn backward(&mut self, gradient: &[f64]) {
        let parts = self.parts().collect::<Vec<_>>();
        let total = sum(&gradient[..=self.steps.len()]);
        let mut below = 0.0;
        for (step, (parts, &(at, share))) in parts.iter().zip(&self.places).enumerate() {
            below += gradient[step];
            let by_step = if step < self.median { -below } else { total - below };
            self.rank.gradient += by_step * parts[1];
            self.stretches[at].gradient += (1.0 - share) * by_step * (parts[0] + parts[1]);
            self.stretches[at + 1].gradient += share * by_step * (parts[0] + parts[1]);
        }
    }
}

impl Coordinate {
    /// Its values for one of the pilot's fits, before they are scaled.
    pub fn values(&self, fit: usize) -> &[f64] {
        &self.values[fit.min(self.values.len() - 1)]
    }

    /// Its standard deviation over the rows.
    pub fn spread(&self, pilot: &Pilot) -> f64 {
        self.scale.value.exp() * moments(self.values(Pilot::OWN), &pilot.node_weights[self.lookup]).1
    }

    /// Follows its warp's parameters.
    pub fn refresh(&mut self) {
        self.warp.iter().for_each(|warp| warp.fill(&mut self.values[0]));
    }
}

/// Each number, what tells levels and missing cells apart, and the pilot's shapes. The widest come first.
pub(super) fn candidates(pilot: &Pilot, whole: &Pilot, encoding: &Encoding) -> Vec<Coordinate> {
    let lookups = 1..pilot.grid.lookups.len();
    let rows = pilot.rows.len();
    let shapes: Vec<_> = lookups.clone().map(|lookup| principal_shapes(pilot, whole, lookup)).collect();
    let widest = shapes.iter().flatten().fold(f64::MIN_POSITIVE, |widest, shape| shape.0.max(widest));
    let mut all = Vec::new();
    for ((lookup, shapes), input) in lookups.zip(shapes).zip(&encoding.inputs) {
        let node_weights = &pilot.node_weights[lookup];
        let effect = shapes.first().map_or(0.0, |shape| shape.0 / widest);
        let start = (IDLE_SCALE + (1.0 - IDLE_SCALE) * effect.sqrt()).ln();
        let coordinate = |values: Vec<Vec<f64>>, scale: f64| Coordinate {
            lookup,
            values,
            scale: AdamParameter::at(scale),
            warp: None,
            is_level: false,
        };

        let knots = input.position().map_or(&[][..], |position| &position.knots);
        let first_level = if knots.is_empty() { 0 } else { knots.len().max(2) };
        let levels = level_codes(node_weights, first_level, rows, lookup as u64);
        let is_level = levels.len() > FEW_LEVELS;
        all.extend(levels.into_iter().map(|values| Coordinate { is_level, ..coordinate(vec![values], start) }));

        match (knots.len() > 1).then(|| Warp::new(knots, &node_weights[..knots.len()])).flatten() {
            // Two values are an indicator, which is not standardised lest a rare one throw its rows far away.
            Some(_) if knots.len() == 2 => all.push(coordinate(vec![indicator(node_weights.len(), 1)], start)),
            Some(warp) => {
                all.push(Coordinate { warp: Some(warp), ..coordinate(vec![vec![0.0; node_weights.len()]], start) })
            }
            None => {}
        }

        let edf = pilot.edfs[lookup] / (pilot.family.outputs() - 1).max(1) as f64;
        if node_weights.len() > 2 && edf < LEAKY * rows as f64 && (knots.is_empty() || edf > STRAIGHT) {
            for (spread, mut values) in shapes.into_iter().filter(|shape| shape.0 > NEGLIGIBLE * widest) {
                values.iter_mut().for_each(|values| scale(values, spread.max(MINOR * widest).recip()));
                all.push(coordinate(values, start + FIRST_SHAPE));
            }
        }
    }
    all.iter_mut().for_each(Coordinate::refresh);
    all.retain(|coordinate| coordinate.spread(pilot).is_normal());
    all.sort_by_cached_key(|coordinate| std::cmp::Reverse(coordinate.spread(pilot).to_bits()));
    all.truncate(MOST_COORDINATES);
    all
}

/// A lookup table's shape in each of the pilot's fits, with its spread. For a softmax, the mixtures of classes that
/// vary most.
fn principal_shapes(pilot: &Pilot, whole: &Pilot, lookup: usize) -> Vec<(f64, Vec<Vec<f64>>)> {
    let outputs = pilot.family.outputs();
    let node_weights = &pilot.node_weights[lookup];
    let own = &pilot.grid.lookups[lookup];
    let span = pilot.grid.span(own);
    let is_levels = matches!(pilot.grid.axes[own.inner], Axis::Levels { .. });
    let nodes = |fit: usize| pilot.fits[fit][span.start * outputs..span.end * outputs].chunks_exact(outputs);
    let along = |fit: usize, direction: &[f64]| nodes(fit).map(|node| dot(node, direction)).collect::<Vec<f64>>();
    let mut directions = Vec::<Vec<f64>>::new();
    let mut shapes = Vec::new();
    for component in 0..(outputs - 1).clamp(1, COMPONENTS[usize::from(is_levels)]) {
        let mut direction: Vec<f64> =
            (0..outputs).map(|at| osculate_numerics::random::uniform(component as u64, at as u64)).collect();
        for _ in 0..POWER_STEPS {
            let mut image = vec![0.0; outputs];
            let shape = along(Pilot::OWN, &direction);
            nodes(Pilot::OWN)
                .zip(&shape)
                .zip(node_weights)
                .for_each(|((node, value), node_weight)| add_scaled(&mut image, node_weight * value, node));
            for earlier in &directions {
                let overlap = dot(&image, earlier);
                add_scaled(&mut image, -overlap, earlier);
            }
            let length = dot(&image, &image).sqrt();
            if !length.is_normal() {
                return shapes;
            }
            direction = image.iter().map(|entry| entry / length).collect();
        }
        let mut values: Vec<Vec<f64>> = (0..pilot.fits.len()).map(|fit| along(fit, &direction)).collect();
        let own = moments(&values[Pilot::OWN], node_weights).1;
        let of_whole = moments(&values[Pilot::WHOLE], &whole.node_weights[lookup]).1;
        // The scale is learned for the member's own shape, which may have shrunk where the whole sample's has not.
        scale(&mut values[Pilot::WHOLE], if of_whole > own { own / of_whole } else { 1.0 });
        shapes.push((own, values));
        directions.push(direction);
    }
    shapes
}
