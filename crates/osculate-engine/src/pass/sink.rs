//! Sums the outer products of rows, a batch at a time.

use osculate_numerics::linalg::Lower;
use osculate_numerics::random::{mix, sign};
use osculate_numerics::simd::{Real, vectorised};
use osculate_numerics::with_floats;

use super::Gram;
use crate::design::Features;

/// Rows on their way into one matrix.
pub(super) struct Sink<'a, T> {
    pass: &'a Gram<'a>,
    whitening: Option<&'a Lower<T>>,
    /// Rows of (x - center, 1), scaled, and for a matrix over several outputs the factor of each.
    rows: Vec<T>,
    factors: Vec<T>,
    scratch: Vec<T>,
    /// The sum of a few batches, at their precision.
    recent: Lower<T>,
    batches: u64,
    /// Empty until it is needed, which for a few batches is at the end.
    total: Lower,
}

impl<'a, T: Real> Sink<'a, T> {
    pub fn new(pass: &'a Gram<'a>, whitening: Option<&'a Lower<T>>) -> Self {
        let rows = Vec::new();
        let factors = Vec::new();
        let scratch = Vec::new();
        let recent = Lower::zeros(0);
        Self { pass, whitening, rows, factors, scratch, recent, batches: 0, total: Lower::zeros(0) }
    }

    /// Adds the outer product of `scale` (x - center, 1), times `factors` if there are several outputs.
    pub fn push(&mut self, features: &Features<'_>, center: &[f64], row: usize, scale: f64, factors: &[f64]) {
        let columns = self.pass.layout.columns();
        let start = self.rows.len();
        self.rows.resize(start + columns, T::of(0.0));
        let out = &mut self.rows[start..];
        let width = features.dense_width;
        with_floats!(&features.dense, block => scale_row(&block[row * width..][..width], center, scale, out));
        features.sparse_row(row).for_each(|(column, value)| out[column] = T::of(scale * value));
        if self.pass.layout.intercept {
            out[columns - 1] = T::of(scale);
        }
        // Products of tiny factors would be subnormal, and slow.
        let tiny = if size_of::<T>() == 4 { 1e-9 } else { 1e-100 };
        self.factors.extend(factors.iter().map(|&factor| T::of(if factor.abs() < tiny { 0.0 } else { factor })));
        if self.rows.len() >= self.pass.batch_rows() * columns {
            self.flush();
        }
    }

    /// The same as `push`, entry by entry, for a short sparse row.
    pub fn scatter(&mut self, entries: &[(usize, f64)], weight: f64, factors: &[f64], spread: &mut Vec<(usize, f64)>) {
        let entries = if factors.is_empty() {
            entries
        } else {
            spread.clear();
            for &(column, value) in entries {
                spread.extend((column * factors.len()..).zip(factors.iter().map(|factor| value * factor)));
            }
            spread
        };
        self.total().scatter(entries, weight);
    }

    pub fn finish(mut self) -> Lower {
        self.flush();
        (self.rows, self.scratch) = Default::default();
        self.settle();
        self.total
    }

    fn total(&mut self) -> &mut Lower {
        if self.total.size == 0 {
            self.total = Lower::zeros(self.pass.size());
        }
        &mut self.total
    }

    fn flush(&mut self) {
        let columns = self.pass.layout.columns();
        let size = self.pass.size();
        if self.rows.is_empty() {
            return;
        }
        if let Some((seed, share)) = self.pass.hadamard {
            hadamard(&mut self.rows, columns, share, mix(seed, self.batches));
        }
        if let Some(whitening) = self.whitening {
            whitening.times_rows(&self.rows, &mut self.scratch);
            std::mem::swap(&mut self.rows, &mut self.scratch);
        }
        if !self.factors.is_empty() {
            self.scratch.clear();
            for (row, factors) in self.rows.chunks_exact(columns).zip(self.factors.chunks_exact(size / columns)) {
                row.iter().for_each(|&value| self.scratch.extend(factors.iter().map(|&factor| value * factor)));
            }
            std::mem::swap(&mut self.rows, &mut self.scratch);
        }
        if self.recent.size == 0 {
            self.recent = Lower::zeros(size);
        }
        self.recent.add_outer_products(&self.rows);
        self.rows.clear();
        self.factors.clear();
        self.batches += 1;
        if self.batches.is_multiple_of(64) {
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.total();
        for column in 0..self.recent.size {
            osculate_numerics::simd::vector::add_scaled(self.total.below_mut(column), 1.0, self.recent.below(column));
            self.recent.below_mut(column).fill(T::of(0.0));
        }
    }
}

fn scale_row<X: Real, T: Real>(row: &[X], center: &[f64], scale: f64, out: &mut [T]) {
    #[inline(always)]
    fn run<X: Real, T: Real>(row: &[X], center: &[f64], scale: f64, out: &mut [T]) {
        for ((out, &value), center) in out.iter_mut().zip(row).zip(center) {
            *out = T::of((value.into() - center) * scale);
        }
    }
    vectorised!(_ => run(row, center, scale, out));
}

/// Flips the signs of rows at random, applies the Walsh-Hadamard transform across them, and keeps a share.
fn hadamard<T: Real>(rows: &mut Vec<T>, width: usize, share: f64, seed: u64) {
    let count = (rows.len() / width).next_power_of_two();
    let kept = ((count as f64 * share).ceil() as usize).min(count);
    rows.resize(count * width, T::of(0.0));
    for (index, row) in rows.chunks_exact_mut(width).enumerate() {
        let factor = T::of(sign(seed, index as u64) / (kept as f64).sqrt());
        row.iter_mut().for_each(|value| *value *= factor);
    }
    for half in (0..count.ilog2()).map(|level| width << level) {
        for pair in rows.chunks_exact_mut(2 * half) {
            let (low, high) = pair.split_at_mut(half);
            low.iter_mut().zip(high).for_each(|(low, high)| (*low, *high) = (*low + *high, *low - *high));
        }
    }
    for index in 0..kept {
        let other = index + (mix(!seed, index as u64) % (count - index) as u64) as usize;
        (0..width).for_each(|column| rows.swap(index * width + column, other * width + column));
    }
    rows.truncate(kept * width);
}
