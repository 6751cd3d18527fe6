//! Chooses alpha and the blend on the rows that each member never saw.

use std::collections::HashSet;

use super::centers::{drawn, slopes};
use crate::kernel::pose::Guide;
use osculate_engine::design::{Design, Rows, Source, View};
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Outcome, Scores};
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use super::assemble::embedding;
use super::blend::{Blend, HeldScores};
use super::member::Member;
use crate::additive::Pilot;
use crate::encode::Encoder;
use crate::fit::{AlphaSearch, Prepared};
use crate::inference::MOST_RESIDUALS;
use crate::kernel::KernelSettings;
use crate::{Alpha, AlphaPath, Report, Result};

/// Where the blocks imply no alpha, the search starts where the curvature of so many rows equals the penalty.
const FIRST_ROWS: f64 = 1.0;
/// A member's machine need only rank alphas and blends, so it has fewer centres than the last one.
const ROWS_A_CENTER: usize = 16;
const FEWEST_CENTERS: usize = 500;

pub(super) struct Verdict {
    pub alpha: Alpha,
    pub blend: Blend,
    /// The share of the additive model's held-out loss that the blend saves.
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
    let search = Search { work, settings, encoder, total_weight, likely, candidates, is_compared: members.len() > 1 };
    let held = members.iter().map(|member| search.held_scores(member)).collect::<Result<Vec<_>>>()?;
    let mut verdict = judge(&held, members, search.candidates.is_empty());
    verdict.path.take_if(|_| !settings.alpha.is_chosen());
    Ok(verdict)
}

struct Search<'a, 'w> {
    work: &'a Work<'w>,
    settings: &'a KernelSettings,
    encoder: &'a Encoder,
    total_weight: f64,
    likely: f64,
    /// Empty if any alpha will do.
    candidates: Vec<f64>,
    is_compared: bool,
}

impl Search<'_, '_> {
    fn held_scores<'m>(&self, member: &'m Member) -> Result<HeldScores<'m>> {
        let Self { work, settings, .. } = *self;
        let Member { pilot, held, mean, .. } = member;
        let family = pilot.sharp_family;
        let outputs = family.outputs();
        let embedding = embedding(work, std::slice::from_ref(member), Pilot::OWN, &mean.fits[Pilot::OWN])?.0;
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
        let prepared = Prepared::of_points(work, self.encoder.with_family(family), embedding.clone(), points)?;
        let mut posed = settings.on_centers(work, &prepared, Some(&guide), &mut Report::default())?;
        posed.problem.control.observed = false;
        let objective = &posed.problem.objective;
        let on_kernel = RowObjective { view: View::of(Design::Kernel(posed.map.clone())), ..objective.clone() };
        let held_objective = on_kernel.on_rows(work, embedding.apply(held.slice(0..held.len())))?;

        let factor = self.total_weight / objective.sums.weight;
        let own: Vec<f64> = self.candidates.iter().map(|alpha| alpha * factor).collect();
        let mut search = AlphaSearch::new(&Alpha::Among(own));
        search.likely = Some(self.likely * factor);
        let scores = |rows: &RowObjective<'_>, coefficients: &[f64]| {
            let pass = Scores { coefficients: &objective.raw(coefficients), outputs };
            let scores = rows.sweep(work, &rows.view, &pass)?.0;
            Ok::<Vec<f64>, crate::Error>(
                (0..outputs).flat_map(|output| scores[output..].iter().step_by(outputs)).copied().collect(),
            )
        };
        let mut kernel = Vec::new();
        let best =
            search.visit(work, (&posed.problem, held_objective.clone()), self.is_compared, |alpha, coefficients| {
                kernel.push((self.nearest(alpha / factor), scores(&held_objective, coefficients)?));
                Ok(())
            })?;
        let mut all_slopes = slopes(family, &pilot.rows, &scores(objective, &best)?);
        all_slopes.extend(slopes(family, held, &scores(&held_objective, &best)?));

        let (constant, additive) = simple_scores(member, held, settings.options.fit_intercept);
        let included = -held_objective.excess(0.0) * held_objective.sums.weight;
        Ok(HeldScores {
            rows: held,
            family,
            constant,
            additive,
            kernel,
            included,
            saturated: held_objective.sums.saturated,
            slopes: all_slopes,
        })
    }

    /// Undoes the rounding of a member's own scale, so that members agree on their alphas to the bit.
    fn nearest(&self, alpha: f64) -> f64 {
        let distance = |candidate: &f64| (candidate - alpha).abs();
        let candidate = self.candidates.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        candidate.unwrap_or_else(|| self.likely * f64::from((alpha / self.likely) as f32))
    }
}

/// The scores that the constant and the additive model give some rows.
fn simple_scores(Member { pilot, mean, .. }: &Member, rows: &Rows<'_>, has_intercept: bool) -> (Vec<f64>, Vec<f64>) {
    let outputs = pilot.family.outputs();

    let scores = |values: &mut [f64]| {
        let intercepts = values.len() - outputs;
        values[intercepts..].iter_mut().for_each(|value| *value *= f64::from(has_intercept));
        pilot.scores(values, rows)
    };
    let mut shapes = mean.fits[Pilot::OWN].clone();
    let mut flat = [&vec![0.0; shapes.len() - outputs], &pilot.null[..]].concat();
    (scores(&mut flat), scores(&mut shapes))
}

/// Takes the mean of the alphas and the blends, each weighted by its likelihood on the held-out rows. On many rows that
/// is the best of them, and on few it does not chase their noise.
fn judge(held: &[HeldScores<'_>], members: &[Member], may_interpolate: bool) -> Verdict {
    let mut alphas: Vec<f64> = held[0].kernel.iter().map(|trial| trial.0).collect();
    alphas.retain(|&alpha| held.iter().all(|part| part.has(alpha)));
    alphas.sort_by(|a, b| b.total_cmp(a));
    let excess = |alpha: f64, blend: Blend| held.iter().map(|part| part.excess(alpha, blend)).sum::<f64>();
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
        .flat_map(|part| outcomes(part.rows, part.scores(best, blend)))
        .take(MOST_RESIDUALS as usize)
        .collect();
    let gain = 1.0 - excess(best, blend) / excess(best, Blend::ADDITIVE);
    Verdict { alpha: alpha.into(), blend, gain, path: Some(path), outcomes, slopes: held[0].slopes.clone() }
}

/// What a unit of log-likelihood is worth in a sum of the loss, whose least is given. At worst, the rows of a group or
/// a time count as one.
fn dispersion(held: &[HeldScores<'_>], pilot: &Pilot, least: f64) -> f64 {
    let rows = held.iter().map(|part| part.rows.len()).sum::<usize>() as f64;
    let positions = held.iter().flat_map(|part| part.rows.keys.positions.iter());
    let units = positions.map(|position| position.to_bits()).collect::<HashSet<u32>>().len();
    let inflation = if units > 0 { pilot.inflation.min(rows / units as f64) } else { 1.0 };
    inflation * if pilot.family.classifies() { pilot.dispersion / pilot.inflation } else { 2.0 * least / rows }
}

fn outcomes(rows: &Rows<'_>, scores: Vec<f64>) -> impl Iterator<Item = Outcome> {
    (0..rows.len()).map(move |row| Outcome { target: rows.targets[row], score: scores[row], weight: rows.weight(row) })
}
