//! Newton's stopping rule and certificate, consulted only when the fall of the objective says that they may agree.

use super::space::{Evaluated, Space};
use crate::newton::{Certifier, Termination, allowed_gap, trivial_bound};
use crate::objective::Objective;
use crate::precondition::Linearisation;
use crate::{Error, Result, Status};

/// Bounds this many times the gap allowed are not worth iterating for.
const LOOSEST: f64 = 1e6;
/// The share of the passes so far that one attempt at a bound may cost.
const EFFORT: f64 = 0.1;

pub(super) struct Stopping<'a, 'w> {
    space: &'a Space<'a, 'w>,
    /// The epoch and the objective of each check.
    checks: Vec<(usize, f64)>,
    /// Of F - F*.
    estimate: f64,
    /// The estimate and the passes that the next attempt waits for.
    goal: f64,
    earliest: f64,
    /// The least steepness so far, and the epoch that reached it.
    flattest: (f64, usize),
}

impl<'a, 'w> Stopping<'a, 'w> {
    pub fn new(space: &'a Space<'a, 'w>) -> Self {
        let unknown = f64::INFINITY;
        Self { space, checks: Vec::new(), estimate: unknown, goal: unknown, earliest: 0.0, flattest: (unknown, 0) }
    }

    pub fn estimate(&self) -> f64 {
        self.estimate
    }

    fn allowed(&self, at: &Evaluated) -> f64 {
        let control = &self.space.problem.control;
        allowed_gap(control.tol, control.null, &at.point).max(at.point.noise)
    }

    /// How far the objective has moved over the last `1 / parts` of the epochs.
    fn recent_change(&self, parts: usize) -> f64 {
        let Some(&(epoch, value)) = self.checks.last() else { return f64::INFINITY };
        let since = self.checks.partition_point(|check| check.0 + 2 + epoch / parts <= epoch);
        since.checked_sub(1).map_or(f64::INFINITY, |earlier| (self.checks[earlier].1 - value).abs())
    }

    /// The ending, if this epoch brought one.
    pub fn judge(&mut self, at: &Evaluated, epoch: usize) -> Result<Option<Termination>> {
        let space = self.space;
        let point = &at.point;
        self.checks.push((epoch, point.value));
        let steepness = space.steepness(at);
        let change = self.recent_change(8);
        if steepness < 0.99 * self.flattest.0 {
            self.flattest = (steepness, epoch);
        }
        let level = steepness <= 1e-15 * point.slope_size * space.constant;
        let by_ridge = if level { 0.0 } else { steepness * steepness / (2.0 * space.ridge) };
        self.estimate = change.min(by_ridge).min(point.value).max(0.0);
        // The gradient still shows progress long after rounding has hidden it in the objective.
        let stalled = change <= 10.0 * point.noise && epoch > self.flattest.1 + 20 + epoch / 4;
        let allowed = self.allowed(at);
        let passes = space.work.passes();
        if !stalled && (self.estimate > allowed.min(self.goal.max(point.noise)) || passes < self.earliest) {
            return Ok(None);
        }
        let useful = if stalled { allowed } else { LOOSEST * allowed };
        let termination = self.termination(at, Status::Stalled, self.bound(at)?.filter(|&bound| bound <= useful))?;
        if stalled || termination.status == Status::Converged {
            return Ok(Some(termination));
        }
        self.goal = self.estimate * (allowed / termination.gap).max(1e-2);
        self.earliest = space.work.passes() + (3.0 * (space.work.passes() - passes)).max(0.15 * passes);
        Ok(None)
    }

    pub fn out_of_epochs(&self, at: &Evaluated) -> Result<Termination> {
        self.termination(at, Status::MaxIter, self.bound(at)?.map(|bound| bound.min(trivial_bound(&at.point))))
    }

    fn termination(&self, at: &Evaluated, failure: Status, bound: Option<f64>) -> Result<Termination> {
        let gap = bound.map_or_else(|| self.careful_estimate(at), Ok)?;
        let status = if gap <= self.allowed(at) { Status::Converged } else { failure };
        Ok(Termination { status, gap, certified: bound.is_some(), ..Termination::default() })
    }

    fn bound(&self, at: &Evaluated) -> Result<Option<f64>> {
        let Space { work, problem, .. } = *self.space;
        let objective: &dyn Objective = &problem.objective;
        let penalty = &problem.penalty;
        Certifier { linearisation: Linearisation { work, objective, point: &at.point, penalty }, step: &[] }
            .best(EFFORT * work.passes())
    }

    /// For when nothing can be proved. A solver that crawls looks like one that has arrived, so this asks the Newton
    /// decrement, or failing that a much longer stretch of the run.
    fn careful_estimate(&self, at: &Evaluated) -> Result<f64> {
        let Space { work, problem, .. } = *self.space;
        let by_progress = self.recent_change(2).min(at.point.value).max(0.0);
        if problem.penalty.has_l1() {
            return Ok(by_progress);
        }
        let by_decrement = problem.newton(work, None).and_then(|mut newton| {
            newton.move_to(at.point.coefficients.clone(), &problem.penalty)?;
            newton.estimate_gap()
        });
        by_decrement.or_else(|error| if matches!(error, Error::Memory(_)) { Ok(by_progress) } else { Err(error) })
    }
}
