//! Rows of numbers, one for each label of a chain, and the sums that the chain's recursions are made of.

use std::ops::{Index, IndexMut};

use fearless_simd::f64x8;

use super::*;

/// Rows are padded to a multiple of this, which is also a cache line.
pub const LANES: usize = 8;

/// A matrix whose rows start on cache lines.
#[derive(Debug)]
pub struct Grid {
    buffer: Vec<f64>,
    offset: usize,
    rows: usize,
    pub width: usize,
}

impl Grid {
    pub fn zeros(rows: usize, labels: usize) -> Self {
        let width = labels.next_multiple_of(LANES);
        let buffer = vec![0.0; rows * width + LANES];
        Self { offset: buffer.as_ptr().align_offset(8 * LANES).min(LANES), buffer, rows, width }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Changes the number of rows, and leaves their contents unspecified.
    pub fn reshape(&mut self, rows: usize) {
        if rows * self.width + LANES > self.buffer.len() {
            *self = Self::zeros(rows, self.width);
        }
        self.rows = rows;
    }

    #[inline(always)]
    pub fn all(&self) -> &[f64] {
        &self.buffer[self.offset..][..self.rows * self.width]
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [f64] {
        &mut self.buffer[self.offset..][..self.rows * self.width]
    }

    /// The row before `row`, to read, and `row`, to write.
    #[inline(always)]
    pub fn step_to(&mut self, row: usize) -> (&[f64], &mut [f64]) {
        let width = self.width;
        let (before, here) = self.all_mut()[(row - 1) * width..][..2 * width].split_at_mut(width);
        (before, here)
    }
}

impl Index<usize> for Grid {
    type Output = [f64];

    #[inline(always)]
    fn index(&self, row: usize) -> &[f64] {
        &self.buffer[self.offset + row * self.width..][..self.width]
    }
}

impl IndexMut<usize> for Grid {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.buffer[self.offset + row * self.width..][..self.width]
    }
}

#[inline(always)]
fn lanes<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    f64x8::from_slice(simd, &values[..LANES])
}

/// `combine` for `N` vectors of columns, which stay in registers.
#[inline(always)]
fn combine_columns<S: Simd, const N: usize>(
    simd: S,
    matrix: &[f64],
    width: usize,
    mut terms: impl Iterator<Item = (usize, f64)>,
    out: &mut [f64],
    add: bool,
) {
    // Two sets of sums halve the chain of dependent additions.
    let mut sums = [[f64x8::splat(simd, 0.0); N]; 2];
    'terms: loop {
        for sums in &mut sums {
            let Some((row, weight)) = terms.next() else { break 'terms };
            let row = &matrix[row.wrapping_mul(width)..][..N * LANES];
            for (slot, sum) in sums.iter_mut().enumerate() {
                *sum = lanes(simd, &row[slot * LANES..]).mul_add(weight, *sum);
            }
        }
    }
    for (slot, out) in out[..N * LANES].chunks_exact_mut(LANES).enumerate() {
        let sum = sums[0][slot] + sums[1][slot];
        if add { sum + lanes(simd, out) } else { sum }.store_slice(out);
    }
}

/// Sets `out` to a weighted sum of rows of `matrix`, or adds that to it. A term is a row and its weight.
#[inline(always)]
pub fn combine<S: Simd>(
    simd: S,
    matrix: &Grid,
    terms: impl Iterator<Item = (usize, f64)> + Clone,
    out: &mut [f64],
    add: bool,
) {
    let width = matrix.width;
    let matrix = matrix.all();
    for (block, out) in out.chunks_mut(3 * LANES).enumerate() {
        let matrix = matrix.get(block * 3 * LANES..).unwrap_or(&[]);
        match out.len() / LANES {
            1 => combine_columns::<S, 1>(simd, matrix, width, terms.clone(), out, add),
            2 => combine_columns::<S, 2>(simd, matrix, width, terms.clone(), out, add),
            _ => combine_columns::<S, 3>(simd, matrix, width, terms.clone(), out, add),
        }
    }
}

