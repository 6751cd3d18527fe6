//! Least squares for many targets: one Gram matrix, one product with all the targets, and one factor for each alpha.

use faer::{Mat, MatRef};

use super::Problem;
use super::choose_alpha::{RATIO, range, vertex};
use crate::Result;
use crate::newton::allowed_gap;
use crate::objective::{ByRows, Matrices, Objective, Point, ROUNDING, Request};
use crate::pass::ManyResiduals;
use crate::penalty::Penalty;
use crate::precondition::{Cholesky, Site};
use crate::work::Work;

/// The most coefficients for which a factor at each alpha beats iterating for each target.
const MOST_COEFFICIENTS: usize = 6000;
/// With this many rows for each coefficient, leverages are so small that their mean stands for each of them, and
/// leave-one-out needs no pass (generalised cross-validation). It is exact too while a pass is below this many products.
const EVEN_LEVERAGE: f64 = 50.0;
const BRIEF_PRODUCTS: f64 = 1e8;
/// A target's search in one direction ends this many alphas after its best, and clearly so after the second number
/// if its score is this share worse.
const PATIENCE: usize = 3;
const LONG_PATIENCE: usize = 4;
const CLEARLY: f64 = 0.01;
/// A refined alpha is a whole number of these parts of a step from the best one tried, so that targets share factors.
const PARTS: f64 = 6.0;
const MOST_TRIALS: usize = 80;
/// A factor with a larger relative error than this proves nothing.
const LARGEST_ERROR: f64 = 0.01;
/// The passes that may go to checking and correcting the solutions.
const MOST_CORRECTIONS: usize = 6;

/// What became of one target.
#[derive(Clone, Default)]
pub(crate) struct Fitted {
    /// As the objective has them.
    pub coefficients: Vec<f64>,
    pub alpha: f64,
    pub objective: f64,
    /// `None` if the coefficients are only a start for the usual solver.
    pub gap: Option<f64>,
    pub certified: bool,
}

pub(crate) struct LeastSquares<'p, 'w> {
    work: &'p Work<'w>,
    problem: &'p Problem<'p>,
    /// For each row in turn, one of each.
    targets: &'p [f64],
    gram: Matrices,
    /// Of each target, or zeros if there is no intercept.
    means: Vec<f64>,
    /// About those: the mean square of each target, and in its column its mean products with the features.
    variances: Vec<f64>,
    products: Mat<f64>,
}

/// Steps, one in each column, whose outer products add up to the inverse Hessian.
struct Root {
    basis: Vec<f64>,
    error: f64,
    penalty: Penalty,
}

impl Root {
    fn steps(&self) -> MatRef<'_, f64> {
        let size = self.penalty.layout().len();
        MatRef::from_row_major_slice(&self.basis, size, size)
    }

    /// Twice the penalty of a vector.
    fn energy(&self, work: &Work<'_>, vector: &[f64]) -> f64 {
        2.0 * self.penalty.add_gradient(work, 0.0, vector, &mut vector.to_vec())
    }
}

impl<'p, 'w> LeastSquares<'p, 'w> {
    /// The memory that it needs for so many targets, if it suits the problem.
    pub fn bytes(problem: &Problem<'_>, count: usize) -> Option<f64> {
        let layout = problem.objective.layout;
        let suits = problem.objective.family.concordance() == Some(0.0) && !problem.penalty.selects();
        (suits && layout.len() <= MOST_COEFFICIENTS)
            .then(|| Cholesky::inverse_bytes(layout) + 64.0 * (layout.len() * count) as f64)
    }

