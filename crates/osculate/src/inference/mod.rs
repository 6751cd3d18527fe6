//! Works out the summary of a fit: its dispersion, likelihood, standard errors and tests.

mod absorb;
mod bandwidth;
mod conformal;
mod goodness;
mod notes;
mod posterior;
mod sandwich;
mod table;

pub(crate) use conformal::{conformal_intervals, of_held_out_rows};
use faer::Mat;
pub(crate) use goodness::Goodness;
use osculate_engine::loss::Dispersion;
use osculate_engine::objective::{Objective, RowObjective};
use osculate_engine::pass::Weighting;
use osculate_engine::penalty::Penalty;
use osculate_engine::precondition::Linearisation;
use osculate_numerics::linalg::Lower;
use osculate_numerics::work::Work;
use posterior::Posterior;
use sandwich::Sandwich;

use crate::encode::Encoder;
use crate::model::{Covariance, Intervals};
use crate::{Error, Result, StandardErrors, Summary};

/// Residuals beyond these would tell an interval no better.
pub(crate) const MOST_RESIDUALS: f64 = 5000.0;

/// A fit, and the errors that are wanted of it.
pub(crate) struct Inference<'a> {
    pub encoder: &'a Encoder,
    pub objective: &'a RowObjective<'a>,
    pub penalty: &'a Penalty,
    /// As the objective has them.
    pub coefficients: &'a [f64],
    pub separating: &'a [usize],
    pub errors: StandardErrors,
    /// How many the rows are in, or 0.
    pub clusters: usize,
}

