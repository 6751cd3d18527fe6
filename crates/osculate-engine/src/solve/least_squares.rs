//! Least squares for many targets: one Gram matrix, one product with all the targets, and one factor for each alpha.

use faer::Mat;
use osculate_numerics::work::Work;

use super::Problem;
use crate::Result;
use crate::newton::allowed_gap;
use crate::objective::{ByRows, Matrices, Objective, Point, ROUNDING, Request};
use crate::pass::{Leverages, ManyResiduals};
use crate::penalty::Penalty;
use crate::precondition::{Cholesky, InverseRoot, Linearisation};

/// The most coefficients for which a factor at each alpha beats iterating for each target.
const MOST_COEFFICIENTS: usize = 6000;
/// With this many rows for each coefficient, leverages are so small that their mean stands for each of them, and
/// leave-one-out needs no pass (generalised cross-validation). It is exact too while a pass is below this many
/// products.
const EVEN_LEVERAGE: f64 = 50.0;
const BRIEF_PRODUCTS: f64 = 1e8;

/// The passes that may go to checking and correcting the solutions.
const MOST_CORRECTIONS: usize = 6;

/// What became of one target.
#[derive(Clone, Default)]
pub struct Fitted {
    /// As the objective has them.
    pub coefficients: Vec<f64>,
    pub alpha: f64,
    pub objective: f64,
    /// `None` if the coefficients are only a start for the usual solver.
    pub gap: Option<f64>,
    pub certified: bool,
}

pub struct LeastSquares<'p, 'w> {
    work: &'p Work<'w>,
    problem: &'p Problem<'p>,

    gram: Matrices,
    /// Of each target, or zeros if there is no intercept.
    means: Vec<f64>,
    /// About those: the mean square of each target, and in its column its mean products with the features.
    variances: Vec<f64>,
    products: Mat<f64>,
}

/// Twice the penalty of a vector.
fn energy(work: &Work<'_>, penalty: &Penalty, vector: &[f64]) -> f64 {
    2.0 * penalty.add_gradient(work, 0.0, vector, &mut vector.to_vec())
}

impl<'p, 'w> LeastSquares<'p, 'w> {
    /// The memory that it needs for so many targets, if it suits the problem.
    pub fn bytes(problem: &Problem<'_>, count: usize) -> Option<f64> {
        let layout = problem.objective.layout;
        let suits = problem.objective.family.concordance() == Some(0.0) && !problem.penalty.selects();
        (suits && layout.len() <= MOST_COEFFICIENTS)
            .then(|| Cholesky::inverse_bytes(layout) + 64.0 * (layout.len() * count) as f64)
    }

    pub fn new(work: &'p Work<'w>, problem: &'p Problem<'p>, count: usize) -> Result<Self> {
        let objective = &problem.objective;
        let weight = problem.objective.sums.weight;
        let gram = objective.gram(work, &problem.null, Request::exact())?;
        let mut means = vec![0.0; count];
        if objective.layout.intercept {
            let pass = ManyResiduals { count, coefficients: means[..].into(), columns: 1, leaving_out: None };
            means = objective
                .sweep(work, &objective.intercept_only().view, &pass)?
                .1
                .iter()
                .map(|sum| sum / weight)
                .collect();
        }
        let mut found = Self { work, problem, gram, means, variances: Vec::new(), products: Mat::new() };
        (found.variances, found.products) = found.residuals(&found.means)?;
        Ok(found)
    }

    /// The mean squares of the residuals, and their mean products with the solver's features.
    fn residuals(&self, coefficients: &[f64]) -> Result<(Vec<f64>, Mat<f64>)> {
        let objective = &self.problem.objective;
        let count = self.means.len();
        let columns = objective.layout.len();
        let weight = objective.sums.weight;
        let pass = ManyResiduals { count, coefficients: coefficients.into(), columns, leaving_out: None };
        let (squares, mut products) = objective.sweep(self.work, &objective.view, &pass)?;
        objective.basis.project(&mut products, count);
        let means = Mat::from_fn(columns, count, |column, target| products[column * count + target] / weight);
        Ok((squares.iter().map(|sum| sum / weight).collect(), means))
    }

    fn root(&self, penalty: &Penalty) -> Result<InverseRoot> {
        let Problem { objective, null, .. } = self.problem;
        Linearisation { work: self.work, objective, point: null, penalty }.factor(&self.gram)?.inverse(self.work)
    }

    /// For each of some columns of `slopes`: the Newton step, and the squared decrement.
    fn steps(&self, root: &InverseRoot, slopes: &Mat<f64>, chosen: &[usize]) -> Result<Vec<(Vec<f64>, f64)>> {
        let steps = root.as_matrix();
        let size = slopes.nrows();
        let parts = self.work.split(self.work.parts_for((size * size * chosen.len()) as f64 / 4.0), |part| {
            let chosen = &chosen[part.share(chosen.len())];
            let whitened = steps.transpose() * Mat::from_fn(size, chosen.len(), |row, at| slopes[(row, chosen[at])]);
            let solved = steps * &whitened;
            Ok((0..chosen.len())
                .map(|at| (solved.col_as_slice(at).to_vec(), whitened.col(at).squared_norm_l2()))
                .collect::<Vec<_>>())
        })?;
        Ok(parts.concat())
    }

    /// The coefficients of all the targets, as a pass takes them.
    fn side_by_side(&self, of: impl Fn(usize, &mut [f64])) -> Vec<f64> {
        let objective = &self.problem.objective;
        objective.raw(&objective.layout.side_by_side(self.means.len(), of)).into_owned()
    }

