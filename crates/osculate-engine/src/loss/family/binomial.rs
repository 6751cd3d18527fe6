//! log(1 + e^t) - y t, for a share y from 0 to 1. The weight of a row is its number of trials.

use osculate_numerics::simd::*;

use super::*;

pub(super) struct Binomial;

impl Pointwise for Binomial {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let rest = -target + 1.0;
        trials::lanes::<S>(
            [target, rest],
            [trials::rarity::<S>(target, rest), trials::rarity::<S>(rest, target)],
            score,
        )
    }
}

impl RowLoss for Binomial {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(1.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Logit)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn saturated(&self, target: f64) -> f64 {
        [target, 1.0 - target].iter().filter(|&&share| share > 0.0).map(|share| -share * share.ln()).sum()
    }

    fn saturated_likelihood(&self, target: f64, trials: f64, _: bool) -> Option<f64> {
        let ln_factorial = |count: f64| libm::lgamma(count + 1.0);
        let orders = ln_factorial(trials) - ln_factorial(trials * target) - ln_factorial(trials * (1.0 - target));
        Some(orders - trials * self.saturated(target))
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.25)
    }

    fn differentiate(&self, target: f64, scores: &mut [f64], _: &mut Derivatives) -> f64 {
        scores[0] = sigmoid(scores[0]) - target;
        0.0
    }

    fn least_damped_curvature(&self) -> f64 {
        0.005
    }

    fn refuse(&self, target: f64) -> Option<&'static str> {
        (!(0.0..=1.0).contains(&target))
            .then_some("a share from 0 to 1: successes over trials, with the trials as weights")
    }

    fn recession(&self, target: f64) -> f64 {
        f64::from(target == 1.0) - f64::from(target == 0.0)
    }

    fn expected_curvature(&self, score: f64) -> Option<f64> {
        Some(sigmoid(score) * sigmoid(-score))
    }
}
