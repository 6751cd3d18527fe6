//! The one rule by which every model decides on its standard errors.

use osculate_engine::loss::{Dispersion, Family, Noise};

use super::Goodness;
use crate::capabilities::{Feature, Kind, Uses};
use crate::data::KeyCodes;
use crate::distributions::wald_tail;
use crate::{Error, Result, StandardErrors, Summary};

/// Targets are overdispersed if they vary this many times as much as the loss allows, which costs a 95% interval one
/// point, and if chance explains that less often than this.
const OVERDISPERSED: f64 = 1.1;
const BY_CHANCE: f64 = 0.05;
/// The rows that say most vary too much if the square of their slopes is this many times what the model expects, and so
/// many standard errors above it.
const EXCESS: f64 = 1.25;
const SURE: f64 = 2.0;
/// Fractional weights under which counts vary less than this share of what they must are in some other unit.
const UNDERDISPERSED: f64 = 0.25;
/// Among up to so many rows, leverage matters, and costs little to allow for.
const FEW_ROWS: usize = 5000;
/// With fewer clusters than this, clustered errors tend to be too small.
const FEW_CLUSTERS: usize = 30;

/// What the rule goes by.
pub(crate) struct Evidence<'a> {
    pub goodness: &'a Goodness<'a>,
    pub keys: &'a KeyCodes,
    /// Whether whole weights of classes count rows, even where they are not plainly tallies.
    pub trusts_whole_weights: bool,
}

#[derive(Clone)]
pub(crate) struct Errors {
    /// Never `Auto`.
    pub kind: StandardErrors,
    /// How many clusters there are in each way, if any.
    pub clusters: Vec<usize>,
    /// A row's pull is divided by this power of one less its leverage.
    pub correction: f64,
    /// The classical variance of the mean loss's slope, for each unit of curvature.
    pub classical: f64,
    pub observations: f64,
    pub df_residual: f64,
    /// What the squares of single rows' pulls are multiplied by, where a row is many observations.
    pub tally_factor: f64,
    /// Whether they were left to this rule, and so need not follow a textbook's formula where that would not cover.
    pub is_default: bool,
    /// The variance of the mean loss's slope in a score, were the rows independent.
    pub typical: f64,
    /// Why they are not classical, if nobody asked.
    reason: Option<String>,
}

/// `pearson` is the statistic over its `df`.
pub(crate) fn is_overdispersed(family: Family, pearson: f64, df: f64) -> bool {
    has_fixed_variance(family) && pearson > OVERDISPERSED && wald_tail(pearson * df, df, None) < BY_CHANCE
}

/// Whether the loss is of counts or shares, and nothing that the fit estimates says how much they vary.
fn has_fixed_variance(family: Family) -> bool {
    family.has_known_variance() && !family.classifies() && family.is_fixed()
}

/// Whether a row's own score is all that its loss sees, and has a curvature.
pub(crate) fn has_leverage(family: Family) -> bool {
    Uses::new(Kind::Linear).with_family(&family).with(Feature::Leverage).check().is_ok()
}

/// The usual one. That of a partial likelihood is Lin and Wei's, which has no factor.
fn sandwich_of(family: Family) -> StandardErrors {
    if family.has_risk_sets() { StandardErrors::Hc0 } else { StandardErrors::Hc1 }
}

impl Evidence<'_> {
    fn has_equal_weights(&self) -> bool {
        let Goodness { objective, sums, .. } = self.goodness;
        sums.squared_weights * objective.sums.rows as f64 <= (1.0 + 1e-9) * objective.sums.weight.powi(2)
    }

    /// Whether the rows of most weight or curvature vary more than a `dispersion` allows, although others may not.
    fn has_excess(&self, dispersion: f64, variance: f64) -> bool {
        let goodness = self.goodness;
        let observed = goodness.sums.squared_pulls * goodness.observations() / goodness.df_residual() / dispersion;
        let expected = goodness.sums.information;
        !goodness.are_counts && observed > EXCESS * expected && observed - expected > SURE * variance.sqrt()
    }

    /// The errors that cover where classical ones would not, and the reason.
    fn departure(&self) -> Option<(StandardErrors, String)> {
        let Goodness { objective, response, sums, are_counts, .. } = self.goodness;
        let family = objective.family;
        let pearson = self.goodness.pearson();
        let rows = objective.sums.rows as f64;
        let robust = |finding: &str| Some((sandwich_of(family), format!("{finding}, so the errors are robust")));
        if family.classifies() || family.has_risk_sets() {
            let are_ones = self.has_equal_weights() && objective.sums.weight == rows;
            let count_rows = *are_counts || are_ones || (self.trusts_whole_weights && sums.fractional == 0);
            return robust("the weights are not counts of rows")
                .filter(|_| !count_rows || !response.class_weights.is_empty());
        }
        if self.goodness.kind() != Dispersion::Known {
            // Only differences among the rows can show against a dispersion that was estimated from all.
            let variance = 2.0 * (sums.squared_information - sums.information.powi(2) / rows);
            let has_excess = !self.has_equal_weights() && self.has_excess(pearson, variance);
            return robust("rows of more weight do not vary that much less").filter(|_| has_excess);
        }
        let is_light = sums.fractional > 0 && objective.sums.weight < rows && !response.fits_rates();
        if is_light && pearson < UNDERDISPERSED {
            return robust("the weights are in another unit than the counts");
        }
        let has_excess = self.has_excess(1.0, 2.0 * sums.squared_information + sums.information);
        if !family.is_fixed() {
            return robust("the weights are not counts of rows").filter(|_| has_excess && !self.has_equal_weights());
        }
        let is_poisson = family.with(|loss| loss.noise()) == Noise::Count { extra: 0.0 };
        let finding = format!(
            "the targets are overdispersed, with a Pearson dispersion of {pearson:.2}. The errors allow for that, and the AIC does not{}",
            if is_poisson { "; the negative_binomial loss would model it" } else { "" }
        );
        (has_excess || is_overdispersed(family, pearson, self.goodness.df_residual()))
            .then_some((StandardErrors::Overdispersed, finding))
    }
}

