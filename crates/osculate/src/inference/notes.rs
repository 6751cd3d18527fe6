//! What the reader of a summary should bear in mind.

use std::ops::Range;

use osculate_engine::objective::RowObjective;
use osculate_numerics::work::Work;

use super::Inference;
use super::posterior::Posterior;
use super::table::Group;
use crate::wording::listing;
use crate::{Result, Summary};

/// With fewer clusters than this, clustered errors tend to be too small.
const FEW_CLUSTERS: usize = 30;

pub(super) fn caveats(
    fit: &Inference<'_>,
    summary: &Summary,
    posterior: &Posterior,
    (groups, absorbed): (&[Group], &[Range<usize>]),
    overdispersion: Option<(String, &str)>,
) -> Vec<String> {
    let penalty = fit.penalty;
    let encoding = &fit.encoder.encoding;
    let mut notes = Vec::new();
    for (columns, reason) in
        [(&posterior.collinear[..], "are collinear or constant"), (fit.separating, "separate the data")]
    {
        if !columns.is_empty() {
            notes.push(format!(
                "{} {reason}, so their errors cannot be estimated",
                listing(encoding.names_of(columns).iter())
            ));
        }
    }
    if !penalty.is_zero() {
        let alpha = penalty.alpha();
        notes.push(format!(
            "the penalty (alpha = {alpha:.3e}) shrinks the estimates, so errors, p-values and AIC are approximate"
        ));
    }
    if penalty.has_l1() {
        notes.push(
            "they ignore the selection made by the L1 penalty, and a coefficient that it set to zero has none".into(),
        );
    }
    let is_absorbed =
        |group: &&Group| group.members.first().is_some_and(|first| absorbed.iter().any(|range| range.start == first.1));
    let full = groups.iter().filter(|group| group.is_full).skip(usize::from(!fit.objective.layout.intercept));
    let references: Vec<_> = full.filter(|group| !is_absorbed(group)).map(|group| &group.members[0].0).collect();
    if !references.is_empty() {
        notes.push(format!(
            "the errors of levels are those of their contrasts with {}",
            listing(references.into_iter())
        ));
    }
    let is_crossed = |group: &Group| group.is_crossed && !penalty.is_zero();
    if groups.iter().any(is_crossed) {
        notes.push(
            "the penalty decides how a cross and its two columns share an effect, and their errors reflect that".into(),
        );
    }
    if !absorbed.is_empty() {
        let names = listing(groups.iter().filter(is_absorbed).map(|group| &group.name));
        notes.push(format!("the many levels of {names} are allowed for, but have no errors of their own"));
    }
    if let Some((finding, cure)) = overdispersion {
        notes.push(format!("{finding}, so these errors are too small. To cure that, {cure}"));
    }
    if summary.df_residual < 1.0 && summary.dispersion.is_none() {
        notes.push("there are no more rows than coefficients, so the dispersion cannot be estimated".into());
    }
    notes
}

pub(super) fn few_clusters(clusters: Option<usize>) -> Option<String> {
    let clusters = clusters.filter(|&clusters| clusters < FEW_CLUSTERS)?;
    Some(format!("with only {clusters} clusters, the errors may be too small"))
}

/// The estimate of a negative binomial's theta, with its error at the fitted means.
pub(super) fn theta(work: &Work<'_>, objective: &RowObjective<'_>, at: &[f64]) -> Result<Option<String>> {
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
