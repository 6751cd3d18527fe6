//! Proximal Newton steps on wide data that is stored by columns. Few of them are in use under an L1 penalty, so a step
//! reads only those, and a pass is needed only to see which others want to enter.

mod dense;
mod sketch;
mod sparse;

use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::{add_scaled, dot, sum};
use osculate_numerics::work::Work;

use super::{Approach, Subsolver, steps_allowed};
use crate::Result;
use crate::design::{Features, Rows};
use crate::loss::{Derivatives, Family};
use crate::newton::cold_start::L1_RATIO;
use crate::newton::proximal::ACCURACY;
use crate::newton::subproblem::{Descent, Subproblem};
use crate::newton::{Newton, StepInfo, Trial, backtrack};
use crate::objective::{FEW_ROWS, Kind};
use crate::penalty::Penalty;

/// Each thread has sums of its own, which takes so many entries for each to repay.
const ENTRIES_A_SUM: usize = 3;
/// The most moves on one working set.
const MOST_MOVES: usize = 20;
/// A working set is renewed once a move promises this share of what its first did, if others still want to enter.
const WORN: f64 = 0.03;
/// A path is followed on in a line for up to this many times its last step.
const LONGEST_FORECAST: f64 = 1.5;

/// The columns. Each method but the first and the last takes those of a subproblem, which leaves out its intercept.
trait Store: Send {
    /// Makes ready the columns of a subproblem.
    fn fetch(&mut self, _features: &Features<'_>, _problem: &Subproblem) {}

    /// Adds what some moves do to the scores.
    fn add_changes(&self, problem: &Subproblem, moves: &[f64], scores: &mut [f64]);

    /// The product of each column with the slopes of the rows.
    fn slopes(&self, problem: &Subproblem, of_rows: &[f64]) -> Vec<f64>;

    /// `None` if the columns are too nearly dependent for it.
    fn minimise(
        &mut self,
        work: &Work<'_>,
        problem: &Subproblem,
        curvatures: Vec<f64>,
        accuracy: f64,
    ) -> Result<Option<Descent>>;

    /// The product of every feature with the slopes of the rows, if it can be had cheaply and to well within the margin
    /// by which a working set admits them.
    fn rough_gradient(
        &mut self,
        _work: &Work<'_>,
        _features: &Features<'_>,
        _of_rows: &[f64],
        _penalty: &Penalty,
    ) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }
}

struct Columnwise<'a> {
    store: Box<dyn Store>,
    /// With weights that add up to 1.
    rows: Rows<'a>,
    family: Family,
    scores: Vec<f64>,
    terms: Derivatives,
    /// Whether the solver's gradient is from `Store::rough_gradient`.
    is_rough: bool,
    /// The alpha before the last that was solved, with its coefficients.
    earlier: Option<(f64, Vec<f64>)>,
    _memory: Reserved,
}

impl<'a> Columnwise<'a> {
    fn new(newton: &Newton<'a, '_>, target: &Penalty) -> Result<Option<Self>> {
        let (work, shape, layout) = (newton.work, newton.objective.shape(), newton.objective.layout());
        let (has_store, entry_bytes) = match shape.kind {
            Kind::Sparse => (shape.rows > FEW_ROWS, sparse::ENTRY_BYTES),
            kind => (kind == Kind::Dense && dense::suits(shape, target), dense::ENTRY_BYTES),
        };
        let suits = has_store
            && shape.rows < layout.features
            && layout.outputs == 1
            && shape.concordance.is_some()
            && !newton.control.follows_path;
        let room = work.memory.try_reserve(entry_bytes * (shape.rows as f64 * shape.entries + layout.features as f64));
        let (Some(source), Some(_memory)) = (newton.objective.by_rows().filter(|_| suits), room) else {
            return Ok(None);
        };
        let Some((rows, family)) = source.rows_in_memory(work)? else { return Ok(None) };
        let store: Box<dyn Store> = match shape.kind {
            Kind::Sparse => Box::new(sparse::SparseColumns(rows.features.transposed())),
            _ => Box::new(dense::DenseColumns::new(layout, shape.concordance == Some(0.0))),
        };
        Ok(Some(Self {
            store,
            rows,
            family,
            scores: Vec::new(),
            terms: Derivatives::default(),
            is_rough: false,
            earlier: None,
            _memory,
        }))
    }

    fn subproblem(&mut self, newton: &Newton<'_, '_>, set: &[u32]) -> Subproblem {
        let problem = Subproblem::new(&newton.penalty, &newton.point, set);
        self.store.fetch(&self.rows.features, &problem);
        problem
    }

