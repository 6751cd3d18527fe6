//! The kernel that is learned from a raw table: an embedding of the rows, and a Matern kernel on their points.
//!
//! Each of a few *members* learns an embedding without one part of the rows. Those parts choose alpha, and the blend of
//! the kernel machine with simpler models. The members' embeddings are then joined, and all the rows are fitted.

mod adam;
mod assemble;
mod blend;
mod centers;
mod coordinate;
mod counts;
mod importance;
mod learn;
mod levels;
mod mean;
mod member;
mod metric;
mod pool;
mod sample;
mod trend;
mod validate;

use std::collections::BTreeSet;
use std::sync::Arc;

use blend::Blend;
use coordinate::candidates;
pub(super) use importance::importances;
use member::Member;
use osculate_engine::design::{Embedding, Features, Rows};
use osculate_engine::loss::Family;
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::Outcome;
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::budget::Reserved;
use osculate_numerics::random::mix;
use osculate_numerics::simd::vector::{add_scaled, scale};
use osculate_numerics::work::{Event, Work};
use sample::Sample;
use trend::Trends;

use super::KernelSettings;
use super::blended::ROWS_A_CENTER;
use super::pose::Guide;
use crate::additive::{Pilot, prepare_smooths};
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::{Plan, Response, RowEncoder, Smooths};
use crate::fit::{Part, Prepared, Splitter};
use crate::inference::HeldOut;
use crate::{Alpha, AlphaPath, Data, Error, Result};

/// Each column gets an additive term, which a bag of words has too many for.
const MOST_COLUMNS: usize = 5000;
/// Further parts are held out, each by a member of its own, until they have this many rows.
const ENOUGH_HELD_ROWS: usize = 800;
/// A class says less than a number does, so a metric learned from classes is noisy, and gains more from a second
/// member.
const FEWEST_OF_CLASSES: usize = 2;
/// The default number of centres is seldom above this.
const MOST_CENTERS: usize = 4000;
/// The share of the free memory, up to so many bytes, for the embeddings and for what the allocator keeps of each
/// member's matrices once they are freed.
const LEFTOVER: f64 = 0.35;
const MOST_LEFTOVER_BYTES: f64 = 5e7;
/// An additive model with less than this share of the blend is not worth its pairs.
const IDLE_SHARE: f64 = 0.05;
const STAGES: [&str; 4] =
    ["fitting the additive part", "learning the metric", "validating", "fitting the kernel machine"];

/// What is left of learning, beside the embedding that the rows were encoded with.
pub(crate) struct Learned {
    pub guide: Guide,
    pub alpha: Alpha,
    /// If held-out rows chose it.
    pub path: Option<AlphaPath>,
    /// The embedding of the blended model.
    pub embedding: Arc<Embedding>,
    blend: Blend,
    /// What the simpler models add to the intercepts, and their losses: the additive model's, and the constant's.
    intercepts: Vec<f64>,
    families: [Family; 2],
    /// What the blend made of the rows that were held out, for a model of one score.
    outcomes: Vec<Outcome>,
    /// Those rows as the embedding reads them, if intervals are wanted.
    held: Rows<'static>,
    /// Some rows in a random order, as the embedding reads them.
    pub sample: Features<'static>,
    _leftover: Option<Reserved>,
}

impl Learned {
    /// From the coefficients of the centres and any intercepts, to those of the blend.
    pub fn blend(&self, coefficients: &mut [f64]) {
        scale(coefficients, self.blend.kernel);
        let first = coefficients.len() - self.intercepts.len();
        add_scaled(&mut coefficients[first..], 1.0, &self.intercepts);
    }

    pub fn held_out(&self, response: &Response) -> HeldOut {
        let mut held_out = HeldOut::default();
        held_out.add(response, &self.held, &self.outcomes);
        held_out
    }

    /// From the loss that the kernel machine ended with, to that of the blend.
    pub fn family(&self, of_kernel: Family) -> Family {
        self.blend.family([of_kernel, self.families[0], self.families[1]])
    }
}

