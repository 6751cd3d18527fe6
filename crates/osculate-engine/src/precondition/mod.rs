//! Adds the penalty to measured curvature and factors the sum, so that a new alpha costs no pass.

mod blocks;
mod border;
mod choice;
mod cholesky;
mod cost;
mod diagonal;
mod hessian;
mod outputs;
mod plan;
mod root;
mod shared;
mod sketch;
mod sparse;
mod wide;

use blocks::BlockDiagonal;
pub use blocks::BlockFactor;
pub use border::Border;
pub use choice::Preconditioner;
pub use cholesky::{Cholesky, Resolution, jittered_factor};
pub use cost::{BRIEF, Cost, NEGLIGIBLE};
use diagonal::Diagonal;
pub use hessian::Linearisation;
use osculate_numerics::work::Work;
use outputs::{add_penalty, each_output};
pub use outputs::{balance_row, penalised};
pub use plan::Planner;
pub use root::InverseRoot;
use shared::SharedFactors;
pub use sparse::SparseHessian;
use wide::Woodbury;

use crate::Result;
use crate::objective::Curvature;
use crate::pass::GramForm;

/// A factored approximation P of the penalised Hessian.
pub enum Factored {
    Cholesky(Cholesky),
    Shared(SharedFactors),
    Diagonal(Box<Diagonal>),
    /// The n x n form for each output.
    Wide(Vec<Woodbury>),
    Blocks(BlockDiagonal),
}

impl Factored {
    pub fn new(linearisation: &Linearisation<'_, '_>, curvature: &Curvature) -> Result<Self> {
        let Linearisation { work, penalty, .. } = *linearisation;
        Ok(match curvature {
            Curvature::Matrices(gram) if gram.request.form == GramForm::Shared => {
                Self::Shared(SharedFactors::new(work, gram, penalty)?)
            }
            Curvature::Matrices(gram) => Self::Cholesky(linearisation.factor(gram)?),
            Curvature::Blocks(hessian) => Self::Blocks(BlockDiagonal::new(work, hessian.clone(), penalty)?),
            Curvature::Diagonal(measured) => {
                let mut diagonal = Diagonal::new(work, measured, penalty);
                if let Some(block) = &measured.block {
                    diagonal
                        .set_frequent(block.request.columns.as_deref().unwrap_or(&[]), linearisation.factor(block)?);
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
        self.resolution().is_some_and(|resolution| resolution != Resolution::Jittered)
    }

    /// That of its triangular factors, if it has any.
    fn resolution(&self) -> Option<Resolution> {
        match self {
            Self::Cholesky(cholesky) => Some(cholesky.resolution),
            Self::Shared(shared) => Some(shared.resolution),
            _ => None,
        }
    }

    /// Replaces `vector` by P^-1 times it.
    pub fn solve(&self, work: &Work<'_>, vector: &mut [f64]) {
        match self {
            Self::Cholesky(cholesky) => cholesky.solve(vector),
            Self::Shared(shared) => shared.solve(work, vector),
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
