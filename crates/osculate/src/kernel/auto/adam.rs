//! A number that is learned by Adam (Kingma and Ba, "Adam: a method for stochastic optimization").

/// How much of its running mean, and of its running mean square, a gradient keeps at each step.
const MEMORIES: [f64; 2] = [0.9, 0.99];
/// A gradient that stays below this much log-likelihood is too faint to be followed at full speed.
const FAINT: f64 = 0.05;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AdamParameter {
    pub value: f64,
    /// Of the log-likelihood, gathered since the last step.
    pub gradient: f64,
    moments: [f64; 2],
    steps: i32,
}

impl AdamParameter {
    pub fn at(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    /// Moves by about `rate` at most, along `trust` times the gradient.
    pub fn step(&mut self, rate: f64, trust: f64) {
        let gradient = trust * std::mem::take(&mut self.gradient);
        self.steps += 1;
        let [mean, square] = [0, 1].map(|at| {
            self.moments[at] += (1.0 - MEMORIES[at]) * (gradient.powi(at as i32 + 1) - self.moments[at]);
            self.moments[at] / (1.0 - MEMORIES[at].powi(self.steps))
        });
        self.value += rate * mean / (square.sqrt() + FAINT);
    }
}
