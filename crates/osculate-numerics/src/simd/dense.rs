//! Passes over a block of dense rows. Sums are in double precision, whatever the block holds.

use super::vector::{add_scaled_with, dot_with};
use super::*;

/// scores += X weights. With `stream`, the first half of the next block is fetched meanwhile.
pub fn multiply<T: Real>(block: &[T], weights: &[f64], scores: &mut [f64], stream: bool) {
    vectorised!(simd => multiply_with(simd, block, weights, scores, if stream { block.len() } else { 0 }));
}

/// sums += X' factors. With `stream`, the second half of the next block is fetched, so the bus is never idle.
pub fn add_transposed<T: Real>(block: &[T], factors: &[f64], sums: &mut [f64], stream: bool) {
    vectorised!(simd => add_transposed_with(simd, block, factors, sums, if stream { 3 * block.len() / 2 } else { 0 }));
}

#[inline(always)]
fn four_rows<T>(rows: &[T], width: usize) -> [&[T]; 4] {
    [&rows[..width], &rows[width..][..width], &rows[2 * width..][..width], &rows[3 * width..][..width]]
}

#[inline(always)]
fn multiply_with<S: Simd, T: Real>(simd: S, block: &[T], weights: &[f64], scores: &mut [f64], ahead: usize) {
    let width = weights.len();
    let lanes = S::f64s::LEN;
    if width < lanes {
        for (column, weight) in weights.iter().enumerate() {
            let values = block.chunks_exact(width).map(|row| row[column].into());
            scores.iter_mut().zip(values).for_each(|(score, value): (_, f64)| *score += weight * value);
        }
        return;
    }
    let grouped = scores.len() / 4 * 4;
    if grouped > 0 {
        // The last vector overlaps the one before it, and its repeated lanes have no weight.
        let whole = (width - 1) / lanes * lanes;
        let last = width - lanes;
        let tail = S::f64s::from_fn(simd, |lane| if last + lane < whole { 0.0 } else { weights[last + lane] });
        for (index, (rows, scores)) in block.chunks_exact(4 * width).zip(scores.chunks_exact_mut(4)).enumerate() {
            let rows = four_rows(rows, width);
            let mut next = prefetch_quarters(block, ahead + width * index, lanes);
            let mut sums = [tail; 4];
            for row in 0..4 {
                sums[row] *= load(simd, &rows[row][last..]);
            }
            let vectors = weights[..whole].chunks_exact(lanes).zip(rows[0].chunks_exact(lanes));
            let vectors = vectors.zip(rows[1].chunks_exact(lanes)).zip(rows[2].chunks_exact(lanes));
            for ((((weight, a), b), c), d) in vectors.zip(rows[3].chunks_exact(lanes)) {
                let weight = load(simd, weight);
                for (sum, values) in sums.iter_mut().zip([a, b, c, d]) {
                    *sum = load(simd, values).mul_add(weight, *sum);
                }
                if ahead > 0 {
                    next = prefetch_quarters(block, next, lanes);
                }
            }
            for (score, sum) in scores.iter_mut().zip(sums) {
                *score += sum.reduce_sum();
            }
        }
    }
    for (row, score) in block.chunks_exact(width).zip(scores).skip(grouped) {
        *score += dot_with(simd, row, weights);
    }
}

#[inline(always)]
fn add_transposed_with<S: Simd, T: Real>(simd: S, block: &[T], factors: &[f64], sums: &mut [f64], ahead: usize) {
    let width = sums.len();
    let lanes = S::f64s::LEN;
    if width < lanes {
        for (column, sum) in sums.iter_mut().enumerate() {
            // Two sums halve the chain of additions.
            let add =
                |(sum, other), (row, factor): (&[T], &f64)| (other, sum + factor * Into::<f64>::into(row[column]));
            let (one, other) = block.chunks_exact(width).zip(factors).fold((0.0, 0.0), add);
            *sum += one + other;
        }
        return;
    }
    let grouped = factors.len() / 4 * 4;
    if grouped > 0 {
        let whole = (width - 1) / lanes * lanes;
        let last = width - lanes;
        let mut tail = S::f64s::splat(simd, 0.0);
        for (index, (group, factors)) in block.chunks_exact(4 * width).zip(factors.chunks_exact(4)).enumerate() {
            let rows = four_rows(group, width);
            let mut splats = [tail; 4];
            let mut edge = S::f64s::splat(simd, 0.0);
            for row in 0..4 {
                splats[row] = S::f64s::splat(simd, factors[row]);
                edge = load(simd, &rows[row][last..]).mul_add(splats[row], edge);
            }
            tail += edge;
            let mut next = prefetch_quarters(block, ahead + width * index, lanes);
            let vectors = sums[..whole].chunks_exact_mut(lanes).zip(rows[0].chunks_exact(lanes));
            let vectors = vectors.zip(rows[1].chunks_exact(lanes)).zip(rows[2].chunks_exact(lanes));
            for ((((sum, a), b), c), d) in vectors.zip(rows[3].chunks_exact(lanes)) {
                let mut total = load(simd, sum);
                for (values, splat) in [a, b, c, d].into_iter().zip(splats) {
                    total = load(simd, values).mul_add(splat, total);
                }
                total.store_slice(sum);
                if ahead > 0 {
                    next = prefetch_quarters(block, next, lanes);
                }
            }
        }
        for column in whole..width {
            sums[column] += tail[column - last];
        }
    }
    for (row, &factor) in block.chunks_exact(width).zip(factors).skip(grouped) {
        add_scaled_with(simd, sums, factor, row);
    }
}

