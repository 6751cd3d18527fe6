//! A prediction beside what happened.

use crate::capabilities::Feature;
use crate::{Dataset, Model, Predictions, Result};

/// One row. For numbers, `predicted` and `actual` are rates. For two classes they are of the positive one, and among
/// more they are of the most likely one. For a survival time they are the events by then.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The rate or the probability.
    pub predicted: f64,
    /// The rate that was seen, or for a class 1 or 0.
    pub actual: f64,
    /// The row's weight times its exposure. 0 for a label that training lacked.
    pub weight: f64,
    /// What turns the rates into amounts. Under a log link, an offset is the logarithm of an exposure.
    pub exposure: f64,
    /// For classes: the log loss.
    pub log_loss: f64,
}

impl Model {
    /// An outcome for each row.
    #[doc(hidden)]
    pub fn outcomes(&self, data: &Dataset<'_>) -> Result<Vec<Outcome>> {
        self.outcomes_of(data, &self.predict_with(&data.table, data.offsets.as_deref(), None)?)
    }

    /// The same, for rows that have been predicted already.
    #[doc(hidden)]
    pub fn outcomes_of(&self, data: &Dataset<'_>, predictions: &Predictions<'_>) -> Result<Vec<Outcome>> {
        self.require(Feature::Evaluation)?;
        let response = &self.encoder().response;
        let weights = response.sides.weights(data, false)?;
        let weight = |row: usize| weights.get(row).copied().unwrap_or(1.0);
        if response.family.classifies() {
            let of_row = |(row, class): (usize, Option<usize>)| {
                let Some(class) = class else { return Outcome::default() };
                let judged = if self.classes().len() == 2 { 1 } else { predictions.class(row) };
                Outcome {
                    predicted: predictions.probabilities(row).nth(judged).unwrap_or(0.0),
                    actual: f64::from(class == judged),
                    weight: weight(row),
                    exposure: 1.0,
                    log_loss: -predictions.log_probabilities(row).nth(class).unwrap_or(0.0),
                }
            };
            return Ok(response.class_numbers(data)?.enumerate().map(of_row).collect());
        }
        if response.survival.is_some() {
            let follow_up = response.follow_up(data)?;
            let of_row = |(row, &time): (usize, &f64)| {
                let predicted =
                    self.expected_events(predictions, &follow_up, row, (time, follow_up.status(row) == 1))?;
                Ok(Outcome {
                    predicted,
                    actual: follow_up.status(row).into(),
                    weight: weight(row),
                    exposure: 1.0,
                    log_loss: 0.0,
                })
            };
            return response
                .sides
                .rates(data, response.family, Default::default())?
                .0
                .iter()
                .enumerate()
                .map(of_row)
                .collect();
        }
        let exposures = response.sides.exposures(&data.table)?;
        let offsets = response.offsets(&data.table, data.offsets.as_deref())?;
        let of_row = |(row, &target): (usize, &f64)| {
            let offset = offsets.get(row).copied().filter(|_| response.family.has_log_link()).unwrap_or(0.0);
            let exposure = exposures.as_ref().map_or(1.0, |exposures| exposures[row]) * offset.exp();
            if exposure == 0.0 {
                return Outcome::default();
            }
            let predicted = response.family.mean(predictions.scores()[row] - offset);
            Outcome { predicted, actual: target / exposure, weight: weight(row) * exposure, exposure, log_loss: 0.0 }
        };
        Ok(response.sides.observed(data)?.iter().enumerate().map(of_row).collect())
    }
}
