//! Sequences of tokens, each with its attributes and perhaps a label.

use std::ops::Range;

use super::Template;
use super::vocabulary::{Vocabulary, span};
use crate::{Error, Result};

/// Larger weights could overflow the curvature.
const LARGEST_WEIGHT: f64 = 1e50;

/// Sequences to train on or to tag, built a token at a time. Each distinct attribute is stored once, and each use
/// of it takes 4 bytes, or 12 if any value is not 1.
///
/// Errors name a sequence by its number from 0.
#[derive(Clone, Debug, Default)]
pub struct Sequences {
    pub(super) attribute_names: Vocabulary,
    pub(super) label_names: Vocabulary,
    pub(super) attributes: Vec<u32>,
    /// Stops after the last value that is not 1.
    pub(super) values: Vec<f64>,
    pub(super) token_ends: Vec<usize>,
    pub(super) sequence_ends: Vec<usize>,
    /// One for each token, or none.
    pub(super) labels: Vec<u32>,
    /// Stops after the last sequence whose weight is not 1.
    weights: Vec<f64>,
    pub(super) template: Option<Template>,
}

impl Sequences {
    /// No sequences yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the token under way an attribute, whose value multiplies its weights: 1 for a plain indicator. Values
    /// of a repeated attribute add up.
    #[inline]
    pub fn add_attribute(&mut self, name: &str, value: f64) -> Result<()> {
        if value != 1.0 {
            if !value.is_finite() {
                let token = self.tokens() - self.sequence_ends.last().unwrap_or(&0);
                return Err(self.refusal(format!("'{name}' is {value} at token {token}, but values must be finite")));
            }
            self.values.resize(self.attributes.len(), 1.0);
            self.values.push(value);
        }
        self.attributes.push(self.attribute_names.intern(name));
        Ok(())
    }

    /// Ends the token under way.
    #[inline]
    pub fn end_token(&mut self) {
        self.token_ends.push(self.attributes.len());
    }

    /// Labels the first token that has no label yet.
    pub fn add_label(&mut self, label: &str) {
        self.labels.push(self.label_names.intern(label));
    }

    /// Ends the sequence under way, which may be empty. If any token has a label, all must.
    pub fn end_sequence(&mut self) -> Result<()> {
        let start = self.sequence_ends.last().copied().unwrap_or(0);
        if !self.labels.is_empty() && self.labels.len() != self.tokens() {
            let tokens = self.tokens() - start;
            let labels = self.labels.len().saturating_sub(start);
            return Err(self.refusal(if self.labels.len() < start + tokens.min(1) || labels > 0 {
                format!("it has {tokens} tokens but {labels} labels")
            } else {
                "it has labels, but earlier sequences have none".into()
            }));
        }
        self.sequence_ends.push(self.tokens());
        Ok(())
    }

    /// Adds a whole sequence whose attributes are plain indicators. `labels` is empty for a sequence to be tagged.
    pub fn push<T: AsRef<[A]>, A: AsRef<str>>(&mut self, tokens: &[T], labels: &[&str]) -> Result<()> {
        for token in tokens {
            token.as_ref().iter().try_for_each(|name| self.add_attribute(name.as_ref(), 1.0))?;
            self.end_token();
        }
        labels.iter().for_each(|label| self.add_label(label));
        self.end_sequence()
    }

    /// Gives a sequence that has been ended a weight of 0 or more. In a fit, a weight of 2 is the sequence twice.
    pub fn set_weight(&mut self, sequence: usize, weight: f64) -> Result<()> {
        if sequence >= self.len() {
            return Err(Error::data(format!("there is a weight for sequence {sequence}, but no such sequence")));
        }
        if !(0.0..=LARGEST_WEIGHT).contains(&weight) {
            let problem =
                format!("sequence {sequence}: its weight is {weight}, but must be from 0 to {LARGEST_WEIGHT:e}");
            return Err(Error::data(problem));
        }
        self.weights.resize(self.weights.len().max(sequence + 1), 1.0);
        self.weights[sequence] = weight;
        Ok(())
    }

