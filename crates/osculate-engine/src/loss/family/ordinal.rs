//! Proportional odds: the chance of class k or an earlier one is sigmoid(threshold_k - t).
//!
//! For a class between thresholds a and b, the loss is log(1 + e^(a - t)) + log(1 + e^(t - b)) - log(1 - e^(a - b)).

use osculate_numerics::simd::math::{exp, ln_1p};
use osculate_numerics::simd::*;

use super::*;

/// The most classes. A loss is copied freely, and so holds its thresholds in place.
pub const MOST_ORDERED_CLASSES: usize = 128;
/// Stands for the threshold before the first class and after the last, which no score comes near.
const BEYOND: f64 = 1e300;

/// Rising numbers, one between each class and the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<f64>", try_from = "Vec<f64>")]
pub struct Thresholds {
    count: usize,
    values: [f64; MOST_ORDERED_CLASSES - 1],
}

impl Thresholds {
    /// For two classes of equal weight.
    pub const EVEN: Self = Self { count: 1, values: [0.0; MOST_ORDERED_CLASSES - 1] };

    /// The best ones for classes of these weights, when every score is 0.
    pub fn of_weights(weights: &[f64]) -> Option<Self> {
        let odds = |class: usize| weights[..class].iter().sum::<f64>() / weights[class..].iter().sum::<f64>();
        (1..weights.len()).map(|class| odds(class).ln()).collect::<Vec<_>>().try_into().ok()
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.values[..self.count]
    }

    /// Those that give the same chances when `amount` is taken off every score.
    pub fn less(mut self, amount: f64) -> Self {
        self.values[..self.count].iter_mut().for_each(|value| *value -= amount);
        self
    }

    /// The thresholds below and above a class.
    #[inline]
    fn around(&self, class: usize) -> (f64, f64) {
        let values = self.as_slice();
        (values.get(class.wrapping_sub(1)).map_or(-BEYOND, |&low| low), values.get(class).map_or(BEYOND, |&high| high))
    }

    /// The part of a class's loss that no score changes, and its first two derivatives in the width of the class.
    fn narrowness(&self, class: usize) -> [f64; 3] {
        let (low, high) = self.around(class);
        let pull = (high - low).exp_m1().recip();
        [pull.ln_1p(), -pull, pull * (1.0 + pull)]
    }

    /// The first of the most likely classes.
    pub fn likeliest(&self, score: f64) -> usize {
        let classes = (0..=self.count).map(|class| (class, self.log_probability(class, score)));
        classes.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
    }

    pub fn log_probability(&self, class: usize, score: f64) -> f64 {
        let (low, high) = self.around(class);
        -(softplus(low - score) + softplus(score - high) + self.narrowness(class)[0])
    }
}

impl TryFrom<Vec<f64>> for Thresholds {
    type Error = &'static str;

    fn try_from(given: Vec<f64>) -> Result<Self, &'static str> {
        let rises = given.is_sorted_by(|low, high| low < high) && given.iter().all(|value| value.is_finite());
        if !rises || !(1..MOST_ORDERED_CLASSES).contains(&given.len()) {
            return Err("the thresholds do not rise, or are too few or too many");
        }
        let mut thresholds = Self { count: given.len(), ..Self::EVEN };
        thresholds.values[..given.len()].copy_from_slice(&given);
        Ok(thresholds)
    }
}

impl From<Thresholds> for Vec<f64> {
    fn from(thresholds: Thresholds) -> Self {
        thresholds.as_slice().to_vec()
    }
}

pub(super) struct Ordinal {
    pub thresholds: Thresholds,
}

/// For x: the larger of x and 0, e^-|x|, sigmoid(x) and the slope of that.
#[inline(always)]
fn side<S: Simd>(x: S::f64s) -> [S::f64s; 4] {
    let small = exp::<S>(-x.abs());
    let likely = (small + 1.0).recip();
    [(x + x.abs()) * 0.5, small, x.simd_gt(0.0).select(likely, small * likely), small * likely * likely]
}

