//! Sums of predictions, with their errors by the delta method.

use faer::Mat;
use osculate_engine::design::{Rows, Source, View};
use osculate_engine::loss::{Family, Thresholds};
use osculate_engine::pass::{Gradient, Scored};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::{Model, PredictionPlan, Predictor};
use crate::capabilities::Feature;
use crate::encode::Unseen;
use crate::{Predictions, Result, Summary, Table};

/// Scores and thresholds are moved by this much, or by its square as a share of a large score.
const STEP: f64 = 1e-4;
/// A sum below this share of its terms is their rounding.
const ROUNDING: f64 = 1e-12;
/// A change of a score by less than this share of it has few digits.
const FAINT: f64 = 1e-10;

/// What a model predicts for some rows, and how that depends on its parameters.
pub(super) struct Sensitivity<'a> {
    plan: &'a PredictionPlan,
    table: Table<'a>,
    scores: Vec<f64>,
    /// For each outcome, that of each row. The outcomes are the mean, the chance of the positive class, or that of each
    /// class.
    values: Vec<Vec<f64>>,
    /// The same for their slopes in each score, and then in each threshold. Empty if no errors are wanted.
    slopes: Vec<Vec<Vec<f64>>>,
}

/// A sum of predictions whose factors add up to zero in each row.
pub(super) struct Change {
    value: f64,
    /// Its slope in each coefficient, and then in each threshold.
    gradient: Vec<f64>,
}

fn values_of(plan: &PredictionPlan, predictions: &Predictions<'_>) -> Vec<Vec<f64>> {
    let rows = || 0..predictions.rows();
    match plan.encoder.response.classes.len() {
        0 => vec![rows().map(|row| predictions.mean(row)).collect()],
        classes => (usize::from(classes == 2)..classes)
            .map(|class| rows().filter_map(|row| predictions.probabilities(row).nth(class)).collect())
            .collect(),
    }
}

impl<'a> Sensitivity<'a> {
    pub fn new(
        model: &'a Model,
        work: &Work<'_>,
        table: Table<'a>,
        offsets: Option<&[f64]>,
        has_errors: bool,
    ) -> Result<Self> {
        let plan = &model.plan;
        let predictions = plan.predict(work, &table, offsets)?;
        let (scores, outputs) = (predictions.scores(), plan.outputs());
        let step = |score: f64| STEP.max(STEP * STEP * score.abs());
        let quotients = |[above, below]: [Vec<Vec<f64>>; 2], width: &dyn Fn(usize) -> f64| {
            let of_outcome = |(above, below): (&Vec<f64>, &Vec<f64>)| {
                (0..above.len()).map(|row| (above[row] - below[row]) / width(row)).collect()
            };
            above.iter().zip(&below).map(of_outcome).collect()
        };
        let mut slopes = Vec::new();
        for output in (0..outputs).filter(|_| has_errors) {
            let moved = [1.0, -1.0]
                .map(|sign| values_of(plan, &predictions.moved(plan, output, |score| score + sign * step(score))));
            let width = |score: f64| (score + step(score)) - (score - step(score));
            slopes.push(quotients(moved, &|row| width(scores[row * outputs + output])));
        }
        for index in (0..model.thresholds().len()).filter(|_| has_errors) {
            let gaps = model.thresholds().windows(2).map(|pair| pair[1] - pair[0]);
            let step = STEP * gaps.fold(1.0, f64::min);
            let moved = [step, -step].map(|step| {
                let mut thresholds = model.thresholds().to_vec();
                thresholds[index] += step;
                let family = Thresholds::try_from(thresholds)
                    .map_or(*plan.family(), |moved| plan.family().with_thresholds(moved));
                let plan = PredictionPlan { encoder: plan.encoder.with_family(family), ..plan.clone() };
                values_of(&plan, &predictions.moved(&plan, 0, |score| score))
            });
            slopes.push(quotients(moved, &|_| 2.0 * step));
        }
        Ok(Self { plan, scores: scores.to_vec(), values: values_of(plan, &predictions), slopes, table })
    }

