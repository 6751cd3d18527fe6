//! The loop that all row-by-row solvers share: draw a row, find its slopes, ask the solver's rule, and step.

use osculate_numerics::random::mix;
use osculate_numerics::simd::{Simd, prefetch, vectorised};

use super::examples::{Example, Examples};
use super::iterate::Iterate;
use super::lazy::Stepper;
use super::sampler::{Draw, Sampler};
use super::space::Space;
use crate::Result;
use crate::loss::{Derivatives, Family};

/// Rows drawn at once, so that the waits for their targets and weights overlap.
const BATCH: usize = 256;
/// How many steps ahead a row's features are asked for.
const LOOK_AHEAD: usize = 6;

/// What a rule is told about a row, and what it answers. Each has a number for every output.
pub(super) struct Visit {
    pub slopes: Vec<f64>,
    /// At the anchor if there is one, or when the row was last drawn if slopes are remembered.
    pub old_slopes: Vec<f64>,
    /// The multiple of the row to step against, beside the drift.
    pub push: Vec<f64>,
    /// The multiple of the row to add to the drift afterwards.
    pub drift_change: Vec<f64>,
}

type Rule<'r> = &'r mut dyn FnMut(&Draw, &mut Visit);

pub(super) struct Walker<'a> {
    pub iterate: Iterate,
    /// Slopes are taken this far from the anchor towards the iterate.
    pub blend: f64,
    examples: &'a Examples<'a>,
    example: Example,
    visit: Visit,
    family: Family,
    scratch: Derivatives,
    /// Each row's slopes when it was last drawn, or empty. Its gradient there is those times its features.
    remembered: Vec<f64>,
    /// For a loss of unbounded curvature: each row's when it was last drawn, and the least that it is taken to be.
    curvatures: Vec<(f64, f64)>,
    sampler: Sampler,
    boldness: f64,
    seed: u64,
    drawn: u64,
}

impl<'a> Walker<'a> {
    pub fn new(space: &Space<'_, '_>, examples: &'a Examples<'a>, start: &[f64], boldness: f64) -> Self {
        let problem = space.problem;
        let rows = &examples.rows;
        let family = problem.objective.family;
        let mut scratch = Derivatives::default();
        let mut curvatures = Vec::new();
        if family.with(|loss| loss.curvature_bound()).is_none() {
            let intercept = problem.null.coefficients.get(space.layout.weights()).copied().unwrap_or(0.0);
            // On its way from the null model towards its own target, a row curves most at one end or the other.
            curvatures.extend(rows.targets.iter().enumerate().map(|(row, &target)| {
                let score = intercept + rows.offsets.get(row).unwrap_or(&0.0);
                let mut at = |score: f64| family.with(|loss| loss.differentiate(target, &mut [score], &mut scratch));
                let best = family.with(|loss| loss.best_score(target));
                (at(score), if best.is_finite() { at(best) } else { 0.0 })
            }));
        }
        let [slopes, old_slopes, push, drift_change] = [(); 4].map(|()| vec![0.0; space.layout.outputs]);
        Self {
            iterate: Iterate::new(space, examples, start),
            blend: 1.0,
            examples,
            example: examples.blank(),
            visit: Visit { slopes, old_slopes, push, drift_change },
            sampler: sampler(examples, family, &curvatures),
            family,
            scratch,
            remembered: Vec::new(),
            curvatures,
            boldness,
            seed: mix(problem.control.seed, boldness.to_bits()),
            drawn: 0,
        }
    }

    /// Rows that have weight.
    pub fn rows(&self) -> usize {
        self.sampler.rows()
    }

    /// The L that step lengths are stated in.
    pub fn smoothness(&self) -> f64 {
        self.sampler.smoothness / self.boldness
    }

    pub fn remember_slopes(&mut self) {
        self.remembered = vec![0.0; self.examples.rows.len() * self.visit.slopes.len()];
    }

    /// Takes `draws` steps of length `step`.
    pub fn walk(&mut self, space: &Space<'_, '_>, draws: usize, step: f64, rule: Rule<'_>) -> Result<()> {
        let rows = &self.examples.rows;
        // Settling visits every sparse column, which this spreads over at least as many steps.
        let span = (rows.features.width() - rows.features.dense_width).max(4 * BATCH).min(draws);
        let stepper = Stepper::new(step, space.ridge, space.lasso, span);
        let mut batch = Vec::with_capacity(BATCH);
        for first in (0..draws).step_by(BATCH) {
            space.work.check()?;
            let count = BATCH.min(draws - first);
            if self.iterate.steps + count > span {
                self.iterate.settle(&stepper);
            }
            batch.clear();
            batch
                .extend((self.drawn..self.drawn + count as u64).map(|index| self.sampler.draw(rows, self.seed, index)));
            self.drawn += count as u64;
            vectorised!(simd => self.visit_batch(simd, &stepper, &batch, rule));
        }
        self.iterate.settle(&stepper);
        space.work.add_passes(draws as f64 / rows.len() as f64);
        if !self.curvatures.is_empty() {
            self.sampler = sampler(self.examples, self.family, &self.curvatures);
        }
        Ok(())
    }

    #[inline(always)]
    fn visit_batch<S: Simd>(&mut self, simd: S, stepper: &Stepper, batch: &[Draw], rule: Rule<'_>) {
        let Self { iterate, examples, example, visit, family, scratch, blend, remembered, curvatures, .. } = self;
        let outputs = visit.slopes.len();
        for (index, draw) in batch.iter().enumerate() {
            if let Some(later) = batch.get(index + LOOK_AHEAD) {
                examples.announce(later.row);
                if !remembered.is_empty() {
                    prefetch(remembered, later.row * outputs);
                }
            }
            examples.load(draw.row, example);
            for output in 0..outputs {
                let (score, anchored) = iterate.scores(simd, stepper, example, output);
                visit.slopes[output] = draw.offset + *blend * score + (1.0 - *blend) * anchored;
                visit.old_slopes[output] = draw.offset + anchored;
            }
            let curvature = family.with(|loss| loss.differentiate(draw.target, &mut visit.slopes, scratch));
            if let Some((latest, _)) = curvatures.get_mut(draw.row) {
                *latest = curvature;
            }
            if iterate.anchored {
                family.with(|loss| loss.differentiate(draw.target, &mut visit.old_slopes, scratch));
            } else if let Some(stored) = remembered.get_mut(draw.row * outputs..(draw.row + 1) * outputs) {
                for ((stored, old), &slope) in stored.iter_mut().zip(&mut visit.old_slopes).zip(&visit.slopes) {
                    *old = std::mem::replace(stored, slope);
                }
            }
            rule(draw, visit);
            for output in 0..outputs {
                iterate.step(simd, stepper, example, output, (visit.push[output], visit.drift_change[output]));
            }
            iterate.steps += 1;
        }
    }
}

fn sampler(examples: &Examples<'_>, family: Family, curvatures: &[(f64, f64)]) -> Sampler {
    let bound = family.with(|loss| loss.curvature_bound());
    // A measured curvature is doubled, as it grows when the score moves.
    let curvature = |row: usize| bound.unwrap_or_else(|| 2.0 * curvatures[row].0.max(curvatures[row].1));
    Sampler::new(&examples.rows, |row| curvature(row) * examples.sizes[row])
}
