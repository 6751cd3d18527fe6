//! Adds the penalty to measured curvature and factors the sum, so that a new alpha costs no pass.

mod diagonal;
mod plan;
mod wide;

pub use plan::Preconditioner;
pub(crate) use plan::{Planner, gram_cycles};

use crate::Result;
use crate::design::Layout;
use crate::linalg::{Lower, absorb_rows, cholesky};
use crate::objective::{Curvature, Objective, Point, Request};
use crate::pass::GramForm;
use crate::penalty::Penalty;
use crate::random::sign;
use crate::simd::vector::{add_scaled, dot, sum};
use crate::work::Work;

/// Below this share of its diagonal entry, a squared pivot of a double-precision Gram matrix has few digits left.
const DOUBLE_FLOOR: f64 = 1e-11;
const SINGLE_FLOOR: f64 = 2e-6;

/// A factored approximation P of the penalised Hessian.
pub(crate) struct Factored {
    pub layout: Layout,
    /// One factor, or one for each output. None for a diagonal.
    factors: Vec<Lower>,
    diagonal: Option<diagonal::Diagonal>,
    /// In place of either, the n x n form for each output.
    wide: Vec<wide::Woodbury>,
    /// As in `Curvature`.
    center: Vec<f64>,
    /// Whether solutions should sum to zero over outputs, as the optimum of a softmax does.
    balanced: bool,
    /// Whether rounding hid the weakest directions, so that the diagonal had to be raised.
    pub blurred: bool,
    /// Whether it came by QR, which loses half as many digits.
    pub from_root: bool,
}

impl Factored {
    pub fn new(work: &Work<'_>, curvature: &Curvature, penalty: &Penalty) -> Result<Self> {
        let layout = penalty.layout;
        let mut factored = Self {
            layout,
            factors: Vec::new(),
            diagonal: None,
            wide: Vec::new(),
            center: Vec::new(),
            balanced: layout.outputs > 1 && !penalty.has_l1(),
            blurred: false,
            from_root: false,
        };
        match curvature {
            Curvature::Rows { products, curvature } => {
                for output in 0..layout.outputs {
                    let curvature: Vec<f64> = curvature[output..].iter().step_by(layout.outputs).copied().collect();
                    factored.wide.push(wide::Woodbury::new(work, products.clone(), &curvature, penalty)?);
                }
            }
            Curvature::Diagonal { diagonal, center } => {
                factored.diagonal = Some(diagonal::Diagonal::new(work, diagonal, center, penalty));
            }
            Curvature::Matrices { form: GramForm::Root, matrices, center, .. } => {
                (factored.center, factored.from_root) = (center.clone(), true);
                factored.factors.push(penalised_root(&matrices[0], &curvature.diagonal(), penalty));
            }
            Curvature::Matrices { matrices, center, single_precision, .. } => {
                factored.center = center.clone();
                let floor = if *single_precision { SINGLE_FLOOR } else { DOUBLE_FLOOR };
                for matrix in matrices {
                    let (factor, blurred) = penalised_factor(work, matrix, penalty, floor)?;
                    factored.blurred |= blurred;
                    factored.factors.push(factor);
                }
            }
        }
        Ok(factored)
    }

    /// The Hessian that `request` gave as `curvature`, measured again by QR if a Gram matrix cannot resolve it.
    pub fn accurate(
        work: &Work<'_>,
        objective: &dyn Objective,
        at: &Point,
        penalty: &Penalty,
        request: &Request,
        curvature: &Curvature,
    ) -> Result<Self> {
        let factored = Self::new(work, curvature, penalty)?;
        if !factored.blurred {
            return Ok(factored);
        }
        Self::new(
            work,
            &objective.curvature(work, at, &Request { form: Some(GramForm::Root), ..request.clone() })?,
            penalty,
        )
    }

    pub fn has_matrices(&self) -> bool {
        !self.factors.is_empty()
    }

    pub fn is_diagonal(&self) -> bool {
        self.diagonal.is_some()
    }

