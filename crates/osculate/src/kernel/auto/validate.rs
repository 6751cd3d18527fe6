//! Chooses alpha and the blend on the rows that each member never saw.

use std::collections::HashSet;
use std::sync::Arc;

use osculate_engine::design::{Design, Places, Rows, Source, View};
use osculate_engine::loss::{Dispersion, Family};
use osculate_engine::newton::State;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Outcome, Scores};
use osculate_engine::solve::Problem;
use osculate_numerics::simd::vector::{add_scaled, sum};
use osculate_numerics::work::Work;

use super::assemble::{embedding, used};
use super::blend::{Blend, HeldScores, Scored};
use super::centers::{drawn, slopes};
use super::mean::centred;
use super::member::Member;
use crate::additive::Pilot;
use crate::encode::{Encoder, RowEncoder};
use crate::fit::{AlphaSearch, Prepared};
use crate::inference::MOST_RESIDUALS;
use crate::kernel::pose::Guide;
use crate::kernel::{Centers, KernelSettings};
use crate::{Alpha, AlphaPath, Report, Result};

/// Where the blocks imply no alpha, the search starts where the curvature of so many rows equals the penalty.
const FIRST_ROWS: f64 = 1.0;
/// A member's machine need only rank alphas and blends, so it has fewer centres than the last one.
const ROWS_A_CENTER: usize = 16;
const FEWEST_CENTERS: usize = 500;

pub(super) struct Verdict {
    pub alpha: Alpha,
    pub blend: Blend,
    /// The share that the blend saves of the held-out loss of an additive model with no pairs, times the kernel's
    /// share.
    pub gain: f64,
    pub path: Option<AlphaPath>,
    pub outcomes: Vec<Outcome>,
    /// See `centers::slopes`. They are of the first member's training rows, and then of its held-out rows.
    pub slopes: Vec<f64>,
}

/// Alphas are those of all the data, which has `total_weight`. A member's rises as its weight falls.
pub(super) fn validate(
    work: &Work<'_>,
    settings: &KernelSettings,
    encoder: &Encoder,
    members: &[Member],
    total_weight: f64,
) -> Result<Verdict> {
    let of_member = |member: &Member| member.penalty.unwrap_or(FIRST_ROWS * member.pilot.row_curvature);
    let penalty = (members.iter().map(|member| of_member(member).ln()).sum::<f64>() / members.len() as f64).exp();
    let likely = Some(penalty / total_weight).filter(|alpha| alpha.is_normal()).unwrap_or(1.0);
    let candidates = match (&settings.alpha, settings.alpha.resolve(total_weight)?) {
        (Alpha::Among(alphas), _) => alphas.clone(),
        (_, given) => given.into_iter().collect(),
    };
    if members[0].held.len() == 0 {
        let alpha = if candidates.is_empty() { likely.into() } else { settings.alpha.clone() };
        return Ok(Verdict {
            alpha,
            blend: Blend::KERNEL,
            gain: 1.0,
            path: None,
            outcomes: Vec::new(),
            slopes: vec![1.0; members[0].pilot.rows.len()],
        });
    }
    let search = Search { settings, encoder, total_weight, likely, candidates, is_compared: members.len() > 1 };
    let scored =
        work.side_by_side(members.len(), true, |work, index| search.held_scores(work, &members[index], index == 0))?;
    let (held, slopes): (Vec<_>, Vec<_>) = scored.into_iter().unzip();
    let mut verdict = judge(&held, members, search.candidates.is_empty(), slopes.concat());
    verdict.path.take_if(|_| !settings.alpha.is_chosen());
    Ok(verdict)
}

struct Search<'a> {
    settings: &'a KernelSettings,
    encoder: &'a Encoder,
    total_weight: f64,
    likely: f64,
    /// Empty if any alpha will do.
    candidates: Vec<f64>,
    is_compared: bool,
}

