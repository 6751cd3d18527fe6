//! A fitted model of tables: linear, additive, kernel or neuron.

mod additive;
mod contributions;
mod describe;
mod edited;
pub(crate) mod file;
mod format;
mod intervals;
mod judge;
mod lower;
mod metrics;
mod plan;
mod predict;
mod reasons;
mod row_scorer;
mod shapes;
mod summary;
mod targets;

use std::sync::Arc;

pub use additive::AdditiveTerm;
pub(crate) use additive::{Additive, NodeCovariance, Uncertainty};
pub use describe::Term;
pub use edited::Edited;
pub use file::ModelKind;
use file::{FORMAT, Header};
pub use intervals::IntervalKind;
pub(crate) use intervals::{Covariance, Intervals};
pub use judge::{Breakdown, Comparison, Contest, Cut, Group, Outcome, Ranking};
pub(crate) use lower::Scoring;
pub use metrics::{Evaluation, Metric, Metrics};
use osculate_engine::design::KernelMap;
use osculate_engine::loss::{Family, Link};
use osculate_engine::objective::RowObjective;
use osculate_engine::solve::Problem;
pub(crate) use plan::PredictionPlan;
pub use predict::{Cell, Predictions};
pub use reasons::Reason;
pub use row_scorer::RowScorer;
use serde::Serialize;
pub use shapes::{Shape, ShapeAxis};
pub use summary::{StandardErrors, Summary, TermTest};

pub use crate::encode::ColumnRole;
use crate::encode::Encoder;
use crate::fit::Solution;
use crate::{Error, Label, Observer, Result};

/// What a fit may be given beside its data.
#[derive(Default)]
#[non_exhaustive]
pub struct Run<'a> {
    /// Sees progress, and can cancel.
    pub observer: Option<Observer<'a>>,
    /// A linear model to start from. It is ignored if its features or classes are not those of the data.
    pub warm_start: Option<&'a Model>,
}

/// A fitted linear or additive model, kernel machine or neuron. It is `Send + Sync`, and holds all that prediction needs.
#[derive(Clone, Debug)]
pub struct Model {
    plan: PredictionPlan,
    header: Header,
    separating: Vec<usize>,
    summary: Option<Arc<Summary>>,
    intervals: Option<Arc<Intervals>>,
    threads: Option<usize>,
    /// For a learned kernel, a share for each input of the encoding.
    importances: Vec<f64>,
}

impl Model {
    /// `coefficients` need not have intercepts.
    pub(crate) fn new(
        kind: ModelKind,
        encoder: Encoder,
        kernel: Option<KernelMap>,
        coefficients: Vec<f64>,
        settings: &impl Serialize,
        separating: Vec<usize>,
    ) -> Result<Self> {
        Self::of_plan(kind, PredictionPlan::new(encoder, kernel, coefficients), settings, separating)
    }

    fn of_plan(
        kind: ModelKind,
        mut plan: PredictionPlan,
        settings: &impl Serialize,
        separating: Vec<usize>,
    ) -> Result<Self> {
        plan.coefficients.resize((plan.width() + 1) * plan.outputs(), 0.0);
        if !plan.coefficients.iter().all(|coefficient| coefficient.is_finite()) {
            return Err(Error::data("the coefficients overflow double precision: rescale the columns or the target"));
        }
        let settings = serde_json::to_value(settings).map_err(|error| Error::Model(error.to_string()))?;
        let header = Header { format: FORMAT, release: crate::VERSION.into(), kind, settings, attributes: [].into() };
        plan.fold_intercept_into_thresholds();
        Ok(Self { plan, header, separating, summary: None, intervals: None, importances: Vec::new(), threads: None })
    }

    /// A model on the columns themselves. It takes the solution's coefficients, and restates those of its path.
    pub(crate) fn linear(
        mut encoder: Encoder,
        problem: &Problem<'_>,
        solution: &mut Solution,
        settings: &impl Serialize,
    ) -> Result<Self> {
        let (layout, family) = (problem.objective.layout, problem.objective.family);
        encoder.response.family = family;
        let mut coefficients = std::mem::take(&mut solution.coefficients);
        problem.objective.profile.move_intercepts(&mut coefficients, layout.outputs, -1.0);
        balance_intercepts(&mut coefficients[layout.weights()..]);
        for tried in solution.report.path.iter_mut().flat_map(|path| &mut path.coefficients) {
            *tried = by_output(tried, &encoder.encoding.order(), layout.outputs);
        }
        let kind = if family.activation().is_some() { ModelKind::Neuron } else { ModelKind::Linear };
        Self::new(kind, encoder, None, coefficients, settings, solution.separating.clone())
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
            (self.plan.coefficients, self.summary, self.intervals) = (laid_out, None, None);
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
            Some(_) if self.classes().len() != 2 || self.plan.link() != Link::Logit => {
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

    pub(crate) fn set_importances(&mut self, importances: Vec<f64>) {
        self.importances = importances;
    }

    pub(crate) fn set_summary(&mut self, summary: Option<Summary>) {
        self.summary = summary.map(Arc::new);
    }

    pub(crate) fn set_intervals(&mut self, intervals: Option<Intervals>) {
        self.intervals = intervals.map(Arc::new);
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

    /// A warm start, if this model has the features and classes of a new fit.
    pub(crate) fn start_for(&self, encoder: &Encoder, objective: &RowObjective<'_>) -> Option<Vec<f64>> {
        let own = self.encoder();
        let inputs = |encoder: &Encoder| {
            encoder.encoding.inputs.iter().map(|term| (term.name(), term.basis().shape().widths)).collect::<Vec<_>>()
        };
        let same = self.plan.is_linear()
            && (self.loss(), &own.response.classes) == (encoder.response.family.loss(), &encoder.response.classes)
            && self.outputs() == objective.layout.outputs
            && own.encoding.width() == encoder.encoding.width()
            && inputs(own) == inputs(encoder);
        let mut start = same.then(|| self.coefficients_for(objective))?;
        let first_threshold = |family: &Family| family.thresholds().map(|thresholds| thresholds.as_slice()[0]);
        if let Some((new, old)) = first_threshold(&objective.family).zip(first_threshold(&own.response.family)) {
            start[objective.layout.features] += new - old;
        }
        // A softmax ignores what is common to its classes, and the solver never moves that.
        start.chunks_exact_mut(self.outputs()).for_each(balance_intercepts);
        Some(start)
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