    /// How far a row's scores are from those of another, or 0 if too few digits show that.
    pub fn distance(&self, other: &Self, row: usize) -> f64 {
        let outputs = self.plan.outputs();
        let own = || row * outputs..(row + 1) * outputs;
        let distance: f64 = own().map(|at| (self.scores[at] - other.scores[at]).abs()).sum();
        if distance > FAINT * own().map(|at| self.scores[at].abs()).sum::<f64>() { distance } else { 0.0 }
    }

    /// For each outcome, the gradient of its sum over the rows with these factors.
    fn gradients(&self, work: &Work<'_>, factors: &[f64]) -> Result<Vec<Vec<f64>>> {
        if self.slopes.is_empty() {
            return Ok(vec![Vec::new(); self.values.len()]);
        }
        let (outputs, count) = (self.plan.outputs(), self.plan.width() + 1);
        let (features, widening) = self.plan.features(work, &self.table, true, &mut Unseen::default())?;
        let plan = widening.map_or(self.plan, |widening| &widening.plan);
        let of_outcome = |outcome: usize| {
            let mut gradient = vec![0.0; count * outputs];
            for (output, slopes) in self.slopes[..outputs].iter().enumerate() {
                // At zero, the gradient of least squares is the features' transpose times the negated targets.
                let targets = slopes[outcome].iter().zip(factors).map(|(slope, factor)| -slope * factor).collect();
                let rows = Rows { features: features.slice(0..features.rows), targets, ..Rows::default() };
                let pass =
                    Gradient { at: Scored::new(Family::Squared, vec![0.0; plan.width() + 1]), value_only: false };
                let sums = Source::Memory(rows).sweep(work, &View::of(plan.predictor.design()), &pass)?.0.gradient;
                let sums = widening.map_or_else(|| sums.clone(), |widening| widening.pulled_back(&sums, count));
                gradient.iter_mut().skip(output).step_by(outputs).zip(sums).for_each(|(slope, sum)| *slope = sum);
            }
            gradient.extend(self.slopes[outputs..].iter().map(|slopes| dot(&slopes[outcome], factors)));
            Ok(gradient)
        };
        (0..self.values.len()).map(of_outcome).collect()
    }
}

impl Change {
    /// Whether it is zero at any coefficients, as far as is known.
    pub fn is_flat(&self) -> bool {
        self.value == 0.0 && self.gradient.iter().all(|&slope| slope == 0.0)
    }

    pub fn is_undefined(&self) -> bool {
        self.value.is_nan()
    }
    /// One for each outcome. Each term has a factor for each row.
    pub fn of(work: &Work<'_>, terms: &[(&Sensitivity<'_>, Vec<f64>)]) -> Result<Vec<Self>> {
        let gradients: Vec<_> = terms.iter().map(|(at, factors)| at.gradients(work, factors)).collect::<Result<_>>()?;
        let of_outcome = |(outcome, origin): (usize, &Vec<f64>)| {
            // Measured from the first term, no digits cancel.
            let of_term = |(at, factors): &(&Sensitivity<'_>, Vec<f64>)| {
                at.values[outcome]
                    .iter()
                    .zip(origin)
                    .zip(factors)
                    .map(|((value, origin), factor)| factor * (value - origin))
                    .sum::<f64>()
            };
            let slope = |index: usize| {
                let parts = || gradients.iter().map(|gradients| gradients[outcome][index]);
                let sum: f64 = parts().sum();
                if sum.abs() <= ROUNDING * parts().map(f64::abs).sum::<f64>() { 0.0 } else { sum }
            };
            Self {
                value: terms.iter().map(of_term).sum::<f64>() + 0.0,
                gradient: (0..gradients[0][outcome].len()).map(slope).collect(),
            }
        };
        Ok(terms[0].0.values.iter().enumerate().map(of_outcome).collect())
    }
}