    fn changes(&self, problem: &Subproblem, moves: &[f64]) -> Vec<f64> {
        let has_intercept = problem.indices.last() == Some(&self.rows.features.width());
        let mut changes = vec![if has_intercept { moves[moves.len() - 1] } else { 0.0 }; self.rows.len()];
        self.store.add_changes(problem, moves, &mut changes);
        changes
    }

    /// Gives a subproblem the slopes of the present scores.
    fn set_slopes(&self, problem: &mut Subproblem) {
        let of_rows = self.weighted(&self.terms.slope);
        let slopes = self.store.slopes(problem, &of_rows).into_iter().chain([sum(&of_rows)]);
        problem.coordinates.iter_mut().zip(slopes).for_each(|(at, slope)| at.slope = slope + at.ridge * at.start);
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
pub(super) struct ByColumns<'a> {
    data: Option<Columnwise<'a>>,
    has_given_up: bool,
}

impl<'a> Subsolver<'a> for ByColumns<'a> {
    fn approach(&mut self, newton: &mut Newton<'a, '_>, target: &Penalty) -> Result<Approach> {
        if !target.has_l1() || self.has_given_up {
            return Ok(Approach::Unsuited);
        }
        let last_alpha = newton.penalty.alpha();
        newton.start(target)?;
        let steps = steps_allowed(newton);
        if steps == 0 {
            return Ok(Approach::Unsuited);
        }
        let found = self.data.take().map_or_else(|| Columnwise::new(newton, target), |kept| Ok(Some(kept)))?;
        let Some(mut data) = found else { return Ok(Approach::Unsuited) };
        newton.take_up(&mut data, last_alpha)?;

        let mut alpha = newton.progress.next_alpha.max(target.alpha());
        let mut set: Vec<u32> = Vec::new();
        let mut is_solved = false;
        for _ in 0..steps {
            newton.set_penalty(target.stage(alpha));
            newton.progress.at_target = alpha == target.alpha();
            let (wanted, entering) = newton.checked_working_set(&mut data, &set);
            let is_complete = !set.is_empty() && entering.iter().all(|feature| set.binary_search(feature).is_ok());
            is_solved &= is_complete;
            if is_solved {
                break;
            }
            set = wanted;
            let before = newton.point.value;
            let Some(first) = newton.minimise_on(&mut data, &set, is_complete)? else {
                self.has_given_up = true;
                break;
            };
            let is_stuck = newton.progress.at_target && newton.point.value == before;
            newton.renew_gradient(&mut data)?;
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
        self.data = Some(data).filter(|_| !newton.control.certify && !self.has_given_up);
        Ok(if ends { Approach::Near } else { Approach::Moved })
    }
}

impl Newton<'_, '_> {
    /// Finds the scores where the solver stands. If that is the optimum at `last_alpha` of a path, it goes on in a
    /// line.
    fn take_up(&mut self, data: &mut Columnwise<'_>, last_alpha: f64) -> Result<()> {
        let mut in_use = Vec::new();
        self.penalty.for_each_group(&self.point.coefficients, &self.point.gradient, |group, is_in_use, _| {
            in_use.extend(group.iter().filter(|_| is_in_use))
        });
        in_use.sort_unstable();
        let mut problem = data.subproblem(self, &in_use);
        let mut scores = data.changes(&problem, &Vec::from_iter(problem.coordinates.iter().map(|at| at.start)));
        scores.iter_mut().zip(data.rows.offsets.iter()).for_each(|(score, offset)| *score += offset);
        data.loss_at(&scores);
        data.scores = scores;

        let Some((alpha, earlier)) = data.earlier.replace((last_alpha, self.point.coefficients.clone())) else {
            return Ok(());
        };
        let share = (last_alpha - self.penalty.alpha()) / (alpha - last_alpha);
        if 0.0 < share && share <= LONGEST_FORECAST {
            let moves = problem.stopped_at_zero(
                problem
                    .indices
                    .iter()
                    .map(|&index| share * (self.point.coefficients[index] - earlier[index]))
                    .collect(),
            );
            self.take(data, &mut problem, &moves, 0.0)?;
        }
        Ok(())
    }

    /// The working set, where the slopes of any that are not in the `present` one are exact.
    fn checked_working_set(&mut self, data: &mut Columnwise<'_>, present: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (set, entering) = self.working_set();
        if !data.is_rough || present.is_empty() {
            return (set, entering);
        }
        let new: Vec<u32> = set.iter().copied().filter(|feature| present.binary_search(feature).is_err()).collect();
        let mut problem = data.subproblem(self, &new);
        data.set_slopes(&mut problem);
        problem.indices.iter().zip(&problem.coordinates).for_each(|(&index, at)| self.point.gradient[index] = at.slope);
        self.working_set()
    }

