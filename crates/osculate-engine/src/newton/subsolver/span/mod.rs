//! Newton steps in the span of the rows, for sparse data with more columns than rows.
//!
//! The intercept and the most frequent columns U keep their coefficients b. Under a ridge, those of the rare columns R
//! are a combination a of the rows, and scores are U b + K a with K = R R'. Rare columns seldom meet, so K is nearly
//! its diagonal. That eliminates a row by row, and leaves a small exact Hessian for b. Each step then minimises F
//! itself over that direction and the last few, which needs no product with the rows. docs/method.md has the algebra.

mod block;
mod direction;
mod products;
mod search;

use block::Block;
use osculate_numerics::budget::Reserved;
use osculate_numerics::work::Work;

use super::{Approach, Subsolver, steps_allowed};
use crate::design::{Layout, Rows};
use crate::loss::Family;
use crate::newton::{Newton, allowed_gap};
use crate::objective::{FEW_ROWS, Kind, ROUNDING};
use crate::penalty::Penalty;
use crate::precondition::Preconditioner;
use crate::{Result, StepValues};

/// The Hessian of f frequent columns costs f^2 for each row. So many times the row's own entries make it cost about
/// half a product with the rows: for one output, and for several, which share the reading of an entry.
const SQUARED_FREQUENT: [f64; 2] = [20.0, 2.0];
/// The directions that a step is chosen among, for one output and for several.
const DIRECTIONS: [usize; 2] = [12, 4];
/// Rows shorter than this share too much with each other for K to be near its diagonal.
const LEAST_ENTRIES: f64 = 20.0;
/// Nor is it near if one rare column gives K an eigenvalue of more than this many times its mean diagonal.
const MOST_COUPLING: f64 = 40.0;

/// The bound on the gap is first looked at when a step gains this share of the gap allowed, and must come below it with
/// the second share to spare.
const FIRST_LOOK: f64 = 0.03;
const SAFETY: f64 = 0.7;
/// A step that gains less than this share of what the last did may have had a direction that leads nowhere.
const SUDDEN_FALL: f64 = 2e-3;

pub(super) struct Span<'a> {
    /// With weights that add up to 1.
    rows: Rows<'a>,
    family: Family,
    /// Of the frequent columns and the intercept.
    layout: Layout,
    frequent: Vec<u32>,
    /// 1 / scale^2 for each frequent column. The same for every column, with 0 for those.
    frequent_metric: Vec<f64>,
    rare_metric: Vec<f64>,
    blocks: Vec<Block>,
    /// The coefficients b, and their changes along each direction, newest first.
    coefficients: Vec<f64>,
    moves: Vec<Vec<f64>>,
    _memory: Reserved,
}

impl<'a> Span<'a> {
    fn by_outputs<T: Copy>(outputs: usize, choices: [T; 2]) -> T {
        choices[usize::from(outputs > 1)]
    }

    /// At the model that has only these `intercepts`.
    fn new(newton: &Newton<'a, '_>, penalty: &Penalty, intercepts: &[f64]) -> Result<Option<Self>> {
        let work = newton.work;
        let shape = newton.objective.shape();
        let full = newton.objective.layout();
        let is_wide = shape.rows > FEW_ROWS && shape.rows < full.features && shape.entries >= LEAST_ENTRIES;
        let is_free = newton.control.preconditioner == Preconditioner::Auto && !newton.control.follows_path;
        let suits = is_wide && is_free && shape.kind == Kind::Sparse && shape.concordance.is_some();
        let Some(source) = newton.objective.by_rows().filter(|_| suits) else { return Ok(None) };
        let count = (Self::by_outputs(full.outputs, SQUARED_FREQUENT) * shape.entries).sqrt() as usize;
        let numbers = count + (3 * Self::by_outputs(full.outputs, DIRECTIONS) + 8) * full.outputs;
        let bytes = 8 * (shape.rows * numbers + (work.threads + 1) * block::table_size(full));
        let Some(_memory) = work.memory.try_reserve(bytes as f64 + 24.0 * shape.rows as f64 * shape.entries) else {
            return Ok(None);
        };

        let mut rare_metric: Vec<f64> = (0..full.features).map(|feature| penalty.unit(feature).powi(2)).collect();
        // A column is ranked by how much of it lies off the diagonal of K.
        let columns = source.column_sizes();
        let overlap = |(&(square, rows), metric): (&(f64, f64), &f64)| metric * square * (1.0 - rows.max(1.0).recip());
        let mut ranked: Vec<(f64, u32)> = columns.iter().zip(&rare_metric).map(overlap).zip(0..).collect();
        ranked.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        let mut frequent: Vec<u32> = ranked[..count].iter().map(|column| column.1).collect();
        frequent.sort_unstable();
        let frequent_metric = frequent.iter().map(|&at| std::mem::take(&mut rare_metric[at as usize])).collect();
        let diagonal: f64 = columns.iter().zip(&rare_metric).map(|(column, metric)| column.0 * metric).sum();
        if !(shape.rows as f64 * ranked[count].0 <= MOST_COUPLING * diagonal) {
            return Ok(None);
        }
        let Some((rows, family)) = source.rows_in_memory(work)? else { return Ok(None) };
        let layout = Layout { features: count, ..full };
        let coefficients = [&vec![0.0; layout.weights()][..], intercepts].concat();
        let (blocks, moves) = (Vec::new(), Vec::new());
        let mut span =
            Self { rows, family, layout, frequent, frequent_metric, rare_metric, blocks, coefficients, moves, _memory };
        span.blocks = span.cut_into_blocks(work)?;
        Ok(Some(span))
    }

