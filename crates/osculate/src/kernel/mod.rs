//! Kernel machines on Nystrom centres.

mod auto;
mod centers;
mod conformal;
mod pose;

use osculate_engine::design::Precision;
use osculate_engine::named_choices;
pub(crate) use pose::Posed;
use serde::{Deserialize, Serialize};

use crate::clip::{self, Clip, Regression};
use crate::fit::Method;
use crate::linear::Many;
use crate::model::Intervals;
use crate::{Alpha, Data, Dataset, Error, Kernel, Loss, Model, ModelKind, Options, Report, Result, Run, Solver, Table};

named_choices! {
    /// How centres are drawn from the rows.
    Centers, "centers" {
        /// Uniformly, among distinct rows.
        #[default]
        Uniform = "uniform",
        /// By approximate ridge leverage scores.
        Leverage = "leverage",
    }
}

/// The kernel's gamma. A number converts with `into()`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gamma {
    /// The median pair of distinct rows is one length scale apart.
    Median,
    /// 1 / (columns x the variance of all cells), as in scikit-learn's `SVC`.
    Scale,
    /// 1 / columns, likewise.
    Auto,
    /// This number.
    Value(f64),
}

impl From<f64> for Gamma {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

/// Settings of a kernel machine. The penalty is the squared RKHS norm.
///
/// ```
/// use osculate::{Dataset, KernelSettings, Table, Target};
///
/// let x: Vec<f64> = (0..200).map(|i| f64::from(i) / 30.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let (model, _) = KernelSettings::default().fit(&Dataset::new(Table::dense(&x, 1)?, Target::numbers(y))?)?;
///
/// let prediction = model.predict(&Table::dense(vec![2.5], 1)?)?;
/// assert!((prediction.mean(0) - 2.5f64.sin()).abs() < 1e-3);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelSettings {
    /// The loss. By default squared.
    pub loss: Loss,
    /// The strength of the penalty. By default it is chosen.
    #[default(Alpha::Auto)]
    pub alpha: Alpha,
    /// The kernel.
    pub kernel: Kernel,
    /// Its gamma. By default from the median distance.
    #[default(Gamma::Median)]
    pub gamma: Gamma,
    /// In place of `gamma`, one for each feature column in order. A category's holds for all its levels.
    pub column_gammas: Vec<f64>,
    /// For the polynomial kernel.
    #[default(3)]
    pub degree: u32,
    /// For the polynomial kernel.
    #[default(1.0)]
    pub coef0: f64,
    /// By default 2,000 + 3 sqrt(rows), or every distinct row if they are fewer, within the memory limit.
    pub n_centers: Option<usize>,
    /// How centres are drawn.
    pub centers: Centers,
    /// The user's own centres, in place of drawn ones: rows like the data's, or a matrix of its features.
    #[serde(skip)]
    pub given_centers: Option<Table<'static>>,
    /// For the Tweedie loss, from 1 to 2.
    #[default(1.5)]
    pub power: f64,
    /// For the log-cosh loss.
    #[default(1.0)]
    pub scale: f64,
    /// Whether the kernel sees numeric columns at unit variance. By default it does.
    #[default(true)]
    pub standardize: bool,
    /// The optimiser.
    pub solver: Solver,
    /// What to do about wild labels in a regression. By default nothing.
    #[default(Clip::Off)]
    pub clip: Clip,
    /// Settings that all estimators of tables share.
    pub options: Options,
}

impl KernelSettings {
    /// Fits a model.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, or with an observer.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        clip::fit(self, data, run)
    }

    /// The model with these whitened coefficients.
    pub(crate) fn model(&self, posed: &Posed<'_>, coefficients: &[f64]) -> Result<Model> {
        let (objective, (order, coefficients)) = (&posed.problem.objective, posed.dual(coefficients));
        let mut encoder = posed.prepared.encoder.clone();
        encoder.response.family = objective.family;
        let resolved = Self {
            loss: objective.family.loss(),
            alpha: posed.problem.penalty.alpha().into(),
            gamma: if self.kernel == Kernel::Auto { self.gamma } else { posed.map.function.gamma.into() },
            n_centers: Some(order.len()),
            options: self.options.resolved(&posed.problem.control),
            ..self.clone()
        };
        let map = posed.map.on(posed.map.centers.take(&order), Precision::Double);
        Model::new(ModelKind::Kernel, encoder, Some(map), coefficients, &resolved, Vec::new())
    }
}

impl Regression for KernelSettings {
    fn clipping(&self) -> (Clip, Loss, &Options) {
        (self.clip, self.loss, &self.options)
    }

    fn as_pilot(&self, options: Options) -> Self {
        Self { loss: Loss::Squared, alpha: Alpha::Auto, solver: Solver::Newton, options, ..self.clone() }
    }

    fn fit_plainly(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        let work = self.options.work(run.observer)?;
        let many = Many::of(data, self.loss, &self.options, &Method::new(self.alpha, self.solver, &self.options))?;
        if many.is_some() && self.kernel == Kernel::Auto {
            return Err(Error::setting("kernel", "'auto' learns its metric for one target: fit each target alone"));
        }
        self.options.intervals.then(|| Intervals::check(self.loss.typical(), false)).transpose()?;
        let mut posed = self.pose(&work, data)?;
        if let Some(many) = many {
            let (mut targets, solution) = many.solve(&work, &posed.problem, &posed.prepared)?;
            targets.iter_mut().for_each(|target| target.0 = posed.dual(&target.0).1);
            posed.problem.penalty = posed.problem.penalty.with_alpha(solution.report.alpha);
            return Ok((self.model(&posed, &solution.coefficients)?.of_targets(targets)?, solution.report));
        }
        let solution = posed.method.solve(&work, &mut posed.problem, &posed.prepared, None)?;
        let mut model = self.model(&posed, &solution.coefficients)?;
        let calibrate = || conformal::held_out_intervals(&work, &posed.problem, &posed.prepared, &self.options);
        model.set_intervals(self.options.intervals.then(calibrate).transpose()?);
        if let (Some(learned), Some(embedding)) = (&posed.learned, &posed.prepared.encoder.embedding) {
            let (encoding, dual) =
                (&posed.prepared.encoder.encoding, posed.problem.objective.raw(&solution.coefficients));
            model.set_importances(auto::importances(
                &work,
                (encoding, embedding),
                posed.map.clone(),
                &dual,
                &learned.sample,
            )?);
        }
        Ok((model, solution.report))
    }
}

impl Posed<'_> {
    /// The centres kept, in the order in which they were drawn, and the coefficients of those for whitened ones.
    fn dual(&self, whitened: &[f64]) -> (Vec<usize>, Vec<f64>) {
        let objective = &self.problem.objective;
        let (dual, outputs) = (objective.raw(whitened), objective.layout.outputs);
        let mut order: Vec<usize> = (0..self.kept.len()).collect();
        order.sort_by_key(|&place| self.kept[place]);
        let of_centers = order.iter().flat_map(|place| &dual[place * outputs..][..outputs]);
        let coefficients = of_centers.chain(&dual[objective.layout.weights()..]).copied().collect();
        (order, coefficients)
    }
}