/// The rows as their points.
pub(super) fn learn<'a>(
    work: &Work<'_>,
    settings: &KernelSettings,
    data: Data<'a>,
    plan: Plan,
) -> Result<(Prepared<'a>, Learned)> {
    let seed = mix(plan.options.seed, 6);
    let raw = prepare_smooths(work, data, &Plan { smooths: Smooths::OfEveryVariable, ..plan })?;
    check(&raw)?;
    let mut sample = Sample::new(work, &raw, seed)?;
    let leftover = work.memory.try_reserve((LEFTOVER * work.memory.free()).min(MOST_LEFTOVER_BYTES));
    let passes = work.passes();

    work.notify(Event::Stage(STAGES[0]))?;
    let mut encoder = raw.encoder.clone();
    let counts = counts::as_counts(work, &raw, &sample.rows, seed)?;
    let is_tempered = counts.as_ref().is_some_and(|counts| counts.is_tempered);
    if let Some(counts) = counts {
        (sample.rows, encoder.response.family) = (counts.rows, Family::Poisson);
    }
    let mut prepared = raw.on_rows(work, sample.rows.slice(0..sample.rows.len()))?;
    prepared.encoder = encoder.clone();
    let whole = Pilot::of_sample(work, &prepared, seed)?;
    let parts = parts(work, settings, &prepared)?;

    work.notify(Event::Stage(STAGES[1]))?;
    let count = parts.len();
    let learn = |work: &Work<'_>, index: usize| {
        let (training, held) = &parts[index];
        let held = held.as_ref().map_or(Ok(Rows::default()), |held| held.gather(work, 1.0, 0))?;
        let seed = mix(seed, index as u64);
        let pilot = whole.of_part(work, &encoder, training.gather(work, 1.0, 0)?, seed)?;
        Member::learn(
            work,
            candidates(&pilot, &whole, &raw.encoder.encoding),
            pilot,
            held,
            (count, settings.effort),
            seed,
        )
    };
    let members = work.side_by_side(count, true, learn)?;
    drop(parts);

    work.notify(Event::Stage(STAGES[2]))?;
    let mut verdict = validate::validate(work, settings, &encoder, &members, sample.total_weight)?;
    if is_tempered {
        // Only the last fit has the true loss, so it must find the size of the effects by itself.
        (verdict.blend, verdict.alpha, verdict.path) = (Blend::KERNEL, settings.alpha.clone(), None);
    }
    let paired = whole.with_pairs(work, &prepared, found_pairs(&members, verdict.blend), seed)?;
    drop(prepared);
    // Those passes were over the sample alone.
    work.add_passes((work.passes() - passes) * ((sample.rows.len() as f64 / raw.rows as f64).min(1.0) - 1.0));

    let mut shown = sample.rows.features.take(&(0..sample.rows.len().min(*importance::ROWS.end())).collect::<Vec<_>>());
    let families = [paired.family, raw.encoder.response.family];
    let joined = assemble::joined(work, (&whole, paired), &members, verdict.blend, &shown)?;
    let trends = Trends::new(&whole, &raw.encoder.encoding);
    trends.renumber(&mut shown);

    let mut all_held = Rows::default();
    if settings.options.intervals {
        members.iter().for_each(|member| all_held.append(&member.held));
        trends.renumber(&mut all_held.features);
    }
    let Member { pilot, held, .. } = &members[0];
    let mut rows = pilot.rows.slice(0..pilot.rows.len());
    rows.append(held);
    let features =
        centers::drawn(&rows, &verdict.slopes, ROWS_A_CENTER * settings.n_centers.unwrap_or(MOST_CENTERS), seed);
    let guide = Guide {
        smoothness: [0, 1].map(|at| members.iter().map(|member| member.smoothness[at]).sum::<f64>() / count as f64),
        center_share: centers::share(verdict.gain),
        centers: joined.embedding.apply(Rows { features, ..Rows::default() }).features,
    };
    let learned = Learned {
        guide,
        alpha: verdict.alpha,
        path: verdict.path,
        embedding: trends.extend(&joined.blended).into(),
        blend: verdict.blend,
        families,
        intercepts: if settings.options.fit_intercept { joined.intercepts } else { Vec::new() },
        outcomes: verdict.outcomes,
        held: all_held,
        sample: shown,
        _leftover: leftover,
    };
    let embedding = trends.extend(&joined.embedding);
    let encoding = trends.encoding();
    let as_points = |encoder: &mut RowEncoder| {
        encoder.encoder.encoding = encoding.into();
        encoder.embedding = Some(embedding.into());
    };
    drop((members, sample));
    work.notify(Event::Stage(STAGES[3]))?;
    // A baseline hazard is measured under the blend, whose points are others.
    let is_last = !raw.encoder.response.family.has_risk_sets();
    Ok((raw.encoded_again(work, data, is_last, as_points)?, learned))
}

/// The pairs that any member found, unless the blend has little use for them.
fn found_pairs(members: &[Member], blend: Blend) -> Vec<[usize; 2]> {
    let found = members.iter().flat_map(|member| &member.pilot.paired.pairs).filter(|_| blend.additive > IDLE_SHARE);
    BTreeSet::from_iter(found.copied()).into_iter().collect()
}

/// Learning is long, so what only a survey can tell is checked before it.
fn check(raw: &Prepared<'_>) -> Result<()> {
    let columns = raw.encoder.encoding.inputs.len();
    if columns > MOST_COLUMNS {
        let problem =
            format!("'auto' takes {MOST_COLUMNS} columns at most, not {columns}: use 'rbf' or a linear model");
        return Err(Error::setting("kernel", problem));
    }
    Uses::new(Kind::LearnedKernel).with_if(Feature::SeveralTargets, !raw.targets.names.is_empty()).check()
}

/// Each member's training rows and held-out rows. Where no row can be spared, one member has them all.
fn parts<'a>(
    work: &Work<'_>,
    settings: &KernelSettings,
    sample: &Prepared<'a>,
) -> Result<Vec<(RowObjective<'a>, Option<RowObjective<'a>>)>> {
    let objective = sample.objective(work, true)?;
    let penalty = Penalty::none(objective.layout);
    let problem = Problem::new(work, objective, penalty, settings.options.control(0.0))?;
    let mut parts = Vec::new();
    let mut held_rows = 0;
    for Part { training, held } in Splitter::all_parts(work, &problem, sample)? {
        if held_rows < ENOUGH_HELD_ROWS || (problem.objective.family.classifies() && parts.len() < FEWEST_OF_CLASSES) {
            held_rows += held.sums.rows;
            parts.push((training, Some(held)));
        }
    }
    if parts.is_empty() {
        parts.push((problem.objective, None));
    }
    Ok(parts)
}
