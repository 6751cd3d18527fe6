//! All that Newton sees of a problem: the loss without its penalty.

mod barrier;
mod basis;
mod blocks;
mod grid;
mod kernel_basis;
mod products;
mod profile;
mod risk_hessian;
mod risks;
mod rough;
mod rows;

use std::sync::Arc;

pub use barrier::{Barrier, BarrierTerm, Rise};
pub use basis::Basis;
pub use blocks::{BlockCurvature, BlockHessian};
pub use kernel_basis::KernelBasis;
use osculate_numerics::linalg::{Lower, Products};
use osculate_numerics::matrix::Csr;
use osculate_numerics::work::Work;
pub use products::RowProducts;
pub use profile::Profile;
pub use risks::Risks;
pub use rows::RowObjective;

use crate::design::{Features, Layout, Rows};
use crate::loss::Family;
use crate::pass::{DualSums, GradientVariance, GramForm, Importance, Weighting};
use crate::{Error, Result};

/// Rounding errors are taken to be at most this times the size of what is summed.
pub const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// Up to this many rows, Newton runs to full precision.
pub const FEW_ROWS: usize = 1000;

/// Whether a problem is so small that its Hessian takes a fraction of a second, however it compares with a pass.
pub fn is_small(shape: &Shape, layout: Layout) -> bool {
    const FEW_COEFFICIENTS: usize = 1200;
    shape.rows <= FEW_ROWS && layout.len() <= FEW_COEFFICIENTS
}

/// The relative rounding of a sum of so many terms, of which each vector lane or block adds up some dozens in turn.
pub fn sum_rounding(terms: f64) -> f64 {
    f64::EPSILON * (terms / 64.0).sqrt().max(1.0)
}

/// Coefficients, and what one pass says about them.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub coefficients: Vec<f64>,
    /// The loss less its saturated value.
    pub loss: f64,
    /// `loss`, and the penalty once a solver has added it.
    pub value: f64,
    /// Of the loss, and of the ridge once a solver has added it.
    pub gradient: Vec<f64>,
    /// The mean curvature of each output.
    pub curvature: Vec<f64>,
    /// The root mean square of the rows' slopes.
    pub slope_size: f64,
    /// The rounding error of `loss`.
    pub noise: f64,
    /// If it was measured in single precision: about the gap that this alone would leave. Nothing is proved from it.
    pub roughness: Option<f64>,
    /// Measured on a grid alone, where restricted likelihood needs it.
    pub gradient_variance: GradientVariance,
    /// Curvature that came with the gradient, or that of a point nearby.
    pub hessian: Option<Arc<BlockHessian>>,
}

/// Facts from which the cost of each way to a Newton step is judged.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub rows: usize,
    /// Numbers stored in a row, on average.
    pub entries: f64,
    /// Roughly the cycles of one pass.
    pub pass_cycles: f64,
    pub kind: Kind,
    /// C in |l'''| <= C l'', if there is one.
    pub concordance: Option<f64>,
    /// Whether values and gradients are those of a convex function, in double precision, so that bounds hold.
    pub provable: bool,
    /// Whether the curvature at a cold start may say nothing about the distance to go.
    pub flat_start: bool,
    /// Whether some data leaves the loss with no minimum.
    pub may_separate: bool,
    /// If rows are compared within risk sets, the rank of the part of the Hessian that ties them together. No sample
    /// of the rows then bounds it.
    pub coupling: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Dense,
    Sparse,
    /// Whitened kernel features: a row is dear to make, and dearer to add to a Gram matrix.
    Kernel,
    /// No curvature but the diagonal.
    Implicit,
    /// Smooth terms, whose curvature comes in blocks.
    Grid,
}

impl Kind {
    /// Whether the Gram matrix of all the features can be measured.
    pub fn has_gram(self) -> bool {
        matches!(self, Self::Dense | Self::Sparse | Self::Kernel)
    }
}

