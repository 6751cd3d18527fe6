//! What Osculate's solvers compute with: vector code, dense linear algebra, threads and the memory budget.
//!
//! This is a part of the `osculate` crate, which is the one to use. Anything here may change in any release.

// A negated comparison is how this crate lets NaN fail a test.
#![allow(clippy::neg_cmp_op_on_partial_ord, clippy::len_without_is_empty)]

pub mod budget;
mod error;
pub mod limits;
pub mod linalg;
pub mod matrix;
mod note;
pub mod random;
pub mod simd;
mod step;
pub mod testing;
pub mod work;

pub use error::{Error, Result};
pub use note::{Note, Wording};
pub use step::{Step, StepValues};
