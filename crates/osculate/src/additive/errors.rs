//! The summary, the bands and the intervals of a finished additive fit.

use osculate_engine::objective::RowObjective;
use osculate_engine::pass::Weighting;

use super::approximation;
use super::posterior::Posterior;
use super::steps::PosedAdditive;
use super::summary::Tabulation;
use crate::encode::Encoder;
use crate::inference::{Density, Errors, Evidence, Goodness, theta_note};
use crate::model::{Deviance, Intervals, Uncertainty};
use crate::{Error, Result, StandardErrors, Summary};

/// With more rows than this, the last curvature of the tuning is as good as that at the fit, and saves a dear pass.
const MANY_ROWS: usize = 20_000;

pub(super) struct Inferred {
    pub summary: Summary,
    /// A model of several scores has neither.
    pub uncertainty: Option<Uncertainty>,
    pub intervals: Option<Intervals>,
    pub loss: f64,
    pub deviance: Deviance,
}

impl PosedAdditive<'_, '_> {
    /// For the model that has these `values` at its nodes.
    pub(super) fn errors(&mut self, encoder: &Encoder, values: &[f64]) -> Result<Inferred> {
        let work = self.fit.work;
        let family = self.fit.family();
        let on_nodes = RowObjective { family, ..self.fit.problem.objective.on_nodes(self.fit.basis.grid.clone()) };
        let thresholds = family.thresholds().map_or(0, |_| family.parameters().len());
        let df = self.reml.edfs.iter().sum::<f64>() + thresholds as f64;
        let are_counts = self.fit.observations.are_counted;
        let goodness = Goodness::measure(work, &on_nodes, &encoder.response, values, are_counts, df)?;
        let deviance = Deviance::new(&on_nodes, df, Deviance::needs_rows(family).then_some(&goodness));
        let evidence = Evidence { goodness: &goodness, keys: &self.prepared.keys, trusts_whole_weights: false };
        let mut errors = Errors::choose(self.settings.errors, &evidence)?;
        let mut summary = goodness.summary(work)?;
        summary.notes.push("errors and tests take the strengths, and any pairs that were found, as given".into());

        let objective = self.fit.problem.objective.clone();
        let density = Density::new(work, &objective, self.fit.coefficients(), df)?;
        let is_settled = self.fit.problem.constraints.is_empty() && objective.family == self.tuned_family;
        let weighting =
            if errors.is_classical() && family.outputs() == 1 { Weighting::Expected } else { Weighting::Observed };
        self.fit.measure(&density, weighting, is_settled && objective.sums.rows > MANY_ROWS)?;
        let separating = Vec::from_iter(self.adjustments.separating.iter().copied());
        let tabulation =
            Tabulation { fit: &self.fit, encoder, separating: &separating, adjusts_tests: errors.adjusts_tests() };
        if family.outputs() > 1 {
            summary.errors = StandardErrors::Classical;
            summary.notes.extend(inflation_note(self.reml.inflation));
            tabulation.fill(None, &mut summary)?;
            return Ok(Inferred { summary, uncertainty: None, intervals: None, loss: goodness.loss(), deviance });
        }

        let is_written = self.settings.is_written();
        let posterior = |errors: &Errors| {
            Posterior::new(&self.fit, &density, (errors, self.inflation_of(errors)), &separating, is_written)
        };
        let mut found = posterior(&errors);
        // Errors that nobody asked for must not cost the fit.
        if matches!(found, Err(Error::Memory(_)))
            && self.settings.errors == StandardErrors::Auto
            && !self.prepared.keys.has_clusters
        {
            summary.notes.push("robust errors would not fit in the memory limit".into());
            errors = Errors::choose(StandardErrors::Classical, &evidence)?;
            found = posterior(&errors);
        }
        let posterior = found?;
        summary.notes.extend(theta_note(work, &objective, self.fit.coefficients())?);
        summary.notes.extend(inflation_note(self.inflation_of(&errors)));
        if is_written && !posterior.allows_for_levels {
            summary.notes.push("they also take the effects of a category of very many levels as given".into());
        }
        errors.label(&goodness, posterior.noise.clusters, &mut summary);
        summary.notes.extend(density.obstacle.map(String::from));
        tabulation.fill(Some(&posterior), &mut summary)?;

        let mut intervals = goodness.intervals(work, &summary)?;
        let is_known = density.obstacle.is_none() && posterior.parts.iter().all(|part| part.middle.is_all_finite());
        let mut of_grid = approximation::variances(&self.fit, &self.bases, values);
        of_grid.iter_mut().zip(&self.tail_variances).for_each(|(variance, more)| *variance += more);
        let uncertainty = is_known
            .then(|| posterior.bands(&self.fit, &self.bases, of_grid))
            .transpose()?
            .filter(Uncertainty::is_finite);
        if uncertainty.is_none() {
            summary.withhold_errors();
            intervals.withhold(summary.notes[summary.notes.len() - 1].clone());
        }
        Ok(Inferred { summary, uncertainty, intervals: Some(intervals), loss: goodness.loss(), deviance })
    }

    /// How many rows count as one. Clusters need no such guess, and other sandwiches only for copies.
    fn inflation_of(&self, errors: &Errors) -> f64 {
        match self.settings.errors {
            StandardErrors::Auto if errors.clusters.is_empty() => {
                if errors.is_classical() {
                    self.reml.inflation
                } else {
                    self.fit.observations.multiplicity
                }
            }
            _ => 1.0,
        }
    }
}

fn inflation_note(inflation: f64) -> Option<String> {
    (inflation > 1.0)
        .then(|| format!("their variances are {inflation:.2} times those of independent rows, as the strengths assume"))
}
