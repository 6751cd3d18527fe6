//! The rows on which bands are chosen, with the smooth model's score of each.

use std::sync::Arc;

use osculate_engine::design::{Features, Grid, Places};
use osculate_engine::loss::Family;
use osculate_engine::objective::{ByRows, Point, RowObjective};
use osculate_engine::pass::GridGradient;
use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::{dot, sum};
use osculate_numerics::work::Work;

use super::segments::Sums;
use crate::additive::observations::Observations;
use crate::encode::Encoding;
use crate::fit::Prepared;
use crate::model::Predictor;
use crate::{Error, Link, Model, Result};

/// More rows than this would choose the same bands. They take no more than the second share of the free memory.
const MOST_ROWS: f64 = 250_000.0;
const MOST_MEMORY: f64 = 0.5;
/// What a row takes for each of its entries, with the cell of its factor, and beside them.
const ENTRY_BYTES: f64 = 28.0;
const ROW_BYTES: f64 = 200.0;
/// The noise of one more estimate adds the dispersion to the deviance of new rows, so a line must be worth that. Where
/// the rows are so many that any would be, it must also keep this share of what the smooth model explains.
const LEAST_SHARE: f64 = 1e-4;
/// The best of many breaks explains about so many times the variance of one row by chance.
const CHANCE: f64 = 8.0;
/// A band or a correction has at least so many rows, or else the second share of them all.
const FEWEST_ROWS: f64 = 20.0;
const SHARE_OF_FEW_ROWS: f64 = 0.1;
/// Degrees of freedom a row above which residuals say little of the noise.
const SATURATED: f64 = 0.5;
const BLOCK_ROWS: usize = 512;

/// The rows stand for all. A change of their scores costs its square times their curvatures in deviance.
pub(super) struct Sample {
    pub features: Features<'static>,
    pub encoding: Arc<Encoding>,
    /// The first dense and the first sparse feature of each rating factor, counted among all.
    pub starts: Vec<(usize, usize)>,
    /// Less their mean.
    pub scores: Vec<f64>,
    pub curvatures: Vec<f64>,
    pub exposures: Vec<f64>,
    /// How many rows each stands for. One that sums up many policies counts once for each claim that it expects.
    counts: Vec<f64>,
    pub fewest_rows: f64,
    /// What one more line of the tariff must be worth.
    price: f64,
    grid: Arc<Grid>,
    values: Vec<f64>,
    /// The lookup tables of each term.
    terms: Vec<Vec<usize>>,
    _memory: Reserved,
}

impl Sample {
    /// The rows have the smooth model's features, and then those of its rating factors.
    pub fn new(work: &Work<'_>, prepared: &Prepared<'_>, smooth: &Model, seed: u64) -> Result<Self> {
        let Predictor::Additive { grid, additive } = &smooth.plan().predictor else {
            return Err(Error::System("only an additive model is banded".into()));
        };
        let values = smooth.raw_coefficients().to_vec();
        // A loss with a kink has no curvature to weigh rows by.
        let family = *smooth.plan().family();
        let family = if family.link() == Some(Link::Identity) { Family::Squared } else { family };
        let all = RowObjective { family, ..prepared.objective(work, true)?.on_nodes(grid.clone()) };
        let are_tallies = Observations::of(work, &all, prepared)?.are_counted;
        let dispersion = dispersion(work, &all, (smooth, grid), are_tallies)?;

        let bytes = ENTRY_BYTES * all.sums.entries as f64 + ROW_BYTES * all.sums.rows as f64;
        let share = (MOST_ROWS / all.sums.rows as f64).min(MOST_MEMORY * work.memory.free() / bytes).min(1.0);
        let _memory = work.memory.reserve(share * bytes, || "a sample of the rows to choose bands on".into())?;
        let rows = all.gather(work, share, seed)?;
        let rows = rows.take(&Vec::from_iter((0..rows.len()).filter(|&row| rows.weight(row) > 0.0)));
        let drawn = all.on_rows(work, rows.slice(0..rows.len()))?;
        let at = Point { coefficients: values.clone(), ..Point::default() };
        let curvatures =
            Vec::from_iter(drawn.row_curvatures(work, &at, 0.0)?.iter().map(|own| own.max(0.0) * all.sums.weight));
        drop(drawn);

        let exposure = prepared.encoder.response.exposure();
        let exposures = Vec::from_iter((0..rows.len()).map(|row| exposure.of(&rows, row)));
        let has_counts = family.has_known_variance() && !family.classifies();
        let count = |row: usize| match (are_tallies, has_counts) {
            (true, _) => rows.weight(row),
            (_, true) => curvatures[row].min(exposures[row]) / dispersion.max(1.0),
            _ => 1.0,
        };
        let counts = Vec::from_iter((0..rows.len()).map(|row| count(row).floor().max(1.0)));
        let mut sample = Self {
            exposures,
            fewest_rows: FEWEST_ROWS.min(SHARE_OF_FEW_ROWS * sum(&counts)),
            counts,
            features: rows.features,
            encoding: prepared.encoder.encoding.clone(),
            starts: starts(&prepared.encoder.encoding, smooth.encoder().encoding.inputs.len()),
            scores: Vec::new(),
            curvatures,
            price: 0.0,
            grid: grid.clone(),
            values,
            terms: additive.lookups.clone(),
            _memory,
        };
        sample.scores = sample.scores_of(&Vec::from_iter(0..sample.terms.len()));
        let explained: f64 =
            sample.scores.iter().zip(&sample.curvatures).map(|(score, curvature)| curvature * score * score).sum();
        sample.price = dispersion.max(LEAST_SHARE * explained);
        Ok(sample)
    }

