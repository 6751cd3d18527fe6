//! A square root of the inverse Hessian, from which every kind of covariance is made.

use faer::{Mat, MatRef};
use osculate_engine::design::Layout;
use osculate_engine::objective::{ByRows, Point, Request, RowObjective};
use osculate_engine::pass::Weighting;
use osculate_engine::penalty::Penalty;
use osculate_engine::precondition::{Border, Linearisation};
use osculate_engine::solve::Dependence;
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use crate::Result;

/// A factor with a larger relative error than this is mended, so that standard errors keep their digits.
const LARGEST_ERROR: f64 = 2e-8;
/// The square matrices of doubles that are alive at once, from here to the table.
const MATRICES: f64 = 8.0;

pub(super) struct Posterior {
    /// The features that it has rows for, in order.
    pub columns: Vec<u32>,
    /// Steps, one in each column, whose outer products add up to the inverse Hessian of the mean loss. There is a row
    /// for each coefficient of `columns`, then for the intercepts, then for any thresholds that are free.
    pub steps: Mat<f64>,
    /// How many coefficients the data had to fix.
    pub rank: usize,
    /// Features, and the intercept after them, that others reproduce.
    pub collinear: Vec<usize>,
    /// See `Influence`. If it is not empty, the steps span only the features where it is zero.
    pub own_leverages: Vec<f64>,
}

impl Posterior {
    /// Of all the coefficients, but those that an L1 term holds at zero.
    pub fn new(
        linearisation: &Linearisation<'_, '_>,
        objective: &RowObjective<'_>,
        weighting: Weighting,
    ) -> Result<Self> {
        let Linearisation { work, point, penalty, .. } = *linearisation;
        let full = objective.layout;
        let outputs = objective.layout.outputs;
        let columns = in_use(full, penalty, point);
        let size = Layout { features: columns.len(), ..full }.len();
        let what = || format!("the covariance of {size} coefficients");
        drop(work.memory.reserve(8.0 * MATRICES * (size as f64).powi(2), what)?);
        let dependence = match penalty.is_zero() {
            true => Dependence::find(work, objective, sum(&point.curvature))?,
            false => Dependence::default(),
        };
        let mut steps = Mat::zeros(0, 0);
        if size > 0 {
            let ridge = penalty.with_fixed_ridge(&dependence.anchors).smooth_part();
            let selected = (columns.len() < full.features).then(|| columns.clone());
            let gram = objective.gram(work, point, Request { weighting, columns: selected, ..Request::exact() })?;
            let linearisation = Linearisation { penalty: &ridge, ..*linearisation };
            let factor = linearisation.factor(&gram)?;
            let mut inverse = factor.inverse(work)?;
            if inverse.error > LARGEST_ERROR {
                inverse = linearisation.mended(&gram, factor)?.inverse(work)?;
            }
            steps = inverse.to_matrix();
        }
        let pinned = dependence.anchors.iter().filter(|&&anchor| anchor > 0.0).count();
        let rank = (columns.len() - pinned + usize::from(full.intercept)) * (outputs - 1).max(1);
        Ok(Self { columns, steps, rank, collinear: dependence.involved(objective), own_leverages: Vec::new() })
    }

    /// Adds an ordinal model's thresholds, which are estimated together with its coefficients.
    pub fn border(&mut self, work: &Work<'_>, objective: &RowObjective<'_>, point: &Point) -> Result<()> {
        let mut shape = objective.shape_derivatives(work, &point.coefficients)?;
        let count = shape.slopes.len();
        let columns = self.columns.iter().map(|&column| column as usize).chain([objective.layout.features]);
        shape.cross = columns.flat_map(|column| &shape.cross[column * count..][..count]).copied().collect();
        let border = Border::of_root(work, self.steps.as_ref(), &shape)?;
        let factor = if border.is_definite { 1.0 } else { f64::NAN };
        self.steps = border.beside(self.steps.as_ref()) * factor;
        self.rank += count;
        Ok(())
    }

    /// Where a feature, or the intercept or a threshold after them, stands among the rows, if the steps span it.
    pub fn place(&self, column: usize, layout: Layout) -> Option<usize> {
        match column.checked_sub(layout.features) {
            Some(beyond) => Some(self.columns.len() + beyond),
            None if self.own_leverages.get(column).is_some_and(|&own| own != 0.0) => None,
            None => self.columns.binary_search(&(column as u32)).ok(),
        }
    }

    /// The steps, for features from which these amounts are taken.
    pub fn measured_from(&self, layout: Layout, amounts: impl Iterator<Item = (usize, f64)>) -> Mat<f64> {
        let mut steps = self.steps.clone();
        let outputs = layout.outputs;
        for (column, amount) in amounts.filter(|entry| entry.1 != 0.0 && layout.intercept) {
            let Some(place) = self.place(column, layout) else { continue };
            for (output, step) in
                (0..outputs).flat_map(|output| (0..self.steps.ncols()).map(move |step| (output, step)))
            {
                steps[(self.columns.len() * outputs + output, step)] +=
                    amount * self.steps[(place * outputs + output, step)];
            }
        }
        steps
    }
}

/// The features whose coefficients no L1 term holds at zero.
pub(super) fn in_use(layout: Layout, penalty: &Penalty, point: &Point) -> Vec<u32> {
    let of = |feature: u32| &point.coefficients[feature as usize * layout.outputs..][..layout.outputs];
    (0..layout.features as u32).filter(|&at| !penalty.has_l1() || of(at).iter().any(|&value| value != 0.0)).collect()
}

/// A symmetric matrix, from its lower triangle.
pub(super) fn mirrored(lower: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(lower.nrows(), lower.nrows(), |row, column| lower[(row.max(column), row.min(column))])
}
