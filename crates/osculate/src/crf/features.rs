//! Which pairs of an attribute and a label, and of two labels, have a weight.

use osculate_numerics::work::Work;

use super::vocabulary::span;
use super::{CrfSettings, Sequences};
use crate::{Error, Result};

/// A square of transitions for more labels than this is a column mistaken for the labels.
pub(super) const MOST_LABELS: usize = 10_000;

/// The weights are those of the states, attribute by attribute, and then those of the transitions.
pub(super) struct Features {
    /// Sorted.
    pub label_names: Vec<String>,
    /// Each token's label, as a place in `label_names`.
    pub gold: Vec<u32>,
    /// Where each attribute's weights end.
    pub attribute_ends: Vec<usize>,
    /// The label of each state weight.
    pub state_labels: Vec<u32>,
    /// The place of each transition weight in the square of all transitions.
    pub transitions: Vec<usize>,
}

impl Features {
    pub fn find(work: &Work<'_>, data: &Sequences, settings: &CrfSettings) -> Result<Self> {
        let (label_names, gold) = sorted_labels(data);
        let labels = label_names.len();
        let attributes = data.attribute_names.len();
        if labels > MOST_LABELS {
            return Err(Error::data(format!("there are {labels} labels, and a CRF takes at most {MOST_LABELS}")));
        }
        let pairs = attributes as f64 * labels as f64;
        let bytes = pairs * if settings.all_possible_states { 4.2 } else { 0.2 } + 60.0 * (labels * labels) as f64;
        let _marks =
            work.memory.reserve(bytes, || format!("the features of {attributes} attributes and {labels} labels"))?;

        let words = labels.div_ceil(64);
        let mut seen = vec![if settings.all_possible_states { u64::MAX } else { 0 }; attributes * words];
        let mut follows = vec![settings.all_possible_transitions; labels * labels];
        for (_, tokens, _) in data.weighted() {
            gold[tokens.clone()]
                .windows(2)
                .for_each(|pair| follows[pair[0] as usize * labels + pair[1] as usize] = true);
            for token in tokens {
                let label = gold[token] as usize;
                data.entries(token)
                    .for_each(|(attribute, _)| seen[attribute * words + label / 64] |= 1 << (label % 64));
            }
            work.check()?;
        }
        if let Some(least) = settings.min_freq {
            drop_rare(data, &gold, labels, least, &mut seen, &mut follows);
        }
        let mut attribute_ends = Vec::with_capacity(attributes);
        let mut state_labels = Vec::new();
        for bits in seen.chunks_exact(words) {
            state_labels.extend((0..labels as u32).filter(|label| bits[*label as usize / 64] >> (label % 64) & 1 == 1));
            attribute_ends.push(state_labels.len());
            work.check()?;
        }
        if state_labels.len() > u32::MAX as usize {
            return Err(Error::data(format!("there are {} features, above 2^32", state_labels.len())));
        }
        let transitions = (0..labels * labels).filter(|&pair| follows[pair]).collect();
        Ok(Self { label_names, gold, attribute_ends, state_labels, transitions })
    }

    pub fn labels(&self) -> usize {
        self.label_names.len()
    }

    pub fn len(&self) -> usize {
        self.state_labels.len() + self.transitions.len()
    }

    /// The places of an attribute's weights.
    #[inline]
    pub fn of(&self, attribute: usize) -> std::ops::Range<usize> {
        span(&self.attribute_ends, attribute)
    }

    /// The weights of all transitions, a row for each earlier label.
    pub fn transition_square(&self, weights: &[f64]) -> Vec<f64> {
        let mut square = vec![0.0; self.labels() * self.labels()];
        let weights = &weights[self.state_labels.len()..];
        self.transitions.iter().zip(weights).for_each(|(&pair, &weight)| square[pair] = weight);
        square
    }
}

/// Unmarks the features whose values sum to less than `least` in the data, as CRFsuite does.
fn drop_rare(data: &Sequences, gold: &[u32], labels: usize, least: f64, seen: &mut [u64], follows: &mut [bool]) {
    let mut states = foldhash::HashMap::default();
    let mut transitions = vec![0.0; labels * labels];
    for (_, tokens, weight) in data.weighted() {
        for pair in gold[tokens.clone()].windows(2) {
            transitions[pair[0] as usize * labels + pair[1] as usize] += weight;
        }
        for token in tokens {
            for (attribute, value) in data.entries(token) {
                *states.entry((attribute, gold[token] as usize)).or_insert(0.0) += weight * value;
            }
        }
    }
    follows.iter_mut().zip(transitions).for_each(|(follows, sum)| *follows &= sum >= least);
    for (attribute, bits) in seen.chunks_exact_mut(labels.div_ceil(64)).enumerate() {
        for label in 0..labels {
            let is_marked = bits[label / 64] >> (label % 64) & 1 == 1;
            if is_marked && states.get(&(attribute, label)).copied().unwrap_or(0.0) < least {
                bits[label / 64] ^= 1 << (label % 64);
            }
        }
    }
}

/// The labels in order, whole numbers by value, and each token's place among them.
fn sorted_labels(data: &Sequences) -> (Vec<String>, Vec<u32>) {
    let mut has_weight = vec![false; data.label_names.len()];
    data.weighted()
        .flat_map(|(_, tokens, _)| &data.labels[tokens])
        .for_each(|&label| has_weight[label as usize] = true);
    let mut names: Vec<(&str, usize)> = data.label_names.names().zip(0..).filter(|name| has_weight[name.1]).collect();
    names.sort_by_cached_key(|&(name, _)| (name.parse::<i64>().map_err(drop), name));
    let mut places = vec![0; has_weight.len()];
    names.iter().zip(0..).for_each(|(&(_, number), place)| places[number] = place);
    let gold = data.labels.iter().map(|&label| places[label as usize]).collect();
    (names.into_iter().map(|(name, _)| name.into()).collect(), gold)
}
