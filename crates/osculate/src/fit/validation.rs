//! Estimates the loss on new rows at each penalty: by leave-one-out where that is affordable, else on held-out rows.

use osculate_engine::newton::{Control, Newton};
use osculate_engine::objective::{Kind, Objective};
use osculate_engine::pass::LeaveOneOut;
use osculate_engine::precondition::{BRIEF, Cholesky, Cost};
use osculate_engine::solve::Problem;
use osculate_numerics::budget::Reserved;
use osculate_numerics::work::Work;

use super::alpha_walk::{AlphaWalk, Phase, Trial};
use super::repeats::Repeats;
use super::split::{Part, Splitter};
use crate::{Result, Step};

/// Below this many rows, one held-out part is too noisy, and every part takes a turn.
const CROSS_VALIDATED: usize = 20_000;
/// Leave-one-out may cost about a second, and this many passes.
const SPARE_CYCLES: f64 = 2.0 * BRIEF;
const SPARE_PASSES: f64 = 30.0;
/// Trials need only be ranked. Held-out rows rank a kernel's at the accuracy of its final fit.
const TOL: f64 = 1e-4;
const ROUGH_TOL: f64 = 3e-3;
const MOST_STEPS: usize = 100;
/// Folds are solved at once only with this many times the least memory that their solvers need.
const SPARE_ROOM: f64 = 8.0;

/// The parts on which to choose alpha, or none if leave-one-out will do.
pub(super) fn folds<'a>(work: &Work<'_>, problem: &Problem<'a>, splitter: &Splitter) -> Result<Vec<Part<'a>>> {
    let shape = problem.objective.shape();
    let layout = problem.objective.layout;
    let cost = Cost { shape, layout };
    let solver = Newton::bytes(layout.len());
    let fits = solver + cost.hessian_bytes() + Cholesky::inverse_bytes(layout) < work.memory.free();
    let is_cheap = cost.hessian(shape.rows as f64) + cost.leverages() < SPARE_CYCLES + SPARE_PASSES * shape.pass_cycles;
    if fits && is_cheap && !problem.penalty.selects() && splitter.has_independent_rows() && shape.coupling.is_none() {
        return Ok(Vec::new());
    }
    // The solvers run side by side, and need room for their preconditioners too.
    let room = 2.0 * f64::from(Splitter::PARTS) * solver < work.memory.free();
    let turns =
        if is_wide_ridge(problem) { CROSS_VALIDATED.div_ceil(shape.rows.max(1)) as u32 } else { Splitter::PARTS };
    let count =
        if shape.rows < CROSS_VALIDATED && shape.kind != Kind::Kernel && room { turns.min(Splitter::PARTS) } else { 1 };
    let parts = splitter.parts(work, problem, count)?;
    // Where no row can be spared, leave-one-out has to do.
    if parts.is_empty() {
        drop(work.memory.reserve(Cholesky::inverse_bytes(layout), || "choosing alpha by leave-one-out".into())?);
    }
    Ok(parts)
}

/// Such as that of a text. Its trials are dear, and its loss changes so smoothly with alpha that rough fits rank them,
/// on only as many held-out rows as a single part of larger data has.
pub(super) fn is_wide_ridge(problem: &Problem<'_>) -> bool {
    let shape = problem.objective.shape();
    shape.kind == Kind::Sparse && shape.rows < problem.objective.layout.features && !problem.penalty.selects()
}

/// How many of the folds are better solved at once.
pub(super) fn folds_at_once(work: &Work<'_>, problem: &Problem<'_>, folds: usize) -> usize {
    let needs = folds as f64 * Newton::bytes(problem.objective.layout.len());
    if problem.leaves_threads_idle() && SPARE_ROOM * needs < work.memory.free() { folds } else { 1 }
}

/// Solvers that go from one penalty to the next.
pub(super) struct Validation<'a, 'w, 'h> {
    work: &'a Work<'w>,
    /// Each has an equal stretch of the solvers.
    helpers: &'a [Work<'h>],
    problem: &'a Problem<'a>,
    folds: &'a [Part<'a>],
    solvers: Vec<Newton<'a, 'h>>,
    /// See `LeaveOneOut`.
    unit: f64,
    /// Where each solver stood at the best penalty so far, if there is room, and whether they stand there still.
    marks: Option<(Vec<Vec<f64>>, Reserved)>,
    is_at_mark: bool,
    /// Those of the first solver, at every penalty so far.
    pub steps: Vec<Step>,
}

