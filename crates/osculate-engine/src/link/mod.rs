//! Links between a score and a mean. Each is whole in its own file, and has a line in the registry below.

use crate::{Error, Result, named_choices};

/// All that the product knows of a link.
pub trait LinkFunction {
    fn mean(&self, score: f64) -> f64;

    /// The inverse of `mean`.
    fn score(&self, mean: f64) -> f64;

    /// Writes `mean` for the exports.
    fn write_mean(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> Value;

    /// What a score is, for the axis of a plot.
    fn scale(&self) -> &'static str;

    /// Whether e to the power of a coefficient is a factor on the mean or on the odds.
    fn has_factors(&self) -> bool {
        false
    }

    /// Itself, if its mean is a probability.
    fn of_probability(&self) -> Option<&dyn ProbabilityLink> {
        None
    }
}

/// A link whose mean is the probability of a success. Each pair is of a failure and then of a success.
pub trait ProbabilityLink {
    fn probabilities(&self, score: f64) -> [f64; 2];

    /// Minus the logarithm of each probability, which must be convex in the score.
    fn log_losses(&self, score: f64) -> [LogLoss; 2];

    /// The most that either of those curves, if there is a limit.
    fn curvature_bound(&self) -> Option<f64>;

    /// C in |l'''| <= C l'', within 3 / C of every score at which `log_losses` gives a curvature above zero.
    fn concordance(&self) -> f64;

    /// Its name as the link of ordered classes.
    fn cumulative_name(&self) -> &'static str;

    /// Writes `probabilities` for the exports.
    fn write_probabilities(&self, arithmetic: &mut dyn Arithmetic, score: Value) -> [Value; 2];
}

/// A value with its first two derivatives in the score.
#[derive(Clone, Copy, Debug)]
pub struct LogLoss {
    pub value: f64,
    pub slope: f64,
    pub curvature: f64,
}

/// A number in an exported formula.
pub type Value = usize;

/// The steps that an exported formula can take.
pub trait Arithmetic {
    /// `constant + slope * of`
    fn line(&mut self, constant: f64, slope: f64, of: Value) -> Value;

    fn at_most(&mut self, of: Value, bound: f64) -> Value;

    fn exp(&mut self, of: Value) -> Value;

    /// e^x - 1, with its digits near zero.
    fn exp_m1(&mut self, of: Value) -> Value;

    /// The sigmoids of -x and of x.
    fn sigmoids(&mut self, of: Value) -> [Value; 2];

    /// The standard normal distribution function.
    fn normal_cdf(&mut self, of: Value) -> Value;
}

/// Each line is `Type = "public name" in file`.
macro_rules! links {
    ($($(#[$about:meta])* $link:ident = $name:literal in $file:ident,)+) => {
        $(mod $file;)+

        named_choices! {
            /// How the mean m of a row gives its score.
            Link, "link" {
                $($(#[$about])* $link = $name,)+
            }
        }

        impl Link {
            #[doc(hidden)]
            #[inline]
            pub fn function(self) -> &'static dyn LinkFunction {
                match self {
                    $(Self::$link => &$file::$link,)+
                }
            }
        }
    };
}

links! {
    /// m itself.
    #[default]
    Identity = "identity" in identity,
    /// log m
    Log = "log" in log,
    /// log(m / (1 - m))
    Logit = "logit" in logit,
    /// The quantile of the standard normal distribution at m.
    Probit = "probit" in probit,
    /// log(-log(1 - m))
    Cloglog = "cloglog" in cloglog,
}

impl Link {
    /// Refuses one whose mean is no probability.
    pub(crate) fn check_probability(self) -> Result<()> {
        match self.function().of_probability() {
            Some(_) => Ok(()),
            None => Err(Error::setting("link", format!("must give a probability, which {self} does not"))),
        }
    }

    /// For one that `check_probability` admits.
    #[doc(hidden)]
    pub fn of_probability(self) -> &'static dyn ProbabilityLink {
        self.function().of_probability().expect("a loss checks that its link gives a probability")
    }
}

pub fn sigmoid(score: f64) -> f64 {
    let small = (-score.abs()).exp();
    (if score >= 0.0 { 1.0 } else { small }) / (1.0 + small)
}

pub fn softplus(score: f64) -> f64 {
    score.max(0.0) + (-score.abs()).exp().ln_1p()
}
