//! Steps under an L1 penalty: proximal Newton on a working set.

use osculate_numerics::simd::vector::largest_magnitude;

use super::active_set::{ActiveSet, Member};
use super::coordinate::{Columns, Coordinate, minimise_by_columns, sweep_gram};
use super::{Newton, StepInfo};
use crate::Result;
use crate::design::Layout;
use crate::objective::{Kind, Matrices, Request};
use crate::precondition::{Cost, NEGLIGIBLE, jittered_factor, penalised};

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
/// Raising the diagonal by this share makes a singular working set definite, and slows no direction that has digits.
const JITTER: f64 = 1e-13;
/// A step is solved to this share of the goal.
pub(super) const ACCURACY: f64 = 0.1;

impl Newton<'_, '_> {
    pub(super) fn proximal_step(&mut self) -> Result<StepInfo> {
        let Some((direction, promised)) = self.proximal_direction()? else { return self.orthant_step() };
        let mut info = StepInfo { decrement: promised.max(0.0).sqrt(), ..StepInfo::default() };
        self.progress.estimate = promised.abs() / 2.0;
        if promised > 0.0 && !self.is_stage_done() {
            let from = &self.point.coefficients;
            let at = |length: f64| {
                (from.iter().zip(&direction).map(|(from, by)| from + length * by).collect(), length * promised)
            };
            self.conclude_search(&mut info, self.backtrack(at)?, promised);
        }
        self.progress.direction = if info.iterations == 0 { direction } else { Vec::new() };
        Ok(info)
    }

    /// The features in use, and as many again of those that most want to be.
    pub(super) fn working_set(&self) -> Vec<u32> {
        let layout = self.penalty.layout();
        let size_in = |values: &[f64], feature: usize| match layout.outputs {
            1 => values[feature].abs(),
            outputs => largest_magnitude(&values[feature * outputs..][..outputs]),
        };
        let (mut chosen, mut waiting) = (Vec::new(), Vec::new());
        for feature in 0..layout.features {
            let slope = size_in(&self.point.gradient, feature);
            let lasso = self.penalty.weights_of(feature).1;
            if size_in(&self.point.coefficients, feature) != 0.0 {
                chosen.push(feature as u32);
            } else if slope > NEARLY_IN * lasso || layout.features <= LEAST_ROOM {
                waiting.push((slope / lasso, feature as u32));
            }
        }
        let room = chosen.len().max(LEAST_ROOM);
        if waiting.len() > room {
            waiting.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
        }
        chosen.extend(waiting.iter().take(room).map(|candidate| candidate.1));
        chosen.sort_unstable();
        chosen
    }

    /// The minimiser of the quadratic model plus the penalty, as a step, and the decrease that its first-order part
    /// promises.
    pub(super) fn proximal_direction(&mut self) -> Result<Option<(Vec<f64>, f64)>> {
        let (full, shape) = (self.penalty.layout(), self.objective.shape());
        let Some(rows) = self.objective.by_rows() else { return Ok(None) };
        let columns = self.working_set();
        let layout = Layout { features: columns.len(), ..full };
        let features = columns.iter().map(|&column| column as usize).chain(full.intercept.then_some(full.features));
        let indices: Vec<usize> =
            features.flat_map(|feature| feature * full.outputs..(feature + 1) * full.outputs).collect();
        let coordinate = |&index: &usize| {
            let (ridge, lasso) = self.penalty.weights_of(index / full.outputs);
            Coordinate { start: self.point.coefficients[index], slope: self.point.gradient[index], ridge, lasso }
        };
        let coordinates: Vec<Coordinate> = indices.iter().map(coordinate).collect();
        let request = Request { damping: self.damping, columns: Some(columns), ..Request::exact() };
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
                minimise_by_columns(self.work, &Columns::new(&rows, full.intercept), &coordinates, accuracy)?
            }
            None if matrices.is_some() && (is_cheap || full.outputs == 1 || wants_all_digits) => {
                self.minimise_by_gram(&rows.gram(self.work, &self.point, request)?, layout, coordinates.clone())?
            }
            None => return Ok(None),
        };
        let mut direction = vec![0.0; full.len()];
        indices.iter().zip(&moves).for_each(|(&index, &by)| direction[index] = by);
        Ok(Some((direction, -coordinates.iter().zip(moves).map(|(coordinate, by)| coordinate.change(by)).sum::<f64>())))
    }

    /// Coordinate descent finds most of the support, and an active set the exact minimum.
    fn minimise_by_gram(&self, gram: &Matrices, layout: Layout, mut coordinates: Vec<Coordinate>) -> Result<Vec<f64>> {
        let linearisation = self.linearisation();
        let center = &gram.center;
        let outputs = layout.outputs;
        let shifts = || {
            let indices = (0..center.len() * outputs).filter(|_| layout.intercept);
            indices.map(|index| (index, layout.weights() + index % outputs, center[index / outputs]))
        };
        shifts()
            .for_each(|(index, intercept, center)| coordinates[index].slope -= center * coordinates[intercept].slope);
        let hessian = penalised(gram.matrices[0].clone(), &linearisation.penalty_on(gram));
        let mut moves = sweep_gram(self.work, &hessian, &coordinates)?;
        let member = |(index, (&coordinate, &by)): (usize, (&Coordinate, &f64))| Member {
            index,
            coordinate,
            by,
            side: (coordinate.start + by).signum(),
        };
        let mut members: Vec<Member> = coordinates.iter().zip(&moves).enumerate().map(member).collect();
        let is_held = |member: &Member| member.coordinate.lasso > 0.0 && member.coordinate.start + member.by == 0.0;
        members.sort_by_key(is_held);
        let order: Vec<usize> = members.iter().map(|member| member.index).collect();
        let mended = if self.progress.wants_all_digits { linearisation.mend(gram, &order)? } else { None };
        let factor = match mended {
            Some(mended) => mended.factor,
            None => jittered_factor(self.work, || hessian.reordered(&order), JITTER)?.0,
        };
        let mut set = ActiveSet { factor, support: members.partition_point(|member| !is_held(member)), members };
        set.minimise(self.work)?;
        set.members.iter().for_each(|member| moves[member.index] = member.by);
        shifts().for_each(|(index, intercept, center)| moves[intercept] -= center * moves[index]);
        Ok(moves)
    }
}
