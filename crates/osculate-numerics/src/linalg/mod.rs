//! Dense factorisations on faer's kernels, threaded on our pool and open to cancellation.

mod cholesky;
mod conjugate_gradients;
mod eigen;
mod reorthogonalise;

use std::ops::{Index, IndexMut};

pub use cholesky::{cholesky, cholesky_skipping, pivoted_cholesky};
pub use conjugate_gradients::{ConjugateGradients, Stop};
pub use eigen::{eigenpairs, positive_part};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, MatMut, MatRef, Par};
pub use reorthogonalise::{Products, Reorthogonalisation, Reorthogonalised};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::simd::vector::{add_scaled, add_scaled_with, dot, dot_with, sum};
use crate::simd::{Real, Simd, product, vectorised};
use crate::work::Work;

/// A square column-major matrix of which only the lower triangle counts: symmetric, or a triangular factor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lower<T = f64> {
    pub size: usize,
    pub values: Vec<T>,
}

impl<T> Index<(usize, usize)> for Lower<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.values[column * self.size + row]
    }
}

impl<T> IndexMut<(usize, usize)> for Lower<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.values[column * self.size + row]
    }
}

impl<T: Real> Lower<T> {
    pub fn zeros(size: usize) -> Self {
        Self { size, values: vec![T::of(0.0); size * size] }
    }

    /// A copy of a square matrix.
    pub fn of(matrix: MatRef<'_, T>) -> Self {
        Self { size: matrix.nrows(), values: matrix.col_iter().flat_map(|column| column.iter().copied()).collect() }
    }

    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.values, self.size, self.size)
    }

    /// Column `index`, from the diagonal down.
    pub fn below(&self, index: usize) -> &[T] {
        &self.values[index * self.size + index..(index + 1) * self.size]
    }

    pub fn below_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * self.size + index..(index + 1) * self.size]
    }

    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.size).map(|index| self[(index, index)].into()).collect()
    }

    /// Reads the matrix as symmetric.
    pub fn mirrored(&self, row: usize, column: usize) -> T {
        self[(row.max(column), row.min(column))]
    }

    pub fn mirrored_mut(&mut self, row: usize, column: usize) -> &mut T {
        &mut self[(row.max(column), row.min(column))]
    }

    /// The symmetric matrix of the given rows and columns, in their order.
    pub fn reordered(&self, order: &[usize]) -> Self {
        let values = order.iter().flat_map(|&column| order.iter().map(move |&row| self.mirrored(row, column)));
        let mut reordered = Self { size: order.len(), values: Vec::with_capacity(order.len().pow(2)) };
        reordered.values.extend(values);
        reordered
    }

    /// Adds the outer product of each row of `rows`.
    pub fn add_outer_products(&mut self, rows: &[T]) {
        product::add_outer_products(rows, self.size, &mut self.values);
    }

    /// Multiplies each row of `rows`, as a vector, by this triangle.
    pub fn times_rows(&self, rows: &[T], out: &mut Vec<T>) {
        out.clear();
        out.resize(rows.len(), T::of(0.0));
        product::add_triangle_products(&self.values, rows, self.size, out);
    }

    pub fn converted<U: Real>(&self) -> Lower<U> {
        Lower { size: self.size, values: self.values.iter().map(|&value| U::of(value.into())).collect() }
    }
}

impl Lower {
    /// Solves L x = b in place. A shorter `vector` is solved by the leading corner.
    pub fn solve(&self, vector: &mut [f64]) {
        vectorised!(simd => self.solve_with(simd, vector));
    }

    #[inline(always)]
    fn solve_with<S: Simd>(&self, simd: S, vector: &mut [f64]) {
        let size = self.size.min(vector.len());
        for index in 0..size {
            let column = &self.below(index)[..size - index];
            vector[index] /= column[0];
            let factor = -vector[index];
            add_scaled_with(simd, &mut vector[index + 1..size], factor, &column[1..]);
        }
    }

