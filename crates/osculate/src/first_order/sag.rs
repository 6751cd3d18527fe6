//! SAG (Le Roux, Schmidt and Bach, "A Stochastic Gradient Method with an Exponential Convergence Rate for
//! Strongly-Convex Optimization with Finite Training Sets"): steps along the mean of each row's latest gradient.

use super::space::Space;
use super::walker::Walker;
use super::{Method, Reached};
use crate::Result;

pub(super) struct Sag<'a> {
    walker: Walker<'a>,
}

impl<'a> Sag<'a> {
    pub fn new(mut walker: Walker<'a>) -> Self {
        walker.remember_slopes();
        Self { walker }
    }
}

impl Method for Sag<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let (draws, outputs) = (self.walker.rows(), space.layout.outputs);
        // Where the ridge alone would converge within an epoch, longer steps only add oscillation.
        let step = (self.walker.smoothness() + draws as f64 * space.ridge).recip();
        self.walker.walk(space, draws, step, &mut |draw, visit| {
            for output in 0..outputs {
                let change = draw.share * (visit.slopes[output] - visit.old_slopes[output]);
                (visit.push[output], visit.drift_change[output]) = (change, change);
            }
        })?;
        Ok(Reached::Unmeasured(self.walker.iterate.values()))
    }
}
