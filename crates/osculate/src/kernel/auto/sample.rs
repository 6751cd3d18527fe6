//! The rows from which a kernel is learned: a sample in a random order, with a row for each observation.

use osculate_engine::design::Rows;
use osculate_numerics::budget::Reserved;
use osculate_numerics::random::{generator, uniform};
use osculate_numerics::work::Work;
use rand::seq::SliceRandom;

use crate::Result;
use crate::fit::{Prepared, Splitter};

/// It has as many rows in this range as keep a pass of the additive model to so many products.
const LEAST_ROWS: f64 = 4000.0;
const MOST_ROWS: f64 = 190_000.0;
const PRODUCTS: f64 = 1e8;
/// The additive model couples no more columns than this with each other.
const COUPLED_COLUMNS: usize = 200;
/// The copies of the sample that are alive at once, and the share of the free memory that they may take.
const COPIES: f64 = 5.0;
const MEMORY: f64 = 0.3;

pub(super) struct Sample {
    /// They all have weight, in the unit of the data's.
    pub rows: Rows<'static>,
    /// The weight of all the data.
    pub total_weight: f64,
    _memory: Reserved,
}

impl Sample {
    pub fn new(work: &Work<'_>, raw: &Prepared<'_>, seed: u64) -> Result<Self> {
        let objective = raw.objective(work, true)?;
        let total_weight = objective.sums.weight;
        let repeats = raw.repeats(work, &objective)?;
        let are_counted = repeats.are_counts(objective.sums.rows, total_weight);
        let columns = raw.encoder.encoding.inputs.len();
        let products = (columns * columns.min(COUPLED_COLUMNS) * objective.layout.outputs) as f64 / 2.0;
        let bytes = COPIES * (12 * columns + 32) as f64;
        let wanted = (PRODUCTS / products)
            .clamp(LEAST_ROWS, MOST_ROWS)
            .min(if are_counted { total_weight } else { raw.rows as f64 })
            .min(MEMORY * work.memory.free() / bytes);
        let memory = work.memory.reserve(wanted * bytes, || "a sample of the rows".into())?;

        let mut rows = draw(work, raw, wanted, seed)?;
        if let Some(weights) = repeats.merged_weights(&rows) {
            rows.weights = weights.into();
        }
        let mut order: Vec<usize> = (0..rows.len()).filter(|&row| rows.weight(row) > 0.0).collect();
        if are_counted {
            let share = (wanted / order.iter().map(|&row| rows.weight(row)).sum::<f64>()).min(1.0);
            let copies = |row: usize| (share * rows.weight(row) + uniform(seed, row as u64)) as usize;
            order = order.into_iter().flat_map(|row| std::iter::repeat_n(row, copies(row))).collect();
            rows.weights.to_mut().fill(1.0);
        }
        order.shuffle(&mut generator(seed));
        Ok(Self { rows: rows.take(&order), total_weight, _memory: memory })
    }
}

fn draw(work: &Work<'_>, raw: &Prepared<'_>, wanted: f64, seed: u64) -> Result<Rows<'static>> {
    let mut share = wanted / raw.rows as f64;
    loop {
        let (rows, count) = raw.source.gather(work, &Splitter::sample(seed, share))?;
        // Most rows may have no weight.
        if 2.0 * count as f64 > wanted || share >= 1.0 {
            return Ok(rows);
        }
        share = (2.0 * share).clamp(f64::EPSILON, 1.0);
    }
}
