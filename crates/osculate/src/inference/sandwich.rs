//! The middle of a covariance. It need not trust the model's variance, or that its rows are independent.

use faer::{Col, Mat, MatRef, RowRef};
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Influence, Pass, RiskChanges};
use osculate_numerics::linalg::{Lower, cholesky, positive_part};
use osculate_numerics::work::Work;

use super::Errors;
use crate::{Error, Result, StandardErrors};

/// An estimate rests on a lone row if that has more than this share of its variance.
const LONE_SHARE: f64 = 1e-8;
/// A variance this many times below that of typical rows is more likely an accident of few residuals.
const FAR_LESS: f64 = 4.0;

/// Steps of the coefficients, whose outer products add up to the inverse Hessian of the mean loss and any penalty.
pub(crate) trait Bread {
    fn objective(&self) -> &RowObjective<'_>;

    /// The Hessian of the loss alone, along the steps.
    fn curvature(&self) -> Mat<f64>;

    /// The product of each step with a vector of all the coefficients, for a model of one score and no thresholds.
    fn along_steps(&self, vector: &[f64]) -> Col<f64>;

    /// The mean curvature of the first score.
    fn mean_curvature(&self) -> f64;

    /// The pass that finds how each row pulls along them, with no centres yet.
    fn influence(&self, work: &Work<'_>) -> Result<Influence<'_>>;

    /// The sum of the outer products of those pulls, if a Gram matrix can give it. That costs far less.
    fn products_by_gram(&self, work: &Work<'_>) -> Result<Option<Mat<f64>>>;
}

pub(crate) struct Middle {
    /// The covariance of the mean loss's slopes along the steps.
    pub matrix: Mat<f64>,
    /// Those that have weight, in the way that has fewest.
    pub clusters: Option<usize>,
    /// See `InfluenceSums::lone`.
    lone: Option<Mat<f64>>,
}

impl Middle {
    pub fn new(work: &Work<'_>, bread: &impl Bread, errors: &Errors) -> Result<Self> {
        let mut curvature = bread.curvature();
        // The anchor of a partial likelihood curves it too, but is no information about anything.
        if let Some(levels) = bread.objective().anchor(work)?.map(|anchor| bread.along_steps(&anchor)) {
            curvature -= &levels * levels.transpose();
        }
        let classical = || &curvature * errors.classical;
        if errors.is_classical() {
            return Ok(Self { matrix: classical(), clusters: None, lone: None });
        }
        let mut middle = if errors.clusters.is_empty() {
            Self::of_rows(work, bread, errors)?
        } else {
            Self::of_clusters(work, bread, errors)?
        };
        middle.matrix *= bread.objective().sums.weight.powi(-2);
        if errors.kind == StandardErrors::Overdispersed {
            middle.matrix = not_negative(work, &middle.matrix - classical())? + classical();
        }
        // What a few rows or one cluster decide has fitted away its own residuals. So where the sandwich shows far less
        // than typical rows would, it is raised: all the way, if it shows nothing.
        if errors.is_default && errors.df_residual > 0.0 {
            let typical = &curvature * (errors.typical / bread.mean_curvature());
            let shortfall = typical - &middle.matrix * FAR_LESS;
            if shortfall.is_all_finite() && !is_positive(work, &-&shortfall)? {
                middle.matrix += positive_part(shortfall.as_ref());
            }
        }
        if errors.df_residual <= 0.0 {
            middle.matrix *= f64::NAN;
        }
        Ok(middle)
    }

    fn of_rows(work: &Work<'_>, bread: &impl Bread, errors: &Errors) -> Result<Self> {
        let (products, lone) = products_of_rows(work, bread, errors.correction)?;
        let is_corrected = errors.correction > 0.0 || errors.kind == StandardErrors::Hc0;
        let factor = if is_corrected { 1.0 } else { errors.observations / errors.df_residual };
        Ok(Self { matrix: products * (factor * errors.tally_factor), clusters: None, lone })
    }

    /// Two ways count the rows that share both twice, so those are taken off once (Cameron, Gelbach and Miller, "Robust
    /// Inference With Multiway Clustering").
    fn of_clusters(work: &Work<'_>, bread: &impl Bread, errors: &Errors) -> Result<Self> {
        let objective = bread.objective();
        let template = influence(work, bread)?;
        // R has no factor for few clusters in a partial likelihood.
        let is_adjusted = !objective.family.has_risk_sets();
        let count = template.count;
        let mut matrix = Mat::zeros(count, count);
        let mut fewest = usize::MAX;
        for ((way, &clusters), sign) in errors.clusters.iter().enumerate().zip([1.0, 1.0, -1.0]) {
            let (products, seen) = if clusters == objective.all_rows {
                (products_of_rows(work, bread, 0.0)?.0, objective.sums.rows)
            } else {
                let pass = Influence { clusters: Some((way, clusters)), ..template.clone() };
                let _sums =
                    work.memory.reserve(pass.bytes() as f64, || format!("the errors of {clusters} clusters"))?;
                let mut sums = objective.sweep(work, &objective.view, &pass)?;
                sums.pulls.chunks(256 * count.max(1)).for_each(|pulls| sums.products.add_outer_products(pulls));
                (mirrored(sums.products.view()), sums.weights.iter().filter(|&&weight| weight > 0.0).count())
            };
            if seen < 2 {
                return Err(Error::setting("cluster", "has only one value, and errors need at least two clusters"));
            }
            matrix += products * (sign * seen as f64 / (seen - usize::from(is_adjusted)) as f64);
            fewest = fewest.min(seen);
        }
        if is_adjusted {
            matrix *= (errors.observations - 1.0) / errors.df_residual;
        }
        Ok(Self { matrix, clusters: Some(fewest), lone: None })
    }

    /// The same with no negative eigenvalue, which two ways of clustering can leave.
    pub fn mended(self, work: &Work<'_>) -> Result<Self> {
        Ok(Self { matrix: not_negative(work, self.matrix)?, ..self })
    }

    /// Whether an estimate, given by what each step does to it, depends on a row of leverage 1. Such a row has no
    /// residual to tell its variance.
    pub fn rests_on_a_lone_row(&self, moves: RowRef<'_, f64>) -> bool {
        self.lone.as_ref().is_some_and(|lone| moves * lone * moves.transpose() > LONE_SHARE * moves.squared_norm_l2())
    }
}

fn influence<'b>(work: &Work<'_>, bread: &'b impl Bread) -> Result<Influence<'b>> {
    let pass = bread.influence(work)?;
    let changes = RiskChanges {
        at: pass.at.clone(),
        columns: pass.columns.clone(),
        center: Default::default(),
        directions: pass.steps[..].into(),
        count: pass.count,
        limit: f64::INFINITY,
    };
    let centres = if pass.count > 0 { bread.objective().centres(work, &changes)? } else { None };
    Ok(Influence { centres: centres.map(Into::into), ..pass })
}

/// The sum of the outer products of the rows' pulls, and `InfluenceSums::lone` if there are such rows.
fn products_of_rows(work: &Work<'_>, bread: &impl Bread, correction: f64) -> Result<(Mat<f64>, Option<Mat<f64>>)> {
    if correction == 0.0
        && !bread.objective().family.has_risk_sets()
        && let Some(products) = bread.products_by_gram(work)?
    {
        return Ok((products, None));
    }
    let objective = bread.objective();
    let pass = Influence { correction, ..influence(work, bread)? };
    if pass.count == 0 {
        return Ok((Mat::zeros(0, 0), None));
    }
    let _sums = work.memory.reserve(pass.bytes() as f64, || format!("robust errors of {} coefficients", pass.count))?;
    let sums = objective.sweep(work, &objective.view, &pass)?;
    let has_lone = sums.lone.values.iter().any(|&entry| entry != 0.0);
    Ok((mirrored(sums.products.view()), has_lone.then(|| mirrored(sums.lone.view()))))
}

/// A Cholesky factor shows this at a tenth of the cost of the eigenvalues.
fn is_positive(work: &Work<'_>, matrix: &Mat<f64>) -> Result<bool> {
    Ok(matrix.nrows() == 0 || cholesky(work, &mut Lower::of(matrix.as_ref()), 0.0)?)
}

fn not_negative(work: &Work<'_>, matrix: Mat<f64>) -> Result<Mat<f64>> {
    Ok(if is_positive(work, &matrix)? { matrix } else { positive_part(matrix.as_ref()) })
}

/// A symmetric matrix, from its lower triangle.
pub(crate) fn mirrored(lower: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(lower.nrows(), lower.nrows(), |row, column| lower[(row.max(column), row.min(column))])
}
