//! A model as ONNX, as SQL or as a rating table. Settings come as JSON.

use osculate::Rating;
use pyo3::prelude::*;

use crate::errors::{from_json, to_json, to_python};
use crate::model::Model;

#[pyfunction]
pub fn to_onnx(model: &Model, settings: &str) -> PyResult<Vec<u8>> {
    model.0.to_onnx(&from_json(settings)?).map_err(to_python)
}

#[pyfunction]
pub fn to_sql(model: &Model, settings: &str) -> PyResult<String> {
    model.0.to_sql(&from_json(settings)?).map_err(to_python)
}

/// JSON: the names of the columns, and the lines.
#[pyfunction]
pub fn to_table(model: &Model, settings: &str, severity: Option<&Model>) -> PyResult<String> {
    let lines = match severity {
        Some(severity) => model.0.to_table_with_severity(&severity.0, &from_json(settings)?),
        None => model.0.to_table(&from_json(settings)?),
    };
    to_json(&Rating::flatten(&lines.map_err(to_python)?))
}
