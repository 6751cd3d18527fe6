//! A row of the sample by which a layout is judged.

use std::borrow::Cow;

use crate::cells::is_value;

/// A row that is not blank.
pub(super) struct Row<'a> {
    pub fields: Vec<Cow<'a, str>>,
    /// The bytes and line ends before the row, and after it.
    pub start: (usize, usize),
    pub end: (usize, usize),
}

impl Row<'_> {
    pub fn has_values(&self) -> bool {
        self.fields.iter().any(|field| is_value(field.trim()))
    }

    pub fn cell(&self, column: usize) -> &str {
        self.fields.get(column).map_or("", |field| field.trim())
    }
}
