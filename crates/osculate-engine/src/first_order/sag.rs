//! Steps along the mean of each row's latest gradient: SAG (Le Roux, Schmidt and Bach, "A Stochastic Gradient Method
//! with an Exponential Convergence Rate for Strongly-Convex Optimization with Finite Training Sets"), and SAGA, whose
//! step is unbiased (Defazio, Bach and Lacoste-Julien, "SAGA: A Fast Incremental Gradient Method With Support for
//! Non-Strongly Convex Composite Objectives").

use super::space::Space;
use super::walker::Walker;
use super::{Method, Reached};
use crate::Result;

pub(super) struct Sag<'a> {
    walker: Walker<'a>,
    is_saga: bool,
}

impl<'a> Sag<'a> {
    pub fn new(mut walker: Walker<'a>, is_saga: bool) -> Self {
        walker.remember_slopes();
        Self { walker, is_saga }
    }
}

impl Method for Sag<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let draws = self.walker.rows();
        let smoothness = self.walker.smoothness();
        let is_saga = self.is_saga;
        let ridge = draws as f64 * space.ridge;
        // SAGA takes the longer of its paper's two steps, 1 / (2 (L + n mu)) and 1 / (3 L). For SAG, where the ridge
        // alone would converge within an epoch, longer steps only add oscillation.
        let step = if is_saga { 2.0 * smoothness + smoothness.min(2.0 * ridge) } else { smoothness + ridge }.recip();
        self.walker.walk(space, draws, step, &mut |draw, visit| {
            let boost = if is_saga { draw.boost } else { draw.share };
            for output in 0..visit.slopes.len() {
                let change = visit.slopes[output] - visit.old_slopes[output];
                visit.push[output] = boost * change;
                visit.drift_change[output] = draw.share * change;
            }
        })?;
        Ok(Reached::Unmeasured(self.walker.iterate.values()))
    }
}
