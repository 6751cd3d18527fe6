//! Stochastic gradient descent with averaging (Polyak and Juditsky, "Acceleration of Stochastic Approximation by
//! Averaging"). An epoch draws as many rows as there are.

use super::space::{Evaluated, Space};
use super::walker::Walker;
use super::{Method, Reached};
use crate::Result;

pub(super) struct Sgd<'a> {
    walker: Walker<'a>,
    average: Vec<f64>,
    epochs: f64,
}

impl<'a> Sgd<'a> {
    pub fn new(mut walker: Walker<'a>, start: &Evaluated) -> Self {
        walker.iterate.keep_sums();
        Self { walker, average: start.variables.clone(), epochs: 0.0 }
    }
}

impl Method for Sgd<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        self.epochs += 1.0;
        let draws = self.walker.rows();
        let step = 0.5 / (self.walker.smoothness() * self.epochs.sqrt());
        self.walker.walk(space, draws, step, &mut |draw, visit| {
            visit.push.iter_mut().zip(&visit.slopes).for_each(|(push, slope)| *push = draw.boost * slope);
        })?;
        // Each epoch counts in proportion to its number, so the early ones are forgotten.
        let share = 2.0 / (self.epochs + 1.0);
        for (average, sum) in self.average.iter_mut().zip(self.walker.iterate.take_sums()) {
            *average += share * (sum / draws as f64 - *average);
        }
        Ok(Reached::Unmeasured(self.average.clone()))
    }
}
