//! What terms make of a batch of rows, before it is laid out as a matrix.

use std::borrow::Cow;

use osculate_numerics::matrix::Floats;

use super::text::TextCells;
use crate::data::not_finite;
use crate::{Column, Error, Missing, Note};

/// Marks a level that sets no feature.
pub(super) const NO_FEATURE: u32 = u32::MAX;

/// For each term with levels that training lacked: its name, one such level, and how many rows had one.
pub(crate) type Unseen = Vec<(String, String, usize)>;

/// What the terms make of some rows, a column at a time.
#[derive(Default)]
pub(crate) struct Batch<'a> {
    pub missing: Missing,
    pub hash_bits: Option<u32>,
    /// A column for each dense feature.
    pub numbers: Vec<Cow<'a, [f64]>>,
    pub indicators: Vec<Indicator<'a>>,
    pub texts: Vec<TextCells<'a>>,
    /// For the terms that read them: each score of the encoding's scored texts.
    pub text_scores: Vec<Vec<f64>>,
    /// The sparse features of the terms so far.
    pub sparse_width: usize,
    pub unseen: Unseen,
}

/// At most one sparse entry for each row.
pub(crate) struct Indicator<'a> {
    /// A code for each row, and the sparse feature that each code sets.
    pub codes: Cow<'a, [u32]>,
    pub features: Vec<u32>,
    /// What it is set to in each row, if not 1.
    pub values: Option<Vec<f64>>,
}

pub(super) fn bad_number(value: f64, row: usize, column: &str) -> Error {
    let problem = match value.is_nan() {
        true => Note::from("a cell is missing (NaN); ").advice("missing", "fill").then(" to accept that"),
        false => format!("a cell is {}", not_finite(value)).into(),
    };
    Error::data(problem).in_row(row).in_column(column)
}

/// The columns of a dense matrix.
pub(super) fn split_columns(values: &Floats<'_>, width: usize) -> Vec<Column<'static>> {
    let column = |index: usize| (index..values.len()).step_by(width).map(|at| values.get(at)).collect::<Vec<f64>>();
    (0..width).map(|index| Column::numbers(format!("x{index}"), column(index))).collect()
}
