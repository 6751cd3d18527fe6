//! Losses see scores and targets, a block at a time, and never X.
//!
//! Values are the excess over the least possible loss of the row, so that they keep their digits near a perfect fit.

mod log_link;
mod logcosh;
mod logistic;
mod neuron;
mod softmax;
mod squared;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use neuron::Activation;
pub(crate) use neuron::{NeuronError, Surrogate};

use crate::Result;
use crate::settings::{between, positive};
use crate::simd::{Simd, SimdBase, load_padded, store};

/// A loss, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Family {
    Logistic,
    Softmax { classes: usize },
    Squared,
    LogCosh { scale: f64 },
    Poisson,
    Gamma,
    Tweedie { power: f64 },
    Surrogate(Surrogate),
    NeuronError(NeuronError),
}

/// A loss and its derivatives for a block of rows, output-major.
///
/// A row's Hessian is diag(`curvature`), less `coupling[k] * coupling[l]` off the diagonal.
#[derive(Debug, Default)]
pub(crate) struct Terms {
    pub value: Vec<f64>,
    pub slope: Vec<f64>,
    pub curvature: Vec<f64>,
    /// Empty for a loss of one score.
    pub coupling: Vec<f64>,
}

/// What the engine needs of a loss.
pub(crate) trait Loss {
    /// Fills `terms`, whose vectors already have their lengths.
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Terms);

    /// C in |l'''| <= C l'', if there is one.
    fn concordance(&self) -> Option<f64>;

    /// The prediction for a score.
    fn mean(&self, score: f64) -> f64 {
        score
    }

    /// The best constant score for targets of this mean, or a guess at it.
    fn link(&self, mean: f64) -> f64 {
        mean
    }

    /// The least possible loss of a row, in the documented formula.
    fn saturated(&self, _target: f64) -> f64 {
        0.0
    }

    /// Whether `fill` has taken `saturated` off its values.
    fn is_excess(&self) -> bool {
        true
    }

    /// Why a target is out of range, if it is.
    fn refuse(&self, _target: f64) -> Option<&'static str> {
        None
    }

    /// The sign of the direction in which the loss of a row falls for ever, or 0.
    fn recession(&self, _target: f64) -> f64 {
        0.0
    }

    /// The curvature averaged over targets drawn from the model, where that differs from the curvature seen.
    fn expected_curvature(&self, _score: f64) -> Option<f64> {
        None
    }

    /// What full damping gives even a row that is fitted well.
    fn least_damped_curvature(&self) -> f64 {
        0.0
    }

    /// Raises the curvature of rows on a flat stretch. At `damping` 1, a row's quadratic model never predicts
    /// less than its least possible loss.
    fn damp(&self, _targets: &[f64], damping: f64, terms: &mut Terms) {
        for ((curvature, slope), value) in terms.curvature.iter_mut().zip(&terms.slope).zip(&terms.value) {
            let floor = if *value > 0.0 { damping * slope * (slope / (2.0 * value)) } else { 0.0 };
            *curvature = curvature.max(floor).max(damping * self.least_damped_curvature());
        }
    }
}

impl crate::Loss {
    /// The family, as far as it is known before the classes are.
    pub(crate) fn family(self, power: f64, scale: f64) -> Result<Family> {
        Ok(match self {
            Self::Squared => Family::Squared,
            Self::LogCosh => Family::LogCosh { scale: positive("scale", scale)? },
            Self::Poisson => Family::Poisson,
            Self::Gamma => Family::Gamma,
            Self::Tweedie => Family::Tweedie { power: between("power", power, 1.0, 2.0)? },
            Self::Logistic => Family::Logistic,
            Self::Softmax => Family::Softmax { classes: 2 },
            Self::CrossEntropy => Family::Softmax { classes: 0 },
        })
    }
}

impl Family {
    /// Calls `body` with the loss that this names.
    pub fn with<T>(&self, body: impl FnOnce(&dyn Loss) -> T) -> T {
        match *self {
            Self::Logistic => body(&logistic::Logistic),
            Self::Softmax { .. } => body(&softmax::Softmax),
            Self::Squared => body(&squared::Squared),
            Self::LogCosh { scale } => body(&logcosh::LogCosh { scale }),
            Self::Poisson => body(&log_link::LogLink { power: 1.0, deviance: false }),
            Self::Gamma => body(&log_link::LogLink { power: 2.0, deviance: false }),
            Self::Tweedie { power } => body(&log_link::LogLink { power, deviance: true }),
            Self::Surrogate(loss) => body(&loss),
            Self::NeuronError(loss) => body(&loss),
        }
    }

