//! How well a model predicts, beside the best model with no features on the same rows.

use std::sync::Arc;

use osculate_engine::design::{Features, Layout, Merge, Rows, Source};
use osculate_engine::loss::{Derivatives, Family};
use osculate_engine::objective::{Profile, RowObjective};
use osculate_engine::solve::null_model;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::groups::Group;
use super::ranking::{Cut, Ranking};
use super::survival::{RiskGroup, SurvivalRows};
use crate::capabilities::Feature;
use crate::{Dataset, Error, Label, Model, Predictions, Result};

/// With more classes than these, there is no AUC, or no confusion matrix.
const RANKED_CLASSES: usize = 32;
const TABULATED_CLASSES: usize = 1000;

/// The name of each metric, its value, and the null model's.
pub(super) type Figures = Vec<(&'static str, f64, f64)>;

/// One figure.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metric {
    /// For classes: "accuracy", "log_loss", "auc", "brier", "precision", "recall", and for two of them "gini" and "ks".
    /// For numbers: "deviance", "rmse", "mae", "explained_deviance", and "gini" if no target is negative. For survival
    /// times: "concordance", "deviance" and "explained_deviance".
    pub name: &'static str,
    /// The model's.
    pub value: f64,
    /// The null model's.
    pub null: f64,
}

/// Weighted means over the rows evaluated.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// Rows evaluated.
    pub rows: usize,
    /// The figures. With more than two classes, AUC is the mean over classes of each against the rest.
    pub metrics: Vec<Metric>,
    /// The weight of each true class (row) and predicted class (column).
    pub confusion: Vec<Vec<f64>>,
    /// Rows whose label training lacked. They count as errors in the accuracy, and are left out of the rest.
    pub unseen_labels: usize,
    /// The first such label.
    pub unseen_label: Option<Label>,
    /// Ten groups of equal weight, lowest predictions first. Empty for more than two classes.
    pub lift: Vec<Group>,
    /// For two classes: what several thresholds would do, the model's own among them.
    pub cuts: Vec<Cut>,
    /// For survival times: four groups of equal weight, lowest risk first.
    pub risk_groups: Vec<RiskGroup>,
}

impl Metrics {
    /// The model's figure of that name.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.metrics.iter().find(|metric| metric.name == name).map(|metric| metric.value)
    }
}

/// Metrics gathered a batch at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MetricSums {
    rows: usize,
    /// Of the rows kept: targets, weights and offsets, as the loss sees them.
    kept: Rows<'static>,
    /// Of the same rows: their exposures, if any, and for each class that is ranked, what ranks them.
    exposures: Vec<f64>,
    ranks: Vec<Vec<f64>>,
    sums: Sums,
    confusion: Vec<Vec<f64>>,
    ranking: Option<Ranking>,
    unseen_label: Option<Label>,
    /// All that is kept of survival times.
    survival: Option<SurvivalRows>,
}

/// Weighted sums over the rows so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sums {
    loss: f64,
    squared_error: f64,
    absolute_error: f64,
    correct: f64,
    /// The weight of all rows, without exposures.
    weight: f64,
}

impl Model {
    /// Metrics on a data set. It uses the model's weight column if the table has it.
    pub fn evaluate(&self, data: &Dataset<'_>) -> Result<Metrics> {
        let mut sums = MetricSums::new(self);
        sums.add(self, data)?;
        sums.finish(self)
    }

    /// The loss whose deviance is reported.
    pub(crate) fn judged_family(&self) -> Family {
        let family = self.encoder().response.family;
        if family.activation().is_some() { Family::Squared } else { family }
    }
}

impl MetricSums {
    /// Starts with no rows.
    pub fn new(model: &Model) -> Self {
        let classes = model.classes().len();
        let tabulated = if classes <= TABULATED_CLASSES { classes } else { 0 };
        let ranked = if classes == 2 { 1 } else { classes * usize::from(classes <= RANKED_CLASSES) };
        let confusion = vec![vec![0.0; tabulated]; tabulated];
        let ranks = vec![Vec::new(); ranked];
        let kept = Rows::default();
        let sums = Sums::default();
        let survival = model.encoder().response.survival.as_ref().map(|_| SurvivalRows::default());
        let ranking = (classes <= 2 && survival.is_none()).then(Ranking::default);
        Self { rows: 0, kept, exposures: Vec::new(), ranks, sums, confusion, ranking, unseen_label: None, survival }
    }

