//! Levels that training lacked, counted over batches so that one warning covers them all.

use osculate::Predictions;
use osculate::internal::{counted, listed};

use crate::Console;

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
            console.warn(&format!("unseen levels, which training lacked, have no effect of their own: {columns}"));
        }
    }
}
