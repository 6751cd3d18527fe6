//! Each column's share of a kernel model's score. A row is reached from the mean row by changing one column at a time,
//! and each column is credited with what its change does to the score. So the shares sum to the score exactly.
//!
//! The columns are taken in some order and then in its reverse, which gives Shapley's values wherever no more than two
//! columns interact. A model of few columns takes several such pairs of orders.

use osculate_engine::design::{Embedding, Features, KernelMap, Places, Rows};
use osculate_numerics::matrix::Csr;
use osculate_numerics::random::generator;
use osculate_numerics::simd::vector::{add_scaled, scale};
use osculate_numerics::work::Work;
use rand::seq::SliceRandom;

use super::{Model, Predictor};
use crate::Result;

/// The pairs of orders are as many as keep a row to about so many predictions, within this range.
const PREDICTIONS: usize = 64;
const MOST_PAIRS: usize = 4;
/// A wider kernel starts from a row of zeros, so that its rows stay sparse.
const MOST_DENSE: usize = 4096;
/// The numbers of the points that are scored at once.
const BLOCK_NUMBERS: usize = 1 << 20;
const BLOCK_ROWS: usize = 64;

/// How one term moves a row's point: some coordinates, each by so much.
type Move = (usize, Vec<(usize, f64)>);

/// Points on the way to some rows, and where the change of score at each is to be credited.
struct Walks<'a> {
    origin: &'a [f64],
    width: usize,
    dense: Vec<f64>,
    sparse: Vec<Vec<(usize, f64)>>,
    /// For each point: its place among the shares, its weight there, and whether the point before it is the origin.
    credits: Vec<(usize, f64, bool)>,
    numbers: usize,
}

impl Walks<'_> {
    /// `first` is the place of the row's first term.
    fn add_row(&mut self, first: usize, mut moves: Vec<Move>) {
        let pairs = if moves.len() > 2 { (PREDICTIONS / 2 / moves.len()).clamp(1, MOST_PAIRS) } else { 1 };
        for walk in 0..2 * pairs {
            if walk % 2 == 0 {
                moves.shuffle(&mut generator(walk as u64))
            } else {
                moves.reverse()
            }
            let mut point = self.origin.to_vec();
            let mut entries = Vec::new();
            for (step, (term, changes)) in moves.iter().enumerate() {
                if self.origin.is_empty() {
                    entries.extend(changes);
                    entries.sort_by_key(|entry: &(usize, f64)| entry.0);
                    self.sparse.push(entries.clone());
                } else {
                    changes.iter().for_each(|&(at, change)| point[at] += change);
                    self.dense.extend(&point);
                }
                self.numbers += point.len() + 2 * entries.len();
                self.credits.push((first + term, 0.5 / pairs as f64, step == 0));
            }
        }
    }

    /// Takes all the points so far.
    fn points(&mut self) -> Features<'static> {
        let count = self.credits.len();
        self.numbers = 0;
        if !self.origin.is_empty() {
            return Features::new(count, std::mem::take(&mut self.dense).into(), self.width, None);
        }
        let rows = std::mem::take(&mut self.sparse);
        let matrix = Csr::from_rows(count, self.width, |row, entries| entries.extend(&rows[row]));
        Features::new(count, Default::default(), 0, Some(matrix))
    }
}

impl Model {
    /// The columns of a learned kernel, and the one that each input reads. The cycles of a date are all that date's.
    pub(super) fn learned_terms(&self) -> (Vec<String>, Vec<usize>) {
        let mut names: Vec<String> = Vec::new();
        let mut owners = Vec::new();
        for name in self.encoder().encoding.inputs.iter().map(|input| input.columns.join(":")) {
            owners.push(names.iter().position(|known| *known == name).unwrap_or(names.len()));
            names.extend((owners.last() == Some(&names.len())).then_some(name));
        }
        (names, owners)
    }

    /// The point of the mean row, and after it what that row's columns add to each score of a learned kernel.
    fn origin(&self, map: &KernelMap) -> Vec<f64> {
        if let Predictor::LearnedKernel { embedding, means, .. } = &self.plan.predictor {
            let mut origin = vec![0.0; embedding.stride()];
            means.chunks_exact(origin.len()).for_each(|mean| add_scaled(&mut origin, 1.0, mean));
            return origin;
        }
        if map.centers.width() > MOST_DENSE {
            return Vec::new();
        }
        let mut origin = vec![0.0; map.centers.width()];
        (0..map.len()).flat_map(|center| map.centers.row(center)).for_each(|(at, value)| origin[at] += value);
        scale(&mut origin, (map.len() as f64).recip());
        origin
    }

