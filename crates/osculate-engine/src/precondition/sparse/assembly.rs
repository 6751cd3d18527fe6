//! Adds up the entries of the Hessian of short sparse rows, a line at a time.

use std::ops::Range;

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::prefetch;
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::Features;

/// How many of a column's rows ahead memory is asked for.
const LOOKAHEAD: usize = 32;
/// Rows whose share of the border is found at once.
const BLOCK_ROWS: usize = 1024;

/// The entries of every coefficient against the *corner*, which is the intercept and the dense columns. The intercept
/// comes first.
pub(super) struct Border {
    /// For each coefficient of the corner.
    pub columns: Vec<Vec<f64>>,
    pub diagonal: Vec<f64>,
}

impl Border {
    pub fn new(work: &Work<'_>, features: &Features<'_>, curvatures: &[f64], intercept: bool) -> Result<Self> {
        let first = usize::from(intercept);
        let (dense, size) = (features.dense_width, features.width() + first);
        let mut parts = work.split(work.threads, |part| {
            // The last is the diagonal. Each has the intercept last, as a pass does.
            let mut sums = vec![vec![0.0; size]; first + dense + 1];
            let (origin, mut squares, mut factors) = (vec![0.0; dense], Vec::new(), Vec::new());
            let rows = part.share(features.rows);
            for start in rows.clone().step_by(BLOCK_ROWS) {
                let block = features.slice(start..rows.end.min(start + BLOCK_ROWS));
                let curvatures = &curvatures[start..start + block.rows];
                sums[..first].iter_mut().for_each(|sums| block.add_transposed(curvatures, 1, sums));
                for (column, sums) in sums[first..first + dense].iter_mut().enumerate() {
                    factors.clear();
                    factors.extend((0..block.rows).map(|row| curvatures[row] * block.dense.get(row * dense + column)));
                    block.add_transposed(&factors, 1, sums);
                }
                block.centred(&origin, true, &mut squares).add_transposed(curvatures, 1, &mut sums[first + dense]);
            }
            Ok(sums)
        })?;
        let mut columns = parts.remove(0);
        for (index, sums) in columns.iter_mut().enumerate() {
            parts.iter().for_each(|part| add_scaled(sums, 1.0, &part[index]));
            sums.rotate_right(first);
        }
        Ok(Self { diagonal: columns.pop().unwrap_or_default(), columns })
    }
}

/// The sparse part of the rows, and what scales the entries of their Hessian.
pub(super) struct Assembly<'a> {
    pub matrix: &'a Csr<'a>,
    /// For each row, or one for all, which saves fetching it.
    pub curvatures: &'a [f64],
    pub border: &'a Border,
    pub scales: &'a [f64],
}

impl Assembly<'_> {
    /// Minus the scaled entries below the diagonal, in a stretch of lines for each thread.
    pub fn lines(&self, work: &Work<'_>) -> Result<Vec<Csr<'static>>> {
        let Csr { starts, columns, width, .. } = self.matrix;
        // For each column, the entries that come before it in the rows that have it.
        let counts = work.split(work.threads, |part| {
            let mut counts = vec![(0, 0); *width];
            for row in part.share(self.matrix.rows()) {
                for (place, &column) in columns[starts[row]..starts[row + 1]].iter().enumerate().skip(1) {
                    let (uses, pairs) = &mut counts[column as usize];
                    (*uses, *pairs) = (*uses + 1, *pairs + place);
                }
            }
            Ok(counts)
        })?;
        let (mut uses, mut pairs) = (vec![0], vec![0]);
        for column in 0..*width {
            uses.push(uses[column] + counts.iter().map(|counts| counts[column].0).sum::<usize>());
            pairs.push(pairs[column] + counts.iter().map(|counts| counts[column].1).sum::<usize>());
        }
        drop(counts);
        work.split(work.threads, |part| {
            let share = part.share(pairs[*width]);
            let first_of = |pair: usize| pairs.partition_point(|&before| before < pair);
            let own = first_of(share.start)..if part.index + 1 == part.count { *width } else { first_of(share.end) };
            let found = self.stretch(own.clone(), &uses, pairs[own.end] - pairs[own.start], part.index == 0);
            part.check().map(|()| found)
        })
    }

    /// For each of some columns in turn, the rows in which it follows another, each with its first entry.
    fn later_uses(&self, own: Range<usize>, before: &[usize]) -> Vec<(u32, u32)> {
        let mut next: Vec<usize> = before[own.clone()].iter().map(|count| count - before[own.start]).collect();
        let mut uses = vec![(0, 0); before[own.end] - before[own.start]];
        let columns = &self.matrix.columns[..];
        for (row, ends) in (0..).zip(self.matrix.starts.windows(2)) {
            for &column in columns[ends[0]..ends[1]].iter().skip(1) {
                if let Some(next) = next.get_mut((column as usize).wrapping_sub(own.start)) {
                    uses[*next] = (row, ends[0] as u32);
                    *next += 1;
                }
            }
        }
        uses
    }

    /// The lines of some sparse columns, which have so many `pairs` at most, after those of the corner if asked.
    fn stretch(&self, own: Range<usize>, before: &[usize], pairs: usize, has_corner: bool) -> Csr<'static> {
        let Self { matrix, curvatures, border, scales } = *self;
        let corner = border.columns.len();
        let lines = if has_corner { 0 } else { corner + own.start }..corner + own.end;
        let uses = self.later_uses(own.clone(), before);
        let (stored, last_row) = (&matrix.columns[..], curvatures.len() - 1);
        let value = |entry| matrix.values.as_ref().map_or(1.0, |values| values.get(entry));

        let most = pairs + corner * lines.len();
        let (mut starts, mut columns, mut values) = (vec![0], Vec::with_capacity(most), Vec::with_capacity(most));
        // Each other column's sum, and the last line that had it.
        let mut sums = vec![(0.0, usize::MAX); matrix.width];
        let mut touched = vec![0; matrix.width + 1];
        for line in lines {
            for (other, entries) in border.columns.iter().enumerate().take(line) {
                columns.push(other as u32);
                values.push(-entries[line] * scales[line] * scales[other]);
            }
            let mut count = 0;
            let column = line.wrapping_sub(corner);
            let places = if line < corner { 0..0 } else { before[column]..before[column + 1] };
            for at in places.map(|at| at - before[own.start]) {
                if let Some(&(row, entry)) = uses.get(at + LOOKAHEAD) {
                    prefetch(curvatures, last_row.min(row as usize));
                    prefetch(stored, entry as usize);
                }
                let (row, start) = (uses[at].0 as usize, uses[at].1 as usize);
                let end = start + stored[start..].iter().take_while(|&&other| (other as usize) < column).count();
                let factor = curvatures[last_row.min(row)] * value(end);
                for (entry, &other) in (start..).zip(&stored[start..end]) {
                    // Writing every column, and keeping the new ones, costs less than a branch.
                    let (sum, last) = &mut sums[other as usize];
                    touched[count] = other;
                    count += usize::from(std::mem::replace(last, line) != line);
                    *sum += factor * value(entry);
                }
            }
            columns.extend(touched[..count].iter().map(|other| corner as u32 + other));
            values.extend(touched[..count].iter().map(|&other| {
                -std::mem::take(&mut sums[other as usize].0) * scales[line] * scales[corner + other as usize]
            }));
            starts.push(columns.len());
        }
        Csr { starts: starts.into(), columns: columns.into(), values: Some(values.into()), width: scales.len() }
    }
}
