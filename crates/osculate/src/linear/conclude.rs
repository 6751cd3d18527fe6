//! What a linear model keeps beside its coefficients: a summary, and what its intervals need.

use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::LinearSettings;
use crate::fit::{Prepared, Solution};
use crate::inference::Inference;
use crate::model::Intervals;
use crate::{Error, Result, StandardErrors, Summary};

impl LinearSettings {
    /// A summary that was not asked for in particular is left out if it would be dear.
    pub(super) fn infer(
        &self,
        work: &Work<'_>,
        (prepared, problem): (&Prepared<'_>, &Problem<'_>),
        solution: &Solution,
    ) -> Result<(Option<Summary>, Option<Intervals>)> {
        let (clusters, intervals) = (prepared.clusters.as_ref(), self.options.intervals);
        let inference = Inference {
            encoder: &prepared.encoder,
            objective: &problem.objective,
            penalty: &problem.penalty,
            coefficients: &solution.coefficients,
            separating: &solution.separating,
            errors: self.errors,
            clusters,
        };
        let is_wanted = intervals || clusters.is_some() || self.errors != StandardErrors::Classical;
        if !(is_wanted || (self.summarize && inference.is_brief())) {
            return Ok((None, None));
        }
        match inference.run(work, intervals) {
            Err(Error::Memory(_)) if !is_wanted => Ok((None, None)),
            found => found.map(|(summary, uncertainty)| (Some(summary), uncertainty)),
        }
    }
}
