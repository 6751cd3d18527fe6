//! A wrong encoding garbles every letter outside ASCII. Where a file's encoding is only that of the training file, such
//! text is refused unless the model knows it.

use osculate::{Model, Predictions, Table, Values};
use osculate_io::Reader;

use super::footprint::hashes_levels;
use crate::Result;

fn check_text<'t>(
    reader: &Reader,
    column: Option<&str>,
    texts: impl IntoIterator<Item = &'t String>,
    doubt: &str,
) -> Result<()> {
    let Some(encoding) = reader.remembered_encoding() else { return Ok(()) };
    let Some(text) = texts.into_iter().find(|text| !text.is_ascii()) else { return Ok(()) };
    let mut error = osculate::Error::data(format!("'{text}' {doubt}"));
    if let Some(name) = column {
        error = error.in_column(name);
    }
    Err(encoding.blame(reader.locate(error, 0)))
}

/// For a level or a label that training lacked.
pub fn check_unseen(reader: &Reader, column: Option<&str>, unseen: &String) -> Result<()> {
    check_text(reader, column, [unseen], "was not seen in training")
}

/// For the levels of a batch. A model that hashes them knows none.
pub fn check_levels(reader: &Reader, model: &Model, table: &Table<'_>, predictions: &Predictions<'_>) -> Result<()> {
    if reader.remembered_encoding().is_some() && hashes_levels(model) {
        for (name, _) in model.columns() {
            if let Ok(Values::Categories { levels, .. }) = table.column(name).map(|column| &column.values) {
                check_text(reader, Some(name), levels.iter(), "may be garbled, which a hashed model cannot tell")?;
            }
        }
    }
    predictions.unseen().iter().try_for_each(|(column, level, _)| check_unseen(reader, Some(column), level))
}

/// For the columns that are copied to the output.
pub fn check_kept(reader: &Reader, names: &[String], columns: &[Vec<String>]) -> Result<()> {
    names.iter().zip(columns).try_for_each(|(name, cells)| check_text(reader, Some(name), cells, "may be garbled"))
}
