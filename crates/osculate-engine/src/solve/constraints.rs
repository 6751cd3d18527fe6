//! Constraints that one node of a grid is no lower than another, with their state in a primal-dual interior-point
//! method. Multipliers are in the units of a sum over the rows.

use osculate_numerics::linalg::usable;

use crate::objective::{Barrier, BarrierTerm};

/// No barrier curves more than this many times all the rows and its nodes' prior, lest rounding hide their curvature.
const MOST_CURVATURE: f64 = 1e8;
/// A step may use up this share of a slack or a multiplier.
const TO_BOUNDARY: f64 = 0.99;
/// The first multipliers, as a share of what it would take to move every row as far as the worst violation.
const FIRST_MULTIPLIER: f64 = 0.1;

#[derive(Clone, Default)]
struct Constraint {
    lookup: usize,
    low: usize,
    high: usize,
    /// What the rise from `low` to `high` is to become. It and the multiplier stay above 0.
    slack: f64,
    multiplier: f64,
    /// One over the most that its barrier may curve.
    dual_regularisation: f64,
}

impl Constraint {
    fn rise(&self, values: &[f64]) -> f64 {
        values[self.high] - values[self.low]
    }

    /// The changes of its slack and its multiplier that go with a step of the nodes.
    fn changes(&self, term: &BarrierTerm, step: &[f64]) -> (f64, f64) {
        let change = self.rise(step);
        let of_multiplier = term.force - term.curvature * change - self.multiplier;
        (term.origin + change + self.dual_regularisation * of_multiplier - self.slack, of_multiplier)
    }
}

/// Along each line of nodes, they run from its lowest to its highest.
#[derive(Clone, Default)]
pub struct Constraints(Vec<Constraint>);

impl Constraints {
    /// Requires the nodes of a line in a lookup table never to fall.
    pub fn add_line(&mut self, lookup: usize, nodes: &[usize]) {
        self.0.extend(nodes.windows(2).map(|pair| Constraint {
            lookup,
            low: pair[0],
            high: pair[1],
            ..Constraint::default()
        }));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives each some slack and a multiplier, near `values` that ignored them. `priors` has each node's prior variance
    /// over the dispersion, and `information` is the total curvature of the rows.
    pub fn start(&mut self, values: &[f64], priors: &[f64], information: f64, dispersion: f64) {
        let raised = self.enforced(values);
        let violation = raised.iter().zip(values).map(|(raised, value)| raised - value).fold(0.0, f64::max);
        let mean_rise = self.0.iter().map(|each| each.rise(values).abs()).sum::<f64>() / self.0.len() as f64;
        let spare = mean_rise + (dispersion / information).sqrt();
        for each in &mut self.0 {
            let prior = usable(priors[each.low] + priors[each.high]);
            each.dual_regularisation = (MOST_CURVATURE * (information + prior.recip())).recip();
            each.slack = each.rise(values).max(0.0) + spare;
            each.multiplier = (dispersion + FIRST_MULTIPLIER * information * violation * spare) / each.slack;
        }
    }

    /// The sum of each slack times its multiplier, which is 0 at the optimum.
    pub(super) fn complementarity(&self) -> f64 {
        self.0.iter().map(|each| each.slack * each.multiplier).sum()
    }

    /// The barrier whose Newton step aims at this complementarity.
    pub(super) fn barrier(&self, values: &[f64], complementarity: f64) -> Barrier {
        let aim = complementarity / self.0.len() as f64;
        let mut barrier = self.lagrangian(values);
        for (term, each) in barrier.0.iter_mut().zip(&self.0) {
            let slack = each.slack + each.dual_regularisation * each.multiplier;
            term.curvature = each.multiplier / slack;
            term.force += (aim - each.multiplier * term.origin) / slack;
        }
        barrier
    }

    /// A barrier that exerts no force, and is stiff where they bind.
    pub fn stiffness(&self, values: &[f64]) -> Barrier {
        let mut barrier = self.barrier(values, 0.0);
        barrier.0.iter_mut().for_each(|term| term.force = 0.0);
        barrier
    }

    /// Whether any is on a lookup table.
    pub fn bear_on(&self, lookup: usize) -> bool {
        self.0.iter().any(|each| each.lookup == lookup)
    }

    /// The multipliers as constant forces, which make the objective the Lagrangian, up to `unused`.
    pub(super) fn lagrangian(&self, values: &[f64]) -> Barrier {
        let term = |each: &Constraint| {
            let Constraint { lookup, low, high, multiplier, .. } = *each;
            BarrierTerm { lookup, low, high, origin: each.rise(values), force: multiplier, curvature: 0.0 }
        };
        Barrier(self.0.iter().map(term).collect())
    }

    /// What they add to a duality gap: each multiplier times the rise that is left.
    pub(super) fn unused(&self, values: &[f64]) -> f64 {
        self.0.iter().map(|each| each.multiplier * each.rise(values).abs()).sum()
    }

    /// The share of a step of the nodes that keeps every slack and multiplier above 0.
    pub(super) fn longest(&self, barrier: &Barrier, step: &[f64]) -> f64 {
        let used = |(each, term): (&Constraint, &BarrierTerm)| {
            let (of_slack, of_multiplier) = each.changes(term, step);
            (-of_slack / each.slack).max(-of_multiplier / each.multiplier)
        };
        TO_BOUNDARY / self.0.iter().zip(&barrier.0).map(used).fold(TO_BOUNDARY, f64::max)
    }

    pub(super) fn follow(&mut self, barrier: &Barrier, step: &[f64], share: f64) {
        for (each, term) in self.0.iter_mut().zip(&barrier.0) {
            let (of_slack, of_multiplier) = each.changes(term, step);
            each.slack += share * of_slack;
            each.multiplier += share * of_multiplier;
        }
    }

    /// Raises the nodes that are still a trace too low, so that every constraint holds to the bit.
    pub fn enforced(&self, values: &[f64]) -> Vec<f64> {
        let mut values = values.to_vec();
        // A running maximum along one axis keeps any order along the other, so one sweep does it.
        self.0.iter().for_each(|each| values[each.high] = values[each.high].max(values[each.low]));
        values
    }
}
