//! Cuts the rows into blocks, and multiplies by them.

use std::ops::Range;

use osculate_numerics::simd::sparse::CHUNK;
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::work::Work;

use super::Span;
use super::block::{Block, Vectors};
use crate::Result;
use crate::design::{Features, Layout};
use crate::loss::Derivatives;
use crate::pass::places;

impl Span<'_> {
    pub(super) fn cut_into_blocks(&self, work: &Work<'_>) -> Result<Vec<Block>> {
        let rows = &self.rows;
        let width = self.frequent.len();
        let outputs = self.layout.outputs;
        let size = (BLOCK_SCORES / outputs).clamp(LEAST_BLOCK_ROWS, MOST_BLOCK_ROWS).next_multiple_of(8);
        let places = places(&self.frequent, self.rare_metric.len());
        let metric = &self.rare_metric;
        let family = self.family;
        let coefficients = &self.coefficients;
        let cut = |index: usize| {
            let range = index * size..rows.len().min((index + 1) * size);
            let mut values = vec![0.0; range.len() * width];
            let mut own = vec![0.0; range.len()];
            for ((row, values), own) in range.clone().zip(values.chunks_exact_mut(width)).zip(&mut own) {
                rows.features.row(row).for_each(|(column, value)| match values.get_mut(places[column] as usize) {
                    Some(place) => *place = value,
                    None => *own += metric[column] * value * value,
                });
            }
            let frequent = Features::new(range.len(), values.into(), width, None);
            let zeros = vec![0.0; range.len() * outputs];
            let mut at = Vectors { dual: zeros.clone(), image: zeros, scores: Vec::new() };
            let mut terms = Derivatives::default();
            let block = crate::design::Rows { features: frequent.slice(0..range.len()), ..rows.slice(range.clone()) };
            block.scores(coefficients, outputs, &mut at.scores);
            family.terms(&block.targets, &at.scores, &mut terms);
            Block { rows: range, frequent, own, at, moves: Vec::new(), terms }
        };
        let parts =
            work.split(work.threads, |part| Ok(part.share(rows.len().div_ceil(size)).map(cut).collect::<Vec<_>>()))?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// Makes `tables[0]` the rare columns' coefficients of some outputs, for the combination of rows that `dual` picks.
    fn combine_rows(
        &self,
        work: &Work<'_>,
        (outputs, tables): (Range<usize>, &mut Vec<Vec<f64>>),
        dual: fn(&Block) -> &[f64],
    ) -> Result<()> {
        let features = &self.rows.features;
        let metric = &self.rare_metric;
        let shares = self.blocks.chunks(self.blocks.len().div_ceil(work.threads));
        tables.resize(shares.len(), Vec::new());
        work.each(shares.zip(tables.iter_mut()), |part, (blocks, table)| {
            table.clear();
            table.resize(metric.len() * outputs.len(), 0.0);
            for block in blocks {
                let factors = &dual(block)[outputs.start * block.rows.len()..outputs.end * block.rows.len()];
                features.slice(block.rows.clone()).add_transposed(factors, outputs.len(), table);
            }
            part.check()
        })?;
        let (total, others) = tables.split_at_mut(1);
        work.map_stretches(&mut total[0], outputs.len(), |stretch, total| {
            others.iter().for_each(|other| add_scaled(total, 1.0, &other[stretch.clone()]));
            let metric = &metric[stretch.start / outputs.len()..];
            match outputs.len() {
                1 => total.iter_mut().zip(metric).for_each(|(sum, metric)| *sum *= metric),
                count => (total.chunks_exact_mut(count).zip(metric))
                    .for_each(|(sums, metric)| sums.iter_mut().for_each(|sum| *sum *= metric)),
            }
        });
        Ok(())
    }

    /// A few outputs at a time, as a table for all of them would be far too large for any cache.
    fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let outputs = self.layout.outputs;
        (0..outputs).step_by(CHUNK).map(move |first| first..outputs.min(first + CHUNK))
    }

    /// Sets the image of the newest direction, and adds it to its scores.
    pub(super) fn multiply(&mut self, work: &Work<'_>) -> Result<()> {
        let mut tables = Vec::new();
        for outputs in self.chunks() {
            self.combine_rows(work, (outputs.clone(), &mut tables), |block| &block.moves[0].dual)?;
            let features = &self.rows.features;
            Self::sweep(work, &mut self.blocks, |blocks| {
                let mut image = Vec::new();
                for Block { rows, moves, .. } in blocks {
                    features.slice(rows.clone()).multiply(&tables[0], outputs.len(), &mut image);
                    let places = outputs.start * rows.len()..outputs.end * rows.len();
                    moves[0].image[places.clone()].copy_from_slice(&image);
                    add_scaled(&mut moves[0].scores[places], 1.0, &image);
                }
            })?;
        }
        work.add_passes(1.0);
        Ok(())
    }

    /// Of every column, as the objective has them. The directions are forgotten, which makes room.
    pub(super) fn all_coefficients(&mut self, work: &Work<'_>, full: Layout) -> Result<Vec<f64>> {
        self.blocks.iter_mut().for_each(|block| block.moves.clear());
        self.moves.clear();
        let mut all = work.filled(0.0, full.len());
        let mut tables = Vec::new();
        let width = full.outputs;
        for outputs in self.chunks() {
            self.combine_rows(work, (outputs.clone(), &mut tables), |block| &block.at.dual)?;
            let rows = all.chunks_exact_mut(width).zip(tables[0].chunks_exact(outputs.len()));
            rows.for_each(|(row, found)| {
                row[outputs.clone()].iter_mut().zip(found).for_each(|(out, value)| *out = *value)
            });
        }
        let columns = self.frequent.iter().map(|&column| column as usize).chain([full.features]);
        for (column, row) in columns.zip(self.coefficients.chunks_exact(width)) {
            all[column * width..][..width].copy_from_slice(row);
        }
        work.add_passes(0.5);
        Ok(all)
    }

    /// What the mean of the rows' values is at the least.
    pub(super) fn saturated(&self) -> f64 {
        let rows = self.rows.targets.iter().zip(self.rows.weights.iter());
        self.family.with(|loss| match loss.is_excess() {
            true => 0.0,
            false => rows.map(|(&target, weight)| weight * loss.saturated(target)).sum(),
        })
    }
}

/// A block has about this many scores, so that its part of every direction stays in the cache.
const BLOCK_SCORES: usize = 4096;

const LEAST_BLOCK_ROWS: usize = 32;

const MOST_BLOCK_ROWS: usize = 256;
