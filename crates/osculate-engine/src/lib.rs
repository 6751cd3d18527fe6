//! Osculate's one engine: losses, designs, penalties and the solvers that minimise their sum.
//!
//! This is a part of the `osculate` crate, which is the one to use. Anything here may change in any release.

// A negated comparison is how this crate lets NaN fail a test.
#![allow(clippy::neg_cmp_op_on_partial_ord, clippy::len_without_is_empty)]

pub mod design;
pub mod first_order;
pub mod gaussian_process;
pub mod link;
pub mod loss;
pub mod newton;
pub mod objective;
pub mod pass;
pub mod penalty;
pub mod precondition;
pub mod risk;
pub mod settings;
pub mod solve;
mod solver;
mod status;
pub mod wire;

use osculate_numerics::work::Event;
pub use osculate_numerics::{Error, Result};
use osculate_numerics::{Step, StepValues};
pub use solver::Solver;
pub use status::Status;
