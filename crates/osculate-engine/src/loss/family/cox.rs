//! A row of Cox's partial likelihood, once its score has had the logarithm of its cumulative hazard added: a Poisson
//! count of its events. The target is its `Exit`, and `risk` has the rest.

use osculate_numerics::simd::math::exp;
use osculate_numerics::simd::*;

use super::*;

pub(super) struct Cox;

/// Below this, an expected count is taken as none, as products with it would be subnormal, and slow.
const NO_RISK: f64 = -300.0;

impl Pointwise for Cox {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let event = target - (target * 0.5).floor() * 2.0;
        let expected = score.simd_lt(NO_RISK).select(event * 0.0, exp::<S>(score.max(NO_RISK))) + score * 0.0;
        [expected - event - event * score, expected - event, expected]
    }
}

impl RowLoss for Cox {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_pointwise(simd, self, targets, scores, terms));
    }

    /// Each term is a softmax over its risk set.
    fn concordance(&self) -> Option<f64> {
        Some(2.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Log)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn best_score(&self, _: f64) -> f64 {
        0.0
    }

    /// It belongs to the risk sets, and not to the rows.
    fn saturated_likelihood(&self, _: f64, _: f64, _: bool) -> Option<f64> {
        Some(0.0)
    }

    fn refuse(&self, time: f64) -> Option<&'static str> {
        (time < 0.0).then_some("a time, which cannot be negative")
    }

    fn recession(&self, _: f64) -> f64 {
        -1.0
    }

    fn expected_curvature(&self, score: f64) -> Option<f64> {
        Some(score.exp())
    }

    /// A row's own curvature must stay its expected count, from which the means of the risk sets are made.
    fn damp(&self, _: &[f64], _: f64, _: &mut Derivatives) {}
}
