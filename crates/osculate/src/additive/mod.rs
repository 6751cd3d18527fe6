//! Additive models: a sum of smooth terms, each with a strength that restricted likelihood chooses.

mod blocks;
mod catalogue;
mod conclusion;
mod fit;
mod held_out;
mod monotone;
mod pairs;
mod piece;
mod pilot;
mod pinball;
mod posterior;
mod side;
mod strengths;
mod summary;
mod tuning;

use catalogue::Catalogue;
use fit::Fit;
pub use monotone::Monotone;
use osculate_engine::newton::Control;
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;
pub(crate) use pilot::Pilot;
use serde::{Deserialize, Serialize};
use tuning::Tuning;

use crate::clip::{self, Clip, Regression};
use crate::encode::Plan;
use crate::fit::{Prepared, held_out_pairs, prepare};
use crate::{Data, Dataset, Error, Loss, Missing, Model, Options, Report, Result, Run};

/// With more than twice this many rows, the strengths are first tuned, and the pairs found, on a sample of this size.
const SAMPLE_ROWS: f64 = 100_000.0;
/// Tuning stops at this gain in log-likelihood for each piece, or after so many rounds: before pairs or all the rows
/// are brought in, and at the end.
const FIRST_TUNING: (f64, usize) = (0.3, 12);
const LAST_TUNING: (f64, usize) = (0.03, 20);

/// Settings of an additive model.
///
/// ```
/// use osculate::{AdditiveSettings, Column, Dataset, Table, Target};
///
/// let hours: Vec<f64> = (0..240).map(|row| f64::from(row % 24)).collect();
/// let load: Vec<f64> = hours.iter().enumerate().map(|(row, hour)| (hour / 4.0).sin() + 0.01 * (row % 7) as f64).collect();
/// let data = Dataset::new(Table::from_columns(vec![Column::numbers("hour", hours)])?, Target::numbers(load))?;
///
/// let mut settings = AdditiveSettings::default();
/// settings.formula = Some("s(hour)".into());
/// let (model, report) = settings.fit(&data)?;
/// assert!(report.certified && model.additive_terms()[0].edf > 3.0);
/// assert!((model.predict_row(&[("hour", 6.0.into())])?.mean(0) - 1.5f64.sin()).abs() < 0.05);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
#[non_exhaustive]
pub struct AdditiveSettings {
    /// The loss. By default squared.
    pub loss: Loss,
    /// For the Tweedie loss, from 1 to 2.
    #[default(1.5)]
    pub power: f64,
    /// For the log-cosh loss: the residual at which it turns from squared to absolute.
    #[default(1.0)]
    pub scale: f64,
    /// The terms, as R and mgcv write them. By default each number has a smooth, and each category shrunk levels.
    pub formula: Option<String>,
    /// The most pairs of columns to look for. By default those that pay, or none if there is a formula.
    pub interactions: Option<usize>,
    /// Columns, each with the way in which the prediction must follow it.
    pub monotone: Vec<(String, Monotone)>,
    /// What to do about wild labels in a regression. By default nothing.
    #[default(Clip::Off)]
    pub clip: Clip,
    /// Settings that all estimators of tables share. Here missing cells are accepted by default.
    #[default(Options { missing: Missing::Fill, ..Options::default() })]
    pub options: Options,
}

