//! The summed negative log-likelihood of labelled sequences, as Newton sees it.

mod block;
mod curvature;

use std::ops::Range;

use osculate_engine::design::Layout;
use osculate_engine::objective::{Diagonal, Kind, Objective, Point, ROUNDING, Rounding, Shape};
use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::chain::Grid;
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::work::Work;

use super::Sequences;
use super::features::Features;
use super::lattice::{Lattice, Pace, Tangent, Transitions};
use super::states::{Spread, States};
use crate::{Error, Result};

/// Squares of larger values would overflow in the curvature.
const LARGEST_VALUE: f64 = 1e100;
/// Counts in units of a smaller weight could overflow, and such a sequence changes nothing.
const LEAST_WEIGHT: f64 = 1e-50;

pub(super) struct ChainObjective<'a> {
    data: &'a Sequences,
    features: &'a Features,
    states: States<'a>,
    /// How often each transition with a weight occurs.
    observed: Vec<f64>,
    /// For each attribute, the sums of the sizes of its values and of their squares.
    moments: Vec<[f64; 2]>,
    weighted_tokens: f64,
    /// The ridge of the penalty, against which the preconditioner judges curvature.
    ridge: f64,
    has_l1: bool,
    memory: Reserved,
}

/// What one thread adds up over its sequences.
struct Sums {
    states: Spread<Vec<f64>>,
    /// Expected transition counts, divided by their factors.
    counts: Grid,
    /// Their derivatives along a direction.
    count_changes: Grid,
    loss: f64,
    /// Of all the terms that went into the loss.
    size: f64,
    /// The expected number of tokens at which two labellings differ.
    expected_disagreements: f64,
    /// The weight of the sequence under way. The counts are kept in units of it, as lattices add to them unweighted.
    weight: f64,
}

impl Sums {
    fn set_weight(&mut self, weight: f64) {
        let factor = std::mem::replace(&mut self.weight, weight) / weight;
        if factor != 1.0 {
            self.counts.all_mut().iter_mut().chain(self.count_changes.all_mut()).for_each(|count| *count *= factor);
        }
    }
}

/// The same over all sequences, with a number for each weight.
struct Totals {
    weights: Vec<f64>,
    counts: Vec<f64>,
    count_changes: Vec<f64>,
    loss: f64,
    size: f64,
    expected_disagreements: f64,
}

impl<'a> ChainObjective<'a> {
    pub fn new(
        work: &Work<'_>,
        data: &'a Sequences,
        features: &'a Features,
        (ridge, has_l1): (f64, bool),
    ) -> Result<Self> {
        let labels = features.labels();
        let mut moments = vec![[0.0; 2]; data.attribute_names.len()];
        let mut counts = vec![0.0; labels * labels];
        let check = || work.check();
        let pace = Pace::new(labels, &check);
        let mut weighted_tokens = 0.0;
        for (sequence, tokens, weight) in data.weighted() {
            weighted_tokens += weight * tokens.len() as f64;
            for pair in features.gold[tokens.clone()].windows(2) {
                counts[pair[0] as usize * labels + pair[1] as usize] += weight;
            }
            for (attribute, value) in tokens.flat_map(|token| data.entries(token)) {
                if value.abs() > LARGEST_VALUE {
                    let name = data.attribute_names.name(attribute);
                    return Err(Error::data(format!(
                        "sequence {sequence}: '{name}' is {value:e}, too large to train on"
                    )));
                }
                let [sizes, squares] = &mut moments[attribute];
                *sizes += weight * value.abs();
                *squares += weight * value * value;
            }
            work.check()?;
        }
        let observed = features.transitions.iter().map(|&pair| counts[pair]).collect();
        let states = States::new(&pace, data, features)?;
        let memory = Reserved::default();
        let mut objective = Self { data, features, states, observed, moments, weighted_tokens, ridge, has_l1, memory };
        objective.memory = work.memory.reserve(objective.bytes(work), || {
            format!("a CRF of {} features and {labels} labels on {} threads", features.len(), objective.parts(work))
        })?;
        Ok(objective)
    }

    /// The loss when every weight is 0.
    pub fn null_loss(&self) -> f64 {
        self.weighted_tokens * (self.features.labels() as f64).ln()
    }

