//! The scores of texts in the training rows. A linear model knows its own rows far better than new ones, so each row
//! gets its score from a model that has not seen it.

use std::ops::Range;
use std::sync::Arc;

use osculate_engine::design::{Fold, Rows};
use serde::{Deserialize, Serialize};

use super::Encoding;
use super::terms::add_scores;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CrossFit {
    /// That of the linear models, in which each text has its phrases.
    pub encoding: Arc<Encoding>,
    /// The scores that each text has.
    pub outputs: usize,
    /// Each part of the rows, with the coefficients of the model that was fitted without it. They are feature-major.
    pub parts: Vec<(Fold, Vec<f64>)>,
}

impl CrossFit {
    /// Each score of each text, for rows in its encoding. A row that no model was spared has no score.
    pub fn scores(&self, rows: &Rows<'_>) -> Vec<Vec<f64>> {
        self.scores_by(rows, |row| self.parts.iter().find(|(fold, _)| fold.has(rows, row)).map(|part| &part.1))
    }

    /// The same, by the coefficients that `of_row` gives each.
    pub fn scores_by<'c>(&self, rows: &Rows<'_>, of_row: impl Fn(usize) -> Option<&'c Vec<f64>>) -> Vec<Vec<f64>> {
        let texts: Vec<Range<usize>> = self.encoding.texts().map(|(.., features)| features).collect();
        let mut scores = vec![vec![0.0; rows.len()]; texts.len() * self.outputs];
        for row in 0..rows.len() {
            let Some(coefficients) = of_row(row) else { continue };
            for (features, scores) in texts.iter().zip(scores.chunks_exact_mut(self.outputs)) {
                let entries = rows.features.row(row).filter(|(feature, _)| features.contains(feature));
                add_scores(scores, row, entries, coefficients);
            }
        }
        scores
    }
}