/// Which Gram matrices to measure, and how roughly.
#[derive(Clone, Debug, smart_default::SmartDefault)]
pub struct Request {
    #[default(GramForm::Full)]
    pub form: GramForm,
    #[default(Weighting::Observed)]
    pub weighting: Weighting,
    pub single_precision: bool,
    pub damping: f64,
    pub seed: u64,
    /// The share of rows to look at, and whether they stand in for the others.
    #[default(1.0)]
    pub share: f64,
    pub unbiased: bool,
    /// Thins those rows further.
    pub importance: Option<Importance>,
    /// The share of rows kept after a Hadamard transform.
    pub hadamard: Option<f64>,
    /// For kernel features: counts each centre as a row that has this share of all the curvature.
    pub smoothing: f64,
    /// Only these features, in order, and the intercept.
    pub columns: Option<Vec<u32>>,
}

impl Request {
    /// The Hessian of all rows, in double precision.
    pub fn exact() -> Self {
        Self::default()
    }

    /// Whether it asks for the curvature of every row as it is.
    pub fn is_whole(&self) -> bool {
        self.share >= 1.0
            && self.importance.is_none()
            && self.hadamard.is_none()
            && self.weighting != Weighting::Gradients
    }

    /// Whether products with the rows can give its matrix more digits.
    pub fn can_be_mended(&self) -> bool {
        self.form == GramForm::Full && !self.single_precision && self.hadamard.is_none() && self.smoothing == 0.0
    }

    /// The feature, or the intercept after them, that a column of its matrix stands for.
    pub fn feature(&self, column: usize, layout: Layout) -> usize {
        let of = |columns: &Vec<u32>| columns.get(column).map_or(layout.features, |&feature| feature as usize);
        self.columns.as_ref().map_or(column, of)
    }
}

/// Gram matrices of features that are measured from a centre, with all it takes to find the same rows again.
#[derive(Clone, Debug)]
pub struct Matrices {
    pub matrices: Vec<Lower>,
    /// A number for each of the leading features.
    pub center: Vec<f64>,
    pub request: Request,
    pub at: Vec<f64>,
    /// The mean curvature of each output there.
    pub curvature: Vec<f64>,
}

impl Matrices {
    /// A whole Hessian in double precision, of features that are not centred.
    pub fn plain(matrix: Lower) -> Self {
        Self {
            matrices: vec![matrix],
            center: Vec::new(),
            request: Request::exact(),
            at: Vec::new(),
            curvature: Vec::new(),
        }
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let entries = |index| self.matrices.iter().map(move |matrix| matrix[(index, index)]);
        (0..self.matrices[0].size).flat_map(entries).collect()
    }
}

/// The Hessian's diagonal once the intercept is eliminated.
#[derive(Clone, Debug)]
pub struct Diagonal {
    pub entries: Vec<f64>,
    /// The mean of each weight's feature under the curvature, or none.
    pub center: Vec<f64>,
    /// An estimate of the Hessian of some coefficients, to stand in for their entries.
    pub block: Option<Matrices>,
}

/// The Hessian of the loss, or something like it.
#[derive(Clone, Debug)]
pub enum Curvature {
    Matrices(Matrices),
    Diagonal(Diagonal),
    Blocks(Arc<BlockHessian>),
    /// Each row's share of the curvature of each output, row-major.
    Rows {
        products: Arc<RowProducts>,
        curvature: Vec<f64>,
    },
}

/// What rounding may have done at a point.
#[derive(Clone, Debug, Default)]
pub struct Rounding {
    /// To any score, counting the rounding of the intercepts as they are returned, and that part alone.
    pub score: f64,
    pub intercept: f64,
    /// To the gradient of each feature, then of the intercept. Empty if it is the same for all.
    pub gradient: Vec<f64>,
    pub any_gradient: f64,
    /// A bound on the size of each feature. Needed only with an intercept.
    pub largest: Vec<f64>,
}

impl Rounding {
    pub fn of_returned_intercepts(&self) -> Self {
        Self { score: self.intercept, ..Self::default() }
    }

    pub fn of_gradient(&self, feature: usize) -> f64 {
        self.gradient.get(feature).copied().unwrap_or(self.any_gradient)
    }
}

pub trait Objective: Sync {
    fn layout(&self) -> Layout;

    fn shape(&self) -> Shape;

