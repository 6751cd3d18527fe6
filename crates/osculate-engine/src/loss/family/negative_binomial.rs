//! Minus the log-likelihood of a count whose mean is m = e^t and whose variance is m + m^2 / theta.
//!
//! In t, it is the loss of y successes and theta failures at odds m / theta.

use std::f64::consts::TAU;

use osculate_numerics::simd::*;

use super::*;

/// Beyond these, theta is as good as 0, or the counts as good as Poisson's.
const THETA_RANGE: std::ops::RangeInclusive<f64> = 1e-12..=1e15;
/// From here, Stirling's series has all the digits.
const ASYMPTOTIC: f64 = 15.0;
/// The terms of each count below this are worked out once for a block.
const COMMON_COUNTS: usize = 64;

pub(super) struct NegativeBinomial {
    pub theta: f64,
    pub estimated: bool,
}

/// ln Gamma(x) - (x - 1/2) ln x + x - ln(2 pi) / 2, and its first two derivatives.
fn stirling_remainder(x: f64) -> [f64; 3] {
    const SERIES: [f64; 5] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];
    let mut far = x;
    let mut product = 1.0;
    let mut sums = [0.0; 3];
    while far < ASYMPTOTIC {
        let reciprocal = far.recip();
        (sums[1], sums[2]) = (sums[1] - reciprocal, sums[2] + reciprocal * reciprocal);
        product *= far;
        far += 1.0;
    }
    if far > x {
        let (far_log, log) = (far.ln(), x.ln());
        sums[0] = (far - 0.5) * far_log - (x - 0.5) * log - (far - x) - product.ln();
        sums[1] += far_log - log - 0.5 / far + 0.5 / x;
        sums[2] += far.recip() + 0.5 / (far * far) - x.recip() - 0.5 / (x * x);
    }
    let (reciprocal, mut power) = (far.recip(), far.recip());
    for (coefficient, order) in SERIES.into_iter().zip([1.0, 3.0, 5.0, 7.0, 9.0]) {
        sums[0] += coefficient * power;
        sums[1] -= order * coefficient * power * reciprocal;
        power *= reciprocal * reciprocal;
        sums[2] += order * (order + 1.0) * coefficient * power;
    }
    sums
}

impl NegativeBinomial {
    /// The least loss of a count, and its first two derivatives in theta.
    fn least(&self, count: f64) -> [f64; 3] {
        if count == 0.0 {
            return [0.0; 3];
        }
        let theta = self.theta;
        let total = self.theta + count;
        let own = stirling_remainder(theta);
        let joint = stirling_remainder(total);
        let share = count / (theta * total);
        [
            0.5 * ((count / theta).ln_1p() + (TAU * count).ln()) + stirling_remainder(count)[0] + own[0] - joint[0],
            -0.5 * share + own[1] - joint[1],
            0.5 * share * (theta.recip() + total.recip()) + own[2] - joint[2],
        ]
    }
}

/// The loss with the logarithm of its theta.
struct Lanes(f64, f64);

impl Pointwise for Lanes {
    #[inline(always)]
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3] {
        let theta = S::f64s::splat(score.token(), self.0);
        let rarities = [trials::rarity::<S>(target, theta), trials::rarity::<S>(theta, target)];
        trials::lanes::<S>([target, theta], rarities, score - self.1)
    }
}

impl RowLoss for NegativeBinomial {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        let loss = Lanes(self.theta, self.theta.ln());
        vectorised!(simd => fill_pointwise(simd, &loss, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(1.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Link(Link::Log)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn check(&self) -> Result<()> {
        crate::settings::positive("theta", self.theta)?;
        let problem = || format!("must be from 1e-12 to 1e15, not {:e}", self.theta);
        THETA_RANGE.contains(&self.theta).then_some(()).ok_or_else(|| crate::Error::setting("theta", problem()))
    }

    fn saturated(&self, target: f64) -> f64 {
        self.least(target)[0]
    }

    fn saturated_likelihood(&self, target: f64, weight: f64, _: bool) -> Option<f64> {
        Some(-weight * self.saturated(target))
    }

    fn refuse(&self, target: f64) -> Option<&'static str> {
        (target < 0.0).then_some("0 or more")
    }

    fn recession(&self, target: f64) -> f64 {
        -f64::from(target == 0.0)
    }

    fn expected_curvature(&self, score: f64) -> Option<f64> {
        Some(self.theta * sigmoid(score - self.theta.ln()))
    }

    fn exposure_is_offset(&self) -> bool {
        true
    }

    fn noise(&self) -> Noise {
        Noise::Count { extra: self.theta.recip() }
    }

    fn nuisance(&self) -> Option<&dyn NuisanceParameters> {
        self.estimated.then_some(self)
    }
}

impl NuisanceParameters for NegativeBinomial {
    fn parameters(&self) -> Vec<f64> {
        vec![self.theta.ln()]
    }

    fn with_parameters(&self, parameters: &[f64]) -> Option<Family> {
        let theta = parameters[0].exp();
        THETA_RANGE.contains(&theta).then_some(Family::NegativeBinomial { theta, estimated: true })
    }

    fn differentiate_parameters(&self, targets: &[f64], scores: &[f64], rows: &mut Vec<NuisanceRow>) {
        let theta = self.theta;
        let mut known = [None; COMMON_COUNTS];
        rows.extend(targets.iter().zip(scores).map(|(&count, score)| {
            let least = match known.get_mut(count as usize).filter(|_| count as usize as f64 == count) {
                Some(slot) => *slot.get_or_insert_with(|| self.least(count)),
                None => self.least(count),
            };
            let mean = score.exp();
            let share = (theta + mean).recip();
            let total = theta + count;
            let excess = (count - mean) * share;
            let logarithm = if excess > -0.5 { excess.ln_1p() } else { (total * share).ln() };
            // The parameter is ln theta.
            let slope = theta * (excess - logarithm + least[1]);
            let curvature = slope + theta * theta * (least[2] - excess * excess / total);
            let partial = Partial { index: 0, slope, curvature, cross: -theta * excess * mean * share };
            NuisanceRow { partials: [partial, Partial::default()], between: 0.0, saturated: least[0] }
        }));
    }

    fn parameter_concordance(&self) -> Option<f64> {
        None
    }

    fn at_infinity(&self) -> Option<&'static str> {
        Some("the counts vary no more than Poisson's do, so theta grew without bound: use the poisson loss")
    }
}
