//! SAGA (Defazio, Bach and Lacoste-Julien, "SAGA: A Fast Incremental Gradient Method With Support for Non-Strongly
//! Convex Composite Objectives"): SAG's memory, with an unbiased step.

use super::space::Space;
use super::walker::Walker;
use super::{Method, Reached};
use crate::Result;

pub(super) struct Saga<'a> {
    walker: Walker<'a>,
}

impl<'a> Saga<'a> {
    pub fn new(mut walker: Walker<'a>) -> Self {
        walker.remember_slopes();
        Self { walker }
    }
}

impl Method for Saga<'_> {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let (draws, outputs, smoothness) = (self.walker.rows(), space.layout.outputs, self.walker.smoothness());
        // The longer of the paper's two steps, 1 / (2 (L + n mu)) and 1 / (3 L).
        let step = (2.0 * smoothness + smoothness.min(2.0 * draws as f64 * space.ridge)).recip();
        self.walker.walk(space, draws, step, &mut |draw, visit| {
            for output in 0..outputs {
                let change = visit.slopes[output] - visit.old_slopes[output];
                (visit.push[output], visit.drift_change[output]) = (draw.boost * change, draw.share * change);
            }
        })?;
        Ok(Reached::Unmeasured(self.walker.iterate.values()))
    }
}
