//! The preconditioners that a user can ask for.

use crate::named_choices;

named_choices! {
    /// How the Hessian is approximated. All reach the same optimum.
    Preconditioner, "preconditioner" {
        /// Chosen from the shape of the data and a cost model.
        #[default]
        Auto = "auto",
        /// The Hessian of all rows.
        Exact = "exact",
        /// Rows sampled in proportion to their curvature.
        Sample = "sample",
        /// Rows sampled by approximate leverage scores.
        Leverage = "leverage",
        /// A subsampled randomised Hadamard transform of the rows.
        Hadamard = "hadamard",
        /// The diagonal, once the intercept is eliminated.
        Diagonal = "diagonal",
    }
}
