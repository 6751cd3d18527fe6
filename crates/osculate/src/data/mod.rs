//! Data as the caller has it: borrowed where possible, checked once at the door.

mod column;
mod dataset;
mod duration;
mod follow_up;
mod key_codes;
mod keys;
mod label;
mod level;
mod marks;

mod names;
mod table;

pub(crate) use column::{Coded, Dictionary, MISSING, code_cells};
pub use column::{Column, Notation, Values};
pub use dataset::{Dataset, Target};
pub(crate) use dataset::{check_length, hashes, not_finite, several_targets};
pub use duration::{SECONDS_PER_DAY, duration_level, parse_duration};
pub(crate) use follow_up::FollowUp;
pub(crate) use key_codes::{KeyCodes, KeyTally};
pub(crate) use keys::Keys;
pub use label::{Label, canonical_level};
pub(crate) use label::{compare_levels, is_missing_word, level_as_number};
pub use level::{composed, date_level, marks_missing, number_or_date};
pub(crate) use level::{hash_level, level_key};
pub(crate) use names::suggestion;
pub use names::{find_column, find_wanted, is_same_column};
pub(crate) use table::Cells;
pub use table::Table;
