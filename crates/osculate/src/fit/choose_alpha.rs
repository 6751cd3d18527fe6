//! Chooses the penalty along a warm-started path, by the estimated loss on new rows.

use super::repeats::Repeats;
use super::validation::{Splitting, Validation, folds};
use super::{Prepared, Problem};
use crate::design::Rows;
use crate::objective::Objective;
use crate::simd::vector::sum;
use crate::work::Work;
use crate::{AlphaPath, Report, Result};

/// Two values a decade.
pub(super) const RATIO: f64 = 3.162_277_660_168_379_5;
/// Forty decades, which no range of scales that double precision can fit together goes beyond.
const MOST_TRIALS: usize = 80;
/// A score this share of the best loss above it is clearly worse.
const CLEARLY: f64 = 0.01;
/// One trial that is worse by this share ends a walk, as no noise explains that.
const FAR_WORSE: f64 = 0.05;
/// The best alpha is refined so many times, while that promises this share of its loss: by leave-one-out, and
/// on held-out rows, whose trials are dearer and noisier.
const REFINEMENTS: usize = 3;
const WORTH_REFINING: [f64; 2] = [2e-4, 2e-3];
/// A loss below this share of the null model's is as good as free of noise.
const NOISELESS: f64 = 1e-4;
/// Paths keep the coefficients of linear models up to this size, in no more than this share of the free memory. Each
/// takes many times its size on the way to the caller.
const MOST_KEPT: usize = 100_000;
const KEPT_MEMORY: f64 = 0.02;
/// Bytes for each row while copies are merged: its fingerprints, its number and its new weight.
const MERGING_BYTES: f64 = 32.0;

struct Trial {
    alpha: f64,
    score: f64,
    coefficients: Vec<f64>,
}

/// Where the search starts, and how far it may go each way.
pub(super) struct Range {
    pub start: f64,
    pub highest: f64,
    pub lowest: f64,
    /// Above this, some columns are still switched off by the penalty, and a flat stretch proves nothing.
    pub all_in_play: f64,
}

