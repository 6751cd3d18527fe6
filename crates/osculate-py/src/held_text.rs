//! Numbers and dates that a frame holds as text.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use osculate::{Column, Notation, Values};
use osculate_io::{Description, HeldText};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::{from_json, to_json, to_python};

/// The name, the codes, the levels, and the role if that is known.
type Given<'py> = (String, PyReadonlyArray1<'py, u32>, Vec<PyBackedStr>, Option<String>);
/// As `AnyColumn::Numbers`.
type Read<'py> = (String, Bound<'py, PyArray1<f64>>, &'static str);

/// Each column that turns out to hold values, and the description as JSON.
#[pyfunction]
pub fn read_held_text<'py>(
    py: Python<'py>,
    columns: Vec<Given<'_>>,
    description: &str,
) -> PyResult<(Vec<Option<Read<'py>>>, String)> {
    let mut description: Description = from_json(description)?;
    let mut held = Vec::new();
    for (name, codes, levels, role) in &columns {
        let role = role.as_deref().map(str::parse).transpose().map_err(to_python)?;
        held.push(HeldText {
            name,
            codes: codes.as_slice()?,
            levels: levels.iter().map(|level| &**level).collect(),
            role,
        });
    }
    let read = osculate_io::read_held_text(&held, &mut description).map_err(to_python)?;
    let spelt = |Column { name, values, notation, .. }| {
        let (values, kind) = match (values, notation) {
            (Values::Dates(days), _) => (days, "date"),
            (Values::Numbers(days), Notation::Duration) => (days, "duration"),
            (Values::Numbers(values), Notation::Truth) => (values, "truth"),
            (Values::Numbers(values), _) => (values, "number"),
            _ => return None,
        };
        Some((name, values.into_owned().into_pyarray(py), kind))
    };
    Ok((read.into_iter().map(|column| spelt(column?)).collect(), to_json(&description)?))
}