    /// About this share of the labelled sequences that have weight, and the first to have each label.
    pub(super) fn sample(&self, share: f64) -> Result<Self> {
        let names: Vec<&str> = self.attribute_names().collect();
        let mut is_met = vec![false; self.label_names.len()];
        let mut sample = Self { template: self.template, ..Self::default() };
        for (sequence, tokens, weight) in self.weighted() {
            let mut has_new_label = false;
            self.labels[tokens.clone()]
                .iter()
                .for_each(|&label| has_new_label |= !std::mem::replace(&mut is_met[label as usize], true));
            if !has_new_label && osculate_numerics::random::uniform(0, sequence as u64) >= share {
                continue;
            }
            for token in tokens {
                self.entries(token).try_for_each(|(attribute, value)| sample.add_attribute(names[attribute], value))?;
                sample.end_token();
            }
            self.labels(sequence).for_each(|label| sample.add_label(label));
            sample.end_sequence()?;
            sample.set_weight(sample.len() - 1, weight)?;
        }
        Ok(sample)
    }

    pub(super) fn weight(&self, sequence: usize) -> f64 {
        self.weights.get(sequence).copied().unwrap_or(1.0)
    }

    /// The number, tokens and weight of each sequence that has some weight.
    pub(super) fn weighted(&self) -> impl Iterator<Item = (usize, Range<usize>, f64)> + '_ {
        let all = (0..self.len()).map(|sequence| (sequence, self.tokens_of(sequence), self.weight(sequence)));
        all.filter(|sequence| sequence.2 > 0.0)
    }

    /// The number of sequences that have been ended.
    pub fn len(&self) -> usize {
        self.sequence_ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.sequence_ends.is_empty()
    }

    /// The number of tokens that have been ended.
    pub fn tokens(&self) -> usize {
        self.token_ends.len()
    }

    /// The labels of a sequence: none if it has none, or if there is no such sequence.
    pub fn labels(&self, sequence: usize) -> impl Iterator<Item = &str> {
        let labels = (sequence < self.len()).then(|| self.labels.get(self.tokens_of(sequence))).flatten();
        labels.unwrap_or(&[]).iter().map(|&label| self.label_names.name(label as usize))
    }

    /// The memory to allow for them, and for the names of their attributes in a model.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        let held =
            4 * (self.attributes.len() + self.labels.len()) + 8 * (self.values.len() + self.tokens() + self.len());
        // A list that grows is held twice for a moment.
        2 * held + self.attribute_names.bytes() + self.label_names.bytes()
    }

    /// Each distinct attribute.
    #[doc(hidden)]
    pub fn attribute_names(&self) -> impl Iterator<Item = &str> {
        self.attribute_names.names()
    }

    pub(super) fn refusal(&self, problem: String) -> Error {
        Error::data(format!("sequence {}: {problem}", self.len()))
    }

    pub(super) fn tokens_of(&self, sequence: usize) -> Range<usize> {
        span(&self.sequence_ends, sequence)
    }

    /// The attributes of a token, with their values.
    #[inline]
    pub(super) fn entries(&self, token: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        span(&self.token_ends, token)
            .map(|entry| (self.attributes[entry] as usize, self.values.get(entry).copied().unwrap_or(1.0)))
    }

    /// The sequences that start in one of `count` equal stretches of the tokens.
    pub(super) fn share(&self, index: usize, count: usize) -> Range<usize> {
        let boundary = |index: usize| match index {
            0 => 0,
            _ if index == count => self.len(),
            _ => self.len().min(1 + self.sequence_ends.partition_point(|&end| end < self.tokens() * index / count)),
        };
        boundary(index)..boundary(index + 1)
    }

    pub(super) fn check_ended(&self) -> Result<()> {
        let ended = self.sequence_ends.last().copied().unwrap_or(0) == self.tokens()
            && self.token_ends.last().copied().unwrap_or(0) == self.attributes.len();
        if ended { Ok(()) } else { Err(self.refusal("it was never ended".into())) }
    }

    pub(super) fn check_labelled(&self) -> Result<()> {
        self.check_ended()?;
        match self.tokens() {
            0 => Err(Error::data("there are no tokens: every sequence is empty")),
            tokens if tokens != self.labels.len() => Err(Error::data("the sequences have no labels")),
            _ if self.weighted().all(|(_, tokens, _)| tokens.is_empty()) => {
                Err(Error::data("every sequence has a weight of zero"))
            }
            _ => Ok(()),
        }
    }
}
