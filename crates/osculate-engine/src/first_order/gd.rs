//! Proximal gradient descent. An epoch is one pass and one step.

use super::smoothness::Smoothness;
use super::space::{Evaluated, Space};
use super::{Method, Reached};
use crate::Result;

/// Each step tries for a little more than the last.
const RELAXATION: f64 = 0.9;

pub(super) struct Descent {
    place: Evaluated,
    smoothness: Smoothness,
}

impl Descent {
    pub fn new(space: &Space<'_, '_>, start: &Evaluated, boldness: f64) -> Self {
        Self { place: start.clone(), smoothness: Smoothness::new(space, start, boldness) }
    }
}

impl Method for Descent {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let next = space.measure(space.descend(&self.place, self.smoothness.step()))?;
        if self.smoothness.accepts(&self.place, &next) {
            if next.point.value <= self.place.point.value + self.place.point.noise {
                self.place = next;
                self.smoothness.relax(RELAXATION);
            } else {
                self.smoothness.tighten();
            }
        }
        Ok(Reached::Measured(self.place.clone()))
    }
}
