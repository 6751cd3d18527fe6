//! Newton steps on the pinball loss under a barrier that falls to zero, moving each row's slope beside the
//! coefficients (Mehrotra, "On the Implementation of a Primal-Dual Interior Point Method").
//!
//! A row's residual is `above - below`, and its dual is between quantile - 1 and quantile. At the optimum, `above` is
//! zero unless the dual is at its top, and `below` unless it is at its bottom. An L1 term is one more row.

use std::sync::Arc;

use osculate_numerics::simd::vector::{add_scaled, dot, largest_magnitude, sum};
use osculate_numerics::work::Work;

use crate::design::{Rows, Source};
use crate::loss::Family;
use crate::objective::{ByRows, Point, Request, RowObjective};
use crate::penalty::Penalty;
use crate::precondition::{Cholesky, Linearisation};
use crate::solve::Problem;
use crate::{Error, Result, Step, StepValues};

/// The share of the way to the nearest bound that a step goes.
const TO_BOUND: f64 = 0.9995;
/// Steps cost little, and this share of the gap allowed gives the coefficients their digits too.
const FINISH: f64 = 1e-3;
/// Steps in a row that may fail to narrow the gap, once the barrier is below it.
const MOST_STALLS: usize = 3;
const MOST_STEPS: usize = 100;

pub(super) struct QuantileLp<'p, 'w> {
    work: &'p Work<'w>,
    problem: &'p Problem<'p>,
    objective: &'p RowObjective<'p>,
    rows: &'p Rows<'p>,
    ridge: Penalty,
    /// Each feature with an L1 term, and the entry of its row.
    lassoed: Vec<(usize, f64)>,
    /// Of the rows and then the L1 terms.
    targets: Vec<f64>,
    weights: Vec<f64>,
    quantiles: Vec<f64>,
}

pub(super) struct Solved {
    pub coefficients: Vec<f64>,
    /// The same with exact zeros where the L1 term holds a coefficient back, if there is one.
    pub with_zeros: Option<Vec<f64>>,
    /// A proven lower bound on the optimum.
    pub lowest: f64,
}

/// The unknowns of a row, or a step of them.
#[derive(Clone, Copy, Default)]
struct Row {
    above: f64,
    below: f64,
    /// How far the dual is from its top and from its bottom.
    upper_dual_slack: f64,
    lower_dual_slack: f64,
}

impl Row {
    fn moved(&self, step: &Self, (primal, dual): (f64, f64)) -> Self {
        let above = self.above + primal * step.above;
        let below = self.below + primal * step.below;
        Self {
            above,
            below,
            upper_dual_slack: self.upper_dual_slack + dual * step.upper_dual_slack,
            lower_dual_slack: self.lower_dual_slack + dual * step.lower_dual_slack,
        }
    }

    fn barrier(&self) -> f64 {
        self.above * self.upper_dual_slack + self.below * self.lower_dual_slack
    }
}

/// What a step needs of the place that it starts from.
struct Linearised<'s> {
    rows: &'s [Row],
    residuals: &'s [f64],
    /// How fast each dual moves with its row's score.
    stiffness: Vec<f64>,
    /// The slope that the duals leave in the coefficients, negated.
    imbalance: Vec<f64>,
    hessian: Cholesky,
}

impl<'p, 'w> QuantileLp<'p, 'w> {
    pub fn new(work: &'p Work<'w>, problem: &'p Problem<'p>, objective: &'p RowObjective<'p>) -> Result<Self> {
        let (Some(rows), Some(quantile)) = (objective.source.in_memory(), objective.family.quantile()) else {
            return Err(Error::System("the exact finish needs the rows of a quantile in memory".into()));
        };
        let mut weights: Vec<f64> = rows.weights.iter().map(|weight| weight / objective.sums.weight).collect();
        let mut lassoed = Vec::new();
        for feature in (0..objective.layout.features).filter(|_| problem.penalty.has_l1()) {
            let entry = osculate_numerics::linalg::usable(objective.profile.variance(feature)).sqrt();
            lassoed.push((feature, entry));
            weights.push(2.0 * problem.penalty.weights_of(feature).1 / entry);
        }
        let mut targets = rows.targets.to_vec();
        let mut quantiles = vec![quantile; rows.len()];
        targets.resize(weights.len(), 0.0);
        quantiles.resize(weights.len(), 0.5);
        Ok(Self {
            work,
            problem,
            objective,
            rows,
            ridge: problem.penalty.smooth_part(),
            lassoed,
            targets,
            weights,
            quantiles,
        })
    }

    fn scores(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut scores = Vec::with_capacity(self.weights.len());
        self.rows.features.multiply(coefficients, 1, &mut scores);
        scores.extend(self.lassoed.iter().map(|&(feature, entry)| entry * coefficients[feature]));
        scores
    }

