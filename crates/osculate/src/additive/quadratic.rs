//! The quadratic model of the loss within one block, and what it says of each coefficient under a prior.

use osculate_engine::objective::BlockCurvature;
use osculate_engine::precondition::BlockFactor;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::fit::Fit;
use super::smooth_term::SmoothTerm;
use crate::Result;

/// Above this signal-to-noise ratio, rounding would hide the prior.
pub(super) const MOST_SIGNAL_TO_NOISE: f64 = 1e12;
/// The most coefficients whose couplings are counted. The cost grows with their cube.
const MOST_COUPLED: usize = 800;

/// The loss near the coefficients, as one block sees it.
pub(super) struct QuadraticModel<'a> {
    pub block: &'a BlockCurvature,
    /// For each output, the curvature times the coefficients, less the gradient.
    pub right_sides: Vec<Vec<f64>>,
    /// See `Fit::alpha`.
    pub alpha: f64,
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
        Self::spans_of(self.block, smooths)
    }

    pub fn spans_of(block: &BlockCurvature, smooths: &[SmoothTerm]) -> Vec<(usize, std::ops::Range<usize>)> {
        let mut end = 0;
        let span = |&smooth: &usize| {
            end += smooths[smooth].len();
            (smooth, end - smooths[smooth].len()..end)
        };
        block.lookups.iter().map(span).collect()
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
}
