//! Chooses the penalty along a warm-started path, by the estimated loss on new rows.

use super::Problem;
use crate::design::Fold;
use crate::newton::{Control, Newton};
use crate::objective::{Kind, Objective, Point, Request, RowObjective};
use crate::pass::{GramForm, LeaveOneOut};
use crate::penalty::Penalty;
use crate::precondition::{Factored, gram_cycles};
use crate::random::mix;
use crate::simd::vector::sum;
use crate::work::Work;
use crate::{AlphaPath, Result};

/// Two values a decade.
const RATIO: f64 = 3.162_277_660_168_379_5;
/// A class with fewer rows than this is never held out.
const RARE: usize = 10;
/// Below this many rows, one held-out part is too noisy, and every part takes a turn.
const CROSS_VALIDATED: usize = 20_000;
/// Paths keep the coefficients of models up to this size.
const SMALL: usize = 2000;

pub(super) struct Choice {
    pub alpha: f64,
    pub coefficients: Vec<f64>,
    pub path: AlphaPath,
    pub warning: Option<String>,
}

struct Trial {
    alpha: f64,
    score: f64,
    /// Kept for the best so far, and for small models.
    coefficients: Vec<f64>,
}

/// Where the search starts, and how far it may go each way.
struct Range {
    start: f64,
    highest: f64,
    lowest: f64,
    /// Above this, some columns are still switched off by the penalty, and a flat stretch proves nothing.
    all_in_play: f64,
}

