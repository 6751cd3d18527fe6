//! Steps under an L1 penalty: proximal Newton on a working set, or orthant-wise quasi-Newton where that is too large.

use super::step::CUT;
use super::subproblem::{Columns, Coordinate, minimise_by_columns, minimise_by_gram};
use super::{Newton, Stride};
use crate::Result;
use crate::design::Layout;
use crate::objective::{Curvature, Kind, Request};
use crate::pass::GramForm;
use crate::penalty::least_slope;
use crate::precondition::{Factored, gram_cycles, penalised};

/// The most coefficients in a working set that is solved through its Gram matrix.
const GRAM_LIMIT: usize = 2500;

impl Newton<'_, '_> {
    pub(super) fn proximal_step(&mut self, at_target: bool) -> Result<Stride> {
        let Some((direction, promised)) = self.proximal_direction()? else { return self.orthant_step(at_target) };
        let mut stride = Stride { decrement: promised.max(0.0).sqrt(), ..Stride::default() };
        self.progress.estimate = promised.max(0.0) / 2.0;
        if promised > 0.0 && !(at_target && self.reached_goal() && self.progress.steps > 0) {
            let from = &self.point.coefficients;
            let at = |length: f64| {
                (from.iter().zip(&direction).map(|(from, by)| from + length * by).collect(), length * promised)
            };
            let found = self.backtrack(at)?;
            stride.cut = found.as_ref().is_none_or(|found| found.1 < CUT) && promised > self.point.noise;
            if let Some((point, _)) = found {
                self.advance(point);
                self.progress.direction.clear();
                return Ok(Stride { iterations: 1, ..stride });
            }
        }
        self.progress.direction = direction;
        Ok(stride)
    }

    /// The features in use, and as many again of those that most want to be.
    fn working_set(&self) -> Vec<u32> {
        let (layout, strengths) = (self.penalty.layout, self.penalty.strengths());
        let rows =
            self.point.coefficients.chunks_exact(layout.outputs).zip(self.point.gradient.chunks_exact(layout.outputs));
        let (mut chosen, mut waiting) = (Vec::new(), Vec::new());
        for (feature, (coefficients, slopes)) in rows.take(layout.features).enumerate() {
            let urge = crate::simd::vector::largest_magnitude(slopes) / strengths.of(feature).1;
            if coefficients.iter().any(|&coefficient| coefficient != 0.0) {
                chosen.push(feature as u32);
            } else if urge > 0.9 || layout.features <= 64 {
                waiting.push((urge, feature as u32));
            }
        }
        let room = chosen.len().max(100);
        if waiting.len() > room {
            waiting.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
        }
        chosen.extend(waiting.iter().take(room).map(|candidate| candidate.1));
        chosen.sort_unstable();
        chosen
    }

