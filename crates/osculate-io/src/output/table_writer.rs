//! A table of results: Parquet if the name of its file says so, and else CSV.

use std::io::Write;
use std::path::Path;

use super::parquet_writer::ParquetWriter;
use super::{AtomicFile, CsvWriter};
use crate::Result;

/// What the cells of a column are, however they are handed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellType {
    /// Text.
    Text,
    /// Whole numbers.
    Integer,
    /// Other numbers.
    Number,
    /// True or false.
    Truth,
    /// Whole numbers that may pass 2^63.
    Unsigned,
    /// Numbers in single precision.
    Single,
    /// Days of the calendar.
    Date,
    /// Timestamps.
    Moment {
        /// Or else in microseconds.
        in_nanoseconds: bool,
        /// Whether they are in UTC, or else in no zone.
        is_zoned: bool,
    },
    /// Exact fractions.
    Decimal {
        /// All the digits.
        precision: u8,
        /// Those after the point.
        scale: u8,
    },
}

enum Format {
    Csv(Box<CsvWriter<AtomicFile>>),
    Parquet(Box<ParquetWriter>),
}

/// Writes a table a cell at a time.
pub struct TableWriter(Format);

impl TableWriter {
    /// Starts a file with these columns.
    pub fn create(path: &Path, columns: &[(String, CellType)]) -> Result<Self> {
        let file = AtomicFile::create(path)?;
        if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("parquet")) {
            return Ok(Self(Format::Parquet(ParquetWriter::new(file, columns)?.into())));
        }
        let mut writer = CsvWriter::new(file);
        columns.iter().try_for_each(|(title, _)| writer.text(title))?;
        writer.end_row()?;
        Ok(Self(Format::Csv(writer.into())))
    }

    /// Writes the next cell from its text.
    pub fn text(&mut self, text: &str) -> Result<()> {
        match &mut self.0 {
            Format::Csv(writer) => writer.text(text),
            Format::Parquet(writer) => writer.text(text),
        }
    }

    /// Writes the next cell of a column of numbers. NaN is a missing one.
    pub fn number(&mut self, value: f64) -> Result<()> {
        match &mut self.0 {
            Format::Csv(writer) => writer.number(value),
            Format::Parquet(writer) => writer.number(value),
        }
    }

    /// Ends the row.
    pub fn end_row(&mut self) -> Result<()> {
        match &mut self.0 {
            Format::Csv(writer) => writer.end_row(),
            Format::Parquet(writer) => writer.end_row(),
        }
    }

    /// Gives the file back, for the caller to commit.
    pub fn finish(self) -> Result<AtomicFile> {
        let mut file = match self.0 {
            Format::Csv(writer) => writer.finish()?,
            Format::Parquet(writer) => writer.finish()?,
        };
        file.flush()?;
        Ok(file)
    }
}
