//! Solves by a sparse unit triangle, on several threads.
//!
//! No row has two levels of one category, so their lines do not depend on each other. Such a *run* of lines is one
//! sparse product, which threads can share.

use std::ops::Range;

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::sparse::{add_transposed, multiply};
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::work::Work;

use crate::Result;

/// I - N
pub(super) struct Triangle {
    /// N, in stretches of lines, each with the number of its first.
    stretches: Vec<(usize, Csr<'static>)>,
    /// Each run, cut into a piece for each thread that it is worth.
    runs: Vec<Vec<Range<usize>>>,
}

impl Triangle {
    pub fn new(work: &Work<'_>, parts: Vec<Csr<'static>>) -> Self {
        let mut stretches = Vec::new();
        let mut runs: Vec<Range<usize>> = Vec::new();
        // The entries before each line.
        let mut before = vec![0];
        for part in parts.into_iter().filter(|part| part.rows() > 0) {
            let first = before.len() - 1;
            for (line, ends) in (first..).zip(part.starts.windows(2)) {
                let latest = part.columns[ends[0]..ends[1]].iter().max().map(|&column| column as usize);
                match runs.last_mut() {
                    Some(run) if latest < Some(run.start) => run.end = line + 1,
                    _ => runs.push(line..line + 1),
                }
                before.push(before[line] + ends[1] - ends[0]);
            }
            stretches.push((first, part));
        }
        let cut = |run: Range<usize>| {
            let entries = before[run.end] - before[run.start];
            // In a transposed solve, each piece has sums of its own for all the lines before the run.
            let count = work.parts_for(entries as f64).min(entries / (4 * run.start + 1)).max(1);
            let share = |index| before.partition_point(|&sum| sum < before[run.start] + entries * index / count);
            let cuts: Vec<usize> = [run.start].into_iter().chain((1..count).map(share)).chain([run.end]).collect();
            cuts.windows(2).map(|ends| ends[0]..ends[1]).collect()
        };
        Self { stretches, runs: runs.into_iter().map(cut).collect() }
    }

    /// The stored parts of some lines, each with its place among them.
    fn parts_of(&self, lines: Range<usize>) -> impl Iterator<Item = (Range<usize>, Csr<'_>)> {
        self.stretches.iter().filter_map(move |(first, matrix)| {
            let (from, to) = (lines.start.max(*first), lines.end.min(first + matrix.rows()));
            (from < to).then(|| (from - lines.start..to - lines.start, matrix.slice(from - first..to - first)))
        })
    }

    pub fn solve(&self, work: &Work<'_>, vector: &mut [f64]) -> Result<()> {
        for pieces in &self.runs {
            let (known, mut rest) = vector.split_at_mut(pieces[0].start);
            let add = |lines: &Range<usize>, sums: &mut [f64]| {
                self.parts_of(lines.clone()).for_each(|(places, part)| multiply(&part, known, 1, &mut sums[places]));
                Ok(())
            };
            match &pieces[..] {
                [lines] => add(lines, rest)?,
                _ => {
                    let shares = pieces.iter().filter_map(|lines| Some((lines, rest.split_off_mut(..lines.len())?)));
                    work.each(shares, |_, (lines, sums)| add(lines, sums))?;
                }
            }
        }
        Ok(())
    }

    pub fn solve_transposed(&self, work: &Work<'_>, vector: &mut [f64]) -> Result<()> {
        for pieces in self.runs.iter().rev() {
            let first = pieces[0].start;
            let (earlier, known) = vector.split_at_mut(first);
            let add = |lines: &Range<usize>, sums: &mut [f64]| {
                let known = &known[lines.start - first..];
                self.parts_of(lines.clone()).for_each(|(places, part)| add_transposed(&part, &known[places], 1, sums));
            };
            if let [lines] = &pieces[..] {
                add(lines, earlier);
                continue;
            }
            let parts = work.each(pieces, |_, lines| {
                let mut sums = vec![0.0; first];
                add(lines, &mut sums);
                Ok(sums)
            })?;
            parts.iter().for_each(|sums| add_scaled(earlier, 1.0, sums));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use osculate_numerics::random::{mix, uniform};

    use super::*;

    #[test]
    fn threads_solve_as_plain_substitution_does() {
        // Three categories, and then lines that each depend on the last.
        let size = 3010;
        let line = |line: usize, entries: &mut Vec<(usize, f64)>| {
            let earlier = if line < 3000 { line / 1000 * 1000 } else { line };
            let kept = (0..earlier).filter(|&column| !mix(line as u64, column as u64).is_multiple_of(3));
            entries.extend(kept.map(|column| (column, (uniform(column as u64, line as u64) - 0.5) / 100.0)));
        };
        let whole = Csr::from_rows(size, size, line);
        let stretch = |lines: Range<usize>| whole.take(&Vec::from_iter(lines));
        let work = Work::new(Some(3), None, None);
        let triangle = Triangle::new(&work, vec![stretch(0..1700), stretch(1700..1700), stretch(1700..size)]);
        assert!(triangle.runs.iter().any(|pieces| pieces.len() == 3));

        let target: Vec<f64> = (0..size as u64).map(|index| uniform(7, index)).collect();
        let [mut forward, mut backward, mut found, mut transposed] = [(); 4].map(|()| target.clone());
        for row in 0..size {
            whole.row(row).for_each(|(column, value)| forward[row] += value * forward[column]);
            let row = size - 1 - row;
            whole.row(row).for_each(|(column, value)| backward[column] += value * backward[row]);
        }
        triangle.solve(&work, &mut found).unwrap();
        triangle.solve_transposed(&work, &mut transposed).unwrap();
        for (found, expected) in found.iter().zip(&forward).chain(transposed.iter().zip(&backward)) {
            assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
        }
    }
}
