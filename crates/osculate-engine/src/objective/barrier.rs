//! What constraints on the order of a grid's nodes add to an objective, during one step of an interior-point method.

use crate::design::{HessianBlock, SplineBasis};

/// How much higher one node of a lookup table is than another. An end that is `None` stands for zero.
#[derive(Clone, Copy, Default)]
pub struct Rise {
    pub lookup: usize,
    pub low: Option<usize>,
    pub high: Option<usize>,
    /// What turns the values of the nodes into the units of a score.
    pub unit: f64,
}

impl Rise {
    /// Each node, with the slope of the rise in its value.
    pub fn ends(&self) -> impl Iterator<Item = (usize, f64)> + use<> {
        [(self.low, -self.unit), (self.high, self.unit)].into_iter().filter_map(|(node, slope)| Some((node?, slope)))
    }

    pub fn of(&self, values: &[f64]) -> f64 {
        self.ends().map(|(node, slope)| slope * values[node]).sum()
    }
}

/// A quadratic in a rise, in the units of a sum over the rows.
#[derive(Clone, Copy)]
pub struct BarrierTerm {
    pub rise: Rise,
    /// The rise at which it is 0, and minus its slope there.
    pub origin: f64,
    pub force: f64,
    pub curvature: f64,
}

pub struct Barrier(pub Vec<BarrierTerm>);

impl Barrier {
    /// Adds its gradient, unless `gradient` is empty, and returns its value.
    pub(super) fn add_gradient(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        let mut value = 0.0;
        for term in &self.0 {
            let change = term.rise.of(values) - term.origin;
            let force = term.force - term.curvature * change;
            value -= change * (term.force + force) / 2.0;
            if !gradient.is_empty() {
                term.rise.ends().for_each(|(node, slope)| gradient[node] -= slope * force);
            }
        }
        value
    }

    pub(super) fn add_product(&self, direction: &[f64], product: &mut [f64]) {
        for term in &self.0 {
            let force = term.curvature * term.rise.of(direction);
            term.rise.ends().for_each(|(node, slope)| product[node] += slope * force);
        }
    }

    /// Adds its curvature to the table of a block, which is yet to be added to its transpose.
    pub(super) fn add_curvature(&self, basis: &SplineBasis, block: &HessianBlock, table: &mut [f64]) {
        let size = block.nodes(&basis.grid) + 1;
        let mut first = 0;
        for &lookup in &block.lookups {
            let span = basis.node_span(lookup);
            for term in self.0.iter().filter(|term| term.rise.lookup == lookup) {
                let ends = || term.rise.ends().map(|(node, slope)| (first + node - span.start, slope));
                for ((row, left), (column, right)) in ends().flat_map(|left| ends().map(move |right| (left, right))) {
                    table[row * size + column] += term.curvature * left * right / 2.0;
                }
            }
            first += span.len();
        }
    }
}
