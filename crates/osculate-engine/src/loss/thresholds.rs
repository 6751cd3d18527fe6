//! The cuts between ordered classes, on the scale of the score.

use serde::{Deserialize, Serialize};

use super::cumulative::ClassLoss;
use super::{NuisanceRow, Partial};
use crate::link::{Link, softplus};

/// The most classes. A loss is copied freely, and so holds its thresholds in place.
pub const MOST_ORDERED_CLASSES: usize = 128;
/// Stands for the threshold before the first class and after the last, which no score comes near.
pub(super) const BEYOND: f64 = 1e300;

/// Rising numbers, one between each class and the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<f64>", try_from = "Vec<f64>")]
pub struct Thresholds {
    count: usize,
    values: [f64; MOST_ORDERED_CLASSES - 1],
}

impl Thresholds {
    /// For two classes of equal weight.
    pub const EVEN: Self = Self { count: 1, values: [0.0; MOST_ORDERED_CLASSES - 1] };

    /// The best ones for classes of these weights, when every score is 0.
    pub fn of_weights(weights: &[f64], link: Link) -> Option<Self> {
        let threshold = |class: usize| {
            let [below, above] = [&weights[..class], &weights[class..]].map(|side| side.iter().sum::<f64>());
            if link == Link::Logit { (below / above).ln() } else { link.function().score(below / (below + above)) }
        };
        (1..weights.len()).map(threshold).collect::<Vec<_>>().try_into().ok()
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.values[..self.count]
    }

    /// Those that give the same chances when `amount` is taken off every score.
    pub fn less(mut self, amount: f64) -> Self {
        self.values[..self.count].iter_mut().for_each(|value| *value -= amount);
        self
    }

    /// The thresholds below and above a class.
    #[inline]
    pub(super) fn around(&self, class: usize) -> (f64, f64) {
        let values = self.as_slice();
        (values.get(class.wrapping_sub(1)).map_or(-BEYOND, |&low| low), values.get(class).map_or(BEYOND, |&high| high))
    }

    /// The part of a class's loss that no score changes, and its first two derivatives in the width of the class.
    pub(super) fn narrowness(&self, class: usize) -> [f64; 3] {
        let (low, high) = self.around(class);
        let pull = (high - low).exp_m1().recip();
        [pull.ln_1p(), -pull, pull * (1.0 + pull)]
    }

    /// The first of the most likely classes.
    pub fn likeliest(&self, link: Link, score: f64) -> usize {
        let classes = (0..=self.count).map(|class| (class, self.log_probability(link, class, score)));
        classes.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
    }

    /// The intercept does the work of the first, which therefore stays where it is.
    pub(super) fn free(&self) -> &[f64] {
        &self.as_slice()[1..]
    }

    pub(super) fn with_free(&self, free: &[f64]) -> Option<Self> {
        [&self.values[..1], free].concat().try_into().ok()
    }

    /// A row's derivatives in the free thresholds, from those in the two around its class.
    #[inline]
    pub(super) fn among_free(&self, class: usize, [low, high]: [Partial; 2], between: f64) -> NuisanceRow {
        let numbered = |threshold: usize, partial: Partial| {
            let index = threshold.clamp(1, self.count - 1) - 1;
            Partial { index, ..if index + 1 == threshold { partial } else { Partial::default() } }
        };
        NuisanceRow {
            partials: [numbered(class.wrapping_sub(1), low), numbered(class, high)],
            between: if (2..self.count).contains(&class) { between } else { 0.0 },
            saturated: 0.0,
        }
    }

    /// See `RowLoss::recession`.
    pub(super) fn recession(&self, class: usize) -> f64 {
        f64::from(class == self.count) - f64::from(class == 0)
    }

    pub fn log_probability(&self, link: Link, class: usize, score: f64) -> f64 {
        if link != Link::Logit {
            return -ClassLoss::new(self, link, class, score).value;
        }
        let (low, high) = self.around(class);
        -(softplus(low - score) + softplus(score - high) + self.narrowness(class)[0])
    }
}

impl TryFrom<Vec<f64>> for Thresholds {
    type Error = &'static str;

    fn try_from(given: Vec<f64>) -> Result<Self, &'static str> {
        let rises = given.is_sorted_by(|low, high| low < high) && given.iter().all(|value| value.is_finite());
        if !rises || !(1..MOST_ORDERED_CLASSES).contains(&given.len()) {
            return Err("the thresholds do not rise, or are too few or too many");
        }
        let mut thresholds = Self { count: given.len(), ..Self::EVEN };
        thresholds.values[..given.len()].copy_from_slice(&given);
        Ok(thresholds)
    }
}

impl From<Thresholds> for Vec<f64> {
    fn from(thresholds: Thresholds) -> Self {
        thresholds.as_slice().to_vec()
    }
}
