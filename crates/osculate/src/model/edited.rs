//! Prediction with coefficients that the caller holds, and may have changed since the last call.

use osculate_engine::design::Features;
use osculate_numerics::work::Work;

use super::{Model, by_feature};
use crate::{Error, Observer, Predictions, Result, Table};

/// Looking a coefficient up costs about as much as copying this many.
const LOOKUP_COST: usize = 2;
/// A copy of so few coefficients takes microseconds, and lets a row score the same bits alone as in any batch.
const ALWAYS_COPIED: usize = 1 << 12;

/// What [`Model::coefficients`] and [`Model::intercepts`] would give.
#[derive(Clone, Copy, Debug)]
pub struct Edited<'a> {
    /// For each output in turn.
    pub coefficients: &'a [f64],
    /// One for each output.
    pub intercepts: &'a [f64],
    /// As for [`Model::set_threads`].
    pub threads: Option<usize>,
}

impl Model {
    /// Predicts as after [`Model::set_coefficients`], at a cost that follows the entries of the rows.
    #[doc(hidden)]
    pub fn predict_edited(
        &self,
        Edited { coefficients, intercepts, threads }: Edited<'_>,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
        observer: Option<Observer<'_>>,
    ) -> Result<Predictions<'_>> {
        self.check_counts(coefficients, intercepts)?;
        let work = Work::new(threads, Some(u64::MAX), observer);
        self.plan.predict_by(&work, table, offsets, |rows, widening| {
            let lookups = LOOKUP_COST * (rows.features.entries() + rows.len()) * self.outputs();
            if self.plan.is_linear() && widening.is_none() && coefficients.len() > lookups.max(ALWAYS_COPIED) {
                return self.look_up(&rows.features, &rows.offsets, coefficients, intercepts);
            }
            let laid_out = by_feature(coefficients, intercepts, &self.order())?;
            self.plan.sweep(&work, rows, &laid_out, widening)
        })
    }

    fn look_up(&self, rows: &Features<'_>, offsets: &[f64], weights: &[f64], intercepts: &[f64]) -> Result<Vec<f64>> {
        let places = self.plan.places.get_or_init(|| {
            let order = self.order();
            let mut places = vec![0; if order.is_sorted() { 0 } else { order.len() }];
            order.iter().enumerate().take(places.len()).for_each(|(place, &feature)| places[feature] = place);
            places.into()
        });
        let mut scores = Vec::with_capacity(rows.rows * intercepts.len());
        for row in 0..rows.rows {
            for (weights, intercept) in weights.chunks_exact(weights.len() / intercepts.len()).zip(intercepts) {
                let weight = |feature: usize| weights[places.get(feature).copied().unwrap_or(feature)];
                let score = rows.row(row).map(|(feature, value)| weight(feature) * value).sum::<f64>() + intercept;
                if !score.is_finite() && !weights.iter().chain(intercepts).all(|value| value.is_finite()) {
                    return Err(Error::setting("the coefficients", "must be finite"));
                }
                scores.push(score + offsets.get(row).unwrap_or(&0.0));
            }
        }
        Ok(scores)
    }
}
