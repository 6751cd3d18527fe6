//! Steps under an L1 penalty: proximal Newton on a working set.

use super::subproblem::{Columns, Exactness, Subproblem};
use super::{Newton, StepInfo};
use crate::Result;
use crate::design::Layout;
use crate::objective::{Kind, Request};
use crate::precondition::{Cost, NEGLIGIBLE};

/// The most coefficients in a working set that is solved through its Gram matrix, and the copies of that alive at once.
const GRAM_LIMIT: usize = 2500;
const GRAM_COPIES: f64 = 4.0;
/// For a softmax, that matrix may cost this many passes.
const GRAM_PASSES: f64 = 100.0;
/// Sparse columns are cheaper to sweep than their Gram matrix is to factor, below this many rows for each.
const FEW_ROWS_A_COLUMN: f64 = 20.0;
/// A working set has room for at least this many new features, and one of so few has them all.
pub(super) const LEAST_ROOM: usize = 100;
/// A feature whose slope is above this share of its L1 weight may well enter within the step.
const NEARLY_IN: f64 = 0.9;
/// A step is solved to this share of the goal.
pub(super) const ACCURACY: f64 = 0.1;

impl Newton<'_, '_> {
    pub(super) fn proximal_step(&mut self) -> Result<StepInfo> {
        let Some((direction, promised)) = self.proximal_direction()? else {
            return if self.penalty.is_grouped() { self.spectral_step() } else { self.orthant_step() };
        };
        let mut info = StepInfo { decrement: promised.max(0.0).sqrt(), ..StepInfo::default() };
        self.progress.estimate = promised.abs() / 2.0;
        if promised > 0.0 && !self.is_stage_done() {
            self.conclude_search(&mut info, self.backtrack_along(&direction, promised)?, promised);
        }
        self.progress.direction = if info.iterations == 0 { direction } else { Vec::new() };
        Ok(info)
    }

    /// The features in use, and as many again of those that most want to be. It also returns one feature of each group
    /// among those that would leave zero now.
    pub(super) fn working_set(&self) -> (Vec<u32>, Vec<u32>) {
        let is_small = self.penalty.layout().features <= LEAST_ROOM;
        let (mut chosen, mut waiting) = (Vec::new(), Vec::new());
        self.penalty.for_each_group(&self.point.coefficients, &self.point.gradient, |group, is_in_use, pull| {
            if is_in_use {
                chosen.extend_from_slice(group);
            } else if pull > NEARLY_IN || is_small {
                waiting.push((pull, group[0]));
            }
        });
        let room = chosen.len().max(LEAST_ROOM);
        let full = chosen.len() + room;
        let by_pull = |a: &(f64, u32), b: &(f64, u32)| b.0.total_cmp(&a.0);
        if waiting.len() > room {
            waiting.select_nth_unstable_by(room, by_pull);
            waiting.truncate(room);
        }
        waiting.sort_unstable_by(by_pull);
        let mut entering = Vec::new();
        for (pull, feature) in &waiting {
            if chosen.len() < full {
                chosen.extend_from_slice(self.penalty.group_of(feature));
                entering.extend((*pull > 1.0).then_some(feature));
            }
        }
        chosen.sort_unstable();
        (chosen, entering)
    }

    /// The minimiser of the quadratic model plus the penalty, as a step, and the decrease that its first-order part
    /// promises.
    pub(super) fn proximal_direction(&mut self) -> Result<Option<(Vec<f64>, f64)>> {
        let (full, shape) = (self.penalty.layout(), self.objective.shape());
        let Some(rows) = self.objective.by_rows() else { return Ok(None) };
        let (columns, _) = self.working_set();
        let layout = Layout { features: columns.len(), ..full };
        let problem = Subproblem::new(&self.penalty, &self.point, &columns);
        let request = Request { damping: self.damping, columns: Some(columns.clone()), ..Request::exact() };

        let size = layout.len() as f64;
        let wants_all_digits = self.progress.wants_all_digits;
        let matrices =
            self.work.memory.try_reserve(8.0 * GRAM_COPIES * size * size).filter(|_| layout.len() <= GRAM_LIMIT);
        let few_rows = shape.kind == Kind::Sparse && (shape.rows as f64) < FEW_ROWS_A_COLUMN * size;
        let is_cheap =
            Cost { shape, layout }.hessian(shape.rows as f64) < GRAM_PASSES * (NEGLIGIBLE + shape.pass_cycles);
        let must_be_exact =
            self.progress.stalls > 0 || wants_all_digits || (self.progress.only_lacks_proof && is_cheap);
        let by_columns = few_rows && layout.len() > LEAST_ROOM && !must_be_exact;
        let gathered = if matrices.is_none() || by_columns {
            rows.weighted_columns(self.work, &self.point, &request)?
        } else {
            None
        };
        let moves = match gathered {
            Some(rows) => {
                let accuracy = (ACCURACY * self.goal()).min(self.progress.estimate);
                let places = problem.indices[..columns.len()]
                    .iter()
                    .map(|&index| columns.partition_point(|&own| (own as usize) < index));
                Columns::new(&rows.features.transposed(), places, &rows.weights, &problem)
                    .minimise(self.work, &problem, accuracy)?
            }
            None if matrices.is_some()
                && (is_cheap || full.outputs == 1 || wants_all_digits || self.penalty.is_grouped()) =>
            {
                let exactness = if wants_all_digits { Exactness::AllDigits } else { Exactness::Exact };
                problem.minimise_by_gram(
                    &self.linearisation(),
                    &rows.gram(self.work, &self.point, request)?,
                    exactness,
                )?
            }
            None => return Ok(None),
        };
        Ok(Some((problem.spread(&moves, full), -problem.change(&moves))))
    }
}
