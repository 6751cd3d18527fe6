//! The single neuron's convex surrogate, and its true squared error.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use serde::{Deserialize, Serialize};

use super::{Derivatives, Dispersion, MeanFunction, RowLoss, sigmoid, softplus};
use crate::named_choices;

named_choices! {
    /// The activation of a single neuron.
    Activation, "activation" {
        /// max(t, 0)
        #[default]
        Relu = "relu",
        /// t, or 0.01 t below zero.
        LeakyRelu = "leaky_relu",
        /// t, or e^t - 1 below zero.
        Elu = "elu",
        /// log(1 + e^t)
        Softplus = "softplus",
        /// t Phi(t)
        Gelu = "gelu",
        /// t sigmoid(t)
        Swish = "swish",
        /// A rising piecewise-linear function that is fitted too. See `Model::activation_knots`.
        Learned = "learned",
    }
}

pub const LEAK: f64 = 0.01;

fn normal_cdf(t: f64) -> f64 {
    0.5 * libm::erfc(-t * FRAC_1_SQRT_2)
}

fn normal_density(t: f64) -> f64 {
    (-0.5 * t * t).exp() / (2.0 * PI).sqrt()
}

/// The integral of softplus from 0 to t.
fn softplus_integral(t: f64) -> f64 {
    // -Li2(-e^-|t|) by its Bernoulli series in u = log(1 + e^-|t|).
    const SERIES: [f64; 7] = [
        1.0 / 36.0,
        -1.0 / 3600.0,
        1.0 / 211_680.0,
        -1.0 / 10_886_400.0,
        1.0 / 526_901_760.0,
        -691.0 / 16_999_766_784_000.0,
        1.0 / 1_120_863_744_000.0,
    ];
    let u = (-t.abs()).exp().ln_1p();
    let tail = u + u * u / 4.0 + u * u * u * SERIES.iter().rev().fold(0.0, |sum, term| sum * u * u + term);
    if t > 0.0 { t * t / 2.0 + PI * PI / 12.0 - tail } else { tail - PI * PI / 12.0 }
}

impl Activation {
    /// The value and the slope at `t`. One that is to be learned starts as the identity.
    #[inline]
    pub fn at(self, t: f64) -> (f64, f64) {
        match self {
            Self::Relu => (t.max(0.0), f64::from(t >= 0.0)),
            Self::LeakyRelu | Self::Elu if t >= 0.0 => (t, 1.0),
            Self::Learned => (t, 1.0),
            Self::LeakyRelu => (LEAK * t, LEAK),
            Self::Elu => (t.exp_m1(), t.exp()),
            Self::Softplus => (softplus(t), sigmoid(t)),
            Self::Gelu => {
                let share = normal_cdf(t);
                (t * share, share + t * normal_density(t))
            }
            Self::Swish => {
                let share = sigmoid(t);
                (t * share, share * (1.0 + t * (1.0 - share)))
            }
        }
    }

    /// The same for the monotone stand-in that the surrogate uses: gelu and swish lose their negative part.
    #[inline]
    pub fn monotone_at(self, t: f64) -> (f64, f64) {
        if t < 0.0 && matches!(self, Self::Gelu | Self::Swish) { (0.0, 0.0) } else { self.at(t) }
    }

    /// The integral of the stand-in from 0 to `t`.
    #[inline]
    fn integral(self, t: f64) -> f64 {
        match self {
            Self::Relu => t.max(0.0) * t / 2.0,
            Self::LeakyRelu | Self::Elu if t >= 0.0 => t * t / 2.0,
            Self::Learned => t * t / 2.0,
            Self::LeakyRelu => LEAK * t * t / 2.0,
            Self::Elu => t.exp_m1() - t,
            Self::Softplus => softplus_integral(t),
            Self::Gelu | Self::Swish if t <= 0.0 => 0.0,
            Self::Gelu => ((t * t - 1.0) * normal_cdf(t) + t * normal_density(t) + 0.5) / 2.0,
            Self::Swish => t * softplus(t) - softplus_integral(t),
        }
    }

    /// The infimum of the stand-in.
    pub fn floor(self) -> f64 {
        match self {
            Self::LeakyRelu | Self::Learned => f64::NEG_INFINITY,
            Self::Elu => -1.0,
            _ => 0.0,
        }
    }

    /// A score at which the stand-in is `value`, or all but.
    fn inverse(self, value: f64) -> f64 {
        match self {
            Self::LeakyRelu if value < 0.0 => value / LEAK,
            Self::Elu if value < 0.0 => value.ln_1p().max(-40.0),
            Self::Softplus => (value + (-(-value).exp_m1()).ln()).max(-40.0),
            Self::Gelu | Self::Swish if value > 0.0 => (0..6).fold(value + value.min(0.25), |t, _| {
                let (reached, slope) = self.at(t);
                t - (reached - value) / slope
            }),
            _ => value,
        }
    }
}

/// The integral from 0 to t of (sigma(r) - y) dr, on labels clipped to [max(-clip, inf sigma), clip].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surrogate {
    pub activation: Activation,
    pub clip: f64,
}

impl Surrogate {
    #[inline]
    pub fn label(&self, target: f64) -> f64 {
        target.min(self.clip).max(self.activation.floor().max(-self.clip))
    }
}

impl RowLoss for Surrogate {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        for (row, (&target, &score)) in targets.iter().zip(scores).enumerate() {
            let label = self.label(target);
            let (output, slope) = self.activation.monotone_at(score);
            terms.value[row] = self.activation.integral(score) - label * score;
            terms.slope[row] = output - label;
            terms.curvature[row] = slope;
        }
    }

    fn concordance(&self) -> Option<f64> {
        matches!(self.activation, Activation::Elu | Activation::Softplus).then_some(1.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Activation(self.activation)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Pearson
    }

    fn best_score(&self, mean: f64) -> f64 {
        self.activation.inverse(self.label(mean))
    }

    fn saturated(&self, target: f64) -> f64 {
        let best = self.best_score(target);
        self.activation.integral(best) - self.label(target) * best
    }

    fn is_excess(&self) -> bool {
        false
    }

    /// Rows that are switched off but pull on the fit get some curvature.
    fn damp(&self, _: &[f64], damping: f64, terms: &mut Derivatives) {
        for (curvature, slope) in terms.curvature.iter_mut().zip(&terms.slope) {
            *curvature = curvature.max(if *slope == 0.0 { damping * damping } else { damping } / 2.0);
        }
    }
}

/// (sigma(t) - y)^2 / 2 on labels clipped to [-clip, clip], with Gauss-Newton curvature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeuronError {
    pub activation: Activation,
    pub clip: f64,
}

impl RowLoss for NeuronError {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        for (row, (&target, &score)) in targets.iter().zip(scores).enumerate() {
            let (output, slope) = self.activation.at(score);
            let residual = output - target.min(self.clip).max(-self.clip);
            terms.value[row] = residual * residual / 2.0;
            terms.slope[row] = residual * slope;
            terms.curvature[row] = slope * slope;
        }
    }

    fn concordance(&self) -> Option<f64> {
        None
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Activation(self.activation)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Pearson
    }

    fn damp(&self, _: &[f64], damping: f64, terms: &mut Derivatives) {
        terms.curvature.iter_mut().for_each(|curvature| *curvature = curvature.max(damping / 2.0));
    }
}
