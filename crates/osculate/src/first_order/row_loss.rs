//! A loss, one row at a time.

use crate::loss::{Family, Terms, sigmoid};

pub(super) struct RowLoss {
    family: Family,
    terms: Terms,
}

impl RowLoss {
    pub fn new(family: Family) -> Self {
        Self { family, terms: Terms::default() }
    }

    /// The most that the loss of any row curves, if there is a limit.
    pub fn curvature_bound(&self) -> Option<f64> {
        match self.family {
            Family::Logistic => Some(0.25),
            Family::Softmax { .. } => Some(0.5),
            Family::Squared | Family::LogCosh { .. } => Some(1.0),
            _ => None,
        }
    }

    /// Replaces scores by slopes. Returns the curvature, or 0 for a loss that has a `curvature_bound`.
    #[inline]
    pub fn differentiate(&mut self, target: f64, scores: &mut [f64]) -> f64 {
        // Where a formula is short, it is several times faster than a block of one row.
        match self.family {
            Family::Logistic => {
                let sign = 1.0 - 2.0 * target;
                scores[0] = sign * sigmoid(sign * scores[0]);
            }
            Family::Squared => scores[0] -= target,
            Family::LogCosh { scale } => scores[0] = scale * ((scores[0] - target) / scale).tanh(),
            Family::Softmax { .. } => {
                let top = scores.iter().copied().fold(f64::MIN, f64::max);
                scores.iter_mut().for_each(|score| *score = (*score - top).exp());
                let share = scores.iter().sum::<f64>().recip();
                scores.iter_mut().for_each(|score| *score *= share);
                scores[target as usize] -= 1.0;
            }
            family => {
                family.terms(&[target], scores, &mut self.terms);
                scores[0] = self.terms.slope[0];
                return self.terms.curvature[0];
            }
        }
        0.0
    }

    /// The curvature of a row that is fitted exactly, or 0 if no score does that.
    pub fn curvature_at_best(&mut self, target: f64) -> f64 {
        let best = self.family.with(|loss| loss.link(target));
        if best.is_finite() { self.differentiate(target, &mut [best]) } else { 0.0 }
    }
}
