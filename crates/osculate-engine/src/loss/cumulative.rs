//! Ordered classes under any link to a probability F: the chance of class k or an earlier one is F(threshold_k - t).
//! The logit has a faster loss of its own.

use serde::{Deserialize, Serialize};

use super::{
    Derivatives, Dispersion, Family, MeanFunction, NuisanceParameters, NuisanceRow, Partial, RowLoss, Thresholds,
};
use crate::Result;
use crate::link::{Link, LogLoss};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cumulative {
    pub thresholds: Thresholds,
    pub link: Link,
}

/// Minus the logarithm of the chance of a class. Each pair is of its lower threshold and then of its upper one.
#[derive(Default)]
pub(super) struct ClassLoss {
    pub value: f64,
    slopes: [f64; 2],
    curvatures: [f64; 2],
    between: f64,
}

impl ClassLoss {
    pub fn new(thresholds: &Thresholds, link: Link, class: usize, score: f64) -> Self {
        let at =
            |threshold: usize| Some(link.of_probability().log_losses(thresholds.as_slice().get(threshold)? - score));
        match (at(class.wrapping_sub(1)), at(class)) {
            // The chance is a difference, which keeps its digits in the tail that is smaller.
            (Some([above, beneath]), Some([_, below])) if below.value > above.value => {
                Self::of_difference(below, beneath).mirrored()
            }
            (Some([above, _]), Some([beyond, _])) => Self::of_difference(above, beyond),
            (Some([above, _]), None) => Self::of_tail(above),
            (None, Some([_, below])) => Self::of_tail(below).mirrored(),
            (None, None) => Self::default(),
        }
    }

    fn of_tail(tail: LogLoss) -> Self {
        Self { value: tail.value, slopes: [tail.slope, 0.0], curvatures: [tail.curvature, 0.0], between: 0.0 }
    }

    /// Of the chance of a `whole` tail less that of a `part` of it.
    fn of_difference(whole: LogLoss, part: LogLoss) -> Self {
        let pull = (part.value - whole.value).max(f64::EPSILON).exp_m1().recip();
        if pull == 0.0 {
            return Self::of_tail(whole);
        }
        let stiffness = pull * (1.0 + pull);
        Self {
            value: whole.value + pull.ln_1p(),
            slopes: [(1.0 + pull) * whole.slope, -pull * part.slope],
            curvatures: [
                stiffness * whole.slope.powi(2) + (1.0 + pull) * whole.curvature,
                stiffness * part.slope.powi(2) - pull * part.curvature,
            ],
            between: -stiffness * whole.slope * part.slope,
        }
    }

    fn mirrored(mut self) -> Self {
        self.slopes.reverse();
        self.curvatures.reverse();
        self
    }
}

impl Cumulative {
    /// The same loss under the logit, for all that does not depend on the link.
    fn under_logit(&self) -> Family {
        Family::Ordinal { thresholds: self.thresholds }
    }

    fn of_row(&self, class: f64, score: f64) -> ClassLoss {
        ClassLoss::new(&self.thresholds, self.link, class as usize, score)
    }
}

impl RowLoss for Cumulative {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        for (row, (&class, &score)) in targets.iter().zip(scores).enumerate() {
            let ClassLoss { value, slopes, curvatures, between } = self.of_row(class, score);
            terms.value[row] = value;
            terms.slope[row] = -slopes[0] - slopes[1];
            terms.curvature[row] = (curvatures[0] + curvatures[1] + 2.0 * between).max(0.0);
        }
    }

    fn concordance(&self) -> Option<f64> {
        None
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Cumulative(self.link)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn check(&self) -> Result<()> {
        self.link.check_probability()
    }

    fn classes(&self) -> Option<usize> {
        Some(self.thresholds.as_slice().len() + 1)
    }

    fn saturated_likelihood(&self, _: f64, _: f64, _: bool) -> Option<f64> {
        Some(0.0)
    }

    fn least_damped_curvature(&self) -> f64 {
        self.under_logit().with(|loss| loss.least_damped_curvature())
    }

    fn recession(&self, target: f64) -> f64 {
        self.thresholds.recession(target as usize)
    }

    fn nuisance(&self) -> Option<&dyn NuisanceParameters> {
        (self.thresholds.as_slice().len() > 1).then_some(self)
    }
}

impl NuisanceParameters for Cumulative {
    fn parameters(&self) -> Vec<f64> {
        self.thresholds.free().to_vec()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Option<Family> {
        Some(Family::Cumulative(Self { thresholds: self.thresholds.with_free(parameters)?, ..*self }))
    }

    fn differentiate_parameters(&self, targets: &[f64], scores: &[f64], rows: &mut Vec<NuisanceRow>) {
        rows.extend(targets.iter().zip(scores).map(|(&class, &score)| {
            let ClassLoss { slopes, curvatures, between, .. } = self.of_row(class, score);
            let partial = |side: usize| Partial {
                index: 0,
                slope: slopes[side],
                curvature: curvatures[side],
                cross: -curvatures[side] - between,
            };
            self.thresholds.among_free(class as usize, [partial(0), partial(1)], between)
        }));
    }

    fn parameter_concordance(&self) -> Option<f64> {
        None
    }
}
