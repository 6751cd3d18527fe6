//! A fitted model of tables: linear, additive, kernel or neuron.

mod additive;
mod anova;
mod column_sizes;
mod contributions;
mod covariance;
mod delta_method;
mod describe;
mod edited;
mod evaluation;
mod experience;
mod extrapolation;
pub(crate) mod file;
mod format;
mod intervals;
mod join;
mod kernel_terms;
mod lower;
mod marginal;
mod margins;
mod migrate;
mod noise_model;
mod predict_interval;
mod residuals;
mod signature;
mod survival;
mod unseen;
mod warm_start;

mod plan;
mod predict;
mod reasons;
mod row_scorer;
mod shapes;
mod summary;
mod targets;

use std::sync::Arc;
use std::time::Instant;

pub use additive::AdditiveTerm;
pub(crate) use additive::{Additive, NodeCovariance, Uncertainty};
pub(crate) use anova::Deviance;
pub use anova::{Anova, AnovaRow, anova};
pub(crate) use covariance::Covariance;
pub use describe::Term;
pub use edited::Edited;
pub use evaluation::{
    Comparison, Cut, Evaluation, Group, Judgement, Metric, Metrics, Outcome, Ranking, RiskGroup, Stability,
    StabilityBand,
};
pub(crate) use experience::{Experience, Pool, tally_nodes};
pub use file::ModelKind;
use file::{FORMAT, Header};
pub(crate) use intervals::{Intervals, Residuals, Scatter};
pub(crate) use lower::Scoring;
pub(crate) use noise_model::NoiseModel;
use osculate_engine::objective::RowObjective;
pub(crate) use plan::{PredictionPlan, Predictor};
pub use predict::{Cell, Predictions};
pub use predict_interval::IntervalKind;
pub use reasons::{Adverse, Reason};
pub use residuals::ResidualKind;
pub use row_scorer::RowScorer;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use shapes::{Shape, ShapeAxis};
pub(crate) use signature::Signature;
pub use summary::{StandardErrors, Summary, TermTest};

use crate::capabilities::{Feature, Kind, Uses};
pub use crate::encode::ColumnRole;
use crate::encode::Encoder;
use crate::{Error, Label, Observer, Report, Result};

/// What a fit may be given beside its data.
#[derive(Default)]
#[non_exhaustive]
pub struct Run<'a> {
    /// Sees progress, and can cancel.
    pub observer: Option<Observer<'a>>,
    /// A linear model to start from. Features that it lacks start at zero. It is ignored if its loss or classes differ.
    /// Or an additive model, which a fit with `bands` then cuts into bands in place of one of its own.
    pub warm_start: Option<&'a Model>,
    /// When the clock of a time limit started, if that was before the call.
    #[doc(hidden)]
    pub started: Option<Instant>,
}

/// A fitted linear or additive model, kernel machine or neuron. It is `Send + Sync`, and holds all that prediction
/// needs.
#[derive(Clone, Debug)]
pub struct Model {
    plan: PredictionPlan,
    header: Header,
    separating: Vec<usize>,
    summary: Option<Arc<Summary>>,
    intervals: Option<Arc<Intervals>>,
    /// That of a linear or additive model's data, from format 3 on.
    signature: Option<Signature>,
    /// For the Cox loss: the logarithm of the cumulative hazard at a score of 0, for each `Exit` from its timeline.
    log_hazards: Option<Arc<[f64]>>,
    /// That of a linear or additive model of one target, from format 3 on.
    experience: Option<Arc<Experience>>,
    threads: Option<usize>,
}

impl Model {
    /// `coefficients` need not have intercepts.
    pub(crate) fn new(
        kind: ModelKind,
        encoder: Encoder,
        predictor: Predictor,
        coefficients: Vec<f64>,
        settings: &impl Serialize,
    ) -> Result<Self> {
        let mut plan = PredictionPlan::new(encoder, predictor, coefficients);
        plan.coefficients.resize((plan.width() + 1) * plan.outputs(), 0.0);
        if !plan.coefficients.iter().all(|coefficient| coefficient.is_finite()) {
            return Err(Error::data("the coefficients overflow double precision: rescale the columns or the target"));
        }
        let settings = serde_json::to_value(settings).map_err(|error| Error::Model(error.to_string()))?;
        let header = Header { format: FORMAT, release: crate::VERSION.into(), kind, settings, attributes: [].into() };
        plan.fold_intercept_into_thresholds();
        Ok(Self::bare(plan, header, None))
    }

    /// With nothing that inference adds.
    fn bare(plan: PredictionPlan, header: Header, threads: Option<usize>) -> Self {
        Self {
            plan,
            header,
            separating: Vec::new(),
            summary: None,
            intervals: None,
            signature: None,
            log_hazards: None,
            experience: None,
            threads,
        }
    }

