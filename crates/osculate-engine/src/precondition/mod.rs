//! Adds the penalty to measured curvature and factors the sum, so that a new alpha costs no pass.

mod blocks;
mod border;
mod cholesky;
mod cost;
mod diagonal;
mod hessian;
mod plan;
mod root;
mod sketch;
mod sparse;
mod wide;

use blocks::BlockDiagonal;
pub use blocks::BlockFactor;
pub use border::Border;
pub use cholesky::{Cholesky, Resolution, jittered_factor};
pub use cost::{BRIEF, Cost, NEGLIGIBLE};
use diagonal::Diagonal;
pub use hessian::Site;
use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;
pub use plan::{Planner, Preconditioner};
pub use root::InverseRoot;
pub use sparse::SparseHessian;
use wide::Woodbury;

use crate::Result;
use crate::objective::Curvature;
use crate::penalty::Penalty;

/// The curvature given to a softmax's redundant direction is at least this share of its classes' total.
const LEAST_GAUGE: f64 = 1e-6;

/// A factored approximation P of the penalised Hessian.
pub enum Factored {
    Cholesky(Cholesky),
    Diagonal(Box<Diagonal>),
    /// The n x n form for each output.
    Wide(Vec<Woodbury>),
    Blocks(BlockDiagonal),
}

impl Factored {
    pub fn new(site: &Site<'_, '_>, curvature: &Curvature) -> Result<Self> {
        let Site { work, penalty, .. } = *site;
        Ok(match curvature {
            Curvature::Matrices(gram) => Self::Cholesky(site.factor(gram)?),
            Curvature::Blocks(hessian) => Self::Blocks(BlockDiagonal::new(work, hessian.clone(), penalty)?),
            Curvature::Diagonal(measured) => {
                let mut diagonal = Diagonal::new(work, measured, penalty);
                if let Some(block) = &measured.block {
                    diagonal.set_frequent(block.request.columns.as_deref().unwrap_or(&[]), site.factor(block)?);
                }
                Self::Diagonal(diagonal.into())
            }
            Curvature::Rows { products, curvature } => {
                let outputs = penalty.layout().outputs;
                let of_output = |output: usize| {
                    let curvature: Vec<f64> = curvature[output..].iter().step_by(outputs).copied().collect();
                    Woodbury::new(work, products.clone(), &curvature, penalty)
                };
                Self::Wide((0..outputs).map(of_output).collect::<Result<_>>()?)
            }
        })
    }

    /// Whether it sees how near the columns come to dependence. If not, it may hide any share of the gap.
    pub fn resolves_columns(&self) -> bool {
        matches!(self, Self::Cholesky(cholesky) if cholesky.resolution != Resolution::Jittered)
    }

    /// Replaces `vector` by P^-1 times it.
    pub fn solve(&self, work: &Work<'_>, vector: &mut [f64]) {
        match self {
            Self::Cholesky(cholesky) => cholesky.solve(vector),
            Self::Diagonal(diagonal) => diagonal.solve(work, vector),
            Self::Blocks(blocks) => blocks.solve(vector),
            Self::Wide(forms) => {
                let balance = |vector: &mut [f64]| {
                    vector.chunks_exact_mut(forms.len()).for_each(|row| balance_row(row, forms.len() > 1));
                };
                balance(vector);
                each_output(forms, forms.len(), vector, |form, part| form.solve(work, part));
                balance(vector);
            }
        }
    }

    /// The product of `vector` with P^-1 times it.
    pub fn energy(&self, work: &Work<'_>, vector: &[f64]) -> f64 {
        if let Self::Diagonal(diagonal) = self {
            return diagonal.energy(work, vector);
        }
        let mut solved = vector.to_vec();
        self.solve(work, &mut solved);
        work.dot(vector, &solved)
    }
}

/// Applies each output's factor, or the one that they share, to its part of `vector`.
fn each_output<F>(factors: &[F], outputs: usize, vector: &mut [f64], apply: impl Fn(&F, &mut [f64])) {
    for (output, factor) in factors.iter().cycle().take(outputs).enumerate() {
        let mut part: Vec<f64> = vector[output..].iter().step_by(outputs).copied().collect();
        apply(factor, &mut part);
        vector[output..].iter_mut().step_by(outputs).zip(part).for_each(|(out, value)| *out = value);
    }
}

pub fn balance_row(row: &mut [f64], balanced: bool) {
    if balanced {
        let mean = sum(row) / row.len() as f64;
        row.iter_mut().for_each(|value| *value -= mean);
    }
}

/// Gives `add` the row, column and value of each entry that the penalty adds to the lower triangle of a Gram matrix.
///
/// Adding a constant to every class's coefficient changes nothing. Curvature along that direction, for the features
/// where the optimum has no such part, leaves the step as it is and makes the matrix definite.
fn add_penalty(diagonal: &[f64], penalty: &Penalty, mut add: impl FnMut(usize, usize, f64)) {
    let layout = penalty.layout();
    let outputs = (diagonal.len() / layout.columns().max(1)).max(1);
    for index in 0..layout.features * outputs {
        add(index, index, penalty.weights_of(index / outputs).0);
    }
    for (feature, entries) in diagonal.chunks_exact(outputs).enumerate() {
        if outputs > 1 && (feature == layout.features || penalty.is_balanced()) {
            // The least entry would do; a large one would swamp a rare class.
            let gauge = entries.iter().copied().fold(f64::MAX, f64::min).max(LEAST_GAUGE * sum(entries));
            let classes = feature * outputs..(feature + 1) * outputs;
            classes.clone().for_each(|column| (column..classes.end).for_each(|row| add(row, column, gauge)));
        }
    }
}

pub fn penalised(gram: &Lower, penalty: &Penalty) -> Lower {
    let mut matrix = gram.clone();
    add_penalty(&gram.diagonal(), penalty, |row, column, entry| matrix[(row, column)] += entry);
    matrix
}
