//! The map from a row to its point: scaled coordinates, of which the widest are mixed with each other.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use osculate_engine::design::{Place, Places};
use osculate_numerics::simd::vector::{add_scaled, scale};

use super::adam::AdamParameter;
use super::coordinate::Coordinate;
use crate::additive::Pilot;

/// The distance between typical rows at the start.
const FIRST_DISTANCE: f64 = 1.5;
/// The coordinates that are mixed, as that takes the square of their number.
const MOST_MIXED: usize = 48;
/// While they may not fade, coordinates keep this share of the typical spread.
const LEAST_SPREAD: f64 = 0.5;
/// The narrowest coordinates are dropped while they hold less than this share of the variance of the points.
const DROPPED_VARIANCE: f64 = 1e-4;
/// The steps of the parameters: for logarithms of scales, for stretches and widths, and for the mixing.
const SCALE_RATE: f64 = 0.08;
const WARP_RATE: f64 = 0.04;
const MIXING_RATE: f64 = 0.018;
/// The priors. A coordinate costs so much log-likelihood for each unit of its spread, which silences a useless one.
const SPREAD_COST: f64 = 1.0;
/// The standard deviation of an entry of the mixing, and of the change from one stretch to the next.
const MIXING_PRIOR: f64 = 0.1;
const WARP_PRIOR: f64 = 0.4;

pub(super) struct Metric {
    pub coordinates: Vec<Coordinate>,
    /// Row-major, and added to the identity.
    mixing: Vec<AdamParameter>,
    /// Logarithms of what each mixture is multiplied by.
    widths: Vec<AdamParameter>,
    /// For each lookup table, a move that all its coordinates make together. Each level of a category may be too rare
    /// to show that the column is useless.
    columns: Vec<AdamParameter>,
}

/// The gradient by a metric's parts.
pub(super) struct MetricGradient {
    scales: Vec<f64>,
    /// By the values at the nodes, for each coordinate that has a warp.
    nodes: Vec<Vec<f64>>,
    matrix: Vec<f64>,
}

#[inline]
pub(super) fn read(values: &[f64], place: &Place) -> f64 {
    place.weights[0] * values[place.node] + place.weights[1] * values.get(place.node + 1).unwrap_or(&0.0)
}

impl Metric {
    pub fn new(mut coordinates: Vec<Coordinate>, pilot: &Pilot) -> Self {
        let squares: f64 = coordinates.iter().map(|coordinate| 2.0 * coordinate.spread(pilot).powi(2)).sum();
        coordinates.iter_mut().for_each(|coordinate| coordinate.scale.value += (FIRST_DISTANCE / squares.sqrt()).ln());
        Self {
            coordinates,
            mixing: Vec::new(),
            widths: Vec::new(),
            columns: vec![AdamParameter::default(); pilot.grid.lookups.len()],
        }
    }

    pub fn len(&self) -> usize {
        self.coordinates.len()
    }

    /// Keeps every coordinate wide enough to be heard. One that matters only beside others would otherwise fade before
    /// those are sharp, and its gradient fades with it.
    pub fn revive(&mut self, pilot: &Pilot) {
        let spreads: Vec<f64> = self.coordinates.iter().map(|coordinate| coordinate.spread(pilot)).collect();
        let least =
            LEAST_SPREAD * (spreads.iter().map(|spread| spread * spread).sum::<f64>() / spreads.len() as f64).sqrt();
        for (coordinate, spread) in self.coordinates.iter_mut().zip(spreads) {
            coordinate.scale.value += (least / spread).ln().max(0.0);
        }
    }

    /// Drops the coordinates that have faded, and lets the widest of the others mix.
    pub fn start_mixing(&mut self, pilot: &Pilot) {
        self.coordinates.sort_by_cached_key(|coordinate| std::cmp::Reverse(coordinate.spread(pilot).to_bits()));
        let variances: Vec<f64> = self.coordinates.iter().map(|coordinate| coordinate.spread(pilot).powi(2)).collect();
        let mut spare = DROPPED_VARIANCE * variances.iter().sum::<f64>();
        let faded = variances[1..].iter().rev().take_while(|&&variance| {
            spare -= variance;
            spare > 0.0
        });
        self.coordinates.truncate(variances.len() - faded.count());
        let mixed = self.len().min(MOST_MIXED);
        self.mixing = vec![AdamParameter::default(); mixed * mixed];
        self.widths = vec![AdamParameter::default(); mixed];
    }

