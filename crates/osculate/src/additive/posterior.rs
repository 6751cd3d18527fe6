//! The covariance of an additive model as it is returned. It is the Bayesian one of Wahba and of Wood, "Generalized
//! Additive Models": what the noise does to the fit, and what the penalty may have taken from the truth.

use faer::{Col, Mat};
use osculate_engine::objective::Objective;
use osculate_engine::pass::Weighting;

use super::band_priors::wider_priors;
use super::fit::Fit;
use super::root::{GridBread, MOST_CORRELATED, Root};
use crate::Result;
use crate::inference::{Bread, Density, Errors, Middle};

/// The most entries of a root that takes in blocks of many levels, and the copies of it that this needs.
const MOST_ABSORBED: usize = 2_000_000;
const ABSORBING_COPIES: usize = 8;

/// Some terms whose errors are independent of the others'.
pub(super) struct Part {
    pub root: Root,
    /// The covariance is the root's steps, times this, times their transpose.
    pub middle: Mat<f64>,
    /// The variances of the coefficients that count as independent.
    pub loose: Vec<f64>,
    /// How far each coefficient would move under the priors of the bands.
    pub bias: Vec<f64>,
}

pub(super) struct Posterior {
    pub parts: Vec<Part>,
    /// That of the noise alone, in the first part.
    pub noise: Middle,
    /// For each smooth, its variance by noise over what the choice of strengths assumed.
    pub ratios: Vec<f64>,
    /// Whether the errors of the first part allow for every block of many levels.
    pub allows_for_levels: bool,
}

impl Fit<'_, '_> {
    /// Measures the curvature where it stands, unless it may `keep` the last.
    pub fn measure(&mut self, density: &Density<'_>, weighting: Weighting, keep: bool) -> Result<()> {
        let coefficients = self.coefficients().to_vec();
        let kept = self.state.point.hessian.take().filter(|_| keep);
        self.state.point = match kept {
            Some(_) => density.objective.evaluate(self.work, coefficients)?,
            None => density.objective.measure_blocks(
                self.work,
                (&self.basis, &self.basis.blocks),
                coefficients,
                0.0,
                weighting,
            )?,
        };
        self.state.point.hessian = kept.or(self.state.point.hessian.take());
        // The force of a constraint is no evidence for a term, so the data counts as having asked for what it got.
        let priors = self.priors();
        for at in (0..self.smooths.len()).filter(|&at| self.problem.constraints.bear_on(at)) {
            let point = &mut self.state.point;
            for feature in self.basis.span(at).filter(|&feature| priors[feature] > 0.0) {
                point.gradient[feature] = -point.coefficients[feature] / priors[feature];
            }
        }
        Ok(())
    }

    /// The variance of every coefficient, over alpha.
    pub fn priors(&self) -> Vec<f64> {
        self.smooths[1..].iter().chain(&self.smooths[..1]).flat_map(|smooth| smooth.priors(self.alpha())).collect()
    }
}

