//! Triangular factors of Gram matrices with the penalty added.

use osculate_numerics::linalg::{Lower, cholesky, usable};
use osculate_numerics::random::sign;
use osculate_numerics::work::Work;

use super::{InverseRoot, balance_row, each_output, penalised};
use crate::Result;
use crate::design::Layout;
use crate::objective::Matrices;
use crate::penalty::Penalty;

/// Below these shares of its diagonal entry, a squared pivot has few digits left, in double and single precision.
const DOUBLE_FLOOR: f64 = 1e-11;
const SINGLE_FLOOR: f64 = 2e-6;
/// Rounding may take this share of a raised diagonal without spoiling the factor as a preconditioner.
const JITTER_KEPT: f64 = 0.3;
/// The error of a factor, in units of its condition times the machine's precision.
const FACTOR_ROUNDING: f64 = 8.0;

/// How well a factor resolves the weakest directions of its matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    Direct,
    /// Weak columns were measured again, which left a matrix of this condition. It is infinite if some are null.
    Reorthogonalised(f64),
    /// Rounding hid them, and the diagonal was raised: the factor overstates their curvature.
    Jittered,
}

/// From the solver's features to the centred ones of a Gram matrix, and back.
pub(super) struct Centring {
    pub layout: Layout,
    /// As in `Matrices`.
    center: Vec<f64>,
    /// Whether solutions should sum to zero over outputs, as the optimum of a softmax does.
    balanced: bool,
}

impl Centring {
    pub fn new(gram: &Matrices, penalty: &Penalty) -> Self {
        Self { layout: penalty.layout(), center: gram.center.clone(), balanced: penalty.is_balanced() }
    }

    /// Has `solve` turn a gradient into a step, both for the centred features.
    pub fn around(&self, vector: &mut [f64], solve: impl FnOnce(&mut [f64])) {
        let outputs = self.layout.outputs;
        vector.chunks_exact_mut(outputs).for_each(|row| balance_row(row, self.balanced));
        let (weights, intercepts) = vector.split_at_mut(self.layout.weights());
        for (row, center) in weights.chunks_exact_mut(outputs).zip(&self.center) {
            row.iter_mut().zip(&*intercepts).for_each(|(weight, pull)| *weight -= center * pull);
        }
        solve(vector);
        self.uncentre(vector);
        vector.chunks_exact_mut(outputs).for_each(|row| balance_row(row, self.balanced));
    }

    /// Restates a step for the features as they are.
    fn uncentre(&self, step: &mut [f64]) {
        let (weights, intercepts) = step.split_at_mut(self.layout.weights());
        for (row, center) in weights.chunks_exact(self.layout.outputs).zip(&self.center) {
            intercepts.iter_mut().zip(row).for_each(|(intercept, weight)| *intercept -= center * weight);
        }
    }
}

pub(super) fn pivot_floor(gram: &Matrices) -> f64 {
    if gram.request.single_precision { SINGLE_FLOOR } else { DOUBLE_FLOOR }
}

pub struct Cholesky {
    pub layout: Layout,
    /// One that spans all coefficients, or one for each output.
    pub(super) factors: Vec<Lower>,
    pub(super) centring: Centring,
    pub resolution: Resolution,
}

impl Cholesky {
    pub fn new(work: &Work<'_>, gram: &Matrices, penalty: &Penalty) -> Result<Self> {
        let factor = |matrix: &Lower| jittered_factor(work, || penalised(matrix.clone(), penalty), pivot_floor(gram));
        let (factors, jittered): (Vec<_>, Vec<_>) = gram.matrices.iter().map(factor).collect::<Result<_>>()?;
        let resolution = if jittered.contains(&true) { Resolution::Jittered } else { Resolution::Direct };
        Ok(Self { layout: penalty.layout(), factors, centring: Centring::new(gram, penalty), resolution })
    }

    /// Replaces `vector` by P^-1 times it.
    pub fn solve(&self, vector: &mut [f64]) {
        self.centring.around(vector, |vector| self.each(vector, Lower::solve_factored));
    }

    fn each(&self, vector: &mut [f64], apply: impl Fn(&Lower, &mut [f64])) {
        match &self.factors[..] {
            [whole] if whole.size == vector.len() => apply(whole, vector),
            factors => each_output(factors, self.layout.outputs, vector, apply),
        }
    }

    /// Steps for the centred features, restated and laid side by side.
    fn side_by_side(&self, count: usize, step: impl Fn(usize, &mut [f64])) -> Vec<f64> {
        self.layout.side_by_side(count, |index, one| {
            step(index, one);
            self.centring.uncentre(one);
        })
    }

    /// Random steps whose covariance is P^-1.
    pub fn probes(&self, count: usize, seed: u64) -> Vec<f64> {
        self.side_by_side(count, |index, step| {
            let first = (index * step.len()) as u64;
            step.iter_mut().zip(first..).for_each(|(value, number)| *value = sign(seed, number));
            self.each(step, Lower::solve_transposed);
        })
    }

    /// The memory that it takes to measure the whole Hessian, factor it, invert it and put the inverse to a pass.
    pub fn inverse_bytes(layout: Layout) -> f64 {
        8.0 * (4.0 + layout.outputs as f64) * (layout.len() as f64).powi(2)
    }

    /// For a single factor: P^-1 as a sum of outer products of steps.
    pub fn inverse(&self, work: &Work<'_>) -> Result<InverseRoot> {
        let inverse = self.factors[0].inverse(work)?;
        let basis = self.side_by_side(inverse.size, |index, step| {
            step.fill(0.0);
            step[..=index].iter_mut().enumerate().for_each(|(column, value)| *value = inverse[(index, column)]);
        });
        let condition = self.factors[0].condition(&inverse);
        let amplified = match self.resolution {
            Resolution::Direct => condition,
            Resolution::Reorthogonalised(mended) => mended + condition.sqrt(),
            Resolution::Jittered => f64::INFINITY,
        };
        Ok(InverseRoot { layout: self.layout, basis, error: FACTOR_ROUNDING * f64::EPSILON * amplified })
    }
}

/// The Cholesky factor of the matrix that `build` gives, and whether its diagonal had to be raised to keep every
/// squared pivot above `floor` times its diagonal entry.
pub fn jittered_factor(work: &Work<'_>, build: impl Fn() -> Lower, floor: f64) -> Result<(Lower, bool)> {
    let mut jitter = 0.0;
    loop {
        let mut matrix = build();
        if jitter > 1.0 {
            // Only overflow gets here.
            matrix.values.fill(0.0);
        }
        let is_flat = matrix.diagonal().iter().any(|&entry| usable(entry) != entry);
        (0..matrix.size).for_each(|index| matrix[(index, index)] = usable(matrix[(index, index)]) * (1.0 + jitter));
        if cholesky(work, &mut matrix, if jitter > 0.0 { JITTER_KEPT * jitter.min(1.0) } else { floor })? {
            return Ok((matrix, jitter > 0.0 || is_flat));
        }
        jitter = if jitter > 0.0 { 10.0 * jitter } else { JITTER_KEPT * floor.max(f64::EPSILON) };
    }
}
