//! Proximal Newton steps on a copy of wide sparse data that is stored by columns. Few of them are in use under an L1
//! penalty, so a step reads only those, and a pass is needed only to see which others want to enter.

use osculate_numerics::budget::Reserved;
use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::sparse;
use osculate_numerics::simd::vector::{add_scaled, dot, sum};

use super::{Approach, Subsolver, steps_allowed};
use crate::Result;
use crate::design::Rows;
use crate::loss::{Derivatives, Family};
use crate::newton::cold_start::L1_RATIO;
use crate::newton::coordinate::{Columns, Coordinate, minimise_by_columns};
use crate::newton::proximal::ACCURACY;
use crate::newton::{Newton, StepInfo, Trial, backtrack};
use crate::objective::{FEW_ROWS, Kind};
use crate::penalty::Penalty;

/// The bytes of an entry: by columns, by rows, and in a working set or the sums of the threads.
const ENTRY_BYTES: f64 = 44.0;
/// Each thread has sums of its own, which takes so many entries for each to repay.
const ENTRIES_A_SUM: usize = 3;
/// The most moves on one working set.
const MOST_MOVES: usize = 20;
/// A working set is renewed once a move promises this share of what its first did, if others still want to enter.
const WORN: f64 = 0.03;

struct Columnwise<'a> {
    /// A row for each feature.
    columns: Csr<'static>,
    /// With weights that add up to 1.
    rows: Rows<'a>,
    family: Family,
    scores: Vec<f64>,
    terms: Derivatives,
    _memory: Reserved,
}

impl<'a> Columnwise<'a> {
    fn new(newton: &Newton<'a, '_>) -> Result<Option<Self>> {
        let work = newton.work;
        let shape = newton.objective.shape();
        let layout = newton.objective.layout();
        let is_wide = shape.kind == Kind::Sparse && shape.rows > FEW_ROWS && shape.rows < layout.features;
        let suits = is_wide && layout.outputs == 1 && shape.concordance.is_some() && !newton.control.follows_path;
        let room = work.memory.try_reserve(ENTRY_BYTES * (shape.rows as f64 * shape.entries + layout.features as f64));
        let (Some(source), Some(_memory)) = (newton.objective.by_rows().filter(|_| suits), room) else {
            return Ok(None);
        };
        let Some((rows, family)) = source.rows_in_memory(work)? else { return Ok(None) };

        let columns = rows.features.transposed();

        Ok(Some(Self { columns, rows, family, scores: Vec::new(), terms: Derivatives::default(), _memory }))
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

/// Keeps the columns from one penalty to the next.
#[derive(Default)]
pub(super) struct ByColumns<'a>(Option<Columnwise<'a>>);

impl<'a> Subsolver<'a> for ByColumns<'a> {
    fn approach(&mut self, newton: &mut Newton<'a, '_>, target: &Penalty) -> Result<Approach> {
        if !target.has_l1() {
            return Ok(Approach::Unsuited);
        }
        newton.start(target)?;
        let steps = steps_allowed(newton);
        if steps == 0 {
            return Ok(Approach::Unsuited);
        }
        let found = self.0.take().map_or_else(|| Columnwise::new(newton), |kept| Ok(Some(kept)))?;
        let Some(mut data) = found else { return Ok(Approach::Unsuited) };
        let mut scores = data.rows.offsets.to_vec();
        scores.resize(data.rows.len(), 0.0);
        data.add_changes(newton.point.coefficients.iter().copied().enumerate(), &mut scores);
        data.loss_at(&scores);
        data.scores = scores;

        let mut alpha = newton.progress.next_alpha.max(target.alpha());
        let mut set = Vec::new();
        let mut is_solved = false;
        for _ in 0..steps {
            newton.set_penalty(target.stage(alpha));
            newton.progress.at_target = alpha == target.alpha();
            let wanted = newton.working_set();
            let wants_in = |feature: &u32| {
                let at = *feature as usize;
                newton.point.gradient[at].abs() > newton.penalty.weights_of(at).1 && set.binary_search(feature).is_err()
            };
            let is_complete = !set.is_empty() && !wanted.iter().any(wants_in);
            is_solved &= is_complete;
            if is_solved {
                break;
            }
            set = wanted;
            let before = newton.point.value;
            let first = newton.minimise_on(&mut data, &set, is_complete)?;
            let is_stuck = newton.progress.at_target && newton.point.value == before;
            newton.renew_gradient(&data)?;
            newton.record(StepInfo { decrement: first.max(0.0).sqrt(), iterations: 1, ..StepInfo::default() })?;
            newton.work.show(&newton.point.coefficients);
            is_solved = newton.progress.at_target && newton.progress.estimate <= newton.goal().max(newton.point.noise);
            if is_stuck {
                break;
            }
            alpha = (alpha / L1_RATIO).max(target.alpha());
        }
        let ends = is_solved && !newton.control.certify;
        if !ends {
            // The usual steps go on from a point that the objective itself has evaluated, and give a proof its dual
            // point.
            let coefficients = std::mem::take(&mut newton.point.coefficients);
            newton.move_to(coefficients, target)?;
            newton.progress.estimate = f64::INFINITY;
            newton.progress.only_lacks_proof = is_solved;
        }
        newton.progress.next_alpha = 0.0;
        newton.damping = 0.0;
        newton.curvature = None;
        // Only a path of penalties comes back for it.
        self.0 = Some(data).filter(|_| !newton.control.certify);
        Ok(if ends { Approach::Near } else { Approach::Moved })
    }
}

