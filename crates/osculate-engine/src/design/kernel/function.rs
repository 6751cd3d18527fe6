//! The kernels, and how a tile computes each.

use std::f64::consts::LOG2_E;

use osculate_numerics::simd::tile::{Pairing, Profile};
use serde::{Deserialize, Serialize};

use crate::settings::{between, not_negative, positive};
use crate::{Result, named_choices};

named_choices! {
    /// The kernel, as scikit-learn defines it.
    Kernel, "kernel" {
        /// exp(-gamma |x - x'|^2)
        #[default]
        Rbf = "rbf",
        /// exp(-gamma |x - x'|_1)
        Laplacian = "laplacian",
        /// (gamma x.x' + coef0)^degree
        Polynomial = "polynomial",
        /// x.x'
        Linear = "linear",
        /// Matern with nu = 1/2 and length scale 1 / gamma.
        Matern12 = "matern12",
        /// Matern with nu = 3/2.
        Matern32 = "matern32",
        /// Matern with nu = 5/2.
        Matern52 = "matern52",
        /// Learned from a raw table: each column's transform, the metric, the smoothness and an additive part.
        Auto = "auto",
    }
}

/// A kernel with its parameters.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Function {
    pub kernel: Kernel,
    pub gamma: f64,
    pub degree: u32,
    pub coef0: f64,
    /// For a learned kernel, the a and b of (1 + a r + b r^2) e^-r.
    #[serde(default)]
    pub smoothness: [f64; 2],
}

impl Function {
    pub fn check(&self) -> Result<()> {
        positive("gamma", self.gamma)?;
        if self.kernel == Kernel::Polynomial {
            between("degree", self.degree.into(), 1.0, 100.0)?;
            let indefinite = "must not be negative: the polynomial kernel would not be positive semi-definite";
            not_negative("coef0", self.coef0).map_err(|_| crate::Error::setting("coef0", indefinite))?;
        }
        Ok(())
    }

    /// Whether it depends on x - x' alone.
    pub fn is_stationary(&self) -> bool {
        !matches!(self.kernel, Kernel::Polynomial | Kernel::Linear)
    }

    /// What coordinates are multiplied by, what is summed over them, and what is done to the sum.
    pub fn recipe(&self) -> (f64, Pairing, Profile) {
        let matern = |twice_nu: f64, linear, quadratic| {
            (self.gamma * twice_nu.sqrt(), Pairing::SquaredDifference, Profile::Matern { linear, quadratic })
        };
        match self.kernel {
            Kernel::Rbf => ((self.gamma * LOG2_E).sqrt(), Pairing::SquaredDifference, Profile::Exponential),
            Kernel::Laplacian => (self.gamma * LOG2_E, Pairing::AbsoluteDifference, Profile::Exponential),
            Kernel::Polynomial => {
                (self.gamma.sqrt(), Pairing::Product, Profile::Power { constant: self.coef0, degree: self.degree })
            }
            Kernel::Linear => (1.0, Pairing::Product, Profile::Power { constant: 0.0, degree: 1 }),
            Kernel::Auto => matern(1.0, self.smoothness[0], self.smoothness[1]),
            Kernel::Matern12 => matern(1.0, 0.0, 0.0),
            Kernel::Matern32 => matern(3.0, 1.0, 0.0),
            Kernel::Matern52 => matern(5.0, 1.0, 1.0 / 3.0),
        }
    }
}
