//! Constraints that one node of a grid is no lower than another or than zero, with their state in a primal-dual
//! interior-point method. Multipliers are in the units of a sum over the rows.

use osculate_numerics::linalg::usable;

use crate::objective::{Barrier, BarrierTerm, Rise};

/// No barrier curves more than this many times all the rows and its nodes' prior, lest rounding hide their curvature.
const MOST_CURVATURE: f64 = 1e8;
/// A step may use up this share of a slack or a multiplier.
const TO_BOUNDARY: f64 = 0.99;
/// The first multipliers, as a share of what it would take to move every row as far as the worst violation.
const FIRST_MULTIPLIER: f64 = 0.1;

/// A constraint binds if the curvature of its barrier has grown by this factor.
const BINDING: f64 = 1e3;

#[derive(Clone, Default)]
struct Constraint {
    rise: Rise,
    /// What the rise is to become. It and the multiplier stay above 0.
    slack: f64,
    multiplier: f64,
    /// One over the most that its barrier may curve.
    dual_regularisation: f64,
    /// The multiplier over the slack at the start. It grows if the constraint binds, and falls if it does not.
    first_curvature: f64,
}

impl Constraint {
    /// The changes of its slack and its multiplier that go with a step of the nodes.
    fn changes(&self, term: &BarrierTerm, step: &[f64]) -> (f64, f64) {
        let change = self.rise.of(step);
        let of_multiplier = term.force - term.curvature * change - self.multiplier;
        (term.origin + change + self.dual_regularisation * of_multiplier - self.slack, of_multiplier)
    }
}

/// Along each line of nodes, they run from its lowest to its highest.
#[derive(Clone, Default)]
pub struct Constraints(Vec<Constraint>);

impl Constraints {
    /// Requires the nodes of a line in a lookup table never to fall. See `Rise` for the arguments.
    pub fn add_line(&mut self, lookup: usize, nodes: &[Option<usize>], unit: f64) {
        let rises = nodes.windows(2).map(|pair| Rise { lookup, low: pair[0], high: pair[1], unit });
        self.0.extend(rises.map(|rise| Constraint { rise, ..Constraint::default() }));
    }

    pub fn are_met(&self, values: &[f64]) -> bool {
        self.0.iter().all(|each| each.rise.of(values) >= 0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives each some slack and a multiplier, near `values` that ignored them. `priors` has each node's prior variance
    /// over the dispersion, and `information` is the total curvature of the rows.
    pub fn start(&mut self, values: &[f64], priors: &[f64], information: f64, dispersion: f64) {
        let raised = self.enforced(values);
        let ends = self.0.iter().flat_map(|each| each.rise.ends());
        let violation = ends.map(|(node, slope)| (slope * (raised[node] - values[node])).abs()).fold(0.0, f64::max);
        let mean_rise = self.0.iter().map(|each| each.rise.of(values).abs()).sum::<f64>() / self.0.len() as f64;
        let spare = mean_rise + (dispersion / information).sqrt();
        for each in &mut self.0 {
            let prior = usable(each.rise.ends().map(|(node, slope)| slope * slope * priors[node]).sum());
            each.dual_regularisation = (MOST_CURVATURE * (information + prior.recip())).recip();
            each.slack = each.rise.of(values).max(0.0) + spare;
            each.multiplier = (dispersion + FIRST_MULTIPLIER * information * violation * spare) / each.slack;
            each.first_curvature = each.multiplier / each.slack;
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
        self.0.iter().any(|each| each.rise.lookup == lookup)
    }

    /// The multipliers as constant forces, which make the objective the Lagrangian, up to `unused`.
    pub(super) fn lagrangian(&self, values: &[f64]) -> Barrier {
        let term = |&Constraint { rise, multiplier, .. }: &Constraint| BarrierTerm {
            rise,
            origin: rise.of(values),
            force: multiplier,
            curvature: 0.0,
        };
        Barrier(self.0.iter().map(term).collect())
    }

    /// What they add to a duality gap: each multiplier times the rise that is left.
    pub(super) fn unused(&self, values: &[f64]) -> f64 {
        self.0.iter().map(|each| each.multiplier * each.rise.of(values).abs()).sum()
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

    /// Moves the nodes that are still a trace out of order, so that every constraint holds to the bit.
    pub fn enforced(&self, values: &[f64]) -> Vec<f64> {
        let mut values = values.to_vec();
        let at = |values: &[f64], node: Option<usize>| node.map_or(0.0, |node| values[node]);
        // A running maximum along one axis keeps any order along the other, so one sweep does it.
        for Constraint { rise, .. } in &self.0 {
            rise.high.into_iter().for_each(|high| values[high] = values[high].max(at(&values, rise.low)));
        }
        // Zero cannot be raised, so what comes before it is lowered.
        for Constraint { rise, .. } in self.0.iter().rev() {
            rise.low.into_iter().for_each(|low| values[low] = values[low].min(at(&values, rise.high)));
        }
        values
    }

    /// Closes what is left of the rises that bind, in the lookup tables that are `wanted`. No two lines of those may
    /// share a node.
    pub fn tightened(&self, values: &[f64], wanted: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut values = values.to_vec();
        let binds = |each: &&Constraint| {
            wanted(each.rise.lookup) && each.multiplier / each.slack > BINDING * each.first_curvature
        };
        let binding: Vec<Rise> = self.0.iter().filter(binds).map(|each| each.rise).collect();
        for run in binding.chunk_by(|before, after| before.high.is_some() && before.high == after.low) {
            let ends = || run.iter().flat_map(|rise| [rise.low, rise.high]);
            let level =
                ends().map(|node| Some(values[node?])).sum::<Option<f64>>().unwrap_or(0.0) / ends().count() as f64;
            ends().flatten().for_each(|node| values[node] = level);
        }
        self.enforced(&values)
    }
}