    /// By rows, as most columns are too short for a loop over one to get up speed.
    fn renew_gradient(&mut self, data: &mut Columnwise<'_>) -> Result<()> {
        let slopes = data.weighted(&data.terms.slope);
        let features = &data.rows.features;
        let size = self.point.coefficients.len();
        let rough = data.store.rough_gradient(self.work, features, &slopes, &self.penalty)?;
        data.is_rough = rough.is_some();
        let point = &mut self.point;
        point.gradient = match rough {
            Some(gradient) => gradient.into_iter().chain([sum(&slopes)]).take(size).collect(),
            None => {
                let mut parts =
                    self.work.split(self.work.threads.min(features.entries() / (ENTRIES_A_SUM * size)), |part| {
                        let rows = part.share(features.rows);
                        let mut sums = vec![0.0; size];
                        features.slice(rows.clone()).add_transposed(&slopes[rows], 1, &mut sums);
                        Ok(sums)
                    })?;
                let mut gradient = parts.remove(0);
                parts.iter().for_each(|part| add_scaled(&mut gradient, 1.0, part));
                gradient
            }
        };
        point.value = point.loss + self.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        self.work.add_passes(1.0);
        Ok(())
    }

    /// Moves the features of `set` and the intercept, to the goal if the set `is_complete`. Of the gradient, it leaves
    /// nothing up to date. Returns what the first move promised, or `None` if the store cannot solve it.
    fn minimise_on(&mut self, data: &mut Columnwise<'_>, set: &[u32], is_complete: bool) -> Result<Option<f64>> {
        let is_quadratic = self.objective.shape().concordance == Some(0.0);
        let mut problem = data.subproblem(self, set);
        let mut first = None;
        for _ in 0..MOST_MOVES {
            data.set_slopes(&mut problem);
            let curvatures = data.weighted(&data.terms.curvature);
            let Some(Descent { moves, left }) =
                data.store.minimise(self.work, &problem, curvatures, ACCURACY * self.goal())?
            else {
                return Ok(None);
            };
            let promised = -problem.change(&moves);
            let length = if promised > 0.0 { self.take(data, &mut problem, &moves, promised)? } else { None };
            self.progress.estimate = 0.5 * promised.abs();
            if is_quadratic && length == Some(1.0) && self.penalty.is_grouped() {
                self.progress.estimate = self.progress.estimate.min(left);
            }
            let is_worn =
                !self.progress.at_target || (!is_complete && promised <= WORN * *first.get_or_insert(promised));
            first.get_or_insert(promised);
            if is_worn || length.is_none() || self.progress.estimate <= self.goal().max(self.point.noise) {
                break;
            }
        }
        Ok(first)
    }

    /// Backtracks along some moves, and returns the share of them that was taken. If they promise nothing, it tries
    /// once.
    fn take(
        &mut self,
        data: &mut Columnwise<'_>,
        problem: &mut Subproblem,
        moves: &[f64],
        promised: f64,
    ) -> Result<Option<f64>> {
        let loss = dot(&data.terms.value, &data.rows.weights);
        let changes = data.changes(problem, moves);
        let attempt = |length: f64| {
            let scores: Vec<f64> = data.scores.iter().zip(&changes).map(|(score, by)| score + length * by).collect();
            let of_ridge = problem
                .coordinates
                .iter()
                .zip(moves)
                .map(|(at, by)| at.ridge * (at.start + 0.5 * length * by) * length * by);
            let of_loss = data.loss_at(&scores) - loss;
            let rise = of_loss + of_ridge.sum::<f64>() + problem.growth(moves, length);
            Ok(Trial { reached: (scores, of_loss, rise), rise, promised: length * promised })
        };
        let Some(((scores, of_loss, rise), length)) = backtrack(1.0, self.point.noise.max(f64::MIN_POSITIVE), attempt)?
        else {
            data.loss_at(&data.scores.clone());
            return Ok(None);
        };
        for ((&index, at), by) in problem.indices.iter().zip(&mut problem.coordinates).zip(moves) {
            at.start += length * by;
            self.point.coefficients[index] = at.start;
        }
        self.point.loss += of_loss;
        self.point.value += rise;
        data.scores = scores;
        Ok(Some(length))
    }
}