    /// The weighted sum of the rows, each times its factor.
    fn combined(&self, factors: impl Iterator<Item = f64>) -> Vec<f64> {
        let factors: Vec<f64> = factors.zip(&self.weights).map(|(factor, weight)| factor * weight).collect();
        let (of_rows, of_lassos) = factors.split_at(self.rows.len());
        let mut sums = vec![0.0; self.objective.layout.len()];
        self.rows.features.add_transposed(of_rows, 1, &mut sums);
        self.lassoed.iter().zip(of_lassos).for_each(|(&(feature, entry), factor)| sums[feature] += entry * factor);
        sums
    }

    /// The factored Hessian of the ridge and of rows that have these curvatures.
    fn hessian(&self, curvatures: &[f64]) -> Result<Cholesky> {
        let work = self.work;
        let count = self.rows.len();
        let weights = self.rows.weights.iter().zip(curvatures).map(|(weight, curvature)| weight * curvature).collect();
        let source = Arc::new(Source::Memory(Rows { weights, ..self.rows.slice(0..count) }));
        let objective = RowObjective { source, family: Family::Squared, ..self.objective.clone() };
        let point = Point { coefficients: vec![0.0; objective.layout.len()], ..Point::default() };
        let mut gram = objective.gram(work, &point, Request::exact())?;
        for (row, &(feature, entry)) in (count..).zip(&self.lassoed) {
            gram.matrices[0][(feature, feature)] += self.weights[row] * curvatures[row] * entry * entry;
        }
        match self.lassoed.is_empty() {
            true => Linearisation { work, objective: &objective, point: &point, penalty: &self.ridge }.factor(&gram),
            // Mending measures the rows again, and would miss the L1 terms.
            false => Cholesky::new(work, &gram, &self.ridge),
        }
    }

    /// Steps on from `coefficients` until the gap is far below `allowed`, and adds each step to `history`.
    pub fn solve(&self, mut coefficients: Vec<f64>, allowed: f64, history: &mut Vec<Step>) -> Result<Solved> {
        let work = self.work;
        let control = self.problem.control;
        let total = sum(&self.weights);
        let plain = self.hessian(&vec![1.0; self.weights.len()])?;
        let mut solved = Solved { coefficients: coefficients.clone(), with_zeros: None, lowest: 0.0 };
        let mut rows = Vec::new();
        let mut least = f64::INFINITY;
        let mut stalls = 0;
        for steps in 0.. {
            let mut residuals = self.targets.clone();
            add_scaled(&mut residuals, -1.0, &self.scores(&coefficients));
            if rows.is_empty() {
                rows = self.first_rows(&residuals);
            }
            let duals: Vec<f64> =
                rows.iter().zip(&self.quantiles).map(|(row, top)| top - row.upper_dual_slack).collect();
            let mut imbalance = self.combined(duals.iter().copied());
            let ridge = self.ridge.add_gradient(work, -1.0, &coefficients, &mut imbalance);
            let mut value = ridge;
            let mut slack = 0.0;
            let mut barrier = 0.0;
            for (index, (row, &residual)) in rows.iter().zip(&residuals).enumerate() {
                let weight = self.weights[index];
                let is_below = residual < 0.0;
                value += weight * residual * (self.quantiles[index] - f64::from(is_below));
                slack += weight * residual * if is_below { -row.lower_dual_slack } else { row.upper_dual_slack };
                barrier += weight * row.barrier();
            }
            let before = least - solved.lowest;
            let gap = slack + self.cost_of(&imbalance, &plain, value);
            solved.lowest = solved.lowest.max(value - gap);
            if value <= least {
                least = value;
                solved.with_zeros = self.with_zeros(&coefficients, &rows);
                solved.coefficients.clone_from(&coefficients);
            }
            let gap = least - solved.lowest;
            stalls = if gap < 0.5 * before || barrier > 0.5 * gap { 0 } else { stalls + 1 };
            if steps > 0 {
                let alpha = self.problem.penalty.alpha();
                let values = StepValues { alpha, objective: least, gap: gap.max(0.0), decrement: barrier.sqrt() };
                history.push(work.record(values, control.observed)?);
            }
            let is_over = steps >= MOST_STEPS || history.len() >= control.max_steps || stalls >= MOST_STALLS;
            if is_over || !(gap > FINISH * allowed.min(control.tol * least)) || !barrier.is_normal() {
                break;
            }
            let stiffness: Vec<f64> = (rows.iter())
                .map(|row| {
                    row.upper_dual_slack * row.lower_dual_slack
                        / (row.above * row.lower_dual_slack + row.below * row.upper_dual_slack)
                })
                .collect();
            let hessian = self.hessian(&stiffness)?;
            let here = Linearised { rows: &rows, residuals: &residuals, stiffness, imbalance, hessian };
            // A first step towards no barrier says how far the barrier can fall, and how the path bends.
            let (_, probe, lengths) = self.step(&here, 0.0, &vec![Row::default(); rows.len()]);
            let left =
                rows.iter().zip(&probe).zip(&self.weights).map(|((row, by), w)| w * row.moved(by, lengths).barrier());
            let target = (left.sum::<f64>() / barrier).powi(3) * barrier / (2.0 * total);
            let (direction, moves, lengths) = self.step(&here, target, &probe);
            add_scaled(&mut coefficients, lengths.0, &direction);
            rows.iter_mut().zip(&moves).for_each(|(row, by)| *row = row.moved(by, lengths));
        }
        Ok(solved)
    }

