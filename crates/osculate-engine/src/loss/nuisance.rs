//! Losses with parameters of their own, which are estimated beside the coefficients.

use super::Family;

/// Derivatives of a row's loss in one of the loss's parameters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Partial {
    pub index: usize,
    pub slope: f64,
    pub curvature: f64,
    /// The second derivative in the parameter and the score.
    pub cross: f64,
}

/// A row bears on at most two parameters. A partial that is all zeros stands for none.
#[derive(Clone, Copy, Debug, Default)]
pub struct NuisanceRow {
    pub partials: [Partial; 2],
    /// The second derivative in the two.
    pub between: f64,
    /// `RowLoss::saturated`, which may depend on the parameters.
    pub saturated: f64,
}

pub trait NuisanceParameters {
    /// The parameters that are free, on a scale where a step of 1 is large.
    fn parameters(&self) -> Vec<f64>;

    /// The same loss with others, if they are in range.
    fn with_parameters(&self, parameters: &[f64]) -> Option<Family>;

    /// Appends the derivatives of each row.
    fn differentiate_parameters(&self, targets: &[f64], scores: &[f64], rows: &mut Vec<NuisanceRow>);

    /// If the loss is convex in its score and parameters together: a C such that, from here, a row keeps e^-s of its
    /// curvature, where s is the move of its score plus C times the largest move of a parameter.
    fn parameter_concordance(&self) -> Option<f64>;

    /// What to tell the user if the loss falls for ever as the parameters grow.
    fn at_infinity(&self) -> Option<&'static str> {
        None
    }
}
