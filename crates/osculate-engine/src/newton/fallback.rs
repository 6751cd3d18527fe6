//! Starts the path, at once or when the fast way crawls.

use super::Newton;
use super::path::Path;
use crate::Result;
use crate::penalty::Penalty;

/// Progress has stalled after this many steps that were cut short, or this many in all unless F still halves every few.
const MOST_CUTS: usize = 5;

const MOST_FAST_STEPS: usize = 40;

const HALVING_STEPS: usize = 4;

/// Fewer steps than this would not see a path through.
const LEAST_PATH_STEPS: usize = 50;

/// No alpha is this many times smaller than the first. A path to no penalty at all ends there.
const LONGEST_FALL: f64 = 1e24;

impl Newton<'_, '_> {
    /// Sets up the path from where the solver stands, and returns its first alpha.
    pub(super) fn begin_path(&mut self, target: &Penalty) -> Result<f64> {
        let concordance = self.objective.shape().concordance.unwrap_or(1.0);
        let radius = self.objective.by_rows().map(|rows| rows.squared_radius(self.work, &|at| target.unit(at)));
        let squared_reach = concordance.powi(2) * radius.transpose()?.unwrap_or(1.0);
        self.set_penalty(target.with_alpha(0.0));
        let slopes = target.slope_sizes(&self.point.gradient);
        let first = match target.has_l1() {
            true => target.emptying_alpha(&self.point.gradient, 0.0),
            // The decrement of the model with no features is at most |g| / sqrt(alpha), so it passes the test here.
            false => (squared_reach * slopes.map(|slope| slope * slope).sum::<f64>()).sqrt(),
        };
        let lowest = if !target.is_zero() { target.alpha() } else { first / LONGEST_FALL };
        self.path = Some(Path::new(squared_reach, lowest));
        self.damping = if self.objective.shape().flat_start { 1.0 } else { 0.0 };
        Ok(if first.is_finite() { first } else { 0.0 })
    }

    /// Whether progress has stalled.
    pub(super) fn is_crawling(&self) -> bool {
        let earlier = self.history.iter().rev().nth(HALVING_STEPS).map(|step| step.objective - self.control.saturated);
        let is_slow = earlier.is_some_and(|earlier| 2.0 * self.point.value > earlier);
        self.progress.cuts >= MOST_CUTS || (self.progress.steps >= MOST_FAST_STEPS && is_slow)
    }

    /// Moves to surer steps, if there are any: the Hessian of all rows with all its digits, then a softer loss, then
    /// the path. Returns whether there were.
    pub(super) fn fall_back(&mut self, target: &Penalty) -> Result<bool> {
        let has_time = self.control.max_steps.saturating_sub(self.history.len()) >= LEAST_PATH_STEPS;
        let is_sharper = match self.penalty.has_l1() {
            true => !std::mem::replace(&mut self.progress.wants_all_digits, true),
            false => self.planner.make_exact(self.spare_cycles()) || self.planner.resolve_frequent_columns(),
        };
        let is_soft =
            has_time && !std::mem::replace(&mut self.progress.has_softened, true) && self.approach_softly(target)?;
        let has_theory = self.objective.shape().concordance.is_some_and(|concordance| concordance > 0.0);
        match &self.origin {
            _ if is_soft => (self.progress.next_alpha, self.damping) = (0.0, 0.0),
            _ if is_sharper => {}
            Some(origin)
                if self.path.is_none()
                    && has_theory
                    && (self.planner.is_exact() || self.planner.is_blocked() || target.has_l1()) =>
            {
                // Outside the theorem, the path's steps are taken from here, without its alphas.
                let restarts = has_time && self.abandoned.is_none() && !target.is_zero() && !target.has_l1();
                if restarts {
                    self.leave_for([&vec![0.0; target.layout().weights()][..], origin].concat(), target)?;
                }
                let first = self.begin_path(target)?;
                self.progress.next_alpha = if restarts { first } else { 0.0 };
            }
            _ => return Ok(false),
        }
        self.progress.stalls = 0;
        self.progress.cuts = 0;
        self.progress.steps = 1;
        self.curvature = None;
        Ok(true)
    }

    /// Starts again from `start`, and remembers the point left in case that was better.
    pub(super) fn leave_for(&mut self, start: Vec<f64>, target: &Penalty) -> Result<()> {
        self.abandoned = Some(std::mem::take(&mut self.point.coefficients));
        self.progress.estimate = f64::INFINITY;
        self.progress.values = Vec::new();
        self.move_to(start, target)
    }
}
