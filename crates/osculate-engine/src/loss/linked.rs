//! Minus the log-likelihood of successes and failures, under any link to a probability. The logit has faster losses of
//! its own.

use serde::{Deserialize, Serialize};

use super::{Derivatives, Dispersion, Family, MeanFunction, RowLoss};
use crate::Result;
use crate::link::{Link, LogLoss};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linked {
    pub link: Link,
    /// Whether a target is a share of some trials. If not, it is one of two classes.
    pub is_share: bool,
}

impl Linked {
    /// The same loss under the logit, for all that does not depend on the link.
    pub(super) fn under_logit(&self) -> Family {
        if self.is_share { Family::Binomial } else { Family::Logistic }
    }
}

/// One outcome's part of the excess loss, given its `share` of the trials. The two parts are never negative, so no
/// digits cancel near a perfect fit.
fn divergence(share: f64, loss: LogLoss) -> f64 {
    let log_ratio = -loss.value - share.ln();
    share * (log_ratio.exp_m1() - log_ratio)
}

impl RowLoss for Linked {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        let link = self.link.of_probability();
        for (row, (&share, &score)) in targets.iter().zip(scores).enumerate() {
            let [failure, success] = link.log_losses(score);
            let loss = match share {
                0.0 => failure,
                1.0 => success,
                _ => LogLoss {
                    value: divergence(share, success) + divergence(1.0 - share, failure),
                    slope: share * success.slope + (1.0 - share) * failure.slope,
                    curvature: share * success.curvature + (1.0 - share) * failure.curvature,
                },
            };
            terms.value[row] = loss.value;
            terms.slope[row] = loss.slope;
            terms.curvature[row] = loss.curvature;
        }
    }

    fn concordance(&self) -> Option<f64> {
        Some(self.link.of_probability().concordance())
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(self.link)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn check(&self) -> Result<()> {
        self.link.check_probability()
    }

    fn classes(&self) -> Option<usize> {
        (!self.is_share).then_some(2)
    }

    fn saturated(&self, target: f64) -> f64 {
        self.under_logit().with(|loss| loss.saturated(target))
    }

    fn saturated_likelihood(&self, target: f64, trials: f64, exposed: bool) -> Option<f64> {
        self.under_logit().with(|loss| loss.saturated_likelihood(target, trials, exposed))
    }

    fn curvature_bound(&self) -> Option<f64> {
        self.link.of_probability().curvature_bound()
    }

    fn least_damped_curvature(&self) -> f64 {
        self.under_logit().with(|loss| loss.least_damped_curvature())
    }

    fn refuse(&self, target: f64) -> Option<&'static str> {
        self.under_logit().with(|loss| loss.refuse(target))
    }

    fn recession(&self, target: f64) -> f64 {
        self.under_logit().with(|loss| loss.recession(target))
    }

    /// The squared density over the two probabilities, which is minus the product of the two slopes.
    fn expected_curvature(&self, score: f64) -> Option<f64> {
        let [failure, success] = self.link.of_probability().log_losses(score);
        Some((-failure.slope * success.slope).max(f64::MIN_POSITIVE))
    }
}
