//! The penalised Hessian at a point, factored to all the digits that the rows hold.

use osculate_numerics::linalg::{Lower, Products, Reorthogonalisation, Reorthogonalised};
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::cholesky::{Cholesky, Resolution};
use super::{add_penalty, penalised};
use crate::Result;
use crate::objective::{Matrices, Objective, Point};
use crate::penalty::Penalty;

/// What rounding leaves of a combination of columns that vanishes, as a share of its terms, for one row. It grows
/// slowly with the rows, as the sums that find the combination do.
const ROW_ROUNDING: f64 = 2e-14;
/// Mending may take this many cycles, or as many as `MENDING_PASSES` passes do.
const MENDING_CYCLES: f64 = 3e10;
const MENDING_PASSES: f64 = 100.0;
/// Multiply-adds that a matrix product does in a cycle.
const PRODUCT_RATE: f64 = 5.0;
/// The copies of a remainder that are alive at once: itself, its image, and both as a pass has them.
const REMAINDER_BYTES: f64 = 6.0 * 8.0;

/// Where curvature is measured.
#[derive(Clone, Copy)]
pub struct Linearisation<'a, 'w> {
    pub work: &'a Work<'w>,
    pub objective: &'a dyn Objective,
    /// With the penalty added.
    pub point: &'a Point,
    pub penalty: &'a Penalty,
}

impl Linearisation<'_, '_> {
    /// Factors a Gram matrix with the penalty on its columns, and mends it if it lacks digits.
    pub fn factor(&self, gram: &Matrices) -> Result<Cholesky> {
        let plain = Cholesky::new(self.work, gram, &self.penalty_on(gram))?;
        if plain.resolution == Resolution::Jittered { self.mended(gram, plain) } else { Ok(plain) }
    }

    /// A factor of `gram` with more digits than `plain`, or that one if there are no more to be had.
    pub fn mended(&self, gram: &Matrices, plain: Cholesky) -> Result<Cholesky> {
        let Some(mended) = self.mend(gram, &(0..gram.matrices[0].size).collect::<Vec<_>>())? else { return Ok(plain) };
        let resolution =
            Resolution::Reorthogonalised(if mended.null.is_empty() { mended.condition } else { f64::INFINITY });
        Ok(Cholesky { factors: vec![mended.factor], resolution, ..plain })
    }

    pub fn penalty_on(&self, gram: &Matrices) -> Penalty {
        gram.request.columns.as_ref().map_or_else(|| self.penalty.clone(), |columns| self.penalty.restricted(columns))
    }

    /// The mended factor of the penalised matrix with its coefficients in `order`, if that is affordable.
    pub fn mend(&self, gram: &Matrices, order: &[usize]) -> Result<Option<Reorthogonalised>> {
        let Some(rows) = self.objective.by_rows().filter(|_| gram.request.can_be_mended()) else { return Ok(None) };
        let shape = self.objective.shape();
        let penalty = self.penalty_on(gram);
        let size = order.len() as f64;
        let Some(_copies) = self.work.memory.try_reserve(16.0 * size * size) else { return Ok(None) };
        let diagonal = gram.matrices[0].diagonal();
        let measure = |ordered: &[&[f64]]| {
            let restored = |ordered: &&[f64]| {
                let mut direction = vec![0.0; order.len()];
                order.iter().zip(*ordered).for_each(|(&index, &part)| direction[index] = part);
                direction
            };
            let directions: Vec<Vec<f64>> = ordered.iter().map(restored).collect();
            let Products { mut images, mut cross } = rows.gram_products(self.work, gram, &directions)?;
            for (place, image) in images.iter_mut().enumerate() {
                let mut pull = vec![0.0; order.len()];
                add_penalty(&diagonal, &penalty, |row, column, entry| {
                    pull[row] += entry * directions[place][column];
                    pull[column] += if row == column { 0.0 } else { entry * directions[place][row] };
                });
                cross
                    .below_mut(place)
                    .iter_mut()
                    .zip(&directions[place..])
                    .for_each(|(sum, other)| *sum += dot(&pull, other));
                add_scaled(&mut pull, 1.0, image);
                *image = order.iter().map(|&index| pull[index]).collect();
            }
            Ok(Products { images, cross })
        };
        let rounding = self.objective.rounding(self.work, self.point)?;
        let outputs = penalty.layout().outputs;
        let null_diagonal = |&index: &usize| {
            let feature = gram.request.feature(index / outputs, self.objective.layout());
            rounding.of_gradient(feature).powi(2) / self.point.noise.max(f64::MIN_POSITIVE)
        };
        let products = PRODUCT_RATE * MENDING_CYCLES.max(MENDING_PASSES * shape.pass_cycles);
        let by_time = (products / (shape.rows * outputs) as f64).sqrt();
        let mending = Reorthogonalisation {
            resolution: ROW_ROUNDING * (shape.rows as f64).powf(0.25),
            null_diagonal: order.iter().map(null_diagonal).collect(),
            most_columns: by_time.min(self.work.memory.free() / (REMAINDER_BYTES * size)) as usize,
            measure: &measure,
        };
        let matrix: Lower = penalised(gram.matrices[0].clone(), &penalty).reordered(order);
        mending.factor(self.work, matrix)
    }
}
