//! A root of the inverse of the curvature plus the penalty, among the coefficients of some lookup tables.

use faer::{Col, Mat, MatRef};
use osculate_engine::objective::{BlockCurvature, Objective, Point, RowObjective};
use osculate_engine::pass::{Influence, Weighting};
use osculate_engine::precondition::{BlockFactor, Border};
use osculate_numerics::linalg::{Lower, cholesky_skipping};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::fit::Fit;
use crate::Result;
use crate::inference::{Bread, regress_out};

/// The most coefficients of a block whose correlations a model keeps.
pub(super) const MOST_CORRELATED: usize = 600;
/// Levels are regressed out of a step until its residual has this share of its energy.
const SOLVED: f64 = 1e-9;

pub(super) struct Root {
    pub lookups: Vec<usize>,
    /// The coefficient that each row of the steps stands for, and its prior variance over alpha. After those come rows
    /// for any free thresholds.
    pub features: Vec<usize>,
    pub priors: Vec<f64>,
    pub steps: Mat<f64>,
    /// For each coefficient that counts as independent, the inverse of its own curvature plus its penalty. Else 0.
    pub loose: Vec<f64>,
    /// The loss's own curvature in each coefficient.
    pub diagonal: Vec<f64>,
}

impl Root {
    /// `priors` are for every coefficient of the model. So many of the block's are coupled at `most`.
    pub fn of_block(work: &Work<'_>, block: &BlockCurvature, priors: &[f64], most: usize) -> Result<Self> {
        let priors: Vec<f64> = block.features.iter().map(|&feature| priors[feature]).collect();
        let factor = BlockFactor::new(work, block, 0, &priors, most)?;
        let inverse = factor.root.inverse(work)?;
        let mut loose: Vec<f64> =
            factor.scales.iter().zip(&factor.pivots).map(|(scale, pivot)| scale * scale / pivot).collect();
        let mut steps = Mat::zeros(priors.len(), factor.coupled.len());
        for (index, &at) in factor.coupled.iter().enumerate() {
            (index..).zip(inverse.below(index)).for_each(|(step, entry)| steps[(at, step)] = factor.scales[at] * entry);
            loose[at] = 0.0;
        }
        Ok(Self {
            lookups: block.lookups.clone(),
            features: block.features.clone(),
            priors,
            steps,
            loose,
            diagonal: block.diagonals[0].clone(),
        })
    }

    /// The rows of the coefficients.
    pub fn of_coefficients(&self) -> MatRef<'_, f64> {
        self.steps.get(..self.features.len(), ..)
    }

    /// The penalty along the steps.
    pub fn penalty(&self) -> Mat<f64> {
        let whitened = |row: usize, step: usize| {
            if self.priors[row] > 0.0 { self.steps[(row, step)] / self.priors[row].sqrt() } else { 0.0 }
        };
        let whitened = Mat::from_fn(self.features.len(), self.steps.ncols(), whitened);
        whitened.transpose() * &whitened
    }

    /// Takes in some blocks of many levels. Each step then lets those follow, as they would in a fit.
    pub fn absorb(
        &mut self,
        fit: &Fit<'_, '_>,
        (objective, point): (&RowObjective<'_>, &Point),
        levels: Vec<Self>,
    ) -> Result<()> {
        let size = fit.basis.len();
        let count = self.steps.ncols();
        let spread = |step: usize| {
            let mut whole = vec![0.0; size];
            self.features.iter().enumerate().for_each(|(row, &feature)| whole[feature] = self.steps[(row, step)]);
            whole
        };
        let steps: Vec<Vec<f64>> = (0..count).map(spread).collect();
        let mut inverses = vec![0.0; size];
        for other in levels {
            other.features.iter().zip(&other.loose).for_each(|(&feature, &inverse)| inverses[feature] = inverse);
            self.lookups.extend(other.lookups);
            self.features.extend(other.features);
            self.priors.extend(other.priors);
            self.loose.extend(other.loose);
            self.diagonal.extend(other.diagonal);
        }
        let times = |step: &Vec<f64>| {
            let mut image = objective.hessian_product(fit.work, point, 0.0, step)?;
            let penalised = self.features.iter().zip(&self.priors).filter(|pair| *pair.1 > 0.0);
            penalised.for_each(|(&feature, prior)| image[feature] += step[feature] / prior);
            Ok(image)
        };
        let multiply = |steps: &[Vec<f64>]| steps.iter().map(times).collect::<Result<Vec<_>>>();
        let images = multiply(&steps)?;
        let steps = regress_out(fit.work, steps, images, &inverses, &vec![SOLVED; count], &multiply)?;
        let images = multiply(&steps)?;
        let mut factor =
            Lower::of(Mat::from_fn(count, count, |row, column| dot(&steps[row], &images[column])).as_ref());
        // A step that the levels reproduce is left as it is.
        for skipped in cholesky_skipping(fit.work, &mut factor, &vec![SOLVED; count])? {
            factor[(skipped, skipped)] = 1.0;
        }
        let inverse = factor.inverse(fit.work)?;
        let upper = Mat::from_fn(count, count, |row, column| if row <= column { inverse[(column, row)] } else { 0.0 });
        self.steps = Mat::from_fn(self.features.len(), count, |row, step| steps[step][self.features[row]]) * upper;
        Ok(())
    }

    /// Adds an ordinal model's thresholds, which are estimated together with its coefficients.
    pub fn border(&mut self, fit: &Fit<'_, '_>) -> Result<()> {
        let mut shape = fit.problem.objective.shape_derivatives(fit.work, fit.coefficients())?;
        let count = shape.slopes.len();
        shape.cross =
            self.features.iter().flat_map(|feature| &shape.cross[feature * count..][..count]).copied().collect();
        self.steps = Border::of_root(fit.work, self.steps.as_ref(), &shape)?.beside(self.steps.as_ref());
        Ok(())
    }
}

