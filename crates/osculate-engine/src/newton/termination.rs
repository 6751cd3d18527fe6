//! When to stop, and what to say about it.

use super::certificate::{Attempt, WITHIN_REACH, near};
use super::duality::with_score_error;
use super::evidence::Evidence;
use super::{Newton, StepInfo};
use crate::objective::{Point, ROUNDING};
use crate::{Result, Status, Step};

/// A proof is not worth iterating for once the estimate is this far below the gap allowed.
const LOOSEST: f64 = 1e6;
/// A bound says more than an estimate does while it is no more than this many times as large.
const USEFUL_BOUND: f64 = 100.0;
/// The next try at a proof comes when it should succeed with this to spare.
const SAFETY: f64 = 0.7;
/// An estimate made under more damping than this says little.
const SLIGHT_DAMPING: f64 = 1e-3;
/// Steps in a row that may achieve nothing before the solver has stalled, unless it is down to rounding.
const MOST_STALLS: usize = 3;
/// Full precision, as a share of F: with the Hessian itself, and with iterations that each gain less.
const EXACT_FINISH: f64 = 1e-28;
const ITERATED_FINISH: f64 = 1e-18;

#[derive(Clone, Debug, Default)]
pub struct Termination {
    pub status: Status,
    pub gap: f64,
    pub certified: bool,
    /// If the data is separable, the features, and the intercept after them, along which the loss falls for ever.
    pub separating: Vec<usize>,
    /// See `Report::entry_step`.
    pub entry_step: Option<usize>,
}

/// Where a solver ended. The point has the penalty added.
pub struct Found {
    pub point: Point,
    pub termination: Termination,
    pub history: Vec<Step>,
}

/// The largest gap that counts as converged. `null` and the point's value are both less F(saturated).
pub fn allowed_gap(tol: f64, null: f64, point: &Point) -> f64 {
    (tol * (null - point.value).min(point.value)).max(ROUNDING * point.value.abs())
}

/// All that is known without a pass: F* is at least F(saturated).
pub fn trivial_bound(point: &Point) -> f64 {
    point.value * (1.0 + ROUNDING) + point.noise
}

impl Newton<'_, '_> {
    pub(super) fn allowed(&self) -> f64 {
        allowed_gap(self.control.tol, self.control.null, &self.point)
    }

    /// The same, or the rounding of F if that is more.
    pub(super) fn attainable(&self) -> f64 {
        self.allowed().max(self.point.noise)
    }

    /// Under blocks of the Hessian, a proof that fails costs more than another step, so the first waits for a margin.
    pub(super) fn first_goal_share(&self) -> f64 {
        if self.planner.is_blocked() && self.control.certify { SAFETY } else { 1.0 }
    }

    /// The estimate at which to stop iterating and take stock.
    pub(super) fn goal(&self) -> f64 {
        self.allowed() * self.progress.goal_share
    }

    pub(super) fn aim_for(&mut self, goal: f64) {
        self.progress.goal_share = if self.allowed() > 0.0 { goal / self.allowed() } else { 0.0 };
    }

    pub(super) fn reached_goal(&self) -> bool {
        let finish = if self.planner.is_exact() { EXACT_FINISH } else { ITERATED_FINISH } * self.point.value;
        let goal = if self.control.full_precision { self.goal().min(finish) } else { self.goal() };
        // The steps on the way to a proof are then the same whatever the tolerance, so a looser one only ends them
        // sooner.
        let is_too_early = || {
            self.control.certify
                && self.can_wait()
                && self.certifier().is_too_early(self.allowed(), self.progress.estimate)
        };
        self.progress.estimate <= goal && !is_too_early()
    }

    /// Whether more steps may yet bring a proof.
    fn can_wait(&self) -> bool {
        let estimate = self.progress.estimate;
        let has_digits = WITHIN_REACH * estimate > self.point.noise || self.point.roughness.is_some();
        has_digits && near(&self.point, self.allowed()) < LOOSEST * estimate
    }

