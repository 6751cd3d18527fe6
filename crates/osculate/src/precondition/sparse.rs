//! The Hessian of short sparse rows, stored. A few columns of many levels give one far smaller than the rows, and
//! conjugate gradients on it can be preconditioned by symmetric Gauss-Seidel for the price of a product (Eisenstat,
//! "Efficient implementation of a class of preconditioned conjugate gradient methods").

use super::Site;
use crate::Result;
use crate::budget::Reserved;
use crate::data::{Csr, with_floats};
use crate::design::Features;
use crate::linalg::usable;
use crate::objective::{Kind, Objective};
use crate::simd::prefetch;
use crate::simd::vector::{add_scaled, dot};
use crate::work::Work;

/// Each row costs the square of its entries, so longer ones are better left to passes.
const MOST_ENTRIES: f64 = 6.0;
/// The bytes of a stored entry, and of the vectors of each coefficient.
const ENTRY_BYTES: f64 = 12.0;
const VECTOR_BYTES: f64 = 100.0;
const MOST_ITERATIONS: usize = 2000;
/// Below this share of the first residual's energy, or of any direction's own, the stored entries have no digits left.
const RESOLVED: f64 = 1e-26;
const FLAT: f64 = 1e-12;
/// How many of a column's rows ahead memory is asked for.
const LOOKAHEAD: usize = 8;

/// I + L + L', once scaled. The intercept comes first, then the features in order.
pub(crate) struct SparseHessian {
    lower: Csr<'static>,
    /// 1 over the root of each diagonal entry.
    scales: Vec<f64>,
    intercept: bool,
    _memory: Reserved,
}

