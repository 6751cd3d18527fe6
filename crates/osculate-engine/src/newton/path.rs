//! The talk's method: alpha falls geometrically from a large value, and the Newton decrement ends each stage.

use super::StepInfo;
use crate::penalty::Penalty;

/// The proved ratio would need some 100,000 stages on a hard problem. This one is squared after an easy stage, and
/// goes to its root after a hard one, within these limits.
const FIRST_RATIO: f64 = 10.0;
const LEAST_RATIO: f64 = 3.0;
const MOST_RATIO: f64 = 1e3;
/// The steps of a stage that was easy, and of one that was hard.
const EASY_STEPS: usize = 2;
const HARD_STEPS: usize = 8;
/// The entry test assumes the worst of every row. A stage also ends once the estimate is this share of F, from where
/// the next stage's optimum is much further off than this one's.
const STAGE_ACCURACY: f64 = 3e-3;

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
    pub fn new(squared_reach: f64, lowest: f64) -> Self {
        Self { squared_reach, ratio: FIRST_RATIO / 2f64.sqrt(), lowest, steps: 0, cut: false }
    }

    /// The talk's entry test: from a squared decrement this small, each step at least halves the gap.
    pub fn entry_level(&self, penalty: &Penalty) -> f64 {
        if self.squared_reach > 0.0 { penalty.least_ridge() / self.squared_reach } else { f64::MAX }
    }

    /// The estimate at which a stage before the last ends.
    pub fn stage_goal(&self, penalty: &Penalty, value: f64) -> f64 {
        (0.5 * self.entry_level(penalty)).max(STAGE_ACCURACY * value)
    }

    /// The alpha of the next step. A stage lasts until it has no step left to take.
    pub fn next_alpha(&mut self, alpha: f64, info: StepInfo, stalled: bool) -> f64 {
        (self.steps, self.cut) = (self.steps + info.iterations.min(1), self.cut || info.cut);
        if (info.iterations > 0 || info.cut) && !stalled {
            return alpha;
        }
        let power = match self.steps {
            steps if self.cut || steps >= HARD_STEPS => 0.5,
            ..=EASY_STEPS => 2.0,
            _ => 1.0,
        };
        self.ratio = self.ratio.powf(power).clamp(LEAST_RATIO, MOST_RATIO);
        self.steps = 0;
        self.cut = false;
        if alpha > self.lowest { alpha / self.ratio } else { 0.0 }
    }
}