    /// Its public name. A neuron's error is squared.
    pub fn loss(&self) -> crate::Loss {
        match self {
            Self::Logistic => crate::Loss::Logistic,
            Self::Softmax { .. } => crate::Loss::Softmax,
            Self::Squared | Self::Surrogate(_) | Self::NeuronError(_) => crate::Loss::Squared,
            Self::LogCosh { .. } => crate::Loss::LogCosh,
            Self::Poisson => crate::Loss::Poisson,
            Self::Gamma => crate::Loss::Gamma,
            Self::Tweedie { .. } => crate::Loss::Tweedie,
        }
    }

    pub fn name(&self) -> &'static str {
        self.loss().name()
    }

    pub fn activation(&self) -> Option<Activation> {
        match self {
            Self::Surrogate(Surrogate { activation, .. }) | Self::NeuronError(NeuronError { activation, .. }) => {
                Some(*activation)
            }
            _ => None,
        }
    }

    /// Scores a row.
    pub fn outputs(&self) -> usize {
        if let Self::Softmax { classes } = *self { classes } else { 1 }
    }

    pub fn classifies(&self) -> bool {
        matches!(self, Self::Logistic | Self::Softmax { .. })
    }

    pub fn has_log_link(&self) -> bool {
        matches!(self, Self::Poisson | Self::Gamma | Self::Tweedie { .. })
    }

    pub fn concordance(&self) -> Option<f64> {
        self.with(|loss| loss.concordance())
    }

    pub fn terms(&self, targets: &[f64], scores: &[f64], terms: &mut Terms) {
        terms.value.resize(targets.len(), 0.0);
        terms.slope.resize(scores.len(), 0.0);
        terms.curvature.resize(scores.len(), 0.0);
        terms.coupling.resize(if self.outputs() > 1 { scores.len() } else { 0 }, 0.0);
        if !targets.is_empty() {
            self.with(|loss| loss.fill(targets, scores, terms));
        }
    }
}

impl Terms {
    /// Takes from each row's changes of score their mean under `coupling`, which leaves the part that matters.
    pub fn centre(&self, changes: &mut [f64]) {
        let rows = self.value.len();
        if self.coupling.is_empty() {
            return;
        }
        let mut means = vec![0.0; rows];
        for (changes, shares) in changes.chunks_exact(rows).zip(self.coupling.chunks_exact(rows)) {
            means.iter_mut().zip(changes).zip(shares).for_each(|((mean, change), share)| *mean += change * share);
        }
        for changes in changes.chunks_exact_mut(rows) {
            changes.iter_mut().zip(&means).for_each(|(change, mean)| *change -= mean);
        }
    }

    /// What turns centred changes of score into changes of slope.
    pub fn stiffness(&self) -> &[f64] {
        if self.coupling.is_empty() { &self.curvature } else { &self.coupling }
    }
}

/// A loss of one score, written once for vectors of any length.
trait Pointwise {
    /// Value, slope and curvature.
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3];
}

#[inline(always)]
fn fill_pointwise<S: Simd>(simd: S, loss: &impl Pointwise, targets: &[f64], scores: &[f64], terms: &mut Terms) {
    for start in (0..targets.len()).step_by(S::f64s::LEN) {
        let (target, score) = (load_padded(simd, &targets[start..], 1.0), load_padded(simd, &scores[start..], 0.0));
        let [value, slope, curvature] = loss.lanes::<S>(target, score);
        store::<S>(value, &mut terms.value[start..]);
        store::<S>(slope, &mut terms.slope[start..]);
        store::<S>(curvature, &mut terms.curvature[start..]);
    }
}

pub(crate) fn sigmoid(score: f64) -> f64 {
    let small = (-score.abs()).exp();
    (if score >= 0.0 { 1.0 } else { small }) / (1.0 + small)
}

pub(crate) fn softplus(score: f64) -> f64 {
    score.max(0.0) + (-score.abs()).exp().ln_1p()
}
