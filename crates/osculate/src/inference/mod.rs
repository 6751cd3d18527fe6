//! Works out the summary of a fit: its dispersion, likelihood, standard errors, tests and intervals.
//!
//! Every covariance is R M R'. A model supplies the *bread* R, a root of its inverse Hessian. The middle M comes from
//! one rule (`errors.rs`) and one sandwich (`sandwich.rs`), whatever the model.

mod absorb;
mod bandwidth;
mod conformal;
mod errors;
mod goodness;
mod leverage;
mod linear;
mod noise;
mod notes;
mod posterior;
mod sandwich;
mod table;
mod term_test;
mod unshrink;

pub(crate) use absorb::regress_out;
pub(crate) use bandwidth::Density;
pub(crate) use conformal::{HeldOut, held_out_residuals};
pub(crate) use errors::{Errors, Evidence, is_overdispersed};
pub(crate) use goodness::Goodness;
pub(crate) use linear::Inference;
pub(crate) use notes::{LONE, SEPARATE, theta as theta_note, without_errors};
pub(crate) use posterior::free_coefficients;
use sandwich::mirrored;
pub(crate) use sandwich::{Bread, Middle};
pub(crate) use term_test::term_test;

/// Residuals beyond these would tell an interval no better.
pub(crate) const MOST_RESIDUALS: f64 = 5000.0;
