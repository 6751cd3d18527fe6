//! Symmetric matrices, by their eigenvalues.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{Col, Mat, MatRef, Par};

/// The eigenvalues of a symmetric matrix, rising, and a column for each. `None` if it is not finite.
pub fn eigenpairs(matrix: MatRef<'_, f64>) -> Option<(Col<f64>, Mat<f64>)> {
    let size = matrix.nrows();
    let mut values = Col::<f64>::zeros(size);
    let mut vectors = Mat::<f64>::zeros(size, size);
    let scratch = self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    let is_solved = matrix.is_all_finite()
        && self_adjoint_evd(
            matrix,
            values.as_diagonal_mut(),
            Some(vectors.as_mut()),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_ok();
    is_solved.then_some((values, vectors))
}

/// A symmetric matrix with its negative eigenvalues set to zero. It is all NaN if the matrix is not finite.
pub fn positive_part(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let size = matrix.nrows();
    let Some((values, vectors)) = eigenpairs(matrix) else { return Mat::full(size, size, f64::NAN) };
    let roots = Mat::from_fn(size, size, |row, column| vectors[(row, column)] * values[column].max(0.0).sqrt());
    &roots * roots.transpose()
}
