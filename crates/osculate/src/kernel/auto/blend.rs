//! Mixes the scores of the kernel machine, the additive model and the constant, by how each mixture fares on rows that
//! none of them saw.

use osculate_engine::design::Rows;
use osculate_engine::loss::{Derivatives, Family};
use osculate_numerics::simd::vector::{add_scaled, dot};

/// Shares are tried in so many steps to the whole, up to this total.
const STEPS: usize = 10;
const MOST_TOTAL: f64 = 1.3;
/// The prior standard deviation of the total about 1, and that of the additive model's share about 0.
const TOTAL_PRIOR: f64 = 0.25;
const ADDITIVE_PRIOR: f64 = 0.5;
/// Neither model may have found anything, so any fall towards the constant is nearly as likely as none.
const MOST_COST_OF_SHRINKING: f64 = 0.5;

/// The constant has what these two leave.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blend {
    pub kernel: f64,
    pub additive: f64,
}

impl Blend {
    pub const KERNEL: Self = Self { kernel: 1.0, additive: 0.0 };

    pub const ADDITIVE: Self = Self { kernel: 0.0, additive: 1.0 };

    pub fn all() -> impl Iterator<Item = Self> {
        let shares = || (0..=2 * STEPS).map(|step| step as f64 / STEPS as f64);
        let pairs = shares().flat_map(move |kernel| shares().map(move |additive| Self { kernel, additive }));
        pairs.filter(|blend| blend.kernel + blend.additive <= MOST_TOTAL)
    }

    /// Minus its logarithm.
    pub fn prior_cost(self) -> f64 {
        let total = self.kernel + self.additive;
        let of_total = 0.5 * ((total - 1.0) / TOTAL_PRIOR).powi(2);
        0.5 * (self.additive / ADDITIVE_PRIOR).powi(2)
            + if total < 1.0 { of_total.min(MOST_COST_OF_SHRINKING) } else { of_total }
    }
}

/// The rows that a member never saw, with their scores. Those are output-major.
pub(super) struct HeldScores<'a> {
    pub rows: &'a Rows<'static>,
    pub family: Family,
    pub constant: Vec<f64>,
    pub additive: Vec<f64>,
    /// For each alpha that was tried.
    pub kernel: Vec<(f64, Vec<f64>)>,
    /// What to take off a sum of the loss's values, to leave its excess over the saturated loss, and that loss.
    pub included: f64,
    pub saturated: f64,
    /// See `Verdict::slopes`.
    pub slopes: Vec<f64>,
}

impl HeldScores<'_> {
    pub fn has(&self, alpha: f64) -> bool {
        self.kernel.iter().any(|trial| trial.0 == alpha)
    }

    pub fn scores(&self, alpha: f64, Blend { kernel, additive }: Blend) -> Vec<f64> {
        let mut scores = vec![0.0; self.constant.len()];
        add_scaled(&mut scores, 1.0 - kernel - additive, &self.constant);
        add_scaled(&mut scores, additive, &self.additive);
        self.kernel.iter().filter(|trial| trial.0 == alpha).for_each(|trial| add_scaled(&mut scores, kernel, &trial.1));
        scores
    }

    /// The weighted sum of the loss, less its saturated value.
    pub fn excess(&self, alpha: f64, blend: Blend) -> f64 {
        let mut terms = Derivatives::default();
        self.family.terms(&self.rows.targets, &self.scores(alpha, blend), &mut terms);
        Some(dot(&terms.value, &self.rows.weights) - self.included).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
    }
}