impl Posterior {
    /// For a fit of one score that has been measured. The noise counts `inflation` times. Only a model whose terms were
    /// written is worth the cost of allowing for many levels.
    pub fn new(
        fit: &Fit<'_, '_>,
        density: &Density<'_>,
        (errors, inflation): (&Errors, f64),
        separating: &[usize],
        is_written: bool,
    ) -> Result<Self> {
        let priors = wider_priors(fit, separating)?;
        let of_block = |block| Root::of_block(fit.work, block, &priors, MOST_CORRELATED);
        let mut roots = fit.hessian()?.blocks.iter().map(of_block).collect::<Result<Vec<_>>>()?;
        let mut first = roots.remove(0);
        let identity = |root: &Root| Mat::<f64>::identity(root.steps.ncols(), root.steps.ncols());
        let assumed = by_smooth(fit, &first, &((identity(&first) - first.penalty()) * fit.alpha()));
        let alone = by_smooth(fit, &first, &identity(&first));

        let is_levels =
            |root: &Root| fit.basis.blocks.iter().any(|block| block.is_diagonal && block.lookups == root.lookups);
        let entries = fit.basis.len() * first.steps.ncols();
        let room =
            fit.work.memory.try_reserve((8 * ABSORBING_COPIES * entries) as f64).filter(|_| entries <= MOST_ABSORBED);
        let mut widening = vec![1.0; alone.len()];
        if is_written && room.is_some() && roots.iter().any(is_levels) {
            let levels = roots.extract_if(.., |root| is_levels(root)).collect();
            first.absorb(fit, (&density.objective, &fit.state.point), levels)?;
            widening =
                by_smooth(fit, &first, &identity(&first)).iter().zip(&alone).map(|(all, alone)| all / alone).collect();
        }
        drop(room);
        let own = by_smooth(fit, &first, &((identity(&first) - first.penalty()) * fit.alpha()));
        if fit.family().thresholds().is_some() && !fit.family().parameters().is_empty() {
            first.border(fit)?;
        }

        let bread = GridBread { fit, root: &first };
        let mut noise = Middle::new(fit.work, &bread, errors)?;
        if errors.clusters.len() > 1 {
            noise = noise.mended(fit.work)?;
        }
        noise.matrix *=
            inflation * density.variance_factor(fit.state.point.curvature[0], errors.observations - errors.df_residual);
        if errors.is_classical() && fit.family().theta().is_some() && !fit.family().is_fixed() {
            // The likeliest theta takes no account of the freedom that the terms have used.
            noise.matrix *= errors.observations / errors.df_residual;
        }
        // Where the noise has not been measured, it is taken to be like that of the first part.
        let unit = noise.matrix.diagonal().column_vector().sum() / bread.curvature().diagonal().column_vector().sum();
        let unit = if unit.is_finite() { unit } else { errors.classical };
        let found = by_smooth(fit, &first, &noise.matrix);
        let ratio = |at: usize| match assumed[at] > 0.0 {
            true => widening[at] * found[at] / own[at],
            false => unit / fit.alpha(),
        };
        let ratios = (0..fit.smooths.len()).map(ratio).collect();
        let allows_for_levels = !roots.iter().any(is_levels);
        let mut parts = vec![Part::new(fit, first, Some(&noise.matrix), unit)];
        parts.extend(roots.into_iter().map(|root| Part::new(fit, root, None, unit)));
        Ok(Self { parts, noise, ratios, allows_for_levels })
    }
}

impl Part {
    /// The `noise` is `unit` times the curvature, unless it is given.
    fn new(fit: &Fit<'_, '_>, root: Root, noise: Option<&Mat<f64>>, unit: f64) -> Self {
        let penalty = root.penalty();
        let count = root.steps.ncols();
        let noise = noise.cloned().unwrap_or_else(|| (Mat::<f64>::identity(count, count) - &penalty) * unit);
        let of_loose = |(inverse, curvature): (&f64, &f64)| {
            let of_data = inverse * curvature;
            inverse * (of_data * unit + (1.0 - of_data).max(0.0) * fit.alpha())
        };
        let point = &fit.state.point;
        let fitted = fit.priors();
        // Elsewhere the fit is at its optimum under these priors too.
        let force = |row: usize| match root.features[row] {
            at if root.priors[row] > 2.0 * fitted[at] => {
                -point.gradient[at] - point.coefficients[at] / root.priors[row]
            }
            _ => 0.0,
        };
        let steps = root.of_coefficients();
        let bias = &root.steps * (steps.transpose() * Col::from_fn(steps.nrows(), force));
        Self {
            middle: noise + penalty * fit.alpha(),
            loose: root.loose.iter().zip(&root.diagonal).map(of_loose).collect(),
            bias: bias.iter().copied().collect(),
            root,
        }
    }
}

/// For each smooth, the sum of its coefficients' variances under some `middle`, each times its curvature.
fn by_smooth(fit: &Fit<'_, '_>, root: &Root, middle: &Mat<f64>) -> Vec<f64> {
    let steps = root.of_coefficients();
    let weighed = steps * middle;
    let mut sums = vec![0.0; fit.smooths.len()];
    let owners = root.lookups.iter().flat_map(|&at| std::iter::repeat_n(at, fit.smooths[at].len()));
    owners
        .enumerate()
        .for_each(|(row, at)| sums[at] += root.diagonal[row] * (weighed.row(row) * steps.row(row).transpose()));
    sums
}