impl Newton<'_, '_> {
    /// By rows, as most columns are too short for a loop over one to get up speed.
    fn renew_gradient(&mut self, data: &Columnwise<'_>) -> Result<()> {
        let slopes = data.weighted(&data.terms.slope);
        let features = &data.rows.features;
        let size = self.point.coefficients.len();
        let mut parts =
            self.work.split(self.work.threads.min(features.entries() / (ENTRIES_A_SUM * size)), |part| {
                let rows = part.share(features.rows);
                let mut sums = vec![0.0; size];
                features.slice(rows.clone()).add_transposed(&slopes[rows], 1, &mut sums);
                Ok(sums)
            })?;
        let point = &mut self.point;
        point.gradient = parts.remove(0);
        parts.iter().for_each(|part| add_scaled(&mut point.gradient, 1.0, part));
        point.value = point.loss + self.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        self.work.add_passes(1.0);
        Ok(())
    }

    /// Moves the features of `set` and the intercept, to the goal if the set `is_complete`. Of the gradient, it leaves
    /// nothing up to date. Returns what the first move promised.
    fn minimise_on(&mut self, data: &mut Columnwise<'_>, set: &[u32], is_complete: bool) -> Result<f64> {
        let layout = self.penalty.layout();
        let features = || set.iter().map(|&feature| feature as usize);
        let indices: Vec<usize> = features().chain(layout.intercept.then_some(layout.features)).collect();
        let mut loss = dot(&data.terms.value, &data.rows.weights);
        let mut first = None;
        for _ in 0..MOST_MOVES {
            let slopes = data.weighted(&data.terms.slope);
            let curvatures = data.weighted(&data.terms.curvature);
            let coordinate = |&index: &usize| {
                let (ridge, lasso) = self.penalty.weights_of(index);
                let start = self.point.coefficients[index];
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

            let attempt = |length: f64| {
                let scores: Vec<f64> =
                    data.scores.iter().zip(&changes).map(|(score, by)| score + length * by).collect();
                let of_penalty = |(at, by): (&Coordinate, &f64)| {
                    Coordinate { slope: at.ridge * (at.start + 0.5 * length * by), ..*at }.change(length * by)
                };
                let of_loss = data.loss_at(&scores) - loss;
                let rise = of_loss + coordinates.iter().zip(&moves).map(of_penalty).sum::<f64>();
                Ok(Trial { reached: (scores, of_loss, rise), rise, promised: length * promised })
            };
            let taken = if promised > 0.0 { backtrack(1.0, self.point.noise, attempt)? } else { None };
            let is_taken = taken.is_some();
            if let Some(((scores, of_loss, rise), length)) = taken {
                indices.iter().zip(&moves).for_each(|(&index, by)| self.point.coefficients[index] += length * by);
                self.point.loss += of_loss;
                self.point.value += rise;
                data.scores = scores;
                loss += of_loss;
            } else {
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
