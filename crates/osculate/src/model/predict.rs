//! Prediction, blocked and threaded.

use std::borrow::Cow;

use osculate_engine::design::{Features, Rows, Source, View};
use osculate_engine::link::{Link, ProbabilityLink};
use osculate_engine::loss::Thresholds;
use osculate_engine::pass::Scores;
use osculate_numerics::work::Work;

use super::unseen::Widening;
use super::{Model, PredictionPlan, Predictor};
use crate::encode::{Far, Unseen};
use crate::{Column, Error, Label, Observer, Result, Table};

/// One value of a row. A number, a `bool` or text converts with `into()`, and so does an `Option` of one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// A number, or a date as days since 1970.
    Number(f64),
    /// A level, or a number as text, where true and false are 1 and 0.
    Text(&'a str),
    /// No value.
    Missing,
}

osculate_numerics::variants_from!(Cell<'a>: f64 => Number, &'a str => Text);

impl From<bool> for Cell<'_> {
    fn from(value: bool) -> Self {
        // Text serves a numeric column as well as a categorical one.
        Self::Text(if value { "true" } else { "false" })
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl Cell<'_> {
    pub(super) fn column(self, name: &str) -> Column<'static> {
        match self {
            Self::Number(value) => Column::numbers(name, vec![value]),
            Self::Text(text) => Column::categories(name, [text]),
            Self::Missing => Column::numbers(name, vec![f64::NAN]),
        }
    }
}

/// What a model makes of some rows. Like an index into a slice, a `row` must be below [`Predictions::rows`].
#[derive(Clone, Debug)]
pub struct Predictions<'m> {
    plan: &'m PredictionPlan,
    scores: Vec<f64>,
    exposures: Option<Vec<f64>>,
    unseen: Unseen,
    far: Far,
}

