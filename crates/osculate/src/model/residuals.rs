//! How far each row's target is from its prediction, in R's three measures.

use osculate_engine::loss::{Derivatives, Dispersion};
use osculate_engine::named_choices;

use super::Model;
use crate::capabilities::Feature;
use crate::{Dataset, Error, Predictions, Result};

named_choices! {
    /// How a residual is measured.
    ResidualKind, "kind" {
        /// The root of the row's share of the deviance, with the sign of the target less the prediction.
        #[default]
        Deviance = "deviance",
        /// The target less the prediction, over its standard deviation at a dispersion of 1.
        Pearson = "pearson",
        /// The target less the prediction. For survival times it is the event less the expected events: the martingale
        /// residual.
        Response = "response",
    }
}

/// Rows as their loss sees them.
struct Scored {
    targets: Vec<f64>,
    scores: Vec<f64>,
    /// Empty if all are 1.
    weights: Vec<f64>,
    /// Each target less its prediction, in the user's units.
    differences: Vec<f64>,
}

impl Model {
    /// A residual for each row. The positive one of two classes counts as 1, and the other as 0.
    pub fn residuals(&self, data: &Dataset<'_>, kind: ResidualKind) -> Result<Vec<f64>> {
        Ok(self.residuals_of_kinds(data, &[kind])?.remove(0))
    }

    /// Those of each kind, from one prediction of the rows.
    #[doc(hidden)]
    pub fn residuals_of_kinds(&self, data: &Dataset<'_>, kinds: &[ResidualKind]) -> Result<Vec<Vec<f64>>> {
        self.require(Feature::Residuals)?;
        let Scored { targets, scores, weights, differences } =
            self.scored(data, &self.predict_with(&data.table, data.offsets.as_deref(), None)?)?;
        let family = self.judged_family();
        let mut terms = Derivatives::default();
        family.terms(&targets, &scores, &mut terms);
        let residual = |kind: ResidualKind, row: usize| {
            let difference = differences[row];
            let weight = weights.get(row).copied().unwrap_or(1.0);
            let square = match kind {
                ResidualKind::Response => return difference,
                _ if weight == 0.0 || difference == 0.0 => 0.0,
                ResidualKind::Deviance => 2.0 * terms.value[row].max(0.0),
                ResidualKind::Pearson if family.with(|loss| loss.dispersion()) == Dispersion::Sandwich => {
                    difference * difference
                }
                ResidualKind::Pearson => {
                    terms.slope[row].powi(2)
                        / family.with(|loss| loss.expected_curvature(scores[row])).unwrap_or(terms.curvature[row])
                }
            };
            (weight * square).sqrt().copysign(difference)
        };
        Ok(kinds.iter().map(|&kind| (0..differences.len()).map(|row| residual(kind, row)).collect()).collect())
    }

    fn scored(&self, data: &Dataset<'_>, predictions: &Predictions<'_>) -> Result<Scored> {
        let response = &self.encoder().response;
        let (family, sides) = (response.family, &response.sides);
        if family.has_risk_sets() {
            // As in R, weights play no part.
            let outcomes = self.outcomes_of(data, predictions)?;
            return Ok(Scored {
                targets: outcomes.iter().map(|row| row.actual).collect(),
                scores: outcomes.iter().map(|row| row.predicted.ln().max(f64::MIN)).collect(),
                weights: Vec::new(),
                differences: outcomes.iter().map(|row| row.actual - row.predicted).collect(),
            });
        }
        let mut weights = sides.weights(data, false)?;
        let (observed, targets, weights) = if family.classifies() {
            let unseen =
                |row| Error::data("its label was not seen in training, and so has no residual").in_target().in_row(row);
            let class = |(row, class): (usize, Option<usize>)| {
                class
                    .map(|class| class as f64)
                    .or((weights.get(row) == Some(&0.0)).then_some(0.0))
                    .ok_or_else(|| unseen(row))
            };
            let classes: Vec<f64> = response.class_numbers(data)?.enumerate().map(class).collect::<Result<_>>()?;
            if !response.class_weights.is_empty() {
                weights = classes
                    .iter()
                    .enumerate()
                    .map(|(row, &class)| weights.get(row).unwrap_or(&1.0) * response.class_weights[class as usize])
                    .collect();
            }
            (classes.clone().into(), classes.into(), weights)
        } else {
            let (targets, weights) = sides.rates(data, family, weights)?;
            (sides.observed(data)?, targets, weights)
        };
        let scores = match family.activation() {
            Some(_) => predictions.scores().iter().map(|&score| family.mean(score)).collect(),
            None => sides.exposed(&data.table, family, predictions.scores().into())?.into_owned(),
        };
        let differences = observed.iter().enumerate().map(|(row, target)| target - predictions.mean(row)).collect();
        Ok(Scored { targets: targets.into_owned(), scores, weights: weights.into_owned(), differences })
    }
}