    fn walks<'a>(map: &KernelMap, origin: &'a [f64]) -> Walks<'a> {
        let width = map.centers.width();
        let origin = &origin[..origin.len().min(width)];
        Walks { origin, width, dense: Vec::new(), sparse: Vec::new(), credits: Vec::new(), numbers: 0 }
    }

    fn kernel_scores(&self, work: &Work<'_>, features: Features<'_>) -> Result<Vec<f64>> {
        self.plan.sweep(work, Rows { features, ..Rows::default() }, &self.plan.coefficients, None)
    }

    fn score_of_origin(&self, map: &KernelMap, origin: &[f64]) -> Result<Vec<f64>> {
        let mut walks = Self::walks(map, origin);
        walks.add_row(0, vec![(0, Vec::new())]);
        let mut scores = self.kernel_scores(&Work::serial(), walks.points())?;
        scores.truncate(self.outputs());
        Ok(scores)
    }

    pub(super) fn kernel_baseline(&self, map: &KernelMap) -> Vec<f64> {
        let origin = self.origin(map);
        let mut scores = self.score_of_origin(map, &origin).expect("work with no limits cannot fail");
        scores.iter_mut().zip(origin.iter().skip(map.centers.width())).for_each(|(score, more)| *score += more);
        scores
    }

    /// Adds to the `shares` of each row, term and output in turn.
    pub(super) fn add_kernel_terms(&self, map: &KernelMap, features: &Features<'_>, shares: &mut [f64]) -> Result<()> {
        let work = Work::new(self.threads, Some(u64::MAX), None);
        let outputs = self.outputs();
        let terms = self.term_names().len();
        let origin = self.origin(map);
        let at_origin = self.score_of_origin(map, &origin)?;
        let mut walks = Self::walks(map, &origin);
        for first in (0..features.rows).step_by(BLOCK_ROWS) {
            let block = features.slice(first..features.rows.min(first + BLOCK_ROWS));
            let moves = match &self.plan.predictor {
                Predictor::LearnedKernel { embedding, means, .. } => {
                    self.learned_moves((embedding, means), &block, &mut shares[first * terms * outputs..])
                }
                _ => self.plain_moves(&origin, &block),
            };
            for (row, moves) in (first..).zip(moves) {
                walks.add_row(row * terms, moves);
                if walks.numbers < BLOCK_NUMBERS && row + 1 < features.rows {
                    continue;
                }
                let scores = self.kernel_scores(&work, walks.points())?;
                for (point, (place, weight, is_first)) in walks.credits.drain(..).enumerate() {
                    let before = if is_first { &at_origin[..] } else { &scores[(point - 1) * outputs..] };
                    for output in 0..outputs {
                        shares[place * outputs + output] +=
                            weight * (scores[point * outputs + output] - before[output]);
                    }
                }
            }
        }
        Ok(())
    }

    fn plain_moves(&self, origin: &[f64], block: &Features<'_>) -> Vec<Vec<Move>> {
        let owners = self.encoder().encoding.owners();
        let of_row = |row: usize| {
            let mut changes: Vec<(usize, f64)> = origin.iter().map(|mean| -mean).enumerate().collect();
            match origin.is_empty() {
                true => changes.extend(block.row(row)),
                false => block.row(row).for_each(|(at, value)| changes[at].1 += value),
            }
            changes.retain(|change| change.1 != 0.0);
            changes.sort_by_key(|change| owners[change.0]);
            changes.chunk_by(|a, b| owners[a.0] == owners[b.0]).map(|own| (owners[own[0].0], own.to_vec())).collect()
        };
        (0..block.rows).map(of_row).collect()
    }

    /// What the columns add to the scores directly goes straight to their `shares`, and half of a pair's to each.
    fn learned_moves(
        &self,
        (embedding, means): (&Embedding, &[f64]),
        block: &Features<'_>,
        shares: &mut [f64],
    ) -> Vec<Vec<Move>> {
        let (names, owners) = self.learned_terms();
        let encoding = &self.encoder().encoding;
        let Embedding { grid, surfaces, dimensions, outputs, .. } = embedding;
        let stride = embedding.stride();
        let mut places = Places::default();
        grid.locate(block, &mut places);
        let mut by_term = vec![Vec::new(); names.len()];
        for (lookup, mean) in grid.lookups.iter().zip(means.chunks_exact(stride)) {
            let sums: &mut Vec<f64> = &mut by_term[owners[encoding.input_on(grid, lookup.inner).unwrap_or(0)]];
            sums.resize(block.rows * stride, 0.0);
            embedding.add_lookup(lookup, &places, sums);
            sums.chunks_exact_mut(stride).for_each(|sums| add_scaled(sums, -1.0, mean));
        }
        let mut moves = vec![Vec::new(); block.rows];
        for (term, sums) in by_term.iter().enumerate() {
            for (row, (changes, scores)) in sums.chunks_exact(stride).map(|sums| sums.split_at(*dimensions)).enumerate()
            {
                add_scaled(&mut shares[(row * names.len() + term) * outputs..][..*outputs], 1.0, scores);
                let changes: Vec<_> = changes.iter().copied().enumerate().filter(|change| change.1 != 0.0).collect();
                moves[row].extend((!changes.is_empty()).then_some((term, changes)));
            }
        }
        surfaces.grid.locate(block, &mut places);
        for lookup in &surfaces.grid.lookups {
            let mut scores = vec![0.0; block.rows * outputs];
            surfaces.grid.add_scores(lookup, &places, &surfaces.values, *outputs, &mut scores);
            for axis in [lookup.outer.unwrap_or(lookup.inner), lookup.inner] {
                let term = owners[encoding.input_on(&surfaces.grid, axis).unwrap_or(0)];
                for (at, score) in scores.iter().enumerate() {
                    shares[(at % block.rows * names.len() + term) * outputs + at / block.rows] += 0.5 * score;
                }
            }
        }
        moves
    }
}