    /// What the mixed coordinates are multiplied by, row-major.
    pub fn matrix(&self) -> Vec<f64> {
        let widths: Vec<f64> = self.widths.iter().map(|width| width.value.exp()).collect();
        let mixed = self.widths.len();
        let entry = |(at, parameter): (usize, &AdamParameter)| {
            (f64::from(at / mixed == at % mixed) + parameter.value) * widths[at % mixed]
        };
        self.mixing.iter().enumerate().map(entry).collect()
    }

    /// The scaled coordinates of some rows, row-major.
    pub fn unmixed(&self, pilot: &Pilot, fit: usize, places: &Places) -> Vec<f64> {
        let mut unmixed = vec![0.0; places.0[0].len() * self.len()];
        for (at, coordinate) in self.coordinates.iter().enumerate() {
            let values = coordinate.values(fit);
            let scale = coordinate.scale.value.exp();
            let cells = unmixed[at..]
                .iter_mut()
                .step_by(self.len())
                .zip(&places.0[pilot.grid.lookups[coordinate.lookup].inner]);
            cells.for_each(|(cell, place)| *cell = scale * read(values, place));
        }
        unmixed
    }

    /// Multiplies the leading numbers of each row by the matrix, or with `back` by its transpose.
    pub fn mixed(&self, rows: &[f64], matrix: &[f64], back: bool) -> Vec<f64> {
        let mixed = self.widths.len();
        let count = rows.len() / self.len();
        let mut out = rows.to_vec();
        let matrix = MatRef::from_row_major_slice(matrix, mixed, mixed);
        let leading = MatMut::from_row_major_slice_mut(&mut out, count, self.len()).get_mut(.., ..mixed);
        matmul(
            leading,
            Accum::Replace,
            self.leading(rows),
            if back { matrix.transpose() } else { matrix },
            1.0,
            Par::Seq,
        );
        out
    }