impl Model {
    pub(super) fn why_no_delta_method(&self, summary: Option<&Summary>) -> Option<&'static str> {
        match (&self.plan.predictor, summary) {
            (Predictor::Additive { additive, .. }, Some(_)) if additive.uncertainty.is_some() => None,
            (Predictor::Additive { .. }, _) => Some("the model keeps no covariance of its terms"),
            _ if self.require(Feature::Summary).is_err() => Some("only linear and additive models have them"),
            (_, Some(summary))
                if summary.covariance.len() == summary.positions.len().pow(2) && !summary.covariance.is_empty() =>
            {
                None
            }
            _ => Some("the model keeps no covariance of its coefficients, and the data of its fit was not given"),
        }
    }

    /// Each has a name, and a change for each outcome.
    pub(super) fn tabulate_changes(&self, changes: &[(String, Vec<Change>)], summary: Option<&Summary>) -> Summary {
        let outcomes = changes.first().map_or(0, |first| first.1.len());
        let rows: Vec<_> = (0..outcomes)
            .flat_map(|outcome| changes.iter().map(move |(name, all)| (outcome, name, &all[outcome])))
            .collect();
        let name = |&(outcome, name, _): &(usize, &String, &Change)| {
            if outcomes > 1 { format!("{}: {name}", self.classes()[outcome]) } else { name.clone() }
        };
        let mut table = Summary {
            names: rows.iter().map(name).collect(),
            estimate: rows.iter().map(|row| row.2.value).collect(),
            std_error: vec![None; rows.len()],
            deviance: f64::NAN,
            null_deviance: f64::NAN,
            ..Summary::default()
        };
        let Some(summary) = summary else { return table };
        let gradients: Vec<&[f64]> = rows.iter().map(|row| &row.2.gradient[..]).collect();
        table.covariance = self.covariance_of(summary, &gradients);
        table.std_error = table
            .covariance
            .iter()
            .step_by(rows.len() + 1)
            .map(|variance| variance.is_finite().then(|| variance.max(0.0).sqrt()))
            .collect();
        if table.std_error.iter().zip(&rows).any(|(error, row)| error.is_none() && !row.2.is_undefined()) {
            table.notes.push("an effect has no error if it rests on a coefficient that has none in the summary".into());
        }
        table.std_error.iter_mut().zip(&rows).filter(|(_, row)| row.2.is_flat()).for_each(|(error, _)| *error = None);
        if !summary.contrasts.is_empty() {
            table.notes.push("the effects are the model's own, and so shrunk by its penalty, but their errors are those of a fit without it".into());
        }
        let Summary { errors, clusters, df_residual, is_studentised, .. } = *summary;
        Summary { errors, clusters, df_residual, is_studentised, ..table }
    }

    /// Of some linear functions of the coefficients and thresholds, a row at a time.
    pub(super) fn covariance_of(&self, summary: &Summary, gradients: &[&[f64]]) -> Vec<f64> {
        match &self.plan.predictor {
            Predictor::Additive { grid, additive } => {
                additive.uncertainty.iter().flat_map(|found| found.covariance(grid, gradients)).collect()
            }
            _ => self.linear_covariance(summary, gradients),
        }
    }
    fn linear_covariance(&self, summary: &Summary, gradients: &[&[f64]]) -> Vec<f64> {
        let count = summary.positions.len();
        let is_unknown = |at: usize| {
            [&summary.coefficient_errors, &summary.contrasts]
                .iter()
                .all(|known| known.get(at).copied().flatten().is_none())
        };
        let weights = self.plan.width() * self.outputs();
        let slopes = Mat::from_fn(gradients.len(), count, |row, line| {
            gradients[row].get(summary.positions[line]).copied().unwrap_or(f64::NAN)
        });
        let is_known: Vec<bool> = (0..gradients.len())
            .map(|row| {
                (0..weights).all(|at| gradients[row][at] == 0.0 || !is_unknown(at))
                    && (0..count).all(|line| slopes[(row, line)] == 0.0 || summary.std_error[line].is_some())
            })
            .collect();
        let known = Mat::from_fn(count, count, |row, column| {
            Some(summary.covariance[row * count + column]).filter(|entry| !entry.is_nan()).unwrap_or(0.0)
        });
        let product = &slopes * known * slopes.transpose();
        let pairs = (0..gradients.len()).flat_map(|row| (0..gradients.len()).map(move |column| (row, column)));
        pairs
            .map(|(row, column)| if is_known[row] && is_known[column] { product[(row, column)] } else { f64::NAN })
            .collect()
    }
}
