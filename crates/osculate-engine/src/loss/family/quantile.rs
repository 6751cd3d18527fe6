//! The pinball loss: q (y - t) where the target is above the score, and (1 - q) (t - y) where it is below.
//!
//! Newton sees it with its kink spread over a width h: h log(1 + e^((t - y) / h)) - q (t - y), less its least value.

use osculate_numerics::simd::*;

use super::*;

pub(super) struct Quantile {
    pub quantile: f64,
    /// h. It is 0 in a model, and wherever a loss is reported.
    pub smoothing: f64,
}

/// The smoothed loss, with the rarity of each side of it.
struct Lanes<'a>(&'a Quantile, [f64; 2]);

impl Pointwise for Lanes<'_> {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let &Quantile { quantile, smoothing } = self.0;
        let simd = score.token();
        let shares = [S::f64s::splat(simd, quantile), S::f64s::splat(simd, 1.0 - quantile)];
        let rarities = [S::f64s::splat(simd, self.1[0]), S::f64s::splat(simd, self.1[1])];
        let [value, slope, curvature] = trials::lanes::<S>(shares, rarities, (score - target) * smoothing.recip());
        [value * smoothing, slope, curvature * smoothing.recip()]
    }
}

impl RowLoss for Quantile {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        if self.smoothing > 0.0 {
            let loss = Lanes(self, [-self.quantile.ln(), -(-self.quantile).ln_1p()]);
            return vectorised!(simd => fill_pointwise(simd, &loss, targets, scores, terms));
        }
        for ((value, slope), (target, score)) in
            terms.value.iter_mut().zip(&mut terms.slope).zip(targets.iter().zip(scores))
        {
            *slope = f64::from(score > target) - self.quantile;
            *value = *slope * (score - target);
        }
        terms.curvature.fill(0.0);
    }

    fn concordance(&self) -> Option<f64> {
        (self.smoothing > 0.0).then(|| self.smoothing.recip())
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Identity)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Sandwich
    }

    fn check(&self) -> Result<()> {
        let problem = || format!("must be above 0 and below 1, not {}", self.quantile);
        let is_sound = 0.0 < self.quantile && self.quantile < 1.0;
        is_sound.then_some(()).ok_or_else(|| crate::Error::setting("quantile", problem()))
    }

    fn softened(&self, factor: f64) -> Option<Family> {
        Some(Family::Quantile { quantile: self.quantile, smoothing: factor * self.smoothing })
    }
}
