//! Draws rows: half the time uniformly, and half the time in proportion to how sharply their terms curve.
//!
//! The step length then follows the mean row and not the worst (Needell, Srebro and Ward, "Stochastic Gradient
//! Descent, Weighted Sampling, and the Randomized Kaczmarz Algorithm").

use osculate_numerics::random::mix;

use crate::design::Rows;

#[derive(Clone, Copy)]
pub(super) struct Draw {
    pub row: usize,
    pub target: f64,
    pub offset: f64,
    /// The row's part of the total weight.
    pub share: f64,
    /// That over its probability: what makes its gradient an unbiased estimate of the mean.
    pub boost: f64,
}

/// A slot of Walker's alias table, which gives its own row with probability `keep`, and else another.
#[derive(Clone, Copy)]
struct Slot {
    keep: f64,
    rows: [usize; 2],
}

pub(super) struct Sampler {
    /// One for each row that has weight.
    slots: Vec<Slot>,
    boosts: Vec<f64>,
    inverse_weight: f64,
    /// L: the most that any row's term curves, boost included.
    pub smoothness: f64,
}

impl Sampler {
    /// `stiffness` bounds the curvature of a row's unweighted term, in any direction.
    pub fn new(rows: &Rows<'_>, stiffness: impl Fn(usize) -> f64) -> Self {
        let live = || (0..rows.len()).filter(|&row| rows.weight(row) > 0.0);
        let count = live().count() as f64;
        let weight = live().map(|row| rows.weight(row)).sum::<f64>();
        let importance = |row: usize| rows.weight(row) / weight * stiffness(row);
        let total: f64 = live().map(importance).sum();
        let mut boosts = vec![0.0; rows.len()];
        let mut smoothness = 1e-300f64;
        let slot = |row: usize| {
            let keep = if total.is_normal() { 0.5 + 0.5 * count * (importance(row) / total) } else { 1.0 };
            boosts[row] = rows.weight(row) / weight * count / keep;
            smoothness = smoothness.max(boosts[row] * stiffness(row));
            Slot { keep, rows: [row; 2] }
        };
        let mut slots: Vec<Slot> = live().map(slot).collect();
        let (mut short, mut long): (Vec<usize>, Vec<usize>) = (0..slots.len()).partition(|&at| slots[at].keep < 1.0);
        while let (Some(taker), Some(&giver)) = (short.pop(), long.last()) {
            slots[taker].rows[1] = slots[giver].rows[0];
            slots[giver].keep -= 1.0 - slots[taker].keep;
            if slots[giver].keep < 1.0 {
                short.extend(long.pop());
            }
        }
        Self { slots, boosts, inverse_weight: weight.recip(), smoothness }
    }

    /// Rows that have weight.
    pub fn rows(&self) -> usize {
        self.slots.len()
    }

    /// Draw number `index` of the stream `seed`.
    #[inline]
    pub fn draw(&self, rows: &Rows<'_>, seed: u64, index: u64) -> Draw {
        // The whole part of this product picks the slot, and its fraction tosses the coin.
        let scaled = u128::from(mix(seed, index)) * self.slots.len() as u128;
        let slot = &self.slots[(scaled >> 64) as usize];
        let coin = (scaled as u64 >> 11) as f64 / (1u64 << 53) as f64;
        let row = slot.rows[usize::from(coin >= slot.keep)];
        let target = rows.targets[row];
        let offset = rows.offsets.get(row).copied().unwrap_or(0.0);
        Draw { row, target, offset, share: rows.weight(row) * self.inverse_weight, boost: self.boosts[row] }
    }
}
