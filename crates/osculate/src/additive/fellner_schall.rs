//! Chooses the prior variances by restricted likelihood, on the quadratic model of the loss.
//!
//! The update is that of Wood and Fasiolo, "A generalized Fellner-Schall method for smoothing parameter optimization",
//! in the form that MacKay gave it for variances: each is multiplied by the signal that its coefficients show, over
//! the degrees of freedom that they use.

use osculate_engine::objective::BlockCurvature;
use osculate_engine::precondition::BlockFactor;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::fit::Fit;
use super::smooth_term::{Role, SmoothTerm};
use crate::Result;

/// Variances are measured by the degrees of freedom that they would give if the data were faint. They start at the
/// first of these, and never fall below the second, from where they can still come back.
pub(super) const FIRST_SIGNAL_TO_NOISE: f64 = 3.0;
const LEAST_SIGNAL_TO_NOISE: f64 = 1e-3;
/// Above this, rounding would hide the prior.
const MOST_SIGNAL_TO_NOISE: f64 = 1e12;
/// A variance component that is falling and has fewer degrees of freedom than this is on its way to nothing.
const VANISHING: f64 = 0.05;
/// A variance component is noise, and vanishes, if its effect is below this much for each degree of freedom, up to the
/// second.
const NOISE: f64 = 1.0;
const DIFFUSE: f64 = 10.0;
/// Found pairs are tuned apart from the terms that they overlap, so each is charged for freedom that they share. Among
/// classes it pays this part of the charge. Numbers may have heavy tails, against which the whole charge is a guard.
const PAIR_EDF_SHARE: f64 = 0.7;
/// On few rows the likelihood peaks at no variance too readily, so each variance component is credited with this much
/// signal. The credit fades beyond so many rows.
const PRIOR_SIGNAL: f64 = 0.5;
const FEW_ROWS: f64 = 1000.0;
/// An update that goes the way of the last is lengthened by this factor, up to the second.
const STEP_EXPANSION: f64 = 1.5;
const MOST_STEP_EXPANSION: f64 = 6.0;
/// No update changes a variance by more than this factor.
const MOST_CHANGE: f64 = 100.0;
/// The most coefficients whose couplings an update counts. Its cost grows with their cube.
const MOST_COUPLED: usize = 800;
/// Updates on one quadratic model, unless they gain less log-likelihood than this for each smooth.
const MOST_UPDATES: usize = 5;
pub(super) const SETTLED: f64 = 0.005;

/// The loss near the coefficients, as one block sees it.
pub(super) struct QuadraticModel<'a> {
    pub block: &'a BlockCurvature,
    /// For each output, the curvature times the coefficients, less the gradient.
    pub right_sides: Vec<Vec<f64>>,
    /// See `Fit::alpha`.
    pub alpha: f64,
}

/// How far an update departs from the likelihood's own.
#[derive(Clone, Copy)]
pub(super) struct Hyperprior {
    prior_signal: f64,
    pair_edf_share: f64,
}

impl Hyperprior {
    pub fn new(rows: usize, classifies: bool) -> Self {
        let pair_edf_share = if classifies { PAIR_EDF_SHARE } else { 1.0 };
        Self { prior_signal: PRIOR_SIGNAL * (FEW_ROWS / rows as f64).min(1.0), pair_edf_share }
    }
}

/// What the quadratic model says of each coefficient under a prior, summed over the outputs.
pub(super) struct CoefficientEvidence {
    /// The square of its estimate, over its prior variance.
    pub signal: Vec<f64>,
    pub edf: Vec<f64>,
    /// The square of its estimate times its curvature, in units of log-likelihood.
    pub effect: Vec<f64>,
}

