//! Products of a dense block with a few outputs, which fit one vector. A general matrix product would spend more on
//! packing the block than on multiplying it.

use fearless_simd::f64x8;

use super::*;

pub const MOST_OUTPUTS: usize = 8;
/// Rows, or columns, whose sums are in registers at once.
const TILE: usize = 6;

type Line = [f64; MOST_OUTPUTS];

/// scores += X weights, with `weights` feature-major and `scores` output-major.
pub fn multiply(block: &[f64], weights: &[f64], outputs: usize, scores: &mut [f64]) {
    let line = |weights: &[f64]| std::array::from_fn(|output| weights.get(output).copied().unwrap_or(0.0));
    let weights: Vec<Line> = weights.chunks_exact(outputs).map(line).collect();
    let width = weights.len();
    let rows = scores.len() / outputs;
    vectorised!(simd => for first in (0..rows).step_by(TILE) {
        // A last tile that is short repeats its last row.
        let tile: [&[f64]; TILE] = std::array::from_fn(|row| &block[(first + row).min(rows - 1) * width..][..width]);
        let mut sums = [f64x8::splat(simd, 0.0); TILE];
        for (column, weights) in weights.iter().enumerate() {
            prefetch(block, (first + 4 * TILE) * width + TILE * column);
            let weights = f64x8::from_slice(simd, weights);
            for row in 0..TILE {
                sums[row] = weights.mul_add(tile[row][column], sums[row]);
            }
        }
        let mut lines = [[0.0; MOST_OUTPUTS]; TILE];
        for row in 0..TILE {
            sums[row].store_slice(&mut lines[row]);
        }
        for (output, scores) in scores.chunks_exact_mut(rows).enumerate() {
            scores[first..].iter_mut().zip(&lines).for_each(|(score, line)| *score += line[output]);
        }
    });
}

/// sums += X' factors, the transpose of `multiply`.
pub fn add_transposed(block: &[f64], factors: &[f64], outputs: usize, sums: &mut [f64]) {
    let (width, rows) = (sums.len() / outputs, factors.len() / outputs);
    let mut lines: Vec<Line> = vec![[0.0; MOST_OUTPUTS]; rows];
    for (output, factors) in factors.chunks_exact(rows.max(1)).enumerate() {
        lines.iter_mut().zip(factors).for_each(|(line, &factor)| line[output] = factor);
    }
    vectorised!(simd => for first in (0..width).step_by(TILE) {
        // A last tile that is short overlaps the one before it.
        let start = first.min(width - TILE);
        let mut totals = [f64x8::splat(simd, 0.0); TILE];
        for (row, factors) in block.chunks_exact(width).zip(&lines) {
            let values = &row[start..start + TILE];
            let factors = f64x8::from_slice(simd, factors);
            for column in 0..TILE {
                totals[column] = factors.mul_add(values[column], totals[column]);
            }
        }
        let mut found = [[0.0; MOST_OUTPUTS]; TILE];
        for column in 0..TILE {
            totals[column].store_slice(&mut found[column]);
        }
        for (sums, line) in sums[first * outputs..].chunks_exact_mut(outputs).zip(&found[first - start..]) {
            sums.iter_mut().zip(line).for_each(|(sum, total)| *sum += total);
        }
    });
}

/// Whether these routines can take a block.
pub fn suits(width: usize, outputs: usize) -> bool {
    outputs <= MOST_OUTPUTS && width >= TILE
}
