//! The summary and the intervals of a linear model.

use std::ops::Range;

use faer::Mat;
use osculate_engine::objective::{Objective, RowObjective};
use osculate_engine::pass::Weighting;
use osculate_engine::penalty::Penalty;
use osculate_engine::precondition::Linearisation;
use osculate_numerics::linalg::Lower;
use osculate_numerics::work::Work;

use super::posterior::{LinearBread, Posterior, check_room, free_coefficients};
use super::table::{Estimates, Group};
use super::unshrink::Optimum;
use super::{Density, Errors, Evidence, Goodness, Middle, absorb, notes, table};
use crate::data::KeyCodes;
use crate::encode::Encoder;
use crate::model::{Covariance, Intervals};
use crate::{Result, StandardErrors, Summary};

/// A fit, and the errors that are wanted of it.
pub(crate) struct Inference<'a> {
    pub encoder: &'a Encoder,
    pub objective: &'a RowObjective<'a>,
    pub penalty: &'a Penalty,
    /// As the objective has them.
    pub coefficients: &'a [f64],
    pub separating: &'a [usize],
    pub errors: StandardErrors,
    pub keys: &'a KeyCodes,
    /// Whether the weights are tallies of rows.
    pub are_counts: bool,
}

/// In the user's units, with any free thresholds after them.
fn restated(objective: &RowObjective<'_>, coefficients: &[f64]) -> Vec<f64> {
    let mut values = coefficients.to_vec();
    objective.profile.move_intercepts(&mut values, objective.layout.outputs, -1.0);
    values.extend(objective.family.thresholds().iter().flat_map(|thresholds| &thresholds.as_slice()[1..]));
    values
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
        let groups = table::groups(&self.encoder.encoding);
        let absorbed = if intervals { Vec::new() } else { absorb::large_categories(&groups, self.objective) };
        let size = self.objective.layout.len();
        if absorbed.is_empty() && size < self.objective.sums.rows {
            check_room(work, size)?;
        }
        match self.optimum(work, &groups, !absorbed.is_empty())? {
            Ok(optimum) => self.at_optimum(work, optimum, (&groups, &absorbed), intervals),
            Err(reason) => Ok((self.withheld(work, &groups, &reason)?, intervals.then(|| Intervals::withheld(reason)))),
        }
    }

    /// The fit's own coefficients, with no errors.
    fn withheld(&self, work: &Work<'_>, groups: &[Group], reason: &str) -> Result<Summary> {
        let Self { objective, encoder, .. } = *self;
        let goodness =
            Goodness::measure(work, objective, &encoder.response, self.coefficients, self.are_counts, f64::INFINITY)?;
        let mut summary = Summary { errors: StandardErrors::Classical, ..goodness.summary(work)? };
        summary.notes.push(format!("{reason}, so these are the shrunk estimates, and they have no errors or tests"));
        let values = restated(objective, self.coefficients);
        Estimates::without_errors(objective, &Posterior::default(), values).tabulate(
            work,
            encoder,
            groups,
            &mut summary,
        )?;
        Ok(summary)
    }

    fn at_optimum(
        &self,
        work: &Work<'_>,
        mut optimum: Optimum<'_>,
        (groups, absorbed): (&[Group], &[Range<usize>]),
        intervals: bool,
    ) -> Result<(Summary, Option<Intervals>)> {
        let dependence = optimum.dependence.take();
        let (objective, coefficients, spare) =
            (&optimum.objective.clone(), &optimum.coefficients.clone(), &optimum.spare.clone());
        let layout = objective.layout;
        let df = free_coefficients(layout, spare.len()) as f64;
        let mut goodness =
            Goodness::measure(work, objective, &self.encoder.response, coefficients, self.are_counts, df)?;
        let choose = |goodness: &Goodness<'_>| {
            let errors =
                Errors::choose(self.errors, &Evidence { goodness, keys: self.keys, trusts_whole_weights: true })?;
            if absorbed.len() > 1 {
                errors.without_leverage(self.errors, "beside more than one large category")
            } else {
                Ok(errors)
            }
        };
        let is_classical = choose(&goodness)?.is_classical();
        let weighting = if is_classical { Weighting::Expected } else { Weighting::Observed };

        let density = Density::new(work, objective, coefficients, df)?;
        let point = density.objective.evaluate(work, coefficients.clone())?;
        let linearisation =
            Linearisation { work, objective: &density.objective, point: &point, penalty: &Penalty::none(layout) };
        let mut posterior = match absorbed.is_empty() {
            true => Posterior::new(&linearisation, &density.objective, weighting, spare, dependence)?,
            false => Posterior::absorbing(&linearisation, &density.objective, weighting, absorbed, spare)?,
        };
        if objective.family.thresholds().is_some() && !objective.family.is_fixed() {
            posterior.border(work, objective, &point)?;
        }

        optimum.finish(&posterior, &point);

        // Collinear columns have now been counted out.
        goodness.df = posterior.rank as f64;
        let errors = choose(&goodness)?;
        let mut middle = Middle::new(work, &LinearBread { objective, point: &point, posterior: &posterior }, &errors)?;
        middle.matrix *= if density.obstacle.is_some() {
            f64::NAN
        } else {
            density.variance_factor(point.curvature[0], goodness.df)
        };

        let mut summary = goodness.summary(work)?;
        summary.notes = notes::caveats(self, &optimum, &posterior, (groups, absorbed));
        summary.notes.extend(notes::theta(work, objective, coefficients)?);
        errors.label(&goodness, middle.clusters, &mut summary);
        summary.notes.extend(density.obstacle.map(String::from));

        let shifts = objective.profile.shift.iter().flat_map(|shift| shift.entries());
        let steps = posterior.measured_from(layout, shifts.map(|(column, amount)| (column, -amount)));
        let rests_on_one = |column: &usize| {
            let place = posterior.place(*column, layout).filter(|_| layout.outputs == 1);
            place.is_some_and(|place| middle.rests_on_a_lone_row(steps.row(place)))
        };
        let lone: Vec<usize> = (0..layout.columns()).filter(rests_on_one).collect();
        summary.notes.extend(notes::of_columns(self.encoder, &lone, notes::LONE));
        let variances = &steps * &middle.matrix;
        let has_negative = errors.clusters.len() > 1
            && (0..steps.nrows()).any(|row| variances.row(row) * steps.row(row).transpose() < 0.0);
        if has_negative || (intervals && errors.clusters.len() > 1) {
            middle = middle.mended(work)?;
        }

        let mut intervals = intervals.then(|| goodness.intervals(work, &summary)).transpose()?;
        if let Some(intervals) = &mut intervals {
            let reason = || summary.notes.last().map_or("the errors cannot be estimated".into(), String::clone);
            intervals.set_covariance(self.covariance(&optimum, &posterior, &middle.matrix).ok_or_else(reason));
        }
        let mut estimates = Estimates {
            weighed: &steps * middle.matrix,
            steps,
            unknown: [&posterior.collinear[..], &optimum.separating, &lone].concat(),
            spare,
            is_refitted: !self.penalty.is_zero(),
            adjusts_tests: errors.adjusts_tests(),
            ..Estimates::without_errors(objective, &posterior, restated(objective, &optimum.coefficients))
        };
        if estimates.is_refitted {
            summary.deviance = 2.0 * objective.sums.weight * self.objective.loss(work, self.coefficients)?;
            // One that grows for ever says less than the shrunk one.
            let shrunk = restated(self.objective, self.coefficients);
            let entries =
                optimum.separating.iter().flat_map(|column| column * layout.outputs..(column + 1) * layout.outputs);
            entries.for_each(|at| estimates.values[at] = shrunk[at]);
        }
        estimates.tabulate(work, self.encoder, groups, &mut summary)?;
        Ok((summary, intervals))
    }

    /// `None` if it is not known. An ordinal model's score is measured from its last threshold.
    fn covariance(&self, optimum: &Optimum<'_>, posterior: &Posterior, middle: &Mat<f64>) -> Option<Covariance> {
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
        let all = posterior.measured_from(layout, amounts.into_iter());
        let size = posterior.columns.len() + 1;
        let entry = |row: usize, step: usize| {
            let of_threshold = if row + 1 == size && all.nrows() > size { all[(all.nrows() - 1, step)] } else { 0.0 };
            if row < all.nrows() { all[(row, step)] - of_threshold } else { 0.0 }
        };
        let steps = Mat::from_fn(size, all.ncols(), entry);
        let matrix = Lower::of((&steps * middle * steps.transpose()).as_ref());
        let shrinkage = if self.penalty.is_zero() { Vec::new() } else { self.shrinkage(optimum) };
        let is_known = matrix.values.iter().chain(&shrinkage).all(|value| value.is_finite());
        is_known.then(|| Covariance { columns: posterior.columns.clone(), center, matrix, shrinkage })
    }

    /// See `Covariance::shrinkage`.
    fn shrinkage(&self, optimum: &Optimum<'_>) -> Vec<f64> {
        let features = self.objective.layout.features;
        let whole = |objective: &RowObjective<'_>, coefficients: &[f64]| {
            let mut values = restated(objective, coefficients);
            values.resize(features + 1, 0.0);
            values[features] -=
                objective.family.thresholds().and_then(|thresholds| thresholds.as_slice().last()).unwrap_or(&0.0);
            values
        };
        let free = whole(&optimum.objective, &optimum.coefficients);
        free.iter().zip(whole(self.objective, self.coefficients)).map(|(free, shrunk)| free - shrunk).collect()
    }
}
