//! A model for where Osculate is not installed: as SQL, as an ONNX graph or as a rating table.

mod link;
mod onnx;
mod settings;
mod sql;
mod table;

use link::Answer;
pub use settings::ExportSettings;
pub use sql::Dialect;
pub(crate) use table::{LISTED_LEVELS, Line, Section, Spreading, Tariff};
pub use table::{Points, Rating};

/// Whole numbers up to this size are exact both as doubles and as integers.
pub(crate) const EXACT_INTEGERS: f64 = 9e15;

/// `start`, made longer until no name is it and then a number or an underscore.
fn unused_prefix<'n>(start: &str, names: impl Iterator<Item = &'n str>) -> String {
    let names: Vec<String> = names.map(str::to_ascii_lowercase).collect();
    let mut prefix = start.to_owned();
    let goes_on = |rest: &str| rest.starts_with(|letter: char| letter.is_ascii_digit() || letter == '_');
    while names.iter().any(|name| name.strip_prefix(&prefix).is_some_and(goes_on)) {
        prefix += start;
    }
    prefix
}
