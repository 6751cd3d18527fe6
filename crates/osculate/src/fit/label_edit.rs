//! The same data with other labels, and no copy of its features.

use std::borrow::Cow;

use super::Data;
use crate::{Dataset, Error, Result, Target};

pub(crate) enum LabelEdit {
    /// Labels are cut to this size.
    Winsorise(f64),
    /// For each target, the rows that are left out of its fit. Their numbers rise.
    Drop(Vec<Vec<usize>>),
    /// Only this one of several targets is kept.
    Select(usize),
}

impl LabelEdit {
    /// Calls `body` with the edited data, which must be on this machine.
    pub fn apply<T>(&self, data: Data<'_>, body: impl FnOnce(Data<'_>) -> Result<T>) -> Result<T> {
        match data {
            _ if matches!(self, Self::Drop(rows) if rows.iter().all(Vec::is_empty)) => body(data),
            Data::Dataset(dataset) => body(Data::Dataset(&self.of_batch(dataset, 0)?)),
            Data::Spool(spool) => body(Data::Spool(&spool.edited(self))),
            Data::Cluster(_) => Err(Error::System("the labels on a cluster cannot be edited".into())),
        }
    }

    /// `earlier` rows come before the batch.
    pub(super) fn of_batch<'b>(&self, batch: &'b Dataset<'_>, earlier: usize) -> Result<Dataset<'b>> {
        let names = batch.target_names().to_vec();
        let mut labels = match &batch.target {
            Target::Several { values, .. } => Cow::Borrowed(&values[..]),
            target => target.as_numbers()?,
        };
        let rows = batch.table.rows();
        match self {
            Self::Select(index) => {
                return Ok(batch.with_target(Target::numbers(batch.target.column(*index).unwrap_or_default())));
            }
            Self::Winsorise(level) => labels.to_mut().iter_mut().for_each(|label| *label = label.clamp(-level, *level)),
            Self::Drop(dropped) if names.is_empty() => {
                let mut edited = batch.with_target(Target::Numbers(labels));
                // Every batch gets weights, as they are joined later.
                let weights = edited.weights.get_or_insert_with(|| vec![1.0; rows].into()).to_mut();
                within(&dropped[0], earlier, rows).for_each(|row| weights[row] = 0.0);
                return Ok(edited);
            }
            Self::Drop(dropped) => {
                for (index, dropped) in dropped.iter().enumerate() {
                    within(dropped, earlier, rows)
                        .for_each(|row| labels.to_mut()[row * names.len() + index] = f64::NAN);
                }
            }
        }
        Ok(batch.with_target(if names.is_empty() {
            Target::Numbers(labels)
        } else {
            Target::Several { names, values: labels }
        }))
    }
}

/// The positions in a batch of those of some rising rows that it holds.
pub(crate) fn within(rows: &[usize], earlier: usize, length: usize) -> impl Iterator<Item = usize> + '_ {
    let later = &rows[rows.partition_point(|&row| row < earlier)..];
    later.iter().map(move |row| row - earlier).take_while(move |&row| row < length)
}
