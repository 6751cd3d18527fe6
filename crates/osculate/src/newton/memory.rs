//! L-BFGS updates on top of a preconditioner.
//!
//! Each new pair is made conjugate to the last (Vlcek and Luksan, "A conjugate directions approach to improve the
//! limited-memory BFGS method"). Unit steps then match conjugate gradients with no exact line search, at one pass each.

use std::collections::VecDeque;

use crate::objective::Point;
use crate::simd::vector::{add_scaled, dot};
use crate::work::Work;

/// A step, the change of gradient along it, and their product.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

#[derive(Default)]
pub(super) struct Memory {
    pairs: VecDeque<Pair>,
    /// Scales a preconditioner that has the Hessian's shape but not its size. 0 until it is known.
    scale: f64,
}

fn product(work: &Work<'_>, left: &[f64], right: &[f64]) -> f64 {
    super::line_search::parallel_dot(work, left, right)
}

/// vector += factor * added, and the product of the result with `next`, in one sweep.
fn add_then_product(work: &Work<'_>, vector: &mut [f64], factor: f64, added: &[f64], next: Option<&[f64]>) -> f64 {
    work.update(vector, 1, |stretch, vector| {
        let pieces = vector.chunks_mut(2048).zip(stretch.step_by(2048));
        let each = |(piece, start): (&mut [f64], usize)| {
            add_scaled(piece, factor, &added[start..]);
            next.map_or(0.0, |next| dot(piece, &next[start..]))
        };
        pieces.map(each).sum()
    })
}

impl Memory {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Learns from a move. `old` is used up for its buffers.
    pub fn push(&mut self, work: &Work<'_>, old: Point, new: &Point, capacity: usize, conjugate: bool) {
        let difference = |mut old: Vec<f64>, new: &[f64]| {
            work.update(&mut old, 1, |stretch, old| {
                old.iter_mut().zip(&new[stretch]).for_each(|(old, new)| *old = new - *old);
                0.0
            });
            old
        };
        let (mut step, mut change) =
            (difference(old.coefficients, &new.coefficients), difference(old.gradient, &new.gradient));
        let mut curvature = product(work, &step, &change);
        if !(curvature > 0.0 && curvature.is_finite()) {
            return;
        }
        if let Some(last) = self.pairs.back().filter(|_| conjugate) {
            let (forward, backward) = (product(work, &step, &last.change), product(work, &last.step, &change));
            let left = curvature - forward * backward / last.curvature;
            // The two agree where the objective is quadratic, and only there does conjugacy mean anything.
            if left > 1e-4 * curvature && (forward - backward).powi(2) < 1e-2 * left * last.curvature {
                add_then_product(work, &mut step, -forward / last.curvature, &last.step, None);
                add_then_product(work, &mut change, -backward / last.curvature, &last.change, None);
                curvature = left;
            }
        }
        self.pairs.push_back(Pair { step, change, curvature });
        while self.pairs.len() > capacity {
            self.pairs.pop_front();
        }
    }

    /// Sizes the preconditioner to the curvature along the last step.
    pub fn rescale(&mut self, work: &Work<'_>, solve: impl Fn(&mut [f64])) {
        if let Some(last) = self.pairs.back() {
            let mut solved = last.change.clone();
            solve(&mut solved);
            self.scale = last.curvature / product(work, &last.change, &solved);
        }
    }

    /// Minus the approximate inverse Hessian times `gradient`, by the two-loop recursion.
    pub fn direction(&self, work: &Work<'_>, gradient: &[f64], solve: impl Fn(&mut [f64])) -> Vec<f64> {
        let mut vector = vec![0.0; gradient.len()];
        let steps = |index: usize| index.checked_sub(1).map(|index| &self.pairs[index].step[..]);
        let changes = |index: usize| self.pairs.get(index).map(|pair| &pair.change[..]);
        let mut along = add_then_product(work, &mut vector, -1.0, gradient, steps(self.pairs.len()));
        let mut amounts = vec![0.0; self.pairs.len()];
        for (index, pair) in self.pairs.iter().enumerate().rev() {
            amounts[index] = along / pair.curvature;
            along = add_then_product(work, &mut vector, -amounts[index], &pair.change, steps(index));
        }
        solve(&mut vector);
        let scale = if self.scale > 0.0 && self.scale.is_finite() { self.scale } else { 1.0 };
        let first = changes(0);
        along = work.update(&mut vector, 1, |stretch, vector| {
            crate::simd::vector::scale(vector, scale);
            first.map_or(0.0, |first| dot(vector, &first[stretch]))
        });
        for (index, pair) in self.pairs.iter().enumerate() {
            along = add_then_product(
                work,
                &mut vector,
                amounts[index] - along / pair.curvature,
                &pair.step,
                changes(index + 1),
            );
        }
        vector
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn shrink(&mut self, factor: f64) {
        self.scale = factor * if self.scale > 0.0 { self.scale } else { 1.0 };
    }

    /// Keeps the pairs true to a new ridge. `add(sign, step, change)` takes off the old one or adds the new.
    pub fn repenalise(&mut self, work: &Work<'_>, add: impl Fn(f64, &[f64], &mut [f64])) {
        for pair in &mut self.pairs {
            [-1.0, 1.0].into_iter().for_each(|sign| add(sign, &pair.step, &mut pair.change));
            pair.curvature = product(work, &pair.step, &pair.change);
        }
        self.pairs.retain(|pair| pair.curvature > 0.0);
    }
}
