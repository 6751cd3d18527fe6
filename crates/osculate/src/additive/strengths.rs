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
use super::piece::{Piece, Role};
use crate::Result;

/// Variances are measured by the degrees of freedom that they would give if the data were faint. They start at the
/// first of these, and never fall below the second, from where they can still come back.
pub(super) const FIRST_REACH: f64 = 3.0;
const LEAST_REACH: f64 = 1e-3;
/// Above this, rounding would hide the prior.
const MOST_REACH: f64 = 1e12;
/// A pattern that is falling and has fewer degrees of freedom than this is on its way to nothing.
const VANISHING: f64 = 0.05;
/// A pattern is noise, and vanishes, if its effect is below this much for each degree of freedom, up to the second.
const NOISE: f64 = 1.0;
const DIFFUSE: f64 = 10.0;
/// Found pairs are tuned apart from the terms that they overlap, so each is charged for freedom that they share. Among
/// classes it pays this part of the charge. Numbers may have heavy tails, against which the whole charge is a guard.
const PAIR_FREEDOM: f64 = 0.7;
/// On few rows the likelihood peaks at no variance too readily, so each pattern is credited with this much signal. The
/// credit fades beyond so many rows.
const CREDIT: f64 = 0.5;
const FEW_ROWS: f64 = 1000.0;
/// An update that goes the way of the last is lengthened by this factor, up to the second.
const HASTE: f64 = 1.5;
const MOST_HASTE: f64 = 6.0;
/// No update changes a variance by more than this factor.
const MOST_CHANGE: f64 = 100.0;
/// The most coefficients whose couplings an update counts. Its cost grows with their cube.
const MOST_COUPLED: usize = 800;
/// Updates on one quadratic model, unless they gain less log-likelihood than this for each piece.
const MOST_UPDATES: usize = 5;
pub(super) const SETTLED: f64 = 0.005;

/// The loss near the coefficients, as one block sees it.
pub(super) struct Local<'a> {
    pub block: &'a BlockCurvature,
    /// For each output, the curvature times the coefficients, less the gradient.
    pub pulls: Vec<Vec<f64>>,
    /// See `Fit::alpha`.
    pub alpha: f64,
}

/// How far an update departs from the likelihood's own.
#[derive(Clone, Copy)]
pub(super) struct Leniency {
    credit: f64,
    pair_freedom: f64,
}

impl Leniency {
    pub fn new(rows: usize, classifies: bool) -> Self {
        let pair_freedom = if classifies { PAIR_FREEDOM } else { 1.0 };
        Self { credit: CREDIT * (FEW_ROWS / rows as f64).min(1.0), pair_freedom }
    }
}

/// What the quadratic model says of each coefficient under a prior, summed over the outputs.
pub(super) struct Evidence {
    /// The square of its estimate, over its prior variance.
    pub signal: Vec<f64>,
    pub freedom: Vec<f64>,
    /// The square of its estimate times its curvature, in units of log-likelihood.
    pub effect: Vec<f64>,
}

impl<'a> Local<'a> {
    pub fn new(block: &'a BlockCurvature, fit: &Fit<'_, '_>) -> Self {
        let (coefficients, gradient) = (fit.coefficients(), &fit.state.point.gradient);
        let outputs = block.diagonals.len();
        let pull = |output: usize| {
            let mut pull = block.times(output, &block.take(coefficients, output));
            pull.iter_mut().zip(block.take(gradient, output)).for_each(|(pull, slope)| *pull -= slope);
            pull
        };
        Self { block, pulls: (0..outputs).map(pull).collect(), alpha: fit.alpha() }
    }

    pub fn priors(&self, pieces: &[Piece]) -> Vec<f64> {
        self.block.tiles.iter().flat_map(|&piece| pieces[piece].priors(self.alpha)).collect()
    }

    /// Each piece, with its stretch of the block's coefficients.
    pub fn spans(&self, pieces: &[Piece]) -> Vec<(usize, std::ops::Range<usize>)> {
        let mut end = 0;
        let span = |&piece: &usize| {
            end += pieces[piece].len();
            (piece, end - pieces[piece].len()..end)
        };
        self.block.tiles.iter().map(span).collect()
    }

    /// For each pattern of a piece, the variance at which its reach is 1.
    pub fn units(&self, piece: &Piece, span: &std::ops::Range<usize>) -> Vec<f64> {
        let diagonals = &self.block.diagonals;
        let reach =
            |pattern: &Vec<f64>| diagonals.iter().map(|diagonal| dot(pattern, &diagonal[span.clone()])).sum::<f64>();
        let unit = |reach: f64| {
            if reach > 0.0 {
                (self.alpha * diagonals.len() as f64 / reach).min(f64::MAX / MOST_REACH.powi(2))
            } else {
                0.0
            }
        };
        piece.patterns.iter().map(reach).map(unit).collect()
    }