    /// Replaces `vector` by P^-1 times it.
    pub fn solve(&self, work: &Work<'_>, vector: &mut [f64]) {
        if let Some(diagonal) = &self.diagonal {
            return diagonal.solve(work, vector, self.balanced);
        }
        self.balance(vector);
        self.enter(vector);
        self.each(&self.wide, vector, |wide, part| wide.solve(work, part));
        self.each(&self.factors, vector, |factor, part| {
            factor.solve(part);
            factor.solve_transposed(part);
        });
        self.leave(vector);
        self.balance(vector);
    }

    /// The product of `vector` with P^-1 times it.
    pub fn energy(&self, work: &Work<'_>, vector: &[f64]) -> f64 {
        if let Some(diagonal) = &self.diagonal {
            return diagonal.energy(work, vector);
        }
        let mut solved = vector.to_vec();
        self.solve(work, &mut solved);
        work.dot(vector, &solved)
    }

    fn balance(&self, vector: &mut [f64]) {
        vector.chunks_exact_mut(self.layout.outputs).for_each(|row| balance_row(row, self.balanced));
    }

    /// Restates a gradient for centred features.
    fn enter(&self, gradient: &mut [f64]) {
        let (weights, intercepts) = gradient.split_at_mut(self.layout.weights());
        for (row, center) in weights.chunks_exact_mut(self.layout.outputs).zip(&self.center) {
            row.iter_mut().zip(&*intercepts).for_each(|(weight, pull)| *weight -= center * pull);
        }
    }

    /// Restates a step for the features as they are.
    fn leave(&self, step: &mut [f64]) {
        let (weights, intercepts) = step.split_at_mut(self.layout.weights());
        for (row, center) in weights.chunks_exact(self.layout.outputs).zip(&self.center) {
            intercepts.iter_mut().zip(row).for_each(|(intercept, weight)| *intercept -= center * weight);
        }
    }

    /// Applies each output's own factor to its part of `vector`, or a factor that spans them all to the whole.
    fn each<F>(&self, factors: &[F], vector: &mut [f64], apply: impl Fn(&F, &mut [f64])) {
        let outputs = self.layout.outputs;
        if outputs == 1 || self.factors.first().is_some_and(|factor| factor.size == vector.len()) {
            return factors.iter().for_each(|factor| apply(factor, vector));
        }
        for (output, factor) in factors.iter().cycle().take(outputs).enumerate() {
            let mut part: Vec<f64> = vector[output..].iter().step_by(outputs).copied().collect();
            apply(factor, &mut part);
            vector[output..].iter_mut().step_by(outputs).zip(part).for_each(|(out, value)| *out = value);
        }
    }

    /// Lays `count` steps side by side as the outputs of one product.
    fn side_by_side(&self, count: usize, mut step: impl FnMut(usize, &mut [f64])) -> Vec<f64> {
        let (outputs, mut one) = (self.layout.outputs, vec![0.0; self.layout.len()]);
        let mut all = vec![0.0; count * one.len()];
        for index in 0..count {
            step(index, &mut one);
            self.leave(&mut one);
            for (column, row) in one.chunks_exact(outputs).enumerate() {
                all[(column * count + index) * outputs..][..outputs].copy_from_slice(row);
            }
        }
        all
    }

    /// Random steps whose covariance is P^-1.
    pub fn probes(&self, count: usize, seed: u64) -> Vec<f64> {
        self.side_by_side(count, |index, step| {
            let first = (index * step.len()) as u64;
            step.iter_mut().zip(first..).for_each(|(value, number)| *value = sign(seed, number));
            self.each(&self.factors, step, Lower::solve_transposed);
        })
    }

    /// For a single factor: P^-1 as a sum of outer products of steps.
    pub fn inverse(&self, work: &Work<'_>) -> Result<Inverse> {
        let (factor, size) = (&self.factors[0], self.layout.len());
        let inverse = factor.inverse(work)?;
        let basis = self.side_by_side(size, |index, step| {
            step.iter_mut()
                .enumerate()
                .for_each(|(column, value)| *value = if column <= index { inverse[(index, column)] } else { 0.0 });
        });
        let mut diagonal = vec![0.0; size];
        for column in 0..size {
            diagonal[column..].iter_mut().zip(factor.below(column)).for_each(|(sum, value)| *sum += value * value);
        }
        let condition =
            (0..size).map(|column| diagonal[column] * dot(inverse.below(column), inverse.below(column))).sum();
        Ok(Inverse { layout: self.layout, basis, condition })
    }
}

