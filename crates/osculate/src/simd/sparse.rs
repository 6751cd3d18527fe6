//! Passes over sparse rows. Coefficients are feature-major, and scores output-major.

use fearless_simd::f64x8;

use super::vector::add_scaled_with;
use super::*;
use crate::data::{Csr, with_floats};

/// How many entries ahead a row of coefficients is fetched.
const LOOKAHEAD: usize = 6;
/// Entries that a loop takes at once.
const UNROLLED: usize = 4;
/// Outputs whose coefficients fill a cache line. Exactly so many have routines of their own.
pub(crate) const CHUNK: usize = 8;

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
        return multiply_many(matrix, weights, outputs, scores);
    }
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => {
        for (ends, score) in matrix.starts.windows(2).zip(scores) {
            let ((groups, rest), mut sums) = (columns[ends[0]..ends[1]].as_chunks::<UNROLLED>(), [0.0; UNROLLED]);
            for (group, first) in groups.iter().zip((ends[0]..).step_by(UNROLLED)) {
                for ((sum, &column), value) in sums.iter_mut().zip(group).zip(values(first..first + UNROLLED)) {
                    *sum += value * weights[column as usize];
                }
            }
            for (&column, value) in rest.iter().zip(values(ends[1] - rest.len()..ends[1])) {
                *score += value * weights[column as usize];
            }
            *score += (sums[0] + sums[2]) + (sums[1] + sums[3]);
        }
    });
}

/// sums += X' factors
pub(crate) fn add_transposed(matrix: &Csr<'_>, factors: &[f64], outputs: usize, sums: &mut [f64]) {
    if outputs > 1 {
        return add_transposed_many(matrix, factors, outputs, sums);
    }
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => {
        for (ends, &factor) in matrix.starts.windows(2).zip(factors) {
            let (groups, rest) = columns[ends[0]..ends[1]].as_chunks::<UNROLLED>();
            for (group, first) in groups.iter().zip((ends[0]..).step_by(UNROLLED)) {
                for (&column, value) in group.iter().zip(values(first..first + UNROLLED)) {
                    sums[column as usize] += value * factor;
                }
            }
            for (&column, value) in rest.iter().zip(values(ends[1] - rest.len()..ends[1])) {
                sums[column as usize] += value * factor;
            }
        }
    });
}

#[inline(always)]
fn prefetch_row(table: &[f64], outputs: usize, row: Option<usize>) {
    if let Some(row) = row {
        for offset in (0..outputs).step_by(8) {
            prefetch(table, row * outputs + offset);
        }
    }
}

/// Whether X'u is better found by columns. Each row of a large table is then written once, and not once an entry.
pub(crate) fn goes_by_columns(width: usize, entries: usize, outputs: usize) -> bool {
    outputs >= 16 && width * outputs > 1 << 19 && entries * outputs > 32 * width
}

fn multiply_many(matrix: &Csr<'_>, weights: &[f64], outputs: usize, scores: &mut [f64]) {
    let mut sums = vec![0.0; scores.len()];
    match outputs {
        CHUNK => vectorised!(simd => gather_lines(simd, matrix, weights.as_chunks().0, sums.as_chunks_mut().0)),
        _ => vectorised!(simd => gather_rows::<_, true>(simd, matrix, weights, outputs, &mut sums)),
    }
    for (output, scores) in scores.chunks_exact_mut(matrix.rows().max(1)).enumerate() {
        scores.iter_mut().zip(sums[output..].iter().step_by(outputs)).for_each(|(score, sum)| *score += sum);
    }
}

fn add_transposed_many(matrix: &Csr<'_>, factors: &[f64], outputs: usize, sums: &mut [f64]) {
    let (rows, mut of_rows) = (matrix.rows(), Vec::with_capacity(factors.len()));
    (0..rows).for_each(|row| of_rows.extend(factors[row..].iter().step_by(rows)));
    if outputs == CHUNK {
        vectorised!(simd => scatter_lines(simd, matrix, of_rows.as_chunks().0, sums.as_chunks_mut().0));
    } else if goes_by_columns(matrix.width, matrix.entries(0..rows).len(), outputs) {
        let columns = Csr::from_columns(matrix.width, rows, |row| matrix.row(row));
        vectorised!(simd => gather_rows::<_, false>(simd, &columns, &of_rows, outputs, sums));
    } else {
        vectorised!(simd => scatter_rows(simd, matrix, &of_rows, outputs, sums));
    }
}

