//! Where the search for alpha starts, and how far it may go.

use osculate_engine::objective::Objective;
use osculate_engine::solve::Problem;
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use crate::Result;

/// Two values a decade.
pub(super) const RATIO: f64 = 3.162_277_660_168_379_5;

/// A search may depart by this factor from an alpha that is likely.
const SEARCH_FACTOR: f64 = 1e4;

pub(super) struct Range {
    pub start: f64,
    pub highest: f64,
    pub lowest: f64,
    /// Above this, some columns are still switched off by the penalty, and a flat stretch proves nothing.
    pub all_in_play: f64,
}

pub(super) fn range(work: &Work<'_>, problem: &Problem<'_>, likely: Option<f64>) -> Result<Range> {
    let objective = &problem.objective;
    let penalty = &problem.penalty;
    let layout = problem.objective.layout;
    let rows = objective.sums.rows as f64;
    // A robust loss may have next to no curvature at the null model.
    let pull = problem.null.slope_size.powi(2) / (2.0 * problem.null.loss).max(f64::MIN_POSITIVE);
    let curvature = sum(&problem.null.curvature).max(0.1 * pull).max(1e-100) / layout.outputs as f64;
    let size = |feature: usize| curvature * objective.profile.variance(feature) * penalty.unit(feature).powi(2);
    let mut sizes: Vec<f64> = (0..layout.features).map(size).filter(|&size| size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let Some(&least) = sizes.first() else {
        // Every feature is constant, so every alpha gives the same model.
        return Ok(Range { start: 1.0, highest: 1.0, lowest: RATIO, all_in_play: RATIO });
    };
    let median = sizes[sizes.len() / 2];
    let total = sum(&sizes);
    if objective.basis.is_kernel() {
        if let Some(start) = likely.filter(|likely| likely.is_normal()) {
            return Ok(Range {
                start,
                highest: RATIO * SEARCH_FACTOR * start,
                lowest: start / SEARCH_FACTOR,
                all_in_play: f64::INFINITY,
            });
        }
        let start = median * (10.0 / rows).min(1e-2);
        return Ok(Range { start, highest: 10.0 * median, lowest: 1e-11 * median, all_in_play: start });
    }
    if penalty.selects() {
        let gradient = objective.evaluate(work, problem.null.coefficients.clone())?.gradient;
        let highest = penalty.emptying_alpha(&gradient, 1e-3).max(1e-100) * 1.001;
        let all_in_play = highest * (least / total * sizes.len() as f64).sqrt().min(1.0);
        return Ok(Range { start: highest, highest, lowest: 1e-6 * all_in_play, all_in_play });
    }
    // The best ridge is near the curvature, times columns over rows, over the signal-to-noise ratio.
    let start = (30.0 * median * sizes.len() as f64 / rows).min(total);
    Ok(Range { start, highest: 100.0 * total, lowest: 1e-8 * least.min(start), all_in_play: least.max(1e-6 * median) })
}
