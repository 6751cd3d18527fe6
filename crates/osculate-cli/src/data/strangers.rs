//! Cells unlike any that training had, counted over batches so that one warning covers each kind.

use osculate::Predictions;
use osculate::internal::{counted, listed};

use crate::Console;

/// A column, one such cell, and the rows that had any.
type Finding = (String, String, usize);

#[derive(Default)]
pub struct Strangers {
    unseen: Vec<Finding>,
    far: Vec<Finding>,
}

impl Strangers {
    pub fn add(&mut self, predictions: &Predictions<'_>) {
        for (all, found) in [(&mut self.unseen, predictions.unseen()), (&mut self.far, predictions.far())] {
            for entry in found {
                match all.iter_mut().find(|known| known.0 == entry.0) {
                    Some(known) => known.2 += entry.2,
                    None => all.push(entry.clone()),
                }
            }
        }
    }

    pub fn warn(&self, console: &Console) {
        let describe =
            |(column, cell, rows): &Finding| format!("'{column}' in {} (such as '{cell}')", counted(*rows, "row"));
        let kinds = [
            (&self.unseen, "unseen levels, which training lacked, have no effect of their own"),
            (&self.far, "cells far outside the range of training may be predicted badly"),
        ];
        for (all, meaning) in kinds.into_iter().filter(|kind| !kind.0.is_empty()) {
            console.warn(&format!("{meaning}: {}", listed(all.iter().map(describe))));
        }
    }
}
