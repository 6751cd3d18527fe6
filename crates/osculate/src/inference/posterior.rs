//! A square root of the inverse Hessian, from which every kind of covariance is made.

use faer::{Col, Mat};
use osculate_engine::design::Layout;
use osculate_engine::objective::{ByRows, Point, Request, RowObjective};
use osculate_engine::pass::{Influence, Weighting};
use osculate_engine::precondition::{Border, Linearisation};
use osculate_engine::solve::Dependence;
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;
use smart_default::SmartDefault;

use super::{Bread, mirrored};
use crate::Result;

/// A factor with a larger relative error than this is mended, so that standard errors keep their digits.
const LARGEST_ERROR: f64 = 2e-8;
/// The square matrices of doubles that are alive at once, from here to the table.
const MATRICES: f64 = 8.0;

#[derive(SmartDefault)]
pub(super) struct Posterior {
    /// The features that it has rows for, in order.
    pub columns: Vec<u32>,
    /// Steps, one in each column, whose outer products add up to the inverse Hessian of the mean loss. There is a row
    /// for each coefficient of `columns`, then for the intercepts, then for any thresholds that are free.
    #[default(Mat::new())]
    pub steps: Mat<f64>,
    /// How many coefficients the data had to fix.
    pub rank: usize,
    /// Features, and the intercept after them, that others reproduce.
    pub collinear: Vec<usize>,
    /// See `Influence`. If it is not empty, the steps span only the features where it is zero.
    pub own_leverages: Vec<f64>,
}

impl Posterior {
    /// Of all the coefficients but the `spare`. Their `dependence` is looked for unless it is given.
    pub fn new(
        linearisation: &Linearisation<'_, '_>,
        objective: &RowObjective<'_>,
        weighting: Weighting,
        spare: &[usize],
        dependence: Option<Dependence>,
    ) -> Result<Self> {
        let Linearisation { work, point, penalty, .. } = *linearisation;
        let full = objective.layout;
        let columns: Vec<u32> =
            (0..full.features).filter(|at| spare.binary_search(at).is_err()).map(|at| at as u32).collect();
        let size = Layout { features: columns.len(), ..full }.len();
        check_room(work, size)?;
        let dependence =
            dependence.map_or_else(|| Dependence::find(work, objective, sum(&point.curvature), spare), Ok)?;
        let mut steps = Mat::zeros(0, 0);
        if size > 0 {
            let ridge = penalty.with_fixed_ridge(&dependence.anchors);
            let selected = (!spare.is_empty()).then(|| columns.clone());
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
        let rank = free_coefficients(full, pinned);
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

/// Where so many features are held still. The scores of a softmax have one degree of freedom fewer than its classes.
pub(crate) fn free_coefficients(layout: Layout, held: usize) -> usize {
    (layout.columns() - held) * (layout.outputs - 1).max(1)
}

/// Refuses a covariance that would not fit in memory.
pub(super) fn check_room(work: &Work<'_>, size: usize) -> Result<()> {
    work.memory
        .reserve(8.0 * MATRICES * (size as f64).powi(2), || format!("the covariance of {size} coefficients"))
        .map(drop)
}

pub(super) struct LinearBread<'a> {
    pub objective: &'a RowObjective<'a>,
    pub point: &'a Point,
    pub posterior: &'a Posterior,
}

impl LinearBread<'_> {
    fn columns(&self) -> Option<Vec<u32>> {
        let columns = &self.posterior.columns;
        (columns.len() < self.objective.layout.features).then(|| columns.clone())
    }

    /// The coefficients that the steps move, before any thresholds.
    fn size(&self) -> usize {
        Layout { features: self.posterior.columns.len(), ..self.objective.layout }.len()
    }
}

impl Bread for LinearBread<'_> {
    fn objective(&self) -> &RowObjective<'_> {
        self.objective
    }

    fn curvature(&self) -> Mat<f64> {
        Mat::identity(self.posterior.steps.ncols(), self.posterior.steps.ncols())
    }

    fn along_steps(&self, vector: &[f64]) -> Col<f64> {
        let Posterior { columns, steps, .. } = self.posterior;
        let entry = |row: usize| vector[columns.get(row).map_or(vector.len() - 1, |&column| column as usize)];
        steps.transpose() * Col::from_fn(steps.nrows(), entry)
    }

    fn mean_curvature(&self) -> f64 {
        self.point.curvature[0]
    }

    fn influence(&self, work: &Work<'_>) -> Result<Influence<'_>> {
        let Posterior { steps, own_leverages, .. } = self.posterior;
        let outputs = self.objective.layout.outputs;
        let count = steps.ncols();
        let entry = |at: usize| steps[(at / (outputs * count) * outputs + at % outputs, at / outputs % count)];
        Ok(Influence {
            at: self.objective.scored(work, &self.point.coefficients, 0.0)?,
            columns: self.columns().map(Into::into),
            steps: (0..self.size() * count).map(entry).collect(),
            shape_steps: (self.size()..steps.nrows()).map(|row| steps.row(row).iter().copied().collect()).collect(),
            count,
            total_weight: self.objective.sums.weight,
            correction: 0.0,
            own_leverages: own_leverages[..].into(),
            clusters: None,
            centres: None,
        })
    }

    fn products_by_gram(&self, work: &Work<'_>) -> Result<Option<Mat<f64>>> {
        let Self { objective, point, posterior } = *self;
        if self.size() == 0 || posterior.steps.ncols() != self.size() || !posterior.own_leverages.is_empty() {
            return Ok(None);
        }
        let request = Request { weighting: Weighting::Gradients, columns: self.columns(), ..Request::exact() };
        let gram = objective.gram(work, point, request)?;
        let steps = posterior.measured_from(objective.layout, objective.profile.center.iter().copied().enumerate());
        Ok(Some(steps.transpose() * mirrored(gram.matrices[0].view()) * &steps * objective.sums.weight))
    }
}