    /// A model on the columns themselves, from coefficients as an objective has them.
    pub(crate) fn linear(
        encoder: &Encoder,
        objective: &RowObjective<'_>,
        mut coefficients: Vec<f64>,
        settings: &impl Serialize,
    ) -> Result<Self> {
        objective.profile.move_intercepts(&mut coefficients, objective.layout.outputs, -1.0);
        balance_intercepts(&mut coefficients[objective.layout.weights()..]);
        let kind = if objective.family.activation().is_some() { ModelKind::Neuron } else { ModelKind::Linear };
        Self::new(kind, encoder.with_family(objective.family), Predictor::Linear, coefficients, settings)
    }

    /// Lays out the coefficients of a report's path as [`Model::coefficients`] does.
    pub(crate) fn restate_path(&self, report: &mut Report) {
        for tried in report.path.iter_mut().flat_map(|path| &mut path.coefficients) {
            *tried = by_output(tried, &self.order(), self.outputs());
        }
    }

    /// What is true of it, for the table of capabilities.
    pub(crate) fn uses(&self) -> Uses {
        let kind = match self.plan.predictor {
            Predictor::Linear if self.kind() == ModelKind::Neuron => Kind::Neuron,
            Predictor::Linear => Kind::Linear,
            Predictor::Additive { .. } => Kind::Additive,
            Predictor::Kernel(_) => Kind::Kernel,
            Predictor::LearnedKernel { .. } => Kind::LearnedKernel,
        };
        Uses::new(kind)
            .with_family(self.plan.family())
            .with_if(Feature::Hashing, self.encoder().encoding.hash_bits.is_some())
            .with_if(Feature::Text, self.encoder().encoding.has_text())
            .with_if(Feature::SeveralTargets, !self.encoder().response.targets.is_empty())
    }

    /// Refuses a use that this model does not have.
    #[doc(hidden)]
    pub fn require(&self, feature: Feature) -> Result<()> {
        self.uses().with(feature).check()
    }

    /// Linear, additive, kernel or neuron.
    pub fn kind(&self) -> ModelKind {
        self.header.kind
    }

    /// The classes, in the order of the probabilities. The last of two is the positive one. Empty for a regression.
    pub fn classes(&self) -> &[Label] {
        &self.encoder().response.classes
    }

    /// Scores a row: one for each class of a softmax, or for each of several targets, else one.
    pub fn outputs(&self) -> usize {
        self.plan.outputs()
    }

    fn order(&self) -> Vec<usize> {
        if self.plan.is_linear() { self.encoder().encoding.order() } else { (0..self.plan.width()).collect() }
    }

    /// For each output in turn, a coefficient for each of [`Model::coefficient_names`], or for each centre of a kernel.
    pub fn coefficients(&self) -> Vec<f64> {
        by_output(&self.plan.coefficients, &self.order(), self.outputs())
    }

    /// One for each output.
    pub fn intercepts(&self) -> &[f64] {
        &self.plan.coefficients[self.plan.coefficients.len() - self.outputs()..]
    }

    /// Replaces what [`Model::coefficients`] and [`Model::intercepts`] give. A change drops the stored summary,
    /// and what intervals need.
    pub fn set_coefficients(&mut self, coefficients: &[f64], intercepts: &[f64]) -> Result<()> {
        self.check_counts(coefficients, intercepts)?;
        let laid_out = by_feature(coefficients, intercepts, &self.order())?;
        if laid_out != self.plan.coefficients {
            self.plan.coefficients = laid_out;
            self.summary = None;
            self.intervals = None;
            self.signature = None;
            self.log_hazards = None;
            self.experience = self.experience().map(|experience| experience.without_departures().into());
        }
        Ok(())
    }

    fn check_counts(&self, coefficients: &[f64], intercepts: &[f64]) -> Result<()> {
        let outputs = self.outputs();
        let features = self.plan.coefficients.len() / outputs - 1;
        if coefficients.len() == features * outputs && intercepts.len() == outputs {
            return Ok(());
        }
        let given = format!("{} with {}", coefficients.len(), intercepts.len());
        let problem = format!("must number {outputs} x {features}, with {outputs} intercepts, not {given}");
        Err(Error::setting("the coefficients", problem))
    }

    /// The probability above which the positive one of two classes is predicted, if it is not a half.
    pub fn threshold(&self) -> Option<f64> {
        self.plan.threshold
    }

    /// Moves the cut between two classes, for prediction, metrics, the file and the exports. `None` is a half.
    pub fn set_threshold(&mut self, threshold: Option<f64>) -> Result<()> {
        match threshold {
            Some(_) if self.classes().len() != 2 || self.plan.family().probability_link().is_none() => {
                return Err(Error::setting("threshold", "needs a logistic model of two classes"));
            }
            Some(share) if !(0.0 < share && share < 1.0) => {
                return Err(Error::setting("threshold", format!("must be above 0 and below 1, not {share}")));
            }
            _ => self.plan.threshold = threshold.filter(|&share| share != 0.5),
        }
        Ok(())
    }