    /// The minimiser of the quadratic model plus the penalty, as a step, and the decrease that its first-order part promises.
    fn proximal_direction(&mut self) -> Result<Option<(Vec<f64>, f64)>> {
        let (full, shape) = (self.penalty.layout, self.objective.shape());
        let Some(rows) = self.objective.by_rows() else { return Ok(None) };
        let columns = self.working_set();
        let layout = Layout { features: columns.len(), ..full };
        let features = columns.iter().map(|&column| column as usize).chain(full.intercept.then_some(full.features));
        let indices: Vec<usize> =
            features.flat_map(|feature| feature * full.outputs..(feature + 1) * full.outputs).collect();
        let strengths = self.penalty.strengths();
        let coordinate = |&index: &usize| {
            let (ridge, lasso) = strengths.of(index / full.outputs);
            Coordinate { start: self.point.coefficients[index], slope: self.point.gradient[index], ridge, lasso }
        };
        let coordinates: Vec<Coordinate> = indices.iter().map(coordinate).collect();
        let penalty = self.penalty.restricted(&columns);
        let request = Request { damping: self.damping, columns: Some(columns), ..Request::exact(Some(GramForm::Full)) };

        let size = layout.len() as f64;
        let fits = layout.len() <= GRAM_LIMIT && 40.0 * size * size < self.work.memory_limit as f64;
        let few_rows = shape.kind == Kind::Sparse && (shape.rows as f64) < 20.0 * size && size > 100.0;
        let is_cheap =
            gram_cycles(&shape, layout, full.outputs, shape.rows as f64, false) < 1e9 + 100.0 * shape.pass_cycles;
        let gathered = if !fits || few_rows && self.progress.stalls == 0 {
            rows.weighted_columns(self.work, &self.point, &request)?
        } else {
            None
        };
        let accuracy = (0.1 * self.goal()).min(self.progress.estimate);
        let moves = match gathered {
            Some(rows) => minimise_by_columns(self.work, &Columns::new(&rows, full.intercept), &coordinates, accuracy)?,
            None if fits && (is_cheap || full.outputs == 1) => {
                let Curvature::Matrices { matrices, center, .. } =
                    self.objective.curvature(self.work, &self.point, &request)?
                else {
                    return Ok(None);
                };
                minimise_by_gram(self.work, &penalised(&matrices[0], &penalty), &center, layout, coordinates.clone())?
            }
            None => return Ok(None),
        };
        let mut direction = vec![0.0; full.len()];
        indices.iter().zip(&moves).for_each(|(&index, &by)| direction[index] = by);
        Ok(Some((direction, -coordinates.iter().zip(moves).map(|(coordinate, by)| coordinate.change(by)).sum::<f64>())))
    }

    /// Andrew and Gao, "Scalable training of L1-regularized log-linear models", on a diagonal preconditioner.
    fn orthant_step(&mut self, at_target: bool) -> Result<Stride> {
        let (work, layout, penalty) = (self.work, self.penalty.layout, self.penalty.clone());
        let lassos: Vec<f64> =
            (0..layout.len()).map(|index| penalty.strengths().of(index / layout.outputs).1).collect();
        let request = Request { damping: self.damping, ..Request::exact(None) };
        let factored = Factored::new(work, &self.objective.curvature(work, &self.point, &request)?, &penalty)?;
        let mut stride = Stride::default();
        self.progress.direction.clear();
        while stride.iterations < (4 << self.progress.steps.min(5)) {
            let (from, gradient) = (&self.point.coefficients, &self.point.gradient);
            let slopes: Vec<f64> =
                (0..from.len()).map(|index| least_slope(from[index], gradient[index], lassos[index])).collect();
            let held: Vec<bool> = (0..from.len()).map(|index| from[index] == 0.0 && slopes[index] == 0.0).collect();
            let release = |vector: &mut [f64]| {
                vector.iter_mut().zip(&held).for_each(|(value, &held)| *value = if held { 0.0 } else { *value })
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
                let moved = |index: usize| {
                    let (to, side) = (
                        from[index] + length * direction[index],
                        if from[index] == 0.0 { -slopes[index] } else { from[index] },
                    );
                    if lassos[index] > 0.0 && to * side <= 0.0 { 0.0 } else { to }
                };
                let to: Vec<f64> = (0..from.len()).map(moved).collect();
                let promised = to.iter().zip(from).zip(&slopes).map(|((to, from), slope)| (from - to) * slope).sum();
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
            for (index, slope) in old.gradient.iter_mut().enumerate() {
                *slope = if old.coefficients[index] == self.point.coefficients[index] {
                    self.point.gradient[index]
                } else {
                    *slope
                };
            }
            self.memory.push(work, old, &self.point, 6, false);
            self.estimate_by_progress(slope);
            stride.decrement = if stride.iterations == 0 { (-slope).sqrt() } else { stride.decrement };
            stride.iterations += 1;
            if at_target && self.reached_goal() {
                break;
            }
        }
        Ok(stride)
    }
}
