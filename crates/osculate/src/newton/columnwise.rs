//! Proximal Newton steps on a copy of wide sparse data that is stored by columns. Few of them are in use under an L1
//! penalty, so a step reads only those, and a pass is needed only to see which others want to enter.

use super::cold_start::L1_RATIO;
use super::coordinate::{Columns, Coordinate, minimise_by_columns};
use super::proximal::ACCURACY;
use super::{Newton, Stride};
use crate::Result;
use crate::budget::Reserved;
use crate::data::Csr;
use crate::design::{Features, Rows};
use crate::loss::{Family, Terms};
use crate::objective::{FEW_ROWS, Kind};
use crate::penalty::Penalty;
use crate::simd::sparse;
use crate::simd::vector::{dot, sum};

/// The bytes of an entry: by columns, and for a time by rows and in a working set.
const ENTRY_BYTES: f64 = 32.0;
/// The share of the steps allowed that may be taken here, and the most moves on one working set.
const STEP_SHARE: f64 = 0.5;
const MOST_MOVES: usize = 20;
/// A working set is renewed once a move promises this share of what its first did, if others still want to enter.
const WORN: f64 = 0.03;
/// A move must gain this share of what it promises, or is halved, so many times at most.
const SUFFICIENT: f64 = 1e-2;
const MOST_HALVINGS: i32 = 30;

pub(super) struct Columnwise {
    /// A row for each feature.
    columns: Csr<'static>,
    /// With no features, and weights that add up to 1.
    rows: Rows<'static>,
    family: Family,
    scores: Vec<f64>,
    terms: Terms,
    _memory: Reserved,
}

impl Columnwise {
    fn new(newton: &Newton<'_, '_>) -> Result<Option<Self>> {
        let (work, shape, layout) = (newton.work, newton.objective.shape(), newton.objective.layout());
        let is_wide = shape.kind == Kind::Sparse && shape.rows > FEW_ROWS && shape.rows < layout.features;
        let suits = is_wide && layout.outputs == 1 && shape.concordance.is_some() && !newton.control.follows_path;
        let room = work.memory.try_reserve(ENTRY_BYTES * (shape.rows as f64 * shape.entries + layout.features as f64));
        let (Some(source), Some(_memory)) = (newton.objective.by_rows().filter(|_| suits), room) else {
            return Ok(None);
        };
        let Some((rows, family)) = source.rows_in_memory(work)? else { return Ok(None) };
        let [targets, weights, offsets] =
            [&rows.targets, &rows.weights, &rows.offsets].map(|side| side.to_vec().into());
        let (columns, features) = (rows.features.transposed(), Features { rows: rows.len(), ..Features::default() });
        let rows = Rows { features, targets, weights, offsets, first: 0 };
        Ok(Some(Self { columns, rows, family, scores: Vec::new(), terms: Terms::default(), _memory }))
    }

    /// Adds what these amounts of some features, or of the intercept after them, do to the scores.
    fn add_changes(&self, amounts: impl Iterator<Item = (usize, f64)>, scores: &mut [f64]) {
        for (feature, amount) in amounts.filter(|entry| entry.1 != 0.0) {
            match feature < self.columns.rows() {
                true => sparse::add_transposed(&self.columns.slice(feature..feature + 1), &[amount], 1, scores),
                false => scores.iter_mut().for_each(|score| *score += amount),
            }
        }
    }

    /// Sets the terms, and returns the mean loss.
    fn loss_at(&mut self, scores: &[f64]) -> f64 {
        self.family.terms(&self.rows.targets, scores, &mut self.terms);
        dot(&self.terms.value, &self.rows.weights)
    }

    fn weighted(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(self.rows.weights.iter()).map(|(value, weight)| value * weight).collect()
    }
}

impl Newton<'_, '_> {
    /// Goes as far as it can by columns, if that suits the problem. Returns whether its estimate may end the solve.
    pub(super) fn approach_by_columns(&mut self, target: &Penalty) -> Result<bool> {
        let steps = (STEP_SHARE * self.control.max_steps.saturating_sub(self.history.len()) as f64) as usize;
        if !target.has_l1() || target.isotropic().is_none() || steps == 0 {
            return Ok(false);
        }
        let found = self.columnwise.take().map_or_else(|| Columnwise::new(self), |kept| Ok(Some(kept)))?;
        let Some(mut data) = found else { return Ok(false) };
        let mut scores = data.rows.offsets.to_vec();
        scores.resize(data.rows.len(), 0.0);
        data.add_changes(self.point.coefficients.iter().copied().enumerate(), &mut scores);
        data.loss_at(&scores);
        data.scores = scores;

        let mut alpha = self.progress.next_alpha.max(target.alpha());
        let (mut set, mut is_solved) = (Vec::new(), false);
        for _ in 0..steps {
            self.set_penalty(target.stage(alpha));
            self.progress.at_target = alpha == target.alpha();
            let wanted = self.working_set();
            let wants_in = |feature: &u32| {
                let at = *feature as usize;
                self.point.gradient[at].abs() > self.penalty.weights_of(at).1 && set.binary_search(feature).is_err()
            };
            let is_complete = !set.is_empty() && !wanted.iter().any(wants_in);
            is_solved &= is_complete;
            if is_solved {
                break;
            }
            set = wanted;
            let (before, first) = (self.point.value, self.minimise_on(&mut data, &set, is_complete)?);
            let is_stuck = self.progress.at_target && self.point.value == before;
            self.renew_gradient(&data);
            self.record(Stride { decrement: first.max(0.0).sqrt(), iterations: 1, ..Stride::default() })?;
            self.work.show(&self.point.coefficients);
            is_solved = self.progress.at_target && self.progress.estimate <= self.goal().max(self.point.noise);
            if is_stuck {
                break;
            }
            alpha = (alpha / L1_RATIO).max(target.alpha());
        }
        let ends = is_solved && !self.control.certify;
        if !ends {
            // The usual steps go on from a point that the objective itself has evaluated, and give a proof its dual point.
            let coefficients = std::mem::take(&mut self.point.coefficients);
            self.move_to(coefficients, target)?;
            self.progress.estimate = f64::INFINITY;
        }
        (self.progress.next_alpha, self.damping, self.curvature) = (0.0, 0.0, None);
        // Only a path of penalties comes back for it.
        self.columnwise = Some(data).filter(|_| !self.control.certify);
        Ok(ends)
    }