impl<'a, 'w, 'h> Validation<'a, 'w, 'h> {
    pub fn new(
        work: &'a Work<'w>,
        helpers: &'a [Work<'h>],
        problem: &'a Problem<'a>,
        folds: &'a [Part<'a>],
        repeats: Repeats,
    ) -> Result<Self> {
        let all = &problem.objective;
        let start = &problem.null.coefficients;
        let tol = if (all.basis.is_kernel() || is_wide_ridge(problem)) && !folds.is_empty() { ROUGH_TOL } else { TOL };
        let mut solvers = Vec::new();
        let trained: Vec<_> = folds.iter().map(|fold| &fold.training).chain(folds.is_empty().then_some(all)).collect();
        for (helper, own) in helpers.iter().zip(trained.chunks(trained.len().div_ceil(helpers.len()))) {
            for (index, &objective) in own.iter().enumerate() {
                // Each solver gets an equal share of the memory.
                let later = (own.len() - 1 - index) as f64 / (own.len() - index) as f64;
                let _for_the_rest = helper.memory.try_reserve(later * helper.memory.free());
                let null = objective.intercept_only().loss(work, &start[all.layout.weights()..])?;
                let control = Control { tol, null, max_steps: MOST_STEPS, ..problem.control }.rough();
                solvers.push(Newton::new(helper, objective, &problem.penalty, control, start.clone(), true)?);
            }
        }
        let tallies =
            all.source.in_memory().filter(|_| repeats == Repeats::Tallied).map_or(&[][..], |rows| &rows.weights);
        let unit = tallies.iter().copied().filter(|&weight| weight > 0.0).fold(f64::MAX, f64::min);
        let marks = work.memory.try_reserve((8 * start.len() * solvers.len()) as f64).map(|room| (Vec::new(), room));
        Ok(Self { work, helpers, problem, folds, solvers, unit, marks, is_at_mark: false, steps: Vec::new() })
    }

    pub fn method(&self) -> &'static str {
        ["leave-one-out", "held-out", "cross-validation"][self.folds.len().min(2)]
    }

    /// Scores each alpha that a walk asks for. `visit` sees its place among the trials, the alpha and its coefficients.
    /// Returns the best coefficients.
    pub fn follow(
        &mut self,
        walk: &mut AlphaWalk<'_>,
        mut visit: impl FnMut(usize, f64, &[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let mut best = Vec::new();
        while let Some((phase, alpha)) = walk.next_alpha() {
            if phase == Phase::Refining {
                self.return_to_mark()?;
            }
            let place = walk.record(Trial { alpha, score: self.score(alpha)? });
            visit(place, alpha, self.coefficients())?;
            if place == walk.best() {
                self.mark();
                best = self.coefficients().to_vec();
            }
        }
        Ok(best)
    }

    /// Remembers where the solvers stand.
    fn mark(&mut self) {
        if let Some((marks, _)) = &mut self.marks {
            *marks = self.solvers.iter().map(|solver| solver.point.coefficients.clone()).collect();
        }
        self.is_at_mark = true;
    }

    fn return_to_mark(&mut self) -> Result<()> {
        let marks = self.marks.iter().flat_map(|marks| &marks.0).filter(|_| !self.is_at_mark);
        self.solvers
            .iter_mut()
            .zip(marks)
            .try_for_each(|(solver, mark)| solver.move_to(mark.clone(), &solver.penalty.clone()))
    }

    /// Of the first solver, at the last penalty scored.
    fn coefficients(&self) -> &[f64] {
        &self.solvers[0].point.coefficients
    }

    fn score(&mut self, alpha: f64) -> Result<f64> {
        let work = self.work;
        let all = &self.problem.objective;
        let penalty = self.problem.penalty.with_alpha(alpha);
        let (mut loss, mut weight) = (0.0, 0.0);
        self.is_at_mark = false;
        let size = self.solvers.len().div_ceil(self.helpers.len().min(work.threads));
        let helpers = self.helpers;
        let of_helper = self.solvers.len().div_ceil(helpers.len());
        let folds = self.folds;
        let held_losses = work.each(self.solvers.chunks_mut(size), |part, solvers| {
            let solve = |(solver, index): (&mut Newton<'_, '_>, usize)| {
                solver.history.clear();
                solver.solve(&penalty)?;
                folds
                    .get(index)
                    .map(|fold| {
                        Ok((fold.held.loss(&helpers[index / of_helper], &solver.point.coefficients)?, &fold.held))
                    })
                    .transpose()
            };
            solvers.iter_mut().zip(part.index * size..).map(solve).collect::<Result<Vec<_>>>()
        })?;
        for (solver, held_loss) in self.solvers.iter_mut().zip(held_losses.into_iter().flatten()) {
            let (score, of) = match held_loss {
                Some(found) => found,
                None => {
                    let basis = solver.hessian(&penalty)?.inverse(work)?.basis;
                    let at = all.scored(work, &solver.point.coefficients, 0.0)?;
                    let total_weight = all.sums.weight;
                    let pass = LeaveOneOut { at, basis: all.raw(&basis), total_weight, unit: self.unit };
                    (all.excess(all.sweep(work, &all.view, &pass)?), all)
                }
            };
            loss = loss + score * of.sums.weight + of.sums.saturated;
            weight += of.sums.weight;
        }
        self.steps.append(&mut self.solvers[0].history);
        Ok(if loss.is_finite() { loss / weight } else { f64::MAX })
    }
}