impl Search<'_> {
    /// With its `Verdict::slopes`, if it `is_first`.
    fn held_scores<'m>(
        &self,
        work: &Work<'_>,
        member: &'m Member,
        is_first: bool,
    ) -> Result<(HeldScores<'m>, Vec<f64>)> {
        let settings = self.settings;
        let Member { pilot, held, mean, .. } = member;
        let family = pilot.kernel_family;
        let outputs = family.outputs();
        let alone = std::slice::from_ref(member);
        let shapes = &mean.fits[Pilot::OWN];
        let embedding = Arc::new(embedding(work, alone, Pilot::OWN, shapes, &used(alone, &[shapes]))?);
        let bytes = 8 * (pilot.rows.len() + 2 * held.len()) * embedding.stride();
        let _points = work.memory.reserve(bytes as f64, || "the learned coordinates of a sample".into())?;
        let points = embedding.apply(pilot.rows.slice(0..pilot.rows.len()));
        let of_pilot = slopes(family, &pilot.rows, &pilot.scores(&pilot.fits[Pilot::OWN], &pilot.rows));
        let count = (pilot.rows.len() / ROWS_A_CENTER).max(FEWEST_CENTERS);
        let guide = Guide {
            smoothness: member.smoothness,
            center_share: 1.0,
            centers: drawn(&points, &of_pilot, count, settings.options.seed),
        };
        let points = Source::Memory(points);
        let prepared = Prepared::new(
            work,
            RowEncoder { embedding: Some(embedding.clone()), ..self.encoder.with_family(family).into() },
            points,
            false,
        )?;
        // No model keeps these centres, so they may be rows.
        let settings = &KernelSettings { centers: Centers::Uniform, ..settings.clone() };
        let mut posed = settings.on_centers(work, &prepared, Some(&guide), &mut Report::default())?;
        posed.problem.control.observed = false;
        let objective = &posed.problem.objective;
        let on_kernel = RowObjective { view: View::of(Design::Kernel(posed.map.clone())), ..objective.clone() };
        let held_objective = on_kernel.on_rows(work, embedding.apply(held.slice(0..held.len())))?;

        let factor = self.total_weight / objective.sums.weight;
        let own: Vec<f64> = self.candidates.iter().map(|alpha| alpha * factor).collect();
        let search = AlphaSearch::new(&Alpha::Among(own));
        let scores = |rows: &RowObjective<'_>, coefficients: &[f64]| {
            let pass = Scores { coefficients: &objective.raw(coefficients), outputs };
            let scores = rows.sweep(work, &rows.view, &pass)?.0;
            Ok::<Vec<f64>, crate::Error>(
                (0..outputs).flat_map(|output| scores[output..].iter().step_by(outputs)).copied().collect(),
            )
        };
        let mut kernel = Vec::new();
        let likely = self.likely * factor;
        let best = search.walk_from(
            work,
            (&posed.problem, held_objective.clone()),
            likely,
            self.is_compared,
            |alpha, coefficients| {
                let (coefficients, family) = finished(work, &posed.problem, alpha, coefficients)?;
                kernel.push((
                    self.nearest(alpha / factor),
                    Scored { scores: scores(&held_objective, &coefficients)?, family },
                ));
                Ok(())
            },
        )?;
        let mut first_slopes = Vec::new();
        if is_first {
            first_slopes.extend(slopes(family, &pilot.rows, &scores(objective, &best)?));
            first_slopes.extend(slopes(family, held, &scores(&held_objective, &best)?));
        }

        let (constant, additive) = simple_scores(pilot, held, settings.options.fit_intercept);
        let exact = held_objective.smoothed(0.0).family;
        let scored = |scores: Vec<f64>, own: Family| Scored {
            scores,
            family: if own.thresholds().is_some() { own } else { exact },
        };
        let included = -held_objective.excess(0.0) * held_objective.sums.weight;
        let held_scores = HeldScores {
            rows: held,
            constant: scored(constant, self.encoder.response.family),
            additive: scored(additive, pilot.paired.family),
            unpaired: scored(pilot.scores(&pilot.fits[Pilot::OWN], held), family),
            kernel,
            included,
            saturated: held_objective.sums.saturated,
        };
        Ok((held_scores, first_slopes))
    }

    /// Undoes the rounding of a member's own scale, so that members agree on their alphas to the bit.
    fn nearest(&self, alpha: f64) -> f64 {
        let distance = |candidate: &f64| (candidate - alpha).abs();
        let candidate = self.candidates.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        candidate.unwrap_or_else(|| self.likely * f64::from((alpha / self.likely) as f32))
    }
}

/// The walk holds the thresholds of ordered classes still, and smooths a quantile's kink. The last fit does neither,
/// and that is the fit to judge.
fn finished(work: &Work<'_>, problem: &Problem<'_>, alpha: f64, coefficients: &[f64]) -> Result<(Vec<f64>, Family)> {
    let family = problem.objective.family;
    if family.thresholds().is_none() && family.quantile().is_none() {
        return Ok((coefficients.to_vec(), family));
    }
    let mut problem = Problem {
        objective: problem.objective.smoothed(0.0),
        penalty: problem.penalty.with_alpha(alpha),
        ..problem.clone()
    };
    let found = problem.minimise(work, Some(State::at(coefficients.to_vec())), &mut Vec::new())?;
    Ok((found.point.coefficients, problem.objective.family))
}

