//! Decides which alpha to try next: down and then up until the score has risen on both sides of its best, and then
//! between the best and its neighbours. It never sees how a score is found.

use super::alpha_range::{RATIO, Range};

/// Forty decades, which no range of scales that double precision can fit together goes beyond.
pub(super) const MOST_TRIALS: usize = 80;
/// A score this share of the best loss above it is clearly worse.
const CLEARLY: f64 = 0.01;
/// One trial that is worse by this share ends a walk, as no noise explains that.
const FAR_WORSE: f64 = 0.05;
/// After this many trials beyond the best, a clearly worse one ends the way down wherever it is.
const LONG_RISE: usize = 4;
/// A score falls fast if a step gains this share of the loss.
const FAST_FALL: f64 = 0.08;
const REFINEMENTS: usize = 3;
/// A refinement must promise this share of the loss. Trials on held-out rows are dearer and noisier.
const LEAST_PROMISE: f64 = 2e-4;
const LEAST_HELD_OUT_PROMISE: f64 = 2e-3;
/// Walks that share their factors refine to a whole number of these parts of a step.
const SHARED_PARTS: f64 = 6.0;

/// What a walk knows of its scores.
#[derive(Clone, Copy, Default)]
pub(super) struct Scoring {
    /// The score of a perfect fit.
    pub saturated: f64,
    pub is_held_out: bool,
    pub starts_near_best: bool,
    /// Whether each trial costs many products with a kernel's tiles, or with wide rows.
    pub is_dear: bool,
    /// Whether it takes two steps at once while the score falls fast.
    pub leaps: bool,
    /// Whether other walks pay less for trying the same alphas.
    pub is_shared: bool,
    /// Whether it only takes whole steps, so that other walks can be compared with it.
    pub keeps_to_lattice: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Candidates,
    Down,
    Up,
    Refining,
}

#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub alpha: f64,
    pub score: f64,
}

pub(super) struct AlphaWalk<'a> {
    /// Largest first. If there are any, they are all that is tried.
    candidates: &'a [f64],
    range: &'a Range,
    scoring: Scoring,
    phase: Phase,
    refinements: usize,
    /// Largest alpha first.
    trials: Vec<Trial>,
}

impl<'a> AlphaWalk<'a> {
    pub fn new(candidates: &'a [f64], range: &'a Range, scoring: Scoring) -> Self {
        let phase = if candidates.is_empty() { Phase::Down } else { Phase::Candidates };
        Self { candidates, range, scoring, phase, refinements: 0, trials: Vec::new() }
    }

    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The position of the least score. Of equal ones, that of the largest alpha.
    pub fn best(&self) -> usize {
        let trials = &self.trials;
        (0..trials.len()).fold(0, |best, at| if trials[at].score < trials[best].score { at } else { best })
    }

    /// The alpha to score next, which stays the same until it is recorded.
    pub fn next_alpha(&mut self) -> Option<(Phase, f64)> {
        loop {
            let (alpha, next_phase) = match self.phase {
                Phase::Candidates => (self.candidates.get(self.trials.len()).copied(), None),
                Phase::Down => (self.step_down(), Some(Phase::Up)),
                Phase::Up => (self.step_up(), Some(Phase::Refining)),
                Phase::Refining => (self.refinement(), None),
            };
            match alpha {
                Some(alpha) => return Some((self.phase, alpha)),
                None => self.phase = next_phase?,
            }
        }
    }

    /// Adds a trial, and returns its position among them.
    pub fn record(&mut self, trial: Trial) -> usize {
        let place = self.trials.partition_point(|earlier| earlier.alpha > trial.alpha);
        self.trials.insert(place, trial);
        self.refinements += usize::from(self.phase == Phase::Refining);
        place
    }

    fn step_down(&self) -> Option<f64> {
        let Some(last) = self.trials.last() else { return Some(self.range.start) };
        let since_best = self.trials.len() - 1 - self.best();
        let has_risen = self.is_worse(last, CLEARLY) && since_best >= LONG_RISE;
        let is_settled = (last.alpha < self.range.all_in_play || has_risen) && since_best >= self.patience(last);
        let is_over = is_settled || last.alpha < self.range.lowest || self.trials.len() >= MOST_TRIALS;
        let falls_fast = matches!(&self.trials[..], [.., before, _] if since_best == 0 && self.is_worse(before, FAST_FALL * (before.alpha / last.alpha).log(RATIO)));
        (!is_over).then(|| last.alpha / if self.scoring.leaps && falls_fast { RATIO * RATIO } else { RATIO })
    }

    fn step_up(&self) -> Option<f64> {
        let last = &self.trials[0];
        let least = self.trials[self.best()].score;
        // A tie is no gain.
        let since_best = self.trials.iter().rposition(|trial| trial.score == least).unwrap_or(0);
        let alpha = last.alpha * RATIO;
        let is_over = since_best >= self.patience(last) || alpha > self.range.highest;
        (!is_over && self.trials.len() < MOST_TRIALS).then_some(alpha)
    }

    /// Whether a score is above the least by more than this share of its loss.
    fn is_worse(&self, trial: &Trial, share: f64) -> bool {
        let least = self.trials[self.best()].score;
        trial.score - least > share * (least - self.scoring.saturated).abs()
    }

    /// The trials beyond the best that end a walk whose latest is `last`.
    fn patience(&self, last: &Trial) -> usize {
        let is_clearly_worse = self.is_worse(last, CLEARLY);
        if self.is_worse(last, FAR_WORSE) || self.scoring.starts_near_best || (is_clearly_worse && self.scoring.is_dear)
        {
            1
        } else if is_clearly_worse || self.phase == Phase::Up {
            2
        } else {
            3
        }
    }

    /// The lowest point of the parabola, in the logarithm of alpha, through the best trial and its neighbours.
    fn refinement(&self) -> Option<f64> {
        let Scoring { saturated, is_held_out, is_shared, .. } = self.scoring;
        if self.scoring.keeps_to_lattice || self.refinements >= if is_shared { 1 } else { REFINEMENTS } {
            return None;
        }
        let [above, middle, below] = *self.trials[self.best().checked_sub(1)?..].first_chunk()?;
        let chord = |trial: Trial| {
            let distance = (trial.alpha / middle.alpha).ln();
            (distance, (trial.score - middle.score) / distance)
        };
        let (up, rise) = chord(above);
        let (down, fall) = chord(below);
        let curvature = (rise - fall) / (up - down);
        let mut shift = 0.5 * (up - rise / curvature);
        let least_promise = if is_held_out { LEAST_HELD_OUT_PROMISE } else { LEAST_PROMISE };
        let pays = curvature * shift * shift > least_promise * (middle.score - saturated).abs();
        if is_shared {
            let part = RATIO.ln() / SHARED_PARTS;
            shift = (shift / part).round() * part;
        }
        (pays && curvature.is_finite() && shift != 0.0).then(|| middle.alpha * shift.exp())
    }
}
