//! The one rule for an outlier, and the robust measures of size that it rests on.

/// Where few sizes are above zero, a tenth of those may well be wild. So sizes beyond these multiples of the median and
/// of the 20th percentile, which clean tails stay below, have no say in what is typical.
const PLAUSIBLE: [(f64, f64); 2] = [(0.5, 100.0), (0.2, 500.0)];
/// A label within this many spreads of the centre is never an outlier. For Gaussian labels that is 6.6 standard
/// deviations.
const INLIER_SPREADS: f64 = 4.0;
/// See `outlier_threshold`.
const OUTLIER_PREDICTIONS: f64 = 3.0;
const OUTLIER_RESIDUALS: f64 = 30.0;

/// The miss beyond which a label is an outlier, given the size of the predictions and the typical large residual.
pub(super) fn outlier_threshold(prediction: f64, residual: f64) -> f64 {
    OUTLIER_PREDICTIONS * prediction + OUTLIER_RESIDUALS * residual
}

/// Where the labels lie, and their typical large distance from there.
#[derive(Clone, Copy)]
pub(super) struct LocationScale {
    pub centre: f64,
    pub spread: f64,
}

impl LocationScale {
    /// Labels that are no further than this from the centre need no model to explain them.
    pub fn inlier_distance(self) -> f64 {
        INLIER_SPREADS * self.spread
    }

    pub fn is_inlier(self, label: f64) -> bool {
        (label - self.centre).abs() <= self.inlier_distance()
    }
}

/// The least of the weighted values that has at most `above` of weight beyond it.
pub(super) fn level(mut values: Vec<(f64, f64)>, above: f64) -> f64 {
    values.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    level_of_falling(&values, above)
}

fn level_of_falling(values: &[(f64, f64)], mut above: f64) -> f64 {
    let found = values.iter().find(|value| {
        above -= value.1;
        above < 0.0
    });
    found.or(values.last()).map_or(0.0, |value| value.0)
}

/// The 90th percentile of the weighted sizes that are plausible and not zero.
pub(super) fn typical_size(sizes: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut sizes: Vec<(f64, f64)> = sizes.filter(|size| size.0 > 0.0 && size.1 > 0.0).collect();
    sizes.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let percentile = |sizes: &[(f64, f64)], share: f64| {
        level_of_falling(sizes, (1.0 - share) * sizes.iter().map(|size| size.1).sum::<f64>())
    };
    let limits = PLAUSIBLE.map(|(share, times)| times * percentile(&sizes, share));
    sizes.retain(|size| limits.iter().all(|&limit| size.0 <= limit));
    percentile(&sizes, 0.9)
}
