//! The safeguard: a step length that lowers the objective. Each trial is one fused pass, and the first nearly
//! always stands.

use super::Newton;
use super::backtracking::{SUFFICIENT, Trial, backtrack};
use crate::Result;
use crate::objective::Point;

/// The share of its slope that a step may leave: a dear direction is followed further than one that costs a pass.
pub(super) const TIGHT: f64 = 0.3;
pub(super) const LOOSE: f64 = 0.9;
/// Where F is too coarse to tell, a step has not overshot while its slope is below this share of the first, reversed.
const REVERSED: f64 = 0.8;
/// It is too coarse within this many times its rounding, which is only an estimate.
const COARSE: f64 = 100.0;
const TRIALS: usize = 60;
/// Trials that may be spent on improving a point that would do.
const REFINEMENTS: usize = 8;
/// After this many trials that all overshot, the length falls by orders of magnitude.
const PATIENT_TRIALS: usize = 3;
/// Where in its bracket the next trial may fall, and where it falls with no slope to go by.
const BRACKET: (f64, f64) = (0.1, 0.7);
const FAST_BRACKET: (f64, f64) = (1e-3, 0.1);
const BLIND_SHARE: f64 = 0.3;

impl Newton<'_, '_> {
    pub(super) fn moved(&self, direction: &[f64], length: f64) -> Vec<f64> {
        let mut moved = self.memory.spare(direction.len());
        let from = &self.point.coefficients;
        self.work.map_stretches(&mut moved, 1, |stretch, moved| {
            for ((moved, from), direction) in moved.iter_mut().zip(&from[stretch.clone()]).zip(&direction[stretch]) {
                *moved = from + length * direction;
            }
        });
        moved
    }

    /// The first trial nearly always stands, so its pass also measures any curvature that the next step wants.
    fn evaluate_trial(&self, coefficients: Vec<f64>, is_first: bool) -> Result<Point> {
        match self.progress.next_hessian.filter(|_| is_first) {
            Some(damping) => self.evaluate_with_hessian(coefficients, damping),
            None => self.evaluate(coefficients),
        }
    }

    /// The rise of F to another point that may be rounding. That of single precision is well known.
    fn coarseness(&self, other: &Point) -> f64 {
        let of = |point: &Point| if point.roughness.is_some() { point.noise } else { 0.0 };
        if self.point.roughness.is_some() { of(&self.point) + of(other) } else { COARSE * self.point.noise + of(other) }
    }

    /// A point along `direction`, where the objective falls at `slope`, and the step length that leads to it.
    ///
    /// It searches on until the slope has shrunk to `flatness` times that, which is the strong Wolfe condition.
    pub(super) fn search(&self, direction: &[f64], slope: f64, flatness: f64) -> Result<Option<(Point, f64)>> {
        let from = &self.point;
        let mut best = None::<(Point, f64)>;
        // Lengths known to fall short and to overshoot, with the slopes there.
        let mut short = (0.0, slope);
        let mut long = (f64::INFINITY, f64::NAN);
        let mut length = 1.0;
        let mut spare = REFINEMENTS;
        for trial in 0..TRIALS {
            let point = match self.progress.next_hessian.is_some() && self.planner.is_blocked() {
                true => self.evaluate_trial(self.moved(direction, length), trial == 0)?,
                false => self.evaluate_on_the_way(self.moved(direction, length))?,
            };
            let there = self.work.dot(&point.gradient, direction);
            let rise = point.value - from.value;
            // Where values differ by less than their rounding, slopes still tell (Hager and Zhang's condition).
            let lost_in_noise = rise <= self.coarseness(&point) && there <= -REVERSED * slope;
            let lower = there.is_finite() && (rise <= SUFFICIENT * length * slope || lost_in_noise);
            *(if lower && there < 0.0 { &mut short } else { &mut long }) = (length, there);
            if lower && best.as_ref().is_none_or(|best| point.value <= best.0.value + self.coarseness(&point)) {
                if there >= flatness * slope && (there <= -flatness * slope || flatness == LOOSE) || -slope < from.noise
                {
                    return Ok(Some((point, length)));
                }
                best = Some((point, length));
            }
            spare -= usize::from(best.is_some());
            if spare == 0 || (trial + 1 >= PATIENT_TRIALS && -slope < from.noise) {
                break;
            }
            length = if long.0.is_infinite() {
                length * if trial == 0 { 2.0 } else { 4.0 }
            } else {
                // The secant's root, kept off the ends: exponential losses put it much too near the start.
                let (least, most) = if trial >= PATIENT_TRIALS && short.0 == 0.0 { FAST_BRACKET } else { BRACKET };
                let share = if long.1 > 0.0 { short.1 / (short.1 - long.1) } else { BLIND_SHARE };
                short.0 + (long.0 - short.0) * share.max(least).min(most)
            };
        }
        Ok(best)
    }

    /// Backtracks along a step whose first-order part promises so much.
    pub(super) fn backtrack_along(&self, step: &[f64], promised: f64) -> Result<Option<(Point, f64)>> {
        self.backtrack(|length| (self.moved(step, length), length * promised))
    }

    /// Backtracks along the points that `at` gives for each length, each with the decrease that it promises.
    pub(super) fn backtrack(&self, mut at: impl FnMut(f64) -> (Vec<f64>, f64)) -> Result<Option<(Point, f64)>> {
        backtrack(1.0, self.point.noise, |length| {
            let (coefficients, promised) = at(length);
            let reached = self.evaluate_trial(coefficients, length == 1.0)?;
            Ok(Trial { rise: reached.value - self.point.value, promised, reached })
        })
    }
}
