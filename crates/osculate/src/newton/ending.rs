//! When to stop, and what to say about it.

use super::{Certifier, Newton, Stride};
use crate::objective::Point;
use crate::simd::vector::largest_magnitude;
use crate::{Result, Status};

/// Bounds this many times the estimate are not worth iterating for.
const LOOSEST: f64 = 1e6;

#[derive(Clone, Debug, Default)]
pub(crate) struct Ending {
    pub status: Status,
    pub gap: f64,
    pub certified: bool,
    /// If the data is separable, the features, and the intercept after them, along which the loss falls for ever.
    pub separating: Vec<usize>,
}

/// The largest gap that counts as converged. `null` and the point's value are both less F(saturated).
pub(crate) fn allowed_gap(tol: f64, null: f64, point: &Point) -> f64 {
    (tol * (null - point.value).min(point.value)).max(4.0 * f64::EPSILON * point.value.abs())
}

impl<'w> Newton<'_, 'w> {
    fn allowed(&self) -> f64 {
        allowed_gap(self.control.tol, self.control.null, &self.point)
    }

    /// The estimate at which to stop iterating and take stock.
    pub(super) fn goal(&self) -> f64 {
        self.allowed() * self.progress.caution
    }

    pub(super) fn reached_goal(&self) -> bool {
        let finish = self.control.full_precision && self.planner.is_exact();
        self.progress.estimate <= if finish { 1e-28 * self.point.value } else { self.goal() }
    }

    pub(super) fn certifier(&self) -> Certifier<'_, 'w> {
        let (work, objective, penalty, point) = (self.work, self.objective, &self.penalty, &self.point);
        Certifier {
            work,
            objective,
            penalty,
            point,
            can_factor: self.planner.can_factor_hessian(),
            step: &self.progress.direction,
        }
    }

    fn ending(&self, failure: Status, bound: Option<f64>) -> Ending {
        let allowed = self.allowed().max(self.point.noise);
        let estimate = self.progress.estimate.min(self.point.value).max(0.0);
        // A bound that rounding has made useless gives way to the estimate.
        let bound = bound.filter(|&bound| bound <= allowed || estimate > allowed || failure == Status::MaxIter);
        let gap = bound.unwrap_or(estimate);
        let status = if gap <= allowed { Status::Converged } else { failure };
        Ending { status, gap, certified: bound.is_some(), separating: Vec::new() }
    }

    /// The ending, if the last step brought one.
    pub(super) fn judge(&mut self, stride: Stride) -> Result<Option<Ending>> {
        let stalled = self.progress.stalls >= if self.progress.estimate <= self.point.noise { 1 } else { 3 };
        if let Some(ending) = self.separation(stalled)? {
            return Ok(Some(ending));
        }
        if stalled {
            let bound = self.best_bound()?;
            return Ok((!self.doubts_sample(bound)).then(|| self.ending(Status::Stalled, bound)));
        }
        if !self.reached_goal() || self.damping > 1e-3 {
            return Ok(None);
        }
        if !self.control.certify {
            return Ok(Some(self.ending(Status::Stalled, None)));
        }
        if self.control.full_precision && !self.planner.is_exact() && self.goal() > 1e-18 * self.point.value {
            self.progress.caution = 0.5e-18 * self.point.value / self.allowed();
            return Ok(None);
        }
        let (allowed, estimate) = (self.allowed(), self.progress.estimate);
        let bound = self.certifier().attempt(allowed, estimate, self.work.passes())?;
        self.progress.stalls = 0;
        match bound {
            Some(bound) if bound <= allowed => Ok(Some(self.ending(Status::Stalled, Some(bound)))),
            Some(bound) if allowed < LOOSEST * estimate && estimate > 1e-3 * self.point.noise => {
                self.progress.caution = (0.7 * estimate / bound).max(1e-3 * estimate / allowed);
                Ok(None)
            }
            // An estimate made with the curvature of the step before is checked with fresh curvature.
            _ if self.planner.is_exact() && stride.iterations > 0 => Ok(None),
            // Rounding is the limit, and a proof down to that will do.
            Some(bound) if bound <= self.point.noise => Ok(Some(self.ending(Status::Stalled, self.best_bound()?))),
            _ if self.doubts_sample(bound) => Ok(None),
            _ => Ok(Some(self.ending(Status::Stalled, None))),
        }
    }

    /// A sampled Hessian's estimate is not taken over a bound that disagrees, if the whole Hessian can be had.
    fn doubts_sample(&mut self, bound: Option<f64>) -> bool {
        let disagrees = bound.is_some_and(|bound| bound > self.allowed().max(self.point.noise));
        let doubts = disagrees && self.planner.make_exact(self.work.passes());
        if doubts {
            (self.curvature, self.progress.stalls) = (None, 0);
        }
        doubts
    }

    fn best_bound(&self) -> Result<Option<f64>> {
        if self.control.certify { self.certifier().best(self.work.passes()) } else { Ok(None) }
    }

    pub(super) fn out_of_steps(&mut self) -> Result<Ending> {
        let bound = self.best_bound()?;
        if self.damping > 1e-3 || self.history.last().is_none_or(|step| step.alpha != self.penalty.alpha) {
            self.progress.estimate = f64::INFINITY;
        }
        // All that is known without a pass: F* is at least F(saturated).
        let trivial = self.point.value * (1.0 + 1e-12) + self.point.noise;
        let provable = self.control.certify && self.objective.shape().provable && self.penalty.alpha > 0.0;
        let trivial = (provable && trivial <= 100.0 * self.progress.estimate).then_some(trivial);
        Ok(self.ending(Status::MaxIter, bound.into_iter().chain(trivial).reduce(f64::min)))
    }

    /// With no penalty, looks for a direction along which no row's loss ever rises.
    fn separation(&mut self, stalled: bool) -> Result<Option<Ending>> {
        let layout = self.objective.layout();
        let unpenalised = self.penalty.alpha == 0.0 && self.objective.shape().may_separate && layout.features > 0;
        let Some(rows) = self.objective.by_rows().filter(|_| unpenalised) else { return Ok(None) };
        let settled = stalled || self.progress.estimate <= self.allowed();
        if !settled && self.point.loss > 0.05 * self.control.null {
            return Ok(None);
        }
        let mut sizes = self.objective.rounding(self.work, &self.point)?.largest;
        sizes.push(1.0);
        let effects = |direction: &[f64]| -> Vec<f64> {
            direction
                .chunks_exact(layout.outputs)
                .zip(&sizes)
                .map(|(row, size)| size * largest_magnitude(row))
                .collect()
        };
        let separable = |direction: &[f64], gap: f64, share: f64| {
            let effects = effects(direction);
            let least = share * largest_magnitude(&effects[..layout.features]);
            let separating = (0..layout.columns()).filter(|&feature| effects[feature] > least).collect();
            Ok(Some(Ending { status: Status::Separable, gap, certified: false, separating }))
        };
        if self.point.loss <= 0.05 * self.control.null {
            let (against, along) = rows.recession(self.work, &self.point.coefficients)?;
            if against <= 0.0 && along > 0.0 {
                return separable(&self.point.coefficients, self.point.value, 0.0);
            }
        }
        // Near a minimum, Newton steps vanish. On the way to infinity, they keep their length.
        let mut direction = self.progress.direction.clone();
        let moves = effects(&direction);
        let largest = largest_magnitude(&moves);
        if !settled || largest < 0.02 {
            return Ok(None);
        }
        for (row, _) in direction.chunks_exact_mut(layout.outputs).zip(moves).filter(|row| row.1 < 1e-4 * largest) {
            row.fill(0.0);
        }
        let (against, along) = rows.recession(self.work, &direction)?;
        if against <= 1e-3 * along && along > 0.0 {
            return separable(&direction, self.progress.estimate, 0.01);
        }
        // Too early to tell.
        if self.control.certify && self.goal() > 1e-12 * self.point.value {
            self.progress.caution = self.progress.caution.min(0.1 * self.progress.estimate / self.allowed());
        }
        Ok(None)
    }
}
