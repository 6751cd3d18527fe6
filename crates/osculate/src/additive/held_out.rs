//! Restricted likelihood takes the rows as independent. Where they have groups or times, rows that are held out say
//! by how much it overrates them, and the dispersion is inflated by that factor, as by mgcv's `gamma`.

use osculate_engine::objective::RowObjective;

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

/// How a fit begins: at the null model, with the pairs to look for.
pub(super) struct InitialState<'o, 'a, 'w> {
    pub fit: &'o Fit<'a, 'w>,
    pub interactions: Option<usize>,
}

impl InitialState<'_, '_, '_> {
    /// The largest factor whose loss on the rows held out of the `parts` is within a standard error of the least. With
    /// few groups, a model that has learnt them often wins by luck.
    pub fn inflation(&self, parts: &[Part<'_>], bases: &mut BasisBuilder<'_>) -> Result<f64> {
        let mut by_part = Vec::new();
        let mut rows = 0;
        for Part { training, held } in parts {
            let mut losses = [0.0; INFLATIONS.len()];
            self.add_losses(training, held, bases, &mut losses)?;
            by_part.push(losses);
            rows += held.sums.rows;
            if rows >= ENOUGH_ROWS {
                break;
            }
        }
        let total = |at: usize| by_part.iter().map(|losses| losses[at]).sum::<f64>();
        let best = (0..INFLATIONS.len()).fold(0, |best, at| if total(at) < total(best) { at } else { best });
        let is_near = |&at: &usize| {
            let excess = total(at) - total(best);
            let count = by_part.len() as f64;
            let squares: f64 = by_part.iter().map(|losses| (losses[at] - losses[best] - excess / count).powi(2)).sum();
            excess.powi(2) * (count - 1.0) < squares * count
        };
        Ok(INFLATIONS[(best..INFLATIONS.len()).rev().find(is_near).unwrap_or(best)])
    }

    fn add_losses(
        &self,
        training: &RowObjective<'_>,
        held: &RowObjective<'_>,
        bases: &mut BasisBuilder<'_>,
        losses: &mut [f64],
    ) -> Result<()> {
        let work = self.fit.work;
        let seed = self.fit.problem.control.seed;
        let share = (MOST_ROWS / training.sums.rows as f64).min(1.0);
        let bytes = 12.0 * share * (training.sums.entries + 3 * training.all_rows) as f64;
        let _rows = work.memory.reserve(bytes, || "a copy of the rows that are not held out".into())?;
        let rows = training.on_rows(work, training.gather(work, share, seed)?)?;
        // Each fit starts afresh, as the last one will: terms that have learnt the groups do not easily let go.
        for (inflation, loss) in INFLATIONS.into_iter().zip(losses) {
            let axes = bases.axes.len();
            let mut fit = self.fit.on_rows(rows.clone());
            fit.problem.control.max_steps = usize::MAX;
            let mut reml = RemlState::new(training.family);
            reml.inflation = inflation;
            fit.restart()?;
            reml.pin_dependent(&mut fit)?;
            reml.run(&mut fit, Patience::ROUGH)?;
            if self.interactions != Some(0) {
                pairs::search(&mut fit, &mut reml, bases, self.interactions)?;
            }
            bases.axes.truncate(axes);
            let held = RowObjective { family: reml.family, ..fit.on_grid(held) }.recounted(work)?;
            *loss += held.loss(work, fit.coefficients())? * held.sums.weight + held.sums.saturated;
        }
        Ok(())
    }
}
