//! Curvature as a matrix: a Gram matrix, a block for each class, or a triangular square root.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Merge, Pass, Sampling, Scored};
use crate::Result;
use crate::data::with_floats;
use crate::design::{Blocks, Features, Layout, Rows};
use crate::linalg::{Lower, absorb_rows};
use crate::loss::Terms;
use crate::random::{mix, sign};
use crate::simd::{Real, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum GramForm {
    /// One matrix over all coefficients.
    Full,
    /// A matrix for each output.
    Blocks,
    /// The mean of those matrices.
    Shared,
    /// A triangular factor of `Full`, by QR.
    Root,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Weighting {
    /// The Hessian.
    Observed,
    /// The Fisher information.
    Expected,
    /// Outer products of the rows' gradients: the middle of the sandwich.
    Gradients,
}

/// Sums over rows of outer products of (x - center, 1).
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gram<'a> {
    pub at: Scored<'a>,
    pub form: GramForm,
    pub weighting: Weighting,
    /// The shape of the result, which has only the `columns` asked for.
    pub layout: Layout,
    pub columns: Option<Cow<'a, [u32]>>,
    /// For each dense feature.
    pub center: Cow<'a, [f64]>,
    pub single_precision: bool,
    pub sampling: Option<Sampling>,
    /// Mixes each batch of rows by a randomised Hadamard transform, and keeps this share of them.
    pub hadamard: Option<(u64, f64)>,
    /// Applied to each (x, 1) first.
    pub whitening: Option<Cow<'a, Whitening>>,
}

/// A triangular change of features, at the precision of the pass.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Whitening {
    Single(Lower<f32>),
    Double(Lower),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Matrices {
    pub roots: bool,
    pub matrices: Vec<Lower>,
}

impl Merge for Matrices {
    fn merge(&mut self, other: Self) {
        for (mine, theirs) in self.matrices.iter_mut().zip(other.matrices) {
            if self.roots { absorb_rows(mine, &theirs.values) } else { mine.add(&theirs) }
        }
    }
}

/// Rows on their way into one matrix.
struct Sink<'a, T> {
    pass: &'a Gram<'a>,
    whitening: Option<&'a Lower<T>>,
    /// Rows of (x - center, 1), scaled, and for a matrix over several outputs the factor of each.
    rows: Vec<T>,
    factors: Vec<T>,
    scratch: Vec<T>,
    /// The sum of a few batches, at their precision.
    recent: Lower<T>,
    batches: u64,
    total: Lower,
}

impl<'a, T: Real> Sink<'a, T> {
    fn new(pass: &'a Gram<'a>, whitening: Option<&'a Lower<T>>) -> Self {
        let (rows, factors, scratch, recent) = (Vec::new(), Vec::new(), Vec::new(), Lower::zeros(0));
        Self { pass, whitening, rows, factors, scratch, recent, batches: 0, total: Lower::zeros(pass.size()) }
    }