    /// Leaves out the lift, the cuts and the Gini of numbers, which take a sort.
    pub fn unranked(self) -> Self {
        Self { ranking: None, ..self }
    }

    /// Adds a batch, and returns its predictions.
    pub fn add<'m>(&mut self, model: &'m Model, data: &Dataset<'_>) -> Result<Predictions<'m>> {
        model.require(Feature::Evaluation)?;
        let response = &model.encoder().response;
        let rows = data.table.rows();
        let predictions = model.predict_with(&data.table, data.offsets.as_deref(), None)?;
        if let Some(ranking) = &mut self.ranking {
            ranking.add(&model.outcomes_of(data, &predictions)?);
        }
        let mut weights = response.sides.weights(data, false)?.into_owned();
        weights.resize(rows, 1.0);
        let mut offsets = response.offsets(&data.table, data.offsets.as_deref())?.into_owned();
        (self.rows, self.sums.weight) = (self.rows + rows, self.sums.weight + weights.iter().sum::<f64>());
        if let Some(survival) = &mut self.survival {
            return survival.add(model, data, &predictions, &weights).map(|()| predictions);
        }
        let mut batch = Rows { features: Features { rows, ..Features::default() }, ..Rows::default() };
        if response.family.classifies() {
            let classes: Vec<Option<usize>> = response.class_numbers(data)?.collect();
            if let Some(row) = classes.iter().position(Option::is_none).filter(|_| self.unseen_label.is_none()) {
                let target = response.sides.outcome.target(data)?;
                let (codes, labels) = target.as_classes()?;
                self.unseen_label = Some(labels[codes[row] as usize].clone());
            }
            let known: Vec<usize> = (0..rows).filter(|&row| classes[row].is_some()).collect();
            known
                .iter()
                .for_each(|&row| self.add_class(model, &predictions, row, classes[row].unwrap_or(0), weights[row]));
            batch.targets = classes.iter().map(|class| class.unwrap_or(0) as f64).collect();
            batch.weights = weights.into();
            batch.offsets = offsets.into();
            self.kept.append(&batch.take(&known));
            return Ok(predictions);
        }
        for (row, target) in response.sides.observed(data)?.iter().enumerate().filter(|&(row, _)| weights[row] > 0.0) {
            let error = predictions.mean(row) - target;
            self.sums.squared_error += weights[row] * error * error;
            self.sums.absolute_error += weights[row] * error.abs();
        }
        (batch.targets, batch.weights) = response.sides.rates(data, response.family, weights.into())?;
        let is_neuron = response.family.activation().is_some();
        let scores = response.sides.exposed(&data.table, response.family, predictions.scores().into())?;
        let predicted = |row: usize| if is_neuron { predictions.mean(row) } else { scores[row] };
        let score = |row: usize| if batch.weights[row] == 0.0 { 0.0 } else { predicted(row) };
        let mut terms = Derivatives::default();
        model.judged_family().terms(&batch.targets, &(0..rows).map(score).collect::<Vec<_>>(), &mut terms);
        self.sums.loss += dot(&terms.value, &batch.weights);
        offsets.retain(|_| !is_neuron);
        let exposures = response.sides.exposures(&data.table)?.filter(|_| response.fits_rates());
        self.exposures.extend(exposures.iter().flat_map(|exposures| exposures.iter()));
        self.kept
            .append(&Rows { offsets: response.sides.exposed(&data.table, response.family, offsets.into())?, ..batch });
        Ok(predictions)
    }