/// Sets `out` to `vector` times `matrix`, or adds that to it.
#[inline(always)]
pub fn times_matrix<S: Simd>(simd: S, vector: &[f64], matrix: &Grid, out: &mut [f64], add: bool) {
    combine(simd, matrix, vector[..matrix.rows].iter().copied().enumerate(), out, add);
}

/// Adds to `sums` the outer product of each row of `earlier` with the next row of `later`.
pub fn add_adjacent_products(earlier: &Grid, later: &Grid, sums: &mut Grid) {
    /// Rows that stay in the first cache while every label visits them.
    const BLOCK: usize = 64;
    vectorised!(simd => for start in (1..later.rows).step_by(BLOCK) {
        let end = later.rows.min(start + BLOCK);
        let block = &earlier.all()[(start - 1) * earlier.width..];
        for label in 0..sums.rows {
            let terms = (start..end).map(|row| (row, block[(row - start) * earlier.width + label]));
            combine(simd, later, terms, &mut sums[label], true);
        }
    })
}

/// out[j] += the largest of vector[i] + matrix[i][j]
#[inline(always)]
pub fn add_best_sum<S: Simd>(simd: S, vector: &[f64], matrix: &Grid, out: &mut [f64]) {
    for (block, out) in out.chunks_exact_mut(LANES).enumerate() {
        let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
        for (row, &value) in matrix.all().chunks_exact(matrix.width).zip(vector) {
            best = best.max(lanes(simd, &row[block * LANES..]) + value);
        }
        (best + lanes(simd, out)).store_slice(out);
    }
}

/// target += factor * row
#[inline(always)]
pub fn add_row<S: Simd>(simd: S, target: &mut [f64], factor: f64, row: &[f64]) {
    for (target, row) in target.chunks_exact_mut(LANES).zip(row.chunks_exact(LANES)) {
        lanes(simd, row).mul_add(factor, lanes(simd, target)).store_slice(target);
    }
}

/// Multiplies `target` by `factor` and, label by label, by `row`. Returns the sum of the result.
#[inline(always)]
pub fn multiply_row<S: Simd>(simd: S, target: &mut [f64], factor: f64, row: &[f64]) -> f64 {
    let mut total = f64x8::splat(simd, 0.0);
    for (target, row) in target.chunks_exact_mut(LANES).zip(row.chunks_exact(LANES)) {
        let product = lanes(simd, row) * factor * lanes(simd, target);
        product.store_slice(target);
        total += product;
    }
    total.reduce_sum()
}

#[inline(always)]
pub fn scale_row<S: Simd>(simd: S, row: &mut [f64], factor: f64) {
    for row in row.chunks_exact_mut(LANES) {
        (lanes(simd, row) * factor).store_slice(row);
    }
}

/// Subtracts the largest of the first `labels` entries from all of them, and returns it. The padding becomes
/// minus infinity.
#[inline(always)]
pub fn subtract_largest<S: Simd>(simd: S, row: &mut [f64], labels: usize) -> f64 {
    let places = lanes(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let lowest = f64x8::splat(simd, f64::NEG_INFINITY);
    let last = row.len() - LANES;
    let mut best = places.simd_lt((labels - last) as f64).select(lanes(simd, &row[last..]), lowest);
    best.store_slice(&mut row[last..]);
    for row in row[..last].chunks_exact(LANES) {
        best = best.max(lanes(simd, row));
    }
    let largest = best.reduce_max();
    for row in row.chunks_exact_mut(LANES) {
        (lanes(simd, row) - largest).store_slice(row);
    }
    largest
}

/// Replaces each entry by its exponential.
#[inline(always)]
pub fn exponentiate<S: Simd>(simd: S, values: &mut [f64]) {
    for values in values.chunks_exact_mut(S::f64s::LEN) {
        math::exp::<S>(load(simd, values)).store_slice(values);
    }
}

/// out = left * right, label by label
#[inline(always)]
pub fn multiply_into<S: Simd>(simd: S, out: &mut [f64], left: &[f64], right: &[f64]) {
    for ((out, left), right) in out.chunks_exact_mut(LANES).zip(left.chunks_exact(LANES)).zip(right.chunks_exact(LANES))
    {
        (lanes(simd, left) * lanes(simd, right)).store_slice(out);
    }
}
