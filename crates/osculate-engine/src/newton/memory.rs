//! L-BFGS updates on top of a preconditioner.
//!
//! Each new pair is made conjugate to the last (Vlcek and Luksan, "A conjugate directions approach to improve the
//! limited-memory BFGS method"). Unit steps then match conjugate gradients with no exact line search, at one pass each.

use std::cell::RefCell;
use std::collections::VecDeque;

use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use crate::objective::Point;

/// Pairs are kept while their sweeps stay in the caches: the most below the first size, and the least above the second.
const SIZES: [usize; 2] = [1 << 14, 1 << 20];
const MOST_PAIRS: usize = 20;
const SOME_PAIRS: usize = 5;
pub(super) const LEAST_PAIRS: usize = 2;
/// A new pair is made conjugate to the last if that leaves this share of its curvature, and if their cross products
/// agree to this share, as they do where the objective is quadratic.
const LEAST_LEFT: f64 = 1e-4;
const MOST_ASYMMETRY: f64 = 1e-2;

/// A step, the change of gradient along it, and their product.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

pub(super) struct Memory {
    capacity: usize,
    /// For the pairs beyond the least.
    _reserved: Option<Reserved>,
    pairs: VecDeque<Pair>,
    /// Scales a preconditioner that has the Hessian's shape but not its size. 0 until it is known.
    scale: f64,
    /// The buffers of forgotten pairs. Fresh ones of millions of numbers cost as much as a sweep does.
    spares: RefCell<Vec<Vec<f64>>>,
}

/// Numbers that a sweep handles at once, so that its several uses of them hit the cache.
const PIECE: usize = 1024;

/// Rewrites a pair's vectors by pieces, and adds up what `job` returns.
fn sweep_pair<const SUMS: usize>(
    work: &Work<'_>,
    pair: &mut Pair,
    job: impl Fn(usize, &mut [f64], &mut [f64]) -> [f64; SUMS] + Sync,
) -> [f64; SUMS] {
    let add = |sums: [f64; SUMS], more: [f64; SUMS]| std::array::from_fn(|index| sums[index] + more[index]);
    let size = work.stretch(pair.step.len(), 1);
    let parts = work.each(pair.step.chunks_mut(size).zip(pair.change.chunks_mut(size)), |part, (step, change)| {
        let pieces = (part.index * size..).step_by(PIECE).zip(step.chunks_mut(PIECE).zip(change.chunks_mut(PIECE)));
        Ok(pieces.map(|(start, (step, change))| job(start, step, change)).fold([0.0; SUMS], add))
    });
    parts.into_iter().flatten().fold([0.0; SUMS], add)
}

/// vector += factor * added, and the product of the result with `next`, in one sweep.
fn add_then_product(work: &Work<'_>, vector: &mut [f64], factor: f64, added: &[f64], next: Option<&[f64]>) -> f64 {
    work.update(vector, 1, |stretch, vector| {
        let pieces = vector.chunks_mut(PIECE).zip(stretch.step_by(PIECE));
        let each = |(piece, start): (&mut [f64], usize)| {
            add_scaled(piece, factor, &added[start..]);
            next.map_or(0.0, |next| dot(piece, &next[start..]))
        };
        pieces.map(each).sum()
    })
}

impl Memory {
    pub fn new(work: &Work<'_>, size: usize) -> Self {
        let wanted = [MOST_PAIRS, SOME_PAIRS, LEAST_PAIRS][SIZES.partition_point(|&most| most < size)];
        let bytes = (16 * size * (wanted - LEAST_PAIRS)) as f64;
        // As much again is left for the threads' totals, which gain more.
        let _reserved = work.memory.try_reserve(bytes).filter(|_| work.memory.free() >= bytes);
        let capacity = if _reserved.is_some() { wanted } else { LEAST_PAIRS };
        Self { capacity, _reserved, pairs: VecDeque::new(), scale: 0.0, spares: RefCell::default() }
    }

    pub fn clear(&mut self) {
        (self.pairs, self.scale, self.spares) = Default::default();
    }

    /// A buffer of `length` numbers, which the caller must overwrite.
    pub fn spare(&self, length: usize) -> Vec<f64> {
        self.spares.borrow_mut().pop().filter(|spare| spare.len() == length).unwrap_or_else(|| vec![0.0; length])
    }