    /// Runs `job` on each thread's blocks.
    fn sweep<T: Send>(work: &Work<'_>, blocks: &mut [Block], job: impl Fn(&mut [Block]) -> T + Sync) -> Result<Vec<T>> {
        work.each(blocks.chunks_mut(blocks.len().div_ceil(work.threads)), |part, blocks| {
            part.check().map(|()| job(blocks))
        })
    }
}

/// Keeps the span from one penalty to the next.
#[derive(Default)]
pub(super) struct InSpan<'a>(Option<Span<'a>>);

impl<'a> Subsolver<'a> for InSpan<'a> {
    fn approach(&mut self, newton: &mut Newton<'a, '_>, target: &Penalty) -> Result<Approach> {
        let Some(ridge) = target.plain_ridge() else { return Ok(Approach::Unsuited) };
        let mut span = self.0.take();
        if let Some(origin) = newton.origin.as_ref().filter(|_| newton.cold && newton.point.gradient.is_empty()) {
            span = Span::new(newton, target, origin)?;
        }
        let steps = steps_allowed(newton);
        let Some(mut span) = span.filter(|_| steps > 0) else { return Ok(Approach::Unsuited) };
        // Values here are not yet less the saturated loss.
        let work = newton.work;
        let offset = span.saturated();
        let mut goal = None;
        let mut gain = 0.0;
        let mut is_plain = false;
        for _ in 0..steps {
            span.add_direction(work, ridge, is_plain)?;
            let found = span.search(work, ridge)?;
            let point = crate::objective::Point { value: found.value - offset, ..Default::default() };
            let allowed = allowed_gap(newton.control.tol, newton.control.null, &point);
            newton.report(StepValues {
                alpha: target.alpha(),
                objective: point.value + newton.control.saturated,
                gap: found.gain.min(point.value).max(0.0),
                decrement: (2.0 * found.gain).max(0.0).sqrt(),
            })?;
            if !is_plain {
                is_plain = found.gain <= goal.unwrap_or(FIRST_LOOK * allowed).max(SUDDEN_FALL * gain);
                gain = found.gain;
                continue;
            }
            // Half the slope along minus the gradient over the ridge is the bound that a proof starts from.
            let bound = -0.5 * found.slope;
            if !(bound > SAFETY * allowed && f64::max(gain, found.gain) > ROUNDING * found.value.abs()) {
                break;
            }
            goal = Some(f64::max(gain, found.gain) * SAFETY * allowed / bound);
            is_plain = false;
        }
        newton.point = Default::default();
        let coefficients = span.all_coefficients(work, newton.objective.layout())?;
        work.show(&coefficients);
        // Only a path of penalties comes back for it.
        self.0 = Some(span).filter(|_| !newton.control.certify);
        newton.move_to(coefficients, target)?;
        newton.damping = 0.0;
        newton.progress.at_target = true;
        newton.progress.steps = 1;
        newton.progress.estimate = newton.certifier().forecast();
        Ok(Approach::Near)
    }
}