    pub fn new(work: &'p Work<'w>, problem: &'p Problem<'p>, targets: &'p [f64], count: usize) -> Result<Self> {
        let (objective, weight) = (&problem.objective, problem.objective.sums.weight);
        let gram = objective.gram(work, &problem.null, Request::exact())?;
        let mut means = vec![0.0; count];
        if objective.layout.intercept {
            let pass = ManyResiduals { targets, count, coefficients: &means, columns: 1, leaving_out: None };
            means = objective
                .sweep(work, &objective.intercept_only().view, &pass)?
                .1
                .iter()
                .map(|sum| sum / weight)
                .collect();
        }
        let mut found = Self { work, problem, targets, gram, means, variances: Vec::new(), products: Mat::new() };
        (found.variances, found.products) = found.residuals(&found.means)?;
        Ok(found)
    }

    /// The mean squares of the residuals, and their mean products with the solver's features.
    fn residuals(&self, coefficients: &[f64]) -> Result<(Vec<f64>, Mat<f64>)> {
        let (objective, count) = (&self.problem.objective, self.means.len());
        let (columns, weight) = (objective.layout.len(), objective.sums.weight);
        let pass = ManyResiduals { targets: self.targets, count, coefficients, columns, leaving_out: None };
        let (squares, mut products) = objective.sweep(self.work, &objective.view, &pass)?;
        objective.basis.iter().for_each(|basis| basis.whiten(&mut products, count));
        let means = Mat::from_fn(columns, count, |column, target| products[column * count + target] / weight);
        Ok((squares.iter().map(|sum| sum / weight).collect(), means))
    }

    fn root(&self, alpha: f64) -> Result<Root> {
        let (penalty, objective) = (self.problem.penalty.with_alpha(alpha), &self.problem.objective);
        let site = Site { work: self.work, objective, point: &self.problem.null, penalty: &penalty };
        let inverse = site.factor(&self.gram)?.inverse(self.work)?;
        Ok(Root { basis: inverse.basis, error: inverse.error, penalty })
    }

