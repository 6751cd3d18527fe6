//! Blocked Cholesky factorisation, plain or with diagonal pivoting.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::{Lower, deal};
use crate::Result;
use crate::simd::dense::add_transposed;
use crate::simd::vector::scale;
use crate::work::Work;

const PANEL: usize = 64;

/// What is done about a squared pivot at or below its floor.
#[derive(Clone, Copy, PartialEq)]
enum AtFloor {
    Stop,
    /// Takes the best column first, and so stops only when all that are left are at their floors.
    Pivot,
    /// Leaves the column out, with a 1 on the diagonal and zeros below.
    Skip,
}

fn shares(matrix: &Lower, floor: f64) -> Vec<f64> {
    matrix.diagonal().iter().map(|entry| floor * entry).collect()
}

/// Factors `matrix` in place. Returns false if a squared pivot falls to `floor` times its diagonal entry.
pub fn cholesky(work: &Work<'_>, matrix: &mut Lower, floor: f64) -> Result<bool> {
    Ok(factor(work, matrix, &shares(matrix, floor), AtFloor::Stop)?.0.len() == matrix.size)
}

/// Factors the part of `matrix` whose squared pivots stay above `floor` times their diagonal entries.
///
/// Returns the rows kept, in the order of the factor, to which `matrix` is cut down.
pub fn pivoted_cholesky(work: &Work<'_>, matrix: &mut Lower, floor: f64) -> Result<Vec<usize>> {
    let (kept, _) = factor(work, matrix, &shares(matrix, floor), AtFloor::Pivot)?;
    matrix.truncate(kept.len());
    Ok(kept)
}

/// Factors the columns whose squared pivots stay above their `floors`, and returns the others.
pub fn cholesky_skipping(work: &Work<'_>, matrix: &mut Lower, floors: &[f64]) -> Result<Vec<usize>> {
    Ok(factor(work, matrix, floors, AtFloor::Skip)?.1)
}

/// Returns the rows reached, in order, and those skipped.
fn factor(work: &Work<'_>, matrix: &mut Lower, floors: &[f64], rule: AtFloor) -> Result<(Vec<usize>, Vec<usize>)> {
    let size = matrix.size;
    let mut order: Vec<usize> = (0..size).collect();
    let mut skipped = Vec::new();
    let original = matrix.diagonal();
    let mut remaining = original.clone();
    let mut factors = Vec::with_capacity(PANEL);
    for first in (0..size).step_by(PANEL) {
        let end = size.min(first + PANEL);
        // The panel's finished columns, packed so that one product brings the next up to date.
        let height = size - first;
        let mut packed = Vec::with_capacity(PANEL * height);
        let mut update = vec![0.0; height];
        for index in first..end {
            if rule == AtFloor::Pivot {
                let share = |row: usize| remaining[row] / original[order[row]].max(f64::MIN_POSITIVE);
                let best = (index..size).fold(index, |best, row| if share(row) > share(best) { row } else { best });
                swap(matrix, index, best);
                packed.chunks_exact_mut(height).for_each(|column: &mut [f64]| column.swap(index - first, best - first));
                order.swap(index, best);
                remaining.swap(index, best);
            }
            factors.clear();
            factors.extend((first..index).map(|column| -matrix[(index, column)]));
            update[..index - first].fill(0.0);
            update[index - first..].copy_from_slice(matrix.below(index));
            add_transposed(&packed, &factors, &mut update, false);
            update[..index - first].fill(0.0);
            let square = update[index - first];
            if square > floors[order[index]] && square.is_finite() {
                scale(&mut update, square.sqrt().recip());
            } else if rule == AtFloor::Skip {
                update.fill(0.0);
                update[index - first] = 1.0;
                skipped.push(index);
            } else {
                order.truncate(index);
                return Ok((order, skipped));
            }
            matrix.below_mut(index).copy_from_slice(&update[index - first..]);
            remaining[first..].iter_mut().zip(&update).for_each(|(left, value)| *left -= value * value);
            packed.extend_from_slice(&update);
        }
        update_trailing(work, matrix, first, end)?;
    }
    Ok((order, skipped))
}

/// Takes the outer products of the columns `first..end` from everything to their right.
fn update_trailing(work: &Work<'_>, matrix: &mut Lower, first: usize, end: usize) -> Result<()> {
    let size = matrix.size;
    let (done, rest) = matrix.values.split_at_mut(end * size);
    let panel = MatRef::from_column_major_slice(&done[first * size..], size, end - first);
    let parts = work.parts_for(((size - end).pow(2) * PANEL) as f64 / 20.0);
    work.each(deal(rest.chunks_mut(PANEL * size).enumerate(), parts), |part, strips| {
        for (index, strip) in strips {
            part.check()?;
            let top = end + index * PANEL;
            let width = strip.len() / size;
            let strip = MatMut::from_column_major_slice_mut(strip, size, width).get_mut(top.., ..);
            matmul(
                strip,
                Accum::Add,
                panel.get(top.., ..),
                panel.get(top..top + width, ..).transpose(),
                -1.0,
                Par::Seq,
            );
        }
        Ok(())
    })?;
    Ok(())
}

/// Exchanges two rows and the same two columns, for `low <= high`.
fn swap(matrix: &mut Lower, low: usize, high: usize) {
    let size = matrix.size;
    let at = |row: usize, column: usize| row.min(column) * size + row.max(column);
    for other in (0..size).filter(|&other| other != low && other != high) {
        matrix.values.swap(at(low, other), at(high, other));
    }
    matrix.values.swap(at(low, low), at(high, high));
}
