//! A copy of sparse data by columns.

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::sparse;
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use super::{Move, RowTerms, Store};
use crate::Result;
use crate::newton::subproblem::{Columns, Subproblem};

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
    fn changes(&self, problem: &Subproblem, moves: &[f64], rows: usize) -> Vec<f64> {
        let mut changes = vec![moves.get(self.features(problem).count()).copied().unwrap_or(0.0); rows];
        for (feature, &by) in self.features(problem).zip(moves).filter(|entry| *entry.1 != 0.0) {
            sparse::add_transposed(&self.0.slice(feature..feature + 1), &[by], 1, &mut changes);
        }
        changes
    }

    fn add_slopes(&self, problem: &mut Subproblem, of_rows: &[f64]) {
        for (&index, at) in problem.indices.iter().zip(&mut problem.coordinates) {
            match index < self.0.rows() {
                true => {
                    sparse::multiply(&self.0.slice(index..index + 1), of_rows, 1, std::slice::from_mut(&mut at.slope))
                }
                false => at.slope += sum(of_rows),
            }
        }
    }

    fn minimise(
        &mut self,
        work: &Work<'_>,
        problem: &Subproblem,
        terms: RowTerms,
        accuracy: f64,
    ) -> Result<Option<Move>> {
        let mut problem = problem.clone();
        self.add_slopes(&mut problem, &terms.slopes);
        let moves = Columns::new(&self.0, self.features(&problem), &terms.curvatures, &problem)
            .minimise(work, &problem, accuracy)?;
        let changes = self.changes(&problem, &moves, terms.slopes.len());
        Ok(Some(Move { changes, promised: -problem.change(&moves), moves, left: f64::INFINITY }))
    }
}
