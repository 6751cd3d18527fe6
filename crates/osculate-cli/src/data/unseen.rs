//! Levels that training lacked, counted over batches so that one warning covers them all.

use osculate::Predictions;
use osculate::internal::{counted, listed};
use osculate_io::Reader;

use crate::{Console, Result};

/// A column, one of its unseen levels, and the rows that had any.
#[derive(Default)]
pub struct Unseen(Vec<(String, String, usize)>);

impl Unseen {
    pub fn add(&mut self, predictions: &Predictions<'_>) {
        for entry in predictions.unseen() {
            match self.0.iter_mut().find(|known| known.0 == entry.0) {
                Some(known) => known.2 += entry.2,
                None => self.0.push(entry.clone()),
            }
        }
    }

    pub fn warn(&self, console: &Console) {
        let describe = |(column, level, rows): &(String, String, usize)| {
            format!("'{column}' in {} (such as '{level}')", counted(*rows, "row"))
        };
        if !self.0.is_empty() {
            let columns = listed(self.0.iter().map(describe));
            console.warn(&format!("unseen levels, which training lacked, add nothing to the score: {columns}"));
        }
    }
}

/// Refuses a level or a label that training lacked, if only a wrong encoding may have made it new.
pub fn check_spelling(reader: &Reader, column: Option<&str>, unseen: &str) -> Result<()> {
    let Some(encoding) = reader.remembered_encoding().filter(|_| !unseen.is_ascii()) else { return Ok(()) };
    let mut error = osculate::Error::data(format!("'{unseen}' was not seen in training"));
    if let Some(name) = column {
        error = error.in_column(name);
    }
    Err(encoding.blame(reader.locate(error, 0)))
}

/// The same for the levels of a batch.
pub fn check_levels(reader: &Reader, predictions: &Predictions<'_>) -> Result<()> {
    predictions.unseen().iter().try_for_each(|(column, level, _)| check_spelling(reader, Some(column), level))
}
