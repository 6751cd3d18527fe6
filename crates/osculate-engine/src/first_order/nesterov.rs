//! Nesterov's accelerated gradient in proximal form, restarted when the momentum points uphill (O'Donoghue and
//! Candes, "Adaptive Restart for Accelerated Gradient Schemes"). An epoch is one pass and one step.

use super::smoothness::Smoothness;
use super::space::{Evaluated, Space};
use super::{Method, Reached};
use crate::Result;

/// Momentum makes a step that is too long unstable, so longer ones are tried only when there is none.
const RELAXATION: f64 = 0.7;

pub(super) struct Nesterov {
    /// The extrapolated point, at which gradients are taken.
    ahead: Evaluated,
    /// Where the last gradient step led.
    landed: Vec<f64>,
    /// Steps since the last restart.
    streak: f64,
    smoothness: Smoothness,
}

impl Nesterov {
    pub fn new(space: &Space<'_, '_>, start: &Evaluated, boldness: f64) -> Self {
        let smoothness = Smoothness::new(space, start, boldness);
        Self { ahead: start.clone(), landed: start.variables.clone(), streak: 0.0, smoothness }
    }
}

impl Method for Nesterov {
    fn epoch(&mut self, space: &Space<'_, '_>) -> Result<Reached> {
        let landed = space.descend(&self.ahead, self.smoothness.step());
        let moves = || landed.iter().zip(&self.landed).map(|(new, old)| (new, new - old));
        let uphill: f64 = moves().zip(&self.ahead.variables).map(|((new, moved), from)| (from - new) * moved).sum();
        if uphill > 0.0 {
            self.streak = 0.0;
            self.smoothness.relax(RELAXATION);
        }
        let momentum = self.streak / (self.streak + 3.0);
        let next = space.measure(moves().map(|(new, moved)| new + momentum * moved).collect())?;
        if self.smoothness.accepts(&self.ahead, &next) {
            (self.ahead, self.landed, self.streak) = (next, landed, self.streak + 1.0);
        } else {
            self.landed = self.ahead.variables.clone();
            self.streak = 0.0;
        }
        Ok(Reached::Measured(self.ahead.clone()))
    }
}
