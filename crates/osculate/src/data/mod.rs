//! Data as the caller has it: borrowed where possible, checked once at the door.

mod column;
mod dataset;
mod label;
mod matrix;
mod names;
mod table;

pub use column::{Column, Values};
pub use dataset::{Dataset, Target};
pub use label::{Label, canonical_level};
pub use matrix::Floats;
pub use names::find_column;
pub use table::Table;

pub(crate) use column::{Coded, Dictionary, MISSING};
pub(crate) use dataset::{check_length, not_finite};
pub(crate) use label::{compare_levels, is_missing_word};
pub(crate) use matrix::{Csr, with_floats};
pub(crate) use names::{listing, suggestion};
pub(crate) use table::Cells;
