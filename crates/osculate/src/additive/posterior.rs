//! What the curvature at the fit says of its terms: their bands, their strengths, and a test of each.

use osculate_engine::precondition::BlockFactor;
use osculate_numerics::simd::vector::{add_scaled, dot, sum};

use super::bases::BasisBuilder;
use super::fellner_schall::FIRST_SIGNAL_TO_NOISE;
use super::fit::Fit;
use super::quadratic::QuadraticModel;
use super::smooth_term::Role;
use crate::Result;
use crate::model::{NodeCovariance, Uncertainty};

/// The most coefficients of a block whose correlations a model keeps.
const MOST_CORRELATED: usize = 600;

/// The evidence that a smooth is not zero.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Test {
    /// With no effect, it is a sum of chi-squares that has this mean, and twice `spread` as its variance.
    pub statistic: f64,
    pub mean: f64,
    pub spread: f64,
}

impl Fit<'_, '_> {
    /// The Bayesian covariance of Wahba and of Wood, "Generalized Additive Models", for a model of one score.
    pub fn uncertainty(&self, bases: &BasisBuilder<'_>) -> Result<Uncertainty> {
        let nodes = self.basis.grid.nodes();
        let mut found = Uncertainty { roots: Vec::new(), diagonal_sd: vec![0.0; nodes], errors: vec![0.0; nodes] };
        for block in &self.hessian()?.blocks {
            let local = QuadraticModel::new(block, self);
            let factor = BlockFactor::new(self.work, block, 0, &local.priors(&self.smooths), MOST_CORRELATED)?;
            let inverse = factor.root.inverse(self.work)?;
            let rank = factor.coupled.len();
            let mut diagonal_sd: Vec<f64> = factor
                .scales
                .iter()
                .zip(&factor.pivots)
                .map(|(scale, pivot)| self.alpha() * scale * scale / pivot)
                .collect();
            let mut root = vec![0.0; rank * diagonal_sd.len()];
            for (index, &at) in factor.coupled.iter().enumerate() {
                add_scaled(
                    &mut root[at * rank + index..(at + 1) * rank],
                    self.alpha().sqrt() * factor.scales[at],
                    inverse.below(index),
                );
                diagonal_sd[at] = 0.0;
            }
            let mut kept = NodeCovariance { lookups: block.lookups.clone(), rank, values: Vec::new() };
            for (at, span) in local.spans(&self.smooths) {
                let smooth = &self.smooths[at];
                let nodes = self.basis.node_span(at);
                let mut own = vec![0.0; rank * nodes.len()];
                smooth.basis.lift(&root[span.start * rank..span.end * rank], rank, &mut own);
                smooth.basis.lift_variances(&diagonal_sd[span], &mut found.diagonal_sd[nodes.clone()]);
                // A band is about the term's mean, which for shrunk levels is not yet zero.
                let mut mean = vec![0.0; rank];
                let weights = bases
                    .weights(smooth.basis.inner_axis)
                    .filter(|_| smooth.role != Role::Plain && smooth.basis.outer_axis.is_none());
                for (column, weight) in own.chunks_exact(rank.max(1)).zip(weights.iter().flatten()) {
                    add_scaled(&mut mean, weight / self.weight(), column);
                }
                for (index, node) in nodes.enumerate() {
                    let squares: f64 =
                        own[index * rank..][..rank].iter().zip(&mean).map(|(value, mean)| (value - mean).powi(2)).sum();
                    found.errors[node] = (squares + found.diagonal_sd[node]).sqrt();
                }
                kept.values.extend(own);
            }
            found.roots.extend((rank > 0).then_some(kept));
        }
        found.diagonal_sd.iter_mut().for_each(|variance| *variance = variance.sqrt());
        Ok(found)
    }

    /// For each smooth, the curvature of all the rows over the prior variance that it has on them. 0 if it is plain.
    pub fn strengths(&self) -> Result<Vec<f64>> {
        let mut strengths = vec![0.0; self.smooths.len()];
        for block in &self.hessian()?.blocks {
            let mut first = 0;
            for &at in &block.lookups {
                let own = &self.smooths[at].priors(self.alpha());
                let signal_to_noise = sum(&block
                    .diagonals
                    .iter()
                    .map(|diagonal| dot(own, &diagonal[first..][..own.len()]))
                    .collect::<Vec<_>>());
                if self.smooths[at].role != Role::Plain {
                    strengths[at] = (self.information() / signal_to_noise).min(f64::MAX);
                }
                first += own.len();
            }
        }
        Ok(strengths)
    }

