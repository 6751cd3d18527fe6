//! A fitted chain, and tagging with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use osculate_numerics::work::Work;

use super::features::Features;
use super::lattice::{Lattice, Transitions};
use super::vocabulary::{Vocabulary, span};
use super::{CrfSettings, Sequences, TaggingMetrics, Template};
use crate::Result;

/// With weights below `format::LARGEST_WEIGHT`, values cut to this size cannot overflow a score.
const LARGEST_VALUE: f64 = 1e150;

/// Fewer tokens than this are tagged in less time than threads take to start.
const TOKENS_FOR_THREADS: usize = 2000;

/// A fitted linear-chain CRF. It can be shared between threads, and uses several to tag many sequences.
#[derive(Clone, Debug)]
pub struct CrfModel {
    pub(super) labels: Vec<String>,
    pub(super) states: StateWeights,
    /// A row for each earlier label.
    pub(super) transition_weights: Vec<f64>,
    pub(super) transitions: Arc<Transitions>,
    pub(super) template: Option<Template>,
    pub(super) settings: CrfSettings,
    pub(super) release: String,
    pub(super) attributes: BTreeMap<String, String>,
    pub(super) threads: Option<usize>,
}

/// The weights that are not 0, attribute by attribute.
#[derive(Clone, Debug, Default)]
pub(super) struct StateWeights {
    pub names: Vocabulary,
    pub ends: Vec<usize>,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
}

impl CrfModel {
    pub(super) fn new(data: &Sequences, features: &Features, weights: &[f64], settings: CrfSettings) -> Self {
        let mut states = StateWeights::default();
        for (attribute, name) in data.attribute_names.names().enumerate() {
            let before = states.weights.len();
            for place in features.of(attribute).filter(|&place| weights[place] != 0.0) {
                states.labels.push(features.state_labels[place]);
                states.weights.push(weights[place]);
            }
            if states.weights.len() > before {
                states.names.intern(name);
                states.ends.push(states.weights.len());
            }
        }
        let transition_weights = features.transition_square(weights);
        Self {
            labels: features.label_names.clone(),
            states,
            transitions: Arc::new(Transitions::new(features.labels(), &transition_weights)),
            transition_weights,
            template: data.template,
            settings,
            release: crate::VERSION.into(),
            attributes: BTreeMap::new(),
            threads: None,
        }
    }

    /// The labels, sorted.
    pub fn classes(&self) -> &[String] {
        &self.labels
    }

    /// The settings of the fit, as resolved.
    pub fn settings(&self) -> &CrfSettings {
        &self.settings
    }

    /// The release that fitted it.
    pub fn release(&self) -> &str {
        &self.release
    }

    /// What made the attributes of the training tokens, if a template did. It must make those of new tokens too.
    pub fn template(&self) -> Option<Template> {
        self.template
    }

