//! What the exports can be told.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::{Dialect, Points};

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
    /// For SQL and ONNX: words and numbers that mark a missing cell, beside the model's own.
    pub missing_values: Vec<String>,
    /// For a rating table: the error, in points, that a band of a smooth aims for. By default it is a fiftieth of the
    /// spread of the scores.
    pub tolerance: Option<f64>,
    /// For a rating table of odds: the scale of its points. By default they are log-odds.
    pub points: Option<Points>,
    /// Where each class's probability stands among them. By default they are in the model's order.
    #[doc(hidden)]
    pub class_places: Vec<usize>,
}
