//! Fits the activation to given scores, by least squares over curves whose slope is between zero and a bound.

use osculate_engine::loss::{Curve, MOST_KNOTS};
use osculate_engine::pass::SegmentSums;
use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use crate::{Error, Result};

/// The bound on the slope, in standard deviations of the labels for each one of the score.
const STEEPEST: f64 = 100.0;
/// The end knots leave this many rows, or this share of them, outside. Their slope is that of all extrapolation.
const TAIL_ROWS: f64 = 10.0;
const TAIL_SHARE: f64 = 5e-4;
/// Knots that are nearer than this share of the range, or of their own size, are one.
const LEAST_GAP: f64 = 1e-6;
const ROUNDING_GAP: f64 = 1e-12;
/// The strengths of the penalty on changes of slope that are tried, as powers of ten.
const SMOOTHINGS: std::ops::RangeInclusive<i32> = -12..=1;
/// Generalised cross-validation counts each degree of freedom this many times, as it smooths too little otherwise.
const FREEDOM_COST: f64 = 1.4;
/// It keeps the slope of a segment with no rows defined.
const RIDGE: f64 = 1e-13;

/// Knots for the weighted scores of a sample of `rows` rows: half by their quantiles, and half evenly.
pub(super) fn place_knots(mut scores: Vec<(f64, f64)>, rows: usize) -> Vec<f64> {
    let count = ((2.0 * (rows as f64).cbrt()) as usize).clamp(2, MOST_KNOTS);
    scores.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total = scores.iter().map(|score| score.1).sum::<f64>();
    let mut below = 0.0;
    for (_, weight) in &mut scores {
        below += *weight;
        *weight = (below - *weight / 2.0) / total;
    }
    let tail = (TAIL_ROWS / scores.len() as f64).max(TAIL_SHARE).min(0.5 / count as f64);
    let inner =
        &scores[scores.partition_point(|score| score.1 < tail)..scores.partition_point(|score| score.1 <= 1.0 - tail)];
    let is_spread = |scores: &&[(f64, f64)]| matches!(scores, [(low, _), .., (high, _)] if high - low > ROUNDING_GAP * (low.abs() + high.abs()));
    let Some(scores @ &[(low, _), .., (high, _)]) = [inner, &scores].into_iter().find(is_spread) else {
        let only = scores.first().map_or(0.0, |score| score.0);
        return vec![only, only + only.abs().max(1.0)];
    };
    let gap = (LEAST_GAP * (high - low)).max(ROUNDING_GAP * (low.abs() + high.abs()));
    let mut knots = vec![low];
    let mut passed = 0;
    for &(score, share) in scores {
        let reached = ((share + (score - low) / (high - low)) / 2.0 * (count - 1) as f64) as usize;
        if reached > passed && knots.len() + 1 < count && score - knots[knots.len() - 1] > gap && high - score > gap {
            knots.push(score);
            passed = reached;
        }
    }
    knots.push(high);
    knots
}

/// An activation, and how it fits.
pub(super) struct Fitted {
    pub curve: Curve,
    /// Half the mean squared error, and the same with the allowance of cross-validation for the curve's freedom.
    pub error: f64,
    pub judged_error: f64,
    /// Half the variance of the labels.
    pub null_error: f64,
    pub mean_score: f64,
    /// The slope of the straight line that is nearest to the curve on these rows.
    pub mean_slope: f64,
}

/// Mean products of the functions that a curve is a sum of: a constant, and for each segment a ramp that climbs along
/// it. A ramp's coefficient is the slope there.
struct Products {
    matrix: Lower,
    with_labels: Vec<f64>,
}

