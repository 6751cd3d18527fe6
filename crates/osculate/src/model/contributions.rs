//! A score taken apart: what each term adds to it.

use std::borrow::Cow;

use osculate_engine::design::{Features, Places};

use super::{Model, Predictor};
use crate::encode::Unseen;
use crate::{Error, Result, Table};

/// A linear model of more terms than this keeps no means of them, so its contributions are not centred.
const MOST_CENTRED: usize = 10_000;
/// Rows that are located on a grid at once.
const BLOCK_ROWS: usize = 256;

impl Model {
    /// The terms that [`Model::predict_terms`] gives. A category is one, and so are all hashed columns together.
    /// Those of a learned kernel are its columns.
    pub fn term_names(&self) -> Vec<String> {
        let encoding = &self.encoder().encoding;
        match &self.plan.predictor {
            Predictor::Additive { additive, .. } => additive.terms.iter().map(|term| term.name.clone()).collect(),
            Predictor::LearnedKernel { .. } => self.learned_terms().0,
            _ if encoding.is_bare_matrix() => self.coefficient_names(),
            _ => {
                let listed = encoding
                    .inputs
                    .iter()
                    .filter(|term| encoding.hash_bits.is_none() || term.basis().shape().widths.0 > 0);
                listed.map(|term| term.name()).chain(encoding.hash_bits.map(|_| "hash".into())).collect()
            }
        }
    }

    /// Keeps the mean of each term of a linear model, given the mean of each feature.
    pub(crate) fn centre_terms(&mut self, means: &[f64]) {
        let encoding = &self.encoder().encoding;
        let outputs = self.outputs();
        if encoding.inputs.len().max(encoding.matrix_width.unwrap_or(0)) > MOST_CENTRED {
            return;
        }
        let mut centres = vec![0.0; self.term_names().len() * outputs];
        for ((term, mean), coefficients) in
            self.encoder().encoding.owners().into_iter().zip(means).zip(self.plan.coefficients.chunks_exact(outputs))
        {
            centres[term * outputs..]
                .iter_mut()
                .zip(coefficients)
                .for_each(|(centre, coefficient)| *centre += mean * coefficient);
        }
        if centres.iter().all(|centre| centre.is_finite()) {
            self.plan.centres = centres.into();
        }
    }

    /// For each output, the score of a row at which every term is at its mean.
    pub fn baseline(&self) -> Vec<f64> {
        if let Some(map) = self.plan.predictor.kernel() {
            return self.kernel_baseline(map);
        }
        let of_output = |(output, intercept): (usize, &f64)| {
            intercept + self.plan.centres.iter().skip(output).step_by(self.outputs()).sum::<f64>()
        };
        self.intercepts().iter().enumerate().map(of_output).collect()
    }

    /// For each row, each of [`Model::term_names`] and each output in turn: what the term adds to the score, less its
    /// mean over the training rows. With [`Model::baseline`] and any offset, a row's terms sum to its score.
    ///
    /// A kernel model's are each column's share of the way from the mean row. They cost two predictions for each
    /// column.
    pub fn predict_terms(&self, table: &Table<'_>) -> Result<Vec<f64>> {
        let mut unseen = Unseen::default();
        let features = self.encoder().encoding.features(table, true, &mut unseen)?;
        if !unseen.is_empty()
            && let Cow::Owned(wider) = self.with_unseen_levels()
        {
            return wider.predict_terms(table);
        }
        let width = self.term_names().len() * self.outputs();
        let mut parts = Vec::new();
        let too_many = || {
            Error::memory(format!(
                "{} rows of {width} contributions do not fit in memory: ask for fewer rows",
                features.rows
            ))
        };
        parts.try_reserve_exact(features.rows.saturating_mul(width)).map_err(|_| too_many())?;
        (0..features.rows).for_each(|_| parts.extend((0..width).map(|at| -self.plan.centres.get(at).unwrap_or(&0.0))));
        match self.plan.predictor.kernel() {
            _ if width == 0 => {}
            Some(map) => self.add_kernel_terms(map, &features, &mut parts)?,
            None => self.add_terms(&features, width, &mut parts),
        }
        Ok(parts)
    }

    fn add_terms(&self, features: &Features<'_>, width: usize, parts: &mut [f64]) {
        let coefficients = &self.plan.coefficients;
        let outputs = self.outputs();
        let Predictor::Additive { grid, additive } = &self.plan.predictor else {
            let owners = self.encoder().encoding.owners();
            for (row, parts) in parts.chunks_exact_mut(width).enumerate() {
                for (feature, value) in features.row(row) {
                    (0..outputs).for_each(|output| {
                        parts[owners[feature] * outputs + output] += value * coefficients[feature * outputs + output]
                    });
                }
            }
            return;
        };
        let mut places = Places::default();
        let mut scores = Vec::new();
        for (first, parts) in (0..).step_by(BLOCK_ROWS).zip(parts.chunks_mut(BLOCK_ROWS * width)) {
            let rows = parts.len() / width;
            grid.locate(&features.slice(first..first + rows), &mut places);
            for (term, lookups) in additive.lookups.iter().enumerate() {
                scores.clear();
                scores.resize(rows * outputs, 0.0);
                lookups.iter().for_each(|&lookup| {
                    grid.add_scores(&grid.lookups[lookup], &places, coefficients, outputs, &mut scores)
                });
                scores
                    .iter()
                    .enumerate()
                    .for_each(|(at, score)| parts[at % rows * width + term * outputs + at / rows] += score);
            }
        }
    }
}
