//! The Hessian of short sparse rows, stored. A few columns of many levels give one far smaller than the rows, and
//! conjugate gradients on it can be preconditioned by symmetric Gauss-Seidel for the price of a product (Eisenstat,
//! "Efficient implementation of a class of preconditioned conjugate gradient methods").

mod assembly;
mod triangle;

use std::borrow::Cow;

use assembly::{Assembly, Border};
use osculate_numerics::budget::Reserved;
use osculate_numerics::linalg::{ConjugateGradients, usable};
use osculate_numerics::matrix::{Csr, all_are};
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;
use triangle::Triangle;

use super::Linearisation;
use crate::Result;
use crate::loss::Family;
use crate::objective::{Kind, Objective};

/// Each row costs the square of its entries, so longer ones are better left to passes.
const MOST_ENTRIES: f64 = 6.0;
/// The bytes of a stored entry, and of the vectors of each coefficient.
const ENTRY_BYTES: f64 = 12.0;
const VECTOR_BYTES: f64 = 100.0;
/// Those that each thread needs for each coefficient while the entries are added up, beside its copy of the border.
const SCRATCH_BYTES: f64 = 28.0;
const MOST_ITERATIONS: usize = 2000;
/// Below this share of the first residual's energy, or of any direction's own, the stored entries have no digits left.
const RESOLVED: f64 = 1e-26;
const FLAT: f64 = 1e-12;

/// I + L + L', once scaled. The intercept comes first, then the features in order.
pub struct SparseHessian {
    lower: Triangle,
    /// 1 over the root of each diagonal entry.
    scales: Vec<f64>,
    intercept: bool,
    _memory: Reserved,
}

impl SparseHessian {
    pub fn suits(objective: &dyn Objective) -> bool {
        let shape = objective.shape();
        let is_short = shape.kind == Kind::Sparse && shape.entries <= MOST_ENTRIES;
        is_short && objective.layout().outputs == 1
    }

    /// With the penalty, if it suits the rows and there is room.
    pub fn measure(linearisation: &Linearisation<'_, '_>, damping: f64) -> Result<Option<Self>> {
        let Linearisation { work, objective, point, penalty } = *linearisation;
        let (shape, layout) = (objective.shape(), objective.layout());
        let Some(source) = objective.by_rows().filter(|_| Self::suits(objective)) else { return Ok(None) };
        let vectors = VECTOR_BYTES * layout.len() as f64;
        let Some(_rows) = work.memory.try_reserve(shape.rows as f64 * (16.0 * shape.entries + 40.0)) else {
            return Ok(None);
        };
        let Some((rows, family)) = source.rows_in_memory(work)? else { return Ok(None) };
        let features = &rows.features;
        let first = usize::from(layout.intercept);
        let is_numbered = |matrix: &&Csr<'_>| matrix.columns.len().max(matrix.rows()) < u32::MAX as usize;
        let Some(matrix) = features.sparse.as_ref().filter(is_numbered) else { return Ok(None) };
        let pairs: usize = matrix.starts.windows(2).map(|ends| (ends[1] - ends[0]).pow(2) / 2).sum();
        let bytes = ENTRY_BYTES * (pairs + (first + features.dense_width) * layout.len()) as f64 + vectors;
        let Some(_memory) = work.memory.try_reserve(bytes) else { return Ok(None) };
        let scratch = SCRATCH_BYTES.max(8.0 * (first + features.dense_width + 1) as f64);
        let Some(_scratch) = work.memory.try_reserve(scratch * (work.threads * layout.len()) as f64) else {
            return Ok(None);
        };
        let curvatures: Cow<'_, [f64]> = match family {
            Family::Squared => rows.weights[..].into(),
            _ => source.row_curvatures(work, point, damping)?.into(),
        };
        let border = Border::new(work, features, &curvatures, layout.intercept)?;
        let mut scales = vec![0.0; layout.len()];
        penalty.add_diagonal(work, &mut scales);
        scales.rotate_right(first);
        scales
            .iter_mut()
            .zip(&border.diagonal)
            .for_each(|(scale, entry)| *scale = usable(*scale + entry).sqrt().recip());
        let curvatures =
            if all_are(&curvatures, |each| each == curvatures[0]) { &curvatures[..1] } else { &curvatures[..] };
        let lines = Assembly { matrix, curvatures, border: &border, scales: &scales }.lines(work)?;
        work.add_passes(shape.entries);
        let lower = Triangle::new(work, lines);

        Ok(Some(Self { lower, scales, intercept: layout.intercept, _memory }))
    }

    /// About H^-1 times `target`: until the residual's energy is `floor`, or the entries have no more digits.
    pub fn solve(&self, work: &Work<'_>, target: &[f64], floor: f64) -> Result<Vec<f64>> {
        let rescale =
            |vector: &mut [f64]| vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
        let mut residual = target.to_vec();
        residual.rotate_right(self.intercept.into());
        rescale(&mut residual);
        self.lower.solve(work, &mut residual)?;
        let floor = floor.max(RESOLVED * dot(&residual, &residual));
        // As H = (I + L) + (I + L') - I, its product between the two solves needs nothing but them.
        let multiply = |search: &[f64]| {
            let mut step = search.to_vec();
            self.lower.solve_transposed(work, &mut step)?;
            let mut product = search.to_vec();
            add_scaled(&mut product, -1.0, &step);
            self.lower.solve(work, &mut product)?;
            add_scaled(&mut product, 1.0, &step);
            Ok(product)
        };
        let mut solver = ConjugateGradients::new(residual).with_least_curvature(FLAT);
        solver.run(work, MOST_ITERATIONS, &|_| (), &multiply, &|solver| solver.energy() <= floor)?;
        let mut solution = solver.solution;
        self.lower.solve_transposed(work, &mut solution)?;
        rescale(&mut solution);
        solution.rotate_left(self.intercept.into());
        Ok(solution)
    }
}
