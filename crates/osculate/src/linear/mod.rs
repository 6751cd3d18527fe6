//! Generalised linear models.

mod conclude;
mod inference;
mod many;

pub(crate) use many::Many;
use osculate_engine::newton::Control;
use osculate_engine::settings::between;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use crate::clip::{self, Clip, Regression};
use crate::encode::Plan;
use crate::fit::{Method, Prepared, prepare};
use crate::model::Intervals;
use crate::{Alpha, Data, Dataset, Loss, Model, Options, Preconditioner, Report, Result, Run, Solver, StandardErrors};

/// Settings of a generalised linear model.
///
/// ```
/// use osculate::{Column, Dataset, LinearSettings, Loss, Status, Table, Target};
///
/// let table = Table::from_columns(vec![
///     Column::numbers("age", vec![23.0, 35.0, 47.0, 52.0, 61.0, 29.0]),
///     Column::categories("plan", ["basic", "plus", "basic", "plus", "basic", "plus"]),
/// ])?;
/// let data = Dataset::new(table, Target::classes(["left", "stayed", "stayed", "stayed", "left", "left"]))?;
///
/// let mut settings = LinearSettings::default();
/// settings.loss = Loss::Logistic;
/// settings.alpha = 0.01.into();
/// let (model, report) = settings.fit(&data)?;
/// assert!(report.status == Status::Converged && report.certified);
///
/// let prediction = model.predict_row(&[("plan", "plus".into()), ("age", 58.0.into())])?;
/// assert_eq!(prediction.label(0).unwrap().to_string(), "stayed");
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct LinearSettings {
    /// The loss. By default squared.
    pub loss: Loss,
    /// The strength of the penalty. By default 0.
    #[default(Alpha::Value(0.0))]
    pub alpha: Alpha,
    /// The L1 share of the penalty: 0 is ridge and 1 the lasso.
    pub l1_ratio: f64,
    /// For the Tweedie loss, from 1 to 2.
    #[default(1.5)]
    pub power: f64,
    /// For the log-cosh loss: the residual at which it turns from squared to absolute.
    #[default(1.0)]
    pub scale: f64,
    /// Whether the penalty sees numeric columns at unit variance. Coefficients are in the user's units either way.
    pub standardize: bool,
    /// The optimiser.
    pub solver: Solver,
    /// How Newton approximates the Hessian.
    pub preconditioner: Preconditioner,
    /// The kind of standard errors that the model keeps. Any but the default makes it keep a summary.
    pub errors: StandardErrors,
    /// Whether to keep a [`Summary`](crate::Summary) in the model, if it has at most 2,000 coefficients.
    pub summarize: bool,
    /// The terms, as R writes them, such as `log(x) + a*b`. By default each column is one.
    pub formula: Option<String>,
    /// What to do about wild labels in a regression. By default nothing.
    #[default(Clip::Off)]
    pub clip: Clip,
    /// Settings that all estimators of tables share.
    pub options: Options,
}

impl LinearSettings {
    /// Fits a model.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, with an observer or a warm start.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        clip::fit(self, data, run)
    }

    pub(crate) fn pose<'a>(&self, work: &Work<'_>, data: Data<'a>) -> Result<(Prepared<'a>, Problem<'a>)> {
        let options = self.options.under(self.formula.as_deref())?;
        let plan = Plan {
            formula: self.formula.clone(),
            ..Plan::new(self.loss.family(self.power, self.scale, options.theta, options.quantile)?, &options)
        };
        let (l1_ratio, alpha) = (between("l1_ratio", self.l1_ratio, 0.0, 1.0)?, self.alpha.resolve(1.0)?);
        let prepared = prepare(work, data, &plan, alpha == Some(0.0))?;
        let objective = prepared.objective(work, options.fit_intercept)?;
        let penalty = prepared.penalty(objective.layout, 0.0, l1_ratio, self.standardize)?;
        let control = Control { preconditioner: self.preconditioner, ..self.options.control(Control::default().tol) };
        Ok((prepared, Problem::new(work, objective, penalty, control)?))
    }
}

impl Regression for LinearSettings {
    fn clipping(&self) -> (Clip, Loss, &Options) {
        (self.clip, self.loss, &self.options)
    }

    fn as_pilot(&self, options: Options) -> Self {
        Self { alpha: Alpha::Auto, standardize: true, formula: self.formula.clone(), options, ..Self::default() }
    }

    fn fit_plainly(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        let work = self.options.work(run.observer)?;
        let method = Method::new(self.alpha, self.solver, &self.options);
        let many = Many::of(data, self.loss, &self.options, &method)?;
        let (prepared, mut problem) = self.pose(&work, data)?;
        let (mut solution, mut targets, (summary, intervals)) = match many {
            Some(_) if self.errors != StandardErrors::Classical || prepared.clusters.is_some() => {
                return Err(crate::Error::data("there are several targets, and standard errors are for one"));
            }
            Some(many) => {
                many.solve(&work, &problem, &prepared).map(|(targets, solution)| (solution, targets, (None, None)))?
            }
            None => {
                self.options.intervals.then(|| Intervals::check(problem.objective.family, true)).transpose()?;
                let warm = run.warm_start.and_then(|model| model.start_for(&prepared.encoder, &problem.objective));
                let solution = method.solve(&work, &mut problem, &prepared, warm)?;
                let inferred = self.infer(&work, (&prepared, &problem), &solution)?;
                (solution, Vec::new(), inferred)
            }
        };
        targets.iter_mut().for_each(|target| problem.objective.profile.move_intercepts(&mut target.0, 1, -1.0));
        let resolved = Self {
            loss: problem.objective.family.loss(),
            alpha: solution.report.alpha.into(),
            options: self.options.under(self.formula.as_deref())?.resolved(&problem.control),
            ..self.clone()
        };
        let mut model = Model::linear(prepared.encoder, &problem, &mut solution, &resolved)?.of_targets(targets)?;
        model.set_summary(summary);
        model.set_intervals(intervals);
        model.centre_terms(&prepared.moments.mean);
        Ok((model, solution.report))
    }
}