/// How the scores of one row give the probabilities of its classes.
#[derive(Clone, Copy)]
enum ClassLaw<'m> {
    Two(&'static dyn ProbabilityLink),
    Ordered(&'m Thresholds, Link),
    /// With the highest score, and the odds of all other classes against its own.
    Softmax {
        top: f64,
        others: f64,
    },
}

/// The position of the first of the highest scores.
fn highest(scores: &[f64]) -> usize {
    (0..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}

impl<'m> Predictions<'m> {
    /// With room for the row that `set_row` gives it.
    pub(super) fn of_one_row(plan: &'m PredictionPlan) -> Self {
        let exposures = plan.encoder.response.sides.exposure.as_ref().map(|_| vec![1.0]);
        Self { plan, scores: vec![0.0; plan.outputs()], exposures, unseen: Unseen::default(), far: Far::default() }
    }

    /// Replaces the only row, without allocating.
    pub(super) fn set_row(&mut self, scores: impl Iterator<Item = f64>, exposure: Option<f64>) {
        self.scores.iter_mut().zip(scores).for_each(|(own, score)| *own = score);
        self.exposures.iter_mut().zip(exposure).for_each(|(own, exposure)| own[0] = exposure);
        self.unseen.clear();
        self.far.clear();
    }

    /// The same rows under a plan that differs only in its loss, with each score of one output changed.
    pub(super) fn moved<'p>(
        &self,
        plan: &'p PredictionPlan,
        output: usize,
        change: impl Fn(f64) -> f64,
    ) -> Predictions<'p> {
        let mut scores = self.scores.clone();
        scores.iter_mut().skip(output).step_by(plan.outputs()).for_each(|score| *score = change(*score));
        Predictions { plan, scores, exposures: self.exposures.clone(), unseen: Unseen::default(), far: Far::default() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.scores.len() / self.plan.outputs()
    }

    /// [`Model::outputs`] scores for each row in turn, with any offset.
    pub fn scores(&self) -> &[f64] {
        &self.scores
    }

    fn of_row(&self, row: usize) -> &[f64] {
        &self.scores[row * self.plan.outputs()..][..self.plan.outputs()]
    }

    /// For a regression: the mean of a row, times any exposure. With several targets, it is that of the first.
    pub fn mean(&self, row: usize) -> f64 {
        self.mean_at(row, self.of_row(row)[0])
    }

    /// The same for each of [`Model::target_names`], or for the one target.
    pub fn means(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        self.of_row(row).iter().map(move |&score| self.mean_at(row, score))
    }

    fn mean_at(&self, row: usize, score: f64) -> f64 {
        let mean = self.plan.encoder.response.family.mean(score);
        let exposure = self.exposures.as_ref().map_or(1.0, |exposures| exposures[row]);
        if exposure == 0.0 { 0.0 } else { mean * exposure }
    }

    /// For a classifier: the position in [`Model::classes`] of a row's most likely class, or of the one that
    /// [`Model::threshold`] gives.
    pub fn class(&self, row: usize) -> usize {
        if let Some((thresholds, link)) = self.plan.family().ordering() {
            return thresholds.likeliest(link, self.of_row(row)[0]);
        }
        match self.of_row(row) {
            [score] => usize::from(*score > self.plan.cut()),
            scores => highest(scores),
        }
    }

    /// The most likely class of a row, or `None` for a regression.
    pub fn label(&self, row: usize) -> Option<&'m Label> {
        self.plan.encoder.response.classes.get(self.class(row))
    }

    /// The logarithm of each class's probability for a row. Empty for a regression.
    pub fn log_probabilities(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        let (scores, law) = (self.of_row(row), self.class_law(row));
        (0..self.plan.encoder.response.classes.len()).map(move |class| match law {
            ClassLaw::Two(link) => -link.log_losses(scores[0])[class].value,
            ClassLaw::Ordered(thresholds, link) => thresholds.log_probability(link, class, scores[0]),
            ClassLaw::Softmax { top, others } => scores[class] - top - others.ln_1p(),
        })
    }

    /// Each class's probability for a row. Empty for a regression.
    pub fn probabilities(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        let (scores, law) = (self.of_row(row), self.class_law(row));
        (0..self.plan.encoder.response.classes.len()).map(move |class| match law {
            ClassLaw::Two(link) => link.probabilities(scores[0])[class],
            ClassLaw::Ordered(thresholds, link) => thresholds.log_probability(link, class, scores[0]).exp(),
            ClassLaw::Softmax { top, others } => (scores[class] - top).exp() / (1.0 + others),
        })
    }

    fn class_law(&self, row: usize) -> ClassLaw<'m> {
        if let Some(link) = self.plan.family().probability_link() {
            return ClassLaw::Two(link);
        }
        if let Some((thresholds, link)) = self.plan.family().ordering() {
            return ClassLaw::Ordered(thresholds, link);
        }
        let scores = self.of_row(row);
        let best = highest(scores);
        let others = scores.iter().enumerate().filter(|(class, _)| *class != best);
        ClassLaw::Softmax { top: scores[best], others: others.map(|(_, score)| (score - scores[best]).exp()).sum() }
    }

    /// For each column with levels that training lacked: its name, one such level,
    /// and how many rows had one.
    pub fn unseen(&self) -> &[(String, String, usize)] {
        &self.unseen
    }

    /// For each column with cells far outside the range of training: its name, one such cell, and how many rows had
    /// one.
    pub fn far(&self) -> &[(String, String, usize)] {
        &self.far
    }
}

impl Model {
    /// Predicts every row of a table. Columns are matched by name, and others are ignored.
    pub fn predict(&self, table: &Table<'_>) -> Result<Predictions<'_>> {
        self.predict_with(table, None, None)
    }

    /// The same, with the offsets that a model fitted with them needs, or with an observer that can cancel.
    pub fn predict_with(
        &self,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
        observer: Option<Observer<'_>>,
    ) -> Result<Predictions<'_>> {
        self.plan.predict(&Work::new(self.threads, Some(u64::MAX), observer), table, offsets)
    }

