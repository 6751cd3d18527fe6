//! Products of dense blocks with several outputs, in either precision. The coefficients are laid out once for a whole
//! pass and the blocks are read where they lie. A general matrix product would pack both anew for every block.

use std::ops::Range;

use super::tile::vectors;
use super::*;

/// The most outputs in a register tile, and the most rows or vectors of columns.
const GROUP: usize = 6;
const SIDE: usize = 4;
/// Vectors of columns whose coefficients stay in the first-level cache while the rows go by.
const DEPTH: usize = 64;
/// Rows that are summed at the precision of the block, before they join the sums in double precision.
const SETTLED_ROWS: usize = 192;

/// Calls a routine with the number of outputs as a constant.
macro_rules! with_outputs {
    ($outputs:expr, $routine:ident $arguments:tt) => {
        match $outputs {
            1 => $routine::<_, T, 1>$arguments,
            2 => $routine::<_, T, 2>$arguments,
            3 => $routine::<_, T, 3>$arguments,
            4 => $routine::<_, T, 4>$arguments,
            5 => $routine::<_, T, 5>$arguments,
            _ => $routine::<_, T, GROUP>$arguments,
        }
    };
}

/// Where the numbers of a matrix of columns by outputs lie: by group of outputs, by vector of columns, by output.
#[derive(Clone, Copy)]
struct Packing {
    width: usize,
    outputs: usize,
    lanes: usize,
}

impl Packing {
    fn new<T: Real>(width: usize, outputs: usize) -> Self {
        Self { width, outputs, lanes: vectorised!(simd => lanes::<_, T>(simd)) }
    }

    /// Vectors of columns, with spare ones to fill the last tile.
    fn slots(self) -> usize {
        self.width.div_ceil(self.lanes).next_multiple_of(SIDE)
    }

    fn len(self) -> usize {
        self.slots() * self.lanes * self.outputs
    }

    fn group_count(self) -> usize {
        self.outputs.div_ceil(GROUP)
    }

    /// Outputs in groups of nearly equal size, each with its stretch of the numbers.
    fn groups(self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let count = self.group_count();
        let line = self.slots() * self.lanes;
        (0..count).map(move |group| {
            let outputs = self.outputs * group / count..self.outputs * (group + 1) / count;
            (outputs.clone(), outputs.start * line..outputs.end * line)
        })
    }

    /// Shows `visit` the feature-major index and the place of each number. The last vector overlaps the one before it.
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        for (outputs, stretch) in self.groups() {
            for column in 0..self.width {
                let slot = column / self.lanes;
                let lane = column - (slot * self.lanes).min(self.width.saturating_sub(self.lanes));
                let first = stretch.start + slot * outputs.len() * self.lanes + lane;
                let places = (first..).step_by(self.lanes);
                outputs.clone().zip(places).for_each(|(output, place)| visit(column * self.outputs + output, place));
            }
        }
    }

    /// The rows with at least a vector's worth of columns, and how many they then have.
    fn padded<'a, T: Real>(self, block: &'a [T], buffer: &'a mut Vec<T>) -> (&'a [T], usize) {
        if self.width >= self.lanes {
            return (block, self.width);
        }
        buffer.resize(block.len() / self.width * self.lanes, T::of(0.0));
        for (row, out) in block.chunks_exact(self.width).zip(buffer.chunks_exact_mut(self.lanes)) {
            out[..self.width].copy_from_slice(row);
        }
        (buffer, self.lanes)
    }
}

/// Fetches the next block at an even pace, over the two sweeps that each group of outputs makes of this one.
struct Ahead {
    place: usize,
    /// For each vector that is read.
    step: usize,
}

impl Ahead {
    fn new(packing: Packing, length: usize, sweep: usize, stream: bool) -> Self {
        let sweeps = 2 * packing.group_count();
        match stream {
            true => Self { place: length + length * sweep / sweeps, step: packing.lanes.div_ceil(sweeps) },
            false => Self { place: 0, step: 0 },
        }
    }

    #[inline(always)]
    fn fetch<T>(&mut self, block: &[T], vectors: usize) {
        prefetch(block, self.place);
        prefetch(block, self.place + self.step * vectors / 2);
        self.place += self.step * vectors;
    }
}

#[inline(always)]
fn lanes<S: Simd, T: Real>(_: S) -> usize {
    T::Native::<S>::LEN
}

/// The other side of a register tile of so many outputs.
#[inline(always)]
fn side<S: Simd>(simd: S, outputs: usize) -> usize {
    if outputs <= GROUP / 2 { SIDE } else { vectors(simd) }
}

