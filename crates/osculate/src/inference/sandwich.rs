//! Errors that do not trust the model's variance, or that its rows are independent.

use faer::Mat;
use osculate_engine::objective::{ByRows, Point, Request, RowObjective};
use osculate_engine::pass::{Influence, Pass, Weighting};
use osculate_numerics::work::Work;

use super::posterior::{Posterior, mirrored};
use crate::{Error, Result, StandardErrors};

pub(super) struct Sandwich {
    /// The covariance is the posterior's steps, times this, times their transpose.
    pub middle: Mat<f64>,
    /// Those that have weight, if the rows are clustered.
    pub clusters: Option<usize>,
}

/// Refuses corrections for leverage where they are not defined.
pub(super) fn check(
    errors: StandardErrors,
    objective: &RowObjective<'_>,
    clustered: bool,
    absorbed: usize,
) -> Result<()> {
    let family = objective.family;
    if !matches!(errors, StandardErrors::Hc2 | StandardErrors::Hc3) {
        return Ok(());
    }
    let obstacle = if clustered {
        "with clusters".into()
    } else if absorbed > 1 {
        "beside more than one large category".into()
    } else if family.outputs() > 1 || family.thresholds().is_some() || family.quantile().is_some() {
        format!("for the {} loss", family.name())
    } else {
        return Ok(());
    };
    Err(Error::setting("robust", format!("cannot be {errors} {obstacle}: use HC1")))
}

impl Sandwich {
    pub fn new(
        work: &Work<'_>,
        objective: &RowObjective<'_>,
        (point, posterior): (&Point, &Posterior),
        errors: StandardErrors,
        clusters: usize,
    ) -> Result<Self> {
        let layout = objective.layout;
        let weight = objective.sums.weight;
        let count = posterior.steps.ncols();
        let rows = objective.sums.rows as f64;
        let outputs = layout.outputs;
        let columns = (posterior.columns.len() < layout.features).then(|| posterior.columns.clone());
        let size = (posterior.columns.len() + usize::from(layout.intercept)) * outputs;
        let correction = match errors {
            StandardErrors::Hc2 => 0.5,
            StandardErrors::Hc3 => 1.0,
            _ => 0.0,
        };
        let mut found = None;
        let df = rows - posterior.rank as f64;
        let mut factor = if errors == StandardErrors::Hc1 { rows / df } else { 1.0 };
        let products = if count == 0 {
            Mat::zeros(0, 0)
        } else if correction == 0.0 && clusters == 0 && count == size && posterior.own_leverages.is_empty() {
            // A Gram matrix costs far less than a pull for each row, if they are sparse.
            let request = Request { weighting: Weighting::Gradients, columns, ..Request::exact() };
            let gram = objective.gram(work, point, request)?;
            let steps = posterior.measured_from(layout, objective.profile.center.iter().copied().enumerate());
            steps.transpose() * mirrored(gram.matrices[0].view()) * &steps * weight
        } else {
            let entry =
                |at: usize| posterior.steps[(at / (outputs * count) * outputs + at % outputs, at / outputs % count)];
            let pass = Influence {
                at: objective.scored(&point.coefficients, 0.0),
                columns: columns.map(Into::into),
                steps: (0..size * count).map(entry).collect(),
                shape_steps: (size..posterior.steps.nrows())
                    .map(|row| posterior.steps.row(row).iter().copied().collect())
                    .collect(),
                count,
                total_weight: weight,
                correction,
                own_leverages: posterior.own_leverages[..].into(),
                clusters,
            };
            let _sums =
                work.memory.reserve(pass.bytes() as f64, || format!("robust errors of {count} coefficients"))?;
            let mut sums = objective.sweep(work, &objective.view, &pass)?;
            if clusters > 0 {
                let seen = *found.insert(sums.weights.iter().filter(|&&weight| weight > 0.0).count()) as f64;
                if seen < 2.0 {
                    return Err(Error::setting("cluster", "has only one value, and errors need at least two clusters"));
                }
                sums.pulls.chunks(256 * count).for_each(|pulls| sums.products.add_outer_products(pulls));
                factor = seen / (seen - 1.0) * (rows - 1.0) / df;
            }
            mirrored(sums.products.view())
        };
        let factor = if factor > 0.0 { factor } else { f64::NAN };
        Ok(Self { middle: products * (factor / (weight * weight)), clusters: found })
    }
}