    fn add_mean(&self, target: usize, coefficients: &mut [f64]) {
        coefficients[self.problem.objective.layout.features..]
            .iter_mut()
            .for_each(|intercept| *intercept += self.means[target]);
    }

    /// The squared error of each of some targets, as estimated for new rows.
    pub fn scores(&self, alpha: f64, chosen: &[usize]) -> Result<Vec<f64>> {
        let work = self.work;
        let objective = &self.problem.objective;
        let penalty = self.problem.penalty.with_alpha(alpha);
        let root = self.root(&penalty)?;
        let rows = objective.sums.rows as f64;
        let size = objective.layout.len();
        let count = self.means.len();
        let solved = self.steps(&root, &self.products, chosen)?;
        if rows >= EVEN_LEVERAGE * size as f64 && rows * (size * (size + count)) as f64 > BRIEF_PRODUCTS {
            let held_back: f64 = root
                .as_matrix()
                .col_iter()
                .map(|step| energy(work, &penalty, &step.iter().copied().collect::<Vec<_>>()))
                .sum();
            let spare = 1.0 - (size as f64 - held_back) / rows;
            let score = |(&target, (step, explained)): (&usize, &(Vec<f64>, f64))| {
                let variance: f64 = self.variances[target];
                (variance - explained - energy(work, &penalty, step))
                    .max(root.error.min(InverseRoot::LARGEST_ERROR) * variance)
                    / (spare * spare)
            };
            return Ok(chosen.iter().zip(&solved).map(score).collect());
        }
        let coefficients = self.side_by_side(|target, out| {
            if let Ok(at) = chosen.binary_search(&target) {
                out.copy_from_slice(&solved[at].0);
                self.add_mean(target, out);
            }
        });
        let basis = objective.raw(&root.basis);
        let leaving_out = Some(Leverages { basis, rank: size, total_weight: objective.sums.weight });
        let pass = ManyResiduals { count, coefficients: coefficients.into(), columns: 0, leaving_out };
        let squares = objective.sweep(work, &objective.view, &pass)?.0;
        Ok(chosen.iter().map(|&target| squares[target] / objective.sums.weight).collect())
    }

    /// Solves each target at its alpha. Where rounding alone does not bound the gap, passes measure and correct it.
    pub fn solve(&self, alphas: &[f64]) -> Result<Vec<Fitted>> {
        let work = self.work;
        let Problem { objective, control, null, .. } = self.problem;
        let size = objective.layout.len();
        let provable = objective.shape().provable;
        let unit = objective.rounding(work, &Point { slope_size: 1.0, ..null.clone() })?;
        let blank = |(target, &alpha): (usize, &f64)| {
            let mut coefficients = vec![0.0; size];
            self.add_mean(target, &mut coefficients);
            Fitted { coefficients, alpha, ..Fitted::default() }
        };
        let mut all: Vec<Fitted> = alphas.iter().enumerate().map(blank).collect();
        let (mut squares, mut slopes) = (self.variances.clone(), self.products.clone());
        for round in 0..=MOST_CORRECTIONS {
            let mut open: Vec<usize> = (0..all.len()).filter(|&target| all[target].gap.is_none()).collect();
            if open.is_empty() {
                break;
            }
            if round > 0 {
                (squares, slopes) =
                    self.residuals(&self.side_by_side(|target, out| out.copy_from_slice(&all[target].coefficients)))?;
            }
            open.sort_by(|&a, &b| alphas[a].total_cmp(&alphas[b]));
            for chosen in open.chunk_by(|&a, &b| alphas[a] == alphas[b]) {
                let penalty = self.problem.penalty.with_alpha(alphas[chosen[0]]);
                let root = self.root(&penalty)?;
                let moves = root
                    .as_matrix()
                    .row_iter()
                    .enumerate()
                    .map(|(at, row)| row.squared_norm_l2() * unit.of_gradient(at).powi(2));
                let of_slopes = moves.sum::<f64>().sqrt();
                let is_exact = provable && root.is_sound();
                for &target in chosen {
                    let fitted = &mut all[target];
                    let paid = penalty.add_gradient(work, -1.0, &fitted.coefficients, slopes.col_as_slice_mut(target));
                    fitted.objective = 0.5 * squares[target] + paid;
                }
                for (&target, (step, decrement)) in chosen.iter().zip(self.steps(&root, &slopes, chosen)?) {
                    let fitted = &mut all[target];
                    let variance = self.variances[target];
                    // With an exact factor, what the step leaves is all rounding. Otherwise, only its start is known.
                    let (left, value) = match is_exact {
                        true => (root.error * decrement.sqrt(), fitted.objective - 0.5 * decrement),
                        false => (decrement.sqrt(), fitted.objective),
                    };
                    let of_scores = ROUNDING * (variance.sqrt() + self.means[target].abs());
                    let gap = (left + of_slopes * squares[target].sqrt() + of_scores).powi(2);
                    let allowed = allowed_gap(control.tol, 0.5 * variance, &Point { value, ..Point::default() });
                    let has_digits = !is_exact || root.error * decrement <= allowed.max(control.tol * value);
                    if ((gap <= allowed && has_digits) || variance == 0.0) && (is_exact || (round > 0 && !provable)) {
                        fitted.objective = value.max(0.0);
                        fitted.gap = Some(gap);
                        fitted.certified = is_exact;
                    }
                    if is_exact || fitted.gap.is_none() {
                        fitted.coefficients.iter_mut().zip(step).for_each(|(coefficient, step)| *coefficient += step);
                    }
                }
            }
        }
        Ok(all)
    }
}
