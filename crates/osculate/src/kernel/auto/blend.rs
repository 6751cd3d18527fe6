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

    pub fn all() -> impl Iterator<Item = Self> {
        let shares = || (0..=2 * STEPS).map(|step| step as f64 / STEPS as f64);
        let pairs = shares().flat_map(move |kernel| shares().map(move |additive| Self { kernel, additive }));
        pairs.filter(|blend| blend.kernel + blend.additive <= MOST_TOTAL)
    }

    pub fn constant(self) -> f64 {
        1.0 - self.kernel - self.additive
    }

    /// From the losses of the kernel machine, the additive model and the constant. The thresholds of ordered classes
    /// are part of the scores.
    pub fn family(self, families: [Family; 3]) -> Family {
        let Some(own) = families[0].thresholds() else { return families[0] };
        let mut blended = vec![0.0; own.as_slice().len()];
        for (family, share) in families.iter().zip([self.kernel, self.additive, self.constant()]) {
            family.thresholds().iter().for_each(|thresholds| add_scaled(&mut blended, share, thresholds.as_slice()));
        }
        blended.try_into().map_or(families[0], |thresholds| families[0].with_thresholds(thresholds))
    }

    /// Minus its logarithm.
    pub fn prior_cost(self) -> f64 {
        let total = self.kernel + self.additive;
        let of_total = 0.5 * ((total - 1.0) / TOTAL_PRIOR).powi(2);
        0.5 * (self.additive / ADDITIVE_PRIOR).powi(2)
            + if total < 1.0 { of_total.min(MOST_COST_OF_SHRINKING) } else { of_total }
    }
}

/// Some output-major scores, with the loss that reads them.
#[derive(Clone)]
pub(super) struct Scored {
    pub scores: Vec<f64>,
    pub family: Family,
}

/// The rows that a member never saw, with what each model makes of them.
pub(super) struct HeldScores<'a> {
    pub rows: &'a Rows<'static>,
    pub constant: Scored,
    pub additive: Scored,
    /// The additive model without its pairs.
    pub unpaired: Scored,
    /// For each alpha that was tried.
    pub kernel: Vec<(f64, Scored)>,
    /// What to take off a sum of the loss's values, to leave its excess over the saturated loss, and that loss.
    pub included: f64,
    pub saturated: f64,
}

impl HeldScores<'_> {
    pub fn has(&self, alpha: f64) -> bool {
        self.kernel.iter().any(|trial| trial.0 == alpha)
    }

    pub fn blended(&self, alpha: f64, blend: Blend) -> Scored {
        let Self { additive, constant, .. } = self;
        let kernel = self.kernel.iter().find(|trial| trial.0 == alpha).map_or(constant, |trial| &trial.1);
        let mut scores = vec![0.0; constant.scores.len()];
        for (part, share) in [(constant, blend.constant()), (additive, blend.additive), (kernel, blend.kernel)] {
            add_scaled(&mut scores, share, &part.scores);
        }
        Scored { scores, family: blend.family([kernel.family, additive.family, constant.family]) }
    }

    /// The weighted sum of the loss, less its saturated value.
    pub fn excess(&self, Scored { scores, family }: &Scored) -> f64 {
        let mut terms = Derivatives::default();
        family.terms(&self.rows.targets, scores, &mut terms);
        Some(dot(&terms.value, &self.rows.weights) - self.included).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
    }
}
