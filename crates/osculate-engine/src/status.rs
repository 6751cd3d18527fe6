//! How a solve ended.

use crate::named_choices;

named_choices! {
    /// Why a fit stopped.
    Status, "status" {
        /// The gap is within the tolerance.
        #[default]
        Converged = "converged",
        /// The steps or epochs ran out first.
        MaxIter = "max_iter",
        /// There is no optimum: with no penalty, some coefficients would grow for ever.
        Separable = "separable",
        /// No step made progress, short of the tolerance.
        Stalled = "stalled",
        /// The time ran out, so the model is that of a sample of the rows.
        TimeLimit = "time_limit",
    }
}
