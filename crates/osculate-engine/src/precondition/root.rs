//! A square root of an inverse Hessian, from which proofs, leverages and covariances are all made.

use faer::{Mat, MatRef};

use crate::design::Layout;

/// Steps that are orthonormal under the Hessian, so that their outer products add up to its inverse.
pub struct InverseRoot {
    pub(super) layout: Layout,
    /// The steps side by side, as the outputs of one product with the rows.
    pub basis: Vec<f64>,
    /// The relative error that rounding may have made in the curvature of any direction.
    pub error: f64,
}

impl InverseRoot {
    /// A factor with a larger relative error than this proves nothing.
    pub const LARGEST_ERROR: f64 = 0.01;

    pub fn is_sound(&self) -> bool {
        self.error < Self::LARGEST_ERROR
    }

    /// What each step does to one coefficient.
    pub fn row(&self, coefficient: usize) -> Vec<f64> {
        (0..self.layout.len()).map(|step| self.entry(coefficient, step)).collect()
    }

    /// A copy with a step in each column.
    pub fn to_matrix(&self) -> Mat<f64> {
        Mat::from_fn(self.layout.len(), self.layout.len(), |coefficient, step| self.entry(coefficient, step))
    }

    /// The same without a copy, for one output.
    pub fn as_matrix(&self) -> MatRef<'_, f64> {
        debug_assert_eq!(self.layout.outputs, 1);
        MatRef::from_row_major_slice(&self.basis, self.layout.len(), self.layout.len())
    }

    fn entry(&self, coefficient: usize, step: usize) -> f64 {
        let outputs = self.layout.outputs;
        self.basis[(coefficient / outputs * self.layout.len() + step) * outputs + coefficient % outputs]
    }
}