impl Products {
    fn new(sums: &[SegmentSums], heights: &[f64], total: f64) -> Self {
        let mut matrix = Lower::zeros(sums.len() + 1);
        let mut with_labels = vec![0.0; sums.len() + 1];
        let height = |index: usize| index.checked_sub(1).map_or(1.0, |segment| heights[segment]);
        // From the right, as all the earlier ramps are level on the rows of a later segment.
        let (mut later, mut later_labels) = (0.0, 0.0);
        for (segment, own) in sums.iter().enumerate().rev() {
            let index = segment + 1;
            for earlier in 0..index {
                matrix[(index, earlier)] = height(earlier) * height(index) * (own.f + later) / total;
            }
            matrix[(index, index)] = height(index).powi(2) * (own.ff + later) / total;
            with_labels[index] = height(index) * (own.fy + later_labels) / total;
            (later, later_labels) = (later + own.weight, later_labels + own.y);
        }
        matrix[(0, 0)] = 1.0;
        with_labels[0] = later_labels / total;
        Self { matrix, with_labels }
    }

    /// The mean of the product of two curves.
    fn between(&self, left: &[f64], right: &[f64]) -> f64 {
        dot(left, &times(&self.matrix, right))
    }

    /// With a penalty on the changes of slope.
    fn smoothed(&self, strength: f64) -> Lower {
        let mut matrix = self.matrix.clone();
        (1..matrix.size).for_each(|index| matrix[(index, index)] *= 1.0 + RIDGE);
        (1..matrix.size).for_each(|index| matrix[(index, index)] += RIDGE);
        for index in 2..matrix.size {
            matrix[(index - 1, index - 1)] += strength;
            matrix[(index, index)] += strength;
            matrix[(index, index - 1)] -= strength;
        }
        matrix
    }
}

fn times(matrix: &Lower, vector: &[f64]) -> Vec<f64> {
    (0..matrix.size)
        .map(|row| (0..matrix.size).map(|column| matrix.mirrored(row, column) * vector[column]).sum())
        .collect()
}

fn solved(factor: &Lower, mut vector: Vec<f64>) -> Vec<f64> {
    factor.solve_factored(&mut vector);
    vector
}

/// `sums` are those of the segments between `knots`, over `rows` rows, with `centre` taken off the labels.
pub(super) fn fit(work: &Work<'_>, knots: &[f64], sums: &[SegmentSums], centre: f64, rows: usize) -> Result<Fitted> {
    let total = sums.iter().map(|own| own.weight).sum::<f64>();
    let range = knots[knots.len() - 1] - knots[0];
    // Scores count in units of the range of the knots, so that the smoothing is free of units.
    let heights: Vec<f64> = knots.windows(2).map(|pair| (pair[1] - pair[0]) / range).collect();
    let products = Products::new(sums, &heights, total);
    let squares = sums.iter().map(|own| own.yy).sum::<f64>() / total;
    let size = products.matrix.size;
    let mut line = vec![1.0; size];
    line[0] = -products.matrix.below(0)[1..].iter().sum::<f64>();
    let variances = (products.between(&line, &line), (squares - products.with_labels[0].powi(2)).max(0.0));
    let error = |curve: &[f64]| {
        (squares - 2.0 * dot(curve, &products.with_labels) + products.between(curve, curve)).max(0.0) / 2.0
    };

    let mut best = (f64::INFINITY, 1.0, 1.0);
    for strength in SMOOTHINGS.rev().map(|power| 10f64.powi(power)) {
        let mut factor = products.smoothed(strength);
        if cholesky(work, &mut factor, 0.0)? {
            let column = |index: usize| (0..size).map(|row| products.matrix.mirrored(row, index)).collect();
            let freedom: f64 = (0..size).map(|index| solved(&factor, column(index))[index]).sum();
            let allowance = (1.0 - FREEDOM_COST * freedom / rows as f64).max(1.0 / rows as f64).powi(-2);
            let judged = allowance * error(&solved(&factor, products.with_labels.clone()));
            best = if judged < best.0 { (judged, strength, allowance) } else { best };
        }
    }
    let steepest = if variances.0 > RIDGE { STEEPEST * (variances.1 / variances.0).sqrt() } else { 0.0 };
    let slopes = bounded_minimum(work, &products.smoothed(best.1), &products.with_labels, steepest)?;

    let values = heights.iter().zip(&slopes[1..]).scan(slopes[0], |value, (height, slope)| {
        *value += height * slope;
        Some(*value)
    });
    let points = knots.iter().copied().zip(std::iter::once(slopes[0]).chain(values).map(|value| centre + value));
    Ok(Fitted {
        curve: Curve::try_from(points.collect::<Vec<_>>()).map_err(|_| overflow())?,
        error: error(&slopes),
        judged_error: best.2 * error(&slopes),
        null_error: variances.1 / 2.0,
        mean_score: knots[0] - line[0] * range,
        mean_slope: products.between(&line, &slopes) / variances.0.max(RIDGE) / range,
    })
}

