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
use crate::newton::subproblem::Subproblem;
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

/// The weighted slope and curvature of each row.
struct RowTerms {
    slopes: Vec<f64>,
    curvatures: Vec<f64>,
}

/// The solution of a subproblem.
struct Move {
    moves: Vec<f64>,
    /// What they do to the scores.
    changes: Vec<f64>,
    /// The decrease to first order.
    promised: f64,
    /// About what the quadratic model has left to gain, if that is known.
    left: f64,
}

/// The columns. The slopes of a subproblem that it is given are those of the ridge alone.
trait Store: Send {
    /// Makes ready the columns of a subproblem.
    fn fetch(&mut self, _work: &Work<'_>, _features: &Features<'_>, _problem: &Subproblem) -> Result<()> {
        Ok(())
    }

    /// What some moves of the columns and of any intercept do to the scores of so many rows.
    fn changes(&self, problem: &Subproblem, moves: &[f64], rows: usize) -> Vec<f64>;

    /// Adds the product of each column, and of any intercept's, with the slopes of the rows.
    fn add_slopes(&self, problem: &mut Subproblem, of_rows: &[f64]);

    /// `None` if the columns are too nearly dependent for it.
    fn minimise(
        &mut self,
        work: &Work<'_>,
        problem: &Subproblem,
        terms: RowTerms,
        accuracy: f64,
    ) -> Result<Option<Move>>;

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

/// Where a solve ended.
struct Optimum {
    alpha: f64,
    coefficients: Vec<f64>,
    scores: Vec<f64>,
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
    /// The last two, the latest last.
    optima: [Option<Optimum>; 2],
    _memory: Reserved,
}

impl<'a> Columnwise<'a> {
    fn new(newton: &Newton<'a, '_>, target: &Penalty) -> Result<Option<Self>> {
        let (work, shape, layout) = (newton.work, newton.objective.shape(), newton.objective.layout());
        let (has_store, entry_bytes) = match shape.kind {
            Kind::Sparse => (shape.rows > FEW_ROWS, sparse::ENTRY_BYTES),
            kind => (kind == Kind::Dense && dense::suits(newton.objective, target), dense::ENTRY_BYTES),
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
            optima: [None, None],
            _memory,
        }))
    }

    fn subproblem(&mut self, newton: &Newton<'_, '_>, set: &[u32]) -> Result<Subproblem> {
        let mut problem = Subproblem::new(&newton.penalty, &newton.point, set);
        problem.coordinates.iter_mut().for_each(|at| at.slope = at.ridge * at.start);
        self.store.fetch(newton.work, &self.rows.features, &problem)?;
        Ok(problem)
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

        newton.start(target)?;
        let steps = steps_allowed(newton);
        if steps == 0 {
            return Ok(Approach::Unsuited);
        }
        let found = self.data.take().map_or_else(|| Columnwise::new(newton, target), |kept| Ok(Some(kept)))?;
        let Some(mut data) = found else { return Ok(Approach::Unsuited) };
        newton.take_up(&mut data)?;

        let mut alpha = newton.progress.next_alpha.max(target.alpha());
        let mut set: Vec<u32> = Vec::new();
        let mut is_solved = false;
        for _ in 0..steps {
            newton.set_penalty(target.stage(alpha));
            newton.progress.at_target = alpha == target.alpha();
            let (wanted, entering) = newton.checked_working_set(&mut data, &set)?;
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
        if ends && target.is_grouped() {
            // Sweeps see too little of what is left, so it claims no more than that the goal was reached.
            newton.progress.estimate = newton.progress.estimate.max(newton.goal());
        }
        newton.progress.next_alpha = 0.0;
        newton.damping = 0.0;
        newton.curvature = None;
        let reached = Optimum {
            alpha: target.alpha(),
            coefficients: newton.point.coefficients.clone(),
            scores: data.scores.clone(),
        };
        data.optima = [data.optima[1].take(), Some(reached)];
        // Only a path of penalties comes back for it.
        self.data = Some(data).filter(|_| !newton.control.certify && !self.has_given_up);
        Ok(if ends { Approach::Near } else { Approach::Moved })
    }
}

