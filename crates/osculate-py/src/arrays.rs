//! Borrows the arrays that `osculate._inputs` prepares. They are all one-dimensional and contiguous.

use numpy::PyReadonlyArray1;
use osculate::{Column, Dataset, Floats, Notation, Table, Target, Values};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::{from_json, to_python};

pub type Numbers<'py> = PyReadonlyArray1<'py, f64>;
type Codes<'py> = PyReadonlyArray1<'py, u32>;

#[derive(FromPyObject)]
pub enum AnyFloats<'py> {
    Double(Numbers<'py>),
    Single(PyReadonlyArray1<'py, f32>),
}

#[derive(FromPyObject)]
pub enum AnyColumn<'py> {
    /// The name, the values, and what they stand for: "number", "truth", "date" or "duration".
    Numbers(String, Numbers<'py>, String),
    /// The name, the codes, the levels, and whether their order is declared.
    Categories(String, Codes<'py>, Vec<PyBackedStr>, bool),
}

#[derive(FromPyObject)]
pub enum AnyTable<'py> {
    Dense(AnyFloats<'py>, usize),
    Sparse(PyReadonlyArray1<'py, usize>, Codes<'py>, AnyFloats<'py>, usize),
    Columns(Vec<AnyColumn<'py>>),
}

#[derive(FromPyObject)]
pub enum AnyTarget<'py> {
    /// The codes, and the labels as JSON.
    Classes(Codes<'py>, String),
    Numbers(Numbers<'py>),
    /// A number for each name, for each row in turn.
    Several(Numbers<'py>, Vec<String>),
}

/// A table, its target, weights and offsets, and any columns named "groups", "times", "event" and "strata". Other
/// columns are clusters.
#[derive(FromPyObject)]
pub struct Batch<'py>(AnyTable<'py>, AnyTarget<'py>, Option<Numbers<'py>>, Option<Numbers<'py>>, Vec<AnyColumn<'py>>);

impl AnyFloats<'_> {
    fn floats(&self) -> PyResult<Floats<'_>> {
        Ok(match self {
            Self::Double(values) => values.as_slice()?.into(),
            Self::Single(values) => values.as_slice()?.into(),
        })
    }
}

impl AnyColumn<'_> {
    pub fn column(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::Numbers(name, values, kind) => match kind.as_str() {
                "date" => Column::new(name, Values::Dates(values.as_slice()?.into())),
                "truth" => Column::numbers(name, values.as_slice()?).in_notation(Notation::Truth),
                "duration" => Column::numbers(name, values.as_slice()?).in_notation(Notation::Duration),
                _ => Column::numbers(name, values.as_slice()?),
            },
            Self::Categories(name, codes, levels, declared) => Column::new(
                name,
                Values::Categories {
                    codes: codes.as_slice()?.into(),
                    levels: levels.iter().map(ToString::to_string).collect(),
                    declared: *declared,
                },
            ),
        })
    }
}

impl AnyTable<'_> {
    pub fn table(&self) -> PyResult<Table<'_>> {
        match self {
            Self::Dense(values, width) => Table::dense(values.floats()?, *width),
            Self::Sparse(starts, columns, values, width) => {
                Table::sparse(starts.as_slice()?, columns.as_slice()?, values.floats()?, *width)
            }
            Self::Columns(columns) => {
                Table::from_columns(columns.iter().map(AnyColumn::column).collect::<PyResult<_>>()?)
            }
        }
        .map_err(to_python)
    }
}

impl Batch<'_> {
    pub fn dataset(&self) -> PyResult<Dataset<'_>> {
        let Self(_, target, weights, offsets, keys) = self;
        let table = self.0.table()?;
        let data = match target {
            AnyTarget::Numbers(values) => Dataset::new(table, Target::numbers(values.as_slice()?)),
            AnyTarget::Several(values, names) => Dataset::with_targets(table, names.clone(), values.as_slice()?),
            AnyTarget::Classes(codes, labels) => {
                Dataset::new(table, Target::Classes { codes: codes.as_slice()?.into(), labels: from_json(labels)? })
            }
        };
        let mut data = data.map_err(to_python)?;
        for key in keys {
            let column = key.column()?;
            let keyed = match column.name.as_str() {
                "groups" => data.with_groups(&column),
                "times" => data.with_times(&column),
                "event" => data.with_events(&column),
                "strata" => data.with_strata(&column),
                _ => data.with_clusters(&column),
            };
            data = keyed.map_err(to_python)?;
        }
        if let Some(weights) = weights {
            data = data.with_weights(weights.as_slice()?).map_err(to_python)?;
        }
        if let Some(offsets) = offsets {
            data = data.with_offsets(offsets.as_slice()?).map_err(to_python)?;
        }
        Ok(data)
    }
}
