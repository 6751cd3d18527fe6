//! Duality gaps, whose dual point is the rows' slopes after a step. docs/certificate.md has the derivation.

use osculate_numerics::simd::vector::{add_scaled, dot, largest_magnitude};

use super::Certifier;
use super::free_block::FreeBlock;
use crate::Result;
use crate::objective::{Point, Request, Rounding};
use crate::pass::NuisanceSums;
use crate::penalty::Residual;
use crate::precondition::Linearisation;

/// Moves of a score, times the concordance, for the step and for the correction of the free block. Together they keep
/// each slope inside the dual's domain.
const LARGEST_MOVE: f64 = 0.9;
const LARGEST_CORRECTION: f64 = 0.05;
/// The same for a step that moves the parameters of the loss too.
const LARGEST_JOINT_MOVE: f64 = 0.5;
/// Covers the rounding of the sums in a bound.
const HEADROOM: f64 = 1.0 + 1e-9;

/// The part of a step that is in the parameters of a loss, which must be convex in them and its score together.
pub struct ParameterStep<'a> {
    pub shape: &'a NuisanceSums,
    pub moves: Vec<f64>,
    /// See `NuisanceParameters::parameter_concordance`.
    pub concordance: f64,
}

/// The rows' slopes after a step, to first order.
struct DualPoint {
    /// Of the penalised objective, in the coefficients and in any parameters.
    slopes: Vec<f64>,
    parameter_slopes: Vec<f64>,
    /// A bound on the rows' Fenchel-Young gaps.
    of_rows: f64,
}

pub(super) fn least(bounds: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    bounds.into_iter().flatten().filter(|bound| bound.is_finite()).reduce(f64::min)
}

/// Widens a gap by what the rounding of the scores may add.
pub(super) fn with_score_error(point: &Point, rounding: &Rounding, gap: f64) -> f64 {
    let error = rounding.score * point.curvature.iter().sum::<f64>().sqrt();
    (if gap < 0.0 { 0.0 } else { gap.sqrt() } + error).powi(2) * HEADROOM + f64::EPSILON * point.value.abs()
}

impl Certifier<'_, '_> {
    /// About what `by_free_step` would give, for no pass.
    pub fn forecast(&self) -> f64 {
        let Linearisation { work, point, penalty, .. } = self.linearisation;
        let weights = penalty.inverse_form(work, &point.gradient);
        let intercepts = point.gradient[penalty.layout().weights()..].iter().zip(&point.curvature);
        let total = weights + intercepts.map(|(slope, curvature)| slope * slope / (2.0 * curvature)).sum::<f64>();
        if !penalty.is_zero() && total.is_finite() { total } else { f64::INFINITY }
    }

    /// A duality gap whose dual point only takes the slopes of the free block to zero.
    pub(super) fn by_free_step(&self, rounding: &Rounding) -> Result<Option<f64>> {
        let Linearisation { point, penalty, .. } = self.linearisation;
        if penalty.is_zero() {
            return Ok(None);
        }
        if !penalty.layout().intercept && penalty.free_features().is_empty() {
            let dual = DualPoint { slopes: point.gradient.clone(), parameter_slopes: Vec::new(), of_rows: 0.0 };
            return Ok(self.duality_gap(rounding, &dual, 0.0));
        }
        let Some(free) = FreeBlock::measure(&self.linearisation, &Request::exact())? else { return Ok(None) };
        let mut step = vec![0.0; point.gradient.len()];
        free.correct((&point.gradient, &[]), &mut step, &mut []);
        self.by_step(rounding, &step, &Request::exact(), &free)
    }

    /// A duality gap whose dual point is the slopes after `step`, on the rows of `request`.
    pub(super) fn by_step(
        &self,
        rounding: &Rounding,
        step: &[f64],
        request: &Request,
        free: &FreeBlock,
    ) -> Result<Option<f64>> {
        Ok(self.dual_point(step, request, None)?.and_then(|dual| self.corrected_gap(rounding, &dual, free, 0.0)))
    }

