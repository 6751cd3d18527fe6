//! Finds cells that lie far outside what training had, such as 9999 for a year or an area in other units.
//!
//! An encoding has a lower and an upper limit for each column of its recipe, or else for each term or each column of
//! its matrix. They are round numbers, and so give away no cell.

use osculate_engine::pass::Moments;
use osculate_numerics::matrix::Floats;
use osculate_numerics::with_floats;

use super::Encoding;
use crate::data::{Cells, date_level, duration_level, find_column};
use crate::{Column, ColumnRole, Table, Values};

/// A cell is far if it lies so many times the training range beyond it. Heavy tails seldom reach that by chance.
const FAR_RANGES: f64 = 3.0;
const NO_LIMITS: [f64; 2] = [f64::MIN, f64::MAX];

/// For each column with far cells: its name, one such cell, and how many rows had one.
pub(crate) type Far = Vec<(String, String, usize)>;

/// Of the rows with weight. With no numbers, the range is empty.
pub(super) fn range_of(column: Option<&Column<'_>>, weights: &[f64]) -> [f64; 2] {
    let values = match column.map(|column| &column.values) {
        Some(Values::Numbers(values) | Values::Dates(values)) => &values[..],
        _ => &[],
    };
    let weighed = values.iter().enumerate().filter(|(row, _)| weights.get(*row) != Some(&0.0));
    weighed.fold([f64::MAX, f64::MIN], |[low, high], (_, &value)| [low.min(value), high.max(value)])
}

/// A column that never varied has no effect, and so has no limits.
pub(super) fn limits_of([low, high]: [f64; 2]) -> [f64; 2] {
    let range = high - low;
    let unit = 10f64.powf(range.log10().floor());
    let limits =
        [((low - FAR_RANGES * range) / unit).floor() * unit, ((high + FAR_RANGES * range) / unit).ceil() * unit];
    if limits.iter().all(|limit| limit.is_finite()) { limits } else { NO_LIMITS }
}

impl Encoding {
    /// For one with no recipe, whose numbers are its features.
    pub fn limits_from(&self, moments: &Moments) -> Vec<[f64; 2]> {
        let of_feature = |feature: usize| limits_of([moments.low[feature], moments.high[feature]]);
        if self.is_bare_matrix() {
            return (0..self.width()).map(of_feature).collect();
        }
        let terms = self.term_widths().zip(self.starts());
        terms.map(|((dense, _), (first, _))| if dense > 0 { of_feature(first) } else { NO_LIMITS }).collect()
    }

    /// The name and the role of the column that has the limits at some position.
    fn limited(&self, at: usize) -> Option<(String, ColumnRole)> {
        match &self.recipe {
            Some(recipe) => recipe.columns.get(at).and_then(|(name, role)| Some((name.clone(), (*role)?))),
            None if self.is_bare_matrix() => Some((format!("x{at}"), ColumnRole::Number)),
            None => self.inputs.get(at).map(|term| (term.columns[0].clone(), term.basis().shape().role)),
        }
    }

    /// Those of a named column.
    pub fn limits_by_name(&self) -> impl Iterator<Item = (String, [f64; 2])> {
        let limited = self.limits.iter().enumerate().filter(|(_, limits)| **limits != NO_LIMITS);
        limited.filter_map(|(at, &limits)| Some((self.limited(at)?.0, limits)))
    }

    /// Whether the table is a dense matrix, all of whose cells are numbers within their limits.
    pub fn has_within_limits(&self, table: &Table<'_>) -> bool {
        matches!(&table.cells, Cells::Dense { values, width } if *width == self.limits.len() && self.are_within(values))
    }

    fn are_within(&self, values: &Floats<'_>) -> bool {
        let (lows, highs): (Vec<f64>, Vec<f64>) = self.limits.iter().map(|limits| (limits[0], limits[1])).unzip();
        with_floats!(values, values => values.chunks_exact(lows.len().max(1)).all(|row| {
            let cells = row.iter().map(|&cell| Into::<f64>::into(cell)).zip(lows.iter().zip(&highs));
            // With no early exit, the loop is vectorised.
            cells.fold(true, |all, (cell, (&low, &high))| all & (low <= cell) & (cell <= high))
        }))
    }

    pub fn far_cells(&self, table: &Table<'_>) -> Far {
        if let Some(restated) = self.restated(table) {
            return self.far_cells(&restated);
        }
        let names: Vec<&str> = table.columns().iter().map(|column| column.name.as_str()).collect();
        let of_column = |(at, &[low, high]): (usize, &[f64; 2])| {
            let (name, role) = self.limited(at).filter(|_| [low, high] != NO_LIMITS)?;
            let is_far = |cell: &f64| *cell < low || *cell > high;
            let far: Vec<f64> = match &table.cells {
                Cells::Dense { values, width } => {
                    (at..values.len()).step_by(*width).map(|at| values.get(at)).filter(is_far).collect()
                }
                Cells::Sparse(_) => return None,
                Cells::Columns(columns) => {
                    let is_in_place = self.goes_by_position(table) || names.get(at) == Some(&name.as_str());
                    let position = if is_in_place { at } else { find_column(&names, &name).ok()? };
                    columns.get(position)?.as_numbers().ok()?.iter().copied().filter(is_far).collect()
                }
            };
            let example = match (role, *far.first()?) {
                (ColumnRole::Date, days) => date_level(days),
                (ColumnRole::Duration, days) => duration_level(days),
                (_, number) => format!("{number:?}"),
            };
            Some((name, example, far.len()))
        };
        self.limits.iter().enumerate().filter_map(of_column).collect()
    }
}
