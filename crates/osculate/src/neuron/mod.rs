//! The robust single neuron (Wang, Zarifis, Diakonikolas and Diakonikolas, "Robustly Learning a Single Neuron via
//! Sharpness").

mod ball;
mod clip;
mod diagnostics;
mod link;
mod sgd;
mod single_index;
mod stream;

use osculate_engine::design::{Rows, Source};
use osculate_engine::loss::{Family, NeuronError, Surrogate};
use osculate_engine::newton::{Control, Ending, Newton, State};
use osculate_engine::objective::{FEW_ROWS, RowObjective};
use osculate_engine::settings::{between, positive};
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use crate::encode::Plan;
use crate::fit::{AlphaSearch, Collinearity, Prepared, Solution, prepare};
use crate::{Activation, Alpha, Clip, Data, Dataset, Error, Model, Options, Report, Result, Run, Solver};

/// The level of no clipping. It is finite so that JSON can hold it.
const UNCLIPPED: f64 = f64::MAX;

/// Settings of a single neuron, sigma(w.x + b), fitted through a convex surrogate of its squared error.
///
/// ```
/// use osculate::{Dataset, NeuronSettings, Table, Target};
///
/// let x: Vec<f64> = (0..2000).map(|i| f64::from(i) / 500.0 - 2.0).collect();
/// let mut y: Vec<f64> = x.iter().map(|x| (3.0 * x - 1.0).max(0.0)).collect();
/// y[1500] = 1e6;
/// let (model, _) = NeuronSettings::default().fit(&Dataset::new(Table::dense(&x, 1)?, Target::numbers(y))?)?;
/// assert!((model.coefficients()[0] - 3.0).abs() < 0.02);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct NeuronSettings {
    /// The activation sigma.
    pub activation: Activation,
    /// Newton, or the paper's SGD.
    pub solver: Solver,
    /// The strength of the penalty. By default 0.
    #[default(Alpha::Value(0.0))]
    pub alpha: Alpha,
    /// The L1 share of the penalty.
    pub l1_ratio: f64,
    /// Whether the penalty sees numeric columns at unit variance.
    pub standardize: bool,
    /// Where labels are clipped.
    #[default(Clip::Auto)]
    pub clip: Clip,
    /// A bound on the norm of w.
    pub radius: Option<f64>,
    /// Whether to go on to lower the true squared error. By default it does.
    #[default(true)]
    pub refine: bool,
    /// For SGD. By default from the data.
    pub learning_rate: Option<f64>,
    /// For SGD. By default from the data.
    pub batch_size: Option<usize>,
    /// Settings that all estimators of tables share.
    pub options: Options,
}