    /// For each of some columns of `slopes`: the Newton step, and the squared decrement.
    fn steps(&self, root: &Root, slopes: &Mat<f64>, chosen: &[usize]) -> Result<Vec<(Vec<f64>, f64)>> {
        let (steps, size) = (root.steps(), slopes.nrows());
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
    fn scores(&self, alpha: f64, chosen: &[usize]) -> Result<Vec<f64>> {
        let (work, objective, root) = (self.work, &self.problem.objective, self.root(alpha)?);
        let (rows, size, count) = (objective.sums.rows as f64, objective.layout.len(), self.means.len());
        let solved = self.steps(&root, &self.products, chosen)?;
        if rows >= EVEN_LEVERAGE * size as f64 && rows * (size * (size + count)) as f64 > BRIEF_PRODUCTS {
            let held_back: f64 =
                root.steps().col_iter().map(|step| root.energy(work, &step.iter().copied().collect::<Vec<_>>())).sum();
            let spare = 1.0 - (size as f64 - held_back) / rows;
            let score = |(&target, (step, explained)): (&usize, &(Vec<f64>, f64))| {
                let variance: f64 = self.variances[target];
                (variance - explained - root.energy(work, step)).max(root.error.min(LARGEST_ERROR) * variance)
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
        let leaving_out = Some((&basis[..], size, objective.sums.weight));
        let pass = ManyResiduals { targets: self.targets, count, coefficients: &coefficients, columns: 0, leaving_out };
        let squares = objective.sweep(work, &objective.view, &pass)?.0;
        Ok(chosen.iter().map(|&target| squares[target] / objective.sums.weight).collect())
    }

    /// The best alpha for each target: among the candidates, or else down and then up from a guess.
    pub fn choose_alphas(&self) -> Result<Vec<f64>> {
        let (count, candidates) = (self.means.len(), &self.problem.candidates);
        let range = range(self.work, self.problem)?;
        let down = std::iter::successors(Some(range.start), |alpha| (*alpha >= range.lowest).then(|| alpha / RATIO));
        let up = std::iter::successors(Some(range.start * RATIO), |alpha| Some(alpha * RATIO));
        let up = up.take_while(|&alpha| alpha <= range.highest).take(MOST_TRIALS).collect();
        let walks =
            if candidates.is_empty() { vec![down.take(MOST_TRIALS).collect(), up] } else { vec![candidates.clone()] };
        let (mut best, mut rises) = (vec![(f64::INFINITY, walks[0][0]); count], vec![0; count]);
        let mut tried = vec![Vec::new(); count];
        for (index, walk) in walks.iter().enumerate() {
            // The way up is for targets whose best was at the top of the way down, or next to it.
            let mut open: Vec<usize> =
                (0..count).filter(|&target| best[target].1 * RATIO * RATIO > 1.01 * walks[0][0]).collect();
            rises.fill(0);
            for &alpha in walk {
                if open.is_empty() {
                    break;
                }
                let mut scores = self.scores(alpha, &open)?.into_iter();
                open.retain(|&target| {
                    let (score, least) = (scores.next().unwrap_or(f64::NAN), best[target].0);
                    tried[target].push((alpha, score));
                    (best[target], rises[target]) =
                        if score < least { ((score, alpha), 0) } else { (best[target], rises[target] + 1) };
                    let is_clear = score > (1.0 + CLEARLY) * least && rises[target] >= LONG_PATIENCE;
                    let is_settled = index > 0 || alpha < range.all_in_play || is_clear || least == 0.0;
                    !candidates.is_empty() || !is_settled || rises[target] < PATIENCE
                });
            }
        }
        let refined = |(&(score, alpha), tried): (&(f64, f64), &Vec<(f64, f64)>)| {
            let near = |wanted: f64| tried.iter().copied().find(|trial| (trial.0 / wanted - 1.0).abs() < 0.01);
            let (above, below) = near(alpha * RATIO).zip(near(alpha / RATIO)).filter(|_| candidates.is_empty())?;
            let parts = (PARTS * vertex([above, (alpha, score), below], score, false)? / RATIO.ln()).round();
            (parts != 0.0).then(|| alpha * RATIO.powf(parts / PARTS))
        };
        let mut wanted = std::collections::BTreeMap::<u64, Vec<usize>>::new();
        for (target, alpha) in best.iter().zip(&tried).map(refined).enumerate() {
            alpha.into_iter().for_each(|alpha| wanted.entry(alpha.to_bits()).or_default().push(target));
        }
        for (alpha, targets) in wanted.iter().map(|(&bits, targets)| (f64::from_bits(bits), targets)) {
            for (&target, score) in targets.iter().zip(self.scores(alpha, targets)?) {
                best[target] = if score < best[target].0 { (score, alpha) } else { best[target] };
            }
        }
        Ok(best.into_iter().map(|best| best.1).collect())
    }

    /// Solves each target at its alpha. Where rounding alone does not bound the gap, passes measure and correct it.
    pub fn solve(&self, alphas: &[f64]) -> Result<Vec<Fitted>> {
        let (work, Problem { objective, control, null, .. }) = (self.work, self.problem);
        let (size, provable) = (objective.layout.len(), objective.shape().provable);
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
                let root = self.root(alphas[chosen[0]])?;
                let moves = root
                    .steps()
                    .row_iter()
                    .enumerate()
                    .map(|(at, row)| row.squared_norm_l2() * unit.of_gradient(at).powi(2));
                let (of_slopes, is_exact) = (moves.sum::<f64>().sqrt(), provable && root.error < LARGEST_ERROR);
                for &target in chosen {
                    let fitted = &mut all[target];
                    let penalty =
                        root.penalty.add_gradient(work, -1.0, &fitted.coefficients, slopes.col_as_slice_mut(target));
                    fitted.objective = 0.5 * squares[target] + penalty;
                }
                for (&target, (step, decrement)) in chosen.iter().zip(self.steps(&root, &slopes, chosen)?) {
                    let (fitted, variance) = (&mut all[target], self.variances[target]);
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
                        (fitted.objective, fitted.gap, fitted.certified) = (value.max(0.0), Some(gap), is_exact);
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