    fn renew_gradient(&mut self, data: &Columnwise) {
        let (slopes, columns, point) = (data.weighted(&data.terms.slope), &data.columns, &mut self.point);
        let (weights, intercept) = point.gradient.split_at_mut(columns.rows());
        self.work.map_stretches(weights, 1, |stretch, sums| {
            sums.fill(0.0);
            sparse::multiply(&columns.slice(stretch), &slopes, 1, sums);
        });
        intercept.fill(sum(&slopes));
        point.value = point.loss + self.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        self.work.add_passes(1.0);
    }

    /// Moves the features of `set` and the intercept, to the goal if the set `is_complete`. Of the gradient, it leaves
    /// nothing up to date. Returns what the first move promised.
    fn minimise_on(&mut self, data: &mut Columnwise, set: &[u32], is_complete: bool) -> Result<f64> {
        let layout = self.penalty.layout();
        let features = || set.iter().map(|&feature| feature as usize);
        let indices: Vec<usize> = features().chain(layout.intercept.then_some(layout.features)).collect();
        let (mut loss, mut first) = (dot(&data.terms.value, &data.rows.weights), None);
        for _ in 0..MOST_MOVES {
            let (slopes, curvatures) = (data.weighted(&data.terms.slope), data.weighted(&data.terms.curvature));
            let coordinate = |&index: &usize| {
                let ((ridge, lasso), start) = (self.penalty.weights_of(index), self.point.coefficients[index]);
                let mut slope = [ridge * start];
                match index < layout.features {
                    true => sparse::multiply(&data.columns.slice(index..index + 1), &slopes, 1, &mut slope),
                    false => slope[0] += sum(&slopes),
                }
                Coordinate { start, slope: slope[0], ridge, lasso }
            };
            let coordinates: Vec<Coordinate> = indices.iter().map(coordinate).collect();
            let columns = Columns::some_of(&data.columns, features(), &curvatures, layout.intercept);
            let moves = minimise_by_columns(self.work, &columns, &coordinates, ACCURACY * self.goal())?;
            let promised = -coordinates.iter().zip(&moves).map(|(coordinate, &by)| coordinate.change(by)).sum::<f64>();
            let mut changes = vec![0.0; data.scores.len()];
            data.add_changes(indices.iter().copied().zip(moves.iter().copied()), &mut changes);

            let mut is_taken = false;
            for length in (0..MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings)).filter(|_| promised > 0.0) {
                let scores: Vec<f64> =
                    data.scores.iter().zip(&changes).map(|(score, by)| score + length * by).collect();
                let of_penalty = |(at, by): (&Coordinate, &f64)| {
                    Coordinate { slope: at.ridge * (at.start + 0.5 * length * by), ..*at }.change(length * by)
                };
                let (rise, dearer) =
                    (data.loss_at(&scores) - loss, coordinates.iter().zip(&moves).map(of_penalty).sum::<f64>());
                if rise + dearer <= -SUFFICIENT * length * promised {
                    indices.iter().zip(&moves).for_each(|(&index, by)| self.point.coefficients[index] += length * by);
                    (self.point.loss, self.point.value) = (self.point.loss + rise, self.point.value + rise + dearer);
                    (data.scores, loss, is_taken) = (scores, loss + rise, true);
                    break;
                }
            }
            if !is_taken {
                data.loss_at(&data.scores.clone());
            }
            self.progress.estimate = 0.5 * promised.abs();
            let is_worn =
                !self.progress.at_target || (!is_complete && promised <= WORN * *first.get_or_insert(promised));
            first.get_or_insert(promised);
            if is_worn || !is_taken || self.progress.estimate <= self.goal().max(self.point.noise) {
                break;
            }
        }
        Ok(first.unwrap_or(0.0))
    }
}
