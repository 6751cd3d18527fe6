//! Rows as they leave a reader.

use osculate::Table;

use crate::{Error, Result};

/// Consecutive rows of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The cells. Each batch has its own levels, and a sparse one is as wide as its largest index.
    pub table: Table<'static>,
    /// The labels of a LIBSVM file, NaN where a line has none.
    pub labels: Option<Vec<f64>>,
    /// The text of each column in [`ReadOptions::keep`](crate::ReadOptions::keep), in that order.
    pub kept: Vec<Vec<String>>,
    /// The data rows that came before this batch.
    pub first_row: usize,
    /// The number of rows, even if no column was read.
    pub rows: usize,
    /// The columns whose amounts have a currency sign, each with that sign.
    pub(crate) currencies: Vec<(String, char)>,
}

impl Batch {
    pub(crate) fn new(table: Table<'static>, rows: usize) -> Self {
        Self { table, labels: None, kept: Vec::new(), first_row: 0, rows, currencies: Vec::new() }
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.rows = rows;
        self.table = self.table.take(&Vec::from_iter(0..self.rows));
        self.labels.iter_mut().for_each(|labels| labels.truncate(self.rows));
        self.kept.iter_mut().for_each(|cells| cells.truncate(self.rows));
    }

    pub(crate) fn concat(batches: Vec<Self>) -> Result<Self> {
        let mut batches = batches.into_iter();
        let mut joined = batches.next().ok_or_else(|| Error::input("there are no rows of data"))?;
        let mut tables = vec![joined.table];
        for batch in batches {
            tables.push(batch.table);
            joined.rows += batch.rows;
            joined.labels.iter_mut().zip(batch.labels).for_each(|(labels, more)| labels.extend(more));
            joined.kept.iter_mut().zip(batch.kept).for_each(|(cells, more)| cells.extend(more));
        }
        joined.table = Table::concat(tables)?;
        Ok(joined)
    }
}

/// A batch with the lines that it came from.
pub(crate) struct Piece {
    pub batch: Batch,
    pub lines: LineMap,
}

/// The line of each row of a piece, stored only where rows and lines fall out of step.
#[derive(Default)]
pub(crate) struct LineMap {
    /// A row and its line. Empty for a format that has no lines.
    pub jumps: Vec<(usize, usize)>,
    pub rows: usize,
    pub blank_rows: usize,
    /// The line ends that were passed.
    pub line_ends: usize,
    /// The fault of a last row that was left out. It stands unless that row holds the totals of the file.
    pub unreadable: Option<Error>,
}

impl LineMap {
    pub fn push_row(&mut self, line: usize) {
        if self.jumps.last().is_none_or(|&(row, start)| start + self.rows - row != line) {
            self.jumps.push((self.rows, line));
        }
        self.rows += 1;
    }
}
