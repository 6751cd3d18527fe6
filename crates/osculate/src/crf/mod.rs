//! Linear-chain conditional random fields, with the features and the objective of CRFsuite.

mod features;
mod format;
mod lattice;
mod metrics;
mod model;
mod objective;
mod sequences;
mod states;
mod template;
#[cfg(test)]
mod tests;
mod vocabulary;

use features::Features;
pub use metrics::{EntityCounts, TaggingMetrics};
pub use model::CrfModel;
use objective::ChainObjective;
use osculate_engine::newton::{Control, Newton};
use osculate_engine::objective::Objective;
use osculate_engine::penalty::Penalty;
use osculate_engine::settings::not_negative;
use osculate_numerics::work::Work;
pub use sequences::Sequences;
use serde::{Deserialize, Serialize};
pub use template::Template;

use crate::{Error, Options, Report, Result, Run, Status, time_limit};

/// Its proof is for a gap many times the true one, so this already ends below where CRFsuite stops.
const DEFAULT_TOL: f64 = 1e-5;

/// Settings of a linear-chain CRF. It minimises the summed negative log-likelihood + c1 |w|_1 + c2 |w|^2.
///
/// ```
/// use osculate::{CrfModel, CrfSettings, Sequences};
///
/// let mut training = Sequences::new();
/// training.push(&[["word=in", "lower"], ["word=New", "title"], ["word=York", "title"]], &["O", "B-LOC", "I-LOC"])?;
/// training.push(&[["word=to", "lower"], ["word=Oslo", "title"], ["word=now", "lower"]], &["O", "B-LOC", "O"])?;
/// let mut settings = CrfSettings::default();
/// settings.c2 = 0.1;
/// let (model, report) = settings.fit(&training)?;
/// assert!(report.certified);
///
/// let served = CrfModel::from_bytes(&model.to_bytes()?)?;
/// let mut unseen = Sequences::new();
/// unseen.push(&[["word=at", "lower"], ["word=San", "title"], ["word=Remo", "title"]], &[])?;
/// let tags: Vec<&str> = served.predict(&unseen)?[0].iter().map(|&label| served.classes()[label].as_str()).collect();
/// assert_eq!(tags, ["O", "B-LOC", "I-LOC"]);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct CrfSettings {
    /// The strength of the L1 penalty. By default 0.
    pub c1: f64,
    /// The strength of the squared L2 penalty. By default 1.
    #[default(1.0)]
    pub c2: f64,
    /// Whether every attribute has a weight for every label, and not only for those it was seen with.
    pub all_possible_states: bool,
    /// Whether every pair of labels has a weight, and not only those seen next to each other.
    pub all_possible_transitions: bool,
    /// Drops the features whose values sum to less than this in the data. CRFsuite's default is 0, and ours keeps all.
    pub min_freq: Option<f64>,
    /// The gap allowed, as a share of the objective. By default 1e-5.
    pub tol: Option<f64>,
    /// The most Newton steps.
    pub max_iter: Option<usize>,
    /// Seconds. If the whole fit would take longer, the model is that of the largest sample that there is time for.
    pub time_limit: Option<f64>,
    /// By default `OMP_NUM_THREADS`, or else all cores.
    pub threads: Option<usize>,
    /// In bytes. By default half of the machine's memory.
    pub memory_limit: Option<u64>,
}

impl CrfSettings {
    /// Fits a model to labelled sequences. The report's objective and gap are sums over the sequences, its rows are
    /// tokens, and its alpha is c1 + 2 c2.
    pub fn fit(&self, data: &Sequences) -> Result<(CrfModel, Report)> {
        self.fit_with(data, Run::default())
    }

    /// Fits a model with an observer. A warm start is ignored.
    pub fn fit_with(&self, data: &Sequences, run: Run<'_>) -> Result<(CrfModel, Report)> {
        let Some(limit) = self.time_limit else { return self.fit_all(data, run) };
        data.check_labelled()?;
        time_limit::within(limit, (data.len(), data.tokens()), run, |share, run| {
            if share == 1.0 { self.fit_all(data, run) } else { self.fit_all(&data.sample(share)?, run) }
        })
    }

    fn fit_all(&self, data: &Sequences, run: Run<'_>) -> Result<(CrfModel, Report)> {
        let lasso = not_negative("c1", self.c1)?;
        let ridge = not_negative("c2", 2.0 * not_negative("c2", self.c2)?)?;
        let work = self.work(run)?;
        data.check_labelled()?;
        if self.min_freq.is_some_and(|least| !least.is_finite()) {
            return Err(Error::setting("min_freq", "must be a finite number"));
        }
        let features = Features::find(&work, data, self)?;
        if features.len() == 0 && self.min_freq.is_some() {
            return Err(Error::setting("min_freq", "leaves no features"));
        }
        let objective = ChainObjective::new(&work, data, &features, (ridge, lasso > 0.0))?;
        let alpha = lasso + ridge;
        let penalty = Penalty::new(objective.layout(), alpha, if lasso > 0.0 { lasso / alpha } else { 0.0 });
        let mut control =
            Control { tol: self.tol.unwrap_or(DEFAULT_TOL), null: objective.null_loss(), ..Control::default() };
        control.max_steps = self.max_iter.unwrap_or(control.max_steps);

        let mut newton = Newton::new(&work, &objective, &penalty, control, vec![0.0; features.len()], true)?;
        let termination = newton.solve(&penalty)?;
        let resolved = Self { tol: Some(control.tol), max_iter: Some(control.max_steps), ..self.clone() };
        let model = CrfModel::new(data, &features, &newton.point.coefficients, resolved);
        let mut report = Report { rows: data.tokens(), alpha, newton_steps: newton.history.len(), ..Report::default() };
        report.conclude(&work, &control, &termination, &newton.point, newton.history);
        // Below ln 2, every training sequence has more than half of the probability, so scaling up only gains.
        let least_weight = data.weighted().map(|sequence| sequence.2).fold(f64::MAX, f64::min);
        if alpha == 0.0 && features.labels() > 1 && report.objective < least_weight * std::f64::consts::LN_2 {
            report.status = Status::Separable;
            report.message = Some(
                "the sequences are separable: the loss falls for ever as weights grow, so there is no optimum. \
                 The model tags, but its probabilities mean nothing: use a penalty (c2 > 0)"
                    .into(),
            );
        }
        Ok((model, report))
    }

    fn work<'a>(&self, run: Run<'a>) -> Result<Work<'a>> {
        let Self { tol, max_iter, threads, memory_limit, .. } = *self;
        Options { tol, max_iter, threads, memory_limit, ..Options::default() }.work(run.observer)
    }
}