pub struct Weights<T> {
    packing: Packing,
    storage: Vec<T>,
    padded: Vec<T>,
}

impl<T: Real> Weights<T> {
    /// From feature-major `weights`.
    pub fn new(weights: &[f64], outputs: usize) -> Self {
        let packing = Packing::new::<T>(weights.len() / outputs, outputs);
        let mut storage = Vec::new();
        let values = aligned(&mut storage, packing.len());
        packing.for_each(|index, place| values[place] = flushed(weights[index]));
        Self { packing, storage, padded: Vec::new() }
    }

    /// scores += X weights, with `scores` output-major. With `stream`, half of the next block is fetched meanwhile.
    pub fn multiply(&mut self, block: &[T], scores: &mut [f64], stream: bool) {
        let packing = self.packing;
        let (block, width) = packing.padded(block, &mut self.padded);
        let rows = scores.len() / packing.outputs;
        let values = aligned(&mut self.storage, packing.len());
        for (group, (outputs, stretch)) in packing.groups().enumerate() {
            let ahead = Ahead::new(packing, block.len(), group, stream);
            let used = &values[stretch][..width.next_multiple_of(packing.lanes) * outputs.len()];
            let scores = &mut scores[outputs.start * rows..outputs.end * rows];
            vectorised!(simd => with_outputs!(outputs.len(), multiply_group(simd, (block, width), used, scores, ahead)));
        }
    }
}

/// In single precision, products of anything smaller could be subnormal, and slow.
#[inline(always)]
fn flushed<T: Real>(value: f64) -> T {
    T::of(if size_of::<T>() == 4 && value.abs() < 1e-19 { 0.0 } else { value })
}

#[inline(always)]
fn multiply_group<S: Simd, T: Real, const OUTPUTS: usize>(
    simd: S,
    (block, width): (&[T], usize),
    weights: &[T],
    scores: &mut [f64],
    mut ahead: Ahead,
) {
    let lanes = T::Native::<S>::LEN;
    let rows = scores.len() / OUTPUTS;
    let side = side(simd, OUTPUTS);
    let zero = T::Native::<S>::splat(simd, T::of(0.0));
    for (first_slot, weights) in (0..).step_by(DEPTH).zip(weights.chunks(DEPTH * OUTPUTS * lanes)) {
        for first in (0..rows).step_by(side) {
            // A last tile that is short repeats its last row.
            let tile: [&[T]; SIDE] = std::array::from_fn(|row| &block[(first + row).min(rows - 1) * width..][..width]);
            let mut sums = [[zero; SIDE]; OUTPUTS];
            for (slot, weights) in (first_slot..).zip(weights.chunks_exact(OUTPUTS * lanes)) {
                let start = (slot * lanes).min(width - lanes);
                ahead.fetch(block, side);
                let mut loaded = [zero; SIDE];
                for row in 0..side {
                    loaded[row] = T::Native::<S>::from_slice(simd, &tile[row][start..start + lanes]);
                }
                for output in 0..OUTPUTS {
                    let weight = T::Native::<S>::from_slice(simd, &weights[output * lanes..][..lanes]);
                    for row in 0..side {
                        sums[output][row] = loaded[row].mul_add(weight, sums[output][row]);
                    }
                }
            }
            let totals = totals::<S, T, OUTPUTS>(sums, side);
            for output in 0..OUTPUTS {
                let (scores, totals) = (&mut scores[output * rows..][..rows], &totals[output * side..][..side]);
                match scores.get_mut(first..first + side) {
                    Some(scores) => (0..side).for_each(|row| scores[row] += totals[row].into()),
                    None => scores[first..].iter_mut().zip(totals).for_each(|(score, &total)| *score += total.into()),
                }
            }
        }
    }
}

/// The sum of the lanes of each vector in turn. Folding two vectors into one takes far fewer shuffles than each alone.
#[inline(always)]
fn totals<S: Simd, T: Real, const OUTPUTS: usize>(sums: [[T::Native<S>; SIDE]; OUTPUTS], side: usize) -> [T; 32] {
    let lanes = T::Native::<S>::LEN;
    let mut folded = [sums[0][0]; GROUP * SIDE / 2];
    for pair in 0..OUTPUTS * side / 2 {
        let line = &sums[2 * pair / side];
        folded[pair] = fold::<S, T>(line[2 * pair % side], line[2 * pair % side + 1]);
    }
    for level in 1..lanes.ilog2() {
        let count = (OUTPUTS * side).div_ceil(1 << level);
        for pair in 0..GROUP * SIDE / 4 {
            if 2 * pair < count {
                folded[pair] = fold::<S, T>(folded[2 * pair], folded[(2 * pair + 1).min(count - 1)]);
            }
        }
    }
    let mut totals = [T::of(0.0); 32];
    for vector in 0..(OUTPUTS * side).div_ceil(lanes) {
        folded[vector].store_slice(&mut totals[vector * lanes..][..lanes]);
    }
    totals
}