/// The root of the first block, and of any that it has taken in.
pub(super) struct GridBread<'f, 'a, 'w> {
    pub fit: &'f Fit<'a, 'w>,
    pub root: &'f Root,
}

impl Bread for GridBread<'_, '_, '_> {
    fn objective(&self) -> &RowObjective<'_> {
        &self.fit.problem.objective
    }

    fn curvature(&self) -> Mat<f64> {
        Mat::<f64>::identity(self.root.steps.ncols(), self.root.steps.ncols()) - self.root.penalty()
    }

    fn along_steps(&self, vector: &[f64]) -> Col<f64> {
        let Root { features, steps, .. } = self.root;
        steps.transpose() * Col::from_fn(features.len(), |row| vector[features[row]])
    }

    fn mean_curvature(&self) -> f64 {
        self.fit.state.point.curvature[0]
    }

    fn influence(&self, work: &Work<'_>) -> Result<Influence<'_>> {
        let Self { fit, root } = *self;
        let count = root.steps.ncols();
        let mut steps = vec![0.0; fit.basis.len() * count];
        for (row, feature) in root.features.iter().enumerate() {
            (0..count).for_each(|step| steps[feature * count + step] = root.steps[(row, step)]);
        }
        Ok(Influence {
            at: self.objective().scored(work, fit.coefficients(), 0.0)?,
            columns: None,
            steps: fit.basis.lift(&steps).into(),
            shape_steps: (root.features.len()..root.steps.nrows())
                .map(|row| root.steps.row(row).iter().copied().collect())
                .collect(),
            count,
            total_weight: fit.weight(),
            correction: 0.0,
            own_leverages: Default::default(),
            clusters: None,
            centres: None,
        })
    }

    fn products_by_gram(&self, work: &Work<'_>) -> Result<Option<Mat<f64>>> {
        let Self { fit, root } = *self;
        let blocks = &fit.basis.blocks[..1];
        if root.lookups != blocks[0].lookups || root.steps.nrows() > root.features.len() {
            return Ok(None);
        }
        let point = self.objective().measure_blocks(
            work,
            (&fit.basis, blocks),
            fit.coefficients().to_vec(),
            0.0,
            Weighting::Gradients,
        )?;
        let products = |gram: &Lower| root.steps.transpose() * gram.view() * &root.steps * fit.weight();
        Ok(point.hessian.and_then(|hessian| hessian.blocks[0].matrices.first().map(products)))
    }
}