    /// Solves L' x = b in place.
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        vectorised!(simd => self.solve_transposed_with(simd, vector));
    }

    #[inline(always)]
    fn solve_transposed_with<S: Simd>(&self, simd: S, vector: &mut [f64]) {
        let size = self.size.min(vector.len());
        for index in (0..size).rev() {
            let column = &self.below(index)[..size - index];
            vector[index] = (vector[index] - dot_with(simd, &column[1..], &vector[index + 1..])) / column[0];
        }
    }

    /// Solves L L' x = b in place.
    pub fn solve_factored(&self, vector: &mut [f64]) {
        self.solve(vector);
        self.solve_transposed(vector);
    }

    /// Solves by L, or by its transpose, for several vectors that have their entries side by side.
    pub fn solve_side_by_side(&self, vectors: &mut [f64], transposed: bool) {
        let count = vectors.len() / self.size;
        let mut columns = MatRef::from_row_major_slice(vectors, self.size, count).to_owned();
        match transposed {
            true => solve_upper_triangular_in_place(self.view().transpose(), columns.as_mut(), Par::Seq),
            false => solve_lower_triangular_in_place(self.view(), columns.as_mut(), Par::Seq),
        }
        MatMut::from_row_major_slice_mut(vectors, self.size, count).copy_from(&columns);
    }

    /// Solves L L' x = b for several such vectors, which the threads share.
    pub fn solve_factored_side_by_side(&self, work: &Work<'_>, vectors: &mut [f64]) {
        let count = vectors.len() / self.size;
        let mut columns: Vec<f64> =
            (0..count).flat_map(|column| vectors[column..].iter().step_by(count).copied()).collect();
        let share = count.div_ceil(work.parts_for((self.values.len() * count) as f64 / 10.0));
        drop(work.each(columns.chunks_mut(share * self.size), |_, columns| {
            let count = columns.len() / self.size;
            let mut columns = MatMut::from_column_major_slice_mut(columns, self.size, count);
            solve_lower_triangular_in_place(self.view(), columns.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(self.view().transpose(), columns, Par::Seq);
            Ok(())
        }));
        MatMut::from_row_major_slice_mut(vectors, self.size, count)
            .copy_from(MatRef::from_column_major_slice(&columns, self.size, count));
    }

    /// The inverse of this triangle.
    pub fn inverse(&self, work: &Work<'_>) -> Result<Self> {
        const PANEL: usize = 128;
        let size = self.size;
        let mut inverse = Self { size, values: work.filled(0.0, size * size) };
        let panels = inverse.values.chunks_mut((PANEL * size).max(1)).enumerate();
        work.each(deal(panels, work.parts_for((size as f64).powi(3) / 30.0)), |part, panels| {
            for (index, panel) in panels {
                part.check()?;
                let first = index * PANEL;
                let width = panel.len() / size;
                (0..width).for_each(|column| panel[column * size + first + column] = 1.0);
                let panel = MatMut::from_column_major_slice_mut(panel, size, width).get_mut(first.., ..);
                solve_lower_triangular_in_place(self.view().get(first.., first..), panel, Par::Seq);
            }
            Ok(())
        })?;
        Ok(inverse)
    }

    /// The trace of the inverse of L L', were that scaled to a unit diagonal, given the inverse of this triangle L.
    pub fn condition(&self, inverse: &Self) -> f64 {
        let squares = self.row_squares();
        (0..self.size).map(|column| squares[column] * dot(inverse.below(column), inverse.below(column))).sum()
    }

    /// The squared length of each row of this triangle.
    pub fn row_squares(&self) -> Vec<f64> {
        let mut squares = vec![0.0; self.size];
        for column in 0..self.size {
            squares[column..].iter_mut().zip(self.below(column)).for_each(|(sum, value)| *sum += value * value);
        }
        squares
    }

    /// The sum of the outer products of this triangle's rows, each followed by a 1 if asked, in single precision.
    pub fn row_products(&self, work: &Work<'_>, with_one: bool) -> Result<Lower<f32>> {
        const PANEL: usize = 128;
        let size = self.size;
        let stride = self.size + usize::from(with_one);
        let mut triangle = Lower::<f32>::zeros(size);
        let mut products = Lower::zeros(stride);
        for index in 0..size {
            // Products of tiny entries would be subnormal, and slow.
            let rounded = self.below(index).iter().map(|&value| if value.abs() < 1e-15 { 0.0 } else { value as f32 });
            triangle.below_mut(index).iter_mut().zip(rounded).for_each(|(out, value)| *out = value);
        }
        let panels = products.values[..size * stride].chunks_mut(PANEL * stride).enumerate();
        work.each(deal(panels, work.parts_for((size as f64).powi(3) / 60.0)), |part, panels| {
            for (index, panel) in panels {
                part.check()?;
                let first = index * PANEL;
                let width = panel.len() / stride;
                let rest = triangle.view().get(first.., first..);
                let full = BlockStructure::Rectangular;
                let panel = MatMut::from_column_major_slice_mut(panel, stride, width).get_mut(first..size, ..);
                let upper = BlockStructure::TriangularUpper;
                let columns = rest.get(.., ..width);
                triangular::matmul(panel, full, Accum::Replace, rest.transpose(), upper, columns, full, 1.0, Par::Seq);
            }
            Ok(())
        })?;
        if with_one {
            (0..size).for_each(|column| products[(size, column)] = sum(self.below(column)) as f32);
            products[(size, size)] = size as f32;
        }
        Ok(products)
    }

    /// Adds `weight` times the outer product of a sparse vector, whose entries are in order.
    #[inline]
    pub fn scatter(&mut self, entries: &[(usize, f64)], weight: f64) {
        for (index, &(column, value)) in entries.iter().enumerate() {
            let sums = &mut self.values[column * self.size..][..self.size];
            let factor = weight * value;
            entries[index..].iter().for_each(|&(row, other)| sums[row] += factor * other);
        }
    }

    pub fn add(&mut self, other: &Self) {
        (0..self.size).for_each(|index| add_scaled(self.below_mut(index), 1.0, other.below(index)));
    }

    /// The leading `size` rows and columns.
    pub fn truncate(&mut self, size: usize) {
        for column in 1..size {
            self.values.copy_within(column * self.size..column * self.size + size, column * size);
        }
        self.values.truncate(size * size);
        self.values.shrink_to_fit();
        self.size = size;
    }
}

/// A diagonal entry that can be divided by. A coefficient with no curvature at all needs some number.
pub fn usable(diagonal: f64) -> f64 {
    const LEAST: f64 = 1e-300;
    if diagonal > LEAST && diagonal.is_finite() { diagonal } else { 1.0 }
}

/// Deals items out back and forth, which evens out work that shrinks from one item to the next.
pub fn deal<T>(items: impl Iterator<Item = T>, hands: usize) -> Vec<Vec<T>> {
    let mut dealt: Vec<Vec<T>> = (0..hands).map(|_| Vec::new()).collect();
    for (index, item) in items.enumerate() {
        let turn = index % (2 * hands);
        dealt[turn.min(2 * hands - 1 - turn)].push(item);
    }
    dealt.retain(|hand| !hand.is_empty());
    dealt
}
