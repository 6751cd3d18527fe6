//! A variance that the fit has shrunk to nothing is only known to be small. So the bands rest on wider priors than the
//! fit does, under which a term that was shrunk away keeps its share of the variance.

use super::fit::Fit;
use super::marginal::Kind;
use super::quadratic::QuadraticModel;
use super::smooth_term::{Role, SmoothTerm};
use crate::Result;

/// The least signal-to-noise ratios of a variance component.
#[derive(Clone, Copy)]
struct Floors {
    /// If it has one coefficient, as a line does.
    single: f64,
    other: f64,
}

const WRITTEN: Floors = Floors { single: 5.0, other: 0.5 };
/// Most automatic terms really are idle, so these are divided by the square root of their number. They also fade beyond
/// so many rows, down to the last share, as fewer effects then hide in the noise.
const AUTOMATIC: Floors = Floors { single: 2.0, other: 0.8 };
const FEW_ROWS: f64 = 400.0;
const LEAST_SHARE: f64 = 0.15;
/// The variance of the cosines at which they take over from a spline, over that of the spline.
const CONTINUATION: f64 = 8.0;

/// The variance of every coefficient, over alpha. A plain term that had to be shrunk is free again, but for the
/// coefficients that are `separating`.
pub(super) fn wider_priors(fit: &Fit<'_, '_>, separating: &[usize]) -> Result<Vec<f64>> {
    let mut priors = fit.priors();
    let automatic = fit.smooths.iter().filter(|smooth| !smooth.kinds.is_empty()).count() as f64;
    // Unequal weights leave fewer rows in effect.
    let variance = fit.state.point.gradient_variance;
    let rows = if fit.observations.are_counted {
        fit.weight()
    } else {
        fit.observation_count().min(fit.weight() * variance.information / variance.expected)
    };
    let share = (FEW_ROWS / rows).clamp(LEAST_SHARE, 1.0) / automatic.sqrt();
    for block in &fit.hessian()?.blocks {
        let local = QuadraticModel::new(block, fit);
        for (at, span) in local.spans(&fit.smooths).into_iter().filter(|span| fit.smooths[span.0].role == Role::Smooth)
        {
            let mut smooth = fit.smooths[at].clone();
            continue_spline(&mut smooth, &block.diagonals[0][span.clone()], fit.alpha());
            let (floors, share) = if smooth.kinds.is_empty() { (WRITTEN, 1.0) } else { (AUTOMATIC, share) };
            let units = local.units(&smooth, &span);
            for ((variance, component), unit) in smooth.variances.iter_mut().zip(&smooth.components).zip(units) {
                let is_single = component.iter().filter(|&&entry| entry > 0.0).count() == 1;
                let least = share * unit * if is_single { floors.single } else { floors.other };
                variance.own = variance.own.max(least - variance.shared);
            }
            for (feature, prior) in fit.basis.span(at).zip(smooth.priors(fit.alpha())) {
                priors[feature] =
                    if smooth.was_plain && !separating.contains(&feature) { f64::INFINITY } else { prior };
            }
        }
    }
    Ok(priors)
}

/// An automatic smooth has a spline of few functions. As far as it uses even the last, the truth is likely to need
/// more, which its cosines stand for. `curvatures` are those of its coefficients.
fn continue_spline(smooth: &mut SmoothTerm, curvatures: &[f64], alpha: f64) {
    let [spline, curve] = [Kind::Spline, Kind::Curve].map(|kind| smooth.kinds.iter().position(|&own| own == kind));
    let Some((spline, curve)) = spline.zip(curve) else { return };
    let Some(last) = smooth.components[spline].iter().rposition(|&entry| entry > 0.0) else { return };
    let variance = smooth.variances[spline].total();
    let reach = variance * smooth.components[spline][last] * curvatures[last] / alpha;
    let used = reach / (1.0 + reach);
    smooth.variances[curve].own = smooth.variances[curve].own.max(CONTINUATION * used.powi(4) * variance);
}
