//! Guesses the loss from the target, and refuses where a guess could mislead.

use osculate::internal::listed;
use osculate::{Label, Loss, Target};

use crate::{Error, Result};

/// Up to this many whole numbers could be classes, counts or a rating.
const FEW_VALUES: usize = 20;

/// What has been seen of the target.
#[derive(Default)]
pub struct TargetProfile {
    pub is_text: bool,
    /// The first distinct values, up to one more than a few.
    labels: Vec<String>,
    numbers: Vec<f64>,
    has_fractions: bool,
    has_negatives: bool,
    has_zeros: bool,
    has_small_counts: bool,
}

impl TargetProfile {
    pub fn add(&mut self, target: &Target<'_>) {
        match target {
            Target::Numbers(values) => {
                for &value in values.iter() {
                    self.has_fractions |= value.fract() != 0.0;
                    self.has_negatives |= value < 0.0;
                    self.has_zeros |= value == 0.0;
                    self.has_small_counts |= 0.0 < value && value <= FEW_VALUES as f64;
                    remember(&mut self.numbers, value);
                }
            }
            // True and false can be counted as well as told apart.
            Target::Classes { codes, labels } if matches!(labels.first(), Some(Label::Bool(_))) => {
                self.add(&Target::Numbers(codes.iter().map(|&code| f64::from(code)).collect()));
            }
            Target::Classes { labels, .. } => {
                self.is_text = true;
                labels.iter().take(FEW_VALUES + 1).for_each(|label| remember(&mut self.labels, label.to_string()));
            }
            _ => {}
        }
    }

    /// Counts no further than one more than a few.
    pub fn distinct(&self) -> usize {
        self.labels.len() + self.numbers.len()
    }

    /// Whether a guess from the rows so far would be a loss of classes.
    pub fn suggests_classes(&self) -> bool {
        self.is_text || self.distinct() <= 2
    }

    /// The loss, and the reason for it.
    pub fn guess(&self, has_exposure: bool) -> Result<(Loss, &'static str)> {
        // Counts that include 0 also include small numbers; whole amounts of money jump from 0 to hundreds.
        let are_counts = !self.has_fractions && !self.has_negatives && (self.has_small_counts || !self.has_zeros);
        match self.distinct() {
            _ if has_exposure && !self.is_text && are_counts => Ok((Loss::Poisson, "holds counts, with an exposure")),
            _ if has_exposure && !self.is_text => Err(Error::input(
                "the target holds amounts, not counts, so choose the loss: --loss tweedie (amounts with zeros), \
                 --loss gamma (positive amounts) or --loss poisson",
            )),
            1 => Err(Error::input(format!(
                "the target has only one class or value, '{}', so there is nothing to predict",
                self.values()
            ))),
            2 => Ok((Loss::Logistic, "has two values")),
            _ if self.is_text => Ok((Loss::Softmax, "holds more than two labels")),
            count @ ..=FEW_VALUES if !self.has_fractions => Err(Error::input(format!(
                "the target has {count} distinct whole numbers ({}), so choose the loss: --loss softmax (classes){} \
                 or --loss squared (a quantity)",
                self.values(),
                if self.has_negatives { "" } else { ", --loss poisson (counts)" }
            ))),
            _ => Ok((Loss::Squared, "holds numbers")),
        }
    }

    fn values(&self) -> String {
        let mut numbers = self.numbers.clone();
        numbers.sort_by(f64::total_cmp);
        listed(numbers.iter().map(f64::to_string).chain(self.labels.iter().cloned()))
    }
}

fn remember<T: PartialEq>(seen: &mut Vec<T>, value: T) {
    if seen.len() <= FEW_VALUES && !seen.contains(&value) {
        seen.push(value);
    }
}
