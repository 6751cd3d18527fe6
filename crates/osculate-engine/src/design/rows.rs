//! Encoded rows: features with their targets, weights, offsets and keys.

use std::borrow::Cow;
use std::ops::Range;

use osculate_numerics::matrix::all_are;
use osculate_numerics::random::mix;
use serde::{Deserialize, Serialize};

use super::{Features, Located, RowKeys};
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
    /// If there are several targets, all of them for each row in turn. NaN leaves a row out of that target's fit.
    pub all_targets: Cow<'a, [f64]>,
    pub keys: RowKeys<'a>,
    /// Numbers the rows, for random choices that do not depend on how they are split.
    pub first: u64,
}

impl Rows<'_> {
    /// A target that every loss of numbers takes, to stand in for one that is left out.
    pub const ANY_TARGET: f64 = 1.0;

    pub fn len(&self) -> usize {
        self.features.rows
    }

    /// For a block of a grid design.
    pub fn located(&self) -> Result<Located<'_>> {
        self.features.located.ok_or_else(|| Error::System("a pass over a grid was given another design".into()))
    }

    /// For a loss that sees only the residual.
    pub fn subtract_offsets(&mut self) {
        let offsets = std::mem::take(&mut self.offsets);
        self.targets.to_mut().iter_mut().zip(offsets.iter()).for_each(|(target, offset)| *target -= offset);
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    pub fn offsets_a_row(&self) -> usize {
        self.offsets.len() / self.len().max(1)
    }

    pub fn bytes(&self) -> usize {
        let numbers = self.targets.len() + self.weights.len() + self.offsets.len() + self.all_targets.len();
        self.features.bytes() + 8 * numbers + self.keys.bytes()
    }

    /// The numbers of some rows, in a list that has equally many for each row.
    fn part<'v>(&self, values: &'v [f64], rows: Range<usize>) -> &'v [f64] {
        if values.is_empty() {
            return values;
        }
        let count = values.len() / self.len();
        &values[rows.start * count..rows.end * count]
    }

    pub fn slice(&self, rows: Range<usize>) -> Rows<'_> {
        Rows {
            features: self.features.slice(rows.clone()),
            targets: self.targets.get(rows.clone()).unwrap_or(&[]).into(),
            weights: self.weights.get(rows.clone()).unwrap_or(&[]).into(),
            offsets: self.part(&self.offsets, rows.clone()).into(),
            all_targets: self.part(&self.all_targets, rows.clone()).into(),
            keys: self.keys.slice(rows.clone()),
            first: self.first + rows.start as u64,
        }
    }

    /// The same rows with other features, and copies of all else.
    pub fn with_features(&self, features: Features<'static>) -> Rows<'static> {
        let mut rows = Rows { first: self.first, ..Rows::default() };
        rows.append_sides(self);
        Rows { features, ..rows }
    }

    pub fn take(&self, rows: &[usize]) -> Rows<'static> {
        let pick = |values: &[f64]| match values.len() / self.len().max(1) {
            0 => Cow::default(),
            1 => rows.iter().map(|&row| values[row]).collect(),
            count => rows.iter().flat_map(|row| &values[row * count..][..count]).copied().collect(),
        };
        Rows {
            features: self.features.take(rows),
            targets: pick(&self.targets),
            weights: pick(&self.weights),
            offsets: pick(&self.offsets),
            all_targets: pick(&self.all_targets),
            keys: self.keys.take(rows),
            first: self.first + rows.first().map_or(0, |&row| row as u64),
        }
    }

    pub fn append(&mut self, other: &Rows<'_>) {
        self.features.append(&other.features);
        self.append_sides(other);
    }

    fn append_sides(&mut self, other: &Rows<'_>) {
        self.all_targets.to_mut().extend_from_slice(&other.all_targets);
        self.keys.append(&other.keys);
        self.targets.to_mut().extend_from_slice(&other.targets);
        self.weights.to_mut().extend_from_slice(&other.weights);
        self.offsets.to_mut().extend_from_slice(&other.offsets);
    }

    /// The same rows with only one of several targets.
    pub fn for_target(&self, index: usize) -> Rows<'_> {
        let count = (self.all_targets.len() / self.len().max(1)).max(1);
        let mut targets: Vec<f64> = self.all_targets.iter().skip(index).step_by(count).copied().collect();
        let mut rows = self.slice(0..self.len());
        for (row, target) in targets.iter_mut().enumerate().filter(|(_, target)| target.is_nan()) {
            rows.weights.to_mut().resize(self.len(), 1.0);
            rows.weights.to_mut()[row] = 0.0;
            *target = Self::ANY_TARGET;
        }
        rows.features.streams = self.features.streams;
        Rows { targets: targets.into(), all_targets: Cow::default(), ..rows }
    }

    /// The scores of a block, with offsets. Rows of no weight score 0, as they may hold sentinels that overflow.
    pub fn scores(&self, coefficients: &[f64], outputs: usize, scores: &mut Vec<f64>) {
        self.features.multiply(coefficients, outputs, scores);
        self.complete(scores);
    }

    /// Turns the products of a block's features into those scores.
    pub fn complete(&self, scores: &mut [f64]) {
        self.silence(scores);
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
        if all_are(&self.weights, |weight| weight > 0.0) {
            return;
        }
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
