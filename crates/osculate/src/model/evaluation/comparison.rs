//! Two models on the same rows.

use osculate_engine::loss::Derivatives;
use serde::{Deserialize, Serialize};

use super::groups::{Totals, tenths};
use super::{Group, Outcome};
use crate::capabilities::Feature;
use crate::distributions::critical_value;
use crate::{Dataset, Error, Model, Result};

/// A model against another, both judged by the loss and the weights of the first.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// "deviance" or "log_loss".
    pub metric: &'static str,
    /// The model's.
    pub loss: f64,
    /// The other model's.
    pub against: f64,
    /// The first less the second, so below zero the model is the better one.
    pub difference: f64,
    /// The lower end of its 95% interval, which takes the rows as independent draws.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
    /// Ten groups of equal weight, from where the model predicts least beside the other to where it predicts most.
    /// Empty for more than two classes.
    pub double_lift: Vec<Group>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Row {
    actual: f64,
    weight: f64,
    /// The model's and the other's.
    predicted: [f64; 2],
    /// The weight of the row in the loss, and by how much the model's loss is above the other's.
    loss_weight: f64,
    excess: f64,
}

/// A comparison gathered a batch at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PairedLosses {
    rows: Vec<Row>,
    /// The model's weighted sum.
    loss: f64,
}

impl Model {
    /// Compares it with another model of the same target. The table needs the columns of both.
    pub fn evaluate_against(&self, data: &Dataset<'_>, other: &Model) -> Result<Comparison> {
        let mut losses = PairedLosses::new(self, other)?;
        losses.add(self, data, &self.outcomes(data)?, &other.outcomes(data)?)?;
        losses.finish(self)
    }

    /// Compares it with the predictions of any other model. They are as its own would be: a mean for each row with its
    /// exposure, the probability of the positive one of two classes, or for each row in turn that of each of more.
    pub fn evaluate_against_predictions(&self, data: &Dataset<'_>, predictions: &[f64]) -> Result<Comparison> {
        let mut losses = PairedLosses::new(self, self)?;
        losses.add(self, data, &self.outcomes(data)?, &self.outcomes_given(data, predictions)?)?;
        losses.finish(self)
    }

    /// The outcomes of such predictions.
    #[doc(hidden)]
    pub fn outcomes_given(&self, data: &Dataset<'_>, predictions: &[f64]) -> Result<Vec<Outcome>> {
        self.require(Feature::Comparison)?;
        let mut outcomes = self.outcomes(data)?;
        let classes = self.classes().len();
        let width = if classes > 2 { classes } else { 1 };
        if predictions.len() != width * outcomes.len() {
            let each = if classes > 2 { format!("{classes} probabilities") } else { "one prediction".into() };
            let problem =
                format!("needs {each} for each of {} rows, and has {} numbers", outcomes.len(), predictions.len());
            return Err(Error::setting("against", problem));
        }
        let is_sound = |value: &f64| if classes > 0 { (0.0..=1.0).contains(value) } else { value.is_finite() };
        let truths: Vec<Option<usize>> =
            if classes > 0 { self.encoder().response.class_numbers(data)?.collect() } else { Vec::new() };
        for (row, (outcome, own)) in
            outcomes.iter_mut().zip(predictions.chunks(width)).enumerate().filter(|row| row.1.0.weight > 0.0)
        {
            if let Some(value) = own.iter().find(|value| !is_sound(value)) {
                let wanted = if classes > 0 { "a probability" } else { "a number" };
                return Err(
                    Error::data(format!("the prediction to compare against is {value}, and not {wanted}")).in_row(row)
                );
            }
            outcome.predicted = own[0] / outcome.exposure;
            if let Some(&Some(class)) = truths.get(row) {
                let chance = if classes > 2 { own[class] } else { [1.0 - own[0], own[0]][class] };
                // Trees can be sure and wrong. scikit-learn bounds their loss in the same way.
                outcome.log_loss = -chance.max(f64::EPSILON).ln();
            }
        }
        Ok(outcomes)
    }
}

impl PairedLosses {
    /// The memory that a row takes.
    pub const ROW_BYTES: usize = size_of::<Row>() + size_of::<Outcome>();

    /// Starts with no rows.
    pub fn new(model: &Model, other: &Model) -> Result<Self> {
        [model, other].iter().try_for_each(|model| model.require(Feature::Comparison))?;
        if model.derived_target() != other.derived_target() {
            let [own, other] = [model, other].map(|model| model.derived_target().unwrap_or("the target as it is"));
            return Err(Error::setting("against", format!("predicts {other}, and this model {own}")));
        }
        let keys = |model: &Model| model.classes().iter().map(crate::Label::key).collect::<Vec<_>>();
        let subject = |model: &Model| match model.classes() {
            [] => "numbers".into(),
            classes => format!("the classes {}", crate::wording::listing(classes.iter().map(ToString::to_string))),
        };
        if keys(model) != keys(other) {
            let problem = format!("is a model of {}, and this is one of {}", subject(other), subject(model));
            return Err(Error::setting("against", problem));
        }
        Ok(Self { rows: Vec::new(), loss: 0.0 })
    }

