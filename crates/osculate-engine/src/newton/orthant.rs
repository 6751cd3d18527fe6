//! Steps under an L1 penalty where a working set is too large: Andrew and Gao, "Scalable training of L1-regularized
//! log-linear models", on a diagonal preconditioner.

use super::{Newton, StepInfo};
use crate::Result;
use crate::objective::Curvature;
use crate::penalty::least_slope;
use crate::precondition::Factored;

/// The iterations under the first diagonal, and how often they double. Curvature changes most at first.
const FIRST_ITERATIONS: usize = 4;
const DOUBLINGS: usize = 5;

impl Newton<'_, '_> {
    pub(super) fn orthant_step(&mut self) -> Result<StepInfo> {
        let work = self.work;
        let layout = self.penalty.layout();
        let penalty = self.penalty.clone();
        let lassos: Vec<f64> = (0..layout.len()).map(|index| penalty.weights_of(index / layout.outputs).1).collect();
        let diagonal = Curvature::Diagonal(self.objective.diagonal(work, &self.point, self.damping, 0.0)?);
        let factored = Factored::new(&self.linearisation(), &diagonal)?;
        drop(diagonal);
        let mut info = StepInfo::default();
        let mut slopes = vec![0.0; layout.len()];
        self.progress.direction.clear();
        while info.iterations < (FIRST_ITERATIONS << self.progress.steps.min(DOUBLINGS)) {
            let (from, gradient) = (&self.point.coefficients, &self.point.gradient);
            work.map_stretches(&mut slopes, 1, |stretch, slopes| {
                let each = from[stretch.clone()].iter().zip(&gradient[stretch.clone()]).zip(&lassos[stretch]);
                slopes
                    .iter_mut()
                    .zip(each)
                    .for_each(|(out, ((&from, &slope), &lasso))| *out = least_slope(from, slope, lasso));
            });
            // A coefficient at zero with no slope is held there.
            let release = |vector: &mut [f64]| {
                work.map_stretches(vector, 1, |stretch, vector| {
                    for (value, (&from, &slope)) in
                        vector.iter_mut().zip(from[stretch.clone()].iter().zip(&slopes[stretch]))
                    {
                        *value = if (from == 0.0) & (slope == 0.0) { 0.0 } else { *value };
                    }
                });
            };
            let solve = |vector: &mut [f64]| {
                release(vector);
                factored.solve(work, vector);
                release(vector);
            };
            self.memory.rescale(|change| {
                let mut free = change.to_vec();
                release(&mut free);
                factored.energy(work, &free)
            });
            let (direction, slope) = self.memory.direction(work, &slopes, solve);
            // A coefficient stops at zero, and leaves it only the way that its slope points.
            let at = |length: f64| {
                let mut to = self.memory.spare(from.len());
                let promised = work.update(&mut to, 1, |stretch, to| {
                    let [from, by, slopes, lassos] =
                        [from, &direction, &slopes, &lassos].map(|all| &all[stretch.clone()]);
                    let mut promised = 0.0;
                    for (index, to) in to.iter_mut().enumerate() {
                        let free = from[index] + length * by[index];
                        let side = if from[index] == 0.0 { -slopes[index] } else { from[index] };
                        *to = if (lassos[index] > 0.0) & (free * side <= 0.0) { 0.0 } else { free };
                        promised += (from[index] - *to) * slopes[index];
                    }
                    promised
                });
                (to, promised)
            };
            let found = if slope < 0.0 { self.backtrack(at)? } else { None };
            let Some((point, _)) = found else {
                self.progress.estimate = self.progress.estimate.min(slope.abs());
                self.memory.clear();
                break;
            };
            let mut old = self.advance(point);
            // Curvature is only wanted among the coefficients that move.
            let before = &old.coefficients;
            let new = &self.point;
            work.map_stretches(&mut old.gradient, 1, |stretch, slopes| {
                let each =
                    before[stretch.clone()].iter().zip(&new.coefficients[stretch.clone()]).zip(&new.gradient[stretch]);
                for (slope, ((before, after), &now)) in slopes.iter_mut().zip(each) {
                    *slope = if before == after { now } else { *slope };
                }
            });
            self.memory.push(work, old, &self.point, false);
            self.estimate_by_progress(slope);
            info.decrement = if info.iterations == 0 { (-slope).sqrt() } else { info.decrement };
            info.iterations += 1;
            if self.is_stage_done() {
                break;
            }
        }
        Ok(info)
    }
}
