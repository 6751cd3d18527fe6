//! What every estimator of tables does on the way from data to a model.

mod amendment;
mod bordered;
mod choose_alpha;
mod choose_with_loss;
mod compact;
mod conclusion;
mod data;
mod dependence;
mod joint;
mod least_squares;
mod null;
mod pinball;
mod prepared;
mod problem;
mod repeats;
mod residuals;
mod validation;

pub(crate) use amendment::Amendment;
pub(crate) use bordered::Bordered;
pub use data::{Data, Spool};
pub(crate) use dependence::Dependence;
pub(crate) use least_squares::{Fitted, LeastSquares};
pub(crate) use null::null_model;
pub(crate) use prepared::{Prepared, prepare};
pub(crate) use problem::{Found, Problem, Solution};
pub(crate) use residuals::weighted_quantile;
pub(crate) use validation::held_out_pairs;