/// Takes each row's thresholds from `slope` and `curvature`, and its narrowness from `value`.
#[inline(always)]
fn fill_with<S: Simd>(simd: S, scores: &[f64], terms: &mut Derivatives) {
    for start in (0..scores.len()).step_by(S::f64s::LEN) {
        let score = load_padded(simd, &scores[start..], 0.0);
        let low = side::<S>(load_padded(simd, &terms.slope[start..], 0.0) - score);
        let high = side::<S>(score - load_padded(simd, &terms.curvature[start..], 0.0));
        // One logarithm serves both sides.
        let both = low[1].mul_add(high[1], low[1] + high[1]);
        let value = load_padded(simd, &terms.value[start..], 0.0) + ln_1p::<S>(both, (both + 1.0).recip());
        store::<S>(value + low[0] + high[0], &mut terms.value[start..]);
        store::<S>(high[2] - low[2], &mut terms.slope[start..]);
        store::<S>(high[3] + low[3], &mut terms.curvature[start..]);
    }
}

/// Replaces each x by sigmoid(x).
#[inline(always)]
fn sigmoids<S: Simd>(simd: S, values: &mut [f64]) {
    for start in (0..values.len()).step_by(S::f64s::LEN) {
        store::<S>(side::<S>(load_padded(simd, &values[start..], 0.0))[2], &mut values[start..]);
    }
}

impl Ordinal {
    fn narrownesses(&self) -> Vec<[f64; 3]> {
        (0..=self.thresholds.count).map(|class| self.thresholds.narrowness(class)).collect()
    }
}

impl RowLoss for Ordinal {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        let narrownesses = self.narrownesses();
        for (row, &class) in targets.iter().enumerate() {
            (terms.slope[row], terms.curvature[row]) = self.thresholds.around(class as usize);
            terms.value[row] = narrownesses[class as usize][0];
        }
        vectorised!(simd => fill_with(simd, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(1.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Cumulative
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn classes(&self) -> Option<usize> {
        Some(self.thresholds.count + 1)
    }

    fn saturated_likelihood(&self, _: f64, _: f64, _: bool) -> Option<f64> {
        Some(0.0)
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.5)
    }

    fn least_damped_curvature(&self) -> f64 {
        0.005
    }

    fn recession(&self, target: f64) -> f64 {
        f64::from(target as usize == self.thresholds.count) - f64::from(target == 0.0)
    }

    fn nuisance(&self) -> Option<&dyn NuisanceParameters> {
        (self.thresholds.count > 1).then_some(self)
    }
}

/// The intercept does the work of the first threshold, which therefore stays where it is.
impl NuisanceParameters for Ordinal {
    fn parameters(&self) -> Vec<f64> {
        self.thresholds.as_slice()[1..].to_vec()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Option<Family> {
        Some(Family::Ordinal { thresholds: [&self.thresholds.values[..1], parameters].concat().try_into().ok()? })
    }

    fn differentiate_parameters(&self, targets: &[f64], scores: &[f64], rows: &mut Vec<NuisanceRow>) {
        let narrownesses = self.narrownesses();
        let count = self.thresholds.count;
        let mut chances = vec![[0.0; 2]; targets.len()];
        for ((chances, &class), score) in chances.iter_mut().zip(targets).zip(scores) {
            let (low, high) = self.thresholds.around(class as usize);
            *chances = [low - score, score - high];
        }
        vectorised!(simd => sigmoids(simd, chances.as_flattened_mut()));
        rows.extend(targets.iter().zip(chances).map(|(&class, [below, above])| {
            let (class, [_, pull, stiffness]) = (class as usize, narrownesses[class as usize]);
            let partial = |threshold: usize, chance: f64, sign: f64| {
                let free = f64::from((1..count).contains(&threshold));
                let own = chance * (1.0 - chance);
                let slope = free * sign * (chance - pull);
                let curvature = free * (own + stiffness);
                Partial { index: threshold.clamp(1, count - 1) - 1, slope, curvature, cross: -free * own }
            };
            let partials = [partial(class.wrapping_sub(1), below, 1.0), partial(class, above, -1.0)];
            NuisanceRow { partials, between: -stiffness * f64::from((2..count).contains(&class)), saturated: 0.0 }
        }));
    }

    /// The narrowness of a class of width d loses curvature at a rate of coth(d / 2) at most, and both its ends move.
    fn parameter_concordance(&self) -> Option<f64> {
        let narrowest = self.thresholds.as_slice().windows(2).map(|ends| ends[1] - ends[0]).fold(BEYOND, f64::min);
        Some(2.0 / (0.5 * narrowest).tanh())
    }
}
