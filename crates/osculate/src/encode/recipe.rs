//! What an encoding keeps of a formula, whose terms may read any of the table's columns, and any number of times.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::ColumnRole;
use crate::data::{Cells, find_wanted};
use crate::formula::Spline;
use crate::{Column, Error, Result, Table};

/// The most cells of a sparse matrix that are written out in full.
const MOST_EXPANDED: usize = 1 << 28;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// The columns of the training table in order, each with its role if the formula reads it.
    pub columns: Vec<(String, Option<ColumnRole>)>,
    /// For an additive fit.
    #[serde(skip)]
    pub specs: Vec<TermSpec>,
}

/// A term of an additive model, by the positions of the encoding's inputs that it reads.
#[derive(Clone, Debug)]
pub(crate) enum TermSpec {
    Plain(usize),
    Shrunk {
        name: String,
        input: usize,
        sp: Option<f64>,
    },
    /// It becomes smooths once it has its scores.
    Text(usize),
    /// One that `is_optional` leaves the model unless it pays.
    Smooth {
        name: String,
        margins: Vec<(usize, Spline)>,
        by: Option<usize>,
        holds_margins: bool,
        is_optional: bool,
        /// See `Smooth` for these two.
        is_of_levels: bool,
        sp: Option<f64>,
    },
}

impl TermSpec {
    /// For inputs that have moved to these `places`.
    pub(super) fn renumbered(&self, places: &[usize]) -> Self {
        let mut spec = self.clone();
        let inputs = match &mut spec {
            Self::Plain(input) | Self::Shrunk { input, .. } | Self::Text(input) => vec![input],
            Self::Smooth { margins, by, .. } => margins.iter_mut().map(|margin| &mut margin.0).chain(by).collect(),
        };
        inputs.into_iter().for_each(|input| *input = places[*input]);
        spec
    }
}

/// The names of a table's columns. Those of a matrix are `x0`, `x1` and so on.
pub(crate) fn column_names(table: &Table<'_>) -> Vec<String> {
    match &table.cells {
        Cells::Columns(columns) => columns.iter().map(|column| column.name.clone()).collect(),
        _ => (0..table.width()).map(|index| format!("x{index}")).collect(),
    }
}

/// Some columns of a table, under the names that a formula has for them.
pub(crate) struct Picked<'a> {
    names: Vec<String>,
    columns: Vec<Cow<'a, Column<'a>>>,
}

impl<'a> Picked<'a> {
    pub fn by_name<'n>(table: &'a Table<'_>, wanted: impl Iterator<Item = &'n str>) -> Result<Self> {
        let mut wanted: Vec<&str> = wanted.collect();
        wanted.sort_unstable();
        wanted.dedup();
        let names = column_names(table);
        let find = |&name: &&str| Ok((name.into(), find_wanted(&names, name, &|other| wanted.contains(&other))?));
        Self::at(table, wanted.iter().map(find).collect::<Result<_>>()?)
    }

    pub fn at(table: &'a Table<'_>, mut wanted: Vec<(String, usize)>) -> Result<Self> {
        wanted.sort_unstable();
        let named = |(name, _): &(String, usize), values: Vec<f64>| Cow::Owned(Column::numbers(name, values));
        let columns = match &table.cells {
            Cells::Columns(columns) => wanted.iter().map(|(_, at)| Cow::Borrowed(&columns[*at])).collect(),
            Cells::Dense { values, width } => {
                let cells = |first: usize| (first..values.len()).step_by(*width).map(|at| values.get(at)).collect();
                wanted.iter().map(|column| named(column, cells(column.1))).collect()
            }
            Cells::Sparse(_) if wanted.len() * table.rows() > MOST_EXPANDED => {
                return Err(Error::data(
                    "the sparse matrix is too large to write out for a formula, an additive model or marginal effects",
                ));
            }
            Cells::Sparse(matrix) => {
                let mut cells = vec![Vec::new(); matrix.width];
                wanted.iter().for_each(|(_, at)| cells[*at] = vec![0.0; table.rows()]);
                for row in 0..table.rows() {
                    matrix.row(row).for_each(|(at, value)| _ = cells[at].get_mut(row).map(|cell| *cell = value));
                }
                wanted.iter().map(|column| named(column, std::mem::take(&mut cells[column.1]))).collect()
            }
        };
        Ok(Self { names: wanted.into_iter().map(|column| column.0).collect(), columns })
    }

    pub fn find(&self, name: &str) -> Result<&Column<'a>> {
        match self.names.binary_search_by(|known| known.as_str().cmp(name)) {
            Ok(at) => Ok(&self.columns[at]),
            Err(_) => Err(Error::Model(format!("a term reads the column '{name}', which the model does not list"))),
        }
    }
}

impl Recipe {
    pub fn read(&self) -> impl Iterator<Item = (&str, ColumnRole)> {
        self.columns.iter().filter_map(|(name, role)| Some((name.as_str(), (*role)?)))
    }

    pub(super) fn pick<'a>(&self, table: &'a Table<'_>, by_position: bool) -> Result<Picked<'a>> {
        if !by_position {
            return Picked::by_name(table, self.read().map(|column| column.0));
        }
        let read = self.columns.iter().enumerate().filter(|(_, column)| column.1.is_some());
        Picked::at(table, read.map(|(at, column)| (column.0.clone(), at)).collect())
    }
}