    /// Predicts one row of named values, on the calling thread.
    pub fn predict_row(&self, cells: &[(&str, Cell<'_>)]) -> Result<Predictions<'_>> {
        self.predict_cells(cells, None)
    }

    pub(super) fn predict_cells(&self, cells: &[(&str, Cell<'_>)], offset: Option<&[f64]>) -> Result<Predictions<'_>> {
        let mut table = Table::from_columns(cells.iter().map(|(name, cell)| cell.column(name)).collect())?;
        if let Some(width) = self.matrix_width() {
            let in_order = (0..width).map(|index| table.remove(&format!("x{index}"))).collect::<Result<_>>()?;
            table = Table::from_columns(in_order)?;
        }
        self.plan.predict(&Work::serial(), &table, offset)
    }
}

impl PredictionPlan {
    pub(super) fn predict(
        &self,
        work: &Work<'_>,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
    ) -> Result<Predictions<'_>> {
        self.predict_by(work, table, offsets, |rows, widening| self.sweep(work, rows, &self.coefficients, widening))
    }

    pub(super) fn sweep(
        &self,
        work: &Work<'_>,
        rows: Rows<'_>,
        coefficients: &[f64],
        widening: Option<&Widening>,
    ) -> Result<Vec<f64>> {
        if let Some(widening) = widening {
            return widening.plan.sweep(work, rows, &widening.coefficients(coefficients), None);
        }
        let view = View::of(self.predictor.design());
        Ok(Source::Memory(rows).sweep(work, &view, &Scores { coefficients, outputs: self.outputs() })?.0.0)
    }

    /// Those of a table, which with unseen levels are the features of a widening.
    pub(super) fn features<'t>(
        &self,
        work: &Work<'_>,
        table: &'t Table<'_>,
        checked: bool,
        unseen: &mut Unseen,
    ) -> Result<(Features<'t>, Option<&Widening>)> {
        // Other columns are encoded faster than a thread wakes.
        let serial = Work::serial();
        let work = if self.encoder.encoding.has_text() { work } else { &serial };
        let features = self.encoder.encoding.features_on(work, table, checked, None, unseen)?;
        let Some(widening) = (!unseen.is_empty()).then(|| self.widening()).flatten() else {
            return Ok((features, None));
        };
        Ok((
            widening.plan.encoder.encoding.features_on(work, table, true, None, &mut Unseen::default())?,
            Some(widening),
        ))
    }

    /// The scores of a linear model under other coefficients, with no offsets.
    pub(super) fn sums(&self, work: &Work<'_>, table: &Table<'_>, coefficients: &[f64]) -> Result<Vec<f64>> {
        let (features, widening) = self.features(work, table, true, &mut Unseen::default())?;
        self.sweep(work, Rows { features, ..Rows::default() }, coefficients, widening)
    }

    /// `score` turns the encoded rows into scores. With unseen levels, they have the features of a widening.
    pub(super) fn predict_by(
        &self,
        work: &Work<'_>,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
        score: impl FnOnce(Rows<'_>, Option<&Widening>) -> Result<Vec<f64>>,
    ) -> Result<Predictions<'_>> {
        let encoder = &self.encoder;
        let unmarked = table.without_marks(&encoder.encoding.missing_values);
        let table = unmarked.as_ref().unwrap_or(table);
        let mut unseen = Unseen::default();
        // Cells within their limits are finite too, so one look at a matrix is enough.
        let is_within = encoder.encoding.has_within_limits(table);
        let (features, widening) = self.features(work, table, !is_within, &mut unseen)?;
        let far = if is_within { Far::default() } else { encoder.encoding.far_cells(table) };
        let rows = Rows { features, offsets: encoder.response.offsets(table, offsets)?, ..Rows::default() };
        let rows = match &self.predictor {
            Predictor::LearnedKernel { embedding, .. } => embedding.apply(rows),
            _ => rows,
        };
        let scores = score(rows, widening)?;
        if let Some(index) = scores.iter().position(|score| !score.is_finite()) {
            return Err(Error::data("its values are so large that the score overflows").in_row(index / self.outputs()));
        }
        let exposures = encoder.response.sides.exposures(table)?.map(Cow::into_owned);
        Ok(Predictions { plan: self, scores, exposures, unseen, far })
    }
}
