//! What every estimator of tables does on the way from data to a model.

mod alpha_range;
mod alpha_walk;
mod amendment;
mod choose_alpha;
mod choose_with_loss;
mod collinearity;
mod conclusion;
mod data;
mod prepared;
mod repeats;
mod solution;
mod solve;
mod validation;

pub(crate) use alpha_range::LikelyAlpha;
pub(crate) use amendment::Amendment;
pub(crate) use choose_alpha::AlphaSearch;
pub(crate) use collinearity::Collinearity;
pub use data::{Data, Spool};
pub(crate) use prepared::{Prepared, prepare};
pub(crate) use repeats::Repeats;
pub(crate) use solution::Solution;
pub(crate) use solve::Method;
pub(crate) use validation::held_out_pairs;