impl NeuronSettings {
    /// Fits a model. The report describes the surrogate solve, or the rounds that learn an activation.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, or with an observer.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        let work = self.options.work(run.observer)?;
        let mut prepared = self.prepare(&work, data, self.alpha.resolve(1.0)? == Some(0.0))?;
        // Rows that are switched off leave a valley of optima. Copies and weights should end at the same one.
        let is_few = prepared.rows <= FEW_ROWS && self.solver == Solver::Newton && self.alpha != Alpha::Auto;
        if let Some(distinct) = prepared.source.in_memory().filter(|_| is_few).map(Rows::distinct) {
            let (encoder, sparse) = (prepared.encoder.clone(), prepared.dense_width == 0);
            let merged = Prepared::new(&work, encoder, Source::Memory(distinct), sparse)?;
            (prepared.source, prepared.moments) = (merged.source, merged.moments);
        }
        if self.activation == Activation::Learned {
            return self.fit_single_index(&work, prepared);
        }
        let mut objective = prepared.objective(&work, self.options.fit_intercept)?;
        let penalty = prepared.penalty(objective.layout, 0.0, self.l1_ratio, self.standardize)?;
        let clip = match self.clip {
            Clip::Auto => clip::choose(&work, &objective, self.activation, self.options.seed)?.clip,
            Clip::Off => UNCLIPPED,
            Clip::Value(level) => level,
        };
        if clip < UNCLIPPED {
            objective.family = Family::Surrogate(Surrogate { activation: self.activation, clip });
            prepared.encoder.response.family = objective.family;
            objective = objective.recounted(&work)?;
        }
        let default_tol = if self.solver == Solver::Sgd { sgd::DEFAULT_TOL } else { Control::default().tol };
        let mut problem = Problem::new(&work, objective, penalty, self.options.control(default_tol))?;
        let mut resolved = Self { clip: if clip < UNCLIPPED { Clip::Value(clip) } else { Clip::Off }, ..self.clone() };
        let (mut report, start) = AlphaSearch::new(self.alpha, &self.options).settle(&work, &mut problem, &prepared)?;
        let mut collinearity = None;
        if self.radius.is_none() && (self.refine || self.solver == Solver::Newton) {
            collinearity = Collinearity::pin(&work, &mut problem, &prepared)?;
        }
        let mut solution = if self.solver == Solver::Sgd {
            sgd::solve(&work, &problem, &mut resolved, report)?
        } else {
            let mut newton = problem.newton(&work, start.map(State::at))?;
            let ending = ball::solve(&mut newton, &problem.penalty, self.radius)?;
            report.newton_steps = newton.history.len();
            Solution::new(&work, &problem, report, newton.into_found(ending))
        };
        let refined = self.refine && self.refine(&work, &problem, clip, &mut solution.coefficients)?;
        if let Some(collinearity) = collinearity {
            let (mut newton, mut ending) = (problem.newton(&work, None)?, Ending::default());
            newton.move_to(solution.coefficients, &problem.penalty)?;
            solution.report.notes.push(collinearity.settle(&mut newton, &mut ending)?);
            (solution.coefficients, solution.report.gap) =
                (newton.point.coefficients, solution.report.gap + ending.gap);
        }
        let diagnostics = diagnostics::diagnose(&work, &problem.objective, &solution.coefficients, clip, refined)?;
        solution.report.warnings.extend(diagnostics.warning());
        (solution.report.passes, solution.report.seconds, solution.report.diagnostics) =
            (work.passes(), work.seconds(), Some(diagnostics));
        (resolved.alpha, resolved.options) = (solution.report.alpha.into(), self.options.resolved(&problem.control));
        Ok((Model::linear(prepared.encoder, &problem, &mut solution, &resolved)?, solution.report))
    }

    fn check(&self) -> Result<()> {
        if !matches!(self.solver, Solver::Newton | Solver::Sgd) {
            return Err(Error::setting("solver", format!("must be newton or sgd for a neuron, not '{}'", self.solver)));
        }
        if self.activation == Activation::Learned && self.solver == Solver::Sgd {
            return Err(Error::setting(
                "activation",
                "can be learned only by the newton solver, and not by sgd or partial_fit",
            ));
        }
        if between("l1_ratio", self.l1_ratio, 0.0, 1.0)? > 0.0 && self.solver == Solver::Sgd {
            return Err(Error::setting("l1_ratio", "needs the newton solver"));
        }
        let clip = if let Clip::Value(level) = self.clip { Some(level) } else { None };
        let numbers = [
            ("clip", clip),
            ("radius", self.radius),
            ("learning_rate", self.learning_rate),
            ("batch_size", self.batch_size.map(|size| size as f64)),
        ];
        numbers
            .into_iter()
            .filter_map(|(name, value)| Some(positive(name, value?)))
            .try_for_each(|checked| checked.map(drop))
    }

    fn prepare<'a>(&self, work: &Work<'_>, data: Data<'a>, unpenalised: bool) -> Result<Prepared<'a>> {
        self.check()?;
        data.require_one_target("a neuron")?;
        if self.options.intervals {
            return Err(Error::setting("intervals", "cannot be given for a neuron"));
        }
        let family = Family::Surrogate(Surrogate { activation: self.activation, clip: UNCLIPPED });
        // A learned activation can stand in for an intercept, so its fit always has one.
        let fit_intercept = self.options.fit_intercept || self.activation == Activation::Learned;
        let options = Options { fit_intercept, ..self.options.clone() };
        prepare(work, data, &Plan::new(family, &options), unpenalised)
    }

    /// Gauss-Newton steps on the true squared error. Returns whether they lowered it.
    fn refine(&self, work: &Work<'_>, problem: &Problem<'_>, clip: f64, coefficients: &mut Vec<f64>) -> Result<bool> {
        let family = Family::NeuronError(NeuronError { activation: self.activation, clip });
        let mut objective = RowObjective { family, ..problem.objective.clone() };
        objective.sums.saturated = 0.0;
        let before = objective.loss(work, coefficients)?;
        let control = Control {
            tol: 1e-9,
            max_steps: 40,
            null: f64::INFINITY,
            saturated: 0.0,
            certify: false,
            observed: false,
            ..problem.control
        };
        let mut newton = Newton::new(work, &objective, &problem.penalty, control, coefficients.clone(), false)?;
        ball::solve(&mut newton, &problem.penalty, self.radius)?;
        let improved = newton.point.loss < before;
        if improved {
            *coefficients = newton.point.coefficients;
        }
        Ok(improved)
    }
}