    fn parts(&self, work: &Work<'_>) -> usize {
        // Each thread has its own sums to clear and to merge.
        let worthwhile = self.shape().pass_cycles / (8.0 * self.features.len() as f64 + 1.0);
        work.parts_for(self.shape().pass_cycles).min(worthwhile as usize).min(self.data.len()).max(1)
    }

    /// Counting the lattices of a Hessian product.
    fn bytes(&self, work: &Work<'_>) -> f64 {
        let data = self.data;
        let labels = self.features.labels();
        let longest = (0..data.len()).map(|sequence| data.tokens_of(sequence).len()).max().unwrap_or(0);
        let rows = (self.states.full_rows() + 8 * longest + 4 * labels) as f64;
        let each_thread = 8.0 * (self.features.len() as f64 + rows * Grid::zeros(0, labels).width as f64);
        let uses = data.attributes.len() as f64 * if data.values.is_empty() { 12.0 } else { 20.0 };
        uses + 24.0 * self.features.len() as f64 + (self.parts(work) + 1) as f64 * each_thread
    }

    fn transitions(&self, weights: &[f64]) -> Transitions {
        Transitions::new(self.features.labels(), &self.features.transition_square(weights))
    }

    /// Runs forward-backward on every sequence. Each thread makes a visitor, which turns marginals into sums.
    fn pass<V: FnMut(&Pace<'_>, Range<usize>, &mut Lattice, &mut Sums) -> Result<()>>(
        &self,
        work: &Work<'_>,
        weights: &[f64],
        transitions: &Transitions,
        visitor: impl Fn() -> V + Sync,
    ) -> Result<Totals> {
        let labels = self.features.labels();
        let weights = self.states.spread(weights);
        let parts = work.split(self.parts(work), |part| {
            let counts = Grid::zeros(labels, labels);
            let count_changes = Grid::zeros(labels, labels);
            let mut sums = Sums {
                states: self.states.zeros(),
                counts,
                count_changes,
                loss: 0.0,
                size: 0.0,
                expected_disagreements: 0.0,
                weight: 1.0,
            };
            let mut lattice = Lattice::new(labels);
            let mut visit = visitor();
            let check = || part.check();
            let pace = Pace::new(labels, &check);
            for sequence in self.data.share(part.index, part.count) {
                let tokens = self.data.tokens_of(sequence);
                let weight = self.data.weight(sequence);
                if weight < LEAST_WEIGHT {
                    continue;
                }
                sums.set_weight(weight);
                lattice.reshape(tokens.len());
                self.states.score(&pace, tokens.clone(), &weights, &mut lattice.states)?;
                sums.size += weight * lattice.level_states(labels);
                let gold = lattice.score(transitions, &self.features.gold[tokens.clone()]);
                sums.loss += weight * (lattice.forward_backward(&pace, transitions, &mut sums.counts)? - gold);
                sums.size += weight * (tokens.len() as f64 - gold);
                visit(&pace, tokens, &mut lattice, &mut sums)?;
            }
            sums.set_weight(1.0);
            let expected = |grid: &Grid| {
                let pairs = self.features.transitions.iter().map(|pair| (pair / labels, pair % labels));
                pairs.map(|(from, to)| grid[from][to] * transitions.factors[from][to]).collect()
            };
            let counts = expected(&sums.counts);
            let count_changes = expected(&sums.count_changes);
            Ok(Totals {
                weights: self.states.pack(sums.states),
                counts,
                count_changes,
                loss: sums.loss,
                size: sums.size,
                expected_disagreements: sums.expected_disagreements,
            })
        })?;
        work.add_passes(1.0);
        let mut parts = parts.into_iter();
        let mut totals = parts.next().expect("a job has a part");
        let others = parts.as_slice();
        work.update(&mut totals.weights, 1, |stretch, sums| {
            others.iter().for_each(|other| add_scaled(sums, 1.0, &other.weights[stretch.clone()]));
            0.0
        });
        for other in others {
            add_scaled(&mut totals.counts, 1.0, &other.counts);
            add_scaled(&mut totals.count_changes, 1.0, &other.count_changes);
            (totals.loss, totals.size) = (totals.loss + other.loss, totals.size + other.size);
            totals.expected_disagreements += other.expected_disagreements;
        }
        Ok(totals)
    }
}