pub(super) fn range(work: &Work<'_>, problem: &Problem<'_>) -> Result<Range> {
    let (objective, penalty, layout) = (&problem.objective, &problem.penalty, problem.objective.layout);
    let rows = objective.sums.rows as f64;
    // A robust loss may have next to no curvature at the null model.
    let pull = problem.null.slope_size.powi(2) / (2.0 * problem.null.loss).max(f64::MIN_POSITIVE);
    let curvature = sum(&problem.null.curvature).max(0.1 * pull).max(1e-100) / layout.outputs as f64;
    let size = |feature: usize| curvature * objective.profile.variance(feature) * penalty.unit(feature).powi(2);
    let mut sizes: Vec<f64> = (0..layout.features).map(size).filter(|&size| size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let Some(&least) = sizes.first() else {
        // Every feature is constant, so every alpha gives the same model.
        return Ok(Range { start: 1.0, highest: 1.0, lowest: RATIO, all_in_play: RATIO });
    };
    let (median, total) = (sizes[sizes.len() / 2], sum(&sizes));
    if objective.basis.is_some() {
        if let Some((start, doubt)) = problem.likely_alpha.filter(|likely| likely.0.is_normal()) {
            return Ok(Range {
                start,
                highest: RATIO * doubt * start,
                lowest: start / doubt,
                all_in_play: f64::INFINITY,
            });
        }
        let start = median * (10.0 / rows).min(1e-2);
        return Ok(Range { start, highest: 10.0 * median, lowest: 1e-11 * median, all_in_play: start });
    }
    if penalty.selects() {
        let gradient = objective.evaluate(work, problem.null.coefficients.clone())?.gradient;
        let highest = penalty.emptying_alpha(&gradient, 1e-3).max(1e-100) * 1.001;
        let all_in_play = highest * (least / total * sizes.len() as f64).sqrt().min(1.0);
        return Ok(Range { start: highest, highest, lowest: 1e-6 * all_in_play, all_in_play });
    }
    // The best ridge is near the curvature, times columns over rows, over the signal-to-noise ratio.
    let start = (30.0 * median * sizes.len() as f64 / rows).min(total);
    Ok(Range { start, highest: 100.0 * total, lowest: 1e-8 * least.min(start), all_in_play: least.max(1e-6 * median) })
}

/// Puts the best alpha and the path in the report, and returns coefficients near its optimum.
pub(super) fn choose_alpha(
    work: &Work<'_>,
    problem: &Problem<'_>,
    prepared: &Prepared<'_>,
    report: &mut Report,
) -> Result<Vec<f64>> {
    let Some((compacted, used)) = problem.compacted(work)? else { return choose(work, problem, prepared, report) };
    let start = choose(work, &compacted, prepared, report)?;
    if let Some(path) = &mut report.path {
        let is_kept = problem.objective.layout.len() <= MOST_KEPT;
        path.coefficients = path.coefficients.iter().filter(|_| is_kept).map(|found| used.expand(found)).collect();
    }
    Ok(used.expand(&start))
}

fn choose(work: &Work<'_>, problem: &Problem<'_>, prepared: &Prepared<'_>, report: &mut Report) -> Result<Vec<f64>> {
    let (objective, repeats) = (&problem.objective, problem.repeats(work, prepared)?);
    if matches!(repeats, Repeats::Copies | Repeats::Multiple(_)) {
        report
            .notes
            .push("some rows are copies of others, so they were held out together while alpha was chosen".into());
    }
    let room =
        work.memory.try_reserve(MERGING_BYTES * objective.all_rows as f64).filter(|_| repeats != Repeats::Separate);
    let weights = prepared.source.in_memory().filter(|_| room.is_some()).and_then(|rows| repeats.merged_weights(rows));
    let (mut merged, mut class_rows) = (problem.clone(), prepared.class_rows.clone());
    let by_features = repeats == Repeats::Copies && weights.is_none();
    if let Some((weights, rows)) = weights.zip(objective.source.in_memory()) {
        class_rows.fill(0);
        let classes = rows.targets.iter().zip(&weights).filter(|row| *row.1 > 0.0 && objective.family.classifies());
        classes.for_each(|(&class, _)| class_rows[class as usize] += 1);
        merged.objective = objective.on_rows(work, Rows { weights: weights.into(), ..rows.slice(0..rows.len()) })?;
    }
    let size = objective.layout.len();
    let _copies =
        work.memory.reserve(16.0 * size as f64, || format!("the best of the models of {size} coefficients"))?;
    let splitting = Splitting { class_rows: &class_rows, by_features, positions: prepared.positions.as_ref() };
    let (range, folds) = (range(work, &merged)?, folds(work, &merged, &splitting)?);
    let fits = (8 * size * MOST_TRIALS / 4) as f64 <= KEPT_MEMORY * work.memory.free();
    let keeps = objective.basis.is_none() && size <= MOST_KEPT && fits;
    let mut validation = Validation::new(work, &merged, &folds, repeats)?;
    let mut trials = Vec::new();
    for &alpha in &problem.candidates {
        try_alpha(&mut validation, alpha, keeps, &mut trials)?;
    }
    if trials.is_empty() {
        trials = walk(&mut validation, &range, problem.control.saturated, keeps)?;
        refine(&mut validation, problem.control.saturated, keeps, &mut trials)?;
    }

    let (chosen, count) = (best(&trials), trials.len());
    let Trial { alpha, score, ref coefficients } = trials[chosen];
    let end = match chosen {
        _ if !problem.candidates.is_empty() || validation.starts_near_best() => None,
        0 => Some("largest: the features may say little about the target"),
        _ if chosen + 1 == count && score - problem.control.saturated < NOISELESS * problem.null.loss => {
            Some("smallest: the data may be free of noise")
        }
        _ => None,
    };
    report
        .warnings
        .extend(end.map(|end| format!("the best alpha, {alpha:.2e}, lies at an end of the range tried, the {end}")));
    let start = coefficients.clone();
    report.alpha = alpha;
    report.path = Some(AlphaPath {
        alphas: trials.iter().map(|trial| trial.alpha).collect(),
        scores: trials.iter().map(|trial| trial.score).collect(),
        method: validation.method().into(),
        coefficients: trials.into_iter().map(|trial| trial.coefficients).filter(|_| keeps).collect(),
        steps: validation.steps,
    });
    Ok(start)
}

fn best(trials: &[Trial]) -> usize {
    (0..trials.len()).fold(0, |best, at| if trials[at].score < trials[best].score { at } else { best })
}

/// Adds a trial. Unless it `keeps_all`, only the best one keeps its coefficients.
fn try_alpha(validation: &mut Validation<'_, '_>, alpha: f64, keeps_all: bool, trials: &mut Vec<Trial>) -> Result<()> {
    trials.push(Trial { alpha, score: validation.score(alpha)?, coefficients: validation.coefficients().to_vec() });
    let keep = best(trials);
    if keep + 1 == trials.len() {
        validation.mark();
    }
    let others = trials.iter_mut().enumerate().filter(|trial| trial.0 != keep && !keeps_all);
    others.for_each(|trial| trial.1.coefficients = Vec::new());
    Ok(())
}

/// How far the lowest point of the parabola through three (alpha, score) is from the middle one, in the logarithm of
/// alpha. `None` if it promises too little of the `loss` there.
pub(super) fn vertex([above, middle, below]: [(f64, f64); 3], loss: f64, is_held_out: bool) -> Option<f64> {
    let chord = |(alpha, score): (f64, f64)| {
        let distance = (alpha / middle.0).ln();
        (distance, (score - middle.1) / distance)
    };
    let ((up, rise), (down, fall)) = (chord(above), chord(below));
    let bend = (rise - fall) / (up - down);
    let shift = 0.5 * (up - rise / bend);
    (bend * shift * shift > WORTH_REFINING[usize::from(is_held_out)] * loss.abs() && bend.is_finite()).then_some(shift)
}

/// Tries the lowest point of the parabola through the best trial and its neighbours.
fn refine(validation: &mut Validation<'_, '_>, saturated: f64, keeps_all: bool, trials: &mut Vec<Trial>) -> Result<()> {
    for _ in 0..REFINEMENTS {
        let at = best(trials);
        let Some(three) = at.checked_sub(1).and_then(|first| trials[first..].first_chunk::<3>()) else { break };
        let points = three.each_ref().map(|trial| (trial.alpha, trial.score));
        let Some(shift) = vertex(points, points[1].1 - saturated, validation.holds_out()) else { break };
        let alpha = points[1].0 * shift.exp();
        validation.return_to_mark()?;
        try_alpha(validation, alpha, keeps_all, trials)?;
        trials[at..].rotate_right(1);
        trials.swap(at, at + usize::from(shift < 0.0));
    }
    Ok(())
}

/// Goes down and then up until the score has risen on both sides of its best. Returns the trials, largest alpha first.
fn walk(validation: &mut Validation<'_, '_>, range: &Range, saturated: f64, keeps_all: bool) -> Result<Vec<Trial>> {
    let mut trials: Vec<Trial> = Vec::new();
    for upwards in [false, true] {
        while trials.len() < MOST_TRIALS {
            if let Some(last) = trials.last() {
                let (since, least) = (trials.len() - 1 - best(&trials), trials[best(&trials)].score);
                let clearly_worse = last.score - least > CLEARLY * (least - saturated).abs();
                let settled = upwards || last.alpha < range.all_in_play || clearly_worse && since >= 4;
                let at_end = if upwards { last.alpha * RATIO > range.highest } else { last.alpha < range.lowest };
                let patience = match () {
                    () if last.score - least > FAR_WORSE * (least - saturated).abs() => 1,
                    () if validation.starts_near_best() || (clearly_worse && validation.is_dear()) => 1,
                    () if clearly_worse || upwards => 2,
                    () => 3,
                };
                if at_end || (settled && since >= patience) {
                    break;
                }
            }
            let alpha =
                trials.last().map_or(range.start, |last| if upwards { last.alpha * RATIO } else { last.alpha / RATIO });
            try_alpha(validation, alpha, keeps_all, &mut trials)?;
        }
        trials.reverse();
    }
    Ok(trials)
}
