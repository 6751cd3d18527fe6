//! The kernel that is learned from a raw table: an embedding of the rows, and a Matern kernel on their points.

mod adam;
mod assemble;
mod coordinate;
mod importance;
mod learn;
mod mean;
mod metric;
mod pool;

pub(super) use importance::importances;
use learn::Learner;
use osculate_engine::design::{Features, Rows};
use osculate_numerics::random::{generator, mix};
use osculate_numerics::work::{Event, Work};
use rand::seq::SliceRandom;

use crate::additive::Pilot;
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::{Encoding, Plan, Smooths};
use crate::fit::{Prepared, Splitter, prepare};
use crate::{Data, Error, Result};

/// Each column gets an additive term, which a bag of words has too many for.
const MOST_COLUMNS: usize = 5000;
/// Learning sees a sample, of as many rows in this range as keep a pass of the additive model to so many products.
const LEAST_SAMPLE_ROWS: f64 = 4000.0;
const MOST_SAMPLE_ROWS: f64 = 190_000.0;
const SAMPLE_PRODUCTS: f64 = 1e8;
/// The additive model couples no more columns than this with each other.
const COUPLED_COLUMNS: usize = 200;
/// The copies of the sample that are alive at once, and the share of the free memory that they may take.
const SAMPLE_COPIES: f64 = 4.0;
const SAMPLE_MEMORY: f64 = 0.3;
/// Held-out rows flatter a small alpha, as the additive part has seen them. So validation moves it by no more than the
/// first factor if the blocks were drawn from all the rows. With more rows the flattery fades, and the blocks know
/// less.
const SEARCH_FACTORS: [f64; 2] = [9.0, 1e5];
const STAGES: [&str; 3] = ["fitting the additive part", "learning the metric", "fitting the kernel machine"];

/// What is left of learning, beside the embedding in the encoder.
pub(crate) struct Learned {
    /// See `Function::smoothness`.
    pub smoothness: [f64; 2],
    /// The alpha that the blocks favour, times the total weight, and the factor by which validation may depart from it.
    pub penalty: Option<f64>,
    pub search_factor: f64,
    /// Some rows in a random order, as the embedding reads them.
    pub sample: Features<'static>,
}

/// The rows as their points.
pub(super) fn learn<'a>(work: &Work<'_>, data: Data<'a>, plan: Plan) -> Result<(Prepared<'a>, Learned)> {
    let seed = mix(plan.options.seed, 6);
    let raw = prepare(work, data, &Plan { smooths: Smooths::OfEveryVariable, ..plan }, true)?;
    // Learning is long, so what only a survey can tell is checked before it.
    Uses::new(Kind::LearnedKernel).with_if(Feature::SeveralTargets, !raw.targets.names.is_empty()).check()?;
    let columns = raw.encoder.encoding.inputs.len();
    if columns > MOST_COLUMNS {
        let problem =
            format!("'auto' takes {MOST_COLUMNS} columns at most, not {columns}: use 'rbf' or a linear model");
        return Err(Error::setting("kernel", problem));
    }
    let (sample, _memory) = sample(work, &raw, seed)?;
    work.notify(Event::Stage(STAGES[0]))?;
    let passes = work.passes();
    let pilot = Pilot::fit(work, &raw.encoder, sample, seed)?;
    // Its passes were over the sample alone.
    work.add_passes((work.passes() - passes) * (pilot.rows.len() as f64 / raw.rows as f64 - 1.0));
    let mut sample = pilot.rows.features.take(&(0..pilot.rows.len().min(*importance::ROWS.end())).collect::<Vec<_>>());

    work.notify(Event::Stage(STAGES[1]))?;
    let mut learner = Learner::new(&pilot, coordinate::candidates(&pilot, &raw.encoder.encoding));
    if learner.metric.len() > 0 {
        learner.learn(work, seed)?;
    }
    let mut encoding = Encoding::clone(&raw.encoder.encoding);
    let embedding = assemble::assemble(work, &pilot, &learner.metric, &learner.mean, &mut encoding)?;
    assemble::renumber(&mut sample, &raw.encoder.encoding, &encoding);
    let process = learner.process();
    let search_factor = SEARCH_FACTORS[usize::from(raw.rows > pool::MOST_ROWS)];
    let learned = Learned {
        smoothness: [process.linear, process.quadratic],
        penalty: learner.implied_penalty(),
        search_factor,
        sample,
    };

    work.notify(Event::Stage(STAGES[2]))?;
    Ok((raw.embedded(work, data, encoding, embedding)?, learned))
}

/// Rows that have weight, in a random order. They keep their own weights.
fn sample(
    work: &Work<'_>,
    raw: &Prepared<'_>,
    seed: u64,
) -> Result<(Rows<'static>, osculate_numerics::budget::Reserved)> {
    let columns = raw.encoder.encoding.inputs.len();
    let outputs = raw.encoder.response.family.outputs();
    let products = (columns * columns.min(COUPLED_COLUMNS) * outputs) as f64 / 2.0;
    let bytes = SAMPLE_COPIES * (12 * columns + 32) as f64;
    let wanted = (SAMPLE_PRODUCTS / products).clamp(LEAST_SAMPLE_ROWS, MOST_SAMPLE_ROWS).min(raw.rows as f64);
    let wanted = wanted.min(SAMPLE_MEMORY * work.memory.free() / bytes);
    let memory = work.memory.reserve(wanted * bytes, || "a sample of the rows".into())?;
    let mut share = wanted / raw.rows as f64;
    loop {
        let (rows, count) = raw.source.gather(work, &Splitter::sample(seed, share))?;
        // Most rows may have no weight.
        if 2.0 * count as f64 > wanted || share >= 1.0 {
            let mut order: Vec<usize> = (0..count).collect();
            order.shuffle(&mut generator(seed));
            return Ok((rows.take(&order), memory));
        }
        share = (2.0 * share).clamp(f64::EPSILON, 1.0);
    }
}
