//! Rows pooled into groups.

use serde::{Deserialize, Serialize};

const TENTHS: f64 = 10.0;
/// Values this close, as a share of their size, differ by rounding alone and count as tied.
const TIE: f64 = 1e-13;

/// Some rows, with what was predicted for them and what happened. For a model with an exposure these are rates, and
/// for two classes they are shares of the positive one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Its level, its range, or its number from 1 to 10.
    pub name: String,
    /// The rows with weight.
    pub rows: usize,
    /// Their weight, times any exposure.
    pub weight: f64,
    /// The weighted mean of the target.
    pub actual: f64,
    /// The weighted mean of the predictions.
    pub expected: f64,
    /// In a double lift, that of the other model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<f64>,
    /// In a lift table, `actual` over that of all rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lift: Option<f64>,
}

/// The weighted sums of a group.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub rows: usize,
    weight: f64,
    actual: f64,
    expected: f64,
}

impl Totals {
    pub fn add(&mut self, weight: f64, actual: f64, expected: f64) {
        self.absorb(Self { rows: 1, weight, actual: weight * actual, expected: weight * expected });
    }

    pub fn absorb(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.actual += other.actual;
        self.expected += other.expected;
    }

    pub fn averaged(self, name: String) -> Group {
        let Self { rows, weight, actual, expected } = self;
        Group { name, rows, weight, actual: actual / weight, expected: expected / weight, against: None, lift: None }
    }
}

/// The runs of sorted rows that have the same key.
pub(super) fn ties<T>(sorted: &[T], key: impl Fn(&T) -> f64) -> impl Iterator<Item = &[T]> {
    sorted.chunk_by(move |low, high| key(high) - key(low) <= TIE * key(low).abs())
}

/// Cuts sorted rows into tenths of their weight, each with its number. Ties stay together, so there may be fewer.
pub(super) fn tenths<T>(sorted: &[T], key: impl Fn(&T) -> f64, weight: impl Fn(&T) -> f64) -> Vec<(usize, &[T])> {
    let total: f64 = sorted.iter().map(&weight).sum();
    let mut parts = Vec::<(usize, usize, usize)>::new();
    let mut before = 0.0;
    let mut end = 0;
    for tied in ties(sorted, key) {
        let own: f64 = tied.iter().map(&weight).sum();
        // A run belongs to the tenth in which its middle lies.
        let number = 1 + (TENTHS * (before + own / 2.0) / total).min(TENTHS - 1.0) as usize;
        match parts.last_mut() {
            Some(last) if last.0 == number => last.2 += tied.len(),
            _ => parts.push((number, end, end + tied.len())),
        }
        before += own;
        end += tied.len();
    }
    parts.into_iter().map(|(number, start, end)| (number, &sorted[start..end])).collect()
}