    fn leading<'a>(&self, rows: &'a [f64]) -> MatRef<'a, f64> {
        MatRef::from_row_major_slice(rows, rows.len() / self.len(), self.len()).get(.., ..self.widths.len())
    }

    /// From a gradient by the points of some rows.
    pub fn backward(
        &self,
        pilot: &Pilot,
        places: &Places,
        unmixed: &[f64],
        matrix: &[f64],
        by_points: &[f64],
    ) -> MetricGradient {
        let mixed = self.widths.len();
        let by_unmixed = self.mixed(by_points, matrix, true);
        let mut derivatives =
            MetricGradient { scales: vec![0.0; self.len()], nodes: Vec::new(), matrix: vec![0.0; matrix.len()] };
        let by_matrix = MatMut::from_row_major_slice_mut(&mut derivatives.matrix, mixed, mixed);
        matmul(by_matrix, Accum::Replace, self.leading(unmixed).transpose(), self.leading(by_points), 1.0, Par::Seq);
        for (values, slopes) in unmixed.chunks_exact(self.len()).zip(by_unmixed.chunks_exact(self.len())) {
            derivatives
                .scales
                .iter_mut()
                .zip(values)
                .zip(slopes)
                .for_each(|((derivative, value), slope)| *derivative += value * slope);
        }
        for (at, coordinate) in self.coordinates.iter().enumerate().filter(|each| each.1.warp.is_some()) {
            let mut nodes = vec![0.0; coordinate.values(0).len() + 1];
            let own = pilot.grid.lookups[coordinate.lookup].inner;
            for (place, slope) in places.0[own].iter().zip(by_unmixed[at..].iter().step_by(self.len())) {
                nodes[place.node] += slope * place.weights[0];
                nodes[place.node + 1] += slope * place.weights[1];
            }
            scale(&mut nodes, coordinate.scale.value.exp());
            derivatives.nodes.push(nodes);
        }
        derivatives
    }

    pub fn gather(&mut self, derivatives: &MetricGradient) {
        self.coordinates
            .iter_mut()
            .zip(&derivatives.scales)
            .for_each(|(coordinate, derivative)| coordinate.scale.gradient += derivative);
        let warps = self.coordinates.iter_mut().filter_map(|coordinate| coordinate.warp.as_mut());
        warps.zip(&derivatives.nodes).for_each(|(warp, nodes)| warp.backward(nodes));
        let matrix = self.matrix();
        let mixed = self.widths.len();
        for (at, (derivative, entry)) in derivatives.matrix.iter().zip(matrix).enumerate() {
            self.mixing[at].gradient += derivative * self.widths[at % mixed].value.exp();
            self.widths[at % mixed].gradient += derivative * entry;
        }
    }

    /// Adds `share` of the gradient of the priors.
    pub fn add_priors(&mut self, pilot: &Pilot, share: f64) {
        for coordinate in &mut self.coordinates {
            coordinate.scale.gradient -= share * SPREAD_COST * coordinate.spread(pilot);
            let Some(warp) = &mut coordinate.warp else { continue };
            for at in 1..warp.stretches.len() {
                let derivative = share * (warp.stretches[at].value - warp.stretches[at - 1].value) / WARP_PRIOR.powi(2);
                warp.stretches[at].gradient -= derivative;
                warp.stretches[at - 1].gradient += derivative;
            }
        }

        self.mixing
            .iter_mut()
            .for_each(|parameter| parameter.gradient -= share * parameter.value / MIXING_PRIOR.powi(2));
        self.widths.iter_mut().for_each(|parameter| parameter.gradient -= share * parameter.value);
    }

    /// Gives each column with several indicators the gradient of them all.
    pub fn gather_columns(&mut self) {
        for coordinate in self.coordinates.iter().filter(|coordinate| coordinate.is_level) {
            self.columns[coordinate.lookup].gradient += coordinate.scale.gradient;
        }
    }

    /// Follows a step of the parameters.
    pub fn refresh(&mut self) {
        for coordinate in &mut self.coordinates {
            coordinate.scale.value += if coordinate.is_level { self.columns[coordinate.lookup].value } else { 0.0 };
            coordinate.refresh();
        }
        self.columns.iter_mut().for_each(|column| column.value = 0.0);
    }

    /// Each parameter, with its rate.
    pub fn parameters(&mut self) -> impl Iterator<Item = (&mut AdamParameter, f64)> {
        let own = self.coordinates.iter_mut().flat_map(|Coordinate { scale, warp, .. }| {
            let warps = warp.iter_mut().flat_map(|warp| warp.stretches.iter_mut().chain([&mut warp.rank]));
            warps.map(|parameter| (parameter, WARP_RATE)).chain([(scale, SCALE_RATE)])
        });
        let mixing = self.mixing.iter_mut().map(|parameter| (parameter, MIXING_RATE));

        own.chain(mixing)
            .chain(self.columns.iter_mut().map(|parameter| (parameter, SCALE_RATE)))
            .chain(self.widths.iter_mut().map(|parameter| (parameter, WARP_RATE)))
    }

    pub fn reads(&self, lookup: usize) -> bool {
        self.coordinates.iter().any(|coordinate| coordinate.lookup == lookup)
    }

    /// Adds what a lookup table gives to the point at each of its nodes, which are `stride` numbers apart.
    pub fn add_to_nodes(&self, lookup: usize, fit: usize, stride: usize, nodes: &mut [f64]) {
        let matrix = self.matrix();
        let mixed = self.widths.len();
        for (at, coordinate) in self.coordinates.iter().enumerate().filter(|each| each.1.lookup == lookup) {
            for (point, value) in nodes.chunks_mut(stride).zip(coordinate.values(fit)) {
                let value = value * coordinate.scale.value.exp();
                match at < mixed {
                    true => add_scaled(&mut point[..mixed], value, &matrix[at * mixed..][..mixed]),
                    false => point[at] += value,
                }
            }
        }
    }
}
