//! CSV that is safe to open in a spreadsheet.

use std::fmt::Write as _;
use std::io::Write;

use crate::{Error, Result};

/// Writes CSV a cell at a time.
pub struct CsvWriter<W: Write> {
    writer: csv::Writer<W>,
    scratch: String,
}

fn failure(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => Error::System(format!("could not write a row: {other:?}")),
    }
}

impl<W: Write> CsvWriter<W> {
    /// Starts at the first cell. Output is buffered.
    pub fn new(output: W) -> Self {
        Self { writer: csv::Writer::from_writer(output), scratch: String::new() }
    }

    /// Writes text, after an apostrophe if a spreadsheet would take it for a formula. Numbers such as -1 get none.
    pub fn text(&mut self, text: &str) -> Result<()> {
        let is_number = || text.replacen(',', ".", 1).parse::<f64>().is_ok_and(f64::is_finite);
        let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
        if is_formula && !is_number() {
            return self.writer.write_field(format!("'{text}")).map_err(failure);
        }
        self.writer.write_field(text).map_err(failure)
    }

    /// Writes the shortest digits that read back as `value`, and nothing for NaN.
    pub fn number(&mut self, value: f64) -> Result<()> {
        self.scratch.clear();
        if value == 0.0 || (1e-5..1e16).contains(&value.abs()) {
            _ = write!(self.scratch, "{value}");
        } else if !value.is_nan() {
            _ = write!(self.scratch, "{value:e}");
        }
        self.writer.write_field(&self.scratch).map_err(failure)
    }

    /// Ends the row, which must be as long as the first.
    pub fn end_row(&mut self) -> Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(failure)
    }

    /// Flushes, and gives the output back.
    pub fn finish(self) -> Result<W> {
        self.writer.into_inner().map_err(|error| error.into_error().into())
    }
}
