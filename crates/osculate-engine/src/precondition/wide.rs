//! The n x n form, for far fewer rows than columns: Woodbury's identity on P = ridge + X' H X.

use std::sync::Arc;

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::{add_scaled, dot, scale, sum};
use osculate_numerics::work::Work;

use crate::Result;
use crate::objective::RowProducts;
use crate::penalty::Penalty;

/// Where there is no ridge, or next to none, this share of the mean diagonal stands in for it.
const LEAST_RIDGE: f64 = 1e-12;
/// Keeps what is divided by away from underflow.
const TINY: f64 = 1e-200;

/// The factored form for one output, with the intercept eliminated.
pub struct Woodbury {
    rows: Arc<RowProducts>,
    /// Of each row's weighted curvature, and the same at unit length, or zeros if there is no intercept.
    roots: Vec<f64>,
    unit: Vec<f64>,
    ridge: f64,
    /// Of ridge + Z Z', where Z is the centred rows times their roots.
    factor: Lower,
}

impl Woodbury {
    pub fn new(work: &Work<'_>, rows: Arc<RowProducts>, curvature: &[f64], penalty: &Penalty) -> Result<Self> {
        let size: usize = curvature.len();
        let roots: Vec<f64> = curvature.iter().map(|value| value.max(TINY.sqrt()).sqrt()).collect();
        let mut unit = roots.clone();
        scale(&mut unit, if penalty.layout().intercept { dot(&roots, &roots).sqrt().recip() } else { 0.0 });
        let mut matrix = rows.products.clone();
        let mut pulled = vec![0.0; size];
        for column in 0..size {
            let below = matrix.below_mut(column);
            below.iter_mut().zip(&roots[column..]).for_each(|(entry, root)| *entry *= root * roots[column]);
            pulled[column] += dot(&below[1..], &unit[column + 1..]);
            add_scaled(&mut pulled[column..], unit[column], below);
        }
        let typical = sum(&matrix.diagonal()) / size as f64;
        // Centring projects `unit` out. It then gets an ordinary eigenvalue, which no centred vector sees.
        let along = dot(&pulled, &unit) + typical;
        for column in 0..size {
            add_scaled(matrix.below_mut(column), along * unit[column] - pulled[column], &unit[column..]);
            add_scaled(matrix.below_mut(column), -unit[column], &pulled[column..]);
        }
        let ridge = penalty.least_ridge().max(LEAST_RIDGE * typical).max(TINY);
        (0..size).for_each(|index| matrix[(index, index)] += ridge);
        Ok(Self { rows, roots, unit, ridge, factor: super::jittered_factor(work, || matrix.clone(), 0.0)?.0 })
    }

    /// Replaces one output's coefficients, with the intercept last, by P^-1 times them.
    pub fn solve(&self, work: &Work<'_>, vector: &mut [f64]) {
        let RowProducts { features, metric, .. } = &*self.rows;
        let (weights, intercept) = vector.split_at_mut(metric.len());
        let total = dot(&self.roots, &self.roots);
        let mut center = vec![0.0; metric.len()];
        if let [pull] = intercept {
            let shares: Vec<f64> = self.roots.iter().map(|root| root * root / total).collect();
            features.add_transposed(&shares, 1, &mut center);
            add_scaled(weights, -*pull, &center);
        }
        let weighed: Vec<f64> = weights.iter().zip(metric).map(|(weight, metric)| weight * metric).collect();
        let mut scores = Vec::new();
        features.multiply(&weighed, 1, &mut scores);
        let project = |scores: &mut [f64]| add_scaled(scores, -dot(scores, &self.unit), &self.unit);
        scores.iter_mut().zip(&self.roots).for_each(|(score, root)| *score *= root);
        project(&mut scores);
        self.factor.solve_factored(&mut scores);
        project(&mut scores);
        scores.iter_mut().zip(&self.roots).for_each(|(score, root)| *score *= -root);
        features.add_transposed(&scores, 1, weights);
        weights.iter_mut().zip(metric).for_each(|(weight, metric)| *weight *= metric / self.ridge);
        intercept.iter_mut().for_each(|pull| *pull = *pull / total - dot(&center, weights));
        work.add_passes(1.0);
    }
}
