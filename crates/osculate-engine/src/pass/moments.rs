//! The range, mean and spread of each column.

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::{dense, prefetch_near, sparse, vector};
use osculate_numerics::with_floats;
use serde::{Deserialize, Serialize};

use super::{Merge, Pass};
use crate::Result;
use crate::design::Blocks;

/// How many entries ahead the sums of a sparse column are fetched.
const LOOKAHEAD: usize = 24;

#[derive(Serialize, Deserialize)]
pub struct Describe {
    pub width: usize,
}

/// Weighted moments. The range leaves out rows of no weight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    pub weight: f64,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    pub mean: Vec<f64>,
    /// About the mean.
    pub squares: Vec<f64>,
    /// The weight of the rows that store each column.
    pub filled: Vec<f64>,
}

impl Moments {
    fn empty(width: usize) -> Self {
        let (low, high) = (vec![f64::INFINITY; width], vec![f64::NEG_INFINITY; width]);
        Self { weight: 0.0, low, high, mean: vec![0.0; width], squares: vec![0.0; width], filled: vec![0.0; width] }
    }

    /// Chan, Golub and LeVeque's update, which loses nothing to a large mean.
    fn absorb(&mut self, other: &Self) {
        let share = other.weight / (self.weight + other.weight).max(f64::MIN_POSITIVE);
        let sums = self.mean.iter_mut().zip(&mut self.squares).zip(other.mean.iter().zip(&other.squares));
        for ((mean, squares), (other_mean, other_squares)) in sums {
            let gap = other_mean - *mean;
            *mean += gap * share;
            *squares += other_squares + gap * (self.weight * share) * gap;
        }
        self.low.iter_mut().zip(&other.low).for_each(|(low, other)| *low = low.min(*other));
        self.high.iter_mut().zip(&other.high).for_each(|(high, other)| *high = high.max(*other));
        self.weight += other.weight;
    }

    pub fn is_constant(&self, column: usize) -> bool {
        self.low[column] >= self.high[column]
    }

    /// The standard deviation.
    pub fn spread(&self, column: usize) -> f64 {
        if self.is_constant(column) { 0.0 } else { (self.squares[column] / self.weight).sqrt() }
    }

    /// What standardising divides a column by. Constant and 0/1 columns are left alone.
    pub fn scale(&self, column: usize) -> f64 {
        let mean = self.mean[column];
        let spread = self.spread(column);
        // Only zeros and ones reach this variance within [0, 1].
        let indicator = (self.low[column], self.high[column]) == (0.0, 1.0)
            && spread * spread >= mean * (1.0 - mean) * (1.0 - 1e-9) - 1e-13 * mean;
        if indicator || spread == 0.0 { 1.0 } else { spread }
    }
}

impl Merge for Moments {
    fn merge(&mut self, other: Self) {
        self.absorb(&other);
        self.filled.merge(other.filled);
    }
}

/// Sums over the stored entries of sparse columns.
struct Stored {
    /// The weight of entries that are 1.
    ones: Vec<f64>,
    /// For the others: weight, mean, squares about it, least and greatest.
    others: Vec<[f64; 5]>,
}

impl Stored {
    fn add(&mut self, matrix: &Csr<'_>, weights: &[f64]) {
        self.ones.resize(matrix.width, 0.0);
        if matrix.values.is_none() {
            return sparse::add_transposed(matrix, weights, 1, &mut self.ones);
        }
        self.others.resize(matrix.width, [0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY]);
        for (row, &weight) in weights.iter().enumerate() {
            let mut soon = matrix.columns[matrix.starts[row]..].iter().skip(LOOKAHEAD);
            for (column, value) in matrix.row(row) {
                prefetch_near(&self.others, soon.next().map_or(0, |&column| column as usize));
                if weight > 0.0 || !value.is_finite() {
                    include(&mut self.others[column], value, weight);
                }
            }
        }
    }
}

/// Welford's update.
#[inline]
fn include([total, mean, squares, low, high]: &mut [f64; 5], value: f64, weight: f64) {
    let gap = value - *mean;
    let share = weight / (*total + weight);
    *squares += gap * (*total * share) * gap;
    *total += weight;
    *mean += gap * share;
    *low = low.min(value);
    *high = high.max(value);
}

impl Pass for Describe {
    const NAME: &'static str = "describe";
    type Total = Moments;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Moments> {
        let mut moments = None;
        let mut of_block = None;
        let mut stored = Stored { ones: Vec::new(), others: Vec::new() };
        blocks.for_each(2, |block| {
            let width = block.features.dense_width;
            let new = of_block.get_or_insert_with(|| Moments::empty(width));
            new.weight = vector::sum(&block.weights);
            if width > 0 {
                let out = [&mut new.low[..], &mut new.high, &mut new.mean, &mut new.squares];
                with_floats!(&block.features.dense, values => dense::describe(values, &block.weights, new.weight, out));
            }
            moments.get_or_insert_with(|| Moments::empty(width)).absorb(new);
            block.features.sparse.iter().for_each(|matrix| stored.add(matrix, &block.weights));
            Ok(())
        })?;
        let Some(mut moments) = moments else { return Ok(Moments::empty(self.width)) };
        moments.filled.fill(moments.weight);
        for (column, &ones) in stored.ones.iter().enumerate() {
            let empty = [0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY];
            let mut sums = stored.others.get(column).copied().unwrap_or(empty);
            moments.filled.push(sums[0] + ones);
            let zeros = moments.weight - sums[0] - ones;
            for (value, weight) in [(1.0, ones), (0.0, if zeros > 1e-11 * moments.weight { zeros } else { 0.0 })] {
                if weight > 0.0 {
                    include(&mut sums, value, weight);
                }
            }
            moments.mean.push(sums[1]);
            moments.squares.push(sums[2]);
            moments.low.push(sums[3]);
            moments.high.push(sums[4]);
        }
        Ok(moments)
    }

    fn bytes(&self) -> usize {
        80 * self.width
    }
}
