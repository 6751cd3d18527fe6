//! Proportional odds: the chance of class k or an earlier one is sigmoid(threshold_k - t).
//!
//! For a class between thresholds a and b, the loss is log(1 + e^(a - t)) + log(1 + e^(t - b)) - log(1 - e^(a - b)).

use osculate_numerics::simd::math::{exp, ln_1p};
use osculate_numerics::simd::*;

use super::thresholds::BEYOND;
use super::*;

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
        (0..=self.thresholds.as_slice().len()).map(|class| self.thresholds.narrowness(class)).collect()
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
        MeanFunction::Cumulative(Link::Logit)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn classes(&self) -> Option<usize> {
        Some(self.thresholds.as_slice().len() + 1)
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
        self.thresholds.recession(target as usize)
    }

    fn nuisance(&self) -> Option<&dyn NuisanceParameters> {
        (self.thresholds.as_slice().len() > 1).then_some(self)
    }
}

impl NuisanceParameters for Ordinal {
    fn parameters(&self) -> Vec<f64> {
        self.thresholds.free().to_vec()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Option<Family> {
        Some(Family::Ordinal { thresholds: self.thresholds.with_free(parameters)? })
    }

    fn differentiate_parameters(&self, targets: &[f64], scores: &[f64], rows: &mut Vec<NuisanceRow>) {
        let narrownesses = self.narrownesses();

        let mut chances = vec![[0.0; 2]; targets.len()];
        for ((chances, &class), score) in chances.iter_mut().zip(targets).zip(scores) {
            let (low, high) = self.thresholds.around(class as usize);
            *chances = [low - score, score - high];
        }
        vectorised!(simd => sigmoids(simd, chances.as_flattened_mut()));
        rows.extend(targets.iter().zip(chances).map(|(&class, [below, above])| {
            let (class, [_, pull, stiffness]) = (class as usize, narrownesses[class as usize]);
            let partial = |chance: f64, sign: f64| {
                let own = chance * (1.0 - chance);
                Partial { index: 0, slope: sign * (chance - pull), curvature: own + stiffness, cross: -own }
            };
            self.thresholds.among_free(class, [partial(below, 1.0), partial(above, -1.0)], -stiffness)
        }));
    }

    /// The narrowness of a class of width d loses curvature at a rate of coth(d / 2) at most, and both its ends move.
    fn parameter_concordance(&self) -> Option<f64> {
        let narrowest = self.thresholds.as_slice().windows(2).map(|ends| ends[1] - ends[0]).fold(BEYOND, f64::min);
        Some(2.0 / (0.5 * narrowest).tanh())
    }
}
