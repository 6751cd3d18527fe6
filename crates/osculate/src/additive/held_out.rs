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
const ONE_ROW: f64 = 2.0;

/// How many observations the variance of the slopes comes from in effect, for a fit that has been evaluated at the null
/// model.
pub(super) fn telling_rows(fit: &Fit<'_, '_>) -> f64 {
    let variance = fit.state.point.gradient_variance;
    variance.observed.powi(2) / variance.fourth_powers / (fit.outputs() as f64 * fit.observations.multiplicity)
}

pub(super) fn few_rows_dominate(fit: &Fit<'_, '_>) -> bool {
    telling_rows(fit) < FEW_ROWS.min(fit.observation_count() / HEAVY_TAILS)
}

/// Held-out rows cannot refute a term that serves only one wild row, so it then has to prove its worth on them.
pub(super) fn one_row_dominates(fit: &Fit<'_, '_>) -> bool {
    !fit.family().classifies() && telling_rows(fit) < ONE_ROW
}

/// Fits that each begin like one at the null model, on a training part.
pub(super) struct Trials<'o, 'a, 'w> {
    fit: &'o Fit<'a, 'w>,
    interactions: Option<usize>,
    parts: Vec<Part<'a>>,
    _memory: Vec<Reserved>,
}

/// What came of one factor.
struct Trial {
    inflation: f64,

    /// On the rows held out of each part.
    losses: Vec<f64>,
}

impl Trial {
    fn total(&self) -> f64 {
        sum(&self.losses)
    }

    /// Whether its losses are higher by more than so many standard errors.
    fn exceeds(&self, other: &Self, errors: f64) -> bool {
        let excess = self.total() - other.total();
        let count = self.losses.len() as f64;
        let squares: f64 =
            self.losses.iter().zip(&other.losses).map(|(own, other)| (own - other - excess / count).powi(2)).sum();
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

    /// The largest multiple of `multiplicity` whose loss is not clearly above the least. With few groups, a model that
    /// has learnt them often wins by luck.
    pub fn largest_inflation(&self, multiplicity: f64, bases: &mut BasisBuilder<'_>) -> Result<f64> {
        let mut tried: Vec<Trial> = Vec::new();
        let mut best = 0;
        for factor in INFLATIONS.into_iter().rev() {
            let trial = self.trial(factor * multiplicity, bases)?;
            let least = tried.get(best).unwrap_or(&trial);
            let is_over = trial.total() > FAR_WORSE * least.total() && trial.exceeds(least, BY_LUCK);
            if trial.total() < least.total() {
                best = tried.len();
            }
            tried.push(trial);
            if is_over {
                break;
            }
        }
        let chosen = tried.iter().position(|trial| !trial.exceeds(&tried[best], BY_LUCK)).unwrap_or(best);
        Ok(tried[chosen].inflation)
    }

    /// The least multiple of `multiplicity` that the next does not clearly beat.
    pub fn least_inflation(&self, multiplicity: f64, bases: &mut BasisBuilder<'_>) -> Result<f64> {
        let mut chosen = self.trial(multiplicity, bases)?;
        for factor in &INFLATIONS[1..] {
            let next = self.trial(factor * multiplicity, bases)?;
            if !chosen.exceeds(&next, 1.0) {
                break;
            }
            chosen = next;
        }
        Ok(chosen.inflation)
    }

    fn trial(&self, inflation: f64, bases: &mut BasisBuilder<'_>) -> Result<Trial> {
        let losses = self.parts.iter().map(|part| self.held_loss(part, inflation, bases));
        Ok(Trial { inflation, losses: losses.collect::<Result<_>>()? })
    }

    /// Each fit starts afresh, as the last one will: terms that have learnt the groups do not easily let go.
    fn held_loss(
        &self,
        Part { training, held }: &Part<'a>,
        inflation: f64,
        bases: &mut BasisBuilder<'_>,
    ) -> Result<f64> {
        let work = self.fit.work;
        let axes = bases.axes.len();
        let mut fit = self.fit.on_rows(training.clone());
        fit.problem.control.max_steps = usize::MAX;
        let mut reml = RemlState::new(training.family, inflation);
        fit.restart()?;
        reml.pin_dependent(&mut fit)?;
        reml.run(&mut fit, Patience::ROUGH)?;
        if self.interactions != Some(0) {
            pairs::search(&mut fit, &mut reml, bases, self.interactions, &pairs::Effort::THOROUGH)?;
        }

        bases.axes.truncate(axes);
        let in_part = RowObjective { family: reml.family, ..fit.on_grid(held) }.recounted(work)?;

        let loss = in_part.loss_of_raw(work, &fit.values_for_new_rows()?)? * held.sums.weight;
        // Less a saturated loss that does not depend on the fit, so that losses can be compared by their ratio.
        Ok(loss + in_part.sums.saturated - held.sums.saturated)
    }
}
