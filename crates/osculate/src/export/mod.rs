//! A model for where Osculate is not installed: as SQL, as an ONNX graph or as a rating table.

mod link;
mod onnx;
mod sql;
mod table;

use link::Answer;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
pub use sql::Dialect;
pub use table::Rating;

/// Whole numbers up to this size are exact both as doubles and as integers.
const EXACT_INTEGERS: f64 = 9e15;

/// How a model is exported.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExportSettings {
    /// For SQL: the database.
    pub dialect: Dialect,
    /// For SQL: the name of the table that holds the rows, which is quoted whole.
    #[default("data".into())]
    pub table: String,
    /// For SQL: the schema of that table.
    pub schema: Option<String>,
    /// For SQL: columns to copy to the result, such as a key.
    pub keep: Vec<String>,
    /// For SQL and ONNX: more words and numbers that mark a missing cell.
    pub missing_values: Vec<String>,
    /// For a rating table: the error, in points, that a band of a smooth aims for. By default it is a fiftieth of the
    /// spread of the scores.
    pub tolerance: Option<f64>,
}

/// `start`, made longer until no name is it and then a number or an underscore.
fn unused_prefix<'n>(start: &str, names: impl Iterator<Item = &'n str>) -> String {
    let (names, mut prefix): (Vec<String>, _) = (names.map(str::to_ascii_lowercase).collect(), start.to_owned());
    let goes_on = |rest: &str| rest.starts_with(|letter: char| letter.is_ascii_digit() || letter == '_');
    while names.iter().any(|name| name.strip_prefix(&prefix).is_some_and(goes_on)) {
        prefix += start;
    }
    prefix
}
