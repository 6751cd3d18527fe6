//! The ways in which the scores of a row give its prediction.

use super::Activation;
use crate::link::Link;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MeanFunction {
    /// One score gives the mean, or the probability of the second of two classes.
    Link(Link),
    /// A score for each class.
    Softmax,
    /// One score, and a threshold between each class and the next.
    Cumulative(Link),
    /// A neuron's.
    Activation(Activation),
}

impl MeanFunction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Link(link) => link.name(),
            Self::Softmax => "softmax",
            Self::Cumulative(link) => link.of_probability().cumulative_name(),
            Self::Activation(activation) => activation.name(),
        }
    }

    /// What a score is, for the axis of a plot.
    pub fn scale(self) -> &'static str {
        if let Self::Link(link) = self { link.function().scale() } else { "score" }
    }

    /// Whether e to the power of a coefficient is a factor on the mean or on the odds.
    pub fn has_factors(self) -> bool {
        match self {
            Self::Link(link) | Self::Cumulative(link) => link.function().has_factors(),
            Self::Softmax => true,
            Self::Activation(_) => false,
        }
    }
}
