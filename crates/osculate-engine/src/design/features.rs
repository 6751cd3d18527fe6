//! A block of features: dense columns, then sparse ones. It gives Xv and then X'u while it is in cache.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use osculate_numerics::matrix::{Csr, Floats};
use osculate_numerics::simd::{Real, dense, prefetch_start, sparse, vector};
use osculate_numerics::with_floats;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::{Accumulator, Located, Multiplier};
use crate::Result;

/// With more outputs than this, a single block is multiplied by a general matrix product.
const FEW_OUTPUTS: usize = 8;

/// The shape of a coefficient vector: `outputs` numbers for each feature in turn, then for the intercept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub features: usize,
    pub outputs: usize,
    pub intercept: bool,
}

impl Layout {
    /// Features, counting the intercept as one.
    pub fn columns(&self) -> usize {
        self.features + usize::from(self.intercept)
    }

    pub fn len(&self) -> usize {
        self.columns() * self.outputs
    }

    /// How many coefficients come before the intercepts.
    pub fn weights(&self) -> usize {
        self.features * self.outputs
    }

    /// Lays the `count` vectors that `fill` writes side by side, as the outputs of one product.
    pub fn side_by_side(&self, count: usize, fill: impl Fn(usize, &mut [f64])) -> Vec<f64> {
        let mut one = vec![0.0; self.len()];
        let mut all = vec![0.0; count * self.len()];
        for index in 0..count {
            fill(index, &mut one);
            for (column, row) in one.chunks_exact(self.outputs).enumerate() {
                all[(column * count + index) * self.outputs..][..self.outputs].copy_from_slice(row);
            }
        }
        all
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Features<'a> {
    pub rows: usize,
    /// Row-major.
    pub dense: Floats<'a>,
    pub dense_width: usize,
    pub sparse: Option<Csr<'a>>,
    /// Whether the next block follows this one in memory.
    #[serde(skip)]
    pub streams: bool,
    /// Whether products may be taken in single precision.
    #[serde(skip)]
    pub is_rough: bool,
    /// In a block of a grid design, which stores no features: where its rows lie.
    #[serde(skip)]
    pub located: Option<Located<'a>>,
}

impl<'a> Features<'a> {
    pub fn new(rows: usize, dense: Floats<'a>, dense_width: usize, sparse: Option<Csr<'a>>) -> Self {
        Self { rows, dense, dense_width, sparse, streams: false, is_rough: false, located: None }
    }

    pub fn width(&self) -> usize {
        self.dense_width + self.sparse.as_ref().map_or(0, |matrix| matrix.width)
    }

    /// Numbers stored.
    pub fn entries(&self) -> usize {
        self.dense.len() + self.sparse.as_ref().map_or(0, |matrix| matrix.entries(0..self.rows).len())
    }

    pub fn bytes(&self) -> usize {
        self.dense.bytes() + self.sparse.as_ref().map_or(0, Csr::bytes)
    }

    pub fn slice(&self, rows: Range<usize>) -> Features<'_> {
        let dense = self.dense.slice(rows.start * self.dense_width..rows.end * self.dense_width);
        let sparse = self.sparse.as_ref().map(|matrix| matrix.slice(rows.clone()));
        Features { streams: true, ..Features::new(rows.len(), dense, self.dense_width, sparse) }
    }