    pub fn len(&self) -> usize {
        self.curvatures.len()
    }

    /// That of a line, given what the steps so far leave of the scores. To any one factor, that is noise too.
    pub fn price(&self, residuals: impl Iterator<Item = f64>) -> f64 {
        let squares: f64 = residuals.zip(&self.curvatures).map(|(left, own)| (left * own).powi(2)).sum();
        self.price + CHANCE * squares / sum(&self.curvatures).max(f64::MIN_POSITIVE)
    }

    /// The sums of some `scores` in each of so many places.
    pub fn tally(&self, count: usize, scores: &[f64], place: impl Fn(usize) -> usize) -> Vec<Sums> {
        let mut sums = vec![Sums::default(); count];
        for (row, (&curvature, &exposure)) in self.curvatures.iter().zip(&self.exposures).enumerate() {
            let own = &mut sums[place(row)];
            *own = *own + Sums { curvature, total: curvature * scores[row], exposure, rows: self.counts[row] };
        }
        sums
    }

    /// What some terms of the smooth model add to each score, less its mean.
    pub fn scores_of(&self, terms: &[usize]) -> Vec<f64> {
        let mut scores = vec![0.0; self.len()];
        let mut places = Places::default();
        for (first, scores) in (0..).step_by(BLOCK_ROWS).zip(scores.chunks_mut(BLOCK_ROWS)) {
            self.grid.locate(&self.features.slice(first..first + scores.len()), &mut places);
            for &lookup in terms.iter().flat_map(|&term| &self.terms[term]) {
                self.grid.add_scores(&self.grid.lookups[lookup], &places, &self.values, 1, scores);
            }
        }
        let mean = dot(&scores, &self.curvatures) / sum(&self.curvatures).max(f64::MIN_POSITIVE);
        scores.iter_mut().for_each(|score| *score -= mean);
        scores
    }
}

/// The variance of the smooth model's gradient over its curvature. A model with about an estimate for each row leaves
/// no residuals to measure that by, so there it is no less than the family says.
fn dispersion(
    work: &Work<'_>,
    all: &RowObjective<'_>,
    (smooth, grid): (&Model, &Grid),
    are_tallies: bool,
) -> Result<f64> {
    let at = all.scored(work, smooth.raw_coefficients(), 0.0)?;
    let total = all.sweep(work, &all.view, &GridGradient::new(at, grid, &[]))?;
    let observed = if are_tallies { total.sums.squared_slopes } else { total.variance.observed };
    let edf = 1.0 + smooth.additive_terms().iter().map(|term| term.edf).sum::<f64>();
    let is_saturated = edf > SATURATED * all.sums.rows as f64;
    let least = match is_saturated && all.family.has_known_variance() {
        true => total.variance.expected.min(total.variance.information),
        false => 0.0,
    };
    Ok(observed.max(least) / total.variance.information)
}

/// Those of the inputs after the first so many.
fn starts(encoding: &Encoding, first: usize) -> Vec<(usize, usize)> {
    let dense_width = encoding.widths().0;
    encoding.starts().skip(first).map(|(dense, sparse)| (dense, dense_width + sparse)).collect()
}