impl AdditiveSettings {
    /// Fits a model.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<(Model, Report)> {
        self.fit_with(data.into(), Run::default())
    }

    /// Fits a model to data that may be on disk, or with an observer.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        clip::fit(self, data, run)
    }

    /// A fit to all the rows, with its pairs found and its strengths near their best.
    fn roughly_tuned<'a, 'w>(
        &self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        catalogue: &mut Catalogue<'_>,
    ) -> Result<(Fit<'a, 'w>, Tuning)> {
        let (options, family) = (&self.options, prepared.encoder.response.family);
        if !self.monotone.is_empty() && family.outputs() > 1 {
            return Err(Error::setting("monotone", "needs one score, and a softmax has one for each class"));
        }
        catalogue.constrain(&self.monotone)?;
        let objective = prepared.objective(work, options.fit_intercept)?;
        let penalty = Penalty::none(objective.layout);
        let mut problem = Problem::new(work, objective, penalty, options.control(Control::default().tol))?;
        problem.control.full_precision = false;
        let all = problem.objective.clone();
        let parts = if prepared.positions.is_some() { held_out_pairs(work, &problem, prepared)? } else { Vec::new() };
        let pieces = catalogue.pieces(options.fit_intercept)?;
        let mut fit = Fit::new(work, problem, &prepared.moments, &catalogue.axes, pieces);
        fit.smooth();
        let mut tuning = Tuning::new(family);
        let interactions = self.interactions.or(self.formula.as_ref().map(|_| 0));
        if !parts.is_empty() {
            tuning.inflation = held_out::Outset { fit: &fit, interactions }.inflation(&parts, catalogue)?;
        }

        let rows = all.sums.rows as f64;
        let bytes = SAMPLE_ROWS * (12.0 * prepared.encoder.encoding.inputs.len() as f64 + 40.0);
        let sample_memory = work.memory.try_reserve(bytes).filter(|_| rows > 2.0 * SAMPLE_ROWS);
        if sample_memory.is_some() {
            fit = fit.on_rows(all.on_rows(work, all.gather(work, SAMPLE_ROWS / rows, options.seed)?)?);
        }
        fit.restart()?;
        tuning.pin_dependent(&mut fit)?;
        tuning.run(&mut fit, FIRST_TUNING.0, FIRST_TUNING.1)?;
        if interactions != Some(0) {
            pairs::search(&mut fit, &mut tuning, catalogue, interactions)?;
        }
        if sample_memory.is_some() {
            fit = fit.on_rows(all);
            fit.restart()?;
            tuning.pin_dependent(&mut fit)?;
        }
        Ok((fit, tuning))
    }
}

impl Regression for AdditiveSettings {
    fn clipping(&self) -> (Clip, Loss, &Options) {
        (self.clip, self.loss, &self.options)
    }

    fn as_pilot(&self, options: Options) -> Self {
        Self { loss: Loss::Squared, options, ..self.clone() }
    }

    fn fit_plainly(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        data.require_one_target("an additive model")?;
        let options = self.options.under(self.formula.as_deref())?;
        if !options.crosses.is_empty() || options.hash_bits.is_some() {
            return Err(Error::setting("additive", "models take no crosses or hashing: they find their own pairs"));
        }
        let (work, family) =
            (options.work(run.observer)?, self.loss.family(self.power, self.scale, options.theta, options.quantile)?);
        let plan = Plan { formula: self.formula.clone(), is_additive: true, ..Plan::new(family, &options) };
        let prepared = prepare(&work, data, &plan, true)?;
        if prepared.clusters.is_some() || !options.alphas.is_empty() {
            return Err(Error::setting("additive", "models take no clusters and no alphas"));
        }
        let settings = Self { options, ..self.clone() };
        let mut catalogue = Catalogue::new(&work, &prepared, settings.options.fit_intercept)?;
        let (mut fit, mut tuning) = settings.roughly_tuned(&work, &prepared, &mut catalogue)?;
        tuning.run(&mut fit, LAST_TUNING.0, LAST_TUNING.1)?;
        tuning.update(&mut fit, true)?;
        fit.calibrate_pinball();
        let mut judged = conclusion::Judged::new(&mut fit, &tuning, &catalogue)?;
        tuning.sharpen(&mut fit)?;
        fit.penalise();
        fit.problem.constraints = monotone::constraints(&fit, &catalogue.directions);
        fit.problem.objective = fit.problem.objective.smoothed(0.0);
        let found = fit.problem.minimise(&work, Some(std::mem::take(&mut fit.state)), &mut judged.warnings)?;
        let options = settings.options.resolved(&fit.problem.control);
        judged.conclude(fit, &prepared, found, &Self { loss: tuning.family.loss(), options, ..settings })
    }
}