    fn evaluate(&self, work: &Work<'_>, coefficients: Vec<f64>) -> Result<Point>;

    /// The same in single precision, where that is faster and no score would be wrong by more than `_allowed`.
    fn evaluate_roughly(&self, work: &Work<'_>, coefficients: Vec<f64>, _allowed: f64) -> Result<Point> {
        self.evaluate(work, coefficients)
    }

    /// The same with `Point::hessian`, where that costs less than a pass of its own would.
    fn evaluate_with_hessian(&self, work: &Work<'_>, coefficients: Vec<f64>, _damping: f64) -> Result<Point> {
        self.evaluate(work, coefficients)
    }

    fn hessian_product(&self, work: &Work<'_>, at: &Point, damping: f64, direction: &[f64]) -> Result<Vec<f64>>;

    /// The entry of a sparse column is divided by its count of entries, to the power `tempering`.
    fn diagonal(&self, work: &Work<'_>, at: &Point, damping: f64, tempering: f64) -> Result<Diagonal>;

    fn rounding(&self, work: &Work<'_>, at: &Point) -> Result<Rounding>;

    /// The same objective on about `share` of the rows, if it offers that.
    fn sample(&self, _work: &Work<'_>, _share: f64, _seed: u64) -> Result<Option<Box<dyn Objective + '_>>> {
        Ok(None)
    }

    /// The same objective with the kink of its loss this many times wider, if it has one.
    fn softened(&self, _factor: f64) -> Option<Box<dyn Objective + '_>> {
        None
    }

    /// What only a sum over rows of a loss of linear scores can offer.
    fn by_rows(&self) -> Option<&dyn ByRows> {
        None
    }
}

/// The rows looked at are those of a `Request` with the same share and seed that is not `unbiased`.
pub trait ByRows {
    fn gram(&self, work: &Work<'_>, at: &Point, request: Request) -> Result<Matrices>;

    /// See `pass::GramProducts`.
    fn gram_products(&self, work: &Work<'_>, gram: &Matrices, directions: &[Vec<f64>]) -> Result<Products>;

    /// See `pass::SquaredRadius`. Each feature is multiplied by its `unit`, and an intercept counts as a 1.
    fn squared_radius(&self, work: &Work<'_>, unit: &dyn Fn(usize) -> f64) -> Result<f64>;

    /// The features that many of the rows have.
    fn frequent_columns(&self) -> Vec<u32>;

    /// For each feature, its mean square and about how many rows have it.
    fn column_sizes(&self) -> Vec<(f64, f64)>;

    /// The rows that have weight, with weights that add up to 1, and their loss, if they are in memory
    /// and each has a term of its own.
    fn rows_in_memory(&self, work: &Work<'_>) -> Result<Option<(Rows<'_>, Family)>>;

    /// See `pass::DualStep`.
    fn dual_step(&self, work: &Work<'_>, at: &Point, step: &[f64], rows: &Request) -> Result<DualSums>;

    /// See `pass::Reach`.
    fn reach(&self, work: &Work<'_>, at: &Point, basis: &[f64], limits: &[f64], rows: &Request) -> Result<Vec<f64>>;

    /// See `pass::Recession`.
    fn recession(&self, work: &Work<'_>, direction: &[f64]) -> Result<(f64, f64)>;

    /// See `pass::Nesting`.
    fn flat_directions(&self, work: &Work<'_>) -> Result<Option<Csr<'static>>>;

    /// A copy of the features of the rows that have weight.
    fn features(&self, work: &Work<'_>) -> Result<Features<'static>>;

    /// For those rows, their share of the curvature of each output, row-major.
    fn row_curvatures(&self, work: &Work<'_>, at: &Point, damping: f64) -> Result<Vec<f64>>;

    /// Some features of every row, with each row's share of the curvature as its weight. For one output, and rows
    /// in memory.
    fn weighted_columns(&self, work: &Work<'_>, at: &Point, request: &Request) -> Result<Option<Rows<'static>>>;
}

pub fn overflow() -> Error {
    Error::data("the loss overflows where the fit starts: the targets, weights or offsets are too large")
}