impl<'a> QuadraticModel<'a> {
    pub fn new(block: &'a BlockCurvature, fit: &Fit<'_, '_>) -> Self {
        let coefficients = fit.coefficients();
        let gradient = &fit.state.point.gradient;
        let outputs = block.diagonals.len();
        let right_side = |output: usize| {
            let mut right_side = block.times(output, &block.take(coefficients, output));
            right_side
                .iter_mut()
                .zip(block.take(gradient, output))
                .for_each(|(right_side, slope)| *right_side -= slope);
            right_side
        };
        Self { block, right_sides: (0..outputs).map(right_side).collect(), alpha: fit.alpha() }
    }

    pub fn priors(&self, smooths: &[SmoothTerm]) -> Vec<f64> {
        self.block.lookups.iter().flat_map(|&smooth| smooths[smooth].priors(self.alpha)).collect()
    }

    /// Each smooth, with its stretch of the block's coefficients.
    pub fn spans(&self, smooths: &[SmoothTerm]) -> Vec<(usize, std::ops::Range<usize>)> {
        let mut end = 0;
        let span = |&smooth: &usize| {
            end += smooths[smooth].len();
            (smooth, end - smooths[smooth].len()..end)
        };
        self.block.lookups.iter().map(span).collect()
    }

    /// For each variance component of a smooth, the variance at which its signal-to-noise ratio is 1.
    pub fn units(&self, smooth: &SmoothTerm, span: &std::ops::Range<usize>) -> Vec<f64> {
        let diagonals = &self.block.diagonals;
        let signal_to_noise = |component: &Vec<f64>| {
            diagonals.iter().map(|diagonal| dot(component, &diagonal[span.clone()])).sum::<f64>()
        };
        let unit = |signal_to_noise: f64| {
            if signal_to_noise > 0.0 {
                (self.alpha * diagonals.len() as f64 / signal_to_noise).min(f64::MAX / MOST_SIGNAL_TO_NOISE.powi(2))
            } else {
                0.0
            }
        };
        smooth.components.iter().map(signal_to_noise).map(unit).collect()
    }

    /// The coefficients of one output that are best under a prior.
    pub fn estimate(&self, factor: &BlockFactor, output: usize) -> Vec<f64> {
        let right_side = &self.right_sides[output];
        let solved = factor.solve(&self.right_sides[output]);
        let mut coupled = vec![0.0; right_side.len()];
        factor.coupled.iter().for_each(|&at| coupled[at] = solved[at]);
        // The faint ones get only what the others leave.
        let taken = self.block.times(output, &coupled);
        let mut estimate: Vec<f64> = (0..right_side.len())
            .map(|at| factor.scales[at].powi(2) * (right_side[at] - taken[at]) / factor.pivots[at])
            .collect();
        factor.coupled.iter().for_each(|&at| estimate[at] = solved[at]);
        estimate
    }

    pub fn evidence(&self, work: &Work<'_>, priors: &[f64]) -> Result<CoefficientEvidence> {
        let outputs = self.right_sides.len();
        let [mut signal, mut edf, mut effect] = [(); 3].map(|()| vec![0.0; priors.len()]);
        // The scores of a softmax have one degree of freedom fewer than its classes.
        let share = (outputs - 1).max(1) as f64 / outputs as f64;
        for output in 0..outputs {
            let factor = BlockFactor::new(work, self.block, output, priors, MOST_COUPLED / outputs.isqrt())?;
            let estimate = self.estimate(&factor, output);
            let left = factor.left_shares(&factor.root.inverse(work)?);
            for at in (0..priors.len()).filter(|&at| priors[at] > 0.0) {
                signal[at] += estimate[at].powi(2) / (priors[at] * self.alpha);
                effect[at] += estimate[at].powi(2) * self.block.diagonals[output][at] / self.alpha;
                edf[at] += share * if priors[at].is_finite() { (1.0 - left[at]).max(0.0) } else { 1.0 };
            }
        }
        Ok(CoefficientEvidence { signal, edf, effect })
    }

