//! Proven bounds on F - F*, and which of them is worth its cost. docs/certificate.md has the derivations.

use osculate_numerics::simd::vector::dot;

use super::Certifier;
use super::duality::{least, with_score_error};
use super::free_block::FreeBlock;
use crate::Result;
use crate::objective::{ByRows, FEW_ROWS, Kind, Point, Request, Rounding, Shape, is_small};
use crate::precondition::{Cholesky, Cost, Linearisation, NEGLIGIBLE, Resolution};

/// 1/e: the share of h t^2 that a row is sure to keep while C |t| <= 1.
const KEPT_CURVATURE: f64 = 0.367;
/// Total leverages that rows which may move further are allowed.
const DROPPED: [f64; 3] = [0.02, 0.5, 0.95];

/// The share of the rows whose Hessian is tried when all would be dear.
const SAMPLE_SHARE: f64 = 0.15;
/// Fewer rows than this for each coefficient leave a Hessian that tells nothing.
const LEAST_ROWS: f64 = 4.0;
/// Beside its matrix, a proof takes this many passes over the rows that it uses.
const PROOF_PASSES: f64 = 3.0;
/// A proof is cheap if it costs this share of the passes so far. When it is needed, it may cost them all and these
/// more.
const CHEAP_SHARE: f64 = 0.2;
const SPARE_PASSES: f64 = 10.0;
/// Iterating is the way to a proof while that needs no more than this fall of the estimate.
pub(super) const WITHIN_REACH: f64 = 1e3;
/// Once the estimate is this far below the gap allowed, iterating has had its chance.
const OVERDUE: f64 = 10.0 * WITHIN_REACH;
/// A sample's step is longer than the true one, and leaves the dual's domain until the gap is below this share of F.
/// The rare classes of a softmax take longer to come within it.
const NEAR: f64 = 1e-5;
const NEAR_OF_SEVERAL: f64 = 1e-6;

/// The gap at which a dear proof is due. A loose tolerance does not bring it forward, as it would then fail.
pub(super) fn near(point: &Point, allowed: f64) -> f64 {
    allowed.min(point.value * if point.curvature.len() > 1 { NEAR_OF_SEVERAL } else { NEAR })
}

/// What came of trying for a proof.
#[derive(Clone, Copy, Debug)]
pub(super) enum Attempt {
    /// A bound that is low enough.
    Proved(f64),
    /// A proof here would give about this, and falls with the estimate.
    TooEarly(f64),
    OutOfReach,
}

/// The cheapest way to a proof from here, as far as can be told without a pass.
enum Plan {
    /// See `Attempt::TooEarly`.
    Wait(f64),
    OutOfReach,
    FreeStep,
    /// That of a share of the rows.
    Hessian {
        share: f64,
        is_overdue: bool,
    },
}

/// What the Hessian of some rows says.
#[derive(Default)]
struct ByHessian {
    bound: Option<f64>,
    squared_decrement: f64,
}

impl Certifier<'_, '_> {
    /// Tries for a bound below `allowed`, as cheaply as it can.
    pub(super) fn attempt(&self, allowed: f64, estimate: f64) -> Result<Attempt> {
        let Linearisation { work, objective, point, penalty } = self.linearisation;
        let judged = |bound: Option<f64>| match bound {
            Some(bound) if bound <= allowed => Attempt::Proved(bound),
            Some(bound) => Attempt::TooEarly(bound),
            None => Attempt::OutOfReach,
        };
        if !objective.shape().provable || penalty.has_l1() {
            return self.best(0.0).map(judged);
        }
        if objective.shape().kind == Kind::Grid && !self.step.is_empty() {
            // A step that is too long for a dual point shrinks with the estimate.
            return Ok(judged(self.by_own_step(None, allowed)?.or(Some(WITHIN_REACH * allowed))));
        }
        let (share, is_overdue) = match self.plan(allowed, estimate) {
            Plan::Wait(gap) => return Ok(Attempt::TooEarly(gap)),
            Plan::FreeStep if point.roughness.is_none() => {
                return self.by_free_step(&objective.rounding(work, point)?).map(judged);
            }
            Plan::Hessian { share, is_overdue } if point.roughness.is_none() => (share, is_overdue),
            _ => return Ok(Attempt::OutOfReach),
        };
        let rounding = objective.rounding(work, point)?;
        let forecast = self.forecast();
        let ByHessian { mut bound, squared_decrement } = self.by_hessian(&rounding, share, allowed, is_overdue)?;
        if bound.is_none_or(|bound| bound > allowed) && forecast <= allowed {
            bound = least([bound, self.by_free_step(&rounding)?]);
        }
        let hints = [bound.or(Some(squared_decrement)), Some(forecast)].map(|hint| hint.filter(|&hint| hint > allowed));
        Ok(match bound {
            Some(bound) if bound <= allowed => Attempt::Proved(bound),
            _ => Attempt::TooEarly(least(hints).unwrap_or(f64::MAX).min(WITHIN_REACH * allowed)),
        })
    }

