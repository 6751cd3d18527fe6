//! Katyusha (Allen-Zhu, "Katyusha: The First Direct Acceleration of Stochastic Gradient Methods"): SVRG whose
//! gradients are taken between the snapshot and an iterate that takes long steps.
//!
//! This is the form with two sequences and not three (Zhou, Shang and Cheng, "A Simple Stochastic Variance Reduced
//! Algorithm with Fast Convergence Rates"), which has the same rate and allows lazy updates. Epochs are as in SVRG.

use super::space::{Evaluated, Space};
use super::svrg::correct_snapshot;
use super::walker::Walker;
use super::{Method, Reached};
use crate::Result;

pub(super) struct Katyusha<'a> {
    walker: Walker<'a>,
    snapshot: Evaluated,
    /// Epochs since the last restart.
    streak: f64,
}

impl<'a> Katyusha<'a> {
    pub fn new(mut walker: Walker<'a>, start: &Evaluated) -> Self {
        walker.iterate.keep_sums();
        walker.iterate.anchor_at(start);
        Self { walker, snapshot: start.clone(), streak: 0.0 }
    }
}

impl Method for Katyusha<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let draws = 2 * self.walker.rows();
        let smoothness = self.walker.smoothness();
        // The data may curve far more than the ridge does, so the schedule for no known curvature comes first.
        let by_ridge = (draws as f64 * space.ridge / (2.0 * smoothness)).sqrt();
        let blend = by_ridge.max(2.0 / (self.streak + 4.0)).min(0.5);
        self.walker.blend = blend;
        self.walker.walk(space, draws, 0.5 / (smoothness * blend), &mut correct_snapshot)?;

        let sums = self.walker.iterate.take_sums();
        let plain = space.descend(&self.snapshot, smoothness.recip());
        let mixed = |((old, sum), plain): ((&f64, f64), f64)| {
            // A mixture only ever approaches the zeros that an L1 penalty should give.
            if sum == 0.0 && plain == 0.0 { 0.0 } else { old + blend * (sum / draws as f64 - old) }
        };
        let next = space.measure(self.snapshot.variables.iter().zip(sums).zip(plain).map(mixed).collect())?;
        self.streak += 1.0;
        if next.point.value > self.snapshot.point.value + self.snapshot.point.noise {
            self.streak = 0.0;
            self.walker.iterate.move_to(&next.variables);
        }
        self.walker.iterate.anchor_at(&next);
        self.snapshot = next.clone();
        Ok(Reached::Measured(next))
    }
}
