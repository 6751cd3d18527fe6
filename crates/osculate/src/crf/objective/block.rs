//! The Hessian of the features that curve most, across attributes, labels and neighbouring tokens.
//!
//! A CRF's Hessian is the covariance of its features under the model, which is half the mean outer product of the
//! difference between two labellings drawn from it. Stretches between tokens where the two agree are independent, and
//! most tokens agree, so each stretch adds a short sparse vector of its own.

use std::ops::Range;

use osculate_numerics::linalg::Lower;
use osculate_numerics::random::{mix, uniform};

use crate::Result;
use crate::crf::Sequences;
use crate::crf::features::Features;
use crate::crf::lattice::{Lattice, Pace, Transitions};

const OUTSIDE: u32 = u32::MAX;
/// A stretch costs the square of its length, so longer ones are cut, which loses only the covariance of distant tokens.
const LONGEST_STRETCH: usize = 4;

/// Where the chosen features stand in the block.
pub(super) struct Block<'a> {
    data: &'a Sequences,
    gold: &'a [u32],
    labels: usize,
    /// The chosen features, in order.
    pub columns: Vec<u32>,
    /// For each attribute, where its labels start in `of_states`.
    of_attributes: Vec<u32>,
    of_states: Vec<u32>,
    of_transitions: Vec<u32>,
}

/// One thread's sum.
pub(super) struct Sampler<'a> {
    block: &'a Block<'a>,
    pub sum: Lower,
    paths: [Vec<u32>; 2],
    difference: Vec<(usize, f64)>,
}

impl<'a> Block<'a> {
    pub fn new(data: &'a Sequences, features: &'a Features, columns: Vec<u32>) -> Self {
        let labels = features.labels();
        let mut of_attributes = vec![OUTSIDE; features.attribute_ends.len()];
        let mut of_states = Vec::new();
        let mut of_transitions = vec![OUTSIDE; labels * labels];
        for (place, feature) in (0..).zip(columns.iter().map(|&feature| feature as usize)) {
            let Some(&label) = features.state_labels.get(feature) else {
                of_transitions[features.transitions[feature - features.state_labels.len()]] = place;
                continue;
            };
            let first = &mut of_attributes[features.attribute_ends.partition_point(|&end| end <= feature)];
            if *first == OUTSIDE {
                *first = of_states.len() as u32;
                of_states.resize(of_states.len() + labels, OUTSIDE);
            }
            of_states[(*first + label) as usize] = place;
        }
        Self { data, gold: &features.gold, labels, columns, of_attributes, of_states, of_transitions }
    }

    pub fn sampler(&'a self) -> Sampler<'a> {
        Sampler {
            block: self,
            sum: Lower::zeros(self.columns.len()),
            paths: Default::default(),
            difference: Vec::new(),
        }
    }
}

impl Sampler<'_> {
    /// Adds about `rate` pairs of labellings of one sequence, which together have its `weight`.
    pub fn add(
        &mut self,
        pace: &Pace<'_>,
        (lattice, transitions): (&Lattice, &Transitions),
        tokens: Range<usize>,
        weight: f64,
        rate: f64,
    ) -> Result<()> {
        let seed = mix(rate.to_bits(), tokens.start as u64);
        let pairs = (rate + uniform(seed, 0)) as u64;
        let gold = &self.block.gold[tokens.clone()];
        if pairs > 0 {
            lattice.draw(transitions, mix(seed, 0), gold, &mut self.paths[0]);
        }
        // Each labelling is paired with the one before it.
        for pair in 1..=pairs {
            self.paths.swap(0, 1);
            lattice.draw(transitions, mix(seed, pair), gold, &mut self.paths[0]);
            let mut start = 0;
            pace.forwards(tokens.len() + 1, |ends| {
                for end in ends {
                    let agrees = self.paths[0].get(end) == self.paths[1].get(end);
                    if (agrees && end > start) || end == start + LONGEST_STRETCH {
                        self.add_stretch(tokens.start, start..end, agrees, 0.5 * weight / rate);
                        start = end;
                    }
                    start += usize::from(agrees);
                }
            })?;
        }
        Ok(())
    }

    /// `places` count from the token `first`. If the stretch `is_closed`, the transition out of it is its own.
    fn add_stretch(&mut self, first: usize, places: Range<usize>, is_closed: bool, weight: f64) {
        let Self { block, paths, difference, sum } = self;
        difference.clear();
        for (path, sign) in paths.iter().zip([1.0, -1.0]) {
            for place in places.clone() {
                for (attribute, value) in block.data.entries(first + place) {
                    let state = block.of_attributes[attribute] as usize + path[place] as usize;
                    difference.extend(block.of_states.get(state).map(|&column| (column as usize, sign * value)));
                }
            }
            let joined = &path[places.start.saturating_sub(1)..path.len().min(places.end + usize::from(is_closed))];
            let column = |pair: &[u32]| block.of_transitions[pair[0] as usize * block.labels + pair[1] as usize];
            difference.extend(joined.windows(2).map(|pair| (column(pair) as usize, sign)));
        }
        difference.retain(|entry| entry.0 != OUTSIDE as usize);
        difference.sort_unstable_by_key(|entry| entry.0);
        difference.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0.0 };
            later.0 == kept.0
        });
        sum.scatter(difference, weight);
    }
}

#[cfg(test)]
mod tests {
    use osculate_engine::objective::Objective;
    use osculate_numerics::work::Work;

    use super::*;
    use crate::CrfSettings;
    use crate::crf::objective::ChainObjective;

    /// Hessian products are themselves checked against every labelling.
    #[test]
    fn draws_add_up_to_the_hessian() {
        let mut data = Sequences::new();
        let work = Work::serial();
        data.push(&[&["a", "b"][..], &["b"], &["a", "c"]], &["x", "y", "z"]).unwrap();
        let settings = CrfSettings { all_possible_states: true, all_possible_transitions: true, ..Default::default() };
        let features = Features::find(&work, &data, &settings).unwrap();
        let weights: Vec<f64> = (0..features.len() as u64).map(|index| 2.0 * uniform(1, index) - 1.0).collect();
        let objective = ChainObjective::new(&work, &data, &features, (1.0, false)).unwrap();
        let transitions = objective.transitions(&weights);
        let check = || Ok(());
        let pace = Pace::new(3, &check);
        let mut lattice = Lattice::new(3);
        lattice.reshape(3);
        objective.states.score(&pace, 0..3, &objective.states.spread(&weights), &mut lattice.states).unwrap();
        lattice.level_states(3);
        lattice.forward(&transitions);

        let block = Block::new(&data, &features, (0..features.len() as u32).filter(|at| at % 5 != 1).collect());
        let mut sampler = block.sampler();
        sampler.add(&pace, (&lattice, &transitions), 0..3, 1.0, 1e5).unwrap();
        let point = objective.evaluate(&work, weights).unwrap();
        for (column, &feature) in block.columns.iter().enumerate() {
            let unit: Vec<f64> = (0..features.len()).map(|at| f64::from(at == feature as usize)).collect();
            let exact = objective.hessian_product(&work, &point, 0.0, &unit).unwrap();
            for (row, &other) in block.columns.iter().enumerate() {
                assert!((sampler.sum.mirrored(row, column) - exact[other as usize]).abs() < 0.01, "{row}, {column}");
            }
        }
    }
}