    /// Whether `attempt` would only ask for more steps.
    pub(super) fn is_too_early(&self, allowed: f64, estimate: f64) -> bool {
        let Linearisation { objective, penalty, .. } = self.linearisation;
        let shape = objective.shape();
        let is_planned = shape.provable && !penalty.has_l1() && shape.kind != Kind::Grid;
        is_planned && matches!(self.plan(allowed, estimate), Plan::Wait(_))
    }

    fn plan(&self, allowed: f64, estimate: f64) -> Plan {
        let Linearisation { work, point, .. } = self.linearisation;
        let forecast = self.forecast();
        let cheap = self.affordable_share(CHEAP_SHARE * work.passes());
        if forecast <= allowed && cheap < 1.0 {
            return Plan::FreeStep;
        }
        let near = near(point, allowed);
        let needs_hessian = forecast > (WITHIN_REACH * estimate).max(allowed);
        let is_overdue = OVERDUE * estimate < near;
        let share =
            if needs_hessian || is_overdue { self.affordable_share(work.passes() + SPARE_PASSES) } else { cheap };
        if share == 0.0 || (share < 1.0 && !needs_hessian) {
            return least([Some(forecast)]).map_or(Plan::OutOfReach, Plan::Wait);
        }
        // A sample is tried first. Its failure sends the solver much further, and then all that is affordable is used.
        let is_first = WITHIN_REACH * estimate > near || (point.curvature.len() > 1 && !is_overdue);
        let share = if cheap < 1.0 && is_first { share.min(SAMPLE_SHARE) } else { share };
        // Rows left out make the bound looser by about their share.
        let needed = match cheap < 1.0 {
            true => share * near,
            // Until a softmax is near, even the step of its whole Hessian leaves the dual's domain.
            false if point.curvature.len() > 1 && forecast > allowed => near,
            false => allowed,
        };
        if estimate > needed { Plan::Wait(estimate * allowed / needed) } else { Plan::Hessian { share, is_overdue } }
    }

    /// The best bound that can be had for about the cost of `passes`.
    pub fn best(&self, passes: f64) -> Result<Option<f64>> {
        let Linearisation { work, objective, point, penalty } = self.linearisation;
        if !objective.shape().provable || point.roughness.is_some() {
            return Ok(None);
        }
        let rounding = objective.rounding(work, point)?;
        let share = self.affordable_share(passes + SPARE_PASSES);
        let by_step = if penalty.has_l1() || objective.shape().kind == Kind::Grid {
            if self.step.is_empty() { None } else { self.by_own_step(None, f64::INFINITY)? }
        } else if share > 0.0 {
            self.by_hessian(&rounding, share, f64::INFINITY, true)?.bound
        } else {
            None
        };
        Ok(least([by_step, self.by_free_step(&rounding)?]))
    }

    /// The share of rows whose Hessian can be had for the cost of `passes`, or 0 if that is too few to tell anything.
    fn affordable_share(&self, passes: f64) -> f64 {
        let shape = self.linearisation.objective.shape();
        let layout = self.linearisation.objective.layout();
        let cost = Cost { shape, layout };
        let rows = shape.rows as f64;
        let budget = PROOF_PASSES * NEGLIGIBLE + passes * shape.pass_cycles;
        let share =
            (budget - cost.hessian(0.0)) / (cost.hessian(rows) - cost.hessian(0.0) + PROOF_PASSES * shape.pass_cycles);
        // A proof is made once, and so is worth more rows than a step is.
        let is_small = is_small(&Shape { rows: shape.rows.saturating_sub(3 * FEW_ROWS), ..shape }, layout);
        match share {
            _ if self.linearisation.objective.by_rows().is_none() || !shape.kind.has_gram() => 0.0,
            _ if Cholesky::inverse_bytes(layout) > self.linearisation.work.memory.free() => 0.0,
            _ if is_small || share >= 1.0 => 1.0,
            _ if shape.coupling.is_none() && share * rows >= LEAST_ROWS * layout.len() as f64 => {
                share.min(SAMPLE_SHARE)
            }
            _ => 0.0,
        }
    }

