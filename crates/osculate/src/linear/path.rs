//! The coefficients of a linear model at each of many alphas, on all the rows.

use osculate_engine::newton::{Control, Newton, State};
use osculate_engine::objective::Objective;
use serde::Serialize;

use super::LinearSettings;
use super::steps::PosedLinear;
use crate::capabilities::Feature;
use crate::{Alpha, Data, Error, Label, Model, Note, Observer, Result, Status, pipeline};

/// By default there are so many alphas, and the last is this share of the first on tall data, or on wide data.
const ALPHAS: usize = 100;
const TALL_SPAN: f64 = 1e-4;
const WIDE_SPAN: f64 = 1e-2;
/// The first is this many times the least that empties a lasso, so that rounding lets nothing in.
const MARGIN: f64 = 1.001;
/// A ridge never empties a model, so its path begins where that of this L1 share would.
const LEAST_L1_SHARE: f64 = 1e-3;

/// What a linear model's coefficients are at each of some alphas.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CoefficientPath {
    /// Falling.
    pub alphas: Vec<f64>,
    /// See [`Model::coefficient_names`].
    pub names: Vec<String>,
    /// The classes, in the order of the coefficients of a softmax.
    pub classes: Vec<Label>,
    /// For each alpha in turn, what [`Model::coefficients`] would be.
    #[serde(skip)]
    pub coefficients: Vec<f64>,
    /// The same for the intercepts, or for the thresholds of ordered classes.
    pub intercepts: Vec<f64>,
    /// The objective at each alpha.
    pub objectives: Vec<f64>,
    /// An estimate of how far each is above its minimum.
    pub gaps: Vec<f64>,
    /// What the user should know of the data.
    pub warnings: Vec<Note>,
    /// Says so if the fit at some alpha did not converge.
    pub message: Option<String>,
}

impl LinearSettings {
    /// Fits every alpha of [`Alpha::Among`], each from the one before. For any other alpha it takes 100, from the least
    /// that leaves no coefficient in a lasso. No rows are held out, and none of the alphas is chosen.
    pub fn path(&self, data: Data<'_>, observer: Option<Observer<'_>>) -> Result<CoefficientPath> {
        let among = if let Alpha::Among(alphas) = &self.alpha { alphas.clone() } else { Vec::new() };
        if let Some(alpha) = among.iter().find(|alpha| !(alpha.is_finite() && **alpha > 0.0)) {
            return Err(Error::setting("alpha", format!("must be above 0 all along a path, not {alpha}")));
        }
        let settings = pipeline::completed(&Self { alpha: Alpha::Auto, ..self.clone() })?;
        let uses = pipeline::uses(&settings, data)?.with(Feature::Path);
        uses.check()?;
        let work = &settings.options.work(observer)?;
        let (prepared, ()) = pipeline::encode(&settings, work, data, uses)?;
        let mut problem = PosedLinear::new(&settings, work, &prepared)?.problem;
        problem.control = problem.control.rough();
        let Control { saturated, .. } = problem.control;
        let (layout, null) = (problem.objective.layout, problem.null.coefficients.clone());

        let mut path =
            CoefficientPath { alphas: among, warnings: prepared.report().warnings, ..CoefficientPath::default() };
        if path.alphas.is_empty() {
            let gradient = problem.objective.smoothed(f64::MIN_POSITIVE.sqrt()).evaluate(work, null.clone())?.gradient;
            let first =
                MARGIN * problem.penalty.emptying_alpha(&gradient, LEAST_L1_SHARE).max(f64::MIN_POSITIVE / TALL_SPAN);
            let span = if problem.objective.sums.rows > layout.features { TALL_SPAN } else { WIDE_SPAN };
            path.alphas = (0..ALPHAS).map(|step| first * span.powf(step as f64 / (ALPHAS - 1) as f64)).collect();
        }
        path.alphas.sort_by(|a, b| b.total_cmp(a));
        let count = path.alphas.len();
        let _kept = work.memory.reserve((16 * count * layout.len()) as f64, || {
            format!("{} coefficients at each of {count} alphas", layout.len())
        })?;
        path.coefficients.reserve_exact(count * layout.weights());

        // A loss with parameters of its own, or with a kink, has a solver around Newton's.
        let (objective, penalty) = (problem.objective.clone(), problem.penalty.clone());
        let mut newton = objective
            .family
            .is_fixed()
            .then(|| Newton::new(work, &objective, &penalty, problem.control, null, true))
            .transpose()?;
        let mut start = None;
        for alpha in path.alphas.clone() {
            problem.penalty = penalty.with_alpha(alpha);
            let (coefficients, value, termination) = match &mut newton {
                Some(newton) => {
                    newton.history.clear();
                    let termination = newton.solve(&problem.penalty)?;
                    (newton.point.coefficients.clone(), newton.point.value + saturated, termination)
                }
                None => {
                    let found = problem.minimise(work, start.take(), &mut Vec::new())?;
                    start = Some(State::at(found.point.coefficients.clone()));
                    (found.point.coefficients, found.point.value + problem.control.saturated, found.termination)
                }
            };
            if termination.status != Status::Converged {
                path.message.get_or_insert_with(|| {
                    format!(
                        "some fits did not converge: the first, at an alpha of {alpha:.3e}, ended with the status {}",
                        termination.status
                    )
                });
            }

            // Its settings are not wanted, and may be as long as its coefficients.
            let model = Model::linear(&prepared.encoder, &problem.objective, coefficients, &())?;
            if path.objectives.is_empty() {
                (path.names, path.classes) = (model.coefficient_names(), model.classes().to_vec());
            }
            path.coefficients.extend(model.coefficients());
            path.intercepts.extend(if model.thresholds().is_empty() { model.intercepts() } else { model.thresholds() });
            path.objectives.push(value);
            path.gaps.push(termination.gap);
        }
        Ok(path)
    }
}