    /// Updates the variances of the block's smooths, and notes the degrees of freedom of each. Returns the gain in
    /// log-likelihood that the first update promised. The `last` call sends vanishing variance components to their
    /// least.
    pub fn tune(
        &self,
        work: &Work<'_>,
        smooths: &mut [SmoothTerm],
        edfs: &mut [f64],
        hyperprior: Hyperprior,
        last: bool,
    ) -> Result<f64> {
        let spans = self.spans(smooths);
        let units: Vec<Vec<f64>> = spans.iter().map(|(smooth, span)| self.units(&smooths[*smooth], span)).collect();
        for ((smooth, _), units) in spans.iter().zip(&units) {
            if smooths[*smooth].variances.is_empty() {
                smooths[*smooth].variances = units.iter().map(|unit| FIRST_SIGNAL_TO_NOISE * unit).collect();
            }
        }
        // The signed length of each variance component's last update.
        let mut expansions: Vec<Vec<f64>> = units.iter().map(|units| vec![0.0; units.len()]).collect();
        let mut first_gain = None;
        for _ in 0..if last { 1 } else { MOST_UPDATES } {
            let priors = self.priors(smooths);
            let evidence = self.evidence(work, &priors)?;
            let mut gain = 0.0;
            for (((at, span), units), expansions) in spans.iter().zip(&units).zip(&mut expansions) {
                let SmoothTerm { role, components, variances, .. } = &mut smooths[*at];
                edfs[*at] = evidence.edf[span.clone()].iter().sum();
                let each =
                    components.iter().zip(variances).zip(units.iter().zip(expansions)).filter(|_| *role != Role::Plain);
                for ((component, variance), (unit, expansion)) in each {
                    let part = |of: &[f64]| {
                        let cells = component.iter().zip(span.clone()).filter(|&(_, at)| priors[at] > 0.0);
                        cells
                            .map(|(component, at)| of[at] * (*variance * component / (priors[at] * self.alpha)))
                            .sum::<f64>()
                    };
                    let (signal, edf) = (part(&evidence.signal), part(&evidence.edf));
                    let signal = signal + hyperprior.prior_signal * edf / (1.0 + edf);
                    let edf = if *role == Role::Found { hyperprior.pair_edf_share * edf } else { edf };
                    let is_noise = last && *role == Role::Smooth && part(&evidence.effect) < NOISE * edf.min(DIFFUSE);
                    let change =
                        if edf > 0.0 { (signal / edf).clamp(MOST_CHANGE.recip(), MOST_CHANGE).ln() } else { 0.0 };
                    // Only a variance component that the data says little about creeps: the others arrive in a step or
                    // two.
                    *expansion = if *expansion * change > 0.0 { STEP_EXPANSION * expansion.abs() } else { 1.0 }
                        .min(MOST_STEP_EXPANSION)
                        .copysign(change);
                    let step = (change * expansion.abs()).clamp(-MOST_CHANGE.ln(), MOST_CHANGE.ln());
                    let updated = match last {
                        true if is_noise || (change < 0.0 && edf < VANISHING) => LEAST_SIGNAL_TO_NOISE.powi(2) * unit,
                        true => *variance,
                        false => {
                            (*variance * step.exp()).clamp(LEAST_SIGNAL_TO_NOISE * unit, MOST_SIGNAL_TO_NOISE * unit)
                        }
                    };
                    if updated != *variance && *variance > 0.0 {
                        gain += 0.5
                            * (signal - edf)
                            * change.clamp(-1.0, 1.0)
                            * f64::from(*variance > 2.0 * LEAST_SIGNAL_TO_NOISE * unit || change > 0.0);
                    }
                    *variance = updated;
                }
            }
            first_gain.get_or_insert(gain);
            if gain < SETTLED * spans.len() as f64 {
                break;
            }
        }
        if last {
            let evidence = self.evidence(work, &self.priors(smooths))?;
            spans.iter().for_each(|(at, span)| edfs[*at] = evidence.edf[span.clone()].iter().sum());
        }
        Ok(first_gain.unwrap_or(0.0))
    }
}