    /// Bounds from the Hessian of a `share` of the rows. With a finite `allowed`, it spends no pass on a bound that is
    /// not needed or would be above that.
    fn by_hessian(&self, rounding: &Rounding, share: f64, allowed: f64, is_overdue: bool) -> Result<ByHessian> {
        let Linearisation { work, objective, point, penalty } = self.linearisation;
        let Some(rows) = objective.by_rows() else { return Ok(ByHessian::default()) };
        let request = Request { share, seed: work.passes().to_bits(), ..Request::exact() };
        let gram = rows.gram(work, point, request.clone())?;

        let hessian = self.linearisation.factor(&gram)?;
        let mut step: Vec<f64> = point.gradient.iter().map(|slope| -slope).collect();
        hessian.solve(&mut step);
        let squared_decrement = (-work.dot(&step, &point.gradient)).max(0.0);
        let free = if penalty.is_zero() {
            None
        } else if objective.layout().intercept && penalty.free_features().is_empty() {
            FreeBlock::of_intercepts(&self.linearisation, &gram.matrices[0])?
        } else {
            FreeBlock::measure(&self.linearisation, &request)?
        };
        let dual = free.map(|free| self.by_step(rounding, &step, &request, &free)).transpose()?.flatten();
        // For a softmax, the other proof costs many more steps than the dual point needs to come right.
        let can_wait = (share < 1.0 || !is_overdue) && !penalty.is_zero() && penalty.layout().outputs > 1;
        let settled = can_wait || dual.is_some_and(|bound| bound <= allowed) || squared_decrement > 2.0 * allowed;
        if (settled && allowed.is_finite()) || dual.is_some_and(|bound| bound <= squared_decrement) {
            return Ok(ByHessian { bound: dual, squared_decrement });
        }
        let by_concordance = match hessian.resolution {
            Resolution::Jittered | Resolution::Reorthogonalised(f64::INFINITY) => None,
            _ => self.by_concordance(rows, rounding, &hessian, squared_decrement.sqrt(), &request)?,
        };
        Ok(ByHessian { bound: least([dual, by_concordance]), squared_decrement })
    }

    /// Self-concordance: near the point, rows keep most of their curvature, and the minimum cannot lie further off.
    fn by_concordance(
        &self,
        rows: &dyn ByRows,
        rounding: &Rounding,
        hessian: &Cholesky,
        decrement: f64,
        request: &Request,
    ) -> Result<Option<f64>> {
        let Linearisation { work, objective, point, .. } = self.linearisation;
        let layout = objective.layout();
        let inverse = hessian.inverse(work)?;
        let (error, Some(concordance)) = (inverse.error, objective.shape().concordance) else { return Ok(None) };
        let squared_error = |index: usize| {
            let row = inverse.row(index);
            rounding.of_gradient(index / layout.outputs).powi(2) * dot(&row, &row)
        };
        let decrement = decrement + (0..layout.len()).map(squared_error).sum::<f64>().sqrt();
        let bound = |kept: f64| with_score_error(point, rounding, decrement * decrement / (4.0 * kept));
        if !inverse.is_sound() || concordance == 0.0 {
            return Ok(inverse.is_sound().then(|| bound(0.5 * (1.0 - error))));
        }
        let limits =
            DROPPED.map(|dropped| KEPT_CURVATURE * (1.0 - dropped - error) * (1.0 - error) / (concordance * decrement));
        let found = rows.reach(work, point, &inverse.basis, &limits, request)?.into_iter().zip(DROPPED);
        Ok(least(found.map(|(found, most)| (found <= most).then(|| bound(KEPT_CURVATURE * (1.0 - found - error))))))
    }
}
