//! The features of a data set: a dense matrix, a sparse matrix or named columns.

use std::borrow::Cow;
use std::collections::HashSet;

use osculate_numerics::matrix::{Csr, Floats};
use serde::{Deserialize, Serialize};

use super::{Column, Values, find_column};
use crate::{Error, Result};

/// Rows of features. Borrowed numbers are never copied whole, nor changed.
///
/// ```
/// use osculate::{Column, Table};
///
/// let matrix = Table::dense(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3)?;
/// let frame = Table::from_columns(vec![
///     Column::numbers("age", vec![31.0, 58.0]),
///     Column::categories("region", ["north", "south"]),
/// ])?;
/// assert_eq!((matrix.rows(), frame.rows()), (2, 2));
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table<'a> {
    rows: usize,
    pub(crate) cells: Cells<'a>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cells<'a> {
    Dense { values: Floats<'a>, width: usize },
    Sparse(Csr<'a>),
    Columns(Vec<Column<'a>>),
}

impl<'a> Table<'a> {
    /// A dense matrix of `width` columns, one row after another.
    pub fn dense(values: impl Into<Floats<'a>>, width: usize) -> Result<Self> {
        let values = values.into();
        if width == 0 || values.len() % width != 0 {
            return Err(Error::data(format!("{} numbers do not make rows of {width} columns", values.len())));
        }
        Ok(Self { rows: values.len() / width, cells: Cells::Dense { values, width } })
    }

    /// A matrix of compressed sparse rows: row `i` has the entries `starts[i]..starts[i + 1]`.
    ///
    /// Columns may be unsorted, and repeated ones add up.
    pub fn sparse(
        starts: impl Into<Cow<'a, [usize]>>,
        columns: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Floats<'a>>,
        width: usize,
    ) -> Result<Self> {
        let matrix = Csr::new(starts.into(), columns.into(), Some(values.into()), width)?;
        Ok(Self { rows: matrix.rows(), cells: Cells::Sparse(matrix) })
    }

    /// Named columns of equal length. A model finds them by name, in any order.
    pub fn from_columns(columns: Vec<Column<'a>>) -> Result<Self> {
        let rows = columns.first().map_or(0, Column::len);
        let mut names = HashSet::new();
        for column in &columns {
            column.check_codes()?;
            if column.len() != rows {
                let problem = format!("it has {} rows, but '{}' has {rows}", column.len(), columns[0].name);
                return Err(Error::data(problem).in_column(&column.name));
            }
            if !names.insert(&column.name) {
                return Err(Error::data("two columns have this name").in_column(&column.name));
            }
        }
        Ok(Self { rows, cells: Cells::Columns(columns) })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        match &self.cells {
            Cells::Dense { width, .. } | Cells::Sparse(Csr { width, .. }) => *width,
            Cells::Columns(columns) => columns.len(),
        }
    }

    /// The named columns. A matrix has none.
    pub fn columns(&self) -> &[Column<'a>] {
        match &self.cells {
            Cells::Columns(columns) => columns,
            _ => &[],
        }
    }

    /// The column called `name`, ignoring letter case if that settles it. The error suggests the nearest name.
    pub fn column(&self, name: &str) -> Result<&Column<'a>> {
        Ok(&self.columns()[self.position(name)?])
    }

    /// Takes out the column called `name`, found as by [`Table::column`].
    pub fn remove(&mut self, name: &str) -> Result<Column<'a>> {
        let position = self.position(name)?;
        let Cells::Columns(columns) = &mut self.cells else { unreachable!("a name was found") };
        Ok(columns.remove(position))
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let Cells::Columns(columns) = &self.cells else {
            return Err(Error::data(format!("there is no column '{name}': a matrix has no column names")));
        };
        find_column(&columns.iter().map(|column| &column.name).collect::<Vec<_>>(), name)
    }

    /// The columns as `x0`, `x1` and so on, if those are their names and they stand in another order.
    pub(crate) fn in_order_of_numbers(&self) -> Option<Table<'_>> {
        let number = |column: &Column<'_>| column.name.strip_prefix('x')?.parse::<usize>().ok();
        let mut order: Vec<(usize, usize)> = self
            .columns()
            .iter()
            .map(number)
            .zip(0..)
            .map(|(number, at)| Some((number?, at)))
            .collect::<Option<_>>()?;
        if order.is_sorted() {
            return None;
        }
        order.sort_unstable();
        let columns = order.iter().map(|&(_, at)| self.columns()[at].view()).collect();
        order
            .iter()
            .map(|pair| pair.0)
            .eq(0..order.len())
            .then_some(Table { rows: self.rows, cells: Cells::Columns(columns) })
    }

    /// The same table, with its numbers borrowed.
    pub(crate) fn view(&self) -> Table<'_> {
        let cells = match &self.cells {
            Cells::Dense { values, width } => Cells::Dense { values: values.view(), width: *width },
            Cells::Sparse(matrix) => Cells::Sparse(matrix.slice(0..self.rows)),
            Cells::Columns(columns) => Cells::Columns(columns.iter().map(Column::view).collect()),
        };
        Table { rows: self.rows, cells }
    }

    /// A copy of the given rows. Panics if one is out of range.
    #[doc(hidden)]
    pub fn take(&self, rows: &[usize]) -> Table<'static> {
        let cells = match &self.cells {
            &Cells::Dense { ref values, width } => {
                Cells::Dense { values: values.gather(rows.iter().map(|row| row * width..(row + 1) * width)), width }
            }
            Cells::Sparse(matrix) => Cells::Sparse(matrix.take(rows)),
            Cells::Columns(columns) => Cells::Columns(columns.iter().map(|column| column.take(rows)).collect()),
        };
        Table { rows: rows.len(), cells }
    }

    /// Joins batches of rows that have the same columns in the same order. Sparse ones may differ in width.
    #[doc(hidden)]
    pub fn concat(batches: Vec<Table<'_>>) -> Result<Table<'static>> {
        let rows = batches.iter().map(Table::rows).sum();
        let Some(first) = batches.first() else { return Table::from_columns(Vec::new()) };
        let mut joined = first.take(&[]).cells;
        let mut pieces = vec![Vec::new(); first.columns().len()];
        for batch in batches {
            match (&mut joined, batch.cells) {
                (Cells::Dense { values, width }, Cells::Dense { values: more, width: other }) if *width == other => {
                    values.append(&more);
                }
                (Cells::Sparse(matrix), Cells::Sparse(more)) => matrix.append(&more),
                (Cells::Columns(columns), Cells::Columns(more))
                    if columns.iter().map(|column| &column.name).eq(more.iter().map(|column| &column.name)) =>
                {
                    pieces.iter_mut().zip(more).for_each(|(pieces, piece)| pieces.push(piece));
                }
                _ => return Err(Error::data("the parts of the data do not have the same columns")),
            }
        }
        if let Cells::Columns(columns) = &mut joined {
            *columns = pieces.into_iter().map(Column::concat).collect();
        }
        Ok(Table { rows, cells: joined })
    }

    /// Pads a sparse matrix with empty columns, or drops its last ones. Other tables stay as they are.
    #[doc(hidden)]
    pub fn with_sparse_width(mut self, width: usize) -> Self {
        if let Cells::Sparse(matrix) = &mut self.cells {
            if width < matrix.width {
                *matrix = Csr::from_rows(matrix.rows(), width, |row, entries| {
                    entries.extend(matrix.row(row).filter(|entry| entry.0 < width));
                });
            }
            matrix.width = width;
        }
        self
    }

    /// Whether this is a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        matches!(self.cells, Cells::Sparse(_))
    }

    /// Roughly the memory that the cells take.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        let of_column = |column: &Column| match &column.values {
            Values::Numbers(values) | Values::Dates(values) => 8 * values.len(),
            Values::Categories { codes, levels, .. } => {
                4 * codes.len() + levels.iter().map(|level| 40 + level.len()).sum::<usize>()
            }
        };
        match &self.cells {
            Cells::Dense { values, .. } => values.bytes(),
            Cells::Sparse(matrix) => matrix.bytes(),
            Cells::Columns(columns) => columns.iter().map(of_column).sum(),
        }
    }
}
