//! Learns from held-out residuals where the noise is large, by an additive model of their sizes.

use std::collections::BTreeMap;

use osculate_numerics::random::mix;
use osculate_numerics::simd::vector::{dot, sum};
use osculate_numerics::work::Work;

use super::HeldOut;
use crate::distributions::wald_tail;
use crate::model::NoiseModel;
use crate::{AdditiveSettings, Dataset, Error, Loss, Result, Target};

const FEWEST_ROWS: usize = 100;
/// The model reads the score and the features that the sizes plainly follow: so many at most, and each at this level
/// among all that were tried.
const MOST_INPUTS: usize = 8;
const BY_CHANCE: f64 = 0.02;
/// A number is cut into so many bins, to find a pattern that is not a trend.
const BINS: usize = 6;
/// No row's noise is taken to be less than this share of a typical row's.
const LEAST_SCALE: f64 = 0.03;
/// In standard errors.
const SURE: f64 = 2.5;

/// The model, and each residual over the scale that a model of the other half of the rows gives it. `None` if the
/// noise seems to be the same everywhere.
pub(super) fn learn(work: &Work<'_>, held: &HeldOut) -> Result<Option<(NoiseModel, Vec<f64>)>> {
    let count = held.residuals.len();
    let inputs = if count < FEWEST_ROWS { Vec::new() } else { telling_inputs(held) };
    if inputs.is_empty() {
        return Ok(None);
    }
    match cross_fit(work, held, &inputs) {
        // One width for all rows still covers.
        Err(Error::Memory(_) | Error::Data { .. }) => Ok(None),
        outcome => outcome,
    }
}

fn cross_fit(work: &Work<'_>, held: &HeldOut, inputs: &[Option<usize>]) -> Result<Option<(NoiseModel, Vec<f64>)>> {
    let all: Vec<usize> = (0..held.residuals.len()).collect();
    let (first, second): (Vec<usize>, Vec<usize>) =
        all.iter().partition(|&&row| mix(1, unit(held, row)).is_multiple_of(2));
    let mut scales = vec![0.0; all.len()];
    for (fitted, others) in [(&first, &second), (&second, &first)] {
        let scores: Vec<f64> = others.iter().map(|&row| held.scores[row]).collect();
        let found = fit(work, held, inputs, fitted)?.scales(&held.rows.features.take(others), &scores)?;
        others.iter().zip(found).for_each(|(&row, scale)| scales[row] = scale);
    }
    if !foretells(held, &scales) {
        return Ok(None);
    }
    let residuals = held.residuals.iter().zip(&scales).map(|(residual, scale)| residual / scale).collect();
    Ok(Some((fit(work, held, inputs, &all)?, residuals)))
}

/// Equal for the rows of one group or time.
fn unit(held: &HeldOut, row: usize) -> u64 {
    held.rows.keys.positions.get(row).map_or(row as u64, |position| position.to_bits().into())
}

/// Whether the residuals rise with scales that were found without them, by more than chance explains.
fn foretells(held: &HeldOut, scales: &[f64]) -> bool {
    let mut products = BTreeMap::<u64, f64>::new();
    for (row, (scale, size)) in standard_ranks(scales).iter().zip(ranked_sizes(held)).enumerate() {
        *products.entry(unit(held, row)).or_default() += scale * size;
    }
    let products = Vec::from_iter(products.into_values());
    sum(&products) > SURE * dot(&products, &products).sqrt()
}

fn ranked_sizes(held: &HeldOut) -> Vec<f64> {
    standard_ranks(&Vec::from_iter(held.residuals.iter().map(|residual| residual.abs())))
}

/// It is fitted to the square roots of the sizes, which heavy tails sway less.
fn fit(work: &Work<'_>, held: &HeldOut, inputs: &[Option<usize>], rows: &[usize]) -> Result<NoiseModel> {
    let typical =
        held.residuals.iter().map(|residual| residual.abs().sqrt()).sum::<f64>() / held.residuals.len() as f64;
    let least = LEAST_SCALE * typical * typical;
    let sizes: Vec<f64> = rows.iter().map(|&row| held.residuals[row].abs().max(least).sqrt()).collect();
    let scores: Vec<f64> = rows.iter().map(|&row| held.scores[row]).collect();
    let table = NoiseModel::table(inputs, &held.rows.features.take(rows), &scores)?;
    let mut settings = AdditiveSettings { loss: Loss::Gamma, interactions: Some(0), ..AdditiveSettings::default() };
    settings.options.threads = Some(1);
    settings.options.memory_limit = Some(work.memory.free() as u64);
    let (model, _) = settings.fit(&Dataset::new(table, Target::numbers(sizes))?)?;
    Ok(NoiseModel::new(inputs.to_vec(), model))
}

/// Features, or `None` for the score, with the most telling first.
fn telling_inputs(held: &HeldOut) -> Vec<Option<usize>> {
    let features = &held.rows.features;
    let sizes = ranked_sizes(held);
    let width = features.dense_width;
    let column = |feature: usize| Vec::from_iter((0..sizes.len()).map(|row| features.dense.get(row * width + feature)));
    let mut chances = vec![(chance_of_number(&held.scores, &sizes), None)];
    chances.extend((0..width).map(|feature| (chance_of_number(&column(feature), &sizes), Some(feature))));
    let mut sparse = BTreeMap::<usize, (f64, f64)>::new();
    for (row, size) in sizes.iter().enumerate() {
        for (feature, _) in features.sparse_row(row).filter(|entry| entry.1 != 0.0) {
            let (total, rows) = sparse.entry(feature).or_default();
            *total += size;
            *rows += 1.0;
        }
    }
    let chance = |(total, rows): (f64, f64)| {
        wald_tail(total * total / (rows * (1.0 - rows / sizes.len() as f64)).max(1.0), 1.0, None)
    };
    chances.extend(sparse.into_iter().map(|(feature, sums)| (chance(sums), Some(feature))));
    let level = BY_CHANCE / chances.len() as f64;
    chances.retain(|chance| chance.0 < level);
    chances.sort_by(|a, b| a.0.total_cmp(&b.0));
    chances.into_iter().take(MOST_INPUTS).map(|chance| chance.1).collect()
}

/// That the standard `sizes` would follow a number as closely by chance, along a trend or from bin to bin.
fn chance_of_number(values: &[f64], sizes: &[f64]) -> f64 {
    let ranks = standard_ranks(values);
    let count = sizes.len() as f64;
    let mut bins = [(0.0, 0.0); BINS];
    for (rank, size) in ranks.iter().zip(sizes) {
        let bin = &mut bins[(((rank / 12f64.sqrt() + 0.5) * BINS as f64) as usize).min(BINS - 1)];
        *bin = (bin.0 + size, bin.1 + 1.0);
    }
    let between = sum(&bins.map(|(total, rows): (f64, f64)| total * total / rows.max(1.0)));
    2.0 * wald_tail(dot(&ranks, sizes).powi(2) / count, 1.0, None).min(wald_tail(between, (BINS - 1) as f64, None))
}

/// Of mean 0, and of variance 1 unless some are tied.
fn standard_ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut earlier = 0.0;
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let share = (earlier + 0.5 * tied.len() as f64) / values.len() as f64;
        tied.iter().for_each(|&row| ranks[row] = (share - 0.5) * 12f64.sqrt());
        earlier += tied.len() as f64;
    }
    ranks
}
