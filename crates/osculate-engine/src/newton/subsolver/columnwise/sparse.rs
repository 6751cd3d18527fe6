//! A copy of sparse data by columns.

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::sparse;
use osculate_numerics::work::Work;

use super::Store;
use crate::Result;
use crate::newton::subproblem::{Columns, Descent, Subproblem};

/// The bytes of an entry: by columns, by rows, and in a working set or the sums of the threads.
pub const ENTRY_BYTES: f64 = 44.0;

/// A row for each feature.
pub struct SparseColumns(pub Csr<'static>);

impl SparseColumns {
    fn features<'a>(&'a self, problem: &'a Subproblem) -> impl Iterator<Item = usize> + 'a {
        problem.indices.iter().copied().filter(|&index| index < self.0.rows())
    }
}

impl Store for SparseColumns {
    fn add_changes(&self, problem: &Subproblem, moves: &[f64], scores: &mut [f64]) {
        for (feature, &by) in self.features(problem).zip(moves).filter(|entry| *entry.1 != 0.0) {
            sparse::add_transposed(&self.0.slice(feature..feature + 1), &[by], 1, scores);
        }
    }

    fn slopes(&self, problem: &Subproblem, of_rows: &[f64]) -> Vec<f64> {
        let slope = |feature: usize| {
            let mut slope = [0.0];
            sparse::multiply(&self.0.slice(feature..feature + 1), of_rows, 1, &mut slope);
            slope[0]
        };
        self.features(problem).map(slope).collect()
    }

    fn minimise(
        &mut self,
        work: &Work<'_>,
        problem: &Subproblem,
        curvatures: Vec<f64>,
        accuracy: f64,
    ) -> Result<Option<Descent>> {
        Columns::new(&self.0, self.features(problem), &curvatures, problem).minimise(work, problem, accuracy).map(Some)
    }
}