    /// Adds the outer product of `scale` (x - center, 1), times `factors` if there are several outputs.
    fn push(&mut self, features: &Features<'_>, center: &[f64], row: usize, scale: f64, factors: &[f64]) {
        let (columns, start) = (self.pass.layout.columns(), self.rows.len());
        self.rows.resize(start + columns, T::of(0.0));
        let (out, width) = (&mut self.rows[start..], features.dense_width);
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
    fn scatter(&mut self, entries: &[(usize, f64)], weight: f64, factors: &[f64], spread: &mut Vec<(usize, f64)>) {
        let entries = if factors.is_empty() {
            entries
        } else {
            spread.clear();
            for &(column, value) in entries {
                spread.extend((column * factors.len()..).zip(factors.iter().map(|factor| value * factor)));
            }
            spread
        };
        self.total.scatter(entries, weight);
    }

    fn flush(&mut self) {
        let (columns, size) = (self.pass.layout.columns(), self.total.size);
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
        if self.pass.form == GramForm::Root {
            absorb_rows(&mut self.total, &self.rows.iter().map(|&value| value.into()).collect::<Vec<f64>>());
        } else {
            if self.recent.size == 0 {
                self.recent = Lower::zeros(size);
            }
            self.recent.add_outer_products(&self.rows);
        }
        self.rows.clear();
        self.factors.clear();
        self.batches += 1;
        if self.batches.is_multiple_of(64) {
            self.settle();
        }
    }

    fn settle(&mut self) {
        for column in 0..self.recent.size {
            crate::simd::vector::add_scaled(self.total.below_mut(column), 1.0, self.recent.below(column));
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

impl Gram<'_> {
    fn size(&self) -> usize {
        if matches!(self.form, GramForm::Blocks | GramForm::Shared) { self.layout.columns() } else { self.layout.len() }
    }

    fn count(&self) -> usize {
        if self.form == GramForm::Blocks { self.layout.outputs } else { 1 }
    }

    fn batch_rows(&self) -> usize {
        // A matrix that is out of cache needs more rows to repay its traffic.
        if self.hadamard.is_some() || (self.size() > 1500 && self.count() == 1) { 1024 } else { 256 }
    }

    fn accumulate<T: Real>(&self, blocks: &mut Blocks<'_>, whitening: Option<&Lower<T>>) -> Result<Vec<Lower>> {
        let mut sinks: Vec<Sink<'_, T>> = (0..self.count()).map(|_| Sink::new(self, whitening)).collect();
        let mut places = Vec::new();
        let mut center = self.center.to_vec();
        if let Some(columns) = &self.columns {
            places = super::gather::places(columns, self.at.coefficients.len() / self.layout.outputs);
            center = columns.iter().filter_map(|&column| self.center.get(column as usize).copied()).collect();
        }
        let (mut scratch, mut chances, part) = (Vec::new(), Vec::new(), blocks.part);
        self.at.for_each(blocks, |block, scores, terms| {
            self.reweigh(scores, terms);
            block.weigh(&mut terms.curvature);
            if let Some(sampling) = &self.sampling {
                sampling.chances(block, &self.center, &terms.curvature, &mut scratch, &mut chances);
            }
            let selected = self.columns.as_ref().map(|columns| block.features.select(columns, &places));
            let features = selected.as_ref().unwrap_or(&block.features);
            self.add_block(&mut sinks, block, features, &center, terms, &chances);
            part.check()
        })?;
        let finish = |mut sink: Sink<'_, T>| {
            sink.flush();
            sink.settle();
            sink.total
        };
        Ok(sinks.into_iter().map(finish).collect())
    }

    fn reweigh(&self, scores: &[f64], terms: &mut Terms) {
        if self.weighting == Weighting::Expected {
            self.at.family.with(|loss| {
                for (curvature, &score) in terms.curvature.iter_mut().zip(scores) {
                    *curvature = loss.expected_curvature(score).unwrap_or(*curvature);
                }
            });
        }
    }

    fn add_block<T: Real>(
        &self,
        sinks: &mut [Sink<'_, T>],
        block: &Rows<'_>,
        features: &Features<'_>,
        center: &[f64],
        terms: &Terms,
        chances: &[f64],
    ) {
        let (rows, outputs) = (block.len(), self.layout.outputs);
        // Scattering costs about twenty times as much a product as the matrix kernel does.
        let short = features.sparse.is_some()
            && self.form != GramForm::Root
            && self.hadamard.is_none()
            && 5 * features.entries() < rows * self.layout.columns();
        let (mut entries, mut spread, mut factors) = (Vec::new(), Vec::new(), Vec::new());
        for row in (0..rows).filter(|&row| block.weights[row] > 0.0) {
            entries.clear();
            let mut add = |sink: usize, weight: f64, factors: &[f64]| {
                if weight > 0.0 && short {
                    if entries.is_empty() {
                        features.row(row).for_each(|(column, value)| {
                            entries.push((column, value - center.get(column).unwrap_or(&0.0)));
                        });
                        entries.extend(self.layout.intercept.then_some((self.layout.features, 1.0)));
                    }
                    sinks[sink].scatter(&entries, weight, factors, &mut spread);
                } else if weight > 0.0 {
                    sinks[sink].push(features, center, row, weight.sqrt(), factors);
                }
            };
            let draw = |output: usize, chance: &dyn Fn() -> f64| {
                self.sampling.as_ref().map_or(1.0, |sampling| sampling.draw(block.first + row as u64, output, chance()))
            };
            let of_row = |values: &[f64], output: usize| values[output * rows + row];
            factors.clear();
            if self.weighting == Weighting::Gradients {
                factors.extend((0..outputs).map(|output| of_row(&terms.slope, output)));
                add(0, block.weights[row].powi(2), &factors);
            } else if outputs == 1 || self.form == GramForm::Blocks {
                for output in 0..outputs {
                    add(output, of_row(&terms.curvature, output) * draw(output, &|| of_row(chances, output)), &[]);
                }
            } else {
                let weight = block.weights[row] * draw(0, &|| (0..outputs).map(|output| of_row(chances, output)).sum());
                if weight == 0.0 {
                    continue;
                }
                if self.form == GramForm::Shared {
                    let curvature: f64 = (0..outputs).map(|output| of_row(&terms.curvature, output)).sum();
                    add(0, weight / block.weights[row] * curvature / outputs as f64, &[]);
                    continue;
                }
                factors.extend((0..outputs).map(|output| of_row(&terms.coupling, output)));
                if self.form == GramForm::Full {
                    add(0, weight, &factors);
                    continue;
                }
                // diag(p) - p p' is the sum over k of p_k (e_k - p)(e_k - p)'.
                for output in 0..outputs {
                    let share = factors[output];
                    factors[output] = -of_row(&terms.curvature, output) / (block.weights[row] * share);
                    add(0, weight * share, &factors);
                    factors[output] = share;
                }
            }
        }
    }
}

/// Turns sums of (p p') ⊗ (x x') into sums of (diag(p) - p p') ⊗ (x x'). As p sums to one, each diagonal entry is
/// the sum of the others in its row, and no digits cancel.
fn couple(matrix: &mut Lower, outputs: usize) {
    for first in (0..matrix.size).step_by(outputs) {
        for top in (first..matrix.size).step_by(outputs) {
            for output in 0..outputs {
                let others = (0..outputs).filter(|&other| other != output);
                matrix[(top + output, first + output)] =
                    -others.map(|other| matrix.mirrored(top + output, first + other)).sum::<f64>();
            }
        }
    }
    matrix.values.iter_mut().for_each(|value| *value = -*value);
}

impl Pass for Gram<'_> {
    const NAME: &'static str = "gram";
    type Total = Matrices;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Matrices> {
        let mut matrices = match self.whitening.as_deref() {
            Some(Whitening::Single(matrix)) => self.accumulate(blocks, Some(matrix))?,
            Some(Whitening::Double(matrix)) => self.accumulate(blocks, Some(matrix))?,
            None if self.single_precision => self.accumulate::<f32>(blocks, None)?,
            None => self.accumulate::<f64>(blocks, None)?,
        };
        if self.form == GramForm::Full && self.layout.outputs > 1 && self.weighting != Weighting::Gradients {
            couple(&mut matrices[0], self.layout.outputs);
        }
        Ok(Matrices { roots: self.form == GramForm::Root, matrices })
    }

    fn effort(&self) -> f64 {
        1.0 + self.size() as f64 / 16.0
    }

    fn bytes(&self) -> usize {
        let precision = if self.single_precision { 4 } else { 8 };
        self.count() * self.size() * ((8 + precision) * self.size() + 2 * precision * self.batch_rows())
    }
}