impl Newton<'_, '_> {
    /// Finds the scores where the solver stands. If that is on a path, it goes on in a line.
    fn take_up(&mut self, data: &mut Columnwise<'_>) -> Result<()> {
        let [earlier, last] = std::mem::take(&mut data.optima);
        let Some(last) = last.filter(|last| last.coefficients == self.point.coefficients) else {
            let problem = data.subproblem(self, &self.features_in(&self.point.coefficients))?;
            let mut scores = data.store.changes(
                &problem,
                &Vec::from_iter(problem.coordinates.iter().map(|at| at.start)),
                data.rows.len(),
            );
            scores.iter_mut().zip(data.rows.offsets.iter()).for_each(|(score, offset)| *score += offset);
            data.loss_at(&scores);
            data.scores = scores;
            return Ok(());
        };
        let share =
            earlier.as_ref().map_or(0.0, |earlier| (last.alpha - self.penalty.alpha()) / (earlier.alpha - last.alpha));
        if let Some(earlier) = earlier.filter(|_| 0.0 < share && share <= LONGEST_FORECAST) {
            let on = |last: &[f64], earlier: &[f64]| {
                Vec::from_iter(last.iter().zip(earlier).map(|(last, earlier)| share * (last - earlier)))
            };
            let step = on(&last.coefficients, &earlier.coefficients);
            let mut problem = data.subproblem(self, &self.features_in(&step))?;
            let straight: Vec<f64> = problem.indices.iter().map(|&index| step[index]).collect();
            let moves = problem.stopped_at_zero(straight.clone());
            // The scores go on in a line too, but for the few blocks that stop.
            let stops = Vec::from_iter(moves.iter().zip(straight).map(|(by, straight)| by - straight));
            let mut changes = on(&last.scores, &earlier.scores);
            add_scaled(&mut changes, 1.0, &data.store.changes(&problem, &stops, data.rows.len()));
            self.take(data, &mut problem, &Move { moves, changes, promised: 0.0, left: f64::INFINITY })?;
        }
        data.optima[1] = Some(last);
        Ok(())
    }

    /// Those of the groups in which a vector is not all zero, in order.
    fn features_in(&self, vector: &[f64]) -> Vec<u32> {
        let mut features = Vec::new();
        let mut is_taken = vec![false; self.penalty.layout().features];
        for feature in (0..is_taken.len() as u32).filter(|&feature| vector[feature as usize] != 0.0) {
            let group = self.penalty.group_of(&feature);
            if !std::mem::replace(&mut is_taken[group[0] as usize], true) {
                features.extend(group);
            }
        }
        features.sort_unstable();
        features
    }

    /// The working set, where the slopes of any that are not in the `present` one are exact.
    fn checked_working_set(&mut self, data: &mut Columnwise<'_>, present: &[u32]) -> Result<(Vec<u32>, Vec<u32>)> {
        let (set, entering) = self.working_set();
        if !data.is_rough || present.is_empty() {
            return Ok((set, entering));
        }
        let new: Vec<u32> = set.iter().copied().filter(|feature| present.binary_search(feature).is_err()).collect();
        let mut problem = data.subproblem(self, &new)?;
        data.store.add_slopes(&mut problem, &data.weighted(&data.terms.slope));
        problem.indices.iter().zip(&problem.coordinates).for_each(|(&index, at)| self.point.gradient[index] = at.slope);
        Ok(self.working_set())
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
        let mut problem = data.subproblem(self, set)?;
        let mut first = None;
        for _ in 0..MOST_MOVES {
            let terms =
                RowTerms { slopes: data.weighted(&data.terms.slope), curvatures: data.weighted(&data.terms.curvature) };
            let Some(found) = data.store.minimise(self.work, &problem, terms, ACCURACY * self.goal())? else {
                return Ok(None);
            };
            let Move { promised, left, .. } = found;
            let length = if promised > 0.0 { self.take(data, &mut problem, &found)? } else { None };
            self.progress.estimate = 0.5 * promised.abs();
            if is_quadratic && length == Some(1.0) {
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
        Move { moves, changes, promised, .. }: &Move,
    ) -> Result<Option<f64>> {
        let loss = dot(&data.terms.value, &data.rows.weights);

        let attempt = |length: f64| {
            let scores: Vec<f64> = data.scores.iter().zip(changes).map(|(score, by)| score + length * by).collect();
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
            at.slope = at.ridge * at.start;
            self.point.coefficients[index] = at.start;
        }
        self.point.loss += of_loss;
        self.point.value += rise;
        data.scores = scores;
        Ok(Some(length))
    }
}
