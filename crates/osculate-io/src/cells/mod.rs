//! From the text of cells to numbers, dates and categories.

mod builder;
pub(crate) mod date;
mod evidence;
pub(crate) mod number;

pub(crate) use builder::{Builder, Kind, Reading, Rules, UNCALCULATED, is_dot, is_missing, same_currency};
pub(crate) use evidence::{Conventions, Evidence, is_value};
