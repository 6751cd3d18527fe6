//! The paper's Algorithms 1 and 3: projected mini-batch SGD on the surrogate, from zero.

use osculate_engine::design::{Layout, Rows};
use osculate_engine::loss::{Derivatives, Family};
use osculate_engine::newton::{Found, Newton, Termination, allowed_gap};
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::StepValues;
use osculate_numerics::random::{generator, sign};
use osculate_numerics::simd::vector::{add_scaled, dot, scale, sum};
use osculate_numerics::work::Work;
use rand::seq::SliceRandom;

use super::NeuronSettings;
use super::ball::project;
use crate::fit::Solution;
use crate::{Error, Report, Result, Status};

/// A constant step ends in a noise floor, about this far above the optimum at the automatic batch size.
pub(super) const DEFAULT_TOL: f64 = 0.1;
const DEFAULT_EPOCHS: usize = 20;
/// Rows in an automatic batch, for each dimension that matters.
const BATCH_ROWS: f64 = 32.0;

/// The largest eigenvalue and the trace of E[x x'], with the intercept as a column of ones.
pub(super) fn second_moments(rows: &Rows<'_>, layout: Layout) -> (f64, f64) {
    let sample: Vec<usize> = (0..rows.len()).step_by(1 + rows.len() / 5000).collect();
    let features = rows.features.take(&sample);
    let weights = sample.iter().map(|&row| rows.weight(row)).collect::<Vec<_>>();
    let total = sum(&weights).max(f64::MIN_POSITIVE);
    let squares = |row: usize| {
        if weights[row] > 0.0 {
            weights[row] * features.row(row).map(|entry| entry.1 * entry.1).sum::<f64>()
        } else {
            0.0
        }
    };
    let trace = (0..sample.len()).map(squares).sum::<f64>() / total + f64::from(layout.intercept);
    let mut vector: Vec<f64> = (0..layout.len()).map(|index| 1.0 + 0.5 * sign(0, index as u64)).collect();
    let mut scores = Vec::new();
    for _ in 0..20 {
        let length = dot(&vector, &vector).sqrt().max(f64::MIN_POSITIVE);
        features.multiply(&vector, 1, &mut scores);
        scores.iter_mut().zip(&weights).for_each(|(score, weight)| *score *= weight / total / length);
        vector.fill(0.0);
        features.add_transposed(&scores, 1, &mut vector);
    }
    (dot(&vector, &vector).sqrt().max(1e-300), trace)
}

pub(super) struct Stepper<'a> {
    pub family: Family,
    pub penalty: &'a Penalty,
    pub radius: Option<f64>,
    pub rate: f64,
}

impl Stepper<'_> {
    /// w <- the projection of w - rate * (the mean of (sigma(w.x) - y) x over the batch).
    pub fn step(&self, work: &Work<'_>, mut batch: Rows<'_>, coefficients: &mut [f64]) -> Result<()> {
        let count = batch.len();
        batch.weights.to_mut().resize(count, 1.0);
        let mut scores = Vec::new();
        let mut terms = Derivatives::default();
        let mut gradient = vec![0.0; coefficients.len()];
        batch.scores(coefficients, 1, &mut scores);
        self.family.terms(&batch.targets, &scores, &mut terms);
        batch.weigh(&mut terms.slope);
        batch.features.add_transposed(&terms.slope, 1, &mut gradient);
        scale(&mut gradient, sum(&batch.weights).max(f64::MIN_POSITIVE).recip());
        self.penalty.add_gradient(work, 1.0, coefficients, &mut gradient);
        add_scaled(coefficients, -self.rate, &gradient);
        self.radius.into_iter().for_each(|radius| project(&mut coefficients[..self.penalty.layout().features], radius));
        if dot(coefficients, coefficients).is_finite() {
            return work.check();
        }
        Err(Error::setting("learning_rate", format!("of {:e} is too large: the iterates overflow", self.rate)))
    }
}

/// Runs every epoch and returns the last iterate. It records the step and batch size in `settings`.
pub(super) fn solve(
    work: &Work<'_>,
    problem: &Problem<'_>,
    settings: &mut NeuronSettings,
    report: Report,
) -> Result<Solution> {
    let objective = &problem.objective;
    let layout = problem.objective.layout;
    let rows = objective
        .source
        .in_memory()
        .ok_or_else(|| Error::System("sgd was given rows that are not in memory".into()))?;
    let (largest, trace) = second_moments(rows, layout);
    let batch_size =
        (*settings.batch_size.get_or_insert(((BATCH_ROWS * trace / largest) as usize).max(256))).min(rows.len());
    let ridge = (0..layout.features).map(|feature| problem.penalty.weights_of(feature).0).fold(0.0, f64::max);
    let rate = *settings.learning_rate.get_or_insert((largest + ridge + 2.0 * trace / batch_size as f64).recip());
    let penalty = problem.penalty.with_fixed_ridge(&[]);
    let stepper = Stepper { family: objective.family, penalty: &penalty, radius: settings.radius, rate };

    let mut iterate = vec![0.0; layout.len()];
    let mut order = (0..rows.len()).collect::<Vec<_>>();
    let mut history = Vec::new();
    let mut random = generator(problem.control.seed);
    let mut judge = Newton::new(work, objective, &penalty, problem.control, iterate.clone(), false)?;
    judge.move_to(iterate.clone(), &penalty)?;
    for _ in 0..settings.options.max_iter.unwrap_or(DEFAULT_EPOCHS) {
        order.shuffle(&mut random);
        // A short last batch would leave the last iterate noisier than the rest.
        order.chunks_exact(batch_size).try_for_each(|batch| stepper.step(work, rows.take(batch), &mut iterate))?;
        work.add_passes(1.0);
        let mut shifted = iterate.clone();
        objective.profile.move_intercepts(&mut shifted, 1, 1.0);
        judge.move_to(shifted, &penalty)?;
        let value = judge.point.value;
        let objective = value + problem.control.saturated;
        history.push(
            work.record(StepValues { alpha: penalty.alpha(), objective, gap: value.max(0.0), decrement: 0.0 }, true)?,
        );
    }
    let mut gap = judge.estimate_gap()?;
    let point = judge.point;
    if let Some(radius) = settings.radius {
        // On the ball the gradient need not vanish, and the Frank-Wolfe gap says what is left.
        let slopes = &point.gradient[..layout.features];
        let intercept = point.gradient[layout.features..]
            .iter()
            .map(|slope| slope * slope / point.curvature[0].max(1e-3))
            .sum::<f64>();
        gap = gap.min(dot(slopes, &point.coefficients) + radius * dot(slopes, slopes).sqrt() + intercept).max(0.0);
    }
    let converged = gap <= allowed_gap(problem.control.tol, problem.control.null, &point).max(point.noise);
    let termination = Termination {
        status: if converged { Status::Converged } else { Status::MaxIter },
        gap,
        ..Termination::default()
    };
    Ok(Solution::new(work, problem, report, Found { point, termination, history }))
}
