//! Passes over sparse rows. Coefficients are feature-major, and scores output-major.

use super::vector::add_scaled_with;
use super::*;
use crate::data::{Csr, with_floats};

/// How many entries ahead a row of coefficients is fetched.
const LOOKAHEAD: usize = 6;

/// Runs `$body` with `$values(range)` giving the stored values, or ones.
macro_rules! with_entries {
    ($matrix:expr, $values:ident => $body:expr) => {
        match &$matrix.values {
            None => {
                let $values = |entries: std::ops::Range<usize>| entries.map(|_| 1.0f64);
                $body
            }
            Some(stored) => with_floats!(stored, stored => {
                let stored = &stored[..];
                let $values = |entries: std::ops::Range<usize>| stored[entries].iter().map(|&value| widen(value));
                $body
            }),
        }
    };
}

#[inline(always)]
fn widen<T: Real>(value: T) -> f64 {
    value.into()
}

/// scores += X weights
pub(crate) fn multiply(matrix: &Csr<'_>, weights: &[f64], outputs: usize, scores: &mut [f64]) {
    if outputs > 1 {
        return vectorised!(simd => multiply_many(simd, matrix, weights, outputs, scores));
    }
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => {
        for (ends, score) in matrix.starts.windows(2).zip(scores) {
            // Two sums halve the chain of additions on long rows.
            let (mut sum, mut other) = (0.0, *score);
            for (&column, value) in columns[ends[0]..ends[1]].iter().zip(values(ends[0]..ends[1])) {
                (sum, other) = (other, sum + value * weights[column as usize]);
            }
            *score = sum + other;
        }
    });
}

/// sums += X' factors
pub(crate) fn add_transposed(matrix: &Csr<'_>, factors: &[f64], outputs: usize, sums: &mut [f64]) {
    if outputs > 1 {
        return vectorised!(simd => add_transposed_many(simd, matrix, factors, outputs, sums));
    }
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => {
        for (ends, &factor) in matrix.starts.windows(2).zip(factors) {
            for (&column, value) in columns[ends[0]..ends[1]].iter().zip(values(ends[0]..ends[1])) {
                sums[column as usize] += value * factor;
            }
        }
    });
}

#[inline(always)]
fn prefetch_row(table: &[f64], outputs: usize, column: Option<&u32>) {
    if let Some(&column) = column {
        for offset in (0..outputs).step_by(8) {
            prefetch(table, column as usize * outputs + offset);
        }
    }
}

#[inline(always)]
fn multiply_many<S: Simd>(simd: S, matrix: &Csr<'_>, weights: &[f64], outputs: usize, scores: &mut [f64]) {
    let (rows, mut sums) = (matrix.rows(), vec![0.0; outputs]);
    for row in 0..rows {
        sums.fill(0.0);
        for (entry, (column, value)) in (matrix.starts[row]..).zip(matrix.row(row)) {
            prefetch_row(weights, outputs, matrix.columns.get(entry + LOOKAHEAD));
            add_scaled_with(simd, &mut sums, value, &weights[column * outputs..]);
        }
        for (output, sum) in sums.iter().enumerate() {
            scores[output * rows + row] += sum;
        }
    }
}

#[inline(always)]
fn add_transposed_many<S: Simd>(simd: S, matrix: &Csr<'_>, factors: &[f64], outputs: usize, sums: &mut [f64]) {
    let (rows, mut of_row) = (matrix.rows(), vec![0.0; outputs]);
    for row in 0..rows {
        for (output, factor) in of_row.iter_mut().enumerate() {
            *factor = factors[output * rows + row];
        }
        for (entry, (column, value)) in (matrix.starts[row]..).zip(matrix.row(row)) {
            prefetch_row(sums, outputs, matrix.columns.get(entry + LOOKAHEAD));
            add_scaled_with(simd, &mut sums[column * outputs..][..outputs], value, &of_row);
        }
    }
}
