//! The constraint |w| <= radius, by a search for the ridge that is its Lagrange multiplier.

use osculate_engine::newton::{Newton, Termination};
use osculate_engine::penalty::Penalty;
use osculate_numerics::simd::vector::{dot, scale};

use crate::Result;

pub(super) fn project(weights: &mut [f64], radius: f64) {
    let norm = dot(weights, weights).sqrt();
    scale(weights, if norm > radius { radius / norm } else { 1.0 });
}

pub(super) fn solve(newton: &mut Newton<'_, '_>, penalty: &Penalty, radius: Option<f64>) -> Result<Termination> {
    let features = penalty.layout().features;
    let norm = |newton: &Newton<'_, '_>| dot(&newton.point.coefficients[..features], &newton.point.coefficients).sqrt();
    let mut termination = newton.solve(penalty)?;
    let Some(radius) = radius.filter(|&radius| norm(newton) > radius) else { return Ok(termination) };
    // 1 / |w| is nearly linear in the multiplier (More and Sorensen), so secants converge fast.
    let excess = |newton: &Newton<'_, '_>| radius / norm(newton) - 1.0;
    let mut low = 0.0;
    let mut high = f64::INFINITY;
    let mut last = (0.0, excess(newton));
    let mut multiplier = newton.point.curvature[0].max(1e-3) * (norm(newton) / radius - 1.0);
    let (budget, tol) = (newton.control.max_steps, newton.control.tol);
    newton.control.tol = tol.min(1e-12);
    for _ in 0..100 {
        newton.control.max_steps = newton.history.len() + budget;
        termination = newton.solve(&penalty.with_fixed_ridge(&vec![multiplier; features]))?;
        let now = excess(newton);
        *(if now < 0.0 { &mut low } else { &mut high }) = multiplier;
        if now.abs() < 1e-10 || high - low < 1e-12 * low {
            break;
        }
        let secant = multiplier - now * (multiplier - last.0) / (now - last.1);
        last = (multiplier, now);
        multiplier =
            if secant > low && secant < high { secant } else { ((low + high) / 2.0).min(10.0 * low.max(multiplier)) };
    }
    newton.control.max_steps = budget;
    newton.control.tol = tol;
    // Weak duality: the multiplier times what the constraint has to spare adds to the gap.
    termination.gap += last.0.max(multiplier) * (radius * radius - norm(newton).powi(2)).abs();
    termination.certified = false;
    let mut coefficients = newton.point.coefficients.clone();
    project(&mut coefficients[..features], radius);
    newton.move_to(coefficients, penalty)?;
    Ok(termination)
}
