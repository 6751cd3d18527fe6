//! The one cost model: the cycles and bytes of each form of preconditioner. Figures are good to a factor of two.

use crate::design::Layout;
use crate::objective::{Kind, Shape};
use crate::pass::{GramForm, SCATTER_COST};

/// Work below this many cycles is not worth approximating: a few milliseconds.
pub const NEGLIGIBLE: f64 = 1e7;
/// This many are worth spending to be sure: about a third of a second.
pub const BRIEF: f64 = 100.0 * NEGLIGIBLE;
/// Entries of a square product that a cycle adds up, of which only a triangle is computed. Single precision doubles it.
const GRAM_RATE: f64 = 20.0;
/// Cholesky does a third of the work of a square product of its size.
const CHOLESKY_RATE: f64 = 40.0;
/// Cycles to clear, scale and copy each entry of a matrix, and each entry of a row on its way there.
const ENTRY_CYCLES: f64 = 6.0;
const COPY_CYCLES: f64 = 2.0;
/// Cycles of the solver's own sweeps for each coefficient, and of an iteration that has nothing to do.
const VECTOR_CYCLES: f64 = 30.0;
const ITERATION_CYCLES: f64 = 2e4;
/// Cycles of two triangular solves for each entry of a factor, which comes from memory.
const SOLVE_CYCLES: f64 = 1.4;
/// How often a preconditioner is built in a typical fit.
const BUILDS: f64 = 4.0;
/// The n x n form is built more often, and its solve is two more passes.
const WIDE_EFFORT: f64 = 3.0;
/// A sampled matrix has at least this many rows for each column, and gains nothing from more than the most. A kernel
/// needs fewer, as its centres count as rows too.
const LEAST_OVERSAMPLING: f64 = 10.0;
pub(super) const KERNEL_OVERSAMPLING: f64 = 4.0;
const MOST_OVERSAMPLING: f64 = 400.0;
/// Under a smaller sample a kernel's steps overshoot, so it is worth this many passes to come nearer the usual size.
const KERNEL_PASSES: f64 = 3.0;
/// Choosing rows by their importance reads them twice.
const CHOOSING_PASSES: f64 = 2.0;
/// The rows that a batch on its way into a matrix may have, with its copy.
const BATCH_ROWS: f64 = 600.0;

/// How the Hessian is held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Gram(GramForm),
    Diagonal,
    /// The n x n form.
    Wide,
    /// Within blocks of the tiles of a grid. The objective measures them, and holds their memory.
    Tiles,
}

pub(super) const FULL: Form = Form::Gram(GramForm::Full);

#[derive(Clone, Copy)]
pub struct Cost {
    pub shape: Shape,
    pub layout: Layout,
}

impl Cost {
    /// The cycles to add `rows` rows to the whole Hessian in double precision, and to factor it.
    pub fn hessian(&self, rows: f64) -> f64 {
        self.matrices(FULL, rows, 1.0)
    }

    pub fn hessian_bytes(&self) -> f64 {
        self.bytes(FULL)
    }

    /// The cycles to put a step for each coefficient to every row, as leverages need.
    pub fn leverages(&self) -> f64 {
        let size = self.layout.len() as f64;
        (self.shape.rows as f64 * self.shape.entries * self.layout.outputs as f64 * 2.0 + size * size) * size
            / GRAM_RATE
    }

    /// How many matrices a form has, and the outputs that each spans.
    pub(super) fn extent(&self, form: Form) -> (f64, f64) {
        let outputs = self.layout.outputs as f64;
        match form {
            Form::Gram(GramForm::Full) => (1.0, outputs),
            Form::Gram(GramForm::Blocks) => (outputs, 1.0),
            Form::Gram(GramForm::Shared) => (1.0, 1.0),
            Form::Diagonal | Form::Wide | Form::Tiles => (0.0, 1.0),
        }
    }

    /// The side of each matrix of a form.
    pub(super) fn side(&self, form: Form) -> f64 {
        self.layout.columns() as f64 * self.extent(form).1
    }

