//! What every estimator of tables does on the way from data to a model.

mod choose_alpha;
mod conclusion;
mod data;
mod dependence;
mod null;
mod prepared;
mod problem;

pub use data::{Data, Spool};
pub(crate) use dependence::Dependence;
pub(crate) use null::null_model;
pub(crate) use prepared::{Prepared, prepare};
pub(crate) use problem::{Problem, Solution};

use crate::{Model, Observer};

/// Up to this many rows, Newton runs to full precision, and automatic choices see only the distinct rows.
pub(crate) const FEW_ROWS: usize = 1000;

/// What a fit may be given beside its data.
#[derive(Default)]
#[non_exhaustive]
pub struct Run<'a> {
    /// Sees progress, and can cancel.
    pub observer: Option<Observer<'a>>,
    /// A linear model to start from. It is ignored if its features or classes are not those of the data.
    pub warm_start: Option<&'a Model>,
}
