//! A problem, and the ways to minimise it that its loss calls for. Each of them takes its steps by `newton`.

mod compact;
mod constraints;
mod dependence;
mod interior_point;
mod joint;
mod least_squares;
mod null;
mod pinball;
mod problem;
mod residuals;

pub use constraints::Constraints;
pub use dependence::Dependence;
pub use least_squares::{Fitted, LeastSquares};
pub use null::null_model;
pub use problem::Problem;
pub use residuals::weighted_quantile;

pub use crate::newton::Found;
