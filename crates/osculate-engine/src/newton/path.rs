//! The talk's method: alpha falls geometrically from a large value, and the Newton decrement ends each stage.

use super::{Newton, Stride};
use crate::Result;
use crate::penalty::Penalty;

/// The proved ratio would need some 100,000 stages on a hard problem. This one is squared after an easy stage, and
/// goes to its root after a hard one, within these limits.
const FIRST_RATIO: f64 = 10.0;
const RATIOS: (f64, f64) = (3.0, 1e3);
/// The steps of a stage that was easy, and of one that was hard.
const EASY_STEPS: usize = 2;
const HARD_STEPS: usize = 8;
/// The entry test assumes the worst of every row. A stage also ends once the estimate is this share of F, from where
/// the next stage's optimum is much further off than this one's.
const STAGE_ACCURACY: f64 = 3e-3;
/// No alpha is this many times smaller than the first. A path to no penalty at all ends there.
const LONGEST_FALL: f64 = 1e24;
/// Progress has stalled after this many steps that were cut short, or this many in all unless F still halves every few.
const MOST_CUTS: usize = 5;
const MOST_FAST_STEPS: usize = 40;
const HALVING_STEPS: usize = 4;
/// Fewer steps than this would not see a path through.
const LEAST_PATH_STEPS: usize = 50;

pub(super) struct Path {
    /// (C R)^2, with R the length of the longest row and C the loss's concordance.
    squared_reach: f64,
    ratio: f64,
    lowest: f64,
    /// Of the present stage.
    steps: usize,
    cut: bool,
}

impl Path {
    /// The talk's entry test: from a squared decrement this small, each step at least halves the gap.
    pub fn entry_level(&self, penalty: &Penalty) -> f64 {
        if self.squared_reach > 0.0 { penalty.least_ridge() / self.squared_reach } else { f64::MAX }
    }

    /// The estimate at which a stage before the last ends.
    pub fn stage_goal(&self, penalty: &Penalty, value: f64) -> f64 {
        (0.5 * self.entry_level(penalty)).max(STAGE_ACCURACY * value)
    }

    /// The alpha of the next step. A stage lasts until it has no step left to take.
    pub fn next_alpha(&mut self, alpha: f64, stride: Stride, stalled: bool) -> f64 {
        (self.steps, self.cut) = (self.steps + stride.iterations.min(1), self.cut || stride.cut);
        if (stride.iterations > 0 || stride.cut) && !stalled {
            return alpha;
        }
        let power = match self.steps {
            steps if self.cut || steps >= HARD_STEPS => 0.5,
            ..=EASY_STEPS => 2.0,
            _ => 1.0,
        };
        (self.ratio, self.steps, self.cut) = (self.ratio.powf(power).clamp(RATIOS.0, RATIOS.1), 0, false);
        if alpha > self.lowest { alpha / self.ratio } else { 0.0 }
    }
}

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
        self.path = Some(Path { squared_reach, ratio: FIRST_RATIO / 2f64.sqrt(), lowest, steps: 0, cut: false });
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
        (self.progress.stalls, self.progress.cuts, self.progress.steps, self.curvature) = (0, 0, 1, None);
        Ok(true)
    }

    /// Starts again from `start`, and remembers the point left in case that was better.
    pub(super) fn leave_for(&mut self, start: Vec<f64>, target: &Penalty) -> Result<()> {
        self.abandoned = Some(std::mem::take(&mut self.point.coefficients));
        (self.progress.estimate, self.progress.values) = (f64::INFINITY, Vec::new());
        self.move_to(start, target)
    }
}
