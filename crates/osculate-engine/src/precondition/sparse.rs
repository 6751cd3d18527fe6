//! The Hessian of short sparse rows, stored. A few columns of many levels give one far smaller than the rows, and
//! conjugate gradients on it can be preconditioned by symmetric Gauss-Seidel for the price of a product (Eisenstat,
//! "Efficient implementation of a class of preconditioned conjugate gradient methods").

use osculate_numerics::budget::Reserved;
use osculate_numerics::linalg::{ConjugateGradients, usable};
use osculate_numerics::matrix::{Csr, Floats};
use osculate_numerics::simd::prefetch;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::Linearisation;
use crate::Result;
use crate::design::Features;
use crate::objective::{Kind, Objective};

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
const LOOKAHEAD: usize = 16;

/// I + L + L', once scaled. The intercept comes first, then the features in order.
pub struct SparseHessian {
    lower: Csr<'static>,
    /// 1 over the root of each diagonal entry.
    scales: Vec<f64>,
    intercept: bool,
    _memory: Reserved,
}

/// For each sparse column, the rows in which it follows another, each with its first entry.
fn later_uses(matrix: &Csr<'_>) -> (Vec<usize>, Vec<(u32, u32)>) {
    let mut starts = vec![0; matrix.width + 2];
    let columns = &matrix.columns[..];
    let later = |ends: &[usize]| columns[ends[0]..ends[1]].iter().skip(1).map(|&column| column as usize);
    matrix.starts.windows(2).for_each(|ends| later(ends).for_each(|column| starts[column + 2] += 1));
    (2..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
    let mut uses = vec![(0, 0); starts[matrix.width + 1]];
    for (row, ends) in (0..).zip(matrix.starts.windows(2)) {
        for column in later(ends) {
            uses[starts[column + 1]] = (row, ends[0] as u32);
            starts[column + 1] += 1;
        }
    }
    (starts, uses)
}

/// A line for each coefficient: its entries against the `corner` of the intercept and the dense columns, and last its
/// diagonal entry.
fn border(work: &Work<'_>, features: &Features<'_>, curvatures: &[f64], corner: usize) -> Result<Vec<f64>> {
    let dense = features.dense_width;
    let first = corner - features.dense_width;
    let mut parts = work.split(work.threads, |part| {
        let mut sums = vec![0.0; (first + features.width()) * (corner + 1)];
        let mut own = vec![1.0; corner + 1];
        for row in part.share(features.rows) {
            (0..dense).for_each(|at| own[first + at] = features.dense.get(row * dense + at));
            let mut add = |line: usize, value: Option<f64>| {
                own[corner] = value.unwrap_or_else(|| own[line]);
                let factor = curvatures[row] * own[corner];
                sums[line * (corner + 1)..].iter_mut().zip(&own).for_each(|(sum, other)| *sum += factor * other);
            };
            (0..corner).for_each(|line| add(line, None));
            if let Some(matrix) = &features.sparse {
                matrix.row(row).for_each(|(column, value)| add(corner + column, Some(value)));
            }
        }
        Ok(sums)
    })?;
    let mut total = parts.remove(0);
    parts.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
    Ok(total)
}

fn scale_line(entries: &mut [(usize, f64)], scales: &[f64], line: usize) {
    entries.iter_mut().for_each(|(column, value)| *value *= scales[line] * scales[*column]);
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
        let Some((rows, _)) = source.rows_in_memory(work)? else { return Ok(None) };
        let features = &rows.features;
        let first = usize::from(layout.intercept);
        let is_numbered = |matrix: &&Csr<'_>| matrix.columns.len().max(matrix.rows()) < u32::MAX as usize;
        let Some(matrix) = features.sparse.as_ref().filter(is_numbered) else { return Ok(None) };
        let pairs: usize = matrix.starts.windows(2).map(|ends| (ends[1] - ends[0]).pow(2) / 2).sum();
        let bytes = ENTRY_BYTES * (pairs + (first + features.dense_width) * layout.len()) as f64 + vectors;
        let Some(_memory) = work.memory.try_reserve(bytes) else { return Ok(None) };
        let curvatures = source.row_curvatures(work, point, damping)?;
        let corner = first + features.dense_width;
        let border = border(work, features, &curvatures, corner)?;
        let (starts, uses) = later_uses(matrix);
        let mut scales = vec![0.0; layout.len()];
        penalty.add_diagonal(work, &mut scales);
        scales.rotate_right(first);
        let lines = scales.iter_mut().zip(border.chunks_exact(corner + 1));
        lines.for_each(|(scale, line)| *scale = usable(*scale + line[corner]).sqrt().recip());

        let columns = &matrix.columns[..];
        let value = |entry| matrix.values.as_ref().map_or(1.0, |values| values.get(entry));
        let first_line = |share: usize| {
            if share == 0 { 0 } else { corner + starts[..matrix.width].partition_point(|&start| start < share) }
        };
        let mut parts = work.split(work.threads, |part| {
            let mut sums = vec![0.0; matrix.width];
            let mut touched = Vec::new();
            let share = part.share(uses.len());
            let lines = first_line(share.start)..if part.index + 1 == part.count {
                layout.len()
            } else {
                first_line(share.end)
            };
            let found = Csr::from_rows(lines.len(), layout.len(), |index, entries| {
                let line = lines.start + index;
                entries.extend(border[line * (corner + 1)..][..corner.min(line)].iter().copied().enumerate());
                let Some(column) = line.checked_sub(corner) else { return scale_line(entries, &scales, line) };
                for at in starts[column]..starts[column + 1] {
                    if let Some(&(row, entry)) = uses.get(at + LOOKAHEAD) {
                        prefetch(&curvatures, row as usize);
                        prefetch(columns, entry as usize);
                    }
                    let (row, start) = (uses[at].0 as usize, uses[at].1 as usize);
                    let own = start + columns[start..].iter().take_while(|&&other| (other as usize) < column).count();
                    for (entry, other) in (start..).zip(columns[start..own].iter().map(|&other| other as usize)) {
                        touched.extend((sums[other] == 0.0).then_some(other));
                        sums[other] += curvatures[row] * value(own) * value(entry);
                    }
                }
                entries.extend(touched.drain(..).map(|other| (corner + other, std::mem::take(&mut sums[other]))));
                scale_line(entries, &scales, line);
            });
            part.check().map(|()| found)
        })?;
        work.add_passes(shape.entries);
        let mut lower = parts.remove(0);
        parts.iter().for_each(|part| lower.append(part));
        Ok(Some(Self { lower, scales, intercept: layout.intercept, _memory }))
    }

    /// Solves by I + L, or by its transpose.
    fn sweep(&self, vector: &mut [f64], transposed: bool) {
        let Some(Floats::F64(values)) = &self.lower.values else { return };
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
        let floor = floor.max(RESOLVED * dot(&residual, &residual));
        // As H = (I + L) + (I + L') - I, its product between the two solves needs nothing but them.
        let multiply = |search: &[f64]| {
            let mut step = search.to_vec();
            self.sweep(&mut step, true);
            let mut product = search.to_vec();
            add_scaled(&mut product, -1.0, &step);
            self.sweep(&mut product, false);
            add_scaled(&mut product, 1.0, &step);
            Ok(product)
        };
        let mut solver = ConjugateGradients::new(residual).with_least_curvature(FLAT);
        solver.run(work, MOST_ITERATIONS, &|_| (), &multiply, &|solver| solver.energy() <= floor)?;
        let mut solution = solver.solution;
        self.sweep(&mut solution, true);
        rescale(&mut solution);
        solution.rotate_left(self.intercept.into());
        Ok(solution)
    }
}