    /// Learns from a move. `old` is used up for its buffers.
    pub fn push(&mut self, work: &Work<'_>, old: Point, new: &Point, conjugate: bool) {
        let last = self.pairs.back().filter(|_| conjugate);
        let mut pair = Pair { step: old.coefficients, change: old.gradient, curvature: 0.0 };
        let [curvature, forward, backward] = sweep_pair(work, &mut pair, |start, step, change| {
            step.iter_mut().zip(&new.coefficients[start..]).for_each(|(old, new)| *old = new - *old);
            change.iter_mut().zip(&new.gradient[start..]).for_each(|(old, new)| *old = new - *old);
            let crossed = last.map(|last| [dot(step, &last.change[start..]), dot(change, &last.step[start..])]);
            let [forward, backward] = crossed.unwrap_or_default();
            [dot(step, change), forward, backward]
        });
        if !(curvature > 0.0 && curvature.is_finite()) {
            return;
        }
        pair.curvature = curvature;
        if let Some(last) = last {
            let left = curvature - forward * backward / last.curvature;
            if left > LEAST_LEFT * curvature && (forward - backward).powi(2) < MOST_ASYMMETRY * left * last.curvature {
                sweep_pair(work, &mut pair, |start, step, change| {
                    add_scaled(step, -forward / last.curvature, &last.step[start..]);
                    add_scaled(change, -backward / last.curvature, &last.change[start..]);
                    []
                });
                pair.curvature = left;
            }
        }
        self.pairs.push_back(pair);
        if self.pairs.len() > self.capacity {
            *self.spares.get_mut() = self.pairs.pop_front().map_or(Vec::new(), |old| vec![old.step, old.change]);
        }
    }

    /// Sizes the preconditioner to the curvature along the last step. `energy` gives v' P^-1 v.
    pub fn rescale(&mut self, energy: impl Fn(&[f64]) -> f64) {
        if let Some(last) = self.pairs.back() {
            self.scale = last.curvature / energy(&last.change);
        }
    }

    pub fn scale(&self) -> f64 {
        if self.scale > 0.0 && self.scale.is_finite() { self.scale } else { 1.0 }
    }

    /// Minus the approximate inverse Hessian times `gradient`, by the two-loop recursion, and the slope along it.
    pub fn direction(&self, work: &Work<'_>, gradient: &[f64], solve: impl Fn(&mut [f64])) -> (Vec<f64>, f64) {
        let scale = self.scale();
        let steps = |index: usize| index.checked_sub(1).map(|index| &self.pairs[index].step[..]);
        let changes = |index: usize| self.pairs.get(index).map_or(gradient, |pair| &pair.change[..]);
        let mut vector = self.spare(gradient.len());
        let newest = steps(self.pairs.len());
        // The first loop is linear, so it can carry the scale, which saves a sweep.
        let mut along = work.update(&mut vector, 1, |stretch, vector| {
            let each = |(piece, start): (&mut [f64], usize)| {
                piece.iter_mut().zip(&gradient[start..]).for_each(|(out, slope)| *out = -scale * slope);
                newest.map_or(0.0, |step| dot(piece, &step[start..]))
            };
            vector.chunks_mut(PIECE).zip(stretch.step_by(PIECE)).map(each).sum()
        });
        let mut amounts = vec![0.0; self.pairs.len()];
        for (index, pair) in self.pairs.iter().enumerate().rev() {
            amounts[index] = along / pair.curvature;
            along = add_then_product(work, &mut vector, -amounts[index], &pair.change, steps(index));
        }
        solve(&mut vector);
        along = work.dot(&vector, changes(0));
        for (index, pair) in self.pairs.iter().enumerate() {
            let factor = amounts[index] / scale - along / pair.curvature;
            along = add_then_product(work, &mut vector, factor, &pair.step, Some(changes(index + 1)));
        }
        (vector, along)
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn shrink(&mut self, factor: f64) {
        self.scale = factor * self.scale();
    }

    /// Keeps the pairs true to a new ridge. `add(sign, step, change)` takes off the old one or adds the new.
    pub fn repenalise(&mut self, work: &Work<'_>, add: impl Fn(f64, &[f64], &mut [f64])) {
        for pair in &mut self.pairs {
            [-1.0, 1.0].into_iter().for_each(|sign| add(sign, &pair.step, &mut pair.change));
            pair.curvature = work.dot(&pair.step, &pair.change);
        }
        self.pairs.retain(|pair| pair.curvature > 0.0);
    }
}
