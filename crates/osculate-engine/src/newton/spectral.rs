//! Steps under a penalty of groups where a working set is too large: proximal gradients on a diagonal, which is scaled
//! to the curvature along the last step (Wright, Nowak and Figueiredo, "Sparse reconstruction by separable
//! approximation").

use osculate_numerics::linalg::usable;

use super::subproblem::Subproblem;
use super::{Newton, StepInfo};
use crate::Result;

/// The iterations under one diagonal.
const ITERATIONS: usize = 50;

impl Newton<'_, '_> {
    pub(super) fn spectral_step(&mut self) -> Result<StepInfo> {
        let (work, layout) = (self.work, self.penalty.layout());
        let mut diagonal = self.objective.diagonal(work, &self.point, self.damping, 0.0)?;
        self.penalty.add_diagonal(work, &mut diagonal.entries);
        let mut scale = 1.0;
        let mut info = StepInfo::default();
        self.progress.direction.clear();
        while info.iterations < ITERATIONS {
            let problem = Subproblem::new(&self.penalty, &self.point, &self.working_set().0);
            let center: Vec<f64> =
                problem.indices.iter().map_while(|&index| diagonal.center.get(index).copied()).collect();
            let entries: Vec<f64> =
                problem.indices.iter().map(|&index| scale * usable(diagonal.entries[index])).collect();
            let mut moves = problem.centred(&center, layout.outputs).minimise_by_diagonal(&entries);
            let energy: f64 = moves.iter().zip(&entries).map(|(by, entry)| entry * by * by).sum();
            problem.uncentre(&center, layout.outputs, &mut moves);
            let (step, promised) = (problem.spread(&moves, layout), -problem.change(&moves));
            let found = if promised > 0.0 { self.backtrack_along(&step, promised)? } else { None };
            let Some((point, length)) = found else {
                self.progress.estimate = self.progress.estimate.min(promised.abs());
                break;
            };
            let old = self.advance(point);
            let curvature =
                (work.dot(&step, &self.point.gradient) - work.dot(&step, &old.gradient)) / (length * energy);
            scale *= if curvature.is_normal() && curvature > 0.0 { curvature } else { 1.0 };
            self.estimate_by_progress(-promised);
            info.decrement = if info.iterations == 0 { promised.sqrt() } else { info.decrement };
            info.iterations += 1;
            if self.is_stage_done() {
                break;
            }
        }
        Ok(info)
    }
}
