//! How the solver's coefficients give those of the design's own features.

use std::borrow::Cow;
use std::sync::Arc;

use super::KernelBasis;
use crate::design::SplineBasis;

#[derive(Clone, Default)]
pub enum Basis {
    #[default]
    Identity,
    /// Whitened, so that the norm of the kernel's space is a plain ridge.
    Kernel(Arc<KernelBasis>),
    /// Of smooth functions, whose penalties are diagonal.
    Splines(Arc<SplineBasis>),
}

impl Basis {
    pub fn is_identity(&self) -> bool {
        matches!(self, Self::Identity)
    }

    pub fn is_kernel(&self) -> bool {
        self.kernel().is_some()
    }

    pub fn kernel(&self) -> Option<&KernelBasis> {
        if let Self::Kernel(basis) = self { Some(basis) } else { None }
    }

    pub fn splines(&self) -> Option<&SplineBasis> {
        if let Self::Splines(basis) = self { Some(basis) } else { None }
    }

    /// The design's coefficients. Each feature has `height` numbers side by side.
    pub fn lift<'c>(&self, coefficients: &'c [f64], height: usize) -> Cow<'c, [f64]> {
        match self {
            Self::Identity => coefficients.into(),
            Self::Kernel(basis) => {
                let mut dual = coefficients.to_vec();
                basis.to_dual(&mut dual, height);
                dual.into()
            }
            Self::Splines(basis) => basis.lift(coefficients).into(),
        }
    }

    /// The transpose of `lift`: from sums over the design's features to sums over the solver's.
    pub fn project(&self, sums: &mut Vec<f64>, height: usize) {
        match self {
            Self::Identity => {}
            Self::Kernel(basis) => basis.whiten(sums, height),
            Self::Splines(basis) => *sums = basis.project(sums),
        }
    }
}