impl Objective for ChainObjective<'_> {
    fn layout(&self) -> Layout {
        Layout { features: self.features.len(), outputs: 1, intercept: false }
    }

    fn shape(&self) -> Shape {
        let rows = self.data.tokens();
        let uses = self.data.attributes.len() as f64;
        let labels = self.features.labels() as f64;
        Shape {
            rows,
            entries: uses / rows as f64,
            pass_cycles: rows as f64 * (200.0 + labels * labels) + uses * (15.0 + labels / 2.0),
            kind: Kind::Implicit,
            concordance: None,
            coupling: None,
            provable: true,
            flat_start: false,
            may_separate: true,
        }
    }

    fn evaluate(&self, work: &Work<'_>, coefficients: Vec<f64>) -> Result<Point> {
        let transitions = self.transitions(&coefficients);
        if !transitions.are_moderate() {
            // Only an overshoot gets here, and the line search backs off from it.
            let loss = f64::INFINITY;
            let gradient = vec![f64::NAN; coefficients.len()];
            return Ok(Point { coefficients, loss, value: loss, gradient, ..Point::default() });
        }
        let add_residuals = |pace: &Pace<'_>, tokens: Range<usize>, lattice: &mut Lattice, sums: &mut Sums| {
            for (place, &label) in self.features.gold[tokens.clone()].iter().enumerate() {
                lattice.marginals[place][label as usize] -= 1.0;
            }
            self.states.add_slopes(pace, tokens, &lattice.marginals, (sums.weight, false), &mut sums.states)
        };
        let Totals { weights: mut gradient, counts, loss, size, .. } =
            self.pass(work, &coefficients, &transitions, || add_residuals)?;
        let slopes = gradient[self.features.state_labels.len()..].iter_mut();
        slopes.zip(counts).zip(&self.observed).for_each(|((slope, expected), observed)| *slope = expected - observed);
        let loss = if loss.is_nan() { f64::INFINITY } else { loss.max(0.0) };
        let noise = ROUNDING * size;
        // No label's indicator has a variance above 1/4.
        let curvature = vec![0.25 * self.weighted_tokens];
        Ok(Point { coefficients, loss, value: loss, gradient, curvature, slope_size: 1.0, noise, ..Point::default() })
    }

    fn hessian_product(&self, work: &Work<'_>, at: &Point, _damping: f64, direction: &[f64]) -> Result<Vec<f64>> {
        let transitions = &self.transitions(&at.coefficients);
        let first_transition = self.features.state_labels.len();
        let along_states = &self.states.spread(direction);
        let along_transitions = self.features.transition_square(direction);
        let mut totals = self.pass(work, &at.coefficients, transitions, || {
            let mut tangent = Tangent::new(transitions, &along_transitions);
            move |pace: &Pace<'_>, tokens: Range<usize>, lattice: &mut Lattice, sums: &mut Sums| {
                tangent.changes.reshape(tokens.len());
                self.states.score(pace, tokens.clone(), along_states, &mut tangent.changes.states)?;
                tangent.follow(pace, lattice, transitions, &mut sums.count_changes)?;
                self.states.add_slopes(pace, tokens, &tangent.changes.marginals, (sums.weight, false), &mut sums.states)
            }
        })?;
        for (index, product) in totals.weights[first_transition..].iter_mut().enumerate() {
            *product = totals.count_changes[index] + totals.counts[index] * direction[first_transition + index];
        }
        Ok(totals.weights)
    }

    fn diagonal(&self, work: &Work<'_>, at: &Point, _damping: f64, _tempering: f64) -> Result<Diagonal> {
        self.curvature(work, at)
    }

    fn rounding(&self, _work: &Work<'_>, at: &Point) -> Result<Rounding> {
        // A marginal is off by about the rounding of the scores around it, and of a sum over the labels.
        let marginal = 4.0 * (at.noise / self.weighted_tokens + f64::EPSILON * self.features.labels() as f64);
        let sizes = self.moments.iter().enumerate();
        let gradient = sizes.flat_map(|(attribute, [sizes, _])| {
            std::iter::repeat_n(marginal * sizes, self.features.of(attribute).len())
        });
        let any_gradient = marginal * self.weighted_tokens;
        Ok(Rounding { score: marginal, gradient: gradient.collect(), any_gradient, ..Rounding::default() })
    }
}
