//! SAG (Le Roux, Schmidt and Bach, "A Stochastic Gradient Method with an Exponential Convergence Rate for
//! Strongly-Convex Optimization with Finite Training Sets"): steps along the mean of each row's latest gradient.

use super::space::Space;
use super::walker::Walker;
use super::{Method, Reached};
use crate::Result;

pub(super) struct Sag<'a> {
    walker: Walker<'a>,
    /// Each row's slopes when it was last drawn. Its gradient is those times its features.
    slopes: Vec<f64>,
}

impl<'a> Sag<'a> {
    pub fn new(walker: Walker<'a>) -> Self {
        Self { slopes: walker.blank_slopes(), walker }
    }
}

impl Method for Sag<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let (draws, outputs) = (self.walker.rows(), space.layout.outputs);
        // Where the ridge alone would converge within an epoch, longer steps only add oscillation.
        let step = (self.walker.smoothness() + draws as f64 * space.ridge).recip();
        self.walker.walk(space, draws, step, &mut |draw, visit| {
            for (output, stored) in self.slopes[draw.row * outputs..][..outputs].iter_mut().enumerate() {
                let change = draw.share * (visit.slopes[output] - std::mem::replace(stored, visit.slopes[output]));
                (visit.push[output], visit.drift_change[output]) = (change, change);
            }
        })?;
        Ok(Reached::Unmeasured(self.walker.iterate.values()))
    }
}
