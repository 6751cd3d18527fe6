//! The one error type. How a solve ended is a status in the report; bad input is an error.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::Note;

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call could not be carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or contradicts another.
    #[error("{name} {problem}")]
    Setting {
        /// The setting, as Python spells it.
        name: String,
        /// What is wrong, worded to follow the name.
        problem: String,
    },
    /// The data cannot be used as it is.
    #[error("{}{problem}", place(*.row, .column.as_deref()))]
    Data {
        /// What is wrong.
        problem: Note,
        /// The first row at fault, counted from 0.
        row: Option<usize>,
        /// The column at fault.
        column: Option<String>,
        /// Whether the fault is in the target, whose column only the caller knows.
        is_in_target: bool,
    },
    /// The bytes are not a model that this release can read.
    #[error("{0}")]
    Model(String),
    /// The work does not fit the memory limit.
    #[error("{0}")]
    Memory(Note),
    /// The machine failed us: a full disk, a lost worker.
    #[error("{0}")]
    System(String),
    /// The observer asked to stop.
    #[error("interrupted")]
    Cancelled,
}

fn place(row: Option<usize>, column: Option<&str>) -> String {
    let mut text = row.map(|row| format!("row {row}")).unwrap_or_default();
    if let Some(column) = column {
        let _ = write!(text, "{}column '{column}'", if text.is_empty() { "" } else { ", " });
    }
    if text.is_empty() { text } else { text + ": " }
}

#[doc(hidden)]
impl Error {
    pub fn setting(name: &str, problem: impl Into<String>) -> Self {
        Self::Setting { name: name.into(), problem: problem.into() }
    }

    pub fn data(problem: impl Into<Note>) -> Self {
        Self::Data { problem: problem.into(), row: None, column: None, is_in_target: false }
    }

    pub fn memory(problem: impl Into<Note>) -> Self {
        Self::Memory(problem.into())
    }

    pub fn in_target(mut self) -> Self {
        if let Self::Data { is_in_target, .. } = &mut self {
            *is_in_target = true;
        }
        self
    }

    /// Adds to what an error in the data or the memory says.
    pub fn followed_by(mut self, more: impl Into<Note>) -> Self {
        if let Self::Data { problem, .. } | Self::Memory(problem) = &mut self {
            *problem = std::mem::take(problem).then(more);
        }
        self
    }

    pub fn in_row(mut self, index: usize) -> Self {
        if let Self::Data { row, .. } = &mut self {
            *row = Some(index);
        }
        self
    }

    pub fn in_column(mut self, name: impl Into<String>) -> Self {
        if let Self::Data { column, is_in_target, .. } = &mut self {
            *column = Some(name.into());
            *is_in_target = false;
        }
        self
    }

    /// Turns a row of a batch into a row of the whole data set.
    pub fn after_rows(mut self, earlier: usize) -> Self {
        if let Self::Data { row: Some(row), .. } = &mut self {
            *row += earlier;
        }
        self
    }
}
