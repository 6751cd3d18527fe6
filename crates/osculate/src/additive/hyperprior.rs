//! What is believed of the variances before the data is seen. Likelihood alone lets them run away: where many
//! components are on offer some always look real, and on a logarithmic scale a wild score costs next to nothing.
//!
//! Each belief is a charge in degrees of freedom, which a component's signal must pay beside its own.

use std::ops::AddAssign;

use super::fit::Fit;
use super::smooth_term::{Role, SmoothTerm};
use crate::Link;

/// Found pairs are tuned apart from the terms that they overlap, so each is charged for freedom that they share. Among
/// classes it pays this part of the charge. Numbers may have heavy tails, against which the whole charge is a guard.
const PAIR_EDF_SHARE: f64 = 0.55;
/// On few rows the likelihood peaks at no variance too readily, so each component of a term that the user wrote is
/// credited with this much signal. The credit fades beyond so many rows.
const PRIOR_SIGNAL: f64 = 0.5;
const FEW_ROWS: f64 = 1000.0;
/// The largest of many chance signals grows with the logarithm of their number. An automatic term pays this many times
/// that logarithm to stand out from its kind.
const MULTIPLICITY_CHARGE: f64 = 0.7;
/// Where scores are logarithms, the rate of an exponential prior on a component's standard deviation (Simpson and
/// others, "Penalising model component complexity").
/// The loss of a wild score grows exponentially under a log link, and only in a straight line for odds.
const SPREAD_CHARGE: f64 = 1.0;
const SPREAD_CHARGE_OF_ODDS: f64 = 0.3;
/// And there, once its standard deviation is above 1, one quadratic model may raise a variance by this factor at most.
const TRUSTED_RISE: f64 = 10.0;
/// The user has said that special codes differ, so they keep at least this variance. It is of logarithms, or else a share
/// of the noise's.
const VARIANCE_OF_CODES: f64 = 0.1;

/// What the data says of one variance component, or of the share that several have in common.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// The variance is right when these two are equal.
    pub signal: f64,
    pub edf: f64,
    /// The sum of the squares of its coefficients' degrees of freedom. By chance, the signal has twice this variance.
    pub squares: f64,
}

impl Evidence {
    pub fn times(self, share: f64) -> Self {
        Self { signal: share * self.signal, edf: share * self.edf, squares: share * share * self.squares }
    }

    /// About the size of the signal that chance gives. It levels off at 1, as a real effect is beyond doubt.
    fn doubt(self) -> f64 {
        (self.squares / (1.0 + self.squares)).sqrt()
    }
}

impl AddAssign for Evidence {
    fn add_assign(&mut self, other: Self) {
        self.signal += other.signal;
        self.edf += other.edf;
        self.squares += other.squares;
    }
}

#[derive(Clone, Copy)]
pub(super) struct Hyperprior {
    prior_signal: f64,
    pair_edf_share: f64,
    /// For being one of many automatic terms.
    multiplicity_charge: f64,
    spread_charge: f64,
    /// Where scores are logarithms, the variance of a score for each unit of the signal-to-noise ratio. Else 0.
    score_variance: f64,
    variance_of_codes: f64,
}

impl Hyperprior {
    pub fn new(fit: &Fit<'_, '_>) -> Self {
        let family = fit.family();
        let automatic = fit.smooths.iter().filter(|smooth| !smooth.kinds.is_empty()).count();
        let score_variance = fit.dispersion * fit.outputs() as f64 / fit.information();
        let is_logarithmic = family.link() != Some(Link::Identity) && score_variance.is_finite();
        Self {
            prior_signal: PRIOR_SIGNAL * (FEW_ROWS / fit.observation_count()).min(1.0),
            pair_edf_share: if family.classifies() { PAIR_EDF_SHARE } else { 1.0 },
            multiplicity_charge: MULTIPLICITY_CHARGE * (automatic.max(1) as f64).ln(),
            spread_charge: if family.has_log_link() { SPREAD_CHARGE } else { SPREAD_CHARGE_OF_ODDS },
            score_variance: if is_logarithmic { score_variance } else { 0.0 },
            variance_of_codes: VARIANCE_OF_CODES
                * if is_logarithmic { 1.0 } else { score_variance * fit.observation_count() },
        }
    }

    /// The least variance of one of a smooth's components.
    pub fn least(&self, smooth: &SmoothTerm, index: usize) -> f64 {
        let is_of_codes = smooth.has_codes && index + 1 == smooth.components.len();
        if is_of_codes && self.variance_of_codes.is_finite() { self.variance_of_codes } else { 0.0 }
    }

    /// For a component's own variance, when its total has this signal-to-noise ratio.
    pub fn charged(&self, smooth: &SmoothTerm, mut evidence: Evidence, signal_to_noise: f64) -> Evidence {
        if smooth.kinds.is_empty() {
            evidence.signal += self.prior_signal * evidence.edf / (1.0 + evidence.edf);
        } else {
            evidence.edf += self.multiplicity_charge * evidence.doubt();
        }
        if smooth.role == Role::Found {
            evidence.edf *= self.pair_edf_share;
        }
        let spread = (signal_to_noise * self.score_variance).sqrt();
        evidence.edf += self.spread_charge * spread * evidence.doubt();
        evidence
    }

    /// The largest signal-to-noise ratio to which one quadratic model may raise this one. Beyond it, scores would move
    /// too far for the model to hold.
    pub fn trusted(&self, signal_to_noise: f64) -> f64 {
        (TRUSTED_RISE * signal_to_noise).max(self.score_variance.recip())
    }
}
