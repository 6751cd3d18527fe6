//! The two triangular matrix products that preconditioners spend their time in, on packed register tiles.

use super::tile::{ROWS, panel_size, vectors};
use super::*;

/// Terms summed in registers at a time. A panel of so many stays in the first-level cache.
const DEPTH: usize = 128;

/// Adds the outer product of each row of `rows` to the lower triangle of `sums`, and scribbles on the upper.
pub fn add_outer_products<T: Real>(rows: &[T], size: usize, sums: &mut [T]) {
    vectorised!(simd => add_product::<_, T, false>(simd, rows, rows, size, sums));
}

/// Adds to each row of `sums` the product of a column-major lower `triangle` with that row of `rows`.
pub fn add_triangle_products<T: Real>(triangle: &[T], rows: &[T], size: usize, sums: &mut [T]) {
    vectorised!(simd => add_product::<_, T, true>(simd, triangle, rows, size, sums));
}

/// sums[line][i] += the sum over k of left[k][i] times right[line][k] with `TRIANGLE`, else right[k][line].
#[inline(always)]
fn add_product<S: Simd, T: Real, const TRIANGLE: bool>(simd: S, left: &[T], right: &[T], size: usize, sums: &mut [T]) {
    let zero = T::of(0.0);
    let width = panel_size::<S, T>(simd);
    let lines = sums.len() / size.max(1);
    let (mut storage, mut groups) = (Vec::new(), Vec::new());
    for (first_term, left) in (0..).step_by(DEPTH).zip(left.chunks((DEPTH * size).max(1))) {
        let depth = left.len() / size;
        groups.resize(lines.div_ceil(ROWS) * depth, [zero; ROWS]);
        for (line, group) in (0..).step_by(ROWS).zip(groups.chunks_exact_mut(depth)) {
            if TRIANGLE {
                for (place, row) in right[line * size..].chunks_exact(size).take(ROWS).enumerate() {
                    group.iter_mut().zip(&row[first_term..]).for_each(|(terms, &value)| terms[place] = value);
                }
                continue;
            }
            for (terms, row) in group.iter_mut().zip((first_term * size..).step_by(size)) {
                match right[row + line..].first_chunk() {
                    Some(whole) => *terms = *whole,
                    None => terms[..size - line].copy_from_slice(&right[row + line..row + size]),
                }
            }
        }
        let panel = aligned(&mut storage, depth * width);
        for start in (if TRIANGLE { first_term } else { 0 }..size).step_by(width) {
            let kept = width.min(size - start);
            for ((term, out), row) in (first_term..).zip(panel.chunks_exact_mut(width)).zip(left.chunks_exact(size)) {
                prefetch_start(row, start + width..start + 2 * width);
                // A copy of known length needs no call. What it takes from beyond the row is never added up.
                match left[(term - first_term) * size + start..].get(..width) {
                    Some(whole) => out[..width].copy_from_slice(whole),
                    None => out[..kept].copy_from_slice(&row[start..start + kept]),
                }
                if TRIANGLE && term > start {
                    out[..kept.min(term - start)].fill(zero);
                }
            }
            let needed = if TRIANGLE { lines } else { start + kept }.div_ceil(ROWS);
            for (group, sums) in groups.chunks_exact(depth).zip(sums.chunks_mut(ROWS * size)).take(needed) {
                add_tile(simd, panel, group, sums, size, start..start + kept);
            }
        }
    }
}

#[inline(always)]
fn add_tile<S: Simd, T: Real>(
    simd: S,
    panel: &[T],
    group: &[[T; ROWS]],
    sums: &mut [T],
    size: usize,
    stretch: std::ops::Range<usize>,
) {
    let lanes = T::Native::<S>::LEN;
    let width = panel_size::<S, T>(simd);
    let zero = T::Native::<S>::splat(simd, T::of(0.0));
    for line in sums.chunks_exact(size) {
        prefetch_start(line, stretch.start..stretch.end + lanes);
    }
    let mut tile = [[zero; 4]; ROWS];
    for (values, terms) in panel.chunks_exact(width).zip(group) {
        let mut loaded = [zero; 4];
        for slot in 0..vectors(simd) {
            loaded[slot] = T::Native::<S>::from_slice(simd, &values[slot * lanes..][..lanes]);
        }
        for line in 0..ROWS {
            let term = T::Native::<S>::splat(simd, terms[line]);
            for slot in 0..vectors(simd) {
                tile[line][slot] = loaded[slot].mul_add(term, tile[line][slot]);
            }
        }
    }
    let mut spilled = [[T::of(0.0); 64]; ROWS];
    for line in 0..ROWS {
        for slot in 0..vectors(simd) {
            tile[line][slot].store_slice(&mut spilled[line][slot * lanes..][..lanes]);
        }
    }
    for (line, spilled) in sums.chunks_exact_mut(size).zip(&spilled) {
        let mut pieces = line[stretch.clone()].chunks_exact_mut(lanes);
        for (sums, more) in pieces.by_ref().zip(spilled.chunks_exact(lanes)) {
            (T::Native::<S>::from_slice(simd, sums) + T::Native::<S>::from_slice(simd, more)).store_slice(sums);
        }
        let rest = &spilled[stretch.len() / lanes * lanes..];
        pieces.into_remainder().iter_mut().zip(rest).for_each(|(sum, &more)| *sum += more);
    }
}
