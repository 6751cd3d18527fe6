//! Data as the caller has it: borrowed where possible, checked once at the door.

mod column;
mod dataset;
mod key_codes;
mod keys;
mod label;
mod level;

mod names;
mod table;

pub(crate) use column::{Coded, Dictionary, MISSING, code_cells};
pub use column::{Column, Values};
pub use dataset::{Dataset, Target};
pub(crate) use dataset::{check_length, not_finite, several_targets};
pub(crate) use key_codes::{KeyCodes, KeyTally};
pub(crate) use keys::Keys;
pub use label::{Label, canonical_level};
pub(crate) use label::{compare_levels, is_missing_word};
pub(crate) use level::level_key;
pub use level::{composed, date_level, marks_missing};
pub use names::find_column;
pub(crate) use names::suggestion;
pub(crate) use table::Cells;
pub use table::Table;
