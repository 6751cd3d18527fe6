//! Whether a small estimate of the gap may be believed when nothing has been proved.
//!
//! An estimate is blind wherever its curvature is too large: along directions that a preconditioner does not resolve,
//! and where a row on the tail of its loss is about to lose the curvature that it has.

use osculate_numerics::random::sign;

use super::Newton;
use super::certificate::WITHIN_REACH;
use super::direction::Accuracy;
use super::subsolver::stored_hessian::WEAKEST_CURVATURE;
use crate::Result;
use crate::objective::{Kind, Request};
use crate::precondition::{BRIEF, Factored};

/// Blocks of the Hessian miss only what their terms share, so it is enough to leave this share of the gain.
const BLOCKED_SHARE: f64 = 1e-6;
const MOST_ITERATIONS: usize = 1000;
/// When nothing else can tell, a better Hessian may cost this many cycles: some minutes.
const LAST_RESORT_CYCLES: f64 = 1e12;
/// On the tail of its loss, a row's score moves by 1 over the concordance, however little that gains.
const TAIL_MOVE: f64 = 0.5;
/// A tail is followed for these lengths, of which the last leaves no curvature at all, and this many times.
const TAIL_LENGTHS: [f64; 6] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0];
const MOST_TAILS: usize = 12;
/// After that, ordinary steps go on so many times for as long as the estimate is not far below the gap allowed.
const MOST_TAIL_STEPS: usize = 40;
/// How often an estimate may be sent back before the solver gives up.
const MOST_REJECTIONS: usize = 100;

pub(super) enum Evidence {
    Enough,
    /// The solver has been set up to find out more.
    Pending,
    /// There is no way to tell.
    Lacking,
}

impl Newton<'_, '_> {
    /// What a change to the Hessian of all rows may cost.
    pub(super) fn spare_cycles(&self) -> f64 {
        BRIEF + self.work.passes() * self.objective.shape().pass_cycles
    }

    /// `contradicted` says that a bound was found, and that it is larger than the estimate allows.
    pub(super) fn weigh_evidence(&mut self, contradicted: bool) -> Result<Evidence> {
        if !self.control.certify || self.point.value <= self.attainable() {
            return Ok(Evidence::Enough);
        }
        let evidence = self.examine(contradicted)?;
        if matches!(evidence, Evidence::Pending) {
            self.progress.stalls = 0;
            self.curvature = None;
            self.progress.rejections += 1;
        }
        Ok(if self.progress.rejections > MOST_REJECTIONS { Evidence::Lacking } else { evidence })
    }

    fn examine(&mut self, contradicted: bool) -> Result<Evidence> {
        let shape = self.objective.shape();
        if self.penalty.has_l1() {
            if !std::mem::replace(&mut self.progress.wants_all_digits, true) {
                return Ok(Evidence::Pending);
            }
        } else {
            // Tiles in single precision are only used at tolerances far above what a sample's errors could hide.
            let is_blind = !self.factored.as_ref().is_some_and(Factored::resolves_columns)
                && (shape.kind != Kind::Kernel || shape.provable);
            if (is_blind || contradicted) && self.planner.make_exact(self.spare_cycles()) {
                return Ok(Evidence::Pending);
            }
            if is_blind {
                self.curvature.take_if(|_| self.planner.resolve_frequent_columns());
                return self.solve_thoroughly();
            }
        }
        let (Some(rows), Some(concordance)) = (self.objective.by_rows(), shape.concordance) else {
            return Ok(Evidence::Enough);
        };
        if self.damping > 0.0 && self.progress.rejections < MOST_TAILS {
            self.damping = 0.0;
            return Ok(Evidence::Pending);
        }
        if concordance > 0.0
            && shape.provable
            && self.progress.rejections < MOST_TAIL_STEPS
            && self.renew_direction()?
        {
            let sums = rows.dual_step(self.work, &self.point, &self.progress.direction, &Request::exact())?;
            let is_marginal = WITHIN_REACH * self.progress.estimate > self.attainable();
            if sums.largest_move.0 > TAIL_MOVE
                && ((self.progress.rejections < MOST_TAILS && self.follow_tail()?) || is_marginal)
            {
                return Ok(Evidence::Pending);
            }
        }
        Ok(Evidence::Enough)
    }

    /// Finds the direction under the curvature of this very point. Returns whether there is one.
    fn renew_direction(&mut self) -> Result<bool> {
        if !self.penalty.has_l1() {
            let factored = self.precondition()?;
            self.aim(&factored);
        } else if self.progress.direction.is_empty() {
            self.progress.direction = self.proximal_direction()?.map_or(Vec::new(), |found| found.0);
        }
        Ok(!self.progress.direction.is_empty())
    }

    /// Goes along the last direction found for as long as F does not rise beyond its rounding. Returns whether it did.
    fn follow_tail(&mut self) -> Result<bool> {
        let mut furthest = None;
        for length in TAIL_LENGTHS {
            let point = self.evaluate(self.moved(&self.progress.direction, length))?;
            if !(point.value <= self.point.value + self.point.noise) {
                break;
            }
            furthest = Some(point);
        }
        Ok(furthest.map(|point| self.advance(point)).is_some())
    }

    /// For another solver: its gap as the Newton decrement has it, or all of F if that cannot be told. For a smooth
    /// penalty.
    pub fn estimate_gap(&mut self) -> Result<f64> {
        _ = self.planner.make_exact(self.spare_cycles()) || self.planner.resolve_frequent_columns();
        let (direction, finished) = self.thorough_direction()?;
        let estimate = if finished { -0.5 * self.work.dot(&direction, &self.point.gradient) } else { f64::MAX };
        Ok(estimate.min(self.point.value).max(0.0))
    }

    /// Finds the Newton step by conjugate gradients that are run until nothing can hide in their residual.
    fn thorough_direction(&mut self) -> Result<(Vec<f64>, bool)> {
        let factored = self.precondition()?;
        if factored.resolves_columns() && self.planner.is_close() {
            return self.newton_direction(&factored, Accuracy::Step);
        }
        if self.planner.is_blocked() {
            return self.newton_direction(
                &factored,
                Accuracy::Share { share: BLOCKED_SHARE, most_iterations: MOST_ITERATIONS },
            );
        }
        let rounding = self.objective.rounding(self.work, &self.point)?;
        let outputs = self.penalty.layout().outputs;
        let error = |index: usize| sign(self.control.seed, index as u64) * rounding.of_gradient(index / outputs);
        let floor = factored.energy(self.work, &(0..self.point.gradient.len()).map(error).collect::<Vec<_>>());
        self.newton_direction(&factored, Accuracy::Residual(floor.max(WEAKEST_CURVATURE * self.attainable())))
    }

    fn solve_thoroughly(&mut self) -> Result<Evidence> {
        let (direction, finished) = self.thorough_direction()?;
        let slope = self.work.dot(&direction, &self.point.gradient);
        self.progress.estimate = -0.5 * slope;
        if self.progress.estimate > self.attainable() {
            if let Some((point, _)) = self.search(&direction, slope, super::line_search::LOOSE)? {
                self.advance(point);
                self.memory.clear();
                return Ok(Evidence::Pending);
            }
        } else if finished {
            return Ok(Evidence::Enough);
        }
        Ok(if self.planner.make_exact(LAST_RESORT_CYCLES) { Evidence::Pending } else { Evidence::Lacking })
    }
}