/// Starts loading the line that will be needed some entries after `entry`.
#[inline(always)]
fn prefetch_line(columns: &[u32], entry: usize, table: &[[f64; CHUNK]]) {
    prefetch_near(table, columns.get(entry + 4 * LOOKAHEAD).map_or(0, |&column| column as usize));
}

/// sums = X table
#[inline(always)]
fn gather_lines<S: Simd>(simd: S, matrix: &Csr<'_>, table: &[[f64; CHUNK]], sums: &mut [[f64; CHUNK]]) {
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => for (ends, out) in matrix.starts.windows(2).zip(sums) {
        let (mut sum, mut other) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for (entry, value) in (ends[0]..ends[1]).zip(values(ends[0]..ends[1])) {
            prefetch_line(columns, entry, table);
            (sum, other) = (other, f64x8::from_slice(simd, &table[columns[entry] as usize]).mul_add(value, sum));
        }
        (sum + other).store_slice(out);
    });
}

/// sums += X' table
#[inline(always)]
fn scatter_lines<S: Simd>(simd: S, matrix: &Csr<'_>, table: &[[f64; CHUNK]], sums: &mut [[f64; CHUNK]]) {
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => for (ends, factors) in matrix.starts.windows(2).zip(table) {
        let factors = f64x8::from_slice(simd, factors);
        for (entry, value) in (ends[0]..ends[1]).zip(values(ends[0]..ends[1])) {
            prefetch_line(columns, entry, sums);
            let sum = &mut sums[columns[entry] as usize];
            factors.mul_add(value, f64x8::from_slice(simd, sum)).store_slice(sum);
        }
    });
}

/// sums += X table, both row-major. `FAR` says that `table` is the one out of cache, and not `sums`.
#[inline(always)]
fn gather_rows<S: Simd, const FAR: bool>(simd: S, matrix: &Csr<'_>, table: &[f64], outputs: usize, sums: &mut [f64]) {
    let (lanes, mut soon) = (S::f64s::LEN, 0);
    let (whole, value) =
        (outputs / lanes * lanes, |entry| matrix.values.as_ref().map_or(1.0, |values| values.get(entry)));
    let source = |entry: usize| &table[matrix.columns[entry] as usize * outputs..][..outputs];
    for row in 0..matrix.rows() {
        let mut entries = matrix.entries(row..row + 1);
        if !FAR && !entries.is_empty() {
            soon = (soon + 1).max(row + 2 * LOOKAHEAD);
            soon += matrix
                .starts
                .get(soon..)
                .and_then(|rest| rest.windows(2).position(|ends| ends[0] < ends[1]))
                .unwrap_or(matrix.rows());
            prefetch_row(sums, outputs, Some(soon));
        }
        let sums = &mut sums[row * outputs..][..outputs];
        while !entries.is_empty() {
            let (first, count) = (entries.start, if entries.len() >= 4 { 4 } else { 1 });
            entries.start += count;
            for entry in (first..first + count).filter(|_| FAR) {
                prefetch_row(table, outputs, matrix.columns.get(entry + LOOKAHEAD).map(|&column| column as usize));
            }
            if count == 1 {
                add_scaled_with(simd, sums, value(first), source(first));
                continue;
            }
            // Four rows at once share the loads and stores of the sums.
            let values = [value(first), value(first + 1), value(first + 2), value(first + 3)];
            let rows = [source(first), source(first + 1), source(first + 2), source(first + 3)];
            for start in (0..whole).step_by(lanes) {
                let mut total = load(simd, &sums[start..]);
                for (row, value) in rows.into_iter().zip(values) {
                    total = load(simd, &row[start..]).mul_add(value, total);
                }
                total.store_slice(&mut sums[start..start + lanes]);
            }
            for output in whole..outputs {
                sums[output] += rows.into_iter().zip(values).map(|(row, value)| value * row[output]).sum::<f64>();
            }
        }
    }
}

/// sums += X' table, both row-major.
#[inline(always)]
fn scatter_rows<S: Simd>(simd: S, matrix: &Csr<'_>, table: &[f64], outputs: usize, sums: &mut [f64]) {
    for (row, factors) in table.chunks_exact(outputs).enumerate() {
        for (entry, (column, value)) in (matrix.starts[row]..).zip(matrix.row(row)) {
            prefetch_row(sums, outputs, matrix.columns.get(entry + LOOKAHEAD).map(|&column| column as usize));
            add_scaled_with(simd, &mut sums[column * outputs..][..outputs], value, factors);
        }
    }
}
