//! The one list of losses, which Rust, Python, the command line and the model file all read.

pub use ordinal::{MOST_ORDERED_CLASSES, Thresholds};
use serde::{Deserialize, Serialize};

use super::*;
use crate::{Result, named_choices};

/// The settings that a loss's fields may be named after.
struct Parameters {
    power: f64,
    scale: f64,
    classes: usize,
    theta: f64,
    estimated: bool,
    quantile: f64,
    smoothing: f64,
    thresholds: Thresholds,
}

impl Parameters {
    /// Those that are not settings start here.
    const TYPICAL: Self = Self {
        power: 1.5,
        scale: 1.0,
        classes: 2,
        theta: 1.0,
        estimated: true,
        quantile: 0.5,
        smoothing: 0.0,
        thresholds: Thresholds::EVEN,
    };
}

/// Each line is `Type { fields } = "public name" in file`. Model files hold the type's name and its fields.
macro_rules! losses {
    ($($(#[$about:meta])* $loss:ident $({ $($field:ident: $type:ty),+ })? = $name:literal in $file:ident,)+) => {
        $(mod $file;)+

        named_choices! {
            /// The loss of a row, with t its score and y its target.
            Loss, "loss" {
                $($(#[$about])* $loss = $name,)+
                /// Logistic for two classes, softmax for more.
                CrossEntropy = "cross_entropy",
            }
        }

        /// A loss, with its parameters.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[expect(clippy::large_enum_variant, reason = "a box would stop it being `Copy`")]
        pub enum Family {
            $($loss $({ $($field: $type),+ })?,)+
            Surrogate(Surrogate),
            NeuronError(NeuronError),
            Learned(Learned),
        }

        impl Loss {
            fn given(self, parameters: &Parameters) -> Family {
                match self {
                    $(Self::$loss => Family::$loss $({ $($field: parameters.$field),+ })?,)+
                    Self::CrossEntropy => Family::Softmax { classes: 0 },
                }
            }

            /// The names of the parameters that it reads.
            #[doc(hidden)]
            pub fn parameters(self) -> &'static [&'static str] {
                match self {
                    $(Self::$loss => &[$($(stringify!($field)),+)?],)+
                    Self::CrossEntropy => &[],
                }
            }
        }

        impl Family {
            /// Calls `body` with the loss that this names.
            #[inline(always)]
            pub fn with<T>(&self, body: impl FnOnce(&dyn RowLoss) -> T) -> T {
                match *self {
                    $(Self::$loss $({ $($field),+ })? => body(&$file::$loss $({ $($field),+ })?),)+
                    Self::Surrogate(loss) => body(&loss),
                    Self::NeuronError(loss) => body(&loss),
                    Self::Learned(ref loss) => body(loss),
                }
            }

            /// Its public name. A neuron's error is squared.
            pub fn loss(&self) -> Loss {
                match self {
                    $(Self::$loss { .. } => Loss::$loss,)+
                    Self::Surrogate(_) | Self::NeuronError(_) | Self::Learned(_) => Loss::Squared,
                }
            }
        }
    };
}

losses! {
    /// (t - y)^2 / 2
    #[default]
    Squared = "squared" in squared,
    /// c^2 log cosh((y - t) / c), with c the `scale`.
    LogCosh { scale: f64 } = "logcosh" in logcosh,
    /// e^t - y t
    Poisson = "poisson" in poisson,
    /// t + y e^-t
    Gamma = "gamma" in gamma,
    /// Half the Tweedie deviance of the given `power`, with a log link.
    Tweedie { power: f64 } = "tweedie" in tweedie,
    /// log(1 + e^t) - y t, for two classes.
    Logistic = "logistic" in logistic,
    /// logsumexp(t) - t_y, with a score for each class.
    Softmax { classes: usize } = "softmax" in softmax,
    /// Minus the log-likelihood of a count whose mean is m = e^t and whose variance is m + m^2 / `theta`.
    NegativeBinomial { theta: f64, estimated: bool } = "negative_binomial" in negative_binomial,
    /// log(1 + e^t) - y t, for a share y from 0 to 1 whose weight is its number of trials.
    Binomial = "binomial" in binomial,
    /// q (y - t) where y is above t, and (1 - q) (t - y) where it is below, with q the `quantile`.
    Quantile { quantile: f64, smoothing: f64 } = "quantile" in quantile,
    /// Proportional odds, for classes in order: class k or an earlier one has the chance sigmoid(threshold_k - t).
    Ordinal { thresholds: Thresholds } = "ordinal" in ordinal,
}

impl Loss {
    /// The family, as far as it is known before the classes are.
    #[doc(hidden)]
    pub fn family(self, power: f64, scale: f64, theta: Option<f64>, quantile: f64) -> Result<Family> {
        let (theta, estimated) = (theta.unwrap_or(Parameters::TYPICAL.theta), theta.is_none());
        let family = self.given(&Parameters { power, scale, theta, estimated, quantile, ..Parameters::TYPICAL });
        family.with(|loss| loss.check()).map(|()| family)
    }

    /// A member of the family, for questions that its parameters do not bear on.
    #[doc(hidden)]
    pub fn typical(self) -> Family {
        self.given(&Parameters::TYPICAL)
    }

    /// Every loss.
    #[doc(hidden)]
    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.iter().flat_map(|name| name.parse())
    }

    /// Whether the target is a class.
    pub fn classifies(self) -> bool {
        self.typical().classifies()
    }

    /// Whether it takes targets below zero.
    #[doc(hidden)]
    pub fn takes_negatives(self) -> bool {
        self.typical().with(|loss| loss.refuse(-1.0)).is_none()
    }
}
