//! Restricted likelihood takes the rows as independent, and each as one of many. Where they have groups or times, or a
//! few outweigh the rest, rows that are held out say by how much it overrates them. The dispersion is inflated by that
//! factor, as by mgcv's `gamma`.

use osculate_engine::objective::RowObjective;
use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::sum;

use super::bases::BasisBuilder;
use super::fit::Fit;
use super::pairs;
use super::reml::{Patience, RemlState};
use crate::Result;
use crate::fit::Part;

const INFLATIONS: [f64; 6] = [1.0, 3.0, 10.0, 30.0, 100.0, 300.0];
/// Further parts are held out in turn until they have this many rows.
const ENOUGH_ROWS: usize = 5000;
/// A training part is sampled down to this many.
const MOST_ROWS: f64 = 100_000.0;
/// Once a factor leaves this many times the least loss, smaller ones would only overfit more.
const FAR_WORSE: f64 = 1.1;
/// Over five parts, luck gains more than so many standard errors one time in ten.
const BY_LUCK: f64 = 1.5;
/// A few rows outweigh the rest if the variance of the slopes comes in effect from fewer than so many, and their
/// kurtosis is above the second number.
const FEW_ROWS: f64 = 100.0;
const HEAVY_TAILS: f64 = 10.0;

/// For a fit that has been evaluated at the null model.
pub(super) fn few_rows_dominate(fit: &Fit<'_, '_>) -> bool {
    let variance = fit.state.point.gradient_variance;
    let telling_rows = variance.observed.powi(2) / variance.fourth_powers / fit.outputs() as f64;
    telling_rows < FEW_ROWS.min(fit.problem.objective.sums.rows as f64 / HEAVY_TAILS)
}

/// Fits that each begin like one at the null model, on a training part.
pub(super) struct Trials<'o, 'a, 'w> {
    fit: &'o Fit<'a, 'w>,
    interactions: Option<usize>,
    parts: Vec<Part<'a>>,
    _memory: Vec<Reserved>,
}

/// The loss on the rows held out of each part.
struct Losses(Vec<f64>);

impl Losses {
    fn total(&self) -> f64 {
        sum(&self.0)
    }

    /// Whether they are higher by more than so many standard errors.
    fn exceed(&self, other: &Self, errors: f64) -> bool {
        let excess = self.total() - other.total();
        let count = self.0.len() as f64;
        let squares: f64 = self.0.iter().zip(&other.0).map(|(own, other)| (own - other - excess / count).powi(2)).sum();
        excess.is_nan()
            || excess == f64::INFINITY
            || (excess > 0.0 && excess.powi(2) * (count - 1.0) >= errors.powi(2) * squares * count)
    }
}

impl<'o, 'a, 'w> Trials<'o, 'a, 'w> {
    pub fn new(fit: &'o Fit<'a, 'w>, interactions: Option<usize>, all_parts: Vec<Part<'a>>) -> Result<Self> {
        let work = fit.work;
        let mut parts = Vec::new();
        let mut memory = Vec::new();
        let mut held_rows = 0;
        for Part { training, held } in all_parts {
            let share = (MOST_ROWS / training.sums.rows as f64).min(1.0);
            let bytes = 12.0 * share * (training.sums.entries + 3 * training.all_rows) as f64;
            memory.push(work.memory.reserve(bytes, || "a copy of the rows that are not held out".into())?);
            let training = training.on_rows(work, training.gather(work, share, fit.problem.control.seed)?)?;
            held_rows += held.sums.rows;
            parts.push(Part { training, held });
            if held_rows >= ENOUGH_ROWS {
                break;
            }
        }
        Ok(Self { fit, interactions, parts, _memory: memory })
    }

    /// For groups or times: the largest factor whose loss is not clearly above the least. With few groups, a model
    /// that has learnt them often wins by luck.
    pub fn largest_inflation(&self, bases: &mut BasisBuilder<'_>) -> Result<f64> {
        let mut tried: Vec<(f64, Losses)> = Vec::new();
        let mut best = 0;
        for inflation in INFLATIONS.into_iter().rev() {
            let losses = self.losses(inflation, bases)?;
            let least = tried.get(best).map_or(&losses, |best| &best.1);
            let is_over = losses.total() > FAR_WORSE * least.total() && losses.exceed(least, BY_LUCK);
            if losses.total() < least.total() {
                best = tried.len();
            }

            tried.push((inflation, losses));
            if is_over {
                break;
            }
        }
        Ok(tried.iter().find(|trial| !trial.1.exceed(&tried[best].1, BY_LUCK)).unwrap_or(&tried[best]).0)
    }

    /// For independent observations: the least multiple of `multiplicity` that the next does not clearly beat.
    pub fn least_inflation(&self, multiplicity: f64, bases: &mut BasisBuilder<'_>) -> Result<f64> {
        let mut chosen = multiplicity;
        let mut losses = self.losses(chosen, bases)?;
        for inflation in INFLATIONS[1..].iter().map(|factor| factor * multiplicity) {
            let next = self.losses(inflation, bases)?;
            if !losses.exceed(&next, 1.0) {
                break;
            }
            chosen = inflation;
            losses = next;
        }
        Ok(chosen)
    }

    fn losses(&self, inflation: f64, bases: &mut BasisBuilder<'_>) -> Result<Losses> {
        self.parts.iter().map(|part| self.loss(part, inflation, bases)).collect::<Result<_>>().map(Losses)
    }

    /// Each fit starts afresh, as the last one will: terms that have learnt the groups do not easily let go.
    fn loss(&self, Part { training, held }: &Part<'a>, inflation: f64, bases: &mut BasisBuilder<'_>) -> Result<f64> {
        let work = self.fit.work;
        let axes = bases.axes.len();
        let mut fit = self.fit.on_rows(training.clone());
        fit.problem.control.max_steps = usize::MAX;
        let mut reml = RemlState::new(training.family, inflation);
        fit.restart()?;
        reml.pin_dependent(&mut fit)?;
        reml.run(&mut fit, Patience::ROUGH)?;
        if self.interactions != Some(0) {
            pairs::search(&mut fit, &mut reml, bases, self.interactions)?;
        }
        bases.axes.truncate(axes);
        let in_part = RowObjective { family: reml.family, ..fit.on_grid(held) }.recounted(work)?;
        // Less a saturated loss that does not depend on the fit, so that losses can be compared by their ratio.
        Ok(in_part.loss(work, fit.coefficients())? * held.sums.weight + in_part.sums.saturated - held.sums.saturated)
    }
}