    /// Duals of zero, and parts of each residual that keep a typical residual clear of their bounds.
    fn first_rows(&self, residuals: &[f64]) -> Vec<Row> {
        let sizes: Vec<f64> = residuals.iter().map(|residual| residual.abs()).collect();
        let margin = osculate_numerics::linalg::usable(sum(&sizes) / sizes.len() as f64);
        let row = |(&residual, &quantile): (&f64, &f64)| Row {
            above: residual.max(0.0) + margin * (1.0 - quantile),
            below: (-residual).max(0.0) + margin * quantile,
            upper_dual_slack: quantile,
            lower_dual_slack: 1.0 - quantile,
        };
        residuals.iter().zip(&self.quantiles).map(row).collect()
    }

    /// The most that the `imbalance` can gain on the way to an optimum, from a place whose objective is `value`.
    fn cost_of(&self, imbalance: &[f64], plain: &Cholesky, value: f64) -> f64 {
        let mut correction = imbalance.to_vec();
        plain.solve(&mut correction);
        let ridge = self.ridge.add_gradient(self.work, 0.0, &correction, &mut imbalance.to_vec());
        let least_slope = self.quantiles[0].min(1.0 - self.quantiles[0]);
        let of_rows = 2.0 * value * largest_magnitude(&self.scores(&correction)) / least_slope;
        if dot(&correction, imbalance).is_finite() { of_rows + 4.0 * (ridge * value).sqrt() } else { f64::INFINITY }
    }

    /// The Newton step towards the barrier `target`, with the longest lengths that its primal and dual parts allow.
    fn step(&self, here: &Linearised<'_>, target: f64, probe: &[Row]) -> (Vec<f64>, Vec<Row>, (f64, f64)) {
        // Each row's step if its dual stood still, and what that would leave of its residual.
        let mut moves: Vec<Row> = Vec::with_capacity(probe.len());
        let mut left = here.residuals.to_vec();
        for ((row, probe), left) in here.rows.iter().zip(probe).zip(&mut left) {
            let above = (target - probe.above * probe.upper_dual_slack) / row.upper_dual_slack - row.above;
            let below = (target - probe.below * probe.lower_dual_slack) / row.lower_dual_slack - row.below;
            *left -= (row.above + above) - (row.below + below);
            moves.push(Row { above, below, ..Row::default() });
        }
        let mut direction = self.combined(left.iter().zip(&here.stiffness).map(|(left, stiffness)| left * stiffness));
        add_scaled(&mut direction, 1.0, &here.imbalance);
        here.hessian.solve(&mut direction);
        add_scaled(&mut left, -1.0, &self.scores(&direction));
        let mut primal = TO_BOUND;
        let mut dual = TO_BOUND;
        for ((step, row), (left, stiffness)) in moves.iter_mut().zip(here.rows).zip(left.iter().zip(&here.stiffness)) {
            let rise = left * stiffness;
            let (down, up) = (rise / row.upper_dual_slack, rise / row.lower_dual_slack);
            *step = Row {
                above: step.above + row.above * down,
                below: step.below - row.below * up,
                upper_dual_slack: -rise,
                lower_dual_slack: rise,
            };
            primal = primal.max(-step.above / row.above).max(-step.below / row.below);
            dual = dual.max(down).max(-up);
        }
        // A ridge ties the duals to the coefficients, so that they must move together.
        if self.ridge.is_zero() {
            (direction, moves, (TO_BOUND / primal, TO_BOUND / dual))
        } else {
            (direction, moves, (TO_BOUND / primal.max(dual), TO_BOUND / primal.max(dual)))
        }
    }

    /// A coefficient is held at zero if it is nearer that, beside a typical residual, than its dual is to a bound.
    fn with_zeros(&self, coefficients: &[f64], rows: &[Row]) -> Option<Vec<f64>> {
        let mut sparse = (!self.lassoed.is_empty()).then(|| coefficients.to_vec())?;
        for (&(feature, _), row) in self.lassoed.iter().zip(&rows[self.rows.len()..]) {
            if row.above.max(row.below) < self.problem.null.loss * row.upper_dual_slack.min(row.lower_dual_slack) {
                sparse[feature] = 0.0;
            }
        }
        Some(sparse)
    }
}
