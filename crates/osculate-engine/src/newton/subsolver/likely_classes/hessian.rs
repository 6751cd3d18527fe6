//! A softmax's Hessian on a sample of the pairs of a row and a class, which are drawn by their probability.

use osculate_numerics::random::uniform;
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::simd::*;
use osculate_numerics::with_floats;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::design::{Blocks, Features, Layout};
use crate::pass::{Merge, Pass, Scored};

/// A class of at least this probability is always drawn.
const LIKELY: f64 = 0.01;
/// Lines of numbers are padded to a multiple of this, which is two of the widest vectors.
const PADDING: usize = 32;

/// Draws the pairs from this `share` of the rows.
#[derive(Serialize)]
pub(super) struct DrawPairs<'a> {
    pub at: Scored<'a>,
    pub share: f64,
    pub seed: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pairs {
    /// Each row's number, how many classes it has, and its weight.
    rows: Vec<(u64, u32, f32)>,
    /// Each with its probability, over its chance of being drawn.
    classes: Vec<(u32, f32)>,
}

impl Merge for Pairs {
    fn merge(&mut self, other: Self) {
        self.rows.extend(other.rows);
        self.classes.extend(other.classes);
    }
}

impl Pass for DrawPairs<'_> {
    const NAME: &'static str = "draw pairs";
    type Total = Pairs;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Pairs> {
        let mut pairs = Pairs::default();
        self.at.for_each(blocks, |block, _, terms| {
            for (row, number) in
                (0..block.len()).zip(block.first..).filter(|row| uniform(!self.seed, row.1) < self.share)
            {
                let first = pairs.classes.len();
                // One draw serves the whole row: a class is taken whenever the sum of the chances passes a whole
                // number.
                let mut chances = uniform(self.seed, number);
                for (class, &probability) in (0..).zip(terms.coupling[row..].iter().step_by(block.len())) {
                    chances += (probability / LIKELY).min(1.0);
                    if chances >= 1.0 {
                        chances -= 1.0;
                        pairs.classes.push((class, probability.max(LIKELY) as f32));
                    }
                }
                match pairs.classes.len() - first {
                    0 | 1 => pairs.classes.truncate(first),
                    count => pairs.rows.push((number, count as u32, (block.weights[row] / self.share) as f32)),
                }
            }
            Ok(())
        })?;
        Ok(pairs)
    }

    fn effort(&self) -> f64 {
        self.at.family.outputs() as f64
    }
}

impl Pairs {
    pub fn len(&self) -> usize {
        self.classes.len()
    }

    /// The product with a direction, in single precision. The rows are numbered as they stand in `features`.
    pub fn product(
        &self,
        work: &Work<'_>,
        features: &Features<'_>,
        layout: Layout,
        direction: &[f64],
    ) -> Result<Vec<f64>> {
        let stride = layout.columns().next_multiple_of(PADDING);
        let mut storage = Vec::new();
        let lines: &mut [f32] = aligned(&mut storage, stride * layout.outputs);
        for (column, row) in direction.chunks_exact(layout.outputs).enumerate() {
            lines[column..].iter_mut().step_by(stride).zip(row).for_each(|(out, &entry)| *out = entry as f32);
        }
        let lines = &*lines;
        let mut parts = work.split(work.parts_for((self.len() * stride) as f64 / 4.0), |part| {
            let mut storage = Vec::new();
            let sums: &mut [f32] = aligned(&mut storage, lines.len());
            let share = part.share(self.rows.len());
            vectorised!(simd => self.add_rows(simd, features, share, (lines, stride), sums));
            let by_column = |column: usize| sums[column..].iter().step_by(stride).map(|&sum| f64::from(sum));
            let mut product = Vec::with_capacity(direction.len());
            (0..layout.columns()).for_each(|column| product.extend(by_column(column)));
            Ok(product)
        })?;
        let mut product = parts.remove(0);
        parts.iter().for_each(|part| add_scaled(&mut product, 1.0, part));
        Ok(product)
    }

    /// `lines` and `sums` have a line of `stride` numbers for each class.
    #[inline(always)]
    fn add_rows<S: Simd>(
        &self,
        simd: S,
        features: &Features<'_>,
        share: std::ops::Range<usize>,
        (lines, stride): (&[f32], usize),
        sums: &mut [f32],
    ) {
        let width = features.dense_width;
        let mut storage = Vec::new();
        let cells: &mut [f32] = aligned(&mut storage, stride);
        // With no intercept, that entry of the direction is zero and its sum is not read.
        cells.get_mut(width).into_iter().for_each(|one| *one = 1.0);
        let mut rest = &self.classes[self.rows[..share.start].iter().map(|row| row.1 as usize).sum::<usize>()..];
        let mut changes = Vec::new();
        for at in share {
            let (row, count, weight) = self.rows[at];
            self.rows.get(at + 2).into_iter().for_each(|soon| features.prefetch_row(soon.0 as usize));
            with_floats!(&features.dense, values => {
                let values = &values[row as usize * width..][..width];
                cells.iter_mut().zip(values).for_each(|(cell, &value)| *cell = Into::<f64>::into(value) as f32);
            });
            let (classes, later) = rest.split_at(count as usize);
            rest = later;
            changes.clear();
            let (mut mean, mut total) = (0.0, 0.0);
            for &(class, probability) in classes {
                let change = dot(simd, cells, &lines[class as usize * stride..][..stride]);
                changes.push(change);
                mean += probability * change;
                total += probability;
            }
            for (&(class, probability), change) in classes.iter().zip(&changes) {
                let pull = weight * probability * (change - mean / total);
                let sums = sums[class as usize * stride..][..stride].chunks_exact_mut(S::f32s::LEN);
                for (sums, cells) in sums.zip(cells.chunks_exact(S::f32s::LEN)) {
                    S::f32s::from_slice(simd, cells).mul_add(pull, S::f32s::from_slice(simd, sums)).store_slice(sums);
                }
            }
        }
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let lanes = S::f32s::LEN;
    let mut sums = [S::f32s::splat(simd, 0.0); 2];
    for (left, right) in left.chunks_exact(2 * lanes).zip(right.chunks_exact(2 * lanes)) {
        for (half, sum) in sums.iter_mut().enumerate() {
            let right = S::f32s::from_slice(simd, &right[half * lanes..][..lanes]);
            *sum = S::f32s::from_slice(simd, &left[half * lanes..][..lanes]).mul_add(right, *sum);
        }
    }
    (sums[0] + sums[1]).reduce_sum()
}