#[inline(always)]
fn fold<S: Simd, T: Real>(first: T::Native<S>, second: T::Native<S>) -> T::Native<S> {
    first.unzip_low(second) + first.unzip_high(second)
}

/// X' factors, over many blocks.
pub struct Sums<T> {
    packing: Packing,
    recent: Vec<T>,
    recent_rows: usize,
    settled: Vec<f64>,
    factors: Vec<T>,
    padded: Vec<T>,
}

impl<T: Real> Sums<T> {
    pub fn new(width: usize, outputs: usize) -> Self {
        let packing = Packing::new::<T>(width, outputs);
        let settled = vec![0.0; packing.len()];
        Self { packing, recent: Vec::new(), recent_rows: 0, settled, factors: Vec::new(), padded: Vec::new() }
    }

    /// `factors` are output-major. With `stream`, the other half of the next block is fetched meanwhile.
    pub fn add(&mut self, block: &[T], factors: &[f64], stream: bool) {
        let packing = self.packing;
        let (block, width) = packing.padded(block, &mut self.padded);
        let rows = factors.len() / packing.outputs;
        self.factors.resize(factors.len(), T::of(0.0));
        vectorised!(_ => self.factors.iter_mut().zip(factors).for_each(|(out, &factor)| *out = flushed(factor)));
        let recent = aligned(&mut self.recent, packing.len());
        for (group, (outputs, stretch)) in packing.groups().enumerate() {
            let factors = &self.factors[outputs.start * rows..outputs.end * rows];
            let ahead = Ahead::new(packing, block.len(), packing.group_count() + group, stream);
            let sums = &mut recent[stretch];
            vectorised!(simd => with_outputs!(outputs.len(), add_group(simd, (block, width), factors, sums, ahead)));
        }
        self.recent_rows += rows;
        if self.recent_rows >= SETTLED_ROWS {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let recent = aligned(&mut self.recent, self.packing.len());
        vector::add_scaled(&mut self.settled, 1.0, recent);
        recent.fill(T::of(0.0));
        self.recent_rows = 0;
    }

    /// Adds them to feature-major `sums`.
    pub fn finish(mut self, sums: &mut [f64]) {
        self.settle();
        self.packing.for_each(|index, place| sums[index] += self.settled[place]);
    }
}

#[inline(always)]
fn add_group<S: Simd, T: Real, const OUTPUTS: usize>(
    simd: S,
    (block, width): (&[T], usize),
    factors: &[T],
    sums: &mut [T],
    mut ahead: Ahead,
) {
    let lanes = T::Native::<S>::LEN;
    let rows = factors.len() / OUTPUTS;
    let side = side(simd, OUTPUTS);
    let zero = T::Native::<S>::splat(simd, T::of(0.0));
    let factors: [&[T]; OUTPUTS] = std::array::from_fn(|output| &factors[output * rows..][..rows]);
    for (first, sums) in (0..width).step_by(side * lanes).zip(sums.chunks_exact_mut(side * OUTPUTS * lanes)) {
        let starts: [usize; SIDE] = std::array::from_fn(|slot| (first + slot * lanes).min(width - lanes));
        let mut tile = [[zero; OUTPUTS]; SIDE];
        for row in 0..rows {
            let values = &block[row * width..][..width];
            ahead.fetch(block, side);
            let mut loaded = [zero; SIDE];
            for slot in 0..side {
                loaded[slot] = T::Native::<S>::from_slice(simd, &values[starts[slot]..starts[slot] + lanes]);
            }
            for output in 0..OUTPUTS {
                let factor = T::Native::<S>::splat(simd, factors[output][row]);
                for slot in 0..side {
                    tile[slot][output] = loaded[slot].mul_add(factor, tile[slot][output]);
                }
            }
        }
        for slot in 0..side {
            for output in 0..OUTPUTS {
                let sums = &mut sums[(slot * OUTPUTS + output) * lanes..][..lanes];
                (T::Native::<S>::from_slice(simd, sums) + tile[slot][output]).store_slice(sums);
            }
        }
    }
}