    /// The ending, if the last step brought one.
    pub(super) fn judge(&mut self, info: StepInfo) -> Result<Option<Termination>> {
        let (estimate, noise) = (self.progress.estimate, self.point.noise);
        let stalled = self.progress.stalls >= if estimate <= noise { 1 } else { MOST_STALLS };
        if let Some(termination) = self.separation(stalled)? {
            return Ok(Some(termination));
        }
        if !stalled && (!self.reached_goal() || self.damping > SLIGHT_DAMPING) {
            return Ok(None);
        }
        // Under blocks of the Hessian, a proof starts from the Newton step of this very point.
        if self.planner.is_blocked() && self.control.certify && !stalled && info.iterations > 0 {
            return Ok(None);
        }
        let mut contradicted = false;
        let bound = match stalled || !self.control.certify {
            true => self.best_bound()?,
            false => match self.certifier().attempt(self.allowed(), estimate)? {
                Attempt::Proved(bound) => Some(bound),
                Attempt::TooEarly(gap) if self.can_wait() => {
                    self.aim_for(estimate * (SAFETY * self.allowed() / gap).clamp(WITHIN_REACH.recip(), SAFETY));
                    self.progress.stalls = 0;
                    if self.planner.is_blocked() {
                        self.review_curvature(true, StepInfo { cut: true, ..info });
                    }
                    return Ok(None);
                }
                // An estimate made with the curvature of the step before is checked with fresh curvature.
                _ if self.planner.is_exact() && info.iterations > 0 => return Ok(None),
                // Rounding is the limit, and a proof down to that will do.
                Attempt::TooEarly(gap) if gap <= noise => self.best_bound()?,
                Attempt::TooEarly(_) => {
                    contradicted = true;
                    None
                }
                Attempt::OutOfReach => None,
            },
        };
        if self.lacks_digits() {
            self.measure_precisely()?;
            return self.judge(info);
        }
        if let Some(bound) = bound.filter(|&bound| bound <= self.attainable()) {
            return Ok(Some(self.termination(Status::Converged, bound, true)));
        }
        if estimate.min(self.point.value) > self.attainable() {
            return if self.fall_back(&self.penalty.clone())? {
                Ok(None)
            } else {
                self.failure(Status::Stalled, bound).map(Some)
            };
        }
        match self.weigh_evidence(contradicted || bound.is_some())? {
            Evidence::Enough => {
                let estimate =
                    self.progress.estimate.min(self.attainable()).max(estimate).min(self.point.value).max(noise);
                let rounding = self.objective.rounding(self.work, &self.point)?.of_returned_intercepts();
                Ok(Some(self.termination(Status::Converged, with_score_error(&self.point, &rounding, estimate), false)))
            }
            Evidence::Pending => Ok(None),
            Evidence::Lacking => {
                self.progress.estimate = f64::INFINITY;
                self.failure(Status::Stalled, self.best_bound()?).map(Some)
            }
        }
    }

    fn best_bound(&self) -> Result<Option<f64>> {
        if self.control.certify { self.certifier().best(self.work.passes()) } else { Ok(None) }
    }

    fn termination(&self, status: Status, gap: f64, certified: bool) -> Termination {
        Termination { status, gap, certified, separating: Vec::new(), entry_step: self.progress.entry_step }
    }

    /// The ending of a solve that has no evidence of having converged, unless `bound` is.
    fn failure(&self, status: Status, bound: Option<f64>) -> Result<Termination> {
        let estimate = self.progress.estimate;
        let trivial = trivial_bound(&self.point);
        let provable = self.control.certify && self.objective.shape().provable && !self.penalty.is_zero();
        let is_telling = provable && trivial <= USEFUL_BOUND * estimate;
        Ok(match bound.map(|bound| bound.min(trivial)).or(is_telling.then_some(trivial)) {
            Some(bound) if bound <= self.attainable() => self.termination(Status::Converged, bound, true),
            Some(bound) => self.termination(status, bound, true),
            None => self.termination(status, estimate.min(self.point.value).max(self.point.noise), false),
        })
    }

    pub(super) fn out_of_steps(&mut self) -> Result<Termination> {
        if self.lacks_digits() {
            self.measure_precisely()?;
        }
        if self.damping > SLIGHT_DAMPING || self.history.last().is_none_or(|step| step.alpha != self.penalty.alpha()) {
            self.progress.estimate = f64::INFINITY;
        }
        self.failure(Status::MaxIter, self.best_bound()?)
    }
}
