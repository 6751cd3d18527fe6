//! The steps that every estimator of tables shares: encoding the data, holding rows out, choosing alpha and solving.

mod alpha_range;
mod alpha_walk;
mod choose_alpha;
mod choose_with_loss;
mod cluster;
mod collinearity;
mod conclusion;
mod data;
mod label_edit;
mod overview;
mod prepared;
mod repeats;

mod solution;
mod solve;
mod split;
mod validation;

pub(crate) use choose_alpha::AlphaSearch;
pub use cluster::Shard;
pub(crate) use collinearity::Collinearity;
pub(crate) use conclusion::out_of_steps;
pub use data::{Data, Spool};
pub(crate) use label_edit::{LabelEdit, within};
pub(crate) use prepared::{Prepared, prepare};
pub(crate) use repeats::Repeats;
pub(crate) use solution::Solution;
pub(crate) use solve::Method;
pub use split::{Holdout, Side, Strata};
pub(crate) use split::{Part, Splitter};