/// Two streams, a quarter of a block apart, get more out of the memory than one does.
#[inline(always)]
fn prefetch_quarters<T>(block: &[T], from: usize, count: usize) -> usize {
    prefetch_lines(block, from + block.len() / 4, count);
    prefetch_lines(block, from, count)
}

#[inline(always)]
fn prefetch_lines<T>(values: &[T], from: usize, count: usize) -> usize {
    let line = 64 / size_of::<T>();
    for index in 0..count.div_ceil(line) {
        prefetch(values, from + index * line);
    }
    from + count
}

/// out = (X - center)^power in double precision, for a power of 1 or 2.
pub fn centred<T: Real>(block: &[T], center: &[f64], squared: bool, out: &mut Vec<f64>) {
    out.resize(block.len(), 0.0);
    vectorised!(simd => centred_with(simd, block, center, squared, out));
}

#[inline(always)]
fn centred_with<S: Simd, T: Real>(simd: S, block: &[T], center: &[f64], squared: bool, out: &mut [f64]) {
    let width = center.len();
    let lanes = S::f64s::LEN;
    for (row, out) in block.chunks_exact(width.max(1)).zip(out.chunks_exact_mut(width.max(1))) {
        if width < lanes {
            for ((out, &value), center) in out.iter_mut().zip(row).zip(center) {
                let gap = value.into() - center;
                *out = if squared { (gap * gap).min(f64::MAX) } else { gap };
            }
            continue;
        }
        for start in (0..width).step_by(lanes).map(|start| start.min(width - lanes)) {
            let gap = load(simd, &row[start..]) - load(simd, &center[start..]);
            // Rows with no weight may hold sentinels, and infinity times no weight is NaN.
            let value = if squared { (gap * gap).min(f64::MAX) } else { gap };
            value.store_slice(&mut out[start..start + lanes]);
        }
    }
}

/// For each column: its least and greatest value over rows with weight, its weighted mean, and its weighted sum
/// of squares about that mean. `total` is the sum of the weights.
pub fn describe<T: Real>(block: &[T], weights: &[f64], total: f64, out: [&mut [f64]; 4]) {
    vectorised!(simd => describe_with(simd, block, weights, total, out));
}

#[inline(always)]
fn describe_with<S: Simd, T: Real>(simd: S, block: &[T], weights: &[f64], total: f64, mut out: [&mut [f64]; 4]) {
    let width = out[0].len();
    let lanes = S::f64s::LEN;
    let mut padded = Vec::new();
    if width < lanes {
        padded.resize(weights.len() * lanes, T::of(0.0));
        for (row, padded) in block.chunks_exact(width).zip(padded.chunks_exact_mut(lanes)) {
            padded[..width].copy_from_slice(row);
        }
    }
    let (block, stride) = if width < lanes { (&padded[..], lanes) } else { (block, width) };
    // Sums are taken about the heaviest row, which cannot lie far enough from the mean to cost many digits.
    let heaviest = weights
        .iter()
        .enumerate()
        .fold((0, 0.0), |best, (row, &weight)| if weight > best.1 { (row, weight) } else { best });
    let origin = &block[heaviest.0 * stride..][..stride];
    let zero = S::f64s::splat(simd, 0.0);
    let starts = || (0..stride).step_by(lanes).map(|start| start.min(stride - lanes));
    let mut sums = vec![[zero + f64::INFINITY, zero - f64::INFINITY, zero, zero]; stride.div_ceil(lanes)];
    for (rows, weights) in block.chunks(8 * stride).zip(weights.chunks(8)) {
        for (start, sums) in starts().zip(&mut sums) {
            let origin = load(simd, &origin[start..]);
            let [mut low, mut high, mut sum, mut squares] = *sums;
            for (row, &weight) in weights.iter().enumerate() {
                prefetch(rows, (row + 16) * stride + start);
                let value = load(simd, &rows[row * stride + start..]);
                let weighted = (value - origin) * weight;
                sum += weighted;
                squares = weighted.mul_add(value - origin, squares);
                if weight > 0.0 {
                    (low, high) = (low.min(value), high.max(value));
                }
            }
            *sums = [low, high, sum, squares];
        }
    }
    for (start, [low, high, sum, squares]) in starts().zip(sums) {
        let offset = sum / total.max(f64::MIN_POSITIVE);
        let mean = if total > 0.0 { load(simd, &origin[start..]) + offset } else { offset };
        // Unlike a maximum, this passes NaN on.
        let squares = squares - sum * offset;
        for (out, value) in out.iter_mut().zip([low, high, mean, (squares + squares.abs()) * 0.5]) {
            store::<S>(value, &mut out[start..]);
        }
    }
}

/// The same numbers at another precision.
pub fn converted<'a, T: Real, U: Real>(values: &[T], buffer: &'a mut Vec<U>) -> &'a [U] {
    let out = aligned(buffer, values.len());
    vectorised!(_ => out.iter_mut().zip(values).for_each(|(out, &value)| *out = U::of(value.into())));
    out
}
