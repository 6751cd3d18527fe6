//! The Hessian of the coefficients, bordered by the parameters of the loss itself, through its Schur complement.

use faer::{Mat, MatRef};
use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::work::Work;

use crate::Result;
use crate::pass::NuisanceSums;

/// A squared pivot below this share of its diagonal entry has no digits left.
const FLOOR: f64 = 1e-13;

/// What the parameters add to a root of the inverse Hessian.
pub struct Border {
    /// A step in each column, which moves the parameters and lets the coefficients follow. The coefficients come first.
    /// They are orthonormal under the Hessian of both, and orthogonal to any step of the coefficients alone.
    pub steps: Mat<f64>,
    /// False where the loss curves downwards, and the steps are only of a safe length.
    pub is_definite: bool,
}

impl Border {
    /// `responses` has the inverse Hessian of the coefficients, times their second derivatives with each parameter.
    pub fn new(work: &Work<'_>, responses: MatRef<'_, f64>, shape: &NuisanceSums) -> Result<Self> {
        let (size, count) = responses.shape();
        let explained = shape.cross_matrix().transpose() * responses;
        let mut factor = Lower::zeros(count);
        for (row, column) in (0..count).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            factor[(row, column)] = shape.hessian[(row, column)] - explained[(row, column)];
        }
        let is_definite = factor.diagonal().iter().all(|&entry| entry > 0.0) && cholesky(work, &mut factor, FLOOR)?;
        if !is_definite {
            factor = Lower::zeros(count);
            for (index, slope) in shape.slopes.iter().enumerate() {
                let curvature = slope.abs().max(shape.hessian[(index, index)].abs());
                factor[(index, index)] = curvature.max(f64::MIN_POSITIVE).sqrt();
            }
        }
        let inverse = factor.inverse(work)?;
        let own = Mat::from_fn(count, count, |row, column| if row <= column { inverse[(column, row)] } else { 0.0 });
        let mut steps = Mat::zeros(size + count, count);
        steps.get_mut(..size, ..).copy_from(-(responses * &own));
        steps.get_mut(size.., ..).copy_from(own);
        Ok(Self { steps, is_definite })
    }

    /// `root` has steps of the coefficients alone that are orthonormal under their Hessian.
    pub fn of_root(work: &Work<'_>, root: MatRef<'_, f64>, shape: &NuisanceSums) -> Result<Self> {
        Self::new(work, (root * (root.transpose() * shape.cross_matrix())).as_ref(), shape)
    }

    /// That root with these steps after it.
    pub fn beside(&self, root: MatRef<'_, f64>) -> Mat<f64> {
        let mut steps = Mat::zeros(self.steps.nrows(), root.ncols() + self.steps.ncols());
        steps.get_mut(..root.nrows(), ..root.ncols()).copy_from(root);
        steps.get_mut(.., root.ncols()..).copy_from(&self.steps);
        steps
    }

    /// The rows of the steps that are the parameters'.
    pub fn of_parameters(&self) -> MatRef<'_, f64> {
        self.steps.get(self.steps.nrows() - self.steps.ncols().., ..)
    }
}