pub(crate) struct Inverse {
    pub layout: Layout,
    /// As `pass::Reach` wants it.
    pub basis: Vec<f64>,
    /// The trace of the inverse, were P scaled to a unit diagonal.
    pub condition: f64,
}

impl Inverse {
    /// What each step does to one coefficient.
    pub fn row(&self, coefficient: usize) -> Vec<f64> {
        let (outputs, size) = (self.layout.outputs, self.layout.len());
        let first = coefficient / outputs * size * outputs + coefficient % outputs;
        self.basis[first..].iter().step_by(outputs).take(size).copied().collect()
    }
}

fn balance_row(row: &mut [f64], balanced: bool) {
    if balanced {
        let mean = sum(row) / row.len() as f64;
        row.iter_mut().for_each(|value| *value -= mean);
    }
}

/// A coefficient with no curvature at all needs some number.
fn usable(diagonal: f64) -> f64 {
    if diagonal > 1e-300 && diagonal.is_finite() { diagonal } else { 1.0 }
}

/// Adding a constant to every class's coefficient changes nothing. Curvature along that direction, for the
/// features where the optimum has no such part, leaves the step as it is and makes the matrix definite.
fn gauges<'a>(diagonal: &'a [f64], penalty: &'a Penalty) -> impl Iterator<Item = (usize, f64)> + 'a {
    let layout = penalty.layout;
    let whole = layout.outputs > 1 && diagonal.len() == layout.len();
    let rows = diagonal.chunks_exact(layout.outputs).enumerate();
    let rows = rows.filter(move |(feature, _)| whole && (*feature == layout.features || !penalty.has_l1()));
    // The least entry would do; a large one would swamp a rare class.
    rows.map(move |(feature, row)| {
        (feature * layout.outputs, row.iter().copied().fold(f64::MAX, f64::min).max(1e-6 * sum(row)))
    })
}

/// The Cholesky factor of a penalised Gram matrix, and whether its diagonal had to be raised.
pub(crate) fn penalised_factor(work: &Work<'_>, gram: &Lower, penalty: &Penalty, floor: f64) -> Result<(Lower, bool)> {
    let mut jitter = 0.0;
    loop {
        let mut matrix = penalised(gram, penalty);
        if jitter > 1.0 {
            // Only overflow gets here.
            matrix = Lower::zeros(gram.size);
        }
        (0..matrix.size).for_each(|index| matrix[(index, index)] = usable(matrix[(index, index)]) * (1.0 + jitter));
        if cholesky(work, &mut matrix, if jitter > 0.0 { 0.3 * jitter.min(1.0) } else { floor })? {
            return Ok((matrix, jitter > 0.0));
        }
        jitter = if jitter > 0.0 { 10.0 * jitter } else { 0.3 * floor };
    }
}

pub(crate) fn penalised(gram: &Lower, penalty: &Penalty) -> Lower {
    let (mut matrix, strengths) = (gram.clone(), penalty.strengths());
    let (outputs, stride) = (penalty.layout.outputs, gram.size / penalty.layout.columns().max(1));
    for (first, amount) in gauges(&gram.diagonal(), penalty) {
        (first..first + outputs).for_each(|index| {
            matrix.below_mut(index)[..first + outputs - index].iter_mut().for_each(|entry| *entry += amount)
        });
    }
    (0..matrix.size).for_each(|index| matrix[(index, index)] += strengths.of(index / stride).0);
    matrix
}

fn penalised_root(root: &Lower, diagonal: &[f64], penalty: &Penalty) -> Lower {
    let (size, outputs, strengths) = (root.size, penalty.layout.outputs, penalty.strengths());
    let mut rows = vec![0.0; size * size];
    for (index, &entry) in diagonal.iter().enumerate() {
        let ridge = strengths.of(index / outputs).0;
        rows[index * size + index] = usable(ridge + 1e-28 * entry).sqrt();
    }
    for (first, amount) in gauges(diagonal, penalty) {
        let start = rows.len() + first;
        rows.resize(rows.len() + size, 0.0);
        add_scaled(&mut rows[start..start + outputs], amount.sqrt(), &vec![1.0; outputs]);
    }
    let mut root = root.clone();
    absorb_rows(&mut root, &rows);
    root
}