    /// Text that a caller stored with the model. It has nothing to do with the attributes of tokens.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.get(key).map(String::as_str)
    }

    /// Stores text with the model. It has no effect on tagging.
    pub fn set_attribute(&mut self, key: &str, value: &str) {
        self.attributes.insert(key.into(), value.into());
    }

    /// Sets the threads that tag many sequences, which by default are as for a fit. It is not saved.
    pub fn set_threads(&mut self, threads: Option<usize>) {
        self.threads = threads;
    }

    /// Whether this attribute of a token has any weight.
    #[doc(hidden)]
    pub fn has_state_features(&self, attribute: &str) -> bool {
        self.states.names.find(attribute).is_some()
    }

    /// The attribute, label and weight of each state feature whose weight is not 0.
    pub fn state_features(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        let StateWeights { names, ends, labels, weights } = &self.states;
        names.names().enumerate().flat_map(move |(attribute, name)| {
            span(ends, attribute).map(move |place| (name, &*self.labels[labels[place] as usize], weights[place]))
        })
    }

    /// The earlier label, later label and weight of each transition whose weight is not 0.
    pub fn transition_features(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        let pairs = self.labels.iter().flat_map(|from| self.labels.iter().map(move |to| (&**from, &**to)));
        pairs.zip(&self.transition_weights).map(|((from, to), &weight)| (from, to, weight)).filter(|pair| pair.2 != 0.0)
    }

    /// The most probable labelling of each sequence, as places in [`classes`](Self::classes). An attribute that
    /// training did not see adds nothing.
    pub fn predict(&self, data: &Sequences) -> Result<Vec<Vec<usize>>> {
        self.predict_on(data, self.threads)
    }

    /// The same on so many threads, for a caller that shares the model and cannot change it.
    #[doc(hidden)]
    pub fn predict_on(&self, data: &Sequences, threads: Option<usize>) -> Result<Vec<Vec<usize>>> {
        self.each_sequence(data, threads, |lattice| lattice.best_path(&self.transitions))
    }

    /// For each sequence, the probability of every label at every token: a row for each token, in the order of
    /// [`classes`](Self::classes).
    pub fn predict_marginals(&self, data: &Sequences) -> Result<Vec<Vec<f64>>> {
        self.predict_marginals_on(data, self.threads)
    }

    /// The same on so many threads.
    #[doc(hidden)]
    pub fn predict_marginals_on(&self, data: &Sequences, threads: Option<usize>) -> Result<Vec<Vec<f64>>> {
        self.each_sequence(data, threads, |lattice| {
            if self.transitions.are_moderate() {
                lattice.forward(&self.transitions);
                lattice.backward(&self.transitions);
            } else {
                lattice.marginals_by_logarithms(&self.transitions);
            }
            let rows = (0..lattice.marginals.rows()).map(|token| &lattice.marginals[token][..self.labels.len()]);
            rows.flatten().map(|marginal| marginal.min(1.0)).collect()
        })
    }

    /// Tags labelled sequences, and compares.
    pub fn evaluate(&self, data: &Sequences) -> Result<TaggingMetrics> {
        data.check_labelled()?;
        let mut metrics = TaggingMetrics::default();
        for (sequence, path) in self.predict(data)?.into_iter().enumerate() {
            metrics.add(data.labels(sequence).zip(path.into_iter().map(|label| self.labels[label].as_str())));
        }
        Ok(metrics)
    }

    /// Hands `infer` the levelled scores of each sequence.
    fn each_sequence<T: Send>(
        &self,
        data: &Sequences,
        threads: Option<usize>,
        infer: impl Fn(&mut Lattice) -> T + Sync,
    ) -> Result<Vec<T>> {
        data.check_ended()?;
        let StateWeights { names, ends, labels, weights } = &self.states;
        let places = |name| names.find(name).map_or(0..0, |attribute| span(ends, attribute as usize));
        let places: Vec<_> = data.attribute_names.names().map(places).collect();
        let each = |lattice: &mut Lattice, sequence| {
            let tokens = data.tokens_of(sequence);
            lattice.reshape(tokens.len());
            lattice.states.all_mut().fill(0.0);
            for (row, token) in tokens.enumerate() {
                let scores = &mut lattice.states[row];
                for (attribute, value) in data.entries(token) {
                    let places = &places[attribute];
                    let value = value.clamp(-LARGEST_VALUE, LARGEST_VALUE);
                    for (&label, weight) in labels[places.clone()].iter().zip(&weights[places.clone()]) {
                        scores[label as usize] += value * weight;
                    }
                }
            }
            lattice.level_states(self.labels.len());
            infer(lattice)
        };
        let parts = (data.tokens() / TOKENS_FOR_THREADS).min(data.len());
        let work = if parts > 1 { Work::new(threads, Some(u64::MAX), None) } else { Work::serial() };
        let shares = work.split(parts.min(work.parts_for(f64::MAX)), |part| {
            let mut lattice = Lattice::new(self.labels.len());
            Ok(data.share(part.index, part.count).map(|sequence| each(&mut lattice, sequence)).collect::<Vec<T>>())
        })?;
        Ok(shares.into_iter().flatten().collect())
    }
}
