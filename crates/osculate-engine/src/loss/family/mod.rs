//! The one list of losses, which Rust, Python, the command line and the model file all read.

use serde::{Deserialize, Serialize};

use super::*;
use crate::Result;

/// The values that the fields of a family are named after.
struct Fields {
    power: f64,
    scale: f64,
    classes: usize,
    theta: f64,
    estimated: bool,
    quantile: f64,
    smoothing: f64,
    thresholds: Thresholds,
}

impl From<LossSettings> for Fields {
    /// Those that are not settings start as they do here, until the data is seen.
    fn from(LossSettings { power, scale, theta, quantile }: LossSettings) -> Self {
        Self {
            power,
            scale,
            classes: 2,
            theta: theta.unwrap_or(1.0),
            estimated: theta.is_none(),
            quantile,
            smoothing: 0.0,
            thresholds: Thresholds::EVEN,
        }
    }
}

impl From<Fields> for LossSettings {
    fn from(Fields { power, scale, theta, estimated, quantile, .. }: Fields) -> Self {
        Self { power, scale, theta: (!estimated).then_some(theta), quantile }
    }
}

/// Each line is `Type(settings) { fields } = "public name" in file`. Users give the settings. The loss's struct has the
/// fields, which model files hold beside the name of the type.
macro_rules! losses {
    ($(
        $(#[$about:meta])*
        $loss:ident $(($($setting:ident: $given:ty),+))? $({ $($field:ident: $type:ty),+ })?
            = $name:literal in $file:ident,
    )+) => {
        $(mod $file;)+

        /// The loss of a row, with t its score and y its target. `parse` reads a name, and gives default parameters.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(into = "super::choice::Record", try_from = "super::choice::Record")]
        #[non_exhaustive]
        pub enum Loss {
            $($(#[$about])* $loss $({ $($setting: $given),+ })?,)+
            /// Logistic for two classes, softmax for more.
            CrossEntropy,
        }

        /// A loss with all that a fit has settled about it.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Family {
            $($loss $({ $($field: $type),+ })?,)+
            Linked(Linked),
            Cumulative(Cumulative),
            LogSquared,
            Surrogate(Surrogate),
            NeuronError(NeuronError),
            Learned(Learned),
        }

        impl Loss {
            /// The name of every loss.
            pub const NAMES: &'static [&'static str] = &[$($name,)+ "cross_entropy"];

            /// The name of this loss.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$loss { .. } => $name,)+
                    Self::CrossEntropy => "cross_entropy",
                }
            }

            /// Every loss, each with those of the settings that it reads.
            #[doc(hidden)]
            pub fn all(settings: LossSettings) -> impl Iterator<Item = Self> {
                [$(Self::$loss $({ $($setting: settings.$setting),+ })?,)+ Self::CrossEntropy].into_iter()
            }

            /// Its own settings, and the defaults of the others.
            #[doc(hidden)]
            pub fn settings(self) -> LossSettings {
                match self {
                    $(Self::$loss $({ $($setting),+ })? => LossSettings { $($($setting,)+)? ..LossSettings::default() },)+
                    Self::CrossEntropy => LossSettings::default(),
                }
            }

            /// The names of the settings that it reads.
            #[doc(hidden)]
            pub fn setting_names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$loss { .. } => &[$($(stringify!($setting)),+)?],)+
                    Self::CrossEntropy => &[],
                }
            }

            /// The family under its usual link, unchecked. A softmax of no classes stands for either loss of classes.
            #[doc(hidden)]
            pub fn usual_family(self) -> Family {
                let fields = Fields::from(self.settings());
                match self {
                    $(Self::$loss { .. } => Family::$loss $({ $($field: fields.$field),+ })?,)+
                    Self::CrossEntropy => Family::Softmax { classes: 0 },
                }
            }
        }

        impl Family {
            /// Calls `body` with the loss that this names.
            #[inline(always)]
            pub fn with<T>(&self, body: impl FnOnce(&dyn RowLoss) -> T) -> T {
                match *self {
                    $(Self::$loss $({ $($field),+ })? => body(&$file::$loss $({ $($field),+ })?),)+
                    Self::Linked(loss) => body(&loss),
                    Self::Cumulative(ref loss) => body(loss),
                    Self::LogSquared => body(&LogSquared),
                    Self::Surrogate(loss) => body(&loss),
                    Self::NeuronError(loss) => body(&loss),
                    Self::Learned(ref loss) => body(loss),
                }
            }

            /// The loss that a user would ask for. A neuron's error is squared.
            pub fn loss(&self) -> Loss {
                match *self {
                    $(Self::$loss $({ $($field),+ })? => {
                        let _settings = LossSettings::from(Fields { $($($field,)+)? ..LossSettings::default().into() });
                        Loss::$loss $({ $($setting: _settings.$setting),+ })?
                    })+
                    Self::Linked(loss) => loss.under_logit().loss(),
                    Self::Cumulative(_) => Loss::Ordinal,
                    Self::LogSquared | Self::Surrogate(_) | Self::NeuronError(_) | Self::Learned(_) => Loss::Squared,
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
    LogCosh(scale: f64) { scale: f64 } = "logcosh" in logcosh,
    /// e^t - y t
    Poisson = "poisson" in poisson,
    /// t + y e^-t
    Gamma = "gamma" in gamma,
    /// Half the Tweedie deviance of the given `power`, from 1 to 2, with a log link.
    Tweedie(power: f64) { power: f64 } = "tweedie" in tweedie,
    /// log(1 + e^t) - y t, for two classes.
    Logistic = "logistic" in logistic,
    /// logsumexp(t) - t_y, with a score for each class.
    Softmax { classes: usize } = "softmax" in softmax,
    /// Minus the log-likelihood of a count whose mean is m = e^t and whose variance is m + m^2 / `theta`. With no
    /// `theta`, it is estimated.
    NegativeBinomial(theta: Option<f64>) { theta: f64, estimated: bool } = "negative_binomial" in negative_binomial,
    /// log(1 + e^t) - y t, for a share y from 0 to 1 whose weight is its number of trials.
    Binomial = "binomial" in binomial,
    /// q (y - t) where y is above t, and (1 - q) (t - y) where it is below, with q the `quantile`.
    Quantile(quantile: f64) { quantile: f64, smoothing: f64 } = "quantile" in quantile,
    /// Proportional odds, for classes in order: class k or an earlier one has the chance sigmoid(threshold_k - t).
    Ordinal { thresholds: Thresholds } = "ordinal" in ordinal,
    /// Minus the logarithm of Cox's partial likelihood, with Efron's rule for ties. The target is the time of an event
    /// or of censoring, and e^t is the relative hazard.
    Cox = "cox" in cox,
}