fn range(work: &Work<'_>, problem: &Problem<'_>) -> Result<Range> {
    let (objective, penalty, layout) = (&problem.objective, &problem.penalty, problem.objective.layout);
    let rows = objective.sums.rows as f64;
    // A robust loss may have next to no curvature at the null model.
    let pull = problem.null.slope_size.powi(2) / (2.0 * problem.null.loss).max(f64::MIN_POSITIVE);
    let curvature = sum(&problem.null.curvature).max(0.1 * pull).max(1e-100) / layout.outputs as f64;
    let profile = &objective.profile;
    let size = |feature: usize| {
        let variance = profile.root_mean_square[feature].powi(2)
            - profile.center.get(feature).map_or(0.0, |center| center * center);
        curvature * variance / penalty.scale(feature).powi(2)
    };
    let mut sizes: Vec<f64> = (0..layout.features).map(size).filter(|&size| size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let [least, median, total] =
        if sizes.is_empty() { [curvature; 3] } else { [sizes[0], sizes[sizes.len() / 2], sum(&sizes)] };
    if objective.basis.is_some() {
        let start = median * (10.0 / rows).min(1e-2);
        return Ok(Range { start, highest: 10.0 * median, lowest: 1e-11 * median, all_in_play: start });
    }
    if penalty.l1_ratio > 0.0 {
        let gradient = objective.evaluate(work, problem.null.coefficients.clone())?.gradient;
        let slopes = gradient[..layout.weights()]
            .iter()
            .enumerate()
            .map(|(index, slope)| slope.abs() / penalty.scale(index / layout.outputs));
        let highest = (slopes.fold(1e-100, f64::max) / penalty.l1_ratio.max(1e-3)) * 1.001;
        let all_in_play = highest * (least / total * sizes.len() as f64).sqrt().min(1.0);
        return Ok(Range { start: highest, highest, lowest: 1e-6 * all_in_play, all_in_play });
    }
    // The best ridge is near the curvature, times columns over rows, over the signal-to-noise ratio.
    let start = (30.0 * median * sizes.len().max(1) as f64 / rows).min(total);
    Ok(Range { start, highest: 100.0 * total, lowest: 1e-8 * least.min(start), all_in_play: least.max(1e-6 * median) })
}

/// The mean loss of each row under the fit without it, to one Newton step.
fn leave_one_out(work: &Work<'_>, objective: &RowObjective<'_>, point: &Point, hessian: &Factored) -> Result<f64> {
    let basis = hessian.inverse(work)?.basis;
    // Whole weights stand for repeated rows, of which only one is left out.
    let weights = objective.source.in_memory().map_or(&[][..], |rows| &rows.weights[..]);
    let divisor = |a: f64, b: f64| {
        std::iter::successors(Some((a, b)), |&(a, b)| (b > 0.0).then(|| (b, a % b))).last().map_or(a, |pair| pair.0)
    };
    let whole = !weights.is_empty() && weights.iter().all(|weight| weight.fract() == 0.0);
    let unit = if whole { weights.iter().copied().fold(0.0, divisor) } else { f64::MAX };
    let total_weight = objective.sums.weight;
    let pass = LeaveOneOut {
        at: objective.scored(&point.coefficients, 0.0),
        basis: objective.raw(&basis),
        total_weight,
        unit,
    };
    Ok(objective.excess(objective.sweep(work, &objective.view, &pass)?))
}

/// Pairs of training and held-out rows, or none if leave-one-out is affordable.
fn folds<'a>(work: &Work<'_>, problem: &Problem<'a>, class_rows: &[usize]) -> Result<Vec<[RowObjective<'a>; 2]>> {
    let (objective, shape, layout) = (&problem.objective, problem.objective.shape(), problem.objective.layout);
    let size = layout.len() as f64;
    let cycles = gram_cycles(&shape, layout, layout.outputs, shape.rows as f64, false)
        + shape.rows as f64 * shape.entries * size * layout.outputs as f64 / 8.0
        + size.powi(3) / 20.0;
    let fits = (40.0 + 16.0 * layout.outputs as f64) * size * size < work.memory_limit as f64;
    if fits && cycles < 2e9 + 30.0 * shape.pass_cycles && problem.penalty.l1_ratio == 0.0 {
        return Ok(Vec::new());
    }
    let room = 5.0 * 200.0 * size < work.memory_limit as f64;
    let count = if shape.rows < CROSS_VALIDATED && shape.kind != Kind::Kernel && room { 5 } else { 1 };
    let share = (2e5 / shape.rows as f64).min(0.2);
    let (seed, spared) = (mix(problem.control.seed, 4), class_rows.iter().map(|&rows| rows < RARE).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for from in (0..count).map(|index| f64::from(index) * share) {
        let part =
            |held| objective.with_fold(work, Fold { seed, from, to: from + share, spared: spared.clone(), held });
        pairs.push([part(false)?, part(true)?]);
    }
    // Where no row can be spared, leave-one-out has to do.
    pairs.retain(|[training, held]| {
        held.sums.rows > 0
            && training.sums.rows > 1
            && (training.sums.targets[0] != 0.0 || !training.family.has_log_link())
    });
    Ok(pairs)
}

pub(super) fn choose_alpha(work: &Work<'_>, problem: &Problem<'_>, class_rows: &[usize]) -> Result<Choice> {
    let (range, folds) = (range(work, problem)?, folds(work, problem, class_rows)?);
    let layout = problem.objective.layout;
    let tol = if problem.objective.basis.is_some() && !folds.is_empty() { 3e-3 } else { 1e-4 };
    let control = Control { tol, full_precision: false, certify: false, max_steps: 100, ..problem.control };
    let trained = folds.iter().map(|fold| &fold[0]).chain(folds.is_empty().then_some(&problem.objective));
    let mut solvers = Vec::new();
    for objective in trained {
        let control = Control {
            null: objective.intercept_only().loss(work, &problem.null.coefficients[layout.weights()..])?,
            ..control
        };
        solvers.push(Newton::new(work, objective, &problem.penalty, control, problem.null.coefficients.clone(), true)?);
    }
    let mut try_alpha = |alpha: f64| -> Result<Trial> {
        let penalty = problem.penalty.with_alpha(alpha);
        let (mut loss, mut weight) = (0.0, 0.0);
        for (index, solver) in solvers.iter_mut().enumerate() {
            solver.history.clear();
            solver.solve(&penalty)?;
            let (score, of) = match folds.get(index) {
                Some([_, held]) => (held.loss(work, &solver.point.coefficients)?, held),
                None => {
                    let hessian = solver.hessian(
                        &Penalty { l1_ratio: 0.0, ..penalty.clone() },
                        &Request::exact(Some(GramForm::Full)),
                    )?;
                    (leave_one_out(work, &problem.objective, &solver.point, &hessian)?, &problem.objective)
                }
            };
            (loss, weight) = (loss + score * of.sums.weight + of.sums.saturated, weight + of.sums.weight);
        }
        let score = if loss.is_finite() { loss / weight } else { f64::MAX };
        Ok(Trial { alpha, score, coefficients: solvers[0].point.coefficients.clone() })
    };

    let mut trials: Vec<Trial> = Vec::new();
    let best = |trials: &[Trial]| {
        (0..trials.len()).fold(0, |best, at| if trials[at].score < trials[best].score { at } else { best })
    };
    let saturated = problem.control.saturated;
    for upwards in [false, true] {
        loop {
            if let Some(last) = trials.last() {
                let (since, least) = (trials.len() - 1 - best(&trials), trials[best(&trials)].score);
                let clearly_worse = last.score - least > 0.01 * (least - saturated).abs();
                let settled = upwards || last.alpha < range.all_in_play || clearly_worse && since >= 4;
                let at_end = if upwards { last.alpha * RATIO > range.highest } else { last.alpha < range.lowest };
                if at_end || (settled && since >= if clearly_worse || upwards { 2 } else { 3 }) {
                    break;
                }
            }
            trials.push(try_alpha(
                trials.last().map_or(range.start, |last| if upwards { last.alpha * RATIO } else { last.alpha / RATIO }),
            )?);
            let keep = best(&trials);
            trials
                .iter_mut()
                .enumerate()
                .filter(|trial| trial.0 != keep && layout.len() > SMALL)
                .for_each(|trial| trial.1.coefficients = Vec::new());
        }
        if !upwards {
            trials.reverse();
        }
    }
    trials.reverse();

    let chosen = best(&trials);
    let (alpha, coefficients) = (trials[chosen].alpha, trials[chosen].coefficients.clone());
    let end = if chosen == 0 {
        Some("largest: the features may say little about the target")
    } else {
        (chosen + 1 == trials.len()).then_some("smallest: the data may be free of noise")
    };
    let warning = end.map(|end| format!("the best alpha, {alpha:.2e}, lies at an end of the range tried, the {end}"));
    let path = AlphaPath {
        alphas: trials.iter().map(|trial| trial.alpha).collect(),
        scores: trials.iter().map(|trial| trial.score).collect(),
        method: ["leave-one-out", "held-out", "cross-validation"][folds.len().min(2)].into(),
        coefficients: trials
            .into_iter()
            .map(|trial| trial.coefficients)
            .filter(|_| layout.len() <= SMALL && problem.objective.basis.is_none())
            .collect(),
    };
    Ok(Choice { alpha, coefficients, path, warning })
}