    /// `speed` is 2 in single precision.
    fn matrices(&self, form: Form, rows: f64, speed: f64) -> f64 {
        let shape = &self.shape;
        let (count, outputs) = self.extent(form);
        let side = self.side(form);
        let row = match shape.kind {
            Kind::Sparse if SCATTER_COST * shape.entries < self.layout.columns() as f64 => {
                ((shape.entries + 1.0) * outputs).powi(2) + GRAM_RATE
            }
            // Whitening a row is one more triangle.
            Kind::Kernel => (side * side + (side / outputs).powi(2)) / (GRAM_RATE * speed) + COPY_CYCLES * side,
            _ => side * side / (GRAM_RATE * speed) + COPY_CYCLES * side,
        };
        // The exact Hessian of risk sets has an outer product of their means for each time, and a pass to find them.
        let of_means = |rank: usize| rank as f64 * side * (side / GRAM_RATE + 4.0 * ENTRY_CYCLES) + shape.pass_cycles;
        let coupling = shape.coupling.filter(|_| speed == 1.0).map_or(0.0, of_means);
        coupling + count * (rows * row + side * side * (side / CHOLESKY_RATE + ENTRY_CYCLES))
    }

    /// Enough rows to resolve each matrix, and more while they cost less than a pass.
    pub(super) fn sample(&self, form: Form) -> f64 {
        let affordable = self.shape.pass_cycles / (self.matrices(form, 1.0, 2.0) - self.matrices(form, 0.0, 2.0));
        let least = match self.shape.kind {
            Kind::Kernel => {
                (KERNEL_PASSES * affordable / self.side(form)).clamp(KERNEL_OVERSAMPLING, LEAST_OVERSAMPLING)
            }
            _ => LEAST_OVERSAMPLING,
        };
        affordable.clamp(least * self.side(form), MOST_OVERSAMPLING * self.side(form))
    }

    /// The cycles of one build from `sample` rows, or from all in double precision if that is infinite.
    pub(super) fn build(&self, form: Form, sample: f64) -> f64 {
        let all = self.shape.rows as f64;
        let pass = self.shape.pass_cycles;
        if form == Form::Wide {
            return self.layout.outputs as f64 * all * all * (all / CHOLESKY_RATE + ENTRY_CYCLES + COPY_CYCLES) + pass;
        }
        // A kernel's early samples are drawn from a share of the rows.
        let choosing = if self.shape.kind == Kind::Kernel {
            (KERNEL_OVERSAMPLING * sample / all).min(1.0)
        } else {
            CHOOSING_PASSES
        };
        self.matrices(form, sample.min(all), if sample.is_finite() { 2.0 } else { 1.0 }) + choosing * pass
    }

    /// The cycles of an iteration: a pass, a solve and some vector work.
    pub(super) fn iteration(&self, form: Form) -> f64 {
        let solve = SOLVE_CYCLES * self.extent(form).0 * self.side(form).powi(2);
        let once = self.shape.pass_cycles + VECTOR_CYCLES * self.layout.len() as f64 + solve + ITERATION_CYCLES;
        if form == Form::Wide { WIDE_EFFORT * once } else { once }
    }

    /// The cycles of a typical fit.
    pub(super) fn total(&self, form: Form) -> f64 {
        // Typical iterations to the optimum.
        let iterations = match form {
            Form::Gram(GramForm::Full) => 10.0,
            Form::Wide if self.layout.outputs == 1 => 20.0,
            Form::Gram(GramForm::Blocks) | Form::Wide | Form::Tiles => 35.0,
            Form::Gram(GramForm::Shared) => 120.0,
            Form::Diagonal => 200.0,
        };
        let rows = self.shape.rows as f64;
        let builds = BUILDS * self.build(form, self.sample(form));
        let row_products = rows * self.shape.entries * (rows / GRAM_RATE + VECTOR_CYCLES);
        iterations * self.iteration(form)
            + if form == Form::Wide { row_products + WIDE_EFFORT * builds } else { builds }
    }

    /// The memory of a form: each matrix with its factor, or for the n x n form two copies of the rows, their
    /// products and a factor for each output.
    pub(super) fn bytes(&self, form: Form) -> f64 {
        let rows = self.shape.rows as f64;
        let side = self.side(form);
        match form {
            Form::Wide => 8.0 * rows * (rows * (4.0 + self.layout.outputs as f64) + 4.0 * self.shape.entries),
            _ => 8.0 * self.extent(form).0 * side * (2.0 * side + BATCH_ROWS.min(2.0 * rows)),
        }
    }
}
