//! First-order solvers, on the same objective and with the same stopping rule as Newton. See docs/solvers.md.

mod examples;
mod gd;
mod iterate;
mod katyusha;
mod lazy;
mod nesterov;
mod sag;
mod sampler;
mod sgd;
mod smoothness;
mod space;
mod stopping;
mod svrg;
#[cfg(test)]
mod tests;
mod walker;

use examples::Examples;
use osculate_numerics::work::Work;
use space::{Evaluated, Space};
use stopping::Stopping;
use walker::Walker;

use crate::objective::overflow;
use crate::solve::{Found, Problem};
use crate::{Result, Solver, StepValues};

/// Unless the user gives a `max_iter`.
pub const DEFAULT_EPOCHS: usize = 1000;
/// An objective this many times that of the null model says that the steps are too long.
const DIVERGED: f64 = 2.0;

trait Method {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached>;
}

/// Where an epoch ended.
enum Reached {
    /// The method needed the full gradient there.
    Measured(Evaluated),
    /// Just the variables: to learn more costs a pass.
    Unmeasured(Vec<f64>),
}

/// Whether `solver` draws single rows, and so needs them all in memory.
pub fn goes_by_rows(solver: Solver) -> bool {
    !solver.is_newton() && !matches!(solver, Solver::Gd | Solver::Nesterov)
}

/// Whether `solver` has a proximal form, and so takes an L1 penalty.
pub fn takes_l1(solver: Solver) -> bool {
    !matches!(solver, Solver::Sgd | Solver::Sag)
}

/// Minimises the problem from `start`, or else from the null model.
pub fn solve(work: &Work<'_>, problem: &Problem<'_>, solver: Solver, start: Option<Vec<f64>>) -> Result<Found> {
    let space = Space::new(work, problem)?;
    let examples = goes_by_rows(solver).then(|| Examples::new(&space)).transpose()?;
    let mut best = first_place(&space, start)?;
    let mut stopping = Stopping::new(&space);
    let mut history = Vec::new();
    let mut termination = stopping.judge(&best, 0)?;
    let mut boldness = 1.0;
    let mut last_check = (0, best.point.value);
    let mut method = begin(solver, &space, examples.as_ref(), &best, boldness);

    while termination.is_none() && history.len() < problem.control.max_steps {
        let epoch = history.len() + 1;
        let place = match method.epoch(&space)? {
            Reached::Measured(place) => {
                work.show(&place.point.coefficients);
                Some(place)
            }
            Reached::Unmeasured(variables) => {
                work.show(&space.coefficients(&variables));
                let overflowed = !variables.iter().all(|variable| variable.is_finite());
                let due = overflowed || epoch == problem.control.max_steps || check_is_due(epoch, last_check.0);
                due.then(|| space.measure(variables)).transpose()?
            }
        };
        match place {
            Some(place) if place.point.value <= DIVERGED * problem.null.loss + place.point.noise.min(1e-12) => {
                termination = stopping.judge(&place, epoch)?;
                last_check = (epoch, place.point.value);
                if termination.is_some() || place.point.value <= best.point.value + best.point.noise {
                    best = place;
                }
            }
            Some(_) => {
                boldness /= 2.0;
                drop(method);
                method = begin(solver, &space, examples.as_ref(), &best, boldness);
            }
            None => {}
        }
        let values = StepValues {
            alpha: problem.penalty.alpha(),
            objective: last_check.1 + problem.control.saturated,
            gap: stopping.estimate(),
            decrement: 0.0,
        };
        history.push(work.record(values, problem.control.observed)?);
    }
    let termination = termination.map_or_else(|| stopping.out_of_epochs(&best), Ok)?;
    Ok(Found { point: best.point, termination, history })
}

/// A warm start that is worse than none, or overflows, is not used.
fn first_place(space: &Space<'_, '_>, start: Option<Vec<f64>>) -> Result<Evaluated> {
    let null = &space.problem.null;
    let warm = start.map(|start| space.measure(space.variables(&start))).transpose()?;
    let place = match warm.filter(|warm| warm.point.value <= null.loss) {
        Some(warm) => warm,
        None => space.measure(space.variables(&null.coefficients))?,
    };
    if place.point.value.is_finite() { Ok(place) } else { Err(overflow()) }
}

/// A check costs a pass, so they thin out to one epoch in twenty.
fn check_is_due(epoch: usize, last: usize) -> bool {
    epoch >= last + (4 + last / 8).min(20)
}

/// The method at `start`, with its steps scaled by `boldness`.
fn begin<'a>(
    solver: Solver,
    space: &Space<'_, '_>,
    examples: Option<&'a Examples<'a>>,
    start: &Evaluated,
    boldness: f64,
) -> Box<dyn Method + 'a> {
    let walker = examples.map(|examples| Walker::new(space, examples, &start.variables, boldness));
    match (solver, walker) {
        (Solver::Nesterov, _) => Box::new(nesterov::Nesterov::new(space, start, boldness)),
        (_, None) => Box::new(gd::Descent::new(space, start, boldness)),
        (Solver::Sgd, Some(walker)) => Box::new(sgd::Sgd::new(walker, start)),
        (Solver::Sag | Solver::Saga, Some(walker)) => Box::new(sag::Sag::new(walker, solver == Solver::Saga)),
        (Solver::Svrg, Some(walker)) => Box::new(svrg::Svrg::new(walker, start)),
        (_, Some(walker)) => Box::new(katyusha::Katyusha::new(walker, start)),
    }
}