    /// The summary that was kept at the fit, if any.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_deref()
    }

    /// Every setting as resolved, as a JSON object.
    pub fn settings_json(&self) -> String {
        self.header.settings.to_string()
    }

    /// The same, as the settings of its kind of estimator.
    pub(crate) fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.header.settings).map_err(file::damaged)
    }

    /// Corrects one of the options that it records.
    pub(crate) fn set_option(&mut self, name: &str, value: serde_json::Value) {
        self.header.settings["options"][name] = value;
    }

    /// The release of Osculate that fitted it.
    pub fn release(&self) -> &str {
        &self.header.release
    }

    /// A note that was kept with [`Model::set_attribute`].
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.header.attributes.get(name).map(String::as_str)
    }

    /// Keeps a short note of the caller's own in the model and its file.
    pub fn set_attribute(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.header.attributes.insert(name.into(), value.into());
    }

    /// Sets the threads that prediction of many rows uses, which by default are as for a fit. It is not saved.
    pub fn set_threads(&mut self, threads: Option<usize>) {
        self.threads = threads;
    }

    pub(crate) fn threads(&self) -> Option<usize> {
        self.threads
    }

    pub(crate) fn encoder(&self) -> &Encoder {
        &self.plan.encoder
    }

    pub(crate) fn plan(&self) -> &PredictionPlan {
        &self.plan
    }

    pub(crate) fn separating(&self) -> &[usize] {
        &self.separating
    }

    pub(crate) fn set_separating(&mut self, separating: Vec<usize>) {
        self.separating = separating;
    }

    pub(crate) fn set_summary(&mut self, summary: Summary) {
        self.summary = Some(Arc::new(summary));
    }

    pub(crate) fn set_intervals(&mut self, intervals: Option<Intervals>) {
        self.intervals = intervals.map(Arc::new);
    }

    pub(crate) fn signature(&self) -> Option<&Signature> {
        self.signature.as_ref()
    }

    pub(crate) fn set_signature(&mut self, signature: Signature) {
        self.signature = Some(signature);
    }

    pub(crate) fn remember_left_out(&mut self, rows: &[usize]) {
        self.signature.iter_mut().for_each(|signature| signature.left_out = rows.to_vec());
    }

    /// Keeps only what prediction needs.
    fn forget_errors(&mut self) {
        self.summary = None;
        self.intervals = None;
        self.signature = None;
        if let Predictor::Additive { additive, .. } = &mut self.plan.predictor {
            Arc::make_mut(additive).uncertainty = None;
        }
    }

    /// Feature-major, with the intercepts.
    pub(crate) fn raw_coefficients(&self) -> &[f64] {
        &self.plan.coefficients
    }

    /// The coefficients as an objective on the same features has them.
    pub(crate) fn coefficients_for(&self, objective: &RowObjective<'_>) -> Vec<f64> {
        let mut coefficients = self.plan.coefficients[..objective.layout.len()].to_vec();
        objective.profile.move_intercepts(&mut coefficients, self.outputs(), 1.0);
        coefficients
    }
}

/// Makes those of a softmax sum to zero.
pub(crate) fn balance_intercepts(intercepts: &mut [f64]) {
    let mean = if intercepts.len() > 1 { intercepts.iter().sum::<f64>() / intercepts.len() as f64 } else { 0.0 };
    intercepts.iter_mut().for_each(|intercept| *intercept -= mean);
}

/// The inverse of `by_output`, with the intercepts after it.
fn by_feature(coefficients: &[f64], intercepts: &[f64], order: &[usize]) -> Result<Vec<f64>> {
    if !coefficients.iter().chain(intercepts).all(|value| value.is_finite()) {
        return Err(Error::setting("the coefficients", "must be finite"));
    }
    let mut laid_out = vec![0.0; coefficients.len() + intercepts.len()];
    for (output, row) in coefficients.chunks_exact(order.len().max(1)).enumerate() {
        order.iter().zip(row).for_each(|(feature, &value)| laid_out[feature * intercepts.len() + output] = value);
    }
    laid_out[coefficients.len()..].copy_from_slice(intercepts);
    Ok(laid_out)
}

fn by_output(coefficients: &[f64], order: &[usize], outputs: usize) -> Vec<f64> {
    let mut out = vec![0.0; order.len() * outputs];
    for (place, feature) in order.iter().enumerate() {
        (0..outputs).for_each(|output| out[output * order.len() + place] = coefficients[feature * outputs + output]);
    }
    out
}