    /// Adds a batch, given each model's outcomes for it.
    pub fn add(&mut self, model: &Model, data: &Dataset<'_>, own: &[Outcome], others: &[Outcome]) -> Result<()> {
        let (weights, losses) = if model.classes().is_empty() {
            let (weights, deviances) = Self::deviances(model, data, own)?;
            (weights, [deviances, Self::deviances(model, data, others)?.1])
        } else {
            let log_losses = |outcomes: &[Outcome]| outcomes.iter().map(|outcome| outcome.log_loss).collect::<Vec<_>>();
            (own.iter().map(|outcome| outcome.weight).collect(), [log_losses(own), log_losses(others)])
        };
        for (row, (own, other)) in own.iter().zip(others).enumerate().filter(|row| row.1.0.weight > 0.0) {
            let predicted = [own.predicted, other.predicted * (other.exposure / own.exposure)];
            let loss_weight = weights[row];
            let excess = losses[0][row] - losses[1][row];
            if !excess.is_finite() {
                let loss = model.loss();
                let problem = format!("the other model predicts {}, which has no {loss} deviance", predicted[1]);
                return Err(Error::data(problem).in_row(row));
            }
            self.loss += loss_weight * losses[0][row];
            self.rows.push(Row { actual: own.actual, weight: own.weight, predicted, loss_weight, excess });
        }
        Ok(())
    }

    /// The weight and the deviance of each row, as `evaluate` has them for the model, whoever made the predictions.
    fn deviances(model: &Model, data: &Dataset<'_>, outcomes: &[Outcome]) -> Result<(Vec<f64>, Vec<f64>)> {
        let sides = &model.encoder().response.sides;
        let family = model.judged_family();
        let mut weights = sides.weights(data, false)?.into_owned();
        weights.resize(outcomes.len(), 1.0);
        let (targets, weights) = sides.rates(data, family, weights.into())?;
        let exposures = sides.exposures(&data.table)?.filter(|_| sides.fits_rates(family));
        let score = |(row, outcome): (usize, &Outcome)| {
            let exposure = exposures.as_ref().map_or(1.0, |exposures| exposures[row]);
            let mean = outcome.predicted * (outcome.exposure / exposure);
            family.link().map_or(mean, |link| link.function().score(mean))
        };
        let scores: Vec<f64> = outcomes.iter().enumerate().map(score).collect();
        let mut terms = Derivatives::default();
        family.terms(&targets, &scores, &mut terms);
        let deviance = |(value, score): (&f64, &f64)| if score.is_finite() { 2.0 * value } else { f64::NAN };
        Ok((weights.into_owned(), terms.value.iter().zip(&scores).map(deviance).collect()))
    }

    pub fn absorb(&mut self, other: Self) {
        self.rows.extend(other.rows);
        self.loss += other.loss;
    }

    /// The comparison on all the batches.
    pub fn finish(mut self, model: &Model) -> Result<Comparison> {
        let rows = &self.rows;
        let count = self.rows.len() as f64;
        if rows.len() < 2 {
            return Err(Error::data("comparing two models takes at least two rows with weight"));
        }
        let total: f64 = rows.iter().map(|row| row.loss_weight).sum();
        let difference = rows.iter().map(|row| row.loss_weight * row.excess).sum::<f64>() / total;
        let spread: f64 = rows.iter().map(|row| (row.loss_weight / total * (row.excess - difference)).powi(2)).sum();
        let margin = critical_value(0.95, None) * (spread * count / (count - 1.0)).sqrt();
        let loss = self.loss / total;
        Ok(Comparison {
            metric: if model.classes().is_empty() { "deviance" } else { "log_loss" },
            loss,
            against: loss - difference,
            difference,
            lower: difference - margin,
            upper: difference + margin,
            double_lift: if model.classes().len() > 2 { Vec::new() } else { double_lift(&mut self.rows) },
        })
    }
}

/// Ranks by the ratio of the predictions, or by their difference if some are not positive.
fn double_lift(rows: &mut [Row]) -> Vec<Group> {
    let by_ratio = rows.iter().all(|row| row.predicted[0] > 0.0 && row.predicted[1] > 0.0);
    let key = |&Row { predicted: [own, other], .. }: &Row| if by_ratio { own / other } else { own - other };
    rows.sort_unstable_by(|a, b| key(a).total_cmp(&key(b)));
    let pool = |(number, rows): (usize, &[Row])| {
        let mut totals = Totals::default();
        rows.iter().for_each(|row| totals.add(row.weight, row.actual, row.predicted[0]));
        let group = totals.averaged(number.to_string());
        let against: f64 = rows.iter().map(|row| row.weight * row.predicted[1]).sum();
        Group { against: Some(against / group.weight), ..group }
    };
    tenths(rows, key, |row| row.weight).into_iter().map(pool).collect()
}
