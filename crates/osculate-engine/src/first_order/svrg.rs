//! Proximal SVRG (Johnson and Zhang, "Accelerating Stochastic Gradient Descent using Predictive Variance
//! Reduction"). An epoch draws twice as many rows as there are, then takes the full gradient at a new snapshot.

use super::sampler::Draw;
use super::space::{Evaluated, Space};
use super::walker::{Visit, Walker};
use super::{Method, Reached};
use crate::Result;

pub(super) struct Svrg<'a> {
    walker: Walker<'a>,
}

impl<'a> Svrg<'a> {
    pub fn new(mut walker: Walker<'a>, start: &Evaluated) -> Self {
        walker.iterate.anchor_at(start);
        Self { walker }
    }
}

/// The snapshot's full gradient is the drift, and a row adds how its own gradient has changed since.
pub(super) fn correct_snapshot(draw: &Draw, visit: &mut Visit) {
    for ((push, slope), old) in visit.push.iter_mut().zip(&visit.slopes).zip(&visit.old_slopes) {
        *push = draw.boost * (slope - old);
    }
}

impl Method for Svrg<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let draws = 2 * self.walker.rows();
        let step = 0.5 / self.walker.smoothness();
        self.walker.walk(space, draws, step, &mut correct_snapshot)?;
        let snapshot = space.measure(self.walker.iterate.values())?;
        self.walker.iterate.anchor_at(&snapshot);
        Ok(Reached::Measured(snapshot))
    }
}