pub(super) fn overflow() -> Error {
    Error::data("the activation does not fit double precision: rescale the target")
}

/// Minimises x'Ax / 2 - b'x with all but the first of x between 0 and `upper`, by an active-set method.
fn bounded_minimum(work: &Work<'_>, matrix: &Lower, pull: &[f64], upper: f64) -> Result<Vec<f64>> {
    /// Rounding could otherwise free and hold one slope for ever.
    const MOST_CHANGES_EACH: usize = 20;
    let size = matrix.size;
    let mut at = vec![0.0; size];
    let mut is_held = vec![false; size];
    let descent = |at: &[f64]| -> Vec<f64> { pull.iter().zip(times(matrix, at)).map(|(b, ax)| b - ax).collect() };
    for _ in 0..MOST_CHANGES_EACH * size {
        let free: Vec<usize> = (0..size).filter(|&index| !is_held[index]).collect();
        let mut factor = matrix.reordered(&free);
        let downhill = descent(&at);
        if !cholesky(work, &mut factor, 0.0)? {
            break;
        }
        let step = solved(&factor, free.iter().map(|&index| downhill[index]).collect());
        let step_to_bound = |(&index, &change): (&usize, &f64)| {
            let bound = if change > 0.0 { upper } else { 0.0 };
            (index > 0 && change != 0.0).then(|| ((bound - at[index]) / change, index, bound))
        };
        let blocked = free
            .iter()
            .zip(&step)
            .filter_map(step_to_bound)
            .filter(|bound| bound.0 < 1.0)
            .min_by(|a, b| a.0.total_cmp(&b.0));
        free.iter().zip(&step).for_each(|(&index, change)| at[index] += blocked.map_or(1.0, |bound| bound.0) * change);
        at[1..].iter_mut().for_each(|slope| *slope = slope.max(0.0).min(upper));
        if let Some((_, index, bound)) = blocked {
            at[index] = bound;
            is_held[index] = true;
            continue;
        }
        let downhill = descent(&at);
        let urge = |index: usize| if at[index] > 0.0 { -downhill[index] } else { downhill[index] };
        let held = (1..size).filter(|&index| is_held[index] && upper > 0.0 && urge(index) > RIDGE * pull[index].abs());
        match held.max_by(|&a, &b| urge(a).total_cmp(&urge(b))) {
            Some(index) => is_held[index] = false,
            None => break,
        }
    }
    Ok(at)
}

#[cfg(test)]
mod tests {
    use osculate_numerics::random::uniform;

    use super::*;

    #[test]
    fn the_bounded_minimum_is_where_coordinate_descent_ends() {
        for seed in 0..20 {
            let mut matrix = Lower::zeros(8);
            matrix.add_outer_products(&(0..160).map(|at| uniform(seed, at) - 0.4).collect::<Vec<_>>());
            let pull: Vec<f64> = (0..8).map(|at| 4.0 * uniform(seed, 200 + at) - 1.5).collect();
            let mut expected = vec![0.0; 8];
            for index in (0..8).cycle().take(8000) {
                let best = expected[index] + (pull[index] - times(&matrix, &expected)[index]) / matrix[(index, index)];
                expected[index] = if index == 0 { best } else { best.clamp(0.0, 0.7) };
            }
            let found = bounded_minimum(&Work::serial(), &matrix, &pull, 0.7).unwrap();
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?} {expected:?}");
        }
    }
}