    /// What not knowing an ordinal model's thresholds adds to the covariance: independent vectors, each with a value
    /// for every node and then for every threshold.
    pub fn threshold_covariance_root(&mut self) -> Result<Vec<Vec<f64>>> {
        if self.family().thresholds().is_none() || self.family().is_fixed() || self.family().parameters().is_empty() {
            return Ok(Vec::new());
        }
        self.penalise();
        let steps = self.problem.border(self.work, &self.state)? * self.alpha().sqrt();
        let vector = |column: usize| {
            let (coefficients, moves) = steps.col_as_slice(column).split_at(self.basis.len());
            // The first threshold is held still.
            [&self.basis.lift(coefficients)[..], &[0.0], moves].concat()
        };
        Ok((0..steps.ncols()).map(vector).collect())
    }

    /// A test for each term. It is Wald's for a plain one. For any other, it is the variance component's score test
    /// under a prior that is at least the one that tuning starts from, so that a vanished term is still tested.
    pub fn tests(&self, terms: &[Vec<usize>]) -> Result<Vec<Test>> {
        let mut smooths = self.smooths.clone();
        let mut tests = vec![Test::default(); terms.len()];
        for block in &self.hessian()?.blocks {
            let local = QuadraticModel::new(block, self);
            let spans = local.spans(&smooths);
            for (at, span) in &spans {
                let units = local.units(&smooths[*at], span);
                smooths[*at]
                    .variances
                    .iter_mut()
                    .zip(units)
                    .for_each(|(variance, unit)| variance.own = variance.own.max(FIRST_SIGNAL_TO_NOISE * unit));
            }
            let priors = local.priors(&smooths);
            for output in 0..self.outputs() {
                let factor = BlockFactor::new(self.work, block, output, &priors, MOST_CORRELATED)?;
                let inverse = factor.root.inverse(self.work)?;
                let estimate = local.estimate(&factor, output);
                for (term, test) in terms.iter().zip(&mut tests) {
                    let own: Vec<usize> =
                        spans.iter().filter(|span| term.contains(&span.0)).flat_map(|span| span.1.clone()).collect();
                    let (coupled, apart): (Vec<usize>, Vec<usize>) = own
                        .iter()
                        .filter(|&&at| factor.scales[at] > 0.0)
                        .partition(|at| factor.coupled.binary_search(at).is_ok());
                    let whitened = |at: usize| estimate[at] / (factor.scales[at] * self.alpha().sqrt());
                    let is_penalised = |at: usize| f64::from(priors[at].is_finite());
                    for at in apart {
                        let edf = 1.0 - is_penalised(at) / factor.pivots[at];
                        test.add(whitened(at).powi(2) * factor.pivots[at], edf, edf * edf);
                    }
                    let places: Vec<usize> =
                        coupled.iter().filter_map(|at| factor.coupled.binary_search(at).ok()).collect();
                    let mut covariance = osculate_numerics::linalg::Lower::zeros(places.len());
                    for (column, &right) in places.iter().enumerate() {
                        for (row, &left) in places.iter().enumerate().skip(column) {
                            let entry = dot(inverse.below(left), &inverse.below(right)[left - right..]);
                            let edf = f64::from(row == column) - is_penalised(coupled[row]) * entry;
                            covariance[(row, column)] = entry;
                            test.add(
                                0.0,
                                edf * f64::from(row == column),
                                edf * edf * if row == column { 1.0 } else { 2.0 },
                            );
                        }
                    }
                    let mut whitened: Vec<f64> = coupled.into_iter().map(whitened).collect();
                    osculate_numerics::linalg::cholesky_skipping(
                        self.work,
                        &mut covariance,
                        &vec![0.0; whitened.len()],
                    )?;
                    covariance.solve(&mut whitened);
                    test.add(dot(&whitened, &whitened), 0.0, 0.0);
                }
            }
        }
        Ok(tests)
    }
}

impl Test {
    fn add(&mut self, statistic: f64, mean: f64, spread: f64) {
        (self.statistic, self.mean, self.spread) = (self.statistic + statistic, self.mean + mean, self.spread + spread);
    }
}