    /// The same for the certifier's own step, which need not be exact. If the slopes that it leaves in the free block
    /// are all that keeps the bound above `allowed`, a second pass takes them out.
    pub fn by_own_step(&self, mut parameters: Option<ParameterStep<'_>>, allowed: f64) -> Result<Option<f64>> {
        let Linearisation { work, objective, point, .. } = self.linearisation;
        let request = Request::exact();
        let Some(dual) = self.dual_point(self.step, &request, parameters.as_ref())? else { return Ok(None) };
        let free = match (FreeBlock::measure(&self.linearisation, &request)?, &parameters) {
            (Some(free), Some(parameters)) => free.with_parameters(&self.linearisation, parameters.shape)?,
            (free, _) => free,
        };
        let Some(free) = free else { return Ok(None) };
        let rounding = objective.rounding(work, point)?;
        let concordance = parameters.as_ref().map_or(0.0, |parameters| parameters.concordance);
        let bound = self.corrected_gap(&rounding, &dual, &free, concordance);
        let is_low = |bound: Option<f64>| bound.is_some_and(|bound| bound <= allowed);
        if is_low(bound) || !is_low(self.duality_gap(&rounding, &dual, 0.0)) {
            return Ok(bound);
        }
        let mut step = self.step.to_vec();
        let moves = parameters.as_mut().map_or(&mut [][..], |parameters| &mut parameters.moves);
        free.correct((&dual.slopes, &dual.parameter_slopes), &mut step, moves);
        let dual = self.dual_point(&step, &request, parameters.as_ref())?;
        Ok(least([bound, dual.and_then(|dual| self.corrected_gap(&rounding, &dual, &free, concordance))]))
    }

    /// `None` if the step would take some row's slope out of the dual's domain.
    fn dual_point(
        &self,
        step: &[f64],
        request: &Request,
        parameters: Option<&ParameterStep<'_>>,
    ) -> Result<Option<DualPoint>> {
        let Linearisation { work, objective, point, .. } = self.linearisation;
        let Some(rows) = objective.by_rows() else { return Ok(None) };
        let sums = rows.dual_step(work, point, step, request)?;
        let mut dual = DualPoint { slopes: sums.product, parameter_slopes: Vec::new(), of_rows: sums.gaps };
        let mut is_inside = sums.largest_move.0 <= LARGEST_MOVE;
        if let Some(ParameterStep { shape, moves, concordance }) = parameters {
            // The joint Hessian of the loss, times the step.
            let count = moves.len();
            let own = |index: usize| (0..count).map(|other| shape.hessian.mirrored(index, other) * moves[other]).sum();
            dual.parameter_slopes = (0..count).map(own).collect();
            for ((slope, by), cross) in dual.slopes.iter_mut().zip(step).zip(shape.cross.chunks_exact(count)) {
                *slope += dot(cross, moves);
                add_scaled(&mut dual.parameter_slopes, *by, cross);
            }
            let curvature = (dot(&dual.slopes, step) + dot(&dual.parameter_slopes, moves)).max(0.0);
            let largest_move = sums.largest_move.0 + concordance * largest_magnitude(moves);
            dual.of_rows = 0.5 * (1.0 + largest_move) * curvature;
            is_inside = largest_move <= LARGEST_JOINT_MOVE;
            add_scaled(&mut dual.parameter_slopes, 1.0, &shape.slopes);
        }

        add_scaled(&mut dual.slopes, 1.0, &point.gradient);
        Ok(is_inside.then_some(dual))
    }

    /// The gap after the correction of the free block, if that is short enough to stay in the dual's domain.
    fn corrected_gap(
        &self,
        rounding: &Rounding,
        dual: &DualPoint,
        free: &FreeBlock,
        of_parameters: f64,
    ) -> Option<f64> {
        let correction = free.correction((&dual.slopes, &dual.parameter_slopes), rounding);
        let concordance = self.linearisation.objective.shape().concordance?;
        let moved = concordance * correction.largest_move + of_parameters * correction.largest_parameter_move;
        if moved <= LARGEST_CORRECTION { self.duality_gap(rounding, dual, correction.length) } else { None }
    }

    /// `leftover` is the length of a further step of the free block, which changes the other slopes a little.
    fn duality_gap(&self, rounding: &Rounding, dual: &DualPoint, leftover: f64) -> Option<f64> {
        let Linearisation { point, penalty, .. } = self.linearisation;
        let outputs = penalty.layout().outputs;
        let pull = leftover * point.curvature.iter().sum::<f64>().sqrt();
        let residuals = (0..penalty.layout().features).flat_map(|feature| {
            let error = rounding.of_gradient(feature) + rounding.largest.get(feature).map_or(0.0, |size| pull * size);
            (feature * outputs..(feature + 1) * outputs).map(move |index| Residual {
                feature,
                coefficient: point.coefficients[index],
                slope: dual.slopes[index],
                error,
            })
        });
        let rows =
            (dual.of_rows.sqrt() + leftover).powi(2) * if leftover > 0.0 { 1.0 + LARGEST_CORRECTION } else { 1.0 };
        // Under an L1 term the gap is a difference of terms as large as F's, and is rounded as F is.
        let noise = if penalty.has_l1() { point.noise } else { 0.0 };
        let gap = penalty.duality_gap(residuals, rows, point.loss) + noise;
        least([Some(with_score_error(point, rounding, gap))])
    }
}