    pub fn take(&self, rows: &[usize]) -> Features<'static> {
        let width = self.dense_width;
        let dense = self.dense.gather(rows.iter().map(|row| row * width..(row + 1) * width));
        Features::new(rows.len(), dense, width, self.sparse.as_ref().map(|matrix| matrix.take(rows)))
    }

    /// Starts loading a row that will soon be taken.
    #[inline]
    pub fn prefetch_row(&self, row: usize) {
        with_floats!(&self.dense, values => prefetch_start(values, row * self.dense_width..(row + 1) * self.dense_width));
    }

    /// The dense part of many rows.
    pub(super) fn take_dense(&self, work: &Work<'_>, rows: &[usize]) -> Result<Floats<'static>> {
        Ok(match self.dense_width {
            0 => Floats::default(),
            _ => with_floats!(&self.dense, values => self.copy_dense(work, values, rows)?.into()),
        })
    }

    fn copy_dense<T: Real>(&self, work: &Work<'_>, values: &[T], rows: &[usize]) -> Result<Vec<T>> {
        let width = self.dense_width;
        let length = rows.len() * self.dense_width;
        let mut copied = work.filled(T::of(0.0), length);
        let size = work.stretch(length, width);
        work.each(copied.chunks_mut(size).zip(rows.chunks(size / width)), |_, (copied, rows)| {
            for (index, (out, row)) in copied.chunks_exact_mut(width).zip(rows).enumerate() {
                if let Some(&soon) = rows.get(index + 8) {
                    self.prefetch_row(soon);
                }
                out.copy_from_slice(&values[row * width..][..width]);
            }
            Ok(())
        })?;
        Ok(copied)
    }

    pub fn append(&mut self, other: &Features<'_>) {
        self.dense.append(&other.dense);
        self.dense_width = self.dense_width.max(other.dense_width);
        if let Some(more) = &other.sparse {
            self.sparse.get_or_insert_with(|| Csr::empty(more.width)).append(more);
        }
        self.rows += other.rows;
    }

    /// The sparse entries of a row, numbered as features.
    #[inline]
    pub fn sparse_row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let entries = self.sparse.iter().flat_map(move |matrix| matrix.row(row));
        entries.map(|(column, value)| (self.dense_width + column, value))
    }

    /// Every stored entry of a row, in order.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let dense = (0..self.dense_width).map(move |column| (column, self.dense.get(row * self.dense_width + column)));
        dense.chain(self.sparse_row(row))
    }

    /// Sets `scores`, output-major, from coefficients laid out as in `Layout`.
    pub fn multiply(&self, coefficients: &[f64], outputs: usize, scores: &mut Vec<f64>) {
        if outputs <= FEW_OUTPUTS || self.dense_width == 0 {
            return Multiplier::new(coefficients, outputs).multiply(self, scores);
        }
        self.multiply_sparse(coefficients, outputs, scores);
        let weights =
            MatRef::from_row_major_slice(&coefficients[..self.dense_width * outputs], self.dense_width, outputs);
        let scores = MatMut::from_column_major_slice_mut(scores, self.rows, outputs);
        self.with_matrix(|block| matmul(scores, Accum::Add, block, weights, 1.0, Par::Seq));
    }

    /// The same without the dense part.
    pub(super) fn multiply_sparse(&self, coefficients: &[f64], outputs: usize, scores: &mut Vec<f64>) {
        if let Some(Located { grid, places }) = self.located {
            return grid.scores(places, coefficients, outputs, scores);
        }
        let (weights, intercepts) = coefficients.split_at(self.width() * outputs);
        scores.clear();
        for output in 0..outputs {
            scores.resize((output + 1) * self.rows, intercepts.get(output).copied().unwrap_or(0.0));
        }
        if let Some(matrix) = &self.sparse {
            sparse::multiply(matrix, &weights[self.dense_width * outputs..], outputs, scores);
        }
    }

    /// Adds the dense part, for one output.
    pub(super) fn multiply_dense(&self, weights: &[f64], scores: &mut [f64]) {
        if self.dense_width > 0 {
            with_floats!(&self.dense, block => dense::multiply(block, weights, scores, self.streams));
        }
    }

    /// The transpose of `multiply`, added to `sums`.
    pub fn add_transposed(&self, factors: &[f64], outputs: usize, sums: &mut [f64]) {
        if outputs <= FEW_OUTPUTS || self.dense_width == 0 {
            let mut accumulator = Accumulator::new(sums, outputs);
            accumulator.add(self, factors);
            return accumulator.finish();
        }
        self.add_sparse_transposed(factors, outputs, sums);
        let factors = MatRef::from_column_major_slice(factors, self.rows, outputs);
        let sums = MatMut::from_row_major_slice_mut(&mut sums[..self.dense_width * outputs], self.dense_width, outputs);
        self.with_matrix(|block| matmul(sums, Accum::Add, block.transpose(), factors, 1.0, Par::Seq));
    }

    fn with_matrix(&self, body: impl FnOnce(MatRef<'_, f64>)) {
        let mut widened = Vec::new();
        let values = match &self.dense {
            Floats::F64(values) => values,
            Floats::F32(values) => dense::converted(values, &mut widened),
        };
        body(MatRef::from_row_major_slice(values, self.rows, self.dense_width));
    }

    pub(super) fn add_sparse_transposed(&self, factors: &[f64], outputs: usize, sums: &mut [f64]) {
        if let Some(Located { grid, places }) = self.located {
            return grid.add_transposed(places, factors, outputs, sums);
        }
        let (sums, intercepts) = sums.split_at_mut(self.width() * outputs);
        for (sum, factors) in intercepts.iter_mut().zip(factors.chunks_exact(self.rows.max(1))) {
            *sum += vector::sum(factors);
        }
        if let Some(matrix) = &self.sparse {
            sparse::add_transposed(matrix, factors, outputs, &mut sums[self.dense_width * outputs..]);
        }
    }

    pub(super) fn add_dense_transposed(&self, factors: &[f64], sums: &mut [f64]) {
        if self.dense_width > 0 {
            with_floats!(&self.dense, block => dense::add_transposed(block, factors, sums, self.streams));
        }
    }

    /// The dense columns less `center`, beside the sparse ones, and all squared if asked.
    pub fn centred<'b>(&'b self, center: &[f64], squared: bool, scratch: &'b mut Vec<f64>) -> Features<'b> {
        with_floats!(&self.dense, block => dense::centred(block, &center[..self.dense_width], squared, scratch));
        let sparse = self.sparse.as_ref().map(|matrix| match &matrix.values {
            Some(values) if squared => {
                let entries = matrix.entries(0..self.rows);
                let squares: Vec<f64> = entries.clone().map(|entry| values.get(entry).powi(2).min(f64::MAX)).collect();
                let starts = matrix.starts.iter().map(|start| start - entries.start).collect();
                Csr {
                    starts,
                    columns: matrix.columns[entries].into(),
                    values: Some(squares.into()),
                    width: matrix.width,
                }
            }
            _ => matrix.slice(0..self.rows),
        });
        Features::new(self.rows, scratch[..].into(), self.dense_width, sparse)
    }

    /// A row for each feature.
    pub fn transposed(&self) -> Csr<'static> {
        match &self.sparse {
            Some(matrix) if self.dense_width == 0 => Csr::from_columns(matrix.width, self.rows, |row| matrix.row(row)),
            _ => Csr::from_columns(self.width(), self.rows, |row| self.row(row)),
        }
    }

    /// Only the given features, which are sorted. `places` gives each feature's position among them, or `u32::MAX`.
    pub fn select(&self, columns: &[u32], places: &[u32]) -> Features<'static> {
        if let Some(located) = self.located {
            return located.stored(columns.len(), |node| places[node]);
        }
        let dense_width = columns.partition_point(|&column| (column as usize) < self.dense_width);
        let mut dense = Vec::with_capacity(self.rows * dense_width);
        with_floats!(&self.dense, block => for row in block.chunks_exact(self.dense_width.max(1)) {
            dense.extend(columns[..dense_width].iter().map(|&column| Into::<f64>::into(row[column as usize])));
        });
        let sparse = self
            .sparse
            .as_ref()
            .filter(|_| columns.len() > dense_width)
            .map(|matrix| matrix.select(&places[self.dense_width..], dense_width as u32..columns.len() as u32));
        Features::new(self.rows, dense.into(), dense_width, sparse)
    }
}