    /// The coefficients of one output that are best under a prior.
    pub fn estimate(&self, factor: &BlockFactor, output: usize) -> Vec<f64> {
        let (pull, solved) = (&self.pulls[output], factor.solve(&self.pulls[output]));
        let mut coupled = vec![0.0; pull.len()];
        factor.coupled.iter().for_each(|&at| coupled[at] = solved[at]);
        // The faint ones get only what the others leave.
        let taken = self.block.times(output, &coupled);
        let mut estimate: Vec<f64> =
            (0..pull.len()).map(|at| factor.scales[at].powi(2) * (pull[at] - taken[at]) / factor.pivots[at]).collect();
        factor.coupled.iter().for_each(|&at| estimate[at] = solved[at]);
        estimate
    }

    pub fn evidence(&self, work: &Work<'_>, priors: &[f64]) -> Result<Evidence> {
        let outputs = self.pulls.len();
        let [mut signal, mut freedom, mut effect] = [(); 3].map(|()| vec![0.0; priors.len()]);
        // The scores of a softmax have one degree of freedom fewer than its classes.
        let share = (outputs - 1).max(1) as f64 / outputs as f64;
        for output in 0..outputs {
            let factor = BlockFactor::new(work, self.block, output, priors, MOST_COUPLED / outputs.isqrt())?;
            let (estimate, left) = (self.estimate(&factor, output), factor.left_shares(&factor.root.inverse(work)?));
            for at in (0..priors.len()).filter(|&at| priors[at] > 0.0) {
                signal[at] += estimate[at].powi(2) / (priors[at] * self.alpha);
                effect[at] += estimate[at].powi(2) * self.block.diagonals[output][at] / self.alpha;
                freedom[at] += share * if priors[at].is_finite() { (1.0 - left[at]).max(0.0) } else { 1.0 };
            }
        }
        Ok(Evidence { signal, freedom, effect })
    }

    /// Updates the variances of the block's pieces, and notes the degrees of freedom of each. Returns the gain in
    /// log-likelihood that the first update promised. The `last` call sends vanishing patterns to their least.
    pub fn tune(
        &self,
        work: &Work<'_>,
        pieces: &mut [Piece],
        freedoms: &mut [f64],
        leniency: Leniency,
        last: bool,
    ) -> Result<f64> {
        let spans = self.spans(pieces);
        let units: Vec<Vec<f64>> = spans.iter().map(|(piece, span)| self.units(&pieces[*piece], span)).collect();
        for ((piece, _), units) in spans.iter().zip(&units) {
            if pieces[*piece].variances.is_empty() {
                pieces[*piece].variances = units.iter().map(|unit| FIRST_REACH * unit).collect();
            }
        }
        // The signed length of each pattern's last update.
        let mut hastes: Vec<Vec<f64>> = units.iter().map(|units| vec![0.0; units.len()]).collect();
        let mut first_gain = None;
        for _ in 0..if last { 1 } else { MOST_UPDATES } {
            let priors = self.priors(pieces);
            let (evidence, mut gain) = (self.evidence(work, &priors)?, 0.0);
            for (((at, span), units), hastes) in spans.iter().zip(&units).zip(&mut hastes) {
                let Piece { role, patterns, variances, .. } = &mut pieces[*at];
                freedoms[*at] = evidence.freedom[span.clone()].iter().sum();
                let each =
                    patterns.iter().zip(variances).zip(units.iter().zip(hastes)).filter(|_| *role != Role::Plain);
                for ((pattern, variance), (unit, haste)) in each {
                    let part = |of: &[f64]| {
                        let cells = pattern.iter().zip(span.clone()).filter(|&(_, at)| priors[at] > 0.0);
                        cells
                            .map(|(pattern, at)| of[at] * (*variance * pattern / (priors[at] * self.alpha)))
                            .sum::<f64>()
                    };
                    let (signal, freedom) = (part(&evidence.signal), part(&evidence.freedom));
                    let signal = signal + leniency.credit * freedom / (1.0 + freedom);
                    let freedom = if *role == Role::Found { leniency.pair_freedom * freedom } else { freedom };
                    let is_noise =
                        last && *role == Role::Smooth && part(&evidence.effect) < NOISE * freedom.min(DIFFUSE);
                    let change = if freedom > 0.0 {
                        (signal / freedom).clamp(MOST_CHANGE.recip(), MOST_CHANGE).ln()
                    } else {
                        0.0
                    };
                    // Only a pattern that the data says little about creeps: the others arrive in a step or two.
                    *haste =
                        if *haste * change > 0.0 { HASTE * haste.abs() } else { 1.0 }.min(MOST_HASTE).copysign(change);
                    let step = (change * haste.abs()).clamp(-MOST_CHANGE.ln(), MOST_CHANGE.ln());
                    let updated = match last {
                        true if is_noise || (change < 0.0 && freedom < VANISHING) => LEAST_REACH.powi(2) * unit,
                        true => *variance,
                        false => (*variance * step.exp()).clamp(LEAST_REACH * unit, MOST_REACH * unit),
                    };
                    if updated != *variance && *variance > 0.0 {
                        gain += 0.5
                            * (signal - freedom)
                            * change.clamp(-1.0, 1.0)
                            * f64::from(*variance > 2.0 * LEAST_REACH * unit || change > 0.0);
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
            let evidence = self.evidence(work, &self.priors(pieces))?;
            spans.iter().for_each(|(at, span)| freedoms[*at] = evidence.freedom[span.clone()].iter().sum());
        }
        Ok(first_gain.unwrap_or(0.0))
    }
}
