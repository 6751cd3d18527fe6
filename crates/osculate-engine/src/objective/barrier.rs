//! What constraints on the order of a grid's nodes add to an objective, during one step of an interior-point method.

use crate::design::{HessianBlock, SplineBasis};

/// A quadratic in the rise from the node `low` to the node `high`, in the units of a sum over the rows.
#[derive(Clone, Copy)]
pub struct BarrierTerm {
    pub lookup: usize,
    pub low: usize,
    pub high: usize,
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
            let change = values[term.high] - values[term.low] - term.origin;
            let force = term.force - term.curvature * change;
            value -= change * (term.force + force) / 2.0;
            if !gradient.is_empty() {
                gradient[term.high] -= force;
                gradient[term.low] += force;
            }
        }
        value
    }

    pub(super) fn add_product(&self, direction: &[f64], product: &mut [f64]) {
        for term in &self.0 {
            let force = term.curvature * (direction[term.high] - direction[term.low]);
            product[term.high] += force;
            product[term.low] -= force;
        }
    }

    /// Adds its curvature to the table of a block, which is yet to be added to its transpose.
    pub(super) fn add_curvature(&self, basis: &SplineBasis, block: &HessianBlock, table: &mut [f64]) {
        let size = block.nodes(&basis.grid) + 1;
        let mut first = 0;
        for &lookup in &block.lookups {
            let span = basis.node_span(lookup);
            for term in self.0.iter().filter(|term| term.lookup == lookup) {
                let [low, high] = [term.low, term.high].map(|node| first + node - span.start);
                table[low * size + low] += term.curvature / 2.0;
                table[high * size + high] += term.curvature / 2.0;
                table[low * size + high] -= term.curvature;
            }
            first += span.len();
        }
    }
}
