//! What the reader of a summary should bear in mind.

use std::ops::Range;

use osculate_engine::objective::RowObjective;
use osculate_numerics::work::Work;

use super::Inference;
use super::posterior::Posterior;
use super::table::Group;
use super::unshrink::Optimum;
use crate::Result;
use crate::encode::Encoder;
use crate::wording::listing;

/// Why some estimates have no errors, worded to follow their names.
pub(crate) const SEPARATE: &str = "separate the data";
pub(crate) const LONE: &str = "rest on a row of leverage 1, which has no residual";

pub(crate) fn without_errors(names: &[String], reason: &str) -> Option<String> {
    (!names.is_empty()).then(|| format!("{} {reason}, so their errors cannot be estimated", listing(names.iter())))
}

/// The same for some features, and the intercept after them.
pub(super) fn of_columns(encoder: &Encoder, columns: &[usize], reason: &str) -> Option<String> {
    let Encoder { encoding, response, .. } = encoder;
    let mut names = encoding.names_of(columns);
    // A constant cancels in a risk set, so such a model shows no intercept.
    let has_intercept = names.len() < columns.len() && !response.family.has_risk_sets();
    names.extend(has_intercept.then(|| "the intercept".into()));
    without_errors(&names, reason)
}

pub(super) fn caveats(
    fit: &Inference<'_>,
    optimum: &Optimum<'_>,
    posterior: &Posterior,
    (groups, absorbed): (&[Group], &[Range<usize>]),
) -> Vec<String> {
    let mut notes = Vec::new();
    if !fit.penalty.is_zero() {
        notes.push(format!(
            "the model is shrunk by its penalty (alpha = {:.3e}). So that the intervals cover the true coefficients, \
             they and the tests, dispersion and AIC are those of the fit with no penalty",
            fit.penalty.alpha()
        ));
    }
    notes.extend(of_columns(fit.encoder, &posterior.collinear, "are collinear or constant"));
    notes.extend(of_columns(fit.encoder, &optimum.separating, SEPARATE));
    if !absorbed.is_empty() {
        let is_absorbed = |group: &&Group| {
            group.members.first().is_some_and(|first| absorbed.iter().any(|range| range.start == first.1))
        };
        let names = listing(groups.iter().filter(is_absorbed).map(|group| &group.name));
        notes.push(format!("the many levels of {names} are allowed for, but have no errors of their own"));
    }
    notes
}

/// The estimate of a negative binomial's theta, with its error at the fitted means.
pub(crate) fn theta(work: &Work<'_>, objective: &RowObjective<'_>, at: &[f64]) -> Result<Option<String>> {
    let Some(theta) = objective.family.theta().filter(|_| !objective.family.is_fixed()) else { return Ok(None) };
    let information = objective.shape_derivatives(work, at)?.hessian[(0, 0)] * objective.sums.weight;
    let error = theta / information.sqrt();
    Ok(Some(match error < theta * 1e3 {
        true => {
            format!("theta is {theta:.5} with a standard error of {error:.5}, and the other errors take it as known")
        }
        false => format!("theta is {theta:.3e}, and the data cannot tell it from infinity"),
    }))
}