    fn add_class(&mut self, model: &Model, predictions: &Predictions<'_>, row: usize, class: usize, weight: f64) {
        let guess = predictions.class(row);
        let count = model.classes().len();
        self.sums.correct += weight * f64::from(guess == class);
        self.confusion.get_mut(class).into_iter().for_each(|counts| counts[guess] += weight);
        let logarithms: Vec<f64> = predictions.log_probabilities(row).collect();
        self.sums.loss -= weight * logarithms[class];
        let errors = (0..count).map(|other| (logarithms[other].exp() - f64::from(other == class)).powi(2));
        self.sums.squared_error += weight * errors.sum::<f64>() / if count == 2 { 2.0 } else { 1.0 };
        match &mut self.ranks[..] {
            [ranks] => ranks.push(logarithms[1] - logarithms[0]),
            all => all.iter_mut().zip(logarithms).for_each(|(ranks, logarithm)| ranks.push(logarithm)),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.rows += other.rows;
        self.kept.append(&other.kept);
        self.exposures.extend(other.exposures);
        self.ranks.iter_mut().zip(other.ranks).for_each(|(own, more)| own.extend(more));
        self.sums.loss += other.sums.loss;
        self.sums.squared_error += other.sums.squared_error;
        self.sums.absolute_error += other.sums.absolute_error;
        self.sums.correct += other.sums.correct;
        self.sums.weight += other.sums.weight;
        self.confusion.merge(other.confusion);
        self.survival.iter_mut().zip(other.survival).for_each(|(own, more)| own.absorb(more));
        self.ranking.iter_mut().zip(other.ranking).for_each(|(own, more)| own.absorb(more));
        self.unseen_label = self.unseen_label.take().or(other.unseen_label);
    }

    /// The metrics of all the batches.
    pub fn finish(mut self, model: &Model) -> Result<Metrics> {
        if !(self.sums.weight > 0.0) {
            return Err(Error::data("there are no rows with weight to evaluate"));
        }
        let total: f64 = self.kept.weights.iter().sum();
        let mut ranking = self.ranking.take().unwrap_or_default();
        ranking.sort();
        let figures = match &mut self.survival {
            Some(survival) => survival.figures()?,
            None if model.judged_family().classifies() => {
                [self.of_classes(model, total), vec![("ks", ranking.kolmogorov_smirnov(), 0.0)]].concat()
            }
            None => [self.of_numbers(model, total)?, vec![("gini", ranking.gini(), 0.0)]].concat(),
        };
        let metrics = figures.into_iter().map(|(name, value, null)| Metric { name, value, null });
        Ok(Metrics {
            rows: self.rows,
            metrics: metrics.filter(|metric| !metric.value.is_nan()).collect(),
            unseen_labels: if self.survival.is_some() { 0 } else { self.rows - self.kept.len() },
            risk_groups: self.survival.map(SurvivalRows::risk_groups).unwrap_or_default(),
            unseen_label: self.unseen_label,
            lift: ranking.lift(),
            cuts: ranking.cuts(model),
            confusion: self.confusion,
        })
    }

    /// `total` is the weight of the rows kept.
    fn of_classes(&self, model: &Model, total: f64) -> Figures {
        let kept = &self.kept;
        let sums = &self.sums;
        let mut shares = vec![0.0; model.classes().len()];
        (0..kept.len()).for_each(|row| shares[kept.targets[row] as usize] += kept.weights[row] / total);
        let entropy = shares.iter().filter(|&&share| share > 0.0).map(|share| -share * share.ln()).sum();
        let areas = self.ranks.iter().zip(shares.len() - self.ranks.len()..);
        let areas: Vec<f64> =
            areas.map(|(ranks, class)| auc(ranks, kept, class)).filter(|area| !area.is_nan()).collect();
        let impurity = (1.0 - dot(&shares, &shares)) / if shares.len() == 2 { 2.0 } else { 1.0 };
        let area = areas.iter().sum::<f64>() / areas.len() as f64;
        let commonest =
            (0..shares.len()).fold(0, |best, class| if shares[class] > shares[best] { class } else { best });
        let guess = model.threshold().map_or(commonest, |threshold| usize::from(shares[1] > threshold));
        let guessed = |share: &f64| (0..self.confusion.len()).map(|class| f64::from(class == guess) * share).collect();
        let null = precision_and_recall(&shares.iter().take(self.confusion.len()).map(guessed).collect::<Vec<_>>());
        let (precision, recall) = precision_and_recall(&self.confusion);
        vec![
            ("accuracy", sums.correct / sums.weight, shares.iter().copied().fold(0.0, f64::max) * total / sums.weight),
            ("log_loss", sums.loss / total, entropy),
            ("auc", area, 0.5),
            ("brier", sums.squared_error / total, impurity),
            ("gini", if shares.len() == 2 { 2.0 * area - 1.0 } else { f64::NAN }, 0.0),
            ("precision", precision, null.0),
            ("recall", recall, null.1),
        ]
    }

    fn of_numbers(&self, model: &Model, total: f64) -> Result<Figures> {
        let family = model.judged_family();
        let kept = &self.kept;
        let sums = &self.sums;
        let work = Work::serial();
        let layout = Layout { features: 0, outputs: 1, intercept: true };
        let source = Arc::new(Source::Memory(kept.slice(0..kept.len())));
        let objective = RowObjective::new(&work, source, family, layout, Profile::default())?;
        let nothing_to_explain = total == 0.0 || (family.has_log_link() && objective.sums.targets[0] == 0.0);
        let (null_loss, intercept) = match nothing_to_explain {
            true => (0.0, f64::NEG_INFINITY),
            false => null_model(&work, &objective).map(|null| (null.loss, null.coefficients[0]))?,
        };
        let (mut squared, mut absolute) = (0.0, 0.0);
        for row in (0..kept.len()).filter(|&row| kept.weights[row] > 0.0) {
            let exposure = self.exposures.get(row).copied().unwrap_or(1.0);
            let mean = family.mean(intercept + kept.offsets.get(row).unwrap_or(&0.0));
            let error = (mean - kept.targets[row]).abs();
            squared += kept.weights[row] * exposure * error * error;
            absolute += kept.weights[row] * error;
        }
        let explained = if null_loss > 0.0 { 1.0 - sums.loss / total / null_loss } else { f64::from(sums.loss == 0.0) };
        Ok(vec![
            ("deviance", 2.0 * sums.loss / total, 2.0 * null_loss),
            ("rmse", (sums.squared_error / sums.weight).sqrt(), (squared / sums.weight).sqrt()),
            ("mae", sums.absolute_error / sums.weight, absolute / sums.weight),
            ("explained_deviance", explained, 0.0),
        ])
    }
}

/// Of the second of two classes, or the means over those of more that occur or are predicted. A share of nothing is 0.
fn precision_and_recall(confusion: &[Vec<f64>]) -> (f64, f64) {
    let mut precision = 0.0;
    let mut recall = 0.0;
    let mut count = 0.0;
    for class in usize::from(confusion.len() == 2)..confusion.len() {
        let predicted: f64 = confusion.iter().map(|weights| weights[class]).sum();
        let actual = confusion[class].iter().sum::<f64>();
        let hits = confusion[class][class];
        if hits > 0.0 {
            precision += hits / predicted;
            recall += hits / actual;
        }
        count += f64::from(predicted + actual > 0.0 || confusion.len() == 2);
    }
    (precision / count, recall / count)
}

/// The chance that a row of `class` ranks above one of another class, with ties as halves.
fn auc(ranks: &[f64], rows: &Rows<'_>, class: usize) -> f64 {
    let mut order: Vec<usize> = (0..ranks.len()).collect();
    order.sort_unstable_by(|&a, &b| ranks[a].total_cmp(&ranks[b]));
    let mut area = 0.0;
    let mut positives = 0.0;
    let mut negatives = 0.0;
    for tied in order.chunk_by(|&a, &b| ranks[a] == ranks[b]) {
        let rows_of = |wanted: bool| tied.iter().filter(move |&&row| (rows.targets[row] == class as f64) == wanted);
        let [inside, outside] = [true, false].map(|wanted| rows_of(wanted).map(|&row| rows.weights[row]).sum::<f64>());
        area += inside * (negatives + outside / 2.0);
        positives += inside;
        negatives += outside;
    }
    area / (positives * negatives)
}
