//! The terms that move each row's score the most.

use std::borrow::Cow;

use super::{Model, Predictions};
use crate::capabilities::Feature;
use crate::encode::Unseen;
use crate::{Result, Table};

/// The contributions that are held at once.
const HELD_CONTRIBUTIONS: usize = 1 << 18;

/// A position in [`Model::term_names`], and what that term adds to a score.
pub type Reason = (usize, f64);

impl Model {
    /// Whether [`Model::predict_terms`] takes each term's mean off. Very wide models and old files keep no means.
    #[doc(hidden)]
    pub fn has_term_means(&self) -> bool {
        !self.plan.centres.is_empty()
    }

    /// Up to `count` for each row, largest in size first. For a softmax they are of the predicted class's score.
    #[doc(hidden)]
    pub fn reasons(&self, table: &Table<'_>, predictions: &Predictions<'_>, count: usize) -> Result<Vec<Vec<Reason>>> {
        self.require(Feature::Reasons)?;
        let outputs = self.outputs();
        let output = |row: usize| if outputs > 1 { predictions.class(row) } else { 0 };
        if self.plan.is_linear() && !self.has_term_means() {
            // Only a row's own entries add anything, however wide the model is.
            let mut unseen = Unseen::default();
            let features = self.encoder().encoding.features(table, true, &mut unseen)?;
            if !unseen.is_empty()
                && let Cow::Owned(wider) = self.with_unseen_levels()
            {
                return wider.reasons(table, predictions, count);
            }
            let owners = self.owners();
            let of_row = |row: usize| {
                let weights = &self.plan.coefficients[output(row)..];
                let mut parts: Vec<Reason> =
                    features.row(row).map(|(at, value)| (owners[at], value * weights[at * outputs])).collect();
                parts.sort_by_key(|part| part.0);
                let terms =
                    parts.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own.iter().map(|part| part.1).sum()));
                largest(terms.collect(), count)
            };
            return Ok((0..features.rows).map(of_row).collect());
        }
        let width = (self.term_names().len() * outputs).max(1);
        let all = (0..table.rows()).collect::<Vec<_>>();
        let mut found = Vec::new();
        for rows in all.chunks((HELD_CONTRIBUTIONS / width).max(1)) {
            for (&row, terms) in rows.iter().zip(self.predict_terms(&table.take(rows))?.chunks(width)) {
                found.push(largest(terms[output(row)..].iter().step_by(outputs).copied().enumerate().collect(), count));
            }
        }
        found.resize(table.rows(), Vec::new());
        Ok(found)
    }
}

fn largest(mut all: Vec<Reason>, count: usize) -> Vec<Reason> {
    let larger = |a: &Reason, b: &Reason| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0));
    if count < all.len() {
        all.select_nth_unstable_by(count, larger);
        all = all[..count].to_vec();
    }
    all.sort_by(larger);
    all
}
