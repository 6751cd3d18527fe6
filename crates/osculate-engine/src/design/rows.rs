//! Encoded rows: features with their targets, weights and offsets.

use std::borrow::Cow;
use std::ops::Range;

use osculate_numerics::random::mix;
use serde::{Deserialize, Serialize};

use super::{Features, Located};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows<'a> {
    pub features: Features<'a>,
    /// Numbers, or class numbers.
    pub targets: Cow<'a, [f64]>,
    /// Empty when all are 1. Blocks always have them.
    pub weights: Cow<'a, [f64]>,
    /// Empty when all are 0. A row has one, or one for each output.
    pub offsets: Cow<'a, [f64]>,
    /// Numbers the rows, for random choices that do not depend on how they are split.
    pub first: u64,
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        self.features.rows
    }

    /// For a block of a grid design.
    pub fn located(&self) -> Result<Located<'_>> {
        self.features.located.ok_or_else(|| Error::System("a pass over a grid was given another design".into()))
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    pub fn offsets_a_row(&self) -> usize {
        self.offsets.len() / self.len().max(1)
    }

    pub fn bytes(&self) -> usize {
        self.features.bytes() + 8 * (self.targets.len() + self.weights.len() + self.offsets.len())
    }

    pub fn slice(&self, rows: Range<usize>) -> Rows<'_> {
        let [targets, weights] =
            [&self.targets, &self.weights].map(|values| values.get(rows.clone()).unwrap_or(&[]).into());
        let offsets = self.offsets[rows.start * self.offsets_a_row()..rows.end * self.offsets_a_row()].into();
        Rows {
            features: self.features.slice(rows.clone()),
            targets,
            weights,
            offsets,
            first: self.first + rows.start as u64,
        }
    }

    pub fn take(&self, rows: &[usize]) -> Rows<'static> {
        let [targets, weights] = [&self.targets, &self.weights]
            .map(|values| rows.iter().filter_map(|&row| values.get(row).copied()).collect());
        let count = self.offsets_a_row();
        let offsets = rows.iter().flat_map(|row| &self.offsets[row * count..][..count]).copied().collect();
        let first = self.first + rows.first().map_or(0, |&row| row as u64);
        Rows { features: self.features.take(rows), targets, weights, offsets, first }
    }

    pub fn append(&mut self, other: &Rows<'_>) {
        self.features.append(&other.features);
        self.targets.to_mut().extend_from_slice(&other.targets);
        self.weights.to_mut().extend_from_slice(&other.weights);
        self.offsets.to_mut().extend_from_slice(&other.offsets);
    }

    /// The scores of a block, with offsets. Rows of no weight score 0, as they may hold sentinels that overflow.
    pub fn scores(&self, coefficients: &[f64], outputs: usize, scores: &mut Vec<f64>) {
        self.changes(coefficients, outputs, scores);
        let count = self.offsets_a_row();
        for (output, scores) in scores.chunks_exact_mut(self.len().max(1)).enumerate().filter(|_| count > 0) {
            scores
                .iter_mut()
                .zip(self.offsets[output % count..].iter().step_by(count).zip(self.weights.iter()))
                .for_each(|(score, (offset, &weight))| *score += if weight > 0.0 { *offset } else { 0.0 });
        }
    }

    /// How the scores of a block change along `direction`.
    pub fn changes(&self, direction: &[f64], outputs: usize, changes: &mut Vec<f64>) {
        self.features.multiply(direction, outputs, changes);
        self.silence(changes);
    }

    /// Sets to zero the output-major numbers of the rows of a block that have no weight.
    pub fn silence(&self, changes: &mut [f64]) {
        for changes in changes.chunks_exact_mut(self.len()) {
            for (change, &weight) in changes.iter_mut().zip(self.weights.iter()) {
                *change = if weight > 0.0 { *change } else { 0.0 };
            }
        }
    }

    /// Multiplies output-major numbers by the weights of a block.
    pub fn weigh(&self, values: &mut [f64]) {
        for values in values.chunks_exact_mut(self.len()) {
            values.iter_mut().zip(self.weights.iter()).for_each(|(value, weight)| *value *= weight);
        }
    }

    /// The distinct rows that have weight, in an order of their own, each with its total weight.
    pub fn distinct(&self) -> Rows<'static> {
        let mut totals = std::collections::BTreeMap::new();
        for row in (0..self.len()).filter(|&row| self.weight(row) > 0.0) {
            totals.entry(self.fingerprints(row)).or_insert((row, 0.0)).1 += self.weight(row);
        }
        let (rows, weights): (Vec<usize>, Vec<f64>) = totals.into_values().unzip();
        Rows { weights: weights.into(), first: 0, ..self.take(&rows) }
    }

    /// Hashes of a row's features, and of its outcome: its target and offset.
    pub fn fingerprints(&self, row: usize) -> (u64, u64) {
        let bits = |values: &[f64]| (values.get(row).unwrap_or(&0.0) + 0.0).to_bits();
        let entries = self.features.row(row).filter(|entry| entry.1 != 0.0);
        let features =
            entries.fold(0u64, |hash, (column, value)| hash.wrapping_add(mix(value.to_bits(), column as u64)));
        (features, mix(mix(bits(&self.targets), 0), if self.offsets_a_row() > 1 { 0 } else { bits(&self.offsets) }))
    }
}
