//! A test of each term of an additive model.

use osculate_engine::precondition::BlockFactor;
use osculate_numerics::simd::vector::dot;

use super::fellner_schall::FIRST_SIGNAL_TO_NOISE;
use super::fit::Fit;
use super::quadratic::QuadraticModel;
use super::root::MOST_CORRELATED;
use crate::distributions::wald_tail;
use crate::{Result, TermTest};

/// The evidence that a smooth is not zero.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Test {
    /// With no effect, it is a sum of chi-squares that has this mean, and twice `spread` as its variance.
    pub statistic: f64,
    pub mean: f64,
    pub spread: f64,
}

impl Fit<'_, '_> {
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

    /// For noise of this many times the variance that it assumed (Rao and Scott).
    pub fn under(self, ratio: f64) -> Self {
        Self { statistic: self.statistic / ratio, ..self }
    }

    /// The scores of a softmax sum to zero, so they have one degree of freedom fewer than its classes.
    pub fn of_free_scores(self, outputs: usize) -> Self {
        let share = (outputs - 1).max(1) as f64 / outputs as f64;
        Self { mean: share * self.mean, spread: share * self.spread, ..self }
    }

    /// As one scaled chi-squared variable of the same mean and variance (Satterthwaite), or an F on `df_residual`.
    pub fn of(&self, name: &str, df_residual: Option<f64>) -> Option<TermTest> {
        let df = self.mean * self.mean / self.spread;
        let statistic = self.statistic * self.mean / self.spread / if df_residual.is_some() { df } else { 1.0 };
        let p_value = wald_tail(statistic, df, df_residual);
        (df > 0.0 && statistic.is_finite() && p_value.is_finite()).then(|| TermTest {
            name: name.into(),
            df,
            statistic,
            p_value,
        })
    }
}
