//! Passes over sparse rows. Coefficients are feature-major, and scores output-major.

use fearless_simd::f64x8;

use super::vector::add_scaled_with;
use super::*;
use crate::matrix::Csr;
use crate::with_floats;

/// How many entries ahead a row of coefficients is fetched.
const LOOKAHEAD: usize = 6;
/// Outputs whose coefficients fill a cache line. Exactly so many have routines of their own.
pub const CHUNK: usize = 8;

/// Runs `$body` with `$values` as the stored values, or as ones.
macro_rules! with_entries {
    ($matrix:expr, $values:ident => $body:expr) => {
        match &$matrix.values {
            None => {
                let $values = Ones;
                $body
            }
            Some(stored) => with_floats!(stored, stored => {
                let $values = &stored[..];
                $body
            }),
        }
    };
}

trait Entries: Copy {
    /// The values of `N` entries, from `first` on.
    fn at<const N: usize>(self, first: usize) -> [f64; N];
}

#[derive(Clone, Copy)]
struct Ones;

impl Entries for Ones {
    #[inline(always)]
    fn at<const N: usize>(self, _: usize) -> [f64; N] {
        [1.0; N]
    }
}

impl<T: Real> Entries for &[T] {
    #[inline(always)]
    fn at<const N: usize>(self, first: usize) -> [f64; N] {
        let values = &self[first..first + N];
        let mut widened = [0.0; N];
        for place in 0..N {
            widened[place] = values[place].into();
        }
        widened
    }
}

/// scores += X weights
pub fn multiply(matrix: &Csr<'_>, weights: &[f64], outputs: usize, scores: &mut [f64]) {
    if outputs > 1 {
        return multiply_many(matrix, weights, outputs, scores);
    }
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => for (ends, score) in matrix.starts.windows(2).zip(scores) {
        let (groups, rest) = columns[ends[0]..ends[1]].as_chunks();
        let mut entry = ends[0];
        // Two sums halve the chain of additions on long rows.
        let mut sum = *score;
        let mut other = 0.0;
        for &[a, b, c, d] in groups {
            let value = values.at::<4>(entry);
            sum += value[0] * weights[a as usize] + value[1] * weights[b as usize];
            other += value[2] * weights[c as usize] + value[3] * weights[d as usize];
            entry += 4;
        }
        for &column in rest {
            sum += values.at::<1>(entry)[0] * weights[column as usize];
            entry += 1;
        }
        *score = sum + other;
    });
}

/// sums += X' factors
pub fn add_transposed(matrix: &Csr<'_>, factors: &[f64], outputs: usize, sums: &mut [f64]) {
    if outputs > 1 {
        return add_transposed_many(matrix, factors, outputs, sums);
    }
    let columns = &matrix.columns[..];
    with_entries!(matrix, values => for (ends, &factor) in matrix.starts.windows(2).zip(factors) {
        let (groups, rest) = columns[ends[0]..ends[1]].as_chunks();
        let mut entry = ends[0];
        for &[a, b, c, d] in groups {
            let value = values.at::<4>(entry);
            sums[a as usize] += value[0] * factor;
            sums[b as usize] += value[1] * factor;
            sums[c as usize] += value[2] * factor;
            sums[d as usize] += value[3] * factor;
            entry += 4;
        }
        for &column in rest {
            sums[column as usize] += values.at::<1>(entry)[0] * factor;
            entry += 1;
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
pub fn goes_by_columns(width: usize, entries: usize, outputs: usize) -> bool {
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
    let rows = matrix.rows();
    let mut of_rows = Vec::with_capacity(factors.len());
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
        for entry in ends[0]..ends[1] {
            let [value] = values.at(entry);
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
        for entry in ends[0]..ends[1] {
            let [value] = values.at(entry);
            prefetch_line(columns, entry, sums);
            let sum = &mut sums[columns[entry] as usize];
            factors.mul_add(value, f64x8::from_slice(simd, sum)).store_slice(sum);
        }
    });
}

/// sums += X table, both row-major. `FAR` says that `table` is the one out of cache, and not `sums`.
#[inline(always)]
fn gather_rows<S: Simd, const FAR: bool>(simd: S, matrix: &Csr<'_>, table: &[f64], outputs: usize, sums: &mut [f64]) {
    let lanes = S::f64s::LEN;
    let mut soon = 0;
    let whole = outputs / lanes * lanes;
    let value = |entry| matrix.values.as_ref().map_or(1.0, |values| values.get(entry));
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
            let first = entries.start;
            let count = if entries.len() >= 4 { 4 } else { 1 };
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