/// The scores that the constant and the additive model give some rows.
fn simple_scores(pilot: &Pilot, rows: &Rows<'_>, has_intercept: bool) -> (Vec<f64>, Vec<f64>) {
    let outputs = pilot.family.outputs();

    let scores = |values: &mut [f64]| {
        let intercepts = values.len() - outputs;
        values[intercepts..].iter_mut().for_each(|value| *value *= f64::from(has_intercept));
        pilot.scores(values, rows)
    };
    let mut shapes = centred(pilot, &pilot.paired.shapes).0;
    let mut flat = [&vec![0.0; shapes.len() - outputs], &pilot.null[..]].concat();
    let mut additive = Vec::new();
    pilot.paired.surfaces.scores(&rows.features, outputs, &mut Places::default(), &mut additive);
    add_scaled(&mut additive, 1.0, &scores(&mut shapes));
    (scores(&mut flat), additive)
}

/// Takes the mean of the alphas and the blends, each weighted by its likelihood on the held-out rows. On many rows that
/// is the best of them, and on few it does not chase their noise.
fn judge(held: &[HeldScores<'_>], members: &[Member], may_interpolate: bool, slopes: Vec<f64>) -> Verdict {
    let mut alphas: Vec<f64> = held[0].kernel.iter().map(|trial| trial.0).collect();
    alphas.retain(|&alpha| held.iter().all(|part| part.has(alpha)));
    alphas.sort_by(|a, b| b.total_cmp(a));
    let excess =
        |alpha: f64, blend: Blend| held.iter().map(|part| part.excess(&part.blended(alpha, blend))).sum::<f64>();
    let trials: Vec<(f64, Blend, f64)> =
        alphas.iter().flat_map(|&alpha| Blend::all().map(move |blend| (alpha, blend, excess(alpha, blend)))).collect();
    let least = trials.iter().map(|trial| trial.2).fold(f64::MAX, f64::min);
    let dispersion = dispersion(held, &members[0].pilot, least).max(f64::MIN_POSITIVE);
    let chances: Vec<f64> =
        trials.iter().map(|(_, blend, loss)| ((least - loss) / dispersion - blend.prior_cost()).exp()).collect();
    let mean = |of: &dyn Fn(&(f64, Blend, f64)) -> f64| {
        trials.iter().zip(&chances).map(|(trial, chance)| chance * of(trial)).sum::<f64>() / sum(&chances)
    };
    let blend = Blend { kernel: mean(&|trial| trial.1.kernel), additive: mean(&|trial| trial.1.additive) };
    let blend = if sum(&chances) > 0.0 { blend } else { Blend::KERNEL };
    let best = alphas.iter().copied().min_by(|&a, &b| excess(a, blend).total_cmp(&excess(b, blend))).unwrap_or(1.0);
    let alpha =
        Some(mean(&|trial| trial.0.ln()).exp()).filter(|alpha| may_interpolate && alpha.is_normal()).unwrap_or(best);

    let weight: f64 = held.iter().map(|part| sum(&part.rows.weights)).sum();
    let saturated: f64 = held.iter().map(|part| part.saturated).sum();

    let path = AlphaPath {
        scores: alphas.iter().map(|&alpha| (excess(alpha, blend) + saturated) / weight).collect(),
        alphas,
        method: if held.len() > 1 { "cross-validation" } else { "held-out" }.into(),
        ..AlphaPath::default()
    };
    let outcomes = held
        .iter()
        .flat_map(|part| outcomes(part.rows, part.blended(best, blend).scores))
        .take(MOST_RESIDUALS as usize)
        .collect();
    let gain = 1.0 - excess(best, blend) / held.iter().map(|part| part.excess(&part.unpaired)).sum::<f64>();
    Verdict { alpha: alpha.into(), blend, gain: gain * blend.kernel, path: Some(path), outcomes, slopes }
}

/// What a unit of log-likelihood is worth in a sum of the loss, whose least is given. At worst, the rows of a group or
/// a time count as one.
fn dispersion(held: &[HeldScores<'_>], pilot: &Pilot, least: f64) -> f64 {
    let rows = held.iter().map(|part| part.rows.len()).sum::<usize>() as f64;
    let positions = held.iter().flat_map(|part| part.rows.keys.positions.iter());
    let units = positions.map(|position| position.to_bits()).collect::<HashSet<u32>>().len();
    let inflation = if units > 0 { pilot.inflation.min(rows / units as f64) } else { 1.0 };
    let is_robust = matches!(pilot.family.with(|loss| loss.dispersion()), Dispersion::Sandwich);
    inflation
        * if pilot.family.classifies() || is_robust { pilot.dispersion / pilot.inflation } else { 2.0 * least / rows }
}

fn outcomes(rows: &Rows<'_>, scores: Vec<f64>) -> impl Iterator<Item = Outcome> {
    (0..rows.len()).map(move |row| Outcome { target: rows.targets[row], score: scores[row], weight: rows.weight(row) })
}
