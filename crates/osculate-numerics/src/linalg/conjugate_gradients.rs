//! Preconditioned conjugate gradients for A x = b. The caller applies the matrices, so several systems can share a
//! pass.

use crate::Result;
use crate::simd::vector::add_scaled;
use crate::work::Work;

pub struct ConjugateGradients {
    pub solution: Vec<f64>,
    /// b - A x
    pub residual: Vec<f64>,
    search: Vec<f64>,
    /// The residual's product with P^-1 times it, as of the last `aim`.
    energy: f64,
    /// What each iteration has taken off the squared error in the norm of A. So the latest estimate what is left
    /// (Hestenes and Stiefel).
    gains: Vec<f64>,
    /// A direction with less curvature than this, for its squared length, is rounding.
    least_curvature: f64,
}

/// Why `run` returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Accurate,
    /// The iterations ran out, or a direction had no curvature.
    Short,
}

impl ConjugateGradients {
    /// From zero, where the residual is b.
    pub fn new(residual: Vec<f64>) -> Self {
        Self::resumed(vec![0.0; residual.len()], residual)
    }

    pub fn resumed(solution: Vec<f64>, residual: Vec<f64>) -> Self {
        let search = vec![0.0; residual.len()];
        Self { solution, residual, search, energy: f64::INFINITY, gains: Vec::new(), least_curvature: 0.0 }
    }

    pub fn with_least_curvature(self, least_curvature: f64) -> Self {
        Self { least_curvature, ..self }
    }

    pub fn energy(&self) -> f64 {
        self.energy
    }

    pub fn gains(&self) -> &[f64] {
        &self.gains
    }

    pub fn gain(&self) -> f64 {
        self.gains.iter().sum()
    }

    /// The direction that `advance` wants the product with.
    pub fn search(&self) -> &[f64] {
        &self.search
    }

    /// Finds the next direction. `precondition` replaces a vector by P^-1 times it.
    pub fn aim(&mut self, work: &Work<'_>, precondition: &dyn Fn(&mut [f64])) {
        let mut search = self.residual.clone();
        precondition(&mut search);
        let energy = work.dot(&self.residual, &search);
        add_scaled(&mut search, energy / self.energy, &self.search);
        self.search = search;
        self.energy = energy;
    }

    /// Moves to the minimum along the direction, given A times it. Returns false if there is none.
    pub fn advance(&mut self, work: &Work<'_>, product: &[f64]) -> bool {
        let curvature = work.dot(&self.search, product);
        let length = self.energy / curvature;
        let is_flat =
            self.least_curvature > 0.0 && curvature <= self.least_curvature * work.dot(&self.search, &self.search);
        if is_flat || !(length > 0.0 && length.is_finite()) {
            return false;
        }
        add_scaled(&mut self.solution, length, &self.search);
        add_scaled(&mut self.residual, -length, product);
        self.gains.push(length * self.energy);
        true
    }

    /// Iterates until it `is_accurate`, or has no residual.
    pub fn run(
        &mut self,
        work: &Work<'_>,
        most_iterations: usize,
        precondition: &dyn Fn(&mut [f64]),
        multiply: &dyn Fn(&[f64]) -> Result<Vec<f64>>,
        is_accurate: &dyn Fn(&Self) -> bool,
    ) -> Result<Stop> {
        loop {
            work.check()?;
            self.aim(work, precondition);
            if self.energy <= 0.0 || is_accurate(self) {
                return Ok(Stop::Accurate);
            }
            if self.gains.len() >= most_iterations || !self.advance(work, &multiply(&self.search)?) {
                return Ok(Stop::Short);
            }
        }
    }
}