/// For each sparse column, the rows that have it.
fn rows_of_columns(matrix: &Csr<'_>) -> (Vec<usize>, Vec<u32>) {
    let (mut starts, columns) = (vec![0; matrix.width + 2], &matrix.columns[..]);
    columns[matrix.entries(0..matrix.rows())].iter().for_each(|&column| starts[column as usize + 2] += 1);
    (2..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
    let mut rows = vec![0; starts[matrix.width + 1]];
    for (row, ends) in (0..).zip(matrix.starts.windows(2)) {
        for &column in &columns[ends[0]..ends[1]] {
            rows[starts[column as usize + 1]] = row;
            starts[column as usize + 1] += 1;
        }
    }
    (starts, rows)
}

/// Sums one row of the Hessian, of which few places are touched.
struct Line {
    sums: Vec<f64>,
    touched: Vec<usize>,
    first: usize,
}

impl Line {
    /// Adds a row's entries up to a sparse `column`, times the last of them and its curvature.
    #[inline]
    fn add(&mut self, (features, matrix): (&Features<'_>, &Csr<'_>), row: usize, column: u32, curvature: f64) {
        let (entries, dense) = (matrix.entries(row..row + 1), features.dense_width);
        let value = |entry: usize| matrix.values.as_ref().map_or(1.0, |values| values.get(entry));
        let own = entries.start + matrix.columns[entries.clone()].iter().take_while(|&&other| other < column).count();
        let factor = curvature * value(own);
        self.sums[..self.first].iter_mut().for_each(|sum| *sum += factor);
        (0..dense).for_each(|at| self.sums[self.first + at] += factor * features.dense.get(row * dense + at));
        for entry in entries.start..=own {
            let place = self.first + dense + matrix.columns[entry] as usize;
            if self.sums[place] == 0.0 {
                self.touched.push(place);
            }
            self.sums[place] += factor * value(entry);
        }
    }
}

impl SparseHessian {
    pub fn suits(objective: &dyn Objective) -> bool {
        let shape = objective.shape();
        let is_short = shape.kind == Kind::Sparse && shape.entries <= MOST_ENTRIES && shape.rows < u32::MAX as usize;
        is_short && objective.layout().outputs == 1
    }

    /// With the penalty, if it suits the rows and there is room.
    pub fn measure(site: &Site<'_, '_>, damping: f64) -> Result<Option<Self>> {
        let Site { work, objective, point, penalty } = *site;
        let (shape, layout) = (objective.shape(), objective.layout());
        let Some(source) = objective.by_rows().filter(|_| Self::suits(objective)) else { return Ok(None) };
        let vectors = VECTOR_BYTES * layout.len() as f64;
        let Some(_rows) = work.memory.try_reserve(shape.rows as f64 * (16.0 * shape.entries + 40.0)) else {
            return Ok(None);
        };
        let Some((rows, _)) = source.rows_in_memory(work)? else { return Ok(None) };
        let (features, first) = (&rows.features, usize::from(layout.intercept));
        let Some(matrix) = &features.sparse else { return Ok(None) };
        let pairs: usize = matrix.starts.windows(2).map(|ends| (ends[1] - ends[0]).pow(2) / 2).sum();
        let bytes = ENTRY_BYTES * (pairs + (first + features.dense_width) * layout.len()) as f64 + vectors;
        let Some(_memory) = work.memory.try_reserve(bytes) else { return Ok(None) };
        let (curvatures, (starts, members)) = (source.row_curvatures(work, point, damping)?, rows_of_columns(matrix));

        let corner = first + features.dense_width;
        let parts = work.split(work.threads, |part| {
            let mut line = Line { sums: vec![0.0; layout.len()], touched: Vec::new(), first };
            let share = part.share(members.len());
            let end = if part.index + 1 == part.count { usize::MAX } else { share.end };
            let columns: Vec<usize> = (0..matrix.width).filter(|&at| (share.start..end).contains(&starts[at])).collect();
            let lines = Csr::from_rows(columns.len(), layout.len(), |index, entries| {
                let column = columns[index];
                for at in starts[column]..starts[column + 1] {
                    if let Some(&[soon, .., later]) = members.get(at + LOOKAHEAD..at + 2 * LOOKAHEAD) {
                        prefetch(&matrix.starts, later as usize);
                        prefetch(&curvatures, later as usize);
                        prefetch(&matrix.columns, matrix.starts[soon as usize]);
                        with_floats!(&features.dense, values => prefetch(values, later as usize * features.dense_width));
                    }
                    line.add((features, matrix), members[at] as usize, column as u32, curvatures[members[at] as usize]);
                }
                let places = (0..corner).chain(line.touched.drain(..));
                entries.extend(places.map(|place| (place, std::mem::take(&mut line.sums[place]))));
            });
            let mut sums = vec![0.0; corner * corner];
            for row in part.share(rows.len()) {
                let value = |at: usize| at.checked_sub(first).map_or(1.0, |at| features.dense.get(row * features.dense_width + at));
                for high in 0..corner {
                    (0..=high).for_each(|low| sums[high * corner + low] += curvatures[row] * value(high) * value(low));
                }
            }
            part.check().map(|()| (sums, lines))
        })?;
        work.add_passes(shape.entries);
        let mut lower = Csr::from_rows(corner, layout.len(), |high, entries| {
            entries.extend((0..=high).map(|low| (low, parts.iter().map(|part| part.0[high * corner + low]).sum())));
        });
        parts.into_iter().for_each(|part| lower.append(&part.1));
        let mut scales = vec![0.0; layout.len()];
        penalty.add_diagonal(work, &mut scales);
        scales.rotate_right(first);
        Ok(Some(Self::scaled(lower, scales, layout.intercept, _memory)))
    }

    /// From a lower triangle with its diagonal, and more to add to that.
    fn scaled(lower: Csr<'static>, mut scales: Vec<f64>, intercept: bool, _memory: Reserved) -> Self {
        for (row, scale) in scales.iter_mut().enumerate() {
            let diagonal: f64 = lower.row(row).filter(|entry| entry.0 == row).map(|entry| entry.1).sum();
            *scale = usable(*scale + diagonal).sqrt().recip();
        }
        let lower = Csr::from_rows(scales.len(), scales.len(), |row, entries| {
            let below = lower.row(row).filter(|entry| entry.0 != row);
            entries.extend(below.map(|(column, value)| (column, value * scales[row] * scales[column])));
        });
        Self { lower, scales, intercept, _memory }
    }

    /// Solves by I + L, or by its transpose.
    fn sweep(&self, vector: &mut [f64], transposed: bool) {
        let Some(crate::data::Floats::F64(values)) = &self.lower.values else { return };
        let (starts, columns) = (&self.lower.starts[..], &self.lower.columns[..]);
        let line = |row: usize| columns[starts[row]..starts[row + 1]].iter().zip(&values[starts[row]..starts[row + 1]]);
        for row in (0..vector.len()).rev().filter(|_| transposed) {
            let known = vector[row];
            line(row).for_each(|(&column, value)| vector[column as usize] -= value * known);
        }
        for row in (0..vector.len()).filter(|_| !transposed) {
            // Two sums halve the chain of additions.
            let add = |(sum, other), (&column, value): (&u32, &f64)| (other, sum + value * vector[column as usize]);
            let (sum, other) = line(row).fold((0.0, 0.0), add);
            vector[row] -= sum + other;
        }
    }

    /// About H^-1 times `target`: until the residual's energy is `floor`, or the entries have no more digits.
    pub fn solve(&self, work: &Work<'_>, target: &[f64], floor: f64) -> Result<Vec<f64>> {
        let rescale =
            |vector: &mut [f64]| vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
        let mut residual = target.to_vec();
        residual.rotate_right(self.intercept.into());
        rescale(&mut residual);
        self.sweep(&mut residual, false);
        let (mut search, mut solution, mut energy) =
            (residual.clone(), vec![0.0; target.len()], dot(&residual, &residual));
        let (floor, mut step, mut product) = (floor.max(RESOLVED * energy), Vec::new(), Vec::new());
        for _ in 0..MOST_ITERATIONS {
            work.check()?;
            // As H = (I + L) + (I + L') - I, its product between the two solves needs nothing but them.
            step.clone_from(&search);
            self.sweep(&mut step, true);
            product.clone_from(&search);
            add_scaled(&mut product, -1.0, &step);
            self.sweep(&mut product, false);
            add_scaled(&mut product, 1.0, &step);
            let curvature = dot(&search, &product);
            if !(energy > floor && curvature > FLAT * dot(&search, &search)) {
                break;
            }
            add_scaled(&mut solution, energy / curvature, &step);
            add_scaled(&mut residual, -energy / curvature, &product);
            let earlier = std::mem::replace(&mut energy, dot(&residual, &residual));
            search.iter_mut().zip(&residual).for_each(|(search, left)| *search = left + energy / earlier * *search);
        }
        rescale(&mut solution);
        solution.rotate_left(self.intercept.into());
        Ok(solution)
    }
}