impl Errors {
    pub fn choose(asked: StandardErrors, evidence: &Evidence<'_>) -> Result<Self> {
        use StandardErrors::*;
        let Evidence { goodness, keys, .. } = *evidence;
        let objective = goodness.objective;
        let family = objective.family;
        let clusters = if keys.has_clusters || asked == Auto { keys.clusters() } else { Vec::new() };
        let has_leverage = has_leverage(family);
        let (kind, reason) = match asked {
            Hc2 | Hc3 if !clusters.is_empty() => return Err(refusal(asked, "with clusters")),
            Hc2 | Hc3 if !has_leverage => return Err(refusal(asked, &format!("for the {} loss", family.name()))),
            Overdispersed if !has_fixed_variance(family) => {
                return Err(refusal(asked, &format!("for the {} loss", family.name())));
            }
            Auto | Classical | Overdispersed if !clusters.is_empty() => {
                let by = if keys.has_groups { "the groups" } else { "spans of time" };
                (sandwich_of(family), (!keys.has_clusters).then(|| format!("the errors are clustered by {by}")))
            }
            Auto | Classical if goodness.kind() == Dispersion::Sandwich => (Hc1, None),
            Auto => evidence.departure().map_or((Classical, None), |(kind, reason)| (kind, Some(reason))),
            asked => (asked, None),
        };
        let is_ours = kind == Overdispersed || (reason.is_some() && clusters.is_empty());
        let correction = match kind {
            Hc2 => 0.5,
            Hc3 => 1.0,
            _ => f64::from(is_ours && has_leverage && objective.sums.rows <= FEW_ROWS && !goodness.are_counts),
        };
        let sums = &goodness.sums;
        let tally_factor = if goodness.are_counts { sums.squared_slopes / sums.squared_pulls } else { 1.0 };
        let squared_pulls = tally_factor * sums.squared_pulls * goodness.observations() / goodness.df_residual();
        Ok(Self {
            kind: if kind == Hc1 && correction > 0.0 { Hc3 } else { kind },
            clusters,
            correction,
            classical: goodness.dispersion().unwrap_or(f64::NAN) / objective.sums.weight,
            observations: goodness.observations(),
            df_residual: goodness.df_residual(),
            tally_factor,
            is_default: (asked == Auto || asked == Overdispersed) && !keys.has_clusters,
            typical: squared_pulls / objective.sums.weight.powi(2),
            reason,
        })
    }

    /// For a model whose leverages are not known.
    pub fn without_leverage(self, asked: StandardErrors, obstacle: &str) -> Result<Self> {
        if matches!(asked, StandardErrors::Hc2 | StandardErrors::Hc3) {
            return Err(refusal(asked, obstacle));
        }
        let kind = if self.kind == StandardErrors::Hc3 { StandardErrors::Hc1 } else { self.kind };
        Ok(Self { kind, correction: 0.0, ..self })
    }

    pub fn is_classical(&self) -> bool {
        self.kind == StandardErrors::Classical
    }

    /// Whether a term is tested as `term_test` does with a classical covariance.
    pub fn adjusts_tests(&self) -> bool {
        self.is_default && !self.is_classical()
    }

    /// Says in a summary what they are. So many `clusters` have weight, in the way that has fewest.
    pub fn label(&self, goodness: &Goodness<'_>, clusters: Option<usize>, summary: &mut Summary) {
        summary.errors = self.kind;
        summary.clusters = clusters;
        summary.notes.extend(self.reason.clone());
        if self.kind == StandardErrors::Overdispersed {
            summary.dispersion = Some(goodness.pearson()).filter(|pearson| pearson.is_finite());
            summary.is_studentised = true;
        }
        if let Some(clusters) = clusters {
            summary.is_studentised = !goodness.objective.family.has_risk_sets();
            summary.df_residual = clusters as f64 - 1.0;
            summary.notes.extend((self.clusters.len() > 1).then(|| {
                "the rows are clustered in two ways, and the one of fewer clusters gives the degrees of freedom".into()
            }));
            summary.notes.extend(
                (clusters < FEW_CLUSTERS)
                    .then(|| format!("with only {clusters} clusters, the errors may be too small")),
            );
        }
        if summary.is_studentised && self.df_residual < 1.0 {
            summary
                .notes
                .push("there are no more rows than coefficients, so the dispersion cannot be estimated".into());
        }
    }
}

fn refusal(asked: StandardErrors, obstacle: &str) -> Error {
    Error::setting("robust", format!("cannot be {asked} {obstacle}: use HC1"))
}
