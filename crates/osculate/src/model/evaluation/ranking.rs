//! What follows from putting the rows in order of prediction.

use serde::{Deserialize, Serialize};

use super::groups::{Totals, tenths, ties};
use super::{Group, Outcome};
use crate::Model;

/// The cuts that are tabulated. They crowd at the ends, where those of a rare class lie.
const THRESHOLDS: [f64; 19] =
    [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999];

/// What would happen if rows with a probability above `threshold` were called positive. All are shares of weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cut {
    /// The probability.
    pub threshold: f64,
    /// The rows that are called positive.
    pub flagged: f64,
    /// Those of them that are positive, or 0 if there are none.
    pub precision: f64,
    /// The positive rows that are called so.
    pub recall: f64,
    /// The negative rows that are called positive.
    pub false_positive_rate: f64,
    /// The rows that are called what they are.
    pub accuracy: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Row {
    predicted: f64,
    actual: f64,
    weight: f64,
}

/// The rows with weight. Its figures need a `sort` first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ranking(Vec<Row>);

/// The weight of some rows, and their weighted sum of the target.
fn totals(rows: &[Row]) -> (f64, f64) {
    rows.iter().fold((0.0, 0.0), |sums, row| (sums.0 + row.weight, sums.1 + row.weight * row.actual))
}

impl Ranking {
    /// Adds a batch.
    pub fn add(&mut self, outcomes: &[Outcome]) {
        let weighty = outcomes.iter().filter(|outcome| outcome.weight > 0.0);
        self.0.extend(weighty.map(|&Outcome { predicted, actual, weight, .. }| Row { predicted, actual, weight }));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Puts the rows in order.
    pub fn sort(&mut self) {
        self.0.sort_unstable_by(|a, b| a.predicted.total_cmp(&b.predicted));
    }

    /// The mean target, if shares of the whole mean anything: none is negative, and some are not zero.
    fn positive_mean(&self) -> Option<f64> {
        let (weight, amount) = totals(&self.0);
        (amount > 0.0 && self.0.iter().all(|row| row.actual >= 0.0)).then(|| amount / weight)
    }

    /// Twice the area between the diagonal and the Lorenz curve, which is the share of the target against the share of
    /// the weight. NaN where that has no meaning.
    pub fn gini(&self) -> f64 {
        let mut area = 0.0;
        let mut weight = 0.0;
        let mut amount = 0.0;
        for (more_weight, more_amount) in ties(&self.0, |row| row.predicted).map(totals) {
            area += more_weight * (amount + more_amount / 2.0);
            weight += more_weight;
            amount += more_amount;
        }
        self.positive_mean().map_or(f64::NAN, |_| 1.0 - 2.0 * area / (weight * amount))
    }

    /// For two classes: the most by which the shares of each that lie below some cut differ.
    pub fn kolmogorov_smirnov(&self) -> f64 {
        let (all, positives) = totals(&self.0);
        let (mut gap, mut largest) = (0.0, 0.0f64);
        for (weight, hits) in ties(&self.0, |row| row.predicted).map(totals) {
            gap += hits / positives - (weight - hits) / (all - positives);
            largest = largest.max(gap.abs());
        }
        if gap.is_finite() && !self.0.is_empty() { largest } else { f64::NAN }
    }

    /// Ten groups of equal weight, lowest predictions first.
    pub fn lift(&self) -> Vec<Group> {
        let overall = self.positive_mean();
        let pool = |(number, rows): (usize, &[Row])| {
            let mut group = Totals::default();
            rows.iter().for_each(|row| group.add(row.weight, row.actual, row.predicted));
            let group = group.averaged(number.to_string());
            Group { lift: overall.map(|overall| group.actual / overall), ..group }
        };
        tenths(&self.0, |row| row.predicted, |row| row.weight).into_iter().map(pool).collect()
    }

    /// For two classes: the model's own cut, and the round ones that split the rows.
    pub fn cuts(&self, model: &Model) -> Vec<Cut> {
        if model.classes().len() != 2 || self.0.is_empty() {
            return Vec::new();
        }
        let own = model.threshold().unwrap_or(0.5);
        let start = |threshold: f64| self.0.partition_point(|row| row.predicted <= threshold);
        let splits = |&threshold: &f64| threshold != own && (1..self.0.len()).contains(&start(threshold));
        let mut thresholds: Vec<f64> = THRESHOLDS.into_iter().filter(splits).chain([own]).collect();
        thresholds.sort_by(f64::total_cmp);
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let (all, positives) = totals(&self.0);
        let cut = |threshold: f64| {
            let (flagged, hits) = totals(&self.0[start(threshold)..]);
            Cut {
                threshold,
                flagged: share(flagged, all),
                precision: share(hits, flagged),
                recall: share(hits, positives),
                false_positive_rate: share(flagged - hits, all - positives),
                accuracy: share(all - (flagged - hits) - (positives - hits), all),
            }
        };
        thresholds.into_iter().map(cut).collect()
    }
}