impl Inference<'_> {
    /// Whether a summary is cheap enough to make unasked. With no penalty, errors are what a model is fitted for.
    pub fn is_brief(&self) -> bool {
        let can_absorb =
            || !absorb::large_categories(&table::groups(&self.encoder.encoding), self.objective).is_empty();
        let has_terms = !self.encoder.encoding.inputs.is_empty() && self.encoder.encoding.hash_bits.is_none();
        self.objective.layout.len() <= absorb::MOST_DENSE || (self.penalty.is_zero() && has_terms && can_absorb())
    }

    /// The summary, and with `intervals` what a model needs for those.
    pub fn run(&self, work: &Work<'_>, intervals: bool) -> Result<(Summary, Option<Intervals>)> {
        let Self { objective, penalty, coefficients, .. } = *self;
        let layout = objective.layout;
        let family = objective.family;
        let weight = objective.sums.weight;
        let kind = family.with(|loss| loss.dispersion());
        let errors = match self.errors {
            StandardErrors::Classical if kind == Dispersion::Sandwich || self.clusters > 0 => StandardErrors::Hc1,
            errors => errors,
        };
        let robust = errors != StandardErrors::Classical;
        let groups = table::groups(&self.encoder.encoding);
        let point = objective.evaluate(work, coefficients.to_vec())?;
        let is_few = posterior::in_use(layout, penalty, &point).len() <= absorb::MOST_DENSE && penalty.has_l1();
        let absorbed = if is_few || intervals { Vec::new() } else { absorb::large_categories(&groups, objective) };
        sandwich::check(errors, objective, self.clusters > 0, absorbed.len())?;

        let smoothing =
            family.quantile().map(|share| bandwidth::smoothing(work, objective, coefficients, share)).transpose()?;
        let curved = objective.smoothed(osculate_numerics::linalg::usable(smoothing.unwrap_or(0.0)));
        let smoothed = smoothing.map(|_| curved.evaluate(work, coefficients.to_vec())).transpose()?;
        let linearisation =
            Linearisation { work, objective: &curved, point: smoothed.as_ref().unwrap_or(&point), penalty };
        let weighting = if robust { Weighting::Observed } else { Weighting::Expected };
        let mut posterior = match absorbed.is_empty() {
            true => Posterior::new(&linearisation, &curved, weighting)?,
            false => Posterior::absorbing(&linearisation, &curved, weighting, &absorbed)?,
        };
        if family.thresholds().is_some() && !family.is_fixed() {
            posterior.border(work, objective, &point)?;
        }

        // Under a ridge, a category has a coefficient for every level, and the intercept reproduces their sum.
        let spare = groups.iter().filter(|group| group.is_full).skip(usize::from(!layout.intercept)).count();
        posterior.rank -= if penalty.is_zero() || penalty.has_l1() { 0 } else { spare * (layout.outputs - 1).max(1) };
        let goodness = Goodness {
            objective,
            response: &self.encoder.response,
            coefficients,
            loss: point.loss,
            curvature: point.curvature[0],
            df: posterior.rank as f64,
        };
        let (mut summary, pearson) = goodness.summary(work)?;
        summary.errors = errors;
        let overdispersion = goodness.overdispersion(pearson).filter(|_| !robust);
        summary.notes = notes::caveats(self, &summary, &posterior, (&groups, &absorbed), overdispersion);
        summary.notes.extend(notes::theta(work, objective, coefficients)?);
        summary.is_studentised |= self.clusters > 0;
        let count = posterior.steps.ncols();
        let mut middle = Mat::<f64>::identity(count, count) * (summary.dispersion.unwrap_or(f64::NAN) / weight);
        if robust {
            Sandwich { middle, clusters: summary.clusters } =
                Sandwich::new(work, objective, (&point, &posterior), errors, self.clusters)?;
            summary.df_residual = summary.clusters.map_or(summary.df_residual, |clusters| clusters as f64 - 1.0);
            summary.notes.extend(notes::few_clusters(summary.clusters));
        }
        if let Some((smoothing, point)) = smoothing.zip(smoothed.as_ref()) {
            middle *= bandwidth::earned_share(smoothing, point.curvature[0], posterior.rank, summary.rows).powi(-2);
        }
        if smoothing == Some(0.0) {
            summary.notes.push("most residuals near the quantile are tied, so its errors cannot be estimated".into());
        }
        if smoothing == Some(0.0) || (summary.is_studentised && summary.df_residual < 1.0) {
            middle *= f64::NAN;
        }

        let for_intervals =
            || goodness.intervals(work, Some(self.covariance(&posterior, &middle, &summary)?), &summary);
        let intervals = intervals.then(for_intervals).transpose()?;
        let shifts = objective.profile.shift.iter().flat_map(|shift| shift.entries());
        let steps = posterior.measured_from(layout, shifts.map(|(column, amount)| (column, -amount)));
        let mut values = coefficients.to_vec();
        objective.profile.move_intercepts(&mut values, layout.outputs, -1.0);
        values.extend(family.thresholds().iter().flat_map(|thresholds| &thresholds.as_slice()[1..]));
        let unknown = [&posterior.collinear, self.separating].concat();
        let weighed = &steps * middle;
        let lacks_intercept = !layout.intercept;
        let estimates =
            table::Estimates { layout, posterior: &posterior, values, steps, weighed, unknown, lacks_intercept };
        estimates.tabulate(work, self.encoder, &groups, &mut summary)?;
        Ok((summary, intervals))
    }

    fn covariance(&self, posterior: &Posterior, middle: &Mat<f64>, summary: &Summary) -> Result<Covariance> {
        let layout = self.objective.layout;
        let profile = &self.objective.profile;
        let mut center = profile.center.clone();
        let mut amounts: Vec<(usize, f64)> = center.iter().copied().enumerate().collect();
        for (column, amount) in profile.shift.iter().flat_map(|shift| shift.entries()) {
            match center.get_mut(column) {
                Some(center) => *center += amount,
                None => amounts.push((column, -amount)),
            }
        }
        let steps = posterior.measured_from(layout, amounts.into_iter());
        let product = &steps * middle * steps.transpose();
        let size = posterior.columns.len() + 1;
        let entry = |at: usize| {
            if at % size < steps.nrows() && at / size < steps.nrows() { product[(at % size, at / size)] } else { 0.0 }
        };
        let matrix = Lower { size, values: (0..size * size).map(entry).collect() };
        if !matrix.values.iter().all(|value| value.is_finite()) {
            let reason = summary.notes.last().map_or("the errors cannot be estimated", String::as_str);
            return Err(Error::setting("intervals", format!("cannot be given: {reason}")));
        }
        Ok(Covariance { columns: posterior.columns.clone(), center, matrix })
    }
}
